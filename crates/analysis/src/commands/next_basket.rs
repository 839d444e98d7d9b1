//! `recommend` with `next_basket`: each customer's likeliest items on their next visit, and their holdout evaluation.

use std::sync::Arc;

use basketry::internal::argsort_names;
use basketry::{Items, MeasureKind, Names, NextBasketRecall, NextItem, Result};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{diagnostic, message};
use basketry_report::TableDescription;
use serde::{Deserialize, Serialize};

use super::recommend_model::resolve_excluded_items;
use crate::columns::build_item_field;
use crate::view::View;
use crate::{Outcome, RecommendOptions, TabularResult};

/// Each customer's likeliest items on their next visit, in rank order.
#[derive(Clone, Serialize, Deserialize)]
pub struct NextBasketTable {
    items: Arc<Items>,
    /// The customers' ids in ascending order.
    customers: Names,
    has_integer_customers: bool,
    /// The index in `customers`, the rank and the prediction of each row.
    rows: Arc<Vec<(u32, u32, NextItem)>>,
}

impl View {
    /// Predicts each customer's next visit. Requires a customer and a time column.
    pub fn recommend_next_basket(&self, options: &RecommendOptions) -> Result<Outcome<NextBasketTable>> {
        let (baskets, visits) = (self.baskets(), self.group_visits("⟦next_basket⟧")?);
        let mut findings = Vec::from_iter(self.describe_missing_times());
        let excluded_items = resolve_excluded_items(baskets.items(), options, &mut findings)?;
        let predictions = baskets.predict_next_baskets(&visits, &excluded_items, options.top)?;
        let get_id = |row: u32| {
            self.dataset.customers.as_ref().and_then(|customers| customers.get(row)).unwrap_or_default()
        };
        let ids = Names::from_iter(predictions.iter().map(|prediction| get_id(prediction.row)));
        let order = argsort_names(&ids);
        let rows = Vec::from_iter(order.iter().zip(0..).flat_map(|(&index, customer)| {
            predictions[index as usize]
                .items
                .iter()
                .zip(1..)
                .map(move |(&next_item, rank)| (customer, rank, next_item))
        }));
        findings.push(diagnostic!(
            "recommendations_made",
            "Made {row_count:prediction} for {customer_count:customer}, of which {repeat_count} are repeats. About {expected_count} should come true",
            row_count = rows.len(),
            customer_count = order.len(),
            repeat_count = rows.iter().filter(|row| row.2.is_repeat).count(),
            expected_count = rows.iter().map(|row| row.2.probability).sum::<f64>().round() as usize
        ));
        let table = NextBasketTable {
            items: baskets.items().clone(),
            customers: order.iter().map(|&index| &ids[index as usize]).collect(),
            has_integer_customers: self.dataset.load_report.has_integer_customers,
            rows: rows.into(),
        };
        Ok(self.build_outcome(
            vec![message!("the top {top} for each customer's next visit", top = options.top)],
            findings,
            table,
        ))
    }

    /// Holds out each customer's last visit, and measures the recall of the predictions for it.
    pub fn evaluate_next_basket(&self, options: &RecommendOptions) -> Result<Outcome<NextBasketRecall>> {
        let (baskets, visits) = (self.baskets(), self.group_visits("⟦next_basket⟧")?);
        let mut findings = Vec::from_iter(self.describe_missing_times());
        let excluded_items = resolve_excluded_items(baskets.items(), options, &mut findings)?;
        let recall = baskets.evaluate_next_baskets(&visits, &excluded_items, options.top)?;
        findings.push(diagnostic!(
            "recall",
            "Recall at {top}: {model_percent:.1}%, against {personal_percent:.1}% for personal frequency and {best_seller_percent:.1}% for best sellers, on the last visit of {customer_count:customer}",
            top = options.top,
            model_percent = 100. * recall.model[0],
            personal_percent = 100. * recall.personal_frequency[0],
            best_seller_percent = 100. * recall.best_sellers[0],
            customer_count = recall.customer_count
        ));
        findings.push(diagnostic!(
            "calibration",
            "The probabilities predicted {predicted_count:hit}, and there were {hit_count}",
            predicted_count = recall.predicted_hit_count.round() as usize,
            hit_count = recall.hit_count
        ));
        Ok(self.build_outcome(Vec::new(), findings, recall))
    }
}

impl NextBasketTable {
    /// Iterates over `(customer id, item name, prediction)`.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &NextItem)> {
        self.rows.iter().map(|(customer, _, next_item)| {
            (&self.customers[*customer as usize], self.items.name(next_item.item), next_item)
        })
    }
}

impl TabularResult for NextBasketTable {
    fn row_count(&self) -> usize {
        self.rows.len()
    }

    fn title(&self) -> &'static str {
        "next baskets"
    }

    fn to_table(&self) -> Table {
        let fields = vec![
            Field::new("customer", DataType::from_names(self.customers.clone(), self.has_integer_customers)),
            Field::new("rank", DataType::Number(MeasureKind::Integer)),
            build_item_field("item", &self.items),
            Field::new("probability", DataType::Number(MeasureKind::Rate)),
            Field::new("is_repeat", DataType::Number(MeasureKind::Boolean)),
        ];
        let rows = self.rows.clone();
        Table::from_ranges(fields, rows.len(), move |range| {
            let iter_rows = || rows[range.clone()].iter();
            vec![
                ColumnChunk::Codes(iter_rows().map(|row| row.0).collect()),
                ColumnChunk::Numbers(iter_rows().map(|row| row.1.into()).collect()),
                ColumnChunk::Codes(iter_rows().map(|row| row.2.item).collect()),
                ColumnChunk::Numbers(iter_rows().map(|row| row.2.probability).collect()),
                ColumnChunk::Numbers(iter_rows().map(|row| row.2.is_repeat.into()).collect()),
            ]
        })
    }

    fn describe_table(&self) -> TableDescription {
        TableDescription::new(
            "Each customer's next basket",
            "Probability is that of the item being in the customer's next visit, whenever that is. A repeat is an item that they have bought before.",
        )
    }
}

impl TabularResult for NextBasketRecall {
    fn row_count(&self) -> usize {
        3
    }

    fn title(&self) -> &'static str {
        "recall"
    }

    fn to_table(&self) -> Table {
        let methods = DataType::from_names(
            ["basketry", "personal frequency", "best sellers"].into_iter().collect(),
            false,
        );
        let mut columns = vec![(Field::new("method", methods), ColumnChunk::Codes(vec![0, 1, 2]))];
        columns.extend(["recall", "repeat_recall", "new_recall"].iter().enumerate().map(|(index, &name)| {
            let recalls =
                [self.model, self.personal_frequency, self.best_sellers].map(|recalls| recalls[index]);
            (Field::new(name, DataType::Number(MeasureKind::Rate)), ColumnChunk::Numbers(recalls.into()))
        }));
        columns.push((
            Field::new("customers", DataType::Number(MeasureKind::Integer)),
            ColumnChunk::Numbers(vec![self.customer_count as f64; 3]),
        ));
        Table::from_columns(columns)
    }

    fn describe_table(&self) -> TableDescription {
        TableDescription::new(
            "How well the next basket is predicted",
            "Recall is the part of a customer's last visit that was predicted from their earlier visits, averaged over customers: of \
            all its items, of those that they had bought before, and of the new ones.",
        )
    }
}
