//! Matches item names to the rows of the product catalog.

use std::cmp::Reverse;
use std::sync::Arc;

use basketry::internal::truncate_text;
use basketry::{Error, Labels, Names, Result};
use rayon::prelude::*;

use super::table::{KeyForm, KeyIndex, LookupTable};
use crate::columns::{Column, NO_ROW, Values};
use crate::inference::ReadPlan;
use crate::values::names::{self, ItemHint};
use crate::{Diagnostic, ReadOptions, ViewSpec, diagnostic, message};

pub struct Catalog(pub Arc<LookupTable>);

/// The catalog row of each of some item names.
pub struct CatalogMatch<'a> {
    table: &'a LookupTable,
    key_column: usize,
    key_index: &'a KeyIndex,
    /// [`NO_ROW`] for an item that is not listed.
    rows: Vec<u32>,
    /// The columns that options name, for which two rows of one product must not conflict.
    requested_columns: Vec<usize>,
    has_exact_names: bool,
}

impl Catalog {
    /// Matches `names` by the column that contains the most of them.
    pub fn match_items(&self, names: &[Option<&str>], spec: &ViewSpec) -> Result<CatalogMatch<'_>> {
        let (table, has_exact_names) = (&*self.0, spec.options.exact_names);
        let requested_columns = Vec::from_iter(
            spec.iter_candidate_attributes().flat_map(|name| table.header.resolve_column(name)),
        );
        let form = if has_exact_names { KeyForm::Exact } else { KeyForm::Normalized };
        let count_values = |column_index: usize| table.columns[column_index].column.values.len();
        let mut column_order = Vec::from_iter(0..table.columns.len());
        column_order.sort_by_key(|&column_index| Reverse(count_values(column_index)));
        let mut best_match: Option<((usize, bool, Reverse<usize>), _)> = None;
        for key_column in column_order {
            // A column cannot match more items than it has values, so most need no index.
            if best_match
                .as_ref()
                .is_some_and(|&((match_count, ..), _)| match_count > count_values(key_column))
            {
                break;
            }
            let key_index = table.columns[key_column].get_or_build_index(form);
            let find_row = |name: &Option<&str>| name.map_or(NO_ROW, |name| key_index.find_row(name));
            let rows: Vec<u32> = names.par_iter().with_min_len(1 << 12).map(find_row).collect();
            let mut is_matched = vec![false; table.columns[key_column].column.codes.len()];
            let is_new_match = |row: &&u32| {
                is_matched.get_mut(**row as usize).is_some_and(|flag| !std::mem::replace(flag, true))
            };
            let score = (
                rows.iter().filter(is_new_match).count(),
                !requested_columns.contains(&key_column),
                Reverse(key_column),
            );
            if best_match.as_ref().is_none_or(|(best_score, _)| score > *best_score) {
                best_match = Some((score, (key_index, rows)));
            }
        }
        let Some(((1.., _, Reverse(key_column)), (key_index, rows))) = best_match else {
            let example = truncate_text(names.iter().flatten().next().unwrap_or(&""));
            let message = format!(
                "no catalog column contains any of the items, such as '{example}'. If the catalog lists product codes, set ⟦item⟧ to the input's code column, and check that both files preserve leading zeros"
            );
            return Err(Error::data(message).with_context(&table.name));
        };
        Ok(CatalogMatch { table, key_column, key_index, rows, requested_columns, has_exact_names })
    }

    /// Returns the catalog's columns at `column_indices` of `plan.header`, with one row for each of `raw_names`.
    pub fn look_up_columns(
        &self,
        raw_names: &Names,
        column_indices: &[usize],
        plan: &ReadPlan,
        spec: &ViewSpec,
    ) -> Result<Vec<Column>> {
        let names = Vec::from_iter(
            raw_names.iter().map(|name| Some(if spec.options.exact_names { name } else { name.trim() })),
        );
        let table_indices = Vec::from_iter(
            column_indices.iter().map(|column_index| column_index - plan.first_catalog_column),
        );
        let mut catalog_match = self.match_items(&names, spec)?;
        catalog_match.requested_columns.extend(&table_indices);
        let look_up_column = |&table_index: &usize| {
            Ok(catalog_match.merge_repeated_rows(table_index)?.select_rows(&catalog_match.rows))
        };
        table_indices.iter().map(look_up_column).collect()
    }
}

impl CatalogMatch<'_> {
    /// Returns a column in which the first row of each product has the product's first non-blank value.
    fn merge_repeated_rows(&self, column_index: usize) -> Result<Column> {
        let lookup_column = &self.table.columns[column_index];
        let mut column = match self.has_exact_names || column_index == self.key_column {
            true => lookup_column.column.clone().trim_values(),
            false => lookup_column.get_or_canonicalize().clone(),
        };
        for (row, first_row) in
            self.key_index.repeats.iter().map(|&(row, first_row)| (row as usize, first_row as usize))
        {
            match (column.cell(first_row), column.cell(row)) {
                ("", _) => column.codes[first_row] = column.codes[row],
                (first_value, other_value)
                    if self.requested_columns.contains(&column_index)
                        && !other_value.is_empty()
                        && first_value != other_value =>
                {
                    let (key, title) = (
                        self.table.columns[self.key_column].column.cell(row),
                        &self.table.header.names[column_index],
                    );
                    let message = format!(
                        "'{key}' has two entries with conflicting values in column '{title}': '{first_value}' and '{other_value}'"
                    );
                    return Err(self.table.origins.error_at_row(row, message));
                }
                _ => {}
            }
        }
        Ok(column)
    }

    /// Returns every catalog column, indexed by name. An item that is not listed has blank attributes.
    pub fn build_attributes(&self) -> Result<Vec<Labels>> {
        let build_attribute = |(column_index, title): (usize, &String)| {
            let Column { mut values, codes } = self.merge_repeated_rows(column_index)?;
            let blank_code = values.find_blank().unwrap_or(values.len()) as u32;
            if blank_code as usize == values.len() && self.rows.contains(&NO_ROW) {
                values = Values::from(Names::from_iter(values.iter().chain([""])));
            }
            let codes =
                self.rows.iter().map(|&row| codes.get(row as usize).copied().unwrap_or(blank_code)).collect();
            Ok(Column { values, codes }.into_labels(title))
        };
        self.table.header.names.par_iter().enumerate().map(build_attribute).collect()
    }

    /// Returns whether each name is listed.
    pub fn list_matches(&self) -> Vec<bool> {
        self.rows.iter().map(|&row| row != NO_ROW).collect()
    }

    /// Returns the title of the column of product names, if there is one.
    pub fn find_name_title(&self) -> Option<String> {
        let titles = self
            .table
            .header
            .names
            .iter()
            .enumerate()
            .rev()
            .filter(|&(column_index, _)| column_index != self.key_column);
        let hints = titles
            .map(|(_, title)| (title, names::classify_item_name(title)))
            .filter(|entry| entry.1 >= ItemHint::AnyName);
        hints.max_by_key(|&(_, hint)| (hint != ItemHint::Noun, hint)).map(|(title, _)| title.clone())
    }

    /// Describes the key, and the `names` that are not listed.
    pub fn describe(&self, names: &[Option<&str>], options: &ReadOptions) -> Diagnostic {
        let unlisted_items = std::collections::BTreeSet::from_iter(
            names.iter().zip(&self.rows).filter_map(|(name, &row)| name.filter(|_| row == NO_ROW)),
        );
        let (lead_template, example_template) = match options.level[..] {
            [] => (
                "Found the items in the catalogue's '{key}'",
                ", such as {example:?}, which have no attributes",
            ),
            _ => (
                "Replaced the catalogue's '{key}' with '{level: / }'",
                ", such as {example:?}, which keep their own names",
            ),
        };
        diagnostic!(
            "catalog_matched",
            "{lead}. It lacks {unlisted_count:item}{example_clause}",
            lead = message!(
                lead_template,
                key = &self.table.header.names[self.key_column],
                level = options.level.clone()
            ),
            unlisted_count = unlisted_items.len(),
            example_clause = unlisted_items.first().map(|&example| message!(example_template, example))
        )
    }
}
