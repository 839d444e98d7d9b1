//! The cost model that selects a representation for each node.
//!
//! It must not depend on the instruction set or the thread count, because the representation determines the
//! result order. The constants are fitted to the benchmark; run time is insensitive to a factor of two in
//! each.

use super::Target;
use super::byte_rows::BLOCK_LEN;
use super::columns::Columns;
use super::masks::MAX_COLUMNS;

/// Maximum column count for which a mask node is counted with a single `SubsetTable`.
pub const MAX_TABLE_COLUMNS: usize = 13;
/// Larger byte rows do not stay in the cache.
const MAX_BYTE_ROWS_SIZE: usize = 1 << 22;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Representation {
    #[default]
    Sparse,
    Bitmaps,
    /// Bitmaps, with byte rows for counting. Only a sparse node has such children.
    ByteRows,
    Masks,
}

/// The properties of a node that the cost model uses.
#[derive(Clone, Copy)]
pub struct NodeShape<'a> {
    pub columns: &'a Columns,
    pub support_count: u32,
    /// Less than `support_count` if rows have weights.
    pub row_count: usize,
    /// Upper bound on the row length, or 0 if not known.
    pub max_row_length: usize,
    /// Maximum number of items that can still be added to the itemset.
    pub remaining_depth: usize,
    pub target: Target,
}

/// Whether compacting bitmaps of `word_count` words pays even if a single `SubsetTable` is counted from them.
#[inline(always)]
pub fn should_repack_for_table(word_count: usize, support_count: u32) -> bool {
    word_count >= 3 * support_count.div_ceil(64) as usize
}

/// Whether a table of all subsets of `columns` is cheaper than a search. Each column that is not open doubles it.
#[inline(always)]
pub fn should_use_table(columns: &Columns, max_len: usize) -> bool {
    columns.len <= max_len.min(columns.open_count + 4)
}

#[inline(always)]
pub fn should_use_narrow_traversal(column_count: usize, word_count: usize) -> bool {
    word_count <= 4 && column_count * word_count.next_power_of_two() <= 64
}

impl NodeShape<'_> {
    #[inline(always)]
    pub fn can_use_masks(&self) -> bool {
        self.columns.len <= MAX_COLUMNS
    }

    /// Masks are faster when the subtree is deep and wide, and the node has many baskets to merge.
    #[inline(always)]
    pub fn should_use_masks(&self) -> bool {
        // A maximal search needs every column's count, so few of its rows can be merged.
        self.support_count >= if self.target == Target::Maximal { 5000 } else { 300 }
            && self.can_use_masks()
            && self.remaining_depth >= 4
            && self.columns.len >= 8
            && self.columns.sum_counts() as f32 >= 0.55 * self.columns.len as f32 * self.support_count as f32
    }

    #[inline(always)]
    pub fn select_cheapest_representation(&self) -> Representation {
        if self.should_use_masks() {
            return Representation::Masks;
        }
        // Estimated CPU cycles to count every pair of columns.
        let (column_count, word_count) = (self.columns.len as f32, self.support_count.div_ceil(64) as f32);
        let mean_row_length = self.columns.sum_counts() as f32 / self.support_count as f32;
        // The cost is quadratic in row length, so one very long row can dominate it.
        let max_row_length = self.max_row_length.min(self.columns.len) as f32;
        let sparse_cost = f32::max(
            self.row_count as f32 * mean_row_length * (12. + 2. * mean_row_length),
            2. * max_row_length * max_row_length,
        ) + 60. * column_count;
        let bitmap_cost = column_count * (column_count + 16.) * word_count * 0.2;
        // A search for all itemsets counts only the columns before each pivot.
        let (block_count, counted_fraction) =
            (self.columns.len.div_ceil(BLOCK_LEN), if self.target == Target::All { 0.5 } else { 1. });
        let (counted_blocks, entry_count) =
            (1. + counted_fraction * block_count.saturating_sub(1) as f32, self.columns.sum_counts() as f32);
        let byte_cost = if self.support_count as usize * block_count * BLOCK_LEN > MAX_BYTE_ROWS_SIZE {
            f32::INFINITY
        } else {
            (3 * self.support_count as usize * block_count) as f32
                + entry_count * (3. + 1.5 * counted_blocks)
                + column_count * (20. * counted_blocks + word_count)
        };
        match (2. * counted_fraction * bitmap_cost, sparse_cost) {
            (bitmap_cost, sparse_cost) if byte_cost < bitmap_cost.min(sparse_cost) => {
                Representation::ByteRows
            }
            (bitmap_cost, sparse_cost) if bitmap_cost <= sparse_cost => Representation::Bitmaps,
            _ => Representation::Sparse,
        }
    }

    /// Whether compacting bitmaps of `word_count` words saves more time than it costs.
    #[inline(always)]
    pub fn should_repack(&self, word_count: usize) -> bool {
        let saved_word_count = word_count.saturating_sub(self.support_count.div_ceil(64) as usize);
        saved_word_count * self.columns.len > 3 * word_count
            || should_repack_for_table(word_count, self.support_count)
    }

    /// Whether the subtree is large enough to amortize sorting the node's columns.
    #[inline(always)]
    pub fn should_sort(&self, representation: Representation) -> bool {
        representation == Representation::Masks && self.columns.len > MAX_TABLE_COLUMNS
            || self.support_count > 64 && self.columns.open_count >= 8 && self.remaining_depth > 2
    }
}
