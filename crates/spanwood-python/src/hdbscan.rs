//! The fit behind `spanwood.HDBSCAN`.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use spanwood::{Error, Graph, Hdbscan, Search};

use crate::clustering::Clustering;
use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::job::Job;

/// The estimator's parameters, with their types checked. The library checks their values.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    min_cluster_size: usize,
    min_samples: Option<usize>,
    cluster_selection_epsilon: f64,
    cluster_selection_epsilon_max: f64,
    cluster_selection_persistence: f64,
    max_cluster_size: Option<usize>,
    metric: String,
    alpha: f64,
    #[pyo3(from_py_with = search)]
    search: Search,
    threads: Option<usize>,
    cluster_selection_method: String,
    allow_single_cluster: bool,
    device: String,
}

fn search(name: &Bound<'_, PyAny>) -> PyResult<Search> {
    match name.extract()? {
        "auto" => Ok(Search::Auto),
        "kd_tree" => Ok(Search::KdTree),
        "brute" => Ok(Search::BruteForce),
        name => Err(PyValueError::new_err(format!("no search is named {name}"))),
    }
}

impl Options {
    pub fn builder(&self) -> Result<Hdbscan, Error> {
        let mut builder = Hdbscan::new()
            .min_cluster_size(self.min_cluster_size)
            .cluster_selection_epsilon(self.cluster_selection_epsilon)
            .cluster_selection_epsilon_max(self.cluster_selection_epsilon_max)
            .cluster_selection_persistence(self.cluster_selection_persistence)
            .metric(self.metric.parse()?)
            .alpha(self.alpha)
            .search(self.search)
            .cluster_selection_method(self.cluster_selection_method.parse()?)
            .allow_single_cluster(self.allow_single_cluster)
            .device(self.device.parse()?);
        if let Some(count) = self.min_samples {
            builder = builder.min_samples(count);
        }
        if let Some(count) = self.max_cluster_size {
            builder = builder.max_cluster_size(count);
        }
        if let Some(count) = self.threads {
            builder = builder.threads(count);
        }
        Ok(builder)
    }
}

/// A result, and the seconds that each stage took.
type Timed = (Clustering, Vec<(String, f64)>);

#[pyfunction]
pub fn hdbscan(
    py: Python,
    array: Borrowed,
    weights: Option<PyReadonlyArray1<f64>>,
    options: Options,
) -> PyResult<Timed> {
    let builder = options.builder().map_err(exception)?;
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
    let builder = options.builder().map_err(exception)?;
    let (source, target, distances) =
        (ends[0].as_slice()?, ends[1].as_slice()?, distances.as_slice()?);
    let job = Job::default();
    let clustering = job.run(py, || {
        let graph = Graph::new(source, target)?.weights(distances)?.nodes(rows);
        builder.fit_graph_with(graph, |progress| job.report(progress))
    })?;
    Ok((Clustering(clustering), job.stage_seconds()))
}
