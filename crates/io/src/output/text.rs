//! Writers for the line-based formats: CSV, TSV and JSON Lines.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use basketry::{MeasureKind, Result};

use super::escaped::EscapedNames;
use super::table::{ColumnChunk, DataType, Table, Vocabulary};

/// Escapes the names of each text column. Consecutive text columns with the same vocabulary share the result.
fn escape_columns(
    table: &Table,
    escape: impl for<'a> Fn(&Vocabulary, &'a str) -> Cow<'a, str>,
) -> Vec<Option<Arc<EscapedNames>>> {
    let mut cached_entry: Option<(&Arc<Vocabulary>, Arc<EscapedNames>)> = None;
    let columns = table.fields.iter().map(|field| {
        let DataType::Text(vocabulary) = &field.data_type else { return None };
        let cache_hit =
            cached_entry.take().filter(|(cached_vocabulary, _)| Arc::ptr_eq(cached_vocabulary, vocabulary));
        let entry = cache_hit.unwrap_or_else(|| {
            (vocabulary, Arc::new(EscapedNames::new(&vocabulary.names, |name| escape(vocabulary, name))))
        });
        Some(cached_entry.insert(entry).1.clone())
    });
    columns.collect()
}

/// Appends a non-NaN `number` in a form that round-trips.
#[inline(always)]
fn push_number(data_type: &DataType, number: f64, infinity_text: &str, output: &mut Vec<u8>) {
    match data_type {
        DataType::Number(MeasureKind::Integer) => {
            output.extend(itoa::Buffer::new().format(number as i64).as_bytes())
        }
        DataType::Number(MeasureKind::Boolean) => {
            output.extend(if number == 0. { "false" } else { "true" }.as_bytes())
        }
        _ if number.is_infinite() => {
            output.extend([if number < 0. { "-" } else { "" }, infinity_text].concat().as_bytes())
        }
        _ => output.extend(zmij::Buffer::new().format_finite(number).as_bytes()),
    }
}

/// Whether a spreadsheet would evaluate `text` as a formula, ignoring leading apostrophes. Text that already
/// has them is also escaped, so that the reader can always strip exactly one.
pub fn needs_apostrophe(text: &str) -> bool {
    let unprefixed = text.trim_start_matches('\'');
    let is_number = unprefixed.bytes().skip(1).all(|byte| byte.is_ascii_digit() || byte == b'.')
        && unprefixed.starts_with('-')
        && unprefixed.parse::<f64>().is_ok();
    unprefixed.starts_with(['\t', '\r'])
        || unprefixed.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) && !is_number
}

fn escape_cell(text: &str, separator: u8) -> Cow<'_, str> {
    let text: Cow<str> = if needs_apostrophe(text) { format!("'{text}").into() } else { text.into() };
    // Some spreadsheets split at semicolons and tabs regardless of `separator`.
    if text.contains([char::from(separator), ';', '\t', '"', '\n', '\r']) {
        format!("\"{}\"", text.replace('"', "\"\"")).into()
    } else {
        text
    }
}

pub fn write_delimited(table: &Table, separator: u8, writer: &mut (dyn Write + Send)) -> Result<()> {
    let header = Vec::from_iter(table.fields.iter().map(|field| escape_cell(&field.name, separator)));
    writeln!(writer, "{}", header.join(&char::from(separator).to_string()))?;
    let escaped_names = escape_columns(table, |_, name| escape_cell(name, separator));
    let encode_chunk = |columns: Vec<ColumnChunk>| {
        let mut text = Vec::with_capacity(columns[0].row_count() * columns.len() * 16);
        for row in 0..columns[0].row_count() {
            for ((column, field), escaped_names) in columns.iter().zip(&table.fields).zip(&escaped_names) {
                match (column, escaped_names) {
                    (ColumnChunk::Codes(codes), Some(escaped_names)) => {
                        escaped_names.append_name(codes[row], &mut text)
                    }
                    (ColumnChunk::Numbers(numbers), _) if !numbers[row].is_nan() => {
                        push_number(&field.data_type, numbers[row], "inf", &mut text)
                    }
                    _ => {}
                }
                text.push(separator);
            }
            text.pop();
            text.push(b'\n');
        }
        Ok(text)
    };
    table.encode_chunks(encode_chunk, |text| Ok(writer.write_all(&text)?))
}

pub fn to_json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub fn write_json_lines(table: &Table, writer: &mut (dyn Write + Send)) -> Result<()> {
    let fields = &table.fields;
    let escaped_names =
        escape_columns(
            table,
            |vocabulary, name| if vocabulary.is_integer { name.into() } else { to_json_string(name).into() },
        );
    let is_same_list = |column_index: usize, other_index: Option<usize>| {
        let list_name = fields[column_index].list_name;
        list_name.is_some()
            && other_index
                .and_then(|index| fields.get(index))
                .is_some_and(|field| field.list_name == list_name)
    };
    // For each column: the value's prefix and suffix, and whether it continues a list.
    let affixes = Vec::from_iter(fields.iter().enumerate().map(|(column_index, field)| {
        let is_continuation = is_same_list(column_index, column_index.checked_sub(1));
        let key = format!(
            "{}{}:",
            if column_index == 0 { '{' } else { ',' },
            to_json_string(field.list_name.unwrap_or(&field.name))
        );
        let prefix = if is_continuation {
            ",".to_owned()
        } else if field.list_name.is_some() {
            key + "["
        } else {
            key
        };
        (
            prefix,
            if field.list_name.is_some() && !is_same_list(column_index, Some(column_index + 1)) {
                "]"
            } else {
                ""
            },
            is_continuation,
        )
    }));
    let encode_chunk = |columns: Vec<ColumnChunk>| {
        let mut text = Vec::new();
        for row in 0..columns[0].row_count() {
            for (column_index, (prefix, suffix, is_continuation)) in affixes.iter().enumerate() {
                if !is_continuation || columns[column_index].codes()[row] != ColumnChunk::NULL {
                    text.extend(prefix.as_bytes());
                    match (&columns[column_index], &escaped_names[column_index]) {
                        (ColumnChunk::Codes(codes), Some(escaped_names))
                            if codes[row] != ColumnChunk::NULL =>
                        {
                            escaped_names.append_name(codes[row], &mut text)
                        }
                        // JSON has no infinity and parsers reject larger numbers, so write `f64::MAX`.
                        (ColumnChunk::Numbers(numbers), _) if !numbers[row].is_nan() => push_number(
                            &fields[column_index].data_type,
                            numbers[row],
                            "1.7976931348623157e308",
                            &mut text,
                        ),
                        _ if fields[column_index].list_name.is_none() => text.extend(b"null"),
                        _ => {}
                    }
                }
                text.extend(suffix.as_bytes());
            }
            text.extend(b"}\n");
        }
        Ok(text)
    };
    table.encode_chunks(encode_chunk, |text| Ok(writer.write_all(&text)?))
}
