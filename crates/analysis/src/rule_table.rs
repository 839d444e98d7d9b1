//! Rules as a table: one column per item position, followed by the measures.

use std::sync::Arc;

use basketry::internal::{CHUNK_ROWS, NO_ITEM, RuleColumns, select_across_scopes};
use basketry::{
    Change, DatasetFeatures, Measure, MeasureKind, Pairs, Result, Rule, RuleOptions, Rules, Sort,
};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{AdjustmentSpec, Diagnostic, diagnostic};
use basketry_report::{Group, ReportContent, ResultKind};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::columns::{
    build_adjustment_field, build_grouped_table, build_keyword_field, build_lhs_where_field,
    build_measure_field, build_rule_fields, build_shared_dictionary,
};
use crate::groups::Grouped;
use crate::rule_families::classify_rules;
use crate::saved::SavedRules;
use crate::summary::describe_replication;
use crate::tabular::TabularResult;

/// A preview chooses among this many of the best rules.
const MAX_PREVIEW_CANDIDATES: usize = 5000;

/// The sorted association rules of each group.
#[derive(Clone, Serialize, Deserialize)]
pub struct RuleTable {
    pub(crate) rules: Arc<Grouped<Rules>>,
    pub(crate) options: Arc<RuleOptions>,
    pub(crate) features: DatasetFeatures,
    /// What the adjusted measures were adjusted for.
    pub(crate) adjustment: AdjustmentSpec,
    /// The pair selection, if the rules come from the `pairs` command.
    pub(crate) pair_selection: Option<Pairs>,
    /// The saved version of each group's rules. Empty unless saved rules were measured.
    pub(crate) saved_rules: Vec<SavedRules>,
    /// For sequential rules, the median lag between visits of each group's rules.
    pub(crate) median_lags: Option<Arc<Vec<Vec<f64>>>>,
    /// Used by the report's basket lookup. Not serialized, so that pickles contain no transaction data.
    #[serde(skip)]
    pub(crate) baskets: Option<Arc<basketry::Baskets>>,
}

impl TabularResult for RuleTable {
    fn row_count(&self) -> usize {
        self.rules.sum_counts(Rules::len)
    }

    fn title(&self) -> &'static str {
        "rules"
    }

    fn to_table(&self) -> Table {
        let max_lengths = self.compute_max_lengths();
        self.build_table(max_lengths, self.select_measures(max_lengths))
    }

    fn select_rules(&self, row_indices: &[usize]) -> Option<Vec<Rule<'_>>> {
        let group_starts = self.list_group_starts();
        let get_rule = |&row_index: &usize| {
            let group_index = group_starts.partition_point(|&start| start <= row_index) - 1;
            self.rules.entries[group_index].result.get(row_index - group_starts[group_index])
        };
        Some(row_indices.iter().map(get_rule).collect())
    }

    /// Puts the rules that are shown as significant first. Of a shortlist, shows one rule for each pair of converses and
    /// for each family of variants, and keeps room for rules across families and categories.
    fn select_preview_rows(&self, max_rows: usize) -> Vec<usize> {
        let iter_rules = |is_significant: bool| {
            let rules = self.rules.results().enumerate();
            let rules =
                rules.flat_map(|(group_index, rules)| rules.iter().map(move |rule| (group_index, rule)));
            rules.enumerate().filter(move |(_, (_, rule))| self.is_shown_significant(*rule) == is_significant)
        };
        let significant_rules = self.options.should_test().then(|| iter_rules(true)).into_iter().flatten();
        let ranked_rules = significant_rules.chain(iter_rules(false));
        if !self.options.is_shortlist() || self.median_lags.is_some() {
            return ranked_rules.take(max_rows).map(|row| row.0).collect();
        }
        let ranked_rules = Vec::from_iter(ranked_rules.take(max_rows.max(MAX_PREVIEW_CANDIDATES)));
        let mut classes = HashMap::default();
        let group_starts = self.list_group_starts();
        let (mut rows, mut row_positions) = (Vec::<(usize, Rule, _)>::new(), HashMap::default());
        for (row_index, (group_index, rule)) in ranked_rules {
            let group_classes = classes
                .entry(group_index)
                .or_insert_with(|| classify_rules(&self.rules.entries[group_index].result));
            let (families, scope) = &group_classes[row_index - group_starts[group_index]];
            let sides = [rule.lhs().min(rule.rhs()), rule.lhs().max(rule.rhs())];
            let position =
                *row_positions.entry((group_index, families.clone().ok_or(sides))).or_insert(rows.len());
            match rows.get_mut(position) {
                None => rows.push((row_index, rule, *scope)),
                // Of a rule and its converse, keep the one with higher confidence, at the position of the first.
                Some((shown_index, shown_rule, _))
                    if (shown_rule.lhs(), shown_rule.rhs()) == (rule.rhs(), rule.lhs())
                        && rule.get(Measure::Confidence) > shown_rule.get(Measure::Confidence)
                        && rule.is_significant() == shown_rule.is_significant() =>
                {
                    (*shown_index, *shown_rule) = (row_index, rule)
                }
                Some(_) => {}
            }
        }
        let scopes = Vec::from_iter(rows.iter().map(|row| (row.2, self.is_shown_significant(row.1))));
        select_across_scopes(&scopes, max_rows).into_iter().map(|position| rows[position].0).collect()
    }

    fn list_preview_columns(&self) -> Option<Vec<String>> {
        let measures = self.add_rechecked_measure(self.options.select_terminal_measures(self.features));
        let saved_measures =
            self.saved_rules.iter().take(1).flat_map(|rules| rules.stored_rules.measure_values.iter());
        let saved_names = saved_measures
            .filter(|column| matches!(column.0, Measure::Confidence | Measure::Lift | Measure::AdjustedLift))
            .map(|(measure, _)| format!("saved_{measure}"));
        let recheck_names = ["held", "change"].into_iter().filter(|_| !self.saved_rules.is_empty());
        let other_names =
            recheck_names.chain(self.median_lags.iter().map(|_| "median_days")).map(str::to_owned);
        Some(measures.iter().map(Measure::to_string).chain(saved_names).chain(other_names).collect())
    }

    fn to_report_content(&self) -> Option<ReportContent<'_>> {
        Some(ReportContent {
            kind: match self.pair_selection {
                None if self.median_lags.is_some() => ResultKind::Next,
                None => ResultKind::Rules,
                Some(Pairs::Substitutes) => ResultKind::Substitutes,
                Some(_) => ResultKind::Pairs,
            },
            grouped_by: self.rules.column_name.as_deref(),
            groups: self.groups().into_iter().map(|(label, rules)| Group::from_rules(label, rules)).collect(),
            ranked_by: match self.options.sort() {
                Sort::By(measure) if basketry_report::DISPLAYED_MEASURES.contains(&measure) => measure,
                _ => Measure::Leverage,
            },
            baskets: self.baskets.as_deref(),
            companions: None,
            features: self.features,
        })
    }
}

impl RuleTable {
    pub(crate) fn new(rules: Grouped<Rules>, options: &RuleOptions, features: DatasetFeatures) -> Self {
        Self {
            rules: Arc::new(rules),
            options: options.clone().into(),
            features,
            adjustment: AdjustmentSpec::default(),
            pair_selection: None,
            saved_rules: Vec::new(),
            median_lags: None,
            baskets: None,
        }
    }

    /// Iterates over the rules of all groups.
    pub fn iter(&self) -> impl Iterator<Item = Rule<'_>> {
        self.rules.results().flat_map(Rules::iter)
    }

    /// Each group's label and rules. Ungrouped data has one entry with an empty label.
    pub fn groups(&self) -> Vec<(&str, &Rules)> {
        self.rules.to_labelled_results()
    }

    /// Converts to [`SavedRules`], for measuring on other data or for recommending.
    pub fn to_saved(&self) -> Result<SavedRules> {
        self.save_rows(None)
    }

    /// Converts the rules at `row_indices`, or all rules, to [`SavedRules`].
    pub(crate) fn save_rows(&self, row_indices: Option<&[usize]>) -> Result<SavedRules> {
        let (base_table, max_lengths) =
            (Self { saved_rules: Vec::new(), ..self.clone() }, self.compute_max_lengths());
        let test_measures = (self.select_measures(max_lengths).into_iter())
            .filter(|measure| matches!(measure, Measure::AdjustedLift | Measure::Customers));
        let mut table = base_table
            .build_table(max_lengths, Measure::DEFAULT_COLUMNS.into_iter().chain(test_measures).collect());
        if let Some(row_indices) = row_indices {
            table = table.select_rows(row_indices);
        }
        let mut saved_rules = SavedRules::from_table(table, &self.rules.items)?;
        saved_rules.stored_rules.adjustment = self.adjustment.clone();
        Ok(saved_rules)
    }

    /// Saved rules are always tested, but show the outcome only if the test was requested.
    fn is_shown_significant(&self, rule: Rule) -> bool {
        rule.is_significant() && self.options.should_test()
    }

    /// Describes how many saved rules replicated, or returns `None` if there are no saved rules.
    pub(crate) fn summarise_replication(&self) -> Option<Diagnostic> {
        let replication_flags =
            self.saved_rules.iter().zip(self.rules.results()).flat_map(|(saved_rules, rules)| {
                rules
                    .iter()
                    .enumerate()
                    .filter_map(|(rule_index, rule)| Some(saved_rules.recheck_rule(rule_index, rule)?.1))
            });
        let replication_flags = Vec::from_iter(replication_flags);

        (!self.saved_rules.is_empty()).then(|| match self.rules.sum_counts(Rules::len) {
            0 => diagnostic!("no_saved_rules", "There are no saved rules to measure"),
            _ if replication_flags.is_empty() => diagnostic!(
                "replication_unknown",
                "Whether the rules held is not known: that needs their saved lift"
            ),
            _ => describe_replication(&replication_flags, "rule"),
        })
    }

    /// The index of each group's first row.
    fn list_group_starts(&self) -> Vec<usize> {
        self.rules
            .results()
            .scan(0, |start, rules| Some(std::mem::replace(start, *start + rules.len())))
            .collect()
    }

    fn compute_max_lengths(&self) -> (usize, usize) {
        self.rules.results().map(Rules::max_side_lengths).fold((1, 1), |a, b| (a.0.max(b.0), a.1.max(b.1)))
    }

    fn select_measures(&self, max_lengths: (usize, usize)) -> Vec<Measure> {
        self.add_rechecked_measure(self.options.measures(max_lengths.0, self.features))
    }

    /// Adds the adjusted lift to the default `measures` if it decides whether saved rules held.
    fn add_rechecked_measure(&self, mut measures: Vec<Measure>) -> Vec<Measure> {
        let is_rechecked =
            self.saved_rules.first().is_some_and(|rules| rules.has_measure(Measure::AdjustedLift));
        if is_rechecked && self.options.columns.is_none() && !measures.contains(&Measure::AdjustedLift) {
            measures.push(Measure::AdjustedLift);
        }
        measures
    }

    fn build_table(&self, max_lengths: (usize, usize), measures: Vec<Measure>) -> Table {
        let chunks = Vec::from_iter(self.rules.results().enumerate().flat_map(|(group_index, rules)| {
            (0..rules.len())
                .step_by(CHUNK_ROWS)
                .map(move |start| (group_index, start..rules.len().min(start + CHUNK_ROWS)))
        }));
        let (item_type, codes_by_group) =
            build_shared_dictionary(&self.rules.items, self.rules.results().map(Rules::items));
        let mut fields = build_rule_fields(max_lengths, &item_type, self.options.max_rhs == 1);
        fields.extend(measures.iter().copied().map(build_measure_field));
        // The risk ratio and its interval are the last columns of a tested table.
        let risk_measures = Measure::list_risk_columns(self.features.is_adjusted);
        let adjustment_column = build_adjustment_field(&self.adjustment)
            .filter(|_| self.options.columns.is_none() && measures.contains(&Measure::AdjustedLift))
            .map(|field| {
                (
                    fields.len() - if measures.ends_with(&risk_measures) { risk_measures.len() } else { 0 },
                    field,
                )
            });
        let adjustment_index = adjustment_column.as_ref().map(|column| column.0);
        adjustment_column.into_iter().for_each(|(index, field)| fields.insert(index, field));
        if let Some(saved_rules) = self.saved_rules.first() {
            fields.extend(saved_rules.list_saved_fields());
            fields.extend([
                Field::new("held", DataType::Number(MeasureKind::Boolean)),
                build_keyword_field("change", Change::ALL),
            ]);
        }
        fields.extend(
            self.median_lags.iter().map(|_| Field::new("median_days", DataType::Number(MeasureKind::Real))),
        );
        fields.extend(build_lhs_where_field(&self.options.lhs_where));
        let (chunk_sizes, table) =
            (chunks.iter().map(|(group_index, rows)| (*group_index, rows.len())).collect(), self.clone());
        build_grouped_table(&self.rules, fields, chunk_sizes, move |chunk_index| {
            let (group_index, range) = chunks[chunk_index].clone();
            let (rules, codes) = (&table.rules.entries[group_index].result, &codes_by_group[group_index]);
            let RuleColumns { sides, measures: measure_columns } =
                rules.compute_columns(range.clone(), &measures);
            let mut chunk_columns = Vec::new();
            for (mut columns, column_count) in sides.into_iter().zip(<[usize; 2]>::from(max_lengths)) {
                if !Arc::ptr_eq(rules.items(), &table.rules.items) {
                    let cells = columns.iter_mut().flatten();
                    cells.for_each(|cell| *cell = codes.get(*cell as usize).copied().unwrap_or(NO_ITEM));
                }
                const { assert!(NO_ITEM == ColumnChunk::NULL) };
                columns.resize_with(column_count, || vec![NO_ITEM; range.len()]);
                chunk_columns.extend(columns.into_iter().map(ColumnChunk::Codes));
            }
            chunk_columns.extend(measure_columns.into_iter().map(ColumnChunk::Numbers));
            adjustment_index
                .inspect(|&index| chunk_columns.insert(index, ColumnChunk::Codes(vec![0; range.len()])));
            if let Some(saved_rules) = table.saved_rules.get(group_index) {
                chunk_columns.extend(
                    saved_rules
                        .stored_rules
                        .measure_values
                        .iter()
                        .map(|(_, values)| ColumnChunk::Numbers(values[range.clone()].to_vec())),
                );
                let iter_rechecks = || {
                    range
                        .clone()
                        .map(|rule_index| saved_rules.recheck_rule(rule_index, rules.get(rule_index)))
                };
                chunk_columns.push(ColumnChunk::Numbers(
                    iter_rechecks()
                        .map(|recheck| recheck.map_or(f64::NAN, |recheck| recheck.1.into()))
                        .collect(),
                ));
                chunk_columns.push(ColumnChunk::Codes(
                    iter_rechecks()
                        .map(|recheck| recheck.map_or(ColumnChunk::NULL, |recheck| recheck.0 as u32))
                        .collect(),
                ));
            }
            chunk_columns.extend(
                table.median_lags.iter().map(|median_lags| {
                    ColumnChunk::Numbers(median_lags[group_index][range.clone()].to_vec())
                }),
            );
            chunk_columns.extend(
                (!table.options.lhs_where.is_empty()).then(|| ColumnChunk::Codes(vec![0; range.len()])),
            );
            chunk_columns
        })
    }
}
