//! Brute-force search, for many dimensions: bounds discard, and the one distance decides.
//!
//! The points are [partitioned](partition) into [`cells`]. A [`plan`] gives each query the cells that
//! its hyperplanes do not rule out, nearer ones first. In a [`sweep`], a matrix product
//! [filters](filter) their points, and the pairs that pass are measured and [collected](collect).
//!
//! The first sweep of a spanning tree notes each point's least bound to each cell. These are the group
//! bounds of Yinyang k-means, between points that never move, and Borůvka's rounds skip by them.

pub mod cells;
mod codes;
pub mod collect;
mod exact;
pub mod filter;
pub mod gates;
pub mod partition;
mod plain;
pub mod plan;
pub mod queries;
pub mod sweep;
pub mod tensor;
mod unit;

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{Frame, NONE, Result, Span};

use self::cells::Cells;
use self::collect::Collector;
use self::filter::PANEL;
use self::partition::Partition;
use self::plan::{CellChoice, Plan};
use self::queries::{CellBounds, QueryRows};
use super::Queries;
use super::heaps::{HeapBuffers, Keep};
use super::key::GraphBuffers;
use crate::Scalar;
use crate::device::{Buffer, Device};
use crate::points::UniquePoints;

/// Each plan goes this many times as far among the cells as the last, with narrower gates.
const GROWTH: usize = 16;

#[derive(Clone)]
pub struct BruteForce<R: Runtime, F> {
    pub cells: Cells<R, F>,
    partition: Partition<F>,
    /// The points that may be queries: those in the cells, or new ones after them.
    queries: Range<usize>,
    coordinates: Buffer<F>,
}

impl<R: Runtime, F: Scalar> BruteForce<R, F> {
    /// A search among some points, in the order of a partition with that many levels.
    pub fn new(
        device: &Device<R>,
        points: &UniquePoints<F>,
        frame: &Frame<F>,
        levels: usize,
    ) -> Result<Self> {
        let (partition, points) = Partition::new(device, points, frame, levels)?;
        let members = device.filled(points.len().next_multiple_of(PANEL), NONE)?;
        device.copy(&device.ascending(points.len())?, &members, 0);
        let cells =
            Cells::new(device, &points, partition.scale, members, device.read(&partition.starts)?)?;
        Ok(Self { cells, partition, queries: 0..points.len(), coordinates: points.coordinates })
    }

    /// The same search, from new queries with these numbers, which are above the points'.
    pub fn with_queries(&self, coordinates: Buffer<F>, queries: Range<usize>) -> Self {
        Self { queries, coordinates, ..self.clone() }
    }

    /// Room for every query's bounds to the cells.
    pub fn cell_bounds(&self, are_noted: bool) -> Result<CellBounds> {
        let (device, pitch) = (&self.cells.device, self.queries.len().next_multiple_of(PANEL));
        device.reserve((4 * (self.cells.len() + 1) * pitch) as u64)?;
        let (bounds, probes) = (device.empty(self.cells.len() * pitch)?, device.empty(pitch)?);
        Ok(CellBounds { bounds, probes, are_noted })
    }

    /// Fills the queries' heaps, which are empty, and their bounds.
    pub fn search(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        heaps: &[&HeapBuffers<F>],
        bounds: &CellBounds,
        span: Span,
    ) -> Result<()> {
        let (cells @ Cells { device, points, .. }, first) = (&self.cells, self.queries.start);
        let rows = &QueryRows::new(device, &self.coordinates, self.queries.clone())?;
        self.partition.locate(device, points, &queries, rows, bounds);
        let collector = Collector { graph, queries, heaps, rows };
        collector.open(cells);

        let probes = self.partition.probes();
        let share = 1.0 / (cells.len() + probes) as f32;
        if !heaps[0].are_limited && collector.can_estimate(probes * cells.most_panels()) {
            for probes in [0..1, 1..probes].into_iter().filter(|probes| !probes.is_empty()) {
                let span = span.part(probes.start as f32 * share, probes.end as f32 * share);
                let plan = Plan::new(cells, rows, bounds, CellChoice::Probes(probes))?;
                collector.estimate(cells, &plan, span)?;
            }
            collector.forget(device);
        }
        let (span, mut from) = (span.part(probes as f32 * share, 1.0), 0);
        while from < cells.len() {
            let to = (GROWTH * from).clamp(1, cells.len());
            let choice = if first == 0 {
                CellChoice::Mutually(from..to)
            } else {
                CellChoice::Relatives(from..to)
            };
            let plan = Plan::new(cells, rows, bounds, choice)?;
            collector.fill(cells, &plan, to, span.share(from..to, cells.len()))?;
            from = to;
        }
        if heaps[0].keep == Keep::Nearest {
            heaps[0].sort(device);
        }
        Ok(())
    }
}
