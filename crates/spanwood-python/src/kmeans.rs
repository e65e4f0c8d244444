//! The fit and the predictions behind `spanwood.KMeans`.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rayon::prelude::*;
use spanwood::{Init, KMeans, with_threads};

use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::job::{Job, detached, texts};
use crate::settings::{Options, settings};

/// A contiguous table, in the caller's precision. It is apart from the options, since it can be large.
#[derive(FromPyObject)]
pub enum Centres<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

/// The settings of a fit, which starts from the centres if there are any.
pub fn starting_from(centres: Option<Centres>, options: &Options) -> PyResult<KMeans> {
    let builder: KMeans = settings(options)?;
    let Some(centres) = centres else { return Ok(builder) };
    let threads = options.as_any().get_item("threads")?.extract()?;
    let values = match centres {
        Centres::Single(centres) => widened(centres.as_slice()?, threads),
        Centres::Double(centres) => widened(centres.as_slice()?, threads),
    };
    Ok(builder.init(Init::Centres(values?)))
}

/// Bringing in the pages of many centres would take one thread as long as a GPU's iteration.
fn widened<C: Copy + Into<f64> + Sync>(values: &[C], threads: Option<usize>) -> PyResult<Vec<f64>> {
    let copy = || Ok(values.par_iter().with_min_len(1 << 18).map(|&value| value.into()).collect());
    with_threads(threads, copy).map_err(exception)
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
    weights: Option<PyReadonlyArray1<f64>>,
    centres: Option<Centres>,
    options: Options,
) -> PyResult<Fit<'py, Bound<'py, PyArray1<i32>>>> {
    let builder = starting_from(centres, &options)?.distances(false);
    let (job, points) = (Job::default(), array.points()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let report = |progress| job.report(progress);
    let found = job.run(py, || match weights {
        None => builder.fit_with(points, report),
        Some(weights) => builder.fit_weighted_with(points, weights, report),
    })?;
    let (inertia, n_iter, device) = (found.inertia(), found.n_iter(), found.device().to_string());
    let warnings = texts(found.warnings());
    let (centres, labels) = found.into_parts();
    let (centres, labels) = (centres.into_pyarray(py), labels.into_pyarray(py));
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

/// Each row's nearest centre.
#[pyfunction]
pub fn nearest_centres<'py>(
    py: Python<'py>,
    array: Borrowed,
    centres: Centres,
    options: Options,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let (builder, points) = (settings::<KMeans>(&options)?, array.points()?);
    let labels = match centres {
        Centres::Single(centres) => {
            let centres = centres.as_slice()?;
            detached(py, || builder.nearest(centres, points))
        }
        Centres::Double(centres) => {
            let centres = centres.as_slice()?;
            detached(py, || builder.nearest(centres, points))
        }
    };
    Ok(labels?.into_pyarray(py))
}

/// Every row's distance to each centre, whether the rows are f32, and the warnings.
#[pyfunction]
pub fn centre_distances<'py>(
    py: Python<'py>,
    array: Borrowed,
    centres: PyReadonlyArray2<f64>,
    options: Options,
) -> PyResult<(Bound<'py, PyArray1<f64>>, bool, Vec<String>)> {
    let builder: KMeans = settings(&options)?;
    let (centres, points) = (centres.as_slice()?, array.points()?);
    let found = detached(py, || builder.transform(centres, points))?;
    Ok((found.distances.into_pyarray(py), points.is_single_precision(), texts(&found.warnings)))
}
