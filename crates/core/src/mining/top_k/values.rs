//! Top-k rules by value or excess value, by branch and bound.
//!
//! Neither exceeds the value of the rule's itemset. So itemsets are found above a falling minimum value, and their rules
//! are evaluated, most valuable first, only while they could beat the k-th.

use foldhash::HashSet;

use crate::mining::anchored_search::{AnchoredSearch, ThresholdSchedule};
use crate::mining::miner::Miner;
use crate::rules::{Provenance, Rule, Rules};
use crate::{Item, Measure, Result, Sort};

/// The number of itemsets that are evaluated at a time doubles within this range.
const BATCH_SIZES: [usize; 2] = [256, 1 << 15];
/// A rule's value and its itemset's are summed in different orders.
const ROUNDING_MARGIN: f64 = 1e-9;

/// The best rules so far.
struct Ranking<'a, 'b> {
    miner: &'a Miner<'b>,
    top: usize,
    rules: Rules,
    evaluated_sets: HashSet<Box<[Item]>>,
}

impl Ranking<'_, '_> {
    /// Returns the score that an itemset's value must reach, or 0 if any positive value might do.
    fn compute_cutoff(&self) -> f64 {
        match self.miner.options.sort() {
            Sort::By(measure) if self.rules.len() == self.top => {
                (self.rules.get(self.top - 1).get(measure) * (1. - ROUNDING_MARGIN)).max(0.)
            }
            _ => 0.,
        }
    }

    /// Lists the rules over `items` that no filter on items excludes.
    fn list_sides(&self, items: &[Item]) -> impl Iterator<Item = [Vec<Item>; 2]> {
        let (filter, names) = (&self.miner.filter, self.miner.baskets.items());
        let select_items = |mask: u32| {
            Vec::from_iter(
                (0..items.len()).filter(|position| mask >> position & 1 == 1).map(|position| items[position]),
            )
        };
        (1u32..(1 << items.len()) - 1)
            .filter(|rhs_mask| rhs_mask.count_ones() as usize <= filter.max_rhs)
            .map(move |rhs_mask| [!rhs_mask, rhs_mask].map(select_items))
            .filter(|[lhs, rhs]| {
                let allows_item = |&item: &Item| {
                    filter.allows_rhs(item) && lhs.iter().all(|&other| filter.allows_pair(names, other, item))
                };
                filter.allows_lhs(lhs) && rhs.iter().all(allows_item)
            })
    }

    fn evaluate_sets(&mut self, sets: &[Box<[Item]>]) -> Result<()> {
        let new_sides = sets.iter().flat_map(|items| self.list_sides(items));
        let sides = Vec::from_iter(self.rules.iter().map(Rule::to_sides).chain(new_sides));
        let mut rules = self.miner.build_rules(&sides, self.rules.provenance.clone())?;
        let get_entry = |set_index: u32| rules.index.get(rules.index.compute_key(rules.itemset(set_index)));
        let records = rules.records.iter().copied().filter(|record| {
            self.miner.filter.accepts_rule(&rules, record.count, get_entry(record.lhs), get_entry(record.rhs))
        });
        rules.records = records.collect();
        self.rules = self.miner.filter_and_rank(rules)?;
        Ok(())
    }

    /// Evaluates those of `candidates` whose bound reaches the cutoff. Returns `false` if that exceeds the budget.
    fn add_candidates(&mut self, mut candidates: Vec<(f64, Box<[Item]>)>) -> Result<bool> {
        candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        let (mut candidates, mut batch_size) = (candidates.into_iter(), BATCH_SIZES[0].max(self.top));
        loop {
            let cutoff = self.compute_cutoff();
            let batch = Vec::from_iter(
                (candidates.by_ref().map_while(|(bound, items)| (bound >= cutoff).then_some(items)))
                    .filter(|items| self.evaluated_sets.insert(items.clone()))
                    .take(batch_size),
            );
            if batch.is_empty() || self.evaluated_sets.len() > self.miner.compute_itemset_limit() {
                return Ok(batch.is_empty());
            }
            self.evaluate_sets(&batch)?;
            batch_size = batch_size.max(BATCH_SIZES[1].min(2 * batch_size));
        }
    }

    /// Adds the rules of each itemset with a positive value that could rank. Returns `false` if that exceeds the budget.
    fn add_positive_sets(&mut self, search: &AnchoredSearch, is_available: &[bool]) -> Result<bool> {
        let anchor_scores = search.compute_anchor_scores();
        let Some(mut schedule) = ThresholdSchedule::new(&anchor_scores, search.size, self.top) else {
            return Ok(true);
        };
        if self.compute_cutoff() > 0. {
            schedule.threshold = self.compute_cutoff();
        }
        while schedule.has_range() {
            let Some(result) = search.find_itemsets(schedule.threshold, &anchor_scores, is_available)? else {
                schedule.raise_threshold();
                continue;
            };
            if !self.add_candidates(result.itemsets)? {
                break;
            }
            if result.max_omitted_score <= self.compute_cutoff() {
                return Ok(true);
            }
            schedule.lower_threshold(
                (schedule.threshold / 3.).min(result.max_omitted_score).max(self.compute_cutoff()),
            );
        }
        Ok(false)
    }

    /// Adds the rules of all itemsets with a negative value, whose excess value is positive if their excess is negative.
    fn add_negative_sets(&mut self, search: &AnchoredSearch, is_available: &[bool]) -> Result<bool> {
        let negated_values = Vec::from_iter(search.values.into_iter().flatten().map(|value| -value));
        let search = AnchoredSearch { values: Some(&negated_values), ..*search };
        match search.find_itemsets(f64::MIN_POSITIVE, &search.compute_anchor_scores(), is_available)? {
            Some(result) => self
                .add_candidates(result.itemsets.into_iter().map(|entry| (f64::INFINITY, entry.1)).collect()),
            None => Ok(false),
        }
    }
}

impl Miner<'_> {
    pub(super) fn rank_by_lowering_value(
        &self,
        top: usize,
        explicit_min_count: Option<u32>,
    ) -> Result<Rules> {
        let (baskets, filter, values) =
            (self.baskets, &self.filter, self.baskets.values().unwrap_or_default());
        let min_count = explicit_min_count.unwrap_or(self.min_allowed_count());
        let provenance = Provenance { min_count, direction: filter.direction, ..Provenance::default() };
        let rules = self.filter_and_rank_sides(&[], provenance)?;
        let mut ranking = Ranking { miner: self, top, rules, evaluated_sets: HashSet::default() };
        let required_items = filter.get_anchor_items();
        let mut is_row_included = vec![required_items.is_empty(); baskets.rows().len()];
        for &row in required_items.iter().flat_map(|&item| baskets.tid_list(item)) {
            is_row_included[row as usize] = true;
        }
        let has_negative_scores =
            self.options.sort() == Sort::By(Measure::ExcessValue) && values.iter().any(|&value| value < 0.);
        let (is_available, mut is_complete) = (vec![true; baskets.items().len()], true);
        for size in filter.lengths.clone() {
            let search = AnchoredSearch {
                baskets,
                values: Some(values),
                is_row_included: Some(&is_row_included),
                size,
                min_count,
                max_nodes: self.budget.max_itemsets,
                allows_pair: &|item, other_item| filter.allows_together(baskets.items(), item, other_item),
            };
            is_complete = is_complete
                && ranking.add_positive_sets(&search, &is_available)?
                && (!has_negative_scores || ranking.add_negative_sets(&search, &is_available)?);
        }
        if is_complete && (ranking.compute_cutoff() > 0. || values.iter().all(|&value| value > 0.)) {
            return Ok(ranking.rules);
        }
        // Either the budget is spent, or itemsets without a positive value can rank.
        let rules = match explicit_min_count {
            None if is_complete => self.rank_within_budget(min_count)?,
            _ => self.rank_above_fixed_support(explicit_min_count)?,
        };
        if rules.provenance.is_min_count_raised {
            self.merge_infrequent_rules(rules, &ranking.rules)
        } else {
            Ok(rules)
        }
    }
}
