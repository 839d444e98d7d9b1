//! The predictors of whether a customer buys an item on their next visit.

use std::ops::Range;

use rayon::prelude::*;

use super::logistic::LogisticModel;
use crate::{Item, Result, Visits, job};

/// The factors by which a purchase's weight decays with each later visit.
const DECAYS: [f32; 3] = [0.6, 0.85, 0.95];
pub const NEW_FEATURE_COUNT: usize = 12;
pub const REPEAT_FEATURE_COUNT: usize = NEW_FEATURE_COUNT + 15;

/// Without examples, a new item's odds are its popularity, and a repeat's are the customer's own rate.
pub const NEW_PRIOR: LogisticModel<NEW_FEATURE_COUNT> = build_prior(0);
pub const REPEAT_PRIOR: LogisticModel<REPEAT_FEATURE_COUNT> = build_prior(NEW_FEATURE_COUNT);

const fn build_prior<const N: usize>(feature_index: usize) -> LogisticModel<N> {
    let mut coefficients = [0.; N];
    coefficients[feature_index] = 1.;
    LogisticModel(coefficients)
}

/// One customer's purchases of one item. An age is the number of later visits.
#[derive(Clone, Copy)]
pub struct Purchases {
    pub item: Item,
    pub count: u32,
    min_age: u32,
    max_age: u32,
    decayed_counts: [f32; 3],
    /// A decayed count in which a purchase on a small visit weighs more.
    focused_count: f32,
    inverse_size_sum: f32,
}

/// A summary of one customer's visits.
pub struct CustomerHistory {
    pub purchases: Vec<Purchases>,
    visit_count: u32,
    decayed_visit_counts: [f32; 3],
    /// The logarithms of the number of visits, their recent size, the repeat rate and the number of distinct items.
    pub features: [f32; 4],
}

impl CustomerHistory {
    /// `indices` is scratch space, with `u32::MAX` for each item.
    fn new(visits: &Visits, history: Range<usize>, indices: &mut [u32]) -> Self {
        let (mut purchases, mut weights, mut decayed_visit_counts) =
            (Vec::<Purchases>::new(), [1f32; 3], [0f32; 3]);
        let (mut line_count, mut decayed_line_count, mut first_size) = (0., 0., 0.);
        for (visit, age) in history.clone().rev().zip(0..) {
            let size = visits.items[visit].len() as f32;
            let (focused_weight, inverse_size) = (weights[1] / size.sqrt(), size.recip());
            for &item in &visits.items[visit] {
                if indices[item as usize] == u32::MAX {
                    indices[item as usize] = purchases.len() as u32;
                    let (count, decayed_counts, focused_count, inverse_size_sum) = Default::default();
                    purchases.push(Purchases {
                        item,
                        count,
                        min_age: age,
                        max_age: age,
                        decayed_counts,
                        focused_count,
                        inverse_size_sum,
                    });
                }
                let entry = &mut purchases[indices[item as usize] as usize];
                (entry.count, entry.max_age) = (entry.count + 1, age);
                (0..3).for_each(|index| entry.decayed_counts[index] += weights[index]);
                entry.focused_count += focused_weight;
                entry.inverse_size_sum += inverse_size;
            }
            (line_count, decayed_line_count, first_size) =
                (line_count + size, decayed_line_count + weights[1] * size, size);
            (0..3).for_each(|index| decayed_visit_counts[index] += weights[index]);
            // The floor avoids subnormal numbers, which are slow.
            weights = std::array::from_fn(|index| (weights[index] * DECAYS[index]).max(1e-6));
        }
        purchases.iter().for_each(|entry| indices[entry.item as usize] = u32::MAX);
        let distinct_count = purchases.len() as f32;
        let features = [
            history.len() as f32,
            decayed_line_count / decayed_visit_counts[1],
            (line_count - distinct_count + 1.) / (line_count - first_size + 4.),
            distinct_count,
        ];
        Self {
            purchases,
            visit_count: history.len() as u32,
            decayed_visit_counts,
            features: features.map(|value| libm::logf(value.max(0.01))),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct ItemSums {
    purchase_count: f64,
    buyer_count: f64,
    repeat_buyer_count: f64,
    /// The buyers' visits after their first purchase.
    opportunity_count: f64,
    last_visit_count: f64,
    expected_last_visit_count: f64,
    recent_count: f64,
    long_term_count: f64,
    inverse_size_sum: f64,
}

/// The features of all customers and items, from each customer's visits up to a cutoff.
pub struct PurchaseFeatures {
    /// In the order of `Visits::histories`.
    pub customers: Vec<CustomerHistory>,
    item_features: Vec<[f32; 7]>,
    /// The purchases of each item before the cutoff.
    pub item_counts: Vec<f64>,
    /// The logarithm of each count of visits.
    logarithms: Vec<f32>,
}

impl PurchaseFeatures {
    /// Summarises the histories without the last `held_out_count` visits of each.
    pub fn new(visits: &Visits, item_count: usize, held_out_count: usize) -> Result<Self> {
        let summarise_history = |indices: &mut Vec<u32>, history: &Range<usize>| {
            let history = history.start..history.end - held_out_count.min(history.len());
            job::advance_progress(0).map(|()| CustomerHistory::new(visits, history, indices))
        };
        let histories = visits.histories.par_iter().with_min_len(visits.histories.len() / 32);
        let customers: Vec<_> =
            histories.map_init(|| vec![u32::MAX; item_count], summarise_history).collect::<Result<_>>()?;
        let (mut sums, mut visit_totals) = (vec![ItemSums::default(); item_count], [1.; 3]);
        for customer in customers.iter().filter(|customer| customer.visit_count > 0) {
            let [recent_count, _, long_term_count] = customer.decayed_visit_counts.map(f64::from);
            visit_totals =
                [visit_totals[0] + recent_count, visit_totals[1] + 1., visit_totals[2] + long_term_count];
            let inverse_visit_count = f64::from(customer.visit_count).recip();
            for entry in &customer.purchases {
                let sums = &mut sums[entry.item as usize];
                sums.purchase_count += f64::from(entry.count);
                sums.buyer_count += 1.;
                sums.repeat_buyer_count += f64::from(entry.count > 1);
                sums.opportunity_count += f64::from(entry.max_age);
                sums.last_visit_count += f64::from(entry.min_age == 0);
                sums.expected_last_visit_count += f64::from(entry.count) * inverse_visit_count;
                sums.recent_count += f64::from(entry.decayed_counts[0]);
                sums.long_term_count += f64::from(entry.decayed_counts[2]);
                sums.inverse_size_sum += f64::from(entry.inverse_size_sum);
            }
        }
        let compute_mean = |get_terms: fn(&ItemSums) -> [f64; 2]| {
            let totals = sums.iter().map(get_terms).fold([1., 2.], |a, b| [a[0] + b[0], a[1] + b[1]]);
            totals[0] / totals[1]
        };
        let mean_repeat_rate =
            compute_mean(|sums| [sums.purchase_count - sums.buyer_count, sums.opportunity_count]);
        let mean_loyalty = compute_mean(|sums| [sums.repeat_buyer_count, sums.buyer_count]);
        let mean_inverse_size = compute_mean(|sums| [sums.inverse_size_sum, sums.purchase_count]);
        // Each rate is shrunk towards the mean by a few pseudo-counts.
        let compute_item_features = |sums: &ItemSums| {
            let rates = [
                (sums.recent_count + 0.5) / visit_totals[0],
                (sums.last_visit_count + 0.5) / visit_totals[1],
                (sums.long_term_count + 0.5) / visit_totals[2],
                (sums.purchase_count - sums.buyer_count + 2.)
                    / (sums.opportunity_count * mean_repeat_rate + 2.),
                (sums.repeat_buyer_count + 3. * mean_loyalty) / (sums.buyer_count + 3.),
                (sums.inverse_size_sum + 5. * mean_inverse_size) / (sums.purchase_count + 5.),
                (sums.last_visit_count + 10.) / (sums.expected_last_visit_count + 10.),
            ];
            rates.map(|rate| libm::logf(rate as f32))
        };
        let max_visit_count = customers.iter().map(|customer| customer.visit_count).max().unwrap_or(0);
        Ok(Self {
            customers,
            item_features: sums.par_iter().map(compute_item_features).collect(),
            item_counts: sums.iter().map(|sums| sums.purchase_count).collect(),
            logarithms: (0..=max_visit_count).map(|count| libm::logf(count.max(1) as f32)).collect(),
        })
    }

    /// The logarithm of the fraction of recent visits that have `item`.
    pub fn get_recent_popularity(&self, item: Item) -> f32 {
        self.item_features[item as usize][0]
    }

    /// The features of an `item` that `customer` has not bought.
    #[inline]
    pub fn describe_new_item(&self, customer: &CustomerHistory, item: Item) -> [f32; NEW_FEATURE_COUNT] {
        let mut features = [1.; NEW_FEATURE_COUNT];
        features[..7].copy_from_slice(&self.item_features[item as usize]);
        features[7..11].copy_from_slice(&customer.features);
        features
    }

    /// The features of an item that `customer` has bought.
    #[inline]
    pub fn describe_repeat(
        &self,
        customer: &CustomerHistory,
        entry: &Purchases,
    ) -> [f32; REPEAT_FEATURE_COUNT] {
        let shared_features @ [popularity, _, _, repeat_rate, ..] =
            self.describe_new_item(customer, entry.item);
        let rates: [f32; 3] =
            std::array::from_fn(|index| entry.decayed_counts[index] / customer.decayed_visit_counts[index]);
        let [count, last_age, first_age, span] =
            [entry.count, entry.min_age + 1, entry.max_age + 1, entry.max_age - entry.min_age + 1]
                .map(|count| self.logarithms[count as usize]);
        let own_features = [
            libm::logf(rates[2]),
            rates[1].sqrt(),
            rates[0],
            libm::logf(entry.focused_count / customer.decayed_visit_counts[1] + 1e-3),
            count,
            last_age,
            first_age,
            (entry.min_age == 0).into(),
            (entry.count == 1).into(),
            // The time since the last purchase, relative to the usual interval.
            if entry.count > 1 { last_age - span + count } else { 0. },
            count * count,
            count * customer.features[0],
            count * popularity,
            count * repeat_rate,
            last_age * popularity,
        ];
        let mut features = [0.; REPEAT_FEATURE_COUNT];
        features[..NEW_FEATURE_COUNT].copy_from_slice(&shared_features);
        features[NEW_FEATURE_COUNT..].copy_from_slice(&own_features);
        features
    }
}
