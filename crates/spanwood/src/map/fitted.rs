//! The result of a fit of a map.

use spanwood_core::parallel::*;
use spanwood_core::{Metric, Observer, Points, Result, Span, Stage, reserve, zeroed_table};

use super::NeighborMap;
use super::graphs::Graphs;
use super::layout::{lay_out, seconds};
use crate::device::Ran;
use crate::fitted::check_fitted;
use crate::topics::NeighbourGraph;
use crate::{Device, Warning};

/// What [`NeighborMap`] found.
#[derive(Debug, Clone)]
pub struct FittedMap {
    pub(super) settings: NeighborMap,
    pub(super) coordinates: Vec<f32>,
    /// Each point's first row.
    pub(super) first_rows: Vec<usize>,
    pub(super) is_exact: bool,
    pub(super) device: Device,
    pub(super) warnings: Vec<Warning>,
}

impl FittedMap {
    /// Lays out a graph, whose search gave those `warnings`.
    pub(super) fn new(
        settings: NeighborMap,
        graph: &NeighbourGraph,
        mut warnings: Vec<Warning>,
        observer: Observer,
    ) -> Result<Self> {
        let (rows, dimensions) = (graph.points_of_rows.len(), settings.n_components);
        let bytes = graph.len() * (24 * graph.k + 12 * dimensions + 64) + 4 * rows * dimensions;
        reserve(bytes, format_args!("the map of {rows} rows"))?;
        let span = Span::begin(observer, Stage::Layout)?;
        let graphs = Graphs::new(graph);
        let Ran { result: positions, device, warnings: later } =
            settings.device.run(&[], seconds(&graphs, dimensions), |backend, _| {
                lay_out(backend, &graphs, dimensions, span)
            })?;
        warnings.extend(later);

        let mut coordinates = zeroed_table(rows * dimensions);
        let places = coordinates.par_chunks_mut(dimensions).zip(&graph.points_of_rows);
        places.for_each(|(place, &point)| match usize::try_from(point) {
            Ok(point) => place.copy_from_slice(&positions[point * dimensions..][..dimensions]),
            Err(_) => place.fill(f32::NAN),
        });
        let (first_rows, is_exact) = (graph.first_rows_and_sizes().0, graph.exact);
        Ok(Self { settings, coordinates, first_rows, is_exact, device, warnings })
    }

    /// Each row's coordinates, a row after another. Copies of a row share a place, and a row that
    /// holds a NaN or an infinity has NaN.
    pub fn coordinates(&self) -> &[f32] {
        &self.coordinates
    }

    /// The number of coordinates that each row has.
    pub fn n_components(&self) -> usize {
        self.settings.n_components
    }

    /// The settings of the fit.
    pub fn settings(&self) -> &NeighborMap {
        &self.settings
    }

    /// The metric of the fit.
    pub fn metric(&self) -> Metric {
        self.settings.metric
    }

    /// Whether the graph was of the true neighbours.
    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    /// The device that laid it out.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// One row's coordinates.
    pub(super) fn of(&self, row: usize) -> &[f32] {
        &self.coordinates[row * self.n_components()..][..self.n_components()]
    }

    /// Refuses points that have another number of rows than those that were fitted.
    pub(crate) fn expect_rows(&self, points: Points) -> Result<()> {
        check_fitted(Some(points), self.coordinates.len() / self.n_components(), self.metric())
    }
}
