//! Reads the columns of the input files on demand, and keeps them so that no view parses them again.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use basketry::internal::pluralize;
use basketry::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::columns::{Column, Columns, Lists, Projection, RowOrigins, Sample};
use crate::formats::{InputFile, OpenInput, OpenOptions};
use crate::inference::ReadPlan;
use crate::{Diagnostic, ReadOptions, diagnostic};

/// The columns that have been read under one header.
#[derive(Serialize, Deserialize)]
struct ColumnCache {
    /// The projection of the first read. Its `unpivot` describes `item_lists`.
    projection: Projection,
    row_count: usize,
    columns: BTreeMap<usize, Column>,
    item_lists: Option<Arc<Lists>>,
    origins: RowOrigins,
}

/// One file, or one sheet of it, with its 1-based number in the `(file)` column.
#[derive(Serialize, Deserialize)]
struct Part {
    file: InputFile,
    options: OpenOptions,
    number: usize,
}

#[derive(Serialize, Deserialize)]
pub struct ColumnStore {
    parts: Vec<Part>,
    /// The options of the load, by which the header of each further part is found.
    header_options: ReadOptions,
    /// The sample of the first part.
    pub sample: Arc<Sample>,
    /// Never locked while reading: a rayon task that waits for it could block the task that holds it.
    cache: Mutex<Option<ColumnCache>>,
}

impl ColumnStore {
    /// Opens the first of `files`, which the first call of `read_columns` continues to read.
    pub fn open(files: &[InputFile], options: &ReadOptions) -> Result<(Self, OpenInput)> {
        let sheets = if options.sheet.is_empty() {
            vec![None]
        } else {
            options.sheet.iter().cloned().map(Some).collect()
        };
        let create_part = |file: &InputFile, sheet: &Option<String>| Part {
            file: file.clone(),
            options: OpenOptions {
                delimiter: options.delimiter,
                sheet: sheet.clone(),
                encoding: options.encoding,
            },
            number: file.input_index * sheets.len()
                + sheets.iter().take_while(|other_sheet| *other_sheet != sheet).count()
                + 1,
        };
        let parts = Vec::from_iter(
            files.iter().flat_map(|file| sheets.iter().map(move |sheet| create_part(file, sheet))),
        );
        let first_part = parts.first().ok_or_else(|| Error::usage("there is no input to read"))?;
        let first_input = first_part.file.open(&first_part.options)?;
        Ok((
            Self {
                parts,
                header_options: options.clone(),
                sample: first_input.sample.clone().into(),
                cache: Mutex::default(),
            },
            first_input,
        ))
    }

    /// The name of the first file, which prefixes the errors of schema inference.
    pub fn name(&self) -> &str {
        &self.parts[0].file.name
    }

    pub fn iter_files(&self) -> impl Iterator<Item = &InputFile> {
        self.parts
            .chunk_by(|a, b| a.options != b.options && a.file.name == b.file.name)
            .map(|parts| &parts[0].file)
    }

    pub fn list_paths(&self) -> Vec<PathBuf> {
        self.iter_files().filter_map(InputFile::path).collect()
    }

    /// Formats the file names, without directories.
    pub fn format_source(&self) -> String {
        match &Vec::from_iter(self.iter_files().map(InputFile::short_name))[..] {
            [first_name, other_names @ ..] if other_names.len() > 2 => {
                format!("{first_name} and {}", pluralize(other_names.len(), "other file"))
            }
            names => names.join(", "),
        }
    }

    pub fn describe_sheets(options: &ReadOptions) -> Option<Diagnostic> {
        let sheets = options.sheet.clone();
        (sheets.len() > 1)
            .then(|| diagnostic!("sheets_concatenated", "Read the sheets {sheets:?} as one table", sheets))
    }

    fn lock_cache(&self) -> MutexGuard<'_, Option<ColumnCache>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads `projection` from every part, but for `first_columns` if those are given. Also returns the
    /// columns that some part lacks.
    fn read_parts(
        &self,
        plan: &ReadPlan,
        projection: &Projection,
        mut first_columns: Option<Columns>,
    ) -> Result<(Columns, Vec<usize>)> {
        let (mut tables, mut absent_columns) = (Vec::new(), Vec::new());
        for (part_index, Part { file, options, number }) in self.parts.iter().enumerate() {
            let mut read_part = || {
                let mut input = file.open(options)?;
                loop {
                    let part_projection = match part_index {
                        0 => projection.clone(),
                        _ => plan
                            .build_sibling_projection(projection, &input.sample, &self.header_options)
                            .map_err(|error| error.with_context(&file.name))?,
                    };
                    let table = input.read(&part_projection)?;
                    if !input.widen_schema()? {
                        let columns = projection.iter_columns().zip(part_projection.iter_columns());
                        absent_columns.extend(
                            columns.filter(|pair| pair.1 == Projection::ABSENT_COLUMN).map(|pair| pair.0),
                        );
                        return Ok::<_, Error>(table);
                    }
                }
            };
            let mut table = first_columns.take().map_or_else(&mut read_part, Ok)?;
            table.columns.extend(
                plan.header.file_column.map(|_| Column::from_constant(&number.to_string(), table.row_count)),
            );
            tables.push(table);
        }
        Ok((Columns::concatenate(tables)?, absent_columns))
    }

    /// Returns the input columns of `plan`, reading those that are not cached. On the first call,
    /// `first_columns` has those of the first part.
    pub fn read_columns(&self, plan: &ReadPlan, first_columns: Option<Columns>) -> Result<Columns> {
        let mut projection = plan.build_file_projection();
        let has_same_rows = |cache: &ColumnCache| {
            let get_row_spec =
                |projection: &Projection| (projection.first_line, projection.should_keep_blank_rows);
            get_row_spec(&cache.projection) == get_row_spec(&plan.projection)
                && cache.projection.column_names == plan.projection.column_names
        };
        let (mut table, mut columns, mut is_complete) = (Columns::default(), BTreeMap::new(), false);
        if let Some(cache) = self.lock_cache().as_ref().filter(|cache| has_same_rows(cache)) {
            (table.row_count, table.origins, columns) =
                (cache.row_count, cache.origins.clone(), cache.columns.clone());
            table.item_lists = projection
                .unpivot
                .take_if(|unpivot| cache.projection.unpivot.as_ref() == Some(unpivot))
                .and_then(|_| cache.item_lists.clone());
            projection.columns.retain(|column_index| !columns.contains_key(column_index));
            is_complete = projection.columns.is_empty() && projection.unpivot.is_none();
        }
        if !is_complete {
            let is_reread = first_columns.is_none();
            let check_files =
                || self.parts.iter().filter(|_| is_reread).try_for_each(|part| part.file.check_unchanged());
            check_files()?;
            let result = self.read_parts(plan, &projection, first_columns);
            check_files()?;
            let (new_table, absent_columns) = result?;
            let column_indices = projection.iter_columns().chain(plan.header.file_column);
            // A blank placeholder is kept only for this plan, so that an option that needs the column fails.
            let is_usable = |(column_index, _): &(usize, Column)| {
                !absent_columns.contains(column_index) || projection.columns.contains(column_index)
            };
            columns.extend(column_indices.zip(new_table.columns).filter(is_usable));
            table = Columns {
                columns: Vec::new(),
                item_lists: new_table.item_lists.or(table.item_lists),
                ..new_table
            };
            let cacheable_columns = columns
                .iter()
                .filter(|entry| !absent_columns.contains(entry.0) || plan.roles.is_inferred(*entry.0));
            let cacheable_columns =
                cacheable_columns.map(|(&column_index, column)| (column_index, column.clone()));
            match &mut *self.lock_cache() {
                // Columns with more malformed rows are not cached, so that each use of them reports those.
                Some(cache)
                    if has_same_rows(cache)
                        && cache.origins.malformed_rows.len() >= table.origins.malformed_rows.len() =>
                {
                    cache.columns.extend(cacheable_columns)
                }
                Some(_) => {}
                cache => {
                    *cache = Some(ColumnCache {
                        projection: projection.clone(),
                        row_count: table.row_count,
                        columns: cacheable_columns.collect(),
                        item_lists: table.item_lists.clone(),
                        origins: table.origins.clone(),
                    })
                }
            }
        }
        table.columns = plan
            .projection
            .columns
            .iter()
            .map(|column_index| columns.remove(column_index).unwrap_or_default())
            .collect();
        Ok(table)
    }
}
