//! Converts raw item names to items: drops blanks, merges name variants, and applies exclusions and the
//! catalog.

use std::collections::BTreeSet;

use basketry::internal::{append_category_codes, format_name_hint, to_lookup_key};
use basketry::{Baskets, CsrArray, Design, Error, Item, Items, Labels, Names, Result};
use rayon::prelude::*;

use super::categories::ProductMapping;
use super::non_products::find_non_products;
use super::products::ProductAttributes;
use crate::columns::{Lists, count_codes};
use crate::lookup::Catalog;
use crate::normalize::{
    canonicalize_names, describe_merges, describe_near_duplicates, find_duplicate_candidates,
};
use crate::values::{is_code, numbers};
use crate::{Diagnostic, ReadOptions, ViewSpec, diagnostic};

/// Minimum number of product codes for a name such as `NA` to be treated as null.
const MIN_PRODUCT_CODES: usize = 3;

/// Whether `raw_names` are used as they are: by request, or because numeric codes have no variants.
fn is_exact(raw_names: &Names, exact_names: bool) -> bool {
    exact_names || raw_names.text().bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns the indices of the `raw_names` that may be duplicates, or none if `exact_names`.
fn find_merge_candidates(raw_names: &Names, exact_names: bool) -> Vec<usize> {
    if exact_names { Vec::new() } else { find_duplicate_candidates(raw_names) }
}

/// Returns the canonical form of each raw name, or `None` if it is blank, null or unused.
fn resolve_names<'a>(
    raw_names: &'a Names,
    frequencies: &[usize],
    candidates: &[usize],
    exact_names: bool,
) -> Vec<Option<&'a str>> {
    let names = if exact_names {
        raw_names.iter().collect()
    } else {
        canonicalize_names(raw_names, frequencies, candidates)
    };
    // If all other names are product codes, a marker such as `NULL` is a missing value.
    let is_null = |name: &str| {
        !name.ends_with(|character: char| character.is_ascii_digit()) && numbers::is_missing(name)
    };
    let non_null_names = || raw_names.iter().filter(|name| !is_null(name));
    let has_nulls = non_null_names().count() < raw_names.len()
        && non_null_names().count() >= MIN_PRODUCT_CODES
        && non_null_names().all(|name| is_code(name.trim()));
    let filter_name = |(name, &frequency): (&'a str, _)| {
        (frequency > 0 && !name.trim_start().is_empty() && !(has_nulls && is_null(name))).then_some(name)
    };
    names.into_par_iter().zip(frequencies).map(filter_name).collect()
}

/// Builds the sorted `Items`, and returns each name's item id (`Item::MAX` for `None`).
fn assign_item_ids(names: &[Option<&str>]) -> (Items, Vec<Item>) {
    let (items, item_ids) = Items::from_names(&names.iter().flatten().collect());
    let mut item_ids = item_ids.into_iter();
    (items, names.iter().map(|name| name.and_then(|_| item_ids.next()).unwrap_or(Item::MAX)).collect())
}

/// Builds `Items` from `raw_names` and their `frequencies`. Also returns each raw name's item id, or
/// `Item::MAX` if it is blank.
pub fn build_items(raw_names: &Names, frequencies: &[usize], exact_names: bool) -> (Items, Vec<Item>) {
    assign_item_ids(&resolve_names(
        raw_names,
        frequencies,
        &find_merge_candidates(raw_names, exact_names),
        exact_names,
    ))
}

/// Sets the names listed in `--exclude` to `None`, and sets `is_matched` for each exclusion that matched.
fn exclude_names(names: &mut [Option<&str>], options: &ReadOptions, is_matched: &mut [bool]) {
    let to_key = |name: &str| to_lookup_key(name, options.exact_names);
    let excluded_keys = Vec::from_iter(options.exclude.iter().map(|name| to_key(name)));
    for name in names.iter_mut().filter(|name| name.is_some() && !excluded_keys.is_empty()) {
        let item_key = name.map(to_key);
        for index in
            (0..excluded_keys.len()).filter(|&index| item_key.as_ref() == Some(&excluded_keys[index]))
        {
            (is_matched[index], *name) = (true, None);
        }
    }
}

/// Baskets of raw item names.
pub struct RawBaskets {
    pub lists: Lists,
    /// The monetary value of each entry of `lists`.
    pub values: Option<Vec<f64>>,
    /// Whether each entry of `lists` may be in an antecedent, if that is restricted.
    pub antecedent_mask: Option<Vec<bool>>,
    /// Indexed by raw name, as is `design.table`.
    pub item_attributes: Vec<Labels>,
    pub design: Design,
}

pub fn build_baskets(
    RawBaskets { lists, values, antecedent_mask, item_attributes, mut design }: RawBaskets,
    has_integer_names: bool,
    catalog: Option<&Catalog>,
    spec: &ViewSpec,
    notes: &mut Vec<Diagnostic>,
) -> Result<Baskets> {
    let (options, exact_names) = (&spec.options, is_exact(&lists.values, spec.options.exact_names));
    let (frequencies, candidates) = rayon::join(
        || count_codes(lists.values.len(), lists.rows.values()),
        || find_merge_candidates(&lists.values, exact_names),
    );
    let mut names = resolve_names(&lists.values, &frequencies, &candidates, exact_names);
    notes.extend(describe_merges(&lists.values, &names, &candidates));
    let count_named_lines = |names: &[Option<&str>]| {
        names
            .iter()
            .zip(&frequencies)
            .filter(|(name, _)| name.is_some())
            .map(|(_, frequency)| frequency)
            .sum::<usize>()
    };
    let named_line_count = count_named_lines(&names);
    if named_line_count < lists.rows.values().len() && design.table.is_none() {
        notes.push(diagnostic!(
            "blank_items_ignored",
            "Ignored {line_count:blank item}",
            line_count = lists.rows.values().len() - named_line_count
        ));
    }

    let mut is_matched = vec![false; options.exclude.len()];
    exclude_names(&mut names, options, &mut is_matched);
    let products = ProductAttributes::new(item_attributes, catalog, &names, spec, notes)?;
    // Categories are defined on the products, which `level` is about to replace.
    let has_categories = !options.level.is_empty()
        && !(spec.requirements.items.is_empty() && spec.requirements.attributes.is_empty());
    let original_products = has_categories.then(|| assign_item_ids(&names));
    products.roll_up_names(&mut names, options);
    exclude_names(&mut names, options, &mut is_matched);
    for (unmatched_name, _) in options.exclude.iter().zip(is_matched).filter(|(_, is_matched)| !is_matched) {
        let suggestion = format_name_hint(
            unmatched_name,
            BTreeSet::from_iter(names.iter().flatten().copied()).into_iter(),
        );
        notes.push(diagnostic!(
            "item_not_found",
            "There is no item '{item}' to leave out (⟦exclude⟧){hint}",
            item = unmatched_name,
            hint = suggestion
        ));
    }
    let retained_line_count = count_named_lines(&names);
    if retained_line_count < named_line_count {
        notes.push(diagnostic!(
            "items_excluded",
            "Left out {line_count:line} of {items} (⟦exclude⟧)",
            line_count = named_line_count - retained_line_count,
            items = options.exclude.clone()
        ));
    }

    let (mut items, mut item_ids) = assign_item_ids(&names);
    (items.has_exact_names, items.has_integer_names) =
        (options.exact_names, has_integer_names && options.level.is_empty());
    products.attach_attributes(&mut items, &item_ids, &frequencies)?;
    if design.table.is_none() {
        items.non_products = find_non_products(&items);
    }
    notes.extend(describe_near_duplicates(&items, candidates.iter().map(|&index| item_ids[index]).collect()));
    let (product_count, product_ids) =
        original_products.as_ref().map_or((items.len(), &item_ids), |(products, ids)| (products.len(), ids));
    let mapping = ProductMapping {
        attributes: &products,
        product_count,
        product_ids,
        item_ids: &item_ids,
        frequencies: &frequencies,
    };
    let categories_by_name = mapping.add_category_items(&mut items, spec, notes)?;
    if let Some(table) = &mut design.table {
        let raw_name_columns = std::mem::replace(&mut table.item_columns, vec![u32::MAX; items.len()]);
        item_ids
            .iter()
            .zip(raw_name_columns)
            .filter(|pair| *pair.0 != Item::MAX)
            .for_each(|(&item, column)| table.item_columns[item as usize] = column);
        for level in &options.reference {
            let item = items.find(level)?;
            let column = table.item_columns[item as usize];
            if table.reference_levels.iter().any(|entry| entry.0 == column) {
                return Err(Error::usage(format!("⟦reference⟧ has two levels of the column of '{level}'")));
            }
            table.reference_levels.push((column, item));
        }
    }
    item_ids.extend(items.product_count() as Item..items.len() as Item);
    let encode_lines = |items: Items, rows: CsrArray, values: Option<Vec<f64>>| {
        let (rows, values) = match &categories_by_name {
            Some(categories_by_name) => append_category_codes(&rows, values.as_deref(), categories_by_name),
            None => (rows, values),
        };
        Baskets::from_codes(items, &item_ids, rows, values)
    };
    let antecedent_lines = antecedent_mask.map(|mask| {
        let select_codes = |row| {
            Vec::from_iter(
                lists.rows.span(row).filter(|&line| mask[line]).map(|line| lists.rows.values()[line]),
            )
        };
        let values = values
            .as_ref()
            .map(|values| values.iter().zip(&mask).filter(|line| *line.1).map(|line| *line.0).collect());
        encode_lines(items.clone(), (0..lists.rows.len()).map(select_codes).collect(), values)
    });
    let mut baskets = encode_lines(items, lists.rows, values)?.with_design(design)?;
    if let Some(antecedent_lines) = antecedent_lines {
        baskets = baskets.with_antecedent_lines(&antecedent_lines?)?;
    }
    let product_counts = &baskets.item_counts()[..baskets.items().product_count()];
    let repeat_count =
        retained_line_count - product_counts.iter().map(|&count| count as usize).sum::<usize>();
    if repeat_count > 0 {
        notes.push(diagnostic!(
            "repeats_merged",
            "Counted an item once per {basket}, which dropped {repeat_count:repeat}",
            repeat_count
        ));
    }
    Ok(baskets)
}
