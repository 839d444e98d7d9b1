//! Compares the recommender with a linear scan of the rules.

use basketry::{Advice, Recommender};
use proptest::prelude::*;

use crate::naive::*;

proptest! {
    #![proptest_config(build_config(300))]

    #[test]
    fn recommendations_match_linear_scan(dataset in build_dataset_strategy(), rules in prop::collection::vec((1..1u32 << ITEM_COUNT, 1..1u32 << ITEM_COUNT, 0..4u8, 0..3u8), 0..60), top in 1..6usize) {
        let rule_sides = Vec::from_iter(rules.iter().map(|rule| (mask_to_items(rule.0), mask_to_items(rule.1))));
        let recommender_rules = rules.iter().zip(&rule_sides).map(|(rule, (lhs, rhs))| Advice { lhs, rhs, confidence: rule.2.into(), lift: rule.3.into() });
        let recommender = Recommender::new(ITEM_COUNT as usize, &Vec::from_iter(recommender_rules));
        let mut scratch = recommender.shopper();
        for &basket in &dataset.0 {
            let is_applicable = |rule: &(u32, u32, u8, u8), item: u32| rule.0 & basket == rule.0 && rule.1 >> item & 1 == 1;
            let compute_rank_key = |item| Some((rules.iter().filter(|rule| is_applicable(rule, item)).map(|rule| (!rule.2, !rule.3)).min()?, item));
            let mut expected = Vec::from_iter(mask_to_items(!basket).into_iter().filter_map(compute_rank_key));
            expected.sort_unstable();
            expected.truncate(top);
            let basket_items = mask_to_items(basket);
            let actual = scratch.recommend(&basket_items, top).map(|recommendation| {
                let rule = &rules[recommendation.rule_index as usize];
                assert!(is_applicable(rule, recommendation.item));
                ((!rule.2, !rule.3), recommendation.item)
            });
            prop_assert_eq!(Vec::from_iter(actual), expected);
        }
    }
}
