//! Search in few dimensions: each unit walks a k-d tree for one query.
//!
//! The tree is split by count, by sorting all the nodes of a level at once.

mod nearest;
mod outgoing;
mod query_edges;
mod split;
mod trial;
mod walk;

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{LEAF, NONE, Norm, Result, Span};

pub use self::split::arrange;
use self::walk::{Nodes, NodesLaunch, end_point, first_point};
use super::Queries;
use super::heaps::{HeapBuffers, Keep};
use super::key::GraphBuffers;
use super::outgoing::{ActivePoints, BestEdgeBuffers};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::points::UniquePoints;
use crate::points::distance::RowsLaunch;

/// Queries in one launch: enough to keep a large GPU busy, and the fewest that fill one.
const BATCH: usize = 1 << 20;
const LEAST_BATCH: usize = 1 << 17;
/// The walks of a trial.
const TRIED: usize = 512;

#[derive(Clone)]
pub struct KdTree<R: Runtime, F> {
    device: Device<R>,
    points: usize,
    norm: Norm,
    leaves: usize,
    columns: usize,
    coordinates: Buffer<F>,
    boxes: Buffer<F>,
    least_cores: Buffer<F>,
    owners: Buffer<u32>,
}

impl<R: Runtime, F: Scalar> KdTree<R, F> {
    /// The tree of points that are in the order of its leaves.
    pub fn new(device: &Device<R>, points: &UniquePoints<F>) -> Result<Self> {
        let (leaves, columns) = (points.len().div_ceil(LEAF), points.stride);
        let tree = Self {
            device: device.clone(),
            points: points.len(),
            norm: points.norm,
            leaves,
            columns,
            coordinates: points.coordinates.clone(),
            boxes: device.empty(4 * leaves * columns)?,
            least_cores: device.empty(2 * leaves)?,
            owners: device.empty(2 * leaves)?,
        };
        for Range { start, end } in tree.levels() {
            let cubes = spread((end - start) * columns);
            measure::launch::<F, R>(&device.client, cubes, CUBE, start, end, columns, tree.nodes());
        }
        Ok(tree)
    }

    /// The same tree, over coordinates that have queries after its points.
    pub fn with_queries(&self, all: &UniquePoints<F>) -> Self {
        Self { coordinates: all.coordinates.clone(), ..self.clone() }
    }

    /// How many leaves a search for the nearest neighbour enters on average, if it stops at `most`.
    pub fn leaves_entered(&self, most: u32) -> Result<f64> {
        let (device, counts) = (&self.device, self.device.empty::<u32>(TRIED.min(self.points))?);
        trial::count_leaves::launch::<F, R>(
            &device.client,
            spread(counts.len()),
            CUBE,
            self.nodes(),
            most,
            counts.arg(),
            device.alarm.arg(),
            self.columns,
        );
        Ok(device.read(&counts)?.into_iter().map(f64::from).sum::<f64>() / counts.len() as f64)
    }

    /// Walks lengthen with the columns, and only on CUDA does a launch end with its process.
    fn batch(&self) -> usize {
        let halvings = if self.device.is_cuda() { 0 } else { self.columns.saturating_sub(3) / 2 };
        (BATCH >> halvings).max(LEAST_BATCH)
    }

    /// The leaves, and then the inner nodes one level at a time from the deepest.
    fn levels(&self) -> impl Iterator<Item = Range<usize>> {
        let (leaves, depth) = (self.leaves, self.leaves.next_power_of_two().ilog2());
        let inner = (0..depth).rev().map(move |d| 1 << d..leaves.min(2 << d));
        std::iter::once(leaves..2 * leaves).chain(inner)
    }

    fn summarise(&self, graph: &GraphBuffers<F>) {
        for Range { start, end } in self.levels() {
            let (client, cubes) = (&self.device.client, spread(end - start));
            outgoing::summarise::launch::<F, R>(
                client,
                cubes,
                CUBE,
                graph.arg(),
                start,
                end,
                self.nodes(),
            );
        }
    }

    fn nodes(&self) -> NodesLaunch<F, R> {
        let leaves = self.leaves;
        NodesLaunch::new(
            self.coordinates.arg(),
            self.boxes.arg(),
            self.least_cores.arg(),
            self.owners.arg(),
            self.points,
            leaves,
            leaves.next_power_of_two(),
            self.norm,
        )
    }

    /// Fills the queries' heaps, which are empty, by distance alone.
    pub fn nearest(&self, queries: Queries, heaps: &HeapBuffers<F>, span: Span) -> Result<()> {
        let (device, HeapBuffers { places, keep, .. }) = (&self.device, heaps);
        let in_registers = *places <= nearest::MOST_IN_REGISTERS && keep.is_sorted();
        queries.in_batches(device, self.batch(), span, |batch| {
            let (client, cubes) = (&device.client, spread(batch.range.len()));
            let (nodes, batch, heaps) = (self.nodes(), batch.arg(), heaps.arg());
            let (alarm, columns) = (device.alarm.arg(), self.columns);
            match in_registers {
                true => nearest::in_registers::launch::<F, R>(
                    client, cubes, CUBE, nodes, batch, heaps, alarm, columns, *places,
                ),
                false => nearest::in_heaps::launch::<F, R>(
                    client, cubes, CUBE, nodes, batch, heaps, alarm, columns,
                ),
            }
            Ok(())
        })?;
        if *keep == Keep::Nearest && !in_registers {
            heaps.sort(device);
        }
        Ok(())
    }

    /// Fills each query's heap, which is empty, with its cheapest edge. Every point is alone.
    pub fn cheapest_edges(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        best: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()> {
        self.summarise(graph);
        queries.in_batches(&self.device, self.batch(), span, |batch| {
            query_edges::cheapest::launch::<F, R>(
                &self.device.client,
                spread(batch.range.len()),
                CUBE,
                1,
                self.nodes(),
                RowsLaunch::new(self.coordinates.arg(), self.columns, self.norm),
                graph.arg(),
                batch.arg(),
                best.arg(),
                self.device.alarm.arg(),
                self.columns,
            );
            Ok(())
        })
    }

    /// Searches from the active points, so that each component's cheapest edge below its bound, if
    /// one of them has it, is some point's pick.
    pub fn outgoing_edges(
        &self,
        graph: &GraphBuffers<F>,
        active: &ActivePoints<F>,
        best: &BestEdgeBuffers<F>,
        span: Span,
    ) -> Result<()> {
        let client = &self.device.client;
        self.summarise(graph);
        let reaches = self.device.filled(active.bounds.len() / 2, NONE)?;
        let cubes = spread(self.points);
        outgoing::first_bounds::launch::<F, R>(
            client,
            cubes,
            CUBE,
            self.nodes(),
            graph.arg(),
            reaches.arg(),
            self.columns,
        );
        active.queries().in_batches(&self.device, self.batch(), span, |batch| {
            let cubes = spread(batch.range.len());
            outgoing::cheapest_outgoing::launch::<F, R>(
                client,
                cubes,
                CUBE,
                self.nodes(),
                graph.arg(),
                batch.arg(),
                active.bounds.arg(),
                reaches.arg(),
                best.arg(),
                self.device.alarm.arg(),
                self.columns,
            );
            Ok(())
        })
    }
}

/// Finds the boxes of one level's nodes. Each unit takes one column of one node.
#[cube(launch)]
fn measure<F: Float>(start: usize, end: usize, columns: usize, nodes: &mut Nodes<F>) {
    let (node, column) = (start + ABSOLUTE_POS / columns, ABSOLUTE_POS % columns);
    if node < end {
        let mut low = F::max_value();
        let mut high = F::min_value();
        if node >= nodes.leaves {
            let first = first_point::<F>(nodes, node);
            for point in first..end_point::<F>(nodes, first) {
                low = min(low, nodes.coordinates[point * columns + column]);
                high = max(high, nodes.coordinates[point * columns + column]);
            }
        } else {
            for child in 2 * node..2 * node + 2 {
                low = min(low, nodes.boxes[2 * child * columns + column]);
                high = max(high, nodes.boxes[(2 * child + 1) * columns + column]);
            }
        }
        nodes.boxes[2 * node * columns + column] = low;
        nodes.boxes[(2 * node + 1) * columns + column] = high;
    }
}
