//! The `companions` command: the top associated items of each product.

use std::sync::Arc;

use basketry::{
    Companion, CompanionOptions, Companions, DatasetFeatures, Measure, MeasureKind, Result, Rule, RuleOptions,
};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{AdjustmentSpec, diagnostic, message};
use basketry_report::{Group, OWN_BASIS, ReportContent, ResultKind};
use serde::{Deserialize, Serialize};

use crate::columns::{build_adjustment_field, build_measure_field};
use crate::summary::{describe_adjustment, describe_non_products};
use crate::view::View;
use crate::{Outcome, TabularResult};

/// Each product's companions, in rank order.
#[derive(Clone, Serialize, Deserialize)]
pub struct CompanionTable {
    companions: Arc<Companions>,
    /// Used by the report's basket lookup. Not serialized, so that pickles contain no transaction data.
    #[serde(skip)]
    baskets: Option<Arc<basketry::Baskets>>,
    options: CompanionOptions,
    features: DatasetFeatures,
    adjustment: AdjustmentSpec,
}

impl View {
    /// Finds the top companions of each product. Of `filters`, only `across`, `within` and `min_customers`
    /// apply.
    pub fn companions(
        &self,
        options: &CompanionOptions,
        filters: &RuleOptions,
    ) -> Result<Outcome<CompanionTable>> {
        let (baskets, all_options) =
            (self.baskets(), CompanionOptions { lhs: Vec::new(), joined: false, ..options.clone() });
        options.lhs.iter().try_for_each(|name| baskets.items().find(name).map(drop))?;
        let compute_companions = || baskets.companions(&all_options, filters).map(Arc::new);
        let companions =
            (self.companions.get_or_build(&format!("{all_options:?} {filters:?}"), compute_companions)?)
                .select_products(baskets.items(), &options.lhs)?;
        let mut sales = Vec::from_iter(baskets.item_counts().iter().map(|&count| f64::from(count)));
        if let Some(values) = baskets.values() {
            sales.fill(0.);
            baskets
                .rows()
                .values()
                .iter()
                .zip(values)
                .for_each(|(&item, value)| sales[item as usize] += value);
        }
        let describe_coverage = |description: &str, is_counted: &dyn Fn(&Companion) -> bool| {
            let iter_covered_products =
                || companions.entries.iter().filter(|companion| companion.rank == 1 && is_counted(companion));
            let covered_sales =
                iter_covered_products().fold(0., |sum, companion| sum + sales[companion.product as usize]);
            let (product_count, sales_percent) =
                (iter_covered_products().count(), 100. * covered_sales / sales.iter().sum::<f64>());
            diagnostic!(
                "companion_coverage",
                "{covered_count} of {product_count:product} ({product_percent:.0}%) have {description}, and make {sales_percent:.0}% of sales",
                covered_count = product_count,
                product_count = sales.len(),
                product_percent = 100. * product_count as f64 / sales.len() as f64,
                description,
                sales_percent
            )
        };
        let coverages = [
            Some(describe_coverage("companions of their own", &|companion| companion.source_index == 0)),
            (!options.fallback.is_empty()).then(|| describe_coverage("a list, with the fallback", &|_| true)),
        ];
        let mut findings = Vec::from_iter(coverages.into_iter().flatten().filter(|_| options.lhs.is_empty()));
        let provenance = &companions.rules[0].provenance;
        findings.push(diagnostic!(
            "false_discovery_rate",
            "Kept companions with a p-value of at most {level}, at which about 5% or fewer are false ({adjustment_clause})",
            level = format!("{:.1e}", provenance.discovery_level.unwrap_or(0.)),
            adjustment_clause = describe_adjustment(provenance.adjusted_for.as_deref().unwrap_or_default())
        ));
        findings.extend(describe_non_products(baskets.items(), &filters.without_non_products()));
        let settings = vec![message!("up to {top:companion} for each product", top = options.top)];
        let mut outcome = self.build_outcome(
            settings,
            findings,
            CompanionTable {
                companions: companions.into(),
                baskets: Some(self.dataset.baskets.clone()),
                options: options.clone(),
                features: baskets.features(),
                adjustment: self.dataset.load_report.adjustment.clone(),
            },
        );
        outcome.metadata.uses_statistics = true;
        Ok(outcome)
    }
}

impl CompanionTable {
    /// Iterates over `(product name, rule)` pairs, where the rule's consequent is a companion of the product.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Rule<'_>)> {
        self.companions.entries.iter().map(|companion| {
            (self.companions.rules[0].items().name(companion.product), self.companions.get_rule(companion))
        })
    }

    fn iter_product_lists(&self) -> impl Iterator<Item = &[Companion]> {
        self.companions.entries.chunk_by(|a, b| a.product == b.product)
    }

    fn select_measures(&self) -> Vec<Measure> {
        let optional_measures = [
            self.features.has_customers.then_some(Measure::Customers),
            self.features.has_values.then_some(Measure::Value),
        ];
        Measure::DEFAULT_COLUMNS
            .into_iter()
            .chain([Measure::AdjustedLift, Measure::Excess, Measure::PValue])
            .chain(optional_measures.into_iter().flatten())
            .collect()
    }

    fn to_long_table(&self) -> Table {
        let (companions, item_type) =
            (&self.companions, DataType::from_items(self.companions.rules[0].items(), std::iter::empty()));
        let build_code_column = |get_code: &dyn Fn(&Companion) -> u32| {
            ColumnChunk::Codes(companions.entries.iter().map(get_code).collect())
        };
        let build_number_column = |get_number: &dyn Fn(&Companion) -> f64| {
            ColumnChunk::Numbers(companions.entries.iter().map(get_number).collect())
        };
        let basis_names =
            [OWN_BASIS].into_iter().chain(self.options.fallback.iter().map(String::as_str)).collect();
        let mut columns = vec![
            (
                Field { name: "lhs1".to_owned(), data_type: item_type.clone(), list_name: Some("lhs") },
                build_code_column(&|row| row.product),
            ),
            (
                Field { name: "rhs".to_owned(), data_type: item_type, list_name: Some("rhs") },
                build_code_column(&|row| companions.get_rule(row).rhs()[0]),
            ),
            (
                Field::new("rank", DataType::Number(MeasureKind::Integer)),
                build_number_column(&|row| row.rank.into()),
            ),
            (
                Field::new("basis", DataType::from_names(basis_names, false)),
                build_code_column(&|row| row.source_index as u32),
            ),
        ];
        columns.extend(self.select_measures().into_iter().map(|measure| {
            (build_measure_field(measure), build_number_column(&|row| companions.get_rule(row).get(measure)))
        }));
        columns
            .extend(build_adjustment_field(&self.adjustment).map(|field| (field, build_code_column(&|_| 0))));
        Table::from_columns(columns)
    }

    /// A comma within a name is escaped with a backslash, as WooCommerce's importer expects.
    fn to_joined_table(&self) -> Table {
        let get_escaped_name =
            |companion: &Companion| self.companions.get_rule(companion).rhs_names()[0].replace(',', "\\,");
        let joined_names = self
            .iter_product_lists()
            .map(|list| Vec::from_iter(list.iter().map(get_escaped_name)).join(","))
            .collect();
        let item_type = DataType::from_items(self.companions.rules[0].items(), std::iter::empty());
        Table::from_columns(vec![
            (
                Field::new("item", item_type),
                ColumnChunk::Codes(self.iter_product_lists().map(|list| list[0].product).collect()),
            ),
            (
                Field::new("companions", DataType::from_names(joined_names, false)),
                ColumnChunk::Codes((0..self.row_count() as u32).collect()),
            ),
        ])
    }
}

impl TabularResult for CompanionTable {
    fn row_count(&self) -> usize {
        if self.options.joined { self.iter_product_lists().count() } else { self.companions.entries.len() }
    }

    fn title(&self) -> &'static str {
        "companions"
    }

    fn to_table(&self) -> Table {
        if self.options.joined { self.to_joined_table() } else { self.to_long_table() }
    }

    fn select_rules(&self, row_indices: &[usize]) -> Option<Vec<Rule<'_>>> {
        let get_rule = |&row_index: &usize| self.companions.get_rule(&self.companions.entries[row_index]);
        (!self.options.joined).then(|| row_indices.iter().map(get_rule).collect())
    }

    fn list_preview_columns(&self) -> Option<Vec<String>> {
        let names = ["rank", "basis", "count", "confidence", "adjusted_lift"];
        (!self.options.joined).then(|| names.map(str::to_owned).into())
    }

    fn to_report_content(&self) -> Option<ReportContent<'_>> {
        (!self.options.joined).then(|| ReportContent {
            kind: ResultKind::Pairs,
            grouped_by: None,
            groups: vec![Group::from_rules("", &self.companions.rules[0])],
            ranked_by: Measure::Excess,
            baskets: self.baskets.as_deref(),
            companions: Some(&self.companions),
            features: self.features,
        })
    }

    fn to_long_form(&self) -> Option<Box<dyn TabularResult>> {
        let options = CompanionOptions { joined: false, ..self.options.clone() };
        self.options.joined.then(|| Box::new(Self { options, ..self.clone() }) as _)
    }
}
