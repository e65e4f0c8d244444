//! Saved models, behind `save`, `spanwood.load` and pickling.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{self, PathBuf};

use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use spanwood::internal::{self, Centres, OnHost};
use spanwood::{Error, Model, Points};
use spanwood_core::{Growth, reserve};
use spanwood_io::Outputs;

use crate::clustering::Clustering;
use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::host::{copy, fetch_points, floats, matrix};
use crate::job::detached;

/// How a loaded model's columns were chosen and prepared.
#[pyclass(frozen, module = "spanwood._native")]
pub struct Columns(internal::Columns);

#[pymethods]
impl Columns {
    /// Whether rows must go through `prepare`.
    fn change_rows(&self) -> bool {
        !self.0.rules.is_empty()
    }

    fn prepare(&self, py: Python, array: Borrowed) -> PyResult<Py<PyAny>> {
        let points = array.points()?;
        let prepared = detached(py, || Ok(self.0.prepared(OnHost::new(points)?.points()?)))?;
        floats(py, prepared, points.array().shape)
    }

    /// Prepared rows in their columns' own units.
    fn restore(&self, py: Python, array: Borrowed) -> PyResult<Py<PyAny>> {
        let points = array.points()?;
        let values = copy(points).map_err(exception)?.widened();
        let columns = (0..points.columns()).cycle();
        let restored = columns.zip(values).map(|(column, value)| self.0.restore(column, value));
        matrix(py, restored.collect(), points.array().shape)
    }
}

/// What k-means knows beside its centres: the metric, labels, inertia, iterations and device.
type Record<L> = (String, L, f64, usize, String);

/// What is to be saved. `points` are HDBSCAN's fitted rows, or the centres of k-means.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Contents<'py> {
    fit: Fit<'py>,
    points: Option<Borrowed<'py>>,
    columns: Option<Bound<'py, Columns>>,
    names: Option<Vec<String>>,
    parameters: Option<String>,
}

#[derive(FromPyObject)]
enum Fit<'py> {
    Hdbscan(Bound<'py, Clustering>),
    KMeans(Record<Option<Borrowed<'py>>>),
}

/// Replaces a file, or without a path returns the bytes.
#[pyfunction]
pub fn write_model(py: Python, contents: Contents, path: Option<PathBuf>) -> PyResult<Vec<u8>> {
    let points = contents.points.as_ref().map(Borrowed::points).transpose()?;
    let points = points.map(OnHost::new).transpose().map_err(exception)?;
    let points = points.as_ref().map(OnHost::points).transpose().map_err(exception)?;
    let rows = match &contents.fit {
        Fit::Hdbscan(clustering) => clustering.get().0.labels().len(),
        Fit::KMeans(_) => 0,
    };
    reserve(80 * rows, format_args!("saving {rows} rows")).map_err(exception)?;
    let model = match &contents.fit {
        Fit::Hdbscan(clustering) => Model::hdbscan(clustering.get().0.clone(), points),
        Fit::KMeans(record) => {
            let labels = record.1.as_ref().map(Borrowed::points).transpose()?;
            centres(points, labels, record).map(Model::from)
        }
    };
    let mut model = model.map_err(exception)?;
    model.columns = contents.columns.map(|columns| columns.get().0.clone()).unwrap_or_default();
    if let Some(names) = contents.names.filter(|names| names.len() == model.width()) {
        model.columns.names = names.into_iter().map(Some).collect();
    }
    model.python = contents.parameters;
    let write = || {
        let mut pickle = Pickle::default();
        let Some(path) = path else {
            return model
                .write(&mut pickle)
                .map(|()| pickle.0)
                .map_err(|e| failure("the pickle", e));
        };
        // Made absolute, so that "-" is a file like any other.
        let output = Outputs::among([]).claim(&path::absolute(path)?);
        let written = output.and_then(|output| output.write(|out| model.write(out)));
        written.map(|()| pickle.0).map_err(|error| PyOSError::new_err(error.to_string()))
    };
    detached(py, || Ok(write()))?
}

/// A model's bytes, for as long as there is memory for them.
#[derive(Default)]
struct Pickle(Vec<u8>, Growth);

impl Write for Pickle {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.check(self.0.len() + bytes.len()).map_err(io::Error::other)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn failure(place: &str, cause: io::Error) -> PyErr {
    match cause.downcast().map_err(|cause| (cause.kind(), format!("{place}: {cause}"))) {
        Ok(error) => exception(error),
        Err((ErrorKind::InvalidData, message)) => PyValueError::new_err(message),
        Err((kind, message)) => io::Error::new(kind, message).into(),
    }
}

fn centres<L>(
    points: Option<Points>,
    labels: Option<Points>,
    (metric, _, inertia, iterations, device): &Record<L>,
) -> Result<Centres, Error> {
    let points = points.ok_or_else(|| Error::shape("there are no centres".to_owned()))?;
    let mut centres = Centres::at(points, metric.parse()?);
    let labels = labels.map(copy).transpose()?.into_iter().flat_map(|labels| labels.widened());
    centres.labels = labels.map(|label| label as i32).collect();
    (centres.inertia, centres.iterations, centres.device) =
        (*inertia, *iterations, device.parse()?);
    centres.check().map(|()| centres)
}

/// What was saved, which Python sees as a dict.
#[derive(IntoPyObject)]
pub struct Loaded<'py> {
    clustering: Option<Clustering>,
    record: Option<Record<Bound<'py, PyArray1<i32>>>>,
    points: Option<Py<PyAny>>,
    width: usize,
    columns: Columns,
    names: Option<Vec<String>>,
    parameters: Option<String>,
}

#[derive(FromPyObject)]
pub enum Source<'py> {
    Bytes(Bound<'py, PyBytes>),
    Path(PathBuf),
}

#[pyfunction]
pub fn read_model<'py>(py: Python<'py>, source: Source) -> PyResult<Loaded<'py>> {
    let (model, place) = match &source {
        Source::Bytes(bytes) => {
            let bytes = bytes.as_bytes();
            (detached(py, || Ok(Model::read(bytes)))?, "the pickle".to_owned())
        }
        Source::Path(path) => (
            detached(py, || Ok(File::open(path).and_then(Model::read)))?,
            path.display().to_string(),
        ),
    };
    let model = model.map_err(|cause| failure(&place, cause))?;
    let record = |centres: &Centres| {
        let Centres { metric, labels, inertia, iterations, device, .. } = centres;
        let labels = labels.clone().into_pyarray(py);
        (metric.to_string(), labels, *inertia, *iterations, device.to_string())
    };
    let names = model.columns.names.iter().cloned().collect::<Option<Vec<_>>>();
    Ok(Loaded {
        clustering: model.clustering().cloned().map(Clustering),
        record: model.centres().map(record),
        points: model.points().map(|points| fetch_points(py, points)).transpose()?,
        width: model.width(),
        names: names.filter(|names| !names.is_empty()),
        columns: Columns(model.columns),
        parameters: model.python,
    })
}
