//! NumPy arrays as the library's points, without a copy.

use numpy::{Element, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use spanwood::{Coordinate, Points};

use crate::error::exception;

/// An aligned array in native byte order, contiguous by rows or by columns.
#[derive(FromPyObject)]
pub enum Array<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
}

impl Array<'_> {
    pub fn points(&self) -> PyResult<Points<'_>> {
        match self {
            Self::F32(array) => points(array),
            Self::F64(array) => points(array),
        }
    }
}

fn points<'a, T: Coordinate + Element>(array: &'a PyReadonlyArray2<'_, T>) -> PyResult<Points<'a>> {
    let [rows, columns] = [array.shape()[0], array.shape()[1]];
    // NumPy's own strides will not do: along an axis of length 1 they are arbitrary.
    let strides = if array.is_c_contiguous() { [columns, 1] } else { [1, rows] };
    Points::strided(array.as_slice()?, [rows, columns], strides).map_err(exception)
}
