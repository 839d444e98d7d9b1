//! Extracts the projected cells from the rows of one block.

use basketry::Result;
use basketry::internal::{check_limit, pluralize, truncate_text};

use super::{Batch, MAX_COLUMNS, Projection, RowOrigins, UnpivotSpec, indicator};

pub struct Collector<'a> {
    pub projection: &'a Projection,
    /// One batch per projected column, followed by one for the unpivoted cells.
    pub batches: Vec<Batch>,
    /// The end offset of each row in the unpivot batch.
    pub row_ends: Vec<usize>,
    row_count: usize,
    origins: RowOrigins,
    next_line: u64,
    /// Minimum number of cells per row, unless the format omits empty cells.
    min_cell_count: usize,
    is_unpivoted: Vec<bool>,
}

impl<'a> Collector<'a> {
    pub fn new(projection: &'a Projection) -> Self {
        let mut is_unpivoted = vec![false; projection.column_names.len()];
        match &projection.unpivot {
            Some(UnpivotSpec::Cells(columns) | UnpivotSpec::Indicators(columns)) => {
                columns.iter().for_each(|&column_index| {
                    is_unpivoted.get_mut(column_index).into_iter().for_each(|flag| *flag = true)
                })
            }
            Some(UnpivotSpec::CellsFrom(first_column)) => {
                is_unpivoted.iter_mut().skip(*first_column).for_each(|flag| *flag = true)
            }
            None => {}
        }
        Self {
            projection,
            batches: (0..=projection.column_count()).map(|_| Batch::default()).collect(),
            row_ends: Vec::new(),
            row_count: 0,
            origins: RowOrigins::default(),
            next_line: 0,
            min_cell_count: projection.get_min_cell_count(),
            is_unpivoted,
        }
    }

    pub fn unpivot_batch_mut(&mut self) -> &mut Batch {
        &mut self.batches[self.projection.column_count()]
    }

    /// Records `row_count` rows, starting at line number `line`, whose cells are already in `batches`.
    #[inline(always)]
    pub fn end_rows(&mut self, line: u64, row_count: usize) {
        if line != self.next_line {
            self.origins.line_checkpoints.push((self.row_count, line));
        }
        self.next_line = line + row_count as u64;
        self.row_count += row_count;
    }

    /// Appends the `cells` parsed from `text`. A line with fewer than `min_cell_count` cells is recorded as
    /// malformed.
    #[inline(always)]
    pub fn push_line(&mut self, line: u64, cells: &[&str], text: &str) -> Result<()> {
        if cells.len() < self.min_cell_count && line >= self.projection.first_line {
            let (actual_cells, expected_count) =
                (pluralize(cells.len(), "cell"), self.projection.column_names.len().max(self.min_cell_count));
            self.origins
                .malformed_rows
                .push((self.row_count, format!("the row has {actual_cells}, expected {expected_count}")));
        }
        self.push_row(line, cells, text.as_bytes())
    }

    /// Appends a row whose `cells` may be slices of `buffer`. The caller adds the row's location to any
    /// error.
    #[inline(always)]
    pub fn push_row(&mut self, line: u64, cells: &[impl AsRef<str>], buffer: &[u8]) -> Result<()> {
        let projection = self.projection;
        if line < projection.first_line {
            return Ok(());
        }
        if cells.len() > projection.column_names.len() {
            self.check_width(cells)?;
        }
        let get_cell = |column_index: usize| cells.get(column_index).map_or("", AsRef::as_ref);
        for (batch, column_index) in self.batches.iter_mut().zip(projection.iter_columns()) {
            batch.push_cell(get_cell(column_index), buffer);
        }
        let batch = self.unpivot_batch_mut();
        match &projection.unpivot {
            None => {}
            Some(UnpivotSpec::CellsFrom(first_column)) => {
                let cells = cells.get(*first_column..).unwrap_or_default();
                cells
                    .split(|cell| cell.as_ref().is_empty())
                    .for_each(|non_empty_cells| batch.extend_cells(non_empty_cells, buffer));
            }
            Some(UnpivotSpec::Cells(columns)) => {
                let cells = columns.iter().map(|&column_index| get_cell(column_index));
                cells.filter(|cell| !cell.is_empty()).for_each(|cell| batch.push_cell(cell, buffer));
            }
            Some(UnpivotSpec::Indicators(columns)) => {
                for &column_index in columns {
                    if let Some(entry) = indicator::encode_entry(
                        &projection.column_names[column_index],
                        get_cell(column_index),
                    ) {
                        batch.push_cell(&entry, &[]);
                    }
                }
            }
        }
        if projection.unpivot.is_some() {
            let end = batch.key_indices.len();
            self.row_ends.push(end);
        }
        self.end_rows(line, 1);
        Ok(())
    }

    /// Whether the lines from `first_line` on are lists of items, of any length.
    pub fn is_every_cell_item(&self, first_line: u64) -> bool {
        let projection = self.projection;
        projection.unpivot == Some(UnpivotSpec::CellsFrom(0))
            && projection.column_count() + projection.column_names.len() + self.min_cell_count == 0
            && !projection.should_keep_blank_rows
            && first_line >= projection.first_line
    }

    /// Appends a row for each non-blank line, if [`Collector::is_every_cell_item`]. `line_ends` index `numbers`.
    pub fn push_integer_rows(&mut self, first_line: u64, numbers: &[u32], line_ends: &[u32]) -> Result<()> {
        let (first_cell, mut start) = (self.unpivot_batch_mut().key_indices.len(), 0);
        self.unpivot_batch_mut().extend_integers(numbers);
        for (&end, line) in line_ends.iter().zip(first_line..) {
            if let cell_count @ 1.. = end - std::mem::replace(&mut start, end) {
                check_limit("cells in the row", cell_count as usize, MAX_COLUMNS)
                    .map_err(|error| error.with_context(format_args!("line {line}")))?;
                self.row_ends.push(first_cell + end as usize);
                self.end_rows(line, 1);
            }
        }
        Ok(())
    }

    /// Appends a row of which only `cells`, with their ascending column indices, differ from `get_default`. A
    /// default must not be an item. It takes time in proportion to `cells`, not to the number of columns.
    pub fn push_sparse_row<'b>(
        &mut self,
        line: u64,
        cells: &'b [(usize, impl AsRef<str>)],
        get_default: impl Fn(usize) -> &'b str,
    ) {
        let projection = self.projection;
        for (batch, column_index) in self.batches.iter_mut().zip(projection.iter_columns()) {
            let position = cells.binary_search_by_key(&column_index, |cell| cell.0);
            batch.push_cell(
                position.map_or_else(|_| get_default(column_index), |position| cells[position].1.as_ref()),
                &[],
            );
        }
        if let Some(unpivot) = &projection.unpivot {
            let batch = &mut self.batches[projection.column_count()];
            for (column_index, cell) in
                cells.iter().filter(|cell| self.is_unpivoted.get(cell.0) == Some(&true))
            {
                let entry = match unpivot {
                    UnpivotSpec::Indicators(_) => {
                        indicator::encode_entry(&projection.column_names[*column_index], cell.as_ref())
                    }
                    _ => (!cell.as_ref().is_empty()).then_some(cell.as_ref().into()),
                };
                entry.inspect(|entry| batch.push_cell(entry, &[]));
            }
            self.row_ends.push(batch.key_indices.len());
        }
        self.end_rows(line, 1);
    }

    /// Whether a column's cells are items or indicators. It is false past the named columns.
    pub fn is_unpivoted(&self, column_index: usize) -> bool {
        self.is_unpivoted.get(column_index) == Some(&true)
    }

    /// Records the row as malformed if it has a non-blank cell past the last column. Trailing delimiters are
    /// allowed.
    fn check_width(&mut self, cells: &[impl AsRef<str>]) -> Result<()> {
        let names = &self.projection.column_names;
        let mut extra_cells = cells[names.len()..].iter().map(|cell| cell.as_ref().trim());
        if !names.is_empty()
            && let Some(extra_cell) = extra_cells.find(|cell| !cell.is_empty())
        {
            let (extra_cell, expected_columns) =
                (truncate_text(extra_cell), pluralize(names.len(), "column"));
            let message = format!(
                "unexpected cell '{extra_cell}' after the expected {expected_columns}. A cell that contains the delimiter must be in quotes"
            );
            self.origins.malformed_rows.push((self.row_count, message));
        }
        check_limit("cells in the row", cells.len(), MAX_COLUMNS)
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Returns the row count and the row origins, and resets both.
    pub fn take_row_metadata(&mut self) -> (usize, RowOrigins) {
        self.next_line = 0;
        (std::mem::take(&mut self.row_count), std::mem::take(&mut self.origins))
    }
}
