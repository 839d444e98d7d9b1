//! Reader for JSON Lines and JSON arrays. Each row is an object or an array of items.
//!
//! Nested objects are flattened to columns such as `ecommerce.id`. A list of objects becomes one list column
//! per key, such as `items.name`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Cursor, Read};
use std::sync::{Arc, Mutex, PoisonError};

use basketry::internal::{format_thousands, truncate_text};
use basketry::{Error, Result};
use foldhash::HashMap;
use serde_json::Value;
use serde_json::value::RawValue;

use super::blocks::{BlockReader, ByteStream, corrupt_file_error, find_last_line_end, validate_text};
use super::format_number;
use crate::columns::{
    Collector, Columns, MAX_SAMPLE_ROWS, Projection, Sample, Source, UnpivotSpec, gather_blocks,
};

/// Column name used when the rows are arrays.
const ARRAY_COLUMN_NAME: &str = "items";

/// Reopens the input at offset 0.
pub type ReopenFn = Arc<dyn Fn() -> Result<ByteStream> + Send + Sync>;
type Object = Vec<(String, Value)>;

/// A table has a cell for every key in every row, so more distinct keys than this require rows that have a quarter of them.
const MAX_SPARSE_KEYS: usize = 10_000;
/// Maximum length of a key together with those that enclose it.
const MAX_KEY_BYTES: usize = 1000;

fn check_key_count(key_count: usize, max_key_count: usize) -> Result<()> {
    if key_count <= max_key_count {
        return Ok(());
    }
    Err(Error::limit(format!(
        "the JSON objects have more than {} distinct keys, so their keys are probably ids or items. Store those as values, as in {{\"order\": 1, \"items\": [\"tea\"]}}",
        format_thousands(max_key_count as u128)
    )))
}

pub struct JsonSource {
    blocks: BlockReader,
    reopen: ReopenFn,
    is_transcoded: bool,
    /// The input is one JSON array, converted to one line per element.
    is_array: bool,
    column_indices: HashMap<String, usize>,
    /// Maps each key that is absent from the sample to the first row that contains it.
    unsampled_keys: BTreeMap<String, (u64, Arc<Object>)>,
    max_key_count: usize,
    is_schema_widened: bool,
}

fn get_leading_bytes(prefix: &[u8]) -> Vec<u8> {
    prefix.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(2).collect()
}

pub fn starts_as_json(prefix: &[u8]) -> bool {
    matches!(&get_leading_bytes(prefix)[..], b"{\"" | b"[\"") || starts_as_array(prefix)
}

pub fn starts_as_array(prefix: &[u8]) -> bool {
    matches!(&get_leading_bytes(prefix)[..], b"[{" | b"[[")
}

/// Returns the rows of a top-level array, or of the only array of rows in a top-level object.
fn parse_array_elements(text: &str) -> serde_json::Result<Option<Vec<&RawValue>>> {
    if starts_as_array(text.as_bytes()) {
        return serde_json::from_str(text).map(Some);
    }
    let members = serde_json::from_str::<BTreeMap<String, &RawValue>>(text).unwrap_or_default();
    match Vec::from_iter(members.values().filter(|member| starts_as_array(member.get().as_bytes())))[..] {
        [_] if members.contains_key("columns") && members.contains_key("data") => {
            Err(serde::de::Error::custom(
                "the column names are apart from the rows. In Python: basketry.read(pandas.read_json(path, orient='split'))",
            ))
        }
        [array_member] => serde_json::from_str(array_member.get()).map(Some),
        [] if members.len() > 1 && members.values().all(|member| member.get().starts_with('{')) => {
            Err(serde::de::Error::custom(
                "expected one object per row, found one per column. In Python: basketry.read(pandas.read_json(path))",
            ))
        }
        _ => Ok(None),
    }
}

impl JsonSource {
    /// The input is buffered in memory if `reopen` is `None`, as it is for a pipe or a possible single JSON
    /// document.
    pub fn open(
        reopen: Option<ReopenFn>,
        mut stream: ByteStream,
        is_document: bool,
        is_transcoded: bool,
    ) -> Result<Self> {
        let mut is_array = false;
        let reopen = match reopen {
            Some(reopen) => reopen,
            None => {
                let mut bytes = Vec::new();
                stream.read_to_end(&mut bytes).map_err(corrupt_file_error)?;
                let document = if is_document { validate_text(&bytes, 1, is_transcoded)? } else { "" };
                if let Some(rows) =
                    parse_array_elements(document).map_err(|error| super::decode_error("JSON", error))?
                {
                    // JSON strings cannot contain raw line breaks, so removing them is safe.
                    is_array = true;
                    bytes = rows
                        .iter()
                        .flat_map(|row| {
                            row.get().bytes().filter(|byte| !b"\r\n".contains(byte)).chain(*b"\n")
                        })
                        .collect();
                }
                let bytes = bytes::Bytes::from(bytes);
                stream = Box::new(Cursor::new(bytes.clone()));
                Arc::new(move || Ok(Box::new(Cursor::new(bytes.clone())) as ByteStream))
            }
        };
        Ok(Self {
            blocks: BlockReader::new(stream, is_transcoded)?,
            reopen,
            is_transcoded,
            is_array,
            column_indices: HashMap::default(),
            unsampled_keys: BTreeMap::new(),
            max_key_count: MAX_SPARSE_KEYS,
            is_schema_widened: false,
        })
    }
}

fn flatten_value(name: String, value: Value, columns: &mut Object) -> Result<()> {
    if name.len() > MAX_KEY_BYTES {
        return Err(Error::limit(format!(
            "the nested key '{}' is longer than {MAX_KEY_BYTES} bytes",
            truncate_text(&name)
        )));
    }
    let qualify_key = |key: String| if name.is_empty() { key } else { format!("{name}.{key}") };
    match value {
        Value::Object(object) => {
            object.into_iter().try_for_each(|(key, value)| flatten_value(qualify_key(key), value, columns))?
        }
        Value::Array(list) if list.iter().any(Value::is_object) => {
            let (mut column_indices, mut entries) = (HashMap::default(), Vec::new());
            list.into_iter().try_for_each(|entry| flatten_value(name.clone(), entry, &mut entries))?;
            for (key, entry) in entries.into_iter().filter(|(_, entry)| !entry.is_array()) {
                let column_index = *column_indices.entry(key).or_insert_with_key(|key| {
                    columns.push((key.clone(), Value::Array(Vec::new())));
                    columns.len() - 1
                });
                if let Value::Array(values) = &mut columns[column_index].1 {
                    values.push(entry);
                }
            }
        }
        value => columns.push((name, value)),
    }
    Ok(())
}

fn parse_object(text: &str) -> Result<Object> {
    let (name, row) = match serde_json::from_str(text) {
        Ok(row @ Value::Object(_)) => ("", row),
        Ok(row @ Value::Array(_)) => (ARRAY_COLUMN_NAME, row),
        Ok(_) => return Err(Error::data("each row of JSON must be an object, or an array of items")),
        Err(error) => {
            return Err(Error::data(format!(
                "invalid or incomplete JSON value at character {}: expected an array of rows, or JSON Lines with one row per line",
                error.column()
            )));
        }
    };
    let mut columns = Vec::new();
    flatten_value(name.to_owned(), row, &mut columns).map(|()| columns)
}

fn parse_objects(text: &str, first_line: u64) -> impl Iterator<Item = Result<(u64, Object)>> {
    text.lines().zip(first_line..).filter(|(text, _)| !text.trim().is_empty()).map(|(text, line_number)| {
        let object =
            parse_object(text).map_err(|error| error.with_context(format_args!("line {line_number}")))?;
        Ok((line_number, object))
    })
}

fn format_value(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.as_str().contains(['.', 'e', 'E']) => {
            number.as_str().parse::<f64>().map_or_else(|_| number.to_string(), format_number)
        }
        Value::Number(number) => number.as_str().to_owned(),
        value => value.to_string(),
    }
}

/// Appends a row to `collector`. `values` have their column indices.
fn collect_row(line_number: u64, mut values: Vec<(usize, Value)>, collector: &mut Collector) -> Result<()> {
    let projection = collector.projection;
    values.sort_by_key(|value| value.0);
    let mut cells = Vec::with_capacity(values.len());
    for (column_index, value) in values {
        match value {
            Value::Array(list)
                if matches!(projection.unpivot, Some(UnpivotSpec::Cells(_)))
                    && collector.is_unpivoted(column_index) =>
            {
                if list.iter().any(Value::is_array) {
                    return Err(Error::data(format!(
                        "'{}' must be a list of names or numbers",
                        projection.column_names[column_index]
                    )));
                }
                list.iter()
                    .for_each(|entry| collector.unpivot_batch_mut().push_cell(&format_value(entry), &[]));
            }
            Value::String(text) => cells.push((column_index, text)),
            value => cells.push((column_index, format_value(&value))),
        }
    }
    collector.push_sparse_row(line_number, &cells, |_| "");
    Ok(())
}

impl Source for JsonSource {
    fn read_sample(&mut self) -> Result<Sample> {
        let mut sample =
            if self.is_array { Sample::new("JSON", "element") } else { Sample::new("JSON Lines", "line") };
        let first_rows =
            parse_objects(self.blocks.peek_lines(), 1).take(MAX_SAMPLE_ROWS).collect::<Result<Vec<_>>>()?;
        let unsampled_rows = BTreeMap::from_iter(
            self.unsampled_keys.values().map(|(line_number, object)| (line_number, &**object)),
        );
        let rows = first_rows
            .iter()
            .map(|(line_number, object)| (line_number, object))
            .chain(unsampled_rows.iter().map(|(&line_number, &object)| (line_number, object)));
        let (mut names, mut list_columns) = (Vec::new(), BTreeSet::new());
        self.column_indices.clear();
        for (key, value) in rows.clone().flat_map(|row| row.1) {
            let column_index = *self.column_indices.entry(key.clone()).or_insert_with(|| {
                names.push(key.clone());
                names.len() - 1
            });
            list_columns.extend(value.is_array().then_some(column_index));
        }
        let mean_key_count =
            first_rows.iter().map(|row| row.1.len()).sum::<usize>() / first_rows.len().max(1);
        self.max_key_count = (4 * mean_key_count).clamp(MAX_SPARSE_KEYS, crate::columns::MAX_COLUMNS);
        check_key_count(names.len(), self.max_key_count)?;
        sample.list_columns = Vec::from_iter(list_columns);
        for (row_index, (line_number, object)) in rows.take(2 * MAX_SAMPLE_ROWS).enumerate() {
            if !sample.is_full() || row_index >= first_rows.len() && names.len() < MAX_SAMPLE_ROWS {
                let mut cells = vec![String::new(); names.len()];
                object.iter().for_each(|(key, value)| cells[self.column_indices[key]] = format_value(value));
                sample.push_row(*line_number, &cells);
            }
        }
        (sample.header, sample.has_variable_encoding) = (Some(names), true);
        Ok(sample)
    }

    fn read_columns(&mut self, projection: &Projection) -> Result<Columns> {
        let (unsampled_keys, column_indices) = (Mutex::new(&mut self.unsampled_keys), &self.column_indices);
        gather_blocks(projection, self.blocks.split_blocks(find_last_line_end), |block, collector| {
            parse_objects(block.as_text()?, block.first_line).try_for_each(|row| {
                let (line_number, object) = row?;
                let mut values = Vec::with_capacity(object.len());
                let object_copy = object
                    .iter()
                    .any(|(key, _)| !column_indices.contains_key(key))
                    .then(|| Arc::new(object.clone()));
                for (key, value) in object {
                    match column_indices.get(&key) {
                        Some(&column_index) => values.push((column_index, value)),
                        None => {
                            let mut unsampled_keys =
                                unsampled_keys.lock().unwrap_or_else(PoisonError::into_inner);
                            check_key_count(column_indices.len() + unsampled_keys.len(), self.max_key_count)?;
                            let first_occurrence =
                                unsampled_keys.entry(key).or_insert((u64::MAX, Arc::default()));
                            if line_number < first_occurrence.0 {
                                *first_occurrence = (line_number, object_copy.clone().unwrap_or_default());
                            }
                        }
                    }
                }
                collect_row(line_number, values, collector)
                    .map_err(|error| error.with_context(format_args!("line {line_number}")))
            })
        })
    }

    fn widen_schema(&mut self) -> Result<bool> {
        if self.unsampled_keys.is_empty() || std::mem::replace(&mut self.is_schema_widened, true) {
            return Ok(false);
        }
        self.blocks = BlockReader::new((self.reopen)()?, self.is_transcoded)?;
        Ok(true)
    }
}
