//! The jobs behind `spanning_forest`, `label_successors` and `single_linkage`.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use spanwood::internal::{Ran, cycles, forest};
use spanwood::{Device, SingleLinkage, Warning};
use spanwood_core::{Array, EdgeList, Stored, Total};

use crate::dlpack::{Borrowed, give};
use crate::error::exception;
use crate::job::Job;

/// The fields of a result, then the device that ran and the warnings.
type Found<T> = (T, String, Vec<String>);

fn found<T>(fields: T, device: Device, warnings: &[Warning]) -> Found<T> {
    (fields, device.to_string(), warnings.iter().map(Warning::to_string).collect())
}

fn nodes<'a>(name: &str, list: &'a Borrowed) -> PyResult<Array<'a>> {
    let array = list.array()?;
    match array.kind.exponent_bits() {
        0 => Ok(array),
        _ => Err(PyValueError::new_err(format!("{name} holds floats, but nodes are integers"))),
    }
}

/// Numbers of nodes or edges, which are below 2³¹, as signed integers.
fn numbers(py: Python, stored: Stored<u32>, gpu: Option<usize>) -> PyResult<Py<PyAny>> {
    let signed: Stored<i32> = match stored {
        Stored::Host(values) => Stored::Host(bytemuck::cast_vec(values)),
        Stored::Cuda(memory) => Stored::Cuda(memory),
    };
    Ok(give(py, signed, None, gpu)?.unbind())
}

type ForestFields = (Py<PyAny>, Py<PyAny>, usize, Py<PyAny>);

#[pyfunction]
pub fn spanning_forest(
    py: Python,
    source: Borrowed,
    target: Borrowed,
    weight: Option<Borrowed>,
    n_nodes: Option<usize>,
    maximum: bool,
    device: &str,
) -> PyResult<Found<ForestFields>> {
    let list = EdgeList {
        ends: [nodes("source", &source)?, nodes("target", &target)?],
        weights: weight.as_ref().map(Borrowed::array).transpose()?,
        nodes: n_nodes,
        maximum,
    };
    let job = Job::default();
    let Ran { result, device, warnings } =
        job.run(py, || forest(list, device.parse()?, None, &|progress| job.report(progress)))?;
    let gpu = list.ends.iter().chain(&list.weights).find_map(Array::gpu);
    let weight = match result.weight {
        Total::Integer(sum) => sum.into_py_any(py)?,
        Total::Real(sum) => sum.into_py_any(py)?,
    };
    let (edges, labels) = (numbers(py, result.edges, gpu)?, numbers(py, result.labels, gpu)?);
    Ok(found((edges, labels, result.components, weight), device, &warnings))
}

type SuccessorFields = (Py<PyAny>, usize, Py<PyAny>);

#[pyfunction]
pub fn label_successors(
    py: Python,
    successor: Borrowed,
    device: &str,
) -> PyResult<Found<SuccessorFields>> {
    let (job, list) = (Job::default(), nodes("successor", &successor)?);
    let Ran { result, device, warnings } =
        job.run(py, || cycles(list, device.parse()?, None, &|progress| job.report(progress)))?;
    let on_cycle = give(py, result.on_cycle, None, list.gpu())?.unbind();
    let fields = (numbers(py, result.labels, list.gpu())?, result.components, on_cycle);
    Ok(found(fields, device, &warnings))
}

#[pyfunction]
pub fn single_linkage(
    py: Python,
    array: Borrowed,
    metric: &str,
    device: &str,
) -> PyResult<Found<Py<PyAny>>> {
    let settings = SingleLinkage::new()
        .metric(metric.parse().map_err(exception)?)
        .device(device.parse().map_err(exception)?);
    let (job, points) = (Job::default(), array.points()?);
    let linkage = job.run(py, || settings.fit_with(points, |progress| job.report(progress)))?;
    let rows = linkage.merges().iter().map(|m| [m.a as f64, m.b as f64, m.distance, m.size as f64]);
    let matrix = Stored::Host(rows.collect::<Vec<_>>().into_flattened());
    let matrix = give(py, matrix, Some(4), points.array().gpu())?.unbind();
    Ok(found(matrix, linkage.device(), linkage.warnings()))
}
