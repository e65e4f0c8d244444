//! Search in few dimensions: each unit walks a spatial tree for one query.

mod nearest;
mod outsider;
mod walk;

use cubecl::prelude::*;
use spanwood_core::{KdTree, NONE, Problem, Result, Span};

use self::walk::NodesLaunch;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::neighbours::HeapBuffers;
use crate::rounds::{Queries, Search, State};

/// Queries in one launch: enough to fill a large card, and brief on a small one.
const BATCH: usize = 1 << 20;

pub struct Tree<'a, R: Runtime, F> {
    device: &'a Device<R>,
    shape: &'a KdTree<F>,
    columns: usize,
    coordinates: Buffer<F>,
    boxes: Buffer<F>,
    least_cores: Buffer<F>,
    owners: Buffer<u32>,
}

impl<'a, R: Runtime, F: Scalar> Tree<'a, R, F> {
    pub fn new(device: &'a Device<R>, problem: &Problem<F>, shape: &'a KdTree<F>) -> Result<Self> {
        Ok(Self {
            device,
            shape,
            columns: problem.sites.stride,
            coordinates: device.upload(&problem.sites.coordinates)?,
            boxes: device.upload(&shape.boxes)?,
            least_cores: device.empty(2 * shape.leaves)?,
            owners: device.empty(2 * shape.leaves)?,
        })
    }

    fn nodes(&self) -> NodesLaunch<F, R> {
        let leaves = self.shape.leaves;
        NodesLaunch::new(
            self.coordinates.arg(),
            self.boxes.arg(),
            self.least_cores.arg(),
            self.owners.arg(),
            self.coordinates.len() / self.columns,
            leaves,
            leaves.next_power_of_two(),
        )
    }
}

impl<R: Runtime, F: Scalar> Search<F> for Tree<'_, R, F> {
    fn nearest(
        &self,
        state: &State<F>,
        queries: Queries,
        heaps: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()> {
        queries.in_batches(self.device, BATCH, span, |batch| {
            let (client, cubes) = (&self.device.client, spread(batch.range.len()));
            nearest::nearest::launch::<F, R>(
                client,
                cubes,
                CUBE,
                self.nodes(),
                state.graph(),
                batch.arg(),
                heaps.arg(),
                self.device.alarm.arg(),
                self.columns,
            );
            Ok(())
        })
    }

    fn rescan(
        &self,
        state: &State<F>,
        doubtful: Queries,
        bounds: &Buffer<F>,
        span: Span,
    ) -> Result<()> {
        let (client, leaves) = (&self.device.client, self.shape.leaves);
        for level in std::iter::once(leaves..2 * leaves).chain(self.shape.levels()) {
            outsider::summarise::launch::<F, R>(
                client,
                spread(level.len()),
                CUBE,
                state.graph(),
                level.start,
                level.end,
                self.nodes(),
            );
        }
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
        doubtful.in_batches(self.device, BATCH, span, |batch| {
            let cubes = spread(batch.range.len());
            outsider::seek::launch::<F, R>(
                client,
                cubes,
                CUBE,
                self.nodes(),
                state.graph(),
                batch.arg(),
                bounds.arg(),
                reaches.arg(),
                state.memory(),
                self.device.alarm.arg(),
                self.columns,
            );
            Ok(())
        })
    }
}
