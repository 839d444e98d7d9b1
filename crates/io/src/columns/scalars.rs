//! Integers, floats and times as 64-bit scalars, with their dictionary encoding and their text form.

use std::sync::{Arc, OnceLock};

use arrow_array::{Array, Int64Array};
use basketry::Names;
use foldhash::HashMap;
use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Integers below this limit index a code table directly, without being hashed or formatted as text.
pub const SMALL_INTEGER_LIMIT: u64 = 1 << 20;
const SECONDS_PER_DAY: i64 = 86_400;
pub const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// The interpretation of a scalar's 64 bits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ScalarType {
    Integer,
    /// The bits of an `f64` that is neither NaN nor negative zero.
    Float,
    /// Days since 1970-01-01.
    Date,
    /// Time units since the Unix epoch. With a `zone`, the civil time is local to that zone.
    Timestamp {
        units_per_second: i64,
        zone: Option<Arc<str>>,
    },
}

/// A [`ScalarType`] with its time zone resolved, which converts scalars to numbers, datetimes and text.
pub struct ScalarConverter<'a> {
    scalar_type: &'a ScalarType,
    zone: Option<TimeZone>,
}

impl ScalarType {
    /// Returns `None` if the time zone is unknown.
    pub fn to_converter(&self) -> Option<ScalarConverter<'_>> {
        let zone = match self {
            Self::Timestamp { zone: Some(zone), .. } => {
                Some(DateTimeParser::new().parse_time_zone(&**zone).ok()?)
            }
            _ => None,
        };
        Some(ScalarConverter { scalar_type: self, zone })
    }

    pub fn is_temporal(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp { .. })
    }
}

impl ScalarConverter<'_> {
    /// Returns `None` for a time or an infinite float.
    pub fn to_number(&self, scalar: i64) -> Option<f64> {
        match self.scalar_type {
            ScalarType::Integer => Some(scalar as f64),
            ScalarType::Float => Some(f64::from_bits(scalar as u64)).filter(|number| number.is_finite()),
            _ => None,
        }
    }

    /// Returns `None` for a number.
    pub fn to_unix_seconds(&self, scalar: i64) -> Option<i64> {
        match *self.scalar_type {
            ScalarType::Date => scalar.checked_mul(SECONDS_PER_DAY),
            ScalarType::Timestamp { units_per_second, .. } => Some(scalar.div_euclid(units_per_second)),
            _ => None,
        }
    }

    fn get_offset(&self, unix_seconds: i64) -> Option<Offset> {
        Some(self.zone.as_ref()?.to_offset(Timestamp::from_second(unix_seconds).ok()?))
    }

    fn to_local_seconds(&self, scalar: i64) -> Option<i64> {
        let seconds = self.to_unix_seconds(scalar)?;
        Some(seconds + self.get_offset(seconds).map_or(0, |offset| offset.seconds().into()))
    }

    /// Returns the local date as a [`ScalarType::Date`], or `None` for a number.
    pub fn to_day(&self, scalar: i64) -> Option<i64> {
        Some(self.to_local_seconds(scalar)?.div_euclid(SECONDS_PER_DAY))
    }

    /// Returns the local time to the second, or `None` for a number or a time outside the years ±9999.
    pub fn to_datetime(&self, scalar: i64) -> Option<DateTime> {
        EPOCH.checked_add(SignedDuration::from_secs(self.to_local_seconds(scalar)?)).ok()
    }

    /// Calls `callback` with the text form of `scalar`.
    pub fn with_text<T>(&self, scalar: i64, callback: impl FnOnce(&str) -> T) -> T {
        let seconds = match self.scalar_type {
            ScalarType::Integer => return callback(itoa::Buffer::new().format(scalar)),
            ScalarType::Float => return callback(&format_number(f64::from_bits(scalar as u64))),
            _ => self.to_unix_seconds(scalar).unwrap_or(scalar),
        };
        let nanoseconds = match *self.scalar_type {
            ScalarType::Timestamp { units_per_second, .. } => {
                scalar.rem_euclid(units_per_second) * (1_000_000_000 / units_per_second)
            }
            _ => 0,
        };
        let text = match (self.get_offset(seconds), Timestamp::new(seconds, nanoseconds as i32)) {
            (Some(offset), Ok(timestamp)) => timestamp
                .to_zoned_datetime(offset.to_time_zone())
                .strftime("%Y-%m-%d %H:%M:%S%.f%:z")
                .to_string(),
            (None, Ok(timestamp)) if nanoseconds != 0 => {
                timestamp.strftime("%Y-%m-%d %H:%M:%S%.f").to_string()
            }
            _ => format_unix_time(seconds),
        };
        callback(&text)
    }
}

/// Formats Unix time `seconds` as a date, followed by the time unless it is midnight.
pub fn format_unix_time(seconds: i64) -> String {
    let pattern = if seconds % SECONDS_PER_DAY == 0 { "%Y-%m-%d" } else { "%Y-%m-%d %H:%M:%S" };
    EPOCH
        .checked_add(SignedDuration::from_secs(seconds))
        .map_or_else(|_| seconds.to_string(), |time| time.strftime(pattern).to_string())
}

/// Formats `number` as an item name or id: 7.0 becomes `7`, and NaN an empty string.
pub fn format_number<T: Into<f64> + ToString + Copy>(number: T) -> String {
    let mantissa_bits = if size_of::<T>() == 8 { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
    match number.into() {
        value if value.is_nan() => String::new(),
        0. => "0".to_owned(),
        value if value.is_finite() && value.abs() > (1u64 << mantissa_bits) as f64 => {
            format_rounded_number(value)
        }
        _ => number.to_string(),
    }
}

/// Formats a number that has lost its last digits as spreadsheets do, so that it is rejected as an id.
/// It has at least 15 digits, and reads back exactly.
pub fn format_rounded_number(number: f64) -> String {
    let (shortest, padded) = (format!("{number:E}"), format!("{number:.14E}"));
    std::cmp::max_by_key(padded, shortest, String::len).replace('E', "E+")
}

/// The distinct values of a typed column. `None` is null.
#[derive(Debug, Serialize, Deserialize)]
pub struct Scalars {
    pub scalar_type: ScalarType,
    pub values: Vec<Option<i64>>,
    /// Formatted on first use, which most columns never need.
    #[serde(skip)]
    text: OnceLock<Arc<Names>>,
}

impl Scalars {
    pub fn new(scalar_type: ScalarType, values: Vec<Option<i64>>) -> Self {
        Self { scalar_type, values, text: OnceLock::new() }
    }

    pub fn converter(&self) -> ScalarConverter<'_> {
        // Readers reject unknown zones, but an unpickled column can come from a machine with other zones.
        self.scalar_type
            .to_converter()
            .unwrap_or(ScalarConverter { scalar_type: &self.scalar_type, zone: None })
    }

    /// Converts every value, or returns `None` if `convert` rejects one.
    pub fn convert_values<T>(
        &self,
        convert: impl Fn(&ScalarConverter, i64) -> Option<T>,
    ) -> Option<Vec<Option<T>>> {
        let converter = self.converter();
        self.values
            .iter()
            .map(|value| value.map_or(Some(None), |scalar| convert(&converter, scalar).map(Some)))
            .collect()
    }

    pub fn get_or_format_text(&self) -> &Arc<Names> {
        self.text.get_or_init(|| {
            let (converter, mut names) = (self.converter(), Names::default());
            for value in &self.values {
                match *value {
                    Some(scalar) => converter.with_text(scalar, |text| names.push(text)),
                    None => names.push(""),
                }
            }
            names.into()
        })
    }
}

/// Assigns codes to distinct scalars in order of first occurrence.
#[derive(Default)]
pub struct ScalarDictionary {
    values: Vec<Option<i64>>,
    /// While all scalars are small and non-negative: one plus the code of each, indexed by its value, or 0.
    small_codes: Vec<u32>,
    /// Replaces `small_codes` after the first other scalar. It stays empty while the scalars arrive in ascending
    /// order, as the ids and times of a sorted file do, because each is then known to be new.
    codes: HashMap<i64, u32>,
    /// `None` while `small_codes` is in use.
    max_value: Option<i64>,
    null_code: Option<u32>,
}

impl ScalarDictionary {
    #[inline(always)]
    pub fn intern(&mut self, value: Option<i64>) -> u32 {
        let new_code = self.values.len() as u32;
        let code = match value {
            None => *self.null_code.get_or_insert(new_code),
            Some(scalar) if self.max_value.is_none() && (scalar as u64) < SMALL_INTEGER_LIMIT => {
                if scalar as usize >= self.small_codes.len() {
                    self.small_codes.resize((scalar as usize + 1).next_power_of_two(), 0);
                }
                let entry = &mut self.small_codes[scalar as usize];
                *entry = if *entry == 0 { new_code + 1 } else { *entry };
                *entry - 1
            }
            Some(scalar) => match self.codes.get(&scalar) {
                Some(&code) => code,
                None => self.intern_unindexed(scalar),
            },
        };
        if code == new_code {
            self.values.push(value);
        }
        code
    }

    /// Returns the code of a `scalar` that `codes` lacks, which is the next code if it is new.
    fn intern_unindexed(&mut self, scalar: i64) -> u32 {
        let new_code = self.values.len() as u32;
        if self.codes.is_empty() {
            let max_value = self.max_value.or_else(|| self.values.iter().copied().max().flatten());
            self.max_value = max_value.max(Some(scalar));
            if Some(scalar) > max_value {
                return new_code;
            }
            self.codes.extend(self.values.iter().zip(0..).filter_map(|(&value, code)| Some((value?, code))));
        }
        *self.codes.entry(scalar).or_insert(new_code)
    }

    /// Appends the code of each element of `array` to `codes`.
    pub fn encode_array(&mut self, array: &Int64Array, codes: &mut Vec<u32>) {
        const BLOCK_LEN: usize = 256;
        let (mut run_values, mut run_codes, mut run_indices) =
            ([0; BLOCK_LEN], [0; BLOCK_LEN], [0u8; BLOCK_LEN]);
        let (first_row, all_rows) = (codes.len(), array.nulls().is_none().then_some((0, array.len())));
        let valid_ranges = array.nulls().into_iter().flat_map(|nulls| nulls.valid_slices()).chain(all_rows);
        for (start, end) in valid_ranges.chain([(array.len(), array.len())]) {
            if codes.len() < first_row + start {
                codes.resize(first_row + start, self.intern(None));
            }
            // Basket-level columns repeat each value for a run of lines. Runs are found without branching,
            // and each is looked up once.
            for block in array.values()[start..end].chunks(BLOCK_LEN) {
                let (mut previous_value, mut run_index) = (block[0], 0u8);
                for (&value, row_run_index) in block.iter().zip(&mut run_indices) {
                    run_index += u8::from(value != std::mem::replace(&mut previous_value, value));
                    (run_values[usize::from(run_index)], *row_run_index) = (value, run_index);
                }
                for (code, &value) in run_codes.iter_mut().zip(&run_values[..=usize::from(run_index)]) {
                    *code = self.intern(Some(value));
                }
                codes.extend(run_indices[..block.len()].iter().map(|&index| run_codes[usize::from(index)]));
            }
        }
    }

    pub fn into_scalars(self, scalar_type: ScalarType) -> Scalars {
        Scalars::new(scalar_type, self.values)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

        #[test]
        fn codes_are_in_first_occurrence_order(
            mut values in prop::collection::vec(
                prop::option::of(prop_oneof![-3i64..9, (1i64 << 20) - 4..(1 << 20) + 40, Just(i64::MIN)]), 0..700),
            sorted_count in 0usize..200,
            block_size in 1usize..600,
        ) {
            let sorted_count = sorted_count.min(values.len());
            values[..sorted_count].sort();
            let (mut dictionary, mut codes, mut expected) = (ScalarDictionary::default(), Vec::new(), Vec::new());
            values.chunks(block_size).for_each(|block| dictionary.encode_array(&block.iter().collect(), &mut codes));
            for (value, code) in values.iter().zip(codes) {
                if !expected.contains(value) {
                    expected.push(*value);
                }
                prop_assert_eq!(&expected[code as usize], value);
            }
            prop_assert_eq!(dictionary.values, expected);
        }
    }
}
