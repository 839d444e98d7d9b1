//! Runs a task on a worker thread with the GIL released, and cancels it on Ctrl-C.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use basketry::{Error, ErrorKind, InstructionSet, Job, Result};
use basketry_analysis::frontend::{OptionSyntax, disambiguation_to_keywords, render_error};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Time allowed for a cancelled task to remove its files. A sort that takes longer finishes in the
/// background.
const CLEANUP_TIMEOUT: Duration = Duration::from_millis(500);

pyo3::import_exception!(basketry._errors, AmbiguousReading);

/// Converts `error`. If a Python exception caused it, that becomes its `__cause__`.
pub fn to_exception(error: Error) -> PyErr {
    let exception = create_exception(&error);
    if let Some(cause) = std::error::Error::source(&error).and_then(|source| source.downcast_ref::<PyErr>()) {
        Python::attach(|py| exception.set_cause(py, Some(cause.clone_ref(py))));
    }
    exception
}

fn create_exception(error: &Error) -> PyErr {
    let message = render_error(error, OptionSyntax::Keywords).join("\n  ");
    if !error.disambiguations().is_empty() {
        let candidates =
            serde_json::Value::from_iter(error.disambiguations().iter().map(disambiguation_to_keywords));
        return AmbiguousReading::new_err((message, candidates.to_string()));
    }
    match error.kind() {
        ErrorKind::Usage | ErrorKind::Data | ErrorKind::Limit => PyValueError::new_err(message),
        ErrorKind::Memory => PyMemoryError::new_err(message),
        ErrorKind::Io(kind) => std::io::Error::new(kind, message).into(),
        ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(message),
    }
}

pub fn run_job<T: Send + 'static>(
    py: Python,
    thread_count: Option<usize>,
    task: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let job = InstructionSet::from_env()
        .and_then(|instruction_set| Job::new(thread_count, instruction_set))
        .map_err(to_exception)?;
    let ((sender, receiver), worker_job) = (channel(), job.clone());
    std::thread::Builder::new().spawn(move || sender.send(worker_job.run(task)).is_ok())?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(SIGNAL_POLL_INTERVAL) {
                Ok(result) => return result.map_err(to_exception),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(PyRuntimeError::new_err("basketry failed with an internal error"));
                }
                Err(RecvTimeoutError::Timeout) => {
                    Python::attach(|py| py.check_signals()).inspect_err(|_| {
                        job.cancel();
                        let _ = receiver.recv_timeout(CLEANUP_TIMEOUT);
                    })?
                }
            }
        }
    })
}
