//! Tests whether a rule's odds ratio in one group differs from that in the other groups.
//!
//! Each stratum is conditioned on the margins of both tables and on the sum of their counts. The distribution
//! of the group's count `k` then depends only on the ratio of the two odds ratios (Zelen, 1971), even for
//! rare items. The complement table pools several groups, so the association caused by their different
//! margins is removed.

use libm::{erfc, exp, log};

use super::exponential_tilting::TiltedDistribution;
use super::hypergeometric_sum::HypergeometricSum;
use super::margins::Margins;

/// The distribution of a count with a range up to this is summed directly, which cannot overflow.
const MAX_DIRECT_RANGE: u32 = 8;
/// With three cells of this size, the asymptotic variance of a table's count is accurate.
const MIN_LARGE_CELL: f64 = 8.;

/// The null distribution of the group's count in each stratum, as unnormalised log probabilities.
#[derive(Default)]
pub struct OddsRatioContrast {
    /// The log ratio of odds ratios under the null hypothesis, which confounders can move from 0.
    pub null_tilt: f64,
    log_weights: Vec<f64>,
    stratum_ends: Vec<usize>,
    /// The group's count summed over strata, minus its minimum feasible value.
    observed: f64,
}

/// The estimated log ratio of odds ratios, its standard error, and the two-sided p-value.
pub struct ContrastFit {
    pub estimate: f64,
    pub standard_error: f64,
    pub p_value: f64,
    /// Observed minus expected count, and its variance, under the null hypothesis.
    pub residual: f64,
    pub variance: f64,
}

/// Finds the tilt at which the mean is `target`, by damped Newton iteration from `tilt`. `compute_moments` returns
/// `[mean, variance]` for a tilt.
fn solve_tilt(target: f64, mut tilt: f64, mut compute_moments: impl FnMut(f64) -> [f64; 2]) -> f64 {
    for iteration in 0..60 {
        let [mean, variance] = compute_moments(tilt);
        let (step, max_step) = ((target - mean) / variance, 2. * 0.93f64.powi(iteration));
        if step.is_nan() {
            break;
        }
        tilt += step.clamp(-max_step, max_step);
        // The error after a Newton step is of the order of its square.
        if step.abs() < 1e-2 {
            break;
        }
    }
    tilt
}

/// Estimates the common log odds ratio of `tables` from their total `count`, starting at `initial_tilt`. Returns `None` if `count` is at
/// a bound of its range.
pub fn estimate_common_tilt(tables: &[Margins], count: f64, initial_tilt: f64) -> Option<f64> {
    let (min_joint_count, max_joint_count) = tables
        .iter()
        .map(|table| table.count_range())
        .fold((0, 0), |bounds, range| (bounds.0 + range.0, bounds.1 + range.1));
    (f64::from(min_joint_count) < count && count < f64::from(max_joint_count))
        .then(|| solve_tilt(count, initial_tilt, build_moment_function(tables)))
}

/// Returns a function from a tilt to the mean and variance of the total count of `tables`.
fn build_moment_function(tables: &[Margins]) -> impl FnMut(f64) -> [f64; 2] {
    let (sum, mut distribution) = (
        HypergeometricSum::from_tables(tables.iter().map(|&table| (table, table.count_range().0))),
        TiltedDistribution::default(),
    );
    let degenerate_count =
        tables.iter().map(|table| f64::from(table.count_range().0)).sum::<f64>() - sum.min_value;
    move |tilt| {
        distribution.apply_tilt(&sum, exp(tilt));
        [degenerate_count + distribution.mean, distribution.variance]
    }
}

/// Returns the mean count of `table` at the log odds ratio `tilt`.
fn compute_mean(table: Margins, tilt: f64) -> f64 {
    let (min_count, max_count) = table.count_range();
    if max_count - min_count > MAX_DIRECT_RANGE {
        return build_moment_function(&[table])(tilt)[0];
    }
    let (odds_ratio, mut weight, mut sums) = (exp(tilt), 1., [1., f64::from(min_count)]);
    for count in min_count..max_count {
        weight *= table.compute_pmf_ratio(count) * odds_ratio;
        sums = [sums[0] + weight, sums[1] + weight * f64::from(count + 1)];
    }
    sums[1] / sums[0]
}

/// Returns the log odds ratio at which `table` has the count `mean`, or `None` if that is at a bound of its range.
fn invert_mean(table: Margins, mean: f64, initial_tilt: f64) -> Option<f64> {
    let [lhs_count, rhs_count, total_count] =
        [table.lhs_count, table.rhs_count, table.total_count].map(f64::from);
    let cells @ [a, b, c, d] =
        [mean, lhs_count - mean, rhs_count - mean, total_count - lhs_count - rhs_count + mean];
    if cells.iter().any(|&cell| cell <= 0.) || cells.iter().filter(|&&cell| cell < MIN_LARGE_CELL).count() > 1
    {
        return estimate_common_tilt(&[table], mean, initial_tilt);
    }
    // The odds ratio is exactly this function of the variance (McCullagh, 1984), which large cells give closely.
    let variance = total_count / (total_count - 1.) / cells.iter().map(|cell| 1. / cell).sum::<f64>();
    Some(log((a * d + variance) / (b * c + variance)))
}

impl OddsRatioContrast {
    /// Adds a stratum in which the groups' common log odds ratio is `common_tilt`.
    pub fn add_stratum(
        &mut self,
        (group_margins, count): (Margins, u32),
        (complement_margins, complement_count): (Margins, u32),
        common_tilt: f64,
    ) {
        let (joint_count, (min_joint_count, max_joint_count), (complement_min, complement_max)) =
            (count + complement_count, group_margins.count_range(), complement_margins.count_range());
        let (first_count, last_count) = (
            min_joint_count.max(joint_count.saturating_sub(complement_max)),
            max_joint_count.min(joint_count - complement_min),
        );
        if first_count < last_count
            && let Some(complement_tilt) = invert_mean(
                complement_margins,
                f64::from(joint_count) - compute_mean(group_margins, common_tilt),
                common_tilt,
            )
        {
            let log_ratios = (first_count..last_count).map(|k| {
                log(group_margins.compute_pmf_ratio(k)
                    / complement_margins.compute_pmf_ratio(joint_count - k - 1))
                    + common_tilt
                    - complement_tilt
                    + self.null_tilt
            });
            self.log_weights.push(0.);
            self.log_weights.extend(log_ratios.scan(0., |sum, log_ratio| {
                *sum += log_ratio;
                Some(*sum)
            }));
            self.stratum_ends.push(self.log_weights.len());
            self.observed += f64::from(count - first_count);
        }
    }

    /// Returns the log normalising constant, the mean and the variance when the log ratio is `tilt`.
    fn compute_moments(&self, tilt: f64) -> [f64; 3] {
        let mut moments = [0.; 3];
        for (&start, &end) in [0].iter().chain(&self.stratum_ends).zip(&self.stratum_ends) {
            let iter_tilted_weights = || {
                self.log_weights[start..end]
                    .iter()
                    .zip(0u32..)
                    .map(|(log_weight, k)| (f64::from(k), log_weight + tilt * f64::from(k)))
            };
            let (mode, max_log_weight) = iter_tilted_weights().fold((0., f64::MIN), |max_entry, entry| {
                if entry.1 > max_entry.1 { entry } else { max_entry }
            });
            let [mass, first_moment, second_moment] = iter_tilted_weights()
                .filter(|entry| entry.1 > max_log_weight - 30.)
                .fold([0.; 3], |sums, (k, log_weight)| {
                    let (probability, offset) = (exp(log_weight - max_log_weight), k - mode);
                    [
                        sums[0] + probability,
                        sums[1] + probability * offset,
                        sums[2] + probability * offset * offset,
                    ]
                });
            moments = [
                moments[0] + max_log_weight + log(mass),
                moments[1] + mode + first_moment / mass,
                moments[2] + second_moment / mass - (first_moment / mass).powi(2),
            ];
        }
        moments
    }

    /// Computes the conditional maximum likelihood estimate, with variances scaled by `design_effect`.
    /// Returns `None` if every stratum is degenerate.
    pub fn fit_conditional(&self, design_effect: f64) -> Option<ContrastFit> {
        let max_joint_count = (self.stratum_ends.last()? - self.stratum_ends.len()) as f64;
        // Clamping by 0.5 keeps the estimate finite when `observed` is at a bound.
        let target = self.observed.clamp(0.5, max_joint_count - 0.5);
        let tilt = solve_tilt(target, 0., |tilt| {
            let [_, mean, variance] = self.compute_moments(tilt);
            [mean, variance]
        });
        let (null_moments, fitted_moments) = (self.compute_moments(0.), self.compute_moments(tilt));
        // Log likelihood ratio with a continuity correction of 0.5.
        let log_likelihood_ratio =
            (tilt * self.observed - fitted_moments[0] + null_moments[0] - 0.5 * tilt.abs()).max(0.);
        Some(ContrastFit {
            estimate: tilt,
            standard_error: (design_effect / fitted_moments[2]).sqrt(),
            p_value: erfc((log_likelihood_ratio / design_effect).sqrt()),
            residual: self.observed - null_moments[1],
            variance: null_moments[2] / design_effect,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortcuts_agree_with_the_full_distribution() {
        for (lhs_count, rhs_count, total_count) in
            [(3, 5, 12), (8, 40, 90), (20, 25, 60), (12, 15, 5000), (900, 300, 4000)]
        {
            let table = Margins { total_count, lhs_count, rhs_count };
            for tilt in [-3., -0.4, 0., 1., 4.] {
                let mean = build_moment_function(&[table])(tilt)[0];
                assert!((compute_mean(table, tilt) - mean).abs() < 1e-5 * mean, "{lhs_count} at {tilt}");
                assert!((invert_mean(table, mean, 0.).unwrap() - tilt).abs() < 1e-3, "{lhs_count} at {tilt}");
            }
        }
    }
}
