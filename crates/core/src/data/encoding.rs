//! Converts rows of codes to rows of distinct items, in place and in parallel.

use rayon::prelude::*;

use crate::{CsrArray, Item};

/// A part has at least this many lines, and more lines than items, since it has a state for each item.
const MIN_PART_LINES: usize = if cfg!(test) { 4 } else { 1 << 15 };

/// Consecutive rows, which one thread encodes.
struct Part<'a> {
    /// The index of the first line among those of all parts.
    first_line: usize,
    row_ends: &'a mut [usize],
    codes: &'a mut [u32],
    values: Option<&'a mut [f64]>,
}

impl Part<'_> {
    /// Moves the retained lines to the start, and makes `row_ends` relative to it. Returns each item's count.
    fn encode_lines(&mut self, code_to_item: &[Item], item_count: usize) -> Vec<u32> {
        let (codes, first_line) = (&mut *self.codes, self.first_line);
        let mut values = self.values.as_deref_mut();
        // Per item: its support count, and the index at which it was last written, plus 1.
        let mut item_states = vec![(0u32, 0u32); item_count];
        let (mut start, mut write_index) = (0, 0);
        for row_end in self.row_ends.iter_mut() {
            let (row_start, end) = (write_index, *row_end - first_line);
            for read_index in start..end {
                let item = code_to_item[codes[read_index] as usize];
                let Some((count, last_end)) = item_states.get_mut(item as usize) else { continue };
                let is_duplicate = *last_end as usize > row_start;
                if let Some(values) = &mut values {
                    if is_duplicate {
                        values[*last_end as usize - 1] += values[read_index]
                    } else {
                        values[write_index] = values[read_index]
                    }
                }
                if !is_duplicate {
                    codes[write_index] = item;
                    write_index += 1;
                    (*count, *last_end) = (*count + 1, write_index as u32);
                }
            }
            (start, *row_end) = (end, write_index);
        }
        item_states.into_iter().map(|(count, _)| count).collect()
    }
}

/// Maps each code through `code_to_item`, drops ids from `item_count` on, and merges a row's duplicates, whose
/// `values` are summed. Also returns the number of rows with each item.
pub fn encode_rows(
    rows: CsrArray,
    mut values: Option<&mut Vec<f64>>,
    code_to_item: &[Item],
    item_count: usize,
) -> (CsrArray, Vec<u32>) {
    let (mut codes, mut offsets) = rows.into_parts();
    let part_len = codes.len().div_ceil(rayon::current_num_threads()).max(MIN_PART_LINES).max(item_count);
    let (mut remaining_ends, mut remaining_codes) = (&mut offsets[1..], &mut codes[..]);
    let (mut remaining_values, mut parts) = (values.as_deref_mut().map(Vec::as_mut_slice), Vec::new());
    let mut first_line = 0;
    while !remaining_ends.is_empty() {
        let row_count = remaining_ends.partition_point(|&end| end < first_line + part_len) + 1;
        let row_ends =
            remaining_ends.split_off_mut(..row_count.min(remaining_ends.len())).unwrap_or_default();
        let line_count = row_ends[row_ends.len() - 1] - first_line;
        let codes = remaining_codes.split_off_mut(..line_count).unwrap_or_default();
        let values =
            remaining_values.as_mut().map(|values| values.split_off_mut(..line_count).unwrap_or_default());
        parts.push(Part { first_line, row_ends, codes, values });
        first_line += line_count;
    }
    let add_counts = |mut sums: Vec<u32>, counts: Vec<u32>| {
        sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        sums
    };
    let item_counts =
        parts.par_iter_mut().map(|part| part.encode_lines(code_to_item, item_count)).reduce_with(add_counts);

    let (mut line_count, mut moves) = (0, Vec::new());
    for Part { first_line, row_ends, .. } in parts {
        let retained_count = row_ends[row_ends.len() - 1];
        row_ends.iter_mut().for_each(|end| *end += line_count);
        moves.extend(
            (first_line > line_count).then_some((first_line..first_line + retained_count, line_count)),
        );
        line_count += retained_count;
    }
    for (source, target) in moves {
        values.iter_mut().for_each(|values| values.copy_within(source.clone(), target));
        codes.copy_within(source, target);
    }
    codes.truncate(line_count);
    values.iter_mut().for_each(|values| values.truncate(line_count));
    (CsrArray::from_parts(codes, offsets), item_counts.unwrap_or_else(|| vec![0; item_count]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn encoding_matches_naive_merge(
            rows in prop::collection::vec(prop::collection::vec(0u32..6, 0..7), 0..20),
            thread_count in 1usize..5,
        ) {
            let code_to_item = [2, 0, Item::MAX, 1, 0, 3];
            let (mut expected_rows, mut expected_values, mut expected_counts) = (Vec::new(), Vec::new(), vec![0; 4]);
            for row in &rows {
                let mut lines = Vec::<(Item, f64)>::new();
                for (item, code) in row.iter().map(|&code| (code_to_item[code as usize], f64::from(code))) {
                    match lines.iter_mut().find(|line| line.0 == item) {
                        Some(line) => line.1 += code,
                        None => lines.extend((item < 4).then_some((item, code))),
                    }
                }
                lines.iter().for_each(|line| expected_counts[line.0 as usize] += 1);
                expected_values.extend(lines.iter().map(|line| line.1));
                expected_rows.push(Vec::from_iter(lines.iter().map(|line| line.0)));
            }
            let mut values = Vec::from_iter(rows.iter().flatten().copied().map(f64::from));
            let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
            let actual = pool.install(|| encode_rows(rows.iter().collect(), Some(&mut values), &code_to_item, 4));
            prop_assert_eq!(actual, (expected_rows.iter().collect(), expected_counts));
            prop_assert_eq!(values, expected_values);
        }
    }
}
