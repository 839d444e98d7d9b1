//! Bindings for the datasets and commands of `basketry-analysis`.

use std::path::PathBuf;

use basketry::options::Command;
use basketry_analysis::frontend::{DataSource, Inputs, OptionSyntax, Request, Response, RunOptions};
use basketry_analysis::{Analysis, ReadOptions};
use basketry_server::{App, AppOptions, InitialData};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::frames::to_input;
use crate::options::Keywords;
use crate::pickle::{ReduceValue, build_reduce_value, deserialize_state};
use crate::results::{LoadedRules, Outcome};
use crate::run::{run_job, to_exception};

#[pyclass(frozen, module = "basketry._native")]
pub struct Dataset {
    analysis: Analysis,
    thread_count: Option<usize>,
}

#[pyclass(module = "basketry._native")]
pub struct RunningApp {
    #[pyo3(get)]
    url: String,
    app: Option<App>,
}

#[pymethods]
impl RunningApp {
    /// Returns whether a browser was started.
    fn open_browser(&self) -> bool {
        self.app.as_ref().is_some_and(|app| app.open_browser().is_ok())
    }

    fn stop(&mut self, py: Python) {
        let app = self.app.take();
        // A query that is ending may need the GIL to release a frame.
        py.detach(|| drop(app));
    }
}

fn build_request(command: Command, keywords: Keywords, inherited_options: &ReadOptions) -> PyResult<Request> {
    let mut request = Request::new(command, &keywords.arguments, inherited_options).map_err(to_exception)?;
    if let Some(tables) = keywords.tables {
        request.options.read_options.join = tables;
    }
    Ok(request)
}

#[pymethods]
impl Dataset {
    #[new]
    fn new(py: Python, sources: Vec<Bound<PyAny>>, keywords: Keywords) -> PyResult<Self> {
        keywords.check_read_options()?;
        let inputs = sources.into_iter().map(to_input).collect::<PyResult<Vec<_>>>()?;
        let (mut options, thread_count) =
            (keywords.to_options::<ReadOptions>()?, keywords.to_options::<RunOptions>()?.threads);
        options.join = keywords.tables.unwrap_or_default();
        let analysis = run_job(py, thread_count, move || basketry_analysis::read(inputs, &options))?;
        Ok(Self { analysis, thread_count })
    }

    /// Starts the app on this data set, whose files are `paths`.
    fn start_app(
        &self,
        paths: Vec<PathBuf>,
        host: Option<String>,
        port: Option<u16>,
    ) -> PyResult<RunningApp> {
        let options = AppOptions { host, port, thread_count: self.thread_count };
        let app =
            App::start(InitialData::Loaded(self.analysis.clone(), paths), &options).map_err(to_exception)?;
        Ok(RunningApp { url: app.url().to_owned(), app: Some(app) })
    }

    fn __len__(&self) -> usize {
        self.analysis.baskets().total() as usize
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<ReduceValue<'py>> {
        build_reduce_value(py.get_type::<Self>(), &(&self.analysis, self.thread_count))
    }

    #[staticmethod]
    fn restore(state: &[u8]) -> PyResult<Self> {
        deserialize_state(state).map(|(analysis, thread_count)| Self { analysis, thread_count })
    }
}

/// Runs `command`. Returns an `Outcome`, a count, or for `inspect` the summary text and its details as JSON.
#[pyfunction]
pub fn execute_command<'py>(
    py: Python<'py>,
    command: &str,
    mut keywords: Keywords,
    dataset: Option<&Dataset>,
    saved_rules: Option<&LoadedRules>,
    history: Option<&Dataset>,
) -> PyResult<Bound<'py, PyAny>> {
    // Loaded inputs count as values of the options that name their files.
    let loaded_options =
        [("rules", saved_rules.is_some()), ("from", history.is_some())].into_iter().filter(|entry| entry.1);
    keywords.arguments.extend(loaded_options.map(|(name, _)| (name, vec!["(loaded)".into()])));
    let main_dataset = dataset.or(history);
    let inherited_options =
        main_dataset.map(|dataset| dataset.analysis.options().clone()).unwrap_or_default();
    let request = build_request(command.parse().map_err(to_exception)?, keywords, &inherited_options)?;
    // Without a dataset the input is a single basket, so one thread is enough.
    let thread_count =
        main_dataset.map_or(Some(1), |dataset| request.options.run.threads.or(dataset.thread_count));
    let is_own_history =
        main_dataset.zip(history).is_some_and(|(dataset, history)| std::ptr::eq(dataset, history));
    let [analysis, history] =
        [dataset, history].map(|dataset| dataset.map(|dataset| dataset.analysis.clone()));
    let saved_rules = saved_rules.map(|saved_rules| saved_rules.0.clone());
    let response = run_job(py, thread_count, move || {
        let history =
            history.as_ref().map(if is_own_history { DataSource::Loaded } else { DataSource::Fixed });
        request.execute(Inputs { data: analysis.as_ref().map(DataSource::Loaded), saved_rules, history })
    })?;
    match response {
        Response::Table(outcome) => Outcome { outcome: outcome.into(), thread_count }.into_bound_py_any(py),
        Response::Count(count, _) => count.into_bound_py_any(py),
        Response::Inspection(ref metadata) => {
            (metadata.render_summary(OptionSyntax::Keywords).join("\n"), response.to_json().to_string())
                .into_bound_py_any(py)
        }
    }
}
