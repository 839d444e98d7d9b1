//! Fills a rule's [`ContingencyTables`] from the baskets, using the cheapest [`CountStrategy`].

use super::row_counter::RowCounter;
use super::strata::Strata;
use super::stratum_count_cache::StratumCountCache;
use super::tables::ContingencyTables;
use crate::{Baskets, Item, Rule};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CountStrategy {
    /// Reuses the counts from the search, which suffice when there is one stratum.
    SearchCounts,
    CachedSubsets,
    RowScan,
}

impl CountStrategy {
    pub fn select_cheapest(rule: Rule, strata: &Strata) -> Self {
        let item_counts = strata.baskets.item_counts();
        let count_occurrences = || {
            rule.lhs()
                .iter()
                .chain(rule.rhs())
                .map(|&item| item_counts.get(item as usize).map_or(0, |&count| count as usize))
                .sum()
        };
        let estimate_scan_cost = || usize::min(count_occurrences(), strata.baskets.rows().values().len());
        match strata.basket_counts.len() {
            1 if strata.is_trivial() && rule.lookup_counts_without(0).is_some() => Self::SearchCounts,
            stratum_count
                if StratumCountCache::is_cheaper_than_scan(
                    rule.lhs().len() + rule.rhs().len(),
                    stratum_count,
                    estimate_scan_cost(),
                ) =>
            {
                Self::CachedSubsets
            }
            _ => Self::RowScan,
        }
    }
}

/// Writes the items of `rule` to `itemset` in ascending order of support. Rules sorted by this key share most
/// subset counts.
pub fn collect_items_rarest_first(rule: Rule, baskets: &Baskets, itemset: &mut Vec<Item>) {
    itemset.clear();
    itemset.extend(rule.lhs().iter().chain(rule.rhs()));
    itemset.sort_unstable_by_key(|&item| (baskets.item_counts().get(item as usize).copied(), item));
}

/// Per-thread scratch space for filling tables.
pub struct TableCounter<'a> {
    strata: &'a Strata<'a>,
    pub tables: ContingencyTables,
    count_cache: StratumCountCache,
    row_counter: RowCounter<'a>,
    /// The items of the most recent rule.
    itemset: Vec<Item>,
    tid_list_cache: TidListCache,
}

/// Cached tid-lists of the most recent `itemset` and of its `prefix` (all items but the last).
#[derive(Default)]
struct TidListCache {
    itemset: Vec<Item>,
    rows: Vec<u32>,
    prefix: Vec<Item>,
    prefix_rows: Vec<u32>,
}

impl TidListCache {
    fn get_rows(&mut self, baskets: &Baskets, itemset: &[Item]) -> &[u32] {
        if let Some((&last_item, prefix)) = itemset.split_last().filter(|_| self.itemset != itemset) {
            if prefix.len() < 2 {
                self.rows = baskets.rows_containing(itemset).into_owned();
            } else {
                if self.prefix != prefix {
                    prefix.clone_into(&mut self.prefix);
                    self.prefix_rows = baskets.rows_containing(prefix).into_owned();
                }
                baskets.tid_lists().filter_rows(&self.prefix_rows, last_item, &mut self.rows);
            }
            itemset.clone_into(&mut self.itemset);
        }
        &self.rows
    }
}

impl<'a> TableCounter<'a> {
    pub fn new(strata: &'a Strata) -> Self {
        let (tables, itemset, tid_list_cache) = Default::default();
        let (count_cache, row_counter) =
            (StratumCountCache::new(strata.basket_counts.len()), RowCounter::new(strata));
        Self { strata, tables, count_cache, row_counter, itemset, tid_list_cache }
    }

    pub fn count_rule(&mut self, rule: Rule<'a>, strategy: CountStrategy) {
        let Self { strata, tables, count_cache, row_counter, itemset, tid_list_cache } = self;
        match strategy {
            CountStrategy::SearchCounts => {
                let get_generalization_counts =
                    |index| rule.lookup_counts_without(index).unwrap_or(rule.counts());
                tables.fill_unstratified(rule.counts(), (0..rule.lhs().len()).map(get_generalization_counts));
            }
            CountStrategy::RowScan => row_counter.count_rule(rule, tables),
            CountStrategy::CachedSubsets => {
                collect_items_rarest_first(rule, strata.baskets, itemset);
                count_cache.load_subsets(itemset, |subset, columns| match subset.len() {
                    0 => columns[..strata.basket_counts.len()].copy_from_slice(&strata.basket_counts),
                    len if len == itemset.len() => strata.accumulate_counts(
                        tid_list_cache.get_rows(strata.baskets, itemset),
                        len,
                        columns,
                    ),
                    len => strata.accumulate_counts(&strata.baskets.rows_containing(subset), len, columns),
                });
                tables.fill_from_cache(count_cache, rule.lhs(), rule.rhs());
            }
        }
    }

    /// The rows that contain every item of `rule`.
    pub fn get_rule_rows(&mut self, rule: Rule) -> &[u32] {
        collect_items_rarest_first(rule, self.strata.baskets, &mut self.itemset);
        self.tid_list_cache.get_rows(self.strata.baskets, &self.itemset)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tables::{ALL_BASKETS, LEAVE_ONE_OUT};
    use super::*;
    use crate::{MinSupport, RuleOptions};

    #[test]
    fn cached_subsets_and_row_scan_produce_equal_tables() {
        let generate_basket = |row: u32| {
            let bits = row.wrapping_mul(0x9E37_79B9) >> 9 | row.wrapping_mul(0x85EB_CA6B) >> 20;
            (0..7)
                .filter(move |item| bits >> item & 1 == 1 && (!row.is_multiple_of(4) || *item < 2))
                .map(|item| item.to_string())
        };
        let baskets = Baskets::from_lists((0..300).map(generate_basket)).unwrap();
        let baskets = baskets.with_weights((0..300).map(|row| 1 + row % 3).collect()).unwrap();
        let rules =
            baskets.rules(&RuleOptions { max_rhs: 2, ..RuleOptions::new(MinSupport::Count(1)) }).unwrap();
        let strata = Strata::new(&baskets);
        assert!(strata.basket_counts.len() > 1 && rules.max_side_lengths().0 == 6);
        let mut counter = TableCounter::new(&strata);
        for rule in rules.iter() {
            let [cached_tables, scanned_tables] =
                [CountStrategy::CachedSubsets, CountStrategy::RowScan].map(|strategy| {
                    counter.count_rule(rule, strategy);
                    Vec::from_iter((ALL_BASKETS..LEAVE_ONE_OUT + rule.lhs().len()).map(|subpopulation| {
                        let columns = counter.tables.get_columns(subpopulation);
                        let tables = (0..columns[0].len()).map(|index| columns.map(|column| column[index]));
                        let mut nonempty_tables = Vec::from_iter(tables.filter(|table| table[1] > 0));
                        nonempty_tables.sort_unstable();
                        nonempty_tables
                    }))
                });
            assert_eq!(cached_tables, scanned_tables, "{rule}");
        }
    }
}
