//! Vertical index from each item to the ids of the rows that contain it (tid-lists).

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::{CsrArray, Item};

/// Memory budget for bitmaps. If the tid-lists are larger than this, their size is the budget.
const BITMAP_BUDGET_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct TidLists {
    row_count: usize,
    lists: CsrArray,
    /// Row bitmaps for the most frequent items, each built on first use.
    bitmaps: Vec<Option<Box<OnceLock<Vec<u64>>>>>,
}

impl TidLists {
    pub fn new(item_count: usize, rows: &CsrArray) -> Self {
        let lists = CsrArray::from_pairs(item_count, rows.iter_pairs().map(|(row, item)| (item, row)));
        let (mut frequent_items, mut bitmaps) = (Vec::from_iter(0..item_count), vec![None; item_count]);
        frequent_items.sort_unstable_by_key(|&item| !lists.span(item).len());
        frequent_items.truncate(BITMAP_BUDGET_BYTES.max(4 * rows.values().len()) / (rows.len() / 8 + 64));
        frequent_items.into_iter().for_each(|item| bitmaps[item] = Some(Box::default()));
        Self { row_count: rows.len(), lists, bitmaps }
    }

    /// The ascending ids of the rows that contain `item`; empty if `item` is out of range.
    pub fn get(&self, item: Item) -> &[u32] {
        if (item as usize) < self.lists.len() { &self.lists[item as usize] } else { &[] }
    }

    fn get_bitmap(&self, item: Item) -> Option<&[u64]> {
        Some(self.bitmaps.get(item as usize)?.as_ref()?.get_or_init(|| {
            let mut bits = vec![0; self.row_count.div_ceil(64)];
            self.get(item).iter().for_each(|&row| bits[row as usize / 64] |= 1 << (row % 64));
            bits
        }))
    }

    /// Returns the ascending ids of the rows that contain all of `items`.
    pub fn intersect_all(&self, items: &[Item]) -> Cow<'_, [u32]> {
        let mut items = items.to_vec();
        items.sort_unstable_by_key(|&item| self.get(item).len());
        let Some((&rarest_item, other_items)) = items.split_first() else {
            return (0..self.row_count as u32).collect();
        };
        if !other_items.is_empty()
            && self.get(rarest_item).len() > self.row_count / 64
            && let Some(bitmaps) = items.iter().map(|&item| self.get_bitmap(item)).collect::<Option<Vec<_>>>()
        {
            return intersect_bitmaps(&bitmaps).into();
        }
        other_items.iter().fold(Cow::Borrowed(self.get(rarest_item)), |rows, &item| {
            let mut selected_rows = Vec::new();
            self.filter_rows(&rows, item, &mut selected_rows);
            selected_rows.into()
        })
    }

    /// Overwrites `selected_rows` with the elements of the sorted `rows` that contain `item`.
    pub fn filter_rows(&self, rows: &[u32], item: Item, selected_rows: &mut Vec<u32>) {
        let tid_list = self.get(item);
        match self.get_bitmap(item) {
            Some(bits) => {
                select_rows(rows, selected_rows, |row| bits[row as usize / 64] >> (row % 64) & 1 == 1)
            }
            None if rows.len() * 16 < tid_list.len() => {
                select_rows(rows, selected_rows, |row| tid_list.binary_search(&row).is_ok())
            }
            None => intersect_sorted(rows, tid_list, selected_rows),
        }
    }
}

/// Returns the indices of the bits that are set in all `bitmaps`.
fn intersect_bitmaps(bitmaps: &[&[u64]]) -> Vec<u32> {
    const BLOCK_WORDS: usize = 64;
    let mut rows = Vec::new();
    for start in (0..bitmaps[0].len()).step_by(BLOCK_WORDS) {
        let mut words = [u64::MAX; BLOCK_WORDS];
        let words = &mut words[..BLOCK_WORDS.min(bitmaps[0].len() - start)];
        for bits in bitmaps {
            words.iter_mut().zip(&bits[start..]).for_each(|(word, bits)| *word &= bits);
        }
        // Most words are zero; a mask of the non-zero words avoids an unpredictable branch per word.
        let nonzero_mask =
            words.iter().rfold(0, |nonzero_mask, &word| nonzero_mask << 1 | u64::from(word != 0));
        for word_index in iter_set_bits(nonzero_mask) {
            rows.extend(iter_set_bits(words[word_index]).map(|bit| (64 * (start + word_index) + bit) as u32));
        }
    }
    rows
}

pub fn iter_set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then_some(word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

fn select_rows(rows: &[u32], selected_rows: &mut Vec<u32>, predicate: impl Fn(u32) -> bool) {
    selected_rows.resize(rows.len(), 0);
    // Branchless filter: always write `row`, and advance `len` only if `predicate(row)`.
    let len = rows.iter().fold(0, |len, &row| {
        selected_rows[len] = row;
        len + usize::from(predicate(row))
    });
    selected_rows.truncate(len);
}

/// Overwrites `intersection` with the values common to two sorted lists.
fn intersect_sorted(short_list: &[u32], long_list: &[u32], intersection: &mut Vec<u32>) {
    intersection.clear();
    let (mut i, mut j) = (0, 0);
    while let (Some(&a), Some(&b)) = (short_list.get(i), long_list.get(j)) {
        if a == b {
            intersection.push(a);
        }
        i += usize::from(a <= b);
        j += usize::from(a >= b);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intersect_all_matches_linear_scan() {
        let divisors = [1, 2, 3, 7, 50, 99, 700, 4001];
        let build_row =
            |row: u32| Vec::from_iter((0..8).filter(|&item| row.is_multiple_of(divisors[item as usize])));
        let rows: CsrArray = (0..9001).map(build_row).collect();
        for bitmap_count in [0, 3, 8] {
            let mut tid_lists = TidLists::new(8, &rows);
            tid_lists.bitmaps[bitmap_count..].fill(None);
            for set in (0..512).map(|bits| Vec::from_iter(iter_set_bits(bits).map(|item| item as Item))) {
                let expected_rows =
                    (0..9001).filter(|&row| set.iter().all(|item| rows[row as usize].contains(item)));
                assert_eq!(tid_lists.intersect_all(&set), Vec::from_iter(expected_rows));
            }
        }
    }
}
