//! The table layout: each cell becomes the item `column=value`.

use std::ops::RangeInclusive;

use basketry::internal::to_normalized_key;
use basketry::{CsrArray, Error, Names, Result, TableColumns};

use super::dependencies::{ColumnForms, find_dependent_columns};
use crate::columns::{Column, Lists, count_codes};
use crate::values::{InferredType, names, numbers};
use crate::{Diagnostic, Missing, ReadOptions, ViewSpec, diagnostic, message};

/// A date column with more distinct values than this is treated as an id column.
const MAX_DISTINCT_DATES: usize = 31;
const DEFAULT_BIN_COUNT: usize = 4;
/// Without `--bins`, a numeric column with at most this many distinct values is not binned.
const MAX_UNBINNED_VALUES: usize = 10;

/// A column is numeric if at most one of this many distinct values is not a number.
const MIN_VALUES_PER_NON_NUMBER: usize = 12;
/// A column with at most this many rows or distinct values is too small to look like an id.
const MAX_SMALL_COLUMN_SIZE: usize = 10;
const MIN_ID_DIGITS: usize = 7;

/// Parses each distinct value, or returns `None` if the column is not numeric. Up to 1 value in 12 may be
/// non-numeric, such as `90+`, and is left unparsed.
fn parse_numeric_column(column: &Column) -> Option<Vec<Option<f64>>> {
    let parse_with_separator = |decimal_separator| {
        let numbers =
            Vec::from_iter(column.values.iter().map(|cell| numbers::parse_number(cell, decimal_separator)));
        let is_non_numeric =
            |(number, cell): &(&Option<f64>, &str)| number.is_none() && !numbers::is_missing(cell);
        (numbers.iter().zip(column.values.iter()).filter(is_non_numeric).count(), numbers)
    };
    let (non_numeric_count, numbers) = ['.', ',']
        .map(parse_with_separator)
        .into_iter()
        .min_by_key(|(non_numeric_count, _)| *non_numeric_count)?;
    (non_numeric_count * MIN_VALUES_PER_NON_NUMBER <= numbers.len()).then_some(numbers)
}

fn is_id_like(name: &str, column: &Column, numbers: Option<&[Option<f64>]>) -> bool {
    let (distinct_count, row_count) = (column.values.len(), column.codes.len());
    let is_consecutive = |numbers: &[Option<f64>]| {
        numbers.array_windows().all(|&[a, b]| a.zip(b).is_some_and(|(a, b)| b == a + 1.))
    };
    // As many random integers from this range would have 7 or more equal pairs, so they would be unique once in 1,000.
    let is_unique_by_design = |numbers: &[Option<f64>]| {
        let (min, max) = numbers
            .iter()
            .flatten()
            .fold((f64::MAX, f64::MIN), |(min, max), &number| (min.min(number), max.max(number)));
        numbers.iter().all(|number| number.is_some_and(|number| number.fract() == 0.))
            && (row_count as f64).powi(2) > 14. * (max - min + 1.)
    };
    // Measurements of seven digits are rounded, and vary in length.
    let has_id_digits = || {
        let id_len = column.values[0].len();
        distinct_count > MAX_SMALL_COLUMN_SIZE
            && id_len >= MIN_ID_DIGITS
            && column
                .values
                .iter()
                .all(|cell| cell.len() == id_len && cell.bytes().all(|byte| byte.is_ascii_digit()))
            && !column.values.iter().all(|cell| cell.ends_with('0'))
    };
    match numbers {
        _ if names::is_id(name)
            && (distinct_count == row_count && row_count > 2
                || distinct_count > 50 && distinct_count * 10 > row_count) =>
        {
            true
        }
        Some(numbers) => {
            distinct_count == row_count
                && row_count > MAX_SMALL_COLUMN_SIZE
                && (is_consecutive(numbers) || is_unique_by_design(numbers))
                || 100 * distinct_count >= 99 * row_count && has_id_digits()
        }
        None if distinct_count > MAX_DISTINCT_DATES
            && column.values.iter().take(MAX_DISTINCT_DATES).filter(|cell| !cell.is_empty()).all(
                |cell| matches!(InferredType::from_cell(cell), InferredType::Date | InferredType::Time),
            ) =>
        {
            true
        }
        None => {
            distinct_count * 2 > row_count && distinct_count > MAX_SMALL_COLUMN_SIZE
                || distinct_count == row_count && row_count * 2 > MAX_SMALL_COLUMN_SIZE
        }
    }
}

/// A numeric range that appears in a rule's item, such as `age=41 to 53`.
struct NamedRange<'a> {
    label: &'a str,
    bounds: RangeInclusive<f64>,
}

/// Returns the ranges of `column_name` that occur in `required_items`, sorted. Overlapping ranges are an
/// error.
fn parse_named_ranges<'a>(column_name: &str, required_items: &'a [String]) -> Result<Vec<NamedRange<'a>>> {
    let parse_range = |item: &'a String| {
        let (name, label) = item.rsplit_once('=')?;
        let (low, high) = label.split_once(" to ").unwrap_or((label, label));
        let bounds = low.parse().ok()?..=high.parse().ok()?;
        (to_normalized_key(name) == to_normalized_key(column_name)).then_some(NamedRange { label, bounds })
    };
    let mut ranges = Vec::from_iter(required_items.iter().filter_map(parse_range));
    ranges.sort_by(|a, b| a.bounds.start().total_cmp(b.bounds.start()));
    ranges.dedup_by_key(|range| range.bounds.clone());
    match ranges.array_windows().find(|[low, high]| low.bounds.end() >= high.bounds.start()) {
        Some([first, second]) => Err(Error::data(format!(
            "the ranges {} and {} of column '{column_name}' overlap; query them in separate runs",
            first.label, second.label
        ))),
        _ => Ok(ranges),
    }
}

/// Returns the bin label of each distinct value, such as `18 to 25`. `named_ranges` take precedence. Other
/// values go into `bin_count` equal-frequency bins, or into bins that start at `cuts`. With neither, each is
/// its own bin.
fn compute_bin_labels(
    column: &Column,
    numbers: &[Option<f64>],
    bin_count: Option<usize>,
    cuts: &[f64],
    named_ranges: &[NamedRange],
) -> Vec<String> {
    let row_counts = count_codes(numbers.len(), &column.codes);
    let mut sorted_values: Vec<(f64, usize)> =
        numbers.iter().zip(0..).filter_map(|(number, code)| Some(((*number)?, code))).collect();
    sorted_values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut labels: Vec<String> = column.values.iter().map(str::to_owned).collect();
    let mut remaining_rows: usize = sorted_values.iter().map(|&(_, code)| row_counts[code]).sum();
    let (mut start, mut bin_row_count, mut remaining_bins) = (0, 0, bin_count);
    let find_range_label = |number: f64| {
        named_ranges.iter().find(|range| range.bounds.contains(&number)).map(|range| range.label)
    };
    for (index, &(number, code)) in sorted_values.iter().enumerate() {
        bin_row_count += row_counts[code];
        let next_value = sorted_values.get(index + 1).map(|next_value| next_value.0);
        let is_bin_end = next_value.is_none_or(|next_value| match cuts {
            [] => {
                next_value > number
                    && remaining_bins.is_none_or(|bin_count| bin_row_count * bin_count >= remaining_rows)
            }
            cuts => cuts.iter().any(|&cut| number < cut && cut <= next_value),
        });
        if is_bin_end || next_value.and_then(find_range_label) != find_range_label(number) {
            let low = sorted_values[start].0;
            let bin_label = if low == number { low.to_string() } else { format!("{low} to {number}") };
            sorted_values[start..=index].iter().for_each(|&(_, code)| {
                labels[code] = find_range_label(number).unwrap_or(&bin_label).to_owned()
            });
            start = index + 1;
        }
        if is_bin_end {
            (remaining_rows, bin_row_count, remaining_bins) =
                (remaining_rows - bin_row_count, 0, remaining_bins.map(|bin_count| bin_count - 1));
        }
    }
    labels
}

fn find_cuts<'a>(name: &str, options: &'a ReadOptions) -> &'a [f64] {
    options
        .cut
        .iter()
        .rfind(|cut| to_normalized_key(name) == to_normalized_key(&cut.column))
        .map_or(&[], |cut| &cut.cut_points)
}

/// The number of equal-frequency bins for a column with these distinct `numbers`, if it needs any.
fn select_bin_count(numbers: &[Option<f64>], cuts: &[f64], options: &ReadOptions) -> Option<usize> {
    (cuts.is_empty() && numbers.iter().flatten().count() > options.bins.unwrap_or(MAX_UNBINNED_VALUES))
        .then(|| options.bins.unwrap_or(DEFAULT_BIN_COUNT))
}

/// Replaces the values of the covariate `name` with the ranges that it has as an attribute. Returns `None` if it
/// is not binned, or has codes. Outside a table, integers are codes unless the name is that of a measurement.
pub fn bin_covariate(name: &str, column: Column, options: &ReadOptions, is_table: bool) -> Option<Column> {
    let column = column.trim_values();
    let is_missing = detect_missing_values(&column);
    let column =
        column.map_values(|code, cell| if is_missing[code] { String::new() } else { cell.to_owned() });
    let (numbers, cuts) = (parse_numeric_column(&column)?, find_cuts(name, options));
    let is_measurement = numbers.iter().flatten().any(|number| number.fract() != 0.)
        || !names::is_id(name) && !names::is_unit_code(name) && (is_table || names::is_measure(name));
    let bin_count = select_bin_count(&numbers, cuts, options).filter(|_| is_measurement);
    (bin_count.is_some() || !cuts.is_empty()).then(|| {
        let labels = compute_bin_labels(&column, &numbers, bin_count, cuts, &[]);
        column.map_values(|code, _| &labels[code])
    })
}

/// Returns whether each distinct value denotes a missing value. In a column with only one other value, a
/// blank means absent, not missing.
fn detect_missing_values(column: &Column) -> Vec<bool> {
    let is_missing_marker = |cell: &str| {
        ["na", "n/a", "#n/a", "null", "nan", "?", "."].iter().any(|marker| marker.eq_ignore_ascii_case(cell))
    };
    let present_values = column
        .values
        .iter()
        .zip(column.count_values())
        .filter(|&(cell, frequency)| frequency > 0 && !cell.is_empty() && !is_missing_marker(cell));
    let has_multiple_values =
        foldhash::HashSet::from_iter(present_values.map(|(cell, _)| to_normalized_key(cell))).len() > 1;
    column
        .values
        .iter()
        .map(|cell| is_missing_marker(cell) || cell.is_empty() && has_multiple_values)
        .collect()
}

/// Encodes `row_count` table rows as `column=value` items, and returns the source column of each raw item
/// name.
pub fn encode_table_items(
    columns: Vec<(&str, Column)>,
    row_count: usize,
    ViewSpec { options, requirements }: &ViewSpec,
    notes: &mut Vec<Diagnostic>,
) -> Result<(Lists, TableColumns)> {
    let (mut values, mut encoded_columns, mut binned_columns, mut id_columns) =
        (Names::default(), Vec::new(), Vec::new(), Vec::new());
    let (mut item_columns, mut missing_cells, mut missing_summaries) = (Vec::new(), Vec::new(), Vec::new());
    let mut column_forms = Vec::new();
    let is_same_name =
        |name: &str, other_name: &str| to_normalized_key(name) == to_normalized_key(other_name);
    if let Some(cut) =
        options.cut.iter().find(|cut| columns.iter().all(|(name, _)| !is_same_name(name, &cut.column)))
    {
        return Err(Error::usage(format!(
            "⟦cut⟧ column '{}' is not an attribute column of the table",
            cut.column
        )));
    }
    for (name, column) in columns {
        let cuts = find_cuts(name, options);
        let mut column = column.trim_values();
        let is_missing = detect_missing_values(&column);
        let missing_rows = Vec::from_iter((0..row_count as u32).filter(|&row| {
            options.missing != Some(Missing::Absent) && is_missing[column.codes[row as usize] as usize]
        }));
        if !missing_rows.is_empty() {
            column = column
                .map_values(|code, cell| if is_missing[code] { String::new() } else { cell.to_owned() });
        }
        let numbers = parse_numeric_column(&column);
        if numbers.is_none() && !cuts.is_empty() {
            return Err(Error::data(format!("⟦cut⟧ requires a numeric column, but '{name}' contains text")));
        }
        if options.use_columns.is_empty() && cuts.is_empty() && is_id_like(name, &column, numbers.as_deref())
        {
            id_columns.push(if name.is_empty() { "(unnamed)" } else { name });
            continue;
        }
        let raw_column = column.clone();
        if let Some(numbers) = numbers {
            let named_ranges = parse_named_ranges(name, &requirements.items)?;
            let bin_count = select_bin_count(&numbers, cuts, options);
            if bin_count.is_some()
                || !cuts.is_empty()
                || named_ranges.iter().any(|range| range.label.contains(" to "))
            {
                let labels = compute_bin_labels(&column, &numbers, bin_count, cuts, &named_ranges);
                column = column.map_values(|code, _| &labels[code]);
                binned_columns.extend(cuts.is_empty().then_some(name));
            } else {
                // Normalize `1.0` and `1E+00` to `1`, as a workbook stores them. `007` is an identifier and
                // is unchanged.
                let normalize_number = |code: usize, cell: &str| {
                    numbers[code].filter(|_| cell.contains(['.', 'e', 'E'])).map(|number| number.to_string())
                };
                column = column
                    .map_values(|code, cell| normalize_number(code, cell).unwrap_or_else(|| cell.to_owned()));
            }
        }
        missing_cells.extend(missing_rows.iter().map(|&row| (row, encoded_columns.len() as u32)));
        missing_summaries.extend(
            (!missing_rows.is_empty())
                .then(|| message!("{column} {row_count}", column = name, row_count = missing_rows.len())),
        );
        item_columns.resize(values.len() + column.values.len(), encoded_columns.len() as u32);
        column_forms.push(ColumnForms { raw: raw_column, binned: column.clone() });
        encoded_columns.push((values.len() as u32, column.codes));
        column.values.iter().for_each(|value| {
            values.push(&if value.is_empty() { String::new() } else { format!("{name}={value}") })
        });
    }
    if !binned_columns.is_empty() {
        notes.push(diagnostic!(
            "columns_binned",
            "Put numbers into ranges by quantile (⟦bins⟧): {columns}",
            columns = binned_columns
        ));
    }
    if !id_columns.is_empty() {
        notes.push(diagnostic!(
            "id_columns_ignored",
            "Left out id-like columns (⟦use⟧ keeps them): {columns}",
            columns = id_columns
        ));
    }
    if !missing_summaries.is_empty() {
        notes.push(diagnostic!("missing_values", "Unknown, and left out of the rules about that column (⟦missing=absent⟧ reads them as no): {columns}", columns = missing_summaries));
    }
    let dependent_columns = find_dependent_columns(&std::mem::take(&mut column_forms));
    let item_codes = (0..row_count)
        .flat_map(|row| encoded_columns.iter().map(move |(code_offset, codes)| code_offset + codes[row]));
    let cases = CsrArray::from_parts(
        item_codes.collect(),
        (0..=row_count).map(|row| row * encoded_columns.len()).collect(),
    );
    Ok((
        Lists { values, rows: cases },
        TableColumns {
            item_columns,
            missing_columns: CsrArray::from_pairs(row_count, missing_cells.iter().copied()),
            reference_levels: Vec::new(),
            dependent_columns,
        },
    ))
}
