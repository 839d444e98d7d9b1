//! Detects unsupported formats, and returns errors that name the format and a Python reader for it.

use std::path::Path;

use basketry::{Error, Result};

/// `(offset, magic number, format name, Python expression that loads a data frame)`.
const MAGIC_NUMBERS: [(usize, &[u8], &str, &str); 9] = [
    (0, b"SQLite format 3", "an SQLite database", "pandas.read_sql(query, sqlite3.connect(path))"),
    (8, b"DUCK", "a DuckDB database", "duckdb.connect(path).sql(query)"),
    (0, b"<stata_dta>", "a Stata file", "pandas.read_stata(path)"),
    (0, b"$FL2@", "an SPSS file", "pandas.read_spss(path)"),
    (0, b"$FL3@", "an SPSS file", "pandas.read_spss(path)"),
    (0, b"FEA1", "a Feather file of version 1", "pandas.read_feather(path)"),
    (0, b"Obj\x01", "an Avro file", "polars.read_avro(path)"),
    (0, b"ORC\n", "an ORC file", "pandas.read_orc(path)"),
    (0, b"\x80\x05\x95", "a pickle", "pandas.read_pickle(path)"),
];
const EXTENSIONS: [(&str, &str, &str); 6] = [
    ("dbf", "a dBase table", "pandas.DataFrame(iter(dbfread.DBF(path)))"),
    ("dta", "a Stata file", "pandas.read_stata(path)"),
    ("por", "an SPSS file", "pyreadstat.read_por(path)[0]"),
    ("orc", "an ORC file", "pandas.read_orc(path)"),
    ("rds", "an R data file", "pyreadr.read_r(path)[None]"),
    ("xml", "an XML file", "pandas.read_xml(path)"),
];
/// Name suffixes that identify table formats in which only the transaction log lists the current Parquet
/// files.
const TABLE_MARKERS: [(&str, &str, &str); 3] = [
    ("_delta_log", "a Delta table", "polars.read_delta(path)"),
    (".metadata.json", "an Iceberg table", "polars.scan_iceberg(metadata_file)"),
    (".hoodie", "a Hudi table", "spark.read.format('hudi').load(path).toArrow()"),
];

fn unsupported_format_error(format: &str, python_snippet: &str) -> Error {
    Error::data(format!(
        "unsupported format: the input is {format}. In Python: basketry.read({python_snippet})"
    ))
}

pub fn check_file_format(prefix: &[u8], extension: &str) -> Result<()> {
    let markup = String::from_utf8_lossy(prefix)
        .trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n'])
        .to_ascii_lowercase();
    if ["<html", "<!doctype html", "<table", "<meta", "<head", "<style"]
        .iter()
        .any(|tag| markup.starts_with(tag))
    {
        return Err(unsupported_format_error(
            "an HTML page, regardless of its extension",
            "pandas.read_html(path)[0]",
        ));
    }
    if markup.starts_with("<?xml") && extension != "xml" {
        return Err(Error::data(
            "unsupported format: the input is XML, regardless of its extension. Open it in a spreadsheet, and save it as .xlsx",
        ));
    }
    let magic_match = MAGIC_NUMBERS
        .iter()
        .find(|entry| prefix.get(entry.0..).is_some_and(|bytes| bytes.starts_with(entry.1)))
        .map(|entry| (entry.2, entry.3));
    let find_by_extension =
        || EXTENSIONS.iter().find(|entry| entry.0 == extension).map(|entry| (entry.1, entry.2));
    magic_match
        .or_else(find_by_extension)
        .map_or(Ok(()), |(format, python_snippet)| Err(unsupported_format_error(format, python_snippet)))
}

/// Returns an error if the directory entry `path` matches one of `TABLE_MARKERS`.
pub fn check_directory_entry(path: &Path) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    TABLE_MARKERS
        .iter()
        .find(|marker| name.ends_with(marker.0))
        .map_or(Ok(()), |marker| Err(unsupported_format_error(marker.1, marker.2)))
}
