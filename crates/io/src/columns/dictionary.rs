//! Dictionary encoding: assigns codes to distinct texts in order of first occurrence.
//!
//! It uses a custom open-addressing hash table: lookups in a large table are dominated by cache misses, and
//! prefetching the slots of a batch of keys overlaps them.

use std::hash::BuildHasher;

use basketry::Names;
use foldhash::fast::RandomState;

use super::batch::{Batch, HASHER, Key};

pub const NO_CODE: u32 = u32::MAX;
/// Number of keys whose slots are prefetched together.
const PREFETCH_BATCH_SIZE: usize = 64;
/// Tables up to this many slots fit in the CPU cache, so they skip prefetching and use a low load factor.
const MAX_CACHED_SLOTS: usize = 1 << 14;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Slot {
    key: Key,
    code: u32,
}

pub struct Dictionary {
    names: Names,
    /// The hash table. It stays empty while texts arrive in ascending order, as the ids of a sorted file do,
    /// because each text is then known to be new.
    slots: Vec<Slot>,
    /// The code of each small integer key, indexed by its value.
    integer_codes: Vec<u32>,
    hasher: RandomState,
}

impl Default for Dictionary {
    fn default() -> Self {
        Self { names: Names::default(), slots: Vec::new(), integer_codes: Vec::new(), hasher: HASHER.clone() }
    }
}

impl Dictionary {
    pub fn intern_text(&mut self, text: &str) -> u32 {
        self.intern_key(Key::from_text(text, 0, &[]), text)
    }

    /// Sets the batch's `codes`, with `NO_CODE` for keys not in the dictionary. Threads can call this
    /// concurrently.
    pub fn look_up_codes(&self, Batch { keys, long_texts, codes, .. }: &mut Batch) {
        codes.clear();
        for keys in keys.chunks(PREFETCH_BATCH_SIZE) {
            self.prefetch_slots(keys);
            codes.extend(keys.iter().map(|&key| match key.as_integer() {
                Some(number) => self.integer_codes.get(number).copied().unwrap_or(NO_CODE),
                None if self.slots.is_empty() => NO_CODE,
                None => self.slots[self.find_slot(key, long_texts)].code,
            }));
        }
    }

    /// Inserts each key for which [`Dictionary::look_up_codes`] returned `NO_CODE`, and sets its code.
    pub fn insert_missing_keys(&mut self, Batch { keys, long_texts, codes, .. }: &mut Batch) {
        for (keys, codes) in keys.chunks(PREFETCH_BATCH_SIZE).zip(codes.chunks_mut(PREFETCH_BATCH_SIZE)) {
            if codes.contains(&NO_CODE) {
                self.prefetch_slots(keys);
                for (&key, code) in keys.iter().zip(codes).filter(|(_, code)| **code == NO_CODE) {
                    *code = self.intern_key(key, long_texts);
                }
            }
        }
    }

    /// The first slot to probe. It uses the top bits of the hash, so keys keep their order when the table
    /// grows.
    #[inline(always)]
    fn initial_slot_index(&self, key: Key) -> usize {
        let hash = self.hasher.hash_one((key.low, key.with_start(0).high));
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize
    }

    /// Loads the slots and texts that `keys` will be compared with, in loops whose loads are independent.
    #[inline(always)]
    fn prefetch_slots(&self, keys: &[Key]) {
        if self.slots.len() <= MAX_CACHED_SLOTS || keys[0].as_integer().is_some() {
            return;
        }
        let initial_slots = || keys.iter().map(|&key| self.slots[self.initial_slot_index(key)]);
        std::hint::black_box(
            initial_slots().fold(0, |checksum, slot| checksum ^ slot.key.low as u32 ^ slot.code),
        );
        if keys[0].span().is_some() {
            let (text, spans) =
                (self.names.text().as_bytes(), initial_slots().filter_map(|slot| slot.key.span()));
            std::hint::black_box(
                spans.fold(0, |checksum, span| checksum ^ text[span.start] ^ text[span.end - 1]),
            );
        }
    }

    /// Returns the index of the slot that contains `key`, or of the empty slot where it belongs (linear
    /// probing).
    #[inline(always)]
    fn find_slot(&self, key: Key, long_texts: &str) -> usize {
        let mut slot_index = self.initial_slot_index(key);
        loop {
            let Slot { key: slot_key, code } = self.slots[slot_index];
            let is_match = slot_key.low == key.low
                && match (key.span(), slot_key.span()) {
                    (Some(key_span), Some(slot_span)) => {
                        long_texts.as_bytes()[key_span] == self.names.text().as_bytes()[slot_span]
                    }
                    _ => slot_key.high == key.high,
                };
            if is_match || code == NO_CODE {
                return slot_index;
            }
            slot_index = (slot_index + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    fn intern_key(&mut self, key: Key, long_texts: &str) -> u32 {
        let existing_code = match key.as_integer() {
            Some(number) => self.integer_codes.get(number).copied(),
            None => (!self.slots.is_empty()).then(|| self.slots[self.find_slot(key, long_texts)].code),
        };
        existing_code.filter(|&code| code != NO_CODE).unwrap_or_else(|| self.insert_key(key, long_texts))
    }

    #[inline(never)]
    fn insert_key(&mut self, key: Key, long_texts: &str) -> u32 {
        if let Some(number) = key.as_integer() {
            self.integer_codes
                .resize(self.integer_codes.len().max((number + 1).next_power_of_two()), NO_CODE);
            self.integer_codes[number] = key.with_text(long_texts, |text| self.intern_text(text));
            return self.integer_codes[number];
        }
        let code = self.names.len() as u32;
        key.with_text(long_texts, |text| {
            if !self.slots.is_empty() {
                let slot_index = self.find_slot(key, long_texts);
                self.slots[slot_index] = Slot { key: key.with_start(self.names.text().len()), code };
            } else if let Some(last_text) =
                code.checked_sub(1).map(|last_code| &self.names[last_code as usize])
            {
                if text == last_text {
                    return code - 1;
                }
                if (text.len(), text) < (last_text.len(), last_text) {
                    self.grow_table();
                    return self.intern_key(key, long_texts);
                }
            }
            self.names.push(text);
            if !self.slots.is_empty() && self.slots.len() < self.required_slot_count() {
                self.grow_table();
            }
            code
        })
    }

    fn required_slot_count(&self) -> usize {
        (8 * self.names.len()).min(MAX_CACHED_SLOTS).max(2 * self.names.len() + 2)
    }

    fn grow_table(&mut self) {
        let empty_slots =
            vec![Slot { key: Key::default(), code: NO_CODE }; self.required_slot_count().next_power_of_two()];
        let mut old_slots = std::mem::replace(&mut self.slots, empty_slots);
        if old_slots.is_empty() {
            let (names, text) = (&self.names, self.names.text().as_bytes());
            let make_slot = |name_index: usize| Slot {
                key: Key::from_text(&names[name_index], names.span(name_index).start, text),
                code: name_index as u32,
            };
            old_slots.extend((0..names.len()).map(make_slot));
        }
        for slot in old_slots.into_iter().filter(|slot| slot.code != NO_CODE) {
            let slot_index = self.find_slot(slot.key, self.names.text());
            self.slots[slot_index] = slot;
        }
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    pub fn into_names(self) -> Names {
        self.names
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

        #[test]
        fn codes_are_in_first_occurrence_order(
            mut texts in prop::collection::vec("(product no\\. )?[12é\0]{0,4}|[1-9][0-9]?", 0..300),
            sorted_count in 0usize..300,
            block_size in 1usize..100,
        ) {
            let sorted_count = sorted_count.min(texts.len());
            texts[..sorted_count].sort_by_key(|text| (text.len(), text.clone()));
            let (all_texts, mut dictionary, mut expected) = (Names::from_iter(&texts), Dictionary::default(), Vec::new());
            for cells in Vec::from_iter(all_texts.iter()).chunks(block_size) {
                let mut batch = Batch::default();
                let key_indices = Vec::from_iter(cells.iter().enumerate().map(|(cell_index, cell)| match cell.parse() {
                    Ok(number) if cell_index % 2 == 0 => batch.add_integer(number),
                    _ => batch.add_text(cell, all_texts.text().as_bytes()),
                }));
                dictionary.look_up_codes(&mut batch);
                dictionary.insert_missing_keys(&mut batch);
                for (cell, key_index) in cells.iter().zip(key_indices) {
                    if !expected.contains(cell) {
                        expected.push(*cell);
                    }
                    prop_assert_eq!(&expected[batch.codes[key_index as usize] as usize], cell);
                }
            }
            prop_assert_eq!(Vec::from_iter(dictionary.names().iter()), expected);
        }
    }
}
