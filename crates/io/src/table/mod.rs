//! The typed table that is loaded once, and from which any number of views are built.

mod ambiguity;
mod description;
mod store;

use std::sync::{Arc, Mutex, PoisonError};

use basketry::Result;
use basketry::internal::job;
use serde::{Deserialize, Serialize};

pub use self::description::InputDescription;
use self::store::ColumnStore;
use crate::columns::Columns;
use crate::dataset::{Dataset, LoadReport, ViewInput};
use crate::formats::{FileStamp, InputFile};
use crate::inference::{
    FILE_COLUMN, InferenceOutcome, ReadPlan, Schema, SchemaInference, list_possible_headers,
};
use crate::lookup::{LookupTable, LookupTables};
use crate::{Input, ReadOptions, TextEncoding, ViewSpec};

/// All columns of a file up to this size are loaded at once. That is cheap, and a rewrite within the
/// resolution of its modification time could not be detected.
const MAX_EAGER_BYTES: u64 = 1 << 20;
/// Maximum number of columns that are loaded before an option needs them.
const MAX_PREFETCHED_COLUMNS: usize = 256;
/// Maximum number of cached side tables, besides those of the load itself.
const MAX_EXTRA_LOOKUPS: usize = 4;

/// Identifies the content of a side table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LookupKey {
    input: Input,
    encoding: Option<TextEncoding>,
    /// `None` for a table of the load itself, which is never read again.
    stamp: Option<FileStamp>,
}

/// The input's columns, with their inferred schema and the side tables. It can be shared between threads.
#[derive(Serialize, Deserialize)]
pub struct LoadedTable {
    files: Vec<InputFile>,
    /// The options of the load.
    options: ReadOptions,
    store: ColumnStore,
    schema: Arc<Schema>,
    lookups: LookupCache,
}

#[derive(Default, Serialize, Deserialize)]
struct LookupCache(Mutex<Vec<(LookupKey, Arc<LookupTable>)>>);

fn iter_lookup_inputs(options: &ReadOptions) -> impl Iterator<Item = Input> {
    options.join.iter().cloned().chain(options.catalog.iter().map(Input::from))
}

fn list_lookup_keys(options: &ReadOptions, load_options: &ReadOptions) -> Vec<LookupKey> {
    let create_key = |input: Input| {
        let is_loaded = iter_lookup_inputs(load_options).any(|loaded_input| loaded_input == input);
        let stamp = input.as_path().filter(|_| !is_loaded).and_then(FileStamp::read);
        LookupKey { input, encoding: if is_loaded { load_options.encoding } else { options.encoding }, stamp }
    };
    iter_lookup_inputs(options).map(create_key).collect()
}

impl LookupCache {
    fn get_or_read(&self, options: &ReadOptions, load_options: &ReadOptions) -> Result<LookupTables> {
        let lock_entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut tables, load_count) = (Vec::new(), iter_lookup_inputs(load_options).count());
        for (table_index, key) in list_lookup_keys(options, load_options).into_iter().enumerate() {
            if let Some((_, table)) = lock_entries().iter().find(|entry| entry.0 == key) {
                tables.push(table.clone());
                continue;
            }
            let header_hint = match table_index < options.join.len() {
                true => options.join_on.get(table_index).map(|key| &key.right),
                false => options.level.first(),
            };
            let table =
                Arc::new(LookupTable::read(&key.input, key.encoding, header_hint.map(String::as_str))?);
            let mut entries = lock_entries();
            entries.push((key, table.clone()));
            if entries.len() > load_count + MAX_EXTRA_LOOKUPS {
                entries.remove(load_count);
            }
            tables.push(table);
        }
        let catalog = tables.pop_if(|_| options.catalog.is_some());
        Ok(LookupTables { joined: tables, catalog })
    }
}

/// Removes from `spec` the columns that only `lookups` could have, since the schema describes the input alone.
fn restrict_to_input(spec: &ViewSpec, store: &ColumnStore, lookups: &LookupTables) -> ViewSpec {
    let mut input_spec = spec.clone();
    if lookups.iter().next().is_some() {
        let headers = list_possible_headers(&store.sample, &spec.options);
        let is_in_input = |selector: &str| {
            selector == FILE_COLUMN
                || headers.iter().any(|header| {
                    !header.find_columns_by_name(selector).is_empty()
                        || header.resolve_columns(&[selector.to_owned()]).is_ok()
                })
        };
        input_spec.options.retain_columns(is_in_input);
        input_spec.requirements.lhs_conditions.retain(|condition| is_in_input(&condition.column));
    }
    input_spec
}

/// Returns the columns to read along with those of `plan`: the confounders, the possible join keys and, if `is_reusable`, all
/// that would be expensive or unsafe to read on first use.
fn select_prefetched_columns(
    plan: &ReadPlan,
    store: &ColumnStore,
    lookups: &LookupTables,
    spec: &ViewSpec,
    is_reusable: bool,
) -> Vec<usize> {
    let (options, confounders) = (&spec.options, plan.infer_confounders(spec));
    let is_small = store
        .iter_files()
        .map(|file| file.stamp.as_ref().map(|stamp| stamp.size))
        .sum::<Option<u64>>()
        .is_some_and(|size| size <= MAX_EAGER_BYTES);
    let must_load_all = is_small || store.iter_files().any(InputFile::is_pipe);
    let is_prefetched = |&column_index: &usize| {
        let name = &plan.header.names[column_index];
        let is_join_key = options
            .join_on
            .iter()
            .any(|key| plan.header.resolve_column(&key.left).ok() == Some(column_index))
            || options.join_on.is_empty()
                && lookups.joined.iter().any(|table| !table.header.find_columns_by_name(name).is_empty());
        // A unique code, such as a line id, is costly to encode and is rarely used.
        let is_worthwhile = !store.sample.is_columnar && !plan.column_hints[column_index].is_unique_code;
        is_join_key
            || confounders.iter().flatten().any(|role| role.column_index == column_index)
            || is_reusable && (must_load_all || is_worthwhile)
    };
    plan.iter_unread_columns(&store.sample).filter(is_prefetched).take(MAX_PREFETCHED_COLUMNS).collect()
}

/// Infers schemas and selects the columns of views.
struct Loader<'a> {
    store: &'a ColumnStore,
    lookups: &'a LookupTables,
    has_multiple_inputs: bool,
}

impl Loader<'_> {
    /// Returns `None` if `read_columns` does.
    fn rank_schemas(
        &self,
        spec: &ViewSpec,
        read_columns: impl FnOnce(&mut ReadPlan) -> Result<Option<Columns>>,
    ) -> Result<Option<InferenceOutcome>> {
        let (store, spec) = (self.store, &restrict_to_input(spec, self.store, self.lookups));
        let add_file_context = |error: basketry::Error| error.with_context(store.name());
        let inference =
            SchemaInference::new(&store.sample, spec, self.has_multiple_inputs).map_err(add_file_context)?;
        let mut plan = inference.build_plan().map_err(add_file_context)?;
        let Some(columns) = read_columns(&mut plan)? else { return Ok(None) };
        inference.validate_plan(&plan, &columns).map(Some).map_err(add_file_context)
    }

    fn rank_loaded_schemas(&self, spec: &ViewSpec) -> Result<InferenceOutcome> {
        let outcome = self.rank_schemas(spec, |plan| self.store.read_columns(plan, None).map(Some))?;
        Ok(outcome.expect("read_columns always returns the columns"))
    }

    /// Returns the selected schema, or else previews the alternatives with the code that builds any view.
    fn select_schema(&self, outcome: InferenceOutcome, spec: &ViewSpec) -> Result<Arc<Schema>> {
        let (alternatives, is_plausible) = match outcome {
            InferenceOutcome::Selected(schema) => return Ok(schema.into()),
            InferenceOutcome::Undecided { alternatives, is_plausible } => (alternatives, is_plausible),
        };
        let input_spec = restrict_to_input(spec, self.store, self.lookups);
        let load_alternative = |options: &ReadOptions| {
            let selecting_spec =
                ViewSpec { options: options.clone(), requirements: spec.requirements.clone() };
            let InferenceOutcome::Selected(schema) = self.rank_loaded_schemas(&selecting_spec)? else {
                return Err(basketry::Error::data("the options do not select one schema"));
            };
            let schema = Arc::new(schema.with_spec(&input_spec));
            let frequency = options.frequency.clone().or(spec.options.frequency.clone());
            let spec =
                ViewSpec { options: ReadOptions { frequency, ..spec.options.clone() }, ..selecting_spec };
            Ok((
                schema.clone(),
                self.select_input(schema, &spec).and_then(|input| input.build_dataset(&spec)),
            ))
        };
        ambiguity::resolve_ambiguity(
            alternatives,
            is_plausible,
            &input_spec.options,
            self.store,
            load_alternative,
        )
    }

    fn select_input(&self, schema: Arc<Schema>, spec: &ViewSpec) -> Result<ViewInput> {
        let (options, store) = (&spec.options, self.store);
        let (lookups, external_columns) = self.lookups.resolve_joins(&schema, &options.join_on)?;
        let add_file_context = |error: basketry::Error| error.with_context(store.name());
        let plan =
            ReadPlan::new(&schema, &external_columns, spec).map_err(add_file_context)?.with_confounders(spec);
        plan.check_preconditions(&store.sample, options).map_err(add_file_context)?;
        let columns = store.read_columns(&plan, None)?;
        plan.check_weight_ambiguity(&columns, spec).map_err(add_file_context)?;
        let load_report = LoadReport {
            source: store.format_source(),
            paths: [store.list_paths(), lookups.paths.clone()].concat(),
            notes: store.sample.notes.iter().cloned().chain(ColumnStore::describe_sheets(options)).collect(),
            options: plan.options.clone(),
            has_integer_ids: plan.has_integer_ids,
            ..LoadReport::default()
        };
        Ok(ViewInput { schema, plan, columns, lookups, load_report })
    }
}

fn has_multiple_inputs(files: &[InputFile], options: &ReadOptions) -> bool {
    let is_second_input = |(file_index, file): (usize, &InputFile)| {
        file.input_index > 0 || file_index > 0 && file.name == files[0].name
    };
    options.sheet.len() > 1 || files.iter().enumerate().any(is_second_input)
}

impl LoadedTable {
    /// Reads one or more inputs as one table, for any number of views.
    pub fn load(inputs: impl IntoIterator<Item = impl Into<Input>>, spec: &ViewSpec) -> Result<Self> {
        let files = InputFile::list_files(inputs.into_iter().map(Into::into).collect())?;
        Self::load_files(files, spec, true)
    }

    fn load_files(files: Vec<InputFile>, spec: &ViewSpec, is_reusable: bool) -> Result<Self> {
        let (options, lookup_cache) = (&spec.options, LookupCache::default());
        options.validate()?;
        job::begin_phase("reading", 0);
        let (mut store, mut first_input) = ColumnStore::open(&files, options)?;
        let lookups = lookup_cache.get_or_read(options, options)?;
        let schema = loop {
            let read_columns = |plan: &mut ReadPlan| {
                plan.projection.prefetched_columns =
                    select_prefetched_columns(plan, &store, &lookups, spec, is_reusable);
                let first_columns = first_input.read(&plan.build_file_projection())?;
                if first_input.widen_schema()? {
                    return Ok(None);
                }
                store.read_columns(plan, Some(first_columns)).map(Some)
            };
            let loader = Loader {
                store: &store,
                lookups: &lookups,
                has_multiple_inputs: has_multiple_inputs(&files, options),
            };
            match loader.rank_schemas(spec, read_columns)? {
                Some(outcome) => break loader.select_schema(outcome, spec)?,
                // The read found columns that the sample lacks.
                None => store.sample = first_input.sample.clone().into(),
            }
        };
        Ok(Self { files, options: options.clone(), store, schema, lookups: lookup_cache })
    }

    /// Identifies the current content of the side tables of `options`, as part of the key of a cached view.
    pub fn list_lookup_keys(&self, options: &ReadOptions) -> Vec<LookupKey> {
        list_lookup_keys(options, &self.options)
    }

    /// Uses the schema of the load, or infers another from the loaded columns if `spec` invalidates it.
    fn select_input(&self, spec: &ViewSpec) -> Result<ViewInput> {
        let (options, store) = (&spec.options, &self.store);
        options.validate()?;
        let lookups = &self.lookups.get_or_read(options, &self.options)?;
        let loader =
            Loader { store, lookups, has_multiple_inputs: has_multiple_inputs(&self.files, options) };
        let schema = match self.schema.is_valid_for(&restrict_to_input(spec, store, lookups)) {
            true => self.schema.clone(),
            false => loader.select_schema(loader.rank_loaded_schemas(spec)?, spec)?,
        };
        loader.select_input(schema, spec)
    }

    /// Whether `options` decode the bytes as the load did.
    pub fn has_same_decoding(&self, options: &ReadOptions) -> bool {
        (options.delimiter, &options.sheet, options.encoding)
            == (self.options.delimiter, &self.options.sheet, self.options.encoding)
    }

    /// Describes the columns and their roles under `spec`, which must have the decoding of the load.
    pub fn describe_input(&self, spec: &ViewSpec) -> Result<InputDescription> {
        Ok(self.select_input(spec)?.describe_input())
    }

    /// Builds the baskets that `spec` describes, from the data that the load saw.
    pub fn build_view(&self, spec: &ViewSpec) -> Result<Dataset> {
        if self.has_same_decoding(&spec.options) {
            return self.select_input(spec)?.build_dataset(spec);
        }
        // These options change how the bytes are decoded, so no loaded column applies.
        let check_files = || self.files.iter().try_for_each(InputFile::check_unchanged);
        check_files()?;
        let dataset = read_files(self.files.clone(), spec);
        check_files().and(dataset)
    }
}

fn read_files(files: Vec<InputFile>, spec: &ViewSpec) -> Result<Dataset> {
    // The table is dropped first, so that its columns are modified in place and freed early.
    let input = LoadedTable::load_files(files, spec, false)?.select_input(spec)?;
    input.build_dataset(spec)
}

/// Reads one or more inputs as one set of baskets, loading only the columns that `spec` needs.
pub fn read(inputs: impl IntoIterator<Item = impl Into<Input>>, spec: &ViewSpec) -> Result<Dataset> {
    read_files(InputFile::list_files(inputs.into_iter().map(Into::into).collect())?, spec)
}
