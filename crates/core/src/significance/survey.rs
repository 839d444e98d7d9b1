//! Design-based intervals and tests, by Taylor linearisation over sampling units drawn with replacement.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::complete_cases::CaseSplit;
use super::pooled::{MantelHaenszel, TableCells};
use super::strata::Strata;
use crate::measures::Z_95;

/// With fewer sampling units, normal intervals are too narrow and the t quantile is used.
const MIN_UNITS_FOR_NORMAL_QUANTILE: usize = 25;

/// The variance of a statistic, from the sum of its influences in each sampling unit.
pub fn compute_cluster_variance(sums: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
    let unit_count = sums.len() as f64;
    let mean = sums.clone().sum::<f64>() / unit_count;
    sums.map(|sum| (sum - mean) * (sum - mean)).sum::<f64>() * unit_count / (unit_count - 1.)
}

pub struct SurveyEstimator<'a> {
    strata: &'a Strata<'a>,
    /// The sampling unit of each row, or `None` if each row is a unit.
    row_units: Option<&'a [u32]>,
    unit_count: usize,
    /// `None` if there is only one unit, which leaves no degrees of freedom.
    t_distribution: Option<StudentsT>,
    quantile: f64,
}

impl<'a> SurveyEstimator<'a> {
    pub fn new(strata: &'a Strata<'a>) -> Option<Self> {
        let design = strata.baskets.design();
        let clusters = design.clusters.as_ref().or(design.customers.as_ref());
        let unit_count = clusters.map_or(strata.baskets.rows().len(), |clusters| clusters.unit_count());
        let t_distribution = StudentsT::new(0., 1., unit_count as f64 - 1.).ok();
        design.is_survey().then(|| Self {
            strata,
            row_units: clusters.map(|clusters| &clusters.codes[..]),
            unit_count,
            quantile: t_distribution.map_or(f64::NAN, |t_distribution| {
                if unit_count < MIN_UNITS_FOR_NORMAL_QUANTILE {
                    t_distribution.inverse_cdf(0.975)
                } else {
                    Z_95
                }
            }),
            t_distribution,
        })
    }

    /// Estimates the variances of `N` statistics. `get_gradient(stratum, cell_index)` returns their partial
    /// derivatives.
    fn estimate_variances<const N: usize>(
        &self,
        split: &CaseSplit,
        get_gradient: impl Fn(usize, usize) -> [f64; N],
    ) -> [f64; N] {
        let mut sums = vec![[0.; N]; self.unit_count];
        split.for_each_case(self.strata, |row, stratum, cell_index| {
            let (unit, weight) = (
                self.row_units.map_or(row, |row_units| row_units[row as usize]),
                self.strata.baskets.effective_weight(row),
            );
            let gradient = get_gradient(stratum, cell_index).into_iter().filter(|_| weight > 0.);
            sums[unit as usize]
                .iter_mut()
                .zip(gradient)
                .for_each(|(sum, derivative)| *sum += weight * derivative);
        });
        std::array::from_fn(|index| compute_cluster_variance(sums.iter().map(|sum| sum[index])))
    }

    /// Returns `None` if there are no degrees of freedom.
    pub fn compute_two_sided_p_value(&self, t_statistic: f64) -> Option<f64> {
        Some(2. * self.t_distribution?.sf(t_statistic))
    }

    /// Confidence interval half-widths for the logit of the risk, the log relative risk and the log odds
    /// ratio. `a` to `d` are the [`TableCells`].
    pub fn compute_ci_half_widths(
        &self,
        split: &CaseSplit,
        [joint_weight, lhs_weight, rhs_weight, total_weight]: [f64; 4],
    ) -> [f64; 3] {
        let [a, b, c, d] = [
            joint_weight,
            lhs_weight - joint_weight,
            rhs_weight - joint_weight,
            total_weight + joint_weight - lhs_weight - rhs_weight,
        ];
        let gradients = [
            [1. / a, 1. / a - 1. / lhs_weight, 1. / a],
            [-1. / b, -1. / lhs_weight, -1. / b],
            [0., 1. / (c + d) - 1. / c, -1. / c],
            [0., 1. / (c + d), 1. / d],
        ];
        // An estimate of 0 or infinity has no interval on the log scale.
        let is_defined = [a > 0. && b > 0., a > 0. && c > 0., a > 0. && b > 0. && c > 0. && d > 0.];
        let variances = self.estimate_variances(split, |_, cell_index| gradients[cell_index]);
        std::array::from_fn(|index| {
            if is_defined[index] { self.quantile * variances[index].sqrt() } else { f64::NAN }
        })
    }

    /// Confidence interval half-width for the log of the adjusted relative risk.
    pub fn compute_adjusted_ci_half_width(
        &self,
        split: &CaseSplit,
        cells: &[TableCells],
        estimator: &MantelHaenszel,
    ) -> f64 {
        let gradients = Vec::from_iter(cells.iter().map(|&cells| estimator.compute_gradient(cells)));
        self.quantile
            * self.estimate_variances(split, |stratum, cell_index| [gradients[stratum][cell_index]])[0].sqrt()
    }

    /// Returns the upper and lower tail probabilities of the score statistic. The between-unit variance is
    /// bounded below by the permutation variance, because a rare outcome can make it too small. Returns `None`
    /// if the statistic has no variance.
    pub fn compute_tail_probabilities(&self, split: &CaseSplit) -> Option<[f64; 2]> {
        let cells = split.compute_cells(self.strata);
        let means =
            Vec::from_iter(cells.iter().map(|&[a, b, c, d]| [a + b, a + c].map(|sum| sum / (a + b + c + d))));
        let compute_deviations = |stratum: usize, cell_index: usize| {
            [
                f64::from(cell_index < 2) - means[stratum][0],
                f64::from(cell_index.is_multiple_of(2)) - means[stratum][1],
            ]
        };
        let (mut score, mut lhs_sum_of_squares, mut permutation_variances) = (0., 0., [0., 0.]);
        split.for_each_case(self.strata, |row, stratum, cell_index| {
            let (baskets, [lhs_deviation, rhs_deviation], [lhs_mean, rhs_mean]) =
                (self.strata.baskets, compute_deviations(stratum, cell_index), means[stratum]);
            let weight = baskets.effective_weight(row);
            if weight > 0. {
                let squared_weight = weight * weight / f64::from(baskets.weight(row));
                score += weight * lhs_deviation * rhs_deviation;
                lhs_sum_of_squares += weight * lhs_deviation * lhs_deviation;
                permutation_variances[0] +=
                    squared_weight * rhs_deviation * rhs_deviation * lhs_mean * (1. - lhs_mean);
                permutation_variances[1] +=
                    squared_weight * lhs_deviation * lhs_deviation * rhs_mean * (1. - rhs_mean);
            }
        });
        // Use the residuals of the within-stratum regression, so that a true effect does not inflate the
        // variance.
        let compute_residual = |[lhs_deviation, rhs_deviation]: [f64; 2]| {
            lhs_deviation * (rhs_deviation - lhs_deviation * score / lhs_sum_of_squares)
        };
        let [design_variance] = self.estimate_variances(split, |stratum, cell_index| {
            [compute_residual(compute_deviations(stratum, cell_index))]
        });
        let t_statistic =
            score / design_variance.max(permutation_variances[0].min(permutation_variances[1])).sqrt();
        self.t_distribution
            .filter(|_| t_statistic.is_finite())
            .map(|t_distribution| [t_distribution.sf(t_statistic), t_distribution.cdf(t_statistic)])
    }
}
