//! Row filter conditions, such as `Country=France` or `date>=2024-07-01`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use basketry::{Error, Result, impl_arg_value};
use serde::{Deserialize, Serialize};

use crate::values::{dates, numbers};

/// The operator that compares a cell with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Comparison {
    NotEqual,
    LessOrEqual,
    GreaterOrEqual,
    Equal,
    Less,
    Greater,
}

/// Operator symbols in [`Comparison`] variant order, with two-character operators first.
const OPERATORS: [(Comparison, &str); 6] = {
    use Comparison::*;
    [(NotEqual, "!="), (LessOrEqual, "<="), (GreaterOrEqual, ">="), (Equal, "="), (Less, "<"), (Greater, ">")]
};

impl Comparison {
    /// Evaluates the operator on the `ordering` of a cell relative to the value. `None` (incomparable)
    /// satisfies only `!=`.
    pub(crate) fn is_satisfied_by(self, ordering: Option<Ordering>) -> bool {
        ordering.map_or(self == Self::NotEqual, |ordering| match self {
            Self::NotEqual => ordering.is_ne(),
            Self::LessOrEqual => ordering.is_le(),
            Self::GreaterOrEqual => ordering.is_ge(),
            Self::Equal => ordering.is_eq(),
            Self::Less => ordering.is_lt(),
            Self::Greater => ordering.is_gt(),
        })
    }
}

/// A predicate on one column.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    /// The column, by name or number.
    pub column: String,
    /// The comparison operator.
    pub comparison: Comparison,
    /// The right operand: text (normalised before comparison), a number, a time of day, or a date such as `2024-07-01` with
    /// an optional time.
    pub value: String,
}

impl Condition {
    pub(crate) fn has_date_value(&self) -> bool {
        let (date, time) = self.value.split_at_checked(10).unwrap_or_default();
        date.contains('-')
            && date.parse::<jiff::civil::Date>().is_ok()
            && (time.is_empty() || dates::parse_time(&self.value).is_some())
    }
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse_option(text, "where")
    }
}

impl Condition {
    /// Parses `text`, which is a value of `option`.
    pub(crate) fn parse_option(text: &str, option: &str) -> Result<Self> {
        let first_match = OPERATORS
            .iter()
            .filter_map(|&(comparison, operator)| Some((text.find(operator)?, operator, comparison)))
            .min_by_key(|operator_match| operator_match.0);
        let (offset, operator, comparison) =
            first_match.filter(|operator_match| operator_match.0 > 0).ok_or_else(|| {
                Error::usage(format!(
                    "invalid ⟦{option}⟧ '{text}': expected a column, an operator (=, !=, <, <=, > or >=) and a value"
                ))
            })?;
        let value = &text[offset + operator.len()..];
        let value = value.strip_prefix('=').filter(|_| comparison == Comparison::Equal).unwrap_or(value);
        let condition =
            Self { column: text[..offset].trim().to_owned(), comparison, value: value.trim().to_owned() };
        if matches!(comparison, Comparison::Equal | Comparison::NotEqual)
            || condition.has_date_value()
            || dates::parse_time_literal(&condition.value).is_some()
            || numbers::parse_number(&condition.value, '.').is_some()
        {
            return Ok(condition);
        }
        Err(Error::usage(format!(
            "⟦{option}⟧ with {operator} needs a number, a date such as 2024-07-01 or a time such as 14:30, not '{}'",
            condition.value
        )))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.column, OPERATORS[self.comparison as usize].1, self.value)
    }
}

impl_arg_value!(Condition, Name);
