//! Type-erased results, for frontends that select the command at run time.

use std::io::Write;

use basketry::{Error, Result, Rule};
use basketry_io::output::Table;
use basketry_report::{ReportContent, TableDescription};
use serde::{Deserialize, Serialize};

use crate::metadata::ResultMetadata;
use crate::selection::RowSelection;
use crate::{BasketList, ItemsetTable, Outcome, RuleRecommendations, RuleTable, SavedRules, TabularResult};

macro_rules! define_any_result {
    ($($variant:ident($result_type:ty),)*) => {
        /// Any tabular result.
        #[derive(Clone, Serialize, Deserialize)]
        pub enum AnyResult {
            $(#[doc = stringify!($variant)] $variant($result_type),)*
        }

        impl AnyResult {
            fn as_tabular(&self) -> &dyn TabularResult {
                match self {
                    $(Self::$variant(result) => result,)*
                }
            }
        }

        $(impl From<$result_type> for AnyResult {
            fn from(result: $result_type) -> Self {
                Self::$variant(result)
            }
        }

        impl From<Outcome<$result_type>> for Outcome<AnyResult> {
            fn from(Outcome { metadata, result }: Outcome<$result_type>) -> Self {
                Self { metadata, result: result.into() }
            }
        })*
    };
}

define_any_result! {
    Rules(RuleTable),
    Itemsets(ItemsetTable),
    Baskets(BasketList),
    RuleRecommendations(RuleRecommendations),
    Comparison(crate::ComparisonTable),
    ModelRecommendations(crate::ModelRecommendations),
    HitRates(crate::HitRates),
    Companions(crate::CompanionTable),
    Items(crate::ItemTable),
    Bundles(crate::BundleTable),
    Switching(crate::SwitchingTable),
    NextBaskets(crate::NextBasketTable),
    NextBasketRecall(crate::NextBasketRecall),
    SavedRules(SavedRules),
    Selection(RowSelection<AnyResult>),
}

impl TabularResult for AnyResult {
    fn row_count(&self) -> usize {
        self.as_tabular().row_count()
    }

    fn title(&self) -> &'static str {
        self.as_tabular().title()
    }

    fn to_table(&self) -> Table {
        self.as_tabular().to_table()
    }

    fn as_selection(&self) -> Option<(&dyn TabularResult, &[usize])> {
        self.as_tabular().as_selection()
    }

    fn select_rules(&self, row_indices: &[usize]) -> Option<Vec<Rule<'_>>> {
        self.as_tabular().select_rules(row_indices)
    }

    fn select_preview_rows(&self, max_rows: usize) -> Vec<usize> {
        self.as_tabular().select_preview_rows(max_rows)
    }

    fn list_preview_columns(&self) -> Option<Vec<String>> {
        self.as_tabular().list_preview_columns()
    }

    fn count_key_columns(&self) -> Option<usize> {
        self.as_tabular().count_key_columns()
    }

    fn describe_table(&self) -> TableDescription {
        self.as_tabular().describe_table()
    }

    fn to_report_content(&self) -> Option<ReportContent<'_>> {
        self.as_tabular().to_report_content()
    }

    fn to_long_form(&self) -> Option<Box<dyn TabularResult>> {
        self.as_tabular().to_long_form()
    }

    fn write_fimi(&self, row_indices: Option<&[usize]>, writer: &mut (dyn Write + Send)) -> Result<()> {
        self.as_tabular().write_fimi(row_indices, writer)
    }
}

impl AnyResult {
    /// Converts the rows to [`SavedRules`], for measuring on other data or for recommending.
    pub fn to_saved(&self) -> Result<SavedRules> {
        let (source, row_indices) = match self {
            Self::Selection(selection) => (&*selection.source, Some(&selection.row_indices[..])),
            _ => (self, None),
        };
        match source {
            Self::Rules(rules) => rules.save_rows(row_indices),
            Self::SavedRules(rules) => SavedRules::from_table(self.to_table(), &rules.rules().items),
            Self::Bundles(_) | Self::Itemsets(_) => {
                SavedRules::from_table(self.to_table(), &basketry::Items::default())
            }
            _ => Err(Error::usage("this result does not contain rules")),
        }
    }
}

/// The result of executing a request.
pub enum Response {
    /// A tabular result.
    Table(Outcome<AnyResult>),
    /// A row count without the rows.
    Count(u128, ResultMetadata),
    /// Metadata only, from `inspect`.
    Inspection(ResultMetadata),
}

impl Response {
    pub(crate) fn from_outcome(outcome: impl Into<Outcome<AnyResult>>) -> Self {
        Self::Table(outcome.into())
    }

    /// The response's metadata.
    pub fn metadata(&self) -> &ResultMetadata {
        match self {
            Self::Table(Outcome { metadata, .. }) | Self::Count(_, metadata) | Self::Inspection(metadata) => {
                metadata
            }
        }
    }

    /// Serializes the metadata as JSON.
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Table(outcome) => outcome.metadata_to_json(),
            Self::Count(count, metadata) => metadata.to_json(Some(*count)),
            Self::Inspection(metadata) => metadata.to_json(None),
        }
    }
}
