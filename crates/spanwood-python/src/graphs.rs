//! The jobs behind `spanning_forest`, `label_successors` and `single_linkage`.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use spanwood::array::Stored;
use spanwood::{Device, Graph, SingleLinkage, SpanningForest, Successors, Warning};

use crate::dlpack::{Borrowed, give};
use crate::host::linkage_rows;
use crate::job::{Job, detached, texts};
use crate::settings::{Options, settings};

/// The fields of a result, then the device that ran and the warnings.
type Found<T> = (T, String, Vec<String>);

fn found<T>(fields: T, device: Device, warnings: &[Warning]) -> Found<T> {
    (fields, device.to_string(), texts(warnings))
}

type ForestFields = (Py<PyAny>, Py<PyAny>, usize, Py<PyAny>);

#[pyfunction]
pub fn spanning_forest(
    py: Python,
    source: Borrowed,
    target: Borrowed,
    weight: Option<Borrowed>,
    n_nodes: Option<usize>,
    options: Options,
) -> PyResult<Found<ForestFields>> {
    let (source, target) = (source.array()?, target.array()?);
    let weight = weight.as_ref().map(Borrowed::array).transpose()?;
    let (job, finder) = (Job::default(), settings::<SpanningForest>(&options)?);
    let forest = job.run(py, || {
        let graph = Graph::from_arrays(source, target, weight)?;
        let graph = n_nodes.into_iter().fold(graph, Graph::nodes);
        finder.find_stored_with(graph, |progress| job.report(progress))
    })?;
    let weight = match forest.integer_weight() {
        Some(sum) => sum.into_py_any(py)?,
        None => forest.weight().into_py_any(py)?,
    };
    let (count, device, warnings) =
        found(forest.n_components(), forest.device(), forest.warnings());
    let (edges, labels) = forest.into_parts();
    Ok(((give(py, edges, None)?, give(py, labels, None)?, count, weight), device, warnings))
}

type SuccessorFields = (Py<PyAny>, usize, Py<PyAny>);

#[pyfunction]
pub fn label_successors(
    py: Python,
    successor: Borrowed,
    options: Options,
) -> PyResult<Found<SuccessorFields>> {
    let (job, list, labeller) =
        (Job::default(), successor.array()?, settings::<Successors>(&options)?);
    let parts =
        job.run(py, || labeller.label_stored_with(list, |progress| job.report(progress)))?;
    let (count, device, warnings) = found(parts.n_components(), parts.device(), parts.warnings());
    let (labels, on_cycle) = parts.into_parts();
    Ok(((give(py, labels, None)?, count, give(py, on_cycle, None)?), device, warnings))
}

#[pyfunction]
pub fn single_linkage(py: Python, array: Borrowed, options: Options) -> PyResult<Found<Py<PyAny>>> {
    let (points, linker) = (array.points()?, settings::<SingleLinkage>(&options)?);
    let (linkage, matrix) = detached(py, || {
        let linkage = linker.fit(points)?;
        let matrix = Stored::from(linkage_rows(linkage.merges()).into_flattened());
        Ok((linkage, matrix.moved_to(points.array().gpu())?))
    })?;
    Ok(found(give(py, matrix, Some(4))?, linkage.device(), linkage.warnings()))
}
