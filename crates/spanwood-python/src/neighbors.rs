//! The index behind `spanwood.NearestNeighbors`.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use spanwood::NearestNeighbors;

use crate::dlpack::{Borrowed, give};
use crate::host::fetch_points;
use crate::job::{Job, detached, texts};
use crate::settings::{Options, settings};

#[pyclass(frozen, module = "spanwood._native")]
pub struct NeighborIndex(spanwood::NeighborIndex);

/// What a search found, which Python sees as a dict.
#[derive(IntoPyObject)]
pub struct Found<'py> {
    /// Where each query's neighbours start, unless all have as many.
    starts: Option<Bound<'py, PyArray1<isize>>>,
    indices: Py<PyAny>,
    distances: Py<PyAny>,
    device: String,
    warnings: Vec<String>,
    stage_seconds: Vec<(String, f64)>,
}

#[pymethods]
impl NeighborIndex {
    #[new]
    fn new(py: Python, array: Borrowed, options: Options) -> PyResult<Self> {
        let (points, settings) = (array.points()?, settings::<NearestNeighbors>(&options)?);
        detached(py, || settings.fit(points)).map(Self)
    }

    /// A copy on the host of the fitted rows.
    fn points(&self, py: Python) -> PyResult<Py<PyAny>> {
        fetch_points(py, self.0.points())
    }

    fn warnings(&self) -> Vec<String> {
        texts(self.0.warnings())
    }

    /// Tables of `k` columns: where the queries were if `in_place`, and otherwise on the host.
    fn k_nearest<'py>(
        &self,
        py: Python<'py>,
        queries: Option<Borrowed>,
        k: usize,
        in_place: bool,
    ) -> PyResult<Found<'py>> {
        let (job, queries) = (Job::default(), queries.as_ref().map(Borrowed::points).transpose()?);
        let report = |progress| job.report(progress);
        let (indices, distances, device, warnings) = job.run(py, || {
            if in_place {
                let found = self.0.k_nearest_stored_with(queries, k, report)?;
                return Ok((found.indices, found.distances, found.device, texts(&found.warnings)));
            }
            let found = self.0.k_nearest_with(queries, k, report)?;
            let (device, warnings) = (found.device(), texts(found.warnings()));
            let (_, indices, distances) = found.into_parts();
            Ok((indices.into(), distances.into(), device, warnings))
        })?;
        Ok(Found {
            starts: None,
            stage_seconds: job.stage_seconds(),
            indices: give(py, indices, Some(k))?,
            distances: give(py, distances, Some(k))?,
            device: device.to_string(),
            warnings,
        })
    }

    fn within_radius<'py>(
        &self,
        py: Python<'py>,
        queries: Option<Borrowed>,
        radius: f64,
    ) -> PyResult<Found<'py>> {
        let (job, queries) = (Job::default(), queries.as_ref().map(Borrowed::points).transpose()?);
        let report = |progress| job.report(progress);
        let found = job.run(py, || self.0.within_radius_with(queries, radius, report))?;
        let (device, warnings) = (found.device().to_string(), texts(found.warnings()));
        let (starts, indices, distances) = found.into_parts();
        Ok(Found {
            starts: Some(bytemuck::cast_vec(starts).into_pyarray(py)),
            stage_seconds: job.stage_seconds(),
            indices: give(py, indices.into(), None)?,
            distances: give(py, distances.into(), None)?,
            device,
            warnings,
        })
    }
}
