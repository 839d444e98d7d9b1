//! The value of a rule: the sum of its items' values over the baskets that contain all of them.

use rayon::prelude::*;

use crate::rules::Rules;
use crate::util::sort_key;
use crate::{Baskets, Item, Result, job};

impl Rules {
    /// Computes each rule's value. Does nothing if `baskets` has no values or they are already computed.
    pub(super) fn add_values(&mut self, baskets: &Baskets) -> Result<()> {
        let Some(values) = baskets.values().filter(|_| !self.has_values) else { return Ok(()) };
        job::begin_phase("computing values", self.len());
        let compute_value = |items: &[Item]| {
            let compute_row_value = |&row: &u32| {
                let (basket_items, values) =
                    (&baskets.rows()[row as usize], &values[baskets.rows().span(row as usize)]);
                let get_item_value = |item| {
                    basket_items
                        .iter()
                        .position(|other_item| other_item == item)
                        .map_or(0., |index| values[index])
                };
                items.iter().map(get_item_value).sum::<f64>() * f64::from(baskets.weight(row))
            };
            // Fold from +0.0, because `sum` of an empty iterator is −0.0.
            baskets.rows_containing(items).iter().map(compute_row_value).fold(0., |sum, value| sum + value)
        };
        // Rules over the same itemset have the same value, so compute it once per itemset.
        let collect_rule_items = |rule_index: usize| {
            let mut items = [self.get(rule_index).lhs(), self.get(rule_index).rhs()].concat();
            items.sort_unstable();
            items
        };
        let compute_key = |rule_index| {
            self.index.compute_key(self.get(rule_index).lhs().iter().chain(self.get(rule_index).rhs())).hash
        };
        let mut keyed_rules = sort_key::try_collect_parallel(
            (0..self.len()).into_par_iter().map(|rule_index| (compute_key(rule_index), rule_index, 0.)),
        )?;
        keyed_rules.par_sort_unstable_by_key(|rule| rule.0);
        keyed_rules
            .par_chunk_by_mut(|a, b| a.0 == b.0 && collect_rule_items(a.1) == collect_rule_items(b.1))
            .try_for_each(|group| {
                let value = compute_value(&collect_rule_items(group[0].1));
                group.iter_mut().for_each(|rule| rule.2 = value);
                job::advance_progress(group.len())
            })?;
        keyed_rules.par_sort_unstable_by_key(|rule| rule.1);
        self.values = sort_key::try_collect_parallel(keyed_rules.par_iter().map(|rule| rule.2))?;
        self.has_values = true;
        Ok(())
    }
}
