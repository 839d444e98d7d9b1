//! Brute-force reference computations, with baskets and itemsets represented as bit masks.

use basketry::{Baskets, CsrArray, Item, Items, Rule};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub const ITEM_COUNT: u32 = 7;

pub fn build_config(case_count: u32) -> ProptestConfig {
    ProptestConfig {
        cases: case_count,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}

#[derive(Clone, Debug)]
pub struct MaskDataset(pub Vec<u32>);

/// Generates small datasets, so that ties and values equal to a threshold are frequent.
pub fn build_dataset_strategy() -> impl Strategy<Value = MaskDataset> {
    let basket_strategy = (0..1u32 << ITEM_COUNT, 0..1u32 << ITEM_COUNT, 0..3usize);
    let basket_strategy = basket_strategy.prop_map(|(first_mask, second_mask, density)| {
        [first_mask & second_mask, first_mask, first_mask | second_mask][density]
    });
    prop::collection::vec(basket_strategy, 1..40).prop_map(MaskDataset)
}

pub fn mask_to_items(set: u32) -> Vec<Item> {
    (0..ITEM_COUNT).filter(|item| set >> item & 1 == 1).collect()
}

pub fn items_to_mask(items: &[Item]) -> u32 {
    items.iter().map(|item| 1 << item).sum()
}

pub fn mask_to_names(set: u32) -> Vec<String> {
    mask_to_items(set).iter().map(Item::to_string).collect()
}

pub fn build_items() -> Items {
    Items::from_sorted_names((0..ITEM_COUNT).map(|item| item.to_string()).collect())
}

pub fn rule_to_masks(rule: Rule) -> (u32, u32) {
    (items_to_mask(rule.lhs()), items_to_mask(rule.rhs()))
}

impl MaskDataset {
    pub fn to_rows(&self) -> CsrArray {
        self.0.iter().map(|&basket| mask_to_items(basket)).collect()
    }

    /// The amount of `item` in `row`. It is an integer, so sums are exact in any order.
    fn compute_amount(row: u32, item: Item) -> f64 {
        f64::from((row * 5 + item * 3) % 11)
    }

    pub fn to_baskets(&self) -> Baskets {
        let values = self.to_rows().iter_pairs().map(|(row, item)| Self::compute_amount(row, item)).collect();
        Baskets::from_codes(build_items(), &mask_to_items(u32::MAX), self.to_rows(), Some(values)).unwrap()
    }

    pub fn count_support(&self, set: u32) -> i64 {
        self.0.iter().filter(|&&basket| basket & set == set).count() as i64
    }

    pub fn compute_value(&self, set: u32) -> f64 {
        let containing_baskets = self.0.iter().zip(0..).filter(|&(basket, _)| basket & set == set);
        containing_baskets
            .flat_map(|(_, row)| {
                mask_to_items(set).into_iter().map(move |item| Self::compute_amount(row, item))
            })
            .sum()
    }

    /// Whether `lhs → rhs` has strictly higher confidence than `other_lhs → rhs`.
    pub fn has_higher_confidence(&self, lhs: u32, other_lhs: u32, rhs: u32) -> bool {
        self.count_support(lhs | rhs) * self.count_support(other_lhs)
            > self.count_support(other_lhs | rhs) * self.count_support(lhs)
    }
}

pub fn iter_proper_subsets(set: u32) -> impl Iterator<Item = u32> {
    (0..set).filter(move |subset| subset & set == *subset)
}
