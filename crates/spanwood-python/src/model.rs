//! Saved models, behind `save`, `spanwood.load` and pickling.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{self, PathBuf};

use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use spanwood::{CategoricalColumn, Error, Model, Points, PointsBuf, SavedCentres, check_memory};
use spanwood_io::{Categories, Outputs};

use crate::clustering::Clustering;
use crate::dbscan::DbscanClustering;
use crate::describe::Given;
use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::host::{fetch_points, floats, matrix};
use crate::job::detached;
use crate::map::FittedMap;
use crate::topics::TopicClustering;

/// How a loaded model's columns were chosen and prepared.
#[pyclass(frozen, module = "spanwood._native")]
pub struct Columns(pub spanwood::Columns);

#[pymethods]
impl Columns {
    /// Whether rows must go through `prepare`.
    fn change_rows(&self) -> bool {
        !self.0.rules.is_empty()
    }

    fn is_scaled(&self) -> bool {
        self.0.scale.is_some()
    }

    /// The number of the input's last columns that hold categories.
    fn categorical(&self) -> usize {
        self.0.categorical.len()
    }

    /// For each of those, its number of indicators, and which of them each cell has or else -1.
    fn codes(&self, py: Python, columns: Vec<Given>) -> PyResult<Vec<(usize, Py<PyArray1<i64>>)>> {
        let codes = |(given, fitted): (&Given, &CategoricalColumn)| {
            let found = Categories::of(&given.cells()?, &[]).expect("they are numbers or texts");
            let codes =
                found.among(&fitted.categories).into_iter().map(|c| c.map_or(-1, i64::from));
            Ok((fitted.categories.len(), Vec::from_iter(codes).into_pyarray(py).unbind()))
        };
        columns.iter().zip(&self.0.categorical).map(codes).collect()
    }

    fn prepare(&self, py: Python, array: Borrowed) -> PyResult<Py<PyAny>> {
        let points = array.points()?;
        floats(py, detached(py, || self.0.prepared(points))?)
    }

    /// Prepared rows in their columns' own units.
    fn restore(&self, py: Python, array: Borrowed) -> PyResult<Py<PyAny>> {
        let points = array.points()?;
        let values = doubles(points).map_err(exception)?;
        let columns = (0..points.columns()).cycle();
        let restored = columns.zip(values).map(|(column, value)| self.0.restore(column, value));
        matrix(py, restored.collect(), points.array().shape)
    }
}

/// What k-means knows beside its centres: the metric, labels, inertia, iterations and device.
type Record<L> = (String, L, f64, usize, String);

/// What is to be saved. `points` are the fitted rows, or the centres of k-means.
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
    Dbscan(Bound<'py, DbscanClustering>),
    Topics(Bound<'py, TopicClustering>),
    Map(Bound<'py, FittedMap>),
    KMeans(Record<Option<Borrowed<'py>>>),
}

/// Replaces a file, or without a path returns the bytes.
#[pyfunction]
pub fn write_model(py: Python, contents: Contents, path: Option<PathBuf>) -> PyResult<Vec<u8>> {
    let points = contents.points.as_ref().map(Borrowed::points).transpose()?;
    let rows = match &contents.fit {
        Fit::Hdbscan(clustering) => clustering.get().ready(py, 0)?.labels().len(),
        Fit::Topics(topics) => topics.get().0.labels().len(),
        Fit::Dbscan(clustering) => clustering.get().0.labels().len(),
        Fit::Map(_) | Fit::KMeans(_) => 0,
    };
    check_memory(80 * rows, format_args!("saving {rows} rows")).map_err(exception)?;
    let fitted = || points.ok_or_else(|| PyValueError::new_err("there are no points"));
    let model = match &contents.fit {
        Fit::Hdbscan(clustering) => Model::hdbscan(clustering.get().0.clone(), points),
        Fit::Dbscan(clustering) => Model::dbscan(clustering.get().0.clone(), points),
        Fit::Topics(topics) => Model::topics(topics.get().0.clone(), fitted()?),
        Fit::Map(map) => Model::map(map.get().0.clone(), fitted()?),
        Fit::KMeans(record) => {
            let labels = record.1.as_ref().map(Borrowed::points).transpose()?;
            centres(points, labels, record).and_then(Model::from_centres)
        }
    };
    let model = model.map_err(exception)?;
    let mut columns = contents.columns.map(|columns| columns.get().0.clone()).unwrap_or_default();
    if let Some(names) = contents.names.filter(|names| names.len() == model.width()) {
        columns.names = names.into_iter().map(Some).collect();
    }
    let mut model = model.with_columns(columns).map_err(exception)?;
    model.python_parameters = contents.parameters;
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
struct Pickle(Vec<u8>);

impl Write for Pickle {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let held = self.0.len() + bytes.len();
        if held > self.0.capacity() {
            // The vector is about to double.
            let purpose = format_args!("going on after {} MiB", held >> 20);
            check_memory(held + held / 8, purpose).map_err(io::Error::other)?;
        }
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

fn doubles(points: Points) -> Result<Vec<f64>, Error> {
    PointsBuf::on_host(points)?.into_f64()
}

fn centres<L>(
    points: Option<Points>,
    labels: Option<Points>,
    (metric, _, inertia, n_iter, device): &Record<L>,
) -> Result<SavedCentres, Error> {
    let points = points.ok_or_else(|| Error::shape("there are no centres".to_owned()))?;
    let mut centres = SavedCentres::new(points, metric.parse()?)?;
    let labels = labels.map(doubles).transpose()?.into_iter().flatten();
    centres.labels = labels.map(|label| label as i32).collect();
    (centres.inertia, centres.n_iter, centres.device) = (*inertia, *n_iter, device.parse()?);
    Ok(centres)
}

/// What was saved, which Python sees as a dict.
#[derive(IntoPyObject)]
pub struct Loaded<'py> {
    clustering: Option<Clustering>,
    dbscan: Option<DbscanClustering>,
    topics: Option<TopicClustering>,
    map: Option<FittedMap>,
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
    let record = |centres: &SavedCentres| {
        let SavedCentres { metric, labels, inertia, n_iter, device, .. } = centres;
        let labels = labels.clone().into_pyarray(py);
        (metric.to_string(), labels, *inertia, *n_iter, device.to_string())
    };
    // The input has a column of categories where the points have its indicators.
    let saved = model.columns();
    let numbers = model.width() - saved.indicators();
    let categorical = saved.categorical.iter().map(|column| &column.name);
    let names: Option<Vec<_>> =
        saved.names.iter().take(numbers).chain(categorical).cloned().collect();
    let width = numbers + saved.categorical.len();
    Ok(Loaded {
        clustering: model.clustering().cloned().map(Clustering),
        dbscan: model.dbscan_clustering().cloned().map(DbscanClustering),
        topics: model.topic_clustering().cloned().map(TopicClustering),
        map: model.fitted_map().cloned().map(FittedMap),
        record: model.centres().map(record),
        points: model.points().map(|points| fetch_points(py, points)).transpose()?,
        width,
        names: names.filter(|names| names.len() == width),
        columns: Columns(model.columns().clone()),
        parameters: model.python_parameters,
    })
}
