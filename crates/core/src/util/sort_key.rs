//! Sorting by keys packed into a `u128`. A full comparator runs only on ties in the packed key.

use std::cmp::Ordering;

use rayon::prelude::*;

use crate::{Result, job};

/// Slices shorter than this are sorted on one thread.
const MIN_PARALLEL_LENGTH: usize = 1 << 14;
const SAMPLE_SIZE: usize = 1 << 10;

/// A 96-bit packed key in the high bits, and the element's index in the low 32 bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey(u128);

impl SortKey {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as u32 as usize
    }

    /// The most significant 64 bits of the key.
    #[inline]
    pub fn prefix(self) -> u64 {
        (self.0 >> 64) as u64
    }
}

/// Packs the fields of a [`SortKey`], most significant first. Bits after the first 96 are discarded.
#[derive(Clone, Copy, Default)]
pub struct SortKeyBuilder {
    bits: u128,
    bit_count: u32,
}

impl SortKeyBuilder {
    /// Appends a field with `value <= max_value`, using the bit width of `max_value`.
    #[inline]
    pub fn with_field(self, value: u64, max_value: u64) -> Self {
        let width = max_value.bit_width().max(1);
        let shifted_value = u128::from(value) << (128 - width) >> self.bit_count.min(127);
        Self { bits: self.bits | shifted_value, bit_count: self.bit_count + width }
    }

    /// Returns the key for the element at `index`.
    #[inline]
    pub fn build(self, index: usize) -> SortKey {
        SortKey(self.bits >> 32 << 32 | index as u128)
    }

    /// Appends the items of `set`, each less than `item_count`. A set sorts before any set that it is a
    /// prefix of.
    #[inline]
    pub fn with_itemset(self, set: &[u32], item_count: usize) -> Self {
        set.iter().fold(self, |builder, &item| builder.with_field(u64::from(item) + 1, item_count as u64))
    }
}

/// Sorts the indices `0..len` by `build_key`, then by `compare_ties`. With `top`, retains at least the first
/// `top` keys, plus all that tie with the cutoff on [`SortKey::prefix`].
pub fn sort_by_packed_key(
    len: usize,
    top: Option<usize>,
    build_key: impl Fn(usize) -> SortKeyBuilder + Sync,
    compare_ties: impl Fn(usize, usize) -> Ordering + Sync,
) -> Result<Vec<SortKey>> {
    job::begin_phase("sorting", 0);
    let mut sort_keys =
        try_collect_parallel((0..len).into_par_iter().map(|index| build_key(index).build(index)))?;
    if let Some(top) = top.filter(|&top| top < len) {
        let cutoff_prefix = sort_keys.select_nth_unstable(top).1.prefix();
        sort_keys.retain(|sort_key| sort_key.prefix() <= cutoff_prefix);
    }
    job::advance_progress(0)?;
    sort_with_tie_breaker(&mut sort_keys, compare_ties);
    job::advance_progress(0).map(|()| sort_keys)
}

/// Sorts `sort_keys`, breaking ties with `compare_ties` and then by index.
pub fn sort_with_tie_breaker(
    sort_keys: &mut [SortKey],
    compare_ties: impl Fn(usize, usize) -> Ordering + Sync,
) {
    sort_packed_keys(sort_keys);
    sort_keys
        .par_chunk_by_mut(|a, b| a.0 >> 32 == b.0 >> 32)
        .filter(|tied_keys| tied_keys.len() > 1)
        .for_each(|tied_keys| {
            tied_keys.sort_unstable_by(|a, b| compare_ties(a.index(), b.index()).then(a.cmp(b)));
        });
}

/// Sorts `sort_keys`, breaking ties by index.
pub fn sort_packed_keys(sort_keys: &mut [SortKey]) {
    sort_in_parallel(sort_keys, 2 * rayon::current_num_threads() - 1);
}

/// Partitions at the median of a sample and runs the standard sort on each half, which is twice as fast as rayon's sort.
fn sort_in_parallel(sort_keys: &mut [SortKey], task_count: usize) {
    if task_count == 1 || sort_keys.len() < MIN_PARALLEL_LENGTH {
        return sort_keys.sort_unstable();
    }
    let mut sample = Vec::from_iter(sort_keys.iter().copied().step_by(sort_keys.len() / SAMPLE_SIZE));
    let (pivot, mut lower_count) = (*sample.select_nth_unstable(SAMPLE_SIZE / 2).1, 0);
    for index in 0..sort_keys.len() {
        let is_lower = sort_keys[index] < pivot;
        sort_keys.swap(index, lower_count);
        lower_count += usize::from(is_lower);
    }
    let (lower_half, upper_half) = sort_keys.split_at_mut(lower_count);
    rayon::join(
        || sort_in_parallel(lower_half, task_count / 2),
        || sort_in_parallel(upper_half, task_count / 2),
    );
}

/// Maps `number` to an integer key that sorts in descending numeric order, with NaN last.
#[inline]
pub fn to_descending_key(number: f64) -> u64 {
    // Adding 0 normalizes −0 to 0.
    let bits = (number + 0.).to_bits();
    match number {
        _ if number.is_nan() => u64::MAX,
        _ if number < 0. => bits,
        _ => !bits ^ 1 << 63,
    }
}

/// Collects `values` in parallel. Returns an error if the allocation fails.
pub fn try_collect_parallel<T: Send>(values: impl IndexedParallelIterator<Item = T>) -> Result<Vec<T>> {
    let mut collected_values = Vec::new();
    collected_values.try_reserve_exact(values.len())?;
    values.collect_into_vec(&mut collected_values);
    Ok(collected_values)
}
