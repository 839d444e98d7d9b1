//! mlxtend's metrics. Its itemsets have supports but no counts, so these use floating-point arithmetic.

/// Maximum relative rounding error of a value that is exactly at a threshold. For up to a billion baskets, a
/// confidence that is really below a four-decimal threshold differs from it by more than this.
const RELATIVE_TOLERANCE: f64 = 1e-14;

/// The supports of a rule X → Y, and the values that depend on null handling.
#[derive(Clone, Copy)]
pub struct MetricInputs {
    pub support: f64,
    pub lhs_support: f64,
    pub rhs_support: f64,
    pub confidence: f64,
    /// The confidence of Y → X.
    pub converse_confidence: f64,
    pub representativity: f64,
}

pub type Metric = fn(MetricInputs) -> f64;

fn divide_or_zero(numerator: f64, denominator: f64) -> f64 {
    if denominator == 0. { 0. } else { numerator / denominator }
}

pub fn find_metric(name: &str) -> Option<Metric> {
    Some(match name {
        "antecedent support" => |rule| rule.lhs_support,
        "consequent support" => |rule| rule.rhs_support,
        "support" => |rule| rule.support,
        "confidence" => |rule| rule.confidence,
        "lift" => |rule| rule.confidence / rule.rhs_support,
        "representativity" => |rule| rule.representativity,
        "leverage" => |rule| rule.support - rule.lhs_support * rule.rhs_support,
        "conviction" => |rule| {
            if rule.confidence < 1. {
                (1. - rule.rhs_support) / (1. - rule.confidence)
            } else {
                f64::INFINITY
            }
        },
        "zhangs_metric" => |MetricInputs { support, lhs_support, rhs_support, .. }| {
            divide_or_zero(
                support - lhs_support * rhs_support,
                (support * (1. - lhs_support)).max(lhs_support * (rhs_support - support)),
            )
        },
        "jaccard" => |rule| rule.support / (rule.lhs_support + rule.rhs_support - rule.support),
        "certainty" => |rule| divide_or_zero(rule.confidence - rule.rhs_support, 1. - rule.rhs_support),
        "kulczynski" => |rule| (rule.confidence + rule.converse_confidence) / 2.,
        _ => return None,
    })
}

/// Whether `metric` of `rule` is at least `threshold`, within rounding error.
#[inline]
pub fn meets_threshold(metric: Metric, rule: MetricInputs, threshold: f64) -> bool {
    // Metrics that subtract amplify the relative error, so the tolerance is applied to the inputs too.
    let tolerance_factor = 1. + RELATIVE_TOLERANCE;
    let inflated_inputs = MetricInputs {
        support: rule.support * tolerance_factor,
        confidence: rule.confidence * tolerance_factor,
        converse_confidence: rule.converse_confidence * tolerance_factor,
        ..rule
    };
    metric(inflated_inputs) >= threshold - threshold.abs() * f64::EPSILON || metric(rule) >= threshold
}
