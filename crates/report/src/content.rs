//! The input to the renderer: a result's table, and what is known about its origin.

use std::collections::HashMap;

use basketry::{Baskets, Companions, DatasetFeatures, Items, Measure, Names, Provenance, Rules};

use crate::table::ReportTable;

/// The input to the report renderer.
pub struct Report<'a> {
    /// The input file names, without their directories.
    pub source: &'a str,
    /// One sentence per parsing or cleaning step. None contains a basket id.
    pub cleaning_notes: &'a [String],
    /// The effective options, one phrase each.
    pub options: &'a [String],
    /// The summary's findings, one sentence each.
    pub findings: &'a [String],
    /// The description of the result.
    pub content: ReportContent<'a>,
    /// The rows to render.
    pub table: ReportTable<'a>,
}

/// The description of a result.
pub struct ReportContent<'a> {
    /// What the rows are.
    pub kind: ResultKind,
    /// The name of the grouping, if the table's first column is the group.
    pub grouped_by: Option<&'a str>,
    /// The groups in display order. An ungrouped result has one, with an empty label.
    pub groups: Vec<Group<'a>>,
    /// The measure that selects the rows of a result that exceeds the page's limit.
    pub ranked_by: Measure,
    /// The baskets, used for the product lookup and the list of conditions.
    pub baskets: Option<&'a Baskets>,
    /// Precomputed companions. If `None`, they are computed from `baskets` when needed.
    pub companions: Option<&'a Companions>,
    /// Flags for the dataset's optional data, such as customers and weights.
    pub features: DatasetFeatures,
}

/// What the rows of a result are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultKind {
    /// Association rules: mined, supplied by the caller or saved.
    Rules,
    /// Ordered pairs of items as rules. Some may have count 0.
    Pairs,
    /// Pairs bought together significantly less often than expected.
    Substitutes,
    /// Sequential rules, from one visit to the next.
    Next,

    /// Frequent itemsets.
    Itemsets,
}

/// A group of baskets that was mined separately.
pub struct Group<'a> {
    /// The value of the group column.
    pub label: &'a str,
    /// The number of baskets, which saved rules do not record.
    pub basket_count: Option<u32>,
    /// The effective parameters of the search.
    pub provenance: Provenance,
    /// The items, for their categories.
    pub items: &'a Items,
}

impl<'a> Group<'a> {
    /// Describes the group that `rules` were mined from.
    pub fn from_rules(label: &'a str, rules: &'a Rules) -> Self {
        Self {
            label,
            basket_count: Some(rules.basket_count()),
            provenance: rules.provenance.clone(),
            items: rules.items(),
        }
    }
}

/// Maps the codes of a group column to indices of [`ReportContent::groups`].
pub struct GroupMap(Vec<usize>);

impl GroupMap {
    /// The group of `code`. A null code is the group with an empty label.
    pub fn get(&self, code: u32) -> usize {
        self.0[(code as usize).min(self.0.len() - 1)]
    }
}

impl ReportContent<'_> {
    /// Builds the map for a group column whose dictionary is `names`.
    pub fn map_group_codes(&self, names: &Names) -> GroupMap {
        let indices: HashMap<&str, usize> = self.groups.iter().map(|group| group.label).zip(0..).collect();
        GroupMap(names.iter().chain([""]).map(|label| indices.get(label).copied().unwrap_or(0)).collect())
    }
}
