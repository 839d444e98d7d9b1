//! Table import and export through the Arrow PyCapsule interface, and numeric arrays as bytes.

use std::ffi::CStr;
use std::path::PathBuf;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator};
use basketry::{Error, Result};
use basketry_io::{Batches, Frame, Input};
use bytemuck::Pod;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyCapsule, PyString};

const STREAM_CAPSULE_NAME: &CStr = c"arrow_array_stream";

/// Converts `source`, which is a path or a `basketry._frames.Frame`.
pub fn to_input(source: Bound<PyAny>) -> PyResult<Input> {
    Ok(if source.is_instance_of::<PyString>() {
        Input::Path(source.extract::<PathBuf>()?)
    } else {
        Input::from_frame(PythonFrame(source.unbind()))
    })
}

struct PythonFrame(Py<PyAny>);

impl PythonFrame {
    fn read_batches(&self, row_count: Option<usize>, column_indices: Option<&[usize]>) -> Result<Batches> {
        Python::attach(|py| {
            import_stream(&self.0.bind(py).call_method1("read_batches", (row_count, column_indices))?)
        })
        .map_err(|error| Error::data(error.to_string()).with_source(error))
    }
}

impl Frame for PythonFrame {
    fn read_head(&self, row_count: usize) -> Result<Batches> {
        self.read_batches(Some(row_count), None)
    }

    fn select_columns(&self, column_indices: &[usize]) -> Result<Batches> {
        self.read_batches(None, Some(column_indices))
    }
}

#[expect(unsafe_code)]
fn import_stream(table: &Bound<PyAny>) -> PyResult<Batches> {
    let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(STREAM_CAPSULE_NAME))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: by Arrow's protocol, a capsule of this name points to a valid stream. The capsule is
    // alive and has no other owner. `from_raw` moves the stream out and marks the original released.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr()) };
    Ok(Box::new(reader.map_err(|error| PyValueError::new_err(error.to_string()))?))
}

pub fn export_stream(py: Python<'_>, batch: RecordBatch) -> PyResult<Bound<'_, PyCapsule>> {
    let reader = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM_CAPSULE_NAME)
}

/// Copies a NumPy array into a `Vec`.
pub fn copy_array<T: Element>(array: &Bound<PyAny>) -> PyResult<Vec<T>> {
    if array.is_empty()? { Ok(Vec::new()) } else { PyBuffer::<T>::get(array)?.to_vec(array.py()) }
}

/// Copies `values` into a buffer for `numpy.frombuffer`.
pub fn to_bytearray<'py, T: Pod>(py: Python<'py>, values: &[T]) -> PyResult<Bound<'py, PyByteArray>> {
    PyByteArray::new_with(py, size_of_val(values), |bytes| {
        bytes.copy_from_slice(bytemuck::cast_slice(values));
        Ok(())
    })
}
