//! The `measure` command: measures of specified or saved rules, and the baskets that contain a rule.

use basketry::{
    Baskets, CsrArray, Measure, MeasureKind, MinSupport, NamedRule, Names, Result, RuleOptions, Rules,
};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{AdjustmentSpec, Diagnostic, diagnostic, message};
use serde::{Deserialize, Serialize};

use crate::groups::Grouped;
use crate::summary::{describe_inestimable_rules, describe_pair_filters, describe_test};
use crate::view::View;
use crate::{Outcome, RuleTable, SavedRules, TabularResult};

/// Sets `min_support` to 1 basket, which disables the shortlist defaults for explicitly specified rules.
pub fn disable_shortlist_defaults(options: &RuleOptions) -> RuleOptions {
    RuleOptions { min_support: Some(MinSupport::Count(1)), ..options.clone() }
}

fn measure_rules(baskets: &Baskets, rules: &[NamedRule], options: &RuleOptions) -> Result<Rules> {
    Ok(baskets.measure_all(rules, options)?.with_overall_base_rates(baskets))
}

impl View {
    /// Measures the rule `lhs → rhs` in each group. Of `options`, only `test`, `alpha` and `columns` apply.
    pub fn measure(
        &self,
        lhs: &[impl AsRef<str>],
        rhs: &[impl AsRef<str>],
        options: &RuleOptions,
    ) -> Result<Outcome<RuleTable>> {
        let options = &disable_shortlist_defaults(&self.resolve_options(options));
        let overall_rules = self.baskets().measure(lhs, rhs, options)?;
        let group_options = self.split_alpha_across_groups(options);
        let rule = [NamedRule::from(overall_rules.get(0))];
        let rules =
            Grouped::new(&self.dataset, |baskets| measure_rules(baskets, &rule, &group_options).map(Some))?;
        Ok(self.build_rule_outcome(
            describe_pair_filters(options).collect(),
            describe_test(&rules, options.alpha)
                .into_iter()
                .chain(describe_inestimable_rules(&rules, options))
                .collect(),
            RuleTable::new(rules, options, self.baskets().features()),
        ))
    }

    /// Measures `saved_rules` on this dataset. The result also has the saved values of their measures.
    pub fn measure_saved(
        &self,
        saved_rules: &SavedRules,
        options: &RuleOptions,
    ) -> Result<Outcome<RuleTable>> {
        saved_rules.check_has_rules("measure_saved")?;
        let lhs_where = saved_rules.resolve_lhs_where(options).to_vec();
        let options =
            &RuleOptions { lhs_where, ..disable_shortlist_defaults(&self.resolve_options(options)) };
        // The `held` column depends on the test statistics, even if they are not output columns.
        let (group_options, mut findings) =
            (&RuleOptions { test: Some(true), ..self.split_alpha_across_groups(options) }, Vec::new());
        let (rules, saved_by_group) =
            self.measure_saved_groups(saved_rules, &mut findings, |baskets, saved_rules| {
                measure_rules(baskets, &saved_rules.stored_rules.to_named_rules(), group_options)
            })?;
        findings.extend(describe_test(&rules, options.alpha).filter(|_| options.should_test()));
        findings.extend(describe_inestimable_rules(&rules, options));
        let mut table = RuleTable::new(rules, options, self.baskets().features());
        table.saved_rules = saved_by_group;
        findings.extend(table.summarise_replication());
        let mut outcome = self.build_rule_outcome(describe_pair_filters(options).collect(), findings, table);
        outcome.metadata.load_report.paths.extend(saved_rules.stored_rules.path.clone());
        Ok(outcome)
    }

    /// Runs `measure_group` on each group with its part of `saved_rules`, and also returns those parts.
    pub(super) fn measure_saved_groups<T: Send>(
        &self,
        saved_rules: &SavedRules,
        findings: &mut Vec<Diagnostic>,
        measure_group: impl Fn(&Baskets, &SavedRules) -> Result<T> + Sync,
    ) -> Result<(Grouped<T>, Vec<SavedRules>)> {
        let (groups, adjustment) = (self.dataset.groups.as_ref(), &self.dataset.load_report.adjustment);
        findings.extend(saved_rules.check_missing_items(self.baskets().items())?);
        let rules_by_group =
            saved_rules.map_rule_groups(groups, findings)?.zip(groups).map(|(rule_groups, groups)| {
                CsrArray::from_pairs(
                    groups.names.len(),
                    rule_groups.iter().zip(0..).filter_map(|(group, rule)| Some(((*group)?, rule))),
                )
            });
        let saved_adjustment = saved_rules.get_adjustment();
        let has_both_lifts =
            saved_rules.has_measure(Measure::AdjustedLift) && saved_rules.has_measure(Measure::Lift);
        let has_other_adjustment =
            saved_adjustment.map_or(has_both_lifts, |saved| !saved.is_equivalent(adjustment));
        if has_other_adjustment {
            let describe = |spec: &AdjustmentSpec| {
                if spec.is_empty() { "no column".to_owned() } else { spec.to_string() }
            };
            findings.push(diagnostic!(
                "adjustment_differs",
                "{lead}, as the saved rules were adjusted for {saved} and these figures for {current}",
                lead = message!(if saved_rules.stored_rules.is_itemsets {
                    "Did not compare the excess"
                } else {
                    "Compared unadjusted lifts"
                }),
                saved = saved_adjustment.map_or("unrecorded columns".to_owned(), describe),
                current = describe(adjustment)
            ));
        }
        let results = Grouped::with_group_codes(&self.dataset, |group, baskets| {
            let mut group_rules = rules_by_group.as_ref().map_or_else(
                || saved_rules.clone(),
                |rules| SavedRules::new(saved_rules.stored_rules.select_rules(&rules[group as usize])),
            );
            group_rules.has_other_adjustment = has_other_adjustment;
            Ok(Some((measure_group(baskets, &group_rules)?, group_rules)))
        });
        Ok(results?.unzip())
    }

    /// Finds the baskets that contain every item in `names`.
    pub fn find_baskets_containing(&self, names: &[impl AsRef<str>]) -> Result<Outcome<BasketList>> {
        let (baskets, names) = (self.baskets(), Vec::from_iter(names.iter().map(AsRef::as_ref)));
        let rows = baskets.rows_containing(
            &names.iter().map(|name| baskets.items().find(name)).collect::<Result<Vec<_>>>()?,
        );
        let list = BasketList {
            ids: rows.iter().map(|&row| baskets.id(row as usize)).collect(),
            has_integer_ids: self.dataset.load_report.has_integer_ids,
            groups: self.dataset.groups.as_ref().map(|groups| groups.select_rows(&rows)),
            sizes: rows.iter().map(|&row| baskets.rows()[row as usize].len() as u32).collect(),
        };
        let finding = diagnostic!(
            "results_found",
            "Found {row_count:basket} with {items: + }",
            row_count = rows.len(),
            items = names
        );
        Ok(self.build_outcome(Vec::new(), vec![finding], list))
    }
}

/// Basket ids with their groups and sizes.
#[derive(Clone, Serialize, Deserialize)]
pub struct BasketList {
    ids: Names,
    has_integer_ids: bool,
    groups: Option<basketry::Labels>,
    sizes: Vec<u32>,
}

impl BasketList {
    /// Iterates over each basket's id and item count.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u32)> {
        self.ids.iter().zip(self.sizes.iter().copied())
    }
}

impl TabularResult for BasketList {
    fn row_count(&self) -> usize {
        self.sizes.len()
    }

    fn title(&self) -> &'static str {
        "baskets"
    }

    fn to_table(&self) -> Table {
        let id_field = Field::new("basket", DataType::from_names(self.ids.clone(), self.has_integer_ids));
        let mut columns = vec![(id_field, ColumnChunk::Codes((0..self.row_count() as u32).collect()))];
        columns.extend(self.groups.iter().map(|groups| {
            (
                Field::new(&groups.title, DataType::from_names(Names::clone(&groups.names), false)),
                ColumnChunk::Codes(groups.codes.clone()),
            )
        }));
        let sizes = ColumnChunk::Numbers(self.sizes.iter().copied().map(f64::from).collect());
        columns.push((Field::new("size", DataType::Number(MeasureKind::Integer)), sizes));
        Table::from_columns(columns)
    }
}
