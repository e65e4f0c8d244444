//! The nearest core point within a radius, from each point that is not one.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result, Span};

use super::KdTree;
use super::walk::{Nodes, Pruning, Query, candidates, distance_to, next_leaf, start, take, within};
use crate::Scalar;
use crate::device::{Buffer, CUBE, check_loops, spread};
use crate::neighbours::Batch;
use crate::neighbours::key::{GraphBuffers, assign};
use crate::points::distance::{Rows, comes_first};

impl<R: Runtime, F: Scalar> KdTree<R, F> {
    /// Each point's nearest core point within a squared radius, or [`NONE`]. Of several at one
    /// distance, it is that whose coordinates come first. The graph is from
    /// [`Self::components_within`].
    pub fn nearest_core_points(
        &self,
        graph: &GraphBuffers<F>,
        radius: F,
        span: Span,
    ) -> Result<Buffer<u32>> {
        let (device, nearest) = (&self.device, self.device.empty(self.shape.points)?);
        self.find_least_cores(graph);
        self.in_batches(self.own_points(), span, |batch| {
            // SAFETY: see `nodes`. The other buffers have a place for each point.
            unsafe {
                nearest_core::launch_unchecked::<F, R>(
                    &device.client,
                    spread(batch.range.len()),
                    CUBE,
                    1,
                    self.nodes(self.in_packets),
                    self.rows(),
                    graph.cores.arg(),
                    batch.arg(),
                    radius,
                    nearest.arg(),
                    device.alarm.arg(),
                );
            }
            Ok(())
        })?;
        Ok(nearest)
    }
}

#[cube(launch_unchecked)]
fn nearest_core<F: Float + CubeElement, N: Size>(
    nodes: &Nodes<F>,
    rows: &Rows<F, N>,
    cores: &Array<F>,
    batch: &Batch,
    radius: F,
    nearest: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS >= batch.count {
        terminate!();
    }
    let own = batch.points[batch.first + ABSOLUTE_POS] as usize;
    if cores[own] <= radius {
        nearest[own] = own as u32;
        terminate!();
    }
    // It is a component of its own, so the walk enters just the nodes that have a core point.
    let query = Query::<F> { core: F::new(0.0), gain: F::new(1.0), component: own as u32 };
    let mut limit = within::<F>(radius);
    let mut walk = start::<F>(nodes, own);
    let mut best = NONE.runtime();
    loop {
        if !next_leaf::<F>(&mut walk, nodes, &query, &limit, comptime!(Pruning::NoCostlier)) {
            break;
        }
        let mut near = candidates::<F>(&walk, nodes, query.gain, limit.distance);
        while near.bits != 0 {
            let point = take(&mut near);
            let distance = distance_to::<F>(&walk, nodes, point);
            if cores[point] <= radius && distance <= limit.distance {
                let mut wins = true.runtime();
                if best != NONE && distance == limit.distance {
                    wins = comes_first::<F, N>(rows, point as u32, best);
                }
                if wins {
                    best = point as u32;
                    assign::<F>(&mut limit, &within::<F>(distance));
                }
            }
        }
    }
    nearest[own] = best;
    check_loops(alarm);
}
