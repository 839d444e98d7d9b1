//! Describes a loaded table's columns and first rows, for a user who chooses their roles.

use basketry::internal::truncate_text;
use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::dataset::ViewInput;
use crate::inference::{ItemSource, ReadPlan};
use crate::values::{dates, numbers};

const MAX_COLUMNS: usize = 300;
const MAX_ROWS: usize = 8;
/// The number of cells of a column that are inspected, and of its distinct values that are listed.
const MAX_CELLS: usize = 2000;
const MAX_VALUES: usize = 60;

/// The columns and the first rows of an input.
#[derive(Debug, Serialize)]
pub struct InputDescription {
    layout: &'static str,
    /// The input's columns, then those of the joined tables and the catalogue.
    columns: Vec<ColumnDescription>,
    /// The cells of the input's own columns.
    rows: Vec<Vec<String>>,
}

#[derive(Debug, Serialize)]
struct ColumnDescription {
    /// The value by which an option selects the column.
    name: String,
    /// `input`, `join` or `catalog`.
    origin: &'static str,
    /// The name of the option that would give the column its role.
    role: Option<&'static str>,
    /// `date`, `datetime`, `time`, `number` or `text`.
    kind: &'static str,
    /// Whether the column has one value for each basket, and one for each product.
    describes_baskets: bool,
    describes_products: bool,
    /// The number of distinct values among the inspected cells, and some of them.
    distinct_count: usize,
    values: Vec<String>,
}

fn find_role(plan: &ReadPlan, column_index: usize) -> Option<&'static str> {
    let (roles, column) = (&plan.roles, Some(column_index));
    let item_role = if matches!(plan.item_source, ItemSource::Column(_)) { "item" } else { "use" };
    let candidates = [
        (
            item_role,
            plan.is_item_column(column_index)
                || matches!(&plan.item_source, ItemSource::Attributes(columns) if columns.contains(&column_index)),
        ),
        ("basket", plan.basket_columns.contains(&column_index)),
        ("quantity", roles.quantity == column),
        (if plan.options.price.is_some() { "price" } else { "value" }, roles.amount == column),
        ("customer", roles.customer == column),
        ("time", roles.time.or(roles.period.map(|role| role.column_index)) == column),
        ("store", roles.store.map(|role| role.column_index) == column),
        ("weight", roles.weight == column),
        ("frequency", roles.frequency == column),
        ("cluster", roles.clusters.contains(&column_index)),
    ];
    candidates.into_iter().find(|candidate| candidate.1).map(|candidate| candidate.0)
}

fn classify_values(values: &[&str], has_dates: bool) -> &'static str {
    let is_each = |predicate: fn(&str) -> bool| {
        !values.is_empty() && values.iter().all(|value| numbers::is_missing(value) || predicate(value))
    };
    match () {
        () if has_dates && values.iter().any(|value| value.contains(':') && !value.ends_with("00:00:00")) => {
            "datetime"
        }
        () if has_dates => "date",
        () if is_each(|value| numbers::parse_any_locale(value).is_some()) => "number",
        () if is_each(|value| dates::parse_time_literal(value).is_some()) => "time",
        () => "text",
    }
}

/// Whether nearly every row agrees in `column_index` with the first row that has the same cells in `key_columns`.
fn is_determined(rows: &[&Vec<String>], key_columns: &[usize], column_index: usize) -> bool {
    let (mut first_cells, mut conflict_count) = (HashMap::default(), 0);
    for row in rows.iter().filter(|row| row.get(column_index).is_some_and(|cell| !cell.is_empty())) {
        let key = Vec::from_iter(key_columns.iter().map(|&key_index| row.get(key_index)));
        conflict_count +=
            usize::from(*first_cells.entry(key).or_insert(&row[column_index]) != &row[column_index]);
    }
    20 * conflict_count <= rows.len() - first_cells.len()
}

impl ViewInput {
    pub fn describe_input(&self) -> InputDescription {
        let (plan, sample) = (&self.plan, &self.schema.sample);
        let numbered_rows =
            sample.rows.iter().zip(sample.line_numbers.iter().chain(std::iter::repeat(&u64::MAX)));
        let rows = Vec::from_iter(
            numbered_rows.filter(|row| *row.1 >= plan.header.first_line).map(|row| row.0).take(MAX_CELLS),
        );
        let joined_columns =
            self.lookups.joins.iter().flat_map(|join| join.iter_columns().map(|entry| entry.1));
        let catalog_columns =
            self.lookups.catalog.iter().flat_map(|catalog| &catalog.0.columns).map(|column| &column.column);
        let external_columns = Vec::from_iter(joined_columns.chain(catalog_columns));
        let item_column =
            if let ItemSource::Column(column_index) = plan.item_source { Some(column_index) } else { None };
        let is_long = plan.layout == crate::Layout::Long;
        let describe_column = |column_index: usize| {
            let (origin, cells): (_, Vec<&str>) = match column_index.checked_sub(plan.input_column_count) {
                None => {
                    ("input", rows.iter().filter_map(|row| Some(row.get(column_index)?.trim())).collect())
                }
                Some(index) => (
                    if column_index < plan.first_catalog_column { "join" } else { "catalog" },
                    external_columns[index].values.iter().take(MAX_CELLS).collect(),
                ),
            };
            let mut seen_cells = HashSet::default();
            let values =
                Vec::from_iter(cells.into_iter().filter(|cell| !cell.is_empty() && seen_cells.insert(*cell)));
            let describes_baskets = match origin {
                "input" => !is_long || is_determined(&rows, &plan.basket_columns, column_index),
                _ => origin == "join",
            };
            let is_product_column = |item_index| {
                is_long && !describes_baskets && is_determined(&rows, &[item_index], column_index)
            };
            ColumnDescription {
                name: plan.header.format_selector(column_index),
                origin,
                role: find_role(plan, column_index),
                kind: classify_values(
                    &values[..values.len().min(MAX_VALUES)],
                    plan.column_hints[column_index].has_dates,
                ),
                describes_baskets,
                describes_products: origin == "catalog"
                    || origin == "input" && item_column.is_some_and(is_product_column),
                distinct_count: values.len(),
                values: values.iter().take(MAX_VALUES).map(|&value| value.to_owned()).collect(),
            }
        };
        let input_count = plan.input_column_count.min(MAX_COLUMNS);
        let external_indices = (plan.input_column_count..plan.header.names.len())
            .filter(|&index| !plan.header.names[index].is_empty());
        InputDescription {
            layout: plan.layout.keyword(),
            columns: (0..input_count)
                .chain(external_indices.take(MAX_COLUMNS))
                .map(describe_column)
                .collect(),
            rows: rows
                .iter()
                .take(MAX_ROWS)
                .map(|row| row.iter().take(input_count).map(|cell| truncate_text(cell)).collect())
                .collect(),
        }
    }
}
