//! The interface between file formats and layouts.
//!
//! A format implements [`Source`]. A layout inspects its [`Sample`], builds a [`Projection`], and receives
//! dictionary-encoded [`Columns`]. Only each column's distinct values are kept in memory, never the file's
//! full text, so trimming, parsing and merging run once per value.

mod batch;
mod collector;
mod column;
mod dictionary;
mod gather;
pub(crate) mod ids;
pub(crate) mod indicator;
pub(crate) mod lists;
mod numeric;
mod runs;
mod scalars;
pub(crate) mod totals;

use basketry::{CsrArray, Error, Names, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use self::batch::Batch;
pub(crate) use self::collector::Collector;
pub(crate) use self::column::{Column, NO_ROW, Values, count_codes};
pub(crate) use self::dictionary::Dictionary;
pub(crate) use self::gather::{BlockMerger, gather_blocks};
pub(crate) use self::numeric::ColumnParser;
pub(crate) use self::runs::for_each_run;
pub(crate) use self::scalars::SMALL_INTEGER_LIMIT;
pub(crate) use self::scalars::{ScalarType, format_number, format_rounded_number, format_unix_time};

/// Maximum number of columns in a table, or of cells in a row.
pub const MAX_COLUMNS: usize = 1_000_000;
/// Maximum number of malformed rows recorded. A file with more is not treated as a table with footnotes.
pub(crate) const MAX_MALFORMED_ROWS: usize = 1 << 20;
/// Maximum number of rows sampled for schema inference.
pub(crate) const MAX_SAMPLE_ROWS: usize = 1000;
/// Sampling stops early at this many cells, provided it has `MIN_SAMPLE_ROWS` rows.
const MAX_SAMPLE_CELLS: usize = 50_000;
/// Minimum sample size, so that a column's values are not all distinct or all equal by chance.
pub(crate) const MIN_SAMPLE_ROWS: usize = 20;

/// An input that provides rows of cells.
pub(crate) trait Source: Send {
    /// Reads the first non-blank rows.
    fn read_sample(&mut self) -> Result<Sample>;

    /// Reads the columns in `projection` for every row. Called at most once, after `read_sample`.
    fn read_columns(&mut self, projection: &Projection) -> Result<Columns>;
    /// Returns whether the read found columns missing from the sample. If so, the source restarts with them
    /// added.
    fn widen_schema(&mut self) -> Result<bool> {
        Ok(false)
    }
}

/// The first rows of a source, and the metadata that its format provides.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sample {
    /// Human-readable name of the format.
    pub format: String,
    /// The noun for a row in messages, such as `line`.
    pub row_noun: String,
    /// The column names, if the format stores them separately from the rows.
    pub header: Option<Vec<String>>,
    pub rows: Vec<Vec<String>>,
    /// The line number of each row.
    pub line_numbers: Vec<u64>,
    /// Ascending indices of the columns with a list type.
    pub list_columns: Vec<usize>,
    /// Indices of the columns with an integer type.
    pub integer_columns: Vec<usize>,
    /// Whether the format defines each row as one basket.
    pub is_basket_per_row: bool,
    /// Whether each row ended with a number, which was moved to the first column.
    pub has_trailing_counts: bool,
    /// The cell delimiter, for delimited text.
    pub delimiter: Option<u8>,
    /// The sheet name, for a workbook.
    pub sheet: Option<String>,
    /// Notes about the file for the summary.
    pub notes: Vec<crate::Diagnostic>,
    /// Whether a column can be read without parsing the others.
    pub is_columnar: bool,
    /// Indices of the columns that cannot be read, which is an error only if an option needs them.
    pub unreadable_columns: Vec<usize>,
    /// Whether the format allows any text encoding, so that the `encoding` option applies.
    pub has_variable_encoding: bool,
    cell_count: usize,
}

impl Sample {
    pub fn new(format: impl Into<String>, row_noun: &str) -> Self {
        Self { format: format.into(), row_noun: row_noun.to_owned(), ..Self::default() }
    }

    pub fn push_row(&mut self, line: u64, cells: &[impl AsRef<str>]) {
        self.cell_count += cells.len();
        self.rows.push(cells.iter().map(|cell| cell.as_ref().to_owned()).collect());
        self.line_numbers.push(line);
    }

    pub fn is_list_column(&self, column_index: usize) -> bool {
        self.list_columns.binary_search(&column_index).is_ok()
    }

    pub fn is_full(&self) -> bool {
        self.rows.len() >= MAX_SAMPLE_ROWS
            || self.cell_count >= MAX_SAMPLE_CELLS && self.rows.len() >= MIN_SAMPLE_ROWS
    }
}

/// The rows and columns that a layout requests from a source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Projection {
    /// Line number of the first data row. Earlier lines are titles and headers.
    pub first_line: u64,
    /// The names of all columns, or empty if rows may have any number of cells.
    pub column_names: Vec<String>,
    /// Whether a line with only delimiters counts as a row, as when a blank cell means that an item is
    /// absent.
    pub should_keep_blank_rows: bool,
    /// Indices of the columns to read individually.
    pub columns: Vec<usize>,
    /// The columns to unpivot into one item list per row.
    pub unpivot: Option<UnpivotSpec>,
    /// Indices of further columns that are read only to cache them. They follow `columns` in the result, and a row that is too short for them is not malformed.
    pub prefetched_columns: Vec<usize>,
    /// The number of cells that a row must have, if `columns` includes some that only schema inference reads.
    pub min_cell_count: Option<usize>,
    /// Set if another projection of the same rows runs concurrently and reports the progress.
    pub is_progress_suppressed: bool,
}

impl Projection {
    /// Placeholder index for a column that this file lacks. Its cells are read as blank.
    pub const ABSENT_COLUMN: usize = usize::MAX;

    /// Iterates over the columns that are read individually, in the order of the result.
    pub fn iter_columns(&self) -> impl Iterator<Item = usize> + Clone {
        self.columns.iter().chain(&self.prefetched_columns).copied()
    }

    pub fn column_count(&self) -> usize {
        self.columns.len() + self.prefetched_columns.len()
    }

    /// The number of cells below which a row is malformed.
    pub fn get_min_cell_count(&self) -> usize {
        let indicator_columns =
            if let Some(UnpivotSpec::Indicators(columns)) = &self.unpivot { &columns[..] } else { &[] };
        let last_column = self.columns.iter().chain(indicator_columns).max();
        self.min_cell_count.unwrap_or(last_column.map_or(0, |last_column| last_column + 1))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum UnpivotSpec {
    /// Each cell of these columns is an item, or each element if the cell is a list.
    Cells(Vec<usize>),
    /// Like `Cells`, for every column from this index on.
    CellsFrom(usize),
    /// Each of these columns is an item, and its cells indicate presence. See [`indicator`].
    Indicators(Vec<usize>),
}

/// A dictionary-encoded list of values per row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Lists {
    pub values: Names,
    pub rows: CsrArray,
}

/// The source file and line number of each row, for error messages.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RowOrigins {
    /// Each file's first row index and location prefix, such as `sales.csv: line`.
    pub files: Vec<(usize, String)>,
    /// `(row, line)` for each row whose line number is not one more than the previous row's.
    pub line_checkpoints: Vec<(usize, u64)>,
    /// `(row, message)` for the first rows with too few or too many cells.
    pub malformed_rows: Vec<(usize, String)>,
    /// The original index of each remaining row, or `None` if no row has been removed.
    pub retained_rows: Option<Vec<u32>>,
}

impl RowOrigins {
    /// Returns an error for the first row with too few or too many cells that is not among the sorted `non_data_rows`.
    pub fn check_row_widths(&self, non_data_rows: &[usize]) -> Result<()> {
        let is_error = |(row, _): &&(usize, String)| {
            non_data_rows.binary_search(row).is_err() || self.malformed_rows.len() == MAX_MALFORMED_ROWS
        };
        self.malformed_rows
            .iter()
            .find(is_error)
            .map_or(Ok(()), |(row, message)| Err(self.error_at_row(*row, message)))
    }

    /// Builds a data error from `message`, prefixed with the file and line of `row`.
    pub fn error_at_row(&self, row: usize, message: impl Into<String>) -> Error {
        let row = self
            .retained_rows
            .as_ref()
            .and_then(|retained_rows| retained_rows.get(row))
            .map_or(row, |&row| row as usize);
        let file = self.files.iter().rfind(|file| file.0 <= row).map_or("row", |file| &file.1);
        let (start_row, line) =
            self.line_checkpoints.iter().rfind(|checkpoint| checkpoint.0 <= row).copied().unwrap_or((0, 1));
        Error::data(message).with_context(format_args!("{file} {}", line + (row - start_row) as u64))
    }
}

/// The result of reading a [`Projection`].
#[derive(Debug, Default)]
pub(crate) struct Columns {
    pub row_count: usize,
    pub columns: Vec<Column>,
    pub item_lists: Option<std::sync::Arc<Lists>>,
    pub origins: RowOrigins,
}

impl Columns {
    /// Keeps the rows that satisfy `predicate`, and returns the number of rows removed.
    pub fn retain_rows(&mut self, predicate: impl Fn(usize) -> bool) -> usize {
        if (0..self.row_count).all(&predicate) {
            return 0;
        }
        // Branchless filter: always write `row`, and advance `len` only if it is retained.
        let mut rows = vec![0; self.row_count];
        let len = (0..self.row_count).fold(0, |len, row| {
            rows[len] = row as u32;
            len + usize::from(predicate(row))
        });
        rows.truncate(len);
        // A column with no cells is a placeholder.
        self.columns
            .par_iter_mut()
            .filter(|column| !column.codes.is_empty())
            .for_each(|column| *column = column.select_rows(&rows));
        if let Some(lists) = &mut self.item_lists {
            let retained_rows = rows.iter().map(|&row| &lists.rows[row as usize]).collect();
            *lists = Lists { values: lists.values.clone(), rows: retained_rows }.into();
        }
        let removed_count = std::mem::replace(&mut self.row_count, rows.len()) - rows.len();
        self.origins.retained_rows = Some(match &self.origins.retained_rows {
            Some(retained_rows) => rows.iter().map(|&row| retained_rows[row as usize]).collect(),
            None => rows,
        });
        removed_count
    }

    /// Concatenates `parts`, which have the same columns, in row order.
    pub fn concatenate(mut parts: Vec<Self>) -> Result<Self> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        // Scalars of different types can only be merged as text.
        for column_index in 0..parts[0].columns.len() {
            let get_type = |part: &Self| {
                part.columns[column_index].values.as_scalars().map(|scalars| scalars.scalar_type.clone())
            };
            if parts.iter().any(|part| get_type(part) != get_type(&parts[0])) {
                for values in parts.iter_mut().map(|part| &mut part.columns[column_index].values) {
                    *values = Values::Text(std::mem::take(values).into());
                }
            }
        }
        let merger = BlockMerger::new(parts[0].columns.len(), parts[0].item_lists.is_some());
        parts.into_iter().try_for_each(|part| merger.append_columns(part))?;
        Ok(merger.finish())
    }
}
