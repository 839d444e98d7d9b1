//! Parsing of one-hot indicator cells.

use basketry::internal::{to_normalized_key, truncate_text};

use super::keywords::{ABSENT, PRESENT};

/// Parses a one-hot cell as present (`true`) or absent (`false`). Returns `None` if it is invalid.
pub fn parse_indicator(cell: &str) -> Option<bool> {
    let matches_keyword = |keywords: &[&str], cell: &str| {
        keywords.iter().any(|keyword| {
            keyword.eq_ignore_ascii_case(cell)
                || !cell.is_ascii() && to_normalized_key(cell) == to_normalized_key(keyword)
        })
    };
    match cell.trim() {
        cell if cell.bytes().all(|byte| byte.is_ascii_digit()) => Some(cell.bytes().any(|byte| byte != b'0')),
        cell if matches_keyword(ABSENT, cell) => Some(false),
        cell if matches_keyword(PRESENT, cell) => Some(true),
        cell => super::numbers::parse_any_locale(cell).map(|number| number > 0.),
    }
}

pub fn format_invalid_indicator(column: &str, cell: &str) -> String {
    format!(
        "'{}' in column '{column}' is not true, false, yes, no or a number, as the onehot layout requires",
        truncate_text(cell)
    )
}
