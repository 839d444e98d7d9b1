//! Per-group rule generation, and assembly of the rules collected from all groups.

use foldhash::HashMap;

use super::subsets::decode_responses;
use super::{CountedItemsets, Plan};
use crate::mining::Filter;
use crate::rules::{ItemsetIndex, RuleRecord, RuleStatistics, StatisticsLevel, partitions};
use crate::significance::{Correction, SizeStratifiedTest};
use crate::{CHUNK_ROWS, Design, Item, Items, Result, RuleOptions, Rules};

impl Plan {
    /// Calls `on_chunk` with each chunk of rules that pass `filter`. `extra_counts` supplies support counts
    /// in addition to those of `routed_itemsets`.
    pub(super) fn derive_rule_chunks<'a>(
        &self,
        group: usize,
        routed_itemsets: &CountedItemsets,
        extra_counts: impl Iterator<Item = (&'a [Item], u32)>,
        filter: &Filter,
        mut on_chunk: impl FnMut(&mut Rules) -> Result<()>,
    ) -> Result<()> {
        let mut itemsets = routed_itemsets.clone();
        for (set, count) in extra_counts {
            // Sort the items: the index treats two orderings of one set as a hash collision.
            let mut set = set.to_vec();
            set.sort_unstable();
            itemsets.push(&set, count);
        }
        let mut rules = Rules::new(
            self.items.clone(),
            self.basket_count,
            ItemsetIndex::from_itemsets(self.items.len(), &itemsets)?,
        );
        (rules.itemsets, rules.has_subsets) = (itemsets, false);

        let mut records = Vec::new();
        for (set_index, (set, count)) in routed_itemsets.iter().enumerate() {
            for (lhs, item) in partitions::iter_single_consequents(&rules.index, set) {
                let is_owned =
                    || self.find_owner(set.iter().filter(|&&other_item| other_item != item)) == Some(group);
                if filter.lengths.contains(&set.len()) && filter.allows_rhs(item) && is_owned() {
                    let (lhs, rhs) = (rules.index.get(lhs), rules.index.get(rules.index.item_key(item)));
                    let is_accepted = filter.accepts_rule(&rules, count, lhs, rhs);
                    records.extend(is_accepted.then_some(RuleRecord {
                        lhs: lhs.set_index,
                        rhs: rhs.set_index,
                        count,
                    }));
                }
            }
            if records.len() >= CHUNK_ROWS
                || set_index + 1 == routed_itemsets.counts.len() && !records.is_empty()
            {
                rules.records = std::mem::take(&mut records);
                on_chunk(&mut rules)?;
            }
        }
        Ok(())
    }

    /// Calls `on_chunk` with each chunk of the rules whose antecedents `group` owns. `short_itemsets`
    /// contains every frequent item and pair, for the consequent counts and per-item lifts. `responses` are
    /// the responses to the group's subset requests.
    pub fn generate_rules(
        &self,
        group: usize,
        routed_itemsets: &CountedItemsets,
        short_itemsets: &CountedItemsets,
        responses: &CountedItemsets,
        options: &RuleOptions,
        mut on_chunk: impl FnMut(&Rules),
    ) -> Result<()> {
        let filter = Filter::new(&self.items, &Design::default(), options)?;
        let counts_by_size = HashMap::from_iter(
            decode_responses(responses).map(|(set, _, counts_by_size)| (set, counts_by_size)),
        );
        let (mut test, correction) = (
            self.size_statistics.as_ref().map(SizeStratifiedTest::new),
            Correction::from_search(&self.items, &filter),
        );
        let statistics_level =
            options.statistics_level().unwrap_or(StatisticsLevel::PValue).max(StatisticsLevel::PValue);
        let extra_counts =
            short_itemsets.iter().chain(decode_responses(responses).map(|(set, count, _)| (set, count)));
        self.derive_rule_chunks(group, routed_itemsets, extra_counts, &filter, |rules| {
            if let Some(test) = &mut test {
                let statistics = rules
                    .iter()
                    .map(|rule| {
                        test.evaluate_rule(rule, (options.alpha, &correction), statistics_level, |set| {
                            counts_by_size[set]
                        })
                    })
                    .collect();
                (rules.statistics, rules.statistics_level) = (statistics, Some(statistics_level));
                rules.retain(|rule| rule.is_significant() || !options.significant)?;
            }
            on_chunk(rules);
            Ok(())
        })
    }

    /// Builds [`Rules`] from the `rule_sides` collected from all groups. `itemsets` contains their sets and
    /// every frequent item and pair. `flat_statistics` is the concatenated output of
    /// [`Rules::flatten_statistics`].
    pub fn assemble_rules(
        &self,
        rule_sides: &[[Vec<Item>; 2]],
        itemsets: &CountedItemsets,
        flat_statistics: &[f64],
        has_integer_names: bool,
    ) -> Result<Rules> {
        let mut items = Items::clone(&self.items);
        items.has_integer_names = has_integer_names;
        let mut rules = Rules::from_counts(
            items.into(),
            self.basket_count,
            rule_sides,
            false,
            build_count_lookup(itemsets),
        )?;
        rules.provenance.min_count = self.min_count;
        if let Some(size_statistics) = &self.size_statistics {
            let to_statistics = |(
                &[
                    expected_count,
                    adjusted_relative_risk,
                    low,
                    high,
                    p_value,
                    interaction_p_value,
                    significance_flag,
                ],
                record,
            ): (&[f64; 7], &RuleRecord)| RuleStatistics {
                expected_count,
                adjusted_relative_risk,
                risk_ratio_bounds: [low, high],
                p_value,
                interaction_p_value,
                customer_count: record.count,
                design_effect: 1.,
                is_significant: significance_flag == 1.,
                ..RuleStatistics::default()
            };
            rules.statistics =
                flat_statistics.as_chunks().0.iter().zip(&rules.records).map(to_statistics).collect();
            rules.statistics_level = Some(StatisticsLevel::Interaction);
            rules.provenance.adjusted_for = Some(SizeStratifiedTest::new(size_statistics).adjustment_names());
        }
        Ok(rules)
    }
}

impl Rules {
    /// Flattens the test statistics to seven floats per rule, the format that [`Plan::assemble_rules`] reads.
    #[doc(hidden)]
    pub fn flatten_statistics(&self) -> Vec<f64> {
        self.statistics
            .iter()
            .flat_map(|statistics| {
                [
                    statistics.expected_count,
                    statistics.adjusted_relative_risk,
                    statistics.risk_ratio_bounds[0],
                    statistics.risk_ratio_bounds[1],
                    statistics.p_value,
                    statistics.interaction_p_value,
                    statistics.is_significant.into(),
                ]
            })
            .collect()
    }
}

/// Returns a function from a set to its count in `itemsets`, or 0 if absent. The sets in `itemsets` must be
/// sorted.
fn build_count_lookup(itemsets: &CountedItemsets) -> impl Fn(&[Item]) -> u32 + Sync {
    let counts: HashMap<&[Item], u32> = itemsets.iter().collect();
    move |set| {
        let mut set = set.to_vec();
        set.sort_unstable();
        counts.get(&set[..]).copied().unwrap_or(0)
    }
}
