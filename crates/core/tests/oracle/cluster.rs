//! Compares sharded mining with brute-force and unsharded results.

use std::collections::HashMap;

use basketry::cluster::{CountedItemsets, Plan};
use basketry::{Baskets, Measure, Rule, RuleOptions};
use proptest::prelude::*;

use crate::naive::*;
use crate::rules::build_query_strategy;

fn count_sizes(baskets: &basketry::CsrArray) -> basketry::cluster::SizeStatistics {
    let (mut item_counts, mut size_histogram) =
        (vec![0; ITEM_COUNT as usize], vec![0; ITEM_COUNT as usize + 1]);
    baskets.values().iter().for_each(|&item| item_counts[item as usize] += 1);
    baskets.iter().for_each(|items| size_histogram[items.len()] += 1);
    basketry::cluster::SizeStatistics { item_counts, size_histogram, confounders: Vec::new() }
}

proptest! {
    #![proptest_config(build_config(200))]

    #[test]
    fn sharded_rules_match_brute_force_for_any_estimates(dataset in build_dataset_strategy(), mut query in build_query_strategy(), estimates: [u8; ITEM_COUNT as usize], shard_count in 1..9usize, should_test: bool) {
        prop_assume!(query.min_count <= dataset.count_support(0));
        query.max_rhs = 1;
        let mut plan = Plan::new(build_items(), &estimates.map(u64::from), dataset.count_support(0) as u32, query.min_count as u32, shard_count);
        plan.size_statistics = should_test.then(|| count_sizes(&plan.deduplicate_baskets(&dataset.to_rows())));
        let (mut itemsets, mut short_itemsets, baskets) = (CountedItemsets::default(), CountedItemsets::default(), plan.route_baskets(&dataset.to_rows()));
        for (shard_index, shard_baskets) in baskets.iter().enumerate() {
            let mined_itemsets = plan.mine_itemsets(shard_index, CountedItemsets::from_bytes([&shard_baskets.to_bytes()[..]]).unwrap(), None).unwrap();
            prop_assert_eq!(plan.count_itemsets(shard_index, shard_baskets.clone(), None, 1000).unwrap(), mined_itemsets.len() as u128);
            (0..mined_itemsets.chunk_count()).for_each(|chunk_index| mined_itemsets.visit_chunk(chunk_index, |set, count| {
                itemsets.push(set, count);
                if set.len() <= 2 {
                    short_itemsets.push(&Vec::from_iter(set.iter().rev().copied()), count);
                }
            }));
        }
        let options = RuleOptions { test: Some(should_test), ..query.to_options() };
        let unsharded_rules = Baskets::from_codes(build_items(), &Vec::from_iter(0..ITEM_COUNT), dataset.to_rows(), None).unwrap().rules(&options).unwrap();
        let format_statistics = |rule: Rule| [Measure::PValue, Measure::Significant, Measure::AdjustedLift].map(|measure| format!("{:.8e}", rule.get(measure)));
        let expected: HashMap<_, _> = unsharded_rules.iter().map(|rule| (rule_to_masks(rule), format_statistics(rule))).collect();
        let mut actual = Vec::new();
        for (shard_index, shard_itemsets) in plan.route_itemsets(&itemsets).iter().enumerate() {
            let requests = plan.build_subset_requests(shard_index, shard_itemsets, &short_itemsets, &options, &plan).unwrap();
            let responses = Vec::from_iter(baskets.iter().zip(&requests).map(|(shard_baskets, requests)| plan.count_requested_subsets(shard_baskets.clone(), requests, shard_count).unwrap()[shard_index].to_bytes()));
            let responses = CountedItemsets::from_bytes(responses.iter().map(Vec::as_slice)).unwrap();
            plan.generate_rules(shard_index, shard_itemsets, &short_itemsets, &responses, &options, |rules| actual.extend(rules.iter().map(|rule| {
                assert_eq!(format_statistics(rule), expected[&rule_to_masks(rule)]);
                let ((lhs, rhs), first_item_mask) = (rule_to_masks(rule), 1 << rule.lhs()[0]);
                assert_eq!(i64::from(rule.counts().joint), dataset.count_support(lhs | rhs));
                assert_eq!(i64::from(rule.item_counts(0).joint), dataset.count_support(first_item_mask | rhs));
                (lhs, rhs)
            }))).unwrap();
        }
        actual.sort_unstable();
        prop_assert_eq!(actual, query.mine_brute_force(&dataset));
    }

    #[test]
    fn serialization_round_trips_any_u32(sets in prop::collection::vec(prop::collection::vec((any::<u32>(), 0..32u32).prop_map(|(bits, shift)| bits >> shift), 1..5), 0..9)) {
        let itemsets = CountedItemsets { counts: sets.iter().map(|set| set[0]).collect(), sets: sets.iter().collect() };
        let decoded_itemsets = CountedItemsets::from_bytes([&itemsets.to_bytes()[..]]).unwrap();
        prop_assert_eq!((decoded_itemsets.sets, decoded_itemsets.counts), (itemsets.sets, itemsets.counts));
    }
}
