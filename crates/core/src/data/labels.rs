//! Dictionary-encoded categorical variables.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Names;

/// A dictionary-encoded categorical variable over baskets (such as the store) or items (such as the
/// category).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Labels {
    /// The name of the variable, usually its column name.
    pub title: String,
    /// The distinct labels.
    pub names: Arc<Names>,
    /// The label of each basket or item, as an index into `names`.
    pub codes: Vec<u32>,
}

impl Labels {
    /// The label at `index`, or `None` if it is out of bounds.
    pub fn get(&self, index: u32) -> Option<&str> {
        self.codes.get(index as usize).map(|&code| &self.names[code as usize])
    }

    /// Returns the labels at the indices `rows`.
    pub fn select_rows(&self, rows: &[u32]) -> Self {
        let codes = rows.iter().map(|&row| self.codes[row as usize]).collect();
        Self { title: self.title.clone(), names: self.names.clone(), codes }
    }
}
