//! Compares a rule on new data with its saved measures.

use statrs::function::beta::beta_reg;

use super::change::{Change, MIN_GROUP_SUPPORT_COUNT};
use super::customers::MIN_CUSTOMERS;
use crate::{Counts, Measure, Rule};

/// One-sided significance level at which new data shows a saved rule's association.
const REPLICATION_ALPHA: f64 = 0.05;
/// A replicated rule retains at least this fraction of the logarithm of its saved lift.
const MIN_RETAINED_LOG_LIFT: f64 = 0.5;
/// Critical z-score for a change from the saved lift (two-sided level 0.01).
const CHANGE_CRITICAL_Z: f64 = 2.576;

impl Rule<'_> {
    /// Returns the change from the saved lift, and whether the rule replicated. The rule must have customer
    /// statistics. Returns `None` if `get_saved_measure` has neither an adjusted lift nor a lift.
    pub fn check_replication(
        self,
        get_saved_measure: impl Fn(Measure) -> Option<f64>,
    ) -> Option<(Change, bool)> {
        let get_defined_measure = |measure| {
            get_saved_measure(measure).filter(|value| !value.is_nan()).map(|value| (measure, value))
        };
        let (measure, saved_lift) =
            get_defined_measure(Measure::AdjustedLift).or_else(|| get_defined_measure(Measure::Lift))?;
        let (Counts { joint, lhs, rhs, .. }, statistics) = (self.counts(), self.statistics()?);
        if statistics.expected_count.is_nan() && lhs > 0 && rhs > 0 {
            return None;
        }
        if lhs == 0 || rhs == 0 {
            return Some((Change::NotSold, false));
        }
        let (count, trial_count, design_effect, is_positive) =
            (f64::from(joint), f64::from(lhs), f64::from(statistics.design_effect), saved_lift >= 1.);
        let rate = (statistics.expected_count / trial_count).clamp(0., 1.);
        let (success_count, rate) =
            if is_positive { (count, rate) } else { (trial_count - count, 1. - rate) };
        let has_enough_customers = !is_positive || statistics.customer_count >= MIN_CUSTOMERS;
        let is_significant = has_enough_customers
            && success_count > 0.
            && beta_reg(
                success_count / design_effect,
                (trial_count - success_count) / design_effect + 1.,
                rate,
            ) <= REPLICATION_ALPHA;

        // The support count that `saved_lift` predicts. `saved_variance` accounts for the sampling error of
        // the saved value.
        let unadjusted_expected = if joint > 0 {
            count / self.get(Measure::Lift)
        } else {
            trial_count * self.get(Measure::BaseRate)
        };
        let predicted_count = saved_lift
            * if measure == Measure::Lift { unadjusted_expected } else { statistics.expected_count };
        let saved_variance = get_defined_measure(Measure::Count).map_or(0., |(_, count)| {
            get_defined_measure(Measure::Customers)
                .map_or(design_effect, |(_, customer_count)| design_effect.max(count / customer_count))
                / (count + 0.5)
        });
        let standard_error =
            (design_effect / (count.midpoint(predicted_count) + 0.5) + saved_variance).sqrt();
        let z_score = libm::log((count + 0.5) / (predicted_count + 0.5)) / standard_error
            * if is_positive { 1. } else { -1. };
        let change = match z_score {
            _ if z_score < -CHANGE_CRITICAL_Z => Change::Weaker,
            _ if !is_significant && count.max(predicted_count) < MIN_GROUP_SUPPORT_COUNT * design_effect
                || !has_enough_customers =>
            {
                Change::TooFew
            }
            CHANGE_CRITICAL_Z.. => Change::Stronger,
            _ => Change::Same,
        };
        let retained_fraction = libm::log(self.get(measure)) / libm::log(saved_lift);
        Some((
            change,
            is_significant && (retained_fraction >= MIN_RETAINED_LOG_LIFT || retained_fraction.is_nan()),
        ))
    }
}
