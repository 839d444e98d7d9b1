//! Tracks the path from the root to the current node, and counts or records the reported hypercubes.

use std::sync::{Mutex, PoisonError};

use super::hypercubes::{ENTRY_FLAG, EXTENSION_FLAG, Page};
use super::result_counter::{OVERFLOW, ResultCounter};
use super::{Search, StopReason, Target};
use crate::job;

/// A page is closed once it represents this many itemsets, so that pages are parallel tasks of similar size.
const ITEMSETS_PER_PAGE: u128 = 1 << 14;
/// Number of reports between updates of the shared progress and checks for cancellation.
const CHECK_INTERVAL: u32 = 1 << 12;
/// Result counts are cached for hypercubes whose base length and extension count are both below this.
const SIZE_CACHE_DIMENSION: usize = 32;

/// After this many checks, progress switches from finished roots, which can be very uneven, to the result
/// count as a fraction of the size estimate, scaled to `PROGRESS_STEPS`.
const CHECKS_BEFORE_ESTIMATE: u32 = 1 << 12;
const PROGRESS_STEPS: f64 = 1e15;

/// Progress counters shared by all threads.
#[derive(Default)]
pub struct SharedProgress {
    pub result_count: u128,
    check_count: u32,
    estimated_count: Option<f64>,
}

/// A saved path state, for backtracking.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    len: usize,
    base_len: usize,
}

pub struct Sink<'a> {
    /// Item ranks, with [`EXTENSION_FLAG`] set on perfect extensions.
    path: Vec<u32>,
    /// The number of base items (not perfect extensions) in `path`.
    pub base_len: usize,
    search: &'a Search<'a>,
    counter: &'a ResultCounter,
    size_cache: Box<[[u64; SIZE_CACHE_DIMENSION]; SIZE_CACHE_DIMENSION]>,
    /// The number of results not yet added to `shared_progress`.
    pending_count: u128,
    shared_progress: &'a Mutex<SharedProgress>,
    limit: u128,
    reports_until_check: u32,
    is_recording: bool,
    /// Length of the prefix that `path` shares with the last entry of the current page.
    prefix_len: usize,
    page: Page,
    page_itemset_count: u128,
    pub pages: Vec<Page>,
}

impl<'a> Sink<'a> {
    pub fn new(search: &'a Search, is_recording: bool, shared_progress: &'a Mutex<SharedProgress>) -> Self {
        Self {
            path: Vec::new(),
            base_len: 0,
            search,
            counter: &search.counter,
            size_cache: Box::new([[u64::MAX; SIZE_CACHE_DIMENSION]; SIZE_CACHE_DIMENSION]),
            pending_count: 0,
            shared_progress,
            limit: search.limit.min(OVERFLOW - 1),
            reports_until_check: CHECK_INTERVAL,
            is_recording,
            prefix_len: 0,
            page: Page::default(),
            page_itemset_count: 0,
            pages: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn save_checkpoint(&self) -> Checkpoint {
        Checkpoint { len: self.path.len(), base_len: self.base_len }
    }

    #[inline(always)]
    pub fn restore_checkpoint(&mut self, checkpoint: Checkpoint) {
        self.path.truncate(checkpoint.len);
        self.base_len = checkpoint.base_len;
        self.prefix_len = self.prefix_len.min(checkpoint.len);
    }

    #[inline(always)]
    pub fn push_base_item(&mut self, rank: u32) {
        self.path.push(rank);
        self.base_len += 1;
    }

    /// A closed or maximal itemset has all its perfect extensions, so there they are base items.
    #[inline(always)]
    pub fn push_perfect_extension(&mut self, rank: u32, target: Target) {
        if target == Target::All { self.path.push(rank | EXTENSION_FLAG) } else { self.push_base_item(rank) }
    }

    /// Reports the path, unless `target` is maximal itemsets and it `is_extensible` by a frequent item.
    #[inline(always)]
    pub fn report_node(&mut self, count: u32, target: Target, is_extensible: bool) -> Result<(), StopReason> {
        if target == Target::Maximal && is_extensible {
            self.add_results(0)
        } else {
            self.report_hypercube(count)
        }
    }

    #[inline(always)]
    fn count_hypercube_results(&mut self, base_len: usize, extension_count: usize) -> u128 {
        let Some(size) =
            self.size_cache.get_mut(base_len).and_then(|cache_row| cache_row.get_mut(extension_count))
        else {
            return self.counter.count_hypercube_results(base_len, extension_count);
        };
        if *size == u64::MAX {
            // With fewer than 2^31 subsets and 2^62 rules per subset, only a rule count can overflow `u64`;
            // it is then not cached.
            let exact_size = self.counter.count_hypercube_results(base_len, extension_count);
            *size = u64::try_from(exact_size).unwrap_or(u64::MAX);
            return exact_size;
        }
        u128::from(*size)
    }

    /// Reports the current path as a hypercube with support `count`.
    #[inline(always)]
    pub fn report_hypercube(&mut self, count: u32) -> Result<(), StopReason> {
        let size = self.count_hypercube_results(self.base_len, self.path.len() - self.base_len);
        if self.is_recording && size > 0 {
            self.record_hypercube(count, size)?;
        }
        self.add_results(size)
    }

    /// Reports the path extended by each item of `ranks`, with the corresponding element of `counts`.
    #[inline(always)]
    pub fn report_each_extension(&mut self, ranks: &[u32], counts: &[u32]) -> Result<(), StopReason> {
        if !self.is_recording {
            let size = self.count_hypercube_results(self.base_len + 1, self.path.len() - self.base_len);
            return self.add_results(size.saturating_mul(ranks.len() as u128));
        }
        let checkpoint = self.save_checkpoint();
        for (&rank, &count) in ranks.iter().zip(counts) {
            self.push_base_item(rank);
            self.report_hypercube(count)?;
            self.restore_checkpoint(checkpoint);
        }
        Ok(())
    }

    /// If only the result count is needed, counts `hypercube_count` hypercubes that each add 1 to
    /// `max_added_length` items to the path, without enumerating them. Returns whether they were counted.
    #[inline(always)]
    pub fn try_report_count_only(
        &mut self,
        hypercube_count: u32,
        max_added_length: usize,
    ) -> Result<bool, StopReason> {
        if self.is_recording
            || !self.counter.counts_every_itemset(self.base_len, self.path.len() + max_added_length)
        {
            return Ok(false);
        }
        let size = self.count_hypercube_results(self.base_len, self.path.len() - self.base_len);
        self.add_results(size.saturating_mul(hypercube_count.into())).map(|()| true)
    }

    /// Adds `result_count` to the pending count. A call with 0 only advances the check interval.
    #[inline(always)]
    pub fn add_results(&mut self, result_count: u128) -> Result<(), StopReason> {
        self.pending_count = self.pending_count.saturating_add(result_count);
        self.reports_until_check -= 1;
        if self.reports_until_check == 0 { self.sync_progress(0) } else { Ok(()) }
    }

    #[cold]
    fn sync_progress(&mut self, finished_root_count: usize) -> Result<(), StopReason> {
        self.reports_until_check = CHECK_INTERVAL;
        let mut shared_progress = self.shared_progress.lock().unwrap_or_else(PoisonError::into_inner);
        shared_progress.result_count =
            shared_progress.result_count.saturating_add(std::mem::take(&mut self.pending_count));
        shared_progress.check_count =
            shared_progress.check_count.saturating_add(u32::from(finished_root_count == 0));
        if shared_progress.check_count == CHECKS_BEFORE_ESTIMATE
            && shared_progress.estimated_count.is_none()
            && self.search.can_estimate_size()
        {
            shared_progress.estimated_count = Some(self.search.estimate_size());
            job::begin_phase("counting", PROGRESS_STEPS as usize);
        }
        let progress = match shared_progress.estimated_count {
            Some(estimated_count) => job::set_progress(
                ((shared_progress.result_count as f64 / estimated_count).min(0.99) * PROGRESS_STEPS) as u64,
            ),
            None => job::advance_progress(finished_root_count),
        };
        progress.map_err(|_| StopReason::Cancelled)?;
        if shared_progress.result_count > self.limit { Err(StopReason::LimitExceeded) } else { Ok(()) }
    }

    fn record_hypercube(&mut self, count: u32, size: u128) -> Result<(), StopReason> {
        let (entries, suffix) = (&mut self.page.entries, &self.path[self.prefix_len..]);
        entries.try_reserve(suffix.len() + 2).map_err(|_| StopReason::OutOfMemory)?;
        entries.extend([ENTRY_FLAG | self.prefix_len as u32, count]);
        entries.extend(suffix.iter().copied());
        self.prefix_len = self.path.len();
        self.page.max_length = self.page.max_length.max(self.path.len().min(*self.counter.lengths.end()));
        self.page_itemset_count = self.page_itemset_count.saturating_add(size);
        if self.page_itemset_count >= ITEMSETS_PER_PAGE {
            self.close_page();
        }
        Ok(())
    }

    fn close_page(&mut self) {
        if self.page_itemset_count > 0 {
            let root = self.page.root;
            // A count that overflows `usize` exceeds the limit, so such a page is never read.
            self.page.itemset_count = std::mem::take(&mut self.page_itemset_count) as usize;
            self.page.entries.shrink_to_fit();
            self.pages.push(std::mem::replace(&mut self.page, Page { root, ..Page::default() }));
            self.prefix_len = 0;
        }
    }

    pub fn start_root(&mut self, root: u32) {
        self.page.root = root;
    }

    pub fn finish_root(&mut self) -> Result<(), StopReason> {
        self.close_page();
        self.sync_progress(1)
    }
}
