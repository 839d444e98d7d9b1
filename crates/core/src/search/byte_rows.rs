//! A second copy of a wide bitmap node, with one byte per basket and column.
//!
//! A population count reads every word of every column, however few baskets the pivot has. Summing the pivot's rows of
//! bytes takes one vector addition per basket and 64 columns.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::Target;
use super::columns::{Columns, Pivot};
use super::simd::{load_u32x16, low_bit_mask, padded_slice};
use crate::data::tid_lists::iter_set_bits;

pub const BLOCK_LEN: usize = 64;
/// More rows could overflow a byte.
const MAX_SUMMED_ROWS: usize = u8::MAX as usize;

/// Aligned, so that a row's block is one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([u8; BLOCK_LEN]);

#[derive(Default)]
pub struct ByteRows {
    /// Block `b` of row `r` is at index `b * row_count + r`, since most pivots need only the first blocks.
    blocks: Vec<Block>,
    row_count: usize,
    /// The rows of each column, grouped by column.
    rows: Vec<u32>,
    /// While filling, where each column's next row is written. Afterwards, the end of its rows.
    cursors: Vec<u32>,
}

#[inline(always)]
fn sum_rows<S: Simd>(simd: S, blocks: &[Block], rows: &[u32]) -> u8x64<S> {
    let mut sums = u8x64::splat(simd, 0);
    for &row in rows {
        sums += u8x64::from_slice(simd, &blocks[row as usize].0);
    }
    sums
}

impl ByteRows {
    /// Prepares for one row per basket, and returns the function that adds an entry by its row and column.
    #[inline(always)]
    pub fn start_filling(
        &mut self,
        columns: &Columns,
        row_count: usize,
    ) -> impl FnMut(usize, usize) + use<'_> {
        self.row_count = row_count;
        self.blocks.clear();
        self.blocks.resize(row_count * columns.len.div_ceil(BLOCK_LEN), Block([0; BLOCK_LEN]));
        let mut entry_count = 0;
        self.cursors.clear();
        self.cursors.extend(columns.counts[..columns.len].iter().map(|&count| {
            entry_count += count;
            entry_count - count
        }));
        let rows = padded_slice(&mut self.rows, entry_count as usize);
        let (blocks, cursors) = (&mut self.blocks[..], &mut self.cursors[..]);
        move |row, column| {
            blocks[column / BLOCK_LEN * row_count + row].0[column % BLOCK_LEN] = 1;
            rows[cursors[column] as usize] = row as u32;
            cursors[column] += 1;
        }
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
        let end = self.cursors[pivot.column] as usize;
        let rows = &self.rows[end - pivot.support_count as usize..end];
        if target != Target::All && self.is_covered(simd, pivot, rows) {
            child.is_covered = true;
            return;
        }
        for first_column in (0..pivot.column_limit).step_by(BLOCK_LEN) {
            if child.is_decided(pivot, target, first_column) {
                return;
            }
            let blocks = &self.blocks[first_column / BLOCK_LEN * self.row_count..][..self.row_count];
            let lane_mask = low_bit_mask(pivot.column_limit - first_column);
            if rows.len() <= MAX_SUMMED_ROWS {
                let sums = sum_rows(simd, blocks, rows);
                for lane in iter_set_bits(sums.simd_ge(pivot.min_count as u8).to_bitmask() & lane_mask) {
                    child.classify_frequent_column(parent, pivot, first_column + lane, sums[lane].into());
                }
            } else {
                let (mut counts, mut frequent_mask) = ([0u32; BLOCK_LEN], 0);
                for rows in rows.chunks(MAX_SUMMED_ROWS) {
                    for (count, sum) in counts.iter_mut().zip(sum_rows(simd, blocks, rows).to_array()) {
                        *count += u32::from(sum);
                    }
                }
                for offset in [0, 16, 32, 48] {
                    frequent_mask |=
                        load_u32x16(simd, &counts, offset).simd_ge(pivot.min_count).to_bitmask() << offset;
                }
                for lane in iter_set_bits(frequent_mask & lane_mask) {
                    child.classify_frequent_column(parent, pivot, first_column + lane, counts[lane]);
                }
            }
        }
    }

    /// Whether a column after the pivot is in all its `rows`. A few rows usually rule out a whole block.
    #[inline(always)]
    fn is_covered<S: Simd>(&self, simd: S, pivot: Pivot, rows: &[u32]) -> bool {
        for block_index in pivot.column / BLOCK_LEN..pivot.column_limit.div_ceil(BLOCK_LEN) {
            let blocks = &self.blocks[block_index * self.row_count..][..self.row_count];
            let mut candidate_mask =
                !low_bit_mask((pivot.column + 1).saturating_sub(block_index * BLOCK_LEN));
            for rows in rows.chunks(4) {
                candidate_mask &= sum_rows(simd, blocks, rows).simd_eq(rows.len() as u8).to_bitmask();
                if candidate_mask == 0 {
                    break;
                }
            }
            if candidate_mask != 0 {
                return true;
            }
        }
        false
    }
}
