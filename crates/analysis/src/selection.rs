//! A page or a reordering of a result's rows.

use std::io::Write;
use std::sync::Arc;

use basketry::internal::{format_name_hint, to_normalized_key};
use basketry::{Error, Result};
use basketry_io::ADJUSTMENT_COLUMN;
use basketry_io::output::{DataType, Table, sort_rows};
use basketry_report::{ReportContent, TableDescription};
use serde::{Deserialize, Serialize};

use crate::table_reader::TableReader;
use crate::tabular::TabularResult;

/// Some rows of a result of type `T`, which is not itself a selection.
#[derive(Clone, Serialize, Deserialize)]
pub struct RowSelection<T> {
    pub(crate) source: Arc<T>,
    pub(crate) row_indices: Arc<Vec<usize>>,
    /// The column that the rows were last sorted by, which a preview includes.
    pub(crate) sort_column: Option<String>,
}

/// Returns the row indices of `result` in the order of `column`.
pub fn sort_result(result: &dyn TabularResult, column: &str, is_descending: bool) -> Result<Vec<usize>> {
    let (reader, row_indices) =
        (TableReader::new(result).with_labels(), Vec::from_iter(0..result.row_count()));
    let (fields, preview_columns) = (reader.fields(), result.list_preview_columns().unwrap_or_default());
    let column_indices = Vec::from_iter(
        (0..fields.len())
            .filter(|&index| fields[index].name == column || fields[index].list_name == Some(column)),
    );
    let key_columns = if !column_indices.is_empty() {
        reader.read_columns(&row_indices, &column_indices)
    } else if preview_columns.iter().any(|name| name == column) {
        reader.read_named_columns(&row_indices, &[], &[column.to_owned()])
    } else {
        Vec::new()
    };
    if key_columns.is_empty() {
        let names = Vec::from_iter(fields.iter().map(|field| field.name.as_str()));
        let hint = Some(format_name_hint(column, names.iter().copied())).filter(|hint| !hint.is_empty());
        let hint = hint.unwrap_or_else(|| format!("; choose from {}", names.join(", ")));
        return Err(Error::usage(format!("the result has no column '{column}'{hint}")));
    }
    sort_rows(&key_columns, is_descending)
}

/// Returns the indices of the rows of `result` in whose text cells each word of `text` occurs.
pub fn search_result(result: &dyn TabularResult, text: &str) -> Vec<usize> {
    let (reader, mut row_indices) =
        (TableReader::new(result).with_labels(), Vec::from_iter(0..result.row_count()));
    let is_searched = |&index: &usize| {
        matches!(reader.fields()[index].data_type, DataType::Text(_))
            && reader.fields()[index].name != ADJUSTMENT_COLUMN
    };
    let columns =
        reader.read_columns(&row_indices, &Vec::from_iter((0..reader.fields().len()).filter(is_searched)));
    for word in to_normalized_key(text).split(' ') {
        let mut is_match = vec![false; result.row_count()];
        for (field, cells) in &columns {
            let DataType::Text(vocabulary) = &field.data_type else { continue };
            let mut matches = vec![None; vocabulary.names.len()];
            for &row in &row_indices {
                let code = cells.codes()[row] as usize;
                is_match[row] |= matches.get_mut(code).is_some_and(|entry| {
                    *entry.get_or_insert_with(|| to_normalized_key(&vocabulary.names[code]).contains(word))
                });
            }
        }
        row_indices.retain(|&row| is_match[row]);
    }
    row_indices
}

impl<T: TabularResult> TabularResult for RowSelection<T> {
    fn row_count(&self) -> usize {
        self.row_indices.len()
    }

    fn title(&self) -> &'static str {
        self.source.title()
    }

    fn to_table(&self) -> Table {
        self.source.to_table().select_rows(&self.row_indices)
    }

    fn as_selection(&self) -> Option<(&dyn TabularResult, &[usize])> {
        Some((&*self.source, &self.row_indices))
    }

    fn list_preview_columns(&self) -> Option<Vec<String>> {
        let mut names = self.source.list_preview_columns()?;
        names.extend(self.sort_column.clone().filter(|name| !names.contains(name)));
        Some(names)
    }

    fn count_key_columns(&self) -> Option<usize> {
        self.source.count_key_columns()
    }

    fn describe_table(&self) -> TableDescription {
        self.source.describe_table()
    }

    fn to_report_content(&self) -> Option<ReportContent<'_>> {
        self.source.to_report_content()
    }

    fn write_fimi(&self, _row_indices: Option<&[usize]>, writer: &mut (dyn Write + Send)) -> Result<()> {
        self.source.write_fimi(Some(&self.row_indices), writer)
    }
}
