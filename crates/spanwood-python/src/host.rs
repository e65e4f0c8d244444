//! Tables on the host, on their way to NumPy.

use numpy::{Element, IntoPyArray, PyArrayMethods};
use pyo3::prelude::*;
use spanwood::internal::{Floats, OnHost};
use spanwood::{Error, Points};
use spanwood_core::reserve;

use crate::dlpack::Borrowed;
use crate::error::exception;

/// A copy of points, wherever they are.
pub fn copy(points: Points) -> Result<Floats, Error> {
    let width = if points.is_single_precision() { 4 } else { 8 };
    let rows = points.rows();
    reserve(width * rows * points.columns(), format_args!("a copy of {rows} rows"))?;
    Ok(Floats::of(OnHost::new(points)?.points()?, 0..rows, &|_| ()))
}

/// Return a copy on the host of a list or a table, as a table of floats.
#[pyfunction]
pub fn fetch(py: Python, array: Borrowed) -> PyResult<Py<PyAny>> {
    let points = array.points()?;
    floats(py, copy(points).map_err(exception)?, [points.rows(), points.columns()])
}

/// Rows, one after another, as a NumPy array of that shape.
pub fn matrix<T: Element>(py: Python, values: Vec<T>, shape: [usize; 2]) -> PyResult<Py<PyAny>> {
    Ok(values.into_pyarray(py).reshape(shape)?.into_any().unbind())
}

pub fn table<const N: usize>(py: Python, rows: Vec<[f64; N]>) -> PyResult<Py<PyAny>> {
    let shape = [rows.len(), N];
    matrix(py, rows.into_flattened(), shape)
}

/// A copy of points of that shape, in its own precision.
pub fn floats(py: Python, values: Floats, shape: [usize; 2]) -> PyResult<Py<PyAny>> {
    match values {
        Floats::Single(values) => matrix(py, values, shape),
        Floats::Double(values) => matrix(py, values, shape),
    }
}
