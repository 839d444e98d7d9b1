//! Estimates the size of a search from random descents (Knuth, "Estimating the Efficiency of Backtrack
//! Programs", 1975).
//!
//! Each step of a descent adds a random item that keeps the itemset frequent. With c₁, c₂ … cₖ candidates at
//! its steps, the descent estimates c₁ c₂ … cₖ / k! frequent itemsets of length k, since each is reachable in
//! k! orders.

use super::{Search, Target};
use crate::util::random::next_split_mix64;
use crate::{Item, job};

const MAX_DESCENTS: usize = 400;
/// No new descent starts once this many item occurrences have been scanned.
const MAX_SCANNED_ITEMS: usize = 1 << 29;

impl Search<'_> {
    /// Whether the estimate applies: the search has no result limit, and finds all frequent itemsets without
    /// anchors or sharding.
    pub(super) fn can_estimate_size(&self) -> bool {
        self.limit == u128::MAX
            && self.target == Target::All
            && self.anchor_count == 0
            && self.root_mask.is_none()
    }

    /// Estimates the final result count of the search.
    pub(super) fn estimate_size(&self) -> f64 {
        let (baskets, max_length) = (self.baskets, *self.counter.lengths.end());
        let (mut rng_state, mut scanned_item_count, mut estimate_sum, mut descent_count) = (0, 0, 0., 0);
        let mut counts = vec![0; baskets.items().len()];
        while descent_count < MAX_DESCENTS
            && scanned_item_count < MAX_SCANNED_ITEMS
            && job::advance_progress(0).is_ok()
        {
            let (mut candidates, mut rows, mut estimated_set_count) =
                (self.ranking.clone(), Vec::<u32>::new(), 1.);
            for length in 1..=max_length {
                if candidates.is_empty() {
                    break;
                }
                estimated_set_count *= candidates.len() as f64 / length as f64;
                estimate_sum += estimated_set_count * self.counter.count_hypercube_results(length, 0) as f64;
                let item: Item =
                    candidates.swap_remove(next_split_mix64(&mut rng_state) as usize % candidates.len());
                match length {
                    1 => rows.extend(baskets.tid_list(item)),
                    _ => baskets.tid_lists().filter_rows(&std::mem::take(&mut rows), item, &mut rows),
                }
                candidates.iter().for_each(|&other_item| counts[other_item as usize] = 0);
                for &row in &rows {
                    let (items, weight) = (&baskets.rows()[row as usize], baskets.weight(row));
                    items.iter().for_each(|&other_item| {
                        counts[other_item as usize] = weight.wrapping_add(counts[other_item as usize])
                    });
                    scanned_item_count += items.len();
                }
                candidates.retain(|&other_item| counts[other_item as usize] >= self.min_count);
            }
            descent_count += 1;
        }
        estimate_sum / descent_count.max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Baskets;

    #[test]
    fn size_estimate_approximates_exact_count() {
        let mut rng_state = 7;
        for (item_count, percent, min_count) in [(30, 70, 20), (200, 20, 4), (25, 90, 100)] {
            let generate_basket = |_| {
                Vec::from_iter(
                    (0..item_count)
                        .filter(|_| next_split_mix64(&mut rng_state) % 100 < percent)
                        .map(|item| item.to_string()),
                )
            };
            let baskets = Baskets::from_lists((0..300).map(generate_basket)).unwrap();
            let search = Search::new(&baskets, min_count, 1..=usize::MAX);
            let ratio = search.estimate_size() / search.count_results().unwrap().unwrap() as f64;
            assert!((0.6..1.6).contains(&ratio), "{ratio}");
        }
    }
}
