//! Computes one rule's statistics from its per-stratum counts.

use statrs::distribution::{ContinuousCDF, Normal};

use super::StratifiedTest;
use super::complete_cases::CompleteCases;
use super::counter::{CountStrategy, TableCounter};
use super::customers::{
    CustomerCounter, CustomerStats, compute_lower_tail_design_effect, compute_within_customer_design_effect,
};
use super::hypergeometric_sum::HypergeometricSum;
use super::interaction::{InteractionTest, compute_two_sided_p_value};
use super::margins::Margins;
use super::pooled::MantelHaenszel;
use super::productivity::{ProductivityTest, combine_tails};
use super::survey::{SurveyEstimator, compute_cluster_variance};
use super::tables::ALL_BASKETS;
use crate::rules::{RuleStatistics, StatisticsLevel};
use crate::{Direction, Rule};

/// Per-thread scratch space for evaluating rules.
pub struct RuleEvaluator<'a> {
    test: &'a StratifiedTest<'a>,
    survey: Option<&'a SurveyEstimator<'a>>,
    /// Present if interactions are tested.
    interaction_cases: Option<&'a CompleteCases<'a>>,
    statistics_level: StatisticsLevel,
    /// Whether to return default statistics early for a rule that is not significant.
    should_skip_insignificant: bool,
    counter: TableCounter<'a>,
    productivity_test: ProductivityTest,
    customer_counter: CustomerCounter,
}

impl<'a> RuleEvaluator<'a> {
    pub fn new(
        test: &'a StratifiedTest,
        survey: Option<&'a SurveyEstimator>,
        interaction_cases: Option<&'a CompleteCases>,
        statistics_level: StatisticsLevel,
        should_skip_insignificant: bool,
    ) -> Self {
        let (productivity_test, customer_counter) = Default::default();
        Self {
            test,
            survey,
            interaction_cases,
            statistics_level,
            should_skip_insignificant,
            counter: TableCounter::new(&test.strata),
            productivity_test,
            customer_counter,
        }
    }

    /// The rule is significant if its p-value is at most `corrected_alpha`.
    pub fn evaluate_rule(&mut self, rule: Rule<'a>, corrected_alpha: f64) -> RuleStatistics {
        let StratifiedTest { strata, cases, direction, .. } = self.test;
        if cases.is_none() {
            self.counter.count_rule(rule, CountStrategy::select_cheapest(rule, strata));
        }
        let is_tested = self.statistics_level >= StatisticsLevel::PValue;
        if is_tested && self.survey.is_none() {
            self.load_sums(rule);
            if self.should_skip_insignificant
                && self.productivity_test.is_trivially_insignificant(*direction, corrected_alpha)
            {
                return RuleStatistics::default();
            }
        }
        let has_customers = self.statistics_level >= StatisticsLevel::CustomerCount
            && strata.baskets.design().customers.is_some();
        let customer_stats = has_customers.then(|| {
            self.customer_counter.compute_row_stats(strata.baskets, self.counter.get_rule_rows(rule))
        });
        let p_value =
            if is_tested { self.compute_p_value(rule, customer_stats, corrected_alpha) } else { 0. };
        let is_significant = is_tested && p_value <= corrected_alpha;
        if self.should_skip_insignificant && !is_significant {
            return RuleStatistics::default();
        }
        let CustomerStats { customer_count, anonymous_count, design_effect } =
            customer_stats.unwrap_or(CustomerStats {
                customer_count: rule.counts().joint,
                anonymous_count: 0,
                design_effect: 1.,
            });
        let statistics = self.compute_effect_size(rule, design_effect);
        let has_interval_test = is_tested && strata.baskets.design().table.is_some() && rule.lhs().len() == 1;
        RuleStatistics {
            customer_count,
            anonymous_count,
            design_effect: design_effect as f32,
            p_value,
            is_significant,
            z_score: has_interval_test
                .then(|| compute_z_score(p_value, *direction, statistics.adjusted_relative_risk))
                .flatten(),
            is_stratified: strata.basket_counts.len() > 1,
            interaction_p_value: self.test_interaction(rule, design_effect).unwrap_or(f64::NAN),
            ..statistics
        }
    }

    fn load_sums(&mut self, rule: Rule) {
        let Some(cases) = &self.test.cases else {
            self.productivity_test.load_tables(&self.counter.tables, rule.lhs().len());
            if !self.test.confounder_models.is_empty() {
                self.productivity_test.adjust_null_means(rule, self.test.bind_confounders());
            }
            return;
        };
        self.productivity_test.load_sums((0..rule.lhs().len()).map(|item_index| {
            let strata = cases.split_rows(rule, Some(item_index)).compute_cells(&self.test.strata);
            HypergeometricSum::from_tables(
                strata.into_iter().map(|cells| (Margins::from_cells(cells), cells[0] as u32)),
            )
        }));
    }

    fn compute_p_value(
        &mut self,
        rule: Rule,
        customer_stats: Option<CustomerStats>,
        corrected_alpha: f64,
    ) -> f64 {
        let (test, baskets) = (self.test, self.test.strata.baskets);
        let has_hierarchy_overlap = rule.lhs().iter().any(|&lhs_item| {
            rule.rhs().iter().any(|&rhs_item| baskets.items().is_overlapping(lhs_item, rhs_item))
        });
        let survey_tails = self.survey.zip(test.cases.as_ref()).map(|(survey, cases)| {
            (0..rule.lhs().len()).try_fold([0f64; 2], |[upper_tail, lower_tail], item_index| {
                let [item_upper, item_lower] =
                    survey.compute_tail_probabilities(&cases.split_rows(rule, Some(item_index)))?;
                Some([upper_tail.max(item_upper), lower_tail.max(item_lower)])
            })
        });
        if has_hierarchy_overlap
            || baskets.design().has_shared_column(rule.lhs(), rule.rhs())
            || survey_tails.map_or(self.productivity_test.is_degenerate(), |tails| tails.is_none())
        {
            // Sales have many such rules, each of which is simply not significant. A study must not report one as
            // evidence of no effect.
            return if baskets.design().table.is_some() { f64::NAN } else { 1. };
        }
        let survey_tails = survey_tails.flatten();
        combine_tails(test.direction, |side| match (side, survey_tails) {
            // A single customer cannot establish an association in the population.
            (Direction::Up, _)
                if customer_stats.is_some_and(|customer_stats| customer_stats.customer_count == 1) =>
            {
                1.
            }
            (Direction::Up, Some([upper_tail, _])) => upper_tail,
            (_, Some([_, lower_tail])) => lower_tail,
            (Direction::Up, None) => {
                let design_effect = match baskets.items().is_sequential() && test.cases.is_none() {
                    true => {
                        compute_within_customer_design_effect(self.counter.tables.get_columns(ALL_BASKETS))
                    }
                    false => customer_stats.map_or(1., |customer_stats| customer_stats.design_effect),
                };
                self.productivity_test.compute_tail(
                    side,
                    design_effect,
                    if self.should_skip_insignificant { corrected_alpha } else { 1. },
                )
            }
            (_, None) => {
                let side_stats = customer_stats.map(|_| {
                    [rule.lhs(), rule.rhs()]
                        .map(|side| self.customer_counter.compute_itemset_stats(baskets, side))
                });
                let design_effect = side_stats.map_or(1., |[lhs_stats, rhs_stats]| {
                    compute_lower_tail_design_effect(lhs_stats, rhs_stats, test.overall_customer_stats)
                });
                self.productivity_test.compute_tail(side, design_effect, 1.)
            }
        })
    }

    fn compute_effect_size(&self, rule: Rule, design_effect: f64) -> RuleStatistics {
        let (test, counts) = (self.test, rule.counts());
        let split = test.cases.as_ref().map(|cases| cases.split_rows(rule, None));
        let cells = split.as_ref().map_or_else(Vec::new, |split| split.compute_cells(&test.strata));
        let mut estimator = match split {
            Some(_) => MantelHaenszel::new(cells.iter().copied()),
            None => MantelHaenszel::from_counts(
                self.counter.tables.simd_level,
                self.counter.tables.get_columns(ALL_BASKETS),
            ),
        };
        estimator.adjust_for_confounders(rule, test.bind_confounders());
        let ci_half_width = match (self.survey, &split, rule.complete_case_measures()) {
            (Some(survey), Some(split), Some(measures)) => {
                // Rescale the weighted sums to row counts by the mean weight of the rule's rows.
                estimator.mean_weight = match estimator.observed > 0. {
                    true => estimator.observed / f64::from(counts.joint),
                    false => measures.weighted_sums[1] / f64::from(counts.lhs),
                };
                survey.compute_adjusted_ci_half_width(split, &cells, &estimator)
            }
            _ => estimator.ci_half_width() * design_effect.sqrt(),
        };
        let mut statistics = estimator.to_statistics(ci_half_width, f64::from(counts.joint) / design_effect);
        if test.strata.has_bulk_accounts {
            // Their baskets add to the count and to its expectation alike, and so nothing to the excess.
            statistics.expected_count += f64::from(counts.joint) - estimator.observed;
        }
        if test.strata.baskets.design().table.is_some() && !estimator.is_estimable() {
            statistics.expected_count = f64::NAN;
        }
        statistics
    }

    /// Returns `None` unless interactions are tested, the antecedent has two items, and the data identifies theirs.
    fn test_interaction(&self, rule: Rule<'a>, design_effect: f64) -> Option<f64> {
        let (cases, strata, &[first_item, second_item]) =
            (self.interaction_cases?, &self.test.strata, rule.lhs())
        else {
            return None;
        };
        let (mut tables, mut row_cells) = (vec![[[0.; 2]; 4]; strata.basket_counts.len()], Vec::new());
        cases.split_rows(rule, None).for_each_case(strata, |row, stratum, cell_index| {
            let group = usize::from(cases.has_item(row, first_item))
                + 2 * usize::from(cases.has_item(row, second_item));
            let weight = if strata.get_weight(row) > 0 { strata.baskets.effective_weight(row) } else { 0. };
            tables[stratum][group][cell_index % 2] += weight;
            row_cells.push((row, stratum, group, cell_index % 2, weight));
        });

        let (interaction, design) =
            (InteractionTest::new(&tables, rule, self.test.bind_confounders())?, strata.baskets.design());
        let units = design.clusters.as_ref().or(design.customers.as_ref());
        let variance_ratio =
            match interaction.compute_variance_terms().filter(|_| design.is_survey() || units.is_some()) {
                Some((variance, influences)) => {
                    let mut sums =
                        vec![0.; units.map_or(strata.baskets.rows().len(), |units| units.unit_count())];
                    for (row, stratum, group, outcome, weight) in row_cells {
                        sums[units.map_or(row, |units| units.codes[row as usize]) as usize] +=
                            weight * influences[stratum][group][outcome];
                    }
                    (compute_cluster_variance(sums.into_iter()) / variance).max(if design.weights.is_some() {
                        0.
                    } else {
                        1.
                    })
                }
                None if design.is_survey() => return None,
                None => design_effect,
            };
        let z_score =
            Some(interaction.compute_z_score(variance_ratio)).filter(|z_score| z_score.is_finite())?;
        self.survey.map_or(Some(compute_two_sided_p_value(z_score)), |survey| {
            survey.compute_two_sided_p_value(z_score)
        })
    }
}

/// The absolute z-score that is equivalent to `p_value`, or `None` if its tail is opposite to `risk_ratio`.
fn compute_z_score(p_value: f64, direction: Direction, risk_ratio: f64) -> Option<f32> {
    let tail = if direction == Direction::Both { p_value / 2. } else { p_value };
    (direction.is_satisfied_by(|| risk_ratio > 1., || risk_ratio < 1.) && !tail.is_nan())
        .then(|| -Normal::standard().inverse_cdf(tail.clamp(1e-300, 0.4999)) as f32)
}
