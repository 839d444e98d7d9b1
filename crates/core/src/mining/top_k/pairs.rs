//! Top-k selection over all item pairs, for sort orders that support bounds weakly or not at all.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::mining::miner::Miner;
use crate::rules::{RuleRecord, Rules};
use crate::{Item, Measure, Result, Sort};

/// Maximum number of pairs retained beyond `capacity` because they tie with the cutoff score.
const MAX_TIES: usize = 1 << 18;

impl Miner<'_> {
    /// Whether the data has so many frequent, dense items that any search would count a very large number of
    /// pairs.
    pub(super) fn is_wide_and_dense(&self) -> bool {
        let (rows, min_count) = (self.baskets.rows(), self.min_allowed_count());
        let item_count = self.baskets.item_counts().iter().filter(|&&count| count >= min_count).count();
        item_count > self.budget.wide_item_counts[usize::from(*self.filter.lengths.end() > 2)]
            && rows.len() * item_count <= 32 * rows.values().len()
            && self.baskets.weights().is_none()
    }

    /// Whether the top pairs can be screened with bitmaps. This requires no filter but pruning, since a
    /// filter could reject any number of candidates.
    pub(super) fn can_screen_bitmaps(&self) -> bool {
        let options = self.options;
        options.sort() == Sort::By(Measure::Excess)
            && self.is_wide_and_dense()
            && self.filter.is_prune_only()
            && !options.significant
            && options.min_customers.is_none()
            && self.stratified_test().has_one_stratum()
    }

    /// Ranks the `top` pairs by value, excess value or excess. Only the highest-scoring candidates are
    /// converted to rules.
    pub(super) fn rank_pairs(&self, top: usize, min_count: u32, should_use_bitmaps: bool) -> Result<Rules> {
        let mut capacity = top
            .saturating_mul(2)
            .saturating_add(if self.significance_filter().require_significance { 4000 } else { 16 });
        loop {
            let (rules, is_exhaustive) =
                self.select_top_candidates(capacity, min_count, should_use_bitmaps)?;
            if rules.len() == top || is_exhaustive {
                return Ok(rules);
            }
            capacity *= 8;
        }
    }

    /// Filters and ranks the `capacity` highest-scoring pairs. The flag is `true` if no pair was dropped by
    /// the score threshold.
    pub(super) fn select_top_candidates(
        &self,
        capacity: usize,
        min_count: u32,
        should_use_bitmaps: bool,
    ) -> Result<(Rules, bool)> {
        let mut rules = Rules::from_single_items(self.baskets)?;
        let shared_buffer =
            Mutex::new(TopKBuffer { capacity, score_threshold: f64::NEG_INFINITY, pairs: Vec::new() });
        match should_use_bitmaps {
            true => self.screen_bitmaps(min_count, &shared_buffer)?,
            false => self.screen_cooccurrences(&rules, min_count, &shared_buffer)?,
        }
        let mut buffer = lock_buffer(&shared_buffer);
        buffer.trim_to_capacity();
        let build_pair_rule = |&(_, RuleRecord { lhs, rhs, count }): &(f64, RuleRecord)| {
            self.build_pair_rule(&rules, lhs, rhs, count)
        };
        rules.records = buffer.pairs.iter().filter_map(build_pair_rule).collect();
        (rules.provenance.min_count, rules.provenance.direction) = (min_count, self.filter.direction);
        self.apply_complete_case_analysis(&mut rules)?;
        Ok((self.filter_and_rank(rules)?, buffer.score_threshold == f64::NEG_INFINITY))
    }

    fn screen_bitmaps(&self, min_count: u32, buffer: &Mutex<TopKBuffer>) -> Result<()> {
        let min_score = if self.options.should_prune() { 0. } else { f64::NEG_INFINITY };
        let get_score_threshold = || lock_buffer(buffer).score_threshold.max(min_score);
        self.stratified_test().screen_dense_pairs(min_count, get_score_threshold, |pairs| {
            let directed_pairs = pairs.into_iter().filter(|pair| pair.3 > min_score).flat_map(
                |(first_item, second_item, count, score)| {
                    [(first_item, second_item), (second_item, first_item)]
                        .map(|(lhs, rhs)| (score, RuleRecord { lhs, rhs, count }))
                },
            );
            let scored_pairs = Vec::from_iter(directed_pairs);
            lock_buffer(buffer).add_pairs(scored_pairs);
        })
    }

    fn screen_cooccurrences(&self, rules: &Rules, min_count: u32, buffer: &Mutex<TopKBuffer>) -> Result<()> {
        let (significance_filter, is_excess_sort, is_value_sort) = (
            self.significance_filter(),
            self.options.sort() != Sort::By(Measure::Value),
            self.is_sorted_by_value(),
        );
        let lhs = Vec::from_iter((0..self.baskets.items().len() as Item).filter(|&item| {
            self.filter.allows_lhs(&[item])
                && !self.baskets.items().is_next_visit_item(item)
                && self.baskets.item_counts()[item as usize] >= min_count
        }));
        let result = self.stratified_test().map_rows(&lhs, |cooccurrences| {
            cooccurrences.scan_baskets(min_count);
            let score_threshold = lock_buffer(buffer).score_threshold;
            let scored_pairs = cooccurrences.iter().filter_map(|(rhs, pair_stats)| {
                let pair_total = if is_value_sort { pair_stats.total_value } else { pair_stats.count.into() };
                // The excess is a fraction of `pair_total`, so a non-negative `pair_total` is an upper bound
                // on the score.
                let is_candidate = pair_stats.count >= min_count
                    && pair_stats.customer_count >= significance_filter.min_customers
                    && (pair_total >= score_threshold || pair_total < 0.);
                let record = is_candidate
                    .then(|| self.build_pair_rule(rules, cooccurrences.item, rhs, pair_stats.count))
                    .flatten()?;
                let excess_fraction = if is_excess_sort {
                    1. - cooccurrences.compute_expected_count(rhs) / f64::from(pair_stats.count)
                } else {
                    1.
                };
                Some((pair_total * excess_fraction, record)).filter(|pair| pair.0 >= score_threshold)
            });
            let scored_pairs = Vec::from_iter(scored_pairs);
            lock_buffer(buffer).add_pairs(scored_pairs);
        });
        result.map(drop)
    }
}

fn lock_buffer(buffer: &Mutex<TopKBuffer>) -> MutexGuard<'_, TopKBuffer> {
    buffer.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The `capacity` highest-scoring pairs so far, plus those that tie with the lowest of them.
struct TopKBuffer {
    capacity: usize,
    score_threshold: f64,
    pairs: Vec<(f64, RuleRecord)>,
}

impl TopKBuffer {
    fn add_pairs(&mut self, pairs: Vec<(f64, RuleRecord)>) {
        let should_trim = (self.pairs.len() + pairs.len()) / self.capacity > self.pairs.len() / self.capacity;
        self.pairs.extend(pairs);
        if should_trim {
            self.trim_to_capacity();
        }
    }

    fn trim_to_capacity(&mut self) {
        if self.pairs.len() > self.capacity {
            let cutoff_score =
                self.pairs.select_nth_unstable_by(self.capacity, |a, b| b.0.total_cmp(&a.0)).1.0;
            // Relative tolerance: the rules' measures are summed separately and may round differently.
            self.score_threshold = cutoff_score - 1e-9 * cutoff_score.abs();
            self.pairs.retain(|pair| pair.0 >= self.score_threshold);
        }
        let max_len = self.capacity.saturating_add(MAX_TIES);
        if self.pairs.len() / 2 > max_len {
            // Ties are broken by item name, which is the order of the item ids.
            let get_tie_key = |pair: &(f64, RuleRecord)| (pair.1.lhs, pair.1.rhs);
            self.pairs.select_nth_unstable_by(max_len, |a, b| {
                b.0.total_cmp(&a.0).then(get_tie_key(a).cmp(&get_tie_key(b)))
            });
            self.pairs.truncate(max_len);
        }
    }
}
