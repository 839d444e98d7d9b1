//! Reads chosen rows and columns of a result, without computing the other rows.

use std::borrow::Cow;

use basketry::MeasureKind;
use basketry::internal::RuleColumn;
use basketry_io::output::{ColumnChunk, DataType, Field, Table};
use rayon::prelude::*;

use crate::tabular::TabularResult;

/// A column with its cells in the requested rows.
pub type Column = (Field, ColumnChunk);

pub struct TableReader<'a> {
    /// The result, or the result that it is a selection of.
    source: &'a dyn TabularResult,
    /// For a selection, the index of each row in `source`.
    source_rows: Option<&'a [usize]>,
    table: Table,
}

impl<'a> TableReader<'a> {
    pub fn new(result: &'a dyn TabularResult) -> Self {
        let (source, source_rows) =
            result.as_selection().map_or((result, None), |(source, rows)| (source, Some(rows)));
        Self { source, source_rows, table: source.to_table() }
    }

    /// Adds the label columns, as in an output file.
    pub fn with_labels(self) -> Self {
        Self { table: self.table.with_labels(), ..self }
    }

    pub fn fields(&self) -> &[Field] {
        &self.table.fields
    }

    /// The index of the numeric column `name`. A group column may have the name of a measure.
    pub fn find_number_column(&self, name: &str) -> Option<usize> {
        (self.fields().iter())
            .position(|field| field.name == name && matches!(field.data_type, DataType::Number(_)))
    }

    /// Maps `row_indices` of the result to those of the result that it is a selection of, if any.
    pub fn to_source_rows<'b>(&self, row_indices: &'b [usize]) -> Cow<'b, [usize]> {
        self.source_rows
            .map_or(row_indices.into(), |rows| row_indices.iter().map(|&index| rows[index]).collect())
    }

    pub fn read_columns(&self, row_indices: &[usize], column_indices: &[usize]) -> Vec<Column> {
        let fields = column_indices.iter().map(|&column_index| self.fields()[column_index].clone());
        fields.zip(self.table.collect_cells(&self.to_source_rows(row_indices), column_indices)).collect()
    }

    /// Reads values of the rows' rules, which need not be columns of the table. Returns no columns if the
    /// rows are not mined rules.
    pub fn read_rule_columns(&self, row_indices: &[usize], columns: &[RuleColumn]) -> Vec<Column> {
        let Some(rules) = self.source.select_rules(&self.to_source_rows(row_indices)) else {
            return Vec::new();
        };
        let read_column = |&column: &RuleColumn| {
            let kind =
                if let RuleColumn::Measure(measure) = column { measure.kind() } else { MeasureKind::Real };
            let values = rules.par_iter().map(|rule| rule.get_column(column)).collect();
            (Field::new(column.to_string(), DataType::Number(kind)), ColumnChunk::Numbers(values))
        };
        columns.iter().map(read_column).collect()
    }

    /// Reads the columns that a preview or a page shows of `result`, which this reader was created for.
    pub fn read_display_columns(&self, result: &dyn TabularResult, row_indices: &[usize]) -> Vec<Column> {
        let (fields, names) = (self.fields(), result.list_preview_columns());
        let key_count = result
            .count_key_columns()
            .or_else(|| Some(fields.iter().rposition(|field| field.list_name.is_some())? + 1));
        let leading_count = key_count.filter(|_| names.is_some()).unwrap_or(fields.len());
        let mut names = names.unwrap_or_default();
        // The rows may be sorted by a column that is already shown. A group column may have the name of a measure.
        let is_shown = |name: &String, field: &Field| {
            field.name == *name && (field.list_name.is_some() || name.parse::<basketry::Measure>().is_err())
        };
        names.retain(|name| !fields[..leading_count].iter().any(|field| is_shown(name, field)));
        self.read_named_columns(row_indices, &Vec::from_iter(0..leading_count), &names)
    }

    /// Reads the columns at `leading_indices`, and then those in `names`. A name is that of another column
    /// of the table, or else of a measure of the rules. Any other name is skipped.
    pub fn read_named_columns(
        &self,
        row_indices: &[usize],
        leading_indices: &[usize],
        names: &[String],
    ) -> Vec<Column> {
        let find_column = |name: &String| {
            (0..self.fields().len())
                .find(|index| !leading_indices.contains(index) && self.fields()[*index].name == *name)
        };
        let column_indices = leading_indices.iter().copied().chain(names.iter().filter_map(find_column));
        let mut table_columns = self.read_columns(row_indices, &Vec::from_iter(column_indices)).into_iter();
        let mut columns = Vec::from_iter(table_columns.by_ref().take(leading_indices.len()));
        for name in names {
            match (find_column(name), name.parse()) {
                (Some(_), _) => columns.extend(table_columns.next()),
                (None, Ok(measure)) => {
                    columns.extend(self.read_rule_columns(row_indices, &[RuleColumn::Measure(measure)]))
                }
                (None, Err(_)) => {}
            }
        }
        columns
    }
}
