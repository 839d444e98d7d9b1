//! Computes one row of the item co-occurrence matrix in one pass over the item's baskets, in O(items) memory.
//!
//! Catalogue-wide commands screen pairs with these rows, and build rules only for the remaining pairs.

use rayon::prelude::*;

use crate::significance::{StratifiedTest, StratumCounts};
use crate::{Item, Result, job};

/// Statistics of the baskets that contain both the row's item and one other item.
#[derive(Clone, Copy, Default)]
pub struct Cooccurrence {
    pub count: u32,
    /// The part of `count` that is from bulk accounts.
    pub bulk_count: u32,
    pub customer_count: u32,
    /// The most recent customer id (1-based), and that customer's basket count so far.
    last_customer: u32,
    last_customer_basket_count: u32,
    sum_of_squares: f64,
    /// Correction to the expected count for these baskets' change of stratum when the row's item is the
    /// antecedent.
    expected_shift: f64,
    pub total_value: f64,
}

impl Cooccurrence {
    /// Kish's design effect for clustering by customer.
    pub fn design_effect(&self) -> f64 {
        self.sum_of_squares / f64::from(self.count - self.bulk_count)
    }
}

/// The co-occurrences of `item` with every other item.
pub struct CooccurrenceRow<'a> {
    test: &'a StratifiedTest<'a>,
    pub item_stratum_counts: &'a [StratumCounts],
    pub item: Item,
    /// The total basket count of each stratum in which `item` occurs, and the fraction of baskets per stratum
    /// that contain it.
    pub stratum_totals: StratumCounts,
    pub item_rates: Vec<f64>,
    entries: Vec<Cooccurrence>,
    touched_items: Vec<Item>,
    /// The count of every item, which is small enough to stay in the cache. Only an item that reaches the minimum has an entry.
    counts: Vec<u32>,
    /// Scratch space: the items with a count, and the positions in one basket of those with an entry.
    counted_items: Vec<Item>,
    positions: Vec<u32>,
}

impl CooccurrenceRow<'_> {
    fn reset_to_item(&mut self, item: Item) {
        self.stratum_totals.iter().for_each(|&(stratum, _)| self.item_rates[stratum] = 0.);
        self.touched_items
            .drain(..)
            .for_each(|other_item| self.entries[other_item as usize] = Cooccurrence::default());
        let strata = &self.test.strata;
        (self.item, self.stratum_totals) = (item, strata.count_by_stratum(strata.baskets.tid_list(item), 1));
        let unshifted_counts = &self.item_stratum_counts[item as usize];
        for (stratum, count) in &mut self.stratum_totals {
            let removed_count = unshifted_counts
                .binary_search_by_key(stratum, |entry| entry.0)
                .map_or(0., |index| unshifted_counts[index].1);
            let stratum_total = f64::from(strata.basket_counts[*stratum]) - removed_count + *count;
            (self.item_rates[*stratum], *count) = (*count / stratum_total, stratum_total);
        }
    }

    /// Counts the items of `rows`, and returns how many distinct ones are at the start of `counted_items`.
    fn count_items(&mut self, rows: &[(u32, u32)]) -> usize {
        let (baskets, mut distinct_count) = (self.test.strata.baskets, 0);
        for &(_, row) in rows {
            let weight = baskets.weight(row);
            // Most items of a sparse row are new, but not predictably, so this has no branch.
            for &item in &baskets.rows()[row as usize] {
                self.counted_items[distinct_count] = item;
                distinct_count += usize::from(self.counts[item as usize] == 0);
                self.counts[item as usize] += weight;
            }
        }
        distinct_count
    }

    /// Fills the row with the items that are in at least `min_count` of the baskets with `item`. The row is empty until
    /// this is called.
    pub fn scan_baskets(&mut self, min_count: u32) {
        let (strata, baskets) = (&self.test.strata, self.test.strata.baskets);
        let get_customer_id = |row: u32| {
            1 + baskets.design().customers.as_ref().map_or(row, |customers| customers.codes[row as usize])
        };
        let has_customers = baskets.design().customers.is_some();
        let mut rows = Vec::from_iter(
            baskets
                .tid_list(self.item)
                .iter()
                .filter(|&&row| baskets.weight(row) > 0)
                .map(|&row| (get_customer_id(row), row)),
        );
        rows.sort_unstable();
        let distinct_count = self.count_items(&rows);
        let counted_items = &self.counted_items[..distinct_count];
        self.touched_items
            .extend(counted_items.iter().filter(|&&item| self.counts[item as usize] >= min_count));
        for (customer, row) in rows {
            let (weight, items) = (baskets.weight(row), &baskets.rows()[row as usize]);
            self.positions.resize(self.positions.len().max(items.len()), 0);
            let mut position_count = 0;
            for (&item, position) in items.iter().zip(0..) {
                self.positions[position_count] = position;
                position_count += usize::from(self.counts[item as usize] >= min_count);
            }
            let positions = self.positions[..position_count].iter().map(|&position| position as usize);
            let tested_weight = strata.get_weight(row);
            let expected_shift = f64::from(tested_weight)
                * (self.item_rates[strata.get_stratum(row, 1) as usize]
                    - self.item_rates[strata.get_stratum(row, 0) as usize]);
            for position in positions.clone() {
                let entry = &mut self.entries[items[position] as usize];
                let previous_count =
                    if entry.last_customer == customer { entry.last_customer_basket_count } else { 0 };
                // Without customer ids, each of the row's `weight` baskets counts as a distinct customer.
                let (new_customer_count, square_increment) = if has_customers {
                    (u32::from(previous_count == 0), 2 * previous_count + weight)
                } else {
                    (weight, 1)
                };
                entry.bulk_count += weight - tested_weight;
                entry.sum_of_squares += f64::from(tested_weight) * f64::from(square_increment);
                (entry.count, entry.customer_count, entry.expected_shift) = (
                    entry.count + weight,
                    entry.customer_count + new_customer_count,
                    entry.expected_shift + expected_shift,
                );
                (entry.last_customer, entry.last_customer_basket_count) = (customer, previous_count + weight);
            }
            if let Some(values) =
                baskets.values().map(|all_values| &all_values[baskets.rows().span(row as usize)])
            {
                let item_value =
                    items.iter().position(|&item| item == self.item).map_or(0., |index| values[index]);
                for position in positions {
                    self.entries[items[position] as usize].total_value +=
                        f64::from(weight) * (item_value + values[position]);
                }
            }
        }
        counted_items.iter().for_each(|&item| self.counts[item as usize] = 0);
    }

    /// Iterates over the other items that co-occur with `item`.
    pub fn iter(&self) -> impl Iterator<Item = (Item, &Cooccurrence)> {
        self.touched_items
            .iter()
            .filter(|&&other_item| other_item != self.item)
            .map(|&other_item| (other_item, self.get(other_item)))
    }

    pub fn get(&self, other_item: Item) -> &Cooccurrence {
        &self.entries[other_item as usize]
    }

    /// The expected joint count with `other_item`, as a rule reports it.
    pub fn compute_expected_count(&self, other_item: Item) -> f64 {
        self.adjust_expected_count(other_item, self.compute_stratified_count(other_item))
            + f64::from(self.get(other_item).bulk_count)
    }

    /// The joint count with `other_item`, without bulk accounts.
    pub fn get_tested_count(&self, other_item: Item) -> f64 {
        (self.get(other_item).count - self.get(other_item).bulk_count).into()
    }

    /// Adjusts the `stratified_count` of `other_item` for the confounders.
    pub fn adjust_expected_count(&self, other_item: Item, stratified_count: f64) -> f64 {
        self.test.bind_confounders()(
            [&[], &[self.item], &[other_item]],
            self.get_tested_count(other_item),
            stratified_count,
        )
    }

    /// The expectation of the tested count with `other_item` under independence within strata.
    pub fn compute_stratified_count(&self, other_item: Item) -> f64 {
        let compute_term = |&(stratum, count): &(usize, f64)| self.item_rates[stratum] * count;
        // Independent sums hide the latency of the additions.
        let (chunks, remainder) = self.item_stratum_counts[other_item as usize].as_chunks::<4>();
        let sums = chunks
            .iter()
            .fold([0.; 4], |sums, chunk| std::array::from_fn(|lane| sums[lane] + compute_term(&chunk[lane])));
        self.get(other_item).expected_shift
            + sums.iter().sum::<f64>()
            + remainder.iter().map(compute_term).sum::<f64>()
    }
}

impl StratifiedTest<'_> {
    pub fn get_item_stratum_counts(&self) -> &[StratumCounts] {
        self.item_stratum_counts.get_or_init(|| {
            // Sequential on purpose: a rayon thread that blocked here could steal a task that needs this
            // value, and deadlock.
            (0..self.strata.baskets.items().len() as Item)
                .map(|item| self.strata.count_by_stratum(self.strata.baskets.tid_list(item), 0))
                .collect()
        })
    }

    /// Applies `map_row` in parallel to the co-occurrence row of each of `items`.
    pub fn map_rows<T: Send>(
        &self,
        items: &[Item],
        map_row: impl Fn(&mut CooccurrenceRow) -> T + Sync,
    ) -> Result<Vec<T>> {
        job::begin_phase("screening pairs", items.len());
        let (strata, item_stratum_counts) = (&self.strata, self.get_item_stratum_counts());
        let create_row = || CooccurrenceRow {
            test: self,
            item_stratum_counts,
            item: 0,
            stratum_totals: Vec::new(),
            item_rates: vec![0.; strata.basket_counts.len()],
            entries: vec![Cooccurrence::default(); item_stratum_counts.len()],
            touched_items: Vec::new(),
            counts: vec![0; item_stratum_counts.len()],
            counted_items: vec![0; item_stratum_counts.len() + 1],
            positions: Vec::new(),
        };
        let process_item = |row: &mut CooccurrenceRow, &item: &Item| {
            row.reset_to_item(item);
            job::advance_progress(1).map(|()| map_row(row))
        };
        items.par_iter().with_min_len(items.len() / 256).map_init(create_row, process_item).collect()
    }
}
