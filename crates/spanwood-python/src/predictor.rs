//! New rows against a fitted `spanwood.HDBSCAN`.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PySlice;
use spanwood::{Clustering, Error, Prediction};

use crate::dlpack::Borrowed;
use crate::host::matrix;
use crate::job::{Job, texts, warn};

type List<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, module = "spanwood._native")]
pub struct Predictor {
    predictor: spanwood::Predictor,
    clusters: usize,
}

#[pyclass(frozen, module = "spanwood._native")]
pub struct SparseDistances(pub spanwood::SparseDistances);

#[pymethods]
impl SparseDistances {
    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape().into()
    }

    /// Some consecutive rows.
    fn __getitem__(&self, rows: Bound<PySlice>) -> PyResult<Self> {
        let rows = rows.indices(self.shape().0 as isize)?;
        Ok(Self(self.0.slice(rows.start as usize..rows.stop.max(rows.start) as usize)))
    }
}

/// The new rows.
#[derive(FromPyObject)]
enum Queries<'py> {
    Dense(Borrowed<'py>),
    Sparse(Bound<'py, SparseDistances>),
}

impl Queries<'_> {
    fn rows(&self) -> PyResult<usize> {
        match self {
            Self::Dense(array) => Ok(array.points()?.rows()),
            Self::Sparse(distances) => Ok(distances.get().shape().0),
        }
    }
}

/// What is cheap to know of each row, once its place is found. Python sees a dict.
#[derive(IntoPyObject)]
pub struct Found<'py> {
    labels: List<'py, i32>,
    strengths: List<'py, f64>,
    outlier_scores: List<'py, f64>,
    /// The fitted row that it hangs on, or -1.
    neighbours: List<'py, isize>,
}

#[pymethods]
impl Predictor {
    fn predict<'py>(&self, py: Python<'py>, array: Queries) -> PyResult<Found<'py>> {
        let (labels, strengths, scores, neighbours) = self.ask(py, &array, |found| {
            let (labels, strengths) = (found.labels().to_vec(), found.probabilities().to_vec());
            Ok((labels, strengths, found.outlier_scores(), found.neighbours()))
        })?;
        let neighbours = neighbours.into_iter().map(|row| row.map_or(-1, |row| row as isize));
        Ok(Found {
            labels: labels.into_pyarray(py),
            strengths: strengths.into_pyarray(py),
            outlier_scores: scores.into_pyarray(py),
            neighbours: PyArray1::from_iter(py, neighbours),
        })
    }

    fn assign_noise<'py>(
        &self,
        py: Python<'py>,
        array: Queries,
    ) -> PyResult<(List<'py, i32>, List<'py, f64>)> {
        let (labels, distances) = self.ask(py, &array, |found| found.assign_noise())?;
        Ok((labels.into_pyarray(py), distances.into_pyarray(py)))
    }

    fn membership(&self, py: Python, array: Queries) -> PyResult<Py<PyAny>> {
        let rows = array.rows()?;
        matrix(py, self.ask(py, &array, |found| found.memberships(0..rows))?, [rows, self.clusters])
    }

    fn top_membership(&self, py: Python, array: Queries, k: usize) -> PyResult<[Py<PyAny>; 2]> {
        let shape = [array.rows()?, k.min(self.clusters)];
        let (labels, values) = self.ask(py, &array, |found| found.top_memberships(k))?;
        Ok([matrix(py, labels, shape)?, matrix(py, values, shape)?])
    }
}

impl Predictor {
    pub fn new(predictor: spanwood::Predictor, of: &Clustering) -> Self {
        Self { predictor, clusters: of.n_clusters() }
    }

    fn ask<T: Send>(
        &self,
        py: Python,
        array: &Queries,
        question: impl FnOnce(&Prediction) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let (job, predictor) = (Job::default(), &self.predictor);
        let report = |progress| job.report(progress);
        let answer = |found: Prediction| Ok((question(&found)?, texts(&found.warnings())));
        let (answer, warnings) = match array {
            Queries::Dense(array) => {
                let points = array.points()?;
                job.run(py, || answer(predictor.predict_with(points, report)?))?
            }
            Queries::Sparse(distances) => {
                let distances = &distances.get().0;
                job.run(py, || answer(predictor.predict_sparse_with(distances, report)?))?
            }
        };
        warn(py, warnings).map(|()| answer)
    }
}
