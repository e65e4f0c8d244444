//! Copies of tables, and tables on their way to NumPy.

use numpy::{Element, IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;
use spanwood::array::Memory;
use spanwood::{Merge, Points, PointsBuf, check_memory, with_threads};

use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::job::detached;

/// The bytes that a thread fills at a time: a huge page, so that no two fault the same one in.
const PIECE: usize = 2 << 20;
/// The pieces between two looks at whether to stop.
const PIECES: usize = 256;

/// Return a copy on the host of a list or a table, as a table of floats.
#[pyfunction]
pub fn fetch(py: Python, array: Borrowed) -> PyResult<Py<PyAny>> {
    fetch_points(py, array.points()?)
}

/// A copy on the host, as a NumPy array or a SciPy `csr_array`.
pub fn fetch_points(py: Python, points: Points) -> PyResult<Py<PyAny>> {
    let Some((starts, indices, values)) = points.sparse_parts() else {
        return floats(py, detached(py, || PointsBuf::on_host(points))?);
    };
    check_memory(20 * indices.len(), "a copy of the sparse rows").map_err(exception)?;
    let Memory::Host(bytes) = values.memory else { unreachable!("they are on the host") };
    let values = match points.is_single_precision() {
        true => PyArray1::<f32>::from_slice(py, bytemuck::cast_slice(bytes)).into_any(),
        false => PyArray1::<f64>::from_slice(py, bytemuck::cast_slice(bytes)).into_any(),
    };
    // SciPy gives both lists the wider one's type, and scikit-learn's metrics take only 32 bits.
    let starts = match i32::try_from(indices.len()) {
        Ok(_) => PyArray1::from_iter(py, starts.iter().map(|&start| start as i32)).into_any(),
        Err(_) => PyArray1::<isize>::from_slice(py, bytemuck::cast_slice(starts)).into_any(),
    };
    let indices = PyArray1::<i32>::from_slice(py, bytemuck::cast_slice(indices));
    let arguments = ((values, indices, starts), (points.rows(), points.columns()));
    Ok(py.import("scipy.sparse")?.call_method1("csr_array", arguments)?.unbind())
}

/// A list of that many items of `width` values, which that many threads `fill`, given the number
/// of a piece's first item.
pub fn filled<'py, T: Element>(
    py: Python<'py>,
    [count, width]: [usize; 2],
    threads: Option<usize>,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> PyResult<Bound<'py, PyArray1<T>>> {
    // NumPy asks for huge pages, which are far quicker to touch for the first time.
    // Its `zeros` may clear them on one thread.
    let list = py.import("numpy")?.call_method1("empty", (count * width, T::get_dtype(py)))?;
    let list = list.cast_into::<PyArray1<T>>()?;
    let (mut target, items) = (list.readwrite(), PIECE / size_of::<T>() / width);
    let mut pieces = Vec::from_iter(target.as_slice_mut()?.chunks_mut(items * width).enumerate());
    if let [(_, only)] = &mut pieces[..] {
        fill(0, only);
        return Ok(list);
    }
    detached(py, || {
        pieces.chunks_mut(PIECES).try_for_each(|pieces| {
            with_threads(threads, || {
                pieces.par_iter_mut().for_each(|(piece, out)| fill(*piece * items, out));
                Ok(())
            })
        })
    })?;
    Ok(list)
}

/// A copy of a list, made by that many threads.
pub fn copied<'py, T: Element + Copy>(
    py: Python<'py>,
    values: &[T],
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray1<T>>> {
    let copy = |first: usize, out: &mut [T]| out.copy_from_slice(&values[first..][..out.len()]);
    filled(py, [values.len(), 1], threads, copy)
}

/// Return a copy of some bytes, made by that many threads.
#[pyfunction]
pub fn copy_bytes<'py>(
    py: Python<'py>,
    values: PyReadonlyArray1<u8>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray1<u8>>> {
    let values = values.as_slice()?;
    check_memory(values.len(), "the model's copy of the rows").map_err(exception)?;
    copied(py, values, threads)
}

/// A table in memory of its own on a CUDA GPU. Calling it fetches the table.
#[pyclass(frozen, module = "spanwood._native")]
struct PointsOnGpu(PointsBuf);

#[pymethods]
impl PointsOnGpu {
    fn __call__(&self, py: Python) -> PyResult<Py<PyAny>> {
        fetch_points(py, self.0.points())
    }
}

/// Copy a table on the GPU that it is on, and return a function that fetches it. If there is no
/// room there, return a copy on the host.
#[pyfunction]
pub fn copy_on_gpu(py: Python, array: Borrowed) -> PyResult<Py<PyAny>> {
    let points = array.points()?;
    let copy = detached(py, || PointsBuf::copy(points))?;
    match copy.points().array().gpu() {
        Some(_) => Ok(Py::new(py, PointsOnGpu(copy))?.into_any()),
        None => floats(py, copy),
    }
}

/// Rows, one after another, as a NumPy array of that shape.
pub fn matrix<T: Element>(py: Python, values: Vec<T>, shape: [usize; 2]) -> PyResult<Py<PyAny>> {
    Ok(values.into_pyarray(py).reshape(shape)?.into_any().unbind())
}

pub fn table<const N: usize>(py: Python, rows: Vec<[f64; N]>) -> PyResult<Py<PyAny>> {
    let shape = [rows.len(), N];
    matrix(py, rows.into_flattened(), shape)
}

/// Merges as the rows of SciPy's linkage matrix.
pub fn linkage_rows(merges: &[Merge]) -> Vec<[f64; 4]> {
    merges.iter().map(|m| [m.a as f64, m.b as f64, m.distance, m.size as f64]).collect()
}

/// Points as a NumPy array, in their own precision.
pub fn floats(py: Python, copy: PointsBuf) -> PyResult<Py<PyAny>> {
    let shape = copy.points().array().shape;
    match copy.points().is_single_precision() {
        true => matrix(py, detached(py, || copy.into_f32())?, shape),
        false => matrix(py, detached(py, || copy.into_f64())?, shape),
    }
}
