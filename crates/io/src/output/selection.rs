//! Selects and sorts the rows of a table.

use basketry::Result;
use basketry::internal::{CHUNK_ROWS, argsort_names};
use rayon::prelude::*;

use super::table::{ColumnChunk, DataType, Field, Table, Vocabulary};

/// The number of source chunks that each thread computes before their rows are copied and they are dropped.
const CHUNKS_PER_THREAD: usize = 8;
/// The sort key of a missing value. The keys of other values are between 0 and this, exclusive.
const MISSING_KEY: u64 = u64::MAX;

impl ColumnChunk {
    fn new_null(data_type: &DataType, row_count: usize) -> Self {
        match data_type {
            DataType::Text(_) => Self::Codes(vec![Self::NULL; row_count]),
            DataType::Number(_) => Self::Numbers(vec![f64::NAN; row_count]),
        }
    }

    fn take_rows(&self, rows: impl Iterator<Item = usize>) -> Self {
        match self {
            Self::Codes(codes) => Self::Codes(rows.map(|row| codes[row]).collect()),
            Self::Numbers(numbers) => Self::Numbers(rows.map(|row| numbers[row]).collect()),
        }
    }

    /// Writes the cells of `source` to `rows`.
    fn put_rows(&mut self, rows: impl Iterator<Item = usize>, source: &Self) {
        match self {
            Self::Codes(codes) => rows.zip(source.codes()).for_each(|(row, &code)| codes[row] = code),
            Self::Numbers(numbers) => {
                rows.zip(source.numbers()).for_each(|(row, &number)| numbers[row] = number)
            }
        }
    }
}

impl Table {
    /// Creates a table from in-memory columns, which it splits into chunks for the writers.
    pub fn from_long_columns(fields: Vec<Field>, columns: Vec<ColumnChunk>) -> Self {
        let row_count = columns.first().map_or(0, ColumnChunk::row_count);
        Self::from_ranges(fields, row_count, move |rows| {
            columns.iter().map(|column| column.take_rows(rows.clone())).collect()
        })
    }

    /// Creates a table of `row_count` rows, of which `compute_columns` computes one range at a time.
    pub fn from_ranges(
        fields: Vec<Field>,
        row_count: usize,
        compute_columns: impl Fn(std::ops::Range<usize>) -> Vec<ColumnChunk> + Send + Sync + 'static,
    ) -> Self {
        let get_rows =
            move |chunk_index: usize| chunk_index * CHUNK_ROWS..row_count.min((chunk_index + 1) * CHUNK_ROWS);
        Self {
            fields,
            chunk_row_counts: (0..row_count.div_ceil(CHUNK_ROWS))
                .map(|index| get_rows(index).len())
                .collect(),
            compute_chunk: Box::new(move |chunk_index| compute_columns(get_rows(chunk_index))),
        }
    }

    /// Returns the cells at `row_indices` of each column in `column_indices`. Computes only the chunks that
    /// contain those rows, once each.
    pub fn collect_cells(&self, row_indices: &[usize], column_indices: &[usize]) -> Vec<ColumnChunk> {
        // Each request is `(source row, output row)`.
        let mut requests = Vec::from_iter(row_indices.iter().copied().zip(0usize..));
        requests.par_sort_unstable();
        let (mut tasks, mut remaining_requests, mut start) = (Vec::new(), &requests[..], 0);
        for (chunk_index, &row_count) in self.chunk_row_counts.iter().enumerate() {
            let request_count = remaining_requests.partition_point(|request| request.0 < start + row_count);
            let chunk_requests = remaining_requests.split_off(..request_count).unwrap_or_default();
            tasks.extend((request_count > 0).then_some((chunk_index, start, chunk_requests)));
            start += row_count;
        }
        let mut columns = Vec::from_iter(
            (column_indices.iter())
                .map(|&index| ColumnChunk::new_null(&self.fields[index].data_type, row_indices.len())),
        );
        for batch in tasks.chunks(CHUNKS_PER_THREAD * rayon::current_num_threads()) {
            let take_cells = |&(chunk_index, start, requests): &(usize, usize, &[(usize, usize)])| {
                let chunk = (self.compute_chunk)(chunk_index);
                let iter_rows = || requests.iter().map(|request| request.0 - start);
                Vec::from_iter(column_indices.iter().map(|&index| chunk[index].take_rows(iter_rows())))
            };
            let batch_cells: Vec<_> = batch.par_iter().map(take_cells).collect();
            columns.par_iter_mut().enumerate().for_each(|(index, column)| {
                for ((.., requests), cells) in batch.iter().zip(&batch_cells) {
                    column.put_rows(requests.iter().map(|request| request.1), &cells[index]);
                }
            });
        }
        columns
    }

    /// Returns the cells at `row_indices` of every column.
    pub fn collect_rows(&self, row_indices: &[usize]) -> Vec<ColumnChunk> {
        self.collect_cells(row_indices, &Vec::from_iter(0..self.fields.len()))
    }

    /// Returns the table of the rows at `row_indices`, in that order. It holds those rows in memory.
    pub fn select_rows(self, row_indices: &[usize]) -> Self {
        let columns = self.collect_rows(row_indices);
        Self::from_long_columns(self.fields, columns)
    }
}

/// Returns the rank of each code, from 1. Equal names have equal ranks, and an empty name has none.
fn rank_names(Vocabulary { names, sort_order, .. }: &Vocabulary) -> Vec<Option<u64>> {
    let mut order = sort_order.clone().unwrap_or_else(|| argsort_names(names));
    order.retain(|&code| !names[code as usize].is_empty());
    let mut ranks = vec![None; names.len()];
    for (codes, rank) in order.chunk_by(|&a, &b| names[a as usize] == names[b as usize]).zip(1..) {
        codes.iter().for_each(|&code| ranks[code as usize] = Some(rank));
    }
    ranks
}

/// Maps `number` to an integer with the same order, or NaN to `None`.
fn to_ordered_bits(number: f64) -> Option<u64> {
    // Adding 0 turns -0 into 0, so that they tie.
    let bits = (number + 0.).to_bits();
    (!number.is_nan()).then_some(if bits >> 63 == 1 { !bits } else { bits | 1 << 63 })
}

/// Returns the row indices of `columns` in stable lexicographic order. Missing values of the first column
/// are last. In later columns they mark the end of a list, which sorts before the lists that extend it.
pub fn sort_rows(columns: &[(Field, ColumnChunk)], is_descending: bool) -> Result<Vec<usize>> {
    let row_count = columns.first().map_or(0, |column| column.1.row_count());
    let mut entries = Vec::new();
    entries.try_reserve_exact(row_count)?;
    entries.extend((0..row_count).map(|row| (0, row)));
    for (column_index, (field, cells)) in columns.iter().enumerate().rev() {
        let ranks = if let DataType::Text(vocabulary) = &field.data_type {
            rank_names(vocabulary)
        } else {
            Vec::new()
        };
        entries.par_iter_mut().for_each(|(key, row)| {
            let ascending_key = match cells {
                ColumnChunk::Codes(codes) => ranks.get(codes[*row] as usize).copied().flatten(),
                ColumnChunk::Numbers(numbers) => to_ordered_bits(numbers[*row]),
            };
            *key = (ascending_key.or((column_index > 0).then_some(0)))
                .map_or(MISSING_KEY, |key| if is_descending { !key } else { key });
        });
        entries.par_sort_by_key(|entry| entry.0);
        basketry::internal::job::advance_progress(0)?;
    }
    Ok(entries.into_iter().map(|entry| entry.1).collect())
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use basketry::MeasureKind;

    use super::*;

    fn build_number_field() -> Field {
        Field::new("number", DataType::Number(MeasureKind::Real))
    }

    #[test]
    fn select_rows_computes_each_required_chunk_once() {
        let computed_chunks = Arc::new(Mutex::new(Vec::new()));
        let chunk_log = computed_chunks.clone();
        let table = Table {
            fields: vec![build_number_field()],
            chunk_row_counts: vec![10; 100_000],
            compute_chunk: Box::new(move |chunk_index| {
                chunk_log.lock().unwrap().push(chunk_index);
                vec![ColumnChunk::Numbers((0..10).map(|row| (10 * chunk_index + row) as f64).collect())]
            }),
        };
        let page = table.select_rows(&[999_999, 10, 999_990, 19, 10]);
        assert_eq!(page.chunks().next().unwrap()[0].numbers(), [999_999., 10., 999_990., 19., 10.]);
        computed_chunks.lock().unwrap().sort_unstable();
        assert_eq!(*computed_chunks.lock().unwrap(), [1, 99_999]);
    }

    #[test]
    fn sort_is_stable_with_missing_values_last() {
        let numbers = vec![f64::NAN, 0., f64::INFINITY, -0., -2., f64::NEG_INFINITY, f64::NAN];
        let columns = [(build_number_field(), ColumnChunk::Numbers(numbers))];
        assert_eq!(sort_rows(&columns, false).unwrap(), [5, 4, 1, 3, 2, 0, 6]);
        assert_eq!(sort_rows(&columns, true).unwrap(), [2, 1, 3, 4, 5, 0, 6]);
    }
}
