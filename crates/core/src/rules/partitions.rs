//! Enumerates the antecedent/consequent partitions of an itemset, as keys of the [`ItemsetIndex`].
//!
//! `abc` gives `bc → a`, `ac → b` and `ab → c`, and with longer consequents `c → ab` and so on. Consequents
//! are extended one item at a time, and pruned once confidence is below the threshold (Agrawal and Srikant,
//! "Fast Algorithms for Mining Association Rules", 1994).

use std::hint::select_unpredictable;

use super::{ItemsetIndex, ItemsetKey};
use crate::{Item, Result};

/// Yields `(antecedent key, consequent)` for each element of `items` as the single consequent.
#[inline(always)]
pub fn iter_single_consequents<'a>(
    index: &'a ItemsetIndex,
    items: &'a [Item],
) -> impl ExactSizeIterator<Item = (ItemsetKey, Item)> + 'a {
    // The antecedent's shard is the itemset's, or `second_shard` if the highest-ranked item is removed.
    let (itemset_key, second_shard) =
        items.iter().fold((ItemsetKey::default(), 0), |(itemset_key, second_shard), &item| {
            let key = index.item_key(item);
            (itemset_key.merge(key), key.shard.min(itemset_key.shard).max(second_shard))
        });
    items.iter().map(move |&item| {
        let key = index.item_key(item);
        let shard = select_unpredictable(key.shard == itemset_key.shard, second_shard, itemset_key.shard);
        (ItemsetKey { hash: itemset_key.hash.wrapping_sub(key.hash), shard }, item)
    })
}

/// Calls `visitor(rhs, lhs_key, rhs_key)` for each consequent of up to `max_rhs` items. `visitor` returns
/// whether to extend that consequent.
pub fn visit_partitions(
    index: &ItemsetIndex,
    items: &[Item],
    max_rhs: usize,
    visitor: &mut impl FnMut(&[Item], ItemsetKey, ItemsetKey) -> Result<bool>,
) -> Result<()> {
    fn extend_consequent(
        index: &ItemsetIndex,
        (lhs, rhs): (&mut Vec<Item>, &mut Vec<Item>),
        start_index: usize,
        max_rhs: usize,
        visitor: &mut impl FnMut(&[Item], ItemsetKey, ItemsetKey) -> Result<bool>,
    ) -> Result<()> {
        for position in start_index..lhs.len() {
            rhs.push(lhs.remove(position));
            if visitor(rhs, index.compute_key(&*lhs), index.compute_key(&*rhs))?
                && rhs.len() < max_rhs
                && lhs.len() > 1
            {
                extend_consequent(index, (lhs, rhs), position, max_rhs, visitor)?;
            }
            lhs.splice(position..position, rhs.pop());
        }
        Ok(())
    }
    if items.len() < 2 {
        Ok(())
    } else {
        extend_consequent(index, (&mut items.to_vec(), &mut Vec::new()), 0, max_rhs, visitor)
    }
}
