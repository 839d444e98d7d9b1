//! A [`Source`] implementation for each file format. Formats are independent of the basket layout.

mod arff;
mod arrow;
mod blocks;
mod delimited;
mod file;
mod integer_lists;
mod json;
mod nested;
mod numbered;
mod open;
mod panic_guard;
mod parquet;
mod period;
mod records;
mod rows;
mod sas;
mod separator;
mod sheet_view;
mod spmf;
mod unsupported;
mod workbook;

use std::path::Path;

use basketry::Error;

pub use self::blocks::MAX_LINE_BYTES;
pub use self::file::FileStamp;
pub(crate) use self::file::{InputFile, OpenInput};
pub(crate) use self::open::OpenOptions;
use crate::Batches;
use crate::columns::{format_number, format_rounded_number, format_unix_time};

/// Returns the lowercase extension of `path`.
pub(crate) fn get_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Wraps a decoder's `error` in a data error that names `format`.
fn decode_error(format: &str, error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let error = error.into();
    Error::data(format!("cannot be read as {format}: {error}")).with_source(error)
}

/// Formats `seconds` since midnight.
fn format_time_of_day(seconds: i64) -> String {
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
