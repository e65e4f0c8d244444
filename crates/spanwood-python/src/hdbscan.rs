//! The fit behind `spanwood.HDBSCAN`.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use spanwood::{Graph, Hdbscan};

use crate::clustering::Clustering;
use crate::dlpack::Borrowed;
use crate::job::Job;
use crate::settings::{Options, settings};

type Labels<'py> = (Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<f64>>);

/// A result, its labels and probabilities if those need no copy, and the seconds of each stage.
type Fitted<'py> = (Clustering, Option<Labels<'py>>, Vec<(String, f64)>);

fn fitted<'py>(py: Python<'py>, mut clustering: spanwood::Clustering, job: Job) -> Fitted<'py> {
    let rows = clustering.take_labels();
    let rows = rows.map(|(labels, shares)| (labels.into_pyarray(py), shares.into_pyarray(py)));
    (Clustering(clustering), rows, job.stage_seconds())
}

#[pyfunction]
pub fn hdbscan<'py>(
    py: Python<'py>,
    array: Borrowed,
    weights: Option<PyReadonlyArray1<f64>>,
    options: Options,
) -> PyResult<Fitted<'py>> {
    let builder: Hdbscan = settings(&options)?;
    let (job, points) = (Job::default(), array.points()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let clustering = job.run(py, || match weights {
        None => builder.fit_with(points, |progress| job.report(progress)),
        Some(weights) => {
            builder.fit_weighted_with(points, weights, |progress| job.report(progress))
        }
    })?;
    Ok(fitted(py, clustering, job))
}

/// The fit of the stored entries of a sparse matrix of distances.
#[pyfunction]
pub fn hdbscan_of_graph<'py>(
    py: Python<'py>,
    ends: [PyReadonlyArray1<i64>; 2],
    distances: PyReadonlyArray1<f64>,
    rows: usize,
    options: Options,
) -> PyResult<Fitted<'py>> {
    let builder: Hdbscan = settings(&options)?;
    let (source, target, distances) =
        (ends[0].as_slice()?, ends[1].as_slice()?, distances.as_slice()?);
    let job = Job::default();
    let clustering = job.run(py, || {
        let graph = Graph::new(source, target)?.weights(distances)?.nodes(rows);
        builder.fit_graph_with(graph, |progress| job.report(progress))
    })?;
    Ok(fitted(py, clustering, job))
}
