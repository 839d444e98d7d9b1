//! Results for each group of `--by`, mined in parallel.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use basketry::internal::format_thousands;
use basketry::{Baskets, CsrArray, Error, Items, Labels, Result};
use basketry_io::Dataset;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct GroupResult<T> {
    pub label: String,
    pub result: T,
}

/// Per-group results. Ungrouped data has at most one entry, and `column_name` is `None`.
#[derive(Serialize, Deserialize)]
pub struct Grouped<T> {
    pub column_name: Option<String>,
    pub entries: Vec<GroupResult<T>>,
    /// The number of groups that were too small for the thresholds or contained none of the requested items.
    pub skipped_count: usize,
    /// The items of all groups.
    pub items: Arc<Items>,
}

/// Returns the codes of the non-empty groups, which ascend in display order.
pub fn list_group_codes(groups: &Labels) -> Vec<u32> {
    let mut is_used = vec![false; groups.names.len()];
    groups.codes.iter().for_each(|&code| is_used[code as usize] = true);
    (0..is_used.len() as u32).filter(|&code| is_used[code as usize]).collect()
}

impl<T: Send> Grouped<T> {
    pub fn new(
        dataset: &Dataset,
        compute_result: impl Fn(&Baskets) -> Result<Option<T>> + Sync,
    ) -> Result<Self> {
        Self::with_group_codes(dataset, |_, baskets| compute_result(baskets))
    }

    /// Like [`Grouped::new`], but also passes the group's code to `compute_result`.
    pub fn with_group_codes(
        dataset: &Dataset,
        compute_result: impl Fn(u32, &Baskets) -> Result<Option<T>> + Sync,
    ) -> Result<Self> {
        let baskets = &*dataset.baskets;
        Self::from_labels(baskets.items().clone(), dataset.groups.as_ref(), |group| match group {
            Some((code, rows)) => compute_result(code, &baskets.select_rows(rows)?),
            None => compute_result(0, baskets),
        })
    }

    /// Passes each group's code and row indices to `compute_result`, or `None` if there are no `groups`.
    pub fn from_labels(
        items: Arc<Items>,
        groups: Option<&Labels>,
        compute_result: impl Fn(Option<(u32, &[u32])>) -> Result<Option<T>> + Sync,
    ) -> Result<Self> {
        let Some(groups) = groups else { return Ok(Self::from_ungrouped(items, compute_result(None)?)) };
        let rows_by_group = CsrArray::from_pairs(groups.names.len(), groups.codes.iter().copied().zip(0..));
        let order = list_group_codes(groups);
        let compute_group = |&group: &u32| {
            let label = groups.names[group as usize].to_owned();
            Ok(compute_result(Some((group, &rows_by_group[group as usize])))
                .map_err(|error| error.with_context(format_args!("{} '{label}'", groups.title)))?
                .map(|result| GroupResult { label, result }))
        };
        // Collect all results in order first, so that the reported error does not depend on thread
        // scheduling.
        let entries = order
            .par_iter()
            .map(compute_group)
            .collect::<Vec<Result<_>>>()
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let entries = Vec::from_iter(entries.into_iter().flatten());
        Ok(Self {
            column_name: Some(groups.title.clone()),
            skipped_count: order.len() - entries.len(),
            entries,
            items,
        })
    }
}

impl<T> Grouped<T> {
    pub fn from_ungrouped(items: Arc<Items>, result: Option<T>) -> Self {
        let entries = Vec::from_iter(result.map(|result| GroupResult { label: String::new(), result }));
        Self { column_name: None, entries, skipped_count: 0, items }
    }

    /// Splits each group's result pair into a grouped first component and a vector of second components.
    pub fn unzip<A, B>(self) -> (Grouped<A>, Vec<B>)
    where
        T: Into<(A, B)>,
    {
        let split_entry = |GroupResult { label, result }: GroupResult<T>| {
            let (result, second_result) = result.into();
            (GroupResult { label, result }, second_result)
        };
        let (entries, second_results) = self.entries.into_iter().map(split_entry).unzip();
        (
            Grouped {
                column_name: self.column_name,
                entries,
                skipped_count: self.skipped_count,
                items: self.items,
            },
            second_results,
        )
    }

    pub fn results(&self) -> impl Iterator<Item = &T> + Clone {
        self.entries.iter().map(|entry| &entry.result)
    }

    pub fn to_labelled_results(&self) -> Vec<(&str, &T)> {
        self.entries.iter().map(|entry| (entry.label.as_str(), &entry.result)).collect()
    }

    pub fn sum_counts(&self, count_results: impl Fn(&T) -> usize) -> usize {
        self.results().map(count_results).sum()
    }
}

impl Grouped<u128> {
    pub fn checked_sum(&self) -> Result<u128> {
        self.results().try_fold(0u128, |sum, &count| sum.checked_add(count)).ok_or_else(Error::overflow)
    }
}

/// The `max_results` limit, shared by all groups.
pub struct ResultLimit {
    max_results: u64,
    result_count: AtomicU64,
}

impl ResultLimit {
    pub fn new(max_results: u64) -> Self {
        Self { max_results, result_count: AtomicU64::new(0) }
    }

    fn is_exceeded(&self) -> bool {
        self.result_count.load(Relaxed) > self.max_results
    }

    /// Runs `compute_result` and adds its size to `result_count`. Returns `None` if the limit is already
    /// exceeded.
    pub fn run_within_limit<T>(
        &self,
        compute_result: impl FnOnce() -> Result<T>,
        count_results: impl Fn(&T) -> usize,
    ) -> Result<Option<T>> {
        if self.is_exceeded() {
            return Ok(None);
        }
        compute_result().map(|result| {
            self.result_count.fetch_add(count_results(&result) as u64, Relaxed);
            Some(result)
        })
    }

    pub fn check_limit(&self) -> Result<()> {
        if !self.is_exceeded() {
            return Ok(());
        }
        let limit = format_thousands(self.max_results.into());
        Err(Error::limit(format!(
            "the groups together have more than {limit} results, which exceeds ⟦max_results⟧: raise ⟦min_support⟧ or set ⟦top⟧"
        )))
    }
}
