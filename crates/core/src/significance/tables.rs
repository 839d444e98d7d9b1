//! A rule's contingency tables, one per stratum and subpopulation.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::interaction::InteractionTable;
use super::simd_f64::{STRATUM_BLOCK_SIZE, TableColumns};
use super::stratum_count_cache::StratumCountCache;
use crate::search::simd::load_u32x16;
use crate::{Counts, Item, job};

/// Subpopulation indices: baskets that contain the full antecedent, and all baskets. `LEAVE_ONE_OUT + i` is
/// the baskets that contain every antecedent item other than `i`, with or without item `i`.
pub const FULL_LHS: usize = 0;
pub const ALL_BASKETS: usize = 1;
pub const LEAVE_ONE_OUT: usize = 2;

/// Row `n` has the coefficients of the nth finite difference: (−1)ⁿ⁻ᵏ C(`n`, `k`).
static DIFFERENCE_COEFFICIENTS: [[i32; 16]; 16] = {
    let (mut rows, mut cell_index) = ([[0; 16]; 16], 16);
    rows[0][0] = 1;
    while cell_index < 256 {
        let (n, k) = (cell_index / 16, cell_index % 16);
        rows[n][k] = if k > 0 { rows[n - 1][k - 1] } else { 0 } - rows[n - 1][k];
        cell_index += 1;
    }
    rows
};

pub struct ContingencyTables {
    pub simd_level: Level,
    /// Two columns per subpopulation: its basket count by stratum, then its count with the consequent.
    counts: Vec<u32>,
    column_len: usize,
}

impl Default for ContingencyTables {
    fn default() -> Self {
        Self { simd_level: job::simd_level(), counts: Vec::new(), column_len: 0 }
    }
}

impl ContingencyTables {
    /// Resizes the tables for `lhs_length` and `stratum_count`, and zeroes them.
    pub fn clear(&mut self, lhs_length: usize, stratum_count: usize) {
        self.column_len = stratum_count.next_multiple_of(STRATUM_BLOCK_SIZE);
        self.counts.clear();
        self.counts.resize((LEAVE_ONE_OUT + lhs_length) * 2 * self.column_len, 0);
    }

    #[inline(always)]
    pub fn column_mut(&mut self, subpopulation: usize, has_rhs: bool) -> &mut [u32] {
        &mut self.counts[(2 * subpopulation + usize::from(has_rhs)) * self.column_len..][..self.column_len]
    }

    /// The 2×2 tables of the full antecedent against the consequent within `subpopulation`.
    #[inline]
    pub fn get_columns(&self, subpopulation: usize) -> TableColumns<'_> {
        let get_column =
            |column_index: usize| &self.counts[column_index * self.column_len..][..self.column_len];
        [
            get_column(2 * FULL_LHS + 1),
            get_column(2 * FULL_LHS),
            get_column(2 * subpopulation + 1),
            get_column(2 * subpopulation),
        ]
    }

    /// The table of each stratum for an antecedent of two items.
    pub fn to_interaction_tables(&self) -> Vec<InteractionTable> {
        let build_table = |stratum: usize| {
            let [all, with_second, with_first, both] =
                [ALL_BASKETS, LEAVE_ONE_OUT, LEAVE_ONE_OUT + 1, FULL_LHS].map(|subpopulation| {
                    let [_, _, rhs_count, total_count] =
                        self.get_columns(subpopulation).map(|column| f64::from(column[stratum]));
                    [rhs_count, total_count - rhs_count]
                });
            let combine = |signs: [f64; 4]| {
                std::array::from_fn(|outcome| {
                    signs
                        .iter()
                        .zip([all, with_first, with_second, both])
                        .map(|(sign, counts)| sign * counts[outcome])
                        .sum()
                })
            };
            [[1., -1., -1., 1.], [0., 1., 0., -1.], [0., 0., 1., -1.], [0., 0., 0., 1.]].map(combine)
        };
        (0..self.column_len).map(build_table).collect()
    }

    /// Fills a single stratum. `generalization_counts` has the counts of the rule without each antecedent
    /// item.
    pub fn fill_unstratified(
        &mut self,
        rule_counts: Counts,
        generalization_counts: impl ExactSizeIterator<Item = Counts>,
    ) {
        self.clear(generalization_counts.len(), 1);
        let subpopulation_counts =
            [(rule_counts.lhs, rule_counts.joint), (rule_counts.total, rule_counts.rhs)]
                .into_iter()
                .chain(generalization_counts.map(|counts| (counts.lhs, counts.joint)));
        for (subpopulation, (basket_count, rhs_count)) in subpopulation_counts.enumerate() {
            (self.column_mut(subpopulation, false)[0], self.column_mut(subpopulation, true)[0]) =
                (basket_count, rhs_count);
        }
    }

    /// Fills the tables from `count_cache`, which must have the subsets of the rule loaded.
    pub fn fill_from_cache(&mut self, count_cache: &StratumCountCache, lhs: &[Item], rhs: &[Item]) {
        self.clear(lhs.len(), count_cache.column_len);
        dispatch!(self.simd_level, simd => self.apply_inclusion_exclusion(simd, count_cache, lhs, rhs));
    }

    /// A basket's stratum depends on the exact number of antecedent items that it contains, but a cache entry
    /// counts all supersets of its itemset. By inclusion-exclusion, a subset of n items contributes the nth
    /// difference of its columns.
    #[inline(always)]
    fn apply_inclusion_exclusion<S: Simd>(
        &mut self,
        simd: S,
        count_cache: &StratumCountCache,
        lhs: &[Item],
        rhs: &[Item],
    ) {
        let build_mask =
            |items: &[Item]| items.iter().fold(0, |mask, &item| mask | count_cache.get_item_mask(item));
        let (lhs_mask, column_len, lhs_length) = (build_mask(lhs), self.column_len, lhs.len());
        for (has_rhs, rhs_mask) in [(false, 0), (true, build_mask(rhs))] {
            let (total_column, mut subset_mask) = (self.column_mut(ALL_BASKETS, has_rhs), 0usize);
            loop {
                let (subset_len, subset_columns) =
                    (subset_mask.count_ones(), count_cache.get_columns(subset_mask | rhs_mask));
                for (coefficient, column) in DIFFERENCE_COEFFICIENTS[subset_len as usize]
                    .iter()
                    .zip(subset_columns.chunks_exact(column_len))
                    .take(subset_len as usize + 1)
                {
                    for (sums, counts) in total_column
                        .as_chunks_mut::<STRATUM_BLOCK_SIZE>()
                        .0
                        .iter_mut()
                        .zip(column.as_chunks::<STRATUM_BLOCK_SIZE>().0)
                    {
                        (load_u32x16(simd, sums, 0)
                            + load_u32x16(simd, counts, 0) * coefficient.cast_unsigned())
                        .store_slice(sums);
                    }
                }
                subset_mask = subset_mask.wrapping_sub(lhs_mask) & lhs_mask;
                if subset_mask == 0 {
                    break;
                }
            }
            let (overlap_column, full_lhs_column) = count_cache.get_columns(lhs_mask | rhs_mask)
                [(lhs_length - 1) * column_len..]
                .split_at(column_len);
            self.column_mut(FULL_LHS, has_rhs).copy_from_slice(&full_lhs_column[..column_len]);
            for (item_index, &item) in lhs.iter().enumerate() {
                let generalization_column = &count_cache
                    .get_columns(lhs_mask ^ count_cache.get_item_mask(item) | rhs_mask)
                    [(lhs_length - 1) * column_len..];
                let output_column = self.column_mut(LEAVE_ONE_OUT + item_index, has_rhs);
                for block_start in (0..column_len).step_by(STRATUM_BLOCK_SIZE) {
                    let counts_without_item = load_u32x16(simd, generalization_column, block_start)
                        - load_u32x16(simd, overlap_column, block_start);
                    (counts_without_item + load_u32x16(simd, full_lhs_column, block_start))
                        .store_slice(&mut output_column[block_start..block_start + STRATUM_BLOCK_SIZE]);
                }
            }
        }
    }
}
