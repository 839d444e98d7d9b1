//! Parses text that has only small integers, separators and line feeds, as the benchmark sets of FIMI do.
//!
//! Cells are converted in vector lanes and need no hashing, which is several times as fast as splitting records.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use crate::columns::SMALL_INTEGER_LIMIT;

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

#[derive(Debug, Default, PartialEq)]
pub struct IntegerLists {
    pub numbers: Vec<u32>,
    /// For each line, the length of `numbers` at its end.
    pub line_ends: Vec<u32>,
}

/// Parses the digits at the end of `window`. If there are eight, the result is at least `SMALL_INTEGER_LIMIT`.
#[inline(always)]
fn parse_integer(window: u64) -> u32 {
    let digits = window ^ (u64::from(b'0') * EACH_BYTE);
    // The top bit of each byte, up to the last that is not a digit.
    let mut flags = digits.wrapping_add(0x76 * EACH_BYTE) & (0x80 * EACH_BYTE);
    for shift in [8, 16, 32] {
        flags |= flags >> shift;
    }
    let digits = digits & !(flags | (flags - (flags >> 7)));
    // Each step sums adjacent groups of 1, 2 and 4 digits.
    let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
    let quads = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    (quads as u32 * 10_000 + (quads >> 32) as u32) | (!flags as u32 & 0x80) << 24
}

/// Returns `None` if `bytes` has any other character, or a number that is large or has a leading zero.
pub fn parse_integer_lists(bytes: &[u8], separator: u8) -> Option<IntegerLists> {
    dispatch!(Level::new(), simd => parse_blocks(simd, bytes, separator))
}

#[inline(always)]
fn parse_blocks<S: Simd>(simd: S, bytes: &[u8], separator: u8) -> Option<IntegerLists> {
    let (mut ends, mut line_ends) = (Vec::with_capacity(bytes.len() / 2 + 64), Vec::new());
    let (blocks, remainder) = bytes.as_chunks::<64>();
    let mut last_block = [separator; 64];
    last_block[..remainder.len()].copy_from_slice(remainder);
    last_block[remainder.len()] = b'\n';
    let (mut carried_digit, mut carried_zero) = (0, 0);
    for (block, block_start) in blocks.iter().chain([&last_block]).zip((0u32..).step_by(64)) {
        let block = u8x64::from_slice(simd, block);
        let digit_mask = (block - b'0').simd_lt(10).to_bitmask();
        let (mut line_mask, follows_digit) =
            (block.simd_eq(b'\n').to_bitmask(), digit_mask << 1 | carried_digit);
        let first_zero_mask = block.simd_eq(b'0').to_bitmask() & !follows_digit;
        if digit_mask | line_mask | block.simd_eq(separator).to_bitmask() != u64::MAX
            || (first_zero_mask << 1 | carried_zero) & digit_mask != 0
        {
            return None;
        }
        let mut end_mask = follows_digit & !digit_mask;
        (carried_digit, carried_zero) = (digit_mask >> 63, first_zero_mask >> 63);
        while line_mask != 0 {
            line_ends.push(ends.len() as u32 + (end_mask & (line_mask ^ (line_mask - 1))).count_ones());
            line_mask &= line_mask - 1;
        }
        // Whole groups are written and then truncated, so that the number of iterations is predictable.
        let len = ends.len() + end_mask.count_ones() as usize;
        while end_mask != 0 {
            let mut group = [0; 8];
            for end in &mut group {
                *end = block_start + end_mask.trailing_zeros();
                end_mask &= end_mask.wrapping_sub(1);
            }
            ends.extend_from_slice(&group);
        }
        ends.truncate(len);
    }
    let (padded_bytes, mut windows, mut max_number) = ([&[0; 8], bytes].concat(), [0; 64], 0);
    for entries in ends.chunks_mut(windows.len()) {
        for (window, &end) in windows.iter_mut().zip(entries.iter()) {
            *window = padded_bytes[end as usize..end as usize + 8].try_into().map_or(0, u64::from_le_bytes);
        }
        for (entry, &window) in entries.iter_mut().zip(&windows) {
            *entry = parse_integer(window);
            max_number = max_number.max(*entry);
        }
    }
    (u64::from(max_number) < SMALL_INTEGER_LIMIT).then_some(IntegerLists { numbers: ends, line_ends })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse_naively(text: &str, separator: char) -> Option<IntegerLists> {
        let mut lists = IntegerLists::default();
        for line in text.split('\n') {
            for cell in line.split(separator).filter(|cell| !cell.is_empty()) {
                let is_canonical = |number: &u32| *number < 1 << 20 && number.to_string() == cell;
                lists.numbers.push(cell.parse().ok().filter(is_canonical)?);
            }
            lists.line_ends.push(lists.numbers.len() as u32);
        }
        Some(lists)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

        #[test]
        fn integer_lists_match_naive_parser(
            head in "((0|[1-9][0-9]{0,5})[ \n]{1,2}){0,60}",
            middle in "([0-9]{1,11}|10485[67][0-9]|[-a\r\"é:/])?",
            tail in "( [1-9][0-9]?){0,30}\n?",
            separator in prop::sample::select(vec![' ', ',', ';', '|', '\t']),
        ) {
            let text = [head, middle, tail].concat().replace(' ', &separator.to_string());
            prop_assert_eq!(parse_integer_lists(text.as_bytes(), separator as u8), parse_naively(&text, separator));
        }
    }
}
