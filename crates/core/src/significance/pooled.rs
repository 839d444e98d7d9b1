//! The Mantel-Haenszel estimator, which pools a rule's 2×2 tables over strata.

use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use super::confounders::AdjustExpectedCount;
use super::simd_f64::{TableColumns, load_as_f64, sum_lanes};
use crate::Rule;
use crate::measures::Z_95;
use crate::rules::RuleStatistics;

/// One stratum's table `[a, b, c, d]`: both sides, antecedent only, consequent only, and neither.
pub type TableCells = [f64; 4];

/// Sums for the Mantel-Haenszel relative risk, and for the Greenland-Robins (1985) variance of its logarithm.
pub struct MantelHaenszel {
    pub observed: f64,
    pub expected: f64,
    /// The survey weight by which the sums exceed counts of rows.
    pub mean_weight: f64,
    ratio_numerator: f64,
    ratio_denominator: f64,
    variance_numerator: f64,
}

/// The contribution to each sum of one stratum, or of one stratum per lane.
#[inline(always)]
fn compute_terms<T>(joint_count: T, lhs_count: T, rhs_count: T, total_count: T, one: T) -> [T; 5]
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T>,
{
    let (unexposed_count, rhs_only_count, inverse_total) =
        (total_count - lhs_count, rhs_count - joint_count, one / total_count);
    let variance_numerator = (lhs_count * unexposed_count * rhs_count
        - joint_count * rhs_only_count * total_count)
        * inverse_total
        * inverse_total;
    [
        joint_count,
        lhs_count * rhs_count / total_count,
        joint_count * unexposed_count * inverse_total,
        rhs_only_count * lhs_count * inverse_total,
        variance_numerator,
    ]
}

impl MantelHaenszel {
    pub fn new(strata: impl Iterator<Item = TableCells>) -> Self {
        let stratum_terms = strata
            .filter(|cells| cells[0] + cells[1] > 0.)
            .map(|[a, b, c, d]| compute_terms(a, a + b, a + c, a + b + c + d, 1.));
        Self::from_sums(
            stratum_terms
                .fold([0.; 5], |sums, terms| std::array::from_fn(|index| sums[index] + terms[index])),
        )
    }

    pub fn from_counts(simd_level: Level, tables: TableColumns) -> Self {
        dispatch!(simd_level, simd => Self::from_counts_simd(simd, tables))
    }

    #[inline(always)]
    fn from_counts_simd<S: Simd>(
        simd: S,
        [joint_counts, lhs_counts, rhs_counts, total_counts]: TableColumns,
    ) -> Self {
        let (mut sums, one) = ([f64x8::splat(simd, 0.); 5], f64x8::splat(simd, 1.));
        for block_start in (0..total_counts.len()).step_by(8) {
            let totals = load_as_f64(simd, total_counts, block_start).max(one);
            let terms = compute_terms(
                load_as_f64(simd, joint_counts, block_start),
                load_as_f64(simd, lhs_counts, block_start),
                load_as_f64(simd, rhs_counts, block_start),
                totals,
                one,
            );
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum += term;
            }
        }
        Self::from_sums([
            sum_lanes(sums[0]),
            sum_lanes(sums[1]),
            sum_lanes(sums[2]),
            sum_lanes(sums[3]),
            sum_lanes(sums[4]),
        ])
    }

    fn from_sums(
        [observed, expected, ratio_numerator, ratio_denominator, variance_numerator]: [f64; 5],
    ) -> Self {
        Self { observed, expected, mean_weight: 1., ratio_numerator, ratio_denominator, variance_numerator }
    }

    /// Whether some stratum has both exposed and unexposed baskets, and the consequent.
    pub fn is_estimable(&self) -> bool {
        self.ratio_numerator + self.ratio_denominator > 0.
    }

    /// Adjusts the expected count of `rule`, and divides the risk ratio by that which the new count implies.
    pub fn adjust_for_confounders(&mut self, rule: Rule, adjust_expected_count: impl AdjustExpectedCount) {
        let (counts, rhs_count) = (rule.counts(), f64::from(rule.counts().rhs));
        let expected_count =
            adjust_expected_count([&[], rule.lhs(), rule.rhs()], self.observed, self.expected)
                .min(self.expected.max(counts.lhs.min(counts.rhs).into()));
        let compute_odds = |count: f64| count / (rhs_count - count).max(0.5);
        let null_ratio = compute_odds(expected_count) / compute_odds(self.expected);
        if expected_count != self.expected && null_ratio.is_finite() {
            self.ratio_denominator *= null_ratio;
            self.variance_numerator *= null_ratio;
            self.expected = expected_count;
        }
    }

    /// The statistics that do not require a significance test. `ci_half_width` is on the log scale, and
    /// `independent_count` is the rule's count divided by its design effect.
    pub fn to_statistics(&self, ci_half_width: f64, independent_count: f64) -> RuleStatistics {
        let risk_ratio = self.risk_ratio();
        // With no event in one group, the finite bound is that of the exact binomial or Poisson interval.
        let risk_ratio_bounds = match risk_ratio {
            f64::INFINITY => {
                let min_exposed_fraction = libm::pow(0.025, 1. / independent_count);
                let null_odds = self.expected / (self.observed - self.expected);
                [min_exposed_fraction / (1. - min_exposed_fraction) / null_odds, risk_ratio]
            }
            0. => [0., -libm::log(0.025) * self.mean_weight / self.ratio_denominator],
            _ => [-ci_half_width, ci_half_width].map(|log_ratio| risk_ratio * libm::exp(log_ratio)),
        };
        RuleStatistics {
            expected_count: self.expected / self.mean_weight,
            adjusted_relative_risk: risk_ratio,
            risk_ratio_bounds,
            ..RuleStatistics::default()
        }
    }

    pub fn risk_ratio(&self) -> f64 {
        self.ratio_numerator / self.ratio_denominator
    }

    /// Half-width of the 95% confidence interval for the log risk ratio, assuming independent baskets.
    pub fn ci_half_width(&self) -> f64 {
        Z_95 * (self.variance_numerator / (self.ratio_numerator * self.ratio_denominator)).sqrt()
    }

    /// The gradient of the log risk ratio with respect to the cells of one stratum.
    pub fn compute_gradient(&self, [a, b, c, d]: TableCells) -> TableCells {
        let (exposed_count, unexposed_count, total_count) = (a + b, c + d, a + b + c + d);
        let (numerator_derivatives, denominator_derivatives) =
            ([unexposed_count, 0., a, a], [c, c, exposed_count, 0.]);
        std::array::from_fn(|cell_index| {
            ((numerator_derivatives[cell_index] - a * unexposed_count / total_count) / self.ratio_numerator
                - (denominator_derivatives[cell_index] - c * exposed_count / total_count)
                    / self.ratio_denominator)
                / total_count
        })
    }
}
