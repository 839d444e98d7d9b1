//! Recommendations from a model fitted to a basket history, and their holdout evaluation.

use std::sync::Arc;

use basketry::internal::{format_name_hint, job, next_split_mix64, truncate_text};
use basketry::{Baskets, EaseModel, Error, Item, Items, MeasureKind, ModelRecommendation, Names, Result};
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use basketry_io::{Diagnostic, diagnostic, message};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::summary::describe_omitted_items;
use crate::view::View;
use crate::{Outcome, RecommendOptions, TabularResult};

/// The holdout set is `1 / HOLDOUT_DIVISOR` of the baskets.
const HOLDOUT_DIVISOR: usize = 5;

/// The model's top recommendations for each basket.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModelRecommendations {
    items: Arc<Items>,
    /// The baskets' ids, and whether they are integers.
    ids: Option<(Names, bool)>,
    lists: Arc<Vec<Vec<ModelRecommendation>>>,
}

impl ModelRecommendations {
    /// Iterates over the recommended item names of each basket, in rank order.
    pub fn iter(&self) -> impl Iterator<Item = Vec<&str>> {
        self.lists
            .iter()
            .map(|list| list.iter().map(|recommendation| self.items.name(recommendation.item)).collect())
    }
}

impl TabularResult for ModelRecommendations {
    fn row_count(&self) -> usize {
        self.lists.iter().map(Vec::len).sum()
    }

    fn title(&self) -> &'static str {
        "recommendations"
    }

    fn to_table(&self) -> Table {
        let iter_rows = || {
            self.lists.iter().zip(0..).flat_map(|(list, basket)| {
                list.iter().zip(1u32..).map(move |(recommendation, rank)| (basket, rank, recommendation))
            })
        };
        let item_type = DataType::from_items(&self.items, std::iter::empty());
        let ids = self.ids.iter().map(|(ids, has_integer_ids)| {
            (
                Field::new("basket", DataType::from_names(ids.clone(), *has_integer_ids)),
                ColumnChunk::Codes(iter_rows().map(|row| row.0).collect()),
            )
        });
        let recommendation_columns = [
            (
                Field::new("rank", DataType::Number(MeasureKind::Integer)),
                ColumnChunk::Numbers(iter_rows().map(|row| row.1.into()).collect()),
            ),
            (
                Field::new("item", item_type.clone()),
                ColumnChunk::Codes(iter_rows().map(|row| row.2.item).collect()),
            ),
            // Round to 4 decimal places, because later digits differ between CPUs.
            (
                Field::new("score", DataType::Number(MeasureKind::Real)),
                ColumnChunk::Numbers(
                    iter_rows().map(|row| (f64::from(row.2.score) * 1e4).round() / 1e4 + 0.).collect(),
                ),
            ),
            (
                Field::new("lhs1", item_type),
                ColumnChunk::Codes(
                    iter_rows().map(|row| row.2.top_contributor.unwrap_or(ColumnChunk::NULL)).collect(),
                ),
            ),
        ];
        Table::from_columns(ids.chain(recommendation_columns).collect())
    }
}

/// The fraction of test baskets whose hidden item is among the recommendations for their remaining items.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HitRates {
    /// The hit rate of the fitted model.
    pub model_hit_rate: f64,
    /// The hit rate of the baseline: the best-selling items that are not in the basket.
    pub best_seller_hit_rate: f64,
    /// The number of test baskets.
    pub basket_count: usize,
}

impl TabularResult for HitRates {
    fn row_count(&self) -> usize {
        2
    }

    fn title(&self) -> &'static str {
        "hit rates"
    }

    fn to_table(&self) -> Table {
        Table::from_columns(vec![
            (
                Field::new(
                    "method",
                    DataType::from_names(["basketry", "best sellers"].into_iter().collect(), false),
                ),
                ColumnChunk::Codes(vec![0, 1]),
            ),
            (
                Field::new("hit_rate", DataType::Number(MeasureKind::Rate)),
                ColumnChunk::Numbers(vec![self.model_hit_rate, self.best_seller_hit_rate]),
            ),
            (
                Field::new("baskets", DataType::Number(MeasureKind::Integer)),
                ColumnChunk::Numbers(vec![self.basket_count as f64; 2]),
            ),
        ])
    }
}

/// Returns a pseudorandom number for `row` and `seed` that is the same on every platform and in every release.
fn hash_row(row: u32, seed: u64) -> usize {
    (next_split_mix64(&mut (seed << 32 | u64::from(row))) >> 33) as usize
}

/// Maps each item id of `source` to the item with the same name in `target_items`, if any.
fn map_items(source: &Baskets, target_items: &Items) -> Vec<Option<Item>> {
    source.items().names().iter().map(|name| target_items.get(name)).collect()
}

/// Whether `item` is a non-product, which is neither recommended nor used as a predictor.
fn is_omitted(items: &Items, item: Item, options: &RecommendOptions) -> bool {
    !options.keep_non_products && items.is_non_product(item)
}

/// Validates `options.top` and resolves `options.exclude`, adding to `notes` for each name that is not in
/// `items`.
pub(super) fn resolve_excluded_items(
    items: &Items,
    options: &RecommendOptions,
    notes: &mut Vec<Diagnostic>,
) -> Result<Vec<Item>> {
    basketry::internal::validate_top(options.top)?;
    let mut excluded_items = resolve_items(items, &options.exclude, notes)?;
    if !options.keep_non_products && !items.non_products.is_empty() {
        excluded_items.extend(&items.non_products);
        notes.push(describe_omitted_items(items));
    }
    Ok(excluded_items)
}

fn resolve_items(items: &Items, names: &[impl AsRef<str>], notes: &mut Vec<Diagnostic>) -> Result<Vec<Item>> {
    let mut resolved_items = Vec::new();
    for name in names.iter().map(AsRef::as_ref) {
        items.check_unambiguous(name)?;
        match items.get(name) {
            Some(item) => resolved_items.extend((!resolved_items.contains(&item)).then_some(item)),
            None => notes.push(diagnostic!(
                "item_not_found",
                "The history has no item '{item}'{hint}",
                item = name,
                hint = format_name_hint(name, items.names().iter())
            )),
        }
    }
    Ok(resolved_items)
}

impl View {
    fn get_or_fit_model(&self) -> Result<&EaseModel> {
        if let Some(model) = self.ease_model.get() {
            return Ok(model);
        }
        let model = self.baskets().fit_ease()?;
        Ok(self.ease_model.get_or_init(|| model))
    }

    /// Recommends items for one `basket`, using this dataset as the history.
    pub fn recommend_for_basket(
        &self,
        basket: &[impl AsRef<str>],
        options: &RecommendOptions,
    ) -> Result<Outcome<ModelRecommendations>> {
        let (items, mut findings) = (self.baskets().items().clone(), Vec::new());
        let (excluded_items, basket_items) = (
            resolve_excluded_items(&items, options, &mut findings)?,
            resolve_items(&items, basket, &mut findings)?,
        );
        let lists =
            vec![self.get_or_fit_model()?.recommend_items(&basket_items, &excluded_items, options.top)]
                .into();
        Ok(self.build_outcome(Vec::new(), findings, ModelRecommendations { items, ids: None, lists }))
    }

    /// Recommends items for each basket of this dataset, using a model fitted to `history`.
    pub fn recommend_from(
        &self,
        history: &Self,
        options: &RecommendOptions,
    ) -> Result<Outcome<ModelRecommendations>> {
        let (baskets, items) = (self.baskets(), history.baskets().items().clone());
        let mut findings = vec![diagnostic!(
            "model_fitted",
            "Learnt from {basket_count:basket} of {source}",
            basket_count = history.baskets().total(),
            source = &history.dataset.load_report.source
        )];
        let (excluded_items, item_map) =
            (resolve_excluded_items(&items, options, &mut findings)?, map_items(baskets, &items));
        if let Some(first_unmapped) = item_map.iter().position(Option::is_none) {
            let (example, unmapped_count) = (
                truncate_text(baskets.items().name(first_unmapped as Item)),
                item_map.iter().filter(|item| item.is_none()).count(),
            );
            if unmapped_count == item_map.len() {
                return Err(Error::data(format!(
                    "none of the items, such as '{example}', is in the history. Check ⟦item⟧"
                )));
            }
            findings.push(diagnostic!(
                "history_items_missing",
                "The history lacks {item_count:item}, such as '{example}'",
                item_count = unmapped_count,
                example
            ));
        }
        let model = history.get_or_fit_model()?;
        job::begin_phase("recommending", baskets.rows().len());
        let recommend_for_row = |row: usize| {
            let basket_items = Vec::from_iter(
                baskets.rows()[row]
                    .iter()
                    .filter_map(|&item| item_map[item as usize])
                    .filter(|&item| !is_omitted(&items, item, options)),
            );
            job::advance_progress(1)
                .map(|()| model.recommend_items(&basket_items, &excluded_items, options.top))
        };
        let lists = (0..baskets.rows().len())
            .into_par_iter()
            .map(recommend_for_row)
            .collect::<Result<Vec<_>>>()?
            .into();
        let ids = (0..baskets.rows().len()).map(|row| baskets.id(row)).collect();
        let recommendations =
            ModelRecommendations { items, ids: Some((ids, self.dataset.load_report.has_integer_ids)), lists };
        findings.push(diagnostic!(
            "recommendations_made",
            "Made {row_count:recommendation} for {basket_count:basket}",
            row_count = recommendations.row_count(),
            basket_count = baskets.rows().len()
        ));
        let mut outcome = self.build_outcome(Vec::new(), findings, recommendations);
        outcome.metadata.load_report.paths.extend(history.dataset.load_report.paths.iter().cloned());
        Ok(outcome)
    }

    /// Computes hit rates on a holdout set: the latest 20% of baskets, or a seeded random 20% if there is no
    /// time column. The model is fitted to the other baskets, and one item is hidden from each test basket.
    pub fn evaluate(&self, options: &RecommendOptions) -> Result<Outcome<HitRates>> {
        let baskets = self.baskets();
        let times = self
            .dataset
            .times
            .as_ref()
            .filter(|_| self.options.time != Some(basketry_io::ColumnChoice::NoColumn));
        let mut rows = Vec::from_iter(0..baskets.rows().len() as u32);
        let get_time = |row: u32| {
            times.map_or(hash_row(row, 0) as f64, |times| times.values[row as usize].max(f64::MIN))
        };
        rows.sort_by(|&a, &b| get_time(a).total_cmp(&get_time(b)));
        let (train_rows, test_rows) = rows.split_at(rows.len() - rows.len() / HOLDOUT_DIVISOR);
        let iter_products = |row: u32| {
            baskets.rows()[row as usize].iter().filter(|&&item| !is_omitted(baskets.items(), item, options))
        };
        let test_rows = Vec::from_iter(test_rows.iter().filter(|&&row| iter_products(row).count() > 1));
        if test_rows.is_empty() {
            return Err(Error::data(
                "⟦evaluate⟧ has no test baskets: no basket in the holdout set has at least two items",
            ));
        }
        let (train_baskets, mut findings) = (baskets.select_rows(train_rows)?, Vec::new());
        let excluded_items = resolve_excluded_items(train_baskets.items(), options, &mut findings)?;
        let (model, item_map) = (train_baskets.fit_ease()?, map_items(baskets, train_baskets.items()));
        let count_hits = |&&row: &&u32| {
            let mut items = Vec::from_iter(iter_products(row).map(|&item| item_map[item as usize]));
            let hidden_item = items.swap_remove(hash_row(row, 1) % items.len());
            let basket_items = Vec::from_iter(items.into_iter().flatten());
            let best_sellers = model
                .ranked_items()
                .iter()
                .filter(|item| !basket_items.contains(item) && !excluded_items.contains(item));
            let is_model_hit = model
                .recommend_items(&basket_items, &excluded_items, options.top)
                .iter()
                .any(|recommendation| Some(recommendation.item) == hidden_item);
            [is_model_hit, best_sellers.take(options.top).any(|&item| Some(item) == hidden_item)]
                .map(usize::from)
        };
        let hit_counts =
            test_rows.par_iter().map(count_hits).reduce(|| [0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
        let [model_hit_rate, best_seller_hit_rate] =
            hit_counts.map(|hit_count| hit_count as f64 / test_rows.len() as f64);
        let holdout = times.map_or(message!("a seeded fifth"), |times| {
            message!("the latest fifth by '{column}'", column = &times.title)
        });
        findings.push(diagnostic!("hit_rate", "Hit rate at {top}: {model_percent:.1}%, against {best_seller_percent:.1}% for best sellers, on {basket_count:basket} of {holdout}", top = options.top, model_percent = 100. * model_hit_rate, best_seller_percent = 100. * best_seller_hit_rate, basket_count = test_rows.len(), holdout));
        Ok(self.build_outcome(
            Vec::new(),
            findings,
            HitRates { model_hit_rate, best_seller_hit_rate, basket_count: test_rows.len() },
        ))
    }
}
