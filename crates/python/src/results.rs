//! Bindings for the results and saved rules of `basketry-analysis`.

use std::path::PathBuf;
use std::sync::Arc;

use basketry::Result;
use basketry_analysis::frontend::{AnyResult, OptionSyntax, Preview};
use basketry_analysis::{Format, SavedRules, TabularResult};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::frames::{export_stream, to_input};
use crate::pickle::{ReduceValue, build_reduce_value, deserialize_state};
use crate::run::run_job;

type AnyOutcome = basketry_analysis::Outcome<AnyResult>;

#[pyclass(frozen, module = "basketry._native")]
pub struct Outcome {
    pub outcome: Arc<AnyOutcome>,
    pub thread_count: Option<usize>,
}

impl Outcome {
    fn run_query<T: Send + 'static>(
        &self,
        py: Python,
        query: impl FnOnce(&AnyOutcome) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let outcome = self.outcome.clone();
        run_job(py, self.thread_count, move || query(&outcome))
    }

    fn derive_outcome(
        &self,
        py: Python,
        query: impl FnOnce(&AnyOutcome) -> Result<AnyOutcome> + Send + 'static,
    ) -> PyResult<Self> {
        Ok(Self { outcome: self.run_query(py, query)?.into(), thread_count: self.thread_count })
    }
}

#[pymethods]
impl Outcome {
    fn __len__(&self) -> usize {
        self.outcome.row_count()
    }

    fn render_summary(&self) -> Vec<String> {
        self.outcome.metadata().render_summary(OptionSyntax::Keywords)
    }

    fn details_json(&self) -> String {
        self.outcome.metadata_to_json().to_string()
    }

    fn to_preview(&self, py: Python, row_count: usize) -> PyResult<(Vec<Vec<String>>, Vec<bool>)> {
        self.run_query(py, move |outcome| Ok(outcome.to_preview(row_count)))
            .map(|Preview { rows, is_numeric, .. }| (rows, is_numeric))
    }

    fn write(&self, py: Python, paths: Vec<PathBuf>) -> PyResult<()> {
        self.run_query(py, move |outcome| outcome.write(&paths))
    }

    fn render_report(&self, py: Python) -> PyResult<String> {
        self.run_query(py, |outcome| {
            let mut bytes = Vec::new();
            outcome.write_to(Format::Html, &mut bytes).map(|()| String::from_utf8_lossy(&bytes).into_owned())
        })
    }

    fn to_arrow_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        export_stream(py, self.run_query(py, |outcome| outcome.to_table().to_arrow())?)
    }

    fn to_saved_rules(&self, py: Python) -> PyResult<LoadedRules> {
        self.run_query(py, |outcome| outcome.to_saved().map(LoadedRules))
    }

    fn sort_by(&self, py: Python, column: String, descending: bool) -> PyResult<Self> {
        self.derive_outcome(py, move |outcome| outcome.sort_by(&column, descending))
    }

    fn page(&self, py: Python, offset: usize, limit: usize) -> PyResult<Self> {
        self.derive_outcome(py, move |outcome| Ok(outcome.page(offset, limit)))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<ReduceValue<'py>> {
        build_reduce_value(py.get_type::<Self>(), &(&self.outcome, self.thread_count))
    }

    #[staticmethod]
    fn restore(state: &[u8]) -> PyResult<Self> {
        deserialize_state(state).map(|(outcome, thread_count)| Self { outcome, thread_count })
    }
}

#[pyclass(frozen, module = "basketry._native")]
pub struct LoadedRules(pub SavedRules);

#[pymethods]
impl LoadedRules {
    #[new]
    fn new(py: Python, source: Bound<PyAny>) -> PyResult<Self> {
        let input = to_input(source)?;
        run_job(py, None, || SavedRules::read(input)).map(Self)
    }

    fn to_outcome(&self) -> Outcome {
        Outcome { outcome: Arc::new(self.0.clone().into_outcome().into()), thread_count: None }
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<ReduceValue<'py>> {
        build_reduce_value(py.get_type::<Self>(), &self.0)
    }

    #[staticmethod]
    fn restore(state: &[u8]) -> PyResult<Self> {
        deserialize_state(state).map(Self)
    }
}
