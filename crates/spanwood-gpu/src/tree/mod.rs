//! Search in few dimensions: each unit walks a spatial tree for one query.

mod link;
mod nearest;
mod outsider;
mod split;
mod trial;
mod walk;

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{LEAF, NONE, Norm, Result, Span};

pub use self::split::arrange;
use self::walk::{Nodes, NodesLaunch, end_site, first_site};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::distance::RowsLaunch;
use crate::key::GraphBuffers;
use crate::neighbours::HeapBuffers;
use crate::rounds::{Doubts, State};
use crate::search::{Queries, Search};
use crate::sites::Sites;

/// Queries in one launch: enough to keep a large card busy, and the fewest that fill one.
const BATCH: usize = 1 << 20;
const LEAST_BATCH: usize = 1 << 17;
/// The walks of a trial.
const TRIED: usize = 512;

pub struct Tree<'a, R: Runtime, F> {
    device: &'a Device<R>,
    sites: usize,
    norm: Norm,
    leaves: usize,
    columns: usize,
    coordinates: Buffer<F>,
    boxes: Buffer<F>,
    least_cores: Buffer<F>,
    owners: Buffer<u32>,
}

impl<'a, R: Runtime, F: Scalar> Tree<'a, R, F> {
    /// The tree of sites that are in the order of its leaves.
    pub fn new(device: &'a Device<R>, sites: &Sites<F>) -> Result<Self> {
        let (leaves, columns) = (sites.searched.div_ceil(LEAF), sites.stride);
        let tree = Self {
            device,
            sites: sites.searched,
            norm: sites.norm,
            leaves,
            columns,
            coordinates: sites.coordinates.clone(),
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

    /// How many leaves a search for the nearest neighbour enters on average, if it stops at `most`.
    pub fn leaves_entered(&self, most: u32) -> Result<f64> {
        let (device, counts) = (self.device, self.device.empty::<u32>(TRIED.min(self.sites))?);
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
            outsider::summarise::launch::<F, R>(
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
            self.sites,
            leaves,
            leaves.next_power_of_two(),
            self.norm,
        )
    }
}

impl<R: Runtime, F: Scalar> Search<F> for Tree<'_, R, F> {
    fn nearest(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        heaps: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()> {
        queries.in_batches(self.device, self.batch(), span, |batch| {
            let (client, cubes) = (&self.device.client, spread(batch.range.len()));
            nearest::nearest::launch::<F, R>(
                client,
                cubes,
                CUBE,
                self.nodes(),
                graph.arg(),
                batch.arg(),
                heaps.arg(),
                self.device.alarm.arg(),
                self.columns,
            );
            Ok(())
        })
    }

    fn link(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        best: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()> {
        self.summarise(graph);
        queries.in_batches(self.device, self.batch(), span, |batch| {
            link::cheapest::launch::<F, R>(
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

    fn rescan(&self, state: &State<F>, doubts: Doubts<F>, span: Span) -> Result<()> {
        let client = &self.device.client;
        self.summarise(&state.graph);
        let reaches = self.device.filled(state.components.len(), NONE)?;
        let cubes = spread(state.components.of.len());
        outsider::seed::launch::<F, R>(
            client,
            cubes,
            CUBE,
            self.nodes(),
            state.graph(),
            reaches.arg(),
            self.columns,
        );
        doubts.queries().in_batches(self.device, self.batch(), span, |batch| {
            let cubes = spread(batch.range.len());
            outsider::seek::launch::<F, R>(
                client,
                cubes,
                CUBE,
                self.nodes(),
                state.graph(),
                batch.arg(),
                doubts.bounds.arg(),
                reaches.arg(),
                state.memory(),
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
            let first = first_site::<F>(nodes, node);
            for site in first..end_site::<F>(nodes, first) {
                low = min(low, nodes.coordinates[site * columns + column]);
                high = max(high, nodes.coordinates[site * columns + column]);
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
