//! The sampling design of baskets: customers, missing values, survey weights and clusters.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{CsrArray, Item, Labels};

/// The covariates that the significance test adjusts for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Adjustment {
    /// Disables stratification by basket size, which otherwise applies if the sizes vary enough.
    pub should_ignore_size: bool,
    /// Additional stratification variables.
    pub labels: Vec<Labels>,
    /// Variables that scale the expected count instead of dividing the strata.
    pub confounders: Vec<Confounder>,
}

impl Adjustment {
    /// Returns the covariates of `rows`.
    pub(crate) fn select_rows(&self, rows: &[u32]) -> Self {
        let select_codes = |confounder: &Confounder| Confounder {
            title: confounder.title.clone(),
            codes: rows.iter().map(|&row| confounder.codes[row as usize]).collect(),
            ..*confounder
        };
        Self {
            labels: self.labels.iter().map(|labels| labels.select_rows(rows)).collect(),
            confounders: self.confounders.iter().map(select_codes).collect(),
            ..*self
        }
    }
}

/// A variable with many values, such as the week or the store, with which the items' rates vary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confounder {
    /// The name that summaries give it.
    pub title: String,
    /// Each basket's value, as a small rank. Consecutive values with few baskets are pooled.
    pub codes: Vec<u32>,
    /// Whether the values are periods, of which a long history needs fewer than it has.
    pub is_time: bool,
}

/// How the significance test treats the baskets of a customer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UnitKind {
    /// They are one cluster.
    Identified,
    /// The unit is one basket with no customer. All such baskets are a stratum.
    Anonymous,
    /// The account is so large and so unlike the others, as a wholesaler is, that its baskets are not evidence.
    Bulk,
}

/// The customer or sampling unit of each basket, as an integer code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SamplingUnits {
    /// The name of the variable, usually its column name.
    pub title: String,
    pub(crate) codes: Vec<u32>,
    /// The kind of each unit.
    pub(crate) kinds: Vec<UnitKind>,
}

impl SamplingUnits {
    /// Assigns one unit per distinct key in `keys`. Each `None` key gets a separate unit.
    pub fn new<K: std::hash::Hash + Eq>(title: &str, keys: impl IntoIterator<Item = Option<K>>) -> Self {
        let (mut key_codes, mut kinds) = (HashMap::default(), Vec::new());
        let mut add_unit = |kind| {
            kinds.push(kind);
            kinds.len() as u32 - 1
        };
        let encode_key = |key| match key {
            Some(key) => *key_codes.entry(key).or_insert_with(|| add_unit(UnitKind::Identified)),
            None => add_unit(UnitKind::Anonymous),
        };
        let codes = keys.into_iter().map(encode_key).collect();
        Self { title: title.to_owned(), codes, kinds }
    }

    /// Assigns one unit per distinct label. Each basket with an empty label gets a separate unit.
    pub fn from_labels(labels: &Labels) -> Self {
        let to_key = |&code: &u32| (!labels.names[code as usize].is_empty()).then_some(code);
        Self::new(&labels.title, labels.codes.iter().map(to_key))
    }

    /// The number of distinct units.
    pub fn unit_count(&self) -> usize {
        self.kinds.len()
    }

    /// Sets the kind of each unit to that which `get_kind` returns for one of its rows.
    pub fn with_kinds(mut self, get_kind: impl Fn(usize) -> UnitKind) -> Self {
        self.codes.iter().enumerate().for_each(|(row, &code)| self.kinds[code as usize] = get_kind(row));
        self
    }

    /// The kind of the unit of `row`.
    #[inline]
    pub fn get_kind(&self, row: u32) -> UnitKind {
        self.kinds[self.codes[row as usize] as usize]
    }

    pub(crate) fn select_rows(&self, rows: &[u32]) -> Self {
        Self::new(&self.title, rows.iter().map(|&row| Some(self.codes[row as usize])))
            .with_kinds(|index| self.get_kind(rows[index]))
    }
}

/// Column metadata of tabular input, where each basket is a case and each item is `column=value`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TableColumns {
    /// The column index of each item.
    pub item_columns: Vec<u32>,
    /// For each case, the indices of the columns with a missing value.
    pub missing_columns: CsrArray,
    /// Each column that has a reference level, with that item. Its ratios compare with that level alone.
    pub reference_levels: Vec<(u32, Item)>,
    /// The sorted pairs of columns of which one determines the other, each with the lower index first.
    pub dependent_columns: Vec<[u32; 2]>,
}

/// The sampling design that rule statistics account for, in addition to the [`Adjustment`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Design {
    /// The customer of each basket.
    pub customers: Option<SamplingUnits>,
    /// Column metadata, if the baskets are the cases of a table.
    pub table: Option<TableColumns>,
    /// The survey weight of each basket.
    pub weights: Option<Vec<f64>>,
    /// The survey cluster (sampling unit) of each basket.
    pub clusters: Option<SamplingUnits>,
}

impl Design {
    /// Whether intervals and tests are design-based.
    pub fn is_survey(&self) -> bool {
        self.weights.is_some() || self.clusters.is_some()
    }

    /// Whether any case has a missing value.
    pub fn has_missing_values(&self) -> bool {
        self.table.as_ref().is_some_and(|table| !table.missing_columns.values().is_empty())
    }

    /// Whether measures must be recomputed over a subset of the cases or with survey weights, instead of from
    /// the search's counts.
    pub(crate) fn needs_complete_case_analysis(&self) -> bool {
        self.is_survey() || self.has_missing_values() || !self.reference_levels().is_empty()
    }

    pub(crate) fn reference_levels(&self) -> &[(u32, Item)] {
        self.table.as_ref().map_or(&[], |table| &table.reference_levels)
    }

    pub(crate) fn item_column(&self, item: Item) -> Option<u32> {
        self.table.as_ref()?.item_columns.get(item as usize).copied()
    }

    /// Whether an item of `lhs` and an item of `rhs` are values of the same column, and so mutually
    /// exclusive.
    pub(crate) fn has_shared_column(&self, lhs: &[Item], rhs: &[Item]) -> bool {
        let mut columns = lhs.iter().filter_map(|&item| self.item_column(item));
        columns.any(|column| rhs.iter().any(|&item| self.item_column(item) == Some(column)))
    }

    /// The row count of each per-row field that is set.
    pub(crate) fn row_counts(&self) -> impl Iterator<Item = usize> {
        let unit_lengths = self.customers.iter().chain(&self.clusters).map(|units| units.codes.len());
        unit_lengths
            .chain(self.table.iter().map(|table| table.missing_columns.len()))
            .chain(self.weights.iter().map(Vec::len))
    }

    /// Returns the design restricted to `rows` and `used_items`.
    pub(crate) fn select_rows(&self, rows: &[u32], used_items: &[Item]) -> Self {
        Self {
            customers: self.customers.as_ref().map(|units| units.select_rows(rows)),
            clusters: self.clusters.as_ref().map(|units| units.select_rows(rows)),
            weights: self
                .weights
                .as_ref()
                .map(|weights| rows.iter().map(|&row| weights[row as usize]).collect()),
            table: self.table.as_ref().map(|table| TableColumns {
                item_columns: used_items.iter().map(|&item| table.item_columns[item as usize]).collect(),
                missing_columns: rows.iter().map(|&row| &table.missing_columns[row as usize]).collect(),
                reference_levels: (table.reference_levels.iter())
                    .map(|(column, item)| {
                        (*column, used_items.binary_search(item).map_or(Item::MAX, |index| index as Item))
                    })
                    .collect(),
                dependent_columns: table.dependent_columns.clone(),
            }),
        }
    }
}

/// Flags for the optional data of a dataset, which determine the extra columns of its rules.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct DatasetFeatures {
    /// Lines have monetary values.
    pub has_values: bool,
    /// Baskets have customer ids.
    pub has_customers: bool,
    /// Baskets are the cases of a table.
    pub is_table: bool,
    /// At least one case has a missing value.
    pub has_missing_values: bool,
    /// Baskets have survey weights.
    pub is_weighted: bool,
    /// [`Adjustment::labels`] is not empty.
    pub is_adjusted: bool,
}
