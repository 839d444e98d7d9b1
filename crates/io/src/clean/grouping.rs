//! Evaluates a grouping expression: maps a column to the labels of its periods or ranges, and orders them.

use basketry::internal::argsort_names;
use basketry::{Labels, Names, Result};
use jiff::civil::Date;

use crate::columns::{Column, ColumnParser};
use crate::grouping::{format_seconds_of_day, to_seconds_of_day};
use crate::{DateOrder, Period};

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// Returns the labels of `period` in their natural order, or none if that is the order of their text.
fn list_ordered_labels(period: &Period) -> Vec<String> {
    let label_ranges = |bounds: Vec<String>, [first_prefix, separator, last_prefix]: [&str; 3]| {
        let inner_labels = bounds.array_windows().map(|[low, high]| format!("{low} {separator} {high}"));
        let first_label = bounds.first().map(|bound| format!("{first_prefix} {bound}"));
        let last_label = bounds.last().map(|bound| format!("{last_prefix} {bound}"));
        first_label.into_iter().chain(inner_labels).chain(last_label).collect()
    };
    match period {
        Period::Weekday => WEEKDAYS.map(str::to_owned).to_vec(),
        Period::Weekend => ["weekday", "weekend"].map(str::to_owned).to_vec(),
        Period::Split(..) => label_ranges(vec![period.to_string()], ["before", "to", "from"]),
        Period::TimesOfDay(bounds) => label_ranges(
            bounds.iter().copied().map(format_seconds_of_day).collect(),
            ["before", "to", "from"],
        ),
        Period::Cuts(bounds) => {
            label_ranges(bounds.iter().map(f64::to_string).collect(), ["under", "to under", "from"])
        }
        _ => Vec::new(),
    }
}

/// Parses a column's numbers. An open range such as `3+` is its lower bound, if none of `bounds` divides it.
fn parse_cut_values(parser: &ColumnParser, bounds: &[f64]) -> Result<Vec<Option<f64>>> {
    let is_undivided =
        |number: &&str| number.parse::<f64>().is_ok_and(|number| bounds.iter().all(|&bound| bound <= number));
    parser.parse_numbers().or_else(|_| {
        let values: basketry::Names = parser
            .column
            .values
            .iter()
            .map(|cell| cell.trim().strip_suffix('+').filter(is_undivided).unwrap_or(cell))
            .collect();
        ColumnParser {
            column: &Column { values: values.into(), codes: parser.column.codes.clone() },
            ..*parser
        }
        .parse_numbers()
    })
}

/// Returns a number that identifies the `period` that contains `date`.
fn compute_date_key(date: Date, period: &Period) -> i64 {
    let (year, month) = (i64::from(date.year()), i64::from(date.month()));
    let weekday = i64::from(date.weekday().to_monday_zero_offset());
    match *period {
        Period::Weekday => weekday,
        Period::Weekend => (weekday >= 5).into(),
        Period::Split(year, month, day) => {
            ((date.year(), date.month(), date.day()) >= (year, month, day)).into()
        }
        Period::Year => year,
        Period::Quarter => year << 2 | ((month - 1) / 3),
        Period::Month => year << 4 | month,
        _ => year << 9 | month << 5 | i64::from(date.day()),
    }
}

/// Replaces each value of the column with the label of its `period`.
pub fn map_to_periods(
    parser: &ColumnParser,
    period: &Period,
    date_order: Option<DateOrder>,
) -> Result<Column> {
    fn map_keys<T>(values: Vec<Option<T>>, compute_key: impl Fn(T) -> i64) -> Vec<Option<i64>> {
        values.into_iter().map(|value| value.map(&compute_key)).collect()
    }
    let keys = match period {
        Period::Cuts(bounds) => map_keys(parse_cut_values(parser, bounds)?, |number| {
            bounds.partition_point(|&bound| bound <= number) as i64
        }),
        Period::TimesOfDay(bounds) => map_keys(parser.parse_times_of_day()?, |time| {
            bounds.partition_point(|&bound| bound <= to_seconds_of_day(time)) as i64
        }),
        Period::Hour => map_keys(parser.parse_times_of_day()?, |time| time.hour().into()),
        _ => map_keys(parser.parse_datetimes(date_order)?, |datetime| {
            compute_date_key(datetime.date(), period)
        }),
    };
    let ordered_labels = list_ordered_labels(period);
    let format_key = |key: i64| match period {
        Period::Hour => format!("{key:02}"),
        Period::Year => key.to_string(),
        Period::Quarter => format!("{}-Q{}", key >> 2, (key & 3) + 1),
        Period::Month => format!("{}-{:02}", key >> 4, key & 15),
        Period::Day => format!("{:04}-{:02}-{:02}", key >> 9, key >> 5 & 15, key & 31),
        _ => ordered_labels.get(key as usize).cloned().unwrap_or_default(),
    };
    Ok(parser.column.clone().map_to_labels(keys.into_iter(), format_key))
}

/// Renumbers `groups` so that their codes are in display order: by name, except for weekdays and the ranges of
/// `period`.
pub fn sort_groups(groups: Labels, period: Option<&Period>) -> Labels {
    let ordered_labels = list_ordered_labels(period.unwrap_or(&Period::Weekday));
    let mut order = argsort_names(&groups.names);
    order.sort_by_key(|&code| ordered_labels.iter().position(|label| *label == groups.names[code as usize]));
    let mut ranks = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&code, rank)| ranks[code as usize] = rank);
    Labels {
        names: Names::from_iter(order.iter().map(|&code| &groups.names[code as usize])).into(),
        codes: groups.codes.iter().map(|&code| ranks[code as usize]).collect(),
        ..groups
    }
}
