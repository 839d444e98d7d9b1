//! Lenient parsing of locale-formatted numbers: `1,5`, `1 234.50`, `£2.55`, `(3)` and `3-`.

use basketry::internal::to_half_width;

/// Whether `cell` is a missing-value token in a numeric column.
pub fn is_missing(cell: &str) -> bool {
    [
        "", "na", "n/a", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "nan", "null", "none", "\\n", ".",
        "-", "?",
    ]
    .iter()
    .any(|token| token.eq_ignore_ascii_case(cell.trim()))
}

/// Parses `cell` with `decimal_separator` (`.` or `,`). The other character is the digit group separator.
pub fn parse_number(cell: &str, decimal_separator: char) -> Option<f64> {
    if decimal_separator == '.'
        && let Ok(number) = cell.parse::<f64>()
    {
        return number.is_finite().then_some(number);
    }
    let stripped: String = cell
        .chars()
        .filter(|character| !character.is_whitespace() && !"$€£¥₹'’".contains(*character))
        .map(|character| if character == '−' { '-' } else { to_half_width(character) })
        .collect();
    // A dash after the decimal separator denotes a zero fractional part.
    let stripped = [",-", ".-", ",–", ".–", ",--"]
        .iter()
        .find_map(|dash| stripped.strip_suffix(dash))
        .unwrap_or(&stripped);
    let negated_digits = stripped.strip_circumfix('(', ')').or(stripped.strip_suffix('-'));
    let digits = negated_digits.unwrap_or(stripped);
    let (integer_part, fraction) = digits.split_once(decimal_separator).unwrap_or((digits, ""));
    let groups: Vec<&str> = integer_part.split(if decimal_separator == '.' { ',' } else { '.' }).collect();
    // Groups have three digits (or two before the last, in Indian notation), and the first cannot start with
    // 0.
    let is_valid_grouping = |groups: &[&str]| {
        let first_group = groups[0].trim_start_matches(['-', '+']);
        (1..=3).contains(&first_group.len())
            && !first_group.starts_with('0')
            && groups[groups.len() - 1].len() == 3
            && groups[1..].iter().all(|group| matches!(group.len(), 2 | 3))
    };
    if groups.len() > 1 && !is_valid_grouping(&groups) {
        return None;
    }
    let normalized =
        if fraction.is_empty() { groups.concat() } else { format!("{}.{fraction}", groups.concat()) };
    normalized
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite())
        .map(|number| if negated_digits.is_some() { -number } else { number })
}

/// Parses `cell` with either decimal separator. The magnitude can be ambiguous, but the sign is not.
pub fn parse_any_locale(cell: &str) -> Option<f64> {
    let has_digit = cell.chars().any(|character| to_half_width(character).is_ascii_digit());
    has_digit.then(|| parse_number(cell, '.').or_else(|| parse_number(cell, ','))).flatten()
}
