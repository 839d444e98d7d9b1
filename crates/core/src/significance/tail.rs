//! Tail probabilities of a sum of independent hypergeometric variables: the stratified Fisher exact test.
//!
//! Extreme tails underflow, so the sum is first converted to a [`TiltedDistribution`] centred on the observed
//! count. The tilt is then inverted in log space.

use std::f64::consts::LN_2;

use libm::{exp, log, log1p};

use super::exponential_tilting::TiltedDistribution;
use super::hypergeometric_sum::HypergeometricSum;

impl HypergeometricSum {
    /// An upper bound on the upper tail, by Bennett's inequality: a hypergeometric variable is a sum of
    /// independent Bernoulli trials.
    fn compute_p_upper_bound(&self, design_effect: f64) -> f64 {
        let (residual, variance) = (self.residual(), self.variance);
        if residual <= 0. || variance <= 0. {
            return 1.;
        }
        exp((residual - (variance + residual) * log1p(residual / variance)) / design_effect)
    }

    /// A lower bound on the upper tail. The exponent is at most the tilt times the residual, and the tilted
    /// sum is centred on `observed`.
    pub fn compute_p_lower_bound(&self, design_effect: f64) -> f64 {
        const LOG_SAFETY_MARGIN: f64 = 4.;
        // Tilting by odds 1 + t raises a trial's success probability p by p(1 − p)t / (1 + pt), whose factor
        // 1 / (1 + pt) is convex in p.
        let residual = self.residual().max(f64::MIN_POSITIVE);
        let adjusted_variance =
            self.variance - residual * (1. - self.compute_third_cumulant() / self.variance) / 2.;
        if adjusted_variance > 0. {
            exp(-log1p(residual / adjusted_variance) * residual / design_effect - LOG_SAFETY_MARGIN)
                / (1. + self.observed.sqrt())
        } else {
            0.
        }
    }

    /// Returns the larger of `min_p_value` and P(sum ≥ `observed`), adjusted for `design_effect`.
    pub fn compute_upper_tail(
        &mut self,
        design_effect: f64,
        min_p_value: f64,
        scratch: &mut TiltedDistribution,
    ) -> f64 {
        if self.observed <= self.min_value {
            1.
        } else if self.observed < self.mean {
            self.complement_rhs();
            let lower_tail = self.compute_tail_from(self.observed + 1., design_effect, 0., scratch);
            self.complement_rhs();
            min_p_value.max(1. - lower_tail)
        } else if min_p_value > 0. && self.compute_p_upper_bound(design_effect) <= min_p_value {
            min_p_value
        } else {
            min_p_value.max(self.compute_tail_from(self.observed, design_effect, min_p_value, scratch))
        }
    }

    /// Computes P(sum ≥ `count`). May return 0 if the result is at most `min_p_value`.
    fn compute_tail_from(
        &self,
        count: f64,
        design_effect: f64,
        min_p_value: f64,
        distribution: &mut TiltedDistribution,
    ) -> f64 {
        // Any tilt near the saddlepoint gives the same tail, but `design_effect` divides the exponent at the
        // saddlepoint itself.
        let (tilt, remaining_step) =
            self.find_saddlepoint(count - 0.5, if design_effect == 1. { 0.5 } else { 1e-3 }, distribution);
        let log_scale = distribution.compute_log_scale(self, tilt, count);
        if design_effect == 1. {
            let scale = exp(log_scale);
            return if scale * distribution.tail_upper_bound() <= min_p_value {
                0.
            } else {
                (scale * distribution.compute_scaled_tail(self, count)).min(1.)
            };
        }
        let newton_correction = remaining_step * (remaining_step * distribution.variance + 1.) / 2.;
        let (log_scale, log_scaled_tail) = (
            log_scale - newton_correction,
            log(distribution.compute_scaled_tail(self, count)) + newton_correction,
        );
        // Dividing all counts by `design_effect` divides the exponent by it, and the standard deviation by
        // its square root.
        exp(log_scale / design_effect
            + (log_scaled_tail + 0.5 * log(design_effect)).min(log_scaled_tail.max(-LN_2)))
        .min(1.)
    }

    /// Tilts `distribution` until `(target - mean)²` is below `tolerance` times the variance. Returns the
    /// non-negative log odds and the remaining Newton step.
    fn find_saddlepoint(
        &self,
        target: f64,
        tolerance: f64,
        distribution: &mut TiltedDistribution,
    ) -> (f64, f64) {
        // The Mantel-Haenszel odds ratio is a good initial estimate, both for few large strata and for many
        // small ones.
        let denominator =
            if self.odds_ratio_denominator > 0. { self.odds_ratio_denominator } else { self.variance };
        let mut odds = 1. + (target - self.mean).max(0.) / denominator;
        let (mut tilt, mut low, mut high) = (log(odds), 0., f64::INFINITY);
        loop {
            distribution.apply_tilt(self, odds);
            let (mean_error, variance) = (target - distribution.mean, distribution.variance);
            if mean_error * mean_error < tolerance * variance || high - low < 1e-9 || target <= self.mean {
                return (tilt, (mean_error / variance).max(-tilt));
            }
            *if mean_error > 0. { &mut low } else { &mut high } = tilt;
            // Take the Newton step, or bisect if it is outside the bracket.
            let next_tilt = tilt + (mean_error / variance).clamp(-2., 2.);
            tilt = if next_tilt > low && next_tilt < high { next_tilt } else { low.midpoint(high) };
            odds = exp(tilt);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use libm::lgamma;

    use super::super::margins::Margins;
    use super::*;

    /// The log probability of each total `k`, by naive convolution in log space.
    fn convolve_log_pmfs(strata: &[Margins]) -> Vec<f64> {
        let ln_binomial = |n: u32, k: u32| {
            lgamma(f64::from(n + 1)) - lgamma(f64::from(k + 1)) - lgamma(f64::from(n - k + 1))
        };
        strata.iter().fold(
            vec![0.],
            |previous_pmf, &stratum @ Margins { total_count, lhs_count, rhs_count }| {
                let mut next_pmf =
                    vec![f64::NEG_INFINITY; previous_pmf.len() + stratum.count_range().1 as usize];
                for k in stratum.count_range().0..=stratum.count_range().1 {
                    let log_probability = ln_binomial(lhs_count, k)
                        + ln_binomial(total_count - lhs_count, rhs_count - k)
                        - ln_binomial(total_count, rhs_count);
                    next_pmf[k as usize..].iter_mut().zip(&previous_pmf).for_each(
                        |(sum, previous_log_probability)| {
                            *sum = log_add_exp(*sum, log_probability + previous_log_probability)
                        },
                    );
                }
                next_pmf
            },
        )
    }

    fn log_add_exp(a: f64, b: f64) -> f64 {
        if a.min(b) == f64::NEG_INFINITY { a.max(b) } else { a.max(b) + log1p(exp(-(a - b).abs())) }
    }

    fn margins_strategy() -> impl Strategy<Value = Margins> {
        let build_sized_strategy = |total_count: u32| {
            (0..=total_count, 0..=total_count, 0..3u32, 0..3u32).prop_map(
                move |(lhs_count, rhs_count, lhs_shift, rhs_shift)| Margins {
                    total_count,
                    lhs_count: lhs_count >> (3 * lhs_shift),
                    rhs_count: rhs_count >> (3 * rhs_shift),
                },
            )
        };
        prop_oneof![1..20u32, 1..3000u32].prop_flat_map(build_sized_strategy)
    }

    /// Builds a sum whose observed value is `joint_count`, allocated greedily to the first strata.
    fn build_sum_with_count(strata: &[Margins], joint_count: usize) -> HypergeometricSum {
        let mut remaining_count =
            joint_count as u32 - strata.iter().map(|stratum| stratum.count_range().0).sum::<u32>();
        HypergeometricSum::from_tables(strata.iter().map(|&stratum| {
            let (min_joint_count, max_joint_count) = stratum.count_range();
            let allocated_count = remaining_count.min(max_joint_count - min_joint_count);
            remaining_count -= allocated_count;
            (stratum, min_joint_count + allocated_count)
        }))
    }

    fn small_strata_strategy() -> impl Strategy<Value = Vec<Margins>> {
        let stratum_strategy = (2..7u32).prop_flat_map(|total_count| {
            (1..total_count, 1..total_count).prop_map(move |(lhs_count, rhs_count)| Margins {
                total_count,
                lhs_count,
                rhs_count,
            })
        });
        prop::collection::vec(stratum_strategy, 8..400)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

        #[test]
        fn tails_match_naive_convolution(strata in prop_oneof![3 => prop::collection::vec(margins_strategy(), 1..8), 1 => small_strata_strategy()], fractions in prop::array::uniform8(0f64..=1.)) {
            let (log_pmf, scratch) = (convolve_log_pmfs(&strata), &mut TiltedDistribution::default());
            let feasible_counts: Vec<usize> = (0..log_pmf.len()).filter(|&k| log_pmf[k].is_finite()).collect();
            let tolerance = if strata.len() == 1 || feasible_counts.len() < 16 { 1e-9 } else { 2e-6 };
            for fraction in fractions.into_iter().chain([0., 1.]) {
                let joint_count = feasible_counts[(fraction * (feasible_counts.len() - 1) as f64) as usize];
                let sum_probabilities = |log_pmf: &[f64]| exp(log_pmf.iter().fold(f64::NEG_INFINITY, |a, &b| log_add_exp(a, b)));
                let upper_tails = (build_sum_with_count(&strata, joint_count).compute_upper_tail(1., 0., scratch), sum_probabilities(&log_pmf[joint_count..]));
                let mut complement = build_sum_with_count(&strata, joint_count);
                complement.complement_rhs();
                let lower_tails = (complement.compute_upper_tail(1., 0., scratch), sum_probabilities(&log_pmf[..=joint_count]));
                for (actual, expected) in [upper_tails, lower_tails] {
                    prop_assert!((actual - expected).abs() <= tolerance * expected + 1e-300, "expected {expected}, got {actual} for joint_count {joint_count}");
                }
            }
        }

        #[test]
        fn design_effect_divides_exponent_at_saddlepoint(strata in prop::collection::vec(margins_strategy(), 1..6), fraction in 0f64..=1., design_effect in 1f64..5.) {
            let log_pmf = convolve_log_pmfs(&strata);
            let mean: f64 = log_pmf.iter().zip(0..).map(|(&log_probability, k)| exp(log_probability) * f64::from(k)).sum();
            let joint_count = (mean + 1. + fraction * (log_pmf.len() as f64 - mean - 2.)).ceil();
            prop_assume!(joint_count > mean + 0.5 && (joint_count as usize) < log_pmf.len());
            let compute_log_scale = |tilt: f64, count: f64| log_pmf.iter().zip(0..).fold(f64::NEG_INFINITY, |sum, (&log_probability, k)| log_add_exp(sum, log_probability + tilt * (f64::from(k) - count)));
            let (tilt, _) = (0..40).fold((0., 60.), |(low, high): (f64, f64), _| {
                let middle = low.midpoint(high);
                if compute_log_scale(middle + 1e-5, joint_count - 0.5) < compute_log_scale(middle - 1e-5, joint_count - 0.5) { (middle, high) } else { (low, middle) }
            });
            let log_scaled_tail = log_pmf[joint_count as usize..].iter().fold(f64::NEG_INFINITY, |a, &b| log_add_exp(a, b)) - compute_log_scale(tilt, joint_count);
            let expected = exp(compute_log_scale(tilt, joint_count) / design_effect + (log_scaled_tail + 0.5 * log(design_effect)).min(log_scaled_tail.max(-LN_2)));
            let actual = build_sum_with_count(&strata, joint_count as usize).compute_upper_tail(design_effect, 0., &mut TiltedDistribution::default());
            prop_assert!((actual - expected).abs() <= 1e-3 * expected + 1e-300, "expected {expected}, got {actual}");
        }

        #[test]
        fn upper_tail_is_within_bounds(strata in prop::collection::vec((margins_strategy(), 0f64..=1.), 1..12), design_effect in prop_oneof![Just(1.), 1f64..5.]) {
            let mut sum = HypergeometricSum::from_tables(strata.iter().map(|&(stratum, fraction)| {
                let (min_joint_count, max_joint_count) = stratum.count_range();
                (stratum, min_joint_count + (fraction * fraction * f64::from(max_joint_count - min_joint_count)).round() as u32)
            }));
            let (lower_bound, upper_bound) = (sum.compute_p_lower_bound(design_effect), sum.compute_p_upper_bound(design_effect));
            let tail = sum.compute_upper_tail(design_effect, 0., &mut TiltedDistribution::default());
            prop_assert_eq!(sum.compute_upper_tail(design_effect, tail * 0.999, &mut TiltedDistribution::default()), tail);
            prop_assert!(lower_bound <= tail && tail <= upper_bound, "tail {tail} is outside [{lower_bound}, {upper_bound}]");
        }
    }
}
