//! Companions: for each product, the top-k items whose purchase probability it increases.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use statrs::function::beta::beta_reg;

use super::miner::Miner;
use crate::cooccurrence::CooccurrenceRow;
use crate::options::Command;
use crate::rules::RuleRecord;
use crate::significance::{Correction, MIN_CUSTOMERS, NullPairs, SignificanceFilter, StratifiedTest};
use crate::util::random::next_split_mix64;
use crate::{
    Baskets, Direction, Item, Items, MISSING_LABEL, Measure, MinSupport, Result, Rule, RuleOptions, Rules,
    declare_options,
};

/// The accepted fraction of false companions.
const FALSE_DISCOVERY_RATE: f64 = 0.05;
/// The ratio between successive significance levels that are tried.
const LEVEL_STEP: f64 = 0.8;
/// No lower significance level is tried.
const MIN_LEVEL: f64 = 1e-20;
/// A companion whose p-value is this far below the level is taken as true, so no false one can take its rank.
const CERTAIN_LEVEL_FACTOR: f64 = 0.01;
/// The number of pairs from which the fraction that a filter allows is estimated.
const FILTER_SAMPLE_SIZE: usize = 1 << 14;
/// The screening p-value is approximate, so its threshold is the significance level times this factor.
const SCREENING_ALPHA_FACTOR: f64 = 10.;

/// Companions are ranked by their excess count minus this many standard errors.
const STANDARD_ERROR_PENALTY: f64 = 2.;

declare_options! {
    /// Options for [`Baskets::companions`](crate::Baskets::companions).
    #[common(commands(&[Command::Companions]))]
    pub struct CompanionOptions {
        /// Maximum number of companions per product
        #[option(value_name("K"))]
        pub top: usize = 5,
        /// List only the companions of this product
        #[option(value_name("ITEM"))]
        pub lhs: Vec<String>,
        /// Complete a short list with the rules of the product's category in this attribute
        #[option(value_name("COL"))]
        pub fallback: Vec<String>,
        /// Write one row per product, with its companions in one cell
        #[option(heading("Output"))]
        pub joined: bool,
    }
}

/// One entry in a product's list of companions.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Companion {
    /// The item id of the product.
    pub product: Item,
    /// Rank within the product's list, starting at 1.
    pub rank: u32,
    /// Index into [`Companions::rules`]: 0 for the product's rules, otherwise the 1-based index of the
    /// fallback attribute.
    pub source_index: usize,
    rule_index: usize,
}

/// The companions of all products.
#[derive(Debug, Serialize, Deserialize)]
pub struct Companions {
    /// The companions, ordered by product and then by rank.
    pub entries: Vec<Companion>,
    /// The product-level rules, then the category-level rules of each fallback attribute. Not all are
    /// referenced by `entries`.
    pub rules: Arc<[Rules]>,
}

impl Companions {
    /// Returns the companions of the products with `names`, or of all if there are none.
    pub fn select_products(&self, items: &Items, names: &[String]) -> Result<Self> {
        let products = names.iter().map(|name| items.find(name)).collect::<Result<Vec<_>>>()?;
        let entries =
            self.entries.iter().filter(|entry| names.is_empty() || products.contains(&entry.product));
        Ok(Self { entries: entries.copied().collect(), rules: self.rules.clone() })
    }

    /// Returns the rule whose consequent is `companion`.
    pub fn get_rule(&self, companion: &Companion) -> Rule<'_> {
        self.rules[companion.source_index].get(companion.rule_index)
    }
}

impl Baskets {
    /// Computes the top companions of each product. Of `filters`, only `across`, `within`, `no_variants`,
    /// `min_customers` and `keep_non_products` apply.
    pub fn companions(&self, options: &CompanionOptions, filters: &RuleOptions) -> Result<Companions> {
        crate::itemsets::validate_top(options.top)?;
        let fallback_options = RuleOptions {
            min_customers: filters.min_customers,
            keep_non_products: filters.keep_non_products,
            ..RuleOptions::new(MinSupport::Count(1))
        }
        .without_non_products();
        let product_options = RuleOptions {
            across: filters.across.clone(),
            within: filters.within.clone(),
            no_variants: filters.no_variants,
            ..fallback_options.clone()
        };
        let (items, miner) = (self.items(), Miner::new(self, &product_options)?);
        let products = Vec::from_iter(0..items.product_count() as Item);
        let mut rules = vec![miner.find_top_companions(&products, options.top)?];
        // For each rule source, the antecedent (the product or its category) to look up for each product.
        let mut antecedents = vec![products.clone()];
        for attribute_name in &options.fallback {
            let attribute_index = items.find_attribute(attribute_name)?;
            let attribute = &items.attributes[attribute_index];
            let baskets = self.with_categories(&Vec::from_iter(
                (0..attribute.names.len() as u32).map(|code| (attribute_index, code)),
            ))?;
            let category_items = (attribute.names.iter().zip(items.len() as Item..))
                .filter(|category| category.0 != MISSING_LABEL)
                .map(|category| category.1);
            rules.push(
                Miner::new(&baskets, &fallback_options)?
                    .find_top_companions(&Vec::from_iter(category_items), options.top.saturating_mul(4))?,
            );
            antecedents.push(attribute.codes.iter().map(|code| items.len() as Item + code).collect());
        }
        let (mut entries, mut selected_items) = (Vec::new(), Vec::new());
        for &product in &products {
            selected_items.clear();
            for (source_index, (rules, antecedents)) in rules.iter().zip(&antecedents).enumerate() {
                let antecedent = antecedents[product as usize];
                let start = rules.records.partition_point(|record| record.lhs < antecedent);
                for (rule_index, record) in
                    rules.records.iter().enumerate().skip(start).take_while(|rule| rule.1.lhs == antecedent)
                {
                    if selected_items.len() < options.top
                        && !selected_items.contains(&record.rhs)
                        && miner.filter.allows_pair(items, product, record.rhs)
                    {
                        selected_items.push(record.rhs);
                        entries.push(Companion {
                            product,
                            rank: selected_items.len() as u32,
                            source_index,
                            rule_index,
                        });
                    }
                }
            }
        }
        let rules = rules.into_iter().map(|rules| rules.with_overall_base_rates(self)).collect();
        Companions { entries, rules }.select_products(items, &options.lhs)
    }
}

/// The significance levels from `max_level` down to `MIN_LEVEL`.
fn iter_levels(max_level: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(max_level), |level| Some(level * LEVEL_STEP))
        .take_while(|&level| level > MIN_LEVEL)
}

/// Returns the highest level at which the expected false companions are at most `FALSE_DISCOVERY_RATE` of those
/// listed. `p_values` has those of each antecedent's candidates, of which `top` are listed.
fn select_level(null_pairs: &NullPairs, p_values: &[Vec<f64>], top: usize, max_level: f64) -> f64 {
    let controls_rate = |&level: &f64| {
        let count_listed = |p_values: &[f64], level: f64| {
            p_values.iter().filter(|&&p_value| p_value <= level).count().min(top)
        };
        let false_counts = null_pairs.count_false_discoveries(level).into_iter().zip(p_values);
        let false_count: f64 = false_counts
            .map(|(count, p_values)| {
                count.min((top - count_listed(p_values, CERTAIN_LEVEL_FACTOR * level)) as f64)
            })
            .sum();
        let listed_count: usize = p_values.iter().map(|p_values| count_listed(p_values, level)).sum();
        false_count <= FALSE_DISCOVERY_RATE * listed_count.max(1) as f64
    };
    iter_levels(max_level).find(controls_rate).unwrap_or(0.)
}

/// A pair in the best-first search for one antecedent's companions.
#[derive(Clone, Copy)]
struct Candidate {
    /// Until `is_adjusted`, `score` is an upper bound and `null_mean` a lower bound.
    score: f64,
    rhs: Item,
    count: f64,
    design_effect: f64,
    null_mean: f64,
    is_adjusted: bool,
}

impl Candidate {
    /// The binomial tail of the count, among `lhs_count` baskets.
    fn compute_p_value(&self, lhs_count: f64) -> f64 {
        beta_reg(
            self.count / self.design_effect,
            (lhs_count - self.count) / self.design_effect + 1.,
            (self.null_mean / lhs_count).clamp(0., 1.),
        )
    }

    /// Whether the count is a standard deviation above `null_mean`, and a lower bound of its tail (Ash, "Information
    /// Theory", 1965) is below `threshold`.
    fn may_be_significant(&self, lhs_count: f64, threshold: f64) -> bool {
        let Self { count, design_effect, null_mean, .. } = *self;
        let (residual, absence_rate) = (count - null_mean, 1. - null_mean / lhs_count);
        residual > (null_mean * design_effect * absence_rate).sqrt() && {
            let max_divergence =
                count * (count / null_mean).ln() - residual * (1. - count / lhs_count) / absence_rate;
            (-max_divergence / design_effect).exp() < threshold * (8. * count / design_effect).sqrt()
        }
    }
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score).then(other.rhs.cmp(&self.rhs))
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

impl Miner<'_> {
    /// Estimates the fraction of the pairs from `lhs` to a product that the filter allows.
    fn estimate_allowed_fraction(&self, lhs: &[Item]) -> f64 {
        let (items, mut state) = (self.baskets.items(), 0);
        let mut draw_index = |len: usize| (next_split_mix64(&mut state) % len as u64) as usize;
        let samples = (0..FILTER_SAMPLE_SIZE).take_while(|_| !lhs.is_empty());
        let is_allowed = |_: &usize| {
            self.filter.allows_pair(
                items,
                lhs[draw_index(lhs.len())],
                draw_index(items.product_count()) as Item,
            )
        };
        (samples.filter(is_allowed).count() + 1) as f64 / (FILTER_SAMPLE_SIZE + 1) as f64
    }

    /// Returns the pairs of `cooccurrences` that can be among its `top` companions at any level up to `max_level`,
    /// by descending score.
    fn select_candidates(
        &self,
        rules: &Rules,
        cooccurrences: &CooccurrenceRow,
        top: usize,
        max_level: f64,
        min_customers: u32,
    ) -> Vec<RuleRecord> {
        let baskets = self.baskets;
        let lhs_count = f64::from(baskets.item_counts()[cooccurrences.item as usize]);
        let eligible_pairs = cooccurrences.iter().filter(|&(rhs, pair_stats)| {
            pair_stats.customer_count >= min_customers && (rhs as usize) < baskets.items().product_count()
        });
        let mut threshold = SCREENING_ALPHA_FACTOR * max_level;
        let candidates = eligible_pairs.map(|(rhs, pair_stats)| {
            let (count, design_effect) = (cooccurrences.get_tested_count(rhs), pair_stats.design_effect());
            let score = count - STANDARD_ERROR_PENALTY * (count * design_effect).sqrt();
            let null_mean = cooccurrences.compute_stratified_count(rhs);
            Candidate { score, rhs, count, design_effect, null_mean, is_adjusted: false }
        });
        // Confounders only raise a null mean, so most pairs are rejected before their costly factors are computed.
        let mut queue = BinaryHeap::from_iter(
            candidates.filter(|candidate| candidate.may_be_significant(lhs_count, threshold)),
        );
        // A pair is not needed if enough pairs have both a higher score and a lower p-value.
        let (mut lowest_p_values, capacity, mut records) =
            (Vec::<f64>::new(), top.saturating_add(3), Vec::new());
        while threshold >= MIN_LEVEL
            && let Some(candidate @ Candidate { score, rhs, null_mean, .. }) = queue.pop()
        {
            if !candidate.may_be_significant(lhs_count, threshold) {
                continue;
            }
            if !candidate.is_adjusted {
                let expected = cooccurrences.adjust_expected_count(rhs, null_mean);
                queue.push(Candidate {
                    score: score - expected,
                    null_mean: null_mean.max(expected),
                    is_adjusted: true,
                    ..candidate
                });
            } else if let Some(record) =
                self.build_pair_rule(rules, cooccurrences.item, rhs, cooccurrences.get(rhs).count)
                && let p_value = candidate.compute_p_value(lhs_count)
                && p_value < threshold
            {
                records.push(record);
                lowest_p_values.insert(lowest_p_values.partition_point(|&other| other < p_value), p_value);
                threshold = lowest_p_values.get(capacity - 1).copied().unwrap_or(threshold);
            }
        }
        records
    }

    /// Finds the highest-scoring rules from each item in `lhs` to a product, at the significance level that
    /// controls the false discovery rate among the `top` of each.
    fn find_top_companions(&self, lhs: &[Item], top: usize) -> Result<Rules> {
        let (baskets, min_customers) =
            (self.baskets, self.significance_filter().min_customers.max(MIN_CUSTOMERS));
        let lhs = Vec::from_iter(
            lhs.iter().copied().filter(|&item| baskets.item_counts()[item as usize] >= min_customers),
        );
        let mut test =
            StratifiedTest::new(baskets, FALSE_DISCOVERY_RATE, Correction::Prespecified(1), Direction::Up);
        let null_pairs = NullPairs::new(&test.strata, &lhs, self.estimate_allowed_fraction(&lhs));
        // No higher level could control the rate even if every list were full.
        let max_false_count =
            FALSE_DISCOVERY_RATE * lhs.len() as f64 * top.min(baskets.items().product_count()) as f64;
        let is_feasible =
            |&level: &f64| null_pairs.count_false_discoveries(level).iter().sum::<f64>() <= max_false_count;
        test.alpha = iter_levels(FALSE_DISCOVERY_RATE)
            .step_by(3)
            .find(is_feasible)
            .map_or(0., |level| (2. * level).min(FALSE_DISCOVERY_RATE));

        let mut rules = Rules::from_single_items(baskets)?;
        let candidates = test.map_rows(&lhs, |cooccurrences| {
            cooccurrences.scan_baskets(min_customers);
            self.select_candidates(&rules, cooccurrences, top, test.alpha, min_customers)
        })?;
        rules.records = candidates.concat();
        test.compute_complete_case_measures(&mut rules, false)?;
        test.filter_rules(
            &mut rules,
            SignificanceFilter { require_significance: true, min_customers },
            None,
        )?;
        let mut p_values = vec![Vec::new(); lhs.len()];
        rules.iter().for_each(|rule| {
            p_values[lhs.partition_point(|&item| item < rule.lhs()[0])].push(rule.get(Measure::PValue))
        });
        let level = select_level(&null_pairs, &p_values, top, test.alpha);
        rules.retain(|rule| rule.get(Measure::PValue) <= level)?;
        rules.provenance.discovery_level = Some(level);
        rules.add_values(baskets).map(|()| rules)
    }
}
