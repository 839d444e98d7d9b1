//! Detects product variants, such as the colors of one bag, from their names and from co-occurrence.

use std::collections::{HashMap, HashSet};

use basketry::internal::{RuleColumn, VariantFamilies, VariantIndex};
use basketry::{Counts, Item, Measure};

use crate::selection::{Row, Selection};

/// Two items are variants if they reach both `MIN_JACCARD` and `MIN_LIFT`. Without the lift threshold, any
/// two frequent items would qualify.
const MIN_JACCARD: f64 = 0.25;
const MIN_LIFT: f64 = 4.;

/// A symmetric relation between variants. It is not transitive, because an item such as postage would then
/// link unrelated product ranges.
pub struct VariantPairs {
    pairs: HashSet<(Item, Item)>,
    /// The families of the variants by name.
    pub families: VariantFamilies,
}

impl VariantPairs {
    pub fn new(selection: &Selection) -> Self {
        let index = VariantIndex::new(selection.names.iter().copied());
        let families =
            VariantFamilies::new(&index, selection.rows.iter().map(|row| Vec::from_iter(row.items())));
        // Use only the largest group, so that noise in a small group does not merge items globally.
        let max_basket_count = selection.groups.iter().filter_map(|group| group.basket_count).max();
        let Some(total) = max_basket_count else { return Self { pairs: HashSet::new(), families } };
        let is_included = |row: &&Row| match row.rhs.len() {
            0 => selection.groups[row.group_index].basket_count == max_basket_count,
            _ => row.get(Measure::Cases) == f64::from(total) && row.fallback.is_none(),
        };
        let mut pairs = HashSet::new();
        let mut insert_if_variants = |first_item: Item, second_item: Item, counts: Counts| {
            if counts.compute_measure(Measure::Jaccard) >= MIN_JACCARD
                && counts.compute_measure(Measure::Lift) >= MIN_LIFT
            {
                pairs.extend([(first_item, second_item), (second_item, first_item)]);
            }
        };
        // Itemsets are sorted by size, so singleton counts are recorded before the pairs that need them.
        let mut singleton_counts = HashMap::new();
        for row in selection.rows.iter().filter(is_included) {
            let joint = row.get(Measure::Count) as u32;
            match (&row.lhs[..], &row.rhs[..]) {
                (lhs, &[rhs]) => {
                    for (position, &item) in lhs.iter().enumerate() {
                        let counts = Counts {
                            joint: row.get_or(RuleColumn::ItemCount(position), Measure::Count) as u32,
                            lhs: row.get_or(RuleColumn::ItemLhsCount(position), Measure::LhsCount) as u32,
                            rhs: row.get(Measure::RhsCount) as u32,
                            total,
                        };
                        insert_if_variants(item, rhs, counts);
                    }
                }
                (&[item], []) => singleton_counts.extend([(item, joint)]),
                (&[first_item, second_item], []) => {
                    if let (Some(&lhs), Some(&rhs)) =
                        (singleton_counts.get(&first_item), singleton_counts.get(&second_item))
                    {
                        insert_if_variants(first_item, second_item, Counts { joint, lhs, rhs, total });
                    }
                }
                _ => {}
            }
        }
        Self { pairs, families }
    }

    /// Whether `item` equals `other_item` or is a variant of it.
    pub fn is_same_or_variant(&self, item: Item, other_item: Item) -> bool {
        self.families.find_family(item) == self.families.find_family(other_item)
            || self.pairs.contains(&(item, other_item))
    }
}
