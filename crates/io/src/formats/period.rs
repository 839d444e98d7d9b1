//! Formats pandas' periods, which Arrow stores as the number of periods since 1970.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::Field;

use crate::columns::format_unix_time;

const DAY: i64 = 86_400;

#[derive(Clone, Copy)]
pub enum PeriodUnit {
    Year,
    Quarter,
    Month,
    /// With the first day of week 0, in days since 1970.
    Week(i64),
    Seconds(i64),
}

impl PeriodUnit {
    /// Returns `None` unless `field` has periods of a known frequency.
    pub fn from_field(field: &Field) -> Option<Self> {
        field.extension_type_name().filter(|&name| name == "pandas.period")?;
        let metadata: serde_json::Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
        let frequency = metadata["freq"].as_str()?;
        Some(match frequency.split_once('-').unwrap_or((frequency, "")) {
            ("Y" | "A", _) => Self::Year,
            ("Q", _) => Self::Quarter,
            ("M", _) => Self::Month,
            ("W", last_day) => {
                // Week 1 ends on the first such day from 1970-01-04, a Sunday.
                let days = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
                    .iter()
                    .position(|&day| day == last_day)?;
                Self::Week(days as i64 - 10)
            }
            ("D", _) => Self::Seconds(DAY),
            ("h" | "H", _) => Self::Seconds(3600),
            ("min" | "T", _) => Self::Seconds(60),
            ("s" | "S", _) => Self::Seconds(1),
            _ => return None,
        })
    }

    /// Formats each period as pandas does.
    pub fn format_array(self, array: ArrayRef) -> ArrayRef {
        let format_ordinal = |ordinal: i64| match self {
            Self::Year => ordinal.saturating_add(1970).to_string(),
            Self::Quarter => format!("{}Q{}", 1970 + ordinal.div_euclid(4), ordinal.rem_euclid(4) + 1),
            Self::Month => format!("{}-{:02}", 1970 + ordinal.div_euclid(12), ordinal.rem_euclid(12) + 1),
            Self::Week(origin) => [0, 6]
                .map(|day| {
                    format_unix_time(ordinal.saturating_mul(7 * DAY).saturating_add((origin + day) * DAY))
                })
                .join("/"),
            Self::Seconds(length) => format_unix_time(ordinal.saturating_mul(length)),
        };
        match array.as_primitive_opt::<Int64Type>() {
            Some(ordinals) => {
                Arc::new(StringArray::from_iter(ordinals.iter().map(|ordinal| ordinal.map(format_ordinal))))
            }
            None => array,
        }
    }
}
