//! Screens item pairs for those that could have a significant negative association.

use libm::{lgamma, log};

use super::row::CooccurrenceRow;
use crate::significance::{MAX_LOWER_TAIL_FACTOR, MAX_SCREENING_ALPHA, SCREENING_Z, StratifiedTest};
use crate::{Item, Result};

/// For a probability p ≤ 1/2, −ln(1 − p) ≤ 2 ln(2) p.
const MAX_SURPRISAL_PER_EXPECTED_COUNT: f64 = 2. * std::f64::consts::LN_2;

impl StratifiedTest<'_> {
    /// For each item in `lhs`, returns the items whose joint count may be significantly below its
    /// expectation, with that count.
    pub fn find_substitute_candidates(&self, lhs: &[Item]) -> Result<Vec<Vec<(Item, u32)>>> {
        let (strata, item_counts) = (&self.strata, self.strata.baskets.item_counts());
        let should_screen = self.corrected_alpha(1) <= MAX_SCREENING_ALPHA && self.cases.is_none();
        let max_factor = if self.confounder_models.is_empty() { 1. } else { MAX_LOWER_TAIL_FACTOR };
        let mut items_by_frequency = Vec::from_iter(0..item_counts.len() as Item);
        items_by_frequency.sort_by_key(|&item| !item_counts[item as usize]);
        let mut max_stratum_counts = vec![0f64; strata.basket_counts.len()];
        self.get_item_stratum_counts().iter().flatten().for_each(|&(stratum, count)| {
            max_stratum_counts[stratum] = max_stratum_counts[stratum].max(count)
        });

        self.map_rows(lhs, |row: &mut CooccurrenceRow| {
            // `required_surprisal` is −ln(corrected alpha), minus an upper bound on the −ln(p) that dense
            // strata can contribute.
            let (mut required_surprisal, mut max_rate, mut max_odds, mut expected_upper_bound) =
                (-log(self.corrected_alpha(1)), 0f64, 0f64, 0.);
            for &(stratum, stratum_total) in &row.stratum_totals {
                let (rate, item_basket_count) =
                    (row.item_rates[stratum], row.item_rates[stratum] * stratum_total);
                // Baskets that are reassigned to this stratum can add to the other item's count.
                let max_other_count = (max_stratum_counts[stratum] + item_basket_count).min(stratum_total);
                if 2. * item_basket_count > stratum_total - max_other_count {
                    required_surprisal -= lgamma(stratum_total + 1.)
                        - lgamma(item_basket_count + 1.)
                        - lgamma(stratum_total - item_basket_count + 1.);
                } else {
                    expected_upper_bound +=
                        item_basket_count * max_other_count / (stratum_total - max_other_count);
                    max_odds = max_odds.max(item_basket_count / (stratum_total - max_other_count));
                }
                max_rate = max_rate.max(rate);
            }
            if should_screen
                && MAX_SURPRISAL_PER_EXPECTED_COUNT * max_factor * expected_upper_bound < required_surprisal
            {
                return Vec::new();
            }
            row.scan_baskets(1);
            // By Markov's inequality, a count of 0 is not significant unless the expected count is at least
            // about 1.
            let min_count =
                f64::max(0.99 / max_rate, required_surprisal / MAX_SURPRISAL_PER_EXPECTED_COUNT / max_odds)
                    / max_factor;
            let frequent_items = items_by_frequency.iter().take_while(|&&other_item| {
                !should_screen || f64::from(item_counts[other_item as usize]) >= min_count
            });
            let min_stratified_count = 0.5 * required_surprisal / MAX_SURPRISAL_PER_EXPECTED_COUNT;
            let is_below_expected = |&&other_item: &&Item| {
                let (count, stratified_count) =
                    (row.get_tested_count(other_item), row.compute_stratified_count(other_item));
                if max_factor * stratified_count < min_stratified_count {
                    return false;
                }
                let factor = (row.adjust_expected_count(other_item, stratified_count) / stratified_count)
                    .min(max_factor);
                if factor.max(1.) * stratified_count < min_stratified_count {
                    return false;
                }
                let deficit = factor * stratified_count - count;
                let compute_variance = |&(stratum, count): &(usize, f64)| {
                    row.item_rates[stratum]
                        * (1. - row.item_rates[stratum])
                        * count
                        * (1. - count / f64::from(strata.basket_counts[stratum]))
                };
                // This variance ignores the reassignment of the item's baskets, so the factor 0.8 adds a
                // safety margin.
                deficit > 0.99
                    && deficit
                        > 0.8
                            * SCREENING_Z
                            * factor.min(1.).sqrt()
                            * row.item_stratum_counts[other_item as usize]
                                .iter()
                                .map(compute_variance)
                                .sum::<f64>()
                                .sqrt()
            };
            frequent_items
                .filter(|other_item| !should_screen || is_below_expected(other_item))
                .map(|&other_item| (other_item, row.get(other_item).count))
                .collect()
        })
    }
}
