//! The stratified test computed from per-itemset basket-size histograms, for cluster runs that lack the
//! baskets.

use serde::{Deserialize, Serialize};

use super::cells::{CellCount, CellModel, Profile};
use super::confounders::{ConfounderModels, ProfileSource};
use super::correction::Correction;
use super::interaction::{InteractionTest, compute_two_sided_p_value};
use super::pooled::MantelHaenszel;
use super::productivity::ProductivityTest;
use super::size_strata;
use super::stratum_count_cache::StratumCountCache;
use super::tables::{ALL_BASKETS, ContingencyTables};
use crate::rules::{RuleStatistics, StatisticsLevel};
use crate::{CsrArray, Direction, Item, Rule};

/// Global counts that the significance test needs. They are additive over partitions of the baskets.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SizeStatistics {
    /// The support count of each item, including infrequent items.
    pub item_counts: Vec<u32>,
    /// The number of baskets of each size, from 0 to the maximum size.
    pub size_histogram: Vec<u32>,
    /// The time and the store, if the baskets have them.
    pub confounders: Vec<ConfounderCounts>,
}

impl SizeStatistics {
    /// The indices of the confounders that have enough baskets with different values to be adjusted for.
    pub fn list_effective_confounders(&self) -> Vec<usize> {
        SizeStratifiedTest::new(self).confounder_models.iter_confounder_indices().collect()
    }
}

/// The counts of baskets by the values of a [`Confounder`](crate::Confounder).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConfounderCounts {
    /// The name that summaries give it.
    pub title: String,
    /// Whether the values are periods.
    pub is_time: bool,
    /// `[size, code, count]` for each combination that occurs.
    pub size_counts: Vec<[u32; 3]>,
    /// For each frequent item, flattened `[code, count]` pairs.
    pub item_counts: CsrArray,
}

pub struct SizeStratifiedTest<'a> {
    statistics: &'a SizeStatistics,
    is_size_stratified: bool,
    band_by_size: Vec<u32>,
    /// Size histogram of all baskets, as flattened `[size, count]` pairs.
    size_histogram: Vec<u32>,
    confounder_models: ConfounderModels,
    count_cache: StratumCountCache,
    tables: ContingencyTables,
    productivity_test: ProductivityTest,
}

impl ProfileSource for SizeStatistics {
    fn count_baskets(&self, item: Item) -> usize {
        self.item_counts[item as usize] as usize
    }

    fn build_item_profile(&self, confounder_index: usize, model: &CellModel, item: Item) -> Profile {
        let code_counts = self.confounders[confounder_index].item_counts[item as usize].as_chunks().0;
        model.build_profile(code_counts.iter().map(|&[code, count]| (code, count)))
    }
}

impl<'a> SizeStratifiedTest<'a> {
    pub fn new(statistics: &'a SizeStatistics) -> Self {
        let SizeStatistics { item_counts, size_histogram, confounders } = statistics;
        let is_size_stratified = size_strata::is_overdispersed(item_counts, size_histogram);
        let band_by_size = size_strata::compute_bands(size_histogram.len(), is_size_stratified);
        let stratum_count = band_by_size.last().map_or(1, |&last_band| last_band as usize + 1);
        let build_model = |confounder: &ConfounderCounts| {
            let to_cell_count = |&[size, code, count]: &[u32; 3]| CellCount {
                code,
                strata: [size, size.saturating_sub(1)].map(|size| band_by_size[size as usize]),
                size: is_size_stratified.then_some(size),
                count,
            };
            CellModel::new(
                &Vec::from_iter(confounder.size_counts.iter().map(to_cell_count)),
                stratum_count,
                confounder.is_time,
            )
        };
        Self {
            statistics,
            is_size_stratified,
            confounder_models: ConfounderModels::new(confounders.iter().map(build_model), item_counts.len()),
            band_by_size,
            size_histogram: size_histogram.iter().zip(0..).flat_map(|(&count, size)| [size, count]).collect(),
            count_cache: StratumCountCache::new(stratum_count),
            tables: ContingencyTables::default(),
            productivity_test: ProductivityTest::default(),
        }
    }

    /// Display names of the variables that the test adjusts for.
    pub fn adjustment_names(&self) -> Vec<String> {
        let titles = self
            .confounder_models
            .iter_confounder_indices()
            .map(|index| self.statistics.confounders[index].title.clone());
        self.is_size_stratified
            .then(|| size_strata::ADJUSTMENT_NAME.to_owned())
            .into_iter()
            .chain(titles)
            .collect()
    }

    /// `get_size_histogram` returns the histogram of the baskets that contain a subset of `rule`, in the
    /// format of `size_histogram`.
    pub(crate) fn evaluate_rule<'b>(
        &mut self,
        rule: Rule,
        (alpha, correction): (f64, &Correction),
        statistics_level: StatisticsLevel,
        get_size_histogram: impl Fn(&[Item]) -> &'b [u32],
    ) -> RuleStatistics {
        let (mut itemset, column_len) = ([rule.lhs(), rule.rhs()].concat(), self.count_cache.column_len);
        itemset.sort_unstable();
        self.count_cache.load_subsets(&itemset, |subset, columns| {
            let histogram =
                if subset.is_empty() { &self.size_histogram[..] } else { get_size_histogram(subset) };
            for (lhs_item_count, column) in columns.chunks_mut(column_len).enumerate() {
                for &[size, count] in histogram.as_chunks().0 {
                    column[self.band_by_size[size as usize - lhs_item_count] as usize] += count;
                }
            }
        });
        self.tables.fill_from_cache(&self.count_cache, rule.lhs(), rule.rhs());

        let adjust_expected_count = |itemsets: [&[Item]; 3], count, expected_count| {
            self.confounder_models.adjust_expected_count(self.statistics, itemsets, count, expected_count)
        };
        let count = f64::from(rule.counts().joint);
        self.productivity_test.load_tables(&self.tables, rule.lhs().len());
        self.productivity_test.adjust_null_means(rule, adjust_expected_count);
        let p_value = self.productivity_test.compute_tail(Direction::Up, 1., 1.);
        let mut estimator =
            MantelHaenszel::from_counts(self.tables.simd_level, self.tables.get_columns(ALL_BASKETS));
        estimator.adjust_for_confounders(rule, adjust_expected_count);
        let interaction = (statistics_level == StatisticsLevel::Interaction && rule.lhs().len() == 2)
            .then(|| InteractionTest::new(&self.tables.to_interaction_tables(), rule, adjust_expected_count))
            .flatten();
        RuleStatistics {
            p_value,
            is_significant: p_value <= alpha * correction.compute_alpha_fraction(rule.lhs().len()),
            interaction_p_value: interaction
                .map_or(f64::NAN, |test| compute_two_sided_p_value(test.compute_z_score(1.))),
            ..estimator.to_statistics(estimator.ci_half_width(), count)
        }
    }
}
