//! The rows of a result's table that a page shows. Every figure on the page is a cell of this table.

use basketry::internal::RuleColumn;
use basketry::{DatasetFeatures, Measure, MeasureKind, Names};

/// The `basis` value of a companion that comes from the product's baskets rather than from a fallback.
pub const OWN_BASIS: &str = "own";

/// The measures that the page shows, filters or sorts by.
pub const DISPLAYED_MEASURES: &[Measure] = {
    use Measure::*;
    &[
        Count,
        Support,
        Confidence,
        Lift,
        Leverage,
        Interaction,
        ConfidenceLow,
        ConfidenceHigh,
        AdjustedLift,
        PValue,
        Significant,
        Value,
        LhsCount,
        RhsCount,
        Cases,
        BaseRate,
        Excess,
    ]
};
/// Additional measures for the table layout and for analyses with covariates.
const RISK_MEASURES: &[Measure] = {
    use Measure::*;
    &[
        RelativeRisk,
        RelativeRiskLow,
        RelativeRiskHigh,
        AdjustedRelativeRisk,
        AdjustedRelativeRiskLow,
        AdjustedRelativeRiskHigh,
    ]
};

/// Lists the values that the page uses if a result has them, for antecedents of up to `max_lhs_length` items.
pub fn list_page_columns(max_lhs_length: usize, features: DatasetFeatures) -> Vec<RuleColumn> {
    let risk_measures = RISK_MEASURES.iter().filter(|_| features.is_table || features.is_adjusted);
    let measures = DISPLAYED_MEASURES.iter().chain(risk_measures).copied();
    let measures = measures.chain(features.has_customers.then_some(Measure::Customers));
    let item_columns = (0..max_lhs_length).flat_map(|position| {
        [
            RuleColumn::Measure(Measure::ItemLift(position)),
            RuleColumn::ItemCount(position),
            RuleColumn::ItemLhsCount(position),
            RuleColumn::ItemConfidence(position),
        ]
    });
    let overall_columns = [RuleColumn::OverallRhsCount, RuleColumn::OverallBaseRate];
    let overall_columns = overall_columns.into_iter().filter(|_| features.has_missing_values);
    measures
        .map(RuleColumn::Measure)
        .chain([RuleColumn::ExpectedRate])
        .chain(features.has_customers.then_some(RuleColumn::AnonymousCount))
        .chain(item_columns)
        .chain(overall_columns)
        .collect()
}

/// The cells of a column.
#[derive(Clone, Copy)]
pub enum Cells<'a> {
    /// A dictionary and a code for each row. A code outside the dictionary is null.
    Text(&'a Names, &'a [u32]),
    /// A number for each row. NaN is null.
    Numbers(MeasureKind, &'a [f64]),
}

/// A named column.
pub struct Column<'a> {
    /// The column name.
    pub name: &'a str,
    /// One cell per row.
    pub cells: Cells<'a>,
}

/// The rows on a page, in the result's order.
pub struct ReportTable<'a> {
    /// The result's columns, which are also those of the download.
    pub columns: Vec<Column<'a>>,
    /// The values of [`list_page_columns`] that the result has but that are not among `columns`.
    pub details: Vec<Column<'a>>,
    /// The display names of the items.
    pub item_names: &'a Names,
    /// The item columns of the antecedent or itemset, and those of the consequent, as codes of `item_names`.
    pub sides: [Vec<&'a [u32]>; 2],
    /// The number of the result's rows in each group, including those that exceed the page's limit.
    pub result_counts: Vec<usize>,
    /// The number of rows of the whole result, if this one is a page of it, and else of this result.
    pub source_row_count: usize,
}

impl<'a> ReportTable<'a> {
    pub(crate) fn row_count(&self) -> usize {
        self.sides[0].first().map_or(0, |codes| codes.len())
    }

    pub(crate) fn find_numbers(&self, name: &str) -> Option<&'a [f64]> {
        self.columns.iter().chain(&self.details).find_map(|column| match column.cells {
            Cells::Numbers(_, numbers) if column.name == name => Some(numbers),
            _ => None,
        })
    }

    /// Returns the number in the column `name`, or NaN if there is none.
    pub(crate) fn get_number(&self, name: &str, row_index: usize) -> f64 {
        self.find_numbers(name).map_or(f64::NAN, |numbers| numbers[row_index])
    }

    /// Returns the text in the column `name`. The first column is skipped: a group column may have any name.
    pub(crate) fn get_text(&self, name: &str, row_index: usize) -> Option<&'a str> {
        self.columns.iter().skip(1).find_map(|column| match column.cells {
            Cells::Text(names, codes) if column.name == name => {
                Some(codes[row_index] as usize).filter(|&code| code < names.len()).map(|code| &names[code])
            }
            _ => None,
        })
    }
}
