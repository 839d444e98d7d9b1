//! Result tables and their file writers.

mod arrow;
mod escaped;
pub mod files;
pub mod fimi;
pub mod parquet;
mod selection;
mod table;
pub mod text;
pub mod workbook;

use std::path::Path;

use basketry::{Error, Result};

pub use self::selection::sort_rows;
pub use self::table::{ColumnChunk, DataType, Field, Table, Vocabulary};

/// An output file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `.csv`
    Csv,
    /// `.tsv`
    Tsv,
    /// `.parquet`
    Parquet,
    /// `.xlsx`
    Workbook,
    /// `.jsonl`
    JsonLines,
    /// `.html`, the report.
    Html,
    /// `.txt`, for itemsets.
    Fimi,
}

impl Format {
    /// Infers the format from the extension of `path`.
    pub fn from_path(path: &Path) -> Result<Self> {
        Ok(match crate::formats::get_extension(path).as_str() {
            "csv" => Self::Csv,
            "tsv" => Self::Tsv,
            "parquet" => Self::Parquet,
            "xlsx" => Self::Workbook,
            "jsonl" | "ndjson" => Self::JsonLines,
            "html" | "htm" => Self::Html,
            "txt" => Self::Fimi,
            _ => {
                return Err(Error::usage(format!(
                    "{} must end in .csv, .tsv, .parquet, .xlsx, .jsonl, .html or, for itemsets, .txt",
                    path.display()
                )));
            }
        })
    }
}
