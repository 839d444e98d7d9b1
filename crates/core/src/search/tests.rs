//! Compares each representation, on each instruction set, with brute-force counting.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::cost_model::Representation::{self, Bitmaps, ByteRows, Masks, Sparse};
use super::*;
use crate::{InstructionSet, Job};

type RepresentationOverride = Option<fn(Representation) -> Representation>;
type ItemsetCounts = BTreeMap<Vec<Item>, u32>;

/// The cost model's selection, each representation alone, and each transition between representations.
const REPRESENTATION_OVERRIDES: [RepresentationOverride; 7] = [
    None,
    Some(|_| Sparse),
    Some(|_| Bitmaps),
    Some(|_| Masks),
    Some(|parent| if parent == Sparse { Bitmaps } else { Masks }),
    Some(|parent| if parent == Sparse { ByteRows } else { Bitmaps }),
    Some(|parent| if parent == Sparse { ByteRows } else { Masks }),
];
const INSTRUCTION_SETS: [InstructionSet; 3] =
    [InstructionSet::Best, InstructionSet::Avx2, InstructionSet::Portable];

/// Mines frequent itemsets by adding one item at a time and scanning the containing rows.
fn mine_brute_force(baskets: &Baskets, min_count: u32) -> ItemsetCounts {
    let mut itemsets = ItemsetCounts::new();
    let mut stack = vec![(Vec::new(), (0..baskets.rows().len() as u32).collect::<Vec<_>>())];
    while let Some((set, rows)) = stack.pop() {
        for item in set.last().map_or(0, |last_item| last_item + 1)..baskets.items().len() as Item {
            let rows: Vec<u32> =
                rows.iter().copied().filter(|&row| baskets.rows()[row as usize].contains(&item)).collect();
            let count = rows.iter().map(|&row| baskets.weight(row)).sum();
            if count >= min_count {
                let set = [&set[..], &[item]].concat();
                itemsets.insert(set.clone(), count);
                stack.push((set, rows));
            }
        }
    }
    itemsets
}

fn filter_by_target(
    all_itemsets: &ItemsetCounts,
    target: Target,
    lengths: &RangeInclusive<usize>,
) -> ItemsetCounts {
    let mut retained_itemsets = all_itemsets.clone();
    for (set, count) in all_itemsets {
        for removed_index in 0..set.len() {
            let subset = [&set[..removed_index], &set[removed_index + 1..]].concat();
            if target == Target::Maximal
                || target == Target::Closed && all_itemsets.get(&subset) == Some(count)
            {
                retained_itemsets.remove(&subset);
            }
        }
    }
    retained_itemsets.retain(|set, _| lengths.contains(&set.len()));
    retained_itemsets
}

fn collect_itemsets(search: &Search) -> Vec<(Vec<Item>, u32)> {
    let (hypercubes, mut itemsets) = (search.collect_hypercubes().unwrap().unwrap(), Vec::new());
    for page in &hypercubes.pages {
        hypercubes.for_each_hypercube(page, |hypercube| {
            hypercube.for_each_itemset(|set| itemsets.push((set.to_vec(), hypercube.count)))
        });
    }
    assert_eq!(itemsets.len(), hypercubes.itemset_count());
    assert_eq!(search.count_results().unwrap(), Some(itemsets.len() as u128));
    itemsets
}

/// Generates baskets and a minimum count: dense, medium-density, or sparse with more than 64 items; weighted
/// or unweighted.
fn build_baskets_strategy() -> impl Strategy<Value = (Baskets, u32)> {
    let shapes = prop_oneof![
        Just((15, 0.8, 400, 0.25)),
        Just((9, 0.6, 30, 0.)),
        Just((30, 0.3, 300, 0.02)),
        Just((90, 0.06, 200, 0.))
    ];
    shapes.prop_flat_map(
        |(item_count, density, max_row_count, min_support_fraction): (usize, f64, usize, f64)| {
            let row_strategy = (
                prop::collection::vec(prop::bool::weighted(density), item_count),
                prop_oneof![9 => 1u32..3, 1 => 60u32..140],
            );
            (prop::collection::vec(row_strategy, 1..max_row_count), any::<bool>(), 1u32..4).prop_map(
                move |(rows, is_weighted, base_count)| {
                    let lists = rows.iter().map(|(indicators, _)| {
                        (0..item_count).filter(|&item| indicators[item]).map(|item| item.to_string())
                    });
                    let mut baskets = Baskets::from_lists(lists).unwrap();
                    if is_weighted && density > 0.5 {
                        baskets = baskets.with_weights(rows.iter().map(|row| row.1).collect()).unwrap();
                    }
                    let min_count = base_count
                        + u32::from(item_count > 15)
                        + (min_support_fraction * f64::from(baskets.total())) as u32;
                    (baskets, min_count)
                },
            )
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_representation_matches_brute_force(
        (baskets, min_count) in build_baskets_strategy(),
        lengths in prop_oneof![Just(1..=usize::MAX), (1usize..4, 0usize..4).prop_map(|(min_length, extra_length)| min_length..=min_length + extra_length)],
    ) {
        let all_itemsets = mine_brute_force(&baskets, min_count);
        for target in [Target::All, Target::Closed, Target::Maximal] {
            let expected = Vec::from_iter(filter_by_target(&all_itemsets, target, &lengths));
            for representation_override in REPRESENTATION_OVERRIDES {
                let search = Search { target, representation_override, ..Search::new(&baskets, min_count, lengths.clone()) };
                let mut runs = INSTRUCTION_SETS.iter().zip(1..).map(|(&instruction_set, thread_count)| {
                    Job::new(Some(thread_count), instruction_set).unwrap().run(|| Ok(collect_itemsets(&search))).unwrap()
                });
                let mut first_run = runs.next().unwrap();
                prop_assert!(runs.all(|run| run == first_run), "result order depends on the thread count or instruction set");
                first_run.sort();
                prop_assert_eq!(&first_run, &expected);
            }
        }
    }

    #[test]
    fn shard_union_matches_brute_force_for_any_ranking((baskets, min_count) in build_baskets_strategy(), seed: u32) {
        let mut ranking: Vec<Item> = (0..baskets.items().len() as Item).collect();
        ranking.sort_by_key(|item| (item ^ seed).wrapping_mul(0x9E37_79B1));
        let mut itemsets = Vec::new();
        for shard in 0..3 {
            let root_mask: Vec<bool> = (0..ranking.len()).map(|item| item % 3 == shard).collect();
            let mut search = Search::new(&baskets, min_count, 1..=usize::MAX);
            search.restrict_to_shard(&ranking, &root_mask);
            itemsets.extend(collect_itemsets(&search));
        }
        itemsets.sort();
        prop_assert_eq!(itemsets, Vec::from_iter(mine_brute_force(&baskets, min_count)));
    }
}

#[test]
fn finds_pairs_in_large_sparse_catalogue() {
    let lists = (0..6000).map(|row| [row / 2, 3000 + row / 3, 9000 + row % 2].map(|item| item.to_string()));
    let baskets = Baskets::from_lists(lists).unwrap();
    let itemsets = collect_itemsets(&Search::new(&baskets, 2, 2..=2));
    // Each group of three rows contains one complete group of two rows, and two rows of equal parity.
    assert_eq!(itemsets.len(), 2 * 2000);
    assert!(itemsets.iter().all(|(set, count)| *count == 2 && baskets.count_support(set) == 2));
}
