//! Infers a column's role from its name.

use super::keywords::*;

/// Lowercases `name` and removes whitespace and punctuation.
pub fn normalize_name(name: &str) -> String {
    iter_normalized_chars(name).collect()
}

pub fn iter_normalized_chars(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// Whether `name` is one of `nouns` with a prefix or suffix from `affix_lists`. The affix `""` matches the
/// noun alone.
fn matches_compound(name: &str, nouns: &[&str], affix_lists: &[&[&str]]) -> bool {
    // For a nested column, such as `items.sku` or `Sales[Item]`, also match the last component.
    let variants = [Some(name), name.rsplit_once(['.', '[']).map(|parts| parts.1)].into_iter().flatten();
    // Fast path: no keyword contains a digit, whereas most column names in a wide file do.
    variants
        .filter(|name| name.contains(char::is_alphabetic) && !name.bytes().any(|byte| byte.is_ascii_digit()))
        .map(normalize_name)
        .any(|name| {
            let get_boundary_bytes = |word: &str| (word.bytes().next(), word.bytes().last());
            let (first_byte, last_byte) = get_boundary_bytes(&name);
            let mut remainders = nouns
                .iter()
                .filter(|noun| {
                    get_boundary_bytes(noun).0 == first_byte || get_boundary_bytes(noun).1 == last_byte
                })
                .flat_map(|noun| [name.strip_prefix(noun), name.strip_suffix(noun)])
                .flatten();
            remainders.any(|remainder| affix_lists.iter().any(|affixes| affixes.contains(&remainder)))
        })
}

const NO_AFFIX: &[&str] = &[""];

/// Splits `name` into lowercase words, including at camel-case boundaries: `ageOfDriver` has three.
pub fn split_words(name: &str) -> Vec<String> {
    let mut spaced_name = String::new();
    for (previous, character) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced_name.extend((previous.is_lowercase() && character.is_uppercase()).then_some(' '));
        spaced_name.extend(character.to_lowercase());
    }
    spaced_name.split(|character: char| !character.is_alphanumeric()).map(str::to_owned).collect()
}

pub fn is_basket(name: &str) -> bool {
    matches_compound(name, BASKET, &[NO_AFFIX, ID]) || matches_compound(name, BASKET_WITH_ID, &[ID])
}

pub fn is_person(name: &str) -> bool {
    matches_compound(name, PERSON, &[NO_AFFIX, ID])
}

/// Whether `name` denotes a customer id, name or email address.
pub fn is_customer(name: &str) -> bool {
    is_person(name) || matches_compound(name, PERSON, &[NAME, &["email"]])
}

/// Whether `name` could denote a survey weight or a frequency. `column_names` are the table's other columns.
pub fn is_weight_candidate(name: &str, column_names: &[String]) -> bool {
    let has_body_measurements = || {
        column_names
            .iter()
            .flat_map(|name| split_words(name))
            .any(|word| ["height", "ht", "bmi"].contains(&word.as_str()))
    };
    let survey_affixes = [
        "sample", "samp", "sampling", "survey", "final", "fnl", "case", "person", "per", "p", "rat",
        "national", "design",
    ];
    matches_compound(name, WEIGHT, &[&survey_affixes])
        || matches_compound(name, WEIGHT, &[NO_AFFIX]) && !has_body_measurements()
        || matches_compound(name, &["freq", "frequency", "count", "n"], &[NO_AFFIX])
}

/// Whether `name` denotes a store.
pub fn is_store(name: &str) -> bool {
    matches_compound(name, STORE, &[NO_AFFIX, ID, NAME])
        || matches!(&split_words(name)[..], [.., noun, suffix] if STORE.contains(&noun.as_str()) && ID.contains(&suffix.as_str()))
}

/// Whether `name` denotes a site, a sampling unit or a period, whose numbers are not measurements.
pub fn is_unit_code(name: &str) -> bool {
    const UNITS: &[&str] = &[
        "site", "center", "centre", "clinic", "hospital", "school", "region", "state", "county", "district",
        "psu", "stratum", "strata", "cluster", "code", "pair", "set", "week", "month", "hour",
    ];
    is_store(name) || split_words(name).last().is_some_and(|word| UNITS.contains(&word.as_str()))
}

/// How strongly a column name indicates the item column, in ascending order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ItemHint {
    None,
    /// `sku`, `product_id`
    Code,
    /// `name`, `book_title`
    AnyName,
    /// `item`, `products`, `description`
    Noun,
    /// `item_name`
    ItemName,
}

pub fn classify_item_name(name: &str) -> ItemHint {
    match () {
        () if matches_compound(name, ITEM, &[NAME]) => ItemHint::ItemName,
        () if is_plural(name)
            || matches_compound(name, ITEM, &[NO_AFFIX]) && normalize_name(name) != "stock" =>
        {
            ItemHint::Noun
        }
        () if matches_compound(name, &["description", "bezeichnung"], &[NO_AFFIX]) => ItemHint::Noun,
        () if matches_compound(name, &["name"], &[NO_AFFIX]) || normalize_name(name).ends_with("title") => {
            ItemHint::AnyName
        }
        () if matches_compound(name, ITEM, &[ID, ITEM_CODE])
            || matches_compound(name, ITEM_CODE, &[NO_AFFIX]) =>
        {
            ItemHint::Code
        }
        () => ItemHint::None,
    }
}

/// Whether `name` is a plural form of an item or basket keyword.
pub fn is_plural(name: &str) -> bool {
    matches_compound(name, ITEM, &[PLURAL]) || is_basket_plural(name)
}

/// Whether `name` is a word such as `orders`, which over numbers denotes a count.
pub fn is_basket_plural(name: &str) -> bool {
    matches_compound(name, BASKET, &[&["s"]])
}

/// Whether `name` denotes a quantity column.
pub fn is_quantity(name: &str) -> bool {
    matches_compound(
        name,
        QUANTITY,
        &[
            NO_AFFIX,
            &["sold", "ordered", "purchased", "order", "item", "line", "lineitem", "sales", "product"],
            &["solicitada", "pedida", "vendida", "beli", "terjual"],
        ],
    )
}

/// Whether `name` denotes the transaction date, as opposed to a delivery or birth date.
pub fn is_date(name: &str) -> bool {
    matches_compound(name, DATE, &[NO_AFFIX, BASKET, &["sale", "sales", "purchase"]])
}

/// Whether `name` denotes a date of something other than the transaction.
pub fn is_other_date(name: &str) -> bool {
    let name = normalize_name(name);
    [
        "birth",
        "born",
        "dob",
        "expir",
        "bestbefore",
        "signup",
        "joined",
        "registered",
        "since",
        "release",
        "launch",
    ]
    .iter()
    .any(|word| name.contains(word))
}

/// Whether a column `name` of large numbers can contain Unix times.
pub fn is_time_like(name: &str) -> bool {
    let is_time_word = |word: &String| {
        DATE.contains(&word.as_str()) || ["time", "ts", "epoch", "unix", "at"].contains(&word.as_str())
    };
    is_date(name) || split_words(name).iter().any(is_time_word)
}

/// Whether `name` denotes a sequence number that orders a customer's visits.
pub fn is_sequence(name: &str) -> bool {
    matches_compound(
        name,
        &["time", "day", "week", "visit", "seq", "sequence", "period"],
        &[NO_AFFIX, &["no", "nr", "num", "number"]],
    )
}

/// Whether `name` denotes the number of an order, as opposed to an arbitrary id.
pub fn is_order_number(name: &str) -> bool {
    matches_compound(name, &["order"], &[&["no", "nr", "num", "number"]])
}

pub fn is_measure(name: &str) -> bool {
    is_quantity(name)
        || classify_item_name(name) == ItemHint::None
            && split_words(name).iter().any(|word| MEASURE.contains(&word.as_str()))
}

/// Whether `name` denotes any identifier, such as `caseid`, `Employee No` or a data frame index.
pub fn is_id(name: &str) -> bool {
    ["", "index", "row", "rownames", "unnamed0", "indexlevel0", "caseid"]
        .contains(&normalize_name(name).as_str())
        || name.ends_with("ID")
        || is_basket(name)
        || is_person(name)
        || split_words(name).first().is_some_and(|first_word| first_word == "id")
        || split_words(name)
            .last()
            .is_some_and(|last_word| ["id", "number", "no", "nr"].contains(&last_word.as_str()))
}

/// Splits a name such as `Item 3` into its normalized stem and numeric suffix.
pub fn split_numeric_suffix(name: &str) -> Option<(String, usize)> {
    let name = normalize_name(name);
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    Some((stem.to_owned(), name[stem.len()..].parse().ok()?))
}

/// Returns a name such as `Item 3` or `item_3_id` normalized and without its number, or `None` if it has none.
pub fn strip_number(name: &str) -> Option<String> {
    let name = normalize_name(name);
    let (prefix, suffix) = name.rsplit_once(|character: char| character.is_ascii_digit())?;
    Some([prefix.trim_end_matches(|character: char| character.is_ascii_digit()), suffix].concat())
}

/// Whether `word` is the label of a totals row or column.
pub fn is_total(word: &str) -> bool {
    TOTAL.iter().any(|keyword| keyword.eq_ignore_ascii_case(word.trim_end_matches(':')))
}

/// Whether `cell`, in a column of id codes, labels a totals row, such as `1001 Total`.
pub fn is_total_label(cell: &str) -> bool {
    cell.split(' ').any(is_total) || ["All", "Count"].contains(&cell)
}

/// Whether `name` matches the case-insensitive wildcard `pattern`, in which `*` matches any text.
pub fn matches_pattern(name: &str, pattern: &str) -> bool {
    wildmatch::WildMatch::new_case_insensitive(pattern).matches(name)
}
