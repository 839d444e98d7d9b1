//! Rules between two single items, including pairs that never co-occur.

use super::miner::Miner;

use crate::rules::{RuleOptions, RuleRecord, Rules};
use crate::{Baskets, Direction, Error, Item, Measure, MinSupport, Result, Sort, format_thousands};

crate::keywords! {
    /// Which ordered pairs of items to list.
    pub enum Pairs {
        /// Pairs that occur together in at least one basket
        Together "together",
        /// Include the pairs that are never bought together
        All "all",
        /// List the pairs bought together significantly less often than expected from comparable baskets
        Substitutes "substitutes",
    }
}

impl Pairs {
    /// Returns the effective options for this selection: two items per rule, and none of the shortlist's
    /// defaults.
    pub fn resolve_options(self, options: &RuleOptions) -> Result<RuleOptions> {
        if self != Self::Together && options.min_support.is_some() {
            return Err(Error::usage(
                "⟦all⟧ and ⟦substitutes⟧ list pairs with count 0, so ⟦min_support⟧ does not apply",
            ));
        }
        if self == Self::Substitutes && options.prune == Some(true) {
            return Err(Error::usage(
                "⟦prune⟧ cannot be combined with ⟦substitutes⟧: it keeps only pairs with a lift above 1",
            ));
        }
        if self == Self::Substitutes && options.direction.is_some() {
            return Err(Error::usage(
                "⟦direction⟧ has no effect with ⟦substitutes⟧, which always uses a lower-tail test",
            ));
        }
        let mut options =
            RuleOptions { min_length: None, max_length: Some(2), max_rhs: 1, ..options.clone() };
        options.min_support.get_or_insert(MinSupport::Count(1));
        if self == Self::Substitutes {
            options.significant = true;
            options.sort.get_or_insert(Sort::By(Measure::PValue));
        }
        options.validate().map(|()| options)
    }
}

impl Baskets {
    /// Lists ordered pairs of items as rules, with the options from [`Pairs::resolve_options`].
    pub fn pairs(&self, selection: Pairs, options: &RuleOptions) -> Result<Rules> {
        let options = &selection.resolve_options(options)?;
        if selection == Pairs::Together {
            return self.rules(options);
        }
        let mut miner = Miner::new(self, options)?;
        if selection == Pairs::Substitutes {
            miner.test_direction = Direction::Down;
        }
        let mut rules = Rules::from_single_items(self)?;
        rules.provenance.direction = miner.filter.direction;
        let (filter, all_items) = (&miner.filter, 0..self.items().len() as Item);
        let lhs = Vec::from_iter(all_items.clone().filter(|&item| filter.allows_lhs(&[item])));
        let rhs = Vec::from_iter(all_items.filter(|&item| filter.allows_rhs(item)));
        let build_pair_rule = |lhs_item: Item, (rhs_item, count): (Item, u32)| {
            miner.build_pair_rule(&rules, lhs_item, rhs_item, count)
        };
        let records: Vec<Vec<RuleRecord>> = if selection == Pairs::Substitutes {
            let candidates = miner.stratified_test().find_substitute_candidates(&lhs)?;
            lhs.iter()
                .zip(candidates)
                .map(|(&lhs_item, rhs_candidates)| {
                    rhs_candidates
                        .into_iter()
                        .filter_map(|candidate| build_pair_rule(lhs_item, candidate))
                        .collect()
                })
                .collect()
        } else {
            let pair_count =
                (lhs.len() * rhs.len() - lhs.iter().filter(|&&item| filter.allows_rhs(item)).count()) as u128;
            // With `top`, only the `top` highest-ranked pairs of each antecedent need to be stored.
            let per_item_limit = options.top.filter(|_| {
                !miner.needs_baskets_to_rank()
                    && options.sort() == Sort::By(Measure::Leverage)
                    && options.direction.is_none()
            });
            if per_item_limit.map_or(pair_count, |top| pair_count.min(top as u128 * lhs.len() as u128))
                > options.max_results.into()
            {
                return Err(Error::limit(format!(
                    "{} items produce {} pairs, more than the limit of {} (⟦max_results⟧). Omit ⟦all⟧, or set ⟦lhs⟧ or ⟦rhs⟧",
                    format_thousands(self.items().len() as u128),
                    format_thousands(pair_count),
                    format_thousands(options.max_results.into())
                )));
            }
            let mut rhs_by_count = rhs.clone();
            rhs_by_count.sort_by_key(|&item| self.item_counts()[item as usize]);
            miner.stratified_test().map_rows(&lhs, |cooccurrences| {
                cooccurrences.scan_baskets(1);
                let build_rule = |rhs_item: Item| {
                    build_pair_rule(cooccurrences.item, (rhs_item, cooccurrences.get(rhs_item).count))
                };
                let Some(top) = per_item_limit else {
                    return rhs.iter().filter_map(|&rhs_item| build_rule(rhs_item)).collect();
                };
                // Among items that never co-occur with the antecedent, the least frequent have the highest
                // leverage.
                let disjoint_pairs = rhs_by_count
                    .iter()
                    .filter(|&&rhs_item| cooccurrences.get(rhs_item).count == 0)
                    .filter_map(|&rhs_item| build_rule(rhs_item))
                    .take(top);
                let mut top_pairs = Vec::from_iter(
                    cooccurrences
                        .iter()
                        .filter_map(|(rhs_item, _)| build_rule(rhs_item))
                        .chain(disjoint_pairs),
                );
                top_pairs.sort_by_cached_key(|&record| {
                    (
                        rules
                            .candidate_rule(record)
                            .counts()
                            .compute_ratio(Measure::Leverage)
                            .map(|ratio| -ratio.numerator),
                        record.rhs,
                    )
                });
                top_pairs[..top.min(top_pairs.len())].to_vec()
            })?
        };
        rules.records.try_reserve_exact(records.iter().map(Vec::len).sum())?;
        rules.records.extend(records.into_iter().flatten());
        miner.apply_complete_case_analysis(&mut rules)?;
        miner.rank_and_annotate(rules)
    }
}

impl Miner<'_> {
    /// Returns the rule `lhs → rhs` if it passes the filter. `rules` must come from
    /// [`Rules::from_single_items`].
    pub fn build_pair_rule(&self, rules: &Rules, lhs: Item, rhs: Item, count: u32) -> Option<RuleRecord> {
        let get_singleton_entry = |item: Item| rules.index.get(rules.index.item_key(item));
        (lhs != rhs
            && self.filter.allows_rhs(rhs)
            && self.filter.accepts_rule(rules, count, get_singleton_entry(lhs), get_singleton_entry(rhs)))
        .then_some(RuleRecord { lhs, rhs, count })
    }
}
