//! Detects non-data rows: repeated headers, totals and footnotes.

use foldhash::HashMap;

use super::{Column, Lists, indicator};
use crate::values::names::{is_total, is_total_label};
use crate::values::{is_code, is_number, numbers};

/// Minimum number of other rows for sum detection. With fewer, a row may equal their sum by chance.
const MIN_SUMMED_ROWS: usize = 4;

/// The cells that are examined.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub row_count: usize,
    pub columns: &'a [Column],
    pub item_lists: Option<&'a Lists>,
}

/// Returns the sorted indices of the non-data rows. `names` are the column names, and `label_column` is the
/// column where a label such as `Total` would appear. Set `should_detect_sums` if each row is a basket or a
/// case, to also detect unlabelled total rows.
pub fn find_non_data_rows(
    table: Cells,
    names: &[&str],
    label_column: Option<usize>,
    should_detect_sums: bool,
) -> Vec<usize> {
    let iter_entries = |row: usize| {
        table
            .item_lists
            .into_iter()
            .flat_map(move |lists| lists.rows[row].iter().map(|&code| &lists.values[code as usize]))
    };
    let mut rows = Vec::new();
    // A typed column cannot contain a label.
    if let Some((column_index, column)) =
        label_column.map(|column_index| (column_index, &table.columns[column_index]))
        && column.values.as_scalars().is_none()
    {
        let has_codes = is_mostly_codes(column);
        let iter_other_cells = |row: usize| {
            let cells = table
                .columns
                .iter()
                .enumerate()
                .filter(move |column| column.0 != column_index)
                .map(move |column| column.1.cell(row));
            cells
                .chain(iter_entries(row).map(|entry| indicator::split_entry(entry).1))
                .map(str::trim)
                .filter(|cell| !cell.is_empty())
        };
        let is_non_data = |row: usize| match column.cell(row).trim() {
            label if label == names[column_index] => {
                table.columns.iter().zip(names).all(|(column, name)| column.cell(row).trim() == *name)
            }
            label if !has_codes => is_total(label) && iter_other_cells(row).all(is_number),
            // In a column of codes, a total label or a row with only a label is not data.
            label => is_total_label(label) || iter_other_cells(row).next().is_none(),
        };
        let is_candidate_label = |label: &str| {
            !label.is_empty()
                && (label == names[column_index]
                    || is_total_label(label)
                    || has_codes && label.contains(' ') && !is_code(label))
        };
        // Fast path: most ids are a single token that ends in a digit.
        let is_ordinary_id = |id: &str| {
            id.ends_with(|character: char| character.is_ascii_digit())
                && !id.contains(' ')
                && id != names[column_index]
        };
        let is_candidate = Vec::from_iter(
            column.values.iter().map(|id| !is_ordinary_id(id) && is_candidate_label(id.trim())),
        );
        if is_candidate.contains(&true) {
            rows.extend(
                (0..table.row_count)
                    .filter(|&row| is_candidate[column.codes[row] as usize] && is_non_data(row)),
            );
        }
    }
    // Without a label column, a repeated one-hot header is a row whose cells equal their column names, unless
    // all cells do.
    if table.item_lists.is_some_and(|lists| {
        (1..lists.values.len())
            .contains(&lists.values.iter().filter(|entry| indicator::has_column_name(entry)).count())
    }) {
        rows.extend((0..table.row_count).filter(|&row| {
            iter_entries(row).next().is_some() && iter_entries(row).all(indicator::has_column_name)
        }));
    }
    if should_detect_sums && table.row_count > MIN_SUMMED_ROWS {
        rows.extend(
            [0, table.row_count - 1].into_iter().filter(|&row| is_total_row(table, row, label_column)),
        );
    }
    rows.sort_unstable();
    rows.dedup();
    rows
}

/// Whether at least half of the non-blank cells in the first `MAX_SAMPLE_ROWS` rows are numbers or codes.
pub fn is_mostly_codes(column: &Column) -> bool {
    let iter_sample_cells = || {
        (0..column.codes.len().min(super::MAX_SAMPLE_ROWS))
            .map(|row| column.cell(row).trim())
            .filter(|cell| !cell.is_empty())
    };
    2 * iter_sample_cells().filter(|cell| is_code(cell)).count() >= iter_sample_cells().count()
}

fn is_close(sum: f64, total: f64) -> bool {
    (sum - total).abs() <= 1e-6 * total.abs()
}

fn is_total_row(table: Cells, row: usize, label_column: Option<usize>) -> bool {
    if let Some(lists) = table.item_lists {
        return is_indicator_total_row(lists, row);
    }
    let non_blank_columns = Vec::from_iter(
        (0..table.columns.len())
            .filter(|&column_index| !table.columns[column_index].cell(row).trim().is_empty()),
    );
    let is_sum = |column_index: &usize| {
        let (column, parse_number) = (&table.columns[*column_index], |cell| numbers::parse_any_locale(cell));
        parse_number(column.cell(row)).is_some_and(|total| {
            let iter_value_counts = || {
                column
                    .values
                    .iter()
                    .zip(column.count_values())
                    .filter_map(|(cell, count)| Some((parse_number(cell)?, count)))
            };
            let is_unique_maximum =
                iter_value_counts().all(|(value, count)| value < total || value == total && count == 1);
            is_unique_maximum
                && is_close(
                    iter_value_counts().map(|(number, count)| number * count as f64).sum::<f64>() - total,
                    total,
                )
        })
    };
    non_blank_columns.iter().all(|column_index| Some(*column_index) == label_column || is_sum(column_index))
        && non_blank_columns.iter().any(is_sum)
}

fn is_indicator_total_row(lists: &Lists, row: usize) -> bool {
    let get_entry = |code: u32| &lists.values[code as usize];
    if !lists.rows[row].iter().any(|&code| indicator::parse_amount(get_entry(code)) > 1.) {
        return false;
    }
    let mut sums = HashMap::<&str, f64>::default();
    for (entry, count) in lists.values.iter().zip(super::count_codes(lists.values.len(), lists.rows.values()))
    {
        *sums.entry(indicator::split_entry(entry).0).or_default() +=
            indicator::parse_amount(entry).max(0.) * count as f64;
    }
    let is_half_of_sum = |&code: &u32| {
        is_close(
            sums[indicator::split_entry(get_entry(code)).0],
            2. * indicator::parse_amount(get_entry(code)),
        )
    };
    lists.rows[row].len() == sums.values().filter(|&&sum| sum > 0.).count()
        && lists.rows[row].iter().all(is_half_of_sum)
}
