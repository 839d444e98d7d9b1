//! The association rule result type: storage, ordering and measures.

mod columns;
mod details;
mod index;
mod intervals;
mod options;
pub(crate) mod partitions;
mod sort;
mod statistics;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::columns::{NO_ITEM, RuleColumns};
pub use self::details::RuleColumn;
pub(crate) use self::index::{IndexEntry, ItemsetIndex, ItemsetKey};
pub use self::options::{
    REQUIRES_LISTING, REQUIRES_ORDERING, REQUIRES_SIGNIFICANCE_FILTER, REQUIRES_STATISTICS, REQUIRES_TEST,
    RuleOptions, SHORTLIST_MAX_LENGTH, SHORTLIST_TOP,
};
pub(crate) use self::statistics::{CompleteCaseMeasures, RuleStatistics, StatisticsLevel};
use crate::data::csr_array::CHUNK_ROWS;
use crate::itemsets::CountedItemsets;
use crate::util::sort_key;
use crate::{Counts, Direction, Item, Items, Measure, Ratio, Result};

/// A stored rule: the set indices of its antecedent and consequent, and its support count.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct RuleRecord {
    pub lhs: u32,
    pub rhs: u32,
    pub count: u32,
}

/// The effective parameters of the search that produced a result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    /// The minimum support count of the rules, except as noted by `has_infrequent_pairs`.
    pub min_count: u32,
    /// `min_count` was raised automatically, so a less frequent rule might belong in the top k.
    pub is_min_count_raised: bool,
    /// The top-ranked pairs below `min_count` were included in the ranking.
    pub has_infrequent_pairs: bool,
    /// There were too many triples to rank, so the shortlist contains only pairs.
    pub is_pairs_only: bool,
    /// The plan of a top-k search, in words.
    pub plan: Option<String>,
    /// The minimum number of distinct customers per rule.
    pub min_customers: u32,
    /// The direction of association used for ranking.
    pub direction: Direction,
    /// The variables that the significance test adjusted for, or `None` if there was no test.
    pub adjusted_for: Option<Vec<String>>,
    /// The level that each p-value was held to, if it was chosen to control the false discovery rate.
    pub discovery_level: Option<f64>,
}

/// An ordered list of association rules. Measures are computed on demand.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rules {
    pub(crate) items: Arc<Items>,
    pub(crate) basket_count: u32,
    /// The antecedent and consequent of every rule, and the subsets that their measures need.
    pub(crate) itemsets: CountedItemsets,
    pub(crate) index: ItemsetIndex,
    /// Whether every subset of every rule is in `index`.
    pub(crate) has_subsets: bool,
    pub(crate) records: Vec<RuleRecord>,
    /// One element per rule, or empty.
    pub(crate) statistics: Vec<RuleStatistics>,
    pub(crate) statistics_level: Option<StatisticsLevel>,
    /// One element per rule, or empty.
    pub(crate) complete_case_measures: Vec<CompleteCaseMeasures>,
    /// The monetary value of each rule, or empty.
    pub(crate) values: Vec<f64>,
    pub(crate) has_values: bool,
    /// The base rate of each consequent, by set index, if it differs from that of the complete cases.
    pub(crate) overall_base_rates: BTreeMap<u32, f64>,
    /// The effective parameters of the search.
    pub provenance: Provenance,
}

/// A view of one rule in a [`Rules`].
#[derive(Clone, Copy)]
pub struct Rule<'a> {
    rules: &'a Rules,
    rule_index: usize,
    record: RuleRecord,
}

impl Rules {
    pub(crate) fn new(items: Arc<Items>, basket_count: u32, index: ItemsetIndex) -> Self {
        let (itemsets, records, statistics, values, provenance) = Default::default();
        Self {
            items,
            basket_count,
            itemsets,
            index,
            has_subsets: true,
            records,
            statistics,
            statistics_level: None,
            complete_case_measures: Vec::new(),
            values,
            has_values: false,
            overall_base_rates: BTreeMap::new(),
            provenance,
        }
    }

    /// The item dictionary.
    pub fn items(&self) -> &Arc<Items> {
        &self.items
    }

    /// The number of baskets.
    pub fn basket_count(&self) -> u32 {
        self.basket_count
    }

    /// The number of rules.
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Whether there are no rules.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The rule at `rule_index`.
    ///
    /// # Panics
    /// If `rule_index` is out of bounds.
    #[inline]
    pub fn get(&self, rule_index: usize) -> Rule<'_> {
        Rule { rules: self, rule_index, record: self.records[rule_index] }
    }

    /// Iterates over the rules in result order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Rule<'_>> + Clone {
        (0..self.len()).map(|rule_index| self.get(rule_index))
    }

    /// The maximum antecedent length and the maximum consequent length.
    pub fn max_side_lengths(&self) -> (usize, usize) {
        let take_max = |a: (usize, usize), b: (usize, usize)| (a.0.max(b.0), a.1.max(b.1));
        let get_lengths = |record: &RuleRecord| {
            (
                self.itemsets.sets.span(record.lhs as usize).len(),
                self.itemsets.sets.span(record.rhs as usize).len(),
            )
        };
        let lengths = self
            .records
            .par_chunks(CHUNK_ROWS)
            .map(|records| records.iter().map(get_lengths).fold((0, 0), take_max));
        lengths.reduce(|| (0, 0), take_max)
    }

    /// Whether the significance test was run.
    pub fn is_tested(&self) -> bool {
        self.statistics_level >= Some(StatisticsLevel::PValue)
    }

    /// Whether the rules have monetary values.
    pub fn has_values(&self) -> bool {
        self.has_values
    }

    #[inline]
    pub(crate) fn itemset(&self, set_index: u32) -> &[Item] {
        &self.itemsets.sets[set_index as usize]
    }

    /// A view of a `record` that is not stored in `records`. It has no per-rule statistics.
    #[inline]
    pub(crate) fn candidate_rule(&self, record: RuleRecord) -> Rule<'_> {
        Rule { rules: self, rule_index: usize::MAX, record }
    }

    /// Retains the rules at `indices`, in that order.
    pub(crate) fn select_rules(
        &mut self,
        indices: impl IndexedParallelIterator<Item = usize> + Clone,
    ) -> Result<()> {
        fn gather_elements<T: Clone + Send + Sync>(
            elements: &mut Vec<T>,
            indices: impl IndexedParallelIterator<Item = usize>,
        ) -> Result<()> {
            if !elements.is_empty() {
                *elements =
                    sort_key::try_collect_parallel(indices.map(|rule_index| elements[rule_index].clone()))?;
            }
            Ok(())
        }
        gather_elements(&mut self.records, indices.clone())?;
        gather_elements(&mut self.statistics, indices.clone())?;
        gather_elements(&mut self.complete_case_measures, indices.clone())?;
        gather_elements(&mut self.values, indices)
    }

    /// Retains the rules that satisfy `predicate`.
    pub(crate) fn retain(&mut self, predicate: impl Fn(Rule) -> bool + Sync) -> Result<()> {
        let retained_indices: Vec<usize> =
            (0..self.len()).into_par_iter().filter(|&rule_index| predicate(self.get(rule_index))).collect();
        self.select_rules(retained_indices.par_iter().copied())
    }
}

impl<'a> Rule<'a> {
    /// The antecedent's items.
    #[inline]
    pub fn lhs(self) -> &'a [Item] {
        self.rules.itemset(self.record.lhs)
    }

    /// The consequent's items.
    #[inline]
    pub fn rhs(self) -> &'a [Item] {
        self.rules.itemset(self.record.rhs)
    }

    pub(crate) fn to_sides(self) -> [Vec<Item>; 2] {
        [self.lhs().to_vec(), self.rhs().to_vec()]
    }

    /// The names of the antecedent's items.
    pub fn lhs_names(self) -> Vec<&'a str> {
        self.lhs().iter().map(|&item| self.rules.items.name(item)).collect()
    }

    /// The names of the consequent's items.
    pub fn rhs_names(self) -> Vec<&'a str> {
        self.rhs().iter().map(|&item| self.rules.items.name(item)).collect()
    }

    pub(crate) fn statistics(self) -> Option<&'a RuleStatistics> {
        self.rules
            .statistics
            .get(self.rule_index)
            .filter(|_| self.rules.statistics_level >= Some(StatisticsLevel::CustomerCount))
    }

    #[inline]
    pub(crate) fn complete_case_measures(self) -> Option<&'a CompleteCaseMeasures> {
        self.rules.complete_case_measures.get(self.rule_index)
    }

    /// The rule's support counts, without survey weights.
    #[inline]
    pub fn counts(self) -> Counts {
        if let Some(measures) = self.complete_case_measures() {
            return measures.counts;
        }
        let get_count = |set_index: u32| self.rules.itemsets.counts[set_index as usize];
        Counts {
            joint: self.record.count,
            lhs: get_count(self.record.lhs),
            rhs: get_count(self.record.rhs),
            total: self.rules.basket_count,
        }
    }

    /// The counts of the rule whose antecedent is only the item at `position`.
    ///
    /// # Panics
    /// If `position` is out of bounds for the antecedent.
    #[inline]
    pub fn item_counts(self, position: usize) -> Counts {
        match self.lhs() {
            _ if let Some(measures) = self.complete_case_measures() => measures.single_item_rules[position].1,
            [_] => self.counts(),
            lhs => self.lookup_generalization_counts(self.rules.index.item_key(lhs[position])),
        }
    }

    /// Looks up the counts of the rule whose antecedent is `lhs`, a non-empty proper subset of this rule's.
    #[inline]
    fn lookup_generalization_counts(self, lhs: ItemsetKey) -> Counts {
        let index = &self.rules.index;
        Counts {
            joint: index.get(lhs.merge(index.compute_key(self.rhs()))).count,
            lhs: index.get(lhs).count,
            ..self.counts()
        }
    }

    fn base_rate_counts(self) -> Counts {
        let counts = self.counts();
        Counts { joint: counts.rhs, lhs: counts.total, ..counts }
    }

    /// Looks up the counts of the rule without the antecedent item at `position`. Returns `None` if that
    /// subset is not indexed.
    pub(crate) fn lookup_counts_without(self, position: usize) -> Option<Counts> {
        match self.lhs() {
            [_] => Some(self.base_rate_counts()),
            lhs => {
                let other_items = lhs[..position].iter().chain(&lhs[position + 1..]);
                self.rules
                    .has_subsets
                    .then(|| self.lookup_generalization_counts(self.rules.index.compute_key(other_items)))
            }
        }
    }

    /// Calls `visitor` with the counts of each generalization (proper subset of the antecedent): the empty
    /// set, then by descending bit mask.
    fn try_for_each_generalization(
        self,
        mut visitor: impl FnMut(Counts) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        visitor(self.base_rate_counts())?;
        let lhs = self.lhs();
        (1..(1u64 << lhs.len()) - 1).rev().try_for_each(|subset_mask| {
            let items =
                lhs.iter().enumerate().filter(|(bit, _)| subset_mask >> bit & 1 == 1).map(|(_, item)| item);
            visitor(self.lookup_generalization_counts(self.rules.index.compute_key(items)))
        })
    }

    /// Whether the confidence differs in `direction` from that of every generalization. For `Up`, this is a
    /// positive *improvement* (Bayardo, Agrawal and Gunopulos, "Constraint-Based Rule Mining in Large, Dense
    /// Databases", 2000).
    pub(crate) fn has_improvement(self, direction: Direction) -> bool {
        if let Some(&CompleteCaseMeasures {
            weighted_sums: [joint, lhs, ..],
            generalization_confidence_range: [min_confidence, max_confidence],
            ..
        }) = self.complete_case_measures()
        {
            return direction
                .is_satisfied_by(|| joint / lhs > max_confidence, || joint / lhs < min_confidence);
        }
        let rule_counts = self.counts();
        let is_true_for_all = |predicate: &dyn Fn(Counts) -> bool| {
            let check_counts = |other_counts| {
                if predicate(other_counts) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            };
            self.try_for_each_generalization(check_counts).is_continue()
        };
        direction.is_satisfied_by(
            || is_true_for_all(&|other_counts| has_higher_confidence(rule_counts, other_counts)),
            || is_true_for_all(&|other_counts| has_higher_confidence(other_counts, rule_counts)),
        )
    }

    fn compute_improvement(self) -> Option<Ratio> {
        if !self.rules.has_subsets {
            return None;
        }
        let (rule_counts, mut best_counts) = (self.counts(), self.base_rate_counts());
        let _ = self.try_for_each_generalization(|other_counts| {
            if has_higher_confidence(other_counts, best_counts) {
                best_counts = other_counts;
            }
            if best_counts.joint == best_counts.lhs {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        let [joint, lhs, best_joint, best_lhs] =
            [rule_counts.joint, rule_counts.lhs, best_counts.joint, best_counts.lhs].map(i64::from);
        Some(Ratio { numerator: joint * best_lhs - best_joint * lhs, denominator: lhs * best_lhs })
    }

    /// Whether the antecedent has two or more items, and the rule's lift is strictly greater than that of
    /// each single item. The flag is from Qualls, "Introduction to Market Basket Analysis" (2013).
    #[inline]
    pub fn is_interaction(self) -> bool {
        if let Some(measures) = self.complete_case_measures() {
            return measures.get(Measure::Interaction) == Some(1.);
        }
        (0..self.lhs().len()).all(|position| has_higher_confidence(self.counts(), self.item_counts(position)))
    }

    /// Whether the rule passed the significance test; `false` if it was not tested.
    pub fn is_significant(self) -> bool {
        self.rules.statistics.get(self.rule_index).is_some_and(|statistics| statistics.is_significant)
    }

    #[inline(always)]
    fn compute_ratio(self, measure: Measure) -> Option<Ratio> {
        match measure {
            _ if self.complete_case_measures().is_some() => None,
            Measure::Improvement => self.compute_improvement(),
            Measure::ItemLift(position) if position < self.lhs().len() => {
                self.item_counts(position).compute_ratio(Measure::Lift)
            }
            _ => self.counts().compute_ratio(measure),
        }
    }

    /// Returns the value of `measure`, with booleans as 0 or 1. Returns NaN for 0/0, or if `measure` needs
    /// statistics or monetary values that these rules do not have.
    #[inline(always)]
    pub fn get(self, measure: Measure) -> f64 {
        if let Some(value) = self.complete_case_measures().and_then(|measures| measures.get(measure)) {
            return value;
        }
        let (count, has_statistics) = (
            f64::from(self.record.count),
            StatisticsLevel::from_measure(measure) <= self.rules.statistics_level,
        );
        let get_value = || self.rules.values.get(self.rule_index).copied().unwrap_or(f64::NAN);
        let get_statistics = || self.rules.statistics[self.rule_index];
        match measure {
            _ if !has_statistics => f64::NAN,
            Measure::Interaction => self.is_interaction().into(),
            Measure::AdjustedLift => count / get_statistics().expected_count,
            Measure::Excess => count - get_statistics().expected_count,
            Measure::ExcessValue => get_value() * (count - get_statistics().expected_count) / count,
            Measure::Customers => get_statistics().customer_count.into(),
            Measure::AdjustedRelativeRisk => get_statistics().adjusted_relative_risk,
            _ if let Some((ratio, sign)) = measure.as_interval_bound()
                && ratio != Measure::Confidence =>
            {
                self.compute_ratio_interval(ratio)[usize::from(sign > 0.)]
            }
            Measure::InteractionPValue => get_statistics().interaction_p_value,
            Measure::PValue => get_statistics().p_value,
            Measure::Significant => get_statistics().is_significant.into(),
            Measure::Value => get_value(),
            Measure::Improvement | Measure::ItemLift(_) => {
                self.compute_ratio(measure).map_or(f64::NAN, Ratio::to_f64)
            }
            _ => self.counts().compute_measure(measure),
        }
    }
}

/// Whether `counts` has a strictly higher confidence than `other_counts`; `false` if either is 0/0.
#[inline]
fn has_higher_confidence(counts: Counts, other_counts: Counts) -> bool {
    u64::from(counts.joint) * u64::from(other_counts.lhs)
        > u64::from(other_counts.joint) * u64::from(counts.lhs)
}

impl fmt::Display for Rule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} → {}", self.lhs_names().join(" + "), self.rhs_names().join(" + "))
    }
}

impl fmt::Debug for Rule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} {:?}", self.counts())
    }
}
