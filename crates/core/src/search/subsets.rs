//! Computes the support counts of all subsets of a small number of columns.
//!
//! Each basket increments the entry of its column set. Then, for each column, every entry with the column is
//! added to the entry without it. This sum over supersets is Yates's method (1937).

use fearless_simd::prelude::*;
use fearless_simd::{mask64x8, u32x16, u64x8};

use super::masks::Masks;
use super::simd::low_bit_mask;
use super::sink::Sink;
use super::{Search, StopReason, Target};

/// Maximum column count for which all subset counts fit in vector registers.
pub const MAX_BITMAP_TABLE_COLUMNS: usize = 7;

/// 16 counts, aligned because a vector that spans two cache lines is slow to store and reload.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct CacheLine([u32; 16]);

/// In element `b`, the lanes whose index is a subset of `b` are all ones.
static SUBSET_MASKS: [CacheLine; 16] = {
    let mut lines = [CacheLine([0; 16]); 16];
    let mut index = 0;
    while index < 256 {
        if (index % 16) & !(index / 16) == 0 {
            lines[index / 16].0[index % 16] = u32::MAX;
        }
        index += 1;
    }
    lines
};

/// The columns of a filled table, of which the first `open_count` may extend the path.
pub struct TableColumns {
    pub len: usize,
    pub open_count: usize,
    /// The number of frequent subsets, including the empty set.
    pub frequent_count: u32,
}

#[derive(Default)]
pub struct SubsetTable {
    lines: Vec<CacheLine>,
}

impl SubsetTable {
    /// Computes the count of each frequent subset of the lowest `bit_count` bits by summing over supersets.
    /// Returns the number of frequent subsets, including the empty set. All other entries are below
    /// `min_count`.
    #[inline(always)]
    pub fn fill_from_masks<S: Simd>(
        &mut self,
        simd: S,
        rows: &Masks,
        bit_count: usize,
        min_count: u32,
    ) -> u32 {
        self.lines.clear();
        self.lines.resize(1 << bit_count.saturating_sub(4).max(3), CacheLine::default());
        let lines = &mut self.lines[..];
        let (masks, weights) = rows.rows();
        // Adding each row to all its subsets within a line avoids cross-lane sums.
        for (&mask, &weight) in masks.iter().zip(weights) {
            let line = &mut lines[mask as usize / 16];
            let sum = load_line(simd, line) + (load_line(simd, &SUBSET_MASKS[mask as usize % 16]) & weight);
            sum.store_slice(&mut line.0);
        }
        sum_supersets(simd, lines, min_count)
    }

    /// As [`SubsetTable::fill_from_masks`], for at most [`MAX_BITMAP_TABLE_COLUMNS`] bitmaps, of which `get_word` takes a
    /// word index and a column. Each lane computes one subset's intersection, without branches.
    #[inline(always)]
    pub fn fill_from_bitmaps<S: Simd>(
        &mut self,
        simd: S,
        column_count: usize,
        word_count: usize,
        min_count: u32,
        get_word: impl Fn(usize, usize) -> u64,
    ) -> u32 {
        match column_count {
            ..=4 => self.count_intersections::<S, 1>(simd, column_count, word_count, min_count, get_word),
            5 => self.count_intersections::<S, 2>(simd, column_count, word_count, min_count, get_word),
            6 => self.count_intersections::<S, 4>(simd, column_count, word_count, min_count, get_word),
            _ => self.count_intersections::<S, 8>(simd, column_count, word_count, min_count, get_word),
        }
    }

    #[inline(always)]
    fn count_intersections<S: Simd, const LINE_COUNT: usize>(
        &mut self,
        simd: S,
        column_count: usize,
        word_count: usize,
        min_count: u32,
        get_word: impl Fn(usize, usize) -> u64,
    ) -> u32 {
        let mut sums = [[u64x8::splat(simd, 0); 2]; LINE_COUNT];
        for word_index in 0..word_count {
            // Unused bits read the last column, and subsets that contain them are excluded from the result.
            let get_column_word = |bit: usize| get_word(word_index, bit.min(column_count - 1));
            // The count of the empty subset is too high, but is only known to be frequent.
            let mut low = u64x8::splat(simd, u64::MAX);
            for (bit, lane_mask) in [0b1010_1010, 0b1100_1100, 0b1111_0000].into_iter().enumerate() {
                low = mask64x8::from_bitmask(simd, lane_mask).select(low & get_column_word(bit), low);
            }
            let mut intersections = [[low, low & get_column_word(3)]; LINE_COUNT];
            for line_index in 1..LINE_COUNT {
                let [low, high] = intersections[line_index & (line_index - 1)];
                let added_column = get_column_word(4 + line_index.trailing_zeros() as usize);
                intersections[line_index] = [low & added_column, high & added_column];
            }
            for (sum, intersection) in sums.iter_mut().zip(intersections) {
                *sum = [sum[0] + intersection[0].count_ones(), sum[1] + intersection[1].count_ones()];
            }
        }
        if self.lines.len() < LINE_COUNT {
            self.lines.resize(LINE_COUNT, CacheLine::default());
        }
        let mut frequent_count = 0;
        for (line, [low, high]) in self.lines[..LINE_COUNT].iter_mut().zip(sums) {
            let counts = low.narrow(high);
            counts.store_slice(&mut line.0);
            frequent_count +=
                (counts.simd_ge(min_count).to_bitmask() & low_bit_mask(1 << column_count)).count_ones();
        }
        frequent_count
    }

    /// Reports the path's extensions by the open columns of the filled table. `get_column` returns a column's bit index
    /// and its rank.
    #[inline(always)]
    pub fn report_subsets(
        &self,
        search: &Search,
        sink: &mut Sink,
        TableColumns { len, open_count, frequent_count }: TableColumns,
        get_column: impl Fn(usize) -> (usize, u32),
    ) -> Result<(), StopReason> {
        if search.target == Target::All && sink.try_report_count_only(frequent_count - 1, len)? {
            return Ok(());
        }
        let (mut ranks, mut open_mask) = ([0; 16], 0);
        for column in 0..len {
            let (bit, rank) = get_column(column);
            ranks[bit] = rank;
            open_mask |= usize::from(column < open_count) << bit;
        }
        self.report_extensions(search, sink, &ranks[..len], 0, open_mask)
    }

    /// Reports the itemsets of the target that extend `subset` with bits from `candidate_mask`.
    fn report_extensions(
        &self,
        search: &Search,
        sink: &mut Sink,
        ranks: &[u32],
        subset: usize,
        mut candidate_mask: usize,
    ) -> Result<(), StopReason> {
        let (checkpoint, mut frequent_mask) = (sink.save_checkpoint(), 0);
        while candidate_mask != 0 && sink.base_len < *search.counter.lengths.end() {
            let bit = candidate_mask.trailing_zeros() as usize;
            candidate_mask &= candidate_mask - 1;
            let (subset, count) = (subset | 1 << bit, self.get_count(subset | 1 << bit));
            if count < search.min_count {
                continue;
            }
            // No proper superset may reach `count` if the set is closed, or `min_count` if it is maximal.
            let (bit_count, threshold) = match search.target {
                Target::All => (0, 0),
                Target::Closed => (ranks.len(), count),
                Target::Maximal => (ranks.len(), search.min_count),
            };
            let extension_mask = (0..bit_count).fold(0, |mask, bit| {
                mask | usize::from(self.get_count(subset | 1 << bit) >= threshold) << bit
            });
            sink.push_base_item(ranks[bit]);
            if extension_mask & !subset == 0 {
                sink.report_hypercube(count)?;
            }
            if frequent_mask != 0 {
                self.report_extensions(search, sink, ranks, subset, frequent_mask)?;
            }
            sink.restore_checkpoint(checkpoint);
            frequent_mask |= 1 << bit;
        }
        Ok(())
    }

    #[inline(always)]
    fn get_count(&self, subset: usize) -> u32 {
        self.lines[subset / 16].0[subset % 16]
    }
}

#[inline(always)]
fn load_line<S: Simd>(simd: S, line: &CacheLine) -> u32x16<S> {
    u32x16::from_slice(simd, &line.0)
}

fn sum_supersets<S: Simd>(simd: S, lines: &mut [CacheLine], min_count: u32) -> u32 {
    simd.vectorize(
        #[inline(always)]
        || {
            let (mut lines, mut frequent_count) = (lines, 0);
            while lines.len() > 8 {
                let (lower_half, upper_half) = lines.split_at_mut(lines.len() / 2);
                let mut upper_sum = u32x16::splat(simd, 0);
                for (lower_line, upper_line) in lower_half.iter_mut().zip(upper_half.iter()) {
                    upper_sum += load_line(simd, upper_line);
                    (load_line(simd, lower_line) + load_line(simd, upper_line))
                        .store_slice(&mut lower_line.0);
                }
                if upper_sum[0] >= min_count {
                    frequent_count += sum_supersets(simd, upper_half, min_count);
                }
                lines = lower_half;
            }
            let mut sums = [u32x16::splat(simd, 0); 8];
            for (sum, line) in sums.iter_mut().zip(&lines[..8]) {
                *sum = load_line(simd, line);
            }
            for bit in [1, 2, 4] {
                for line_index in 0..8 {
                    if line_index & bit == 0 {
                        sums[line_index] += sums[line_index | bit];
                    }
                }
            }
            // Adding `2^31 - min_count` sets the top bit exactly when the count is at least `min_count`.
            let mut frequent_per_lane = u32x16::splat(simd, 0);
            for (sum, line) in sums.iter().zip(lines) {
                sum.store_slice(&mut line.0);
                frequent_per_lane += (*sum + ((1 << 31) - min_count)) >> 31;
            }
            frequent_count + frequent_per_lane.reduce_sum()
        },
    )
}
