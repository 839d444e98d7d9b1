//! Per-rule statistics that are stored in addition to the counts.

use serde::{Deserialize, Serialize};

use crate::measures::compute_fraction;
use crate::{Counts, Measure, MeasureKind};

/// Which fields of [`RuleStatistics`] are computed. Each level includes the previous ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum StatisticsLevel {
    /// The expected count and the adjusted relative risk.
    ExpectedCount,
    /// The customer count and the design effect.
    CustomerCount,
    /// The p-value.
    PValue,
    /// The p-value of the interaction.
    Interaction,
}

impl StatisticsLevel {
    /// Returns the level that `measure` requires, or `None` if it needs no statistics.
    pub fn from_measure(measure: Measure) -> Option<Self> {
        match measure {
            Measure::Excess
            | Measure::ExcessValue
            | Measure::AdjustedLift
            | Measure::AdjustedRelativeRisk => Some(Self::ExpectedCount),
            Measure::Customers | Measure::AdjustedRelativeRiskLow | Measure::AdjustedRelativeRiskHigh => {
                Some(Self::CustomerCount)
            }
            Measure::PValue | Measure::Significant => Some(Self::PValue),
            Measure::InteractionPValue => Some(Self::Interaction),
            _ => None,
        }
    }
}

/// The stratified statistics of one rule.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RuleStatistics {
    pub expected_count: f64,
    /// The Mantel-Haenszel relative risk, and its 95% interval.
    pub adjusted_relative_risk: f64,
    pub risk_ratio_bounds: [f64; 2],
    pub p_value: f64,
    /// For one exposure in a table, the absolute z-score that is equivalent to `p_value`.
    pub z_score: Option<f32>,
    /// Whether the test has several strata, and so does not test the crude ratios.
    pub is_stratified: bool,
    pub interaction_p_value: f64,
    pub customer_count: u32,
    /// The anonymous baskets among `customer_count`.
    pub anonymous_count: u32,
    /// The design effect of clustering by customer.
    pub design_effect: f32,
    pub is_significant: bool,
}

/// A rule's measures over its complete cases (no missing value in its columns), with any survey weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CompleteCaseMeasures {
    pub counts: Counts,
    /// The weighted sums for X ∪ Y, the antecedent X, the consequent Y and all cases.
    pub weighted_sums: [f64; 4],
    /// `counts` and `weighted_sums` over the cases that the ratios compare, which a reference level restricts.
    pub comparison_counts: Counts,
    pub comparison_sums: [f64; 4],
    /// The weighted confidence and the counts of the rule from each single antecedent item.
    pub single_item_rules: Box<[(f64, Counts)]>,
    /// The minimum and maximum confidence over the rule's generalizations, or NaN if not computed.
    pub generalization_confidence_range: [f64; 2],
    /// For a survey, the interval half-widths for logit(confidence), ln(relative risk) and ln(odds ratio).
    pub ci_half_widths: Option<[f64; 3]>,
}

fn compute_weighted(sums: [f64; 4], measure: Measure) -> Option<f64> {
    compute_fraction(sums, measure).map(|(numerator, denominator)| numerator / denominator)
}

impl CompleteCaseMeasures {
    /// The 95% interval of the relative risk or the odds ratio.
    pub fn compute_ratio_interval(&self, ratio: Measure) -> [f64; 2] {
        let half_width = self
            .ci_half_widths
            .map(|half_widths| half_widths[if ratio == Measure::OddsRatio { 2 } else { 1 }]);
        match half_width.zip(compute_weighted(self.comparison_sums, ratio)) {
            Some((half_width, estimate)) if estimate.is_normal() => {
                [-half_width, half_width].map(|log_ratio| estimate * libm::exp(log_ratio))
            }
            _ => self.comparison_counts.compute_ratio_interval(ratio),
        }
    }

    /// Returns the value of `measure`, or `None` if it needs [`RuleStatistics`] or monetary values.
    pub fn get(&self, measure: Measure) -> Option<f64> {
        let confidence = self.weighted_sums[0] / self.weighted_sums[1];
        Some(match (measure, measure.as_interval_bound(), self.ci_half_widths) {
            (_, Some((Measure::Confidence, sign)), Some([ci_half_width, ..]))
                if ci_half_width.is_finite() =>
            {
                1. / (1. + (1. / confidence - 1.) * libm::exp(-sign * ci_half_width))
            }
            (_, Some((Measure::Confidence, _)), _) => self.counts.compute_measure(measure),
            (Measure::RelativeRisk | Measure::OddsRatio, ..) => {
                compute_weighted(self.comparison_sums, measure)?
            }
            (Measure::Improvement, ..) => confidence - self.generalization_confidence_range[1],
            (Measure::Interaction, ..) => {
                self.single_item_rules.iter().all(|item_rule| confidence > item_rule.0).into()
            }
            (Measure::ItemLift(position), ..) => self
                .single_item_rules
                .get(position)
                .map_or(f64::NAN, |item_rule| item_rule.0 * self.weighted_sums[3] / self.weighted_sums[2]),
            _ if measure.kind() == MeasureKind::Integer => self.counts.compute_ratio(measure)?.to_f64(),
            _ => compute_weighted(self.weighted_sums, measure)?,
        })
    }
}
