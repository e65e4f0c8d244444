//! The search by which topics and maps place new rows: for their nearest fitted points.

use spanwood_core::{Metric, Observer, Points, Reader, Result};

use crate::fitted::with_rows;
use crate::{Device, NearestNeighbors, NeighborIndex, Neighbors};

/// A row is a copy of its nearest point if that is within this share of a usual distance nearby.
pub const SAME_POINT: f64 = 1e-3;

/// An index whose rows are a fit's points, in their order.
#[derive(Debug)]
pub struct PointIndex {
    index: NeighborIndex,
    metric: Metric,
}

/// What a [`PointIndex`] found.
pub struct NearestPoints {
    /// Each row's largest value in size. It is NaN or infinite in one that was not searched for.
    pub magnitudes: Vec<f64>,
    /// The other rows.
    pub finite: Vec<usize>,
    /// Their nearest points, unless there is no such row.
    pub neighbours: Option<Neighbors>,
}

impl PointIndex {
    /// Indexes a copy of the points' first rows, which are on the host, in f32 if `single`.
    pub fn new(
        Reader { points: fitted, metric }: Reader,
        first_rows: &[usize],
        single: bool,
        device: Device,
        threads: Option<usize>,
    ) -> Result<Self> {
        let search = NearestNeighbors::new().metric(metric).device(device);
        let search = threads.into_iter().fold(search, NearestNeighbors::threads);
        let index = with_rows(fitted, first_rows, single, |points| search.fit(points))?;
        Ok(Self { index, metric })
    }

    /// The `k` nearest points of the finite rows, which are on the host, taken as f32 if `single`.
    pub fn nearest(
        &self,
        points: Points,
        single: bool,
        k: usize,
        observer: Observer,
    ) -> Result<NearestPoints> {
        let rows = Vec::from_iter(0..points.rows() as u32);
        let magnitudes = Reader { points, metric: self.metric }.magnitudes::<f64>(&rows);
        let finite = Vec::from_iter((0..rows.len()).filter(|&row| magnitudes[row].is_finite()));
        let search = |queries: Points| self.index.k_nearest_with(Some(queries), k, observer);
        let neighbours = (!finite.is_empty()).then(|| with_rows(points, &finite, single, search));
        Ok(NearestPoints { magnitudes, neighbours: neighbours.transpose()?, finite })
    }
}
