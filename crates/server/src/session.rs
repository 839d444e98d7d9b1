//! The state that all tabs share: the files, and caches of loaded data and of results. No request changes another's answer.

use std::sync::{Arc, Mutex, PoisonError};

use basketry::options::Options;
use basketry::{Error, Result};
use basketry_analysis::frontend::{AnyResult, DataSource, Inputs, LruCache, Request, Response};
use basketry_analysis::{Analysis, Input, Outcome, ReadOptions};
use serde_json::{Value, json};

use crate::files::{FileRegistry, MAX_UPLOAD_BYTES};
use crate::query::{Query, QueryMessage};

const MAX_DATASETS: usize = 3;
const MAX_RESULTS: usize = 12;

macro_rules! include_examples {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!("../../../examples/", $name)) as &[u8])),*] };
}
const EXAMPLE_FILES: [(&str, &[u8]); 6] =
    include_examples!("grocer.csv", "households.csv", "shop.csv", "products.csv", "staff.csv", "sales.csv");

/// The data that the app shows when it opens.
pub enum InitialData {
    /// Files, possibly none, and the options to read them with.
    Files(Vec<std::path::PathBuf>, Box<ReadOptions>),
    /// A data set that is already loaded, with the paths of its files if it has any.
    Loaded(Analysis, Vec<std::path::PathBuf>),
}

/// A data set is loaded under its lock, so that concurrent queries wait for one load.
type DatasetSlot = Arc<Mutex<Option<Analysis>>>;

pub struct Session {
    pub files: FileRegistry,
    pub thread_count: Option<usize>,
    /// The page's state at launch, and the ids of the example files.
    launch_state: Value,
    /// The launch data is never evicted, since a pipe or a frame cannot be read again.
    launch_dataset: (Vec<String>, DatasetSlot),
    datasets: LruCache<Vec<String>, DatasetSlot, MAX_DATASETS>,
    results: LruCache<QueryMessage, Outcome<AnyResult>, MAX_RESULTS>,
}

impl Session {
    pub fn new(data: InitialData, thread_count: Option<usize>) -> Result<Self> {
        let files = FileRegistry::new()?;
        let add_input = |input: Input| {
            let name = input.as_path().map_or("frame".into(), |path| path.to_string_lossy().into_owned());
            files.add_input(name, input)
        };
        let (paths, options, analysis) = match data {
            InitialData::Files(paths, options) => (paths, *options, None),
            InitialData::Loaded(analysis, paths) => (paths, analysis.options().clone(), Some(analysis)),
        };
        for path in paths.iter().filter(|path| analysis.is_none() && path.as_os_str() != "-") {
            path.metadata().map_err(|error| Error::from(error).with_context(path.display()))?;
        }
        let mut file_ids = Vec::from_iter(paths.into_iter().map(|path| add_input(path.into())));
        if analysis.is_some() && file_ids.is_empty() {
            // No file has an empty path, so this id can only refer to the loaded data.
            file_ids.push(files.add_input("frame".to_owned(), "".into()));
        }
        let mut parameters = Vec::from_iter(file_ids.iter().map(|id| ("file", id.clone())));
        parameters.extend(options.join.iter().map(|input| ("join", add_input(input.clone()))));
        parameters.extend(options.catalog.iter().map(|path| ("catalog", add_input(path.into()))));
        for (option, args) in
            (ReadOptions { join: Vec::new(), catalog: None, ..options }).list_explicit_options()
        {
            parameters.extend(args.is_empty().then(|| (option.name, "true".to_owned())));
            parameters.extend(args.iter().map(|arg| (option.name, arg.to_string_lossy().into_owned())));
        }
        let examples = EXAMPLE_FILES
            .iter()
            .map(|&(name, content)| Ok((name.to_owned(), files.add_example(name, content)?.into())));
        let examples = examples.collect::<Result<serde_json::Map<_, _>>>()?;
        Ok(Self {
            files,
            thread_count,
            launch_state: json!({ "parameters": parameters, "examples": examples, "max_upload_bytes": MAX_UPLOAD_BYTES }),
            launch_dataset: (file_ids, Arc::new(Mutex::new(analysis))),
            datasets: LruCache::default(),
            results: LruCache::default(),
        })
    }

    pub fn describe_launch(&self) -> Value {
        let mut state = self.launch_state.clone();
        state["file_names"] = self.files.list_names().into();
        state
    }

    /// Returns the loaded files of `query`. It loads them again only if `request` decodes them differently.
    pub fn load_dataset(&self, query: &Query, request: &Request) -> Result<Analysis> {
        let (file_ids, options) = (query.message.file_ids().to_vec(), &request.options.read_options);
        let slot = match &self.launch_dataset {
            (launch_ids, slot) if *launch_ids == file_ids => slot.clone(),
            _ => self.datasets.get_or_insert(&file_ids, DatasetSlot::default()),
        };
        let mut dataset = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(analysis) = dataset.as_ref().filter(|analysis| analysis.has_same_decoding(options)) {
            return Ok(analysis.clone());
        }
        let (conditions, by, level) = Default::default();
        let load_options = ReadOptions { conditions, by, level, ..options.clone() };
        let analysis =
            basketry_analysis::read(query.files.iter().map(|file| file.input.clone()), &load_options)?;
        Ok(dataset.insert(analysis).clone())
    }

    pub fn execute_query(&self, query: &Query) -> Result<Response> {
        let request = query.build_request()?;
        let saved_rules =
            query.saved.as_deref().map(|saved| self.get_or_compute_result(saved)?.to_saved()).transpose()?;
        let analysis = self.load_dataset(query, &request)?;
        let source = Some(DataSource::Loaded(&analysis));
        let (data, history) = if query.is_history_query() { (None, source) } else { (source, None) };
        request.execute(Inputs { data, saved_rules, history })
    }

    pub fn get_or_compute_result(&self, query: &Query) -> Result<Outcome<AnyResult>> {
        self.results.get_or_build(&query.message, || match self.execute_query(query)? {
            Response::Table(outcome) => Ok(outcome),
            _ => Err(Error::usage("this command has no table")),
        })
    }
}
