//! The fit and the predictor behind `spanwood.NeighborMap` and `Topics.map_`.

use pyo3::prelude::*;
use spanwood::{NeighborMap, check_memory};

use crate::dlpack::Borrowed;
use crate::error::exception;
use crate::graph_fit::Summary;
use crate::host::matrix;
use crate::job::{Job, detached, texts, warn};
use crate::settings::{Options, settings};
use crate::topics::TopicClustering;

#[pyclass(frozen, module = "spanwood._native")]
pub struct FittedMap(pub spanwood::FittedMap);

#[pyclass(frozen, module = "spanwood._native")]
pub struct MapPredictor {
    predictor: spanwood::MapPredictor,
    dimensions: usize,
}

/// Returns the result, and the seconds that each stage took.
#[pyfunction]
pub fn neighbor_map(
    py: Python,
    array: Borrowed,
    options: Options,
) -> PyResult<(FittedMap, Vec<(String, f64)>)> {
    let (job, points, map) = (Job::default(), array.points()?, settings::<NeighborMap>(&options)?);
    let map = job.run(py, || map.fit_with(points, |progress| job.report(progress)))?;
    Ok((FittedMap(map), job.stage_seconds()))
}

#[pyfunction]
pub fn map_of_topics(
    py: Python,
    topics: &TopicClustering,
    options: Options,
) -> PyResult<FittedMap> {
    let map = settings::<NeighborMap>(&options)?;
    detached(py, || map.fit_topics(&topics.0)).map(FittedMap)
}

fn table(py: Python, coordinates: &[f32], dimensions: usize) -> PyResult<Py<PyAny>> {
    check_memory(size_of_val(coordinates), "a copy of the map").map_err(exception)?;
    matrix(py, coordinates.to_vec(), [coordinates.len() / dimensions, dimensions])
}

#[pymethods]
impl FittedMap {
    fn coordinates(&self, py: Python) -> PyResult<Py<PyAny>> {
        table(py, self.0.coordinates(), self.0.n_components())
    }

    fn summary(&self) -> Summary {
        Summary::new(self.0.is_exact(), self.0.device(), self.0.warnings(), self.0.settings())
    }

    fn predictor(
        &self,
        py: Python,
        fitted: Borrowed,
        threads: Option<usize>,
        device: &str,
    ) -> PyResult<MapPredictor> {
        let (points, device) = (fitted.points()?, device.parse().map_err(exception)?);
        let predictor = detached(py, || self.0.predictor_on(points, device, threads))?;
        Ok(MapPredictor { predictor, dimensions: self.0.n_components() })
    }
}

#[pymethods]
impl MapPredictor {
    fn predict(&self, py: Python, array: Borrowed) -> PyResult<Py<PyAny>> {
        let points = array.points()?;
        let placed = detached(py, || self.predictor.predict(points))?;
        warn(py, texts(placed.warnings()))?;
        table(py, placed.coordinates(), self.dimensions)
    }
}
