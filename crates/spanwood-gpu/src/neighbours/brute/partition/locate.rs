//! Where a query is among the cells: the nearest few, and a bound to each by the hyperplanes between.

use cubecl::prelude::*;
use spanwood_core::Norm;

use super::{Partition, Shape, cell_at, node_above};
use crate::Scalar;
use crate::device::{CUBE, Device, check_loops, spread};
use crate::neighbours::brute::queries::{CellBounds, QueryRows};
use crate::neighbours::{Batch, Queries};
use crate::points::UniquePoints;
use crate::points::distance::vector_size;
use crate::points::frame::{Frames, Quad, add_product, allowance, framed_quad};

/// The cells that a query is likeliest to have neighbours in, its own included: a byte each.
const PROBES: usize = 4;
/// The nodes that a query is projected on at once.
const NODES_AT_ONCE: usize = 16;

impl<F: Scalar> Partition<F> {
    /// How many probes a query has.
    pub fn probes(&self) -> usize {
        PROBES.min(self.levels + 1)
    }

    /// Writes some queries' probes, and their bounds to each cell.
    pub fn locate<R: Runtime>(
        &self,
        device: &Device<R>,
        points: &UniquePoints<F>,
        queries: &Queries,
        rows: &QueryRows<F>,
        CellBounds { bounds, probes, .. }: &CellBounds,
    ) {
        locate::launch::<F, R>(
            &device.client,
            spread(queries.range.len()),
            CUBE,
            vector_size(points.stride),
            points.in_frames(&rows.coordinates, &self.centre, self.scale),
            self.shape(),
            self.directions.arg(),
            self.splits.arg(),
            queries.arg(),
            rows.first,
            bounds.arg(),
            probes.arg(),
            device.alarm.arg(),
        );
    }
}

/// A query's column of the table holds its offset from each node's hyperplane, and then its bounds.
#[cube(launch)]
fn locate<F: Float + CubeElement, N: Size>(
    frames: &Frames<F, N>,
    shape: &Shape,
    directions: &Array<Quad>,
    splits: &Array<f32>,
    batch: &Batch,
    first: usize,
    table: &mut Array<f32>,
    probes: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS >= batch.count {
        terminate!();
    }
    let query = batch.points[batch.first + ABSOLUTE_POS] as usize;
    let (own, pitch, cells, quads) = (query - first, probes.len(), splits.len(), frames.quads);
    let mut squared = 0.0f32.runtime();
    for nodes in range_stepped(0, select(cells > 1, cells, 0usize), NODES_AT_ONCE) {
        let mut sums = Array::<f32>::new(NODES_AT_ONCE);
        #[unroll]
        for at in 0..NODES_AT_ONCE {
            sums[at] = 0.0;
        }
        squared = 0.0;
        for quad in 0..quads {
            let framed = framed_quad::<F, N>(frames, 0usize, own, quad);
            squared = add_product(squared, framed, framed);
            #[unroll]
            for at in 0..NODES_AT_ONCE {
                let direction = directions[min(nodes + at, cells - 1) * quads + quad];
                sums[at] = add_product(sums[at], direction, framed);
            }
        }
        #[unroll]
        for at in 0..NODES_AT_ONCE {
            if nodes + at < cells {
                table[(nodes + at) * pitch + own] = sums[at] - splits[nodes + at];
            }
        }
    }

    let mut home = descend(table, own, pitch, 0usize, shape.levels);
    if query < shape.points {
        home = cell_at(shape, query, 0usize);
    }
    // The other probes are across the nearest hyperplanes on the way to its own cell.
    let mut found = home as u32;
    let mut crossed = 0usize.runtime();
    for probe in 1..min(PROBES, shape.levels + 1) {
        let mut nearest = f32::max_value();
        let mut chosen = 0usize.runtime();
        for height in 1..shape.levels + 1 {
            let offset = f32::abs(table[node_above(home, height) * pitch + own]);
            if (crossed >> height).is_multiple_of(2) && offset < nearest {
                nearest = offset;
                chosen = height;
            }
        }
        crossed |= 1usize.runtime() << chosen;
        let sibling = ((home >> (chosen - 1)) ^ 1) << (chosen - 1);
        found |= (descend(table, own, pitch, sibling, chosen - 1) << (8 * probe)) as u32;
    }
    probes[own] = found;

    // A projection errs by the allowance of a row's length, and a point's length is at most the
    // query's and their distance.
    let allowed = allowance(4 * quads);
    let error = 2.0 * allowed * f32::sqrt(squared) + 1e-15;
    table[own] = 0.0;
    for level in 0..shape.levels {
        let half = cells >> (level + 1);
        for node in range_stepped(half, cells, 2 * half) {
            let (low, high) = ((node - half) * pitch + own, node * pitch + own);
            let (outer, offset) = (table[low], table[high]);
            let gap = max(f32::abs(offset) - error, 0.0) * (1.0 - 2.0 * allowed);
            let across = max(outer, bound_across(gap, 4 * quads, comptime!(frames.rows.norm)));
            table[low] = select(offset > 0.0, across, outer);
            table[high] = select(offset > 0.0, outer, across);
        }
    }
    check_loops(alarm);
}

/// The cell that a query falls in, below the node of that height which starts at a cell.
#[cube]
fn descend(offsets: &Array<f32>, own: usize, pitch: usize, start: usize, height: usize) -> usize {
    let mut cell = start;
    for level in 0..height {
        let node = node_above(cell, height - level);
        cell = select(offsets[node * pitch + own] > 0.0, node, cell);
    }
    cell
}

/// The bound to points whose Euclidean distance is at least `gap`.
#[cube]
fn bound_across(gap: f32, width: usize, #[comptime] norm: Norm) -> f32 {
    if comptime!(norm == Norm::SquaredL2) {
        0.5 * gap * gap
    } else if comptime!(norm == Norm::L1) {
        gap
    } else {
        gap / f32::sqrt(f32::cast_from(width))
    }
}
