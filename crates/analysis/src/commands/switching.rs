//! The `switching` command: what each product's buyers take in its place on other visits.

use std::sync::Arc;

use basketry::{Items, MeasureKind, Result, Substitution, Switching, SwitchingOptions};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{diagnostic, message};
use basketry_report::TableDescription;
use serde::{Deserialize, Serialize};

use crate::summary::describe_omitted_items;
use crate::view::View;
use crate::{Outcome, TabularResult};

type GetNumber = fn(&Substitution) -> f64;

/// Each product's substitutes in rank order, best-selling product first.
#[derive(Clone, Serialize, Deserialize)]
pub struct SwitchingTable {
    items: Arc<Items>,
    switching: Arc<Switching>,
}

impl View {
    /// Estimates each product's top substitutes. Requires a customer and a time column.
    pub fn switching(&self, options: &SwitchingOptions) -> Result<Outcome<SwitchingTable>> {
        let (baskets, visits) = (self.baskets(), self.group_visits("switching")?);
        let (items, switching) = (baskets.items(), baskets.switching(&visits, options)?);
        let lists = switching.entries.chunk_by(|a, b| a.item == b.item);
        let mut findings = Vec::from_iter(self.describe_missing_times());
        findings.push(diagnostic!(
            "switches_found",
            "Found {switch_count} {noun} by {customer_count:customer}. Listed substitutes for {product_count:product}, of which {observed_count} had a switch with one of them",
            switch_count = switching.switch_count,
            noun = message!(if switching.switch_count == 1 { "switch" } else { "switches" }),
            customer_count = visits.customer_count(),
            product_count = lists.clone().count(),
            observed_count = lists.filter(|list| list.iter().any(|entry| entry.switch_count > 0)).count()
        ));
        findings.extend(
            (!options.keep_non_products && !items.non_products.is_empty())
                .then(|| describe_omitted_items(items)),
        );
        let settings = vec![
            message!("up to {top:substitute} for each product", top = options.top),
            message!("within {column}", column = options.within.clone().unwrap_or_default()),
        ];
        let mut outcome = self.build_outcome(
            settings,
            findings,
            SwitchingTable { items: items.clone(), switching: switching.into() },
        );
        outcome.metadata.uses_statistics = true;
        Ok(outcome)
    }
}

impl SwitchingTable {
    /// Iterates over `(product name, substitute name, figures)`.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &Substitution)> {
        self.switching
            .entries
            .iter()
            .map(|entry| (self.items.name(entry.item), self.items.name(entry.substitute), entry))
    }
}

impl TabularResult for SwitchingTable {
    fn row_count(&self) -> usize {
        self.switching.entries.len()
    }

    fn title(&self) -> &'static str {
        "switching"
    }

    fn to_table(&self) -> Table {
        let item_type = DataType::from_items(&self.items, std::iter::empty());
        let numbers: [(&str, MeasureKind, GetNumber); _] = [
            ("rank", MeasureKind::Integer, |entry| entry.rank.into()),
            ("share", MeasureKind::Rate, |entry| entry.share),
            ("switches", MeasureKind::Integer, |entry| entry.switch_count.into()),
            ("customers", MeasureKind::Integer, |entry| entry.customer_count.into()),
            ("affinity", MeasureKind::Real, |entry| entry.affinity),
            ("exclusive_share", MeasureKind::Rate, |entry| entry.exclusive_share),
        ];
        let mut fields = Vec::from(["item", "substitute"].map(|name| Field::new(name, item_type.clone())));
        fields.extend(numbers.iter().map(|column| Field::new(column.0, DataType::Number(column.1))));
        let switching = self.switching.clone();
        Table::from_ranges(fields, self.row_count(), move |rows| {
            let entries = &switching.entries[rows];
            let item_columns = [
                entries.iter().map(|entry| entry.item).collect(),
                entries.iter().map(|entry| entry.substitute).collect(),
            ];
            let number_columns =
                numbers.iter().map(|column| ColumnChunk::Numbers(entries.iter().map(column.2).collect()));
            item_columns.map(ColumnChunk::Codes).into_iter().chain(number_columns).collect()
        })
    }

    fn describe_table(&self) -> TableDescription {
        TableDescription::new(
            "What buyers take instead",
            "A switch is a change of product between a customer's visits. Share estimates the substitute's part of the item's \
            switches, and leans on market share where there are few. Affinity is that over its market share. Exclusive share is the \
            part of the item's sales to customers who buy nothing else in the category. None of this says what a delisting would lose.",
        )
    }
}
