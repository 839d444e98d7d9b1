//! Column profiling: statistics of single columns and column pairs, independent of their roles.

use std::sync::OnceLock;

use basketry::Names;
use foldhash::HashMap;

use crate::columns::{Column, MAX_SAMPLE_ROWS, ScalarType, ids, lists};
use crate::values::indicator::parse_indicator;
use crate::values::names::ItemHint;
use crate::values::{InferredType, dates, is_flag, names, numbers};

/// Fraction of a column's values that may be outliers, such as typos and footnotes.
const MAX_OUTLIER_FRACTION: f64 = 0.1;
/// A column determines another if at most this fraction of its repeated values map to several values of the
/// other.
const MAX_VIOLATION_FRACTION: f64 = 0.05;
/// With at most this many distinct values, a column such as `household` may contain sizes or categories, not
/// customer ids.
const MAX_CATEGORY_COUNT: usize = 12;
/// Repeated items are counted in the first baskets only, up to about this many lines.
const MAX_SCANNED_LINES: usize = 3000;
/// Minimum fraction of cells with several items for a column to contain lists.
const MIN_LIST_FRACTION: f64 = 0.1;
/// Minimum fraction of item occurrences whose item appears at more than one list position.
const MIN_MOVED_FRACTION: f64 = 0.25;

#[derive(Clone)]
pub struct ColumnProfile {
    pub name: String,
    pub item_hint: ItemHint,
    /// The trimmed cells.
    pub column: Column,
    pub inferred_type: InferredType,
    /// Whether every cell is blank, 0, 1 or a boolean keyword such as `yes`.
    pub is_boolean: bool,
    /// Number of non-blank cells.
    pub non_blank_count: usize,
    pub distinct_count: usize,
    /// Number of runs of consecutive equal non-blank cells.
    pub run_count: usize,
    /// An evenly spaced sample of the distinct values, excluding missing-value tokens.
    sampled_values: Names,
    collision_probability: OnceLock<f64>,
    list_statistics: OnceLock<(f64, f64)>,
}

pub fn compute_fraction(numerator: usize, denominator: usize) -> f64 {
    numerator as f64 / denominator.max(1) as f64
}

impl ColumnProfile {
    pub fn new(name: &str, column: Column) -> Self {
        let column = column.trim_values();
        let (blank_code, codes, value_count) = (column.blank_code(), &*column.codes, column.values.len());
        // 32-bit sums are vectorized, and cannot overflow within `MAX_LINES`.
        let non_blank_count = codes.iter().map(|&code| u32::from(code != blank_code)).sum::<u32>() as usize;
        let is_run_start =
            |&[previous_code, code]: &[u32; 2]| u32::from((code != previous_code) & (code != blank_code));
        let run_count = codes.array_windows().map(is_run_start).sum::<u32>() as usize
            + usize::from(codes.first().is_some_and(|&code| code != blank_code));
        let sampled_values = (0..value_count)
            .step_by(value_count.div_ceil(MAX_SAMPLE_ROWS).max(1))
            .map(|code| column.values.format_value(code));
        let mut profile = Self {
            name: name.to_owned(),
            item_hint: names::classify_item_name(name),
            inferred_type: InferredType::Text,
            is_boolean: false,
            non_blank_count,
            distinct_count: value_count - usize::from((blank_code as usize) < value_count),
            run_count,
            sampled_values: sampled_values.filter(|value| !numbers::is_missing(value)).collect(),
            collision_probability: OnceLock::new(),
            list_statistics: OnceLock::new(),
            column,
        };
        profile.is_boolean = profile.distinct_count > 0
            && profile.sample_values().all(|cell| is_flag(cell) || cell.eq_ignore_ascii_case(name));
        profile.inferred_type = profile.infer_type();
        if profile.inferred_type.is_number() && names::is_basket_plural(name) {
            profile.item_hint = ItemHint::None;
        }
        profile
    }

    /// Replaces the column with one that has the same statistics.
    pub fn with_column(self, column: Column) -> Self {
        Self { column, ..self }
    }

    pub fn sample_values(&self) -> impl Iterator<Item = &str> + Clone {
        self.sampled_values.iter()
    }

    /// Returns the probability that two random non-blank cells are equal.
    fn compute_collision_probability(&self) -> f64 {
        *self.collision_probability.get_or_init(|| {
            let (blank_code, cell_count) = (self.column.blank_code(), self.non_blank_count);
            let counts =
                self.column.count_values().into_iter().zip(0..).filter(|&(_, code)| code != blank_code);
            counts
                .map(|(count, _)| {
                    compute_fraction(count, cell_count)
                        * compute_fraction(count.max(1) - 1, cell_count.max(1) - 1)
                })
                .sum()
        })
    }

    fn infer_type(&self) -> InferredType {
        let value_types = Vec::from_iter(self.sample_values().map(InferredType::from_cell));
        let count_types = |types: &[InferredType]| {
            value_types.iter().filter(|value_type| types.contains(value_type)).count()
        };
        let max_outliers = ((MAX_OUTLIER_FRACTION * value_types.len() as f64) as usize)
            .max(usize::from(value_types.len() > 4));
        let is_mostly = |types: &[InferredType]| {
            !value_types.is_empty() && count_types(types) + max_outliers >= value_types.len()
        };
        let is_compact_date =
            |value: &str| value.len() == 8 && value.starts_with(['1', '2']) && dates::is_date(value);
        match () {
            () if is_mostly(&[InferredType::Integer]) && self.sample_values().all(is_compact_date) => {
                InferredType::Date
            }
            () if is_mostly(&[InferredType::Integer]) => InferredType::Integer,
            () if is_mostly(&[InferredType::Integer, InferredType::Decimal]) => InferredType::Decimal,
            () if is_mostly(&[InferredType::Date]) => InferredType::Date,
            () if is_mostly(&[InferredType::Date, InferredType::Time]) => InferredType::Time,
            () if 2 * count_types(&[InferredType::Text]) < value_types.len() => InferredType::Code,
            () => InferredType::Text,
        }
    }

    fn sample_numbers(&self) -> impl Iterator<Item = f64> {
        self.sample_values().filter_map(numbers::parse_any_locale)
    }

    /// Whether the name suggests a customer id, and the values are not booleans, decimals or categories.
    pub fn is_customer_candidate(&self) -> bool {
        let has_generic_name =
            crate::values::keywords::PERSON.contains(&names::normalize_name(&self.name).as_str());
        let is_id_like = self.inferred_type == InferredType::Code || self.distinct_count > MAX_CATEGORY_COUNT;
        names::is_customer(&self.name)
            // The sample of a file that is sorted by customer may have only the ids 0 and 1.
            && (!self.is_boolean || names::is_id(&self.name))
            && self.inferred_type != InferredType::Decimal
            && (!has_generic_name || is_id_like)
    }

    pub fn is_unique(&self) -> bool {
        self.distinct_count == self.non_blank_count
    }

    /// Whether values repeat and equal cells are adjacent, up to `MAX_VIOLATION_FRACTION` of exceptions.
    pub fn is_contiguous(&self) -> bool {
        !self.is_unique()
            && compute_fraction(
                self.run_count - self.distinct_count,
                self.non_blank_count - self.distinct_count,
            ) <= MAX_VIOLATION_FRACTION
    }

    /// Whether equal cells are adjacent far more often than expected by chance. A value may recur in a later
    /// run.
    pub fn is_clustered(&self) -> bool {
        let adjacent_match_count = (self.non_blank_count - self.run_count) as f64;
        self.is_contiguous()
            || adjacent_match_count
                > (2. * self.compute_collision_probability()).max(MAX_OUTLIER_FRACTION)
                    * self.non_blank_count as f64
                    + 2.
    }

    /// Whether the values are integers that increase by 1 from row to row.
    pub fn is_auto_increment(&self) -> bool {
        let iter_integers =
            || self.column.values.iter().take(MAX_SAMPLE_ROWS).map(|value| value.parse::<i64>().ok());
        self.is_unique()
            && self.non_blank_count > 2
            && iter_integers()
                .zip(iter_integers().skip(1))
                .all(|(a, b)| a.zip(b).is_some_and(|(a, b)| a.checked_add(1) == Some(b)))
    }

    /// Whether the values count the lines of each basket: nearly all are 1, or one more than the previous one.
    pub fn is_line_number(&self) -> bool {
        let rows = 0..self.column.codes.len().min(MAX_SAMPLE_ROWS);
        let parse_cell =
            |row| self.column.values.format_value(self.column.codes[row] as usize).parse::<u32>().ok();
        let numbers = Vec::from_iter(rows.map_while(parse_cell));
        let successor_count =
            numbers.array_windows().filter(|&&[a, b]| b == 1 || b.checked_sub(1) == Some(a)).count();
        numbers.len() > 2 * MAX_CATEGORY_COUNT
            && compute_fraction(successor_count, numbers.len()) > 1. - MAX_OUTLIER_FRACTION
    }

    /// Whether there are many runs of equal integers that start from 1 or are long, unlike those of a sorted age.
    pub fn has_serial_runs(&self) -> bool {
        let is_serial = |min: f64| !(2.0..1000.0).contains(&min);
        self.inferred_type == InferredType::Integer
            && self.distinct_count > MAX_CATEGORY_COUNT
            && self.is_contiguous()
            && !self.is_measure()
            && self.sample_numbers().reduce(f64::min).is_some_and(is_serial)
    }

    /// Whether nearly all cells are filled, and no value is in most of them.
    pub fn is_varied(&self) -> bool {
        5 * self.non_blank_count >= 4 * self.column.codes.len() && self.compute_collision_probability() < 0.6
    }

    /// Whether the column contains amounts or measurements: by its name, or because its values are decimals,
    /// years or multiples of 50.
    pub fn is_measure(&self) -> bool {
        let is_true_for_all = |predicate: fn(f64) -> bool| {
            self.inferred_type == InferredType::Integer
                && self.distinct_count > 2
                && self.sample_numbers().all(predicate)
        };
        self.inferred_type == InferredType::Decimal
            || self.inferred_type == InferredType::Integer && names::is_measure(&self.name)
            || !self.is_contiguous()
                && (is_true_for_all(|number| (1900.0..2100.0).contains(&number))
                    || is_true_for_all(|number| number % 50. == 0.))
    }

    /// Whether the values are integers whose range is less than three times `distinct_count`, like serial
    /// numbers.
    pub fn is_dense_range(&self) -> bool {
        let (min, max) = self
            .sample_numbers()
            .fold((f64::MAX, 0f64), |(min, max), number| (min.min(number), max.max(number)));
        self.inferred_type == InferredType::Integer && max - min < 3. * self.distinct_count as f64
    }

    /// The fraction of cells that are true indicators, or `None` if too many cells are not valid indicators.
    pub fn compute_presence_rate(&self) -> Option<f64> {
        let count_cells = |indicator| {
            self.column
                .values
                .iter()
                .zip(self.column.count_values())
                .filter(|(cell, _)| {
                    parse_indicator(cell).or(cell.eq_ignore_ascii_case(&self.name).then_some(true))
                        == indicator
                })
                .map(|(_, count)| count)
                .sum()
        };
        (compute_fraction(count_cells(None), self.non_blank_count) < MAX_OUTLIER_FRACTION)
            .then(|| compute_fraction(count_cells(Some(true)), self.column.codes.len()))
    }

    /// Profiles this column with the time of day removed. Returns `None` if it does not contain dates.
    pub fn truncate_to_dates(&self) -> Option<Self> {
        let has_dates = matches!(self.inferred_type, InferredType::Date | InferredType::Time)
            && self.sample_values().take(1).all(dates::is_date);
        has_dates.then(|| {
            let values = &self.column.values;
            let dates = match values
                .as_scalars()
                .and_then(|scalars| scalars.convert_values(|converter, scalar| converter.to_day(scalar)))
            {
                Some(days) => Column::from_scalars(ScalarType::Date, days.into_iter()),
                None => Column::from_cells(values.iter().map(|cell| dates::split_at_time(cell).0)),
            };
            Self::new(&self.name, self.column.clone().replace_values(dates))
        })
    }

    /// Counts the values of this column that occur with more than one value of `dependent`.
    pub fn count_dependency_violations(&self, dependent: &Self) -> usize {
        let (codes, blank_code) = (&self.column.codes, self.column.blank_code());
        let (_, conflicting_lines) =
            ids::find_basket_codes(codes, self.column.values.len(), &dependent.column);
        let mut is_violated = vec![false; self.column.values.len()];
        conflicting_lines
            .into_iter()
            .for_each(|line| is_violated[codes[line] as usize] = codes[line] != blank_code);
        is_violated.into_iter().filter(|&is_violated| is_violated).count()
    }

    /// Whether `dependent` is approximately functionally dependent on this column, as a name is on a product
    /// code.
    pub fn determines(&self, dependent: &Self) -> bool {
        compute_fraction(
            self.count_dependency_violations(dependent),
            self.distinct_count.min(self.non_blank_count - self.distinct_count),
        ) <= MAX_VIOLATION_FRACTION
    }

    /// Treats this column as basket ids for `items`. Returns the fraction of non-first lines that repeat an
    /// item of their basket, and whether repeats are over three standard deviations rarer than expected under
    /// independence.
    pub fn estimate_repeat_rate(&self, items: &Self) -> (f64, bool) {
        let basket_limit = (MAX_SCANNED_LINES * self.distinct_count / self.non_blank_count.max(1) + 2) as u32;
        let (mut basket_sizes, mut line_counts) =
            (vec![0; basket_limit as usize], HashMap::<(u32, u32), usize>::default());
        let blank_codes = (self.column.blank_code(), items.column.blank_code());
        let lines = self.column.codes.iter().copied().zip(items.column.codes.iter().copied());
        for line in lines
            .filter(|line| line.0 < basket_limit && line.0 != blank_codes.0 && line.1 != blank_codes.1)
            .take(MAX_SCANNED_LINES)
        {
            basket_sizes[line.0 as usize] += 1;
            *line_counts.entry(line).or_default() += 1;
        }
        let count_pairs = |size: &usize| (size * size.saturating_sub(1) / 2) as f64;
        let expected_repeats =
            basket_sizes.iter().map(count_pairs).sum::<f64>() * items.compute_collision_probability();
        let (line_count, basket_count) =
            (basket_sizes.iter().sum::<usize>(), basket_sizes.iter().filter(|&&size| size > 0).count());
        (
            compute_fraction(line_count - line_counts.len(), line_count - basket_count),
            line_counts.values().map(count_pairs).sum::<f64>()
                < expected_repeats - 3. * expected_repeats.sqrt(),
        )
    }

    /// Whether enough cells have several parts whose positions vary, and are not amounts such as `$1,250`.
    pub fn has_varying_parts(&self) -> bool {
        let is_amount = |cell: &str| {
            cell.contains(|character: char| !character.is_ascii_digit() && character != ',')
                && cell
                    .split(',')
                    .skip(1)
                    .all(|part| part.bytes().take_while(u8::is_ascii_digit).count() == 3)
        };
        let (list_fraction, moved_fraction) = self.compute_list_statistics();
        list_fraction >= MIN_LIST_FRACTION
            && moved_fraction >= MIN_MOVED_FRACTION
            && !(lists::detect_separator(self.sample_values()) == ","
                && self.sample_values().any(|cell| cell.contains(','))
                && self.sample_values().filter(|cell| cell.contains(',')).all(is_amount))
    }

    /// Whether the cells are lists with a separator that names rarely contain.
    pub fn has_list_structure(&self) -> bool {
        self.inferred_type >= InferredType::Code
            && !lists::FALLBACK_SEPARATORS.contains(&lists::detect_separator(self.sample_values()))
            && self.has_varying_parts()
    }

    /// Treats the cells as lists. Returns the fraction of rows with several items, and the fraction of item
    /// occurrences whose item appears at more than one list position. The parts of names such as `Tea, large`
    /// have fixed positions.
    pub fn compute_list_statistics(&self) -> (f64, f64) {
        *self.list_statistics.get_or_init(|| self.count_list_positions())
    }

    fn count_list_positions(&self) -> (f64, f64) {
        let (separator, is_bracketed) =
            (lists::detect_separator(self.sample_values()), lists::is_all_bracketed(&self.column.values));
        let (mut item_positions, mut list_row_count) =
            (HashMap::<String, (usize, bool, usize)>::default(), 0);
        let rows = Vec::from_iter(
            (0..self.column.codes.len())
                .step_by(self.column.codes.len().div_ceil(2 * MAX_SAMPLE_ROWS).max(1)),
        );
        for &row in &rows {
            let mut position = 0;
            lists::split_cell(self.column.cell(row), separator, is_bracketed, |item| {
                let (first_position, has_moved, count) =
                    item_positions.entry(item.to_owned()).or_insert((position, false, 0));
                (*has_moved, *count, position) =
                    (*has_moved || *first_position != position, *count + 1, position + 1);
            });
            list_row_count += usize::from(
                position > 1 || position == 1 && (is_bracketed || separator == lists::QUANTITY_SEPARATOR),
            );
        }
        let moved_count = item_positions.values().filter(|entry| entry.1).map(|entry| entry.2).sum();
        (
            compute_fraction(list_row_count, rows.len()),
            compute_fraction(moved_count, item_positions.values().map(|entry| entry.2).sum()),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_profile(cells: &str) -> ColumnProfile {
        ColumnProfile::new("", Column::from_cells(cells.split(' ')))
    }

    #[test]
    fn type_inference_tolerates_outliers() {
        use InferredType::*;
        let columns = [
            "1 2 3 4 Total",
            "1 2.5",
            "2024-01-31 1/2/24",
            "20240131",
            "9:10:00",
            "2025-03-01-0001 T7",
            "tea 7up",
        ];
        assert_eq!(
            columns.map(|cells| build_profile(cells).inferred_type),
            [Integer, Decimal, Date, Date, Time, Code, Text]
        );
    }

    #[test]
    fn reused_id_is_clustered_but_not_contiguous() {
        let ids = build_profile(&"1 1 1 2 2 2 3 3 3 4 4 4 5 5 5 ".repeat(3));
        assert!(ids.is_clustered() && !ids.is_contiguous());
        assert!(!build_profile(&"1 2 3 4 5 ".repeat(9)).is_clustered());
    }

    #[test]
    fn list_statistics_detect_varying_item_positions() {
        assert_eq!(build_profile("a,b b,c c,a a").compute_list_statistics(), (0.75, 1.));
        assert_eq!(build_profile("tea,large tea,small milk,large").compute_list_statistics(), (1., 0.));
    }

    #[test]
    fn code_column_determines_name_column() {
        let (codes, names) = (build_profile("1 2 3 1 2 3"), build_profile("a a b a a b"));
        assert!(codes.determines(&names) && !names.determines(&codes));
    }
}
