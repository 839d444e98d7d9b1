//! The confidence intervals of a rule's ratios, reconciled with its p-value.

use libm::{exp, log};

use super::Rule;
use crate::Measure;
use crate::measures::Z_95;

/// The distance on the log scale from the finite bound of an infinite or zero ratio to its nominal estimate.
const NOMINAL_HALF_WIDTH: f64 = Z_95 * std::f64::consts::SQRT_2;

impl Rule<'_> {
    /// The 95% interval of a risk ratio or odds ratio from its standard error.
    fn compute_wald_interval(self, ratio: Measure) -> [f64; 2] {
        match self.complete_case_measures() {
            _ if ratio == Measure::AdjustedRelativeRisk => {
                self.rules.statistics[self.rule_index].risk_ratio_bounds
            }
            Some(measures) => measures.compute_ratio_interval(ratio),
            None => self.counts().compute_ratio_interval(ratio),
        }
    }

    /// Returns the interval of `ratio`. If that and the test of the same comparison disagree on whether 1 is
    /// excluded, it is replaced by Miettinen's test-based interval (1976), since the test is the more accurate.
    pub(super) fn compute_ratio_interval(self, ratio: Measure) -> [f64; 2] {
        let bounds @ [low, high] = self.compute_wald_interval(ratio);
        let z_score = (self.rules.statistics.get(self.rule_index))
            .filter(|statistics| ratio == Measure::AdjustedRelativeRisk || !statistics.is_stratified)
            .and_then(|statistics| statistics.z_score)
            .map(f64::from);
        let Some(z_score) = z_score.filter(|&z_score| (low > 1. || high < 1.) != (z_score > Z_95)) else {
            return bounds;
        };
        let revise_bound = |center: f64, sign: f64| exp(center + sign * Z_95 * center.abs() / z_score);
        match self.get(ratio) {
            f64::INFINITY => [revise_bound((log(low) + NOMINAL_HALF_WIDTH).max(0.1), -1.), high],
            0. => [low, revise_bound((log(high) - NOMINAL_HALF_WIDTH).min(-0.1), 1.)],
            estimate => [-1., 1.].map(|sign| revise_bound(log(estimate), sign)),
        }
    }
}
