//! Some rows and columns of a result, formatted for display.

use basketry::MeasureKind;
use basketry::internal::format_thousands;
use basketry_io::output::{ColumnChunk, DataType};

use crate::table_reader::{Column, TableReader};
use crate::tabular::TabularResult;

/// Escapes control characters and bidirectional overrides, so that `text` is safe to print on a terminal.
pub fn escape_control_chars(text: &str) -> String {
    let is_unsafe = |character: char| {
        character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().fold(String::new(), |mut escaped, character| {
        if is_unsafe(character) {
            escaped.extend(character.escape_default())
        } else {
            escaped.push(character)
        }
        escaped
    })
}

fn format_compact_number(measure_kind: MeasureKind, number: f64) -> String {
    match (measure_kind, number.abs()) {
        _ if number.is_nan() => String::new(),
        (MeasureKind::Boolean, _) => if number == 1. { "yes" } else { "no" }.to_owned(),
        (MeasureKind::Integer, _) => format_thousands(number as u128),
        (_, 0.) => "0".to_owned(),
        (_, 0.1..) => format!("{number:.2}"),
        (_, 0.001..) => format!("{number:.4}"),
        _ => format!("{number:.1e}"),
    }
}

/// The most relevant rows of a result, with each list of items in one cell.
pub struct Preview {
    /// The header row, followed by the data rows.
    pub rows: Vec<Vec<String>>,
    /// Whether each column is numeric.
    pub is_numeric: Vec<bool>,
    /// The number of the result's rows that are not in `rows`.
    pub omitted_row_count: usize,
}

fn format_cell((field, cells): &Column, row_index: usize) -> Option<String> {
    match field.data_type.to_display_type() {
        DataType::Text(vocabulary) => Some(cells.codes()[row_index])
            .filter(|&code| code != ColumnChunk::NULL)
            .map(|code| escape_control_chars(&vocabulary.names[code as usize])),
        DataType::Number(measure_kind) => {
            Some(format_compact_number(*measure_kind, cells.numbers()[row_index]))
        }
    }
}

impl Preview {
    pub(crate) fn new(result: &dyn TabularResult, max_rows: usize) -> Self {
        let row_indices = result.select_preview_rows(max_rows);
        let columns = TableReader::new(result).read_display_columns(result, &row_indices);

        let lists = Vec::from_iter(
            columns.chunk_by(|a, b| a.0.list_name.is_some() && a.0.list_name == b.0.list_name),
        );
        let iter_fields = || lists.iter().map(|list| &list[0].0);
        let header = iter_fields().map(|field| escape_control_chars(field.list_name.unwrap_or(&field.name)));
        let format_row = |row_index: usize| {
            let format_list = |list: &&[Column]| {
                Vec::from_iter(list.iter().filter_map(|column| format_cell(column, row_index))).join(" + ")
            };
            lists.iter().map(format_list).collect()
        };
        Self {
            rows: [header.collect()].into_iter().chain((0..row_indices.len()).map(format_row)).collect(),
            is_numeric: iter_fields()
                .map(
                    |field| matches!(field.data_type, DataType::Number(kind) if kind != MeasureKind::Boolean),
                )
                .collect(),
            omitted_row_count: result.row_count() - row_indices.len(),
        }
    }
}
