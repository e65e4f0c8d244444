//! The fit and the distances behind `spanwood.KMeans`.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use spanwood::internal::{into_parts, without_distances};
use spanwood::{Error, Init, KMeans};

use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::job::Job;

/// The estimator's parameters, with their types checked. The library checks their values.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options<'py> {
    n_clusters: usize,
    random_rows: bool,
    centres: Option<numpy::PyReadonlyArray2<'py, f64>>,
    n_init: Option<usize>,
    max_iter: usize,
    tol: f64,
    seed: u64,
    metric: String,
    device: String,
    threads: Option<usize>,
}

impl Options<'_> {
    pub fn builder(&self) -> Result<KMeans, Error> {
        let init = match &self.centres {
            Some(centres) => Init::Centres(centres.as_array().flatten().to_vec()),
            None if self.random_rows => Init::Random,
            None => Init::KMeansPlusPlus,
        };
        let builder = KMeans::new(self.n_clusters)
            .init(init)
            .max_iter(self.max_iter)
            .tol(self.tol)
            .seed(self.seed)
            .metric(self.metric.parse()?)
            .device(self.device.parse()?);
        let builder = self.n_init.into_iter().fold(builder, KMeans::n_init);
        Ok(self.threads.into_iter().fold(builder, KMeans::threads))
    }
}

/// A fit's results, which Python sees as a dict.
#[derive(IntoPyObject)]
pub struct Fit<'py, Labels> {
    pub centres: Bound<'py, PyArray1<f64>>,
    pub labels: Labels,
    pub inertia: f64,
    pub n_iter: usize,
    pub single: bool,
    pub device: String,
    pub warnings: Vec<String>,
}

#[pyfunction]
pub fn kmeans<'py>(
    py: Python<'py>,
    array: Borrowed,
    weights: Option<numpy::PyReadonlyArray1<f64>>,
    options: Options,
) -> PyResult<Fit<'py, Bound<'py, PyArray1<i32>>>> {
    let builder = without_distances(options.builder().map_err(exception)?);
    let (job, points) = (Job::default(), array.points()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let found =
        job.run(py, || builder.fit_with(points, weights, |progress| job.report(progress)))?;
    let (inertia, n_iter, device) = (found.inertia(), found.n_iter(), found.device().to_string());
    let warnings = found.warnings().iter().map(|w| w.to_string()).collect();
    let (centres, labels) = into_parts(found);
    let (centres, labels) = (centres.into_pyarray(py), bytemuck::cast_vec(labels).into_pyarray(py));
    Ok(Fit {
        centres,
        labels,
        inertia,
        n_iter,
        single: points.is_single_precision(),
        device,
        warnings,
    })
}

/// Every row's distance to each centre, whether the rows are f32, and the warnings.
#[pyfunction]
pub fn centre_distances<'py>(
    py: Python<'py>,
    array: Borrowed,
    options: Options,
) -> PyResult<(Bound<'py, PyArray1<f64>>, bool, Vec<String>)> {
    let (builder, points) = (options.builder().map_err(exception)?, array.points()?);
    let job = Job::default();
    let ran = job.run(py, || {
        spanwood::internal::centre_distances(&builder, points, &|progress| job.report(progress))
    })?;
    let warnings = ran.warnings.iter().map(|w| w.to_string()).collect();
    Ok((ran.result.into_pyarray(py), points.is_single_precision(), warnings))
}
