//! A left join of the input with a table that has one row for each key.

use std::path::Path;
use std::sync::Arc;

use basketry::internal::truncate_text;
use basketry::{Disambiguation, Error, Result};
use rayon::prelude::*;

use super::table::{KeyForm, LookupTable};
use crate::columns::{Column, NO_ROW};
use crate::inference::Header;
use crate::{Diagnostic, JoinKey, diagnostic, message};

pub struct Join {
    pub table: Arc<LookupTable>,
    /// The key's index among the columns of the input and of earlier joins.
    pub left_column: usize,
    right_column: usize,
    /// The index of the first column that this join adds.
    first_column: usize,
}

impl Join {
    /// Joins `table` to the columns of `header`. Without `key`, it is the one shared column that is unique in
    /// `table`. `is_only_join` allows the ambiguity error to list keys as choices.
    pub fn new(
        table: Arc<LookupTable>,
        header: &Header,
        key: Option<&JoinKey>,
        is_only_join: bool,
    ) -> Result<Self> {
        let add_table_context = |error: Error| error.with_context(&table.name);
        let is_unique = |right_column: usize| {
            table.columns[right_column].get_or_build_index(KeyForm::Id).repeats.is_empty()
        };
        let (left_column, right_column) = match key {
            Some(JoinKey { left, right }) => (
                header.resolve_column(left).map_err(|error| error.with_context("⟦join_on⟧"))?,
                table.header.resolve_column(right).map_err(add_table_context)?,
            ),
            None => {
                let find_shared_column =
                    |(right_column, name): (usize, &String)| match header.find_columns_by_name(name)[..] {
                        [left_column] if header.has_header && !name.is_empty() => {
                            Some((left_column, right_column))
                        }
                        _ => None,
                    };
                let shared_columns =
                    Vec::from_iter(table.header.names.iter().enumerate().filter_map(find_shared_column));
                let unique_columns =
                    Vec::from_iter(shared_columns.iter().copied().filter(|columns| is_unique(columns.1)));
                let count_values = |columns: &(usize, usize)| table.columns[columns.1].column.values.len();
                match (&unique_columns[..], shared_columns.into_iter().max_by_key(count_values)) {
                    (&[columns], _) | (&[], Some(columns)) => columns,
                    ([], None) => {
                        return Err(add_table_context(Error::data(format!(
                            "no column name is shared with the input. Set the key with ⟦join_on⟧ LEFT=RIGHT, where RIGHT is one of {}",
                            truncate_text(&table.header.names.join(", "))
                        ))));
                    }
                    _ => {
                        return Err(add_table_context(build_ambiguous_key_error(
                            &table,
                            &unique_columns,
                            is_only_join,
                        )));
                    }
                }
            }
        };
        let key_column = &table.columns[right_column];
        if let Some(&(row, _)) = key_column.get_or_build_index(KeyForm::Id).repeats.first() {
            let (key, name) =
                (truncate_text(key_column.column.cell(row as usize)), &table.header.names[right_column]);
            return Err(table.origins.error_at_row(
                row as usize,
                format!(
                    "the key '{key}' is repeated in column '{name}', but ⟦join⟧ requires one row for each key"
                ),
            ));
        }
        Ok(Self { table, left_column, right_column, first_column: header.names.len() })
    }

    /// Iterates over the indices in `table` of the columns that the join adds: all but the key.
    pub fn iter_table_indices(&self) -> impl Iterator<Item = usize> {
        (0..self.table.columns.len()).filter(|&table_index| table_index != self.right_column)
    }

    /// Iterates over the added columns, each with its index in the joined header.
    pub fn iter_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        (self.first_column..)
            .zip(self.iter_table_indices().map(|table_index| &self.table.columns[table_index].column))
    }

    /// Returns the name of a column of `table` in the joined `header`: `orders.date` if `date` is taken.
    pub fn qualify_name(&self, table_index: usize, header: &Header) -> String {
        let name = &self.table.header.names[table_index];
        if header.find_columns_by_name(name).is_empty() {
            return name.clone();
        }
        let stem = self.table.paths.first().and(Path::new(&self.table.short_name).file_prefix());
        format!("{}.{name}", stem.map_or("join".into(), |stem| stem.to_string_lossy()))
    }

    /// Returns the row of `table` for each distinct value of `keys`, or [`NO_ROW`], and a note that counts the
    /// unmatched rows. A key that has no exact match is matched ignoring case and spacing, if that is unambiguous.
    pub fn match_keys(&self, keys: &Column, key_name: &str) -> Result<(Vec<u32>, Diagnostic)> {
        let (key_column, values) = (&self.table.columns[self.right_column], &*keys.values);
        let index = key_column.get_or_build_index(KeyForm::Id);
        let mut rows: Vec<u32> = (0..values.len())
            .into_par_iter()
            .with_min_len(1 << 12)
            .map(|code| index.find_row(&values[code]))
            .collect();
        let needs_normalization =
            |(key, row): &(&str, &mut u32)| **row == NO_ROW && key.contains(char::is_alphabetic);
        for (key, row) in values.iter().zip(&mut rows).filter(needs_normalization) {
            let index = key_column.get_or_build_index(KeyForm::Normalized);
            *row = if index.repeats.is_empty() { index.find_row(key) } else { NO_ROW };
        }
        let example = values
            .iter()
            .zip(&rows)
            .find(|(key, row)| **row == NO_ROW && !key.trim().is_empty())
            .map(|entry| entry.0);
        if rows.iter().all(|&row| row == NO_ROW) {
            let message = format!(
                "no value of '{key_name}', such as '{}', is in column '{}'. Check the key (⟦join_on⟧), and that both files preserve leading zeros",
                truncate_text(example.unwrap_or_default()),
                self.table.header.names[self.right_column]
            );
            return Err(Error::data(message).with_context(&self.table.name));
        }
        let unmatched_count = keys.codes.iter().filter(|&&code| rows[code as usize] == NO_ROW).count();
        let note = diagnostic!(
            "table_joined",
            "Joined {source} on '{key}', with no match for {unmatched_count:row}{example_clause}",
            source = &self.table.short_name,
            key = key_name,
            unmatched_count,
            example_clause = example.map(|example| message!(", such as {example:?}", example))
        );
        Ok((rows, note))
    }
}

fn build_ambiguous_key_error(
    table: &LookupTable,
    key_columns: &[(usize, usize)],
    is_only_join: bool,
) -> Error {
    let names = Vec::from_iter(key_columns.iter().map(|columns| table.header.names[columns.1].as_str()));
    let to_choice = |name: &&str| Disambiguation {
        arguments: vec![("join_on", vec![name.into()])],
        description: format!("one row for each '{name}'"),
    };
    if is_only_join {
        return Error::ambiguous(
            "several shared columns could be the join key",
            names.iter().map(to_choice).collect(),
        );
    }
    Error::data(format!("the join key could be {}: set ⟦join_on⟧ once for each ⟦join⟧", names.join(" or ")))
}
