//! Adjusts expected counts for the time and the store, with a cache of each item's profiles.

use std::borrow::Cow;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::cells::{CellCount, CellModel, Profile};
use super::strata::Strata;
use crate::{Confounder, Item};

/// With more cells than this, only the profiles of frequent items are cached, so memory is linear in the input.
const MAX_CELLS_FOR_RARE_ITEMS: usize = 512;

/// [`ConfounderModels::adjust_expected_count`] with its source bound.
pub trait AdjustExpectedCount: Fn([&[Item]; 3], f64, f64) -> f64 {}

impl<F: Fn([&[Item]; 3], f64, f64) -> f64> AdjustExpectedCount for F {}

/// The counts from which profiles are built.
pub trait ProfileSource {
    fn count_baskets(&self, item: Item) -> usize;
    fn build_item_profile(&self, confounder_index: usize, model: &CellModel, item: Item) -> Profile;
}

struct CachedModel {
    confounder_index: usize,
    model: CellModel,
    profiles: Vec<OnceLock<Box<Profile>>>,
}

/// The models of the confounders that have at least two cells.
#[derive(Default)]
pub struct ConfounderModels(Vec<CachedModel>);

impl ConfounderModels {
    /// `models` has one element per confounder.
    pub fn new(models: impl IntoIterator<Item = Option<CellModel>>, item_count: usize) -> Self {
        let add_cache = |(confounder_index, model): (usize, Option<CellModel>)| {
            let profiles = (0..item_count).map(|_| OnceLock::new());
            Some(CachedModel { confounder_index, model: model?, profiles: profiles.collect() })
        };
        Self(models.into_iter().enumerate().filter_map(add_cache).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter_confounder_indices(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|entry| entry.confounder_index)
    }

    /// Adjusts the `expected_count` of the second and third of `itemsets` together, among the baskets that have
    /// the first. `count` is the observed count.
    pub fn adjust_expected_count(
        &self,
        source: &impl ProfileSource,
        itemsets: [&[Item]; 3],
        count: f64,
        expected_count: f64,
    ) -> f64 {
        self.0.iter().fold(
            expected_count,
            |expected_count, CachedModel { confounder_index, model, profiles }| {
                let build_profile = |item| source.build_item_profile(*confounder_index, model, item);
                let find_cache_entry = |item: Item| {
                    profiles.get(item as usize).filter(|_| {
                        model.cell_count() <= MAX_CELLS_FOR_RARE_ITEMS
                            || source.count_baskets(item) >= model.cell_count()
                    })
                };
                let mut all_profiles: SmallVec<Cow<Profile>, 4> = SmallVec::new();
                for &item in itemsets.iter().copied().flatten() {
                    all_profiles.push(match find_cache_entry(item) {
                        Some(entry) => Cow::Borrowed(&**entry.get_or_init(|| build_profile(item).into())),
                        None => Cow::Owned(build_profile(item)),
                    });
                }
                let (given, sides) = all_profiles.split_at(itemsets[0].len());
                let (lhs, rhs) = sides.split_at(itemsets[1].len());
                model
                    .compute_factor([given, lhs, rhs])
                    .map_or(expected_count, |factor| factor.apply(count, expected_count))
            },
        )
    }
}

impl Strata<'_> {
    /// Builds the model of `confounder` over `rows`.
    pub fn build_cell_model(
        &self,
        confounder: &Confounder,
        rows: impl Iterator<Item = u32>,
    ) -> Option<CellModel> {
        let counts = Vec::from_iter(rows.map(|row| CellCount {
            code: confounder.codes[row as usize],
            strata: [0, 1].map(|lhs_item_count| self.get_stratum(row, lhs_item_count)),
            size: self.is_size_stratified.then(|| self.get_size(row)),
            count: self.get_weight(row),
        }));

        CellModel::new(&counts, self.basket_counts.len(), confounder.is_time)
    }

    /// Builds the profile of `rows` in the `model` of `confounder`.
    pub fn build_row_profile(&self, confounder: &Confounder, model: &CellModel, rows: &[u32]) -> Profile {
        let code_counts = rows.iter().map(|&row| (confounder.codes[row as usize], self.get_weight(row)));
        model.build_profile(code_counts)
    }
}

impl ProfileSource for Strata<'_> {
    fn count_baskets(&self, item: Item) -> usize {
        self.baskets.tid_list(item).len()
    }

    fn build_item_profile(&self, confounder_index: usize, model: &CellModel, item: Item) -> Profile {
        self.build_row_profile(&self.confounders[confounder_index], model, self.baskets.tid_list(item))
    }
}
