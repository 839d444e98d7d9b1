//! Sorts rules by a measure, then by item names.

use std::cmp::Ordering;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::Rules;
use crate::data::csr_array::CHUNK_ROWS;
use crate::util::sort_key::{self, SortKey, SortKeyBuilder};
use crate::{Direction, Measure, Result, Sort};

impl Rules {
    /// Sorts the rules by `sort`, and truncates them to `top`.
    pub(crate) fn sort(&mut self, sort: Sort, top: Option<usize>) -> Result<()> {
        let basket_count = i64::from(self.basket_count);
        // For these measures all rules have the same denominator, so the numerator is an exact sort key.
        let build_exact_key = |rule_index, measure, max_numerator: i64| {
            let numerator =
                self.get(rule_index).counts().compute_ratio(measure).map_or(0, |ratio| ratio.numerator);
            SortKeyBuilder::default().with_field((max_numerator - numerator) as u64, 2 * max_numerator as u64)
        };
        let sort_keys = match sort {
            Sort::None => return Ok(()),
            Sort::Lhs | Sort::Rhs => {
                self.compute_sort_keys(top, sort == Sort::Rhs, |_| SortKeyBuilder::default())
            }
            Sort::By(measure)
                if !self.complete_case_measures.is_empty() || self.provenance.direction != Direction::Up =>
            {
                self.compute_float_sort_keys(top, measure)
            }
            Sort::By(Measure::Count | Measure::Support) => self.compute_sort_keys(top, false, |rule_index| {
                build_exact_key(rule_index, Measure::Count, basket_count)
            }),
            Sort::By(Measure::Leverage) => self.compute_sort_keys(top, false, |rule_index| {
                build_exact_key(rule_index, Measure::Leverage, basket_count * basket_count / 4)
            }),
            Sort::By(measure) => self.compute_float_sort_keys(top, measure),
        }?;
        self.select_rules(
            sort_keys.par_iter().take(top.unwrap_or(usize::MAX)).map(|sort_key| sort_key.index()),
        )
    }

    fn compute_float_sort_keys(&self, top: Option<usize>, measure: Measure) -> Result<Vec<SortKey>> {
        let direction = self.provenance.direction;
        let build_primary_key = |rule_index| {
            SortKeyBuilder::default().with_field(
                sort_key::to_descending_key(
                    direction.compute_score(measure, self.get(rule_index).get(measure)),
                ),
                u64::MAX,
            )
        };
        let mut sort_keys = self.compute_sort_keys(top, false, build_primary_key)?;
        // Distinct ratios can round to the same float, so compare ties exactly.
        let get_exact_ratio = |sort_key: &SortKey| {
            self.get(sort_key.index())
                .compute_ratio(measure)
                .filter(|ratio| ratio.denominator > 0 && direction == Direction::Up)
        };
        sort_keys.par_chunk_by_mut(|a, b| a.prefix() == b.prefix()).for_each(|tied_keys| {
            tied_keys.sort_by(|a, b| {
                get_exact_ratio(b).zip(get_exact_ratio(a)).map_or(Ordering::Equal, |(b, a)| b.compare(a))
            });
        });
        Ok(sort_keys)
    }

    fn compute_sort_keys(
        &self,
        top: Option<usize>,
        is_rhs_first: bool,
        build_primary_key: impl Fn(usize) -> SortKeyBuilder + Sync,
    ) -> Result<Vec<SortKey>> {
        let (ranks, rank_count) = self.compute_name_ranks()?;
        let get_side_ranks = |rule_index: usize| {
            let record = self.records[rule_index];
            if is_rhs_first { [record.rhs, record.lhs] } else { [record.lhs, record.rhs] }
                .map(|set_index| ranks[set_index as usize])
        };
        let build_key = |rule_index| {
            get_side_ranks(rule_index).into_iter().fold(build_primary_key(rule_index), |key_builder, rank| {
                key_builder.with_field(rank.into(), rank_count)
            })
        };
        sort_key::sort_by_packed_key(self.len(), top, build_key, |a, b| {
            get_side_ranks(a).cmp(&get_side_ranks(b))
        })
    }

    /// Returns the lexicographic rank of each set that is a side of a rule, and the number of such sets. Many
    /// rules share a set, so comparing ranks avoids repeated comparisons of items.
    fn compute_name_ranks(&self) -> Result<(Vec<u32>, u64)> {
        let set_indices = (0..self.itemsets.counts.len() as u32).into_par_iter();
        let ranks = sort_key::try_collect_parallel(set_indices.clone().map(|_| AtomicU32::new(0)))?;
        self.records.par_chunks(CHUNK_ROWS).for_each(|records| {
            // Reading first keeps the threads from contending for the few consequents.
            let unmarked_ranks = records
                .iter()
                .flat_map(|record| [record.lhs, record.rhs])
                .map(|set_index| &ranks[set_index as usize]);
            unmarked_ranks.filter(|rank| rank.load(Relaxed) == 0).for_each(|rank| rank.store(1, Relaxed));
        });
        let used_sets: Vec<u32> =
            set_indices.filter(|&set_index| ranks[set_index as usize].load(Relaxed) == 1).collect();
        let get_set = |index: usize| self.itemset(used_sets[index]);
        let build_key = |index| SortKeyBuilder::default().with_itemset(get_set(index), self.items.len());
        let sort_keys = sort_key::sort_by_packed_key(used_sets.len(), None, build_key, |a, b| {
            get_set(a).cmp(get_set(b))
        })?;
        sort_keys.par_iter().enumerate().for_each(|(rank, sort_key)| {
            ranks[used_sets[sort_key.index()] as usize].store(rank as u32, Relaxed)
        });
        Ok((ranks.into_iter().map(AtomicU32::into_inner).collect(), used_sets.len() as u64))
    }
}
