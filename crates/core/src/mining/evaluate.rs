//! Evaluates rules that the caller specifies, without a search.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::itemsets::CountedItemsets;
use crate::rules::{ItemsetIndex, RuleOptions, RuleRecord, Rules};
use crate::significance::{Correction, StratifiedTest};
use crate::{Baskets, CsrArray, Direction, Error, Item, Items, Measure, Result, job};

/// Maximum antecedent length for `improvement`, which counts all 2ⁿ subsets of the antecedent.
const MAX_IMPROVEMENT_ITEMS: usize = 16;

/// A rule specified by item names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamedRule {
    /// The antecedent.
    pub lhs: Vec<String>,
    /// The consequent.
    pub rhs: Vec<String>,
}

impl From<crate::Rule<'_>> for NamedRule {
    fn from(rule: crate::Rule) -> Self {
        let [lhs, rhs] =
            [rule.lhs_names(), rule.rhs_names()].map(|names| names.into_iter().map(str::to_owned).collect());
        Self { lhs, rhs }
    }
}

/// Assigns sequential ids to distinct itemsets. Each is stored in the item order of its first occurrence.
#[derive(Default)]
struct ItemsetInterner {
    sets: CsrArray,
    ids: HashMap<Vec<Item>, u32>,
}

impl ItemsetInterner {
    fn intern_itemset(&mut self, items: &[Item]) -> u32 {
        let mut key = items.to_vec();
        key.sort_unstable();
        *self.ids.entry(key).or_insert_with(|| {
            self.sets.push(items);
            self.sets.len() as u32 - 1
        })
    }
}

impl Rules {
    /// Builds one rule per element of `sides`, in order. `count_support` returns the support count of an
    /// itemset.
    ///
    /// It is called for both sides, their union, and each antecedent item with and without the consequent. If
    /// `needs_improvement` is set, it is also called for every subset of the antecedent, with and without the
    /// consequent.
    pub fn from_counts(
        items: Arc<Items>,
        basket_count: u32,
        sides: &[[Vec<Item>; 2]],
        needs_improvement: bool,
        count_support: impl Fn(&[Item]) -> u32 + Sync,
    ) -> Result<Self> {
        let mut interner = ItemsetInterner::default();
        let side_ids: Vec<[u32; 2]> = sides
            .iter()
            .map(|[lhs, rhs]| [interner.intern_itemset(lhs), interner.intern_itemset(rhs)])
            .collect();
        let mut union_ids = Vec::new();
        for [lhs, rhs] in sides {
            let mut union = [&lhs[..], rhs].concat();
            union.sort_unstable();
            if lhs.is_empty() || rhs.is_empty() {
                return Err(Error::usage(
                    "a rule requires at least one item on each side: set ⟦lhs⟧ and ⟦rhs⟧",
                ));
            }
            if let Some(duplicate) = union.array_windows().find(|[a, b]| a == b) {
                return Err(Error::usage(format!(
                    "item '{}' occurs twice in one rule",
                    items.name(duplicate[0])
                )));
            }
            if needs_improvement && lhs.len() > MAX_IMPROVEMENT_ITEMS {
                return Err(Error::limit(format!(
                    "improvement supports at most {MAX_IMPROVEMENT_ITEMS} antecedent items (got: {})",
                    lhs.len()
                )));
            }
            union_ids.push(interner.intern_itemset(&union));
            let mut intern_subset = |subset: &[Item]| {
                [interner.intern_itemset(subset), interner.intern_itemset(&[subset, rhs].concat())]
            };
            lhs.iter().for_each(|&item| _ = intern_subset(&[item]));
            for subset_mask in 1..if needs_improvement { 1 << lhs.len() } else { 0 } {
                intern_subset(&Vec::from_iter(
                    (0..lhs.len()).filter(|bit| subset_mask >> bit & 1 == 1).map(|bit| lhs[bit]),
                ));
            }
        }
        let mut rules = Self::from_itemsets(items, basket_count, interner.sets, count_support)?;
        rules.has_subsets = needs_improvement;
        let counts = union_ids.iter().map(|&union_id| rules.itemsets.counts[union_id as usize]);
        rules.records = side_ids
            .into_iter()
            .zip(counts)
            .map(|([lhs, rhs], count)| RuleRecord { lhs, rhs, count })
            .collect();
        Ok(rules)
    }

    pub(super) fn from_single_items(baskets: &Baskets) -> Result<Self> {
        let singletons = (0..baskets.items().len() as Item).map(|item| [item]).collect();
        Self::from_itemsets(baskets.items().clone(), baskets.total(), singletons, |set| {
            baskets.item_counts()[set[0] as usize]
        })
    }

    /// Creates an empty rule set that indexes the distinct itemsets `sets`.
    pub(super) fn from_itemsets(
        items: Arc<Items>,
        basket_count: u32,
        sets: CsrArray,
        count_support: impl Fn(&[Item]) -> u32 + Sync,
    ) -> Result<Self> {
        job::begin_phase("counting", sets.len());
        let counts = (0..sets.len())
            .into_par_iter()
            .map(|set_index| job::advance_progress(1).map(|()| count_support(&sets[set_index])));
        let itemsets = CountedItemsets { counts: counts.collect::<Result<_>>()?, sets };
        let index = ItemsetIndex::from_itemsets(items.len(), &itemsets)?;
        Ok(Self { itemsets, ..Self::new(items, basket_count, index) })
    }
}

impl Baskets {
    /// Computes the measures of the rule `lhs → rhs`, with no minimum support. An item name that is not in
    /// the data is an error.
    pub fn measure(
        &self,
        lhs: &[impl AsRef<str>],
        rhs: &[impl AsRef<str>],
        options: &RuleOptions,
    ) -> Result<Rules> {
        let find_items = |names: &mut dyn Iterator<Item = &str>| -> Result<Vec<Item>> {
            let mut items = names.map(|name| self.items().find(name)).collect::<Result<Vec<_>>>()?;
            items.sort_unstable();
            items.dedup();
            Ok(items)
        };
        let sides = [
            find_items(&mut lhs.iter().map(AsRef::as_ref))?,
            find_items(&mut rhs.iter().map(AsRef::as_ref))?,
        ];
        self.measure_sides(self.items().clone(), vec![sides], options)
    }

    /// Computes the measures of `rules`, in order. An item that is not in the data has count 0 and is
    /// appended to [`Rules::items`].
    pub fn measure_all(&self, rules: &[NamedRule], options: &RuleOptions) -> Result<Rules> {
        let (mut unseen_names, mut item_ids) = (Vec::new(), HashMap::<&str, Item>::default());
        let mut sides = Vec::new();
        for NamedRule { lhs, rhs } in rules {
            sides.push([lhs, rhs].map(|names| {
                Vec::from_iter(names.iter().map(|name| {
                    *item_ids.entry(name).or_insert_with(|| {
                        self.items().get(name).unwrap_or_else(|| {
                            unseen_names.push(name.as_str());
                            (self.items().len() + unseen_names.len() - 1) as Item
                        })
                    })
                }))
            }));
        }
        self.measure_sides(Arc::new(self.items().with_extra_names(&unseen_names)), sides, options)
    }

    /// Computes the measures of `sides`. Of `options`, only `test`, `alpha`, `direction` and `columns` apply.
    fn measure_sides(
        &self,
        items: Arc<Items>,
        mut sides: Vec<[Vec<Item>; 2]>,
        options: &RuleOptions,
    ) -> Result<Rules> {
        sides
            .iter_mut()
            .flat_map(|[lhs, _]| lhs)
            .for_each(|item| *item = self.items().to_antecedent_item(*item));
        let options = &RuleOptions { min_support: Some(crate::MinSupport::Count(1)), ..options.clone() };
        options.validate()?;
        options.validate_features(self.features())?;
        let needs_improvement = options.uses_measure(Measure::Improvement);
        let mut rules = Rules::from_counts(items, self.total(), &sides, needs_improvement, |set| {
            self.count_support(set)
        })?;
        let direction = options.direction.unwrap_or(if self.features().is_table {
            Direction::Both
        } else {
            Direction::Up
        });
        rules.provenance.direction = direction;
        if options.statistics_level().is_some() || self.design().needs_complete_case_analysis() {
            let test =
                StratifiedTest::new(self, options.alpha, Correction::Prespecified(sides.len()), direction);
            test.compute_complete_case_measures(&mut rules, needs_improvement)?;
            test.add_intervals(&mut rules)?;
            options
                .statistics_level()
                .map(|statistics_level| test.add_statistics(&mut rules, statistics_level))
                .transpose()?;
        }
        rules.add_values(self)?;
        Ok(rules)
    }
}
