//! Sparse representation: each basket is a list of columns. One scan of an item's rows counts all its
//! extensions.
//!
//! That scan is LCM's *occurrence deliver* (Uno, Kiyomi and Arimura, 2004).

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::Target;
use super::columns::{Columns, Pivot};
use super::simd::{PADDING, load_u32x16, low_bit_mask, padded_slice, prefetch};

/// Sentinel for a column that is not in the child node.
pub const DROPPED_COLUMN: u32 = u32::MAX;

/// Baskets as `(row, column)` entries in row order, the input from which every representation is built.
pub struct Occurrences<'a, I> {
    /// Those with `DROPPED_COLUMN` are ignored.
    pub entries: I,
    /// Whether each row's columns are in ascending order.
    pub is_sorted: bool,
    /// Upper bound on the number of entries.
    pub capacity: usize,
    pub row_count: usize,
    /// One weight per row, or empty if every row has weight 1.
    pub weights: &'a [u32],
}

impl<I: Iterator<Item = (u32, u32)>> Occurrences<'_, I> {
    pub fn count_baskets(&self) -> usize {
        if self.weights.is_empty() {
            self.row_count
        } else {
            self.weights.iter().map(|&weight| weight as usize).sum()
        }
    }

    #[inline(always)]
    pub fn for_each_entry(self, mut visitor: impl FnMut(usize, usize)) {
        self.entries.for_each(
            #[inline(always)]
            |(row, column)| {
                if column != DROPPED_COLUMN {
                    visitor(row as usize, column as usize)
                }
            },
        );
    }
}

/// The number of rows by which prefetching runs ahead.
const PREFETCH_DISTANCE: usize = 24;

/// The entries of one row that a pivot counts, as a range of `SparseRows::columns`.
#[derive(Clone, Copy, Default)]
struct RowSpan {
    start: u32,
    len: u32,
}

/// Consecutive rows of a node. The root has several parts, so that threads can fill them.
#[derive(Default)]
pub struct SparseRows {
    /// The columns of each row, with the rows concatenated.
    columns: Vec<u32>,
    /// Grouped by column: the rows that contain it, and their weights, if any. In a search for all itemsets the rows are
    /// sorted, and a span ends before its column.
    spans: Vec<RowSpan>,
    weights: Vec<u32>,
    column_bounds: Vec<u32>,
    row_ends: Vec<u32>,
}

/// The rows that contain one pivot, stored contiguously so that loops over them have no per-row branch.
#[derive(Default)]
pub struct GatheredRows {
    columns: Vec<u32>,
    rows: Vec<u32>,
    len: usize,
    row_count: usize,
    max_row_length: usize,
    weights: Vec<u32>,
    /// Invariant: all zero between calls.
    counts: Vec<u32>,
    /// Maps parent columns to child columns. Invariant: all `DROPPED_COLUMN` between calls.
    column_map: Vec<u32>,
    block_starts: Vec<u32>,
}

impl SparseRows {
    #[inline(always)]
    pub fn fill_from_occurrences<S: Simd>(
        &mut self,
        simd: S,
        target: Target,
        column_count: usize,
        occurrences: Occurrences<impl Iterator<Item = (u32, u32)>>,
    ) {
        reset_buffer(&mut self.row_ends, occurrences.row_count);
        reset_buffer(&mut self.column_bounds, column_count + 2);
        let (row_ends, cursors) = (&mut self.row_ends[..], &mut self.column_bounds[..]);
        self.columns.resize(occurrences.capacity + 4 * PADDING, 0);
        let columns = &mut self.columns[..];
        let len = occurrences.entries.fold(0, |len, (row, column)| {
            columns[len] = column;
            let len = len + usize::from(column != DROPPED_COLUMN);
            row_ends[row as usize] = len as u32;
            len
        });
        columns[..len].iter().for_each(|&column| cursors[column as usize + 2] += 1);
        cursors.iter_mut().fold(0, |sum, cursor| {
            *cursor += sum;
            *cursor
        });
        self.spans.resize(len, RowSpan::default());
        self.weights.resize(if occurrences.weights.is_empty() { 0 } else { len }, 0);
        let (spans, mut start, is_target_all) = (&mut self.spans[..], 0, target == Target::All);
        for (row, &end) in row_ends.iter().enumerate() {
            if end <= start {
                continue;
            }
            let (row_columns, len) = (&mut columns[start as usize..], (end - start) as usize);
            let mut record_occurrence = |position: usize, column: u32| {
                let cursor = &mut cursors[column as usize + 1];
                spans[*cursor as usize] =
                    RowSpan { start, len: if is_target_all { position } else { len } as u32 };
                if let Some(&weight) = occurrences.weights.get(row) {
                    self.weights[*cursor as usize] = weight;
                }
                *cursor += 1;
            };
            match (is_target_all && !occurrences.is_sorted, len) {
                (true, ..=16) => sort_and_visit::<S, 1>(simd, row_columns, len, record_occurrence),
                (true, 17..=32) => sort_and_visit::<S, 2>(simd, row_columns, len, record_occurrence),
                (true, 33..=64) => sort_and_visit::<S, 4>(simd, row_columns, len, record_occurrence),
                (should_sort, _) => {
                    if should_sort {
                        row_columns[..len].sort_unstable();
                    }
                    for (position, &column) in row_columns[..len].iter().enumerate() {
                        record_occurrence(position, column);
                    }
                }
            }
            start = end;
        }
    }

    /// Appends the pivot's rows to `gathered_rows`.
    #[inline(always)]
    fn gather_rows<S: Simd>(&self, simd: S, pivot: Pivot, gathered_rows: &mut GatheredRows) {
        let occurrence_range =
            self.column_bounds[pivot.column] as usize..self.column_bounds[pivot.column + 1] as usize;
        gathered_rows
            .weights
            .extend_from_slice(self.weights.get(occurrence_range.clone()).unwrap_or_default());
        // The lengths are known beforehand, so no branch waits for a row, and the cache misses of many overlap.
        let spans = &self.spans[occurrence_range];
        let max_len = if pivot.column_limit < pivot.column { pivot.column_limit as u32 } else { u32::MAX };
        let (first_entry, mut total_len, mut max_row_length) = (gathered_rows.len, gathered_rows.len, 0);
        for span in spans {
            (total_len, max_row_length) =
                (total_len + span.len.min(max_len) as usize, max_row_length.max(span.len));
        }
        let (columns, rows) = (
            padded_slice(&mut gathered_rows.columns, total_len),
            padded_slice(&mut gathered_rows.rows, total_len),
        );
        let mut len = first_entry;
        // Roots are searched in descending order, so the first rows of the next are before `spans`.
        let next_spans = &self.spans[self.column_bounds[pivot.column.saturating_sub(1)] as usize..];
        let mut later_spans = spans.iter().skip(PREFETCH_DISTANCE).chain(next_spans);
        for (span, row) in spans.iter().zip(gathered_rows.row_count as u32..) {
            if let Some(later_span) = later_spans.next() {
                prefetch(simd, &self.columns, later_span.start as usize);
                prefetch(simd, &self.columns, later_span.start as usize + 15);
            }
            let (end, mut offset) = (len + span.len.min(max_len) as usize, span.start as usize);
            loop {
                load_u32x16(simd, &self.columns, offset).store_slice(&mut columns[len..len + 16]);
                u32x16::splat(simd, row).store_slice(&mut rows[len..len + 16]);
                (len, offset) = (len + 16, offset + 16);
                if len >= end {
                    break;
                }
            }
            len = end;
        }
        if pivot.column_limit < pivot.column {
            len = first_entry
                + retain_entries(&mut columns[first_entry..len], &mut rows[first_entry..], |column| {
                    if (column as usize) < pivot.column_limit { column } else { DROPPED_COLUMN }
                });
        }
        (gathered_rows.len, gathered_rows.row_count, gathered_rows.max_row_length) = (
            len,
            gathered_rows.row_count + spans.len(),
            gathered_rows.max_row_length.max(max_row_length as usize),
        );
    }
}

/// Replaces each of `columns` by `map_column`, moves the entries that are not dropped to the front, and returns their count.
#[inline(always)]
fn retain_entries(columns: &mut [u32], rows: &mut [u32], map_column: impl Fn(u32) -> u32) -> usize {
    // Most entries are dropped, so the first loop only marks the others.
    let mut len = 0;
    for block_start in (0..columns.len()).step_by(64) {
        let mut mask = 0;
        let (groups, remainder) = columns[block_start..columns.len().min(block_start + 64)].as_chunks::<8>();
        for &column in remainder.iter().rev() {
            mask = 2 * mask + u64::from(map_column(column) != DROPPED_COLUMN);
        }
        for group in groups.iter().rev() {
            for &column in group.iter().rev() {
                mask = 2 * mask + u64::from(map_column(column) != DROPPED_COLUMN);
            }
        }
        while mask != 0 {
            let index = block_start + mask.trailing_zeros() as usize;
            (columns[len], rows[len]) = (map_column(columns[index]), rows[index]);
            (len, mask) = (len + 1, mask & (mask - 1));
        }
    }
    len
}

impl GatheredRows {
    /// Counts the columns in the pivot's rows, of which each of `parts` has some. The rows remain for
    /// [`GatheredRows::project_columns`].
    #[inline(always)]
    pub fn count_extensions<S: Simd>(
        &mut self,
        simd: S,
        parts: &[SparseRows],
        parent: &Columns,
        pivot: Pivot,
        child: &mut Columns,
    ) {
        (self.len, self.row_count, self.max_row_length) = (0, 0, 0);
        self.weights.clear();
        for part in parts {
            part.gather_rows(simd, pivot, self);
        }
        let Self { columns, rows, len, weights, counts, block_starts, .. } = self;
        let (columns, counts) = (&columns[..*len], padded_slice(counts, pivot.column_limit));
        if weights.is_empty() {
            let (groups, remainder) = columns.as_chunks::<8>();
            groups.iter().for_each(|group| group.iter().for_each(|&column| counts[column as usize] += 1));
            remainder.iter().for_each(|&column| counts[column as usize] += 1);
        } else {
            for (&column, &row) in columns.iter().zip(rows.iter()) {
                counts[column as usize] += weights[row as usize];
            }
        }
        if columns.len() * 16 >= pivot.column_limit {
            for first_column in (0..pivot.column_limit).step_by(16) {
                child.classify_columns(parent, pivot, first_column, load_u32x16(simd, counts, first_column));
                counts[first_column..first_column + 16].fill(0);
            }
            return;
        }
        // With very many columns, scanning all `counts` for each pivot would be quadratic, so visit only
        // blocks with a frequent column.
        block_starts.clear();
        let frequent_columns = columns.iter().filter(|&&column| counts[column as usize] >= pivot.min_count);
        block_starts.extend(frequent_columns.map(|column| column & !15));
        block_starts.sort_unstable();
        block_starts.dedup();
        for &first_column in block_starts.iter() {
            child.classify_columns(
                parent,
                pivot,
                first_column as usize,
                load_u32x16(simd, counts, first_column as usize),
            );
        }
        columns.iter().for_each(|&column| counts[column as usize] = 0);
    }

    /// Returns the row count and the maximum row length.
    pub fn shape(&self) -> (usize, usize) {
        (self.row_count, self.max_row_length)
    }

    /// Returns the gathered entries whose column is in `child`, renumbered to the child's column indices.
    #[inline(always)]
    pub fn project_columns(
        &mut self,
        column_limit: usize,
        child: &Columns,
    ) -> Occurrences<'_, impl Iterator<Item = (u32, u32)> + use<'_>> {
        if self.column_map.len() < column_limit {
            self.column_map.resize(column_limit, DROPPED_COLUMN);
        }
        let column_map = &mut self.column_map[..];
        child
            .source_columns()
            .iter()
            .zip(0..)
            .for_each(|(&old_column, new_column)| column_map[old_column as usize] = new_column);
        let (columns, rows) = (&mut self.columns[..self.len], &mut self.rows[..self.len]);
        let retained_count = retain_entries(columns, rows, |column| column_map[column as usize]);
        child
            .source_columns()
            .iter()
            .for_each(|&old_column| column_map[old_column as usize] = DROPPED_COLUMN);
        Occurrences {
            entries: rows.iter().copied().zip(columns[..retained_count].iter().copied()),
            is_sorted: child.source_columns().is_sorted(),
            capacity: retained_count,
            row_count: self.row_count,
            weights: &self.weights,
        }
    }
}

/// Sorts the distinct values in `row_columns[..len]` and calls `visitor` with the index of each. Branchless rank sort: a
/// value's index is the number of smaller values.
#[inline(always)]
fn sort_and_visit<S: Simd, const VECTOR_COUNT: usize>(
    simd: S,
    row_columns: &mut [u32],
    len: usize,
    mut visitor: impl FnMut(usize, u32),
) {
    let (mut unsorted_columns, lane_mask) = ([[0; 16]; VECTOR_COUNT], low_bit_mask(len));
    unsorted_columns.as_flattened_mut().copy_from_slice(&row_columns[..16 * VECTOR_COUNT]);
    for &column in &unsorted_columns.as_flattened()[..len] {
        let mut smaller_mask = 0;
        for (vector_index, block) in unsorted_columns.iter().enumerate() {
            smaller_mask |= load_u32x16(simd, block, 0).simd_lt(column).to_bitmask() << (16 * vector_index);
        }
        let position = (smaller_mask & lane_mask).count_ones() as usize;
        row_columns[position] = column;
        visitor(position, column);
    }
}

fn reset_buffer(buffer: &mut Vec<u32>, len: usize) {
    buffer.clear();
    buffer.resize(len, 0);
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn fill_sorts_rows_of_every_length() {
        let rows =
            Vec::from_iter((1..80).map(|len| Vec::from_iter((0..len).map(|index| (index + len) * 37 % 101))));
        let entries =
            rows.iter().zip(0..).flat_map(|(columns, row)| columns.iter().map(move |&column| (row, column)));
        let occurrences = Occurrences {
            capacity: entries.clone().count(),
            entries,
            is_sorted: false,
            row_count: rows.len(),
            weights: &[],
        };
        let mut sparse_rows = SparseRows::default();
        dispatch!(Level::new(), simd => sparse_rows.fill_from_occurrences(simd, Target::All, 101, occurrences));
        let expected = Vec::from_iter(rows.into_iter().flat_map(|mut row| {
            row.sort_unstable();
            row
        }));
        assert_eq!(sparse_rows.columns[..expected.len()], expected);
    }
}
