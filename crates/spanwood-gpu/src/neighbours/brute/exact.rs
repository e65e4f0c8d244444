//! The outgoing pass with no filter, for edges that only the one distance can tell apart.
//!
//! Between two groups that are far apart, every pair is about as long as the cheapest. So each unit
//! measures one query against a whole run, and lists only its cheapest edge.

use cubecl::prelude::*;
use spanwood_core::NONE;

use super::filter::{Filter, PANEL, note, work};
use super::gates::{Scaling, bound_for};
use crate::device::check_loops;
use crate::neighbours::key::{Graph, assign, before, far, key};
use crate::points::distance::between_by;

/// Lays out the queries of some blocks a quad after another, so that a plane reads adjacent memory.
#[cube(launch)]
pub fn transpose<F: Float>(
    coordinates: &Array<Vector<F, Const<4>>>,
    queries: &Array<u32>,
    transposed: &mut Array<Vector<F, Const<4>>>,
) {
    if ABSOLUTE_POS < transposed.len() {
        let (query, quads) =
            (queries[ABSOLUTE_POS % queries.len()], transposed.len() / queries.len());
        let row = select(query == NONE, 0u32, query) as usize;
        transposed[ABSOLUTE_POS] = coordinates[row * quads + ABSOLUTE_POS / queries.len()];
    }
}

/// The points are at their own places.
#[cube(launch)]
pub fn sweep<F: Float + CubeElement>(
    transposed: &Array<Vector<F, Const<4>>>,
    coordinates: &Array<Vector<F, Const<4>>>,
    graph: &Graph<F>,
    scaling: &Scaling<F>,
    filter: &mut Filter,
    alarm: &mut Array<u32>,
) {
    let norm = comptime!(scaling.norm);
    let (work, count) = (work(filter, CUBE_POS_X as usize * PANEL), filter.queries.len());
    let (at, quads) = (work.top + UNIT_POS as usize, transposed.len() / count);
    let query = filter.queries[at];
    if query == NONE {
        terminate!();
    }
    let (component, core) = (graph.components[query as usize], graph.cores[query as usize]);
    let mut least = far::<F>();
    let mut pick = NONE.runtime();
    for point in work.first * PANEL..min(work.end * PANEL, graph.cores.len()) {
        let distance = between_by::<F>(transposed, at, count, coordinates, point, quads, norm);
        let edge = key::<F>(max(core, graph.cores[point]), distance, graph.gain);
        if graph.components[point] != component && before::<F>(&edge, &least) {
            assign::<F>(&mut least, &edge);
            pick = point as u32;
        }
    }
    if pick != NONE {
        note(filter, work.cell, query as usize, bound_for::<F>(scaling, least.reach / graph.gain));
        let place = filter.count[0].fetch_add(1) as usize;
        if place < filter.pair_queries.len() {
            filter.pair_queries[place] = query;
            filter.pair_places[place] = pick;
        }
    }
    check_loops(alarm);
}
