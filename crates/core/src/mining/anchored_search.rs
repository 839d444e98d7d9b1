//! Finds the itemsets of one size whose count or value reaches a threshold.
//!
//! A value does not shrink as its itemset grows, so it cannot prune a search. But if `size` items reach a threshold
//! together, one of them, the anchor, has `threshold / size` in its own lines, and that sum does shrink.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::{Baskets, Item, Result, job};

#[derive(Clone, Copy)]
pub struct AnchoredSearch<'a> {
    pub baskets: &'a Baskets,
    /// The value of each line. Without it, an itemset's score is its count.
    pub values: Option<&'a [f64]>,
    /// If set, only these rows are searched.
    pub is_row_included: Option<&'a [bool]>,
    pub size: usize,
    pub min_count: u32,
    /// The limit on the number of search nodes.
    pub max_nodes: usize,
    /// Whether two items may be in one itemset.
    pub allows_pair: &'a (dyn Fn(Item, Item) -> bool + Sync),
}

#[derive(Default)]
pub struct ScoredItemsets {
    /// Each score with its ascending items. An itemset occurs once for each of its anchors.
    pub itemsets: Vec<(f64, Box<[Item]>)>,
    /// No omitted itemset scores more than this.
    pub max_omitted_score: f64,
}

/// The thresholds of successive searches, which fall but stay above one that exceeded the node limit.
pub struct ThresholdSchedule {
    pub threshold: f64,
    /// The lowest threshold that was searched, and the highest that exceeded the limit.
    searched_threshold: f64,
    pub infeasible_threshold: f64,
}

impl ThresholdSchedule {
    /// Starts at half the score of the anchor at `rank`. Returns `None` if no anchor has a positive score.
    pub fn new(anchor_scores: &[f64], size: usize, rank: usize) -> Option<Self> {
        let mut scores = Vec::from_iter(anchor_scores.iter().copied().filter(|&score| score > 0.));
        let (max_score, rank) = (scores.iter().copied().reduce(f64::max)?, rank.min(scores.len() - 1));
        let threshold = *scores.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1 / 2.;
        Some(Self { threshold, searched_threshold: 2. * size as f64 * max_score, infeasible_threshold: 0. })
    }

    /// Whether a threshold remains that is worth trying.
    pub fn has_range(&self) -> bool {
        self.infeasible_threshold < 0.9 * self.searched_threshold
    }

    /// Records that the search at `threshold` exceeded the limit.
    pub fn raise_threshold(&mut self) {
        self.infeasible_threshold = self.threshold;
        self.threshold = (self.threshold * self.searched_threshold).sqrt();
    }

    /// Records that the search at `threshold` succeeded, and moves towards `target`.
    pub fn lower_threshold(&mut self, target: f64) {
        self.searched_threshold = self.threshold;
        self.threshold = target.max((self.threshold * self.infeasible_threshold).sqrt());
    }
}

/// Sums over the baskets that contain an itemset.
#[derive(Clone, Copy, Default)]
struct Sums {
    count: u32,
    /// The anchor's own part of the score, without negative lines.
    anchor_score: f64,
    score: f64,
}

/// A basket that contains the current itemset.
#[derive(Clone, Copy)]
struct Occurrence {
    /// The range of the basket's lines that can extend the itemset.
    start: u32,
    end: u32,
    sums: Sums,
}

impl Sums {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.anchor_score += other.anchor_score;
        self.score += other.score;
    }

    /// The sums of one basket after a line with `value` joins the itemset.
    fn with_line(self, value: f64) -> Self {
        Self { score: self.score + f64::from(self.count) * value, ..self }
    }
}

/// The search below one anchor, on the lines of its baskets that can reach the threshold.
struct Projection<'a> {
    search: &'a AnchoredSearch<'a>,
    threshold: f64,
    node_count: &'a AtomicUsize,
    /// The remaining items, most frequent first.
    items: Vec<Item>,
    /// Each line's index in `items` and its value. They ascend within a basket.
    lines: Vec<(u32, f64)>,
    itemset: Vec<Item>,
    result: ScoredItemsets,
}

impl Projection<'_> {
    /// Whether a node with `sums` can lead to a result. If not, records the score that it could have led to.
    fn is_viable(&mut self, sums: Sums, is_complete: bool) -> bool {
        let search = self.search;
        if sums.count < search.min_count {
            return false;
        }
        let anchor_bound = sums.anchor_score * if search.values.is_some() { search.size as f64 } else { 1. };
        // The margin absorbs rounding, which could otherwise hide an itemset from all of its anchors.
        let bound = (anchor_bound * (1. + 1e-9)).min(if is_complete { sums.score } else { f64::INFINITY });
        if bound < self.threshold {
            self.result.max_omitted_score = self.result.max_omitted_score.max(bound);
        }
        bound >= self.threshold
    }

    /// Extends `itemset` with each of the first `item_count` items.
    fn extend_itemset(&mut self, occurrences: &[Occurrence], item_count: usize) {
        let (mut sums, is_complete) =
            (vec![Sums::default(); item_count], self.itemset.len() + 1 == self.search.size);
        for occurrence in occurrences {
            for &(index, value) in &self.lines[occurrence.start as usize..occurrence.end as usize] {
                sums[index as usize].add(occurrence.sums.with_line(value));
            }
        }
        let viable_indices = Vec::from_iter((0..item_count).filter(|&index| {
            self.is_viable(sums[index], is_complete)
                && self.itemset[1..].iter().all(|&item| (self.search.allows_pair)(item, self.items[index]))
        }));
        if self.node_count.fetch_add(viable_indices.len(), Relaxed) > self.search.max_nodes {
            return;
        }
        if is_complete {
            self.result.itemsets.extend(viable_indices.into_iter().map(|index| {
                let mut items = Box::from_iter(self.itemset.iter().copied().chain([self.items[index]]));
                items.sort_unstable();
                (sums[index].score, items)
            }));
            return;
        }
        let mut children = vec![None; item_count];
        viable_indices.iter().for_each(|&index| children[index] = Some(Vec::new()));
        for occurrence in occurrences {
            // A basket's first line has no earlier line to extend it with.
            for end in occurrence.start + 1..occurrence.end {
                let (index, value) = self.lines[end as usize];
                if let Some(child) = &mut children[index as usize] {
                    child.push(Occurrence {
                        start: occurrence.start,
                        end,
                        sums: occurrence.sums.with_line(value),
                    });
                }
            }
        }
        for index in viable_indices {
            self.itemset.push(self.items[index]);
            self.extend_itemset(&children[index].take().unwrap_or_default(), index);
            self.itemset.pop();
        }
    }
}

/// Per-thread scratch space, indexed by item.
struct Scratch {
    sums: Vec<Sums>,
    indices: Vec<u32>,
}

impl AnchoredSearch<'_> {
    fn get_weight(&self, row: u32) -> u32 {
        self.baskets.weight(row)
            * u32::from(self.is_row_included.is_none_or(|is_included| is_included[row as usize]))
    }

    /// Returns each item's score without its negative lines.
    pub fn compute_anchor_scores(&self) -> Vec<f64> {
        let mut scores = vec![0.; self.baskets.items().len()];
        for (line, (row, item)) in self.baskets.rows().iter_pairs().enumerate() {
            scores[item as usize] +=
                f64::from(self.get_weight(row)) * self.values.map_or(1., |values| values[line].max(0.));
        }
        scores
    }

    /// Finds the itemsets of `is_available` items that score at least `threshold`, which must be positive. Returns
    /// `None` if that takes more than `max_nodes`.
    pub fn find_itemsets(
        &self,
        threshold: f64,
        anchor_scores: &[f64],
        is_available: &[bool],
    ) -> Result<Option<ScoredItemsets>> {
        let (baskets, node_count) = (self.baskets, AtomicUsize::new(0));
        let (rows, item_counts) = (baskets.rows(), baskets.item_counts());
        let search_anchor = |scratch: &mut Scratch, anchor: Item| {
            let (items, lines, result) = Default::default();
            let mut projection = Projection {
                search: self,
                threshold,
                node_count: &node_count,
                items,
                lines,
                itemset: vec![anchor],
                result,
            };
            let sums = Sums {
                count: item_counts[anchor as usize],
                anchor_score: anchor_scores[anchor as usize],
                score: 0.,
            };
            if !is_available[anchor as usize]
                || !projection.is_viable(sums, false)
                || node_count.load(Relaxed) > self.max_nodes
            {
                return job::advance_progress(1).map(|()| projection.result);
            }
            let get_basket_sums = |row: u32| {
                let position = || rows[row as usize].iter().position(|&item| item == anchor).unwrap_or(0);
                let value =
                    self.values.map_or(1., |values| values[rows.span(row as usize).start + position()]);
                let count = self.get_weight(row);
                Sums {
                    count,
                    anchor_score: f64::from(count) * value.max(0.),
                    score: f64::from(count) * value,
                }
            };
            let anchor_rows =
                baskets.tid_list(anchor).iter().map(|&row| (row as usize, get_basket_sums(row)));
            let anchor_rows = Vec::from_iter(anchor_rows.filter(|entry| entry.1.count > 0));
            let mut items = Vec::new();
            for &(row, sums) in &anchor_rows {
                for &item in &rows[row] {
                    let item_sums = &mut scratch.sums[item as usize];
                    items.extend((item_sums.count == 0).then_some(item));
                    item_sums.add(sums);
                }
            }
            // Without values, every item of a set is an anchor, so only the least frequent one is used.
            let is_partner = |item: Item| match self.values {
                Some(_) => item != anchor,
                None => (item_counts[item as usize], item) > (item_counts[anchor as usize], anchor),
            };
            let mut partners = Vec::from_iter(items.into_iter().filter_map(|item| {
                let sums = std::mem::take(&mut scratch.sums[item as usize]);
                let is_candidate =
                    sums.count >= self.min_count && is_available[item as usize] && is_partner(item);
                (is_candidate && projection.is_viable(sums, false) && (self.allows_pair)(anchor, item))
                    .then_some((!sums.count, item))
            }));
            if partners.len() + 1 >= self.size {
                partners.sort_unstable();
                projection.items = partners.iter().map(|partner| partner.1).collect();
                projection
                    .items
                    .iter()
                    .zip(0..)
                    .for_each(|(&item, index)| scratch.indices[item as usize] = index);
                let occurrences = Vec::from_iter(anchor_rows.into_iter().filter_map(|(row, sums)| {
                    let (start, lines) = (projection.lines.len(), &mut projection.lines);
                    lines.extend(rows.span(row).filter_map(|line| {
                        let index = scratch.indices[rows.values()[line] as usize];
                        (index != u32::MAX).then(|| (index, self.values.map_or(0., |values| values[line])))
                    }));
                    lines[start..].sort_unstable_by_key(|line| line.0);
                    (lines.len() - start + 1 >= self.size).then_some(Occurrence {
                        start: start as u32,
                        end: lines.len() as u32,
                        sums,
                    })
                }));
                projection.items.iter().for_each(|&item| scratch.indices[item as usize] = u32::MAX);
                projection.extend_itemset(&occurrences, partners.len());
            }
            job::advance_progress(1).map(|()| projection.result)
        };
        baskets.tid_lists();
        job::begin_phase("searching", item_counts.len());
        let create_scratch = || Scratch {
            sums: vec![Sums::default(); item_counts.len()],
            indices: vec![u32::MAX; item_counts.len()],
        };
        let anchors = (0..item_counts.len() as Item).into_par_iter().with_min_len(item_counts.len() / 64);
        let result = anchors.map_init(create_scratch, search_anchor).try_reduce(
            ScoredItemsets::default,
            |mut a, mut b| {
                a.itemsets.append(&mut b.itemsets);
                Ok(ScoredItemsets { max_omitted_score: a.max_omitted_score.max(b.max_omitted_score), ..a })
            },
        )?;
        Ok((node_count.into_inner() <= self.max_nodes).then_some(result))
    }
}
