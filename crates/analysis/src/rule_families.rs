//! Chooses the shortlist's rules that a preview shows: one for each family of variants.

use basketry::internal::{RuleScope, VariantFamilies};
use basketry::{Item, Rule, Rules};
use basketry_report::find_category_attribute;

/// Lists the items of `rule`, with each antecedent copy as its original.
fn list_items(rules: &Rules, rule: Rule) -> Vec<Item> {
    rule.lhs().iter().chain(rule.rhs()).map(|&item| rules.items().to_original_item(item)).collect()
}

/// Returns the families of each rule's items, and its scope. Rules with no variants among any of them have no families.
pub fn classify_rules(rules: &Rules) -> Vec<(Option<Vec<Item>>, RuleScope)> {
    let itemsets = Vec::from_iter(rules.iter().map(|rule| list_items(rules, rule)));
    let families = VariantFamilies::new(rules.items().variant_index(), &itemsets);
    let categories = find_category_attribute(&rules.items().attributes);
    let classify_rule = |(rule, items): (Rule, &Vec<Item>)| {
        let (lhs, rhs) = items.split_at(rule.lhs().len());
        let has_variants = items.iter().any(|&item| families.has_variants(item));
        let scope = families.find_scope(lhs, rhs, |item| categories?.get(item));
        // A rule within a family is about that family, whatever else its antecedent has.
        let subject_items = if scope == RuleScope::Family { rhs } else { items };
        (has_variants.then(|| families.list_families(subject_items)), scope)
    };
    rules.iter().zip(&itemsets).map(classify_rule).collect()
}
