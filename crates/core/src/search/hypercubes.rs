//! Compact storage of search results as hypercubes, and their expansion into itemsets.
//!
//! A hypercube is a set of base items plus any subset of its perfect extensions; all its itemsets have the
//! same count. An entry is `ENTRY_FLAG | prefix_len`, the count, and the ranks after the `prefix_len` ranks
//! shared with the previous entry.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::Item;

/// Flag bit on a rank that is a perfect extension.
pub const EXTENSION_FLAG: u32 = 1 << 31;
/// Flag bit on the first word of an entry.
pub const ENTRY_FLAG: u32 = 1 << 30;

/// Consecutive hypercubes of one root item. Each page can be decoded independently.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    /// The rank of the least frequent item of every itemset in the page.
    pub root: u32,
    /// The number of itemsets that the page expands to.
    pub itemset_count: usize,
    /// The length of the longest itemset in the page.
    pub max_length: usize,
    pub entries: Vec<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hypercubes {
    /// Sorted by root, most frequent first.
    pub pages: Vec<Page>,
    /// Maps each rank to its item.
    pub ranking: Vec<Item>,
    pub lengths: RangeInclusive<usize>,
}

/// Itemsets with equal support count: `base_items` plus each subset of `perfect_extensions`, within the
/// search's length range.
#[derive(Clone, Copy, Debug)]
pub struct ItemsetHypercube<'a> {
    /// The items common to all the itemsets, sorted.
    pub base_items: &'a [Item],
    /// The items that may be added without changing the count, sorted.
    pub perfect_extensions: &'a [Item],
    /// The support count of each itemset.
    pub count: u32,
    min_length: usize,
    max_length: usize,
}

impl<'a> ItemsetHypercube<'a> {
    pub(crate) fn from_itemset(set: &'a [Item], count: u32) -> Self {
        Self { base_items: set, perfect_extensions: &[], count, min_length: 0, max_length: usize::MAX }
    }

    /// Whether every subset of `perfect_extensions` gives an itemset within the length range.
    #[inline]
    pub fn is_complete(self) -> bool {
        self.min_length <= self.base_items.len()
            && self.base_items.len() + self.perfect_extensions.len() <= self.max_length
    }

    /// Calls `visitor` with the sorted items of each itemset.
    #[inline]
    pub fn for_each_itemset(self, mut visitor: impl FnMut(&[Item])) {
        match self.base_items.len() + self.perfect_extensions.len() {
            _ if self.perfect_extensions.is_empty() => visitor(self.base_items),
            ..=32 => {
                self.visit_subsets(&mut [0; 32], 0, self.base_items, self.perfect_extensions, &mut visitor)
            }
            len => self.visit_subsets(
                &mut vec![0; len],
                0,
                self.base_items,
                self.perfect_extensions,
                &mut visitor,
            ),
        }
    }

    /// Extends `set[..len]` with all of `base_items` and each subset of `perfect_extensions`, in item order.
    fn visit_subsets(
        &self,
        set: &mut [Item],
        mut len: usize,
        mut base_items: &[Item],
        perfect_extensions: &[Item],
        visitor: &mut impl FnMut(&[Item]),
    ) {
        let size = len + base_items.len();
        set[len..].iter_mut().zip(base_items).for_each(|(target, &item)| *target = item);
        if size >= self.min_length {
            visitor(&set[..size]);
        }
        if size >= self.max_length {
            return;
        }
        for (index, &item) in perfect_extensions.iter().enumerate() {
            if size + perfect_extensions.len() - index < self.min_length {
                break;
            }
            while let [first_item, remaining_items @ ..] = base_items
                && *first_item < item
            {
                (set[len], base_items) = (*first_item, remaining_items);
                len += 1;
            }
            set[len] = item;
            self.visit_subsets(set, len + 1, base_items, &perfect_extensions[index + 1..], visitor);
        }
    }
}

impl Hypercubes {
    /// The total number of itemsets.
    pub fn itemset_count(&self) -> usize {
        self.pages.iter().map(|page| page.itemset_count).sum()
    }

    /// Calls `visitor` with the ascending items and the count of each pair in `page`, which has no longer itemset.
    #[inline(always)]
    pub fn for_each_pair(&self, page: &Page, mut visitor: impl FnMut(Item, Item, u32)) {
        // Every pair has the root. Its other item is a perfect extension of the root, or ends an entry of its own.
        let root_item = self.ranking[page.root as usize];
        let mut remaining_entries = &page.entries[..];
        while let [_, count, tail @ ..] = remaining_entries {
            let suffix;
            (suffix, remaining_entries) =
                tail.split_at(tail.iter().take_while(|&word| word & ENTRY_FLAG == 0).count());
            let other_ranks = match suffix {
                [.., last_rank] if last_rank & EXTENSION_FLAG == 0 && *last_rank != page.root => {
                    &suffix[suffix.len() - 1..]
                }
                _ => &suffix[1..],
            };
            for rank in other_ranks {
                let item = self.ranking[(rank & !EXTENSION_FLAG) as usize];
                visitor(item.min(root_item), item.max(root_item), *count);
            }
        }
    }

    /// Decodes `page` and calls `visitor` for each hypercube.
    #[inline]
    pub fn for_each_hypercube(&self, page: &Page, mut visitor: impl FnMut(ItemsetHypercube)) {
        let mut path: Vec<u32> = Vec::new();
        // The path's base items (index 0) and perfect extensions (index 1), each sorted.
        let mut sorted_parts = [Vec::new(), Vec::new()];
        let (min_length, max_length) = self.lengths.clone().into_inner();
        let mut remaining_entries = &page.entries[..];
        while let [prefix_len, count, tail @ ..] = remaining_entries {
            let (prefix_len, suffix_len) = (
                (prefix_len ^ ENTRY_FLAG) as usize,
                tail.iter().take_while(|&word| word & ENTRY_FLAG == 0).count(),
            );
            let decode_rank = |rank: u32| {
                (usize::from(rank >= EXTENSION_FLAG), self.ranking[(rank & !EXTENSION_FLAG) as usize])
            };
            if path.len() - prefix_len + suffix_len <= 8 {
                for (part_index, item) in path.drain(prefix_len..).map(decode_rank) {
                    remove_sorted(&mut sorted_parts[part_index], item);
                }
                for (part_index, item) in tail[..suffix_len].iter().copied().map(decode_rank) {
                    insert_sorted(&mut sorted_parts[part_index], item);
                }
                path.extend(tail[..suffix_len].iter().copied());
            } else {
                path.splice(prefix_len.., tail[..suffix_len].iter().copied());
                sorted_parts.iter_mut().for_each(Vec::clear);
                path.iter()
                    .copied()
                    .map(decode_rank)
                    .for_each(|(part_index, item)| sorted_parts[part_index].push(item));
                sorted_parts.iter_mut().for_each(|part| part.sort_unstable());
            }
            visitor(ItemsetHypercube {
                base_items: &sorted_parts[0],
                perfect_extensions: &sorted_parts[1],
                count: *count,
                min_length,
                max_length,
            });
            remaining_entries = &tail[suffix_len..];
        }
    }
}

// Both loops below are branchless and scan the whole vector, which is faster than a mispredicted early exit.

#[inline]
fn insert_sorted(sorted_items: &mut Vec<Item>, mut item: Item) {
    for slot in sorted_items.iter_mut() {
        (*slot, item) = (item.min(*slot), item.max(*slot));
    }
    sorted_items.push(item);
}

#[inline]
fn remove_sorted(sorted_items: &mut Vec<Item>, item: Item) {
    for index in 1..sorted_items.len() {
        sorted_items[index - 1] = sorted_items[index - usize::from(sorted_items[index - 1] < item)];
    }
    sorted_items.pop();
}
