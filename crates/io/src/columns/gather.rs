//! Decodes blocks of rows in parallel and merges them in input order.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use basketry::internal::{check_limit, job};
use basketry::{CsrArray, MAX_LINES, Result};
use rayon::prelude::*;

use super::dictionary::NO_CODE;
use super::scalars::{ScalarDictionary, ScalarType};
use super::{Batch, Collector, Column, Columns, Dictionary, Lists, Projection, RowOrigins};

/// Accumulates blocks into columns. Codes are in order of first occurrence, independent of the thread count.
pub struct BlockMerger {
    /// One dictionary per projected column, followed by one for the unpivoted cells.
    dictionaries: Vec<RwLock<Dictionary>>,
    merged_columns: Mutex<MergedColumns>,
}

#[derive(Default)]
struct MergedColumns {
    codes: Vec<Vec<u32>>,
    /// The dictionary of each typed column, which is used instead of its text dictionary.
    scalar_dictionaries: Vec<Option<(ScalarType, ScalarDictionary)>>,
    row_offsets: Option<Vec<usize>>,
    row_count: usize,
    origins: RowOrigins,
}

/// Ignores lock poisoning: a decoder panic poisons the locks, but also aborts the read.
fn ignore_poison<T>(lock_result: Result<T, PoisonError<T>>) -> T {
    lock_result.unwrap_or_else(PoisonError::into_inner)
}

impl BlockMerger {
    pub fn new(column_count: usize, has_item_lists: bool) -> Self {
        let (codes, row_offsets) = (vec![Vec::new(); column_count + 1], has_item_lists.then(|| vec![0]));
        let scalar_dictionaries = (0..=column_count).map(|_| None).collect();
        let merged_columns =
            Mutex::new(MergedColumns { codes, scalar_dictionaries, row_offsets, ..MergedColumns::default() });
        Self { dictionaries: (0..=column_count).map(|_| RwLock::default()).collect(), merged_columns }
    }

    /// Looks up the codes of keys already in the dictionaries. Blocks can be looked up in any order.
    pub fn look_up_codes(&self, batches: &mut [Batch]) {
        batches
            .iter_mut()
            .zip(&self.dictionaries)
            .for_each(|(batch, dictionary)| ignore_poison(dictionary.read()).look_up_codes(batch));
    }

    /// Moves the rows of `collector` into the merged columns. Call it in block order, after `look_up_codes`.
    pub fn append_block(&self, collector: &mut Collector) -> Result<()> {
        let (row_count, origins) = collector.take_row_metadata();
        self.append_batches(&mut collector.batches, row_count, &collector.row_ends, origins)?;
        collector.row_ends.clear();
        job::advance_progress(if collector.projection.is_progress_suppressed { 0 } else { row_count })
    }

    fn append_batches(
        &self,
        batches: &mut [Batch],
        row_count: usize,
        row_ends: &[usize],
        origins: RowOrigins,
    ) -> Result<()> {
        let merged = &mut *ignore_poison(self.merged_columns.lock());
        let columns = merged.codes.iter_mut().zip(&mut merged.scalar_dictionaries);
        for ((batch, dictionary), (codes, scalar_dictionary)) in
            batches.iter_mut().zip(&self.dictionaries).zip(columns)
        {
            if batch.codes.contains(&NO_CODE) {
                ignore_poison(dictionary.write()).insert_missing_keys(batch);
            }
            // Over-allocate: reallocation copies the data, whereas untouched capacity uses no physical
            // memory.
            let cell_count =
                batch.key_indices.len().max(row_count * usize::from(!batch.scalar_arrays.is_empty()));
            if codes.capacity() - codes.len() < cell_count {
                codes.try_reserve(cell_count + (7 * codes.len()).min(1 << 26))?;
            }
            codes.extend(batch.key_indices.iter().map(|&key_index| batch.codes[key_index as usize]));
            for (scalar_type, array) in &batch.scalar_arrays {
                scalar_dictionary
                    .get_or_insert_with(|| (scalar_type.clone(), ScalarDictionary::default()))
                    .1
                    .encode_array(array, codes);
            }
            batch.clear();
        }
        if let Some(row_offsets) = &mut merged.row_offsets {
            let base_offset = row_offsets[row_offsets.len() - 1];
            row_offsets.try_reserve(row_ends.len())?;
            row_offsets.extend(row_ends.iter().map(|end| base_offset + end));
            check_limit("lines", row_offsets[row_offsets.len() - 1], MAX_LINES)?;
        }
        merged
            .origins
            .line_checkpoints
            .extend(origins.line_checkpoints.into_iter().map(|(row, line)| (merged.row_count + row, line)));
        merged
            .origins
            .files
            .extend(origins.files.into_iter().map(|(row, file)| (merged.row_count + row, file)));
        let malformed_rows =
            origins.malformed_rows.into_iter().map(|(row, message)| (merged.row_count + row, message));
        merged
            .origins
            .malformed_rows
            .extend(malformed_rows.take(super::MAX_MALFORMED_ROWS - merged.origins.malformed_rows.len()));
        merged.row_count += row_count;
        check_limit("lines", merged.row_count, MAX_LINES)
    }

    /// Appends the columns of another file.
    pub fn append_columns(&self, file_columns: Columns) -> Result<()> {
        let Lists { values, rows } = Arc::unwrap_or_clone(file_columns.item_lists.unwrap_or_default());
        let (codes, row_offsets) = rows.into_parts();
        let to_batch = |Column { values, codes }| {
            let mut batch = Batch::default();
            if let Some(scalars) = values.as_scalars() {
                let cells = codes.iter().map(|&code| scalars.values[code as usize]).collect();
                batch.scalar_arrays.push((scalars.scalar_type.clone(), cells));
            } else {
                // `values` has no duplicates, so each key index equals the value's code.
                values.iter().for_each(|value| _ = batch.add_text(value, values.text().as_bytes()));
                batch.key_indices = codes.into_vec();
            }
            batch
        };
        let mut batches = Vec::from_iter(
            file_columns
                .columns
                .into_iter()
                .chain([Column { values: values.into(), codes: codes.into() }])
                .map(to_batch),
        );
        self.look_up_codes(&mut batches);
        self.append_batches(&mut batches, file_columns.row_count, &row_offsets[1..], file_columns.origins)
    }

    pub fn finish(self) -> Columns {
        let MergedColumns { mut codes, scalar_dictionaries, row_offsets, row_count, origins } =
            ignore_poison(self.merged_columns.into_inner());
        let mut names = Vec::from_iter(
            self.dictionaries
                .into_iter()
                .map(|dictionary| ignore_poison(dictionary.into_inner()).into_names()),
        );
        let item_lists =
            names.pop().zip(codes.pop()).zip(row_offsets).map(|((values, codes), row_offsets)| {
                Lists { values, rows: CsrArray::from_parts(codes, row_offsets) }.into()
            });
        let values = names.into_iter().zip(scalar_dictionaries).map(|(names, scalar_dictionary)| {
            match scalar_dictionary {
                Some((scalar_type, dictionary)) => dictionary.into_scalars(scalar_type).into(),
                None => names.into(),
            }
        });
        let columns =
            values.zip(codes).map(|(values, codes)| Column { values, codes: codes.into() }).collect();
        Columns { row_count, columns, item_lists, origins }
    }
}

/// Runs `fill_collector` on `blocks` in parallel. The thread that completes the next block in input order
/// merges it.
pub fn gather_blocks<Block: Send>(
    projection: &Projection,
    blocks: impl Iterator<Item = Result<Block>> + Send,
    fill_collector: impl Fn(Block, &mut Collector) -> Result<()> + Sync,
) -> Result<Columns> {
    let merger = BlockMerger::new(projection.column_count(), projection.unpivot.is_some());
    let (reorder_buffer, collector_pool) = (Mutex::new((0, BTreeMap::new())), Mutex::new(Vec::new()));
    blocks.enumerate().par_bridge().try_for_each(|(block_index, block)| {
        let mut collector =
            ignore_poison(collector_pool.lock()).pop().unwrap_or_else(|| Collector::new(projection));
        let fill_result = block.and_then(|block| fill_collector(block, &mut collector));
        merger.look_up_codes(&mut collector.batches);
        let (next_block_index, pending_blocks) = &mut *ignore_poison(reorder_buffer.lock());
        pending_blocks.insert(block_index, fill_result.map(|()| collector));
        // An error does not advance `next_block_index`, so only the first error in the file is returned.
        while let Some(fill_result) = pending_blocks.remove(next_block_index) {
            let mut collector: Collector = fill_result?;
            merger.append_block(&mut collector)?;
            ignore_poison(collector_pool.lock()).push(collector);
            *next_block_index += 1;
        }
        Ok::<_, basketry::Error>(())
    })?;
    Ok(merger.finish())
}
