//! Complete-case analysis: measures a rule over the weighted rows that have no missing value in its columns.

use std::sync::OnceLock;

use super::pooled::TableCells;
use super::strata::Strata;
use crate::data::tid_lists::iter_set_bits;
use crate::rules::CompleteCaseMeasures;
use crate::{Baskets, Counts, CsrArray, Item, Rule};

/// One bit per row.
type RowBitmap = Vec<u64>;

pub struct CompleteCases<'a> {
    pub baskets: &'a Baskets,
    all_rows: RowBitmap,
    item_bitmaps: Vec<OnceLock<RowBitmap>>,
    /// For each column, the rows in which it is missing.
    missing_rows_by_column: CsrArray,
    complete_row_bitmaps: Vec<OnceLock<RowBitmap>>,
}

/// A subset of the complete cases, with the rows that contain the antecedent (exposure) and the consequent
/// (outcome).
pub struct CaseSplit<'a> {
    cases: &'a CompleteCases<'a>,
    lhs: &'a [Item],
    included_rows: RowBitmap,
    lhs_rows: RowBitmap,
    rhs_rows: RowBitmap,
}

fn build_bitmap(rows: &[u32], word_count: usize) -> RowBitmap {
    let mut bitmap = vec![0; word_count];
    rows.iter().for_each(|&row| bitmap[row as usize / 64] |= 1 << (row % 64));
    bitmap
}

fn intersect_bitmap(bitmap: &mut RowBitmap, mask: &[u64]) {
    bitmap.iter_mut().zip(mask).for_each(|(word, mask_word)| *word &= mask_word);
}

impl<'a> CompleteCases<'a> {
    pub fn new(baskets: &'a Baskets) -> Self {
        let (row_count, table) = (baskets.rows().len(), baskets.design().table.as_ref());
        let missing_cells = || {
            table
                .into_iter()
                .flat_map(|table| table.missing_columns.iter_pairs().map(|(row, column)| (column, row)))
        };
        let column_count = missing_cells().map(|cell| cell.0 as usize + 1).max().unwrap_or(0);
        Self {
            baskets,
            all_rows: build_bitmap(&Vec::from_iter(0..row_count as u32), row_count.div_ceil(64)),
            // The extra entry is the empty bitmap for items that are not in the data.
            item_bitmaps: vec![OnceLock::new(); baskets.items().len() + 1],
            missing_rows_by_column: CsrArray::from_pairs(column_count, missing_cells()),
            complete_row_bitmaps: vec![OnceLock::new(); column_count],
        }
    }

    /// The rows in which the column of `item` is missing.
    pub fn missing_rows(&self, item: Item) -> &[u32] {
        let column = self
            .baskets
            .design()
            .item_column(item)
            .filter(|&column_index| (column_index as usize) < self.missing_rows_by_column.len());
        column.map_or(&[], |column_index| &self.missing_rows_by_column[column_index as usize])
    }

    fn get_item_bitmap(&self, item: Item) -> &RowBitmap {
        let bitmap_cell = &self.item_bitmaps[(item as usize).min(self.item_bitmaps.len() - 1)];
        bitmap_cell.get_or_init(|| build_bitmap(self.baskets.tid_list(item), self.all_rows.len()))
    }

    pub fn has_item(&self, row: u32, item: Item) -> bool {
        self.get_item_bitmap(item)[row as usize / 64] >> (row % 64) & 1 == 1
    }

    fn filter_rows(&self, included_rows: &RowBitmap, items: impl IntoIterator<Item = Item>) -> RowBitmap {
        let mut rows = included_rows.clone();
        items.into_iter().for_each(|item| intersect_bitmap(&mut rows, self.get_item_bitmap(item)));
        rows
    }

    fn find_complete_rows(&self, rule: Rule) -> RowBitmap {
        let mut rows = self.all_rows.clone();
        for column in
            rule.lhs().iter().chain(rule.rhs()).filter_map(|&item| self.baskets.design().item_column(item))
        {
            if let Some(bitmap_cell) = self.complete_row_bitmaps.get(column as usize) {
                let build_complement = || {
                    build_bitmap(&self.missing_rows_by_column[column as usize], rows.len())
                        .iter()
                        .map(|word| !word)
                        .collect()
                };
                let complete_rows = bitmap_cell.get_or_init(build_complement);
                intersect_bitmap(&mut rows, complete_rows);
            }
        }
        rows
    }

    /// Splits the cases that `rule` is compared within by its antecedent: its complete cases that have either its
    /// own level or the reference level of each column. With `tested_index`, includes only the rows that contain
    /// the other antecedent items.
    pub fn split_rows(&'a self, rule: Rule<'a>, tested_index: Option<usize>) -> CaseSplit<'a> {
        let (mut rows, design) = (self.find_complete_rows(rule), self.baskets.design());
        for &(column, reference_item) in design.reference_levels() {
            for &item in rule.lhs().iter().filter(|&&item| design.item_column(item) == Some(column)) {
                let level_words = self.get_item_bitmap(item).iter().zip(self.get_item_bitmap(reference_item));
                intersect_bitmap(
                    &mut rows,
                    &Vec::from_iter(level_words.map(|(word, reference_word)| word | reference_word)),
                );
            }
        }
        self.split_subset(rows, rule, tested_index)
    }

    /// Splits all complete cases of `rule` by its antecedent, whatever the reference levels.
    pub fn split_complete_rows(&'a self, rule: Rule<'a>) -> CaseSplit<'a> {
        self.split_subset(self.find_complete_rows(rule), rule, None)
    }

    fn split_subset(&'a self, rows: RowBitmap, rule: Rule<'a>, tested_index: Option<usize>) -> CaseSplit<'a> {
        let lhs = rule.lhs();
        let other_items = (0..lhs.len())
            .filter(|&index| tested_index.is_some_and(|excluded_index| excluded_index != index))
            .map(|index| lhs[index]);
        let included_rows = self.filter_rows(&rows, other_items);
        let [lhs_rows, rhs_rows] =
            [lhs, rule.rhs()].map(|side| self.filter_rows(&included_rows, side.iter().copied()));
        CaseSplit { cases: self, lhs, included_rows, lhs_rows, rhs_rows }
    }

    /// Returns the case count and the weight sum of the bitmap `rows`.
    fn count_cases(&self, rows: impl Iterator<Item = u64>) -> (u32, f64) {
        let baskets = self.baskets;
        if baskets.weights().is_none() && baskets.design().weights.is_none() {
            let count = rows.map(u64::count_ones).sum();
            return (count, count.into());
        }
        let rows = rows.enumerate().flat_map(|(word_index, word)| {
            iter_set_bits(word).map(move |bit| (64 * word_index + bit) as u32)
        });
        rows.fold((0, 0.), |(count, weight_sum), row| {
            (count + baskets.weight(row), weight_sum + baskets.effective_weight(row))
        })
    }

    fn count_intersection(&self, left: &RowBitmap, right: &RowBitmap) -> (u32, f64) {
        self.count_cases(left.iter().zip(right).map(|(left, right)| left & right))
    }

    /// Returns the counts and the weighted sums of `split`.
    fn count_split(
        &self,
        CaseSplit { included_rows, lhs_rows, rhs_rows, .. }: &CaseSplit,
    ) -> (Counts, [f64; 4]) {
        let sizes = [
            (lhs_rows, rhs_rows),
            (lhs_rows, lhs_rows),
            (rhs_rows, rhs_rows),
            (included_rows, included_rows),
        ]
        .map(|(left, right)| self.count_intersection(left, right));
        let [joint, lhs, rhs, total] = sizes.map(|size| size.0);
        (Counts { joint, lhs, rhs, total }, sizes.map(|size| size.1))
    }

    pub fn compute_measures(&'a self, rule: Rule<'a>, include_generalizations: bool) -> CompleteCaseMeasures {
        let split = self.split_complete_rows(rule);
        let (counts, weighted_sums) = self.count_split(&split);
        let (comparison_counts, comparison_sums) = match self.baskets.design().reference_levels() {
            [] => (counts, weighted_sums),
            _ => self.count_split(&self.split_rows(rule, None)),
        };
        let CaseSplit { included_rows, rhs_rows, lhs, .. } = split;
        let compute_confidence = |items: &mut dyn Iterator<Item = Item>| {
            let rows = self.filter_rows(&included_rows, items);
            let (joint_size, subset_size) =
                (self.count_intersection(&rows, &rhs_rows), self.count_cases(rows.into_iter()));
            (joint_size.1 / subset_size.1, Counts { joint: joint_size.0, lhs: subset_size.0, ..counts })
        };
        let single_item_measures: Box<[_]> = match lhs {
            [_] => [(weighted_sums[0] / weighted_sums[1], counts)].into(),
            _ => lhs.iter().map(|&item| compute_confidence(&mut [item].into_iter())).collect(),
        };
        let compute_subset_confidence = |subset_mask: usize| match subset_mask.count_ones() {
            0 => weighted_sums[2] / weighted_sums[3],
            1 => single_item_measures[subset_mask.trailing_zeros() as usize].0,
            _ => compute_confidence(&mut iter_set_bits(subset_mask as u64).map(|index| lhs[index])).0,
        };
        let subset_confidences = (0..if include_generalizations { (1 << lhs.len()) - 1 } else { 0 })
            .map(compute_subset_confidence);
        CompleteCaseMeasures {
            counts,
            weighted_sums,
            comparison_counts,
            comparison_sums,
            generalization_confidence_range: subset_confidences
                .fold([f64::NAN; 2], |[min, max], confidence| [min.min(confidence), max.max(confidence)]),
            single_item_rules: single_item_measures,
            ci_half_widths: None,
        }
    }
}

impl CaseSplit<'_> {
    /// Calls `visit_case` with the row, the stratum and the [`TableCells`] index of each case.
    pub fn for_each_case(&self, strata: &Strata, visit_case: impl FnMut(u32, usize, usize)) {
        self.for_each_selected_case(strata, true, visit_case);
    }

    /// As `for_each_case`. Without `includes_unrelated`, it skips the cases whose stratum and cell are those of a basket
    /// with none of the rule's items.
    pub fn for_each_selected_case(
        &self,
        strata: &Strata,
        includes_unrelated: bool,
        mut visit_case: impl FnMut(u32, usize, usize),
    ) {
        let lhs_bitmaps = Vec::from_iter(
            self.lhs
                .iter()
                .filter(|_| strata.is_size_stratified)
                .map(|&item| self.cases.get_item_bitmap(item)),
        );
        for (word_index, &word) in self.included_rows.iter().enumerate() {
            let bitmaps = lhs_bitmaps.iter().map(|rows| rows[word_index]);
            let related_word =
                bitmaps.fold(self.lhs_rows[word_index] | self.rhs_rows[word_index], |a, b| a | b);
            for bit in iter_set_bits(if includes_unrelated { word } else { word & related_word }) {
                let (row, get_bit) = ((64 * word_index + bit) as u32, |rows: &RowBitmap| {
                    (rows[word_index] >> bit & 1) as usize
                });
                let stratum = strata.get_stratum(row, lhs_bitmaps.iter().map(|rows| get_bit(rows)).sum());
                visit_case(row, stratum as usize, 3 - 2 * get_bit(&self.lhs_rows) - get_bit(&self.rhs_rows));
            }
        }
    }

    /// Computes the weighted 2×2 table of each stratum.
    pub fn compute_cells(&self, strata: &Strata) -> Vec<TableCells> {
        let (cases, mut cells) = (self.cases, vec![[0.; 4]; strata.basket_counts.len()]);
        if cells.len() > 1 || cases.baskets.design().weights.is_some() {
            self.for_each_case(strata, |row, stratum, cell_index| {
                cells[stratum][cell_index] += cases.baskets.effective_weight(row)
            });
            return cells;
        }
        let joint_weight = cases.count_intersection(&self.lhs_rows, &self.rhs_rows).1;
        let [lhs_weight, rhs_weight, total_weight] = [&self.lhs_rows, &self.rhs_rows, &self.included_rows]
            .map(|rows| cases.count_cases(rows.iter().copied()).1);
        vec![[
            joint_weight,
            lhs_weight - joint_weight,
            rhs_weight - joint_weight,
            total_weight + joint_weight - lhs_weight - rhs_weight,
        ]]
    }
}
