//! A cache of per-stratum basket counts for itemsets.
//!
//! The tables of a short rule are derived from the counts of its subsets, which many rules share. This avoids
//! scanning every row that contains a frequent item once per rule.

use foldhash::HashMap;

use super::simd_f64::STRATUM_BLOCK_SIZE;
use crate::Item;
use crate::data::tid_lists::iter_set_bits;

/// Cache capacities in counts: the maximum over all threads, and the minimum per thread.
const MAX_TOTAL_CAPACITY: usize = 1 << 26;
const MIN_THREAD_CAPACITY: usize = 1 << 21;
/// Longer rules rarely share enough subsets to benefit from the cache.
const MAX_ITEMSET_LENGTH: usize = 7;
/// With up to this many strata, a typical antecedent occurs in most.
const MAX_DENSE_STRATA: usize = 256;

/// A per-thread cache. The entry for n items has n + 1 columns of counts by stratum: column i assigns the
/// itemset's baskets to strata as if i of its items were in the antecedent.
pub struct StratumCountCache {
    /// Number of strata, padded to a multiple of `STRATUM_BLOCK_SIZE`.
    pub column_len: usize,
    capacity: usize,
    counts: Vec<u32>,
    /// A trie from (offset of the prefix's entry, last item) to the entry's offset in `counts`.
    entry_offsets: HashMap<(u32, Item), u32>,
    /// The loaded itemset, and each subset's offset in `counts`, indexed by a mask in which bit i selects
    /// item i.
    itemset: Vec<Item>,
    subset_offsets: Vec<u32>,
    /// Length of `counts` without the last entry, which belongs to the loaded itemset and is not cached.
    retained_len: usize,
}

impl StratumCountCache {
    pub fn new(stratum_count: usize) -> Self {
        let (counts, entry_offsets, itemset, subset_offsets, retained_len) = Default::default();
        let capacity = MIN_THREAD_CAPACITY.max(MAX_TOTAL_CAPACITY / rayon::current_num_threads().max(2));
        Self {
            column_len: stratum_count.next_multiple_of(STRATUM_BLOCK_SIZE),
            capacity,
            counts,
            entry_offsets,
            itemset,
            subset_offsets,
            retained_len,
        }
    }

    /// Whether combining the subsets of `item_count` items is cheaper than scanning `row_count` rows.
    pub fn is_cheaper_than_scan(item_count: usize, stratum_count: usize, row_count: usize) -> bool {
        let column_count = (item_count + 2) << item_count.min(MAX_ITEMSET_LENGTH);
        // A scan's tables have only the strata with the antecedent. With thousands, those are a small part.
        let extra_stratum_count = stratum_count.saturating_sub(MAX_DENSE_STRATA);
        item_count <= MAX_ITEMSET_LENGTH
            && column_count * stratum_count <= MIN_THREAD_CAPACITY
            && column_count * (2 + stratum_count / STRATUM_BLOCK_SIZE) + 7 * extra_stratum_count
                <= 4 * (row_count + stratum_count)
    }

    /// Loads the entries for all subsets of `itemset`. On a cache miss, `fill_columns` adds a subset's
    /// baskets to its columns. Itemsets share entries only if their items are in a consistent order.
    pub fn load_subsets(&mut self, itemset: &[Item], mut fill_columns: impl FnMut(&[Item], &mut [u32])) {
        let mut common_prefix_len =
            self.itemset.iter().zip(itemset).take_while(|(old_item, new_item)| old_item == new_item).count();
        if common_prefix_len == itemset.len() && common_prefix_len == self.itemset.len() {
            return;
        }
        common_prefix_len =
            common_prefix_len.min(itemset.len() - 1).min(self.itemset.len().saturating_sub(1));
        if self.retained_len == 0 || self.retained_len > self.capacity {
            self.entry_offsets.clear();
            self.counts.clear();
            // Reserve once: reallocation would copy, and untouched pages cost nothing. Reduce `capacity` if
            // allocation fails.
            while self.counts.try_reserve(self.capacity + MIN_THREAD_CAPACITY).is_err() && self.capacity > 0 {
                self.capacity /= 4;
            }
            self.subset_offsets = vec![self.append_entry(&[], &mut fill_columns)];
            common_prefix_len = 0;
        } else {
            self.counts.truncate(self.retained_len);
        }
        self.subset_offsets.truncate(1 << common_prefix_len);
        for subset_mask in 1 << common_prefix_len..(1usize << itemset.len()) - 1 {
            let last_index = subset_mask.ilog2() as usize;
            let key = (self.subset_offsets[subset_mask ^ 1 << last_index], itemset[last_index]);
            let offset = self.entry_offsets.get(&key).copied().unwrap_or_else(|| {
                let items = Vec::from_iter(iter_set_bits(subset_mask as u64).map(|bit| itemset[bit]));
                let offset = self.append_entry(&items, &mut fill_columns);
                self.entry_offsets.insert(key, offset);
                offset
            });
            self.subset_offsets.push(offset);
        }
        self.retained_len = self.counts.len();
        let itemset_offset = self.append_entry(itemset, &mut fill_columns);
        self.subset_offsets.push(itemset_offset);
        itemset.clone_into(&mut self.itemset);
    }

    fn append_entry(&mut self, itemset: &[Item], fill_columns: &mut impl FnMut(&[Item], &mut [u32])) -> u32 {
        let offset = self.counts.len();
        self.counts.resize(offset + (itemset.len() + 1) * self.column_len, 0);
        fill_columns(itemset, &mut self.counts[offset..]);
        offset as u32
    }

    /// The subset mask of `item` in the loaded itemset.
    #[inline(always)]
    pub fn get_item_mask(&self, item: Item) -> usize {
        self.itemset
            .iter()
            .enumerate()
            .fold(0, |mask, (index, &other_item)| mask | usize::from(other_item == item) << index)
    }

    /// Returns a slice that starts with the columns of `subset_mask` and extends to the end of `counts`.
    #[inline(always)]
    pub fn get_columns(&self, subset_mask: usize) -> &[u32] {
        &self.counts[self.subset_offsets[subset_mask] as usize..]
    }
}
