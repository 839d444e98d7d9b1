//! Significance testing of rules, adjusted for basket size, other covariates and multiple comparisons.
//!
//! Testing each antecedent item conditional on the others, and correcting for the whole search space, are
//! from Webb, "Discovering Significant Patterns" (2007). With strata, Fisher's test becomes the exact form of
//! the Mantel-Haenszel test (1959).

mod by_size;
mod cells;
mod change;
mod complete_cases;
mod confounders;
mod contrast;
mod correction;
mod counter;
mod customers;
mod evaluator;
mod exponential_tilting;
mod false_discoveries;
mod group_clustering;
mod hypergeometric_sum;
mod interaction;
mod item_contrast;
mod margins;
mod pooled;
mod productivity;
mod replication;
mod row_counter;
mod simd_f64;
mod size_strata;
mod strata;
mod stratum_count_cache;
mod survey;
mod tables;
mod tail;

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use rayon::prelude::*;

pub use self::by_size::{ConfounderCounts, SizeStatistics, SizeStratifiedTest};
pub use self::change::{Change, GroupComparison, MIN_COMPARISON_COUNT};
use self::complete_cases::CompleteCases;
use self::confounders::{AdjustExpectedCount, ConfounderModels};
pub(crate) use self::correction::Correction;
use self::counter::{CountStrategy, collect_items_rarest_first};
pub(crate) use self::customers::MIN_CUSTOMERS;
use self::customers::{CustomerCounter, CustomerStats};
use self::evaluator::RuleEvaluator;
pub(crate) use self::false_discoveries::NullPairs;
pub use self::item_contrast::{Difference, ItemContrast, ItemContrasts};
pub(crate) use self::strata::{Strata, StratumCounts};
use self::survey::SurveyEstimator;
use crate::data::baskets::check_limit;
use crate::rules::{RuleStatistics, StatisticsLevel};
use crate::util::sort_key::{self, SortKey, SortKeyBuilder};
use crate::{Baskets, Direction, Item, Result, Rules, job};

/// A count within `SCREENING_Z` standard deviations of its mean has a p-value above `MAX_SCREENING_ALPHA`,
/// because sums of hypergeometric variables are log-concave.
pub(crate) const SCREENING_Z: f64 = 2.;
pub(crate) const MAX_SCREENING_ALPHA: f64 = 1e-4;
/// Confounders raise the null mean of a lower tail by at most this factor, which bounds the search for substitutes.
pub(crate) const MAX_LOWER_TAIL_FACTOR: f64 = 2.;
/// Maximum rules per work batch, and rules evaluated between cancellation checks.
const MAX_BATCH_SIZE: usize = 1 << 12;
const CANCELLATION_CHECK_INTERVAL: usize = 1 << 6;

/// Maximum antecedent length for which generalizations are measured over complete cases.
const MAX_COMPLETE_CASE_LHS_LENGTH: usize = 16;

pub(crate) struct StratifiedTest<'a> {
    pub strata: Strata<'a>,
    pub confounder_models: ConfounderModels,
    /// Present if the data has missing values or survey weights.
    pub cases: Option<CompleteCases<'a>>,
    overall_customer_stats: CustomerStats,
    pub item_stratum_counts: OnceLock<Vec<StratumCounts>>,
    pub alpha: f64,
    correction: Correction,
    pub direction: Direction,
}

/// The conditions that a rule's statistics must meet for the rule to be retained.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct SignificanceFilter {
    pub require_significance: bool,
    pub min_customers: u32,
}

impl<'a> StratifiedTest<'a> {
    pub fn new(baskets: &'a Baskets, alpha: f64, correction: Correction, direction: Direction) -> Self {
        let cases = baskets.design().needs_complete_case_analysis().then(|| CompleteCases::new(baskets));
        let overall_customer_stats = CustomerCounter::default().compute_itemset_stats(baskets, &[]);
        let strata = Strata::new(baskets);
        // Sequential, because the test is built inside a `OnceLock` that other rayon tasks can wait for.
        let models = strata
            .confounders
            .iter()
            .map(|confounder| strata.build_cell_model(confounder, 0..baskets.rows().len() as u32));
        Self {
            confounder_models: ConfounderModels::new(models, baskets.items().len()),
            strata,
            cases,
            overall_customer_stats,
            item_stratum_counts: OnceLock::new(),
            alpha,
            correction,
            direction,
        }
    }

    /// Returns the function that adjusts an expected count for the confounders.
    pub fn bind_confounders(&self) -> impl AdjustExpectedCount {
        |itemsets: [&[Item]; 3], count, expected_count| {
            self.confounder_models.adjust_expected_count(&self.strata, itemsets, count, expected_count)
        }
    }

    /// The significance level for a rule with `lhs_length` antecedent items, after the multiple-testing
    /// correction.
    pub fn corrected_alpha(&self, lhs_length: usize) -> f64 {
        self.alpha * self.correction.compute_alpha_fraction(lhs_length)
    }

    /// Computes each rule's weighted measures over its complete cases and, if `include_generalizations`, the
    /// confidence range of its generalizations.
    pub fn compute_complete_case_measures(
        &self,
        rules: &mut Rules,
        include_generalizations: bool,
    ) -> Result<()> {
        let Some(cases) = &self.cases else { return Ok(()) };
        check_limit(
            "antecedent items to prune with missing values or survey weights",
            if include_generalizations { rules.max_side_lengths().0 } else { 0 },
            MAX_COMPLETE_CASE_LHS_LENGTH,
        )?;
        job::begin_phase("measuring", rules.len());
        let measures = (0..rules.len()).into_par_iter().map(|rule_index| {
            job::advance_progress(1)
                .map(|()| cases.compute_measures(rules.get(rule_index), include_generalizations))
        });
        rules.complete_case_measures = measures.collect::<Result<_>>()?;
        Ok(())
    }

    /// Adds design-based confidence intervals to the complete-case measures. Does nothing unless the data is
    /// a survey.
    pub fn add_intervals(&self, rules: &mut Rules) -> Result<()> {
        let Some((cases, survey)) = self.cases.as_ref().zip(SurveyEstimator::new(&self.strata)) else {
            return Ok(());
        };
        let mut complete_case_measures = std::mem::take(&mut rules.complete_case_measures);
        complete_case_measures.par_iter_mut().enumerate().try_for_each(|(rule_index, measures)| {
            measures.ci_half_widths.get_or_insert_with(|| {
                survey.compute_ci_half_widths(
                    &cases.split_rows(rules.get(rule_index), None),
                    measures.comparison_sums,
                )
            });
            job::advance_progress(0)
        })?;
        rules.complete_case_measures = complete_case_measures;
        Ok(())
    }

    pub fn add_statistics(&self, rules: &mut Rules, statistics_level: StatisticsLevel) -> Result<()> {
        if rules.statistics_level < Some(statistics_level) {
            job::begin_phase("testing", rules.len());
            let statistics = self.evaluate_rules(rules, 0..rules.len(), statistics_level, false)?;
            self.store_statistics(rules, statistics, statistics_level);
        }
        Ok(())
    }

    fn store_statistics(
        &self,
        rules: &mut Rules,
        statistics: Vec<RuleStatistics>,
        statistics_level: StatisticsLevel,
    ) {
        (rules.statistics, rules.statistics_level) = (statistics, Some(statistics_level));
        rules.provenance.adjusted_for = (statistics_level >= StatisticsLevel::PValue)
            .then(|| self.strata.adjustment_names(self.confounder_models.iter_confounder_indices()));
    }

    /// Retains the rules that pass `filter`. With `required_count`, may stop once that many have passed.
    pub fn filter_rules(
        &self,
        rules: &mut Rules,
        filter: SignificanceFilter,
        required_count: Option<usize>,
    ) -> Result<()> {
        job::begin_phase("testing", rules.len());
        let required_level = if filter.require_significance {
            StatisticsLevel::PValue
        } else {
            StatisticsLevel::CustomerCount
        };
        let statistics_level = rules
            .statistics_level
            .map_or(required_level, |computed_level| computed_level.max(required_level));
        let passes_filter = |statistics: &RuleStatistics| {
            (statistics.is_significant || !filter.require_significance)
                && statistics.customer_count >= filter.min_customers
        };
        let (mut selected_indices, mut selected_statistics, mut start) = (Vec::new(), Vec::new(), 0);
        while start < rules.len()
            && required_count.is_none_or(|required_count| selected_indices.len() < required_count)
        {
            let end = required_count
                .map_or(rules.len(), |required_count| rules.len().min(2 * start + required_count));
            let batch_statistics = match rules.statistics_level == Some(statistics_level) {
                true => rules.statistics[start..end].to_vec(),
                false => {
                    self.evaluate_rules(rules, start..end, statistics_level, filter.require_significance)?
                }
            };
            for (rule_index, statistics) in
                (start..).zip(batch_statistics).filter(|(_, statistics)| passes_filter(statistics))
            {
                selected_indices.push(rule_index);
                selected_statistics.push(statistics);
            }
            start = end;
        }
        rules.select_rules(selected_indices.par_iter().copied())?;
        self.store_statistics(rules, selected_statistics, statistics_level);
        Ok(())
    }

    /// Computes the statistics of the rules in `range`. With `should_skip_insignificant`, a rule that is not
    /// significant gets default values.
    fn evaluate_rules(
        &self,
        rules: &Rules,
        range: Range<usize>,
        statistics_level: StatisticsLevel,
        should_skip_insignificant: bool,
    ) -> Result<Vec<RuleStatistics>> {
        let max_lhs_length = rules.max_side_lengths().0;
        check_limit("items in a tested antecedent", max_lhs_length, 10_000)?;
        let (survey, corrected_alphas) = (
            SurveyEstimator::new(&self.strata),
            Vec::from_iter((0..=max_lhs_length).map(|lhs_length| self.corrected_alpha(lhs_length))),
        );
        let (sort_keys, first_index) = (self.sort_for_cache_reuse(rules, range.clone())?, range.start);
        let results = Mutex::new(sort_key::try_collect_parallel(rayon::iter::repeat_n(
            RuleStatistics::default(),
            range.len(),
        ))?);
        let interaction_cases = (statistics_level == StatisticsLevel::Interaction)
            .then(|| CompleteCases::new(self.strata.baskets));
        let thread_count = rayon::current_num_threads();
        let batches =
            Mutex::new(sort_keys.chunks((sort_keys.len() / (16 * thread_count)).clamp(1, MAX_BATCH_SIZE)));
        let take_next_batch = || batches.lock().unwrap_or_else(PoisonError::into_inner).next();
        (0..thread_count).into_par_iter().try_for_each(|_| {
            let (mut evaluator, mut local_results) = (
                RuleEvaluator::new(
                    self,
                    survey.as_ref(),
                    interaction_cases.as_ref(),
                    statistics_level,
                    should_skip_insignificant,
                ),
                Vec::new(),
            );
            while let Some(batch) = take_next_batch() {
                for sort_keys in batch.chunks(CANCELLATION_CHECK_INTERVAL) {
                    // The rules are scattered in memory. Loading several at once overlaps their cache misses.
                    let prefetched_rules = Vec::from_iter(
                        sort_keys.iter().map(|sort_key| rules.get(first_index + sort_key.index())),
                    );
                    std::hint::black_box(
                        prefetched_rules
                            .iter()
                            .fold(0, |checksum, rule| checksum ^ rule.lhs()[0] ^ rule.counts().lhs),
                    );
                    local_results.extend(
                        prefetched_rules
                            .into_iter()
                            .map(|rule| evaluator.evaluate_rule(rule, corrected_alphas[rule.lhs().len()])),
                    );
                    job::advance_progress(sort_keys.len())?;
                }
                let mut results = results.lock().unwrap_or_else(PoisonError::into_inner);
                batch
                    .iter()
                    .zip(local_results.drain(..))
                    .for_each(|(sort_key, statistics)| results[sort_key.index()] = statistics);
            }
            Ok::<_, crate::Error>(())
        })?;
        Ok(results.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Sorts the rules in `range` so that adjacent rules share most cached counts.
    fn sort_for_cache_reuse(&self, rules: &Rules, range: Range<usize>) -> Result<Vec<SortKey>> {
        let baskets = self.strata.baskets;
        let build_sort_key = |itemset: &mut Vec<_>, rule_index: usize| {
            let rule = rules.get(rule_index);
            let key_builder =
                match self.cases.is_none().then(|| CountStrategy::select_cheapest(rule, &self.strata)) {
                    Some(CountStrategy::CachedSubsets) => {
                        collect_items_rarest_first(rule, baskets, itemset);
                        SortKeyBuilder::default().with_field(1, 1).with_itemset(itemset, rules.items.len())
                    }
                    Some(CountStrategy::RowScan) => {
                        SortKeyBuilder::default().with_field(rules.records[rule_index].lhs.into(), u64::MAX)
                    }
                    _ => SortKeyBuilder::default(),
                };
            key_builder.build(rule_index - range.start)
        };
        let mut sort_keys =
            sort_key::try_collect_parallel(range.clone().into_par_iter().map_init(Vec::new, build_sort_key))?;
        sort_key::sort_packed_keys(&mut sort_keys);
        Ok(sort_keys)
    }
}
