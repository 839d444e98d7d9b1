//! Compares each strategy, and each fallback under a small budget, with an exhaustive run.

use std::collections::BTreeSet;

use super::*;
use crate::mining::budget::Budget;
use crate::util::random::next_split_mix64;
use crate::{Baskets, MinSupport, RuleOptions};

const SEED_COUNT: u64 = 150;
const ORDERS: [Measure; 5] =
    [Measure::Count, Measure::Leverage, Measure::Excess, Measure::Value, Measure::ExcessValue];

/// Generates baskets with a rare, expensive pair. Some seeds have lines with no value or a negative one.
fn generate_baskets(seed: u64) -> Baskets {
    let mut state = seed;
    let mut draw = |limit: u64| next_split_mix64(&mut state) % limit;
    let lists = Vec::from_iter((0..200).map(|row| {
        let items =
            Vec::from_iter((0..12).filter(|&item| draw(2 + item) == 0 || row % 40 == 0 && item >= 10));
        Vec::from_iter(items.into_iter().map(|item| format!("{item:02}")))
    }));
    let baskets = Baskets::from_lists(lists).unwrap();
    let values = Vec::from_iter(baskets.rows().values().iter().map(|&item| match item {
        3 if seed.is_multiple_of(3) => -40.,
        4 | 5 if seed.is_multiple_of(4) => 0.,
        10.. => 90. + draw(20) as f64,
        _ => 0.25 * (1 + draw(12)) as f64,
    }));
    let identity = Vec::from_iter(0..baskets.items().len() as u32);
    Baskets::from_codes((**baskets.items()).clone(), &identity, baskets.rows().clone(), Some(values)).unwrap()
}

fn generate_options(seed: u64, measure: Measure) -> RuleOptions {
    let mut state = !seed;
    let mut draw = |limit: u64| (next_split_mix64(&mut state) % limit) as usize;
    RuleOptions {
        sort: Some(Sort::By(measure)),
        top: Some([1, 7, 40, 3000][draw(4)]),
        max_length: [None, None, Some(2), Some(4)][draw(4)],
        max_rhs: [1, 1, 2][draw(3)],
        prune: Some(draw(2) == 0),
        lhs: Vec::from_iter((draw(6) == 0).then(|| "01".to_owned())),
        rhs: Vec::from_iter((draw(6) == 0).then(|| "11".to_owned())),
        min_confidence: (draw(4) == 0).then(|| "0.3".parse().unwrap()),
        min_support: (draw(5) == 0).then_some(MinSupport::Count(4)),
        test: Some(false),
        ..RuleOptions::default()
    }
}

fn list_rules(rules: &Rules) -> Vec<String> {
    rules.iter().map(|rule| rule.to_string()).collect()
}

/// Lists the first rules of an exhaustive run with `min_count`.
fn mine_exhaustively(
    baskets: &Baskets,
    options: &RuleOptions,
    min_count: u32,
    max_length: Option<usize>,
) -> Vec<String> {
    let min_support = Some(MinSupport::Count(min_count.into()));
    let rules =
        baskets.rules(&RuleOptions { top: None, min_support, max_length, ..options.clone() }).unwrap();
    list_rules(&rules).into_iter().take(options.top.unwrap()).collect()
}

/// Runs all cases with `budget`, and returns the strategies and the fallbacks that they took.
fn check_budget(budget: Budget) -> BTreeSet<String> {
    let mut routes = BTreeSet::new();
    for (seed, measure) in (0..SEED_COUNT).flat_map(|seed| ORDERS.map(|measure| (seed, measure))) {
        let (baskets, options) = (generate_baskets(seed), generate_options(seed, measure));
        let miner = Miner::with_budget(&baskets, &options, budget).unwrap();
        let explicit_min_count = options.min_support.map(|_| 4);
        let plan = miner.plan_top_k(options.top.unwrap(), explicit_min_count);
        let rules = miner.execute_plan(plan).unwrap();
        let (provenance, actual) = (&rules.provenance, list_rules(&rules));
        let max_length = if provenance.is_pairs_only {
            Some(2)
        } else {
            options.max_length.or(options.is_shortlist().then_some(3))
        };
        if provenance.is_min_count_raised {
            // The rules at or above the raised count are the first of those that an exhaustive run has.
            let expected = mine_exhaustively(&baskets, &options, provenance.min_count, max_length);
            let frequent_rules = rules.iter().filter(|rule| rule.counts().joint >= provenance.min_count);
            assert!(
                expected.starts_with(&Vec::from_iter(frequent_rules.map(|rule| rule.to_string()))),
                "{seed} {plan}"
            );
            assert!(actual.len() >= expected.len(), "{seed} {plan}");
        } else {
            let min_count = explicit_min_count.unwrap_or(3);
            assert_eq!(actual, mine_exhaustively(&baskets, &options, min_count, max_length), "{seed} {plan}");
        }
        let fallbacks = [(provenance.is_min_count_raised, " raised"), (provenance.is_pairs_only, " pairs")];
        let suffix = fallbacks.iter().find(|fallback| fallback.0).map_or("", |fallback| fallback.1);
        routes.insert(format!("{:?}{suffix}", plan.strategy));
    }
    routes
}

#[test]
fn default_budget_is_exact_for_each_order() {
    let expected = ["FixedSupport", "LowerSupport", "LowerValue", "PairScan"];
    assert_eq!(Vec::from_iter(check_budget(Budget::DEFAULT)), expected);
}

#[test]
fn sample_and_wide_table_routes_are_exact() {
    let routes = check_budget(Budget {
        wide_item_counts: [4, 4],
        min_sample_rows: 4,
        max_consequents: 2,
        ..Budget::DEFAULT
    });
    assert!(
        routes.contains("PairsThenSupport") && routes.iter().all(|route| !route.contains(' ')),
        "{routes:?}"
    );
}

#[test]
fn spent_budget_states_its_fallback() {
    let small_budget =
        Budget { max_itemsets: 60, max_evaluated_itemsets: 40, max_infrequent_pairs: 20, ..Budget::DEFAULT };
    let routes =
        &check_budget(small_budget) | &check_budget(Budget { wide_item_counts: [4, 4], ..small_budget });
    for route in ["LowerSupport raised", "LowerSupport pairs", "LowerValue raised", "PairsThenSupport pairs"]
    {
        assert!(routes.contains(route), "{route} is not in {routes:?}");
    }
}
