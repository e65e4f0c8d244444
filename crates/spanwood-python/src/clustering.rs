//! What a fitted `spanwood.HDBSCAN` can be asked.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use spanwood::internal::{
    self, Icicle, OnHost, condensed_table, icicle, linkage_table, row_tables, tree_table,
};
use spanwood::{Dbcv, Error, Points};
use spanwood_core::reserve;

use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::hdbscan::Options;
use crate::host::{matrix, table};
use crate::job::{Job, detached};
use crate::predictor::{Predictor, SparseDistances};

type List<'py, T> = Bound<'py, PyArray1<T>>;
type Rows<'py> = (List<'py, i32>, List<'py, f64>, List<'py, f64>);

#[pyclass(frozen, module = "spanwood._native")]
pub struct Clustering(pub spanwood::Clustering);

#[pymethods]
impl Clustering {
    /// The labels, the probabilities and the core distances.
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Rows<'py>> {
        let (labels, [probabilities, cores]) = self.read(py, 20, row_tables)?;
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
        self.read(py, 96, |fit| fit.recut(&options.builder()?)).map(Self)
    }

    fn dbscan<'py>(&self, py: Python<'py>, cut: f64, size: usize) -> PyResult<List<'py, i32>> {
        Ok(self.read(py, 32, |fit| fit.dbscan(cut, size))?.into_pyarray(py))
    }

    fn outlier_scores<'py>(&self, py: Python<'py>) -> PyResult<List<'py, f64>> {
        Ok(self.read(py, 16, |fit| Ok(fit.outlier_scores()))?.into_pyarray(py))
    }

    fn persistence<'py>(&self, py: Python<'py>) -> PyResult<List<'py, f64>> {
        Ok(self.read(py, 16, |fit| Ok(fit.persistence()))?.into_pyarray(py))
    }

    fn exemplars<'py>(&self, py: Python<'py>) -> PyResult<Vec<List<'py, isize>>> {
        let signed = |rows: Vec<usize>| bytemuck::cast_vec::<_, isize>(rows).into_pyarray(py);
        Ok(self.read(py, 24, |fit| Ok(fit.exemplars()))?.into_iter().map(signed).collect())
    }

    fn relative_validity(&self, py: Python) -> PyResult<f64> {
        self.read(py, 16, |fit| Ok(fit.relative_validity()))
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
        let predictor = self.read(py, 64, |fit| match points {
            Some(points) => fit.predictor(points),
            None => fit.precomputed_predictor(),
        });
        let predictor = predictor?.threads_or_all(threads).device(device);
        Ok(Predictor::new(predictor, &self.0))
    }

    /// The entries of a sparse matrix of distances from that many new rows, for the predictor.
    fn sparse_distances(
        &self,
        py: Python,
        places: [PyReadonlyArray1<i64>; 2],
        distances: PyReadonlyArray1<f64>,
        rows: usize,
    ) -> PyResult<SparseDistances> {
        let (places, distances) =
            ([places[0].as_slice()?, places[1].as_slice()?], distances.as_slice()?);
        detached(py, || internal::SparseDistances::new(&self.0, rows, places, distances))
            .map(SparseDistances)
    }

    fn spanning_tree(&self, py: Python) -> PyResult<Py<PyAny>> {
        table(py, self.read(py, 24, tree_table)?)
    }

    fn linkage(&self, py: Python) -> PyResult<Py<PyAny>> {
        table(py, self.read(py, 88, linkage_table)?)
    }

    /// The table, and each label's cluster in it.
    fn condensed_tree(&self, py: Python) -> PyResult<(Py<PyAny>, Vec<usize>)> {
        let (rows, chosen) = self.read(py, 96, |fit| Ok(condensed_table(fit)))?;
        Ok((table(py, rows)?, chosen))
    }

    /// The bars, as left, right, top, bottom and label; and the splits.
    fn icicle(&self, py: Python) -> PyResult<(Py<PyAny>, Py<PyAny>)> {
        let Icicle { bars, splits, .. } = self.read(py, 48, icicle)?;
        let bars = bars
            .iter()
            .map(|bar| [bar.across[0], bar.across[1], bar.down[0], bar.down[1], bar.label.into()]);
        Ok((table(py, bars.collect())?, table(py, splits)?))
    }
}

impl Clustering {
    /// Works something out from the fit, in about that many bytes a row.
    fn read<T: Send>(
        &self,
        py: Python,
        bytes: usize,
        work: impl FnOnce(&spanwood::Clustering) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let rows = self.0.labels().len();
        detached(py, || {
            reserve(bytes * rows, format_args!("a result for {rows} rows"))?;
            work(&self.0)
        })
    }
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
    let validity = job.run(py, || {
        let settings = Dbcv::new().metric(metric.parse()?).raw_distances(raw_distances);
        let settings = dimensions.into_iter().fold(settings, Dbcv::dimensions);
        let settings = threads.into_iter().fold(settings, Dbcv::threads);
        settings.score_with(points, labels, |progress| job.report(progress))
    })?;
    Ok((validity.index(), PyArray1::from_slice(py, validity.clusters())))
}
