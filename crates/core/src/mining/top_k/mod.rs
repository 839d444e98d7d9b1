//! Top-k rule mining. The planner picks a bound for the sort order, and the strategy that exploits it.

mod consequents;
mod pairs;
mod support;
#[cfg(test)]
mod tests;
mod values;

use std::fmt;

use super::miner::Miner;
use crate::{Direction, Measure, Result, Rules, Sort};

/// The bound from one item's lines weakens with the length of a rule, and is of no use past this.
const MAX_LENGTH_FOR_VALUE_BOUND: usize = 6;

/// What limits the score of a rule that has not been evaluated.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Bound {
    /// The count, which bounds the support, the leverage and the excess.
    Count,
    /// The value of the rule's itemset, which bounds the excess value.
    Value,
}

/// How the candidates are found.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Strategy {
    /// Score every pair from the bitmaps of a wide table.
    PairBitmaps,
    /// Score every pair in one pass over each item's baskets.
    PairScan,
    /// Find the top pairs, the last of which gives the minimum count of longer rules.
    PairsThenSupport,
    /// Lower the minimum count until the bound falls below the k-th score.
    LowerSupport,
    /// Lower the minimum value likewise.
    LowerValue,
    /// Rank all rules above the minimum count.
    FixedSupport,
}

/// The plan of a top-k search.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    top: usize,
    sort: Sort,
    bound: Option<Bound>,
    strategy: Strategy,
    /// The minimum count that the user set.
    explicit_min_count: Option<u32>,
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let bound = match self.bound {
            Some(Bound::Count) => "bounded by count",
            Some(Bound::Value) => "bounded by value",
            None => "with no bound",
        };
        let strategy = match self.strategy {
            Strategy::PairBitmaps => "score all pairs from bitmaps",
            Strategy::PairScan => "score all pairs in one scan",
            Strategy::PairsThenSupport => "find the top pairs, then the longer rules that could beat them",
            Strategy::LowerSupport => "lower the minimum count until no rarer rule can rank",
            Strategy::LowerValue => "lower the minimum value until no cheaper itemset can rank",
            Strategy::FixedSupport => "rank all rules above a minimum count",
        };
        write!(formatter, "top {} by {}, {bound}: {strategy}", self.top, self.sort)
    }
}

impl Miner<'_> {
    fn select_bound(&self) -> Option<Bound> {
        let is_upward = self.filter.direction == Direction::Up;
        let uses_raw_counts = !self.baskets.design().needs_complete_case_analysis();
        match self.options.sort() {
            Sort::By(Measure::Count) => Some(Bound::Count),
            Sort::By(Measure::Support) if uses_raw_counts => Some(Bound::Count),
            Sort::By(Measure::Leverage) if uses_raw_counts && is_upward => Some(Bound::Count),
            Sort::By(Measure::Excess) if is_upward => Some(Bound::Count),
            Sort::By(Measure::Value | Measure::ExcessValue) if uses_raw_counts && is_upward => {
                Some(Bound::Value)
            }
            _ => None,
        }
    }

    /// Whether a search that is too large may return pairs alone, as the shortlist may if no length was set.
    fn allows_pairs_only(&self) -> bool {
        let options = self.options;
        options.is_shortlist()
            && options.sort() == Sort::By(Measure::Excess)
            && options.min_length.or(options.max_length).is_none()
    }

    pub(super) fn plan_top_k(&self, top: usize, explicit_min_count: Option<u32>) -> Plan {
        let (bound, max_length) = (self.select_bound(), *self.filter.lengths.end());
        // In next-visit data the excess is a small part of the count, which so bounds it weakly.
        let is_count_bound_weak = self.baskets.items().is_sequential()
            && self.options.sort() == Sort::By(Measure::Excess)
            && !self.baskets.design().needs_complete_case_analysis();
        let strategy = match (bound, max_length) {
            (_, 2) if self.can_screen_bitmaps() => Strategy::PairBitmaps,
            (Some(Bound::Value), 2) => Strategy::PairScan,
            (Some(Bound::Value), ..=MAX_LENGTH_FOR_VALUE_BOUND) => Strategy::LowerValue,
            (Some(Bound::Count), 2) if is_count_bound_weak => Strategy::PairScan,
            (Some(Bound::Count), _)
                if self.allows_pairs_only() && (is_count_bound_weak || self.is_wide_and_dense()) =>
            {
                Strategy::PairsThenSupport
            }
            (Some(Bound::Count), _) => Strategy::LowerSupport,
            _ => Strategy::FixedSupport,
        };
        Plan { top, sort: self.options.sort(), bound, strategy, explicit_min_count }
    }

    /// Mines the top rules by `plan`, with their statistics.
    pub(super) fn execute_plan(&self, plan: Plan) -> Result<Rules> {
        let Plan { top, explicit_min_count, .. } = plan;
        let min_count = explicit_min_count.unwrap_or(self.min_allowed_count());
        let mut rules = match plan.strategy {
            Strategy::PairBitmaps => self.rank_pairs(top, min_count, true)?,
            Strategy::PairScan => self.rank_pairs(top, min_count, false)?,
            Strategy::PairsThenSupport => self.rank_above_top_pairs(top)?,
            Strategy::LowerSupport => self.rank_by_lowering_support(top, explicit_min_count)?,
            Strategy::LowerValue => self.rank_by_lowering_value(top, explicit_min_count)?,
            Strategy::FixedSupport => self.rank_above_fixed_support(explicit_min_count)?,
        };
        rules.provenance.plan = Some(plan.to_string());
        self.add_statistics(&mut rules).map(|()| rules)
    }
}
