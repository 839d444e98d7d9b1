//! The meaning of each column name in basketry's and mlxtend's tables of rules.

use basketry::{Measure, MeasureKind};

/// The name that pandas's `reset_index` gives the row numbers. A group column may also have it.
pub const RESET_INDEX_NAME: &str = "index";

/// Returns the side index (0 for lhs, 1 for rhs) of mlxtend's columns of itemsets.
pub fn parse_mlxtend_side(name: &str) -> Option<usize> {
    ["antecedents", "consequents"].iter().position(|side_name| side_name.eq_ignore_ascii_case(name.trim()))
}

/// Returns the side index of a column name such as `lhs2`.
pub fn parse_side(name: &str) -> Option<usize> {
    let stem = name.trim().trim_end_matches(|character: char| character.is_ascii_digit());
    ["lhs", "rhs"]
        .iter()
        .position(|side_name| side_name.eq_ignore_ascii_case(stem))
        .or(parse_mlxtend_side(name))
}

/// If `names` are those of itemsets or bundles, returns them with each item column named as that of an antecedent.
pub fn to_itemset_roles(names: &[String]) -> Option<Vec<String>> {
    let to_role = |name: &String| match name.trim().strip_prefix("item") {
        Some("sets") => "antecedents".to_owned(),
        Some("s") => "lhs".to_owned(),
        Some(suffix) if suffix.trim_suffix("_label").parse::<u32>().is_ok() => format!("lhs{suffix}"),
        _ => name.clone(),
    };
    let (roles, has_name) =
        (Vec::from_iter(names.iter().map(to_role)), |name: &str| names.iter().any(|other| other == name));
    (roles != names
        && names.iter().all(|name| parse_side(name).is_none())
        && (has_name("count") || has_name("support")))
    .then_some(roles)
}

/// Parses a column name as a measure of the whole rule. mlxtend's other measures have the same names as ours.
pub fn parse_measure(name: &str) -> Option<Measure> {
    let measure = if name == "consequent support" { Some(Measure::BaseRate) } else { name.parse().ok() };
    measure.filter(|measure| !matches!(measure, Measure::ItemLift(_)))
}

/// Returns the kind of a numeric column that a result has in addition to the measures of the whole rule.
pub fn find_number_kind(name: &str) -> Option<MeasureKind> {
    match name {
        "rank" => Some(MeasureKind::Integer),
        "held" => Some(MeasureKind::Boolean),
        "antecedent support" => Some(MeasureKind::Fraction),
        "median_days" | "representativity" | "ratio" | "ratio_low" | "ratio_high" => Some(MeasureKind::Real),
        _ => name.trim_prefix("saved_").parse().ok().map(Measure::kind),
    }
}

/// Whether a result has a column `name` of values: a measure, or a column such as `held`.
pub fn is_value_column(name: &str) -> bool {
    parse_measure(name).is_some()
        || find_number_kind(name).is_some()
        || matches!(name, "basis" | "change" | crate::ADJUSTMENT_COLUMN | super::LHS_WHERE_COLUMN)
}

/// Returns the index of the group column, which precedes the rules and may follow a frame's index.
pub fn find_group_column(names: &[String]) -> Option<usize> {
    let leading_names =
        names.iter().take_while(|name| parse_side(name).is_none() && parse_measure(name).is_none());
    let candidates = leading_names.enumerate().filter(|(_, name)| !is_index_column(name));
    candidates.min_by_key(|(_, name)| *name == RESET_INDEX_NAME).map(|(column_index, _)| column_index)
}

/// Whether pandas gives this name to a frame's index when it writes it or reads it back.
fn is_index_column(name: &str) -> bool {
    name.trim().is_empty() || name.starts_with("Unnamed: ") || name.starts_with("__index_level_")
}
