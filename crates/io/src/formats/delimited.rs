//! Reader for delimited text, such as CSV and TSV.

use std::ops::ControlFlow;

use basketry::Result;
use foldhash::HashMap;

use super::blocks::BlockReader;
use super::integer_lists::parse_integer_lists;
use super::numbered::Numbering;
use super::records::{find_last_record_end, split_records};
use super::separator;
use crate::columns::{Columns, Projection, Sample, Source, gather_blocks};

/// A `.dat` file almost always has one basket per row, so a small sample is sufficient.
const DAT_SAMPLE_ROWS: usize = 60;

pub struct DelimitedSource {
    blocks: BlockReader,
    separator: u8,
    /// The first line is `sep=…`.
    has_separator_line: bool,
    is_dat: bool,
    numbering: Option<Numbering>,
    /// Maps SPMF item ids to item names.
    item_names: HashMap<String, String>,
}

impl DelimitedSource {
    pub fn new(
        blocks: BlockReader,
        separator: Option<u8>,
        extension: &str,
        item_names: HashMap<String, String>,
    ) -> Self {
        let declared_separator = separator::parse_declaration(blocks.peek_lines());
        let separator = separator
            .or(declared_separator)
            .unwrap_or_else(|| separator::detect_separator(blocks.peek_lines(), extension));
        let is_dat = (extension == "dat" || !item_names.is_empty()) && separator == b' ';
        Self {
            blocks,
            separator,
            has_separator_line: declared_separator.is_some(),
            is_dat,
            numbering: None,
            item_names,
        }
    }

    fn parse_sample_rows(&self) -> Result<Sample> {
        let mut sample =
            Sample::new(format!("{}-separated text", separator::get_name(self.separator)), "line");
        (sample.is_basket_per_row, sample.delimiter, sample.has_variable_encoding) =
            (self.is_dat, Some(self.separator), true);
        sample.has_trailing_counts = self.numbering == Some(Numbering::TrailingCount);
        let text = self.blocks.peek_lines();
        let complete_len = if self.blocks.is_fully_buffered() {
            text.len()
        } else {
            find_last_record_end(text.as_bytes(), self.separator)
        };
        split_records(
            &text[..complete_len],
            self.separator,
            (self.blocks.line_number(), false),
            |line_number, cells| {
                if line_number > 1 || !self.has_separator_line {
                    let rearranged_cells = self.numbering.map(|numbering| numbering.rearrange_cells(cells));
                    sample.push_row(line_number, rearranged_cells.as_deref().unwrap_or(cells));
                }
                let is_full = sample.is_full() || self.is_dat && sample.rows.len() >= DAT_SAMPLE_ROWS;
                Ok(if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            },
        )?;
        Ok(sample)
    }
}

impl Source for DelimitedSource {
    fn read_sample(&mut self) -> Result<Sample> {
        let sample = self.parse_sample_rows()?;
        self.numbering = self.numbering.or_else(|| Numbering::detect(&sample));
        if self.numbering.is_some() { self.parse_sample_rows() } else { Ok(sample) }
    }

    fn read_columns(&mut self, projection: &Projection) -> Result<Columns> {
        let (separator, numbering) = (self.separator, self.numbering);
        let mut columns = gather_blocks(
            projection,
            self.blocks.split_blocks(move |bytes| find_last_record_end(bytes, separator)),
            |block, collector| {
                let text = block.as_text()?;
                if numbering.is_none()
                    && collector.is_every_cell_item(block.first_line)
                    && let Some(lists) = parse_integer_lists(text.as_bytes(), separator)
                {
                    return collector.push_integer_rows(block.first_line, &lists.numbers, &lists.line_ends);
                }
                split_records(
                    text,
                    separator,
                    (block.first_line, projection.should_keep_blank_rows),
                    #[inline(always)]
                    |line_number, cells| {
                        let split_cells = numbering.map(|numbering| numbering.rearrange_cells(cells));
                        collector
                            .push_line(line_number, split_cells.as_deref().unwrap_or(cells), text)
                            .map(ControlFlow::Continue)
                    },
                )
            },
        )?;
        if let Some(lists) =
            columns.item_lists.as_mut().filter(|_| !self.item_names.is_empty()).map(std::sync::Arc::make_mut)
        {
            lists.values = lists
                .values
                .iter()
                .map(|item_id| self.item_names.get(item_id).map_or(item_id, String::as_str))
                .collect();
        }
        Ok(columns)
    }
}
