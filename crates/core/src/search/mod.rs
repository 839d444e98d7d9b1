//! Depth-first frequent itemset search, with one parallel task per root item.
//!
//! Items are ranked by descending frequency. An item's branch enumerates the itemsets in which it is the
//! least frequent item. An item that occurs in all of a node's baskets, a *perfect extension*, is not
//! branched on: the node represents a hypercube of itemsets, with and without it.
//!
//! For example, with baskets `abc`, `abc`, `ab` and `a`, ranked a, b, c, the branch of `c` has two baskets,
//! and both contain `a` and `b`. One hypercube therefore represents `c`, `ac`, `bc` and `abc`, each with
//! count 2.
//!
//! The traversal follows Eclat (Zaki, Parthasarathy, Ogihara and Li, "New Algorithms for Fast Discovery of
//! Association Rules", 1997). Perfect extensions, closed itemsets by prefix-preserving extension and the
//! combination of representations follow LCM (Uno, Kiyomi and Arimura, 2004 and 2005).

mod bitmaps;
mod byte_rows;
mod columns;
mod cost_model;
mod dfs;
mod hypercubes;
mod limit_error;
mod masks;
mod narrow;
mod result_counter;
pub(crate) mod simd;
mod sink;
mod size_estimate;
mod sparse;
mod subsets;
#[cfg(test)]
mod tests;

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use fearless_simd::dispatch;
use rayon::prelude::*;

pub(crate) use self::bitmaps::Bitmaps;
use self::cost_model::{NodeShape, Representation};
use self::dfs::{Node, Traversal};
pub use self::hypercubes::ItemsetHypercube;
pub(crate) use self::hypercubes::{Hypercubes, Page};
pub(crate) use self::result_counter::ResultCounter;
use self::sink::{SharedProgress, Sink};
pub(crate) use self::sparse::Occurrences;
use self::sparse::{DROPPED_COLUMN, SparseRows};
use crate::data::csr_array::split_into_batches;
use crate::{Baskets, Item, Result, job};

const MIN_ENTRIES_PER_COLUMN: usize = 4;

crate::keywords! {
    /// Which frequent itemsets to find.
    pub enum Target {
        /// All frequent itemsets
        All "all",
        /// Only sets with no superset of the same count
        Closed "closed",
        /// Only sets with no frequent superset
        Maximal "maximal",
    }
}

/// The reason that a traversal stopped early.
#[derive(Clone, Copy, Debug)]
enum StopReason {
    LimitExceeded,
    OutOfMemory,
    Cancelled,
}

#[derive(Clone)]
pub(crate) struct Search<'a> {
    pub baskets: &'a Baskets,
    pub min_count: u32,
    pub target: Target,
    pub counter: ResultCounter,
    /// The search stops once its result count exceeds this.
    pub limit: u128,
    /// The frequent items in rank order.
    ranking: Vec<Item>,
    /// If nonzero, the search is only guaranteed to find itemsets that are frequent together with one of the
    /// first `anchor_count` ranks.
    anchor_count: u32,
    /// For each item, whether to search it as a root. `None` searches all roots.
    root_mask: Option<&'a [bool]>,
    /// Overrides the cost model, so that tests cover every representation.
    representation_override: Option<fn(Representation) -> Representation>,
}

impl<'a> Search<'a> {
    pub fn new(baskets: &'a Baskets, min_count: u32, lengths: RangeInclusive<usize>) -> Self {
        let counts = baskets.item_counts();
        let mut ranking: Vec<Item> =
            (0..counts.len() as Item).filter(|&item| counts[item as usize] >= min_count).collect();
        ranking.sort_unstable_by_key(|&item| (!counts[item as usize], item));
        Self {
            baskets,
            min_count,
            target: Target::All,
            counter: ResultCounter { lengths, max_rhs: None },
            limit: u128::MAX,
            ranking,
            anchor_count: 0,
            root_mask: None,
            representation_override: None,
        }
    }

    /// Restricts the search to itemsets that are frequent together with one of `anchors`.
    pub fn restrict_to_anchors(&mut self, anchors: &[Item]) {
        let mut is_anchor = vec![false; self.baskets.items().len()];
        anchors.iter().for_each(|&item| is_anchor[item as usize] = true);
        let mut counts_with_anchor = vec![0; is_anchor.len()];
        for (items, row) in self.baskets.rows().iter().zip(0..) {
            if items.iter().any(|&item| is_anchor[item as usize]) {
                items.iter().for_each(|&item| counts_with_anchor[item as usize] += self.baskets.weight(row));
            }
        }
        self.ranking.retain(|&item| counts_with_anchor[item as usize] >= self.min_count);
        self.ranking.sort_by_key(|&item| !is_anchor[item as usize]);
        self.anchor_count = self.ranking.partition_point(|&item| is_anchor[item as usize]) as u32;
        if self.anchor_count == 0 {
            self.ranking.clear();
        }
    }

    /// Returns a copy of the search with a higher `min_count`.
    fn with_min_count(&self, min_count: u32) -> Self {
        let filter_frequent = |ranked_items: &[Item]| -> Vec<Item> {
            ranked_items
                .iter()
                .copied()
                .filter(|&item| self.baskets.item_counts()[item as usize] >= min_count)
                .collect()
        };
        let anchor_count = filter_frequent(&self.ranking[..self.anchor_count as usize]).len() as u32;
        let ranking = if self.anchor_count > 0 && anchor_count == 0 {
            Vec::new()
        } else {
            filter_frequent(&self.ranking)
        };
        Self { min_count, ranking, anchor_count, ..self.clone() }
    }

    /// Uses `ranking` as the item order, and searches only itemsets whose last-ranked item is set in
    /// `root_mask`.
    pub fn restrict_to_shard(&mut self, ranking: &[Item], root_mask: &'a [bool]) {
        let is_frequent = |item: &Item| self.baskets.item_counts()[*item as usize] >= self.min_count;
        self.ranking = ranking.iter().copied().filter(is_frequent).collect();
        self.root_mask = Some(root_mask);
    }

    /// Returns the result count, or `None` if it exceeds `limit` or overflows.
    pub fn count_results(&self) -> Result<Option<u128>> {
        Ok(self.run_workers(false)?.map(|(result_count, _)| result_count))
    }

    /// Returns the frequent itemsets as hypercubes, or `None` if their number exceeds `limit`.
    pub fn collect_hypercubes(&self) -> Result<Option<Hypercubes>> {
        let (ranking, lengths) = (self.ranking.clone(), self.counter.lengths.clone());
        Ok(self.run_workers(true)?.map(|(_, pages)| Hypercubes { pages, ranking, lengths }))
    }

    fn run_workers(&self, is_recording: bool) -> Result<Option<(u128, Vec<Page>)>> {
        if self.find_basket_over_limit().is_some() {
            return Ok(None);
        }
        job::begin_phase("searching", self.ranking.len());
        let simd_level = job::simd_level();
        let root_node = self.build_root_node();
        let (progress, next_task) = (Mutex::new(SharedProgress::default()), AtomicUsize::new(0));
        let run_worker = |_| {
            let mut traversal = Traversal::new(self, Sink::new(self, is_recording, &progress));
            // Least frequent root first: the last tasks have the fewest candidates, which balances the
            // threads.
            while let Some(root) = self.ranking.len().checked_sub(next_task.fetch_add(1, Relaxed) + 1) {
                traversal.sink.start_root(root as u32);
                if self.root_mask.is_none_or(|root_mask| root_mask[self.ranking[root] as usize]) {
                    dispatch!(simd_level, simd => traversal.visit_children(simd, &root_node, root..root + 1, self.anchor_count == 0))?;
                }
                traversal.sink.finish_root()?;
            }
            Ok(traversal.sink.pages)
        };
        match (0..rayon::current_num_threads()).into_par_iter().map(run_worker).collect::<Result<Vec<_>, _>>()
        {
            Ok(pages) => {
                let mut pages: Vec<Page> = pages.into_iter().flatten().collect();
                pages.sort_by_key(|page| page.root);
                Ok(Some((progress.into_inner().unwrap_or_else(PoisonError::into_inner).result_count, pages)))
            }
            Err(StopReason::LimitExceeded) => Ok(None),
            Err(StopReason::OutOfMemory) => Err(crate::Error::out_of_memory()),
            Err(StopReason::Cancelled) => Err(crate::Error::interrupted()),
        }
    }

    /// Builds the conditional database of the empty itemset, shared by all threads.
    fn build_root_node(&self) -> Node {
        let (baskets, column_count) = (self.baskets, self.ranking.len());
        let mut node = Node::default();
        let mut item_ranks = vec![DROPPED_COLUMN; baskets.items().len()];
        node.columns.clear(column_count);
        (node.columns.len, node.columns.open_count) = (column_count, column_count);
        for (rank, &item) in self.ranking.iter().enumerate() {
            item_ranks[item as usize] = rank as u32;
            node.columns.ranks[rank] = rank as u32;
            node.columns.counts[rank] = baskets.item_counts()[item as usize];
        }
        let (rows, remaining_depth) = (baskets.rows(), *self.counter.lengths.end());

        let shape = NodeShape {
            columns: &node.columns,
            support_count: baskets.total(),
            row_count: rows.len(),
            max_row_length: 0,
            remaining_depth,
            target: self.target,
        };
        node.representation = self.select_representation(Representation::Sparse, shape);
        let (item_ranks, max_entry_count) = (&item_ranks, node.columns.sum_counts() as usize);
        let select_occurrences = |row_range: Range<usize>| Occurrences {
            entries: row_range.clone().zip(0..).flat_map(move |(row, part_row)| {
                rows[row].iter().map(move |&item| (part_row, item_ranks[item as usize]))
            }),
            is_sorted: false,
            capacity: row_range.clone().map(|row| rows.span(row).len()).sum::<usize>().min(max_entry_count),
            row_count: row_range.len(),
            weights: baskets.weights().map_or(&[], |weights| &weights[row_range]),
        };
        let simd_level = job::simd_level();
        if node.representation != Representation::Sparse {
            let occurrences = select_occurrences(0..rows.len());
            dispatch!(simd_level, simd => node.fill_from_occurrences(simd, self.target, occurrences, &mut Vec::new()));
            return node;
        }
        // Each part has an index of all columns, so it needs several times as many entries.
        let part_size = rows
            .values()
            .len()
            .div_ceil(rayon::current_num_threads())
            .max(MIN_ENTRIES_PER_COLUMN * column_count);
        let fill_part = |row_range| {
            let (mut part, occurrences) = (SparseRows::default(), select_occurrences(row_range));
            dispatch!(simd_level, simd => part.fill_from_occurrences(simd, self.target, column_count, occurrences));
            part
        };
        node.sparse_parts = split_into_batches(rows.iter().map(<[Item]>::len), part_size)
            .into_par_iter()
            .map(fill_part)
            .collect();
        node
    }

    /// Selects a child's representation, which is never sparser than `parent`.
    #[inline(always)]
    fn select_representation(&self, parent: Representation, shape: NodeShape) -> Representation {
        match (parent, self.representation_override) {
            (Representation::Masks, _) => Representation::Masks,
            (_, Some(select_override))
                if select_override(parent) == Representation::Masks && !shape.can_use_masks() =>
            {
                parent.min(Representation::Bitmaps)
            }
            (_, Some(select_override)) => select_override(parent),
            (Representation::Sparse, _) => shape.select_cheapest_representation(),
            _ if shape.should_use_masks() => Representation::Masks,
            _ => Representation::Bitmaps,
        }
    }
}
