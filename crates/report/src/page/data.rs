//! Serializes the data for the page's script. `web/src/views/result.ts` defines the schema.

use std::collections::HashMap;

use basketry::internal::rank_recommendations;
use basketry::{Advice, Measure, MeasureKind, Names};
use serde_json::{Value, json};

use super::Page;
use crate::findings::{compute_link_weights, compute_score};
use crate::lookup::find_category_attribute;
use crate::selection::Row;
use crate::table::{Cells, Column, OWN_BASIS};

/// Serializes `page` as JSON, with `<` escaped for embedding in a `<script>` element.
pub fn serialize_page_data(page: &Page) -> String {
    let selection = page.selection;
    let mut cluster_numbers = vec![0; selection.rows.len()];
    for (cluster, cluster_number) in page.clusters.iter().zip(1..) {
        cluster.row_indices.iter().for_each(|&row_index| cluster_numbers[row_index] = cluster_number);
    }
    let mut cluster_numbers = cluster_numbers.into_iter();
    let mut serialize_row = |row: &Row| {
        let weights =
            compute_link_weights(row, page.association).into_iter().map(round_number).map(serialize_number);
        let score = serialize_number(round_number(compute_score(row, page.association)));
        json!([
            row.index,
            row.lhs,
            cluster_numbers.next(),
            u8::from(row.is_lower()),
            score,
            Value::from_iter(weights)
        ])
    };
    let rules = Vec::from_iter(selection.rows.iter().map(|row| Advice {
        lhs: &row.lhs,
        rhs: &row.rhs,
        confidence: row.get(Measure::Confidence),
        lift: row.get(Measure::Lift),
    }));
    let recommendations =
        rank_recommendations(&rules).into_iter().flat_map(|entry| [entry.rule_index, entry.item]);
    let tables = selection.tables().map(|rows| {
        json!({
            "title": page.format_table_title(&rows[0]),
            "group": rows[0].group_index,
            "rhs": rows[0].rhs,
            "rows": Value::from_iter(rows.iter().map(&mut serialize_row)),
        })
    });
    let groups =
        selection.groups.iter().map(|group| json!({ "label": group.label, "total": group.basket_count }));
    let category_attribute =
        selection.groups.iter().find_map(|group| find_category_attribute(&group.items.attributes));
    let mut data = json!({
        "noun": page.row_noun,
        "unit": page.unit_noun,
        "isTested": page.is_tested,
        "isNegative": page.is_negative,
        "isSequential": page.is_sequential,
        "recommendations": Value::from_iter(recommendations),
        "isAdjusted": page.is_adjusted(),
        "hasAdjustedRisks": page.has_adjusted_risks(),
        "categories": page.categories,
        "categoryTitle": category_attribute.map(|attribute| &attribute.title),
        "products": page.products,
        "groupedBy": page.report.content.grouped_by,
        "names": selection.names,
        "isWeighted": page.report.content.features.is_weighted,
        "ownBasis": OWN_BASIS,
        "groups": Value::from_iter(groups),
    });
    data["tables"] = tables.collect();
    let (table, mut dictionaries) = (&page.report.table, Vec::new());
    data["columns"] =
        table.columns.iter().map(|column| serialize_column(column, &mut dictionaries)).collect();
    data["dictionaries"] =
        dictionaries.into_iter().map(|dictionary| Value::from(dictionary.used_names)).collect();
    data["details"] = table.details.iter().filter_map(serialize_detail).collect();
    data.to_string().replace('<', "\\u003c")
}

/// The names of `source` that occur on the page. Columns with the same source share it.
struct Dictionary<'a> {
    source: &'a Names,
    used_names: Vec<&'a str>,
    indices: HashMap<u32, usize>,
}

impl Dictionary<'_> {
    /// Returns the index of `code` in `used_names`, or -1 for null.
    fn intern_code(&mut self, code: u32) -> Value {
        if code as usize >= self.source.len() {
            return (-1).into();
        }
        let push_name = || {
            self.used_names.push(&self.source[code as usize]);
            self.used_names.len() - 1
        };
        (*self.indices.entry(code).or_insert_with(push_name)).into()
    }
}

fn serialize_column<'a>(column: &Column<'a>, dictionaries: &mut Vec<Dictionary<'a>>) -> Value {
    let mut value = json!({ "name": column.name });
    match column.cells {
        Cells::Numbers(kind, numbers) => {
            value["type"] = match kind {
                MeasureKind::Integer => "integer",
                MeasureKind::Boolean => "boolean",
                _ => "real",
            }
            .into();
            value["cells"] = numbers.iter().copied().map(serialize_number).collect();
        }
        Cells::Text(source, codes) => {
            let index = dictionaries.iter().position(|dictionary| std::ptr::eq(dictionary.source, source));
            let index = index.unwrap_or_else(|| {
                dictionaries.push(Dictionary { source, used_names: Vec::new(), indices: HashMap::new() });
                dictionaries.len() - 1
            });
            (value["type"], value["dictionary"]) = ("text".into(), index.into());
            value["cells"] = codes.iter().map(|&code| dictionaries[index].intern_code(code)).collect();
        }
    }
    value
}

/// Keeps 7 significant digits, so that the page stays small.
fn round_number(number: f64) -> f64 {
    match number.abs() {
        magnitude @ 1e-12..1e6 => {
            let scale = 10f64.powi(6 - magnitude.log10().floor() as i32);
            (number * scale).round() / scale
        }
        _ => number,
    }
}

/// A detail is rounded, and has only one cell if all are equal.
fn serialize_detail(column: &Column) -> Option<Value> {
    let Cells::Numbers(_, numbers @ [first_number, ..]) = column.cells else { return None };

    let is_constant = numbers
        .iter()
        .all(|number| number.to_bits() == first_number.to_bits() || number.is_nan() && first_number.is_nan());
    let cells = if is_constant { &numbers[..1] } else { numbers };
    Some(json!([
        column.name,
        Value::from_iter(cells.iter().copied().map(round_number).map(serialize_number))
    ]))
}

/// JSON cannot represent infinity or NaN, so they are encoded as a string and as null.
fn serialize_number(number: f64) -> Value {
    match number {
        _ if number.is_infinite() => if number > 0. { "Infinity" } else { "-Infinity" }.into(),
        // Comparing the bits keeps the sign of -0.
        _ if number.to_bits() == f64::from(number as i32).to_bits() => (number as i32).into(),
        _ => number.into(),
    }
}
