//! The fit and the DBSCAN cut behind `spanwood.HDBSCAN`.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use spanwood::{Clustering, Error, Hdbscan, Points, Search};
use spanwood_core::Memory;

use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::job::{Job, all_pairs};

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
    medoids: Option<Bound<'py, PyArray2<f64>>>,
    device: String,
    warnings: Vec<String>,
    stage_seconds: Vec<(String, f64)>,
}

/// The centroids and the medoids, if they are wanted, each as rows. They are found on the host.
fn centres(
    clustering: &Clustering,
    points: Points,
    options: &Options,
) -> Result<[Option<Vec<f64>>; 2], Error> {
    let copy = match points.array().memory {
        Memory::Card(span) if options.centroids || options.medoids => {
            Some(spanwood::internal::download(span)?)
        }
        _ => None,
    };
    let points =
        copy.as_ref().map_or(Ok(points), |c| Points::from_array(points.array().over(c)))?;
    let values = |row: usize| {
        let mut values = vec![0.0; points.columns()];
        points.read(row, &mut values);
        values
    };
    let centroids = options.centroids.then(|| clustering.centroids(points)).transpose()?;
    let medoids = options.medoids.then(|| clustering.medoids(points)).transpose()?;
    Ok([
        centroids.map(|centroids| centroids.concat()),
        medoids.map(|rows| rows.into_iter().flat_map(values).collect()),
    ])
}

#[pyfunction]
pub fn hdbscan<'py>(py: Python<'py>, array: Borrowed, options: Options) -> PyResult<Fit<'py>> {
    let builder = options.builder().map_err(exception)?;
    let (job, points) = (Job::default(), array.points()?);
    let (stage_seconds, tree, centres, clustering) = job.run(py, all_pairs(points), || {
        let clustering = builder.fit_with(points, |progress| job.report(progress))?;
        let (stage_seconds, tree) =
            (job.stage_seconds(), spanwood::internal::tree_table(&clustering)?);
        Ok((stage_seconds, tree, centres(&clustering, points, &options)?, clustering))
    })?;

    let matrix = |values: Vec<f64>, columns: usize| {
        let rows = values.len() / columns;
        values.into_pyarray(py).reshape([rows, columns])
    };
    let [centroids, medoids] = centres.map(|rows| Some(matrix(rows?, points.columns())));
    Ok(Fit {
        labels: PyArray1::from_slice(py, clustering.labels()),
        probabilities: PyArray1::from_slice(py, clustering.probabilities()),
        core_distances: PyArray1::from_slice(py, clustering.core_distances()),
        spanning_tree: matrix(tree.into_flattened(), 3)?,
        centroids: centroids.transpose()?,
        medoids: medoids.transpose()?,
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
