//! A hash index from itemset to support count. An itemset's hash is the sum of a random value per item.
//!
//! Removing an item from a set is then one subtraction. Lookups are exact: the index is rebuilt if two stored
//! sets collide, and only stored sets are queried.
//!
//! This is Zobrist hashing (1970), with addition instead of XOR.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::itemsets::CountedItemsets;
use crate::util::random::next_split_mix64;
use crate::{Item, Result};

/// A hash table entry for one itemset.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct IndexEntry {
    hash: u64,
    pub set_index: u32,
    pub count: u32,
}

const EMPTY_ENTRY: IndexEntry = IndexEntry { hash: 0, set_index: u32::MAX, count: 0 };

/// The lookup key of an itemset.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ItemsetKey {
    pub hash: u64,
    /// The maximum rank of the set's items. Most subsets have the same shard, so their lookups use one table
    /// that fits in cache.
    pub shard: u32,
}

impl ItemsetKey {
    /// Returns the key of the union of two disjoint sets.
    #[inline]
    pub fn merge(self, other: Self) -> Self {
        Self { hash: self.hash.wrapping_add(other.hash), shard: self.shard.max(other.shard) }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ItemsetIndex {
    item_keys: Vec<ItemsetKey>,
    shards: Vec<Vec<IndexEntry>>,
}

impl ItemsetIndex {
    /// Calls `build` with new random item keys until it returns `Some`; `None` signals a hash collision. An
    /// empty `ranking` gives a single shard.
    pub fn build_with_retry<T>(
        item_count: usize,
        ranking: &[Item],
        build: impl FnMut(Self) -> Result<Option<T>>,
    ) -> Result<T> {
        let mut state = 0u64;
        Self::build_with_random_source(|| next_split_mix64(&mut state), item_count, ranking, build)
    }

    fn build_with_random_source<T>(
        mut next_random: impl FnMut() -> u64,
        item_count: usize,
        ranking: &[Item],
        mut build: impl FnMut(Self) -> Result<Option<T>>,
    ) -> Result<T> {
        loop {
            let mut item_keys: Vec<ItemsetKey> =
                (0..item_count).map(|_| ItemsetKey { hash: next_random(), shard: 0 }).collect();
            ranking.iter().zip(0..).for_each(|(&item, rank)| item_keys[item as usize].shard = rank);
            if let Some(result) = build(Self { item_keys, shards: vec![Vec::new(); ranking.len().max(1)] })? {
                return Ok(result);
            }
        }
    }

    /// Builds a single-shard index of `itemsets`. Among duplicate sets, the last is stored.
    pub fn from_itemsets(item_count: usize, itemsets: &CountedItemsets) -> Result<Self> {
        Self::build_with_retry(item_count, &[], |index| index.with_itemsets(itemsets))
    }

    fn with_itemsets(mut self, itemsets: &CountedItemsets) -> Result<Option<Self>> {
        let Some(table) = self.build_table(itemsets, 0..itemsets.counts.len(), usize::MAX)? else {
            return Ok(None);
        };
        self.insert_table(0, table);
        Ok(Some(self))
    }

    /// Builds the hash table for the sets in `set_indices` that are shorter than `length_limit`. Returns
    /// `None` on a hash collision.
    pub fn build_table(
        &self,
        itemsets: &CountedItemsets,
        set_indices: Range<usize>,
        length_limit: usize,
    ) -> Result<Option<Vec<IndexEntry>>> {
        let set_indices = set_indices.filter(|&set_index| itemsets.sets[set_index].len() < length_limit);
        let hashes = Vec::from_iter(
            set_indices.map(|set_index| (set_index, self.compute_key(&itemsets.sets[set_index]).hash)),
        );
        let (mut table, slot_count) = (Vec::new(), 2 * hashes.len() + 2);
        table.try_reserve_exact(slot_count)?;
        table.resize(slot_count, EMPTY_ENTRY);
        for (set_index, hash) in hashes {
            let slot = find_slot(&table, hash);
            if table[slot].set_index != EMPTY_ENTRY.set_index
                && itemsets.sets[table[slot].set_index as usize] != itemsets.sets[set_index]
            {
                return Ok(None);
            }
            table[slot] = IndexEntry { hash, set_index: set_index as u32, count: itemsets.counts[set_index] };
        }
        Ok(Some(table))
    }

    pub fn insert_table(&mut self, shard: u32, table: Vec<IndexEntry>) {
        self.shards[shard as usize] = table;
    }

    #[inline]
    pub fn item_key(&self, item: Item) -> ItemsetKey {
        self.item_keys[item as usize]
    }

    #[inline]
    pub fn compute_key<'a>(&self, items: impl IntoIterator<Item = &'a Item>) -> ItemsetKey {
        items.into_iter().fold(ItemsetKey::default(), |key, &item| key.merge(self.item_key(item)))
    }

    /// Returns the entry for `key`, which must be present.
    #[inline]
    pub fn get(&self, key: ItemsetKey) -> IndexEntry {
        let entry = self.probe_table(key);
        debug_assert!(entry.set_index != EMPTY_ENTRY.set_index, "a subset is not in the index");
        entry
    }

    /// Returns the index of the set with `key`, if any. For a set that was not stored, this may be a false
    /// positive.
    pub fn find_set_index(&self, key: ItemsetKey) -> Option<usize> {
        Some(self.probe_table(key).set_index)
            .filter(|&set_index| set_index != EMPTY_ENTRY.set_index)
            .map(|set_index| set_index as usize)
    }

    #[inline]
    fn probe_table(&self, key: ItemsetKey) -> IndexEntry {
        let table = &self.shards[key.shard as usize];
        table[find_slot(table, key.hash)]
    }

    /// Batched [`ItemsetIndex::get`]. The loop that reads the slots is short and has no branch, so its cache misses overlap.
    #[inline]
    pub fn get_batch(&self, keys: impl Iterator<Item = ItemsetKey> + Clone) -> Vec<IndexEntry> {
        let probes = Vec::from_iter(keys.clone().map(|key| {
            let table = &self.shards[key.shard as usize];
            (table[find_home_slot(table, key.hash)..].first_chunk().unwrap_or(&[EMPTY_ENTRY; 2]), key.hash)
        }));
        std::hint::black_box(
            probes.iter().fold(0, |checksum, probe| checksum ^ probe.0[0].count ^ probe.0[1].count),
        );
        let mut entries =
            Vec::from_iter(probes.iter().map(|&(slots, hash)| slots[usize::from(slots[0].hash != hash)]));
        for (entry, key) in entries.iter_mut().zip(keys).filter(|(entry, key)| entry.hash != key.hash) {
            *entry = self.get(key);
        }
        entries
    }
}

/// Returns the first slot to probe, which is never the last. Most entries are in it or the next.
#[inline]
fn find_home_slot(table: &[IndexEntry], hash: u64) -> usize {
    // Hashes of overlapping sets are correlated, so mix them before using the high bits.
    let mixed_hash = (hash ^ hash >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((u128::from(mixed_hash) * (table.len() - 1) as u128) >> 64) as usize
}

/// Returns the slot that contains `hash`, or the empty slot where linear probing ends.
#[inline]
fn find_slot(table: &[IndexEntry], hash: u64) -> usize {
    let mut slot = find_home_slot(table, hash);
    slot += usize::from((table[slot].hash != hash) & (table[slot].set_index != EMPTY_ENTRY.set_index));
    while table[slot].hash != hash && table[slot].set_index != EMPTY_ENTRY.set_index {
        slot = if slot + 1 == table.len() { 0 } else { slot + 1 };
    }
    slot
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_power_set() -> CountedItemsets {
        let mut itemsets = CountedItemsets::default();
        (1..16).for_each(|bits| {
            itemsets.push(&Vec::from_iter((0..4).filter(|item| bits >> item & 1 == 1)), bits)
        });
        itemsets
    }

    #[test]
    fn hash_collision_triggers_rebuild() {
        // With the first four values, {0, 1} and {2} collide.
        let (itemsets, mut random_values) = (build_power_set(), [1, 2, 3, 9, 1, 2, 4, 8].into_iter());
        let index = ItemsetIndex::build_with_random_source(
            || random_values.next().unwrap(),
            4,
            &[],
            |index| index.with_itemsets(&itemsets),
        )
        .unwrap();
        assert_eq!(random_values.len(), 0);
        assert_eq!(
            Vec::from_iter(itemsets.sets.iter().map(|set| index.get(index.compute_key(set)).count)),
            itemsets.counts
        );
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic(expected = "not in the index")]
    fn get_panics_on_absent_key() {
        let index = ItemsetIndex::from_itemsets(5, &build_power_set()).unwrap();
        index.get(index.compute_key(&[4]));
    }
}
