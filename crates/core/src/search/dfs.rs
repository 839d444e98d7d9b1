//! The depth-first traversal, shared by all representations and targets.

use std::ops::Range;

use fearless_simd::Simd;

use super::bitmaps::Bitmaps;
use super::byte_rows::ByteRows;
use super::columns::{Columns, Pivot};
use super::cost_model::{
    MAX_TABLE_COLUMNS, NodeShape, Representation, should_repack_for_table, should_use_narrow_traversal,
    should_use_table,
};
use super::masks::Masks;
use super::narrow::NarrowTraversal;
use super::sink::Sink;
use super::sparse::{GatheredRows, Occurrences, SparseRows};
use super::subsets::{MAX_BITMAP_TABLE_COLUMNS, SubsetTable, TableColumns};
use super::{Search, StopReason, Target};

/// A conditional database: the baskets that contain the path, projected onto the items that may extend it. It
/// has buffers for each representation, so a reused node does not allocate.
#[derive(Default)]
pub struct Node {
    pub columns: Columns,
    pub representation: Representation,
    pub sparse_parts: Vec<SparseRows>,
    bitmaps: Bitmaps,
    byte_rows: ByteRows,
    masks: Masks,
}

impl Node {
    #[inline(always)]
    fn has_bitmaps(&self) -> bool {
        matches!(self.representation, Representation::Bitmaps | Representation::ByteRows)
    }

    /// If the set of all open columns is frequent, returns its count and whether it is maximal.
    #[inline(always)]
    fn count_all_open_columns(&mut self, min_count: u32) -> Option<(u32, bool)> {
        let Columns { open_count, len, .. } = self.columns;
        match self.representation {
            Representation::Sparse => None,
            Representation::Bitmaps | Representation::ByteRows => {
                let count = self.bitmaps.merge_if_frequent(open_count, min_count)?;
                for other_column in open_count..len {
                    if self.bitmaps.count_intersection(0, other_column) >= min_count {
                        return Some((count, false));
                    }
                }
                Some((count, true))
            }
            Representation::Masks => {
                let open_mask = self.masks.compute_column_mask(open_count);
                let count =
                    Some(self.masks.count_containing(open_mask)).filter(|&count| count >= min_count)?;
                Some((
                    count,
                    (open_count..len).all(|other_column| {
                        self.masks.count_containing(open_mask | 1 << self.masks.bit_index(other_column))
                            < min_count
                    }),
                ))
            }
        }
    }

    /// Cheap check that `column` is frequent with some anchor, which prunes most branches of a wide table.
    /// Anchors are the first columns.
    #[inline(always)]
    fn may_reach_anchor(&self, column: usize, &Search { anchor_count, min_count, .. }: &Search) -> bool {
        let mut anchor_columns = (0..=column).take_while(|&index| self.columns.ranks[index] < anchor_count);
        !self.has_bitmaps()
            || anchor_columns.any(|anchor| self.bitmaps.count_intersection(anchor, column) >= min_count)
    }

    #[inline(always)]
    pub fn fill_from_occurrences<S: Simd>(
        &mut self,
        simd: S,
        target: Target,
        occurrences: Occurrences<impl Iterator<Item = (u32, u32)>>,
        hash_slots: &mut Vec<u32>,
    ) {
        match self.representation {
            Representation::Sparse => {
                self.sparse_parts.resize_with(1, SparseRows::default);
                self.sparse_parts[0].fill_from_occurrences(simd, target, self.columns.len, occurrences)
            }
            Representation::Bitmaps => {
                self.bitmaps.fill_from_occurrences(self.columns.len, occurrences, |_, _| {})
            }
            Representation::ByteRows => {
                let add_entry = self.byte_rows.start_filling(&self.columns, occurrences.count_baskets());
                self.bitmaps.fill_from_occurrences(self.columns.len, occurrences, add_entry)
            }
            Representation::Masks => {
                self.masks.fill_from_occurrences(occurrences);
                if self.columns.len > MAX_TABLE_COLUMNS {
                    self.masks.merge_rows(u64::MAX, hash_slots);
                }
            }
        }
    }
}

/// The traversal state of one thread.
pub struct Traversal<'a> {
    search: &'a Search<'a>,
    pub sink: Sink<'a>,
    /// Boxed so that a pop or push moves one pointer instead of all the buffer headers.
    #[expect(clippy::vec_box)]
    node_pool: Vec<Box<Node>>,
    gathered_rows: GatheredRows,
    hash_slots: Vec<u32>,
    narrow_columns: Vec<u64>,
    table: SubsetTable,
}

/// Runs `step`, a large and infrequent operation, in a separate function to keep the recursive stack frame
/// small.
#[inline(never)]
fn run_out_of_line<S: Simd, T>(simd: S, step: impl FnOnce() -> T) -> T {
    simd.vectorize(step)
}

impl<'a> Traversal<'a> {
    pub fn new(search: &'a Search, sink: Sink<'a>) -> Self {
        let (gathered_rows, hash_slots, narrow_columns, table) = Default::default();
        Self { search, sink, node_pool: Vec::new(), gathered_rows, hash_slots, narrow_columns, table }
    }

    /// Reports every itemset that extends the path by one of `pivots` and any columns before it.
    /// `is_anchored` is set if the path contains an anchor or none is required.
    pub fn visit_children<S: Simd>(
        &mut self,
        simd: S,
        node: &Node,
        pivots: Range<usize>,
        is_anchored: bool,
    ) -> Result<(), StopReason> {
        simd.vectorize(
            #[inline(always)]
            || {
                let mut child = self.node_pool.pop().unwrap_or_default();
                let checkpoint = self.sink.save_checkpoint();
                for column in pivots {
                    if !is_anchored && !node.may_reach_anchor(column, self.search) {
                        continue;
                    }
                    self.visit_branch(simd, node, column, is_anchored, &mut child)?;
                    self.sink.restore_checkpoint(checkpoint);
                }
                self.node_pool.push(child);
                Ok(())
            },
        )
    }

    /// Adds `column` to the path, and reports the resulting itemset with its perfect extensions.
    #[inline(always)]
    fn visit_branch<S: Simd>(
        &mut self,
        simd: S,
        node: &Node,
        column: usize,
        is_anchored: bool,
        child: &mut Node,
    ) -> Result<(), StopReason> {
        let Search { target, min_count, anchor_count, .. } = *self.search;
        let max_length = *self.search.counter.lengths.end();
        let (rank, support_count) = (node.columns.ranks[column], node.columns.counts[column]);
        let is_target_all = target == Target::All;
        let column_limit = match is_target_all {
            false => node.columns.len,
            // Only one more item can be added, and it must be an anchor.
            true if !is_anchored && rank >= anchor_count && self.sink.base_len + 2 == max_length => {
                node.columns.ranks[..column].partition_point(|&rank| rank < anchor_count)
            }
            true => column,
        };
        let pivot = Pivot { column, support_count, column_limit, min_count };
        self.sink.push_base_item(rank);
        if is_target_all && (column == 0 || self.sink.base_len == max_length) {
            return self.sink.report_hypercube(support_count);
        }
        self.count_extensions(simd, node, pivot, child);
        let columns = &child.columns;

        // Anchors have the lowest ranks, so only the first element of each list needs checking.
        let is_anchored = is_anchored
            || rank < anchor_count
            || columns.perfect_extensions.first().is_some_and(|&rank| rank < anchor_count);
        if columns.is_covered || !(is_anchored || columns.open_count > 0 && columns.ranks[0] < anchor_count) {
            return self.sink.add_results(0);
        }
        for &rank in &columns.perfect_extensions {
            self.sink.push_perfect_extension(rank, target);
        }
        self.sink.report_node(support_count, target, columns.len > 0)?;
        self.visit_subtree(simd, node, pivot, is_anchored, child)
    }

    /// Reports the itemsets that extend the path by the child's open columns, using the cheapest applicable
    /// method.
    #[inline(always)]
    fn visit_subtree<S: Simd>(
        &mut self,
        simd: S,
        node: &Node,
        pivot: Pivot,
        is_anchored: bool,
        child: &mut Node,
    ) -> Result<(), StopReason> {
        let Search { target, min_count, anchor_count, .. } = *self.search;
        let (columns, is_target_all) = (&child.columns, target == Target::All);
        let remaining_depth = self.search.counter.lengths.end().saturating_sub(self.sink.base_len);
        if columns.open_count == 0 || remaining_depth == 0 {
            return Ok(());
        }
        if is_target_all && (columns.open_count == 1 || remaining_depth == 1) {
            let ranks = &columns.ranks[..columns.open_count];
            let extension_count =
                if is_anchored { ranks.len() } else { ranks.partition_point(|&rank| rank < anchor_count) };
            return self.sink.report_each_extension(&ranks[..extension_count], &columns.counts);
        }
        let open_count = columns.open_count;
        let can_use_table = |max_len: usize| is_anchored && should_use_table(columns, max_len);
        let (can_use_bitmap_table, can_use_mask_table) =
            (can_use_table(MAX_BITMAP_TABLE_COLUMNS), can_use_table(MAX_TABLE_COLUMNS));
        if can_use_bitmap_table
            && is_target_all
            && node.has_bitmaps()
            && !should_repack_for_table(node.bitmaps.word_count(), pivot.support_count)
        {
            let get_word = |word_index: usize, column: usize| {
                let words = node.bitmaps.word_slice(word_index);
                words[columns.source_columns[column] as usize] & words[pivot.column]
            };
            return self.visit_bitmap_table(simd, columns, node.bitmaps.word_count(), get_word);
        }
        self.project_child(simd, node, pivot, remaining_depth, child);
        if target == Target::Maximal
            && let Some((count, is_maximal)) = child.count_all_open_columns(min_count)
        {
            // No proper subset of the open columns can be maximal.
            child.columns.ranks[..open_count].iter().for_each(|&rank| self.sink.push_base_item(rank));
            return if is_maximal { self.sink.report_hypercube(count) } else { Ok(()) };
        }
        let (child, word_count) = (&*child, child.bitmaps.word_count());
        let is_narrow = is_anchored && should_use_narrow_traversal(child.columns.len, word_count);
        match child.representation {
            Representation::Masks if can_use_mask_table => run_out_of_line(
                simd,
                #[inline(always)]
                move || {
                    let (len, ranks) = (child.columns.len, &child.columns.ranks);
                    let frequent_count = self.table.fill_from_masks(simd, &child.masks, len, min_count);
                    let get_column = |column: usize| (child.masks.bit_index(column), ranks[column]);
                    self.table.report_subsets(
                        self.search,
                        &mut self.sink,
                        TableColumns { len, open_count, frequent_count },
                        get_column,
                    )
                },
            ),
            Representation::Bitmaps if can_use_bitmap_table && (is_target_all || !is_narrow) => {
                let get_word =
                    |word_index: usize, column: usize| child.bitmaps.word_slice(word_index)[column];
                self.visit_bitmap_table(simd, &child.columns, word_count, get_word)
            }
            Representation::Bitmaps if is_narrow => run_out_of_line(
                simd,
                #[inline(always)]
                move || {
                    let Self { search, sink, table, narrow_columns, .. } = self;
                    let mut traversal = NarrowTraversal { search, sink, table };
                    match word_count {
                        ..=1 => {
                            traversal.visit_node::<S, 2>(simd, &child.columns, &child.bitmaps, narrow_columns)
                        }
                        2 => {
                            traversal.visit_node::<S, 3>(simd, &child.columns, &child.bitmaps, narrow_columns)
                        }
                        _ => {
                            traversal.visit_node::<S, 5>(simd, &child.columns, &child.bitmaps, narrow_columns)
                        }
                    }
                },
            ),
            _ => self.visit_children(simd, child, 0..open_count, is_anchored),
        }
    }

    /// Reports the itemsets that extend the path by `columns`, from a table of the bitmaps that `get_word` reads.
    #[inline(always)]
    fn visit_bitmap_table<S: Simd>(
        &mut self,
        simd: S,
        columns: &Columns,
        word_count: usize,
        get_word: impl Fn(usize, usize) -> u64,
    ) -> Result<(), StopReason> {
        let Columns { len, open_count, .. } = *columns;
        let frequent_count =
            self.table.fill_from_bitmaps(simd, len, word_count, self.search.min_count, get_word);
        let table_columns = TableColumns { len, open_count, frequent_count };
        self.table.report_subsets(self.search, &mut self.sink, table_columns, |column| {
            (column, columns.ranks[column])
        })
    }

    /// Counts the extensions of `pivot` and stores the frequent ones in `child.columns`.
    #[inline(always)]
    fn count_extensions<S: Simd>(&mut self, simd: S, node: &Node, pivot: Pivot, child: &mut Node) {
        let (parent, columns, target) = (&node.columns, &mut child.columns, self.search.target);
        let (gathered_rows, child_masks) = (&mut self.gathered_rows, &mut child.masks);
        columns.clear(pivot.column_limit);
        match node.representation {
            Representation::Bitmaps => node.bitmaps.count_extensions(simd, parent, pivot, target, columns),
            Representation::ByteRows => run_out_of_line(
                simd,
                #[inline(always)]
                move || node.byte_rows.count_extensions(simd, parent, pivot, target, columns),
            ),
            Representation::Sparse => run_out_of_line(
                simd,
                #[inline(always)]
                move || {
                    gathered_rows.count_extensions(simd, &node.sparse_parts, parent, pivot, columns);
                },
            ),
            Representation::Masks => run_out_of_line(
                simd,
                #[inline(always)]
                move || {
                    node.masks.count_extensions(simd, parent, pivot, child_masks, columns);
                },
            ),
        }
    }

    /// Builds the child's conditional database in the representation selected by the cost model.
    #[inline(always)]
    fn project_child<S: Simd>(
        &mut self,
        simd: S,
        node: &Node,
        pivot: Pivot,
        remaining_depth: usize,
        child: &mut Node,
    ) {
        let (row_count, max_row_length) = match node.representation {
            Representation::Sparse => self.gathered_rows.shape(),
            _ => (pivot.support_count as usize, 0),
        };
        let target = self.search.target;
        let shape = NodeShape {
            columns: &child.columns,
            support_count: pivot.support_count,
            row_count,
            max_row_length,
            remaining_depth,
            target,
        };
        child.representation = self.search.select_representation(node.representation, shape);
        let should_sort = self.search.anchor_count == 0 && shape.should_sort(child.representation);
        let should_repack = should_sort || shape.should_repack(node.bitmaps.word_count());
        if should_sort {
            child.columns.sort_by_count(&node.columns);
        }
        match (node.representation, child.representation) {
            (Representation::Sparse, _) => run_out_of_line(
                simd,
                #[inline(always)]
                move || {
                    let occurrences = self.gathered_rows.project_columns(pivot.column_limit, &child.columns);
                    child.fill_from_occurrences(simd, target, occurrences, &mut self.hash_slots);
                },
            ),
            (_, Representation::Bitmaps) if should_repack => run_out_of_line(
                simd,
                #[inline(always)]
                move || {
                    node.bitmaps.repack_columns(simd, pivot, &child.columns, &mut child.bitmaps);
                },
            ),
            (_, Representation::Bitmaps) => {
                node.bitmaps.project_columns(simd, pivot, &child.columns, &mut child.bitmaps);
            }
            _ => run_out_of_line(
                simd,
                #[inline(always)]
                move || {
                    if node.has_bitmaps() {
                        child.masks.fill_from_bitmaps(simd, &node.bitmaps, pivot, &child.columns);
                    } else {
                        child.masks.project_columns(simd, &node.masks, &child.columns);
                    }
                    // A table sums equal rows itself.
                    if !should_use_table(&child.columns, MAX_TABLE_COLUMNS) {
                        let open_mask = child.masks.compute_column_mask(child.columns.open_count);
                        child.masks.merge_rows(
                            if target == Target::Closed { open_mask } else { u64::MAX },
                            &mut self.hash_slots,
                        );
                    }
                },
            ),
        }
    }
}
