//! Iteration over runs of equal rows. Sales lines repeat each basket-level value for a run of lines.

use std::ops::Range;

use rayon::prelude::*;

const CHUNK_LEN: usize = 64;
/// The rows of one parallel task, and of all tasks whose boundaries are in memory at once.
const TASK_LEN: usize = if cfg!(test) { 2 * CHUNK_LEN } else { 1 << 16 };
const BATCH_LEN: usize = 16 * TASK_LEN;

/// Lists the `rows` in which some of `columns` differs from the previous row. They are found with vector comparisons,
/// so no branch depends on a run's length.
fn list_boundaries<const N: usize>(columns: [&[u32]; N], rows: Range<usize>) -> Vec<u32> {
    let mut boundaries = Vec::with_capacity(rows.len() / 8);
    for chunk_start in rows.clone().step_by(CHUNK_LEN) {
        let (chunk_end, mut is_boundary) = (rows.end.min(chunk_start + CHUNK_LEN), [0u8; CHUNK_LEN]);
        for column in columns {
            let pairs = column[chunk_start..chunk_end].iter().zip(&column[chunk_start - 1..]);
            is_boundary.iter_mut().zip(pairs).for_each(|(flag, (a, b))| *flag |= u8::from(a != b));
        }
        // The multiplication gathers the low bit of each of 8 bytes into the top byte.
        let pack_flags =
            |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let mut mask = is_boundary.as_chunks().0.iter().rfold(0, |mask, flags| mask << 8 | pack_flags(flags));
        while mask != 0 {
            boundaries.push(chunk_start as u32 + mask.trailing_zeros());
            mask &= mask - 1;
        }
    }
    boundaries
}

/// Calls `callback` with each maximal range of rows over which every one of `columns` is constant.
#[inline(always)]
pub fn for_each_run<const N: usize>(columns: [&[u32]; N], mut callback: impl FnMut(Range<usize>)) {
    let (row_count, mut run_start) = (columns.iter().map(|column| column.len()).min().unwrap_or(0), 0);
    for batch_start in (1..row_count).step_by(BATCH_LEN) {
        let task_starts =
            (batch_start..row_count.min(batch_start + BATCH_LEN)).into_par_iter().step_by(TASK_LEN);
        let boundaries: Vec<_> = task_starts
            .map(|start| list_boundaries(columns, start..row_count.min(start + TASK_LEN)))
            .collect();
        for &run_end in boundaries.iter().flatten() {
            callback(std::mem::replace(&mut run_start, run_end as usize)..run_end as usize);
        }
    }
    if run_start < row_count {
        callback(run_start..row_count);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn runs_match_chunk_by(rows in prop::collection::vec((0u32..2, prop::bool::weighted(0.1)), 0..2500)) {
            let (first, second): (Vec<u32>, Vec<u32>) = rows.iter().map(|&(a, b)| (a, u32::from(b))).unzip();
            let mut runs = Vec::new();
            for_each_run([&first, &second], |run| runs.push(&rows[run]));
            prop_assert_eq!(runs, Vec::from_iter(rows.chunk_by(|a, b| a == b)));
        }
    }
}
