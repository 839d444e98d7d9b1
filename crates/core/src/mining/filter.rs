//! Rule filters that need only items and support counts.

use std::ops::RangeInclusive;

use crate::rules::{IndexEntry, RuleRecord};
use crate::significance::Correction;
use crate::{
    Counts, Decimal, Design, Direction, Error, Item, Items, Measure, Result, Rule, RuleOptions, Rules,
};

pub struct Filter {
    pub lengths: RangeInclusive<usize>,
    pub max_rhs: usize,
    pub lhs: Vec<Item>,
    pub rhs: Vec<Item>,
    min_confidence: Option<Decimal>,
    min_lift: Option<Decimal>,
    should_prune: bool,
    pub direction: Direction,
    /// If set, the thresholds are applied after the complete-case measures have been computed.
    is_deferred: bool,
    /// Indices of the attributes whose values must differ (`across`) or be equal (`within`) between the
    /// sides.
    across_attribute: Option<usize>,
    within_attribute: Option<usize>,
    is_unordered: bool,
    should_omit_variants: bool,
    should_omit_non_products: bool,
    /// For the shortlist of a table with dependent columns, each item's column and the pairs of those columns.
    item_columns: Vec<u32>,
    dependent_columns: Vec<[u32; 2]>,
    /// Whether `across`, `within`, `no_variants` or `unordered` is set, or there are category, copied or omitted
    /// items.
    has_pair_constraints: bool,
}

impl Correction {
    /// The multiple-testing correction over all rules that a search with this filter could find.
    pub fn from_search(items: &Items, Filter { lengths, max_rhs, lhs, rhs, .. }: &Filter) -> Self {
        Self::SearchSpace {
            item_count: items.original_count(),
            lengths: lengths.clone(),
            max_rhs: *max_rhs,
            lhs_item_count: lhs.len(),
            rhs_item_count: rhs.len(),
        }
    }
}

fn has_same_value(items: &Items, attribute_index: usize, first: Item, second: Item) -> bool {
    let codes = &items.attributes[attribute_index].codes;
    codes[first as usize] == codes[second as usize]
}

impl Filter {
    pub fn new(items: &Items, design: &Design, options: &RuleOptions) -> Result<Self> {
        let find_items = |names: &[String]| -> Result<Vec<Item>> {
            let mut items = names.iter().map(|name| items.find(name)).collect::<Result<Vec<_>>>()?;
            items.sort_unstable();
            items.dedup();
            Ok(items)
        };
        let find_attribute =
            |name: &Option<String>| name.as_deref().map(|name| items.find_attribute(name)).transpose();
        let (across_attribute, within_attribute, is_unordered) =
            (find_attribute(&options.across)?, find_attribute(&options.within)?, options.unordered);
        let (lhs, rhs) = (find_items(&options.lhs)?, find_items(&options.rhs)?);
        if !options.lhs_where.is_empty() && !items.has_antecedent_copies() {
            return Err(Error::usage(
                "⟦lhs_where⟧ requires baskets that were built with their antecedent lines",
            ));
        }
        let should_omit_non_products = options.omits_non_products(items);
        let (item_columns, dependent_columns) = (design.table.as_ref())
            .filter(|table| options.is_shortlist() && !table.dependent_columns.is_empty())
            .map(|table| (table.item_columns.clone(), table.dependent_columns.clone()))
            .unwrap_or_default();
        Ok(Self {
            across_attribute,
            within_attribute,
            is_unordered,
            has_pair_constraints: across_attribute.or(within_attribute).is_some()
                || is_unordered
                || options.no_variants
                || items.product_count() < items.len()
                || items.is_sequential()
                || should_omit_non_products,
            should_omit_non_products,
            should_omit_variants: options.no_variants,
            item_columns,
            dependent_columns,

            lengths: options.length_range()?,
            max_rhs: options.max_rhs,
            lhs: lhs.into_iter().map(|item| items.to_antecedent_item(item)).collect(),
            rhs: rhs.into_iter().map(|item| items.to_next_visit_item(item)).collect(),
            min_confidence: options.min_confidence.filter(|threshold| !threshold.is_zero()),
            min_lift: options.min_lift.filter(|threshold| !threshold.is_zero()),
            should_prune: options.should_prune(),
            direction: options.direction.unwrap_or_default(),
            is_deferred: design.needs_complete_case_analysis(),
        })
    }

    /// The items of which every rule has one, or none if there is no such requirement.
    pub fn get_anchor_items(&self) -> &[Item] {
        if self.rhs.is_empty() { &self.lhs } else { &self.rhs }
    }

    /// Whether every partition of an itemset with a length in `lengths` is accepted.
    pub fn accepts_all(&self) -> bool {
        self.is_prune_only() && !self.should_prune && !self.has_side_constraints()
    }

    fn has_side_constraints(&self) -> bool {
        self.has_pair_constraints || !self.dependent_columns.is_empty()
    }

    /// Whether no filter is active other than pruning and the dependent columns, which reject few of the top pairs.
    pub fn is_prune_only(&self) -> bool {
        self.lhs.is_empty()
            && self.rhs.is_empty()
            && self.min_confidence.is_none()
            && self.min_lift.is_none()
            && !self.has_pair_constraints
    }

    /// Whether two items may be in one rule, on the same side or not.
    pub fn allows_together(&self, items: &Items, first: Item, second: Item) -> bool {
        !(self.should_omit_non_products && (items.is_non_product(first) || items.is_non_product(second)))
            && !items.is_overlapping(first, second)
            && self.within_attribute.is_none_or(|index| has_same_value(items, index, first, second))
    }

    /// Whether item `lhs` may be in the antecedent when item `rhs` is in the consequent.
    pub fn allows_pair(&self, items: &Items, lhs: Item, rhs: Item) -> bool {
        let is_in_order = (!items.is_sequential()
            || !items.is_next_visit_item(lhs) && items.is_next_visit_item(rhs))
            && items.is_antecedent_copy(lhs) == items.has_antecedent_copies()
            && !items.is_antecedent_copy(rhs);
        let columns = self.item_columns.get(lhs as usize).zip(self.item_columns.get(rhs as usize));
        let is_dependent = columns
            .is_some_and(|(&a, &b)| self.dependent_columns.binary_search(&[a.min(b), a.max(b)]).is_ok());
        is_in_order
            && !is_dependent
            && self.allows_together(items, lhs, rhs)
            && !self.across_attribute.is_some_and(|index| has_same_value(items, index, lhs, rhs))
            && !(self.should_omit_variants && items.variant_index().are_variants(lhs, rhs))
    }

    fn allows_sides(&self, rules: &Rules, lhs: IndexEntry, rhs: IndexEntry) -> bool {
        let (items, lhs_items, rhs_items) =
            (&rules.items, rules.itemset(lhs.set_index), rules.itemset(rhs.set_index));
        let is_reverse_preferred = || {
            (rhs.count, rhs_items) < (lhs.count, lhs_items)
                && self.allows_lhs(rhs_items)
                && self.allows_rhs(lhs_items[0])
        };
        let is_redundant = |side: &[Item]| {
            (1..side.len()).any(|index| {
                side[..index].iter().any(|&other_item| items.is_overlapping(side[index], other_item))
            })
        };
        let is_excluded = || {
            lhs_items.iter().any(|&lhs_item| {
                rhs_items.iter().any(|&rhs_item| !self.allows_pair(items, lhs_item, rhs_item))
            }) || is_redundant(lhs_items)
                || is_redundant(rhs_items)
                || self.is_unordered && is_reverse_preferred()
        };
        self.allows_lhs(lhs_items) && !(self.has_side_constraints() && is_excluded())
    }

    #[inline]
    pub fn allows_rhs(&self, item: Item) -> bool {
        self.rhs.is_empty() || self.rhs.binary_search(&item).is_ok()
    }

    #[inline]
    pub fn allows_lhs(&self, items: &[Item]) -> bool {
        self.lhs.is_empty() || items.iter().any(|item| self.lhs.binary_search(item).is_ok())
    }

    #[inline(always)]
    pub fn meets_min_confidence(&self, joint_count: u32, lhs_count: u32) -> bool {
        self.is_deferred
            || self
                .min_confidence
                .is_none_or(|threshold| threshold.is_met_by(joint_count.into(), lhs_count.into()))
    }

    #[inline(always)]
    fn meets_thresholds(&self, counts: Counts) -> bool {
        let [joint_count, lhs_count, rhs_count, basket_count] =
            [counts.joint, counts.lhs, counts.rhs, counts.total].map(u64::from);
        self.meets_min_confidence(counts.joint, counts.lhs)
            && self.min_lift.is_none_or(|threshold| {
                threshold.is_met_by(joint_count * basket_count, lhs_count * rhs_count)
            })
    }

    /// Whether the rule `lhs → rhs` passes the filter. The caller has already checked `allows_rhs`.
    #[inline(always)]
    pub fn accepts_rule(&self, rules: &Rules, count: u32, lhs: IndexEntry, rhs: IndexEntry) -> bool {
        if self.is_deferred {
            return self.allows_sides(rules, lhs, rhs);
        }
        let is_allowed = self.meets_thresholds(Counts {
            joint: count,
            lhs: lhs.count,
            rhs: rhs.count,
            total: rules.basket_count,
        });
        if self.lhs.is_empty() && !self.should_prune && !self.has_side_constraints() {
            return is_allowed;
        }
        is_allowed
            && self.allows_sides(rules, lhs, rhs)
            && (!self.should_prune
                || rules
                    .candidate_rule(RuleRecord { lhs: lhs.set_index, rhs: rhs.set_index, count })
                    .has_improvement(self.direction))
    }

    /// Whether the complete-case measures of `rule` meet the thresholds.
    pub fn accepts_complete_case_rule(&self, rule: Rule) -> bool {
        let meets_threshold = |threshold: Option<Decimal>, measure| {
            threshold.is_none_or(|threshold| rule.get(measure) >= threshold.to_f64())
        };
        meets_threshold(self.min_confidence, Measure::Confidence)
            && meets_threshold(self.min_lift, Measure::Lift)
            && (!self.should_prune || rule.has_improvement(self.direction))
    }
}
