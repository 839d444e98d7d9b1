//! The expected number of false discoveries among all pairs of items, for controlling their rate.
//!
//! Most pairs are too rare to reach a small p-value, so Benjamini and Hochberg's bound of pairs × level is far
//! too high. As in Heyse (2011), each pair adds its own null probability of passing. Counts are taken as Poisson,
//! and binned on a logarithmic scale.

use statrs::function::gamma::gamma_lr;

use super::customers::MIN_CUSTOMERS;
use super::strata::Strata;
use crate::Item;

const BINS_PER_DOUBLING: f64 = 4.;
/// Above this mean, a count is nearly continuous, so it passes with a probability equal to the level.
const MAX_DISCRETE_MEAN: f64 = 50.;

fn to_bin(value: f64) -> i32 {
    (BINS_PER_DOUBLING * libm::log2(value)).round() as i32
}

/// The probability that a Poisson count with `mean` has enough customers and an upper tail of at most `level`.
fn compute_pass_probability(mean: f64, level: f64) -> f64 {
    if mean > MAX_DISCRETE_MEAN {
        return level;
    }
    let tails = (MIN_CUSTOMERS.max(mean as u32)..).map(|count| gamma_lr(count.into(), mean));
    tails.into_iter().find(|&tail| tail <= level).unwrap_or(0.)
}

/// A pair's null mean is the number of other lines in the antecedent's baskets, times the consequent's share of
/// all lines.
pub struct NullPairs {
    lhs_bins: Vec<i32>,
    /// Each bin of shares, with its number of items.
    rhs_bins: Vec<(i32, f64)>,
}

impl NullPairs {
    /// Describes the pairs from each of `lhs` to a `rhs_fraction` of the products.
    pub fn new(strata: &Strata, lhs: &[Item], rhs_fraction: f64) -> Self {
        let baskets = strata.baskets;
        let product_counts = &baskets.item_counts()[..baskets.items().product_count()];
        let line_count: f64 = product_counts.iter().copied().map(f64::from).sum();
        let frequent_counts = product_counts.iter().filter(|&&count| count >= MIN_CUSTOMERS);
        let mut bins = Vec::from_iter(frequent_counts.map(|&count| to_bin(f64::from(count) / line_count)));
        bins.sort_unstable();
        let count_other_lines = |&item: &Item| {
            let rows = baskets.tid_list(item).iter();
            rows.map(|&row| {
                f64::from(strata.get_weight(row)) * f64::from(strata.get_size(row).saturating_sub(1))
            })
            .sum::<f64>()
        };
        Self {
            lhs_bins: lhs.iter().map(|item| to_bin(count_other_lines(item).max(1.))).collect(),
            rhs_bins: bins.chunk_by(i32::eq).map(|run| (run[0], run.len() as f64 * rhs_fraction)).collect(),
        }
    }

    /// Returns, for each antecedent, the expected number of null pairs with a p-value of at most `level`.
    pub fn count_false_discoveries(&self, level: f64) -> Vec<f64> {
        let (mut probabilities, mut counts) = (foldhash::HashMap::default(), foldhash::HashMap::default());
        let mut sum_over_consequents = |&lhs_bin: &i32| {
            let compute_probability =
                |&bin: &i32| compute_pass_probability(libm::exp2(f64::from(bin) / BINS_PER_DOUBLING), level);
            let rhs_bins = self.rhs_bins.iter();
            rhs_bins
                .map(|&(rhs_bin, item_count)| {
                    item_count
                        * *probabilities.entry(lhs_bin + rhs_bin).or_insert_with_key(compute_probability)
                })
                .sum::<f64>()
        };
        self.lhs_bins
            .iter()
            .map(|&bin| *counts.entry(bin).or_insert_with_key(&mut sum_over_consequents))
            .collect()
    }
}
