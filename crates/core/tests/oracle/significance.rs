//! Compares the stratified test with an exact convolution of hypergeometric distributions.

use std::collections::BTreeMap;

use basketry::{Adjustment, Labels, Measure, MinSupport, Pairs, RuleOptions};
use proptest::prelude::*;

use crate::naive::*;

fn binomial_coefficient(n: usize, k: usize) -> f64 {
    (0..k).map(|i| n.saturating_sub(i) as f64 / (i + 1) as f64).product()
}

/// Computes the null distribution of the joint count of `lhs` and `rhs`, among baskets that contain
/// `condition`, by convolving the per-stratum distributions.
fn compute_count_distribution<'a>(
    strata: impl Iterator<Item = &'a Vec<u32>>,
    condition: u32,
    lhs: u32,
    rhs: u32,
) -> Vec<f64> {
    strata.fold(vec![1.], |pmf, baskets| {
        let [basket_count, lhs_count, rhs_count] =
            [0, lhs, rhs].map(|set| MaskDataset(baskets.clone()).count_support(set | condition) as usize);
        let mut next_pmf = vec![0.; pmf.len() + lhs_count];
        for (previous_count, probability) in pmf.iter().enumerate() {
            (0..=lhs_count).for_each(|joint_count| {
                next_pmf[previous_count + joint_count] += probability
                    * binomial_coefficient(rhs_count, joint_count)
                    * binomial_coefficient(basket_count - rhs_count, lhs_count - joint_count)
                    / binomial_coefficient(basket_count, lhs_count)
            });
        }
        next_pmf
    })
}

fn group_by_stratum(
    dataset: &MaskDataset,
    store_count: u32,
    is_size_adjusted: bool,
    lhs: u32,
) -> BTreeMap<(u32, u32), Vec<u32>> {
    let mut strata = BTreeMap::<_, Vec<u32>>::new();
    for (&basket, row) in dataset.0.iter().zip(0..) {
        strata
            .entry((row % store_count, if is_size_adjusted { (basket & !lhs).count_ones() } else { 0 }))
            .or_default()
            .push(basket);
    }
    strata
}

fn build_baskets_with_stores(dataset: &MaskDataset, store_count: u32) -> basketry::Baskets {
    let codes = (0..dataset.0.len() as u32).map(|row| row % store_count).collect();
    let labels = vec![Labels { title: "store".to_owned(), codes, ..Labels::default() }];
    dataset
        .to_baskets()
        .with_adjustment(Adjustment { confounders: Vec::new(), should_ignore_size: false, labels })
        .unwrap()
}

proptest! {
    #![proptest_config(build_config(100))]

    #[test]
    fn statistics_match_exact_convolution(dataset in build_dataset_strategy(), store_count in 1..4u32, alpha in 0.5..0.99) {
        let dataset = MaskDataset(dataset.0.repeat(3));
        let options = RuleOptions { test: Some(true), alpha, max_length: Some(6), ..RuleOptions::new(MinSupport::Count(3)) };
        let baskets = build_baskets_with_stores(&dataset, store_count);
        let rules = baskets.rules(&options).unwrap();
        let is_size_adjusted = rules.provenance.adjusted_for.as_ref().unwrap().len() == 2;
        for rule in rules.iter().step_by(5) {
            let ((lhs, rhs), count) = (rule_to_masks(rule), rule.counts().joint as usize);
            let strata = group_by_stratum(&dataset, store_count, is_size_adjusted, lhs);
            let expected: f64 = compute_count_distribution(strata.values(), 0, lhs, rhs).iter().zip(0..).map(|(probability, joint_count)| probability * f64::from(joint_count)).sum();
            prop_assert!((rule.get(Measure::AdjustedLift) * expected / count as f64 - 1.).abs() < 1e-9);
            let compute_upper_tail = |item: u32| compute_count_distribution(strata.values(), lhs ^ 1 << item, 1 << item, rhs)[count..].iter().sum::<f64>();
            let p_value = mask_to_items(lhs).into_iter().map(compute_upper_tail).fold(0., f64::max);
            prop_assert!((rule.get(Measure::PValue) / p_value - 1.).abs() < 1e-9, "{rule:?}: {} for {p_value}", rule.get(Measure::PValue));
            let hypothesis_count = f64::from(ITEM_COUNT) * binomial_coefficient(ITEM_COUNT as usize - 1, rule.lhs().len());
            prop_assert_eq!(rule.is_significant(), p_value <= alpha / (5. * hypothesis_count));
        }
        let significant_rules = baskets.rules(&RuleOptions { significant: true, ..options }).unwrap();
        prop_assert!(significant_rules.iter().map(rule_to_masks).eq(rules.iter().filter(|rule| rule.is_significant()).map(rule_to_masks)));
    }

    #[test]
    fn substitutes_match_lower_tail_test(dataset in build_dataset_strategy(), store_count in 1..3u32, alpha in prop::sample::select(&[0.002, 0.5])) {
        let dataset = MaskDataset(dataset.0.repeat(5));
        let substitutes = build_baskets_with_stores(&dataset, store_count).pairs(Pairs::Substitutes, &RuleOptions { alpha, ..RuleOptions::default() }).unwrap();
        let is_size_adjusted = substitutes.provenance.adjusted_for.as_ref().unwrap().len() == 2;
        let is_substitute = |&(lhs, rhs): &(u32, u32)| {
            let probabilities = compute_count_distribution(group_by_stratum(&dataset, store_count, is_size_adjusted, lhs).values(), 0, lhs, rhs);
            lhs != rhs && probabilities[..=dataset.count_support(lhs | rhs) as usize].iter().sum::<f64>() <= alpha / f64::from(ITEM_COUNT * (ITEM_COUNT - 1))
        };
        let expected = Vec::from_iter((0..ITEM_COUNT).flat_map(|lhs| (0..ITEM_COUNT).map(move |rhs| (1 << lhs, 1 << rhs))).filter(is_substitute));
        let mut actual = Vec::from_iter(substitutes.iter().map(rule_to_masks));
        actual.sort_unstable();
        prop_assert_eq!(actual, expected);
    }
}
