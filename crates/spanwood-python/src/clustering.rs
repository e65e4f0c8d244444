//! What a fitted `spanwood.HDBSCAN` can be asked.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use spanwood::internal::{
    Icicle, OnHost, condensed_table, icicle, linkage_table, row_tables, tree_table,
};
use spanwood::{Dbcv, Error, Points};

use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::hdbscan::Options;
use crate::host::{matrix, table};
use crate::job::{Job, all_pairs};
use crate::predictor::Predictor;

type List<'py, T> = Bound<'py, PyArray1<T>>;
type Rows<'py> = (List<'py, i32>, List<'py, f64>, List<'py, f64>);

#[pyclass(frozen, module = "spanwood._native")]
pub struct Clustering(pub spanwood::Clustering);

#[pymethods]
impl Clustering {
    /// The labels, the probabilities and the core distances.
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Rows<'py>> {
        let (labels, [probabilities, cores]) = detached(py, || row_tables(&self.0))?;
        Ok((labels.into_pyarray(py), probabilities.into_pyarray(py), cores.into_pyarray(py)))
    }

    fn device(&self) -> String {
        self.0.device().to_string()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings().iter().map(ToString::to_string).collect()
    }

    fn settings(&self) -> Vec<(&'static str, String)> {
        self.0.settings().texts()
    }

    fn recut(&self, py: Python, options: Options) -> PyResult<Self> {
        detached(py, || self.0.recut(&options.builder()?)).map(Self)
    }

    fn dbscan<'py>(&self, py: Python<'py>, cut: f64, size: usize) -> PyResult<List<'py, i32>> {
        Ok(detached(py, || self.0.dbscan(cut, size))?.into_pyarray(py))
    }

    fn outlier_scores<'py>(&self, py: Python<'py>) -> List<'py, f64> {
        py.detach(|| self.0.outlier_scores()).into_pyarray(py)
    }

    fn persistence<'py>(&self, py: Python<'py>) -> List<'py, f64> {
        py.detach(|| self.0.persistence()).into_pyarray(py)
    }

    fn exemplars<'py>(&self, py: Python<'py>) -> Vec<List<'py, isize>> {
        let signed = |rows: Vec<usize>| bytemuck::cast_vec::<_, isize>(rows).into_pyarray(py);
        py.detach(|| self.0.exemplars()).into_iter().map(signed).collect()
    }

    fn relative_validity(&self, py: Python) -> f64 {
        py.detach(|| self.0.relative_validity())
    }

    /// Each cluster's medoid, or else its centroid.
    fn centres(&self, py: Python, fitted: Borrowed, medoids: bool) -> PyResult<Py<PyAny>> {
        let points = fitted.points()?;
        let centres = detached(py, || {
            let on_host = OnHost::new(points)?;
            let points = on_host.points()?;
            match medoids {
                true => Ok(rows(points, &self.0.medoids(points)?)),
                false => Ok(self.0.centroids(points)?.concat()),
            }
        });
        matrix(py, centres?, [self.0.n_clusters(), points.columns()])
    }

    /// Without the fitted points, it takes distances to them.
    fn predictor(
        &self,
        py: Python,
        fitted: Option<Borrowed>,
        threads: Option<usize>,
        device: &str,
    ) -> PyResult<Predictor> {
        let device = device.parse().map_err(exception)?;
        let points = fitted.as_ref().map(Borrowed::points).transpose()?;
        let predictor = detached(py, || match points {
            Some(points) => self.0.predictor(points),
            None => self.0.precomputed_predictor(),
        });
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let predictor = predictor?.threads(threads.unwrap_or_else(cores)).device(device);
        Ok(Predictor::new(predictor, &self.0))
    }

    fn spanning_tree(&self, py: Python) -> PyResult<Py<PyAny>> {
        table(py, detached(py, || tree_table(&self.0))?)
    }

    fn linkage(&self, py: Python) -> PyResult<Py<PyAny>> {
        table(py, detached(py, || linkage_table(&self.0))?)
    }

    /// The table, and each label's cluster in it.
    fn condensed_tree(&self, py: Python) -> PyResult<(Py<PyAny>, Vec<usize>)> {
        let (rows, chosen) = py.detach(|| condensed_table(&self.0));
        Ok((table(py, rows)?, chosen))
    }

    /// The bars, as left, right, top, bottom and label; and the splits.
    fn icicle(&self, py: Python) -> PyResult<(Py<PyAny>, Py<PyAny>)> {
        let Icicle { bars, splits, .. } = detached(py, || icicle(&self.0))?;
        let bars = bars
            .iter()
            .map(|bar| [bar.across[0], bar.across[1], bar.down[0], bar.down[1], bar.label.into()]);
        Ok((table(py, bars.collect())?, table(py, splits)?))
    }
}

pub fn detached<T: Send>(
    py: Python,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(exception)
}

fn rows(points: Points, rows: &[usize]) -> Vec<f64> {
    let mut values = vec![0.0; rows.len() * points.columns()];
    values.chunks_mut(points.columns()).zip(rows).for_each(|(out, &row)| points.read(row, out));
    values
}

/// DBCV, and each cluster's part in it.
#[pyfunction]
pub fn dbcv<'py>(
    py: Python<'py>,
    array: Borrowed,
    labels: PyReadonlyArray1<i32>,
    metric: &str,
    dimensions: Option<f64>,
    raw_distances: bool,
    threads: Option<usize>,
) -> PyResult<(f64, List<'py, f64>)> {
    let (points, labels) = (array.points()?, labels.as_slice()?);
    let job = Job::default();
    let validity = job.run(py, all_pairs(points), || {
        let settings = Dbcv::new().metric(metric.parse()?).raw_distances(raw_distances);
        let settings = dimensions.into_iter().fold(settings, Dbcv::dimensions);
        let settings = threads.into_iter().fold(settings, Dbcv::threads);
        settings.score_with(points, labels, |progress| job.report(progress))
    })?;
    Ok((validity.index(), PyArray1::from_slice(py, validity.clusters())))
}
