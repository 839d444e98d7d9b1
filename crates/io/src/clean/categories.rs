//! Category items such as `category=beer`. Membership follows each line's product, whatever `level` merges.

use basketry::internal::{format_name_hint, to_normalized_key};
use basketry::{CsrArray, Error, Item, Items, Labels, MISSING_LABEL, Names, Result};

use super::products::{ProductAttributes, aggregate_attribute, label_missing_value};
use crate::columns::Column;
use crate::{Diagnostic, ViewSpec, diagnostic, message};

/// Maximum number of items that the note on ambiguous levels names.
const MAX_NAMED_ITEMS: usize = 5;

/// The products before `level` replaces them, and the items after. Slices are indexed by raw name.
pub struct ProductMapping<'a> {
    pub attributes: &'a ProductAttributes,
    pub product_count: usize,
    pub product_ids: &'a [Item],
    pub item_ids: &'a [Item],
    pub frequencies: &'a [usize],
}

impl ProductMapping<'_> {
    /// Iterates over `(raw name index, item, code in attribute)`, where `attribute` is indexed by product.
    fn iter_raw_names(&self, attribute: &Column) -> impl Iterator<Item = (u32, Item, u32)> {
        let mappings = (0..)
            .zip(self.item_ids.iter().zip(self.product_ids))
            .filter(|(_, (item, _))| **item != Item::MAX);
        mappings.map(|(index, (&item, &product))| (index, item, attribute.codes[product as usize]))
    }

    /// Appends the categories that `spec` requires to `items`. Returns the categories of each raw name, with codes
    /// that follow those of the raw names, or `None` if there are none.
    /// Adds a note on the items that span several values of a required attribute.
    pub fn add_category_items(
        &self,
        items: &mut Items,
        spec: &ViewSpec,
        notes: &mut Vec<Diagnostic>,
    ) -> Result<Option<CsrArray>> {
        let category_names = spec.requirements.items.iter().filter(|name| items.get(name).is_none());
        let requests = Vec::from_iter(category_names.filter_map(|name| name.split_once('=')));
        let (mut categories, mut memberships) = (Vec::new(), Vec::new());
        for (attribute_index, raw_attribute) in self.attributes.attributes.iter().enumerate() {
            let is_this_attribute =
                |title: &str| self.attributes.find_attribute_index(title) == Some(attribute_index);
            let requests = Vec::from_iter(requests.iter().filter(|request| is_this_attribute(request.0)));
            if requests.is_empty()
                && !spec.requirements.attributes.iter().any(|title| is_this_attribute(title))
            {
                continue;
            }
            let attribute =
                aggregate_attribute(raw_attribute, self.product_count, self.product_ids, self.frequencies);
            let iter_values = || attribute.values.iter().map(label_missing_value);
            let find_code = |&&(title, value): &&(&str, &str)| {
                let key = to_normalized_key(value);
                iter_values().position(|category| to_normalized_key(category) == key).ok_or_else(|| {
                    Error::data(format!(
                        "no product in the data has the value '{value}' for attribute '{title}'{}",
                        format_name_hint(value, iter_values())
                    ))
                })
            };
            let codes =
                requests.iter().map(find_code).collect::<Result<std::collections::BTreeSet<usize>>>()?;
            let mut is_member_by_item = vec![false; items.len()];
            for code in codes {
                // Items record membership as an attribute, so that no rule pairs a category with a member.
                let (mut member_flags, category_code) =
                    (vec![0; items.len()], (self.item_ids.len() + categories.len()) as u32);
                for (index, item, _) in
                    self.iter_raw_names(&attribute).filter(|raw_name| raw_name.2 == code as u32)
                {
                    (member_flags[item as usize], is_member_by_item[item as usize]) = (1, true);
                    memberships.push((index, category_code));
                }
                let names = Names::from_iter([MISSING_LABEL, label_missing_value(&attribute.values[code])]);
                categories.push((items.attributes.len(), 1));
                items.attributes.push(Labels {
                    title: raw_attribute.title.clone(),
                    names: names.into(),
                    codes: member_flags,
                });
            }
            notes.extend(self.describe_spanning_items(
                items,
                &attribute,
                &raw_attribute.title,
                &is_member_by_item,
                spec,
            ));
        }
        if categories.is_empty() {
            return Ok(None);
        }
        *items = items.with_categories(&categories);
        Ok(Some(CsrArray::from_pairs(self.item_ids.len(), memberships.iter().copied())))
    }

    /// Names the items whose products have several values of `attribute`, category members first.
    fn describe_spanning_items(
        &self,
        items: &Items,
        attribute: &Column,
        attribute_title: &str,
        is_member_by_item: &[bool],
        spec: &ViewSpec,
    ) -> Option<Diagnostic> {
        let (mut first_codes, mut spanning_items) = (vec![None; items.len()], Vec::new());
        for (_, item, code) in self.iter_raw_names(attribute) {
            spanning_items.extend((*first_codes[item as usize].get_or_insert(code) != code).then_some(item));
        }
        spanning_items.sort_unstable_by_key(|&item| (!is_member_by_item[item as usize], item));
        spanning_items.dedup();
        let examples =
            Vec::from_iter(spanning_items.iter().take(MAX_NAMED_ITEMS).map(|&item| items.name(item)));
        (!examples.is_empty()).then(|| {
            diagnostic!(
                "level_spans_categories",
                "Found {value_count:value} of '{level: / }' in several values of '{column}'{lead} {examples:?}",
                value_count = spanning_items.len(),
                level = spec.options.level.clone(),
                column = attribute_title,
                lead = message!(if spanning_items.len() > MAX_NAMED_ITEMS { ", such as" } else { ":" }),
                examples
            )
        })
    }
}
