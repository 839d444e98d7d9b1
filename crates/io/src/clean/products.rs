//! Product attributes from the catalog or the input lines, used for hierarchy levels and labels.

use basketry::internal::{format_name_hint, to_lookup_key, to_normalized_key};
use basketry::{Error, Item, Items, Labels, MISSING_LABEL, Names, Result};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::columns::{Column, NO_ROW, Values};
use crate::lookup::Catalog;
use crate::{Diagnostic, ReadOptions, ViewSpec};

/// Returns the weighted mode of `values` for each key in `0..key_count`, or a blank if it has none, and the
/// total weight of the observations that differ from their mode. An observation is `(key, code, weight)`.
pub fn compute_modes(
    values: &Values,
    key_count: usize,
    observations: impl Iterator<Item = (u32, u32, usize)>,
) -> (Column, usize) {
    // Most keys have one value, so only further values need a hash map.
    let (mut modes, mut other_weights) =
        (vec![(0, NO_ROW); key_count], HashMap::<(u32, u32), usize>::default());
    for (key, code, weight) in observations {
        match modes.get_mut(key as usize) {
            Some(mode) if mode.1 == code || mode.1 == NO_ROW => *mode = (mode.0 + weight, code),
            Some(_) => *other_weights.entry((key, code)).or_default() += weight,
            None => {}
        }
    }
    let mut mismatch_weight = 0;
    for ((key, code), weight) in other_weights {
        let mode = &mut modes[key as usize];
        mismatch_weight += weight.min(mode.0);
        if (weight, !code) > (mode.0, !mode.1) {
            *mode = (weight, code);
        }
    }
    let dictionary = Column { values: values.clone(), codes: (0..values.len() as u32).collect() };
    (dictionary.select_rows(&Vec::from_iter(modes.into_iter().map(|mode| mode.1))), mismatch_weight)
}

/// Returns the most frequent value of `attribute` for each of `item_count` items. `attribute`, `item_ids` and
/// `frequencies` are indexed by raw name.
pub fn aggregate_attribute(
    attribute: &Labels,
    item_count: usize,
    item_ids: &[Item],
    frequencies: &[usize],
) -> Column {
    let values = Values::Text(attribute.names.clone());
    let blank_code = values.find_blank().map(|code| code as u32);
    let observations = item_ids.iter().zip(&attribute.codes).zip(frequencies);
    let observations = observations.map(|((&item, &code), &frequency)| (item, code, frequency));
    compute_modes(&values, item_count, observations.filter(|observation| Some(observation.1) != blank_code)).0
}

pub fn label_missing_value(value: &str) -> &str {
    if value.is_empty() { MISSING_LABEL } else { value }
}

/// Product attributes, indexed by raw item name.
pub struct ProductAttributes {
    pub attributes: Vec<Labels>,
    is_listed: Vec<bool>,
    label_titles: Vec<String>,
    /// The values of the `level` attributes, joined.
    level: Option<Labels>,
}

impl ProductAttributes {
    pub fn new(
        line_attributes: Vec<Labels>,
        catalog: Option<&Catalog>,
        names: &[Option<&str>],
        spec: &ViewSpec,
        notes: &mut Vec<Diagnostic>,
    ) -> Result<Self> {
        let options = &spec.options;
        let mut products = Self {
            attributes: Vec::new(),
            is_listed: vec![true; names.len()],
            label_titles: options.label.clone(),
            level: None,
        };
        if let Some(catalog) = catalog {
            let catalog_match = catalog.match_items(names, spec)?;
            notes.push(catalog_match.describe(names, options));
            let name_title = catalog_match.find_name_title();
            products
                .label_titles
                .extend(name_title.filter(|_| options.label.is_empty() && options.level.is_empty()));
            (products.attributes, products.is_listed) =
                (catalog_match.build_attributes()?, catalog_match.list_matches());
        }
        products.attributes.extend(line_attributes);
        spec.iter_explicit_attributes().try_for_each(|title| products.find_attribute(title).map(drop))?;
        let levels =
            options.level.iter().map(|title| products.find_attribute(title)).collect::<Result<Vec<_>>>()?;
        products.level = match levels[..] {
            [] => None,
            [level] => Some(level.clone()),
            _ => {
                let join_values = |index| {
                    let values =
                        levels.iter().map(|level| label_missing_value(level.get(index).unwrap_or_default()));
                    Vec::from_iter(values).join(" / ")
                };
                Some(Column::from_cells((0..names.len() as u32).map(join_values)).into_labels(""))
            }
        };
        Ok(products)
    }

    pub fn find_attribute_index(&self, title: &str) -> Option<usize> {
        let key = to_normalized_key(title);
        self.attributes.iter().position(|attribute| to_normalized_key(&attribute.title) == key)
    }

    fn find_attribute(&self, title: &str) -> Result<&Labels> {
        let attribute_index =
            self.find_attribute_index(title).or_else(|| title.parse::<usize>().ok()?.checked_sub(1));
        attribute_index.and_then(|attribute_index| self.attributes.get(attribute_index)).ok_or_else(|| {
            let hint =
                format_name_hint(title, self.attributes.iter().map(|attribute| attribute.title.as_str()));
            Error::data(format!(
                "no column '{title}' was found in the ⟦catalog⟧ file or in a long-layout input{hint}"
            ))
        })
    }

    /// Replaces each name with its value of the `level` attributes, if any are set.
    pub fn roll_up_names<'a>(&'a self, names: &mut [Option<&'a str>], options: &ReadOptions) {
        let Some(level) = &self.level else { return };
        // An unlisted item whose normalized name equals a level name is merged with it, so that names stay
        // unique.
        let level_names_by_key = HashMap::from_iter(
            level.names.iter().map(|level_name| (to_lookup_key(level_name, options.exact_names), level_name)),
        );
        for (name, index) in
            names.iter_mut().zip(0..).filter_map(|(name, index)| Some((name.as_mut()?, index)))
        {
            *name = match self.is_listed[index as usize] {
                true => label_missing_value(level.get(index).unwrap_or_default()),
                false => {
                    level_names_by_key.get(&to_lookup_key(name, options.exact_names)).copied().unwrap_or(name)
                }
            };
        }
    }

    /// Sets each item's labels and attributes to the most frequent values over its raw names, weighted by
    /// `frequencies`.
    pub fn attach_attributes(
        &self,
        items: &mut Items,
        item_ids: &[Item],
        frequencies: &[usize],
    ) -> Result<()> {
        let item_count = items.len();
        let aggregate_by_item =
            |attribute: &Labels| aggregate_attribute(attribute, item_count, item_ids, frequencies);
        let label_parts = self
            .label_titles
            .iter()
            .map(|title| self.find_attribute(title).map(aggregate_by_item))
            .collect::<Result<Vec<_>>>()?;
        let format_label = |item| {
            let parts = label_parts.iter().map(|part| part.cell(item)).filter(|part| !part.is_empty());
            label_missing_value(&Vec::from_iter(parts).join(" ")).to_owned()
        };
        items.labels = (!label_parts.is_empty()).then(|| {
            Column::from_cells((0..item_count).map(format_label)).into_labels(self.label_titles.join(" + "))
        });
        let build_attribute = |attribute: &Labels| {
            let Column { values, codes } = aggregate_by_item(attribute);
            Column { values: Names::from_iter(values.iter().map(label_missing_value)).into(), codes }
                .into_labels(&attribute.title)
        };
        items.attributes = self.attributes.par_iter().map(build_attribute).collect();
        Ok(())
    }
}
