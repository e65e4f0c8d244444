//! The fit and the predictor behind `spanwood.Topics`.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use spanwood::{Error, TopicPrediction, Topics};

use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::graph_fit::Summary;
use crate::host::{copied, matrix};
use crate::job::{Job, detached, texts, warn};
use crate::settings::{Options, settings};

type List<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, module = "spanwood._native")]
pub struct TopicClustering(pub spanwood::TopicClustering);

#[pyclass(frozen, module = "spanwood._native")]
pub struct TopicPredictor {
    predictor: spanwood::TopicPredictor,
    clusters: usize,
}

/// Returns the result, and the seconds that each stage took.
#[pyfunction]
pub fn topics(
    py: Python,
    array: Borrowed,
    options: Options,
) -> PyResult<(TopicClustering, Vec<(String, f64)>)> {
    let (job, points, topics) = (Job::default(), array.points()?, settings::<Topics>(&options)?);
    let clustering = job.run(py, || topics.fit_with(points, |progress| job.report(progress)))?;
    Ok((TopicClustering(clustering), job.stage_seconds()))
}

#[pymethods]
impl TopicClustering {
    /// The labels, probabilities and outlier scores.
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Rows<'py>> {
        let found = detached(py, || Ok((self.0.probabilities(), self.0.outlier_scores())))?;
        Ok((
            copied(py, self.0.labels(), Some(1))?,
            found.0.into_pyarray(py),
            found.1.into_pyarray(py),
        ))
    }

    fn layers<'py>(&self, py: Python<'py>) -> PyResult<Vec<List<'py, i32>>> {
        self.0.layers().iter().map(|layer| copied(py, layer, Some(1))).collect()
    }

    fn typical_rows(&self, py: Python, count: usize) -> PyResult<Vec<Vec<usize>>> {
        detached(py, || Ok(self.0.typical_rows(count)))
    }

    fn membership(&self, py: Python) -> PyResult<Py<PyAny>> {
        let shape = [self.0.labels().len(), self.0.n_clusters()];
        matrix(py, detached(py, || self.0.memberships())?, shape)
    }

    fn summary(&self) -> Summary {
        Summary::new(self.0.is_exact(), self.0.device(), self.0.warnings(), self.0.settings())
    }

    fn recut(&self, py: Python, options: Options) -> PyResult<Self> {
        let topics = settings(&options)?;
        detached(py, || self.0.recut(&topics)).map(Self)
    }

    fn predictor(
        &self,
        py: Python,
        fitted: Borrowed,
        threads: Option<usize>,
        device: &str,
    ) -> PyResult<TopicPredictor> {
        let (points, device) = (fitted.points()?, device.parse().map_err(exception)?);
        let predictor = detached(py, || self.0.predictor_on(points, device, threads))?;
        Ok(TopicPredictor { predictor, clusters: self.0.n_clusters() })
    }
}

type Rows<'py> = (List<'py, i32>, List<'py, f64>, List<'py, f64>);

#[pymethods]
impl TopicPredictor {
    /// As [`TopicClustering::rows`], for new ones.
    fn predict<'py>(&self, py: Python<'py>, array: Borrowed) -> PyResult<Rows<'py>> {
        let found = self.ask(py, &array, Ok)?;
        let [strengths, scores] = [found.probabilities(), found.outlier_scores()];
        Ok((
            copied(py, found.labels(), Some(1))?,
            copied(py, strengths, Some(1))?,
            copied(py, scores, Some(1))?,
        ))
    }

    fn membership(&self, py: Python, array: Borrowed) -> PyResult<Py<PyAny>> {
        let shape = [array.points()?.rows(), self.clusters];
        matrix(py, self.ask(py, &array, |found| found.memberships())?, shape)
    }
}

impl TopicPredictor {
    fn ask<T: Send>(
        &self,
        py: Python,
        array: &Borrowed,
        question: impl FnOnce(TopicPrediction) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let points = array.points()?;
        let (warnings, answer) = detached(py, || {
            let found = self.predictor.predict(points)?;
            Ok((texts(found.warnings()), question(found)?))
        })?;
        warn(py, warnings).map(|()| answer)
    }
}
