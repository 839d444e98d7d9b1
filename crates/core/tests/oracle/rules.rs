//! Compares mined rules, their sort order and their measures with brute-force results.

use basketry::{Baskets, Measure, MinSupport, Pairs, Rule, RuleOptions, Sort};
use proptest::prelude::*;

use crate::naive::*;

#[derive(Clone, Debug)]
pub struct RuleQuery {
    pub min_count: i64,
    lengths: (usize, usize),
    /// Thresholds are integer percentages, so that comparisons are exact.
    min_confidence_percent: i64,
    min_lift_percent: i64,
    lhs: u32,
    rhs: u32,
    pub max_rhs: usize,
    pub should_prune: bool,
}

pub fn build_query_strategy() -> impl Strategy<Value = RuleQuery> {
    let build_threshold_strategy = |values: &'static [i64]| prop::sample::select(values);
    let build_item_filter_strategy = || prop_oneof![2 => Just(0u32), 1 => 1..1u32 << ITEM_COUNT];
    (
        1..5i64,
        (2..4usize, 0..5usize),
        build_threshold_strategy(&[0, 0, 50, 80, 100]),
        build_threshold_strategy(&[0, 0, 100, 125]),
        build_item_filter_strategy(),
        build_item_filter_strategy(),
        1..4usize,
        any::<bool>(),
    )
        .prop_map(
            |(
                min_count,
                (min_length, extra_length),
                min_confidence_percent,
                min_lift_percent,
                lhs,
                rhs,
                max_rhs,
                should_prune,
            )| RuleQuery {
                min_count,
                lengths: (min_length, min_length + extra_length),
                min_confidence_percent,
                min_lift_percent,
                lhs,
                rhs,
                max_rhs,
                should_prune,
            },
        )
}

impl RuleQuery {
    pub fn to_options(&self) -> RuleOptions {
        let to_decimal = |percent: i64| Some(format!("{percent}%").parse().unwrap());
        RuleOptions {
            min_length: Some(self.lengths.0),
            max_length: Some(self.lengths.1),
            min_confidence: to_decimal(self.min_confidence_percent),
            min_lift: to_decimal(self.min_lift_percent),
            lhs: mask_to_names(self.lhs),
            rhs: mask_to_names(self.rhs),
            max_rhs: self.max_rhs,
            prune: Some(self.should_prune),
            ..RuleOptions::new(MinSupport::Count(self.min_count as u64))
        }
    }

    pub fn mine_brute_force(&self, dataset: &MaskDataset) -> Vec<(u32, u32)> {
        let is_accepted = |&(lhs, rhs): &(u32, u32)| {
            let joint_count = dataset.count_support(lhs | rhs);
            joint_count >= self.min_count
                && (self.lengths.0..=self.lengths.1).contains(&mask_to_items(lhs | rhs).len())
                && mask_to_items(rhs).len() <= self.max_rhs
                && joint_count * 100 >= self.min_confidence_percent * dataset.count_support(lhs)
                && joint_count * dataset.count_support(0) * 100
                    >= self.min_lift_percent * dataset.count_support(lhs) * dataset.count_support(rhs)
                && (self.lhs == 0 || lhs & self.lhs != 0)
                && (self.rhs == 0 || rhs & !self.rhs == 0)
                && (!self.should_prune
                    || iter_proper_subsets(lhs)
                        .all(|generalization| dataset.has_higher_confidence(lhs, generalization, rhs)))
        };
        let iter_itemsets = || 1..1u32 << ITEM_COUNT;
        iter_itemsets()
            .flat_map(|lhs| iter_itemsets().map(move |rhs| (lhs, rhs)))
            .filter(|(lhs, rhs)| lhs & rhs == 0)
            .filter(is_accepted)
            .collect()
    }
}

/// Computes `measure` as an exact `(numerator, denominator)` pair.
fn compute_ratio(dataset: &MaskDataset, measure: Measure, (lhs, rhs): (u32, u32)) -> (i64, i64) {
    let [joint_count, lhs_count, rhs_count, basket_count] =
        [lhs | rhs, lhs, rhs, 0].map(|set| dataset.count_support(set));
    match measure {
        Measure::Count => (joint_count, 1),
        Measure::Confidence => (joint_count, lhs_count),
        Measure::Lift => (joint_count * basket_count, lhs_count * rhs_count),
        Measure::Leverage => {
            (joint_count * basket_count - lhs_count * rhs_count, basket_count * basket_count)
        }
        _ => (dataset.compute_value(lhs | rhs) as i64, 1),
    }
}

fn sort_rules(dataset: &MaskDataset, measure: Measure, mut rules: Vec<(u32, u32)>) -> Vec<(u32, u32)> {
    rules.sort_by(|&a, &b| {
        let (a_ratio, b_ratio) = (compute_ratio(dataset, measure, a), compute_ratio(dataset, measure, b));
        let get_tie_key = |(lhs, rhs)| (mask_to_items(lhs), mask_to_items(rhs));
        (b_ratio.0 * a_ratio.1)
            .cmp(&(a_ratio.0 * b_ratio.1))
            .then_with(|| get_tie_key(a).cmp(&get_tie_key(b)))
    });
    rules
}

/// Asserts that the measures of `rule` match their standard definitions in terms of relative support.
fn check_measures(dataset: &MaskDataset, rule: Rule) {
    let (lhs, rhs) = rule_to_masks(rule);
    let compute_support = |set| dataset.count_support(set) as f64 / dataset.count_support(0) as f64;
    let compute_confidence =
        |lhs| dataset.count_support(lhs | rhs) as f64 / dataset.count_support(lhs) as f64;
    let [joint_count, lhs_only_count, rhs_only_count, neither_count] =
        [(true, true), (true, false), (false, true), (false, false)].map(|cell| {
            dataset.0.iter().filter(|&&basket| (basket & lhs == lhs, basket & rhs == rhs) == cell).count()
                as f64
        });
    let leverage = (dataset.count_support(lhs | rhs) * dataset.count_support(0)
        - dataset.count_support(lhs) * dataset.count_support(rhs)) as f64
        / dataset.count_support(0).pow(2) as f64;
    let mut expected = vec![
        (Measure::Support, compute_support(lhs | rhs)),
        (Measure::Confidence, compute_confidence(lhs)),
        (Measure::Lift, compute_confidence(lhs) / compute_support(rhs)),
        (Measure::Leverage, leverage),
        (Measure::Conviction, (1. - compute_support(rhs)) / (1. - compute_confidence(lhs))),
        (Measure::Jaccard, joint_count / (joint_count + lhs_only_count + rhs_only_count)),
        (
            Measure::Kulczynski,
            (compute_confidence(lhs) + compute_support(lhs | rhs) / compute_support(rhs)) / 2.,
        ),
        (Measure::Certainty, (compute_confidence(lhs) - compute_support(rhs)) / (1. - compute_support(rhs))),
        (
            Measure::ZhangsMetric,
            leverage
                / f64::max(
                    compute_support(lhs | rhs) * (1. - compute_support(lhs)),
                    compute_support(lhs) * (compute_support(rhs) - compute_support(lhs | rhs)),
                ),
        ),
        (Measure::OddsRatio, joint_count * neither_count / (lhs_only_count * rhs_only_count)),
        (
            Measure::RelativeRisk,
            compute_confidence(lhs) / (rhs_only_count / (rhs_only_count + neither_count)),
        ),
        (Measure::Value, dataset.compute_value(lhs | rhs)),
    ];
    if joint_count > 0. {
        let is_interaction =
            mask_to_items(lhs).iter().all(|item| dataset.has_higher_confidence(lhs, 1 << item, rhs));
        expected.push((Measure::Interaction, is_interaction.into()));
        expected.push((
            Measure::Improvement,
            compute_confidence(lhs) - iter_proper_subsets(lhs).map(compute_confidence).fold(0., f64::max),
        ));
    }
    expected.extend(mask_to_items(lhs).iter().enumerate().map(|(index, item)| {
        (Measure::ItemLift(index), compute_confidence(1 << item) / compute_support(rhs))
    }));
    for (measure, expected) in expected {
        let actual = rule.get(measure);
        let is_equal =
            actual == expected || (actual - expected).abs() < 1e-12 || actual.is_nan() && expected.is_nan();
        assert!(is_equal, "{measure} of {rule:?} is {actual}, not {expected}");
    }
}

proptest! {
    #![proptest_config(build_config(300))]

    #[test]
    fn rules_match_brute_force_in_sort_order(
        dataset in build_dataset_strategy(),
        query in build_query_strategy(),
        measure in prop::sample::select(&[Measure::Leverage, Measure::Count, Measure::Lift, Measure::Confidence, Measure::Value]),
        top in prop::option::of(1..30usize),
    ) {
        prop_assume!(query.min_count <= dataset.count_support(0));
        let (baskets, options) = (dataset.to_baskets(), RuleOptions { sort: Some(Sort::By(measure)), top, ..query.to_options() });
        let mut expected = sort_rules(&dataset, measure, query.mine_brute_force(&dataset));
        expected.truncate(top.unwrap_or(usize::MAX));
        let rules = baskets.rules(&options).unwrap();
        prop_assert_eq!(Vec::from_iter(rules.iter().map(rule_to_masks)), &expected[..]);
        prop_assert_eq!(baskets.count_rules(&options).unwrap(), expected.len() as u128);
        rules.iter().step_by(7).for_each(|rule| check_measures(&dataset, rule));
    }

    #[test]
    fn weighted_baskets_match_repeated_baskets(dataset in build_dataset_strategy(), query in build_query_strategy(), weights in prop::collection::vec(0..4u32, 40)) {
        let weights = weights[..dataset.0.len()].to_vec();
        let expanded_dataset = MaskDataset(dataset.0.iter().zip(&weights).flat_map(|(&basket, &weight)| vec![basket; weight as usize]).collect());
        prop_assume!(query.min_count <= expanded_dataset.count_support(0));
        let rules = dataset.to_baskets().with_weights(weights).unwrap().rules(&query.to_options()).unwrap();
        prop_assert_eq!(Vec::from_iter(rules.iter().map(rule_to_masks)), sort_rules(&expanded_dataset, Measure::Leverage, query.mine_brute_force(&expanded_dataset)));
        for rule in rules.iter() {
            let ((lhs, rhs), counts) = (rule_to_masks(rule), rule.counts());
            prop_assert_eq!([counts.joint, counts.lhs, counts.rhs, counts.total].map(i64::from), [lhs | rhs, lhs, rhs, 0].map(|set| expanded_dataset.count_support(set)));
        }
    }

    #[test]
    fn top_k_without_min_support_matches_brute_force(dataset in build_dataset_strategy(), query in build_query_strategy(), is_count_sort: bool, top in 1..40usize) {
        let (query, measure) = (RuleQuery { min_count: 3, ..query }, if is_count_sort { Measure::Count } else { Measure::Leverage });
        let options = RuleOptions { min_support: None, sort: Some(Sort::By(measure)), top: Some(top), ..query.to_options() };
        let mut expected = sort_rules(&dataset, measure, query.mine_brute_force(&dataset));
        expected.truncate(top);
        prop_assert_eq!(Vec::from_iter(dataset.to_baskets().rules(&options).unwrap().iter().map(rule_to_masks)), expected);
    }

    #[test]
    fn measure_columns_match_per_rule_values(dataset in build_dataset_strategy()) {
        let rules = dataset.to_baskets().rules(&RuleOptions::new(MinSupport::Count(1))).unwrap();
        let measures = [Measure::Count, Measure::Lift, Measure::ItemLift(1), Measure::ItemLift(9), Measure::Interaction, Measure::Jaccard];
        for (column, measure) in rules.compute_columns(0..rules.len(), &measures).measures.into_iter().zip(measures) {
            prop_assert!(rules.iter().zip(column).all(|(rule, value)| rule.get(measure).to_bits() == value.to_bits()));
        }
    }

    #[test]
    fn named_rule_measures_match_definitions(dataset in build_dataset_strategy(), lhs in 1..1u32 << ITEM_COUNT, rhs in 0..ITEM_COUNT) {
        prop_assume!(lhs & !(1 << rhs) != 0);
        let options = RuleOptions { columns: Some(vec![Measure::Improvement]), ..RuleOptions::default() };
        check_measures(&dataset, dataset.to_baskets().measure(&mask_to_names(lhs & !(1 << rhs)), &mask_to_names(1 << rhs), &options).unwrap().get(0));
    }

    #[test]
    fn all_pairs_match_brute_force(dataset in build_dataset_strategy()) {
        let pairs = dataset.to_baskets().pairs(Pairs::All, &RuleOptions::default()).unwrap();
        let all_pairs = (0..ITEM_COUNT).flat_map(|lhs| (0..ITEM_COUNT).map(move |rhs| (1 << lhs, 1 << rhs))).filter(|(lhs, rhs)| lhs != rhs);
        prop_assert_eq!(Vec::from_iter(pairs.iter().map(rule_to_masks)), sort_rules(&dataset, Measure::Leverage, all_pairs.collect()));
        pairs.iter().for_each(|rule| check_measures(&dataset, rule));
    }
}

/// Uses enough baskets that the top-k search starts from a sample, which is representative in only one of the
/// two datasets.
#[test]
fn top_k_is_independent_of_sample() {
    let generate_basket = |row: u32| {
        let bits = row.wrapping_mul(0x9E37_79B9) >> 8 & row.wrapping_mul(0x85EB_CA6B) >> 14;
        let item_offset = if row.is_multiple_of(16) { 12 } else { 0 };
        Vec::from_iter(
            (0..12).filter(|item| bits >> item & 3 == 3).map(|item| (item + item_offset).to_string()),
        )
    };
    let [baskets, shifted_baskets] = [0, 1].map(|shift| {
        Baskets::from_lists((0..140_000).map(|row| generate_basket((row + shift) % 140_000))).unwrap()
    });
    for top in [1, 30, 400] {
        let options = RuleOptions { top: Some(top), test: Some(false), ..RuleOptions::default() };
        let exhaustive_options = RuleOptions {
            max_length: Some(3),
            prune: Some(true),
            sort: Some(options.sort()),
            ..RuleOptions::new(MinSupport::Count(3))
        };
        let expected = Vec::from_iter(
            baskets.rules(&exhaustive_options).unwrap().iter().take(top).map(|rule| format!("{rule:?}")),
        );
        let actual = [&baskets, &shifted_baskets].map(|baskets| baskets.rules(&options).unwrap());
        assert_eq!(actual[0].provenance.min_count, actual[1].provenance.min_count);
        for rules in actual {
            assert_eq!(Vec::from_iter(rules.iter().map(|rule| format!("{rule:?}"))), expected);
        }
    }
}
