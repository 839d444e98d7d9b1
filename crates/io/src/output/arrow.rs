//! Converts a table to a single Arrow record batch, for data frames.
//!
//! Each column is one buffer that threads fill in place, so a data frame can use it without a copy.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, RecordBatch};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, Buffer, NullBuffer, OffsetBuffer};
use basketry::internal::job;
use basketry::{Error, MeasureKind, Names, Result};
use rayon::prelude::*;

use super::escaped::EscapedNames;
use super::table::{ColumnChunk, DataType, Table, pack_flags};

/// Encoding of a column as an Arrow array.
enum Encoder<'a> {
    Strings(&'a Names),
    Integers(Vec<i64>),
    Numbers(&'a DataType),
}

/// Validity bitmap, Boolean values and text size of one encoded column chunk.
struct EncodedChunk {
    validity: BooleanBuffer,
    flags: Option<BooleanBuffer>,
    text_bytes: usize,
}

fn allocate_zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::out_of_memory())
}

/// Splits `buffer` into consecutive slices with the given `lengths`.
fn split_buffer<T>(
    mut buffer: &mut [T],
    lengths: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.map(move |len| buffer.split_off_mut(..len).unwrap_or_default())
}

fn concat_bitmaps<'a>(row_count: usize, bitmaps: impl Iterator<Item = &'a BooleanBuffer>) -> BooleanBuffer {
    let mut builder = BooleanBufferBuilder::new(row_count);
    bitmaps.for_each(|bitmap| builder.append_buffer(bitmap));
    builder.finish()
}

impl<'a> Encoder<'a> {
    fn new(data_type: &'a DataType) -> Self {
        let DataType::Text(vocabulary) = data_type else { return Self::Numbers(data_type) };
        vocabulary.as_integers().map_or(Self::Strings(&vocabulary.names), Self::Integers)
    }

    /// Writes one 64-bit slot per cell: the bits of a number, or a code that `decode_strings` later replaces.
    fn encode_chunk(&self, chunk: &ColumnChunk, slots: &mut [i64]) -> EncodedChunk {
        fn fill_slots<T: Copy>(slots: &mut [i64], cells: &[T], mut to_slot: impl FnMut(T) -> i64) {
            slots.iter_mut().zip(cells).for_each(|(slot, &cell)| *slot = to_slot(cell));
        }
        let (codes, numbers) = (chunk.codes(), chunk.numbers());
        let mut encoded_chunk = EncodedChunk { validity: chunk.build_validity(), flags: None, text_bytes: 0 };
        match self {
            Self::Strings(names) => fill_slots(slots, codes, |code| {
                encoded_chunk.text_bytes +=
                    if code == ColumnChunk::NULL { 0 } else { names.span(code as usize).len() };
                code.into()
            }),
            Self::Integers(integers) => {
                fill_slots(slots, codes, |code| integers[(code as usize).min(integers.len() - 1)]);
            }
            Self::Numbers(DataType::Number(MeasureKind::Integer)) => {
                fill_slots(slots, numbers, |number| number as i64)
            }
            Self::Numbers(DataType::Number(MeasureKind::Boolean)) => {
                encoded_chunk.flags = Some(pack_flags(numbers))
            }
            Self::Numbers(_) => fill_slots(slots, numbers, |number| number.to_bits() as i64),
        }
        encoded_chunk
    }

    /// `slots` has one extra leading element, which is offset 0 of a string column.
    fn build_array(
        &self,
        mut slots: Vec<i64>,
        encoded_chunks: &[&EncodedChunk],
        row_count: usize,
    ) -> Result<ArrayRef> {
        let nulls = Some(NullBuffer::new(concat_bitmaps(
            row_count,
            encoded_chunks.iter().map(|encoded_chunk| &encoded_chunk.validity),
        )))
        .filter(|nulls| nulls.null_count() > 0);
        let to_value_buffer = |slots| Buffer::from_vec(slots).slice(8);
        Ok(match self {
            Self::Strings(names) => {
                let text = decode_strings(names, &mut slots[1..], encoded_chunks)?;
                Arc::new(build_string_array(slots, text, nulls))
            }
            Self::Integers(_) | Self::Numbers(DataType::Number(MeasureKind::Integer)) => {
                Arc::new(Int64Array::new(to_value_buffer(slots).into(), nulls))
            }
            Self::Numbers(DataType::Number(MeasureKind::Boolean)) => Arc::new(BooleanArray::new(
                concat_bitmaps(
                    row_count,
                    encoded_chunks.iter().flat_map(|encoded_chunk| &encoded_chunk.flags),
                ),
                nulls,
            )),
            Self::Numbers(_) => Arc::new(Float64Array::new(to_value_buffer(slots).into(), nulls)),
        })
    }
}

/// Skips Arrow's validation of the output of `decode_strings`, which takes longer than writing it.
#[expect(unsafe_code)]
fn build_string_array(offsets: Vec<i64>, text: Vec<u8>, nulls: Option<NullBuffer>) -> LargeStringArray {
    // SAFETY: `text` is a concatenation of whole `str`s, and `offsets` are their ascending bounds from 0 to its length,
    // one more than `nulls` has rows.
    let array = unsafe {
        LargeStringArray::new_unchecked(OffsetBuffer::new_unchecked(offsets.into()), text.into(), nulls)
    };
    debug_assert!(arrow_array::Array::to_data(&array).validate_full().is_ok());
    array
}

/// Concatenates the names for `codes`, and replaces each code with the end offset of its name.
fn decode_strings(names: &Names, codes: &mut [i64], encoded_chunks: &[&EncodedChunk]) -> Result<Vec<u8>> {
    let (escaped_names, iter_lengths) = (EscapedNames::new(names, Into::into), || {
        encoded_chunks.iter().map(|encoded_chunk| encoded_chunk.text_bytes)
    });
    let mut text = allocate_zeroed(iter_lengths().sum())?;
    let start_offsets = iter_lengths().scan(0, |offset, len| Some(std::mem::replace(offset, *offset + len)));
    let tasks = split_buffer(codes, encoded_chunks.iter().map(|encoded_chunk| encoded_chunk.validity.len()))
        .zip(split_buffer(&mut text, iter_lengths()));
    Vec::from_iter(tasks.zip(start_offsets)).into_par_iter().for_each(|((codes, text), start)| {
        let mut len = 0;
        for slot in codes {
            len += escaped_names.write_name(*slot as u32, &mut text[len..]);
            *slot = (start + len) as i64;
        }
    });
    Ok(text)
}

impl Table {
    /// Converts the table to an Arrow record batch. Null float cells also store NaN.
    pub fn to_arrow(&self) -> Result<RecordBatch> {
        let (row_count, encoders) = (
            self.row_count(),
            Vec::from_iter(self.fields.iter().map(|field| Encoder::new(&field.data_type))),
        );
        let count_slots = |encoder: &Encoder| {
            if matches!(encoder, Encoder::Numbers(DataType::Number(MeasureKind::Boolean))) {
                0
            } else {
                row_count
            }
        };
        let mut columns: Vec<Vec<i64>> = encoders
            .par_iter()
            .map(|encoder| allocate_zeroed(1 + count_slots(encoder)))
            .collect::<Result<_>>()?;
        let mut slices_by_chunk = Vec::from_iter(self.chunk_row_counts.iter().map(|_| Vec::new()));
        for column in &mut columns {
            let slices = split_buffer(&mut column[1..], self.chunk_row_counts.iter().copied());
            slices_by_chunk.iter_mut().zip(slices).for_each(|(chunk, slice)| chunk.push(slice));
        }
        let encode_chunk = |(chunk_index, slices): (usize, Vec<&mut [i64]>)| {
            job::advance_progress(0)?;
            let columns = encoders.iter().zip((self.compute_chunk)(chunk_index)).zip(slices);
            Ok(Vec::from_iter(columns.map(|((encoder, chunk), slots)| encoder.encode_chunk(&chunk, slots))))
        };
        let encoded_chunks: Vec<Vec<EncodedChunk>> =
            slices_by_chunk.into_par_iter().enumerate().map(encode_chunk).collect::<Result<_>>()?;
        let build_column = |(column_index, slots): (usize, Vec<i64>)| {
            let column_chunks = Vec::from_iter(encoded_chunks.iter().map(|chunk| &chunk[column_index]));
            Ok((
                &self.fields[column_index].name,
                encoders[column_index].build_array(slots, &column_chunks, row_count)?,
                true,
            ))
        };
        let arrays: Vec<_> = columns.into_par_iter().enumerate().map(build_column).collect::<Result<_>>()?;
        RecordBatch::try_from_iter_with_nullable(arrays).map_err(|error| Error::data(error.to_string()))
    }
}
