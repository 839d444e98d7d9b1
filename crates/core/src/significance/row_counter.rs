//! Fills a rule's tables by scanning rows. The cost is linear in the occurrences of its items, for any number
//! of items and strata.

use super::strata::Strata;
use super::tables::{ALL_BASKETS, ContingencyTables, FULL_LHS, LEAVE_ONE_OUT};
use crate::{Item, Rule};

/// The antecedent items that a row contains.
#[derive(Clone, Copy, Default)]
struct LhsMatch {
    item_count: u16,
    /// XOR of the indices of those items in the antecedent.
    index_xor: u16,
}

impl LhsMatch {
    fn with_item(self, item_index: usize) -> Self {
        Self { item_count: self.item_count + 1, index_xor: self.index_xor ^ item_index as u16 }
    }
}

/// Caches the counts of one antecedent, so rules should be grouped by antecedent.
pub struct RowCounter<'a> {
    strata: &'a Strata<'a>,
    /// The antecedent that `basket_counts` describes, and the match of a row that contains all of it.
    lhs: &'a [Item],
    full_match: LhsMatch,
    /// The strata in which some basket contains the full antecedent. Other strata do not affect the test.
    active_strata: Vec<u32>,
    /// For each stratum, 1 + its index in `active_strata`. Slot 0 accumulates the inactive strata and is
    /// never read.
    stratum_slots: Vec<u32>,
    /// Counts of all baskets, and of those with the consequent, by slot and class. Class `FULL_LHS` contains
    /// the full antecedent, `LEAVE_ONE_OUT + i` lacks only item `i`, and `ALL_BASKETS` is the remainder.
    basket_counts: Vec<u32>,
    rhs_counts: Vec<u32>,
    /// Each row's match, and the rows whose match is not empty.
    row_matches: Vec<LhsMatch>,
    touched_rows: Vec<u32>,
}

impl<'a> RowCounter<'a> {
    pub fn new(strata: &'a Strata) -> Self {
        let (
            lhs,
            full_match,
            active_strata,
            stratum_slots,
            basket_counts,
            rhs_counts,
            row_matches,
            touched_rows,
        ) = Default::default();
        Self {
            strata,
            lhs,
            full_match,
            active_strata,
            stratum_slots,
            basket_counts,
            rhs_counts,
            row_matches,
            touched_rows,
        }
    }

    #[inline]
    fn compute_cell_index(&self, stratum: u32, lhs_match: LhsMatch) -> usize {
        let class = match self.full_match.item_count - lhs_match.item_count {
            0 => FULL_LHS,
            1 => LEAVE_ONE_OUT + usize::from(lhs_match.index_xor ^ self.full_match.index_xor),
            _ => ALL_BASKETS,
        };
        self.stratum_slots[stratum as usize] as usize * (LEAVE_ONE_OUT + self.lhs.len()) + class
    }

    #[inline]
    fn compute_row_cell_index(&self, row: u32) -> usize {
        let lhs_match = self.row_matches[row as usize];
        self.compute_cell_index(self.strata.get_stratum(row, lhs_match.item_count.into()), lhs_match)
    }

    fn load_antecedent(&mut self, lhs: &'a [Item]) {
        let (strata, baskets) = (self.strata, self.strata.baskets);
        (self.lhs, self.full_match) = (lhs, (0..lhs.len()).fold(LhsMatch::default(), LhsMatch::with_item));
        self.touched_rows.drain(..).for_each(|row| self.row_matches[row as usize] = LhsMatch::default());
        self.active_strata.drain(..).for_each(|stratum| self.stratum_slots[stratum as usize] = 0);
        self.row_matches.resize(baskets.rows().len(), LhsMatch::default());
        self.stratum_slots.resize(strata.basket_counts.len(), 0);
        for stratum in baskets.rows_containing(lhs).iter().map(|&row| strata.get_stratum(row, lhs.len())) {
            if self.stratum_slots[stratum as usize] == 0 {
                self.active_strata.push(stratum);
                self.stratum_slots[stratum as usize] = self.active_strata.len() as u32;
            }
        }
        self.basket_counts = vec![0; (self.active_strata.len() + 1) * (LEAVE_ONE_OUT + lhs.len())];
        for &stratum in &self.active_strata {
            let cell_index = self.compute_cell_index(stratum, LhsMatch::default());
            self.basket_counts[cell_index] = strata.basket_counts[stratum as usize];
        }
        for (item_index, &item) in lhs.iter().enumerate() {
            for &row in baskets.tid_list(item) {
                let lhs_match = &mut self.row_matches[row as usize];
                self.touched_rows.extend((lhs_match.item_count == 0).then_some(row));
                *lhs_match = lhs_match.with_item(item_index);
            }
        }
        for &row in &self.touched_rows {
            let (source_index, target_index) = (
                self.compute_cell_index(strata.get_stratum(row, 0), LhsMatch::default()),
                self.compute_row_cell_index(row),
            );
            self.basket_counts[source_index] =
                self.basket_counts[source_index].wrapping_sub(self.strata.get_weight(row));
            self.basket_counts[target_index] =
                self.basket_counts[target_index].wrapping_add(self.strata.get_weight(row));
        }
    }

    pub fn count_rule(&mut self, rule: Rule<'a>, tables: &mut ContingencyTables) {
        let baskets = self.strata.baskets;
        if self.lhs != rule.lhs() {
            self.load_antecedent(rule.lhs());
        }
        self.rhs_counts.clear();
        self.rhs_counts.resize(self.basket_counts.len(), 0);
        for &row in baskets.rows_containing(rule.rhs()).iter() {
            let cell_index = self.compute_row_cell_index(row);
            self.rhs_counts[cell_index] += self.strata.get_weight(row);
        }
        tables.clear(self.lhs.len(), self.active_strata.len());
        let class_count = LEAVE_ONE_OUT + self.lhs.len();
        for (has_rhs, counts) in [(false, &self.basket_counts), (true, &self.rhs_counts)] {
            for subpopulation in 0..class_count {
                let column = tables.column_mut(subpopulation, has_rhs).iter_mut();
                for (count, class_counts) in column.zip(counts[class_count..].chunks_exact(class_count)) {
                    *count = match subpopulation {
                        FULL_LHS => class_counts[FULL_LHS],
                        ALL_BASKETS => class_counts.iter().sum(),
                        _ => class_counts[FULL_LHS] + class_counts[subpopulation],
                    };
                }
            }
        }
    }
}
