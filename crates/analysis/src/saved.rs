//! Rules saved by an earlier run, and their mapping to the items and groups of another dataset.

use std::sync::{Arc, OnceLock};

use basketry::internal::{format_name_hint, to_normalized_key, truncate_text};
use basketry::{Change, Error, Items, Labels, Measure, Recommender, Result, Rule, RuleOptions};
use basketry_io::internal::{is_id, normalize_name};
use basketry_io::output::{DataType, Field, Table};
use basketry_io::{AdjustmentSpec, Diagnostic, Input, StoredRules, diagnostic};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// Rules with their saved measures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedRules {
    pub(crate) stored_rules: StoredRules,
    /// Whether the rules are being measured under an adjustment other than their own.
    pub(crate) has_other_adjustment: bool,
    #[serde(skip)]
    pub(crate) recommender: Arc<OnceLock<Recommender>>,
}

impl SavedRules {
    pub(crate) fn new(stored_rules: StoredRules) -> Self {
        Self { stored_rules, has_other_adjustment: false, recommender: Arc::default() }
    }

    /// Extracts the rules of `table`, with the labels of `items`.
    pub(crate) fn from_table(table: Table, items: &Items) -> Result<Self> {
        Ok(Self::new(StoredRules::from_table(&table)?.with_labels(&items.build_label_map())))
    }

    /// Reads rules from a file or a frame with columns `lhs1` … and `rhs`, or with mlxtend's `antecedents`
    /// and `consequents`.
    pub fn read(input: impl Into<Input>) -> Result<Self> {
        StoredRules::read(input).map(Self::new)
    }

    /// The stored rules, with their item names and measures.
    pub fn rules(&self) -> &StoredRules {
        &self.stored_rules
    }

    /// Selects the rules that were saved for the group `label`.
    pub fn select_group(&self, label: &str) -> Result<Self> {
        let groups =
            self.stored_rules.groups.as_ref().ok_or_else(|| {
                Error::usage("⟦group⟧ has no effect here: the rules were saved without groups")
            })?;
        let is_match = Vec::from_iter(
            groups.names.iter().map(|name| to_normalized_key(name) == to_normalized_key(label)),
        );
        let rule_indices = Vec::from_iter(
            (0..groups.codes.len() as u32)
                .filter(|&rule_index| is_match[groups.codes[rule_index as usize] as usize]),
        );
        if rule_indices.is_empty() {
            return Err(Error::data(format!(
                "no saved rule has the {} '{label}'{}",
                groups.title,
                format_name_hint(label, groups.names.iter())
            )));
        }
        Ok(Self::new(StoredRules {
            groups: None,
            path: self.stored_rules.path.clone(),
            ..self.stored_rules.select_rules(&rule_indices)
        }))
    }

    /// Returns an error that names `subject` if the rows are itemsets or bundles.
    pub(crate) fn check_has_rules(&self, subject: &str) -> Result<()> {
        if self.stored_rules.is_itemsets {
            return Err(Error::usage(format!(
                "{subject} requires rules, but these are saved bundles or itemsets"
            )));
        }
        Ok(())
    }

    /// The conditions on antecedent lines: those of `options`, or else the saved ones.
    pub(crate) fn resolve_lhs_where<'a>(&'a self, options: &'a RuleOptions) -> &'a [String] {
        if options.lhs_where.is_empty() { &self.stored_rules.lhs_where } else { &options.lhs_where }
    }

    /// The `saved_` column of each saved measure.
    pub(crate) fn list_saved_fields(&self) -> impl Iterator<Item = Field> {
        let measures = self.stored_rules.measure_values.iter().map(|entry| entry.0);
        measures.map(|measure| Field::new(format!("saved_{measure}"), DataType::Number(measure.kind())))
    }

    pub(crate) fn to_item_names(&self) -> Vec<String> {
        self.stored_rules.items.names().iter().map(str::to_owned).collect()
    }

    pub(crate) fn has_measure(&self, measure: Measure) -> bool {
        self.stored_rules.get_measure_values(measure).is_some()
    }

    /// The adjustment of the saved adjusted lifts, if there are any and it is known. The default columns omit an empty
    /// adjustment, whereas the `columns` option omits any.
    pub(crate) fn get_adjustment(&self) -> Option<&AdjustmentSpec> {
        let default_measures =
            [Measure::Count, Measure::Support, Measure::Lift, Measure::Leverage, Measure::PValue];
        let has_default_columns = default_measures.into_iter().all(|measure| self.has_measure(measure));
        Some(&self.stored_rules.adjustment).filter(|adjustment| {
            self.has_measure(Measure::AdjustedLift) && (has_default_columns || !adjustment.is_empty())
                || self.stored_rules.is_itemsets && self.has_measure(Measure::Excess)
        })
    }

    pub(crate) fn has_groups(&self) -> bool {
        self.stored_rules.groups.is_some()
    }

    /// Whether the leading column is an id with a distinct value in every row, and so not a grouping.
    pub(crate) fn has_row_ids(&self) -> bool {
        (self.stored_rules.groups.as_ref())
            .is_some_and(|groups| groups.names.len() >= groups.codes.len() && is_id(&groups.title))
    }

    /// Compares `current_rule` with the saved rule at `rule_index`. Returns the change and whether it
    /// replicated.
    pub(crate) fn recheck_rule(&self, rule_index: usize, current_rule: Rule) -> Option<(Change, bool)> {
        current_rule.check_replication(|measure| {
            let is_comparable = measure != Measure::AdjustedLift || !self.has_other_adjustment;
            Some(self.stored_rules.get_measure_values(measure).filter(|_| is_comparable)?[rule_index])
        })
    }

    /// Returns a note on the rules' items that are not in `items`, or an error if none of them is.
    pub(crate) fn check_missing_items(&self, items: &Items) -> Result<Option<Diagnostic>> {
        let missing_names =
            Vec::from_iter(self.stored_rules.items.names().iter().filter(|name| items.get(name).is_none()));
        let examples = Vec::from_iter(missing_names.iter().take(3).copied());
        match missing_names.len() {
            0 => Ok(None),
            missing_count if missing_count == self.stored_rules.items.len() => Err(Error::data(format!(
                "none of the saved rules' items, such as '{}', is in this data. Check ⟦item⟧",
                truncate_text(examples[0])
            ))),
            item_count => Ok(Some(diagnostic!(
                "saved_items_missing",
                "The saved rules hold {item_count:item} unknown in this data, such as {examples:?}; no {basket} matches those rules",
                item_count,
                examples
            ))),
        }
    }

    /// Maps each rule to its group code in `groups`, if the rules and the data are grouped by the same
    /// column. A rule whose group is not in `groups` maps to `None`.
    pub(crate) fn map_rule_groups(
        &self,
        groups: Option<&Labels>,
        notes: &mut Vec<Diagnostic>,
    ) -> Result<Option<Vec<Option<u32>>>> {
        let Some(saved_groups) =
            self.stored_rules.groups.as_ref().filter(|saved_groups| !saved_groups.codes.is_empty())
        else {
            return Ok(None);
        };
        let column_name = normalize_name(&saved_groups.title);
        let is_same_column = |groups: &&Labels| {
            ["", "by"].iter().any(|prefix| column_name == prefix.to_string() + &normalize_name(&groups.title))
        };
        let Some(groups) = groups.filter(is_same_column) else {
            if !self.has_row_ids() {
                return Err(Error::usage(format!(
                    "the saved rules are grouped by {0}. Read the baskets with ⟦by={0}⟧, or select one group, such as ⟦group={1}⟧",
                    truncate_text(&saved_groups.title),
                    truncate_text(&saved_groups.names[saved_groups.codes[0] as usize])
                )));
            }
            return Ok(None);
        };
        let codes: HashMap<String, u32> = groups.names.iter().map(to_normalized_key).zip(0..).collect();
        let group_map = Vec::from_iter(
            saved_groups.names.iter().map(|label| codes.get(&to_normalized_key(label)).copied()),
        );
        let rule_groups = Vec::from_iter(saved_groups.codes.iter().map(|&code| group_map[code as usize]));
        match rule_groups.iter().filter(|group| group.is_none()).count() {
            0 => {}
            missing_count if missing_count == rule_groups.len() => {
                return Err(Error::data(format!(
                    "none of the saved rules' groups, such as {} '{}', is in this data. Choose one with ⟦group⟧",
                    saved_groups.title,
                    truncate_text(&saved_groups.names[saved_groups.codes[0] as usize])
                )));
            }
            rule_count => notes.push(diagnostic!(
                "saved_groups_missing",
                "Left out {rule_count:saved rule} whose {column} is not in this data",
                rule_count,
                column = &saved_groups.title
            )),
        }
        Ok(Some(rule_groups))
    }
}
