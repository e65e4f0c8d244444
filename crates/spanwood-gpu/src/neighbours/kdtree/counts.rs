//! Whether a radius around each point holds enough rows. A query stops as soon as it does.

use cubecl::prelude::*;
use spanwood_core::{Result, Span};

use super::KdTree;
use super::walk::{
    Nodes, Pruning, candidates, is_in_reach, next_leaf, plain_query, start, stop, take, within,
};
use crate::Scalar;
use crate::device::{Buffer, CUBE, check_loops, spread};
use crate::neighbours::Batch;

impl<R: Runtime, F: Scalar> KdTree<R, F> {
    /// A core distance for each point: 0 if the points within a squared radius weigh `min_samples`,
    /// and otherwise `FAR`.
    pub fn mark_core_points(
        &self,
        weights: &Buffer<u32>,
        radius: F,
        min_samples: u32,
        span: Span,
    ) -> Result<Buffer<F>> {
        let (device, cores) = (&self.device, self.device.empty(self.shape.points)?);
        self.in_batches(self.own_points(), span, |batch| {
            // SAFETY: see `nodes`. Each point has a weight and a core distance.
            unsafe {
                count_within::launch_unchecked::<F, R>(
                    &device.client,
                    spread(batch.range.len()),
                    CUBE,
                    self.nodes(self.in_packets),
                    batch.arg(),
                    weights.arg(),
                    radius,
                    min_samples,
                    cores.arg(),
                    device.alarm.arg(),
                );
            }
            Ok(())
        })?;
        Ok(cores)
    }
}

#[cube(launch_unchecked)]
fn count_within<F: Float + CubeElement>(
    nodes: &Nodes<F>,
    batch: &Batch,
    weights: &Array<u32>,
    radius: F,
    min_samples: u32,
    cores: &mut Array<F>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS >= batch.count {
        terminate!();
    }
    let (own, query) = (batch.points[batch.first + ABSOLUTE_POS] as usize, plain_query::<F>());
    let mut limit = within::<F>(radius);
    let mut walk = start::<F>(nodes, own);
    let mut found = 0u32.runtime();
    loop {
        if !next_leaf::<F>(&mut walk, nodes, &query, &limit, comptime!(Pruning::NoFarther)) {
            break;
        }
        let mut near = candidates::<F>(&walk, nodes, query.gain, limit.distance);
        while near.bits != 0 {
            let point = take(&mut near);
            if is_in_reach::<F>(&walk, nodes, point, radius) {
                found += weights[point];
            }
        }
        if found >= min_samples {
            stop::<F>(&mut limit);
        }
    }
    cores[own] = select(found >= min_samples, F::new(0.0), F::max_value());
    check_loops(alarm);
}
