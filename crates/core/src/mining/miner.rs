//! The rule mining pipeline: search, rule generation, filtering, ranking and statistics.

use std::sync::OnceLock;

use super::Filter;
use super::budget::Budget;
use super::rule_generation::generate_rules;
use crate::rules::{Provenance, RuleOptions, Rules};
use crate::search::{Hypercubes, Search};
use crate::significance::{Correction, MIN_CUSTOMERS, SignificanceFilter, StratifiedTest};
use crate::{Baskets, DEFAULT_MAX_RESULTS, Direction, Error, Item, Measure, Result, Sort};

/// Minimum count of a rule in a table's shortlist (the default top-k rules), so that no rule identifies an
/// individual.
const MIN_CASES: u32 = 5;
/// Maximum antecedent length for which all subsets are counted when `improvement` is not requested.
const MAX_LHS_LENGTH_FOR_SUBSETS: usize = 10;

pub(super) struct Miner<'a> {
    pub baskets: &'a Baskets,
    pub options: &'a RuleOptions,
    pub filter: Filter,
    /// The direction of the significance test.
    pub test_direction: Direction,
    pub budget: Budget,
    test: OnceLock<StratifiedTest<'a>>,
}

impl Baskets {
    /// Mines association rules.
    ///
    /// ```
    /// use basketry::{Baskets, Measure, RuleOptions};
    ///
    /// let baskets = Baskets::from_lists([vec!["tea", "milk"], vec!["tea", "milk"], vec!["tea"], vec!["jam"]])?;
    /// let options = RuleOptions { min_confidence: Some("0.8".parse()?), ..RuleOptions::new("2".parse()?) };
    /// let rules = baskets.rules(&options)?;
    /// assert_eq!(rules.get(0).to_string(), "milk → tea");
    /// assert_eq!(rules.get(0).get(Measure::Lift), 4. / 3.);
    /// # Ok::<(), basketry::Error>(())
    /// ```
    pub fn rules(&self, options: &RuleOptions) -> Result<Rules> {
        let miner = Miner::new(self, options)?;
        let min_count = options
            .min_support
            .map(|support| support.to_min_count(self.total()))
            .transpose()?
            .map(|min_count| min_count.max(miner.min_allowed_count()));
        match options.top() {
            Some(top) => miner.execute_plan(miner.plan_top_k(top, min_count)),
            None => miner.rank_and_annotate(miner.mine_with_min_count(min_count.unwrap_or(1))?),
        }
    }

    /// Counts the rules, without storing them where the options allow it.
    pub fn count_rules(&self, options: &RuleOptions) -> Result<u128> {
        let miner = Miner::new(self, options)?;
        let Some(support) = options.min_support.filter(|_| {
            miner.significance_filter() == SignificanceFilter::default()
                && !self.design().needs_complete_case_analysis()
        }) else {
            return Ok(self.rules(options)?.len() as u128);
        };
        let min_count = support.to_min_count(self.total())?;
        let mut count = 0;
        if miner.filter.accepts_all() {
            count =
                miner.build_rule_search(min_count, u128::MAX).count_results()?.ok_or_else(Error::overflow)?;
        } else {
            generate_rules(self, &miner.mine_hypercubes(min_count)?, &miner.filter, |rules| {
                count += rules.records.drain(..).len() as u128;
                Ok(())
            })?;
        }
        Ok(options.top.map_or(count, |top| count.min(top as u128)))
    }
}

impl<'a> Miner<'a> {
    pub fn new(baskets: &'a Baskets, options: &'a RuleOptions) -> Result<Self> {
        Self::with_budget(baskets, options, Budget::DEFAULT)
    }

    pub fn with_budget(baskets: &'a Baskets, options: &'a RuleOptions, budget: Budget) -> Result<Self> {
        options.validate()?;
        options.validate_features(baskets.features())?;
        let filter = Filter::new(baskets.items(), baskets.design(), options)?;
        Ok(Self { baskets, options, test_direction: filter.direction, filter, budget, test: OnceLock::new() })
    }

    /// The filter on significance and customer count, which needs the rules' statistics.
    pub fn significance_filter(&self) -> SignificanceFilter {
        let min_customers =
            self.options.min_customers.map_or(0, |count| count.try_into().unwrap_or(u32::MAX));
        let needs_customer_minimum = self.options.is_shortlist() && self.baskets.features().has_customers;
        SignificanceFilter {
            require_significance: self.options.significant,
            min_customers: min_customers.max(if needs_customer_minimum { MIN_CUSTOMERS } else { 0 }),
        }
    }

    /// The minimum count of any reported rule, regardless of `min_support`.
    pub fn min_allowed_count(&self) -> u32 {
        let shortlist_min_count = if self.baskets.features().is_table { MIN_CASES } else { MIN_CUSTOMERS };
        self.significance_filter().min_customers.max(if self.options.is_shortlist() {
            shortlist_min_count
        } else {
            1
        })
    }

    /// Builds the search for the frequent itemsets from which rules are generated.
    pub fn build_itemset_search(&self, min_count: u32, limit: u128) -> Search<'a> {
        let mut search = Search::new(self.baskets, min_count, 1..=*self.filter.lengths.end());
        search.limit = limit;
        let anchors = self.filter.get_anchor_items();
        if !anchors.is_empty() {
            search.restrict_to_anchors(anchors);
        }
        search
    }

    /// Builds a search that counts all rules before filtering.
    fn build_rule_search(&self, min_count: u32, limit: u128) -> Search<'a> {
        let mut search = self.build_itemset_search(min_count, limit);
        search.counter.lengths = self.filter.lengths.clone();
        search.counter.max_rhs = Some(self.filter.max_rhs);
        search
    }

    /// Mines and stores all frequent itemsets, even if the filters leave few rules.
    pub fn mine_hypercubes(&self, min_count: u32) -> Result<Hypercubes> {
        let search =
            self.build_itemset_search(min_count, self.options.max_results.max(DEFAULT_MAX_RESULTS).into());
        search.collect_hypercubes()?.ok_or_else(|| {
            self.build_rule_search(min_count, search.limit)
                .build_limit_error("frequent itemsets for rule generation")
        })
    }

    /// Mines the rules with a count of at least `min_count` that pass the filter.
    pub fn mine_with_min_count(&self, min_count: u32) -> Result<Rules> {
        self.generate_rules(&self.mine_hypercubes(min_count)?, min_count)
    }

    pub fn generate_rules(&self, hypercubes: &Hypercubes, min_count: u32) -> Result<Rules> {
        let options = self.options;
        let truncate_limit = options.top().filter(|_| !self.needs_baskets_to_rank());
        // If a later stage may drop rules, the intermediate limit is at least `DEFAULT_MAX_RESULTS`.
        let has_later_filter = options.top().is_some()
            || self.significance_filter() != SignificanceFilter::default()
            || self.baskets.design().needs_complete_case_analysis();
        let limit =
            if has_later_filter { options.max_results.max(DEFAULT_MAX_RESULTS) } else { options.max_results };
        let build_counting_search = || self.build_rule_search(min_count, limit.into());
        let may_exceed_limit = hypercubes.itemset_count() as u64 * 20 > limit || options.max_rhs > 1;
        if may_exceed_limit
            && truncate_limit.is_none()
            && self.filter.accepts_all()
            && build_counting_search().count_results()?.is_none()
        {
            return Err(build_counting_search().build_limit_error("rules"));
        }
        let mut rules =
            generate_rules(self.baskets, hypercubes, &self.filter, |rules| match truncate_limit {
                Some(top) if rules.len() / 4 > top.max(1 << 16) => rules.sort(options.sort(), Some(top)),
                _ if rules.len() as u64 > limit => Err(build_counting_search().build_limit_error("rules")),
                _ => Ok(()),
            })?;
        rules.provenance.min_count = min_count;
        self.apply_complete_case_analysis(&mut rules).map(|()| rules)
    }

    /// With missing values or survey weights, recomputes each rule's measures over its complete cases and
    /// applies the thresholds.
    pub fn apply_complete_case_analysis(&self, rules: &mut Rules) -> Result<()> {
        if !self.baskets.design().needs_complete_case_analysis() {
            return Ok(());
        }
        self.stratified_test().compute_complete_case_measures(
            rules,
            self.options.should_prune() || self.options.uses_measure(Measure::Improvement),
        )?;
        rules.retain(|rule| self.filter.accepts_complete_case_rule(rule))
    }

    /// Rebuilds rules from `sides`, which may come from several searches, then filters and ranks them.
    pub fn filter_and_rank_sides(&self, sides: &[[Vec<Item>; 2]], provenance: Provenance) -> Result<Rules> {
        self.filter_and_rank(self.build_rules(sides, provenance)?)
    }

    /// Counts the rules with `sides` in the baskets.
    pub fn build_rules(&self, sides: &[[Vec<Item>; 2]], provenance: Provenance) -> Result<Rules> {
        let (baskets, needs_subsets) = (
            self.baskets,
            self.options.uses_measure(Measure::Improvement)
                || sides.iter().all(|[lhs, _]| lhs.len() <= MAX_LHS_LENGTH_FOR_SUBSETS),
        );
        let mut rules =
            Rules::from_counts(baskets.items().clone(), baskets.total(), sides, needs_subsets, |set| {
                baskets.count_support(set)
            })?;
        rules.provenance = provenance;
        self.apply_complete_case_analysis(&mut rules).map(|()| rules)
    }

    pub fn is_sorted_by_value(&self) -> bool {
        matches!(self.options.sort(), Sort::By(Measure::Value | Measure::ExcessValue))
    }

    pub fn needs_baskets_to_rank(&self) -> bool {
        self.significance_filter() != SignificanceFilter::default()
            || self.options.sort_statistics_level().is_some()
            || self.is_sorted_by_value()
            || self.baskets.design().needs_complete_case_analysis()
    }

    pub fn stratified_test(&self) -> &StratifiedTest<'a> {
        self.test.get_or_init(|| {
            let correction = Correction::from_search(self.baskets.items(), &self.filter);
            StratifiedTest::new(self.baskets, self.options.alpha, correction, self.test_direction)
        })
    }

    /// Filters, sorts and truncates `rules`, then adds statistics and values to the remaining ones.
    pub fn rank_and_annotate(&self, rules: Rules) -> Result<Rules> {
        let mut rules = self.filter_and_rank(rules)?;
        self.add_statistics(&mut rules)?;
        Ok(rules)
    }

    /// Computes the statistics that the sort order and the significance filter need, and returns the first
    /// `top` rules that pass.
    pub fn filter_and_rank(&self, mut rules: Rules) -> Result<Rules> {
        let (options, top, significance_filter) =
            (self.options, self.options.top(), self.significance_filter());
        // If the rules can be sorted first, evaluation can stop once `top` of them pass.
        let early_stop_count = top.filter(|_| {
            options.sort_statistics_level().is_none() || !significance_filter.require_significance
        });
        if significance_filter != SignificanceFilter::default() && early_stop_count.is_none() {
            self.stratified_test().filter_rules(&mut rules, significance_filter, None)?;
        }
        if self.is_sorted_by_value() {
            rules.add_values(self.baskets)?;
        }
        if matches!(options.sort(), Sort::By(measure) if measure.as_interval_bound().is_some()) {
            self.stratified_test().add_intervals(&mut rules)?;
        }
        if let Some(statistics_level) = options.sort_statistics_level() {
            self.stratified_test().add_statistics(&mut rules, statistics_level)?;
        }
        if significance_filter != SignificanceFilter::default() && early_stop_count.is_some() {
            rules.sort(options.sort(), None)?;
            self.stratified_test().filter_rules(&mut rules, significance_filter, early_stop_count)?;
        }
        rules.provenance.min_customers = significance_filter.min_customers;
        rules.sort(options.sort(), top)?;
        Ok(rules)
    }

    pub fn add_statistics(&self, rules: &mut Rules) -> Result<()> {
        if rules.len() as u64 > self.options.max_results {
            let limit = self.options.max_results.into();
            return Err(self
                .build_rule_search(rules.provenance.min_count.max(1), limit)
                .build_limit_error("rules"));
        }
        if self.baskets.design().is_survey() {
            self.stratified_test().add_intervals(rules)?;
        }
        if let Some(statistics_level) = self.options.statistics_level() {
            self.stratified_test().add_statistics(rules, statistics_level)?;
        }
        rules.add_values(self.baskets)
    }
}
