//! Exchange of subset support counts, per basket size, between groups.

use foldhash::HashSet;

use super::{CountedItemsets, Plan};
use crate::mining::Filter;

use crate::{CsrArray, Design, Error, Item, Result, RuleOptions};

/// Maximum length of a tested rule: the test requests the counts of all 2^n subsets.
const MAX_TESTED_ITEMS: usize = 12;

/// Returns whether `options` require the subset request round, and whether they also require
/// [`super::SizeStatistics`].
pub fn needs_subsets(options: &RuleOptions) -> (bool, bool) {
    let needs_statistics = options.statistics_level().is_some() || options.significant;
    (needs_statistics || options.should_prune(), needs_statistics)
}

/// Decodes each response to `(set, count, counts_by_size)`, where `counts_by_size` is flattened `(size,
/// count)` pairs.
pub(super) fn decode_responses(responses: &CountedItemsets) -> impl Iterator<Item = (&[Item], u32, &[u32])> {
    responses.iter().map(|(row, count)| {
        let (set, counts_by_size) = row[1..].split_at(row[0] as usize);
        (set, count, counts_by_size)
    })
}

impl Plan {
    /// Returns the distinct item ids of each of `baskets`, from which the [`super::SizeStatistics`] are counted.
    pub fn deduplicate_baskets(&self, baskets: &CsrArray) -> CsrArray {
        let to_items =
            |basket| self.to_sorted_ranks(basket).into_iter().map(|rank| self.ranking[rank as usize]);
        baskets.iter().map(|basket| Vec::from_iter(to_items(basket))).collect()
    }

    /// Returns, per group of `mining_plan`, the subsets of `group`'s rules that it owns. The count field of
    /// each request stores the requester, `group`.
    pub fn build_subset_requests(
        &self,
        group: usize,
        routed_itemsets: &CountedItemsets,
        short_itemsets: &CountedItemsets,
        options: &RuleOptions,
        mining_plan: &Self,
    ) -> Result<Vec<CountedItemsets>> {
        let filter = Filter::new(
            &self.items,
            &Design::default(),
            &RuleOptions { prune: Some(false), ..options.clone() },
        )?;
        let (mut requests, mut requested_sets) =
            (vec![CountedItemsets::default(); mining_plan.group_count], HashSet::<Vec<Item>>::default());
        self.derive_rule_chunks(group, routed_itemsets, short_itemsets.iter(), &filter, |rules| {
            if self.size_statistics.is_some() && rules.max_side_lengths().0 >= MAX_TESTED_ITEMS {
                return Err(Error::limit(format!(
                    "on a cluster, the significance test supports rules of at most {MAX_TESTED_ITEMS} items; \
                     set ⟦max_length⟧"
                )));
            }
            let mut pending_sets = Vec::from_iter(rules.iter().map(|rule| [rule.lhs(), rule.rhs()].concat()));
            pending_sets.iter_mut().for_each(|set| set.sort_unstable());
            while let Some(set) = pending_sets.pop() {
                if let Some(owner) = mining_plan.find_owner(&set).filter(|_| !requested_sets.contains(&set)) {
                    requests[owner].push(&set, group as u32);
                    pending_sets.extend(
                        (0..set.len()).map(|position| [&set[..position], &set[position + 1..]].concat()),
                    );
                    requested_sets.insert(set);
                }
            }
            Ok(())
        })?;
        Ok(requests)
    }

    /// Counts each set of `requests` in its owner's `routed_baskets`, and returns the responses for each of
    /// the `requester_count` groups.
    pub fn count_requested_subsets(
        &self,
        routed_baskets: CountedItemsets,
        requests: &CountedItemsets,
        requester_count: usize,
    ) -> Result<Vec<CountedItemsets>> {
        let decode_size = |row: &[u32]| {
            self.size_statistics.as_ref().map_or(0, |_| row[row.len() - 1] as usize - self.ranking.len())
        };
        let row_sizes = Vec::from_iter(routed_baskets.sets.iter().map(decode_size));
        let mut counts_by_size = vec![0; row_sizes.iter().max().map_or(0, |max_size| max_size + 1)];
        let (baskets, mut responses) =
            (self.build_baskets(routed_baskets)?, vec![CountedItemsets::default(); requester_count]);
        for (set, requester) in requests.iter() {
            let (rows, mut response, mut count) =
                (baskets.rows_containing(set), [&[set.len() as u32], set].concat(), 0);
            rows.iter().for_each(|&row| counts_by_size[row_sizes[row as usize]] += baskets.weight(row));
            for size in rows.iter().map(|&row| row_sizes[row as usize]) {
                if let size_count @ 1.. = std::mem::take(&mut counts_by_size[size]) {
                    response.extend([size as u32, size_count]);
                    count += size_count;
                }
            }
            responses[requester as usize].push(&response, count);
            crate::job::advance_progress(0)?;
        }
        Ok(responses)
    }
}
