//! Tests whether an item is more or less frequent in one group than in the others, within strata.

use std::borrow::Cow;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::change::{MIN_COMPARISON_COUNT, MIN_GROUP_SUPPORT_COUNT};
use super::customers::{CustomerCounter, MIN_CUSTOMERS};
use super::group_clustering::{GroupClustering, ItemClustering};
use super::hypergeometric_sum::HypergeometricSum;
use super::margins::Margins;
use super::pooled::MantelHaenszel;
use super::productivity::ProductivityTest;
use super::strata::Strata;
use crate::{Baskets, Direction, Error, Item, Labels, Result, job};

crate::keywords! {
    /// The result of comparing an item's rate in one group with that in the other groups.
    pub enum Difference {
        /// Significantly more frequent
        Higher "higher",
        /// Significantly less frequent
        Lower "lower",
        /// No significant difference
        Same "same",
        /// Too few baskets or customers to test
        TooFew "too few",
    }
}

impl Difference {
    /// Whether the difference is `Higher` or `Lower`.
    pub fn is_significant(self) -> bool {
        matches!(self, Self::Higher | Self::Lower)
    }
}

/// One item in one group, compared with the other groups.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ItemContrast {
    /// The item.
    pub item: Item,
    /// The group's label code.
    pub group: u32,
    /// The item's unadjusted fraction of the tested baskets: in the group, and in the other groups.
    pub rates: [f64; 2],
    /// The Mantel-Haenszel ratio of those rates, as `[estimate, lower, upper]` (95% interval).
    pub ratio: [f64; 3],
    /// The two-sided p-value for a ratio of 1.
    pub p_value: f64,
    /// The classification of the difference.
    pub difference: Difference,
}

/// The differences of all items between groups.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemContrasts {
    /// Ordered by item and group. An item is omitted from a group that neither has it nor is expected to.
    pub entries: Vec<ItemContrast>,
    /// The variables that the test adjusted for.
    pub adjusted_for: Vec<String>,
}

/// The number of tested baskets in each stratum of each group.
#[derive(Clone)]
struct GroupTotals {
    /// Indexed by `group * stratum_count + stratum`.
    cells: Vec<u32>,
    by_stratum: Vec<u32>,
    by_group: Vec<u32>,
    /// Each group's largest fraction of any stratum, which bounds its expected fraction of an item.
    max_fractions: Vec<f64>,
}

impl GroupTotals {
    fn new(strata: &Strata, groups: &Labels, rows: impl Iterator<Item = u32>) -> Self {
        let stratum_count = strata.basket_counts.len();
        let (mut cells, mut by_stratum) =
            (vec![0; groups.names.len() * stratum_count], vec![0; stratum_count]);
        for row in rows {
            let (stratum, weight) = (strata.get_stratum(row, 0) as usize, strata.get_weight(row));
            cells[groups.codes[row as usize] as usize * stratum_count + stratum] += weight;
            by_stratum[stratum] += weight;
        }
        let compute_max_fraction = |counts: &[u32]| {
            counts
                .iter()
                .zip(&by_stratum)
                .map(|(&count, &total)| f64::from(count) / f64::from(total))
                .fold(0., f64::max)
        };
        Self {
            by_group: cells.chunks(stratum_count).map(|counts| counts.iter().sum()).collect(),
            max_fractions: cells.chunks(stratum_count).map(compute_max_fraction).collect(),
            cells,
            by_stratum,
        }
    }
}

struct ItemTest<'a> {
    strata: &'a Strata<'a>,
    groups: &'a Labels,
    totals: GroupTotals,
    clustering: Option<GroupClustering<'a>>,
    corrected_alpha: f64,
    should_estimate_all: bool,
}

#[derive(Default)]
struct Scratch {
    /// The `(group, stratum, row)` of each of the item's baskets.
    keys: Vec<(u32, u32, u32)>,
    clustering: ItemClustering,
    tail_test: ProductivityTest,
    customer_counter: CustomerCounter,
}

impl ItemTest<'_> {
    /// The totals over the cases that have a value in the column of `item`.
    fn get_totals(&self, item: Item) -> Cow<'_, GroupTotals> {
        let design = self.strata.baskets.design();
        let Some(table) = design.table.as_ref().filter(|_| design.has_missing_values()) else {
            return Cow::Borrowed(&self.totals);
        };
        let is_complete =
            |&row: &u32| !table.missing_columns[row as usize].contains(&table.item_columns[item as usize]);
        Cow::Owned(GroupTotals::new(
            self.strata,
            self.groups,
            (0..table.missing_columns.len() as u32).filter(is_complete),
        ))
    }

    fn compare_item(&self, scratch: &mut Scratch, item: Item) -> Vec<ItemContrast> {
        let (strata, baskets) = (self.strata, self.strata.baskets);
        let (rows, is_frequent) =
            (baskets.tid_list(item), baskets.item_counts()[item as usize] >= MIN_COMPARISON_COUNT);
        if !is_frequent && !self.should_estimate_all {
            return Vec::new();
        }
        let (totals, stratum_counts) = (self.get_totals(item), strata.count_by_stratum(rows, 0));
        let (item_count, basket_count) = (
            stratum_counts.iter().map(|entry| entry.1).sum::<f64>(),
            f64::from(totals.by_stratum.iter().sum::<u32>()),
        );
        scratch.keys.clear();
        scratch.keys.extend(
            rows.iter().map(|&row| (self.groups.codes[row as usize], strata.get_stratum(row, 0), row)),
        );
        scratch.keys.sort_unstable();
        self.clustering.iter().for_each(|clustering| clustering.load_item(rows, &mut scratch.clustering));
        let sum_weights = |keys: &[(u32, u32, u32)]| {
            keys.iter().map(|key| f64::from(strata.get_weight(key.2))).sum::<f64>()
        };

        let (mut remaining_keys, mut contrasts, mut tables) = (&scratch.keys[..], Vec::new(), Vec::new());
        for (group, group_totals) in totals.cells.chunks(totals.by_stratum.len()).enumerate() {
            let keys;
            (keys, remaining_keys) = remaining_keys
                .split_at(remaining_keys.iter().take_while(|key| key.0 == group as u32).count());
            let (count, is_estimated) = (sum_weights(keys), self.should_estimate_all && !keys.is_empty());
            if !is_estimated && count.max(item_count * totals.max_fractions[group]) < MIN_GROUP_SUPPORT_COUNT
            {
                continue;
            }
            let mut stratum_keys = keys;
            tables.clear();
            tables.extend(stratum_counts.iter().map(|&(stratum, stratum_item_count)| {
                let own_keys;
                (own_keys, stratum_keys) =
                    stratum_keys.split_at(stratum_keys.partition_point(|key| key.1 <= stratum as u32));
                let (joint, group_total) = (sum_weights(own_keys), f64::from(group_totals[stratum]));
                let other_total = f64::from(totals.by_stratum[stratum]) - group_total;
                [
                    joint,
                    group_total - joint,
                    stratum_item_count - joint,
                    other_total - stratum_item_count + joint,
                ]
            }));
            let estimator = MantelHaenszel::new(tables.iter().copied());
            let is_testable = is_frequent && count.max(estimator.expected) >= MIN_GROUP_SUPPORT_COUNT;
            if !is_testable && !is_estimated || !estimator.is_estimable() {
                continue;
            }
            let design_effect = self.clustering.as_ref().map_or(1., |clustering| {
                clustering.compute_design_effect(&scratch.clustering, group, count, item_count / basket_count)
            });
            let sum = HypergeometricSum::from_tables(
                tables.iter().map(|&cells| (Margins::from_cells(cells), cells[0] as u32)),
            );
            let (is_higher, effective_variance) = (sum.residual() > 0., sum.variance / design_effect);
            scratch.tail_test.load_sums(std::iter::once(sum));
            let side = if is_higher { Direction::Up } else { Direction::Down };
            let p_value = (2. * scratch.tail_test.compute_tail(side, design_effect, 1.)).min(1.);
            let mut count_customers = || {
                scratch
                    .customer_counter
                    .compute_row_stats(baskets, &Vec::from_iter(keys.iter().map(|key| key.2)))
                    .customer_count
            };
            let difference = match p_value <= self.corrected_alpha {
                _ if !is_testable => Difference::TooFew,
                true if !is_higher => Difference::Lower,
                true if count_customers() >= MIN_CUSTOMERS => Difference::Higher,
                false if effective_variance >= 1. => Difference::Same,
                _ => Difference::TooFew,
            };
            let statistics = estimator
                .to_statistics(estimator.ci_half_width() * design_effect.sqrt(), count / design_effect);
            let ([low, high], group_total) =
                (statistics.risk_ratio_bounds, f64::from(totals.by_group[group]));
            contrasts.push(ItemContrast {
                item,
                group: group as u32,
                rates: [count / group_total, (item_count - count) / (basket_count - group_total)],
                ratio: [
                    statistics.adjusted_relative_risk,
                    low,
                    if count == 0. { high * design_effect } else { high },
                ],
                p_value,
                difference,
            });
        }
        contrasts
    }
}

impl Baskets {
    /// Compares the rate of each of the ascending `items` in each of `groups` with its rate in the others, among baskets of the same stratum.
    /// `alpha` covers all products. With `should_estimate_all`, those with too few baskets are estimated too.
    pub fn compare_items(
        &self,
        items: &[Item],
        groups: &Labels,
        alpha: f64,
        should_estimate_all: bool,
    ) -> Result<ItemContrasts> {
        self.check_row_count("groups", groups.codes.len())?;
        if self.design().is_survey() {
            return Err(Error::usage(
                "groups cannot be compared with ⟦weight⟧ or ⟦cluster⟧: use measure with ⟦by⟧",
            ));
        }
        let strata = &Strata::new(self);
        crate::check_limit(
            "strata in all groups",
            groups.names.len() * strata.basket_counts.len(),
            50_000_000,
        )?;
        let totals = GroupTotals::new(strata, groups, 0..self.rows().len() as u32);
        let product_counts = &self.item_counts()[..self.items().product_count()];
        let frequent_count = product_counts.iter().filter(|&&count| count >= MIN_COMPARISON_COUNT).count();
        // The two contrasts between two groups are one test.
        let contrast_count = match totals.by_group.iter().filter(|&&total| total > 0).count() {
            2 => 1,
            group_count => group_count,
        };
        let test = ItemTest {
            strata,
            groups,
            totals,
            clustering: GroupClustering::new(strata, groups),
            corrected_alpha: alpha / (frequent_count * contrast_count).max(1) as f64,
            should_estimate_all,
        };
        self.tid_lists();
        job::begin_phase("comparing items", items.len());
        let compare_item =
            |scratch: &mut Scratch, item| job::advance_progress(1).map(|()| test.compare_item(scratch, item));
        let contrasts = items.par_iter().copied().map_init(Scratch::default, compare_item);
        Ok(ItemContrasts {
            entries: contrasts.collect::<Result<Vec<_>>>()?.concat(),
            adjusted_for: strata.adjustment_names(std::iter::empty()),
        })
    }
}
