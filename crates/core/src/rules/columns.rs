//! Batch computation of a table's columns. Each loop fills one column without branching on a rule, so that its
//! cache misses overlap.

use std::ops::Range;

use super::{RuleRecord, Rules};
use crate::{Counts, CsrArray, Item, Measure};

/// Pads the item columns of a side that is shorter than the longest.
pub const NO_ITEM: Item = Item::MAX;
/// The data of this many rules stays in the first-level cache while their columns are filled.
const BLOCK_LEN: usize = 128;
/// Capacity of the direct-mapped cache from `(consequent, item)` to lift.
const MAX_CACHED_LIFTS: usize = 1 << 12;

/// The columns of consecutive rules.
#[derive(Debug)]
pub struct RuleColumns {
    /// For the antecedent and the consequent, one column per position that some rule has.
    pub sides: [Vec<Vec<Item>>; 2],
    /// One column per requested measure.
    pub measures: Vec<Vec<f64>>,
}

/// Transposes one side of each of `records` into columns.
fn transpose_sets(
    sets: &CsrArray,
    records: &[RuleRecord],
    get_set_index: impl Fn(&RuleRecord) -> u32,
) -> Vec<Vec<Item>> {
    const WIDTH: usize = 8;
    let (mut columns, mut spans) = (Vec::<Vec<Item>>::new(), Vec::with_capacity(BLOCK_LEN));
    let (values, mut tile) = (sets.values(), [[0; WIDTH]; BLOCK_LEN]);
    let padding: [Item; 2 * WIDTH] = std::array::from_fn(|lane| if lane < WIDTH { 0 } else { NO_ITEM });
    for (block, block_start) in records.chunks(BLOCK_LEN).zip((0..).step_by(BLOCK_LEN)) {
        spans.clear();
        spans.extend(block.iter().map(|record| sets.span(get_set_index(record) as usize)));
        let max_len = spans.iter().map(|span| span.end - span.start).max().unwrap_or(0);
        columns.resize_with(columns.len().max(max_len), || vec![NO_ITEM; records.len()]);
        for (columns, first_position) in columns[..max_len].chunks_mut(WIDTH).zip((0..).step_by(WIDTH)) {
            // Each row of the tile is a copy of fixed width, which is masked after the end of its set.
            for (row, span) in tile.iter_mut().zip(&spans) {
                let start = span.end.min(span.start + first_position);
                let (tail, mask) =
                    (&values[start..], &padding[WIDTH - WIDTH.min(span.end - start)..][..WIDTH]);
                *row = match tail.first_chunk::<WIDTH>() {
                    Some(items) => std::array::from_fn(|lane| items[lane] | mask[lane]),
                    None => std::array::from_fn(|lane| tail.get(lane).unwrap_or(&0) | mask[lane]),
                };
            }
            for (column, lane) in columns.iter_mut().zip(0..WIDTH) {
                column[block_start..].iter_mut().zip(&tile).for_each(|(cell, row)| *cell = row[lane]);
            }
        }
    }
    columns
}

impl Rules {
    /// Returns the items of the rules in `range`, and [`Rule::get`](super::Rule::get) for each of `measures`.
    #[doc(hidden)]
    pub fn compute_columns(&self, range: Range<usize>, measures: &[Measure]) -> RuleColumns {
        let (sets, records) = (&self.itemsets.sets, &self.records[range.clone()]);
        let sides = [
            transpose_sets(sets, records, |record| record.lhs),
            transpose_sets(sets, records, |record| record.rhs),
        ];
        let compute_by_rule =
            |measure| range.clone().map(|rule_index| self.get(rule_index).get(measure)).collect();
        if !self.complete_case_measures.is_empty() {
            return RuleColumns { sides, measures: measures.iter().copied().map(compute_by_rule).collect() };
        }
        let (set_counts, total) = (&self.itemsets.counts[..], self.basket_count);
        let counts = Vec::from_iter(records.iter().map(|record| Counts {
            joint: record.count,
            lhs: set_counts[record.lhs as usize],
            rhs: set_counts[record.rhs as usize],
            total,
        }));
        // A constant measure gives each common column a specialized loop with no `match` in it.
        macro_rules! compute_from_counts {
            ($measure:expr) => {
                Vec::from_iter(counts.iter().map(|counts| counts.compute_measure($measure)))
            };
        }
        let (mut lifts, mut item_lifts, mut interaction_flags) = Default::default();
        if measures.iter().any(|measure| matches!(measure, Measure::ItemLift(_) | Measure::Interaction)) {
            lifts = compute_from_counts!(Measure::Lift);
            item_lifts = self.compute_item_lifts(records, &sides[0], &lifts);
            interaction_flags = self.compute_interaction_flags(range.start, &sides[0], &lifts, &item_lifts);
        }
        let mut compute_column = |measure: Measure| match measure {
            Measure::Count => compute_from_counts!(Measure::Count),
            Measure::Support => compute_from_counts!(Measure::Support),
            Measure::Confidence => compute_from_counts!(Measure::Confidence),
            Measure::Lift if lifts.is_empty() => compute_from_counts!(Measure::Lift),
            Measure::Leverage => compute_from_counts!(Measure::Leverage),
            Measure::Lift => std::mem::take(&mut lifts),
            Measure::Interaction if !interaction_flags.is_empty() => std::mem::take(&mut interaction_flags),
            Measure::ItemLift(position) if position >= item_lifts.len() => vec![f64::NAN; counts.len()],
            Measure::ItemLift(position) if !item_lifts[position].is_empty() => {
                std::mem::take(&mut item_lifts[position])
            }
            _ => compute_by_rule(measure),
        };
        RuleColumns { measures: measures.iter().map(|&measure| compute_column(measure)).collect(), sides }
    }

    /// Returns the lift from each cell of `lhs_columns` to its rule's consequent. `lifts` are those of the rules.
    fn compute_item_lifts(
        &self,
        records: &[RuleRecord],
        lhs_columns: &[Vec<Item>],
        lifts: &[f64],
    ) -> Vec<Vec<f64>> {
        let [_, second_items, ..] = lhs_columns else { return vec![lifts.to_vec()] };
        let (index, cache_len) = (&self.index, MAX_CACHED_LIFTS.min(lifts.len().next_power_of_two()));
        // All padding has the key `u64::MAX`, and the last slot.
        let mut cache = vec![(u64::MAX, f64::NAN); cache_len + 1];
        let find_slot = |rhs: u32, item: Item| {
            let key = u64::from(rhs) << 32 | u64::from(item);
            let slot = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 52) as usize & (cache_len - 1);
            std::hint::select_unpredictable(item == NO_ITEM, (cache_len, u64::MAX), (slot, key))
        };
        let mut columns = Vec::from_iter(lhs_columns.iter().map(|_| Vec::with_capacity(records.len())));
        let (mut misses, mut pair_keys, mut block_lifts) = ([0u8; BLOCK_LEN], Vec::new(), [0.; BLOCK_LEN]);
        for (block, block_start) in records.chunks(BLOCK_LEN).zip((0..).step_by(BLOCK_LEN)) {
            let rows = block_start..block_start + block.len();
            for (column, items) in columns.iter_mut().zip(lhs_columns) {
                let (items, mut miss_count) = (&items[rows.clone()], 0);
                if items.iter().fold(NO_ITEM, |bits, item| bits & item) == NO_ITEM {
                    column.resize(rows.end, f64::NAN);
                    continue;
                }
                for (row, ((record, &item), lift)) in
                    block.iter().zip(items).zip(&mut block_lifts).enumerate()
                {
                    let (slot, key) = find_slot(record.rhs, item);
                    (*lift, misses[miss_count % BLOCK_LEN]) = (cache[slot].1, row as u8);
                    miss_count += usize::from(cache[slot].0 != key);
                }
                // The pair of a single antecedent item is the rule itself, which need not be in the index.
                let missed_rows = misses[..miss_count].iter().map(|&row| usize::from(row));
                pair_keys.clear();
                for row in missed_rows.clone() {
                    match second_items[block_start + row] {
                        NO_ITEM => block_lifts[row] = lifts[block_start + row],
                        _ => pair_keys.push((
                            row,
                            index.compute_key(self.itemset(block[row].rhs)).merge(index.item_key(items[row])),
                        )),
                    }
                }
                let pair_entries = index.get_batch(pair_keys.iter().map(|entry| entry.1));
                for (&(row, _), pair_entry) in pair_keys.iter().zip(pair_entries) {
                    let counts = Counts {
                        joint: pair_entry.count,
                        lhs: index.get(index.item_key(items[row])).count,
                        rhs: self.itemsets.counts[block[row].rhs as usize],
                        total: self.basket_count,
                    };
                    let (slot, key) = find_slot(block[row].rhs, items[row]);
                    block_lifts[row] = counts.compute_measure(Measure::Lift);
                    cache[slot] = (key, block_lifts[row]);
                }
                column.extend_from_slice(&block_lifts[..block.len()]);
            }
        }
        columns
    }

    fn compute_interaction_flags(
        &self,
        first_rule_index: usize,
        lhs_columns: &[Vec<Item>],
        lifts: &[f64],
        item_lifts: &[Vec<f64>],
    ) -> Vec<f64> {
        let mut flags = vec![0.; lifts.len()];
        let [_, second_items, ..] = lhs_columns else { return flags };
        for column in item_lifts {
            flags
                .iter_mut()
                .zip(column)
                .for_each(|(max_lift, &lift)| *max_lift = if lift > *max_lift { lift } else { *max_lift });
        }
        for (((flag, &lift), &second_item), rule_index) in
            flags.iter_mut().zip(lifts).zip(second_items).zip(first_rule_index..)
        {
            // Rounding is monotonic, so only equal floats need the exact comparison of counts.
            let needs_counts = (lift == *flag) & (second_item != NO_ITEM) & !self.has_exact_lifts();
            *flag = f64::from((lift > *flag) | (needs_counts && self.get(rule_index).is_interaction()));
        }
        flags
    }

    /// Whether distinct lifts to one consequent have distinct floats. Two confidences differ by a factor of at least
    /// 1 + 1 / `basket_count`², and rounding cannot hide one of 1 + 2⁻⁵⁰.
    fn has_exact_lifts(&self) -> bool {
        self.basket_count < 1 << 25
    }
}
