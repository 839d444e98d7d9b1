//! Predicts each customer's next visit, from logistic regressions that are trained on the customers' latest visits.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::logistic::{Example, LogisticModel, compute_sigmoid};
use super::purchase_features::{
    NEW_FEATURE_COUNT, NEW_PRIOR, PurchaseFeatures, REPEAT_FEATURE_COUNT, REPEAT_PRIOR,
};
use crate::util::select::retain_top;
use crate::{Baskets, Item, Result, Visits, job};

/// The candidates are a customer's own items, and at least this many recent best sellers.
const MIN_BEST_SELLERS: usize = 30;
/// Above this many repeat examples, only a sample of the customers is trained on.
const MAX_EXAMPLES: usize = 120_000;
/// Earlier visits are also trained on while there are fewer examples than this, up to `MAX_TRAINING_VISITS` each.
const MIN_EXAMPLES: usize = 20_000;
const MAX_TRAINING_VISITS: usize = 8;
/// The probabilities are calibrated on this many of each customer's best candidates.
const CALIBRATED_COUNT: usize = 12;

/// An item that a customer is likely to buy on their next visit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NextItem {
    /// The item.
    pub item: Item,
    /// The probability that the next visit includes it.
    pub probability: f64,
    /// Whether the customer has bought it before.
    pub is_repeat: bool,
}

/// The prediction for one customer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NextBasket {
    /// The row of one of the customer's baskets.
    pub row: u32,
    /// The likeliest items first.
    pub items: Vec<NextItem>,
}

/// The recall of three methods on each customer's last visit. Each has the mean fraction that was predicted of all its
/// items, of its repeats and of its new items, over the customers who have any.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NextBasketRecall {
    /// The recall of the model.
    pub model: [f64; 3],
    /// The recall of each customer's most frequent items, completed with best sellers.
    pub personal_frequency: [f64; 3],
    /// The recall of the best sellers.
    pub best_sellers: [f64; 3],
    /// The number of customers who have an earlier visit to predict from.
    pub customer_count: usize,
    /// The sum of the model's probabilities, which should be close to `hit_count`.
    pub predicted_hit_count: f64,
    /// The number of the model's items that were bought.
    pub hit_count: usize,
}

/// The features at one cutoff, and the items that can be predicted.
struct Snapshot<'a> {
    visits: &'a Visits,
    held_out_count: usize,
    features: PurchaseFeatures,
    is_excluded: &'a [bool],
    best_sellers: Vec<Item>,
}

impl<'a> Snapshot<'a> {
    fn new(visits: &'a Visits, is_excluded: &'a [bool], held_out_count: usize, top: usize) -> Result<Self> {
        let features = PurchaseFeatures::new(visits, is_excluded.len(), held_out_count)?;
        let mut snapshot = Self { visits, held_out_count, features, is_excluded, best_sellers: Vec::new() };
        snapshot.best_sellers = snapshot.rank_items(
            |item| snapshot.features.get_recent_popularity(item).into(),
            top.max(MIN_BEST_SELLERS),
        );
        Ok(snapshot)
    }

    fn rank_items(&self, get_score: impl Fn(Item) -> f64, top: usize) -> Vec<Item> {
        let is_candidate =
            |&item: &Item| !self.is_excluded[item as usize] && self.features.item_counts[item as usize] > 0.;
        let items = (0..self.is_excluded.len() as Item).filter(is_candidate);
        let mut candidates = Vec::from_iter(items.map(|item| (get_score(item), item, ())));
        retain_top(&mut candidates, top);
        candidates.iter().map(|candidate| candidate.1).collect()
    }

    /// The customers who have a visit before the cutoff.
    fn list_customers(&self) -> Vec<usize> {
        (0..self.visits.histories.len())
            .filter(|&customer| self.visits.histories[customer].len() > self.held_out_count)
            .collect()
    }

    /// The sorted items of the visit that follows the cutoff.
    fn list_next_items(&self, customer: usize) -> Vec<Item> {
        let items = &self.visits.items[self.visits.histories[customer].end - self.held_out_count];
        let mut items =
            Vec::from_iter(items.iter().copied().filter(|&item| !self.is_excluded[item as usize]));
        items.sort_unstable();
        items
    }

    fn iter_repeats(&self, customer: usize) -> impl Iterator<Item = (Item, [f32; REPEAT_FEATURE_COUNT])> {
        let history = &self.features.customers[customer];
        let purchases = history.purchases.iter().filter(|entry| !self.is_excluded[entry.item as usize]);
        purchases.map(|entry| (entry.item, self.features.describe_repeat(history, entry)))
    }

    fn iter_new_items(&self, customer: usize) -> impl Iterator<Item = (Item, [f32; NEW_FEATURE_COUNT])> {
        let (history, cutoff) = (&self.features.customers[customer], self.best_sellers.last());
        let min_popularity = cutoff.map_or(0., |&item| self.features.get_recent_popularity(item));
        let own_items = history.purchases.iter().map(|entry| entry.item);
        let own_best_sellers = Vec::from_iter(
            own_items.filter(|&item| self.features.get_recent_popularity(item) >= min_popularity),
        );
        let new_items = self.best_sellers.iter().filter(move |item| !own_best_sellers.contains(item));
        new_items.map(|&item| (item, self.features.describe_new_item(history, item)))
    }

    fn build_examples<const N: usize, I: Iterator<Item = (Item, [f32; N])>>(
        &self,
        customers: &[usize],
        iter_candidates: impl Fn(usize) -> I + Sync,
    ) -> Vec<Example<N>> {
        let build_examples = |&customer: &usize| {
            let next_items = self.list_next_items(customer);
            // Without this weight, the customers with the largest visits would decide the model.
            let weight = (4. / next_items.len().max(1) as f32).sqrt();
            iter_candidates(customer).map(move |(item, features)| Example {
                features,
                is_positive: next_items.binary_search(&item).is_ok(),
                weight,
            })
        };
        customers.par_iter().flat_map_iter(build_examples).collect()
    }
}

struct Model {
    repeat_model: LogisticModel<REPEAT_FEATURE_COUNT>,
    new_model: LogisticModel<NEW_FEATURE_COUNT>,
    /// Maps a logit to a probability, which the weights of the examples bias.
    calibration: LogisticModel<6>,
}

impl Model {
    /// Fits a model to the visits before each customer's last `held_out_count`.
    fn fit(visits: &Visits, is_excluded: &[bool], held_out_count: usize) -> Result<Self> {
        job::begin_phase("learning", 0);
        let (mut samples, mut repeat_examples, mut new_examples) = (Vec::new(), Vec::new(), Vec::new());
        while samples.len() < MAX_TRAINING_VISITS && repeat_examples.len() + new_examples.len() < MIN_EXAMPLES
        {
            let snapshot = Snapshot::new(visits, is_excluded, held_out_count + samples.len() + 1, 0)?;
            let customers = snapshot.list_customers();
            let example_count: usize =
                customers.iter().map(|&customer| snapshot.features.customers[customer].purchases.len()).sum();
            let sample_size =
                customers.len().min((customers.len() * MAX_EXAMPLES).div_ceil(example_count.max(1)));
            let customers = Vec::from_iter(
                (0..sample_size).map(|index| customers[index * customers.len() / sample_size]),
            );
            repeat_examples
                .append(&mut snapshot.build_examples(&customers, |customer| snapshot.iter_repeats(customer)));
            new_examples.append(
                &mut snapshot.build_examples(&customers, |customer| snapshot.iter_new_items(customer)),
            );
            samples.push((snapshot, customers));
        }
        let mut model = Self {
            repeat_model: REPEAT_PRIOR.fit(&repeat_examples)?,
            new_model: NEW_PRIOR.fit(&new_examples)?,
            calibration: LogisticModel([1., 0., 0., 0., 0., 0.]),
        };
        let iter_examples = |snapshot: &Snapshot, customer: usize| {
            let next_items = snapshot.list_next_items(customer);
            let to_example = |(logit, item, _): (f64, Item, bool)| Example {
                features: describe_logit(snapshot, customer, logit),
                is_positive: next_items.binary_search(&item).is_ok(),
                weight: 1.,
            };
            Vec::from_iter(
                model.rank_candidates(snapshot, customer, CALIBRATED_COUNT).into_iter().map(to_example),
            )
        };
        let examples = (samples.par_iter()).flat_map(|(snapshot, customers)| {
            customers.par_iter().flat_map_iter(|&customer| iter_examples(snapshot, customer))
        });
        let calibration = model.calibration.fit(&examples.collect::<Vec<_>>())?;
        // Calibration must not reverse the order.
        if calibration.0[0] > 0. {
            model.calibration = calibration;
        }
        Ok(model)
    }

    /// Returns the `(logit, item, is_repeat)` of the `top` candidates of `customer`.
    fn rank_candidates(&self, snapshot: &Snapshot, customer: usize, top: usize) -> Vec<(f64, Item, bool)> {
        let repeats = snapshot
            .iter_repeats(customer)
            .map(|(item, features)| (self.repeat_model.compute_logit(&features), item, true));
        let new_items = snapshot
            .iter_new_items(customer)
            .map(|(item, features)| (self.new_model.compute_logit(&features), item, false));
        let mut candidates = Vec::with_capacity(
            snapshot.features.customers[customer].purchases.len() + snapshot.best_sellers.len(),
        );
        candidates.extend(repeats.chain(new_items));
        retain_top(&mut candidates, top);
        candidates
    }

    fn predict_items(&self, snapshot: &Snapshot, customer: usize, top: usize) -> Result<Vec<NextItem>> {
        let to_next_item = |&(logit, item, is_repeat): &(f64, Item, bool)| {
            let probability =
                compute_sigmoid(self.calibration.compute_logit(&describe_logit(snapshot, customer, logit)));
            // Later digits can differ between processors.
            NextItem { item, probability: (probability * 1e6).round() / 1e6, is_repeat }
        };
        job::advance_progress(1)
            .map(|()| self.rank_candidates(snapshot, customer, top).iter().map(to_next_item).collect())
    }
}

fn describe_logit(snapshot: &Snapshot, customer: usize, logit: f64) -> [f32; 6] {
    let [visit_count, size, repeat_rate, item_count] = snapshot.features.customers[customer].features;
    [logit as f32, 1., visit_count, size, repeat_rate, item_count]
}

impl Baskets {
    /// Fits a model, and returns it with the snapshot that lacks each customer's last `held_out_count` visits.
    fn fit_next_basket<'a>(
        &self,
        visits: &'a Visits,
        is_excluded: &'a [bool],
        held_out_count: usize,
        top: usize,
    ) -> Result<(Model, Snapshot<'a>)> {
        crate::itemsets::validate_top(top)?;
        crate::check_limit(
            "predictions (⟦top⟧)",
            visits.histories.len() * top.min(self.items().len()),
            crate::DEFAULT_MAX_RESULTS as usize,
        )?;
        visits.check_repeat_visits(self)?;
        let (model, snapshot) = rayon::join(
            || Model::fit(visits, is_excluded, held_out_count),
            || Snapshot::new(visits, is_excluded, held_out_count, top),
        );
        job::begin_phase("predicting", visits.histories.len());
        Ok((model?, snapshot?))
    }

    fn flag_items(&self, items: &[Item]) -> Vec<bool> {
        let mut flags = vec![false; self.items().len()];
        items.iter().for_each(|&item| flags[item as usize] = true);
        flags
    }

    /// Predicts the `top` likeliest items on the next visit of each identified customer, without `excluded_items`.
    pub fn predict_next_baskets(
        &self,
        visits: &Visits,
        excluded_items: &[Item],
        top: usize,
    ) -> Result<Vec<NextBasket>> {
        let is_excluded = self.flag_items(excluded_items);
        let (model, snapshot) = self.fit_next_basket(visits, &is_excluded, 0, top)?;
        let predict_basket = |(customer, history): (usize, &std::ops::Range<usize>)| {
            Ok(NextBasket {
                row: visits.get_first_row(history.start),
                items: model.predict_items(&snapshot, customer, top)?,
            })
        };
        visits.histories.par_iter().enumerate().map(predict_basket).collect()
    }

    /// Holds out each customer's last visit, and measures how much of it `top` predictions from the earlier ones recall.
    pub fn evaluate_next_baskets(
        &self,
        visits: &Visits,
        excluded_items: &[Item],
        top: usize,
    ) -> Result<NextBasketRecall> {
        let is_excluded = self.flag_items(excluded_items);
        let (model, snapshot) = self.fit_next_basket(visits, &is_excluded, 1, top)?;
        let item_counts = &snapshot.features.item_counts;
        let best_sellers = snapshot.rank_items(|item| item_counts[item as usize], top);
        let total_count = item_counts.iter().sum::<f64>() + 1.;
        let evaluate_customer = |customer: usize| {
            let (next_items, purchases) =
                (snapshot.list_next_items(customer), &snapshot.features.customers[customer].purchases);
            let is_repeat = |item: Item| purchases.iter().any(|entry| entry.item == item);
            let own_counts = purchases
                .iter()
                .filter(|entry| !is_excluded[entry.item as usize])
                .map(|entry| (entry.item, entry.count));
            let new_counts = best_sellers.iter().filter(|&&item| !is_repeat(item)).map(|&item| (item, 0));
            let to_candidate = |(item, count): (Item, u32)| {
                (f64::from(count) + item_counts[item as usize] / total_count, item, ())
            };
            let mut frequent_items = Vec::from_iter(own_counts.chain(new_counts).map(to_candidate));
            retain_top(&mut frequent_items, top);
            let predictions = model.predict_items(&snapshot, customer, top)?;
            let count_hits = |items: &mut dyn Iterator<Item = Item>| {
                let hits = items.filter(|item| next_items.binary_search(item).is_ok()).map(is_repeat);
                hits.fold([0.; 3], |[all, repeats, new], is_repeat| {
                    [all + 1., repeats + f64::from(is_repeat), new + f64::from(!is_repeat)]
                })
            };
            let hit_counts = [
                count_hits(&mut predictions.iter().map(|prediction| prediction.item)),
                count_hits(&mut frequent_items.iter().map(|candidate| candidate.1)),
                count_hits(&mut best_sellers.iter().copied()),
            ];
            let predicted_count: f64 = predictions.iter().map(|prediction| prediction.probability).sum();
            Ok((hit_counts, count_hits(&mut next_items.iter().copied()), predicted_count))
        };
        let results =
            snapshot.list_customers().into_par_iter().map(evaluate_customer).collect::<Result<Vec<_>>>()?;
        let [model, personal_frequency, best_sellers] = std::array::from_fn(|method| {
            std::array::from_fn(|kind| {
                let recalls = results
                    .iter()
                    .filter(|result| result.1[kind] > 0.)
                    .map(|result| result.0[method][kind] / result.1[kind]);
                recalls.clone().sum::<f64>() / recalls.count() as f64
            })
        });
        Ok(NextBasketRecall {
            model,
            personal_frequency,
            best_sellers,
            customer_count: results.iter().filter(|result| result.1[0] > 0.).count(),
            predicted_hit_count: results.iter().map(|result| result.2).sum(),
            hit_count: results.iter().map(|result| result.0[0][0] as usize).sum(),
        })
    }
}
