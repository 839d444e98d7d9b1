//! The template context of the main page, and the templates' formatting helpers.

mod data;

use askama::Template;
use basketry::internal::{RuleColumn, pluralize};
use basketry::{Error, Measure, Result};
use jiff::Timestamp;

pub use self::data::serialize_page_data;
use crate::findings::{self, Association, RuleCluster};
use crate::numbers::{
    format_count, format_count_cell, format_decimal, format_len, format_money, format_percent,
};
use crate::selection::{Row, Selection};
use crate::{Group, Report, ResultKind};

/// The style sheet, which the app extends.
pub const STYLE: &str = include_str!("../../assets/report.css");
const SCRIPT: &str = include_str!("../../assets/report.js");
/// Above this row count, the tables are wrapped in `<noscript>`. A browser with scripting enabled then parses
/// them as text, and the script creates DOM nodes only for the visible rows.
const MAX_EAGER_ROWS: usize = 2000;
/// Maximum number of related items listed per finding.
const MAX_RELATED_ITEMS: usize = 3;

#[derive(Template)]
#[template(path = "page.html", blocks = ["findings"])]
pub struct Page<'a> {
    pub report: &'a Report<'a>,
    pub selection: &'a Selection<'a>,
    pub clusters: Vec<RuleCluster>,
    /// The noun for a result row: `rule`, `pair` or `itemset`.
    pub row_noun: &'static str,
    /// The noun for the counted unit: `basket`, `case` (table layout) or `visit` (sequential rules).
    pub unit_noun: &'static str,
    pub is_tested: bool,
    pub has_values: bool,
    has_rules: bool,
    pub is_negative: bool,
    association: Association,
    /// Whether the input has the table layout, in which each row is a case.
    is_study: bool,
    is_sequential: bool,
    /// Whether the rules were read from a file or a frame, and so have only their saved columns.
    is_saved: bool,
    pub products: Option<serde_json::Value>,
    pub categories: Option<Vec<&'a str>>,
    generated_at: String,
}

impl<'a> Page<'a> {
    pub fn new(report: &'a Report<'a>, selection: &'a Selection<'a>) -> Result<Self> {
        let (row_noun, association) = match report.content.kind {
            ResultKind::Rules | ResultKind::Next => ("rule", Association::Positive),
            ResultKind::Pairs => ("pair", Association::Positive),
            ResultKind::Substitutes => ("pair", Association::Negative),
            ResultKind::Itemsets => ("itemset", Association::Positive),
        };
        let is_saved = selection.groups.iter().any(|group| group.basket_count.is_none());
        if is_saved && !selection.rows.is_empty() {
            check_required_measures(selection)?;
        }
        let association = match selection.groups.first().map(|group| group.provenance.direction) {
            Some(basketry::Direction::Down) => Association::Negative,
            Some(basketry::Direction::Both) => Association::Both,
            _ => association,
        };
        let is_table = report.content.features.is_table;
        let (content, is_sequential) = (&report.content, report.content.kind == ResultKind::Next);
        let lookup_baskets =
            content.baskets.filter(|_| !is_table && !is_sequential && !content.features.is_weighted);
        Ok(Self {
            is_study: is_table,
            is_sequential,
            is_saved,
            products: lookup_baskets
                .map(|baskets| crate::lookup::serialize_products(baskets, content.companions))
                .transpose()?,
            categories: selection.find_categories().filter(|_| content.kind != ResultKind::Itemsets),
            report,
            selection,
            clusters: findings::cluster_rules(selection, association),
            row_noun,
            unit_noun: if is_table {
                "case"
            } else if is_sequential {
                "visit"
            } else {
                "basket"
            },
            is_tested: selection.groups.iter().any(|group| group.provenance.adjusted_for.is_some())
                || is_saved && report.table.find_numbers("significant").is_some(),
            has_values: selection.rows.iter().any(|row| !row.get(Measure::Value).is_nan()),
            has_rules: content.kind != ResultKind::Itemsets,
            is_negative: association == Association::Negative,
            association,
            generated_at: format_run_time()?,
        })
    }

    /// Formats the title of `row`'s table: the consequent, or the itemset size.
    pub fn format_table_title(&self, row: &Row) -> String {
        if self.has_rules {
            self.selection.get_item_names(&row.rhs).join(" + ")
        } else {
            pluralize(row.lhs.len(), "item")
        }
    }

    /// Formats `count` with its noun, or the plural noun alone if saved rules do not have the count.
    fn format_unit_count(&self, count: f64) -> String {
        match count.is_nan() {
            true => format!("the {}s", self.unit_noun),
            false => pluralize(count as usize, self.unit_noun) + self.mark_unweighted(),
        }
    }

    fn mark_weighted(&self) -> &'static str {
        if self.report.content.features.is_weighted { " (weighted)" } else { "" }
    }

    fn mark_unweighted(&self) -> &'static str {
        if self.report.content.features.is_weighted { " (unweighted)" } else { "" }
    }

    fn count_baskets(&self) -> Option<u32> {
        self.selection.groups.iter().map(|group| group.basket_count).sum()
    }

    fn count_results(&self) -> usize {
        self.report.table.result_counts.iter().sum()
    }

    fn is_truncated(&self) -> bool {
        self.selection.rows.len() < self.count_results()
    }

    fn has_column(&self, name: &str) -> bool {
        self.report.table.find_numbers(name).is_some()
    }

    fn count_interactions(&self) -> usize {
        self.selection.rows.iter().filter(|row| row.is_interaction).count()
    }

    fn count_significant(&self) -> usize {
        self.selection.rows.iter().filter(|row| row.is_significant).count()
    }

    fn is_min_count_raised(&self) -> bool {
        self.selection.groups.iter().any(|group| group.provenance.is_min_count_raised)
    }

    fn has_infrequent_pairs(&self) -> bool {
        self.selection.groups.iter().any(|group| group.provenance.has_infrequent_pairs)
    }

    /// Returns `study_term` for the table layout, and `sales_term` otherwise.
    fn select_term(&self, study_term: &'static str, sales_term: &'static str) -> &'static str {
        if self.is_study { study_term } else { sales_term }
    }

    /// Whether the baseline is the stratified expected rate instead of the overall base rate.
    pub fn is_adjusted(&self) -> bool {
        let has_different_lift =
            |row: &Row| (row.get(Measure::AdjustedLift) / row.get(Measure::Lift) - 1.).abs() > 1e-9;
        self.is_tested
            && self.has_column("expected_rate")
            && (self.is_negative && !self.format_covariates().is_empty()
                || self.selection.rows.iter().any(has_different_lift))
    }

    pub fn has_adjusted_risks(&self) -> bool {
        self.is_tested && self.report.content.features.is_adjusted
    }

    fn is_recheck(&self) -> bool {
        self.selection.rows.iter().any(|row| self.get_replication(row).is_some())
    }

    /// Whether `row` held on new data, if it is a saved rule that was measured.
    fn get_replication(&self, row: &Row) -> Option<bool> {
        Some(self.report.table.get_number("held", row.index))
            .filter(|held| !held.is_nan())
            .map(|held| held == 1.)
    }

    fn get_text(&self, name: &str, row: &Row) -> &str {
        self.report.table.get_text(name, row.index).unwrap_or_default()
    }

    fn format_rank(&self, row: &Row) -> String {
        format_count_cell(self.report.table.get_number("rank", row.index))
    }

    /// The name of the saved lift that a re-check compares, and its heading.
    fn select_saved_lift(&self) -> (&'static str, &'static str) {
        if self.has_column("saved_adjusted_lift") {
            ("saved_adjusted_lift", "Saved adjusted lift")
        } else {
            ("saved_lift", "Saved lift")
        }
    }

    fn format_saved_measures(&self, row: &Row) -> [String; 3] {
        let [count, confidence, lift] = ["saved_count", "saved_confidence", self.select_saved_lift().0]
            .map(|name| self.report.table.get_number(name, row.index));
        [format_count_cell(count), format_decimal(confidence), format_decimal(lift)]
    }

    /// Says how a saved rule changed or, if it did not hold, why.
    fn format_recheck_reason(&self, row: &Row, is_replicated: bool) -> &str {
        match self.get_text("change", row) {
            "same" if !is_replicated => "not clear enough here",
            "stronger" if !is_replicated => "could be chance here",
            "too few" => "too few to compare",
            "same" => "as strong as before",
            change => change,
        }
    }

    fn format_median_days(&self, row: &Row) -> String {
        let days = self.report.table.get_number("median_days", row.index);
        if days.is_nan() { String::new() } else { format!("{days:.1}").trim_suffix(".0").to_owned() }
    }

    fn list_conditions(&self) -> Vec<Vec<(&str, u32)>> {
        self.report.content.baskets.map(crate::lookup::group_conditions_by_column).unwrap_or_default()
    }

    /// Explains why `row` is not significant. A multi-item rule is tested against its generalizations, so it
    /// can fail even if it is far from independence.
    fn format_significance_caveat(&self, row: &Row) -> String {
        let sign = if row.is_lower() { -1. } else { 1. };
        let item_lifts = (0..row.lhs.len())
            .map(|item_index| (sign * row.get(Measure::ItemLift(item_index)), row.lhs[item_index]));
        match item_lifts
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .filter(|strongest| row.lhs.len() > 1 && strongest.0 > sign)
        {
            _ if row.get(Measure::PValue).is_nan() => "cannot be tested with this adjustment".to_owned(),
            Some((_, item)) => format!("no clearer than {} alone", self.selection.item_name(item)),
            None => "could be chance".to_owned(),
        }
    }

    /// Formats the longest list of covariates that any group's test adjusted for.
    fn format_covariates(&self) -> String {
        let covariate_lists =
            self.selection.groups.iter().filter_map(|group| group.provenance.adjusted_for.as_ref());
        covariate_lists.max_by_key(|names| names.len()).map(|names| names.join(" and ")).unwrap_or_default()
    }

    /// Returns `(index of first table, title, row count over all groups)` for each table title.
    fn build_quick_links(&self) -> Vec<(usize, String, usize)> {
        let mut links: Vec<(usize, String, usize)> = Vec::new();
        for (table_index, rows) in self.selection.tables().enumerate() {
            let title = self.format_table_title(&rows[0]);
            match links.last_mut() {
                Some(last_link) if last_link.1 == title => last_link.2 += rows.len(),
                _ => links.push((table_index, title, rows.len())),
            }
        }
        links
    }

    /// Returns up to `MAX_RELATED_ITEMS` items of `cluster` that are not in its representative, in rank
    /// order, and the number omitted.
    fn find_related_items(&self, cluster: &RuleCluster) -> (Vec<&str>, usize) {
        let mut is_visited = vec![false; self.selection.names.len()];
        // A rule that fails the test adds an arbitrary item to one that passes.
        let rows = cluster.row_indices.iter().map(|&row_index| &self.selection.rows[row_index]);
        let items = rows
            .filter(|row| row.is_significant || !self.get_representative(cluster).is_significant)
            .flat_map(Row::items);
        let distinct_items = items.filter(|&item| !std::mem::replace(&mut is_visited[item as usize], true));
        let related_items =
            Vec::from_iter(distinct_items.skip(self.get_representative(cluster).items().count()));
        let (listed_items, omitted_items) =
            related_items.split_at(related_items.len().min(MAX_RELATED_ITEMS));
        (self.selection.get_item_names(listed_items), omitted_items.len())
    }

    /// Returns `row`'s confidence, its baseline rate, and a label for the baseline population.
    fn compute_rates(&self, row: &Row) -> (f64, f64, String) {
        let is_adjusted = self.is_adjusted();
        let (baseline_rate, qualifier) = match row.get_column(RuleColumn::ExpectedRate) {
            expected_rate if is_adjusted && !expected_rate.is_nan() => (expected_rate, "similar"),
            _ => (row.get(Measure::BaseRate), "all"),
        };
        let basket_count = self.selection.groups[row.group_index].basket_count;
        let has_missing_values = basket_count.is_some_and(|count| row.get(Measure::Cases) < f64::from(count));
        let qualifier = if has_missing_values { &format!("{qualifier} complete") } else { qualifier };
        let group_suffix = if self.report.content.grouped_by.is_some() { " in that group" } else { "" };
        let baseline_label = if self.is_sequential && is_adjusted {
            "the same customers' visits".to_owned()
        } else {
            format!("{qualifier} {}s{group_suffix}", self.unit_noun)
        };
        (row.get(Measure::Confidence), baseline_rate, baseline_label)
    }

    /// Returns the maximum rate over all findings, which sets the scale of their bars.
    fn compute_max_rate(&self) -> f64 {
        let rates = self.clusters.iter().map(|cluster| self.compute_rates(self.get_representative(cluster)));
        rates.map(|(rate, baseline_rate, _)| rate.max(baseline_rate)).fold(0., f64::max)
    }

    fn get_representative(&self, cluster: &RuleCluster) -> &Row<'a> {
        &self.selection.rows[cluster.row_indices[0]]
    }
}

/// Returns an error if saved rules lack a measure that every table and chart needs.
fn check_required_measures(selection: &Selection) -> Result<()> {
    let is_missing = |&measure: &Measure| selection.rows.iter().all(|row| row.get(measure).is_nan());
    match [Measure::Support, Measure::Confidence, Measure::Lift].into_iter().find(is_missing) {
        Some(measure) => Err(Error::data(format!(
            "the HTML report requires the rules' {measure}, but they were saved without it: write .csv or .xlsx, or measure them on data"
        ))),
        None => Ok(()),
    }
}

fn format_min_support(group: &Group) -> String {
    match (group.provenance.min_count, group.basket_count) {
        (count @ 1.., Some(basket_count)) => {
            format!(
                "{} (n = {})",
                format_percent(f64::from(count) / f64::from(basket_count)),
                format_count(count)
            )
        }
        _ => "none".into(),
    }
}

/// Formats the count and the rate of `row`'s consequent. They do not depend on the antecedent.
fn format_base_rate(row: &Row) -> [String; 2] {
    [
        format_count_cell(row.get_or(RuleColumn::OverallRhsCount, Measure::RhsCount)),
        format_decimal(row.get_or(RuleColumn::OverallBaseRate, Measure::BaseRate)),
    ]
}

fn format_measure(row: &Row, measure: Measure) -> String {
    format_decimal(row.get(measure))
}

/// Formats a ratio, followed by its confidence interval if defined.
fn format_with_interval(row: &Row, [ratio, low, high]: [Measure; 3]) -> String {
    let interval = format!(" ({} to {})", format_measure(row, low), format_measure(row, high));
    format_measure(row, ratio) + if row.get(high).is_nan() { "" } else { &interval }
}

fn format_customer_count(row: &Row) -> Option<String> {
    // `max` maps the NaN of saved rules to 0.
    let anonymous_count = row.get_column(RuleColumn::AnonymousCount).max(0.);
    let counts =
        [(row.get(Measure::Customers) - anonymous_count, "customer"), (anonymous_count, "anonymous basket")];
    let phrases = Vec::from_iter(
        counts.iter().filter(|entry| entry.0 >= 1.).map(|&(count, noun)| pluralize(count as usize, noun)),
    );
    (!phrases.is_empty()).then(|| phrases.join(" and "))
}

fn format_crude_risk(row: &Row) -> String {
    format_with_interval(row, [Measure::RelativeRisk, Measure::RelativeRiskLow, Measure::RelativeRiskHigh])
}

fn format_adjusted_risk(row: &Row) -> String {
    format_with_interval(
        row,
        [Measure::AdjustedRelativeRisk, Measure::AdjustedRelativeRiskLow, Measure::AdjustedRelativeRiskHigh],
    )
}

/// Formats the current time, or `SOURCE_DATE_EPOCH` if it is set for reproducible output.
pub fn format_run_time() -> Result<String> {
    Ok(get_run_timestamp()?.strftime("%A, %B %-d, %Y at %H:%M UTC").to_string())
}

fn get_run_timestamp() -> Result<Timestamp> {
    match std::env::var("SOURCE_DATE_EPOCH") {
        Ok(text) if !text.is_empty() => (text.trim().parse().ok())
            .and_then(|seconds| Timestamp::from_second(seconds).ok())
            .ok_or_else(|| {
                Error::usage(format!(
                    "SOURCE_DATE_EPOCH must be an integer number of seconds since 1970, got '{text}'"
                ))
            }),
        _ => Ok(Timestamp::now()),
    }
}
