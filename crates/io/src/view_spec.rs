//! Everything that determines which baskets are built from a loaded table.

use serde::{Deserialize, Serialize};

use crate::{AdjustmentSpec, Condition, ReadOptions};

/// What a query needs from the input, beyond the baskets that the read options describe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Requirements {
    /// Sorted item names of the form `COL=VALUE`. `category=beer` adds a category item, `injury=yes` implies
    /// the table layout, and `age=41 to 53` fixes that bin.
    pub(crate) items: Vec<String>,
    /// Product attributes. All attributes of a catalogue are always read.
    pub(crate) attributes: Vec<String>,
    /// Whether to infer the time column if the `time` option is unset.
    pub(crate) needs_time: bool,
    /// Whether an inferred time column that cannot be parsed is skipped, instead of being an error.
    pub(crate) is_time_optional: bool,
    /// The conditions that a line must satisfy to be in an antecedent.
    pub(crate) lhs_conditions: Vec<Condition>,
    /// The adjustment of the saved rules that are measured. It applies unless an option sets another.
    pub(crate) saved_adjustment: Option<AdjustmentSpec>,
}

impl Requirements {
    /// Adds the `names` of items that the query mentions.
    pub fn with_items(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = names.into_iter().filter(|name| name.as_ref().contains('='));
        self.items.extend(names.map(|name| name.as_ref().to_owned()));
        self.items.sort_unstable();
        self.items.dedup();
        self
    }

    /// Adds product attributes.
    pub fn with_attributes<'a>(mut self, titles: impl IntoIterator<Item = &'a String>) -> Self {
        self.attributes.extend(titles.into_iter().cloned());
        self
    }

    /// Adjusts the test as saved rules were, unless an option sets another adjustment.
    pub fn with_adjustment(self, saved_adjustment: Option<&AdjustmentSpec>) -> Self {
        Self { saved_adjustment: saved_adjustment.cloned(), ..self }
    }

    /// Adds each basket's time.
    pub fn with_time(self) -> Self {
        Self { needs_time: true, ..self }
    }

    /// Adds each basket's time, if the input has one.
    pub fn with_optional_time(self) -> Self {
        Self { is_time_optional: true, ..self.with_time() }
    }

    /// Restricts antecedent items to the lines that satisfy the conditions in `expressions`.
    pub fn with_lhs_conditions(self, expressions: &[String]) -> basketry::Result<Self> {
        let conditions =
            expressions.iter().map(|expression| Condition::parse_option(expression, "lhs_where"));
        Ok(Self { lhs_conditions: conditions.collect::<basketry::Result<_>>()?, ..self })
    }

    /// Iterates over the `(COL, VALUE)` of each item.
    pub(crate) fn iter_item_parts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.items.iter().filter_map(|item| item.split_once('='))
    }
}

/// The specification of a view. Equal specifications give equal baskets, so it is the key of the view cache.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ViewSpec {
    /// The filters, joins, level, grouping and column roles.
    pub options: ReadOptions,
    /// What the query adds.
    pub requirements: Requirements,
}

impl ViewSpec {
    /// The product attributes named by `level`, `label` and the requirements.
    pub(crate) fn iter_explicit_attributes(&self) -> impl Iterator<Item = &str> {
        self.options
            .level
            .iter()
            .chain(&self.options.label)
            .chain(&self.requirements.attributes)
            .map(String::as_str)
    }

    /// The explicit attributes, plus the prefix of each required item of the form `category=beer`.
    pub(crate) fn iter_candidate_attributes(&self) -> impl Iterator<Item = &str> {
        self.iter_explicit_attributes().chain(self.requirements.iter_item_parts().map(|(title, _)| title))
    }
}
