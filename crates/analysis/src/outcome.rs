//! A result with its metadata, and its serialization to output formats.

use std::io::Write;
use std::ops::Deref;
use std::path::Path;

use basketry::{Error, Result};
use basketry_io::output::{Table, files, parquet, text, workbook};
use basketry_io::{Diagnostic, Format};
use serde::{Deserialize, Serialize};

use crate::metadata::ResultMetadata;
use crate::option_syntax::OptionSyntax;
use crate::preview::Preview;
use crate::report::render_report;
use crate::tabular::TabularResult;

/// The Parquet writer allocates buffers for each column, so memory use grows with the column count.
const MAX_PARQUET_COLUMNS: usize = 10_000;

/// A result with the metadata that is needed to summarise and write it. Dereferences to the result.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome<T> {
    pub(crate) metadata: ResultMetadata,
    pub(crate) result: T,
}

impl<T> Deref for Outcome<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.result
    }
}

impl<T: TabularResult> Outcome<T> {
    /// Renders the load notes, effective options and findings, one per line.
    pub fn render_summary(&self) -> Vec<String> {
        self.metadata.render_summary(OptionSyntax::Flags)
    }

    /// Iterates over the statements of the summary as data: the load notes, and then the findings.
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.metadata.diagnostics()
    }

    /// Serializes the metadata as JSON. Its `flags` key lists the CLI arguments that reproduce the read
    /// options.
    pub fn metadata_to_json(&self) -> serde_json::Value {
        self.metadata.to_json(Some(self.row_count() as u128))
    }

    /// Builds the table with all rows and columns, including item labels.
    #[doc(hidden)]
    pub fn to_table(&self) -> Table {
        self.result.to_table().with_labels()
    }

    /// The unrendered metadata, for frontends.
    #[doc(hidden)]
    pub fn metadata(&self) -> &ResultMetadata {
        &self.metadata
    }

    /// Formats at most `max_rows` rows for display.
    #[doc(hidden)]
    pub fn to_preview(&self, max_rows: usize) -> Preview {
        Preview::new(&self.result, max_rows)
    }

    /// Writes each path in the format of its extension. If any write fails, no file is replaced.
    pub fn write(&self, paths: &[impl AsRef<Path>]) -> Result<()> {
        for path in paths.iter().map(AsRef::as_ref) {
            Format::from_path(path)?;
            files::check_output(path, self.metadata.input_paths())?;
        }
        files::write_atomically(paths, |path, writer| self.write_to(Format::from_path(path)?, writer))
    }

    /// Writes the result to a stream.
    pub fn write_to(&self, format: Format, writer: &mut (dyn Write + Send)) -> Result<()> {
        match format {
            Format::Csv => text::write_delimited(&self.to_table(), b',', writer),
            Format::Tsv => text::write_delimited(&self.to_table(), b'\t', writer),
            Format::JsonLines => text::write_json_lines(&self.to_table(), writer),
            Format::Parquet => match self.to_table() {
                table if table.fields.len() > MAX_PARQUET_COLUMNS => Err(Error::limit(format!(
                    "this result has more than {MAX_PARQUET_COLUMNS} columns, too many for Parquet: write .csv or, for itemsets, .txt"
                ))),
                table => parquet::write_parquet(&table, self.metadata_to_json().to_string(), writer),
            },
            Format::Workbook => {
                workbook::write_workbook(&self.to_table(), self.title(), &self.render_summary(), writer)
            }
            Format::Fimi => self.write_fimi(None, writer),
            Format::Html => Ok(writer.write_all(render_report(&self.result, &self.metadata)?.as_bytes())?),
        }
    }
}
