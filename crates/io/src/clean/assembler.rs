//! The state shared by the steps that turn columns into baskets: the columns, their roles and the notes.

use crate::columns::{Column, ColumnParser, Columns, Values};
use crate::inference::ReadPlan;
use crate::lookup::Lookups;
use crate::{Diagnostic, ReadOptions, ViewSpec};

/// The basket index of each line, and the id of each basket.
pub struct BasketAssignment {
    pub basket_indices: Vec<u32>,
    pub ids: Values,
}

pub struct Assembler<'a> {
    pub plan: &'a ReadPlan,
    pub spec: &'a ViewSpec,
    pub lookups: &'a Lookups,
    /// The columns of `plan.projection`. Those of the lookup tables are empty until they are attached.
    pub table: Columns,
    /// The basket id of each row, with the parts of a compound key joined.
    pub basket_ids: Option<Column>,
    pub notes: &'a mut Vec<Diagnostic>,
}

impl<'a> Assembler<'a> {
    pub fn options(&self) -> &'a ReadOptions {
        &self.spec.options
    }

    pub fn column(&self, column_index: usize) -> &Column {
        &self.table.columns[self.plan.projected_index(column_index)]
    }

    pub fn column_mut(&mut self, column_index: usize) -> &mut Column {
        &mut self.table.columns[self.plan.projected_index(column_index)]
    }

    /// Yields the number in each row of a column.
    pub fn iter_numeric_cells(
        &self,
        column_index: usize,
    ) -> basketry::Result<impl Iterator<Item = Option<f64>>> {
        let numbers = self.column_parser(column_index).parse_numbers()?;
        Ok(self.column(column_index).codes.iter().map(move |&code| numbers[code as usize]))
    }

    pub fn column_parser(&self, column_index: usize) -> ColumnParser<'_> {
        ColumnParser {
            name: &self.plan.header.names[column_index],
            column: self.column(column_index),
            origins: &self.table.origins,
            is_semicolon_delimited: self.plan.column_hints[column_index].is_semicolon_delimited,
        }
    }

    /// Keeps the rows for which `row_mask` is true, and returns the number of rows removed.
    pub fn retain_rows(&mut self, row_mask: &[bool]) -> usize {
        let has_ids = self.basket_ids.is_some();
        self.table.columns.extend(self.basket_ids.take());
        let removed_count = self.table.retain_rows(|row| row_mask[row]);
        self.basket_ids = self.table.columns.pop_if(|_| has_ids);
        removed_count
    }

    /// Adds the note that `build_note` makes of `count`, unless that is 0.
    pub fn add_count_note(&mut self, count: usize, build_note: impl FnOnce(usize) -> Diagnostic) {
        self.notes.extend((count > 0).then(|| build_note(count)));
    }
}

impl BasketAssignment {
    /// Returns each basket's first non-blank code in `column`, and the lines whose code conflicts with it.
    pub fn find_basket_codes(&self, column: &Column) -> (Vec<u32>, Vec<usize>) {
        crate::columns::ids::find_basket_codes(&self.basket_indices, self.ids.len(), column)
    }

    /// Counts the distinct baskets of `lines`.
    pub fn count_baskets(&self, lines: &[usize]) -> usize {
        foldhash::HashSet::from_iter(lines.iter().map(|&line| self.basket_indices[line])).len()
    }
}
