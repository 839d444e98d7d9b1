//! Exact decimal thresholds, and their comparison with ratios of counts.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Ratio, Result, format_thousands};

const SUPPORT_FORMAT_HINT: &str =
    "an integer such as 4 is a count of baskets, and 0.2, 20% or 1.0 is a fraction of the baskets";

/// A non-negative decimal or fraction, stored as an exact rational.
///
/// ```
/// let threshold: basketry::Decimal = "0.07".parse()?;
/// assert!(threshold.is_met_by(7, 100));
/// assert_eq!(threshold, "7%".parse()?);
/// # Ok::<(), basketry::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decimal {
    numerator: u128,
    /// For a decimal literal, the smallest power of ten that makes `numerator` an integer.
    denominator: u128,
    /// The bits of the source `f64`, if the value was given as one. Ratios are then rounded to `f64` before
    /// comparison.
    float_bits: Option<u64>,
}

impl Decimal {
    /// Whether `numerator / denominator >= self`.
    #[inline]
    pub fn is_met_by(self, numerator: u64, denominator: u64) -> bool {
        if let Some(float_bits) = self.float_bits {
            return denominator == 0
                || Ratio { numerator: numerator as i64, denominator: denominator as i64 }.to_f64()
                    >= f64::from_bits(float_bits);
        }
        match (u64::try_from(self.numerator), u64::try_from(self.denominator)) {
            (Ok(threshold_numerator), Ok(threshold_denominator)) => {
                u128::from(numerator) * u128::from(threshold_denominator)
                    >= u128::from(threshold_numerator) * u128::from(denominator)
            }
            _ => multiply_wide(self.denominator, numerator) >= multiply_wide(self.numerator, denominator),
        }
    }

    /// Whether the value is 0.
    pub fn is_zero(self) -> bool {
        self.numerator == 0
    }

    /// Whether the value is greater than 1.
    pub fn is_above_one(self) -> bool {
        self.numerator > self.denominator
    }

    /// Converts to the nearest `f64` or an adjacent one.
    pub fn to_f64(self) -> f64 {
        self.float_bits.map_or(self.numerator as f64 / self.denominator as f64, f64::from_bits)
    }
}

/// Returns the 192-bit product as its high 128 bits and low 64 bits.
fn multiply_wide(multiplicand: u128, multiplier: u64) -> (u128, u64) {
    let low_product = u128::from(multiplicand as u64) * u128::from(multiplier);
    ((multiplicand >> 64) * u128::from(multiplier) + (low_product >> 64), low_product as u64)
}

impl FromStr for Decimal {
    type Err = Error;

    /// Parses `0.25`, `.25`, `25%`, `2.5e-1` or `1/4`. The suffix in `0.25f` selects `f64` comparison.
    fn from_str(text: &str) -> Result<Self> {
        let syntax_error =
            || Error::usage(format!("'{text}' is not a number of 0 or more, such as 0.25 or 25%"));
        if let Some((numerator, denominator)) = text.split_once('/') {
            let (numerator, denominator) = numerator
                .trim()
                .parse::<u64>()
                .ok()
                .zip(denominator.trim().parse::<u64>().ok().filter(|&denominator| denominator > 0))
                .ok_or_else(syntax_error)?;
            return Ok(Self {
                numerator: numerator.into(),
                denominator: denominator.into(),
                float_bits: None,
            });
        }
        if let Some((digits, Ok(float))) =
            text.strip_suffix('f').map(|digits| (digits, digits.parse::<f64>()))
        {
            return Ok(Self { float_bits: Some(float.to_bits()), ..digits.parse()? });
        }
        let (number, percent_exponent) =
            text.trim().strip_suffix('%').map_or((text.trim(), 0), |number| (number.trim_end(), 2));
        let (digits, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let (integer_part, fraction_part) = digits.split_once('.').unwrap_or((digits, ""));
        let digits = format!("{integer_part}{fraction_part}");
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(syntax_error());
        }
        let significant_digits = digits.trim_end_matches('0');
        let exponent = i64::from(exponent.parse::<i32>().map_err(|_| syntax_error())?)
            - percent_exponent
            - fraction_part.len() as i64
            + (digits.len() - significant_digits.len()) as i64;
        if significant_digits.is_empty() {
            return Ok(Self { numerator: 0, denominator: 1, float_bits: None });
        }
        let compute_power_of_ten = |exponent: i64| 10u128.checked_pow(u32::try_from(exponent.max(0)).ok()?);
        let build_decimal = || {
            let numerator =
                significant_digits.parse::<u128>().ok()?.checked_mul(compute_power_of_ten(exponent)?)?;
            Some(Self { numerator, denominator: compute_power_of_ten(-exponent)?, float_bits: None })
        };
        build_decimal().ok_or_else(|| Error::usage(format!("'{text}' has more than 38 digits")))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if 10u128.pow(self.denominator.ilog10()) != self.denominator {
            return write!(f, "{}/{}", self.numerator, self.denominator);
        }
        write!(f, "{}", self.numerator / self.denominator)?;
        match self.denominator.ilog10() as usize {
            0 => Ok(()),
            decimal_places => write!(f, ".{:0decimal_places$}", self.numerator % self.denominator),
        }
    }
}

/// The minimum support of an itemset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MinSupport {
    /// An absolute number of baskets.
    Count(u64),
    /// A fraction of all baskets.
    Fraction(Decimal),
}

impl MinSupport {
    pub(crate) fn validate(self) -> Result<()> {
        let reason = match self {
            Self::Count(0) => "cannot be 0".to_owned(),
            Self::Fraction(fraction) if fraction.is_zero() => "cannot be 0".to_owned(),
            Self::Fraction(fraction) if fraction.is_above_one() => {
                format!("as a fraction cannot be above 1, got {fraction}")
            }
            _ => return Ok(()),
        };
        Err(Error::usage(format!("⟦min_support⟧ {reason}: {SUPPORT_FORMAT_HINT}")))
    }

    /// Returns the smallest support count that meets the threshold among `basket_count` baskets. A `Count`
    /// above `basket_count` is an error.
    pub fn to_min_count(self, basket_count: u32) -> Result<u32> {
        self.validate()?;
        match self {
            Self::Count(count) if count > u64::from(basket_count) => Err(Error::data(format!(
                "⟦min_support={count}⟧ exceeds the {} baskets in the input: {SUPPORT_FORMAT_HINT}",
                format_thousands(basket_count.into())
            ))),
            Self::Count(count) => Ok(count as u32),
            Self::Fraction(fraction) => {
                let start_count =
                    ((fraction.to_f64() * f64::from(basket_count)) as u32).saturating_sub(1).max(1);
                Ok((start_count..basket_count)
                    .find(|&count| fraction.is_met_by(count.into(), basket_count.into()))
                    .unwrap_or(basket_count.max(1)))
            }
        }
    }
}

impl FromStr for MinSupport {
    type Err = Error;

    /// Parses an integer such as `4` as a count, and `0.2`, `20%` or `1.0` as a fraction.
    fn from_str(text: &str) -> Result<Self> {
        let support = match (text.trim().parse(), text.parse()) {
            (Ok(count), _) => Self::Count(count),
            (_, Ok(fraction)) => Self::Fraction(fraction),
            _ => {
                return Err(Error::usage(format!("⟦min_support⟧ cannot be '{text}': {SUPPORT_FORMAT_HINT}")));
            }
        };
        support.validate().map(|()| support)
    }
}

impl fmt::Display for MinSupport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Fraction(fraction) if fraction.denominator == 1 => write!(f, "{fraction}.0"),
            Self::Fraction(fraction) => fraction.fmt(f),
        }
    }
}

crate::impl_arg_value!(Decimal, Threshold);
crate::impl_arg_value!(MinSupport, Threshold);
