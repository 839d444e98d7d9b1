//! Bitmap representation: one bitmap per column, one bit per basket. A support count is an AND and a
//! population count.

use fearless_simd::prelude::*;
use fearless_simd::{u32x16, u64x8};

use super::Target;
use super::columns::{Columns, Pivot};
use super::simd::{
    VectorPext, compress_store_words, get_hardware_pext, load_u64x8, low_bit_mask, padded_slice,
};
use super::sparse::Occurrences;

/// Word `w` of column `c` is at index `w * stride + c`, so one vector load reads the same word of 8 columns.
#[derive(Default)]
pub struct Bitmaps {
    buffer: Vec<u64>,
    /// Offset of the bitmaps in `buffer`, aligned to a cache line so that no vector spans two.
    start: usize,
    word_count: usize,
    stride: usize,
}

impl Bitmaps {
    #[inline(always)]
    fn resize_buffer(&mut self, column_count: usize, word_count: usize) -> &mut [u64] {
        (self.word_count, self.stride) = (word_count, column_count.next_multiple_of(8));
        let buffer = padded_slice(&mut self.buffer, word_count * self.stride + 8);
        self.start = buffer.as_ptr().addr().wrapping_neg() % 64 / 8;
        &mut buffer[self.start..]
    }

    pub fn word_count(&self) -> usize {
        self.word_count
    }

    /// Returns the buffer from word `word_index` of column 0 onward; index it by column.
    #[inline(always)]
    pub fn word_slice(&self, word_index: usize) -> &[u64] {
        &self.buffer[self.start + word_index * self.stride..]
    }

    /// Builds the bitmaps from `occurrences`, and passes each bit's index and column to `visit_bit`. A row of weight `w`
    /// occupies `w` bits.
    #[inline(always)]
    pub fn fill_from_occurrences(
        &mut self,
        column_count: usize,
        occurrences: Occurrences<impl Iterator<Item = (u32, u32)>>,
        mut visit_bit: impl FnMut(usize, usize),
    ) {
        let row_offsets: Vec<usize> = (occurrences.weights.iter())
            .scan(0, |sum, &weight| Some(std::mem::replace(sum, *sum + weight as usize)))
            .collect();
        self.resize_buffer(column_count, occurrences.count_baskets().div_ceil(64)).fill(0);
        let (bits, stride) = (&mut self.buffer[self.start..], self.stride);
        if row_offsets.is_empty() {
            return occurrences.for_each_entry(
                #[inline(always)]
                |row, column| {
                    bits[row / 64 * stride + column] |= 1 << (row % 64);
                    visit_bit(row, column);
                },
            );
        }
        let weights = occurrences.weights;
        occurrences.for_each_entry(|row, column| {
            let mut bit = row_offsets[row];
            let end = bit + weights[row] as usize;
            (bit..end).for_each(|bit| visit_bit(bit, column));
            while bit < end {
                bits[bit / 64 * stride + column] |= low_bit_mask(end - bit) << (bit % 64);
                bit = (bit + 1).next_multiple_of(64);
            }
        });
    }

    /// Counts the parent's columns within the pivot's baskets and classifies them into `child`.
    #[inline(always)]
    pub fn count_extensions<S: Simd>(
        &self,
        simd: S,
        parent: &Columns,
        pivot: Pivot,
        target: Target,
        child: &mut Columns,
    ) {
        if target != Target::All && self.is_covered(simd, pivot) {
            child.is_covered = true;
            return;
        }
        for first_column in (0..pivot.column_limit).step_by(16) {
            if child.is_decided(pivot, target, first_column) {
                return;
            }
            let counts = self.count_column_block(simd, pivot.column, first_column, pivot.column_limit);
            child.classify_columns(parent, pivot, first_column, counts);
        }
    }

    /// Whether a column after the pivot has all its baskets. That needs no population count.
    #[inline(always)]
    fn is_covered<S: Simd>(&self, simd: S, pivot: Pivot) -> bool {
        let bits = self.word_slice(0);
        for first_column in (pivot.column + 1..pivot.column_limit).step_by(8) {
            let mut missing_bits = u64x8::splat(simd, 0);
            for offset in (0..self.word_count).map(|word_index| word_index * self.stride) {
                missing_bits |= !load_u64x8(simd, bits, offset + first_column) & bits[offset + pivot.column];
            }
            if missing_bits.simd_eq(0).to_bitmask() & low_bit_mask(pivot.column_limit - first_column) != 0 {
                return true;
            }
        }
        false
    }

    /// Counts the intersection of `column` with each of the 16 columns from `first_column`. Lanes for columns
    /// from `end` on are unspecified.
    #[inline(always)]
    pub fn count_column_block<S: Simd>(
        &self,
        simd: S,
        column: usize,
        first_column: usize,
        end: usize,
    ) -> u32x16<S> {
        let (bits, zero) = (self.word_slice(0), u64x8::splat(simd, 0));
        let (mut low, mut high) = (zero, zero);
        if end - first_column > 8 {
            for offset in (0..self.word_count).map(|word_index| word_index * self.stride) {
                let (pivot_bits, block) =
                    (bits[offset + column], &bits[offset + first_column..offset + first_column + 16]);
                low += (load_u64x8(simd, block, 0) & pivot_bits).count_ones();
                high += (load_u64x8(simd, block, 8) & pivot_bits).count_ones();
            }
        } else {
            for offset in (0..self.word_count).map(|word_index| word_index * self.stride) {
                low += (load_u64x8(simd, bits, offset + first_column) & bits[offset + column]).count_ones();
            }
        }
        low.narrow(high)
    }

    /// Copies `columns` to `child`, masked by the pivot's bitmap, without moving bits. `columns` must be in
    /// the parent's order.
    #[inline(always)]
    pub fn project_columns<S: Simd>(&self, simd: S, pivot: Pivot, columns: &Columns, child: &mut Self) {
        // Pad each row of words by one vector, because a compress-store writes past the selected columns.
        child.resize_buffer(columns.len + 7, self.word_count);
        let (source_words, target_words) = (self.word_slice(0), &mut child.buffer[child.start..]);
        let mut len = 0;
        for block in columns.source_columns().chunk_by(|a, b| a / 8 == b / 8) {
            let first_column = block[0] as usize / 8 * 8;
            let keep_mask =
                block.iter().fold(0, |keep_mask, source_column| keep_mask | 1 << (source_column % 8));
            for word_index in 0..self.word_count {
                let (source_offset, target_offset) =
                    (word_index * self.stride, word_index * child.stride + len);
                compress_store_words(
                    load_u64x8(simd, source_words, source_offset + first_column)
                        & source_words[source_offset + pivot.column],
                    keep_mask,
                    &mut target_words[target_offset..],
                );
            }
            len += block.len();
        }
    }

    /// Copies `columns` to `child`, compacting the bits of the pivot's baskets into fewer words.
    #[inline(always)]
    pub fn repack_columns<S: Simd>(&self, simd: S, pivot: Pivot, columns: &Columns, child: &mut Self) {
        if pivot.support_count <= 64
            && let Some(pext) = get_hardware_pext(simd)
        {
            let (source_words, packed_words) = (self.word_slice(0), child.resize_buffer(columns.len, 1));
            for (packed_word, &source_column) in packed_words.iter_mut().zip(columns.source_columns()) {
                *packed_word = 0;
                for word_index in (0..self.word_count).rev() {
                    let pivot_bits = source_words[word_index * self.stride + pivot.column];
                    let bits =
                        pext(source_words[word_index * self.stride + source_column as usize], pivot_bits);
                    *packed_word = packed_word.wrapping_shl(pivot_bits.count_ones()) | bits;
                }
            }
            return;
        }
        // Two extra words per column: one for the zero carry from the last word, and one as a staging buffer.
        let word_count = (pivot.support_count as usize).div_ceil(64);
        child.resize_buffer(columns.len, word_count + 2).fill(0);
        child.word_count = word_count;
        let stride = child.stride;
        let (packed_words, staged_words) =
            child.buffer[child.start..].split_at_mut((word_count + 1) * stride);
        let (pext, mut bit_count) = (get_hardware_pext(simd), 0);
        for word_index in 0..self.word_count {
            let source_words = self.word_slice(word_index);
            let pivot_bits = source_words[pivot.column];
            if pivot_bits == 0 {
                continue;
            }
            let (current_word, next_word) = packed_words[bit_count / 64 * stride..].split_at_mut(stride);
            let shift = bit_count as u32 % 64;
            if let Some(pext) = &pext {
                for ((current_word, next_word), &source_column) in
                    current_word.iter_mut().zip(next_word).zip(columns.source_columns())
                {
                    let bits = pext(source_words[source_column as usize], pivot_bits);
                    *current_word |= bits << shift;
                    *next_word = bits >> 1 >> (63 - shift);
                }
            } else {
                for (target, &source_column) in staged_words.iter_mut().zip(columns.source_columns()) {
                    *target = source_words[source_column as usize];
                }
                let vector_pext = VectorPext::new(pivot_bits);
                for offset in (0..stride).step_by(8) {
                    let bits = vector_pext.extract_bits(load_u64x8(simd, staged_words, offset));
                    (load_u64x8(simd, current_word, offset) | (bits << shift))
                        .store_slice(&mut current_word[offset..offset + 8]);
                    (bits >> 1 >> (63 - shift)).store_slice(&mut next_word[offset..offset + 8]);
                }
            }
            bit_count += pivot_bits.count_ones() as usize;
        }
    }

    /// If the intersection of the first `open_count` columns has at least `min_count` baskets, stores it in
    /// column 0 and returns its count.
    #[inline(always)]
    pub fn merge_if_frequent(&mut self, open_count: usize, min_count: u32) -> Option<u32> {
        // Most attempts fail, and then the first words usually show it.
        let (mut count, mut max_count) = (0, 64 * self.word_count as u32);
        for word_index in 0..self.word_count {
            let bit_count = self.intersect_columns(word_index, open_count).count_ones();
            (count, max_count) = (count + bit_count, max_count - 64 + bit_count);
            if max_count < min_count {
                return None;
            }
        }
        for word_index in 0..self.word_count {
            self.buffer[self.start + word_index * self.stride] =
                self.intersect_columns(word_index, open_count);
        }
        Some(count)
    }

    #[inline(always)]
    fn intersect_columns(&self, word_index: usize, column_count: usize) -> u64 {
        self.word_slice(word_index)[..column_count]
            .iter()
            .fold(u64::MAX, |intersection, bits| intersection & bits)
    }

    /// Counts the baskets that contain both `first_column` and `second_column`.
    #[inline(always)]
    pub fn count_intersection(&self, first_column: usize, second_column: usize) -> u32 {
        // An iterator's `sum` is not inlined, and so would be compiled without the population count instruction.
        let mut count = 0;
        for word_index in 0..self.word_count {
            count += (self.word_slice(word_index)[first_column] & self.word_slice(word_index)[second_column])
                .count_ones();
        }
        count
    }
}
