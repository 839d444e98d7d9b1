//! Renders a result as a self-contained HTML report.

#![warn(missing_docs)]

mod content;
mod findings;
mod grid;
mod lookup;
mod numbers;
mod page;
mod selection;
mod table;
mod table_page;
mod variants;

use askama::Template;
use basketry::{Error, Result};

pub use crate::content::{Group, GroupMap, Report, ReportContent, ResultKind};
pub use crate::grid::Grid;
pub use crate::lookup::find_category_attribute;
use crate::page::Page;
pub use crate::page::STYLE;
use crate::selection::Selection;
pub use crate::table::{Cells, Column, DISPLAYED_MEASURES, OWN_BASIS, ReportTable, list_page_columns};
pub use crate::table_page::{TableDescription, TableReport};

/// The findings of rules or itemsets, and the data of their charts.
#[derive(serde::Serialize)]
pub struct RuleViews {
    findings: String,
    /// JSON, which `web/src/views/result.ts` reads.
    data: String,
}

impl Report<'_> {
    /// Renders the report as an HTML document.
    pub fn render(&self) -> Result<String> {
        let selection = Selection::new(&self.content, &self.table);
        render_template(&Page::new(self, &selection)?)
    }

    /// Renders the parts of the report that the app shows.
    pub fn render_views(&self) -> Result<RuleViews> {
        let selection = Selection::new(&self.content, &self.table);
        let page = Page::new(self, &selection)?;
        Ok(RuleViews {
            findings: render_template(&page.as_findings())?,
            data: page::serialize_page_data(&page),
        })
    }
}

fn render_template(template: &impl Template) -> Result<String> {
    template.render().map_err(|error| Error::data(format!("cannot write the report: {error}")))
}
