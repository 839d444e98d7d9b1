//! A rule's support count as a sum of independent hypergeometric variables, one per stratum.
//!
//! In the formulas, `k` is a stratum's joint count, `a` and `b` are its margins, and `n` is its total.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8, u32x16};

use super::margins::Margins;
use super::simd_f64::{STRATUM_BLOCK_SIZE, TableColumns, load_as_f64, sum_lanes};
use crate::job;
use crate::search::simd::{compress_store16, load_u32x16, padded_slice};

/// The sum over non-degenerate strata: those with `0 < a < n` and `0 < b < n`. The others only add a
/// constant, and are excluded from every field.
pub struct HypergeometricSum {
    pub simd_level: Level,
    /// In the order of [`TableColumns`]. After `len`, tables with an antecedent count of 0 pad the last
    /// vector.
    columns: [Vec<u32>; 4],
    len: usize,
    /// The observed sum, and its minimum feasible value.
    pub observed: f64,
    pub min_value: f64,
    /// Mean and variance under the null hypothesis of independence.
    pub mean: f64,
    pub variance: f64,
    /// Denominator of the Mantel-Haenszel odds ratio, which equals `1 + residual / odds_ratio_denominator`.
    pub odds_ratio_denominator: f64,
}

impl Default for HypergeometricSum {
    fn default() -> Self {
        let (columns, len, observed, min_value, mean, variance, odds_ratio_denominator) = Default::default();
        Self {
            simd_level: job::simd_level(),
            columns,
            len,
            observed,
            min_value,
            mean,
            variance,
            odds_ratio_denominator,
        }
    }
}

impl HypergeometricSum {
    pub fn from_tables(tables: impl Iterator<Item = (Margins, u32)>) -> Self {
        let mut columns = <[Vec<u32>; 4]>::default();
        for (Margins { total_count, lhs_count, rhs_count }, joint_count) in tables {
            columns
                .iter_mut()
                .zip([joint_count, lhs_count, rhs_count, total_count])
                .for_each(|(column, count)| column.push(count));
        }
        columns
            .iter_mut()
            .for_each(|column| column.resize(column.len().next_multiple_of(STRATUM_BLOCK_SIZE), 0));
        let mut sum = Self::default();
        sum.load_tables(columns.each_ref().map(Vec::as_slice));
        sum
    }

    pub fn load_tables(&mut self, tables: TableColumns) {
        dispatch!(self.simd_level, simd => {
            self.drop_degenerate_strata(simd, tables);
            self.compute_moments(simd);
        });
    }

    #[inline(always)]
    fn drop_degenerate_strata<S: Simd>(
        &mut self,
        simd: S,
        [joint_counts, lhs_counts, rhs_counts, total_counts]: TableColumns,
    ) {
        let [joint_output, lhs_output, rhs_output, total_output] =
            self.columns.each_mut().map(|column| padded_slice(column, total_counts.len()));
        let mut len = 0;
        for block_start in (0..total_counts.len()).step_by(STRATUM_BLOCK_SIZE) {
            let (lhs_block, rhs_block, total_block) = (
                load_u32x16(simd, lhs_counts, block_start),
                load_u32x16(simd, rhs_counts, block_start),
                load_u32x16(simd, total_counts, block_start),
            );
            let nondegenerate_mask = (lhs_block.min(rhs_block).simd_gt(0)
                & lhs_block.max(rhs_block).simd_lt(total_block))
            .to_bitmask();
            compress_store16(
                load_u32x16(simd, joint_counts, block_start),
                nondegenerate_mask,
                &mut joint_output[len..],
            );
            compress_store16(lhs_block, nondegenerate_mask, &mut lhs_output[len..]);
            compress_store16(rhs_block, nondegenerate_mask, &mut rhs_output[len..]);
            compress_store16(total_block, nondegenerate_mask, &mut total_output[len..]);
            len += nondegenerate_mask.count_ones() as usize;
        }
        for (column, padding) in [(joint_output, 0), (lhs_output, 0), (rhs_output, 1), (total_output, 2)] {
            u32x16::splat(simd, padding).store_slice(&mut column[len..len + STRATUM_BLOCK_SIZE]);
        }
        self.len = len;
    }

    #[inline(always)]
    fn compute_moments<S: Simd>(&mut self, simd: S) {
        let zero = f64x8::splat(simd, 0.);
        let [mut observed, mut min_value, mut mean, mut variance, mut odds_ratio_denominator] = [zero; 5];
        for block_start in self.block_starts() {
            let (k, [a, b, n]) =
                (load_as_f64(simd, &self.columns[0], block_start), self.load_margins(simd, block_start));
            let inverse_pair_count = (n * (n - 1.)).recip();
            let inverse_total = inverse_pair_count * (n - 1.);
            let expected = a * b * inverse_total;
            (observed, min_value, mean) = (observed + k, min_value + (a + b - n).max(zero), mean + expected);
            variance += expected * (n - a) * (n - b) * inverse_pair_count;
            odds_ratio_denominator += (a - k) * (b - k) * inverse_total;
        }
        (self.observed, self.min_value, self.mean) =
            (sum_lanes(observed), sum_lanes(min_value), sum_lanes(mean));
        (self.variance, self.odds_ratio_denominator) =
            (sum_lanes(variance), sum_lanes(odds_ratio_denominator));
    }

    pub fn compute_third_cumulant(&self) -> f64 {
        dispatch!(self.simd_level, simd => {
            let mut cumulants = f64x8::splat(simd, 0.);
            for block_start in self.block_starts() {
                let [a, b, n] = self.load_margins(simd, block_start);
                let denominator = n * n * n * (n - 1.) * (n - 2.).max(1.);
                cumulants += a * b * (n - a) * (n - b) * (n - a - a) * (n - b - b) / denominator;
            }
            sum_lanes(cumulants)
        })
    }

    /// Replaces the consequent with its complement, which exchanges the upper and lower tails.
    pub fn complement_rhs(&mut self) {
        let [joint_counts, lhs_counts, rhs_counts, total_counts] = &mut self.columns;
        for stratum in 0..self.len {
            (joint_counts[stratum], rhs_counts[stratum]) =
                (lhs_counts[stratum] - joint_counts[stratum], total_counts[stratum] - rhs_counts[stratum]);
        }
        dispatch!(self.simd_level, simd => self.compute_moments(simd));
    }

    /// Whether no stratum has any variance, so that nothing can be estimated.
    pub fn is_degenerate(&self) -> bool {
        self.len == 0
    }

    pub fn residual(&self) -> f64 {
        self.observed - self.mean
    }

    #[inline(always)]
    pub fn strata(&self) -> impl ExactSizeIterator<Item = Margins> {
        let [_, lhs_counts, rhs_counts, total_counts] = &self.columns;
        lhs_counts
            .iter()
            .zip(rhs_counts)
            .zip(&total_counts[..self.len])
            .map(|((&lhs_count, &rhs_count), &total_count)| Margins { total_count, lhs_count, rhs_count })
    }

    /// The index of the first stratum of each 8-lane block.
    #[inline(always)]
    pub fn block_starts(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.len).step_by(8)
    }

    /// Loads the antecedent, consequent and total counts of the eight strata from `block_start`.
    #[inline(always)]
    pub fn load_margins<S: Simd>(&self, simd: S, block_start: usize) -> [f64x8<S>; 3] {
        let [_, lhs_counts, rhs_counts, total_counts] = &self.columns;
        [
            load_as_f64(simd, lhs_counts, block_start),
            load_as_f64(simd, rhs_counts, block_start),
            load_as_f64(simd, total_counts, block_start),
        ]
    }
}
