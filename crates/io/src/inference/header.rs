//! Detects the title rows, header row and units row above the data.

use foldhash::{HashMap, HashSet};

use crate::columns::Sample;
use crate::profile::compute_fraction;
use crate::values::names::{self, ItemHint};
use crate::values::{InferredType, is_code, is_flag, is_number};
use crate::{Layout, ReadOptions};

pub type Row = Vec<String>;

/// Maximum number of title and export metadata rows above the header.
const MAX_TITLE_ROWS: usize = 30;
/// The first row is a header if a data row would have as many unique values with less than this probability.
const CERTAIN_HEADER_THRESHOLD: f64 = 0.01;
/// The first row may be a header if less than this fraction of the rows below have only unique values.
const POSSIBLE_HEADER_THRESHOLD: f64 = 0.1;
/// Minimum fraction of rows or cells that must agree, for example on a width or a type.
const MIN_MAJORITY_FRACTION: f64 = 0.8;

/// Indices in the sample of the header row and the first data row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableStart {
    pub header_row: Option<usize>,
    pub first_row: usize,
}

/// Yields `(column index, trimmed text)` for each non-blank cell of `row`.
fn iter_non_blank_cells(row: &[String]) -> impl Iterator<Item = (usize, &str)> + Clone {
    row.iter().map(|cell| cell.trim()).enumerate().filter(|(_, cell)| !cell.is_empty())
}

pub fn iter_non_blank_values(row: &[String]) -> impl Iterator<Item = &str> + Clone {
    iter_non_blank_cells(row).map(|(_, cell)| cell)
}

/// The length of `row` without its trailing blank cells.
pub fn get_row_width(row: &[String]) -> usize {
    row.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last_index| last_index + 1)
}

/// Returns the width of each row, in ascending order.
pub fn compute_sorted_widths(rows: &[Row]) -> Vec<usize> {
    let mut widths = Vec::from_iter(rows.iter().map(|row| get_row_width(row)));
    widths.sort_unstable();
    widths
}

fn is_ragged(rows: &[Row]) -> bool {
    compute_fraction(
        compute_sorted_widths(rows).chunk_by(|a, b| a == b).map(<[usize]>::len).max().unwrap_or(0),
        rows.len(),
    ) < MIN_MAJORITY_FRACTION
}

/// Whether `MIN_MAJORITY_FRACTION` of the first 100 non-blank cells at `column_index` satisfy `predicate`.
fn is_mostly(rows: &[Row], column_index: usize, predicate: impl Fn(&str) -> bool) -> bool {
    let iter_cells = || {
        rows.iter()
            .filter_map(|row| row.get(column_index))
            .map(|cell| cell.trim())
            .filter(|cell| !cell.is_empty())
            .take(100)
    };
    compute_fraction(iter_cells().filter(|cell| predicate(cell)).count(), iter_cells().count())
        >= MIN_MAJORITY_FRACTION
}

/// Returns one or two candidate table starts, most likely first.
pub fn find_table_starts(sample: &Sample, options: &ReadOptions) -> Vec<TableStart> {
    let (rows, without_header) = (&sample.rows[..], |first_row| TableStart { header_row: None, first_row });
    if sample.header.is_some() {
        return vec![without_header(0)];
    }
    let with_header = |row: usize| TableStart {
        header_row: Some(row),
        first_row: row + 1 + usize::from(has_units_row(&rows[row + 1..])),
    };
    let is_header_row = |&row_index: &usize| {
        let is_title = |earlier_row: &Row| {
            iter_non_blank_cells(earlier_row).count() <= iter_non_blank_cells(&rows[row_index]).count().max(8)
        };
        has_column_names(&rows[row_index], &rows[row_index + 1..], options)
            && rows[..row_index].iter().all(is_title)
            && (row_index == 0 || count_recurring_cells(&rows[row_index], &rows[row_index + 1..]) == 0)
    };
    let search_limit = rows.len().min(if sample.is_basket_per_row { 1 } else { MAX_TITLE_ROWS });
    if options.header != Some(false)
        && let Some(first_index) = (0..search_limit).find(is_header_row)
    {
        // In a multi-row header, the last row contains the column names.
        let is_lower_header_row =
            |row_index: &usize| is_header_row(row_index) && rows[*row_index] != rows[first_index];
        return vec![with_header(
            (first_index + 1..search_limit).take_while(is_lower_header_row).last().unwrap_or(first_index),
        )];
    }
    let first_index = count_title_rows(sample);
    let is_header = match options.header {
        None if sample.is_basket_per_row => Some(false),
        None => classify_header_row(&rows[first_index], &rows[first_index + 1..]),
        explicit_header => explicit_header,
    };
    match is_header {
        Some(false) => vec![without_header(first_index)],
        None if !matches!(options.layout, Some(Layout::OneHot | Layout::Table)) => {
            vec![with_header(first_index), without_header(first_index)]
        }
        _ => vec![with_header(first_index)],
    }
}

/// Whether the first of the `rows` below a header is a units row: only text, all above numeric columns.
fn has_units_row(rows: &[Row]) -> bool {
    let is_unit = |(column_index, cell)| !is_code(cell) && is_mostly(&rows[1..], column_index, is_number);
    // Survey exports have a subheading such as `Response` under each question, and a blank under the id.
    let is_subheading = || {
        rows[0][0].trim().is_empty()
            && is_mostly(&rows[1..], 0, is_code)
            && count_recurring_cells(&rows[0], &rows[1..]) * 2 < iter_non_blank_values(&rows[0]).count()
    };
    rows.len() > 5
        && iter_non_blank_cells(&rows[0]).next().is_some()
        && (iter_non_blank_cells(&rows[0]).all(is_unit) || is_subheading())
}

/// Counts the cells of `row` whose value occurs in `rows_below`. Occasional copies of the whole row are
/// ignored as repeated headers.
fn count_recurring_cells(row: &Row, rows_below: &[Row]) -> usize {
    let is_frequent_row = rows_below.first() == Some(row)
        || rows_below.iter().filter(|&other_row| other_row == row).count() * 10 > rows_below.len().max(10);
    let later_values: HashSet<&str> = rows_below
        .iter()
        .filter(|&other_row| is_frequent_row || other_row != row)
        .flat_map(|row| iter_non_blank_values(row))
        .collect();
    iter_non_blank_values(row).filter(|cell| later_values.contains(cell)).count()
}

/// Whether `row` contains a name set in `options`, known column names, or a numbered sequence such as
/// `Item 1, Item 2`.
fn has_column_names(row: &Row, rows_below: &[Row], options: &ReadOptions) -> bool {
    let requested_names = options
        .basket
        .iter()
        .chain(&options.item)
        .chain(&options.use_columns)
        .filter(|name| !is_number(name));
    let has_requested_name = requested_names.map(|name| names::normalize_name(name)).any(|name| {
        !name.is_empty() && iter_non_blank_values(row).any(|cell| names::normalize_name(cell) == name)
    });
    let is_known_name = |cell: &&str| {
        names::is_basket(cell)
            || names::is_person(cell)
            || names::normalize_name(cell) == "id"
            || names::classify_item_name(cell) > ItemHint::None
            || names::is_quantity(cell)
            || names::is_date(cell)
    };
    let cells = Vec::from_iter(iter_non_blank_values(row).take(1000));
    // A single cell such as `Products` above a multi-column table is a title.
    let is_single_name = || {
        cells.len() == 1
            && cells.iter().all(is_known_name)
            && rows_below.first().is_none_or(|next_row| {
                !has_column_names(next_row, &rows_below[1..], options)
                    && (get_row_width(next_row) == 1 || is_ragged(rows_below))
            })
    };
    let numbered_names = Vec::from_iter(cells.iter().filter_map(|cell| names::split_numeric_suffix(cell)));
    let is_numbered_sequence = || {
        let has_same_stem = |cell: &str| {
            names::split_numeric_suffix(cell).is_some_and(|(stem, _)| stem == numbered_names[0].0)
        };
        let iter_other_cells =
            || rows_below.iter().take(100).flat_map(|row| iter_non_blank_values(row).skip(1));
        numbered_names.len() >= 2.max(cells.len().saturating_sub(2))
            && numbered_names
                .iter()
                .zip(numbered_names[0].1.min(1)..)
                .all(|(name, number)| name.0 == numbered_names[0].0 && name.1 == number)
            && !rows_below.is_empty()
            && compute_fraction(
                iter_other_cells().filter(|cell| has_same_stem(cell)).count(),
                iter_other_cells().count(),
            ) < 0.5
            // A data frame's index column has a blank name, and its values repeat the column numbers.
            && (row[0].is_empty()
                || count_recurring_cells(row, rows_below) == 0
                    && !rows_below.iter().all(|other_row| iter_non_blank_values(other_row).all(is_number)))
    };
    has_requested_name
        || cells.iter().copied().filter(is_known_name).count() >= 2
            && !cells.iter().any(|cell| is_number(cell))
        || is_single_name() && count_recurring_cells(row, rows_below) == 0
        || is_numbered_sequence()
}

/// Whether most columns have only their name in `row`, and blanks or words for no. Unlike in rows of items, such an
/// absent cell can precede a present one.
fn is_marked_by_names(row: &Row, rows_below: &[Row]) -> bool {
    let is_name = |other_row: &Row, column_index: usize| {
        other_row.get(column_index).is_some_and(|cell| cell.trim() == row[column_index].trim())
    };
    let is_marked = |&(column_index, name): &(usize, &str)| {
        !is_flag(name)
            && rows_below.iter().any(|other_row| is_name(other_row, column_index))
            && rows_below.iter().all(|other_row| {
                is_name(other_row, column_index)
                    || other_row.get(column_index).is_none_or(|cell| is_flag(cell))
            })
    };
    let columns = Vec::from_iter(iter_non_blank_cells(row).take(1000).filter(is_marked).map(|cell| cell.0));
    let has_gap = |other_row: &Row| {
        columns.array_windows().any(|&[a, b]| !is_name(other_row, a) && is_name(other_row, b))
    };
    columns.len() > 2
        && 2 * columns.len() > iter_non_blank_cells(row).take(1000).count()
        && rows_below.iter().any(has_gap)
}

/// Compares `row` with `rows_below` by type and value frequency. Returns whether it is a header, or `None` if
/// undetermined.
fn classify_header_row(row: &Row, rows_below: &[Row]) -> Option<bool> {
    if is_marked_by_names(row, rows_below) {
        return Some(true);
    }
    let (cell_count, has_ragged_rows) = (iter_non_blank_values(row).count(), is_ragged(rows_below));
    let (mut mismatch_count, mut match_count) = (0, 0);
    for (column_index, cell) in iter_non_blank_cells(row).take(1000) {
        let cell_type = InferredType::from_cell(cell);
        let is_typed = |cell: &str| InferredType::from_cell(cell) != InferredType::Text;

        let is_above_booleans = !is_flag(cell)
            && is_mostly(rows_below, column_index, is_flag)
            && (cell_type == InferredType::Text || !has_ragged_rows && rows_below.len() > 3 && row.len() > 3);
        let is_above_typed_values = cell_type >= InferredType::Code
            && is_mostly(rows_below, column_index, |cell| {
                InferredType::from_cell(cell) < cell_type && is_typed(cell)
            });
        // Codes such as `page_3f` share their prefix, and those such as `C015` their length too.
        let prefix = cell
            .split(|character: char| character.is_ascii_digit())
            .next()
            .filter(|prefix| (1..cell.len()).contains(&prefix.len()));
        let has_same_prefix = prefix.is_some_and(|prefix| {
            is_mostly(rows_below, column_index, |other_cell| {
                other_cell.starts_with(prefix) && (prefix.len() > 2 || other_cell.len() == cell.len())
            })
        });
        let is_recurring_value = !is_above_booleans && rows_below.first() == Some(row);
        mismatch_count += usize::from(is_above_booleans || is_above_typed_values && !is_recurring_value);
        match_count += usize::from(
            !is_above_booleans
                && (cell_type < InferredType::Code && is_mostly(rows_below, column_index, is_typed)
                    || has_same_prefix),
        );
    }
    let is_full_width = compute_fraction(
        rows_below.iter().filter(|other_row| get_row_width(other_row) <= row.len()).count(),
        rows_below.len(),
    ) >= MIN_MAJORITY_FRACTION;
    let recurring_count = count_recurring_cells(row, rows_below);
    if mismatch_count > match_count
        && is_full_width
        && (recurring_count == 0 || 2 * mismatch_count >= cell_count || 2 * recurring_count < cell_count)
    {
        return Some(true);
    }
    // A column name may equal one of its values, as in `dead=dead`, so a few recurring cells are allowed.
    if match_count > 0 && !row[0].is_empty()
        || 2 * recurring_count >= cell_count
        || recurring_count > 0 && has_ragged_rows
        || rows_below.len() < 3
    {
        return Some(false);
    }
    let mut value_counts = HashMap::<&str, usize>::default();
    rows_below
        .iter()
        .flat_map(|row| iter_non_blank_values(row))
        .for_each(|cell| *value_counts.entry(cell).or_default() += 1);
    let is_singleton = |cell: &str| value_counts.get(cell.trim()) == Some(&1);
    let compute_singleton_fraction = |column_index: usize| {
        compute_fraction(
            1 + rows_below
                .iter()
                .filter(|row| row.get(column_index).is_some_and(|cell| is_singleton(cell)))
                .count(),
            1 + rows_below.len(),
        )
    };
    let singleton_row_fraction = compute_fraction(
        rows_below.iter().filter(|row| iter_non_blank_values(row).all(is_singleton)).count(),
        rows_below.len(),
    );
    match iter_non_blank_cells(row)
        .filter(|(_, cell)| !value_counts.contains_key(cell))
        .map(|(column_index, _)| compute_singleton_fraction(column_index))
        .product::<f64>()
    {
        _ if value_counts.len() < 3 || cell_count == 1 && row[0].contains([',', ';', '|']) => Some(false),
        probability
            if !has_ragged_rows
                && is_full_width
                && cell_count > 1
                && probability < CERTAIN_HEADER_THRESHOLD =>
        {
            Some(true)
        }
        _ if singleton_row_fraction < POSSIBLE_HEADER_THRESHOLD
            || !has_ragged_rows
                && is_full_width
                && (cell_count == 1 || iter_non_blank_values(row).all(|cell| !is_code(cell))) =>
        {
            None
        }
        _ => Some(false),
    }
}

/// Counts the leading rows of `sample` that are titles, notes or comments.
fn count_title_rows(sample: &Sample) -> usize {
    let rows = &sample.rows[..];
    let max_title_count = MAX_TITLE_ROWS.min(rows.len().saturating_sub(2));
    let is_disjoint_prefix =
        |count: usize| rows[..count].iter().all(|row| count_recurring_cells(row, &rows[count..]) == 0);
    let is_comment_start = |cell: &str| {
        cell.starts_with(['#', '%', '@'])
            && (cell.len() == 1 || cell.contains(' ') || sample.is_basket_per_row)
    };
    let comment_count = rows[..rows.len() - 1]
        .iter()
        .take_while(|row| iter_non_blank_values(row).next().is_some_and(is_comment_start))
        .count();
    // A blank line separates titles from data, unless blank lines are frequent in the file.
    let gaps = Vec::from_iter(
        (1..rows.len()).filter(|&row| sample.line_numbers[row] > sample.line_numbers[row - 1] + 1),
    );
    let is_numbered_text = sample.delimiter == Some(b' ')
        && iter_non_blank_values(&rows[rows.len() - 1]).next().is_some_and(is_number);
    let is_title = |row: &Row| {
        let is_phrase = iter_non_blank_values(row).count() <= 2
            && iter_non_blank_values(row).any(|cell| cell.contains([' ', ':']));
        is_phrase || is_numbered_text && !iter_non_blank_values(row).next().is_some_and(is_number)
    };
    let is_title_separator = |&gap: &usize| {
        gap <= max_title_count.min(8)
            && gaps.len() * 4 <= rows.len()
            && rows[..gap].iter().all(is_title)
            && is_disjoint_prefix(gap)
    };
    let start = gaps.first().copied().filter(is_title_separator).unwrap_or(0).max(comment_count);
    // Above rectangular data, a title row has at most half the typical cell count, and no codes except dates.
    let typical_cell_count = iter_non_blank_cells(&rows[rows.len() / 2]).count();
    let is_narrow = |row: &&Row| {
        iter_non_blank_cells(row).count() * 2 <= typical_cell_count
            && iter_non_blank_values(row).all(|cell| !is_code(cell) || cell.contains(['-', '/']))
    };
    let end = start + rows[start..].iter().take(max_title_count).take_while(is_narrow).count();
    if rows.len() >= end + 5 && !is_ragged(&rows[end..]) && is_disjoint_prefix(end) { end } else { start }
}
