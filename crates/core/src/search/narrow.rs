//! The traversal of a subtree with few baskets and few columns, which is where most nodes of sparse data are.
//!
//! There the general traversal spends more on buffers and cost models than on counting. Here a column is a few words
//! on a stack, and one scalar loop counts, classifies and projects it.

use fearless_simd::Simd;

use super::bitmaps::Bitmaps;
use super::columns::Columns;
use super::sink::Sink;
use super::subsets::{MAX_BITMAP_TABLE_COLUMNS, SubsetTable, TableColumns};
use super::{Search, StopReason, Target};

/// The first `N - 1` elements are the bitmap. The last has the rank, and the count in its upper half.
type Column<const N: usize> = [u64; N];

pub struct NarrowTraversal<'a, 'b> {
    pub search: &'a Search<'b>,
    pub sink: &'a mut Sink<'b>,
    pub table: &'a mut SubsetTable,
}

#[inline(always)]
fn get_rank<const N: usize>(column: &Column<N>) -> u32 {
    column[N - 1] as u32
}

#[inline(always)]
fn get_count<const N: usize>(column: &Column<N>) -> u32 {
    (column[N - 1] >> 32) as u32
}

/// Restricts `column` to the baskets of `pivot`.
#[inline(always)]
fn intersect_columns<const N: usize>(column: &Column<N>, pivot: &Column<N>) -> Column<N> {
    let (mut result, mut count) = (*column, 0);
    for word_index in 0..N - 1 {
        result[word_index] &= pivot[word_index];
        count += u64::from(result[word_index].count_ones());
    }
    result[N - 1] = u64::from(get_rank(column)) | count << 32;
    result
}

/// Writes the frequent, imperfect intersections of `columns` with `pivot` to `output`, and returns their count. Calls
/// `visit_perfect` with each perfect column.
#[inline(always)]
fn project_columns<const N: usize>(
    columns: &[Column<N>],
    pivot: Column<N>,
    min_count: u32,
    output: &mut [Column<N>],
    mut visit_perfect: impl FnMut(&Column<N>),
) -> usize {
    let mut len = 0;
    for column in columns {
        let intersection = intersect_columns(column, &pivot);
        if get_count(&intersection) == get_count(&pivot) {
            visit_perfect(column);
        } else {
            output[len] = intersection;
            len += usize::from(get_count(&intersection) >= min_count);
        }
    }
    len
}

/// Whether a column of `lists` has every basket of `pivot`, so that no itemset of its branch is closed.
#[inline(always)]
fn is_covered<const N: usize>(lists: [&[Column<N>]; 2], pivot: Column<N>) -> bool {
    for list in lists {
        for column in list {
            if (0..N - 1).fold(0, |missing_bits, index| missing_bits | pivot[index] & !column[index]) == 0 {
                return true;
            }
        }
    }
    false
}

/// Whether a column of `lists` is frequent among the baskets of `pivot`.
#[inline(always)]
fn has_frequent<const N: usize>(lists: [&[Column<N>]; 2], pivot: Column<N>, min_count: u32) -> bool {
    for list in lists {
        for column in list {
            if get_count(&intersect_columns(column, &pivot)) >= min_count {
                return true;
            }
        }
    }
    false
}

impl NarrowTraversal<'_, '_> {
    /// Reports the itemsets that extend the path by the open `columns`, whose `bitmaps` have at most `N - 1` words.
    #[inline(always)]
    pub fn visit_node<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        columns: &Columns,
        bitmaps: &Bitmaps,
        buffer: &mut Vec<u64>,
    ) -> Result<(), StopReason> {
        // Each level of the recursion has fewer columns than the last.
        buffer.resize(buffer.len().max(N * columns.len * (columns.len + 3) / 2), 0);
        let (node_columns, stack) = buffer.as_chunks_mut::<N>().0.split_at_mut(columns.len);
        for (index, column) in node_columns.iter_mut().enumerate() {
            for (word_index, word) in column[..N - 1].iter_mut().enumerate() {
                *word =
                    if word_index < bitmaps.word_count() { bitmaps.word_slice(word_index)[index] } else { 0 };
            }
            column[N - 1] = u64::from(columns.ranks[index]) | u64::from(columns.counts[index]) << 32;
        }
        let (open_columns, other_columns) = node_columns.split_at(columns.open_count);
        self.visit_children(simd, open_columns, other_columns, stack)
    }

    /// `other_columns` only decide whether an itemset is closed or maximal.
    fn visit_children<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        open_columns: &[Column<N>],
        other_columns: &[Column<N>],
        stack: &mut [Column<N>],
    ) -> Result<(), StopReason> {
        simd.vectorize(
            #[inline(always)]
            || {
                let checkpoint = self.sink.save_checkpoint();
                for pivot_index in 0..open_columns.len() {
                    self.visit_branch(simd, open_columns, other_columns, pivot_index, stack)?;
                    self.sink.restore_checkpoint(checkpoint);
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn visit_branch<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        open_columns: &[Column<N>],
        other_columns: &[Column<N>],
        pivot_index: usize,
        stack: &mut [Column<N>],
    ) -> Result<(), StopReason> {
        let (&Search { target, min_count, .. }, pivot) = (self.search, open_columns[pivot_index]);
        let later_lists = [&open_columns[pivot_index + 1..], other_columns];
        if target != Target::All && is_covered(later_lists, pivot) {
            return self.sink.add_results(0);
        }
        self.sink.push_base_item(get_rank(&pivot));
        let push_perfect = |column: &Column<N>| self.sink.push_perfect_extension(get_rank(column), target);
        let (columns, stack) = {
            let len = project_columns(&open_columns[..pivot_index], pivot, min_count, stack, push_perfect);
            stack.split_at_mut(len)
        };
        let is_extensible =
            target == Target::Maximal && (!columns.is_empty() || has_frequent(later_lists, pivot, min_count));
        self.sink.report_node(get_count(&pivot), target, is_extensible)?;
        if columns.is_empty() || self.sink.base_len >= *self.search.counter.lengths.end() {
            return Ok(());
        }
        // Most nodes have at most one child, so the later columns are projected only if they are used repeatedly.
        match (target, columns.len()) {
            (Target::Closed, 1) if is_covered(later_lists, columns[0]) => Ok(()),
            (Target::All | Target::Closed, 1) => {
                self.sink.report_each_extension(&[get_rank(&columns[0])], &[get_count(&columns[0])])
            }
            (Target::All, 2..=MAX_BITMAP_TABLE_COLUMNS) => {
                let get_word = |word_index: usize, column: usize| columns[column][word_index];
                let frequent_count =
                    self.table.fill_from_bitmaps(simd, columns.len(), N - 1, min_count, get_word);
                let table_columns =
                    TableColumns { len: columns.len(), open_count: columns.len(), frequent_count };
                self.table.report_subsets(self.search, self.sink, table_columns, |column| {
                    (column, get_rank(&columns[column]))
                })
            }
            (Target::Maximal, _) if let Some(merged_column) = merge_if_frequent(columns, min_count) => {
                columns.iter().for_each(|column| self.sink.push_base_item(get_rank(column)));
                self.sink.report_node(
                    get_count(&merged_column),
                    target,
                    has_frequent(later_lists, merged_column, min_count),
                )
            }
            _ => {
                let mut later_count = 0;
                for list in &later_lists[..if target == Target::All { 0 } else { 2 }] {
                    later_count += project_columns(list, pivot, min_count, &mut stack[later_count..], |_| {});
                }
                let (later_columns, stack) = stack.split_at_mut(later_count);
                self.visit_children(simd, columns, later_columns, stack)
            }
        }
    }
}

/// Returns the intersection of all `columns` if it is frequent, in which case no proper subset is maximal.
#[inline(always)]
fn merge_if_frequent<const N: usize>(columns: &[Column<N>], min_count: u32) -> Option<Column<N>> {
    let mut intersection = columns[0];
    for column in &columns[1..] {
        intersection = intersect_columns(&intersection, column);
    }
    (get_count(&intersection) >= min_count).then_some(intersection)
}
