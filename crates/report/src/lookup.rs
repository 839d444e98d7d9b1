//! Lookup data for all products, or all conditions of a study, including those that occur in no rule.

use basketry::{Baskets, CompanionOptions, Companions, Item, Labels, Measure, Result, RuleOptions};
use serde_json::{Value, json};

/// Maximum number of products in the lookup. The most frequent are retained.
const MAX_PRODUCTS: usize = 15_000;
/// Keywords that identify a category attribute by its title, in priority order.
const CATEGORY_KEYWORDS: [&str; 6] = ["categor", "department", "aisle", "group", "kind", "type"];

/// Serializes each product's count and companions, by descending count. `web/src/views/result.ts` defines the schema.
pub fn serialize_products(baskets: &Baskets, companions: Option<&Companions>) -> Result<Value> {
    let companions = match companions {
        Some(companions) => companions,
        None => &baskets.companions(&CompanionOptions::default(), &RuleOptions::default())?,
    };
    let (items, counts) = (baskets.items(), baskets.item_counts());
    let mut top_products = Vec::from_iter(0..items.product_count() as Item);
    top_products.sort_by_key(|&item| !counts[item as usize]);
    top_products.truncate(MAX_PRODUCTS);
    let mut companion_lists = vec![Vec::new(); items.product_count()];
    for companion in &companions.entries {
        let rule = companions.get_rule(companion);
        let [confidence, lift] = [Measure::Confidence, Measure::AdjustedLift]
            .map(|measure| (rule.get(measure) * 1e4).round() / 1e4);
        let basis = if companion.source_index == 0 { "" } else { rule.lhs_names()[0] };
        companion_lists[companion.product as usize].push(json!([
            items.display_name(rule.rhs()[0]),
            rule.counts().joint,
            confidence,
            lift,
            basis
        ]));
    }
    let product_rows = top_products.iter().map(|&item| {
        json!([
            items.display_name(item),
            counts[item as usize],
            std::mem::take(&mut companion_lists[item as usize]),
            (f64::from(counts[item as usize]) / f64::from(baskets.total())) as f32,
            items.labels.as_ref().map_or("", |_| items.name(item))
        ])
    });
    Ok(json!({
        "list": Value::from_iter(product_rows),
        "productCount": items.product_count(),
    }))
}

/// Returns the attribute whose title matches `CATEGORY_KEYWORDS`, if any.
pub fn find_category_attribute(attributes: &[Labels]) -> Option<&Labels> {
    CATEGORY_KEYWORDS.iter().find_map(|keyword| {
        attributes.iter().find(|attribute| attribute.title.to_lowercase().contains(keyword))
    })
}

/// Returns the name and case count of each `column=value` item, grouped by source column.
pub fn group_conditions_by_column(baskets: &Baskets) -> Vec<Vec<(&str, u32)>> {
    let mut columns = std::collections::BTreeMap::<u32, Vec<_>>::new();
    for (table, (item, name)) in baskets
        .design()
        .table
        .iter()
        .flat_map(|table| std::iter::repeat(table).zip(baskets.items().names().iter().enumerate()))
    {
        columns.entry(table.item_columns[item]).or_default().push((name, baskets.item_counts()[item]));
    }
    columns.into_values().collect()
}
