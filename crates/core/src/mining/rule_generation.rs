//! Generates the rules that pass the filter from frequent itemsets.

use std::ops::Range;

use rayon::prelude::*;

use super::Filter;
use crate::data::csr_array::split_into_batches;
use crate::rules::{IndexEntry, ItemsetIndex, ItemsetKey, RuleRecord, partitions};
use crate::search::{Hypercubes, Page};
use crate::{Baskets, Item, Result, Rules, job};

/// Itemsets expanded per batch, so that the result limit is detected early.
const ITEMSETS_PER_BATCH: usize = 1 << 19;
const ITEMSETS_PER_TASK: usize = 1 << 12;
const LOOKUP_BATCH_SIZE: usize = 1 << 8;
const MAX_PREALLOCATED_ITEMS: usize = 1 << 25;

/// Generates rules in batches. After each, `on_batch` may truncate the rules or return an error to stop.
pub fn generate_rules(
    baskets: &Baskets,
    hypercubes: &Hypercubes,
    filter: &Filter,
    mut on_batch: impl FnMut(&mut Rules) -> Result<()>,
) -> Result<Rules> {
    if *filter.lengths.end() == 2 {
        return generate_pair_rules(baskets, hypercubes, filter, on_batch);
    }
    ItemsetIndex::build_with_retry(baskets.items().len(), &hypercubes.ranking, |index| {
        job::begin_phase("generating rules", hypercubes.itemset_count());
        let mut rules = Rules::new(baskets.items().clone(), baskets.total(), index);
        rules.provenance.direction = filter.direction;
        let mut singleton_entries = vec![None; baskets.items().len()];
        // Preallocate to avoid copying on growth; untouched capacity is not committed. A failure is ignored
        // here and reported by a later reservation.
        let max_item_count: usize =
            hypercubes.pages.iter().map(|page| page.itemset_count * page.max_length).sum();
        if max_item_count < MAX_PREALLOCATED_ITEMS {
            _ = (rules.itemsets.reserve(&hypercubes.pages), rules.records.try_reserve(max_item_count));
        }
        // Roots are in descending order of frequency, so an itemset's subsets are in the same batch or an
        // earlier one.
        let mut roots = hypercubes.pages.chunk_by(|a, b| a.root == b.root).peekable();
        let mut pages = &hypercubes.pages[..];
        while roots.peek().is_some() {
            let start = rules.itemsets.counts.len();
            let (mut shards, mut end, mut page_count) = (Vec::new(), start, 0);
            while let Some(root_pages) = roots.next_if(|_| end - start < ITEMSETS_PER_BATCH) {
                let itemset_count: usize = root_pages.iter().map(|page: &Page| page.itemset_count).sum();
                shards.push((root_pages[0].root, end..end + itemset_count));
                (end, page_count) = (end + itemset_count, page_count + root_pages.len());
            }
            rules.itemsets.extend(hypercubes, &pages[..page_count])?;
            pages = &pages[page_count..];

            let build_table = |(_, set_range): &(u32, Range<usize>)| {
                rules.index.build_table(&rules.itemsets, set_range.clone(), *filter.lengths.end())
            };
            let Some(tables) = shards.par_iter().map(build_table).collect::<Result<Option<Vec<_>>>>()? else {
                return Ok(None);
            };
            for ((root, _), table) in shards.into_iter().zip(tables) {
                rules.index.insert_table(root, table);
                let item = hypercubes.ranking[root as usize];
                singleton_entries[item as usize] =
                    filter.allows_rhs(item).then(|| rules.index.get(rules.index.item_key(item)));
            }

            let tasks: Vec<_> = (start..end)
                .step_by(ITEMSETS_PER_TASK)
                .map(|start| start..end.min(start + ITEMSETS_PER_TASK))
                .collect();
            for task_batch in tasks.chunks(16 * rayon::current_num_threads()) {
                let run_task = |set_range: &Range<usize>| {
                    RuleGenerator { rules: &rules, filter, singleton_entries: &singleton_entries }
                        .generate_for_range(set_range.clone())
                };
                let task_records = task_batch.par_iter().map(run_task).collect::<Result<Vec<_>>>()?;
                append_records(&mut rules, task_records)?;
                on_batch(&mut rules)?;
            }
        }
        Ok(Some(rules))
    })
}

/// Both sides of a pair are single items, so the pairs themselves are neither stored nor indexed.
fn generate_pair_rules(
    baskets: &Baskets,
    hypercubes: &Hypercubes,
    filter: &Filter,
    mut on_batch: impl FnMut(&mut Rules) -> Result<()>,
) -> Result<Rules> {
    job::begin_phase("generating rules", hypercubes.itemset_count());
    let mut rules = Rules::from_single_items(baskets)?;
    rules.provenance.direction = filter.direction;
    if hypercubes.itemset_count() < MAX_PREALLOCATED_ITEMS {
        _ = rules.records.try_reserve(2 * hypercubes.itemset_count());
    }
    let entries = Vec::from_iter(
        (0..baskets.items().len() as Item).map(|item| rules.index.get(rules.index.item_key(item))),
    );
    let tasks = split_into_batches(hypercubes.pages.iter().map(|page| page.itemset_count), ITEMSETS_PER_TASK);
    for task_batch in tasks.chunks(16 * rayon::current_num_threads()) {
        let run_task = |page_range: &Range<usize>| {
            let pages = &hypercubes.pages[page_range.clone()];
            let (itemset_count, mut records) =
                (pages.iter().map(|page| page.itemset_count).sum::<usize>(), Vec::new());
            records.try_reserve(2 * itemset_count)?;
            for page in pages {
                hypercubes.for_each_pair(page, |first_item, second_item, count| {
                    for (lhs, rhs) in [(second_item, first_item), (first_item, second_item)] {
                        if filter.allows_rhs(rhs) {
                            push_if_passing(
                                &rules,
                                filter,
                                count,
                                [entries[lhs as usize], entries[rhs as usize]],
                                &mut records,
                            );
                        }
                    }
                });
            }
            job::advance_progress(itemset_count).map(|()| records)
        };
        let task_records = task_batch.par_iter().map(run_task).collect::<Result<_>>()?;
        append_records(&mut rules, task_records)?;
        on_batch(&mut rules)?;
    }
    Ok(rules)
}

fn append_records(rules: &mut Rules, task_records: Vec<Vec<RuleRecord>>) -> Result<()> {
    rules.records.try_reserve(task_records.iter().map(Vec::len).sum())?;
    task_records.into_iter().for_each(|records| rules.records.extend(records));
    Ok(())
}

#[inline(always)]
fn push_if_passing(
    rules: &Rules,
    filter: &Filter,
    count: u32,
    [lhs, rhs]: [IndexEntry; 2],
    records: &mut Vec<RuleRecord>,
) {
    // Branchless filter: always push the record, then truncate it if the rule is rejected.
    let len = records.len() + usize::from(filter.accepts_rule(rules, count, lhs, rhs));
    records.push(RuleRecord { lhs: lhs.set_index, rhs: rhs.set_index, count });
    records.truncate(len);
}

struct RuleGenerator<'a> {
    rules: &'a Rules,
    filter: &'a Filter,
    /// The index entry of each item's singleton itemset, or `None` if the item is not allowed in a
    /// consequent.
    singleton_entries: &'a [Option<IndexEntry>],
}

/// A rule with a single-item consequent whose antecedent has not been looked up yet.
#[derive(Clone, Copy)]
struct Candidate {
    lhs: ItemsetKey,
    rhs: Item,
    count: u32,
}

impl RuleGenerator<'_> {
    fn generate_for_range(&self, set_range: Range<usize>) -> Result<Vec<RuleRecord>> {
        let Rules { index, itemsets, .. } = self.rules;
        let (mut records, mut candidates) = (Vec::new(), Vec::new());
        records.try_reserve(
            itemsets.sets.span(set_range.end - 1).end - itemsets.sets.span(set_range.start).start,
        )?;
        for set_index in set_range.clone() {
            let (items, count) = (&itemsets.sets[set_index], itemsets.counts[set_index]);
            if !self.filter.lengths.contains(&items.len()) {
                continue;
            }
            let start = candidates.len();
            candidates.extend(
                partitions::iter_single_consequents(index, items).map(|(lhs, rhs)| Candidate {
                    lhs,
                    rhs,
                    count,
                }),
            );
            if !self.filter.rhs.is_empty() {
                candidates
                    .extract_if(start.., |rule| self.singleton_entries[rule.rhs as usize].is_none())
                    .for_each(drop);
            }
            if candidates.len() >= LOOKUP_BATCH_SIZE {
                self.flush_candidates(&mut candidates, &mut records);
            }
            if self.filter.max_rhs > 1 {
                self.generate_multi_item_consequents(items, count, &mut records)?;
            }
        }
        self.flush_candidates(&mut candidates, &mut records);
        job::advance_progress(set_range.len()).map(|()| records)
    }

    /// Looks up the antecedents of all `candidates` in one batch, so that the cache misses overlap, then
    /// appends the passing rules to `records`.
    fn flush_candidates(&self, candidates: &mut Vec<Candidate>, records: &mut Vec<RuleRecord>) {
        let antecedents = self.rules.index.get_batch(candidates.iter().map(|candidate| candidate.lhs));
        for (Candidate { rhs, count, .. }, lhs) in candidates.drain(..).zip(antecedents) {
            if let Some(rhs) = self.singleton_entries[rhs as usize] {
                push_if_passing(self.rules, self.filter, count, [lhs, rhs], records);
            }
        }
    }

    /// Appends the passing rules over `items` whose consequent has two or more items.
    fn generate_multi_item_consequents(
        &self,
        items: &[Item],
        count: u32,
        records: &mut Vec<RuleRecord>,
    ) -> Result<()> {
        let index = &self.rules.index;
        partitions::visit_partitions(index, items, self.filter.max_rhs, &mut |consequent, lhs, rhs| {
            if consequent.last().is_some_and(|&item| self.singleton_entries[item as usize].is_none()) {
                return Ok(false);
            }
            // A longer consequent leaves a more frequent antecedent, so confidence cannot increase.
            let lhs = index.get(lhs);
            let is_confident = self.filter.meets_min_confidence(count, lhs.count);
            if is_confident && consequent.len() > 1 {
                records.try_reserve(1)?;
                push_if_passing(self.rules, self.filter, count, [lhs, index.get(rhs)], records);
            }
            Ok(is_confident)
        })
    }
}
