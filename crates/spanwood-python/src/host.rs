//! Copies of tables, and tables on their way to NumPy.

use numpy::{Element, IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;
use spanwood::internal::{Floats, OnHost, duplicate, threads};
use spanwood::{Error, Points};
use spanwood_core::{Array, CudaMemory, Memory, reserve, stop};

use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::job::detached;

/// The bytes that a thread copies at a time: a huge page, so that no two fault the same one in.
const PIECE: usize = 2 << 20;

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
    fetch_points(py, array.points()?)
}

pub fn fetch_points(py: Python, points: Points) -> PyResult<Py<PyAny>> {
    floats(py, detached(py, || copy(points))?, points.array().shape)
}

/// Return a copy of some bytes, made by that many threads.
#[pyfunction]
pub fn copy_bytes<'py>(
    py: Python<'py>,
    values: PyReadonlyArray1<u8>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray1<u8>>> {
    let from = values.as_slice()?;
    reserve(from.len(), format_args!("the model's copy of the rows")).map_err(exception)?;
    // NumPy asks for huge pages, which are far quicker to touch for the first time.
    let copy = PyArray1::zeros(py, from.len(), false);
    let mut target = copy.readwrite();
    let pieces = target.as_slice_mut()?.par_chunks_mut(PIECE).zip(from.par_chunks(PIECE));
    let fill = |(to, from): (&mut [u8], &[u8])| {
        stop::check();
        to.copy_from_slice(from);
    };
    detached(py, || {
        threads::run(threads, || {
            pieces.for_each(fill);
            Ok(())
        })
    })?;
    Ok(copy)
}

/// A table in memory of its own on a CUDA GPU.
#[pyclass(frozen, module = "spanwood._native")]
pub struct CudaCopy {
    /// It lies in `_memory`.
    array: Array<'static>,
    _memory: CudaMemory,
}

#[pymethods]
impl CudaCopy {
    fn fetch(&self, py: Python) -> PyResult<Py<PyAny>> {
        fetch_points(py, Points::from_array(self.array).map_err(exception)?)
    }
}

/// Return a copy of a table on the GPU that it is on, or None if there is no room for one there.
#[pyfunction]
pub fn copy_on_gpu(py: Python, array: Borrowed) -> PyResult<Option<CudaCopy>> {
    let (runs, packed) = array.array()?.packed();
    let Memory::Cuda(span) = packed.memory else { return Ok(None) };
    Ok(detached(py, || duplicate(span, runs))?.map(|memory| {
        let Array { kind, shape, strides, origin, .. } = packed;
        let array = Array { memory: Memory::Cuda(memory.span), kind, shape, strides, origin };
        CudaCopy { array, _memory: memory }
    }))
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
