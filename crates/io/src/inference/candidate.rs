//! Schema candidates, and the inputs of schema inference.

use serde::{Deserialize, Serialize};

use super::sample_table::{Header, SampleTable};
use super::score::Score;
use crate::columns::{Sample, UnpivotSpec};
use crate::profile::ColumnProfile;
use crate::{Layout, ReadOptions};

/// Maximum number of columns tried as the basket id, and as the item.
pub const MAX_CANDIDATE_COLUMNS: usize = 24;

/// The columns that contain the items.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ItemSource {
    /// A single column, with one item or one delimited list per row.
    Column(usize),
    Unpivot(UnpivotSpec),
    /// The attribute columns of the table layout.
    Attributes(Vec<usize>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SchemaCandidate {
    pub layout: Layout,
    pub basket_columns: Vec<usize>,
    pub item_source: ItemSource,
    /// The column of the number of baskets that each row represents.
    pub frequency_column: Option<usize>,
    #[serde(skip)]
    pub score: Score,
}

impl SchemaCandidate {
    pub fn new(layout: Layout, basket_columns: Vec<usize>, item_source: ItemSource, score: Score) -> Self {
        Self { layout, basket_columns, item_source, frequency_column: None, score }
    }

    /// Returns `explicit_options` plus the options that select this candidate.
    pub fn to_read_options(
        &self,
        sample: &Sample,
        header: &Header,
        explicit_options: &ReadOptions,
    ) -> ReadOptions {
        let format_selector = |&column_index: &usize| header.format_selector(column_index);
        let mut options = ReadOptions { layout: Some(self.layout), ..explicit_options.clone() };
        options.header = sample.header.is_none().then_some(header.has_header);
        options.basket = self.basket_columns.iter().map(format_selector).collect();
        options.frequency = options.frequency.or(self.frequency_column.as_ref().map(format_selector));
        match &self.item_source {
            ItemSource::Column(column_index) => options.item = Some(format_selector(column_index)),
            ItemSource::Unpivot(UnpivotSpec::Cells(columns)) if self.layout == Layout::List => {
                options.item = Some(format_selector(&columns[0]))
            }
            _ if !explicit_options.use_columns.is_empty() => {}
            ItemSource::Unpivot(UnpivotSpec::Cells(columns) | UnpivotSpec::Indicators(columns)) => {
                options.use_columns = header.format_selectors(columns)
            }
            ItemSource::Unpivot(UnpivotSpec::CellsFrom(first_column))
                if header.has_header || *first_column > self.basket_columns.len() =>
            {
                options.use_columns = vec![format!("{}-", first_column + 1)]
            }
            _ => {}
        }
        options
    }
}

/// The inputs from which each layout proposes schema candidates.
pub struct InferenceContext<'a> {
    pub table: &'a SampleTable<'a>,
    /// Profiles of the sample or, after the read, of the full columns.
    pub profiles: &'a [ColumnProfile],
    pub options: &'a ReadOptions,
    /// The columns named by the `basket` option.
    pub basket_columns: Vec<usize>,
    pub item_column: Option<usize>,
    /// The columns that have a name or a value, and no role assigned by an option.
    pub unassigned_columns: Vec<usize>,
    /// The columns selected by the `use` option, or else `unassigned_columns`.
    pub selected_columns: Vec<usize>,
}

impl InferenceContext<'_> {
    pub fn has_two_columns(&self) -> bool {
        self.unassigned_columns.len() + usize::from(self.item_column.is_some()) + self.basket_columns.len()
            == 2
    }

    /// Returns `basket_columns` if set, or else the first of `columns` that uniquely identifies a row.
    pub fn find_row_id(&self, columns: impl Iterator<Item = usize>) -> Vec<usize> {
        let is_id = |&column_index: &usize| {
            let profile = &self.table.profiles[column_index];
            profile.non_blank_count > 0
                && !self.table.sample.is_list_column(column_index)
                && profile.is_unique()
                && profile.inferred_type.is_identifier()
                && (column_index == 0 || crate::values::names::is_id(&profile.name))
        };
        if self.basket_columns.is_empty() {
            columns.filter(is_id).take(1).collect()
        } else {
            self.basket_columns.clone()
        }
    }
}
