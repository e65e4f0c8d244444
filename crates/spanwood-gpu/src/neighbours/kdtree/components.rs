//! The components of the core points that are linked within a radius, by union-find in rounds.
//!
//! As in Afforest (Sutton et al., 2018), a few edges of each point find most of the components, and
//! the other edges are then skipped. First each point is joined to the next in the tree's order. In
//! each round, every node notes whether its core points are all in one component, and a walk from
//! that component passes it by. So a radius that holds everything costs no more than a small one.
//!
//! A point whose walk ends is joined to all its neighbours, and takes no further part. One that meets
//! outsiders in a few leaves stops, and starts again when the nodes know of the new links. Each
//! component with an outsider in reach joins another in every round, so there are at most log₂ n.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result, Span};

use super::KdTree;
use super::walk::{
    Nodes, Pruning, candidates, distance_to, is_in_reach, next_leaf, query_of, start, stop, take,
    within,
};
use crate::Scalar;
use crate::device::{Buffer, CUBE, check_loops, spread};
use crate::disjoint_sets::{find, unite};
use crate::neighbours::Batch;
use crate::neighbours::key::{Graph, GraphBuffers};

/// The leaves with outsiders in reach after which a walk stops.
const LEAVES_A_ROUND: u32 = 4;

impl<R: Runtime, F: Scalar> KdTree<R, F> {
    /// The graph in which each point's component is one of its members. A core point has the core
    /// distance 0. Any other has one beyond the squared radius, and stays alone.
    pub fn components_within(
        &self,
        cores: Buffer<F>,
        radius: F,
        mut span: Span,
    ) -> Result<GraphBuffers<F>> {
        let (device, client, count) = (&self.device, &self.device.client, self.shape.points);
        let graph =
            GraphBuffers { cores, components: device.empty(count)?, gain: F::from_f64(1.0) };
        let (parents, are_active) = (device.ascending(count)?, device.empty::<u32>(count)?);
        let (nodes, alarm) = (|| self.nodes(self.in_packets), || device.alarm.arg());
        unite_successive::launch::<F, R>(
            client,
            spread(count),
            CUBE,
            nodes(),
            graph.cores.arg(),
            radius,
            parents.arg(),
            parents.arg(),
            are_active.arg(),
            alarm(),
        );
        let flatten = || {
            let roots = graph.components.arg();
            find_roots::launch(client, spread(count), CUBE, parents.arg(), roots, alarm());
        };
        flatten();
        loop {
            self.find_least_cores(&graph);
            let any_active = Buffer::small(client, &[0u32]);
            self.in_batches(self.own_points(), span.part(0.0, 0.5), |batch| {
                // SAFETY: see `nodes`. The other buffers have a place for each point, and parents and
                // components are points.
                unsafe {
                    unite_outsiders::launch_unchecked::<F, R>(
                        client,
                        spread(batch.range.len()),
                        CUBE,
                        nodes(),
                        graph.arg(),
                        batch.arg(),
                        radius,
                        parents.arg(),
                        parents.arg(),
                        are_active.arg(),
                        any_active.arg(),
                        alarm(),
                    );
                }
                Ok(())
            })?;
            flatten();
            if device.read(&any_active)? == [0] {
                return span.report(1.0).map(|()| graph);
            }
            span = span.part(0.5, 1.0);
        }
    }
}

/// Makes the core points active, and joins each to the next point if that is a core point in reach.
/// `parents` and `links` are one buffer.
#[cube(launch)]
fn unite_successive<F: Float + CubeElement>(
    nodes: &Nodes<F>,
    cores: &Array<F>,
    radius: F,
    parents: &mut Array<u32>,
    links: &mut Array<Atomic<u32>>,
    are_active: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    let point = ABSOLUTE_POS;
    if point >= nodes.shape.points {
        terminate!();
    }
    are_active[point] = u32::cast_from(cores[point] <= radius);
    let next = min(point + 1, nodes.shape.points - 1);
    let distance = distance_to::<F>(&start::<F>(nodes, point), nodes, next);
    if max(distance, max(cores[point], cores[next])) <= radius {
        unite(parents, links, point as u32, next as u32);
    }
    check_loops(alarm);
}

#[cube(launch)]
fn find_roots(parents: &mut Array<u32>, roots: &mut Array<u32>, alarm: &mut Array<u32>) {
    if ABSOLUTE_POS < roots.len() {
        roots[ABSOLUTE_POS] = find(parents, ABSOLUTE_POS as u32);
        check_loops(alarm);
    }
}

/// One round, from the active points. `parents` and `links` are one buffer.
#[cube(launch_unchecked)]
fn unite_outsiders<F: Float + CubeElement>(
    nodes: &Nodes<F>,
    graph: &Graph<F>,
    batch: &Batch,
    radius: F,
    parents: &mut Array<u32>,
    links: &mut Array<Atomic<u32>>,
    are_active: &mut Array<u32>,
    any_active: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS >= batch.count {
        terminate!();
    }
    let own = batch.points[batch.first + ABSOLUTE_POS] as usize;
    if are_active[own] == 0 {
        terminate!();
    }
    let query = query_of::<F>(graph, own);
    let mut limit = within::<F>(radius);
    let mut walk = start::<F>(nodes, own);
    let mut last_joined = NONE.runtime();
    let mut leaves = 0u32.runtime();
    loop {
        if !next_leaf::<F>(&mut walk, nodes, &query, &limit, comptime!(Pruning::NoCostlier)) {
            break;
        }
        let mut has_outsider = false.runtime();
        let mut near = candidates::<F>(&walk, nodes, query.gain, limit.distance);
        while near.bits != 0 {
            let point = take(&mut near);
            let component = graph.components[point];
            if component != query.component && graph.cores[point] <= radius {
                if is_in_reach::<F>(&walk, nodes, point, radius) {
                    has_outsider = true;
                    if component != last_joined {
                        unite(parents, links, query.component, component);
                        last_joined = component;
                    }
                }
            }
        }
        leaves += u32::cast_from(has_outsider);
        if leaves == LEAVES_A_ROUND {
            stop::<F>(&mut limit);
        }
    }
    if leaves < LEAVES_A_ROUND {
        are_active[own] = 0;
    } else if any_active[0] == 0 {
        any_active[0] = 1;
    }
    check_loops(alarm);
}
