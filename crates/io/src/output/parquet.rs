//! Writes a table as Parquet.
//!
//! The `parquet` crate writes the page headers and the footer. Page bodies are encoded here, because items
//! are already dictionary codes and the crate's column writer would hash each cell again. `ArrowWriter` takes over twice as long.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use basketry::internal::{job, split_into_batches};
use basketry::{Error, MeasureKind, Result};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as PhysicalType};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, KeyValue};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type};

use super::table::{ColumnChunk, DataType, Field, Table, map_chunks_ordered, pack_flags};

/// Target number of rows per row group. Each row group is one parallel task.
const ROW_GROUP_SIZE: usize = 1 << 18;
const NO_INDEX: u32 = u32::MAX;

/// Encoder for one column of one row group.
struct ColumnEncoder<'a> {
    data_type: &'a DataType,
    /// Maps each code to its index in `used_codes`, which becomes the dictionary page.
    dictionary_indices: Vec<u32>,
    used_codes: Vec<u32>,
    pages: Vec<CompressedPage>,
    row_count: usize,
}

/// Appends the header of an RLE run, or of a bit-packed run in groups of eight values.
fn push_run_header(len: usize, is_bit_packed: bool, output: &mut Vec<u8>) {
    let mut header = if is_bit_packed { len.div_ceil(8) << 1 | 1 } else { len << 1 };
    while header >= 0x80 {
        output.push(header as u8 | 0x80);
        header >>= 7;
    }
    output.push(header as u8);
}

/// Encodes `validity` as definition levels with a 4-byte length prefix.
fn encode_definition_levels(validity: &BooleanBuffer) -> Vec<u8> {
    let (mut body, is_mixed) = (vec![0; 4], validity.has_true() && validity.has_false());
    push_run_header(validity.len(), is_mixed, &mut body);
    if is_mixed {
        body.extend(&validity.values()[..validity.len().div_ceil(8)])
    } else {
        body.push(validity.has_true().into())
    }
    let len = body.len() as u32 - 4;
    body[..4].copy_from_slice(&len.to_le_bytes());
    body
}

/// Returns the non-null elements of `cells`.
fn filter_non_null<'a, T: Copy + Default>(cells: &'a [T], validity: &BooleanBuffer) -> Cow<'a, [T]> {
    match validity.count_set_bits() {
        valid_count if valid_count == cells.len() => cells.into(),
        valid_count => {
            let (mut values, mut len) = (vec![T::default(); valid_count + 1], 0);
            for (block, word) in
                cells.chunks(64).zip(validity.bit_chunks().iter_padded()).filter(|entry| entry.1 != 0)
            {
                for (&cell, bit) in block.iter().zip(0..) {
                    values[len] = cell;
                    len += (word >> bit & 1) as usize;
                }
            }
            values.truncate(len);
            values.into()
        }
    }
}

#[inline(always)]
fn push_values<T: Copy, const WIDTH: usize>(
    values: &[T],
    to_bytes: impl Fn(T) -> [u8; WIDTH],
    output: &mut Vec<u8>,
) {
    let start = output.len();
    output.resize(start + WIDTH * values.len(), 0);
    output[start..]
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(values)
        .for_each(|(bytes, &value)| *bytes = to_bytes(value));
}

fn compress_page(body: &[u8], build_page: impl FnOnce(Bytes) -> Page) -> ParquetResult<CompressedPage> {
    let compressed_body = snap::raw::Encoder::new().compress_vec(body)?;
    Ok(CompressedPage::new(build_page(Bytes::copy_from_slice(&compressed_body)), body.len()))
}

impl<'a> ColumnEncoder<'a> {
    fn new(data_type: &'a DataType) -> Self {
        let dictionary_indices =
            vec![
                NO_INDEX;
                if let DataType::Text(vocabulary) = data_type { vocabulary.names.len() } else { 0 }
            ];
        Self { data_type, dictionary_indices, used_codes: Vec::new(), pages: Vec::new(), row_count: 0 }
    }

    fn add_page(&mut self, column_chunk: &ColumnChunk) -> ParquetResult<()> {
        let validity = column_chunk.build_validity();
        let (mut body, mut encoding) = (encode_definition_levels(&validity), Encoding::PLAIN);
        let get_numbers = || filter_non_null(column_chunk.numbers(), &validity);
        match self.data_type {
            _ if !validity.has_true() => {}
            DataType::Text(_) => {
                self.push_codes(&filter_non_null(column_chunk.codes(), &validity), &mut body);
                encoding = Encoding::RLE_DICTIONARY;
            }
            DataType::Number(MeasureKind::Integer) => {
                push_values(&get_numbers(), |number| (number as i64).to_le_bytes(), &mut body)
            }

            DataType::Number(MeasureKind::Boolean) => {
                let flags = pack_flags(&get_numbers());
                body.extend(&flags.values()[..flags.len().div_ceil(8)])
            }
            DataType::Number(_) => push_values(&get_numbers(), f64::to_le_bytes, &mut body),
        }
        self.row_count += column_chunk.row_count();
        self.pages.push(compress_page(&body, |buf| Page::DataPage {
            buf,
            num_values: column_chunk.row_count() as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?);
        Ok(())
    }

    /// Up to 16 bits, the width is whole bytes, so that the compressor can find repeated sequences. Above that it is
    /// the narrowest, because fastparquet misreads a width of 32.
    fn push_codes(&mut self, codes: &[u32], body: &mut Vec<u8>) {
        let mut indices = Vec::from_iter(codes.iter().map(|&code| self.dictionary_indices[code as usize]));
        for (indices, codes) in
            indices.chunks_mut(32).zip(codes.chunks(32)).filter(|block| block.0.contains(&NO_INDEX))
        {
            for (index, &code) in indices.iter_mut().zip(codes).filter(|(index, _)| **index == NO_INDEX) {
                if self.dictionary_indices[code as usize] == NO_INDEX {
                    self.dictionary_indices[code as usize] = self.used_codes.len() as u32;
                    self.used_codes.push(code);
                }
                *index = self.dictionary_indices[code as usize];
            }
        }
        indices.resize(codes.len().next_multiple_of(8), 0);
        let bit_width = [8, 16]
            .into_iter()
            .find(|bit_width| self.used_codes.len() <= 1 << bit_width)
            .unwrap_or_else(|| (self.used_codes.len() - 1).ilog2() as u8 + 1);
        body.push(bit_width);
        push_run_header(codes.len(), true, body);
        match bit_width {
            8 => push_values(&indices, |index| [index as u8], body),
            16 => push_values(&indices, |index| (index as u16).to_le_bytes(), body),
            _ => {
                let (mut bits, mut bit_count) = (0u64, 0);
                for index in indices {
                    (bits, bit_count) = (bits | u64::from(index) << bit_count, bit_count + bit_width);
                    body.extend(&bits.to_le_bytes()[..usize::from(bit_count / 8)]);
                    (bits, bit_count) = (bits >> (bit_count / 8 * 8), bit_count % 8);
                }
            }
        }
    }

    fn build_dictionary_page(&self) -> ParquetResult<Option<CompressedPage>> {
        let (DataType::Text(vocabulary), false) = (self.data_type, self.used_codes.is_empty()) else {
            return Ok(None);
        };
        let mut body = Vec::new();
        for name in self.used_codes.iter().map(|&code| &vocabulary.names[code as usize]) {
            match name.parse::<i64>() {
                Ok(integer) if vocabulary.is_integer => body.extend(integer.to_le_bytes()),
                _ => body.extend((name.len() as u32).to_le_bytes().iter().chain(name.as_bytes())),
            }
        }
        let num_values = self.used_codes.len() as u32;
        let build_page =
            |buf| Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
        compress_page(&body, build_page).map(Some)
    }

    fn finish_chunk(self, descriptor: ColumnDescPtr) -> ParquetResult<(Bytes, ColumnCloseResult)> {
        let mut bytes = TrackedWrite::new(Vec::new());
        let mut writer = SerializedPageWriter::new(&mut bytes);
        let dictionary_spec =
            self.build_dictionary_page()?.map(|page| writer.write_page(page)).transpose()?;
        let data_specs =
            self.pages.into_iter().map(|page| writer.write_page(page)).collect::<ParquetResult<Vec<_>>>()?;
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        encodings.extend(dictionary_spec.iter().map(|_| Encoding::RLE_DICTIONARY));
        let bytes = Bytes::from(bytes.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(descriptor)
            .set_compression(Compression::SNAPPY)
            .set_encodings(encodings)
            .set_num_values(self.row_count as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(
                dictionary_spec.iter().chain(&data_specs).map(|page| page.uncompressed_size as i64).sum(),
            )
            .set_dictionary_page_offset(dictionary_spec.as_ref().map(|_| 0))
            .set_data_page_offset(dictionary_spec.map_or(0, |page| page.bytes_written as i64))
            .build()?;
        let (bytes_written, rows_written) = (bytes.len() as u64, self.row_count as u64);
        let (bloom_filter, column_index, offset_index) = (None, None, None);
        Ok((
            bytes,
            ColumnCloseResult {
                bytes_written,
                rows_written,
                metadata,
                bloom_filter,
                column_index,
                offset_index,
            },
        ))
    }
}

fn build_column_type(field: &Field) -> ParquetResult<Arc<Type>> {
    let (physical_type, logical_type) = match &field.data_type {
        DataType::Text(vocabulary) if !vocabulary.is_integer => {
            (PhysicalType::BYTE_ARRAY, Some(LogicalType::String))
        }
        DataType::Text(_) | DataType::Number(MeasureKind::Integer) => (PhysicalType::INT64, None),

        DataType::Number(MeasureKind::Boolean) => (PhysicalType::BOOLEAN, None),
        DataType::Number(_) => (PhysicalType::DOUBLE, None),
    };
    let column = Type::primitive_type_builder(&field.name, physical_type).with_logical_type(logical_type);
    column.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
}

fn to_error(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => cause
            .downcast::<std::io::Error>()
            .map_or_else(|cause| Error::data(cause.to_string()), |io_error| (*io_error).into()),
        error => Error::data(error.to_string()),
    }
}

/// Writes `table` as Parquet, with `metadata_json` in the file metadata under the key `basketry`.
pub fn write_parquet(table: &Table, metadata_json: String, writer: &mut (dyn Write + Send)) -> Result<()> {
    let fields =
        table.fields.iter().map(build_column_type).collect::<ParquetResult<_>>().map_err(to_error)?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build().map_err(to_error)?;
    let mut file = SerializedFileWriter::new(writer, schema.into(), Default::default()).map_err(to_error)?;
    let (descriptors, mut row_groups) = (
        file.schema_descr().columns().to_vec(),
        split_into_batches(table.chunk_row_counts.iter().copied(), ROW_GROUP_SIZE),
    );
    row_groups.retain(|chunks| table.chunk_row_counts[chunks.clone()].iter().any(|&row_count| row_count > 0));
    let encode_row_group = |group_index: usize| {
        let mut columns =
            Vec::from_iter(table.fields.iter().map(|field| ColumnEncoder::new(&field.data_type)));
        for chunk_index in
            row_groups[group_index].clone().filter(|&chunk_index| table.chunk_row_counts[chunk_index] > 0)
        {
            job::advance_progress(0)?;
            let mut pages = columns.iter_mut().zip((table.compute_chunk)(chunk_index));
            pages.try_for_each(|(column, column_chunk)| column.add_page(&column_chunk)).map_err(to_error)?;
        }
        let finished_chunks = columns
            .into_iter()
            .zip(&descriptors)
            .map(|(column, descriptor)| column.finish_chunk(descriptor.clone()));
        finished_chunks.collect::<ParquetResult<Vec<_>>>().map_err(to_error)
    };
    let mut append_row_group = |columns: Vec<(Bytes, ColumnCloseResult)>| {
        let mut group = file.next_row_group()?;
        columns.into_iter().try_for_each(|(bytes, column)| group.append_column(&bytes, column))?;
        group.close().map(drop)
    };
    map_chunks_ordered(row_groups.len(), 1, encode_row_group, |columns| {
        append_row_group(columns).map_err(to_error)
    })?;
    file.append_key_value_metadata(KeyValue::new("basketry".to_owned(), metadata_json));
    file.close().map(drop).map_err(to_error)
}
