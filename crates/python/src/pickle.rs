//! Pickle support for datasets and results. The format is valid only for the same version of basketry.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};
use serde::Serialize;
use serde::de::DeserializeOwned;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The return value of `__reduce__`: a callable and its arguments.
pub type ReduceValue<'py> = (Bound<'py, PyAny>, (Bound<'py, PyBytes>,));

/// Serializes `state`. Unpickling passes the bytes to the static method `restore` of `class`.
pub fn build_reduce_value<'py>(
    class: Bound<'py, PyType>,
    state: &impl Serialize,
) -> PyResult<ReduceValue<'py>> {
    let bytes =
        postcard::to_vec(&(VERSION, state)).map_err(|error| PyValueError::new_err(error.to_string()))?;
    Ok((class.getattr("restore")?, (PyBytes::new(class.py(), &bytes),)))
}

pub fn deserialize_state<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    let state = postcard::take_from_bytes::<&str>(bytes).ok().filter(|(version, _)| *version == VERSION);
    state.and_then(|(_, state)| postcard::from_bytes(state).ok()).ok_or_else(|| {
        PyValueError::new_err(
            "cannot unpickle an object from another version of basketry. To store rules across versions, write them to a file",
        )
    })
}
