//! Compares a rule's strength between groups.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cells::CellModel;
use super::complete_cases::CompleteCases;
use super::contrast::{OddsRatioContrast, estimate_common_tilt};
use super::customers::{CustomerCounter, MIN_CUSTOMERS};
use super::margins::Margins;
use super::pooled::{MantelHaenszel, TableCells};
use super::strata::Strata;
use crate::measures::Z_95;
use crate::{Baskets, Counts, CsrArray, Labels, Result, Rule, Rules, job};

/// Minimum support count, over all groups, for a rule to be compared.
pub const MIN_COMPARISON_COUNT: u32 = 10;
/// Minimum observed or expected support count of a rule within one group.
pub(super) const MIN_GROUP_SUPPORT_COUNT: f64 = 5.;

crate::keywords! {
    /// The result of comparing a rule with the same rule in other data.
    pub enum Change {
        /// Significantly stronger
        Stronger "stronger",
        /// Significantly weaker
        Weaker "weaker",
        /// No significant difference
        Same "same",
        /// Too few baskets to test
        TooFew "too few",
        /// The antecedent or the consequent is in no basket
        NotSold "not sold",
    }
}

impl Change {
    /// Whether the change is `Stronger` or `Weaker`.
    pub fn is_significant(self) -> bool {
        matches!(self, Self::Stronger | Self::Weaker)
    }
}

/// The statistics of one rule in one group, compared with the other groups.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct GroupComparison {
    /// Index of the rule in the compared `Rules`.
    pub rule_index: usize,
    /// The group's label code.
    pub group: u32,
    /// The rule's counts in the group.
    pub counts: Counts,
    /// The rule's adjusted lift in the group.
    pub adjusted_lift: f64,
    /// Number of distinct customers with a basket in the group that contains the rule.
    pub customer_count: u32,
    /// The group's stratified odds ratio divided by that of the other groups, as `[estimate, lower, upper]`
    /// (95% interval).
    pub ratio_of_odds_ratios: [f64; 3],
    /// Two-sided p-value for the null hypothesis of equal odds ratios.
    pub p_value: f64,
    /// The classification of the difference.
    pub change: Change,
}

fn sum_cells<'a>(cells: impl Iterator<Item = &'a TableCells>) -> TableCells {
    cells.fold([0.; 4], |sum, cells| std::array::from_fn(|cell_index| sum[cell_index] + cells[cell_index]))
}

/// The models of the confounders within each group.
struct GroupConfounders<'a> {
    strata: &'a Strata<'a>,
    groups: &'a Labels,
    models: Vec<Vec<Option<CellModel>>>,
}

impl<'a> GroupConfounders<'a> {
    fn new(strata: &'a Strata, groups: &'a Labels) -> Self {
        let rows_by_group = CsrArray::from_pairs(groups.names.len(), groups.codes.iter().copied().zip(0..));
        let build_models = |group: usize| {
            strata
                .confounders
                .iter()
                .map(|confounder| strata.build_cell_model(confounder, rows_by_group[group].iter().copied()))
                .collect()
        };
        Self { strata, groups, models: (0..groups.names.len()).into_par_iter().map(build_models).collect() }
    }

    /// Adjusts the expected count of each group's estimator for `rule`, whose pooled table is in `totals`. Returns
    /// the log odds ratio that the confounders induce in each group, and its weight.
    fn adjust_estimators(
        &self,
        rule: Rule,
        estimators: &mut [MantelHaenszel],
        totals: &[TableCells],
    ) -> Vec<[f64; 2]> {
        let [lhs_rows, rhs_rows] = [rule.lhs(), rule.rhs()].map(|side| {
            let rows = self.strata.baskets.rows_containing(side);
            CsrArray::from_pairs(
                self.models.len(),
                rows.iter().map(|&row| (self.groups.codes[row as usize], row)),
            )
        });
        let adjust_group =
            |(group, (estimator, &[a, b, c, d])): (usize, (&mut MantelHaenszel, &TableCells))| {
                let mut expected_count = estimator.expected;
                for (confounder, model) in self.strata.confounders.iter().zip(&self.models[group]) {
                    let Some(model) = model.as_ref().filter(|_| expected_count > 0.) else { continue };
                    let [lhs, rhs] = [&lhs_rows, &rhs_rows]
                        .map(|rows| self.strata.build_row_profile(confounder, model, &rows[group]));
                    if let Some(factor) = model.compute_factor([&[], &[&lhs], &[&rhs]]) {
                        expected_count = factor.apply(a, expected_count).min(a + b.min(c));
                    }
                }
                let compute_log_odds_ratio = |count: f64| {
                    let [both, lhs_only, rhs_only, neither] =
                        [count, a + b - count, a + c - count, d - a + count].map(|cell| cell.max(0.) + 1e-3);
                    libm::log(both * neither / (lhs_only * rhs_only))
                };
                let offset =
                    compute_log_odds_ratio(expected_count) - compute_log_odds_ratio(estimator.expected);
                let weight = std::mem::replace(&mut estimator.expected, expected_count);
                [offset, weight]
            };
        estimators.iter_mut().zip(totals).enumerate().map(adjust_group).collect()
    }
}

impl Baskets {
    /// The names of the variables that [`Baskets::compare`] adjusts for.
    pub fn list_adjustments(&self) -> Vec<String> {
        let strata = Strata::new(self);
        strata.adjustment_names(0..strata.confounders.len())
    }
    /// Compares each of `rules`, which must use these item ids, across `groups`. `corrected_alphas` has one
    /// significance level per rule.
    pub fn compare(
        &self,
        rules: &Rules,
        corrected_alphas: &[f64],
        groups: &Labels,
    ) -> Result<Vec<GroupComparison>> {
        let (strata, cases, group_count) = (Strata::new(self), CompleteCases::new(self), groups.names.len());
        let stratum_count = strata.basket_counts.len();
        crate::check_limit("strata in all groups", group_count * stratum_count, 50_000_000)?;
        let mut group_fractions = vec![0.; group_count];
        groups.codes.iter().zip(0..).for_each(|(&group, row)| {
            group_fractions[group as usize] += f64::from(self.weight(row)) / f64::from(self.total())
        });
        let confounders = GroupConfounders::new(&strata, groups);
        // The baskets of bulk accounts are counted, but not tested.
        let add_case = |[cells, bulk_cells]: [&mut Vec<TableCells>; 2],
                        row: u32,
                        stratum: usize,
                        cell_index: usize,
                        sign: f64| {
            let group = groups.codes[row as usize] as usize;
            match strata.get_weight(row) {
                0 => bulk_cells[group][cell_index] += sign * f64::from(self.weight(row)),
                weight => cells[group * stratum_count + stratum][cell_index] += sign * f64::from(weight),
            }
        };
        // Most baskets have none of a rule's items, so all start in that cell, unless each rule has its own cases.
        let has_missing_values = self.design().has_missing_values();
        let mut initial_cells = [group_count * stratum_count, group_count].map(|len| vec![[0.; 4]; len]);
        for row in (0..groups.codes.len() as u32).filter(|_| !has_missing_values) {
            add_case(initial_cells.each_mut(), row, strata.get_stratum(row, 0) as usize, 3, 1.);
        }
        job::begin_phase("comparing", rules.len());
        let compare_rule = |customer_counter: &mut CustomerCounter, rule_index: usize| {
            let (rule, [mut cells, mut bulk_cells]) = (rules.get(rule_index), initial_cells.clone());
            let split = cases.split_complete_rows(rule);
            split.for_each_selected_case(&strata, has_missing_values, |row, stratum, cell_index| {
                let mut add_weight = |stratum, cell_index, sign| {
                    add_case([&mut cells, &mut bulk_cells], row, stratum, cell_index, sign)
                };
                add_weight(stratum, cell_index, 1.);
                if !has_missing_values {
                    add_weight(strata.get_stratum(row, 0) as usize, 3, -1.);
                }
            });
            let group_totals =
                Vec::from_iter(cells.chunks(stratum_count).map(|tables| sum_cells(tables.iter())));
            let mut estimators = Vec::from_iter(
                cells.chunks(stratum_count).map(|tables| MantelHaenszel::new(tables.iter().copied())),
            );
            let offsets = confounders.adjust_estimators(rule, &mut estimators, &group_totals);
            let [total_ratio, total_weight] = offsets.iter().fold([0.; 2], |sums, &[offset, weight]| {
                [sums[0] + weight * libm::exp(offset), sums[1] + weight]
            });
            let stratum_totals = Vec::from_iter(
                (0..stratum_count)
                    .map(|stratum| sum_cells(cells.iter().skip(stratum).step_by(stratum_count))),
            );
            let estimate_stratum_tilt = |stratum: usize| {
                let nonempty_tables =
                    cells.iter().skip(stratum).step_by(stratum_count).filter(|group_cells| {
                        group_cells[0] + group_cells[1] > 0. && group_cells[0] + group_cells[2] > 0.
                    });
                estimate_common_tilt(
                    &Vec::from_iter(nonempty_tables.copied().map(Margins::from_cells)),
                    stratum_totals[stratum][0],
                    0.,
                )
            };
            let tilts = Vec::from_iter((0..stratum_count).map(estimate_stratum_tilt));
            let itemsets = [&[rule.lhs(), rule.rhs()].concat(), rule.lhs(), rule.rhs()];
            let stats_by_itemset = itemsets.map(|itemset| {
                customer_counter.compute_group_stats(
                    self,
                    &self.rows_containing(itemset),
                    groups,
                    &group_fractions,
                )
            });
            // Each cell contributes its reciprocal to the variance, which weights that cell's design effect.
            let [joint_variance, lhs_variance, rhs_variance, _] =
                sum_cells(stratum_totals.iter()).map(|cell| 1. / (cell + 0.5));
            let compare_group = |(group_tables, group): (&[TableCells], u32)| {
                let (mut contrast, [rule_stats, lhs_stats, rhs_stats]) = (
                    OddsRatioContrast::default(),
                    stats_by_itemset.each_ref().map(|stats_by_group| stats_by_group[group as usize]),
                );
                let [offset, weight] = offsets[group as usize];
                let complement_offset =
                    libm::log((total_ratio - weight * libm::exp(offset)) / (total_weight - weight));
                contrast.null_tilt = Some(offset - complement_offset)
                    .filter(|tilt| tilt.is_normal() && tilt.abs() > 1e-9)
                    .unwrap_or(0.);
                for ((group_cells, total_cells), tilt) in group_tables
                    .iter()
                    .zip(&stratum_totals)
                    .zip(&tilts)
                    .filter_map(|(tables, tilt)| Some((tables, (*tilt)?)))
                {
                    let to_table = |cells: TableCells| (Margins::from_cells(cells), cells[0] as u32);
                    contrast.add_stratum(
                        to_table(*group_cells),
                        to_table(std::array::from_fn(|cell_index| {
                            total_cells[cell_index] - group_cells[cell_index]
                        })),
                        tilt,
                    );
                }
                let fit = contrast.fit_conditional(
                    (joint_variance * rule_stats.design_effect
                        + lhs_variance * lhs_stats.design_effect
                        + rhs_variance * rhs_stats.design_effect)
                        / (joint_variance + lhs_variance + rhs_variance),
                );
                let Margins { total_count, lhs_count, rhs_count } = Margins::from_cells(sum_cells(
                    [&group_totals, &bulk_cells].iter().map(|cells| &cells[group as usize]),
                ));
                let (estimator, bulk_count) = (&estimators[group as usize], bulk_cells[group as usize][0]);
                let change = match &fit {
                    _ if lhs_count == 0 || rhs_count == 0 => Change::NotSold,
                    Some(fit)
                        if rule.counts().joint >= MIN_COMPARISON_COUNT
                            && estimator.observed.max(estimator.observed - fit.residual)
                                >= MIN_GROUP_SUPPORT_COUNT =>
                    {
                        match fit.p_value <= corrected_alphas[rule_index] {
                            true if fit.residual < 0. => Change::Weaker,
                            true if rule_stats.customer_count >= MIN_CUSTOMERS => Change::Stronger,
                            false if fit.variance >= 1. => Change::Same,
                            _ => Change::TooFew,
                        }
                    }
                    _ => Change::TooFew,
                };
                GroupComparison {
                    rule_index,
                    group,
                    counts: Counts {
                        joint: (estimator.observed + bulk_count) as u32,
                        lhs: lhs_count,
                        rhs: rhs_count,
                        total: total_count,
                    },
                    adjusted_lift: (estimator.observed + bulk_count) / (estimator.expected + bulk_count),
                    customer_count: rule_stats.customer_count,
                    ratio_of_odds_ratios: [0., -Z_95, Z_95].map(|z_score| {
                        fit.as_ref()
                            .map_or(f64::NAN, |fit| libm::exp(fit.estimate + z_score * fit.standard_error))
                    }),
                    p_value: fit.map_or(f64::NAN, |fit| fit.p_value),
                    change,
                }
            };
            let comparisons = Vec::from_iter(cells.chunks(stratum_count).zip(0..).map(compare_group));
            job::advance_progress(1).map(|()| comparisons)
        };
        Ok((0..rules.len())
            .into_par_iter()
            .map_init(CustomerCounter::default, compare_rule)
            .collect::<Result<Vec<_>>>()?
            .concat())
    }
}
