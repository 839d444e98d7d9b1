//! Sorts, searches and pages any result, without mining again.

use std::sync::Arc;

use basketry::Result;
use basketry_io::{Diagnostic, diagnostic, message};

use crate::any_result::AnyResult;
use crate::outcome::Outcome;
use crate::selection::{RowSelection, search_result, sort_result};
use crate::tabular::TabularResult;

impl<T: TabularResult + Clone + Into<AnyResult>> Outcome<T> {
    /// Sorts the rows by `column`, which may also be a list of items: `lhs`, `rhs` or `items`. The sort is
    /// stable, and missing values are last in both directions.
    ///
    /// ```
    /// use basketry_analysis::{ReadOptions, RuleOptions, TabularResult, read};
    ///
    /// let rules = read(["../../examples/sales.csv"], &ReadOptions::default())?.rules(&RuleOptions::default())?;
    /// let sorted_rules = rules.sort_by("lift", true)?;
    /// let page = std::thread::scope(|scope| scope.spawn(|| sorted_rules.page(10, 5)).join().unwrap());
    /// assert_eq!(page.row_count(), 5);
    /// # Ok::<(), basketry_analysis::Error>(())
    /// ```
    pub fn sort_by(&self, column: &str, descending: bool) -> Result<Outcome<AnyResult>> {
        let row_indices = sort_result(&self.result, column, descending)?;
        let order = message!(if descending { "descending" } else { "ascending" });
        let finding = diagnostic!("rows_sorted", "Sorted by {column}, {order}", column, order);
        Ok(self.select_rows(row_indices, Some(column), finding))
    }

    /// Selects the rows in which each word of `text` is a part of some name, ignoring case.
    pub fn search_rows(&self, text: &str) -> Outcome<AnyResult> {
        let row_indices = search_result(&self.result, text);
        let finding = diagnostic!(
            "rows_searched",
            "Selected {row_count:row} that match {text:?}",
            row_count = row_indices.len(),
            text
        );
        self.select_rows(row_indices, None, finding)
    }

    /// Selects at most `limit` rows, starting at the 0-based `offset`. The other rows are not computed.
    pub fn page(&self, offset: usize, limit: usize) -> Outcome<AnyResult> {
        let total_count = self.row_count();
        let rows = offset.min(total_count)..offset.saturating_add(limit).min(total_count);
        let finding = diagnostic!(
            "rows_selected",
            "Selected {row_count} of {total_count:row}, from offset {offset}",
            row_count = rows.len(),
            total_count,
            offset = rows.start
        );
        self.select_rows(rows.collect(), None, finding)
    }

    fn select_rows(
        &self,
        mut row_indices: Vec<usize>,
        sort_column: Option<&str>,
        finding: Diagnostic,
    ) -> Outcome<AnyResult> {
        let (source, previous_sort_column) = match self.result.clone().into() {
            AnyResult::Selection(selection) => {
                row_indices.iter_mut().for_each(|index| *index = selection.row_indices[*index]);
                (selection.source, selection.sort_column)
            }
            result => (Arc::new(result), None),
        };
        let sort_column = sort_column.map(str::to_owned).or(previous_sort_column);
        let mut metadata = self.metadata.clone();
        metadata.findings.push(finding);
        let selection = RowSelection { source, row_indices: row_indices.into(), sort_column };
        Outcome { metadata, result: AnyResult::Selection(selection) }
    }
}
