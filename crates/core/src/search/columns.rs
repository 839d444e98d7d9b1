//! The candidate items (columns) of a search node, and their selection from the parent's columns.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::Target;
use super::simd::{compress_store16, load_u32x16, low_bit_mask, padded_slice};

/// The items that are frequent in a node's baskets, excluding perfect extensions.
#[derive(Default)]
pub struct Columns {
    pub len: usize,
    /// The first `open_count` columns may extend the node. The others belong to other branches and are used
    /// only to check whether an itemset is closed or maximal.
    pub open_count: usize,
    pub ranks: Vec<u32>,
    pub counts: Vec<u32>,
    /// Each column's index in the parent.
    pub source_columns: Vec<u32>,
    /// The ranks of the parent's columns that occur in all of this node's baskets.
    pub perfect_extensions: Vec<u32>,
    /// Whether a column after the pivot occurs in all baskets, in which case no itemset of this branch is
    /// closed.
    pub is_covered: bool,
    sort_keys: Vec<u64>,
}

/// The parent column that a branch adds, and the constraints on its extensions.
#[derive(Clone, Copy)]
pub struct Pivot {
    pub column: usize,
    /// The number of baskets that contain `column`.
    pub support_count: u32,
    /// Only parent columns with an index below this are counted.
    pub column_limit: usize,
    pub min_count: u32,
}

impl Columns {
    #[inline(always)]
    pub fn clear(&mut self, capacity: usize) {
        (self.len, self.open_count, self.is_covered) = (0, 0, false);
        self.perfect_extensions.clear();
        if self.source_columns.len() < capacity + super::simd::PADDING {
            padded_slice(&mut self.ranks, capacity);
            padded_slice(&mut self.counts, capacity);
            padded_slice(&mut self.source_columns, capacity);
        }
    }

    /// Classifies the 16 parent columns from `first_column` as frequent, perfect extension or infrequent, by
    /// their `counts`.
    #[inline(always)]
    pub fn classify_columns<S: Simd>(
        &mut self,
        parent: &Self,
        pivot: Pivot,
        first_column: usize,
        counts: u32x16<S>,
    ) {
        let simd = counts.token();
        let frequent_mask =
            counts.simd_ge(pivot.min_count).to_bitmask() & low_bit_mask(pivot.column_limit - first_column);
        if frequent_mask == 0 {
            return;
        }
        let mut perfect_mask = counts.simd_eq(pivot.support_count).to_bitmask() & frequent_mask;
        let keep_mask = frequent_mask & !perfect_mask;
        let source_columns = u32x16::from_fn(simd, |lane| lane as u32) + first_column as u32;
        compress_store16(source_columns, keep_mask, &mut self.source_columns[self.len..]);
        compress_store16(counts, keep_mask, &mut self.counts[self.len..]);
        compress_store16(
            load_u32x16(simd, &parent.ranks, first_column),
            keep_mask,
            &mut self.ranks[self.len..],
        );
        self.len += keep_mask.count_ones() as usize;
        self.open_count +=
            (keep_mask & low_bit_mask(pivot.column.saturating_sub(first_column))).count_ones() as usize;
        while perfect_mask != 0 {
            let column = first_column + perfect_mask.trailing_zeros() as usize;
            perfect_mask &= perfect_mask - 1;
            self.add_perfect_column(parent, pivot, column);
        }
    }

    /// As [`Columns::classify_columns`], for one frequent column.
    #[inline(always)]
    pub fn classify_frequent_column(&mut self, parent: &Self, pivot: Pivot, column: usize, count: u32) {
        if count == pivot.support_count {
            return self.add_perfect_column(parent, pivot, column);
        }
        let index = self.len;
        (self.source_columns[index], self.counts[index], self.ranks[index]) =
            (column as u32, count, parent.ranks[column]);
        (self.len, self.open_count) = (index + 1, self.open_count + usize::from(column < pivot.column));
    }

    #[inline(always)]
    fn add_perfect_column(&mut self, parent: &Self, pivot: Pivot, column: usize) {
        if column < pivot.column {
            self.perfect_extensions.push(parent.ranks[column]);
        }
        self.is_covered |= column > pivot.column;
    }

    /// Whether the columns from `next_column` on need no counts. Without open columns, the later ones only decide
    /// whether the node itself is maximal.
    #[inline(always)]
    pub fn is_decided(&self, pivot: Pivot, target: Target, next_column: usize) -> bool {
        next_column > pivot.column && self.open_count == 0 && (target == Target::Closed || self.len > 0)
    }

    /// Sorts the open columns by descending count, so that the least frequent have the longest candidate
    /// lists.
    pub fn sort_by_count(&mut self, parent: &Self) {
        let keys = self.counts.iter().zip(&self.source_columns[..self.open_count]);
        self.sort_keys.clear();
        self.sort_keys
            .extend(keys.map(|(&count, &source_column)| u64::from(!count) << 32 | u64::from(source_column)));
        self.sort_keys.sort_unstable();
        for (column, &key) in self.sort_keys.iter().enumerate() {
            self.counts[column] = !(key >> 32) as u32;
            self.source_columns[column] = key as u32;
            self.ranks[column] = parent.ranks[key as u32 as usize];
        }
    }

    #[inline(always)]
    pub fn source_columns(&self) -> &[u32] {
        &self.source_columns[..self.len]
    }

    /// The sum of the columns' counts.
    #[inline(always)]
    pub fn sum_counts(&self) -> u64 {
        self.counts[..self.len].iter().map(|&count| u64::from(count)).sum()
    }
}
