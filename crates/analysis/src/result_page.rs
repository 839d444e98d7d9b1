//! The parts of a result that an interactive frontend shows: its sentences, its charts and one page of its rows.

use basketry::{Error, Result};
use basketry_io::output::{ColumnChunk, DataType};
use basketry_report::RuleViews;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::metadata::ResultMetadata;
use crate::report::{build_grid, render_rule_views};
use crate::table_reader::{Column, TableReader};
use crate::{AnyResult, Outcome, TabularResult};

const MAX_PAGE_ROWS: usize = 1000;
/// The findings and the charts are drawn from this many of the best rows.
const MAX_CHART_ROWS: usize = 2000;

/// Which rows of a result to show.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PageRequest {
    /// Words that a row's text must contain.
    search: String,
    /// The column to sort by, instead of the result's order.
    sort: Option<String>,
    is_descending: bool,
    offset: usize,
    limit: usize,
    /// Whether to include the findings and the charts' data.
    needs_overview: bool,
}

/// A statement of a summary. Options in its text are written `⟦name⟧`.
#[derive(Serialize)]
pub struct Statement {
    code: String,
    text: String,
}

/// The views of a result.
#[derive(Serialize)]
pub struct ResultPage {
    row_count: usize,
    /// The number of rows that match the search.
    match_count: usize,
    title: String,
    legend: &'static str,
    /// The page's rows as an HTML table, and the name and the cells of each of its columns.
    grid: String,
    columns: Vec<(String, Vec<Value>)>,
    /// For rules or itemsets, the views of the page's rows, and of the whole result.
    rules: Option<RuleViews>,
    overview: Option<RuleViews>,
}

impl ResultMetadata {
    /// The statements on how the input was read, and the findings.
    pub fn list_statements(&self) -> [Vec<Statement>; 2] {
        let basket_noun = if self.load_report.options.layout == Some(basketry_io::Layout::Table) {
            "case"
        } else {
            "basket"
        };
        [&self.load_report.notes, &self.findings].map(|diagnostics| {
            diagnostics
                .iter()
                .map(|diagnostic| Statement {
                    code: diagnostic.code.clone(),
                    text: diagnostic.message.render(basket_noun),
                })
                .collect()
        })
    }

    /// The number of baskets and of items, if any baskets were read.
    pub fn dataset_size(&self) -> Option<(u32, usize)> {
        self.dataset_size
    }
}

fn serialize_cells((field, cells): &Column) -> (String, Vec<Value>) {
    let cells = match field.data_type.to_display_type() {
        DataType::Text(vocabulary) => cells
            .codes()
            .iter()
            .map(|&code| (code != ColumnChunk::NULL).then(|| &vocabulary.names[code as usize]).into())
            .collect(),
        DataType::Number(_) => cells.numbers().iter().map(|&number| number.into()).collect(),
    };
    (field.name.clone(), cells)
}

impl Outcome<AnyResult> {
    /// Renders the rows that `request` selects.
    #[doc(hidden)]
    pub fn render_page(&self, request: &PageRequest) -> Result<ResultPage> {
        if request.limit > MAX_PAGE_ROWS {
            return Err(Error::usage(format!(
                "limit must be at most {MAX_PAGE_ROWS}, got {}",
                request.limit
            )));
        }
        let render_rows = || {
            let mut selection = if request.search.trim().is_empty() {
                self.clone()
            } else {
                self.search_rows(&request.search)
            };
            if let Some(column) = &request.sort {
                selection = selection.sort_by(column, request.is_descending)?;
            }
            let page = selection.page(request.offset, request.limit);
            let columns = TableReader::new(&page.result)
                .read_display_columns(&page.result, &Vec::from_iter(0..page.row_count()));
            let rules = (page.row_count() > 0)
                .then(|| render_rule_views(&page.result, &page.metadata, MAX_PAGE_ROWS));
            Ok::<_, Error>((selection.row_count(), columns, rules.transpose()?.flatten()))
        };
        let render_overview = || {
            let needs_overview = request.needs_overview && self.row_count() > 0;
            needs_overview
                .then(|| render_rule_views(&self.result, &self.metadata, MAX_CHART_ROWS))
                .transpose()
        };
        let (rows, overview) = rayon::join(render_rows, render_overview);
        let ((match_count, columns, rules), description) = (rows?, self.describe_table());
        Ok(ResultPage {
            row_count: self.row_count(),
            match_count,
            title: description.title,
            legend: description.legend,
            grid: build_grid(&columns).to_string(),
            columns: columns.iter().map(serialize_cells).collect(),
            rules,
            overview: overview?.flatten(),
        })
    }
}
