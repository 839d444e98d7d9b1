//! The interface of every result type: one table, and what previews and reports select from it.

use std::io::Write;

use basketry::{Error, Result, Rule};
use basketry_io::output::Table;
use basketry_report::{ReportContent, TableDescription};

/// A result that can be written as a table. It is `Send + Sync`, so threads can share it.
/// Not intended for implementation outside basketry.
pub trait TabularResult: Send + Sync {
    /// The number of rows.
    fn row_count(&self) -> usize;

    /// The name of the result type, used as the worksheet name.
    #[doc(hidden)]
    fn title(&self) -> &'static str;

    /// Builds the table with all rows and columns.
    #[doc(hidden)]
    fn to_table(&self) -> Table;

    /// For a selection of another result's rows: that result, and the indices of the rows in it.
    #[doc(hidden)]
    fn as_selection(&self) -> Option<(&dyn TabularResult, &[usize])> {
        None
    }

    /// Returns the rule of each of `row_indices`, if the rows are mined rules. They supply the measures that
    /// previews and reports show in addition to the table's columns.
    #[doc(hidden)]
    fn select_rules(&self, _row_indices: &[usize]) -> Option<Vec<Rule<'_>>> {
        None
    }

    /// Returns the indices of at most `max_rows` rows for a preview, the most relevant first.
    #[doc(hidden)]
    fn select_preview_rows(&self, max_rows: usize) -> Vec<usize> {
        (0..self.row_count().min(max_rows)).collect()
    }

    /// Lists the columns that a preview shows after the group and the items. `None` means all.
    #[doc(hidden)]
    fn list_preview_columns(&self) -> Option<Vec<String>> {
        None
    }

    /// The number of leading columns that identify a row, unless they end with a list of items.
    #[doc(hidden)]
    fn count_key_columns(&self) -> Option<usize> {
        None
    }

    /// The heading and the legend of the result's table on a page.
    #[doc(hidden)]
    fn describe_table(&self) -> TableDescription {
        TableDescription::new(self.title()[..1].to_uppercase() + &self.title()[1..], "")
    }

    /// Describes rules or itemsets for their HTML report. Any other result's report is its findings and its table.
    #[doc(hidden)]
    fn to_report_content(&self) -> Option<ReportContent<'_>> {
        None
    }

    /// For a result that joins several rules in one row: the same result with a row for each, which the
    /// report shows.
    #[doc(hidden)]
    fn to_long_form(&self) -> Option<Box<dyn TabularResult>> {
        None
    }

    /// Writes the rows at `row_indices`, or all rows, in the FIMI `.txt` format.
    #[doc(hidden)]
    fn write_fimi(&self, _row_indices: Option<&[usize]>, _writer: &mut (dyn Write + Send)) -> Result<()> {
        Err(fimi_unsupported_error())
    }
}

pub fn fimi_unsupported_error() -> Error {
    Error::usage(".txt output supports only itemsets, without groups: use .csv")
}
