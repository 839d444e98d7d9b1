//! The item dictionary: name ordering, lookup, and the items that stand for categories or roles.

use std::sync::OnceLock;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::name_matching::{format_name_hint, to_lookup_key, to_normalized_key};
use super::variants::VariantIndex;
use crate::util::sort_key::{self, SortKeyBuilder};
use crate::{Error, Item, Labels, Names, Result};

/// The label that replaces an empty attribute value.
pub const MISSING_LABEL: &str = "(none)";

/// The item dictionary. Names are sorted numerically if all are numbers, otherwise lexicographically.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Items {
    names: Names,
    /// The input names were integers, so results return them as integers.
    pub has_integer_names: bool,
    /// Names are matched exactly, not by [`to_normalized_key`].
    pub has_exact_names: bool,
    /// The display label of each item, if the names are ids.
    pub labels: Option<Labels>,
    /// Per-item attributes, such as the category.
    pub attributes: Vec<Labels>,
    /// The ascending items that are not products, such as postage.
    pub non_products: Vec<Item>,
    /// The attribute index of each category item. Category items come last, and share that attribute's value
    /// with their member products.
    category_attributes: Vec<usize>,
    /// For sequential rules, each item has a copy for the next visit; `true` marks those copies. Otherwise
    /// empty.
    next_visit_flags: Vec<bool>,
    /// Whether the second half of the items are copies of the first, which stand for the lines that may be in an
    /// antecedent.
    has_antecedent_copies: bool,
    #[serde(skip)]
    variant_index: OnceLock<VariantIndex>,
    #[serde(skip)]
    key_index: OnceLock<HashMap<String, Item>>,
    #[serde(skip)]
    label_index: OnceLock<HashMap<String, Vec<Item>>>,
}

/// Number of names per parallel task.
const NAME_CHUNK_SIZE: usize = 1 << 12;

/// Returns the indices of `names` in the sort order of [`Items`].
pub fn argsort_names(names: &Names) -> Vec<u32> {
    let parse_number = |name: &str| {
        let is_plain_decimal = name.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b'.' | b'-'));
        name.parse::<f64>().ok().filter(|_| is_plain_decimal)
    };
    let name_indices = (0..names.len()).into_par_iter().with_min_len(NAME_CHUNK_SIZE);
    let numbers: Option<Vec<f64>> =
        name_indices.clone().map(|name_index| parse_number(&names[name_index])).collect();
    // Skip the prefix common to all names: it does not affect the order.
    let common_prefix = names.iter().map(str::as_bytes).reduce(|prefix, name| {
        if name.starts_with(prefix) {
            prefix
        } else {
            &prefix[..prefix.iter().zip(name).take_while(|(a, b)| a == b).count()]
        }
    });
    let build_key = |name_index: usize| match &numbers {
        Some(numbers) => {
            SortKeyBuilder::default().with_field(sort_key::to_descending_key(-numbers[name_index]), u64::MAX)
        }
        None => {
            let suffix = names[name_index].bytes().skip(common_prefix.map_or(0, <[u8]>::len)).take(12);
            suffix.fold(SortKeyBuilder::default(), |builder, byte| builder.with_field(byte.into(), 255))
        }
    };
    let mut sort_keys: Vec<_> =
        name_indices.map(|name_index| build_key(name_index).build(name_index)).collect();
    sort_key::sort_with_tie_breaker(&mut sort_keys, |a, b| names[a].cmp(&names[b]));
    sort_keys.iter().map(|sort_key| sort_key.index() as u32).collect()
}

impl Items {
    /// Builds the dictionary of the distinct `names`, and returns it with the item id of each input name.
    pub fn from_names(names: &Names) -> (Self, Vec<Item>) {
        let order = argsort_names(names);
        // Reading the names in sorted order is random access, so the chunks are read in parallel.
        let deduplicate_chunk = |(chunk_index, name_indices): (usize, &[u32])| {
            let mut previous_name = (chunk_index * NAME_CHUNK_SIZE)
                .checked_sub(1)
                .map(|previous_index| &names[order[previous_index] as usize]);
            let (texts, mut distinct_names) = (
                Vec::from_iter(name_indices.iter().map(|&name_index| &names[name_index as usize])),
                Names::default(),
            );
            let push_if_new = |name| {
                (previous_name.replace(name) != Some(name)).then(|| distinct_names.push(name)).is_some()
            };
            (Vec::from_iter(texts.into_iter().map(push_if_new)), distinct_names)
        };
        let chunks: Vec<_> = order.par_chunks(NAME_CHUNK_SIZE).enumerate().map(deduplicate_chunk).collect();
        let (mut name_to_item, mut item_count) = (vec![0; order.len()], 0);
        for (&name_index, &is_new) in order.iter().zip(chunks.iter().flat_map(|chunk| &chunk.0)) {
            item_count += Item::from(is_new);
            name_to_item[name_index as usize] = item_count - 1;
        }
        let distinct_names = chunks.iter().flat_map(|chunk| chunk.1.iter()).collect();
        (Self::from_sorted_names(distinct_names), name_to_item)
    }

    /// Builds the dictionary from `names` that are already distinct and sorted.
    pub fn from_sorted_names(names: Names) -> Self {
        Self { names, ..Self::default() }
    }

    /// Returns the dictionary restricted to `items`, which must be ascending, and include the antecedent copy of each.
    pub(crate) fn select_items(&self, items: &[Item]) -> Self {
        let names = items.iter().map(|&item| self.name(item)).collect();
        Self {
            labels: self.labels.as_ref().map(|labels| labels.select_rows(items)),
            attributes: self.attributes.iter().map(|labels| labels.select_rows(items)).collect(),
            category_attributes: (items.iter().filter(|&&item| !self.is_antecedent_copy(item)))
                .filter_map(|&item| self.category_attribute(item))
                .collect(),
            has_antecedent_copies: self.has_antecedent_copies,
            non_products: (0..items.len() as Item)
                .filter(|&index| self.is_non_product(items[index as usize]))
                .collect(),
            ..self.with_names(names)
        }
    }

    /// Returns a copy with `extra_names` appended. They break the sort order, so they are for display only.
    pub(crate) fn with_extra_names(&self, extra_names: &[&str]) -> Self {
        let names = self.names.iter().chain(extra_names.iter().copied()).collect();
        Self {
            labels: self.labels.clone(),
            non_products: self.non_products.clone(),
            ..self.with_names(names)
        }
    }

    fn with_names(&self, names: Names) -> Self {
        Self {
            names,
            has_integer_names: self.has_integer_names,
            has_exact_names: self.has_exact_names,
            ..Self::default()
        }
    }

    /// Returns a copy with an item named `title=value` appended for each `(attribute index, value code)` in
    /// `categories`.
    #[doc(hidden)]
    pub fn with_categories(&self, categories: &[(usize, u32)]) -> Self {
        let format_name = |&(attribute_index, code): &(usize, u32)| {
            format!(
                "{}={}",
                self.attributes[attribute_index].title,
                &self.attributes[attribute_index].names[code as usize]
            )
        };
        let category_names = Vec::from_iter(categories.iter().map(format_name));
        let mut items = self.with_extra_names(&Vec::from_iter(category_names.iter().map(String::as_str)));
        let extend_labels = |labels: &Labels,
                             get_code: &dyn Fn(usize) -> Option<u32>,
                             get_fallback_name: &dyn Fn(usize) -> String| {
            let (mut names, mut codes) = (Names::clone(&labels.names), labels.codes.clone());
            codes.extend((0..category_names.len()).map(|category_index| {
                get_code(category_index).unwrap_or_else(|| {
                    names.push(&get_fallback_name(category_index));
                    names.len() as u32 - 1
                })
            }));
            Labels { title: labels.title.clone(), names: names.into(), codes }
        };
        items.labels = self.labels.as_ref().map(|labels| {
            extend_labels(labels, &|_| None, &|category_index| category_names[category_index].clone())
        });
        for (attribute_index, labels) in self.attributes.iter().enumerate() {
            let get_code = |category_index: usize| {
                let (source_index, code) = categories[category_index];
                let source = &self.attributes[source_index];
                // An attribute of the same title has the category among its values.
                let find_value = || {
                    labels
                        .names
                        .iter()
                        .position(|name| *name == source.names[code as usize])
                        .map(|code| code as u32)
                };
                if source_index == attribute_index {
                    Some(code)
                } else {
                    (source.title == labels.title).then(find_value)?
                }
            };
            items.attributes.push(extend_labels(labels, &get_code, &|category_index| {
                category_names[category_index].clone()
            }));
        }
        items.category_attributes = self
            .category_attributes
            .iter()
            .copied()
            .chain(categories.iter().map(|category| category.0))
            .collect();
        items
    }

    /// Duplicates each item for the next visit, in the order: products, next-visit products, categories,
    /// next-visit categories. Also returns the new `[current, next-visit]` ids of each original item.
    pub(crate) fn with_lagged_items(&self) -> (Self, Vec<[Item; 2]>) {
        let (product_count, item_count) = (self.product_count() as Item, self.len() as Item);
        let segments = [
            (0..product_count, false),
            (0..product_count, true),
            (product_count..item_count, false),
            (product_count..item_count, true),
        ];
        let (order, next_visit_flags): (Vec<Item>, _) = segments
            .into_iter()
            .flat_map(|(items, is_next_visit)| items.map(move |item| (item, is_next_visit)))
            .unzip();
        let lagged_items = Self { next_visit_flags, ..self.select_items(&order) };
        let current_items =
            (0..item_count).map(|item| if item < product_count { item } else { item + product_count });
        let item_pairs = current_items.map(|item| [item, lagged_items.to_next_visit_item(item)]).collect();
        (lagged_items, item_pairs)
    }

    /// Appends a copy of each item, for antecedents.
    pub(crate) fn with_antecedent_copies(&self) -> Self {
        let order = Vec::from_iter((0..self.len() as Item).chain(0..self.len() as Item));
        Self {
            has_antecedent_copies: true,
            category_attributes: self.category_attributes.clone(),
            ..self.select_items(&order)
        }
    }

    /// Whether each item has a copy that stands for the lines that may be in an antecedent.
    pub fn has_antecedent_copies(&self) -> bool {
        self.has_antecedent_copies
    }

    /// The number of items that are not antecedent copies.
    pub(crate) fn original_count(&self) -> usize {
        if self.has_antecedent_copies { self.len() / 2 } else { self.len() }
    }

    pub(crate) fn is_antecedent_copy(&self, item: Item) -> bool {
        (self.original_count()..self.len()).contains(&(item as usize))
    }

    /// Returns the antecedent copy of `item`, or `item` itself if there is none.
    pub(crate) fn to_antecedent_item(&self, item: Item) -> Item {
        item + if (item as usize) < self.original_count() {
            (self.len() - self.original_count()) as Item
        } else {
            0
        }
    }

    /// Returns the item that `item` is the antecedent copy of, or else `item` itself.
    pub fn to_original_item(&self, item: Item) -> Item {
        item - if self.is_antecedent_copy(item) { self.original_count() as Item } else { 0 }
    }

    /// The words of the labels, or else of the names.
    #[doc(hidden)]
    pub fn variant_index(&self) -> &VariantIndex {
        self.variant_index.get_or_init(|| {
            let get_text = |item: Item| match self.labels.as_ref().and_then(|labels| labels.get(item)) {
                Some(label) if label != MISSING_LABEL => label,
                _ => self.name(item),
            };
            VariantIndex::new((0..self.len() as Item).map(get_text))
        })
    }

    /// Whether `item` is among [`Items::non_products`].
    pub fn is_non_product(&self, item: Item) -> bool {
        self.non_products.binary_search(&item).is_ok()
    }

    /// Whether the dictionary has next-visit items.
    pub(crate) fn is_sequential(&self) -> bool {
        !self.next_visit_flags.is_empty()
    }

    pub(crate) fn is_next_visit_item(&self, item: Item) -> bool {
        self.next_visit_flags.get(item as usize) == Some(&true)
    }

    /// Returns the next-visit copy of `item`, or `item` itself if the dictionary is not sequential.
    pub(crate) fn to_next_visit_item(&self, item: Item) -> Item {
        let segment_length = if (item as usize) < self.product_count() {
            self.product_count()
        } else {
            self.category_attributes.len()
        };
        item + if self.is_sequential() { segment_length as Item / 2 } else { 0 }
    }

    /// The number of items that are neither categories nor antecedent copies.
    pub fn product_count(&self) -> usize {
        self.original_count() - self.category_attributes.len()
    }

    fn category_attribute(&self, item: Item) -> Option<usize> {
        self.category_attributes
            .get((self.to_original_item(item) as usize).checked_sub(self.product_count())?)
            .copied()
    }

    /// Whether one of `item` and `other_item` is a category that contains the other, or its antecedent copy.
    pub(crate) fn is_overlapping(&self, item: Item, other_item: Item) -> bool {
        let has_same_value = |attribute_index: usize| {
            self.attributes[attribute_index].codes.get(item as usize)
                == self.attributes[attribute_index].codes.get(other_item as usize)
        };
        self.category_attribute(item).is_some_and(has_same_value)
            || self.category_attribute(other_item).is_some_and(has_same_value)
            || self.has_antecedent_copies && self.to_original_item(item) == self.to_original_item(other_item)
    }

    /// Returns the index of the attribute named `title`, comparing normalized keys.
    pub fn find_attribute(&self, title: &str) -> Result<usize> {
        let iter_titles = || self.attributes.iter().map(|labels| labels.title.as_str());
        let target_key = to_normalized_key(title);
        iter_titles().position(|title| to_normalized_key(title) == target_key).ok_or_else(|| {
            let hint = format_name_hint(title, iter_titles());
            Error::data(format!(
                "the products have no attribute '{title}' (expected a column of ⟦catalog⟧ or of the \
                 sales lines){hint}"
            ))
        })
    }

    fn is_copy(&self, item: Item) -> bool {
        self.is_next_visit_item(item) || self.is_antecedent_copy(item)
    }

    fn find_by_label(&self, label: &str) -> &[Item] {
        let label_index = self.label_index.get_or_init(|| {
            let mut label_index = HashMap::<String, Vec<Item>>::default();
            for labels in self.labels.iter() {
                (0..)
                    .map_while(|item| Some((item, labels.get(item)?)))
                    .filter(|entry| !self.is_copy(entry.0))
                    .for_each(|(item, label)| {
                        label_index.entry(self.compute_lookup_key(label)).or_default().push(item)
                    });
            }
            label_index
        });
        label_index.get(&self.compute_lookup_key(label)).map_or(&[], Vec::as_slice)
    }

    /// Returns a map from item name to label, which is empty if there are no labels.
    pub fn build_label_map(&self) -> HashMap<&str, &str> {
        self.labels
            .iter()
            .flat_map(|labels| self.names.iter().zip((0..).map_while(|item| labels.get(item))))
            .collect()
    }

    /// The text to display for `item`: its label, `label [name]` if the label is ambiguous or missing, or its
    /// name if there are no labels.
    pub fn display_name(&self, item: Item) -> String {
        match self.labels.as_ref().and_then(|labels| labels.get(item)) {
            Some(label)
                if label != MISSING_LABEL
                    && self
                        .find_by_label(label)
                        .iter()
                        .all(|&other_item| self.name(other_item) == self.name(item)) =>
            {
                label.to_owned()
            }
            Some(label) => format!("{label} [{}]", self.name(item)),
            None => self.name(item).to_owned(),
        }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The name of `item`.
    #[inline]
    pub fn name(&self, item: Item) -> &str {
        &self.names[item as usize]
    }

    /// All names, indexed by item id.
    pub fn names(&self) -> &Names {
        &self.names
    }

    fn compute_lookup_key(&self, name: &str) -> String {
        to_lookup_key(name, self.has_exact_names)
    }

    /// Looks up `name` as an item name, then as an unambiguous label or a display name. Keys are normalized unless
    /// `has_exact_names` is set.
    pub fn get(&self, name: &str) -> Option<Item> {
        let key_index = self.key_index.get_or_init(|| {
            self.names
                .iter()
                .map(|name| self.compute_lookup_key(name))
                .zip(0..)
                .filter(|entry| !self.is_copy(entry.1))
                .collect()
        });
        key_index
            .get(&self.compute_lookup_key(name))
            .copied()
            .or_else(|| if let &[item] = self.find_by_label(name) { Some(item) } else { None })
            .or_else(|| {
                let (_, id) = name.strip_suffix(']')?.rsplit_once(" [")?;
                key_index
                    .get(&self.compute_lookup_key(id))
                    .copied()
                    .filter(|&item| self.display_name(item) == name)
            })
    }

    /// Returns an error if `name` is not an item name and is the label of more than one item.
    pub fn check_unambiguous(&self, name: &str) -> Result<()> {
        let labelled_items = self.find_by_label(name);
        if labelled_items.is_empty() || self.get(name).is_some() {
            return Ok(());
        }
        let ids = Vec::from_iter(labelled_items.iter().take(5).map(|&item| self.name(item))).join(", ");
        Err(Error::data(format!(
            "the label '{name}' is shared by {} items, such as {ids}; specify an item id instead",
            labelled_items.len()
        )))
    }

    /// Like [`Items::get`], but an unknown `name` is an error that lists similar names.
    pub fn find(&self, name: &str) -> Result<Item> {
        self.check_unambiguous(name)?;
        self.get(name).ok_or_else(|| {
            let hint = format_name_hint(
                name,
                self.names.iter().chain(self.labels.iter().flat_map(|labels| labels.names.iter())),
            );
            Error::data(format!("there is no item '{name}'{hint}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_names_deduplicates_across_chunks() {
        let names: Names = (0..3 * NAME_CHUNK_SIZE)
            .map(|name_index| format!("item {}", name_index % NAME_CHUNK_SIZE))
            .collect();
        let (items, name_to_item) = Items::from_names(&names);
        assert_eq!(items.len(), NAME_CHUNK_SIZE);
        assert!(items.names().iter().is_sorted());
        assert!(names.iter().zip(name_to_item).all(|(name, item)| items.name(item) == name));
    }
}
