//! The library's errors as Python exceptions.

use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use spanwood::Error;

/// A `ValueError` for whatever the caller can mend by passing something else.
pub fn exception(error: Error) -> PyErr {
    match error {
        Error::DeviceFailed { .. } => PyRuntimeError::new_err(error.to_string()),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
