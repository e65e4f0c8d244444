//! The fit behind `spanwood.HDBSCAN`.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use spanwood::{Graph, Hdbscan};

use crate::clustering::Clustering;
use crate::dlpack::Borrowed;
use crate::job::Job;
use crate::settings::{Options, settings};

/// A result, and the seconds that each stage took.
type Timed = (Clustering, Vec<(String, f64)>);

#[pyfunction]
pub fn hdbscan(
    py: Python,
    array: Borrowed,
    weights: Option<PyReadonlyArray1<f64>>,
    options: Options,
) -> PyResult<Timed> {
    let builder: Hdbscan = settings(&options)?;
    let (job, points) = (Job::default(), array.points()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let clustering = job.run(py, || match weights {
        None => builder.fit_with(points, |progress| job.report(progress)),
        Some(weights) => {
            builder.fit_weighted_with(points, weights, |progress| job.report(progress))
        }
    })?;
    Ok((Clustering(clustering), job.stage_seconds()))
}

/// The fit of the stored entries of a sparse matrix of distances.
#[pyfunction]
pub fn hdbscan_of_graph(
    py: Python,
    ends: [PyReadonlyArray1<i64>; 2],
    distances: PyReadonlyArray1<f64>,
    rows: usize,
    options: Options,
) -> PyResult<Timed> {
    let builder: Hdbscan = settings(&options)?;
    let (source, target, distances) =
        (ends[0].as_slice()?, ends[1].as_slice()?, distances.as_slice()?);
    let job = Job::default();
    let clustering = job.run(py, || {
        let graph = Graph::new(source, target)?.weights(distances)?.nodes(rows);
        builder.fit_graph_with(graph, |progress| job.report(progress))
    })?;
    Ok((Clustering(clustering), job.stage_seconds()))
}
