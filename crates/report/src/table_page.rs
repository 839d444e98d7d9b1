//! The report of a result that has no rules or itemsets: its findings and its table.

use askama::Template;
use basketry::Result;
use basketry::internal::pluralize;

use crate::grid::Grid;
use crate::numbers::format_len;
use crate::page::{STYLE, format_run_time};

const SCRIPT: &str = include_str!("../assets/table.js");
/// Above this row count, the table is wrapped in `<noscript>`, and the script creates only the visible rows.
const MAX_EAGER_ROWS: usize = 500;

/// The words that introduce a result's table.
pub struct TableDescription {
    /// The heading.
    pub title: String,
    /// What the columns mean.
    pub legend: &'static str,
}

impl TableDescription {
    /// Creates a description.
    pub fn new(title: impl Into<String>, legend: &'static str) -> Self {
        Self { title: title.into(), legend }
    }
}

/// The input to the renderer.
pub struct TableReport<'a> {
    /// The input file names, without their directories.
    pub source: &'a str,
    /// One sentence per parsing or cleaning step.
    pub cleaning_notes: &'a [String],
    /// The effective options, one phrase each.
    pub options: &'a [String],
    /// The summary's findings, one sentence each.
    pub findings: &'a [String],
    /// The heading and the legend.
    pub description: TableDescription,
    /// The rows on the page.
    pub grid: Grid,
    /// The number of rows of the whole result.
    pub row_count: usize,
    /// The name of the download, without an extension.
    pub file_stem: &'a str,
    /// The rows on the page as CSV, with all columns.
    pub csv: &'a str,
}

#[derive(Template)]
#[template(path = "table_page.html")]
struct TablePage<'a> {
    report: &'a TableReport<'a>,
    download_json: String,
    generated_at: String,
}

impl TableReport<'_> {
    /// Renders the report as an HTML document.
    pub fn render(&self) -> Result<String> {
        let download_json = serde_json::json!([format!("{}.csv", self.file_stem), self.csv])
            .to_string()
            .replace('<', "\\u003c");
        crate::render_template(&TablePage { report: self, download_json, generated_at: format_run_time()? })
    }
}
