//! Top-k rules by leverage, searched separately for each consequent.
//!
//! N² × leverage is at most count × (N − the consequent's count). On dense data this bound leaves few
//! consequents, each with a high minimum count, whereas a single minimum count for all of them would admit
//! millions of itemsets.

use crate::mining::miner::Miner;
use crate::{Item, Measure, Result, Rule, Rules, Sort};

impl Miner<'_> {
    /// Whether [`Miner::lower_support_per_consequent`] applies, given `top_rules`, the top rules with a count
    /// of at least `searched_count`.
    pub(super) fn has_few_remaining_consequents(
        &self,
        top_rules: &Rules,
        searched_count: u32,
        min_count: u32,
    ) -> bool {
        let options = self.options;
        options.sort() == Sort::By(Measure::Leverage)
            && options.top() == Some(top_rules.len())
            && options.max_rhs == 1
            && !options.unordered
            && !options.uses_measure(Measure::Improvement)
            && !self.baskets.items().is_sequential()
            && self.find_remaining_consequents(top_rules, searched_count, min_count).len()
                <= self.budget.max_consequents
    }

    /// Returns the consequents that can still contribute to `top_rules`, each with the minimum count that
    /// such a rule needs.
    fn find_remaining_consequents(
        &self,
        top_rules: &Rules,
        searched_count: u32,
        min_count: u32,
    ) -> Vec<(Item, u32)> {
        let last_counts = top_rules.get(top_rules.len() - 1).counts();
        let min_numerator = last_counts
            .compute_ratio(Measure::Leverage)
            .map_or(0, |ratio| ratio.numerator.max(0).cast_unsigned());
        let compute_item_bound = |(&count, item): (&u32, Item)| {
            let count_bound =
                min_numerator.div_ceil(u64::from(last_counts.total - count).max(1)).max(min_count.into());
            let is_candidate =
                count_bound <= count.min(searched_count - 1).into() && self.filter.allows_rhs(item);
            is_candidate.then_some((item, count_bound as u32))
        };
        self.baskets.item_counts().iter().zip(0..).filter_map(compute_item_bound).collect()
    }

    pub(super) fn lower_support_per_consequent(
        &self,
        mut top_rules: Rules,
        mut searched_count: u32,
        min_count: u32,
    ) -> Result<Rules> {
        let baskets = self.baskets;
        loop {
            let (consequents, next_count) = (
                self.find_remaining_consequents(&top_rules, searched_count, min_count),
                self.compute_next_min_count(searched_count),
            );
            if consequents.is_empty() {
                top_rules.provenance.min_count = min_count;
                return Ok(top_rules);
            }
            let mut rule_sides = Vec::from_iter(top_rules.iter().map(Rule::to_sides));
            for (item, count_bound) in consequents
                .into_iter()
                .filter(|&(item, _)| baskets.item_counts()[item as usize] >= next_count)
            {
                let mut item_miner = Miner::with_budget(baskets, self.options, self.budget)?;
                item_miner.filter.rhs = vec![item];
                let item_rules =
                    self.filter_and_rank(item_miner.mine_with_min_count(count_bound.max(next_count))?)?;
                rule_sides.extend(
                    item_rules.iter().filter(|rule| rule.counts().joint < searched_count).map(Rule::to_sides),
                );
            }
            (top_rules, searched_count) =
                (self.filter_and_rank_sides(&rule_sides, top_rules.provenance)?, next_count.max(1));
        }
    }
}
