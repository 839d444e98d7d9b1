//! The column expressions of `by` and `adjust_for`, such as `date:month`, `time:11:00,14:00` or `age:25,45`.

use std::fmt;
use std::str::FromStr;

use basketry::{Error, Result, impl_arg_value};
use jiff::civil::{Date, Time};
use serde::{Deserialize, Serialize};

use crate::values::dates;

/// How the values of a column are binned into groups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Period {
    /// Hour of the day, such as `09`.
    Hour,
    /// Calendar day, such as `2024-07-01`.
    Day,
    /// Day of the week, such as `Monday`.
    Weekday,
    /// Either `weekday` or `weekend`.
    Weekend,
    /// Calendar month, such as `2024-07`.
    Month,
    /// Calendar quarter, such as `2024-Q3`.
    Quarter,
    /// Calendar year, such as `2024`.
    Year,
    /// Two groups: before the date `(year, month, day)`, and on or after it.
    Split(i16, i8, i8),
    /// Ranges of the time of day, which start at these ascending numbers of seconds after midnight.
    TimesOfDay(Vec<i32>),
    /// Ranges of numbers, which start at these ascending cut points.
    Cuts(Vec<f64>),
}

pub(crate) fn to_seconds_of_day(time: Time) -> i32 {
    time.duration_since(Time::midnight()).as_secs() as i32
}

/// Formats a time of day as `HH:MM`, with the seconds if they are not zero.
pub(crate) fn format_seconds_of_day(seconds: i32) -> String {
    let suffix = if seconds % 60 == 0 { String::new() } else { format!(":{:02}", seconds % 60) };
    format!("{:02}:{:02}{suffix}", seconds / 3600, seconds / 60 % 60)
}

/// Parses finite numbers separated by commas.
pub(crate) fn parse_cut_points(text: &str) -> Option<Vec<f64>> {
    text.split(',').map(|part| part.trim().parse().ok().filter(|number: &f64| number.is_finite())).collect()
}

impl Period {
    const NAMES: [(Self, &str); 7] = [
        (Self::Hour, "hour"),
        (Self::Day, "day"),
        (Self::Weekday, "weekday"),
        (Self::Weekend, "weekend"),
        (Self::Month, "month"),
        (Self::Quarter, "quarter"),
        (Self::Year, "year"),
    ];

    fn from_text(text: &str) -> Option<Self> {
        let parse_times = || {
            text.split(',')
                .map(|part| dates::parse_time_literal(part).map(to_seconds_of_day))
                .collect::<Option<_>>()
        };
        let named_period = Self::NAMES.into_iter().find(|entry| entry.1.eq_ignore_ascii_case(text));
        named_period
            .map(|entry| entry.0)
            .or_else(|| {
                text.parse().ok().map(|date: Date| Self::Split(date.year(), date.month(), date.day()))
            })
            .or_else(|| parse_times().map(Self::TimesOfDay))
            .or_else(|| parse_cut_points(text).map(Self::Cuts))
    }

    fn has_ascending_bounds(&self) -> bool {
        match self {
            Self::TimesOfDay(bounds) => bounds.is_sorted_by(|a, b| a < b),
            Self::Cuts(bounds) => bounds.is_sorted_by(|a, b| a < b),
            _ => true,
        }
    }

    pub(crate) fn is_temporal(&self) -> bool {
        !matches!(self, Self::Cuts(_))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Split(year, month, day) => write!(f, "{year}-{month:02}-{day:02}"),
            Self::TimesOfDay(bounds) => {
                f.write_str(&Vec::from_iter(bounds.iter().copied().map(format_seconds_of_day)).join(","))
            }
            Self::Cuts(bounds) => f.write_str(&Vec::from_iter(bounds.iter().map(f64::to_string)).join(",")),
            _ => {
                Self::NAMES.iter().filter(|entry| entry.0 == *self).try_for_each(|entry| f.write_str(entry.1))
            }
        }
    }
}

/// A column, and optionally how its values are binned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grouping {
    /// The column, by name or number.
    pub column: String,
    /// The bins, or `None` if each distinct value is a group.
    pub period: Option<Period>,
}

impl FromStr for Grouping {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // Both a column name and a time of day can contain colons.
        let mut splits = text.match_indices(':').map(|(offset, _)| (&text[..offset], &text[offset + 1..]));
        match splits.find_map(|(column, suffix)| Some((column, Period::from_text(suffix)?))) {
            Some((_, period)) if !period.has_ascending_bounds() => {
                Err(Error::usage(format!("the boundaries in '{text}' must be strictly increasing")))
            }
            Some((column, period)) => Ok(Self { column: column.to_owned(), period: Some(period) }),
            None => Ok(Self { column: text.to_owned(), period: None }),
        }
    }
}

impl fmt::Display for Grouping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.column)?;
        self.period.iter().try_for_each(|period| write!(f, ":{period}"))
    }
}

impl_arg_value!(Grouping, Name);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_parse_and_round_trip() {
        for (text, column, period) in [
            ("store", "store", None),
            ("a:b", "a:b", None),
            ("time:1:20,1::7h0", "time:1:20,1::7h0", None),
            ("a:b:month", "a:b", Some(Period::Month)),
            ("date:2024-07-01", "date", Some(Period::Split(2024, 7, 1))),
            ("time:11:00,14:00:30", "time", Some(Period::TimesOfDay(vec![39_600, 50_430]))),
            ("age:-1.5,45", "age", Some(Period::Cuts(vec![-1.5, 45.]))),
        ] {
            let grouping: Grouping = text.parse().unwrap();
            assert_eq!(grouping, Grouping { column: column.to_owned(), period });
            assert_eq!(grouping.to_string(), text);
        }
        assert!("time:14:00,11:00".parse::<Grouping>().is_err() && "age:3,3".parse::<Grouping>().is_err());
    }

    proptest::proptest! {
            #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

            #[test]
            fn parsed_expression_round_trips(text in "[aé]{0,2}(:(month|2024-07-01|[0-9]{1,2}|[0-9]{1,2}:[0-5][0-9]( ?pm)?|,|-|\\.|e)){0,5}") {
                // A name that ends like a time, such as `a:10`, would become part of the formatted time after it.
    if let Ok(grouping) = text.parse::<Grouping>() && (grouping.period.is_none() || !grouping.column.contains(':')) {
                    proptest::prop_assert_eq!(grouping.to_string().parse::<Grouping>().ok(), Some(grouping));
                }
            }
        }
}
