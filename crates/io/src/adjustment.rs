//! The columns that a result was adjusted for, in the form that is saved with its rules.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::values::names::normalize_name;

/// The name of the column of saved rules that records their adjustment.
pub const ADJUSTMENT_COLUMN: &str = "adjusted_for";

/// The adjustment beyond basket size and customers. Its text form is `time=COL; store=COL; adjust_for=EXPR`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AdjustmentSpec {
    /// The column of times.
    pub time: Option<String>,
    /// The column of stores.
    pub store: Option<String>,
    /// The values of the `adjust_for` option.
    pub adjust_for: Vec<String>,
}

impl AdjustmentSpec {
    /// Parses the text form. An unknown entry is kept as a covariate that no data has.
    pub fn from_text(text: &str) -> Self {
        let mut spec = Self::default();
        for entry in text.split("; ").filter(|entry| !entry.trim().is_empty()) {
            match entry.split_once('=') {
                Some(("time", column)) => spec.time = Some(column.to_owned()),
                Some(("store", column)) => spec.store = Some(column.to_owned()),
                _ => spec.adjust_for.push(entry.trim_prefix("adjust_for=").to_owned()),
            }
        }
        spec
    }

    /// Whether there is nothing to record.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether figures under the two adjustments are comparable. The time and the store may have other names.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let build_key = |spec: &Self| {
            let covariates = std::collections::BTreeSet::from_iter(
                spec.adjust_for.iter().map(|expression| normalize_name(expression)),
            );
            (spec.time.is_some(), spec.store.is_some(), covariates)
        };
        build_key(self) == build_key(other)
    }
}

impl fmt::Display for AdjustmentSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = [
            ("time", self.time.as_slice()),
            ("store", self.store.as_slice()),
            ("adjust_for", &self.adjust_for),
        ];
        let entries = options
            .iter()
            .flat_map(|(name, values)| values.iter().map(move |value| format!("{name}={value}")));
        f.write_str(&Vec::from_iter(entries).join("; "))
    }
}
