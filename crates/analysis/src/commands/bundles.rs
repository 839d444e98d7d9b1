//! The `bundles` command, and the re-check of saved bundles and itemsets.

use std::sync::Arc;

use basketry::{
    Baskets, Bundle, BundleOptions, Bundles, Change, DatasetFeatures, Error, Measure, MeasureKind, Result,
    RuleOptions, SavedBundle,
};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{AdjustmentSpec, Diagnostic, diagnostic, message};
use basketry_report::TableDescription;
use serde::{Deserialize, Serialize};

use crate::columns::{
    ItemColumns, build_adjustment_field, build_grouped_table, build_item_fields, build_keyword_field,
    build_measure_field, build_shared_dictionary,
};
use crate::groups::Grouped;
use crate::summary::{
    describe_adjustment, describe_non_products, describe_pair_filters, describe_replication,
    describe_result_count,
};
use crate::view::View;
use crate::{Outcome, SavedRules, TabularResult};

type BundleColumn = (Measure, fn(&Bundle) -> f64);

/// Sets of items, each with the measures of its weakest rule.
#[derive(Clone, Serialize, Deserialize)]
pub struct BundleTable {
    bundles: Arc<Grouped<Bundles>>,
    /// The saved version of each group's sets. Empty unless saved sets were measured.
    saved_sets: Vec<SavedRules>,
    features: DatasetFeatures,
    adjustment: AdjustmentSpec,
}

fn describe_expectation(bundles: &Grouped<Bundles>) -> Option<Diagnostic> {
    let covariates = &bundles.results().find(|bundles| !bundles.entries.is_empty())?.adjusted_for;
    Some(diagnostic!(
        "bundle_measures",
        "Each set has the smallest excess and the largest p-value of the rules from the rest to one item ({adjustment_clause})",
        adjustment_clause = describe_adjustment(covariates)
    ))
}

impl View {
    fn build_bundle_table(&self, bundles: Grouped<Bundles>, saved_sets: Vec<SavedRules>) -> BundleTable {
        let (features, adjustment) = (self.baskets().features(), self.dataset.load_report.adjustment.clone());
        BundleTable { bundles: bundles.into(), saved_sets, features, adjustment }
    }

    /// Selects disjoint sets of items to sell together.
    pub fn bundles(&self, options: &BundleOptions, filters: &RuleOptions) -> Result<Outcome<BundleTable>> {
        let (baskets, bundles) = (self.baskets(), self.baskets().bundles(options, filters)?);
        let (row_count, first_inexact_index) = (bundles.entries.len(), bundles.first_inexact_index);
        let uncertain_count = bundles.entries.iter().filter(|bundle| bundle.p_value > filters.alpha).count();
        let bundles = Grouped::from_ungrouped(baskets.items().clone(), Some(bundles));
        let shortfall_clause = (row_count < options.top && first_inexact_index.is_none()).then(|| {
            message!(". No {size} other items each go with the rest in at least 3 {basket}s of different customers", size = options.size)
        });
        let findings = [
            Some(describe_result_count(&bundles, row_count, "bundle", shortfall_clause)),
            (uncertain_count > 0).then(|| {
                diagnostic!(
                    "uncertain_bundles",
                    "In {uncertain_count:bundle}, the p-value is over {alpha}, so two of its items may go together only by chance or through the others. To leave those out, use ⟦significant⟧",
                    uncertain_count,
                    alpha = filters.alpha.to_string()
                )
            }),
            describe_expectation(&bundles),
            first_inexact_index.map(|exact_count| {
                diagnostic!(
                    "bundle_search_limited",
                    "There are too many sets to rank all, so after the first {exact_count:bundle} a rarer set may be better. Lower ⟦size⟧, or set ⟦max_basket_size⟧",
                    exact_count
                )
            }),
            describe_non_products(baskets.items(), filters),
        ];
        let sort = if baskets.features().has_values { Measure::ExcessValue } else { Measure::Excess };
        let mut settings = vec![message!(
            "the top {top} sets of {size:item} by {sort}",
            top = options.top,
            size = options.size,
            sort = sort.to_string()
        )];
        settings.extend(describe_pair_filters(filters));
        let table = self.build_bundle_table(bundles, Vec::new());
        let mut outcome = self.build_outcome(settings, findings.into_iter().flatten().collect(), table);
        outcome.metadata.uses_statistics = true;
        Ok(outcome)
    }

    /// Measures saved bundles or itemsets on this dataset. Of `options`, only `alpha` applies.
    pub fn measure_saved_sets(
        &self,
        saved_sets: &SavedRules,
        options: &RuleOptions,
    ) -> Result<Outcome<BundleTable>> {
        if !saved_sets.stored_rules.is_itemsets {
            return Err(Error::usage("the saved result has rules, not bundles or itemsets"));
        }
        if options.columns.is_some() || options.direction.is_some() || !options.lhs_where.is_empty() {
            return Err(Error::usage(
                "⟦columns⟧, ⟦direction⟧ and ⟦lhs_where⟧ apply to rules, but these are saved bundles or itemsets",
            ));
        }
        let (group_options, mut findings) = (self.split_alpha_across_groups(options), Vec::new());
        let measure_group = |baskets: &Baskets, saved_sets: &SavedRules| {
            let stored = &saved_sets.stored_rules;
            let get_measure = |measure, index: usize| {
                stored.get_measure_values(measure).map_or(f64::NAN, |values| values[index])
            };
            let sets = stored.to_named_rules().into_iter().enumerate().map(|(index, rule)| SavedBundle {
                names: rule.lhs,
                count: get_measure(Measure::Count, index),
                excess: if saved_sets.has_other_adjustment {
                    f64::NAN
                } else {
                    get_measure(Measure::Excess, index)
                },
            });
            baskets.measure_bundles(&Vec::from_iter(sets), &group_options)
        };
        let (bundles, saved_by_group) =
            self.measure_saved_groups(saved_sets, &mut findings, measure_group)?;
        findings.extend(describe_expectation(&bundles));
        let flags =
            bundles.results().flat_map(|bundles| &bundles.entries).filter_map(|bundle| bundle.is_replicated);
        findings.push(describe_replication(&Vec::from_iter(flags), "set"));
        let mut outcome =
            self.build_outcome(Vec::new(), findings, self.build_bundle_table(bundles, saved_by_group));
        outcome.metadata.uses_statistics = true;
        outcome.metadata.load_report.paths.extend(saved_sets.stored_rules.path.clone());
        Ok(outcome)
    }
}

impl BundleTable {
    /// Iterates over the item names and the measures of each set in all groups.
    pub fn iter(&self) -> impl Iterator<Item = (Vec<&str>, &Bundle)> {
        self.bundles.results().flat_map(|bundles| {
            bundles
                .entries
                .iter()
                .map(|bundle| (bundle.items.iter().map(|&item| bundles.items.name(item)).collect(), bundle))
        })
    }

    /// Converts to [`SavedRules`], for measuring on other data.
    pub fn to_saved(&self) -> Result<SavedRules> {
        SavedRules::from_table(self.to_table(), &self.bundles.items)
    }

    fn list_measures(&self) -> Vec<BundleColumn> {
        let measures: [BundleColumn; _] = [
            (Measure::Count, |bundle| bundle.count.into()),
            (Measure::Customers, |bundle| bundle.customer_count),
            (Measure::Excess, |bundle| bundle.excess),
            (Measure::PValue, |bundle| bundle.p_value),
            (Measure::Value, |bundle| bundle.value),
            (Measure::ExcessValue, Bundle::excess_value),
        ];
        let is_listed =
            |measure| self.features.has_values || !matches!(measure, Measure::Value | Measure::ExcessValue);
        measures.into_iter().filter(|entry| is_listed(entry.0)).collect()
    }
}

impl TabularResult for BundleTable {
    fn row_count(&self) -> usize {
        self.bundles.sum_counts(|bundles| bundles.entries.len())
    }

    fn title(&self) -> &'static str {
        "bundles"
    }

    fn to_table(&self) -> Table {
        let (groups, measures) = (&self.bundles, self.list_measures());
        let (item_type, codes_by_group) =
            build_shared_dictionary(&groups.items, groups.results().map(|bundles| &bundles.items));
        let max_length = groups
            .results()
            .flat_map(|bundles| &bundles.entries)
            .map(|bundle| bundle.items.len())
            .max()
            .unwrap_or(0);
        let mut fields = Vec::from_iter(build_item_fields("item", "items", max_length, &item_type));
        fields.extend(measures.iter().map(|entry| build_measure_field(entry.0)));
        fields.extend(build_adjustment_field(&self.adjustment));
        if let Some(saved_sets) = self.saved_sets.first() {
            fields.extend(saved_sets.list_saved_fields());
            fields.extend([
                Field::new("held", DataType::Number(MeasureKind::Boolean)),
                build_keyword_field("change", Change::ALL),
            ]);
        }
        let (chunks, table) =
            (groups.results().map(|bundles| bundles.entries.len()).enumerate().collect(), self.clone());
        build_grouped_table(groups, fields, chunks, move |group_index| {
            let entries = &table.bundles.entries[group_index].result.entries;
            let mut item_columns = ItemColumns::new(max_length, entries.len());
            entries.iter().for_each(|bundle| {
                item_columns.push(bundle.items.iter().map(|&item| codes_by_group[group_index][item as usize]))
            });
            let mut columns = Vec::from_iter(item_columns.into_column_chunks());
            columns.extend(
                measures.iter().map(|entry| ColumnChunk::Numbers(entries.iter().map(entry.1).collect())),
            );
            columns
                .extend((!table.adjustment.is_empty()).then(|| ColumnChunk::Codes(vec![0; entries.len()])));
            if let Some(saved_sets) = table.saved_sets.get(group_index) {
                columns.extend(
                    saved_sets
                        .stored_rules
                        .measure_values
                        .iter()
                        .map(|entry| ColumnChunk::Numbers(entry.1.clone())),
                );
                columns.push(ColumnChunk::Numbers(
                    entries.iter().map(|bundle| bundle.is_replicated.map_or(f64::NAN, f64::from)).collect(),
                ));
                columns.push(ColumnChunk::Codes(
                    entries
                        .iter()
                        .map(|bundle| bundle.change.map_or(ColumnChunk::NULL, |change| change as u32))
                        .collect(),
                ));
            }
            columns
        })
    }

    fn list_preview_columns(&self) -> Option<Vec<String>> {
        let recheck_names = ["saved_count", "saved_excess", "held", "change"]
            .into_iter()
            .filter(|_| !self.saved_sets.is_empty());
        Some(
            self.list_measures()
                .iter()
                .map(|entry| entry.0.to_string())
                .chain(recheck_names.map(str::to_owned))
                .collect(),
        )
    }

    fn describe_table(&self) -> TableDescription {
        TableDescription::new(
            if self.saved_sets.is_empty() { "Bundles" } else { "Saved sets on this data" },
            "Excess is the number of baskets beyond those expected, for the item that goes least with the rest. The p-value is \
            strict: it is small only if each pair of items goes together even among the baskets that have the others.",
        )
    }
}
