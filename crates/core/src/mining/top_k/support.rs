//! Top-k rules by a measure that the count bounds, or above a fixed minimum count.
//!
//! A rule's count bounds its sort measure, so the minimum count is lowered until the bound falls below the
//! k-th rule's measure. Ranking by leverage instead of using a minimum support is from Webb and Zhang,
//! "K-Optimal Rule Discovery" (2005).

use crate::mining::miner::Miner;
use crate::rules::{Provenance, Rule, RuleOptions, Rules};
use crate::{DEFAULT_MAX_RESULTS, Measure, Result, Sort};

/// The search first runs on one row in this many, if that sample is large enough.
const SAMPLE_STEP: usize = 16;

impl Miner<'_> {
    pub(super) fn compute_itemset_limit(&self) -> usize {
        let limit = match (self.needs_baskets_to_rank(), self.filter.lengths.end()) {
            (false, _) => self.budget.max_itemsets,
            // A pair has fewer subsets to count than a triple.
            (true, 2) => 3 * self.budget.max_evaluated_itemsets,
            (true, _) => self.budget.max_evaluated_itemsets,
        };
        limit.max(self.options.top().unwrap_or(0).saturating_mul(20)).min(DEFAULT_MAX_RESULTS as usize)
    }

    /// Ranks the rules with a count of at least `min_count`, or returns `None` if that exceeds the budget.
    fn try_rank_above(&self, min_count: u32) -> Result<Option<Rules>> {
        let search = self.build_itemset_search(min_count, self.compute_itemset_limit() as u128);
        let rank_rules = |hypercubes| self.filter_and_rank(self.generate_rules(&hypercubes, min_count)?);
        search.collect_hypercubes()?.map(rank_rules).transpose()
    }

    pub(super) fn rank_above_top_pairs(&self, top: usize) -> Result<Rules> {
        let mut pairs = self.mine_pairs_only()?;
        let competitive_count =
            if pairs.len() == top { self.compute_min_competitive_count(&pairs) } else { 0 };
        pairs.provenance.is_pairs_only = true;
        Ok(self.try_rank_above(self.min_allowed_count().max(competitive_count))?.unwrap_or(pairs))
    }

    pub(super) fn rank_by_lowering_support(
        &self,
        top: usize,
        explicit_min_count: Option<u32>,
    ) -> Result<Rules> {
        let rules = self.search_from_estimate(top, explicit_min_count)?;
        if !rules.provenance.is_min_count_raised {
            return Ok(rules);
        }
        if !self.allows_pairs_only() {
            return self.merge_infrequent_pairs(rules, self.min_allowed_count());
        }
        let mut pairs = self.mine_pairs_only()?;
        pairs.provenance.is_pairs_only = true;
        Ok(pairs)
    }

    fn mine_pairs_only(&self) -> Result<Rules> {
        let options = RuleOptions { max_length: Some(2), max_rhs: 1, ..self.options.clone() };
        let miner = Miner::with_budget(self.baskets, &options, self.budget)?;
        miner.execute_plan(miner.plan_top_k(options.top().unwrap_or(usize::MAX), None))
    }

    /// A minimum count raised by the itemset limit can exclude the highest-ranked rules, so merges the top
    /// pairs with a count of at least `pair_min_count` into `rules`.
    fn merge_infrequent_pairs(&self, rules: Rules, pair_min_count: u32) -> Result<Rules> {
        let pairs = match self.filter.lengths.clone().into_inner() {
            (2, 3..) => self.mine_pairs_only()?,
            (2, 2) if self.is_wide_and_dense() => {
                self.select_top_candidates(self.budget.max_infrequent_pairs, pair_min_count, true)?.0
            }
            _ => return Ok(rules),
        };
        self.merge_infrequent_rules(rules, &pairs)
    }

    /// Ranks `rules` together with those of `other_rules` that are below their minimum count.
    pub(super) fn merge_infrequent_rules(&self, rules: Rules, other_rules: &Rules) -> Result<Rules> {
        let infrequent_rules =
            other_rules.iter().filter(|rule| rule.counts().joint < rules.provenance.min_count);
        let mut sides = Vec::from_iter(rules.iter().chain(infrequent_rules).map(Rule::to_sides));
        sides.sort_unstable();
        sides.dedup();
        self.filter_and_rank_sides(&sides, Provenance { has_infrequent_pairs: true, ..rules.provenance })
    }

    fn search_from_estimate(&self, top: usize, explicit_min_count: Option<u32>) -> Result<Rules> {
        if explicit_min_count.is_none()
            && let Some(estimate) = self.estimate_min_count(top)?
        {
            let rules = self.lower_support_until_complete(top, estimate, None)?;
            // A raised minimum count must not depend on the sample, so in that case search again without the
            // estimate.
            if !rules.provenance.is_min_count_raised {
                return Ok(rules);
            }
        }
        let (lower_bound, mut counts) =
            (explicit_min_count.unwrap_or(self.min_allowed_count()), self.baskets.item_counts().to_vec());
        counts.sort_unstable_by(|a, b| b.cmp(a));
        let initial_count = counts.get(top.isqrt()).map_or(lower_bound, |&count| count.max(lower_bound));
        self.lower_support_until_complete(top, initial_count, explicit_min_count)
    }

    /// Estimates the final minimum count from a sample, since each lowering step scans every basket. An
    /// inaccurate estimate affects only the run time.
    fn estimate_min_count(&self, top: usize) -> Result<Option<u32>> {
        if self.baskets.rows().len() < SAMPLE_STEP * self.budget.min_sample_rows
            || self.baskets.items().is_sequential()
        {
            return Ok(None);
        }
        let sample = self.baskets.sample_rows(SAMPLE_STEP)?;
        let options =
            RuleOptions { significant: false, columns: None, min_customers: None, ..self.options.clone() };
        let rules = Miner::with_budget(&sample, &options, self.budget)?.search_from_estimate(top, None)?;
        // Top-k counts from a sample are biased upward, so subtract two Poisson standard deviations from
        // `count`.
        let count = f64::from(rules.provenance.min_count);
        let estimate = (count - 2. * count.sqrt()).max(count / 2.) * SAMPLE_STEP as f64;
        Ok((rules.len() == top && !rules.provenance.is_min_count_raised)
            .then_some(self.min_allowed_count().max(estimate as u32)))
    }

    /// Lowers `min_count` until no less frequent rule can be in the `top` rules, or `explicit_min_count` is
    /// reached.
    fn lower_support_until_complete(
        &self,
        top: usize,
        mut min_count: u32,
        explicit_min_count: Option<u32>,
    ) -> Result<Rules> {
        let lower_bound = explicit_min_count.unwrap_or(self.min_allowed_count());
        // The highest minimum count known to exceed the itemset limit, and the last successful result.
        let (mut infeasible_count, mut last_rules): (u32, Option<Rules>) = (0, None);
        loop {
            let rules = match explicit_min_count {
                Some(_) => Some(self.filter_and_rank(self.mine_with_min_count(min_count)?)?),
                None => self.try_rank_above(min_count)?,
            };
            let mut required_count = lower_bound;
            match rules {
                Some(mut rules) => {
                    if rules.len() == top {
                        required_count = required_count.max(self.compute_min_competitive_count(&rules));
                    }
                    if required_count >= min_count {
                        rules.provenance.min_count = explicit_min_count.unwrap_or(required_count);
                        return Ok(rules);
                    }
                    if let Some(explicit_min_count) = explicit_min_count.filter(|&explicit_min_count| {
                        self.has_few_remaining_consequents(&rules, min_count, explicit_min_count)
                    }) {
                        return self.lower_support_per_consequent(rules, min_count, explicit_min_count);
                    }
                    last_rules = Some(rules);
                }
                None => infeasible_count = min_count,
            }
            let feasible_count =
                last_rules.as_ref().map_or(self.baskets.total() + 1, |rules| rules.provenance.min_count);
            if infeasible_count > 0
                && feasible_count - infeasible_count <= 1.max(infeasible_count / 4)
                && let Some(mut rules) = last_rules.take()
            {
                rules.provenance.is_min_count_raised = true;
                return Ok(rules);
            }
            min_count = if infeasible_count > 0 {
                infeasible_count.midpoint(feasible_count + 1)
            } else {
                self.compute_next_min_count(feasible_count)
            }
            .max(required_count);
        }
    }

    pub(super) fn compute_next_min_count(&self, min_count: u32) -> u32 {
        // On dense data, halving a high minimum count can increase the itemset count exponentially, so use
        // smaller steps.
        if min_count > self.baskets.total() / 8 { min_count - min_count.div_ceil(4) } else { min_count / 2 }
    }

    /// Returns the lowest count at which a rule could tie with the last of `rules`.
    fn compute_min_competitive_count(&self, rules: &Rules) -> u32 {
        let last_counts = rules.get(rules.len() - 1).counts();
        match self.options.sort() {
            Sort::By(Measure::Leverage) => {}
            Sort::By(Measure::Excess) => {
                return rules.get(rules.len() - 1).get(Measure::Excess).ceil() as u32;
            }
            _ => return last_counts.joint,
        }
        // Each side's count is at least the rule's count, so N² × leverage is at most count × (N − count).
        let leverage_numerator =
            last_counts.compute_ratio(Measure::Leverage).map_or(0, |ratio| ratio.numerator);
        let reaches_leverage =
            |count: &u32| i64::from(*count) * i64::from(last_counts.total - count) >= leverage_numerator;
        ((leverage_numerator / i64::from(last_counts.total)).max(1) as u32..last_counts.joint)
            .find(reaches_leverage)
            .unwrap_or(last_counts.joint)
    }

    /// Ranks the rules above `explicit_min_count`, or else above a default, since measures such as lift favour the
    /// rarest rules.
    pub(super) fn rank_above_fixed_support(&self, explicit_min_count: Option<u32>) -> Result<Rules> {
        if let Some(min_count) = explicit_min_count {
            return self.filter_and_rank(self.mine_with_min_count(min_count)?);
        }
        let basket_count = self.baskets.total();
        // A negative excess is bounded by the expected count, so sorting by excess does not favour rare
        // rules.
        let favours_rare_rules = self.options.sort() != Sort::By(Measure::Excess);
        let default_min_count = basket_count.div_ceil(1000).max(basket_count.div_ceil(10).min(10));
        self.rank_within_budget(self.min_allowed_count().max(if favours_rare_rules {
            default_min_count
        } else {
            0
        }))
    }

    /// Ranks the rules above `initial_count`, which is raised until they are within the budget.
    pub(super) fn rank_within_budget(&self, initial_count: u32) -> Result<Rules> {
        let mut min_count = initial_count;
        let mut rules = loop {
            match self.try_rank_above(min_count)? {
                Some(rules) => break rules,
                None => {
                    min_count =
                        (min_count + min_count.div_ceil(2)).min(self.baskets.total().max(min_count + 1))
                }
            }
        };
        rules.provenance.is_min_count_raised = min_count > self.min_allowed_count();
        if min_count > initial_count { self.merge_infrequent_pairs(rules, initial_count) } else { Ok(rules) }
    }
}
