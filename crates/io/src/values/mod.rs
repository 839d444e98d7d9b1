//! Format-independent parsing and classification of cell values and column names.

mod calendar;
pub mod dates;
pub mod indicator;
pub mod keywords;
pub mod names;
pub mod numbers;
pub mod personal;

use self::indicator::parse_indicator;

pub fn is_number(cell: &str) -> bool {
    numbers::parse_any_locale(cell).is_some()
}

/// Whether `cell` is a number, a date or a code such as `T1007`: at least half digits, or a single token with
/// a numeric part.
pub fn is_code(cell: &str) -> bool {
    let digit_count = cell.bytes().filter(u8::is_ascii_digit).count();
    let is_alphanumeric_token = !cell.contains(' ')
        && (digit_count * 3 >= cell.len() || cell.ends_with(|character: char| character.is_ascii_digit()));
    digit_count > 0 && (digit_count * 2 >= cell.len() || is_alphanumeric_token)
}

/// Whether `cell` is a Boolean indicator and not a quantity: 0, 1, or a keyword such as `yes`.
pub fn is_flag(cell: &str) -> bool {
    parse_indicator(cell).is_some()
        && numbers::parse_any_locale(cell).is_none_or(|number| number == 0. || number == 1.)
}

/// The inferred type of a cell, or of the majority of a column's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum InferredType {
    /// Non-integer numbers and currency amounts.
    Decimal,
    Date,
    /// Times of day, with or without a date.
    Time,
    Integer,
    Code,
    Text,
}

impl InferredType {
    pub fn from_cell(cell: &str) -> Self {
        let digits = cell.trim_suffix(".0");
        let count_tokens = || {
            cell.split(|character: char| !character.is_alphanumeric())
                .filter(|token| !token.is_empty())
                .count()
        };
        match () {
            () if !cell.bytes().any(|byte| byte.is_ascii_digit()) => Self::Text,
            () if digits.trim_prefix('-').bytes().all(|byte| byte.is_ascii_digit()) => Self::Integer,
            () if dates::parse_time(cell).is_some()
                && (dates::is_date(cell) || cell.len() <= "12:00:00 PM".len()) =>
            {
                Self::Time
            }
            () if cell.len() >= "1/2/24".len() && count_tokens() == 3 && dates::is_date(cell) => Self::Date,
            () if is_number(cell) => Self::Decimal,
            () if is_code(cell) => Self::Code,
            () => Self::Text,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal)
    }

    /// Whether values of this type can be identifiers. Amounts and dates cannot.
    pub fn is_identifier(self) -> bool {
        self >= Self::Integer
    }
}
