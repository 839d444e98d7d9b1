//! Selects the rows of a result that fit its HTML report, and passes their columns to the renderer.

use basketry::internal::{RuleColumn, job};
use basketry::{Names, Result};
use basketry_io::output::text::write_delimited;
use basketry_io::output::{ColumnChunk, DataType, Field};
use basketry_report::{
    Cells, Grid, Report, ReportContent, ReportTable, RuleViews, TableReport, list_page_columns,
};

use crate::metadata::{ResultMetadata, SummaryText};
use crate::option_syntax::OptionSyntax;
use crate::table_reader::{Column, TableReader};
use crate::tabular::TabularResult;

/// Maximum number of rules or itemsets on a page.
const MAX_ROWS: usize = 50_000;
/// Maximum number of rows on the page of any other result.
const MAX_GRID_ROWS: usize = 10_000;
/// The number of rows that are ranked at a time.
const BATCH_ROWS: usize = 1 << 20;

pub fn render_report(result: &dyn TabularResult, metadata: &ResultMetadata) -> Result<String> {
    let long_form = result.to_long_form();
    let result = long_form.as_deref().unwrap_or(result);
    let Some(content) = result.to_report_content() else { return render_table_report(result, metadata) };
    with_report(result, metadata, content, MAX_ROWS, |report| report.render())
}

/// Renders the findings and the charts' data for the best `max_rows` of `result`, if it has rules or itemsets.
pub fn render_rule_views(
    result: &dyn TabularResult,
    metadata: &ResultMetadata,
    max_rows: usize,
) -> Result<Option<RuleViews>> {
    let content = result.to_report_content().map(|content| ReportContent { baskets: None, ..content });
    content
        .map(|content| with_report(result, metadata, content, max_rows, |report| report.render_views()))
        .transpose()
}

fn with_report<T>(
    result: &dyn TabularResult,
    metadata: &ResultMetadata,
    content: ReportContent,
    max_rows: usize,
    render: impl FnOnce(Report) -> Result<T>,
) -> Result<T> {
    let reader = TableReader::new(result).with_labels();
    let (row_indices, result_counts) = select_top_rows(&reader, result.row_count(), &content, max_rows)?;

    let columns = reader.read_columns(&row_indices, &Vec::from_iter(0..reader.fields().len()));
    let [lhs_columns, rhs_columns] = [&["lhs", "items"][..], &["rhs"]].map(|list_names| {
        Vec::from_iter(
            columns
                .iter()
                .filter(|(field, _)| field.list_name.is_some_and(|name| list_names.contains(&name))),
        )
    });
    let mut detail_columns = list_page_columns(lhs_columns.len(), content.features);
    detail_columns.retain(|column: &RuleColumn| reader.find_number_column(&column.to_string()).is_none());
    let details = reader.read_rule_columns(&row_indices, &detail_columns);
    let table = ReportTable {
        columns: columns.iter().map(to_report_column).collect(),
        details: details.iter().map(to_report_column).collect(),
        item_names: match lhs_columns.first().map(|column| column.0.data_type.to_display_type()) {
            Some(DataType::Text(vocabulary)) => &vocabulary.names,
            _ => &Names::default(),
        },
        sides: [&lhs_columns, &rhs_columns]
            .map(|columns| columns.iter().map(|column| column.1.codes()).collect()),
        result_counts,
        source_row_count: result.as_selection().map_or(result, |selection| selection.0).row_count(),
    };
    let basket_noun = if content.features.is_table { "case" } else { "basket" };
    let SummaryText { notes, settings, findings } =
        metadata.render_messages(OptionSyntax::Flags, basket_noun);
    let source = &metadata.load_report.source;
    render(Report { source, cleaning_notes: &notes, options: &settings, findings: &findings, content, table })
}

/// Renders the findings and the most relevant rows of a result that has no rules or itemsets.
fn render_table_report(result: &dyn TabularResult, metadata: &ResultMetadata) -> Result<String> {
    let row_indices = result.select_preview_rows(MAX_GRID_ROWS);
    let reader = TableReader::new(result);
    let (columns, mut csv) = (reader.read_display_columns(result, &row_indices), Vec::new());
    let mut source_rows = reader.to_source_rows(&row_indices).into_owned();
    let source = result.as_selection().map_or(result, |selection| selection.0);
    if result.as_selection().is_none() {
        source_rows.sort_unstable();
    }
    write_delimited(&source.to_table().select_rows(&source_rows).with_labels(), b',', &mut csv)?;
    let SummaryText { notes, settings, findings } = metadata.render_messages(OptionSyntax::Flags, "basket");
    let report = TableReport {
        source: &metadata.load_report.source,
        cleaning_notes: &notes,
        options: &settings,
        findings: &findings,
        description: result.describe_table(),
        grid: build_grid(&columns),
        row_count: result.row_count(),
        file_stem: result.title(),
        csv: &String::from_utf8_lossy(&csv),
    };
    report.render()
}

/// Formats `columns` for a page, with each item as its display name.
pub fn build_grid(columns: &[Column]) -> Grid {
    let to_display_column = |(field, cells): &Column| {
        let name = field.list_name.map_or(field.name.clone(), str::to_owned);
        (Field { name, data_type: field.data_type.to_display_type().clone(), ..*field }, cells.clone())
    };
    Grid::new(&Vec::from_iter(
        Vec::from_iter(columns.iter().map(to_display_column)).iter().map(to_report_column),
    ))
}

fn to_report_column((Field { name, data_type, .. }, cells): &Column) -> basketry_report::Column<'_> {
    let cells = match data_type {
        DataType::Text(vocabulary) => Cells::Text(&vocabulary.names, cells.codes()),
        DataType::Number(kind) => Cells::Numbers(*kind, cells.numbers()),
    };
    basketry_report::Column { name, cells }
}

/// Returns the ascending indices of the best rows of each group, at most about `max_rows` in all, and the
/// row count of each of `content.groups`.
fn select_top_rows(
    reader: &TableReader,
    row_count: usize,
    content: &ReportContent,
    max_rows: usize,
) -> Result<(Vec<usize>, Vec<usize>)> {
    let (group_column, measure) = (content.grouped_by.map(|_| 0), content.ranked_by);
    let group_names = match (group_column, &reader.fields()[0].data_type) {
        (Some(_), DataType::Text(vocabulary)) => &vocabulary.names,
        _ => &Names::default(),
    };
    let group_map = content.map_group_codes(group_names);
    let mut top_rows = Vec::from_iter(content.groups.iter().map(|_| TopRows::default()));
    for start in (0..row_count).step_by(BATCH_ROWS) {
        job::advance_progress(0)?;
        let rows = Vec::from_iter(start..row_count.min(start + BATCH_ROWS));
        let columns = reader.read_named_columns(&rows, group_column.as_slice(), &[measure.to_string()]);
        let codes = columns.first().map_or(&[][..], |column| column.1.codes());
        let values = columns.last().map_or(&[][..], |column| column.1.numbers());
        for (index, &row) in rows.iter().enumerate() {
            let group = group_map.get(codes.get(index).copied().unwrap_or(ColumnChunk::NULL));
            let value = values.get(index).copied().unwrap_or(f64::NAN);
            let score = content.groups[group].provenance.direction.compute_score(measure, value);
            top_rows[group].push(score, row, max_rows);
        }
    }
    let result_counts = Vec::from_iter(top_rows.iter().map(|rows| rows.pushed_count));
    let row_limit = compute_group_row_limit(result_counts.clone(), max_rows);
    top_rows.iter_mut().for_each(|rows| rows.truncate(row_limit));
    let mut row_indices = Vec::from_iter(top_rows.iter().flat_map(|rows| &rows.entries).map(|entry| entry.1));
    row_indices.sort_unstable();
    Ok((row_indices, result_counts))
}

/// The rows with the highest scores. Of equal scores, the earliest rows are kept.
#[derive(Default)]
struct TopRows {
    entries: Vec<(f64, usize)>,
    score_threshold: Option<f64>,
    pushed_count: usize,
}

impl TopRows {
    /// Keeps at most `2 * limit` entries, which include the best `limit`.
    fn push(&mut self, score: f64, row: usize, limit: usize) {
        // `max` maps NaN to the lowest score.
        let score = score.max(f64::NEG_INFINITY);
        self.pushed_count += 1;
        if self.score_threshold.is_none_or(|threshold| score > threshold) {
            self.entries.push((score, row));
        }
        if self.entries.len() / 2 >= limit {
            self.truncate(limit);
        }
    }

    fn truncate(&mut self, limit: usize) {
        self.entries.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.entries.truncate(limit);
        self.score_threshold = self.entries.last().map(|entry| entry.0);
    }
}

/// Returns the per-group row limit under a total of `max_rows`. Capacity unused by small groups is
/// redistributed to larger ones.
fn compute_group_row_limit(mut sizes: Vec<usize>, max_rows: usize) -> usize {
    sizes.sort_unstable();
    let mut remaining_rows = max_rows;
    for (index, &size) in sizes.iter().enumerate() {
        let equal_limit = remaining_rows / (sizes.len() - index);
        if size > equal_limit {
            return equal_limit.max(1);
        }
        remaining_rows -= size;
    }
    max_rows
}

#[cfg(test)]
mod tests {
    use basketry::{Baskets, DatasetFeatures, Measure, MinSupport, RuleOptions, Rules, Sort};

    use super::*;
    use crate::RuleTable;
    use crate::groups::{GroupResult, Grouped};

    /// Basket `number` contains each of the items 2 to 8 that divides `number`.
    fn mine_divisor_rules(basket_count: u32, sort: Sort) -> (Rules, RuleOptions) {
        let list_divisors = |number: u32| {
            Vec::from_iter(
                (2..9).filter(|&divisor| number.is_multiple_of(divisor)).map(|divisor| divisor.to_string()),
            )
        };
        let options = RuleOptions { sort: Some(sort), ..RuleOptions::new(MinSupport::Count(1)) };
        (
            Baskets::from_lists((1..=basket_count).map(list_divisors)).unwrap().rules(&options).unwrap(),
            options,
        )
    }

    fn select_ten_rows(table: &RuleTable) -> Vec<usize> {
        let content = table.to_report_content().unwrap();
        select_top_rows(&TableReader::new(table), table.row_count(), &content, 10).unwrap().0
    }

    #[test]
    fn selects_top_rules_by_sort_measure_or_leverage() {
        for (sort, measure) in [(Sort::By(Measure::Lift), Measure::Lift), (Sort::None, Measure::Leverage)] {
            let (rules, options) = mine_divisor_rules(100, sort);
            let rules = Grouped::from_ungrouped(rules.items().clone(), Some(rules));
            let table = RuleTable::new(rules, &options, DatasetFeatures::default());
            let selected_rules = table.select_rules(&select_ten_rows(&table)).unwrap();
            let mut actual = Vec::from_iter(selected_rules.iter().map(|rule| rule.get(measure)));
            actual.sort_by(|a, b| b.total_cmp(a));
            let (sorted_rules, _) = mine_divisor_rules(100, Sort::By(measure));
            assert_eq!(actual, Vec::from_iter(sorted_rules.iter().take(10).map(|rule| rule.get(measure))));
        }
    }

    #[test]
    fn small_group_is_not_truncated() {
        let [(large, options), (small, _)] = [100, 4].map(|count| mine_divisor_rules(count, Sort::None));
        let (items, large_count) = (large.items().clone(), large.len());
        let entries = [("large", large), ("small", small)]
            .map(|(label, result)| GroupResult { label: label.into(), result });
        let rules =
            Grouped { column_name: Some("size".into()), entries: entries.into(), skipped_count: 0, items };
        let rows = select_ten_rows(&RuleTable::new(rules, &options, DatasetFeatures::default()));
        assert_eq!(rows[8..], [large_count, large_count + 1]);
    }

    #[test]
    fn top_rows_keep_earliest_ties_and_rank_nan_last() {
        let mut top_rows = TopRows::default();
        for (row, score) in [f64::NAN, 25., 50., 20., 25., 33., 25., 12.].into_iter().enumerate() {
            top_rows.push(score, row, 3);
        }
        top_rows.truncate(3);
        assert_eq!(top_rows.entries, [(50., 2), (33., 5), (25., 1)]);
    }
}
