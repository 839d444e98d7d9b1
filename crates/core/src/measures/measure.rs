//! Interest measures of a rule. Nearly all are exact ratios of the four counts of a 2×2 contingency table.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, format_name_hint};

/// An exact quotient. `x/0` is infinite, and `0/0` is NaN.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    /// The numerator, which carries the sign.
    pub numerator: i64,
    /// The denominator; never negative.
    pub denominator: i64,
}

/// The normal quantile of a two-sided 95% interval.
pub(crate) const Z_95: f64 = 1.959963984540054;

/// Returns the numerator and denominator of `measure`, from the counts or weighted sums of X ∪ Y (`joint`), X
/// (`x`), Y (`y`) and all baskets (`n`). Returns `None` if `measure` is not such a ratio.
#[inline(always)]
pub(crate) fn compute_fraction<T>([joint, x, y, n]: [T; 4], measure: Measure) -> Option<(T, T)>
where
    T: Copy + PartialOrd + From<u8> + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    let (scaled_excess, one) = (joint * n - x * y, T::from(1));
    let max = |a: T, b: T| if a > b { a } else { b };
    Some(match measure {
        Measure::Count => (joint, one),
        Measure::LhsCount => (x, one),
        Measure::RhsCount => (y, one),
        Measure::Cases => (n, one),
        Measure::Support => (joint, n),
        Measure::BaseRate => (y, n),
        Measure::Confidence => (joint, x),
        Measure::ReverseConfidence => (joint, y),
        Measure::Lift => (joint * n, x * y),
        Measure::Leverage => (scaled_excess, n * n),
        Measure::Conviction => (x * (n - y), n * (x - joint)),
        Measure::Jaccard => (joint, x + y - joint),
        Measure::Kulczynski => (joint * (x + y), T::from(2) * x * y),
        Measure::Certainty => (scaled_excess, x * (n - y)),
        Measure::ZhangsMetric => (scaled_excess, max(joint * (n - x), x * (y - joint))),
        Measure::OddsRatio => (joint * (n - x - y + joint), (x - joint) * (y - joint)),
        Measure::RelativeRisk => (joint * (n - x), x * (y - joint)),
        _ => return None,
    })
}

impl Ratio {
    /// Converts with correct rounding, so equal ratios give equal floats and the conversion is monotonic.
    #[inline]
    pub fn to_f64(self) -> f64 {
        let (numerator, denominator) = (self.numerator.unsigned_abs(), self.denominator.unsigned_abs());
        if (numerator | denominator) >> 53 == 0 || numerator == 0 || denominator == 0 {
            return self.numerator as f64 / self.denominator as f64;
        }
        // Compute a quotient of at least 64 bits, with a sticky bit for a non-zero remainder.
        let shift = u128::from(numerator).leading_zeros();
        let (scaled_numerator, denominator) = (u128::from(numerator) << shift, u128::from(denominator));
        let quotient = (scaled_numerator / denominator) | u128::from(scaled_numerator % denominator != 0);
        (quotient as f64 / (1u128 << shift) as f64).copysign(self.numerator as f64)
    }

    /// Compares two finite ratios exactly.
    #[inline]
    pub fn compare(self, other: Self) -> Ordering {
        (i128::from(self.numerator) * i128::from(other.denominator))
            .cmp(&(i128::from(other.numerator) * i128::from(self.denominator)))
    }
}

/// The support counts of a rule X → Y.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// The number of baskets that contain X and Y.
    pub joint: u32,
    /// The number of baskets that contain X.
    pub lhs: u32,
    /// The number of baskets that contain Y.
    pub rhs: u32,
    /// The total number of baskets.
    pub total: u32,
}

impl Counts {
    /// The cells of the 2×2 contingency table: X and Y, only X, only Y, neither.
    pub fn cells(self) -> [u32; 4] {
        [
            self.joint,
            self.lhs - self.joint,
            self.rhs - self.joint,
            self.total + self.joint - self.lhs - self.rhs,
        ]
    }

    /// Returns the exact value of `measure`, or `None` if it is not a ratio of these counts.
    #[inline(always)]
    pub fn compute_ratio(self, measure: Measure) -> Option<Ratio> {
        let (numerator, denominator) =
            compute_fraction([self.joint, self.lhs, self.rhs, self.total].map(i64::from), measure)?;
        Some(Ratio { numerator, denominator })
    }

    /// Returns the value of `measure`, or NaN if it is 0/0 or not a function of these counts.
    #[inline(always)]
    pub fn compute_measure(self, measure: Measure) -> f64 {
        match measure {
            Measure::ConfidenceLow => self.compute_wilson_interval().0,
            Measure::ConfidenceHigh => self.compute_wilson_interval().1,
            _ if let Some((ratio @ (Measure::RelativeRisk | Measure::OddsRatio), sign)) =
                measure.as_interval_bound() =>
            {
                self.compute_ratio_interval(ratio)[usize::from(sign > 0.)]
            }
            _ => self.compute_ratio(measure).map_or(f64::NAN, Ratio::to_f64),
        }
    }

    /// Returns Katz's 95% interval for the relative risk, or Woolf's for the odds ratio. The finite bound of an
    /// infinite or zero ratio is that of the table with 0.5 added to each cell (Haldane, 1956).
    pub(crate) fn compute_ratio_interval(self, ratio: Measure) -> [f64; 2] {
        let estimate = self.compute_ratio(ratio).map_or(f64::NAN, Ratio::to_f64);
        let correction = if estimate.is_normal() { 0. } else { 0.5 };
        // The 2×2 table is [[a, b], [c, d]], with X in the rows and Y in the columns.
        let [a, b, c, d] = self.cells().map(|cell| f64::from(cell) + correction);
        let (corrected_estimate, variance_term) = match ratio {
            Measure::OddsRatio => (a * d / (b * c), 1. / b + 1. / d),
            _ => (a * (c + d) / (c * (a + b)), -1. / (a + b) - 1. / (c + d)),
        };
        let compute_bound = |center: f64, sign: f64| {
            center * libm::exp(sign * Z_95 * (1. / a + 1. / c + variance_term).max(0.).sqrt())
        };
        match estimate {
            f64::INFINITY => [compute_bound(corrected_estimate, -1.), estimate],
            0. => [0., compute_bound(corrected_estimate, 1.)],
            _ => [-1., 1.].map(|sign| compute_bound(estimate, sign)),
        }
    }

    /// Wilson's 95% interval for the confidence.
    pub fn compute_wilson_interval(self) -> (f64, f64) {
        let (successes, trials) = (f64::from(self.joint), f64::from(self.lhs));
        let half_width = Z_95 * (successes * (trials - successes) / trials + Z_95 * Z_95 / 4.).sqrt();
        let compute_bound =
            |half_width: f64| (successes + Z_95 * Z_95 / 2. + half_width) / (trials + Z_95 * Z_95);
        // The bounds are exactly 0 and 1 at the extremes; avoid rounding error there.
        let lower_bound = if successes == 0. && trials > 0. { 0. } else { compute_bound(-half_width) };
        (lower_bound, if successes == trials && trials > 0. { 1. } else { compute_bound(half_width) })
    }
}

/// The value type of a measure, which determines its storage and display format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeasureKind {
    /// A count.
    Integer,
    /// A fraction of all baskets, often small.
    Fraction,
    /// A fraction of a subset of the baskets.
    Rate,
    /// A difference between fractions of all baskets.
    Difference,
    /// A probability, which may be close to 0.
    Probability,
    /// Any other real number.
    Real,
    /// True or false.
    Boolean,
}

macro_rules! measures {
    ($($(#[doc = $doc:literal])* $variant:ident $name:literal $kind:ident,)*) => {
        /// A numeric or boolean output column for a rule X → Y.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Measure {
            $($(#[doc = $doc])* $variant,)*
            /// `lhs1_lift`, `lhs2_lift` …: the lift toward Y of the single antecedent item at this 0-based
            /// position.
            ItemLift(usize),
        }

        impl Measure {
            const NAMED_MEASURES: &[(Self, &str)] = &[$((Self::$variant, $name)),*];
            const NAMES: &[&str] = &[$($name,)* "lhs1_lift …"];

            /// The name and definition of each measure except `ItemLift`, for the reference page.
            #[doc(hidden)]
            pub const DEFINITIONS: &[(&str, &str)] = &[$(($name, concat!($($doc),*).trim_ascii())),*];

            /// The value type of this measure.
            pub fn kind(self) -> MeasureKind {
                match self {
                    $(Self::$variant => MeasureKind::$kind,)*
                    Self::ItemLift(_) => MeasureKind::Real,
                }
            }
        }

        impl fmt::Display for Measure {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => f.write_str($name),)*
                    Self::ItemLift(position) => write!(f, "lhs{}_lift", position + 1),
                }
            }
        }
    };
}

measures! {
    /// The number of baskets that contain X and Y.
    Count "count" Integer,
    /// Count divided by the number of baskets.
    Support "support" Fraction,
    /// Count divided by the number of baskets that contain X.
    Confidence "confidence" Rate,
    /// The confidence of Y → X.
    ReverseConfidence "reverse_confidence" Rate,
    /// Confidence divided by the base rate.
    Lift "lift" Real,
    /// Support minus the expected support under independence.
    Leverage "leverage" Difference,
    /// A possible interaction: X has two or more items, and the lift is strictly greater than that of each single
    /// item.
    Interaction "interaction" Boolean,
    /// Confidence minus the maximum confidence of any proper subset of X, including the empty set.
    Improvement "improvement" Rate,
    /// The number of baskets that contain X.
    LhsCount "lhs_count" Integer,
    /// The number of baskets that contain Y.
    RhsCount "rhs_count" Integer,
    /// The fraction of all baskets that contain Y.
    BaseRate "base_rate" Fraction,
    /// (1 − base rate) / (1 − confidence).
    Conviction "conviction" Real,
    /// Count divided by the number of baskets that contain X or Y.
    Jaccard "jaccard" Real,
    /// The mean of the confidences of X → Y and Y → X.
    Kulczynski "kulczynski" Real,
    /// (confidence − base rate) / (1 − base rate).
    Certainty "certainty" Real,
    /// Zhang's measure, from −1 to 1.
    ZhangsMetric "zhangs_metric" Real,
    /// The odds of Y with X divided by its odds without X.
    OddsRatio "odds_ratio" Real,
    /// The rate of Y with X divided by its rate without X.
    RelativeRisk "relative_risk" Real,
    /// The lower bound of Wilson's 95% interval for the confidence.
    ConfidenceLow "confidence_low" Rate,
    /// The upper bound of Wilson's 95% interval for the confidence.
    ConfidenceHigh "confidence_high" Rate,
    /// Count divided by the expected count under independence within strata, weeks and stores.
    AdjustedLift "adjusted_lift" Real,
    /// The maximum, over the items of X, of the p-value for that item's association with Y given the other
    /// items.
    PValue "p_value" Probability,
    /// The p-value is significant after correction for the number of possible rules.
    Significant "significant" Boolean,
    /// The monetary value of the rule's items, summed over the baskets that contain all of them.
    Value "value" Real,
    /// Count minus that expected count.
    Excess "excess" Real,
    /// Value times excess divided by count.
    ExcessValue "excess_value" Real,
    /// The number of distinct customers with a basket that contains X and Y. Each anonymous basket counts as one.
    Customers "customers" Integer,
    /// The number of cases with no missing value in the rule's columns.
    Cases "cases" Integer,
    /// The lower bound of the 95% interval for the relative risk.
    RelativeRiskLow "relative_risk_low" Real,
    /// The upper bound of the 95% interval for the relative risk.
    RelativeRiskHigh "relative_risk_high" Real,
    /// The lower bound of the 95% interval for the odds ratio.
    OddsRatioLow "odds_ratio_low" Real,
    /// The upper bound of the 95% interval for the odds ratio.
    OddsRatioHigh "odds_ratio_high" Real,
    /// The Mantel-Haenszel relative risk, pooled over strata.
    AdjustedRelativeRisk "adjusted_relative_risk" Real,
    /// The lower bound of the 95% interval for the adjusted relative risk.
    AdjustedRelativeRiskLow "adjusted_relative_risk_low" Real,
    /// The upper bound of the 95% interval for the adjusted relative risk.
    AdjustedRelativeRiskHigh "adjusted_relative_risk_high" Real,
    /// For X of two items, the two-sided p-value of the product term in a logistic regression within strata.
    InteractionPValue "interaction_p_value" Probability,
}

impl Measure {
    /// The first measure columns of a rule table, unless `columns` is set.
    pub const DEFAULT_COLUMNS: [Self; 5] =
        [Self::Count, Self::Support, Self::Confidence, Self::Lift, Self::Leverage];
    /// The measure columns that the significance test adds.
    pub const TEST_COLUMNS: [Self; 3] = [Self::AdjustedLift, Self::PValue, Self::Significant];

    /// The risk ratio and the bounds of its interval.
    pub fn list_risk_columns(is_adjusted: bool) -> [Self; 3] {
        match is_adjusted {
            true => {
                [Self::AdjustedRelativeRisk, Self::AdjustedRelativeRiskLow, Self::AdjustedRelativeRiskHigh]
            }
            false => [Self::RelativeRisk, Self::RelativeRiskLow, Self::RelativeRiskHigh],
        }
    }

    /// If this is an interval bound, returns the estimated measure and a sign: −1 for the lower bound, 1 for
    /// the upper.
    #[inline(always)]
    pub(crate) fn as_interval_bound(self) -> Option<(Self, f64)> {
        Some(match self {
            Self::ConfidenceLow => (Self::Confidence, -1.),
            Self::ConfidenceHigh => (Self::Confidence, 1.),
            Self::RelativeRiskLow => (Self::RelativeRisk, -1.),
            Self::RelativeRiskHigh => (Self::RelativeRisk, 1.),
            Self::OddsRatioLow => (Self::OddsRatio, -1.),
            Self::OddsRatioHigh => (Self::OddsRatio, 1.),
            Self::AdjustedRelativeRiskLow => (Self::AdjustedRelativeRisk, -1.),
            Self::AdjustedRelativeRiskHigh => (Self::AdjustedRelativeRisk, 1.),
            _ => return None,
        })
    }
}

impl FromStr for Measure {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lowercase_name = name.trim().to_ascii_lowercase();
        let parse_position =
            || lowercase_name.strip_circumfix("lhs", "_lift")?.parse::<usize>().ok()?.checked_sub(1);
        let measure =
            Self::NAMED_MEASURES.iter().find(|entry| entry.1 == lowercase_name).map(|entry| entry.0);
        measure.or_else(|| parse_position().map(Self::ItemLift)).ok_or_else(|| {
            let names = Self::NAMED_MEASURES.iter().map(|entry| entry.1);
            let hint = match format_name_hint(name, names.clone()) {
                name_hint if name_hint.is_empty() => {
                    format!("; choose from {}, lhs1_lift …", Vec::from_iter(names).join(", "))
                }
                name_hint => name_hint,
            };
            Error::usage(format!("there is no measure '{name}'{hint}"))
        })
    }
}

/// The sort order of a result. Ties are broken by item names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sort {
    /// By a measure: ascending for a p-value, descending for all others.
    By(Measure),
    /// By the antecedent's names, then the consequent's.
    Lhs,
    /// By the consequent's names, then the antecedent's.
    Rhs,
    /// Search order, which is the fastest and is deterministic.
    None,
}

impl FromStr for Sort {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "lhs" | "lhs1" | "item1" => Ok(Self::Lhs),
            "rhs" | "rhs1" => Ok(Self::Rhs),
            _ => name.parse().map(Self::By),
        }
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::By(measure) => measure.fmt(f),
            Self::Lhs => f.write_str("lhs"),
            Self::Rhs => f.write_str("rhs"),
            Self::None => f.write_str("none"),
        }
    }
}

crate::impl_arg_value!(Measure, List(Measure::NAMES));
crate::impl_arg_value!(Sort, Name);
