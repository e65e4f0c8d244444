//! The fit behind `spanwood.DBSCAN`.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use spanwood::{Dbscan, Error, Graph, check_memory};

use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::host::copied;
use crate::job::{Job, detached, texts, warn};
use crate::settings::{Options, settings};

type List<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, module = "spanwood._native")]
pub struct DbscanClustering(pub spanwood::DbscanClustering);

/// Rows or their distances, or a sparse matrix's places, entries and number of rows.
#[derive(FromPyObject)]
pub enum Table<'py> {
    Sparse([PyReadonlyArray1<'py, i64>; 2], PyReadonlyArray1<'py, f64>, usize),
    Dense(Borrowed<'py>),
}

/// Runs a job on the graph of a sparse matrix.
fn with_graph<T: Send>(
    py: Python,
    ends: &[PyReadonlyArray1<i64>; 2],
    distances: &PyReadonlyArray1<f64>,
    job: impl FnOnce(Graph) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let (source, target, distances) =
        (ends[0].as_slice()?, ends[1].as_slice()?, distances.as_slice()?);
    detached(py, || job(Graph::new(source, target)?.weights(distances)?))
}

/// Returns the result, and the seconds that each stage took.
#[pyfunction]
pub fn dbscan(
    py: Python,
    table: Table,
    weights: Option<PyReadonlyArray1<f64>>,
    boxsize: Vec<f64>,
    options: Options,
) -> PyResult<(DbscanClustering, Vec<(String, f64)>)> {
    let (job, dbscan) = (Job::default(), settings::<Dbscan>(&options)?.boxsize(&boxsize));
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let report = |progress| job.report(progress);
    let clustering = match &table {
        Table::Sparse(ends, distances, rows) => {
            with_graph(py, ends, distances, |graph| dbscan.fit_graph(graph.nodes(*rows), weights))?
        }
        Table::Dense(array) => {
            let points = array.points()?;
            job.run(py, || match weights {
                None => dbscan.fit_with(points, report),
                Some(weights) => dbscan.fit_weighted_with(points, weights, report),
            })?
        }
    };
    warn(py, texts(clustering.warnings()))?;
    Ok((DbscanClustering(clustering), job.stage_seconds()))
}

#[pymethods]
impl DbscanClustering {
    fn labels<'py>(&self, py: Python<'py>, threads: Option<usize>) -> PyResult<List<'py, i32>> {
        copied(py, self.0.labels(), threads)
    }

    fn core_rows<'py>(&self, py: Python<'py>) -> PyResult<List<'py, isize>> {
        let rows = self.0.labels().len();
        let core_rows = detached(py, || {
            check_memory(24 * rows, format_args!("the core rows among {rows}"))?;
            Ok(self.0.core_rows())
        })?;
        copied(py, bytemuck::cast_slice(core_rows), Some(1))
    }

    fn n_clusters(&self) -> usize {
        self.0.n_clusters()
    }

    fn device(&self) -> String {
        self.0.device().to_string()
    }

    /// The settings, as JSON.
    fn settings(&self) -> String {
        serde_json::json!(self.0.settings()).to_string()
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        fitted: Option<Borrowed>,
        new: Table,
        threads: Option<usize>,
        device: &str,
    ) -> PyResult<List<'py, i32>> {
        let labels = match &new {
            Table::Sparse(ends, distances, rows) => {
                with_graph(py, ends, distances, |graph| self.0.predict_graph(graph, *rows))?
            }
            Table::Dense(array) => {
                let (fitted, new) =
                    (fitted.as_ref().map(Borrowed::points).transpose()?, array.points()?);
                let (job, device) = (Job::default(), device.parse().map_err(exception)?);
                let report = |progress| job.report(progress);
                let found =
                    job.run(py, || self.0.predict_with(fitted, new, device, threads, report))?;
                warn(py, texts(&found.warnings)).map(|()| found.labels)?
            }
        };
        Ok(labels.into_pyarray(py))
    }
}
