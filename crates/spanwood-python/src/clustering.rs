//! What a fitted `spanwood.HDBSCAN` can be asked.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use spanwood::{Dbcv, Error, Icicle, check_memory, default_threads};

use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::host::{copied, filled, linkage_rows, matrix, table};
use crate::job::{detached, texts};
use crate::predictor::{Predictor, SparseDistances};
use crate::settings::{Options, settings};

type List<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, module = "spanwood._native")]
pub struct Clustering(pub spanwood::Clustering);

#[pymethods]
impl Clustering {
    /// The labels and the probabilities.
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<(List<'py, i32>, List<'py, f64>)> {
        let (fit, threads) = (self.ready(py, 12)?, self.0.settings().thread_count());
        Ok((copied(py, fit.labels(), threads)?, copied(py, fit.probabilities(), threads)?))
    }

    fn core_distances<'py>(&self, py: Python<'py>) -> PyResult<List<'py, f64>> {
        copied(py, self.ready(py, 8)?.core_distances(), self.0.settings().thread_count())
    }

    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Option<List<'py, u32>>> {
        self.ready(py, 4)?.weights().map(|weights| copied(py, weights, Some(1))).transpose()
    }

    fn device(&self) -> String {
        self.0.device().to_string()
    }

    fn warnings(&self) -> Vec<String> {
        texts(self.0.warnings())
    }

    /// The settings of the fit, as JSON.
    fn settings(&self) -> String {
        serde_json::json!(self.0.settings()).to_string()
    }

    /// With a number of clusters, it finds the epsilon that gives them.
    fn recut(&self, py: Python, options: Options, clusters: Option<usize>) -> PyResult<Self> {
        let settings = settings(&options)?;
        let cut = |fit: &spanwood::Clustering| match clusters {
            None => fit.recut(&settings),
            Some(clusters) => fit.recut_to_count(&settings, clusters),
        };
        self.read(py, 96, cut).map(Self)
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

    fn centroids(&self, py: Python, fitted: Borrowed) -> PyResult<Py<PyAny>> {
        let points = fitted.points()?;
        let shape = [self.ready(py, 0)?.n_clusters(), points.columns()];
        matrix(py, detached(py, || self.0.centroids(points))?, shape)
    }

    /// The row of each cluster's medoid.
    fn medoids(&self, py: Python, fitted: Borrowed) -> PyResult<Vec<usize>> {
        let points = fitted.points()?;
        self.read(py, 0, |fit| fit.medoids(points))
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
        let predictor = predictor?.threads(threads.unwrap_or_else(default_threads)).device(device);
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
        self.read(py, 0, |fit| spanwood::SparseDistances::new(fit, rows, places, distances))
            .map(SparseDistances)
    }

    fn spanning_tree(&self, py: Python) -> PyResult<Py<PyAny>> {
        let fit = self.ready(py, 24)?;
        let shape = [fit.spanning_tree().len(), 3];
        let fill = |first: usize, out: &mut [f64]| {
            let edges = (first..).map_while(|rank| fit.spanning_tree_edge(rank));
            for (row, edge) in out.as_chunks_mut().0.iter_mut().zip(edges) {
                *row = [edge.a as f64, edge.b as f64, edge.weight];
            }
        };
        let edges = filled(py, shape, fit.settings().thread_count(), fill)?;
        Ok(edges.reshape(shape)?.into_any().unbind())
    }

    fn linkage(&self, py: Python) -> PyResult<Py<PyAny>> {
        table(py, self.read(py, 88, |fit| Ok(linkage_rows(&fit.linkage()?)))?)
    }

    /// The table, and each label's cluster in it.
    fn condensed_tree(&self, py: Python) -> PyResult<(Py<PyAny>, Vec<usize>)> {
        let (rows, chosen) = self.read(py, 96, |fit| {
            let tree = fit.condensed_tree();
            let rows = tree
                .edges
                .into_iter()
                .map(|e| [e.parent as f64, e.child as f64, e.lambda, e.size as f64]);
            Ok((rows.collect(), tree.selected))
        })?;
        Ok((table(py, rows)?, chosen))
    }

    /// The bars, as left, right, top, bottom and label; and the splits.
    fn icicle(&self, py: Python) -> PyResult<(Py<PyAny>, Py<PyAny>)> {
        let Icicle { bars, splits, .. } = self.read(py, 48, |fit| fit.icicle())?;
        let bars = bars
            .iter()
            .map(|bar| [bar.across[0], bar.across[1], bar.down[0], bar.down[1], bar.label.into()]);
        let splits = splits.iter().map(|split| [split.across[0], split.across[1], split.distance]);
        Ok((table(py, bars.collect())?, table(py, splits.collect())?))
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
        detached(py, || {
            self.0.build_hierarchy()?;
            let rows = self.0.labels().len();
            check_memory(bytes * rows, format_args!("a result for {rows} rows"))?;
            work(&self.0)
        })
    }

    /// The fit, once its hierarchy is on the host and there is room for that many bytes a row.
    pub fn ready(&self, py: Python, bytes: usize) -> PyResult<&spanwood::Clustering> {
        self.read(py, bytes, |_| Ok(())).map(|()| &self.0)
    }
}

/// DBCV, and each cluster's part in it.
#[pyfunction]
pub fn dbcv<'py>(
    py: Python<'py>,
    array: Borrowed,
    labels: PyReadonlyArray1<i32>,
    options: Options,
) -> PyResult<(f64, List<'py, f64>)> {
    let (points, labels) = (array.points()?, labels.as_slice()?);
    let scorer: Dbcv = settings(&options)?;
    let validity = detached(py, || scorer.score(points, labels))?;
    Ok((validity.index(), PyArray1::from_slice(py, validity.clusters())))
}
