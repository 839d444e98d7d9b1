//! Mask representation for dense data with at most 64 columns: one word per row. Equal rows are merged and
//! their weights summed.

use fearless_simd::prelude::*;
use fearless_simd::{u32x8, u32x16};

use super::bitmaps::Bitmaps;
use super::columns::{Columns, Pivot};
use super::simd::{
    VectorPext, add_masked, compress_store_words, compress_store8, get_hardware_pext, load_u32x16,
    load_u64x8, low_bit_mask, padded_slice, transpose_bit_matrix,
};
use super::sparse::Occurrences;

pub const MAX_COLUMNS: usize = 64;

pub struct Masks {
    masks: Vec<u64>,
    weights: Vec<u32>,
    len: usize,
    /// Each column's bit index in a mask. Columns are re-sorted at each node; bits are not.
    bit_indices: [u8; MAX_COLUMNS],
}

impl Default for Masks {
    fn default() -> Self {
        Self { masks: Vec::new(), weights: Vec::new(), len: 0, bit_indices: [0; MAX_COLUMNS] }
    }
}

impl Masks {
    #[inline(always)]
    pub fn rows(&self) -> (&[u64], &[u32]) {
        (&self.masks[..self.len], &self.weights[..self.len])
    }

    #[inline(always)]
    pub fn bit_index(&self, column: usize) -> usize {
        usize::from(self.bit_indices[column])
    }

    /// Counts the baskets whose mask contains all of `bits`.
    #[inline(always)]
    pub fn count_containing(&self, bits: u64) -> u32 {
        let (masks, weights) = self.rows();
        masks.iter().zip(weights).map(|(&mask, &weight)| if mask & bits == bits { weight } else { 0 }).sum()
    }

    fn reset_rows(&mut self, row_count: usize) {
        self.len = row_count;
        self.bit_indices = std::array::from_fn(|column| column as u8);
        padded_slice(&mut self.masks, row_count + 64);
        padded_slice(&mut self.weights, row_count)[..row_count].fill(1);
    }

    #[inline(always)]
    pub fn fill_from_occurrences(&mut self, occurrences: Occurrences<impl Iterator<Item = (u32, u32)>>) {
        self.reset_rows(occurrences.row_count);
        self.weights[..occurrences.weights.len()].copy_from_slice(occurrences.weights);
        let masks = &mut self.masks[..occurrences.row_count];
        masks.fill(0);
        occurrences.for_each_entry(|row, column| masks[row] |= 1 << column);
    }

    /// Builds the masks of the pivot's baskets by transposing `bitmaps`, 64 baskets at a time.
    #[inline(always)]
    pub fn fill_from_bitmaps<S: Simd>(
        &mut self,
        simd: S,
        bitmaps: &Bitmaps,
        pivot: Pivot,
        columns: &Columns,
    ) {
        self.reset_rows(pivot.support_count as usize);
        let mut len = 0;
        for words in (0..bitmaps.word_count()).map(|word_index| bitmaps.word_slice(word_index)) {
            let mut block = [0; 64];
            for (target, &source_column) in block.iter_mut().zip(columns.source_columns()) {
                *target = words[source_column as usize];
            }
            transpose_bit_matrix(&mut block);
            for offset in (0..64).step_by(8) {
                let keep_mask = (words[pivot.column] >> offset) as u8;
                compress_store_words(load_u64x8(simd, &block, offset), keep_mask, &mut self.masks[len..]);
                len += keep_mask.count_ones() as usize;
            }
        }
    }

    /// Copies the rows that contain the pivot to `child_rows`, and classifies the parent's columns into
    /// `child` by their counts.
    #[inline(always)]
    pub fn count_extensions<S: Simd>(
        &self,
        simd: S,
        parent: &Columns,
        pivot: Pivot,
        child_rows: &mut Self,
        child: &mut Columns,
    ) {
        let (masks, weights) =
            (padded_slice(&mut child_rows.masks, self.len), padded_slice(&mut child_rows.weights, self.len));
        let bit = 1u64 << self.bit_indices[pivot.column];
        let mut len = 0;
        for offset in (0..self.len).step_by(8) {
            let block = load_u64x8(simd, &self.masks, offset);
            let keep_mask = (block & bit).simd_eq(bit).to_bitmask() & low_bit_mask(self.len - offset);
            compress_store_words(block, keep_mask as u8, &mut masks[len..]);
            compress_store8(
                simd,
                u32x8::from_slice(simd, &self.weights[offset..offset + 8]).into(),
                keep_mask as u8,
                &mut weights[len..],
            );
            len += keep_mask.count_ones() as usize;
        }
        child_rows.len = len;

        let counts_by_bit = match parent.len.div_ceil(16) {
            1 => child_rows.count_bits::<S, 1>(simd),
            2 => child_rows.count_bits::<S, 2>(simd),
            3 => child_rows.count_bits::<S, 3>(simd),
            _ => child_rows.count_bits::<S, 4>(simd),
        };
        let mut counts = [0; MAX_COLUMNS];
        for (count, &bit) in counts.iter_mut().zip(&self.bit_indices[..pivot.column_limit]) {
            *count = counts_by_bit[usize::from(bit) % MAX_COLUMNS];
        }
        for first_column in (0..pivot.column_limit).step_by(16) {
            child.classify_columns(parent, pivot, first_column, load_u32x16(simd, &counts, first_column));
        }
    }

    /// For each of the lowest `16 * VECTOR_COUNT` bits, sums the weights of the rows in which it is set.
    #[inline(always)]
    fn count_bits<S: Simd, const VECTOR_COUNT: usize>(&self, simd: S) -> [u32; MAX_COLUMNS] {
        let (masks, weights) = self.rows();
        let mut sums = [u32x16::splat(simd, 0); VECTOR_COUNT];
        for (&mask, &weight) in masks.iter().zip(weights) {
            for (vector_index, sum) in sums.iter_mut().enumerate() {
                *sum = add_masked(*sum, mask >> (16 * vector_index), weight);
            }
        }
        let mut counts = [0; MAX_COLUMNS];
        for (sum, counts) in sums.iter().zip(counts.as_chunks_mut::<16>().0) {
            sum.store_slice(counts);
        }
        counts
    }

    /// Projects the rows written by [`Masks::count_extensions`] onto the child's `columns`.
    #[inline(always)]
    pub fn project_columns<S: Simd>(&mut self, simd: S, parent: &Self, columns: &Columns) {
        let old_bits =
            columns.source_columns().iter().map(|&source_column| parent.bit_index(source_column as usize));
        let keep_mask = old_bits.clone().fold(0, |keep_mask, bit| keep_mask | 1 << bit);
        for (new_bit, old_bit) in self.bit_indices.iter_mut().zip(old_bits) {
            *new_bit = (keep_mask & low_bit_mask(old_bit)).count_ones() as u8;
        }
        if let Some(pext) = get_hardware_pext(simd) {
            return self.masks[..self.len].iter_mut().for_each(|mask| *mask = pext(*mask, keep_mask));
        }
        let vector_pext = VectorPext::new(keep_mask);
        for offset in (0..self.len).step_by(8) {
            vector_pext
                .extract_bits(load_u64x8(simd, &self.masks, offset))
                .store_slice(&mut self.masks[offset..offset + 8]);
        }
    }

    /// Returns the mask of the first `column_count` columns.
    #[inline(always)]
    pub fn compute_column_mask(&self, column_count: usize) -> u64 {
        (0..column_count).fold(0, |mask, column| mask | 1 << self.bit_index(column))
    }

    /// Merges rows that are equal under `key_mask` and ANDs their other bits, since a closed search only
    /// checks whether those are set in every basket. A hash collision only leaves two rows unmerged, which
    /// does not affect the counts, so the hash table needs neither probing nor clearing.
    #[inline(always)]
    pub fn merge_rows(&mut self, key_mask: u64, slots: &mut Vec<u32>) {
        let hash_bit_count = (self.len * 4).next_power_of_two().trailing_zeros().max(4);
        let slots = padded_slice(slots, 1 << hash_bit_count);
        let (masks, weights) = (&mut self.masks[..self.len], &mut self.weights[..self.len]);
        let mut len = 0;
        for row_index in 0..masks.len() {
            let (mask, weight) = (masks[row_index], weights[row_index]);
            let slot = &mut slots
                [((mask & key_mask).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - hash_bit_count)) as usize];
            (masks[len], weights[len]) = (mask, 0);
            let candidate_row = len.min(*slot as usize);
            let target_row = std::hint::select_unpredictable(
                (masks[candidate_row] ^ mask) & key_mask == 0,
                candidate_row,
                len,
            );
            (masks[target_row], weights[target_row]) =
                (masks[target_row] & mask, weights[target_row] + weight);
            *slot = target_row as u32;
            len += usize::from(target_row == len);
        }
        self.len = len;
    }
}
