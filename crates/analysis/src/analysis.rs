//! The public entry point: a data set that is loaded once, with one method for each command.

use std::sync::Arc;

use basketry::{
    Baskets, BundleOptions, CompanionOptions, ItemsetOptions, NextBasketRecall, Pairs, Result, RuleOptions,
    SwitchingOptions,
};
use basketry_io::{Input, LoadedTable, ReadOptions, Requirements, ViewSpec};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::option_syntax::OptionSyntax;
use crate::query::Query;
use crate::view::View;
use crate::view_cache::ViewCache;
use crate::{
    BasketList, BundleTable, CompanionTable, ComparisonTable, HitRates, ItemOptions, ItemTable, ItemsetTable,
    ModelRecommendations, NextBasketTable, Outcome, RecommendOptions, RuleRecommendations, RuleTable,
    SavedRules, SwitchingTable,
};

/// A view of a loaded data set, with one method for each command.
///
/// Clones and [other views](Self::create_view) share the loaded columns, and any number of threads can query them
/// at once. Every result comes from the data that [`read`] saw: a column that is first needed after its file
/// changed is an error.
#[derive(Clone)]
pub struct Analysis {
    pub(crate) cache: Arc<ViewCache>,
    /// The view for queries that have no requirements.
    view: Arc<View>,
}

/// Reads one or more files or frames as one set of baskets.
pub fn read(inputs: impl IntoIterator<Item = impl Into<Input>>, options: &ReadOptions) -> Result<Analysis> {
    let spec = ViewSpec { options: options.clone(), requirements: Requirements::default() };
    let cache = Arc::new(ViewCache::new(LoadedTable::load(inputs, &spec)?));
    Ok(Analysis { view: cache.get_or_build(spec)?, cache })
}

fn to_owned_names(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().to_owned()).collect()
}

impl Analysis {
    /// The baskets of this view.
    pub fn baskets(&self) -> &Baskets {
        self.view.baskets()
    }

    /// The options that define this view.
    pub fn options(&self) -> &ReadOptions {
        &self.view.options
    }

    /// Returns the view of the same loaded data under other `options`, such as another filter, join, level or
    /// grouping.
    pub fn create_view(&self, options: &ReadOptions) -> Result<Self> {
        let view =
            self.prepare_view(ViewSpec { options: options.clone(), requirements: Requirements::default() })?;
        Ok(Self { cache: self.cache.clone(), view })
    }

    pub(crate) fn prepare_view(&self, spec: ViewSpec) -> Result<Arc<View>> {
        if spec.options == self.view.options && spec.requirements == Requirements::default() {
            return Ok(self.view.clone());
        }
        self.cache.get_or_build(spec)
    }

    fn prepare_for(&self, query: Query) -> Result<Arc<View>> {
        self.prepare_view(ViewSpec {
            options: self.options().clone(),
            requirements: query.to_requirements()?,
        })
    }

    /// Returns the load summary, the basket size distribution and the most frequent items, as lines of text.
    pub fn inspect(&self) -> Vec<String> {
        self.view.inspect().render_summary(OptionSyntax::Flags)
    }

    /// Mines the association rules of each group.
    pub fn rules(&self, options: &RuleOptions) -> Result<Outcome<RuleTable>> {
        self.prepare_for(Query::Rules(options))?.rules(options)
    }

    /// Counts the rules of all groups.
    pub fn count_rules(&self, options: &RuleOptions) -> Result<u128> {
        self.prepare_for(Query::CountRules(options))?.count_rules(options)
    }

    /// Mines the frequent itemsets of each group.
    pub fn itemsets(&self, options: &ItemsetOptions) -> Result<Outcome<ItemsetTable>> {
        self.view.itemsets(options)
    }

    /// Counts the itemsets of all groups.
    pub fn count_itemsets(&self, options: &ItemsetOptions) -> Result<u128> {
        self.view.count_itemsets(options)
    }

    /// Lists the ordered item pairs that match `selection`, as rules.
    pub fn pairs(&self, selection: Pairs, options: &RuleOptions) -> Result<Outcome<RuleTable>> {
        self.prepare_for(Query::Pairs(selection, options))?.pairs(selection, options)
    }

    /// Measures the rule `lhs → rhs` in each group. Of `options`, only `test`, `alpha` and `columns` apply.
    pub fn measure(
        &self,
        lhs: &[impl AsRef<str>],
        rhs: &[impl AsRef<str>],
        options: &RuleOptions,
    ) -> Result<Outcome<RuleTable>> {
        let (lhs, rhs) = (&to_owned_names(lhs), &to_owned_names(rhs));
        self.prepare_for(Query::Measure { lhs, rhs, options })?.measure(lhs, rhs, options)
    }

    /// Measures `saved_rules` on this view. The result also has the saved values of their measures.
    pub fn measure_saved(
        &self,
        saved_rules: &SavedRules,
        options: &RuleOptions,
    ) -> Result<Outcome<RuleTable>> {
        self.prepare_for(Query::MeasureSaved(saved_rules, options))?.measure_saved(saved_rules, options)
    }

    /// Measures saved bundles or itemsets on this view, and checks whether each held. Of `options`, only `alpha` applies.
    pub fn measure_saved_sets(
        &self,
        saved_sets: &SavedRules,
        options: &RuleOptions,
    ) -> Result<Outcome<BundleTable>> {
        self.prepare_for(Query::MeasureSaved(saved_sets, options))?.measure_saved_sets(saved_sets, options)
    }

    /// Describes each item. If the view has groups, also compares each item's rate between them.
    pub fn items(&self, options: &ItemOptions) -> Result<Outcome<ItemTable>> {
        self.prepare_for(Query::Items(options))?.items(options)
    }

    /// Selects disjoint sets of items to sell together. Of `filters`, only `across`, `within`, `no_variants`,
    /// `min_customers`, `keep_non_products`, `significant` and `alpha` apply.
    pub fn bundles(&self, options: &BundleOptions, filters: &RuleOptions) -> Result<Outcome<BundleTable>> {
        self.prepare_for(Query::Bundles(options, filters))?.bundles(options, filters)
    }

    /// Estimates what each product's buyers take in its place on other visits.
    pub fn switching(&self, options: &SwitchingOptions) -> Result<Outcome<SwitchingTable>> {
        self.prepare_for(Query::Switching(options))?.switching(options)
    }

    /// Predicts each customer's likeliest items on their next visit, repeats included.
    pub fn recommend_next_basket(&self, options: &RecommendOptions) -> Result<Outcome<NextBasketTable>> {
        self.prepare_for(Query::NextBasket(options))?.recommend_next_basket(options)
    }

    /// Holds out each customer's last visit, and measures the recall of [`Self::recommend_next_basket`] on it.
    pub fn evaluate_next_basket(&self, options: &RecommendOptions) -> Result<Outcome<NextBasketRecall>> {
        self.prepare_for(Query::EvaluateNextBasket(options))?.evaluate_next_basket(options)
    }

    /// Finds the baskets that contain every item in `names`.
    pub fn find_baskets_containing(&self, names: &[impl AsRef<str>]) -> Result<Outcome<BasketList>> {
        self.prepare_for(Query::FindBaskets(to_owned_names(names)))?.find_baskets_containing(names)
    }

    /// Finds the top companions of each product. Of `filters`, only `across`, `within`, `no_variants`,
    /// `min_customers` and `keep_non_products` apply.
    pub fn companions(
        &self,
        options: &CompanionOptions,
        filters: &RuleOptions,
    ) -> Result<Outcome<CompanionTable>> {
        self.prepare_for(Query::Companions(options, filters))?.companions(options, filters)
    }

    /// Mines the top rules of the whole view and of each group, and measures each rule in every group. Rules are
    /// pairs unless `max_length` or `min_length` is set.
    pub fn compare(&self, options: &RuleOptions) -> Result<Outcome<ComparisonTable>> {
        self.prepare_for(Query::Compare(options))?.compare(options)
    }

    /// Mines rules from a visit to the same customer's next one, or to any visit within `days`.
    pub fn next(&self, days: Option<f64>, options: &RuleOptions) -> Result<Outcome<RuleTable>> {
        self.prepare_for(Query::Next { days, options })?.next(days, options)
    }

    /// Recommends the top items to add to each basket, by `saved_rules`. Items in the read option `exclude` are
    /// never recommended.
    pub fn recommend(
        &self,
        saved_rules: &SavedRules,
        options: &RecommendOptions,
    ) -> Result<Outcome<RuleRecommendations>> {
        self.prepare_for(Query::RecommendByRules(saved_rules, options))?.recommend(saved_rules, options)
    }

    /// Recommends items for each basket, by a model that is fitted to `history` once.
    pub fn recommend_from(
        &self,
        history: &Self,
        options: &RecommendOptions,
    ) -> Result<Outcome<ModelRecommendations>> {
        self.view.recommend_from(&history.view, options)
    }

    /// Recommends items for one `basket`, using this view as the history.
    pub fn recommend_for_basket(
        &self,
        basket: &[impl AsRef<str>],
        options: &RecommendOptions,
    ) -> Result<Outcome<ModelRecommendations>> {
        self.view.recommend_for_basket(basket, options)
    }

    /// Computes the recommender's hit rate on the latest fifth of the baskets, or on a seeded fifth if they have no
    /// times.
    pub fn evaluate(&self, options: &RecommendOptions) -> Result<Outcome<HitRates>> {
        self.prepare_for(Query::Evaluate(options))?.evaluate(options)
    }
}

impl std::fmt::Debug for Analysis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Analysis")
            .field("options", self.options())
            .field("basket_count", &self.baskets().total())
            .finish_non_exhaustive()
    }
}

/// The own view is serialized through the cache, so that it and its fitted model are not written twice.
impl Serialize for Analysis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.cache.insert(self.view.clone());
        (&self.cache, self.options()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Analysis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (cache, options) = <(Arc<ViewCache>, ReadOptions)>::deserialize(deserializer)?;
        let view = cache.get_or_build(ViewSpec { options, requirements: Requirements::default() });
        Ok(Self { view: view.map_err(serde::de::Error::custom)?, cache })
    }
}
