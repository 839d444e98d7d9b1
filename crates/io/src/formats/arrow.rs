//! Reader for Arrow record batches, from a data frame, an IPC file or a Parquet file.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, Int64Array, RecordBatch, downcast_integer_array, downcast_temporal_array,
};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{DataType, TimeUnit};
use basketry::internal::check_limit;
use basketry::{CsrArray, Error, Result};
use foldhash::HashMap;
use rayon::prelude::*;

use super::Batches;
use super::nested::LeafColumns;
use super::panic_guard::catch_decoder_panic;
use super::{decode_error, format_number};
use crate::Frame;
use crate::columns::{
    Batch, Collector, Columns, MAX_COLUMNS, MAX_SAMPLE_ROWS, Projection, SMALL_INTEGER_LIMIT, Sample,
    ScalarType, Source, UnpivotSpec, gather_blocks, indicator,
};

/// Target number of cells per block.
const BLOCK_CELLS: usize = 1 << 14;
/// With more columns than this, a reader per column costs more than its parallelism gains.
const MAX_PARALLEL_COLUMNS: usize = 32;

/// An Arrow IPC file (Feather v2) or IPC stream.
pub struct ArrowFile {
    pub path: PathBuf,
    pub is_stream: bool,
}

impl ArrowFile {
    fn open_batches(&self, columns: Option<Vec<usize>>) -> Result<Batches> {
        let file = BufReader::new(File::open(&self.path)?);
        let batches = match self.is_stream {
            true => StreamReader::try_new(file, columns).map(|batches| Box::new(batches) as Batches),
            false => FileReader::try_new(file, columns).map(|batches| Box::new(batches) as Batches),
        };
        batches.map_err(|error| decode_error("Arrow", error))
    }
}

impl Frame for ArrowFile {
    fn read_head(&self, _row_count: usize) -> Result<Batches> {
        self.open_batches(None)
    }

    fn select_columns(&self, columns: &[usize]) -> Result<Batches> {
        self.open_batches(Some(columns.to_vec()))
    }
}

pub struct FrameSource {
    format: &'static str,
    frame: Arc<dyn Frame>,
    leaves: LeafColumns,
}

impl FrameSource {
    pub fn new(format: &'static str, frame: Arc<dyn Frame>) -> Self {
        Self { format, frame, leaves: LeafColumns::default() }
    }
}

impl Source for FrameSource {
    fn read_sample(&mut self) -> Result<Sample> {
        read_sample(self.format, self.frame.read_head(MAX_SAMPLE_ROWS)?, &mut self.leaves)
    }

    fn read_columns(&mut self, projection: &Projection) -> Result<Columns> {
        read_columns_in_parallel(projection, |projection| self.read_projection(projection))
    }
}

/// Reads each column of `projection` in its own task, because encoding a typed column is sequential.
pub fn read_columns_in_parallel(
    projection: &Projection,
    read_projection: impl Fn(&Projection) -> Result<Columns> + Sync,
) -> Result<Columns> {
    if projection.unpivot.is_some() || !(2..=MAX_PARALLEL_COLUMNS).contains(&projection.column_count()) {
        return read_projection(projection);
    }
    let read_column = |(part_index, column_index)| {
        let part_projection = Projection {
            columns: vec![column_index],
            prefetched_columns: Vec::new(),
            is_progress_suppressed: part_index > 0,
            ..projection.clone()
        };
        catch_decoder_panic(|| read_projection(&part_projection))
    };
    let parts: Vec<_> = Vec::from_iter(projection.iter_columns())
        .into_par_iter()
        .with_max_len(1)
        .enumerate()
        .map(read_column)
        .collect();
    let append_part = |table: Result<Columns>, part: Result<Columns>| {
        let (mut table, part) = (table?, part?);
        if part.row_count != table.row_count {
            return Err(Error::data(format!(
                "the columns have different lengths: {} and {} rows",
                table.row_count, part.row_count
            )));
        }
        table.columns.extend(part.columns);
        Ok(table)
    };
    parts.into_iter().reduce(append_part).unwrap_or_else(|| read_projection(projection))
}

impl FrameSource {
    fn read_projection(&self, projection: &Projection) -> Result<Columns> {
        let (required_columns, format, mut first_line) = (RequiredColumns::new(projection), self.format, 1);
        let mut batches = self
            .leaves
            .project_batches(
                &required_columns.indices,
                self.frame.select_columns(&self.leaves.get_root_indices(&required_columns.indices))?,
            )
            .map_err(|error| decode_error(format, error))?;
        let block_row_count = required_columns.block_row_count();
        // Batches can be decoded on any thread, so each call needs its own panic guard.
        let batches = std::iter::from_fn(move || {
            catch_decoder_panic(|| batches.next().transpose().map_err(|error| decode_error(format, error)))
                .transpose()
        });
        let blocks = batches.flat_map(move |batch| match batch {
            Ok(batch) => Vec::from_iter((0..batch.num_rows()).step_by(block_row_count).map(|start| {
                let block = batch.slice(start, block_row_count.min(batch.num_rows() - start));
                let next_line = first_line + block.num_rows() as u64;
                Ok((std::mem::replace(&mut first_line, next_line), block))
            })),
            Err(error) => vec![Err(error)],
        });
        gather_blocks(projection, blocks, |(first_line, block), collector| {
            required_columns.collect_block(&block, first_line, collector)
        })
    }
}

/// The columns that a projection requires.
pub struct RequiredColumns {
    /// Column indices, in ascending order.
    pub indices: Vec<usize>,
    unpivot_indices: Vec<usize>,
}

impl RequiredColumns {
    pub fn new(projection: &Projection) -> Self {
        let unpivot_indices = match &projection.unpivot {
            None => Vec::new(),
            Some(UnpivotSpec::Cells(columns) | UnpivotSpec::Indicators(columns)) => columns.clone(),
            Some(UnpivotSpec::CellsFrom(first_index)) => {
                (*first_index..projection.column_names.len()).collect()
            }
        };
        let mut indices = Vec::from_iter(projection.iter_columns().chain(unpivot_indices.iter().copied()));
        // Read at least one column, to obtain the row count.
        indices.extend(indices.is_empty().then_some(0));
        indices.sort_unstable();
        indices.dedup();
        Self { indices, unpivot_indices }
    }

    pub fn block_row_count(&self) -> usize {
        (BLOCK_CELLS / self.indices.len().max(2)).max(4096)
    }

    /// Appends `block` to `collector`. `block` contains exactly the columns in `indices` and starts at
    /// `first_line`.
    pub fn collect_block(
        &self,
        block: &RecordBatch,
        first_line: u64,
        collector: &mut Collector,
    ) -> Result<()> {
        let projection = collector.projection;
        let get_column = |column_index: usize| {
            (
                projection.column_names[column_index].as_str(),
                block.column(self.indices.partition_point(|&index| index < column_index)),
            )
        };
        for (batch, column_index) in collector.batches.iter_mut().zip(projection.iter_columns()) {
            let named_array = get_column(column_index);
            match to_scalars(named_array.1) {
                Some(scalars) => batch.scalar_arrays.push(scalars),
                None => push_cells(named_array, batch)?,
            }
        }
        if projection.unpivot.is_some() {
            let columns =
                Vec::from_iter(self.unpivot_indices.iter().map(|&column_index| get_column(column_index)));
            collect_unpivoted(&columns, block.num_rows(), collector)?;
        }
        collector.end_rows(first_line, block.num_rows());
        Ok(())
    }
}

/// Returns the element type of `data_type`, unwrapping lists and dictionaries.
fn get_element_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::List(field) | DataType::LargeList(field) | DataType::FixedSizeList(field, _) => {
            get_element_type(field.data_type())
        }
        DataType::Dictionary(_, values) => get_element_type(values),
        data_type => data_type,
    }
}

/// Reads a sample from `batches`, and stores the schema's leaf columns in `leaves`.
pub fn read_sample(format: &str, batches: Batches, leaves: &mut LeafColumns) -> Result<Sample> {
    *leaves = LeafColumns::from_schema(&batches.schema());
    let leaf_indices = leaves.all_indices();
    let batches =
        leaves.project_batches(&leaf_indices, batches).map_err(|error| decode_error(format, error))?;
    let schema = batches.schema();
    let (mut sample, fields) = (Sample::new(format, "row"), schema.fields());
    check_limit("columns", fields.len(), MAX_COLUMNS)?;
    sample.is_columnar = true;
    sample.header = Some(fields.iter().map(|field| field.name().clone()).collect());
    let find_columns = |predicate: fn(&DataType) -> bool| {
        Vec::from_iter((0..fields.len()).filter(|&column_index| predicate(fields[column_index].data_type())))
    };
    sample.list_columns = find_columns(|data_type| {
        matches!(data_type, DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..))
    });
    sample.integer_columns = find_columns(|data_type| get_element_type(data_type).is_integer());
    for batch in batches {
        let batch = batch.map_err(|error| decode_error(format, error))?;
        let head = batch.slice(0, batch.num_rows().min(MAX_SAMPLE_ROWS));
        let typed_columns = Vec::from_iter(head.columns().iter().map(to_scalars));
        let converters = Vec::from_iter(typed_columns.iter().map(|typed| {
            let (scalar_type, scalars) = typed.as_ref()?;
            Some((scalar_type.to_converter()?, scalars))
        }));
        for row in 0..head.num_rows() {
            let format_column = |(column_index, column): (usize, _)| match &converters[column_index] {
                Some((converter, scalars)) if scalars.is_valid(row) => {
                    converter.with_text(scalars.value(row), |text| text.to_owned().into())
                }
                _ => {
                    format_list_cell(column, row).or_else(|| format_cell(column, row)).unwrap_or_else(|| {
                        if !sample.unreadable_columns.contains(&column_index) {
                            sample.unreadable_columns.push(column_index);
                        }
                        Cow::default()
                    })
                }
            };
            let cells = Vec::from_iter(head.columns().iter().enumerate().map(format_column));
            sample.push_row(sample.rows.len() as u64 + 1, &cells);
            if sample.is_full() {
                return Ok(sample);
            }
        }
    }
    Ok(sample)
}

/// Formats the first 100 entries of a list cell for a sample. Returns `None` if `array` is not a list.
fn format_list_cell(array: &ArrayRef, row: usize) -> Option<Cow<'static, str>> {
    let cell = array.slice(row, 1);
    let (entries, offsets) = flatten_list(&cell)?;
    Some(
        format!(
            "[{}]",
            Vec::from_iter(
                (offsets[0]..offsets[1])
                    .take(100)
                    .filter_map(|entry_index| format_cell(entries, entry_index))
            )
            .join(", ")
        )
        .into(),
    )
}

type NamedArray<'a> = (&'a str, &'a ArrayRef);

fn collect_unpivoted(columns: &[NamedArray], row_count: usize, collector: &mut Collector) -> Result<()> {
    let is_one_hot = matches!(collector.projection.unpivot, Some(UnpivotSpec::Indicators(_)));
    // Cells are appended in column-major order, so record the row index of each.
    let (batch, mut row_indices) = (collector.unpivot_batch_mut(), Vec::<u32>::new());
    let first_cell_index = batch.key_indices.len();
    for &(name, array) in columns {
        if is_one_hot {
            push_indicators((name, array), &mut row_indices, batch)?;
        } else if let Some((values, offsets)) = flatten_list(array) {
            let start_index = batch.key_indices.len();
            push_cells((name, &values.slice(offsets[0], offsets[row_count] - offsets[0])), batch)?;
            for (row, span) in offsets.windows(2).enumerate() {
                if array.is_null(row) && span[1] > span[0] {
                    let blank_key_index = batch.add_text("", &[]);
                    batch.key_indices[start_index + span[0] - offsets[0]..start_index + span[1] - offsets[0]]
                        .fill(blank_key_index);
                }
                row_indices.extend(std::iter::repeat_n(row as u32, span[1] - span[0]));
            }
        } else {
            push_cells((name, array), batch)?;
            row_indices.extend(0..row_count as u32);
        }
    }
    let (cells, offsets) = CsrArray::from_pairs(
        row_count,
        row_indices.iter().copied().zip(batch.key_indices[first_cell_index..].iter().copied()),
    )
    .into_parts();
    batch.key_indices[first_cell_index..].copy_from_slice(&cells);
    collector.row_ends.extend(offsets[1..].iter().map(|end| first_cell_index + end));
    Ok(())
}

/// Returns the child values and row offsets of a list array.
fn flatten_list(array: &ArrayRef) -> Option<(&ArrayRef, Vec<usize>)> {
    if let Some(lists) = array.as_list_opt::<i32>() {
        return Some((lists.values(), lists.offsets().iter().map(|&offset| offset as usize).collect()));
    }
    if let Some(lists) = array.as_list_opt::<i64>() {
        return Some((lists.values(), lists.offsets().iter().map(|&offset| offset as usize).collect()));
    }
    let lists = array.as_fixed_size_list_opt()?;
    Some((lists.values(), (0..=lists.len()).map(|row| row * lists.value_length() as usize).collect()))
}

/// Appends the items of a one-hot column to `batch`, and the row of each to `row_indices`.
fn push_indicators(
    named_array @ (name, array): NamedArray,
    row_indices: &mut Vec<u32>,
    batch: &mut Batch,
) -> Result<()> {
    fn find_positive_rows(numbers: impl Iterator<Item = Option<f64>>) -> Vec<(u32, bool)> {
        numbers
            .zip(0..)
            .filter_map(|(number, row)| {
                number.filter(|&number| number > 0.).map(|number| (row, number == 1.))
            })
            .collect()
    }
    // `(row, is_true)` for each row that may contain an item. If `is_true` is false, the cell must be parsed.
    let candidate_rows = downcast_integer_array!(
        array => find_positive_rows(array.iter().map(|number| number.map(|number| number as f64))),
        DataType::Boolean => array.as_boolean().values().set_indices_u32().filter(|&row| array.is_valid(row as usize)).map(|row| (row, true)).collect(),
        DataType::Float64 => find_positive_rows(array.as_primitive::<Float64Type>().iter()),
        _ => (0..array.len() as u32).map(|row| (row, false)).collect(),
    );
    let (mut name_key_index, mut key_cache) = (None, HashMap::<Cow<str>, Option<u32>>::default());
    for (row, is_true) in candidate_rows {
        let entry = match is_true {
            true => Some(*name_key_index.get_or_insert_with(|| batch.add_text(name, &[]))),
            false => {
                let cell =
                    format_cell(array, row as usize).ok_or_else(|| unsupported_type_error(named_array))?;
                *key_cache.entry(cell).or_insert_with_key(|cell| {
                    indicator::encode_entry(name, cell).map(|entry| batch.add_text(&entry, &[]))
                })
            }
        };
        batch.key_indices.extend(entry);
        row_indices.extend(entry.map(|_| row));
    }
    Ok(())
}

fn unsupported_type_error((name, array): NamedArray) -> Error {
    Error::data(format!("column '{name}' has unsupported type {}", array.data_type()))
}

fn push_cells(named_array @ (_, array): NamedArray, batch: &mut Batch) -> Result<()> {
    fn push_strings<'a>(
        strings: impl Iterator<Item = Option<&'a str>>,
        backing_buffer: &[u8],
        batch: &mut Batch,
    ) {
        strings.for_each(|text| batch.push_cell(text.unwrap_or_default(), backing_buffer));
    }
    fn push_integers<N: itoa::Integer + TryInto<u64> + PartialEq>(
        numbers: impl Iterator<Item = Option<N>>,
        batch: &mut Batch,
    ) {
        let (mut buffer, mut last_entry) = (itoa::Buffer::new(), None);
        for number in numbers {
            let small_value = number
                .and_then(|number| number.try_into().ok())
                .filter(|&small_value| small_value < SMALL_INTEGER_LIMIT);
            let key_index = match (small_value, last_entry) {
                (Some(small_value), _) => batch.add_integer(small_value),
                (_, Some((previous_number, key_index))) if previous_number == number => key_index,
                _ => {
                    last_entry
                        .insert((
                            number,
                            batch.add_text(number.map_or("", |number| buffer.format(number)), &[]),
                        ))
                        .1
                }
            };
            batch.key_indices.push(key_index);
        }
    }
    let try_format_cell =
        |array, row| format_cell(array, row).ok_or_else(|| unsupported_type_error(named_array));
    downcast_integer_array!(
        array => push_integers(array.iter(), batch),
        DataType::Utf8 => push_strings(array.as_string::<i32>().iter(), array.as_string::<i32>().values(), batch),
        DataType::LargeUtf8 => push_strings(array.as_string::<i64>().iter(), array.as_string::<i64>().values(), batch),
        DataType::Utf8View => push_strings(array.as_string_view().iter(), array.as_string_view().views().inner(), batch),
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let (keys, values) = (array.as_any_dictionary().normalized_keys(), array.as_any_dictionary().values());
            let strings = values.as_string_opt::<i32>().filter(|strings| strings.null_count() == 0);
            // Intern only the dictionary values that are referenced.
            let (mut key_cache, nulls) = (vec![0; values.len()], array.nulls());
            for (row, key) in keys.into_iter().enumerate() {
                if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                    batch.push_cell("", &[]);
                    continue;
                }
                if key_cache[key] == 0 {
                    key_cache[key] = 1 + match strings {
                        Some(strings) => batch.add_text(strings.value(key), strings.values()),
                        None => batch.add_text(&try_format_cell(values, key)?, &[]),
                    };
                }
                batch.key_indices.push(key_cache[key] - 1);
            }
        }
        // Prices and dates repeat, and a cache lookup is cheaper than formatting the value again.
        data_type if data_type.is_primitive() => {
            let width = data_type.primitive_width().unwrap_or(1);
            let (data, mut key_cache) = (array.to_data(), HashMap::default());
            let cells = data.buffers()[0][data.offset() * width..].chunks_exact(width).take(array.len());
            for (row, bytes) in cells.enumerate() {
                let key_index = match key_cache.entry(data.is_valid(row).then_some(bytes)) {
                    Entry::Occupied(entry) => *entry.get(),
                    Entry::Vacant(entry) => *entry.insert(batch.add_text(&try_format_cell(array, row)?, &[])),
                };
                batch.key_indices.push(key_index);
            }
        }
        _ => for row in 0..array.len() {
            batch.push_cell(&try_format_cell(array, row)?, &[]);
        },
    );
    Ok(())
}

/// Reinterprets an integer, `Float64`, date or timestamp array as scalars. Returns `None` for other types.
fn to_scalars(array: &ArrayRef) -> Option<(ScalarType, Int64Array)> {
    fn widen<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &ArrayRef) -> Int64Array {
        array.as_primitive::<T>().unary(Into::into)
    }
    let reinterpret = || {
        let data = array.to_data();
        Int64Array::new(
            arrow_buffer::ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len()),
            data.nulls().cloned(),
        )
    };
    let to_timestamps = |units_per_second, zone: Option<&Arc<str>>| {
        let scalar_type =
            ScalarType::Timestamp { units_per_second, zone: zone.filter(|zone| &***zone != "UTC").cloned() };
        scalar_type.to_converter()?;
        Some((scalar_type, reinterpret()))
    };
    let integers = match array.data_type() {
        DataType::Int8 => widen::<Int8Type>(array),
        DataType::Int16 => widen::<Int16Type>(array),
        DataType::Int32 => widen::<Int32Type>(array),
        DataType::Int64 => reinterpret(),
        DataType::UInt8 => widen::<UInt8Type>(array),
        DataType::UInt16 => widen::<UInt16Type>(array),
        DataType::UInt32 => widen::<UInt32Type>(array),
        DataType::Float64 => {
            // Adding zero turns negative zero into zero.
            let to_bits = |number: f64| (!number.is_nan()).then(|| (number + 0.).to_bits() as i64);
            return Some((ScalarType::Float, array.as_primitive::<Float64Type>().unary_opt(to_bits)));
        }
        DataType::Date32 => return Some((ScalarType::Date, widen::<Date32Type>(array))),
        DataType::Date64 => return to_timestamps(1_000, None),
        DataType::Timestamp(unit, zone) => {
            return to_timestamps(count_units_per_second(*unit), zone.as_ref());
        }
        _ => return None,
    };
    Some((ScalarType::Integer, integers))
}

fn count_units_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// Formats the cell at `row` as text. Returns `None` for an unsupported data type.
fn format_cell(array: &ArrayRef, row: usize) -> Option<Cow<'_, str>> {
    if array.is_null(row) {
        return Some("".into());
    }
    Some(downcast_integer_array!(
        array => array.value(row).to_string().into(),
        DataType::Null => "".into(),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).into(),
        DataType::Utf8View => array.as_string_view().value(row).into(),
        DataType::Binary => format_binary(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => format_binary(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => format_binary(array.as_binary_view().value(row)),
        DataType::FixedSizeBinary(_) => format_binary(array.as_fixed_size_binary().value(row)),
        DataType::Boolean => if array.as_boolean().value(row) { "true" } else { "false" }.into(),
        DataType::Float16 => format_number(array.as_primitive::<Float16Type>().value(row)).into(),
        DataType::Float32 => format_number(array.as_primitive::<Float32Type>().value(row)).into(),
        DataType::Float64 => format_number(array.as_primitive::<Float64Type>().value(row)).into(),
        DataType::Decimal32(..) => trim_decimal_zeros(array.as_primitive::<Decimal32Type>().value_as_string(row)),
        DataType::Decimal64(..) => trim_decimal_zeros(array.as_primitive::<Decimal64Type>().value_as_string(row)),
        DataType::Decimal128(..) => trim_decimal_zeros(array.as_primitive::<Decimal128Type>().value_as_string(row)),
        DataType::Decimal256(..) => trim_decimal_zeros(array.as_primitive::<Decimal256Type>().value_as_string(row)),
        DataType::Dictionary(..) => {
            let key = array.slice(row, 1).as_any_dictionary().normalized_keys()[0];
            format_cell(array.as_any_dictionary().values(), key)?
        }
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => {
            let (scalar_type, scalars) = to_scalars(&array.slice(row, 1))?;
            scalar_type.to_converter()?.with_text(scalars.value(0), str::to_owned).into()
        }
        DataType::Interval(_) => return None,
        data_type => {
            let text = downcast_temporal_array!(array => array.value(row).to_string(), _ => return None);
            match (data_type, text.parse::<i64>()) {
                (DataType::Time32(unit) | DataType::Time64(unit), Ok(units)) => {
                    super::format_time_of_day(units / count_units_per_second(*unit)).into()
                }
                _ => text.into(),
            }
        }
    ))
}

/// Decodes `bytes` as UTF-8 without trailing NUL padding, falling back to hexadecimal.
fn format_binary(bytes: &[u8]) -> Cow<'_, str> {
    let text = str::from_utf8(bytes)
        .ok()
        .map(|text| text.trim_end_matches('\0'))
        .filter(|text| !text.contains(char::is_control));
    text.map_or_else(|| bytes.iter().map(|byte| format!("{byte:02x}")).collect(), Cow::from)
}

fn trim_decimal_zeros(digits: String) -> Cow<'static, str> {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.').to_owned() } else { digits }
        .into()
}
