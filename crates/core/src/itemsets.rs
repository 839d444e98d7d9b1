//! Frequent itemsets.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::options::Command;
use crate::search::{Hypercubes, ItemsetHypercube, Page, Search};
use crate::util::sort_key::{self, SortKeyBuilder};
use crate::{
    Baskets, CHUNK_ROWS, CsrArray, Error, Item, Items, Measure, MinSupport, Result, Sort, Target,
    declare_options, job, split_into_batches,
};

/// The default value of `max_results`.
pub const DEFAULT_MAX_RESULTS: u64 = 100_000_000;
/// The upper bound of `max_results`: result indices are 32-bit.
pub const MAX_RESULTS_LIMIT: u64 = 4_000_000_000;

declare_options! {
    /// Options for [`Baskets::itemsets`].
    #[common(heading("Which itemsets").commands(&[Command::Itemsets]))]
    pub struct ItemsetOptions {
        /// Minimum support of an itemset: a count such as 4, or a fraction such as 0.2 or 20%
        #[option(value_name("S").is_required(true))]
        pub min_support: MinSupport = MinSupport::Count(1),
        /// Minimum number of items in an itemset
        #[option(value_name("N"))]
        pub min_length: Option<usize>,
        /// Maximum number of items in an itemset
        #[option(value_name("N"))]
        pub max_length: Option<usize>,
        /// All itemsets, or only the closed or maximal ones; length limits filter these and do not redefine
        /// them
        #[option(as_switch("closed", Target::Closed.help()).conflicts_with(&["maximal"]))]
        #[option(as_switch("maximal", Target::Maximal.help()))]
        pub target: Target = Target::All,
        /// Sort order: count, item1, or none for search order
        #[option(value_name("COLUMN").conflicts_with(&["count"]))]
        pub sort: Sort = Sort::By(Measure::Count),
        /// Return the first K itemsets in `sort` order
        #[option(value_name("K"))]
        pub top: Option<usize>,
        /// Fail if the result has more rows than this
        #[option(value_name("N").conflicts_with(&["count"]))]
        pub max_results: u64 = DEFAULT_MAX_RESULTS,
    }
}

impl ItemsetOptions {
    /// Options for all itemsets with at least `min_support`, sorted by descending count.
    pub fn new(min_support: MinSupport) -> Self {
        Self { min_support, ..Self::default() }
    }

    /// Validates the constraints that do not depend on the data.
    pub fn validate(&self) -> Result<()> {
        self.min_support.validate()?;
        if !matches!(self.sort, Sort::By(Measure::Count | Measure::Support) | Sort::Lhs | Sort::None) {
            return Err(Error::usage(format!(
                "⟦sort⟧ for itemsets must be count, support, item1 or none, got '{}'",
                self.sort
            )));
        }
        validate_result_limits(self.top, self.sort, self.max_results)?;
        resolve_length_range(self.min_length, self.max_length, 1).map(drop)
    }
}

/// Returns a usage error if `top` is 0.
pub fn validate_top(top: usize) -> Result<()> {
    if top == 0 { Err(Error::usage("⟦top⟧ must be 1 or more, got 0")) } else { Ok(()) }
}

pub(crate) fn validate_result_limits(top: Option<usize>, sort: Sort, max_results: u64) -> Result<()> {
    top.map_or(Ok(()), validate_top)?;
    match top {
        _ if !(1..=MAX_RESULTS_LIMIT).contains(&max_results) => Err(Error::usage(format!(
            "⟦max_results⟧ must be from 1 to {MAX_RESULTS_LIMIT}, got {max_results}"
        ))),

        Some(_) if sort == Sort::None => {
            Err(Error::usage("⟦top⟧ requires a sort order and cannot be combined with ⟦sort=none⟧"))
        }
        _ => Ok(()),
    }
}

/// Returns the range `min_length..=max_length`, with its start raised to at least `lower_bound`.
pub(crate) fn resolve_length_range(
    min_length: Option<usize>,
    max_length: Option<usize>,
    lower_bound: usize,
) -> Result<RangeInclusive<usize>> {
    let (min_length, max_length) =
        (min_length.unwrap_or(lower_bound).max(lower_bound), max_length.unwrap_or(usize::MAX));
    if max_length < lower_bound {
        return Err(Error::usage(format!(
            "⟦max_length⟧ must be {lower_bound} or more, got {max_length}: it is the total number of items"
        )));
    }
    if min_length > max_length {
        return Err(Error::usage(format!(
            "⟦min_length={min_length}⟧ is greater than ⟦max_length={max_length}⟧"
        )));
    }
    Ok(min_length..=max_length)
}

/// A list of itemsets with their support counts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CountedItemsets {
    /// The items of each itemset.
    pub sets: CsrArray,
    /// The support count of each itemset.
    pub counts: Vec<u32>,
}

impl CountedItemsets {
    /// Appends `set` with its support `count`.
    #[inline]
    pub fn push(&mut self, set: &[Item], count: u32) {
        self.sets.push(set);
        self.counts.push(count);
    }

    /// Iterates over the `(set, count)` pairs.
    pub fn iter(&self) -> impl Iterator<Item = (&[Item], u32)> {
        self.sets.iter().zip(self.counts.iter().copied())
    }

    /// Reserves capacity for the itemsets of `pages`.
    pub(crate) fn reserve(&mut self, pages: &[Page]) -> Result<()> {
        let set_count = pages.iter().map(|page| page.itemset_count).sum();
        self.sets.reserve(set_count, pages.iter().map(|page| page.itemset_count * page.max_length).sum())?;
        Ok(self.counts.try_reserve(set_count)?)
    }

    /// Expands `pages` in parallel and appends their itemsets.
    pub(crate) fn extend(&mut self, hypercubes: &Hypercubes, pages: &[Page]) -> Result<()> {
        let expand_pages = |page_range: &Range<usize>| {
            let (mut partial_result, pages) = (Self::default(), &pages[page_range.clone()]);
            partial_result.reserve(pages)?;
            for page in pages {
                hypercubes.for_each_hypercube(page, |hypercube| {
                    hypercube.for_each_itemset(|set| partial_result.push(set, hypercube.count))
                });
            }
            job::advance_progress(0).map(|()| partial_result)
        };
        self.reserve(pages)?;
        for batch in group_pages(pages).chunks(16 * rayon::current_num_threads()) {
            for partial_result in batch.par_iter().map(expand_pages).collect::<Result<Vec<_>>>()? {
                self.sets.append(&partial_result.sets)?;

                self.counts.extend(partial_result.counts);
            }
        }
        Ok(())
    }
}

fn group_pages(pages: &[Page]) -> Vec<Range<usize>> {
    split_into_batches(pages.iter().map(|page| page.itemset_count), CHUNK_ROWS)
}

#[derive(Debug, Serialize, Deserialize)]
enum ItemsetStorage {
    /// Hypercubes are expanded lazily on read, so a large result needs little memory.
    Unsorted {
        hypercubes: Hypercubes,
        chunks: Vec<Range<usize>>,
    },
    Sorted {
        itemsets: CountedItemsets,
        order: Vec<u32>,
    },
}

/// Frequent itemsets with their support counts, divided into chunks that can be read in parallel.
#[derive(Debug, Serialize, Deserialize)]
pub struct Itemsets {
    items: Arc<Items>,
    basket_count: u32,
    min_count: u32,
    len: usize,
    max_length: usize,
    storage: ItemsetStorage,
}

impl Itemsets {
    /// The measures that apply to an itemset.
    pub const MEASURES: [Measure; 2] = [Measure::Count, Measure::Support];

    /// The item dictionary.
    pub fn items(&self) -> &Arc<Items> {
        &self.items
    }

    /// The number of baskets.
    pub fn basket_count(&self) -> u32 {
        self.basket_count
    }

    /// The minimum support that was applied, as a count.
    pub fn min_count(&self) -> u32 {
        self.min_count
    }

    /// The number of itemsets.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no itemsets.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The length of the longest itemset.
    pub fn max_length(&self) -> usize {
        self.max_length
    }

    /// The number of chunks.
    pub fn chunk_count(&self) -> usize {
        match &self.storage {
            ItemsetStorage::Unsorted { chunks, .. } => chunks.len(),
            ItemsetStorage::Sorted { order, .. } => order.len().div_ceil(CHUNK_ROWS),
        }
    }

    /// The number of itemsets in the chunk at `chunk_index`.
    pub fn chunk_len(&self, chunk_index: usize) -> usize {
        match &self.storage {
            ItemsetStorage::Unsorted { hypercubes, chunks } => {
                hypercubes.pages[chunks[chunk_index].clone()].iter().map(|page| page.itemset_count).sum()
            }
            ItemsetStorage::Sorted { order, .. } => CHUNK_ROWS.min(order.len() - chunk_index * CHUNK_ROWS),
        }
    }

    /// Calls `visitor` with the sorted items and the count of each itemset in the chunk at `chunk_index`.
    #[inline]
    pub fn visit_chunk(&self, chunk_index: usize, mut visitor: impl FnMut(&[Item], u32)) {
        self.visit_hypercubes(chunk_index, |hypercube| {
            hypercube.for_each_itemset(|set| visitor(set, hypercube.count))
        });
    }

    /// Like [`Itemsets::visit_chunk`], but yields unexpanded hypercubes, so a writer can reuse their common
    /// items.
    #[inline]
    pub fn visit_hypercubes(&self, chunk_index: usize, mut visitor: impl FnMut(ItemsetHypercube)) {
        match &self.storage {
            ItemsetStorage::Unsorted { hypercubes, chunks } => {
                hypercubes.pages[chunks[chunk_index].clone()]
                    .iter()
                    .for_each(|page| hypercubes.for_each_hypercube(page, &mut visitor));
            }
            ItemsetStorage::Sorted { itemsets, order } => {
                for &set_index in order[chunk_index * CHUNK_ROWS..].iter().take(CHUNK_ROWS) {
                    visitor(ItemsetHypercube::from_itemset(
                        &itemsets.sets[set_index as usize],
                        itemsets.counts[set_index as usize],
                    ));
                }
            }
        }
    }

    /// Iterates over the item names and count of each itemset.
    pub fn iter(&self) -> impl Iterator<Item = (Vec<&str>, u32)> {
        (0..self.chunk_count()).flat_map(|chunk_index| {
            let mut sets = Vec::new();
            self.visit_chunk(chunk_index, |set, count| {
                sets.push((set.iter().map(|&item| self.items.name(item)).collect(), count))
            });
            sets
        })
    }
}

impl Baskets {
    pub(crate) fn build_itemset_search(&self, options: &ItemsetOptions) -> Result<Search<'_>> {
        options.validate()?;
        let min_count = options.min_support.to_min_count(self.total())?;
        let mut search =
            Search::new(self, min_count, resolve_length_range(options.min_length, options.max_length, 1)?);
        search.target = options.target;
        Ok(search)
    }

    /// Counts the frequent itemsets without storing them. The count is limited only by `u128`.
    pub fn count_itemsets(&self, options: &ItemsetOptions) -> Result<u128> {
        let count = self.build_itemset_search(options)?.count_results()?.ok_or_else(Error::overflow)?;
        Ok(options.top.map_or(count, |top| count.min(top as u128)))
    }

    /// Mines the frequent itemsets.
    ///
    /// ```
    /// use basketry::{Baskets, ItemsetOptions};
    ///
    /// let baskets = Baskets::from_lists([["tea", "milk"], ["tea", "milk"], ["tea", "lemon"]])?;
    /// let itemsets = baskets.itemsets(&ItemsetOptions::new("50%".parse()?))?;
    /// let actual: Vec<_> = itemsets.iter().collect();
    /// assert_eq!(actual, [(vec!["tea"], 3), (vec!["milk"], 2), (vec!["milk", "tea"], 2)]);
    /// # Ok::<(), basketry::Error>(())
    /// ```
    pub fn itemsets(&self, options: &ItemsetOptions) -> Result<Itemsets> {
        let search = self.build_itemset_search(options)?;
        let Some(top) = options.top.filter(|_| options.target == Target::All && options.sort != Sort::Lhs)
        else {
            return Itemsets::from_search(search, options);
        };
        // Search for the highest `min_count` that yields at least `top` itemsets: they include the `top` most
        // frequent.
        let requested_min_count = options.min_support.to_min_count(self.total())?;
        let build_search = |min_count: u32| {
            self.build_itemset_search(&ItemsetOptions {
                min_support: MinSupport::Count(min_count.into()),
                ..options.clone()
            })
        };
        let (mut lower_bound, mut upper_bound) =
            (requested_min_count, self.item_counts().iter().max().map_or(0, |max_count| max_count + 1));
        while upper_bound > lower_bound + 1 {
            // Lower `min_count` by at most a quarter per step, because search cost rises steeply as it falls.
            let min_count = lower_bound.midpoint(upper_bound).max(upper_bound - upper_bound.div_ceil(4));
            let mut search = build_search(min_count)?;
            search.limit = top as u128 * 16;
            match search.count_results()? {
                Some(itemset_count) if itemset_count < top as u128 => upper_bound = min_count,
                Some(_) => (lower_bound, upper_bound) = (min_count, 0),
                None => lower_bound = min_count,
            }
        }
        Ok(Itemsets {
            min_count: requested_min_count,
            ..Itemsets::from_search(build_search(lower_bound)?, options)?
        })
    }
}

impl Itemsets {
    pub(crate) fn from_search(mut search: Search, options: &ItemsetOptions) -> Result<Self> {
        let baskets = search.baskets;
        search.limit = options.max_results.into();
        let hypercubes = search.collect_hypercubes()?.ok_or_else(|| search.build_limit_error("itemsets"))?;
        let mut len = hypercubes.itemset_count();
        let mut max_length = hypercubes.pages.iter().map(|page| page.max_length).max().unwrap_or(0);
        let storage = if options.sort == Sort::None {
            ItemsetStorage::Unsorted { chunks: group_pages(&hypercubes.pages), hypercubes }
        } else {
            let mut itemsets = CountedItemsets::default();
            itemsets.extend(&hypercubes, &hypercubes.pages)?;
            drop(hypercubes);
            let basket_count = u64::from(baskets.total());
            let build_key = |set_index: usize| {
                let count_key = if options.sort == Sort::Lhs {
                    0
                } else {
                    basket_count - u64::from(itemsets.counts[set_index])
                };
                SortKeyBuilder::default()
                    .with_field(count_key, basket_count)
                    .with_itemset(&itemsets.sets[set_index], baskets.items().len())
            };
            let mut sort_keys = sort_key::sort_by_packed_key(len, options.top, build_key, |a, b| {
                itemsets.sets[a].cmp(&itemsets.sets[b])
            })?;
            if let Some(top) = options.top.filter(|&top| top < len) {
                sort_keys.truncate(top);
                (len, max_length) = (
                    top,
                    sort_keys.iter().map(|sort_key| itemsets.sets[sort_key.index()].len()).max().unwrap_or(0),
                );
            }
            ItemsetStorage::Sorted {
                order: sort_key::try_collect_parallel(
                    sort_keys.par_iter().map(|sort_key| sort_key.index() as u32),
                )?,
                itemsets,
            }
        };
        Ok(Self {
            items: baskets.items().clone(),
            basket_count: baskets.total(),
            min_count: search.min_count,
            len,
            max_length,
            storage,
        })
    }
}
