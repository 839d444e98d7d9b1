//! The direction of association to search and test for.

use crate::Measure;

crate::keywords! {
    /// Whether the antecedent should raise or lower the probability of the consequent.

    pub enum Direction {
        /// Positive association: the consequent is more likely

        Up "up",
        /// Negative association: the consequent is less likely, as with a protective factor
        Down "down",
        /// Association in either direction
        Both "both",
    }
}

#[expect(clippy::derivable_impls, reason = "keywords! takes no attributes on variants")]
impl Default for Direction {
    fn default() -> Self {
        Self::Up
    }
}

impl Direction {
    /// Maps a `value` of `measure` to a ranking score for this direction. Higher scores rank first.
    pub fn compute_score(self, measure: Measure, value: f64) -> f64 {
        use Measure::*;
        let is_ratio =
            matches!(measure, Lift | AdjustedLift | RelativeRisk | OddsRatio | AdjustedRelativeRisk);
        let is_difference = matches!(measure, Leverage | Excess | ExcessValue);
        match self {
            _ if measure.kind() == crate::MeasureKind::Probability => -value,
            Self::Down if is_ratio || is_difference => -value,
            Self::Both if is_ratio => value.max(1. / value),
            Self::Both if is_difference => value.abs(),
            _ => value,
        }
    }

    /// Evaluates `is_above` for `Up`, `is_below` for `Down`, and their disjunction for `Both`.
    pub(crate) fn is_satisfied_by(
        self,
        is_above: impl FnOnce() -> bool,
        is_below: impl FnOnce() -> bool,
    ) -> bool {
        self != Self::Down && is_above() || self != Self::Up && is_below()
    }
}
