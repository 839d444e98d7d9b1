//! Distributed mining, sharded by item into groups. The caller shuffles the data between the steps:
//!
//! 1. Count the items, and build the same [`Plan`] on every worker.
//! 2. [`Plan::route_baskets`] partitions the baskets by group.
//! 3. In each group, [`Plan::mine_itemsets`] finds the itemsets whose least frequent item the group owns.
//! 4. [`Plan::route_itemsets`] sends them to the groups that own their antecedents, which call
//!    [`Plan::generate_rules`].
//!
//! Pruning and the significance test need every subset of a rule, which adds a round between steps 3 and 4:
//! each group calls [`Plan::build_subset_requests`], and the subsets' owners respond through
//! [`Plan::count_requested_subsets`] with a support count per basket size.
//!
//! The sharding is that of Li and others, "PFP: Parallel FP-Growth for Query Recommendation" (2008).

mod packing;
mod rules;
mod subsets;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

pub use self::subsets::needs_subsets;
pub use crate::itemsets::CountedItemsets;
use crate::options::{Availability, Options};
pub use crate::significance::{ConfounderCounts, SizeStatistics};

use crate::search::Search;
use crate::{
    Baskets, CsrArray, Error, Item, Items, ItemsetOptions, Itemsets, MAX_RESULTS_LIMIT, Measure, MinSupport,
    Result, RuleOptions, Sort,
};

/// Validates `options` for distributed mining and returns `min_support`. Rejects the options and measures
/// that need all baskets on one machine.
pub fn validate_options(options: &RuleOptions) -> Result<MinSupport> {
    let unsupported_error =
        |feature: &str| Error::usage(format!("{feature} is not available across a cluster"));
    let min_support = options
        .min_support
        .ok_or_else(|| unsupported_error("the shortlist (the default without ⟦min_support⟧)"))?;
    options.validate()?;
    let mut explicit_options =
        options.list_explicit_options().into_iter().filter(|(_, values)| *values != ["false"]);
    if let Some((option, _)) =
        explicit_options.find(|(option, _)| option.availability < Availability::Cluster)
    {
        return Err(unsupported_error(&format!("⟦{}⟧", option.name)));
    }
    let sort_measure = if let Sort::By(measure) = options.sort() { Some(measure) } else { None };
    let needs_all_baskets = |&measure: &Measure| {
        matches!(measure, Measure::Improvement | Measure::Value | Measure::ExcessValue | Measure::Customers)
    };
    let unsupported_measure =
        options.columns.iter().flatten().copied().chain(sort_measure).find(needs_all_baskets);
    unsupported_measure.map_or(Ok(min_support), |measure| Err(unsupported_error(&measure.to_string())))
}

/// A global frequency ranking of the items, and the assignment of each item to a group.
#[derive(Debug)]
pub struct Plan {
    items: Arc<Items>,
    basket_count: u32,
    min_count: u32,
    ranking: Vec<Item>,
    item_ranks: Vec<u32>,
    /// The group that owns each item, indexed by rank.
    owner_groups: Vec<usize>,
    group_count: usize,
    /// If set, each routed basket ends with an extra code: its original size plus the number of items.
    pub size_statistics: Option<SizeStatistics>,
}

impl Plan {
    /// Builds a plan with `group_count` groups. `item_counts` may be estimates of the support counts among
    /// the `basket_count` baskets.
    pub fn new(
        items: Items,
        item_counts: &[u64],
        basket_count: u32,
        min_count: u32,
        group_count: usize,
    ) -> Self {
        let mut ranking = Vec::from_iter(0..items.len() as Item);
        ranking.sort_by_key(|&item| Reverse(item_counts[item as usize]));
        let mut item_ranks = vec![0; ranking.len()];
        ranking.iter().zip(0..).for_each(|(&item, rank)| item_ranks[item as usize] = rank);

        // An item's estimated cost is its count times the squared mean length of its prefix (the more
        // frequent items in a basket). The most frequent item has an empty prefix, so its cost is among the
        // lowest.
        let costs = ranking.iter().scan(0., |cumulative_support: &mut f64, &item| {
            let (count, prefix_length) = (item_counts[item as usize] as f64, 1. + *cumulative_support);
            *cumulative_support += (count / f64::from(basket_count.max(1))).min(1.);
            Some((count * prefix_length * prefix_length) as u64 + 1)
        });
        let mut ranked_costs = Vec::from_iter(costs.zip(0..));
        ranked_costs.sort_by_key(|&cost| Reverse(cost));
        let mut loads = BinaryHeap::from_iter((0..group_count).map(|group| Reverse((0, group))));
        let mut owner_groups = vec![0; ranking.len()];
        for (cost, rank) in ranked_costs {
            if let Some(mut least_loaded) = loads.peek_mut() {
                let Reverse((load, group)) = &mut *least_loaded;
                (*load, owner_groups[rank]) = (*load + cost, *group);
            }
        }
        Self {
            items: items.into(),
            basket_count,
            min_count,
            ranking,
            item_ranks,
            owner_groups,
            group_count,
            size_statistics: None,
        }
    }

    /// Returns, per group, the prefix of each basket up to the last item that the group owns, with equal
    /// prefixes merged into one weighted row. Values that are not item ids are dropped.
    pub fn route_baskets(&self, baskets: &CsrArray) -> Vec<CountedItemsets> {
        let baskets: CsrArray = baskets.iter().map(|basket| self.to_sorted_ranks(basket)).collect();
        // Sorting makes equal prefixes adjacent.
        let mut sorted_baskets = Vec::from_iter(baskets.iter());
        sorted_baskets.sort_unstable();
        let (mut routed_baskets, mut last_basket_indices) =
            (vec![CountedItemsets::default(); self.group_count], vec![usize::MAX; self.group_count]);
        let is_frequent = |rank: &&u32| {
            self.size_statistics.as_ref().is_none_or(|size_statistics| {
                size_statistics.item_counts[self.ranking[**rank as usize] as usize] >= self.min_count
            })
        };
        let mut prefix = Vec::new();
        for (basket_index, ranks) in sorted_baskets.into_iter().enumerate() {
            let size_code = self.size_statistics.as_ref().map(|_| (self.ranking.len() + ranks.len()) as u32);
            prefix.clear();
            prefix.extend(ranks.iter().filter(is_frequent));
            for last_index in (0..prefix.len()).rev() {
                let group = self.owner_groups[prefix[last_index] as usize];
                if std::mem::replace(&mut last_basket_indices[group], basket_index) != basket_index {
                    prefix.truncate(last_index + 1);
                    prefix.extend(size_code);
                    let destination = &mut routed_baskets[group];
                    match destination.counts.last_mut() {
                        Some(weight) if destination.sets[destination.sets.len() - 1] == prefix => {
                            *weight += 1
                        }
                        _ => destination.push(&prefix, 1),
                    }
                }
            }
        }
        routed_baskets
    }

    /// Returns the sorted, deduplicated ranks of the items in `basket`.
    fn to_sorted_ranks(&self, basket: &[Item]) -> Vec<u32> {
        let mut ranks =
            Vec::from_iter(basket.iter().filter_map(|&item| self.item_ranks.get(item as usize)).copied());
        ranks.sort_unstable();
        ranks.dedup();
        ranks
    }

    /// Builds [`Baskets`] from one group's `routed_baskets`.
    fn build_baskets(&self, routed_baskets: CountedItemsets) -> Result<Baskets> {
        let size_placeholders = self
            .size_statistics
            .iter()
            .flat_map(|size_statistics| &size_statistics.size_histogram)
            .map(|_| Item::MAX);
        let code_to_item = Vec::from_iter(self.ranking.iter().copied().chain(size_placeholders));
        let baskets =
            Baskets::from_codes(Items::clone(&self.items), &code_to_item, routed_baskets.sets, None)?;
        if routed_baskets.counts.iter().any(|&weight| weight > 1) {
            baskets.with_weights(routed_baskets.counts)
        } else {
            Ok(baskets)
        }
    }

    /// Calls `operation` with a search restricted to the itemsets whose least frequent item `group` owns.
    fn with_shard_search<T>(
        &self,
        group: usize,
        mut routed_baskets: CountedItemsets,
        max_length: Option<usize>,
        operation: impl FnOnce(Search, &ItemsetOptions) -> Result<T>,
    ) -> Result<T> {
        // A shard may have fewer than `min_count` baskets, which the search rejects, so pad it with empty
        // ones.
        if routed_baskets.counts.iter().sum::<u32>() < self.min_count {
            routed_baskets.push(&[], self.min_count);
        }
        let baskets = self.build_baskets(routed_baskets)?;
        let is_root: Vec<bool> =
            self.item_ranks.iter().map(|&rank| self.owner_groups[rank as usize] == group).collect();
        let options = ItemsetOptions {
            max_length,
            sort: Sort::None,
            max_results: MAX_RESULTS_LIMIT,

            ..ItemsetOptions::new(MinSupport::Count(self.min_count.into()))
        };
        let mut search = baskets.build_itemset_search(&options)?;
        search.restrict_to_shard(&self.ranking, &is_root);
        operation(search, &options)
    }

    /// Counts the itemsets of `group` without storing them. Returns a limit error if there are more than
    /// `limit`.
    pub fn count_itemsets(
        &self,
        group: usize,
        routed_baskets: CountedItemsets,
        max_length: Option<usize>,
        limit: u64,
    ) -> Result<u128> {
        self.with_shard_search(group, routed_baskets, max_length, |mut search, _| {
            search.limit = limit.into();
            search.count_results()?.ok_or_else(|| search.build_limit_error("itemsets"))
        })
    }

    /// Mines the itemsets of `group` from its `routed_baskets`.
    pub fn mine_itemsets(
        &self,
        group: usize,
        routed_baskets: CountedItemsets,
        max_length: Option<usize>,
    ) -> Result<Itemsets> {
        self.with_shard_search(group, routed_baskets, max_length, Itemsets::from_search)
    }

    /// Returns the group that owns the least frequent of `items`, or `None` if `items` is empty.
    fn find_owner<'a>(&self, items: impl IntoIterator<Item = &'a Item>) -> Option<usize> {
        items
            .into_iter()
            .map(|&item| self.item_ranks[item as usize])
            .max()
            .map(|rank| self.owner_groups[rank as usize])
    }

    /// Routes each itemset to the group that owns it, and to the group that owns it without its least
    /// frequent item.
    pub fn route_itemsets(&self, itemsets: &CountedItemsets) -> Vec<CountedItemsets> {
        let mut routed_itemsets = vec![CountedItemsets::default(); self.group_count];
        for (set, count) in itemsets.iter() {
            let mut set = set.to_vec();
            set.sort_unstable();
            let rarest_item = set.iter().max_by_key(|&&item| self.item_ranks[item as usize]);
            let (owner, prefix_owner) = (
                self.find_owner(rarest_item),
                self.find_owner(set.iter().filter(|&item| Some(item) != rarest_item)),
            );
            owner
                .into_iter()
                .chain(prefix_owner.filter(|_| prefix_owner != owner))
                .for_each(|group| routed_itemsets[group].push(&set, count));
        }
        routed_itemsets
    }
}
