//! Bundles: disjoint sets of items in which each item goes with the rest.
//!
//! A set of K items has K rules, from the rest to each item, and is as strong as the weakest. Sets are taken best
//! first. A set's count or value bounds its score, so its rules are evaluated only while it could be the best.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::anchored_search::{AnchoredSearch, ThresholdSchedule};
use super::budget::Budget;
use super::miner::Miner;
use crate::options::Command;
use crate::rules::StatisticsLevel;
use crate::{
    Baskets, Change, Error, Item, Items, Measure, NamedRule, Result, Rule, RuleOptions, Rules,
    declare_options,
};

const MAX_SIZE: usize = 10;
/// The threshold falls faster while a search finds fewer candidates than this.
const FEW_CANDIDATES: usize = 200;
/// The number of rules that are evaluated at a time doubles within this range.
const BATCH_SIZES: [usize; 2] = [32, 1 << 14];

declare_options! {
    /// Options for [`Baskets::bundles`](crate::Baskets::bundles).
    #[common(commands(&[Command::Bundles]))]
    pub struct BundleOptions {
        /// Number of items in a bundle
        #[option(value_name("K"))]
        pub size: usize = 3,
        /// Maximum number of bundles
        #[option(value_name("N"))]
        pub top: usize = 10,
    }
}

/// A set of items, with the measures of its weakest rule. A measure that the data cannot give is NaN.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundle {
    /// The items.
    pub items: Vec<Item>,
    /// The number of baskets that contain all of them.
    pub count: u32,
    /// The number of distinct customers of those baskets.
    pub customer_count: f64,
    /// The smallest excess of the rules.
    pub excess: f64,
    /// The largest p-value of the rules.
    pub p_value: f64,
    /// Whether every rule passes the test.
    pub is_significant: bool,
    /// The sum of the items' lines in those baskets.
    pub value: f64,
    /// For a saved set, whether every rule replicated.
    pub is_replicated: Option<bool>,
    /// For a saved set that has an excess, the change in its weakest rule.
    pub change: Option<Change>,
}

/// A list of bundles.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundles {
    /// The item dictionary.
    pub items: Arc<Items>,
    /// The bundles, in order.
    pub entries: Vec<Bundle>,
    /// The variables that the test adjusted for.
    pub adjusted_for: Vec<String>,
    /// If there were too many sets to rank all, the index of the first bundle that may not be the next best.
    pub first_inexact_index: Option<usize>,
}

/// A set of items that was saved from other data.
#[derive(Clone, Debug)]
pub struct SavedBundle {
    /// The item names.
    pub names: Vec<String>,
    /// The saved count.
    pub count: f64,
    /// The saved excess, or NaN.
    pub excess: f64,
}

fn find_weakest_rule<'a>(rules: &[Rule<'a>]) -> Rule<'a> {
    rules
        .iter()
        .copied()
        .min_by(|a, b| a.get(Measure::Excess).total_cmp(&b.get(Measure::Excess)))
        .unwrap_or(rules[0])
}

impl Bundle {
    fn from_rules(rules: &[Rule]) -> Self {
        let weakest_rule = find_weakest_rule(rules);
        Self {
            // The first rule's consequent is the first item.
            items: [rules[0].rhs(), rules[0].lhs()].concat(),
            count: weakest_rule.counts().joint,
            customer_count: weakest_rule.get(Measure::Customers),
            excess: weakest_rule.get(Measure::Excess),
            p_value: rules
                .iter()
                .map(|rule| rule.get(Measure::PValue).abs())
                .max_by(f64::total_cmp)
                .unwrap_or(f64::NAN),
            is_significant: rules.iter().all(|rule| rule.is_significant()),
            value: weakest_rule.get(Measure::Value),
            is_replicated: None,
            change: None,
        }
    }

    /// The part of `value` that is due to the excess.
    pub fn excess_value(&self) -> f64 {
        self.value * self.excess / f64::from(self.count)
    }
}

/// Returns the sides of the rule from the other `items` to the one at `position`.
fn split_sides<T: Clone>(items: &[T], position: usize) -> [Vec<T>; 2] {
    [[&items[..position], &items[position + 1..]].concat(), vec![items[position].clone()]]
}

struct Candidate {
    /// The lowest score of the rules evaluated so far, or `total` if there are none.
    score: f64,
    /// The count or the value.
    total: f64,
    /// Most frequent first, as that consequent is the likeliest to be the weakest.
    items: Box<[Item]>,
    evaluated_count: usize,
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score).then_with(|| other.items.cmp(&self.items))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate {}

struct BundleSelector<'a> {
    miner: &'a Miner<'a>,
    top: usize,
    candidates: BinaryHeap<Candidate>,
    is_available: Vec<bool>,
    selected_sets: Vec<Box<[Item]>>,
}

impl BundleSelector<'_> {
    fn build_rules(&self, sides: &[[Vec<Item>; 2]], statistics_level: StatisticsLevel) -> Result<Rules> {
        let baskets = self.miner.baskets;
        let mut rules = Rules::from_counts(baskets.items().clone(), baskets.total(), sides, false, |set| {
            baskets.count_support(set)
        })?;
        self.miner.stratified_test().compute_complete_case_measures(&mut rules, false)?;
        self.miner.stratified_test().add_statistics(&mut rules, statistics_level).map(|()| rules)
    }

    /// Evaluates the next rule of each of `batch`, and requeues those that can still be bundles.
    fn evaluate_next_rules(&mut self, batch: Vec<Candidate>) -> Result<()> {
        let filter = self.miner.significance_filter();
        let sides = Vec::from_iter(
            batch.iter().map(|candidate| split_sides(&candidate.items, candidate.evaluated_count)),
        );
        let level = if filter.require_significance {
            StatisticsLevel::PValue
        } else {
            StatisticsLevel::CustomerCount
        };
        for (mut candidate, rule) in batch.into_iter().zip(self.build_rules(&sides, level)?.iter()) {
            let score = candidate.total * rule.get(Measure::Excess) / rule.get(Measure::Count);
            if score > 1e-9 * candidate.total
                && rule.get(Measure::Customers) >= f64::from(filter.min_customers)
                && (rule.is_significant() || !filter.require_significance)
            {
                (candidate.score, candidate.evaluated_count) =
                    (candidate.score.min(score), candidate.evaluated_count + 1);
                self.candidates.push(candidate);
            }
        }
        Ok(())
    }

    /// Whether one customer has over half of the value of `candidate`, as when it is one wholesale order.
    fn is_value_concentrated(&self, candidate: &Candidate) -> bool {
        let (baskets, mut customer_values) = (self.miner.baskets, HashMap::<u32, f64>::default());
        let (Some(values), customers) = (baskets.values(), &baskets.design().customers) else { return false };
        baskets.rows_containing(&candidate.items).iter().any(|&row| {
            let lines = baskets.rows()[row as usize].iter().zip(&values[baskets.rows().span(row as usize)]);
            let value: f64 =
                lines.filter(|line| candidate.items.contains(line.0)).map(|line| line.1.max(0.)).sum();
            let total = customer_values
                .entry(customers.as_ref().map_or(row, |customers| customers.codes[row as usize]))
                .or_default();
            *total += value;
            2. * *total > candidate.total
        })
    }

    /// Selects candidates, best first, while they score above `min_score`.
    fn select_above(&mut self, min_score: f64) -> Result<()> {
        let (mut batch, mut batch_size) = (Vec::new(), BATCH_SIZES[0]);
        while self.selected_sets.len() < self.top {
            let is_next_candidate = |candidate: &Candidate| {
                candidate.score > min_score
                    && (batch.is_empty() || candidate.evaluated_count < candidate.items.len())
            };
            let candidate = (batch.len() < batch_size
                && self.candidates.peek().is_some_and(is_next_candidate))
            .then(|| self.candidates.pop())
            .flatten();
            match candidate {
                Some(candidate) if !candidate.items.iter().all(|&item| self.is_available[item as usize]) => {}
                Some(candidate) if candidate.evaluated_count < candidate.items.len() => batch.push(candidate),
                Some(candidate) if self.is_value_concentrated(&candidate) => {}
                Some(Candidate { mut items, .. }) => {
                    items.iter().for_each(|&item| self.is_available[item as usize] = false);
                    items.sort_unstable();
                    self.selected_sets.push(items);
                    batch_size = BATCH_SIZES[0];
                }
                None if batch.is_empty() => break,
                None => {
                    self.evaluate_next_rules(std::mem::take(&mut batch))?;
                    batch_size = BATCH_SIZES[1].min(2 * batch_size);
                }
            }
        }
        Ok(())
    }

    /// Lowers the search's threshold until `top` sets are selected or none is left. Returns `first_inexact_index`.
    fn select_sets(&mut self, search: &AnchoredSearch) -> Result<Option<usize>> {
        let (anchor_scores, item_counts) = (search.compute_anchor_scores(), search.baskets.item_counts());
        let rank = search.size.saturating_mul(self.top);
        let Some(mut schedule) = ThresholdSchedule::new(&anchor_scores, search.size, rank) else {
            return Ok(None);
        };
        let mut seen_sets = HashSet::default();
        while seen_sets.len() <= search.max_nodes && schedule.has_range() {
            let Some(result) =
                search.find_itemsets(schedule.threshold, &anchor_scores, &self.is_available)?
            else {
                schedule.raise_threshold();
                continue;
            };
            let (selected_count, divisor) =
                (self.selected_sets.len(), if result.itemsets.len() < FEW_CANDIDATES { 3. } else { 1.6 });
            for (total, mut items) in
                result.itemsets.into_iter().filter(|entry| seen_sets.insert(entry.1.clone()))
            {
                items.sort_by_key(|&item| !item_counts[item as usize]);
                self.candidates.push(Candidate { score: total, total, items, evaluated_count: 0 });
            }
            self.select_above(result.max_omitted_score)?;
            if self.selected_sets.len() == self.top || result.max_omitted_score == 0. {
                return Ok(None);
            }
            // The search is smaller without the items that were just selected.
            schedule.infeasible_threshold *= f64::from(self.selected_sets.len() == selected_count);
            schedule.lower_threshold((schedule.threshold / divisor).min(result.max_omitted_score));
        }
        let exact_count = self.selected_sets.len();
        self.select_above(0.).map(|()| Some(exact_count))
    }
}

impl Baskets {
    /// Selects disjoint bundles by excess value if the lines have values, and else by excess. Of `filters`, only
    /// `across`, `within`, `no_variants`, `min_customers`, `keep_non_products`, `significant` and `alpha` apply.
    pub fn bundles(&self, options: &BundleOptions, filters: &RuleOptions) -> Result<Bundles> {
        self.select_bundles(options, filters, Budget::DEFAULT.max_itemsets)
    }

    fn select_bundles(
        &self,
        &BundleOptions { size, top }: &BundleOptions,
        filters: &RuleOptions,
        max_nodes: usize,
    ) -> Result<Bundles> {
        crate::itemsets::validate_top(top)?;
        if !(2..=MAX_SIZE).contains(&size) {
            return Err(Error::usage(format!("⟦size⟧ must be from 2 to {MAX_SIZE}, got {size}")));
        }
        let rule_options = RuleOptions {
            min_length: Some(size),
            max_length: Some(size),
            across: filters.across.clone(),
            within: filters.within.clone(),
            no_variants: filters.no_variants,
            min_customers: filters.min_customers,
            keep_non_products: filters.keep_non_products,
            significant: filters.significant,
            alpha: filters.alpha,
            ..RuleOptions::default()
        };
        let (items, miner) = (self.items(), &Miner::new(self, &rule_options)?);
        let search = AnchoredSearch {
            baskets: self,
            values: self.values(),
            is_row_included: None,
            size,
            min_count: miner.min_allowed_count(),
            max_nodes,
            allows_pair: &|item, other_item| miner.filter.allows_pair(items, item, other_item),
        };
        let is_available = (0..items.len()).map(|item| item < items.product_count()).collect();
        let mut selector = BundleSelector {
            miner,
            top,
            candidates: BinaryHeap::new(),
            is_available,
            selected_sets: Vec::new(),
        };
        let first_inexact_index = selector.select_sets(&search)?;
        let sides = selector
            .selected_sets
            .iter()
            .flat_map(|items| (0..size).map(|position| split_sides(items, position)));
        let mut rules = selector.build_rules(&Vec::from_iter(sides), StatisticsLevel::PValue)?;
        rules.add_values(self)?;
        Ok(Bundles {
            items: items.clone(),
            entries: Vec::from_iter(rules.iter()).chunks(size).map(Bundle::from_rules).collect(),
            adjusted_for: rules.provenance.adjusted_for.clone().unwrap_or_default(),
            first_inexact_index,
        })
    }

    /// Measures `saved_sets`, in order, and checks whether each replicated. Of `options`, only `alpha` applies. An item
    /// that is not in the data has count 0, and a set of one item has only its count.
    pub fn measure_bundles(&self, saved_sets: &[SavedBundle], options: &RuleOptions) -> Result<Bundles> {
        let iter_rules = |names: &[String]| {
            let positions = 0..if names.len() > 1 { names.len() } else { 0 };
            Vec::from_iter(
                positions
                    .map(|position| split_sides(names, position))
                    .map(|[lhs, rhs]| NamedRule { lhs, rhs }),
            )
        };
        let named_rules = Vec::from_iter(saved_sets.iter().flat_map(|set| iter_rules(&set.names)));
        let options = RuleOptions { test: Some(true), alpha: options.alpha, ..RuleOptions::default() };
        let rules = self.measure_all(&named_rules, &options)?;
        let (mut remaining_rules, mut unseen_names) = (rules.iter(), Vec::new());
        let entries = Vec::from_iter(saved_sets.iter().map(|set| {
            if let [name] = &set.names[..] {
                let known_item = self.items().get(name);
                let item = known_item.unwrap_or_else(|| {
                    unseen_names.push(name.as_str());
                    (rules.items().len() + unseen_names.len() - 1) as Item
                });
                let [customer_count, excess, p_value, value] = [f64::NAN; 4];
                let count = known_item.map_or(0, |item| self.item_counts()[item as usize]);
                return Bundle {
                    items: vec![item],
                    count,
                    customer_count,
                    excess,
                    p_value,
                    is_significant: false,
                    value,
                    is_replicated: None,
                    change: None,
                };
            }
            let rules = Vec::from_iter(remaining_rules.by_ref().take(set.names.len()));
            let saved_lift = Some(set.count / (set.count - set.excess)).filter(|lift| !lift.is_nan());
            // An itemset has no saved strength, so any association replicates it.
            let check_rule = |rule: Rule| {
                rule.check_replication(|measure| match measure {
                    Measure::AdjustedLift => saved_lift.or(Some(1.)),
                    Measure::Count => Some(set.count),
                    _ => None,
                })
            };
            Bundle {
                is_replicated: rules
                    .iter()
                    .try_fold(true, |is_replicated, &rule| Some(is_replicated & check_rule(rule)?.1)),
                change: saved_lift.and_then(|_| Some(check_rule(find_weakest_rule(&rules))?.0)),
                ..Bundle::from_rules(&rules)
            }
        }));
        Ok(Bundles {
            items: rules.items().with_extra_names(&unseen_names).into(),
            entries,
            adjusted_for: rules.provenance.adjusted_for.clone().unwrap_or_default(),
            first_inexact_index: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::random::next_split_mix64;

    #[test]
    fn node_limit_marks_the_first_inexact_bundle() {
        let mut state = 1;
        let lists = (0..400).map(|basket| {
            let items = (0..16).filter(|item| {
                next_split_mix64(&mut state).is_multiple_of(4) || basket % 3 == 0 && *item < 3
            });
            Vec::from_iter(items.map(|item| item.to_string()))
        });
        let baskets = Baskets::from_lists(lists).unwrap();
        let [exact, limited] = [Budget::DEFAULT.max_itemsets, 150].map(|max_nodes| {
            baskets.select_bundles(&BundleOptions::default(), &RuleOptions::default(), max_nodes).unwrap()
        });
        assert_eq!((exact.first_inexact_index, limited.first_inexact_index), (None, Some(1)));
        assert_eq!([&exact.entries[0].items, &limited.entries[0].items], [&[0, 1, 2]; 2]);
    }
}
