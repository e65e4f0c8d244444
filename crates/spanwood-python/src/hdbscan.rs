//! The fit and the DBSCAN cut behind `spanwood.HDBSCAN`.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use spanwood::{Error, Hdbscan, Search};

use crate::error::exception;
use crate::job::Job;
use crate::points::Array;

/// The estimator's parameters, with their types checked. The library checks their values.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    min_cluster_size: usize,
    min_samples: Option<usize>,
    cluster_selection_epsilon: f64,
    max_cluster_size: Option<usize>,
    metric: String,
    alpha: f64,
    #[pyo3(from_py_with = search)]
    search: Search,
    threads: Option<usize>,
    cluster_selection_method: String,
    allow_single_cluster: bool,
    centroids: bool,
    medoids: bool,
    device: String,
}

fn search(name: &Bound<'_, PyAny>) -> PyResult<Search> {
    match name.extract()? {
        "auto" => Ok(Search::Auto),
        "tree" => Ok(Search::Tree),
        "tiles" => Ok(Search::Tiles),
        name => Err(PyValueError::new_err(format!("no search is named {name}"))),
    }
}

impl Options {
    fn builder(&self) -> Result<Hdbscan, Error> {
        let mut builder = Hdbscan::new()
            .min_cluster_size(self.min_cluster_size)
            .cluster_selection_epsilon(self.cluster_selection_epsilon)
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

/// A fit's results, which Python sees as a dict.
#[derive(IntoPyObject)]
pub struct Fit<'py> {
    labels: Bound<'py, PyArray1<i32>>,
    probabilities: Bound<'py, PyArray1<f64>>,
    core_distances: Bound<'py, PyArray1<f64>>,
    spanning_tree: Bound<'py, PyArray2<f64>>,
    centroids: Option<Bound<'py, PyArray2<f64>>>,
    medoid_rows: Option<Vec<usize>>,
    device: String,
    warnings: Vec<String>,
    stage_seconds: Vec<(String, f64)>,
}

#[pyfunction]
pub fn hdbscan<'py>(py: Python<'py>, array: Array<'py>, options: Options) -> PyResult<Fit<'py>> {
    let builder = options.builder().map_err(exception)?;
    let points = array.points()?;
    let all_pairs = (points.rows() as f64).powi(2) * points.columns() as f64;

    let job = Job::default();
    let (clustering, stage_seconds, tree, centroids, medoid_rows) =
        job.run(py, all_pairs, || {
            let clustering = builder.fit_with(points, |progress| job.report(progress))?;
            let stage_seconds = job.stage_seconds();
            let tree = spanwood::internal::tree_table(&clustering)?;
            let centroids = options.centroids.then(|| clustering.centroids(points));
            let medoids = options.medoids.then(|| clustering.medoids(points));
            let (centroids, medoids) = (centroids.transpose()?, medoids.transpose()?);
            Ok((clustering, stage_seconds, tree, centroids, medoids))
        })?;

    let matrix = |values: Vec<f64>, columns: usize| {
        let rows = values.len() / columns;
        values.into_pyarray(py).reshape([rows, columns])
    };
    Ok(Fit {
        labels: PyArray1::from_slice(py, clustering.labels()),
        probabilities: PyArray1::from_slice(py, clustering.probabilities()),
        core_distances: PyArray1::from_slice(py, clustering.core_distances()),
        spanning_tree: matrix(tree.into_flattened(), 3)?,
        centroids: centroids
            .map(|centroids| matrix(centroids.concat(), points.columns()))
            .transpose()?,
        medoid_rows,
        device: clustering.device().to_string(),
        warnings: clustering.warnings().iter().map(|w| w.to_string()).collect(),
        stage_seconds,
    })
}

/// Cuts a fit's `spanning_tree`; its `labels` tell which rows were not finite.
#[pyfunction]
pub fn dbscan<'py>(
    py: Python<'py>,
    spanning_tree: PyReadonlyArray2<'py, f64>,
    labels: PyReadonlyArray1<'py, i32>,
    cut_distance: f64,
    min_cluster_size: usize,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let (edges, _) = spanning_tree.as_slice()?.as_chunks();
    let edges = edges.iter().map(|&[a, b, weight]| (a as usize, b as usize, weight));
    let labels = labels.as_slice()?;
    let cut =
        py.detach(|| spanwood::internal::dbscan(edges, labels, cut_distance, min_cluster_size));
    Ok(cut.map_err(exception)?.into_pyarray(py))
}
