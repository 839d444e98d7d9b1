//! Recognizes the items that are not products, such as postage, by their whole name.

use std::sync::LazyLock;

use basketry::{Item, Items};
use foldhash::HashSet;
use rayon::prelude::*;

use crate::values::names::{iter_normalized_chars, normalize_name};

/// No listed name is longer than this in bytes, even with extra punctuation.
const MAX_NAME_LEN: usize = 40;

static NORMALIZED_NAMES: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let lines = include_str!("../values/non_products.txt").lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(normalize_name).collect()
});

/// Returns the items whose name or label is in the list, in ascending order.
pub fn find_non_products(items: &Items) -> Vec<Item> {
    let check_item = |buffer: &mut String, item: Item| {
        let label = items
            .labels
            .as_ref()
            .and_then(|labels| labels.get(item))
            .filter(|&label| label != basketry::MISSING_LABEL);
        let is_listed = |name: &str| {
            buffer.clear();
            name.len() <= MAX_NAME_LEN
                && name != basketry::MISSING_LABEL
                && !name.bytes().any(|byte| byte.is_ascii_digit())
                && {
                    buffer.extend(iter_normalized_chars(name));
                    NORMALIZED_NAMES.contains(buffer)
                }
        };
        [items.name(item)].into_iter().chain(label).any(is_listed).then_some(item)
    };
    (0..items.product_count() as Item)
        .into_par_iter()
        .with_min_len(1 << 16)
        .map_init(String::new, check_item)
        .flatten_iter()
        .collect()
}
