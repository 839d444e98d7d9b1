//! Reader for Parquet files and Hive-partitioned directories.

use std::fs::File;
use std::io::{BufReader, Read};
use std::iter::once;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader, StringArray};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use basketry::{Error, Result};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Encoding, EncodingMask, Type};
use parquet::errors::ParquetError;
use percent_encoding::percent_decode_str;
use rayon::prelude::*;

use super::arrow::{self, RequiredColumns};
use super::nested::LeafColumns;
use super::panic_guard::catch_decoder_panic;
use super::{Batches, decode_error, get_extension, unsupported};
use crate::columns::{Columns, MAX_SAMPLE_ROWS, Projection, Sample, Source, gather_blocks};

/// Partition columns and values parsed from directory names, such as `store=north`.
pub type Partition = Vec<(String, String)>;

const MAX_BLOCK_ROWS: i64 = 1 << 18;
/// Each column decoder allocates several kilobytes.
const MAX_COLUMNS_PER_READER: usize = 1 << 11;
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Also checks the magic number, because Athena and Hive write part files without an extension.
pub fn is_parquet(path: &Path, prefix: &[u8]) -> bool {
    matches!(get_extension(path).as_str(), "parquet" | "pq")
        || prefix.starts_with(b"PAR1")
            && path.is_file()
            && prefix.get(4).is_none_or(|byte| !byte.is_ascii_graphic())
}

/// Lists the Parquet files under `directory` recursively, sorted by path.
pub fn list_files(directory: &Path) -> Result<Vec<(PathBuf, Partition)>> {
    let mut files = Vec::new();
    collect_files(directory, &[], &mut files)?;
    if files.is_empty() { Err(Error::data("the directory contains no Parquet files")) } else { Ok(files) }
}

fn collect_files(
    directory: &Path,
    partition: &[(String, String)],
    files: &mut Vec<(PathBuf, Partition)>,
) -> Result<()> {
    let mut paths = directory.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        unsupported::check_directory_entry(&path)?;
        // Skip Spark's metadata files, such as _SUCCESS and .part-0.parquet.crc.
        if name.starts_with(['.', '_']) {
            continue;
        }
        if path.is_dir() {
            let decode_component = |text| {
                if text == NULL_PARTITION {
                    String::new()
                } else {
                    percent_decode_str(text).decode_utf8_lossy().into_owned()
                }
            };
            let column = name
                .split_once('=')
                .map(|(column, value)| (decode_component(column), decode_component(value)));
            collect_files(&path, &[partition, column.as_slice()].concat(), files)?;
        } else if path.is_file()
            && is_parquet(
                &path,
                &BufReader::new(File::open(&path)?).bytes().take(4).collect::<Result<Vec<_>, _>>()?,
            )
        {
            files.push((path, partition.to_vec()));
        }
    }
    Ok(())
}

/// A Parquet file. Partition columns are appended after the file's columns.
pub struct ParquetSource {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
    partition: Partition,
    leaves: LeafColumns,
}

fn to_error(error: ParquetError) -> Error {
    if error.to_string().contains("encrypt") {
        return Error::data("the Parquet file is encrypted: decrypt it, or pass a data frame")
            .with_source(error);
    }
    decode_error("Parquet", error)
}

impl ParquetSource {
    pub fn open(path: &Path, partition: Partition) -> Result<Self> {
        let metadata = ArrowReaderMetadata::load(&File::open(path)?, Default::default()).map_err(to_error)?;
        let mut source = Self { path: path.to_owned(), metadata, partition, leaves: LeafColumns::default() };
        let parquet_schema = source.metadata.metadata().file_metadata().schema_descr_ptr();
        let original_schema = source.decode_original_schema();
        source.override_types(|leaf_index, data_type| {
            let DataType::Timestamp(unit, zone) = data_type else { return None };
            // Parquet has no unit of seconds, and the reader drops the zone of a column whose unit was changed.
            let original_field = original_schema.fields().get(parquet_schema.get_column_root_idx(leaf_index));
            let zone = match original_field.map(|field| field.data_type()) {
                Some(DataType::Timestamp(_, original_zone)) => original_zone,
                _ => zone,
            };
            // Legacy INT96 timestamps overflow as nanoseconds after the year 2262.
            let is_int96 = parquet_schema.column(leaf_index).physical_type() == Type::INT96;
            Some(DataType::Timestamp(if is_int96 { TimeUnit::Microsecond } else { *unit }, zone.clone()))
        })?;
        Ok(source)
    }

    /// Returns the Arrow schema that the writer stored, or an empty one.
    fn decode_original_schema(&self) -> Schema {
        let decode_schema = || {
            let entries = self.metadata.metadata().file_metadata().key_value_metadata()?;
            let entry = entries.iter().find(|entry| entry.key == parquet::arrow::ARROW_SCHEMA_META_KEY)?;
            let bytes = BASE64_STANDARD.decode(entry.value.as_ref()?).ok()?;
            arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).ok()
        };
        self.metadata
            .schema()
            .fields()
            .iter()
            .any(|field| field.data_type().is_temporal())
            .then(decode_schema)
            .flatten()
            .unwrap_or_else(Schema::empty)
    }

    /// Overrides the Arrow types of non-nested columns. `get_override` receives each leaf index and its
    /// current type.
    fn override_types(&mut self, get_override: impl Fn(usize, &DataType) -> Option<DataType>) -> Result<()> {
        let (parquet_schema, mut fields) =
            (self.metadata.parquet_schema(), self.metadata.schema().fields().to_vec());
        for leaf_index in 0..parquet_schema.num_columns() {
            let field = &mut fields[parquet_schema.get_column_root_idx(leaf_index)];
            if let Some(data_type) = get_override(leaf_index, field.data_type()) {
                *field = Arc::new(Field::clone(field).with_data_type(data_type));
            }
        }
        if fields[..] != self.metadata.schema().fields()[..] {
            let options = ArrowReaderOptions::new().with_schema(Schema::new(fields).into());
            self.metadata =
                ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options).map_err(to_error)?;
        }
        Ok(())
    }

    /// Reads dictionary-encoded string columns as Arrow dictionaries, to avoid materializing a string per
    /// row.
    fn preserve_dictionaries(&mut self) -> Result<()> {
        let metadata = self.metadata.metadata().clone();
        let is_dictionary_encoded = |leaf_index: usize| {
            metadata.row_groups().iter().all(|group| {
                let (chunk, is_plain) =
                    (group.column(leaf_index), |mask: &EncodingMask| mask.is_set(Encoding::PLAIN));
                chunk.dictionary_page_offset().is_some()
                    && !chunk.page_encoding_stats_mask().is_some_and(is_plain)
            })
        };
        self.override_types(|leaf_index, data_type| {
            (data_type.is_string() && is_dictionary_encoded(leaf_index))
                .then(|| DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()))
        })
    }

    fn build_reader(
        &self,
        row_groups: Range<usize>,
        root_indices: &[usize],
        batch_size: usize,
    ) -> Result<ParquetRecordBatchReader> {
        // Open a new handle, because cloned handles share one file offset.
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            File::open(&self.path)?,
            self.metadata.clone(),
        );
        let mask = ProjectionMask::roots(builder.parquet_schema(), root_indices.iter().copied());
        builder
            .with_row_groups(row_groups.collect())
            .with_projection(mask)
            .with_batch_size(batch_size)
            .build()
            .map_err(to_error)
    }

    /// Decodes `chunk_len` columns at a time, in parallel.
    fn read_column_chunks(
        &self,
        row_groups: Range<usize>,
        root_indices: &[usize],
        batch_size: usize,
        max_batches: usize,
        chunk_len: usize,
    ) -> Result<Batches> {
        let (mut columns, convert_error) =
            (Vec::<Vec<ArrayRef>>::new(), |error| decode_error("Parquet", error));
        let read_chunk = |index_chunk: &[usize]| {
            catch_decoder_panic(|| {
                let batches =
                    self.build_reader(row_groups.clone(), index_chunk, batch_size)?.take(max_batches);
                batches.collect::<Result<Vec<_>, _>>().map_err(convert_error)
            })
        };
        for batches in root_indices.par_chunks(chunk_len).map(read_chunk).collect::<Vec<_>>() {
            for (batch_index, batch) in batches?.iter().enumerate() {
                columns.resize(columns.len().max(batch_index + 1), Vec::new());
                columns[batch_index].extend_from_slice(batch.columns());
            }
        }
        let schema = Arc::new(self.metadata.schema().project(root_indices).map_err(convert_error)?);
        let batch_schema = schema.clone();
        let batches =
            columns.into_iter().map(move |columns| RecordBatch::try_new(batch_schema.clone(), columns));
        Ok(Box::new(RecordBatchIterator::new(batches, schema)))
    }

    /// Reads batches of `batch_size` rows. The result may end after `max_batches` batches.
    fn read_batches(
        &self,
        row_groups: Range<usize>,
        is_required: impl Fn(usize) -> bool,
        batch_size: usize,
        max_batches: usize,
    ) -> Result<Batches> {
        let file_schema = self.metadata.schema();
        let root_indices =
            Vec::from_iter((0..file_schema.fields().len()).filter(|&column_index| is_required(column_index)));
        let batches = match root_indices.len() {
            // A sample decompresses a page of every column, with no other work to run in parallel.
            column_count @ 2..=MAX_COLUMNS_PER_READER if max_batches == 1 => {
                self.read_column_chunks(row_groups, &root_indices, batch_size, 1, column_count.div_ceil(8))?
            }
            ..=MAX_COLUMNS_PER_READER => {
                Box::new(self.build_reader(row_groups, &root_indices, batch_size)?)
            }
            _ => self.read_column_chunks(
                row_groups,
                &root_indices,
                batch_size,
                max_batches,
                MAX_COLUMNS_PER_READER,
            )?,
        };
        let partition_columns = self
            .partition
            .iter()
            .filter(|(name, _)| file_schema.index_of(name).is_err())
            .zip(file_schema.fields().len()..);
        let partition_columns = Vec::from_iter(
            partition_columns
                .filter(|&(_, column_index)| is_required(column_index))
                .map(|(column, _)| column.clone()),
        );
        let fields =
            partition_columns.iter().map(|(name, _)| Arc::new(Field::new(name, DataType::Utf8, false)));
        let schema =
            Arc::new(Schema::new(Vec::from_iter(batches.schema().fields().iter().cloned().chain(fields))));
        let batch_schema = schema.clone();
        let append_partition_columns = move |batch: RecordBatch| {
            let constant_arrays = partition_columns
                .iter()
                .map(|(_, value)| Arc::new(StringArray::new_repeated(value, batch.num_rows())) as ArrayRef);
            RecordBatch::try_new(
                batch_schema.clone(),
                batch.columns().iter().cloned().chain(constant_arrays).collect(),
            )
        };
        Ok(Box::new(RecordBatchIterator::new(
            batches.map(move |batch| append_partition_columns(batch?)),
            schema,
        )))
    }
}

impl Source for ParquetSource {
    fn read_sample(&mut self) -> Result<Sample> {
        let row_groups = 0..self.metadata.metadata().num_row_groups();
        arrow::read_sample(
            "Parquet",
            self.read_batches(row_groups, |_| true, MAX_SAMPLE_ROWS, 1)?,
            &mut self.leaves,
        )
    }

    fn read_columns(&mut self, projection: &Projection) -> Result<Columns> {
        self.preserve_dictionaries()?;
        arrow::read_columns_in_parallel(projection, |projection| self.read_projection(projection))
    }
}

impl ParquetSource {
    fn read_projection(&self, projection: &Projection) -> Result<Columns> {
        let (required_columns, row_groups) =
            (RequiredColumns::new(projection), self.metadata.metadata().row_groups());
        let root_indices = self.leaves.get_root_indices(&required_columns.indices);
        let read_row_group = |group_index: usize| {
            let is_required = |column_index| root_indices.binary_search(&column_index).is_ok();
            // Larger batches amortize each dictionary lookup over more cells.
            let nested_batches = catch_decoder_panic(|| {
                self.read_batches(
                    group_index..group_index + 1,
                    is_required,
                    16 * required_columns.block_row_count(),
                    usize::MAX,
                )
            })?;
            let mut batches = self
                .leaves
                .project_batches(&required_columns.indices, nested_batches)
                .map_err(|error| decode_error("Parquet", error))?;
            let mut read_next_batch =
                move || batches.next().transpose().map_err(|error| decode_error("Parquet", error));
            // Batches can be decoded on any thread, so each call needs its own panic guard.
            Ok(std::iter::from_fn(move || catch_decoder_panic(&mut read_next_batch).transpose()))
        };
        // Each row group is one block, decoded by one thread. A group larger than `MAX_BLOCK_ROWS` is split
        // into one block per batch.
        type Block = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;
        let first_lines = row_groups.iter().scan(1, |first_line, group| {
            Some(std::mem::replace(first_line, *first_line + group.num_rows() as u64))
        });
        let blocks = first_lines.enumerate().flat_map(
            |(group_index, mut first_line)| -> Box<dyn Iterator<Item = Result<(u64, Block)>> + Send> {
                match read_row_group(group_index) {
                    Ok(batches) if row_groups[group_index].num_rows() > MAX_BLOCK_ROWS => {
                        Box::new(batches.map(move |batch| {
                            let batch = batch?;
                            let next_line = first_line + batch.num_rows() as u64;
                            Ok((
                                std::mem::replace(&mut first_line, next_line),
                                Box::new(once(Ok(batch))) as Block,
                            ))
                        }))
                    }
                    result => Box::new(once(result.map(|batches| (first_line, Box::new(batches) as Block)))),
                }
            },
        );
        gather_blocks(projection, blocks, |(first_line, mut batches), collector| {
            catch_decoder_panic(|| {
                batches.try_for_each(|batch| {
                    required_columns.collect_block(
                        &batch?,
                        first_line + collector.row_count() as u64,
                        collector,
                    )
                })
            })
        })
    }
}
