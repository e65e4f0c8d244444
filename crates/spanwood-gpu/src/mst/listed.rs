//! A round's picks by brute force. Each point lists its nearest others, and few search again.
//!
//! A point is *active* if it may have a cheaper edge than its component's best. It sweeps the cells
//! whose bound is within that edge: first for an estimate, which makes the edge nearly the cheapest and
//! raises the bounds past the points that have joined its component, and then in the few that remain.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result, Span};

use super::picks::{RoundState, winning_key};
use crate::Scalar;
use crate::device::{Buffer, CUBE, spread};
use crate::neighbours::brute::cells::Cells;
use crate::neighbours::brute::filter::{CLOSED, Pass};
use crate::neighbours::brute::gates::{Scaling, bound_for, gate_for, limit_of, scaling};
use crate::neighbours::brute::plan::{CellChoice, Plan};
use crate::neighbours::brute::queries::QueryRows;
use crate::neighbours::brute::sweep::{Pairs, Sweep};
use crate::neighbours::heaps::{Heaps, edge_key, slot};
use crate::neighbours::key::{Graph, assign, before, far, key, load, store};
use crate::neighbours::outgoing::BestEdges;
use crate::neighbours::search::Lists;

/// About how many of many active points search before the others.
const FIRST_POINTS: usize = 1024;

pub struct ListedEdges<'a, R: Runtime, F> {
    cells: &'a Cells<R, F>,
    lists: Lists<F>,
    rows: QueryRows<F>,
    /// The bound that each point's core distance sets on the edges to it.
    cores: Buffer<f32>,
}

impl<'a, R: Runtime, F: Scalar> ListedEdges<'a, R, F> {
    /// Raises the floors to the radii of the lists.
    pub fn new(cells: &'a Cells<R, F>, lists: Lists<F>, state: &RoundState<R, F>) -> Result<Self> {
        let (device, count) = (state.device, state.graph.cores.len());
        let cores = device.empty(count)?;
        begin::launch::<F, R>(
            &device.client,
            spread(count),
            CUBE,
            state.graph.arg(),
            lists.nearest.arg(),
            scaling(cells),
            state.best.arg(),
            cores.arg(),
        );
        Ok(Self {
            cells,
            lists,
            rows: QueryRows::new(device, &cells.points.coordinates, 0..count)?,
            cores,
        })
    }

    /// Elects each component's cheapest edge.
    pub fn pick(&self, state: &RoundState<R, F>, span: Span) -> Result<()> {
        let (device, components) = (state.device, &state.components);
        let (client, points) = (&device.client, spread(components.of.len()));
        let (graph, lists, best) = (state.graph.arg(), self.lists.nearest.arg(), state.best.arg());
        pick_from_lists::launch::<F, R>(client, points, CUBE, graph, lists, best);
        state.elect_picks();
        let active = device.read(&self.open_gates(state, None)?)?[0] as usize;
        if active == 0 {
            return Ok(());
        }
        // A sample soon gives each component a fair edge, within which the others want few cells.
        if active > 4 * FIRST_POINTS.max(components.len()) {
            let lowest = device.filled(components.len(), NONE)?;
            state.elect(&components.of, &components.of, &state.best.floors, &lowest);
            self.open_gates(state, Some((&lowest, (active / FIRST_POINTS).max(1))))?;
            self.sweep(state, Pass::EstimateOutgoing, span.part(0.0, 0.1))?;
            self.open_gates(state, None)?;
        }
        self.sweep(state, Pass::EstimateOutgoing, span.part(0.1, 0.9))?;
        self.sweep(state, Pass::Outgoing, span.part(0.9, 1.0))
    }

    /// Opens the gates of the active points, and returns their count. A `sample` takes only one point
    /// of each component, and one in so many of the others.
    fn open_gates(
        &self,
        state: &RoundState<R, F>,
        sample: Option<(&Buffer<u32>, usize)>,
    ) -> Result<Buffer<u32>> {
        let (device, components) = (state.device, &state.components);
        let (count, (chosen, spacing)) =
            (device.filled(1, 0u32)?, sample.unwrap_or((&components.winners, 1)));
        open_gates::launch::<F, R>(
            &device.client,
            spread(components.of.len()),
            CUBE,
            scaling(self.cells),
            state.graph.arg(),
            state.best.arg(),
            components.winners.arg(),
            components.largest,
            spacing,
            chosen.arg(),
            self.rows.gates.arg(),
            count.arg(),
        );
        Ok(count)
    }

    fn sweep(&self, state: &RoundState<R, F>, pass: Pass, span: Span) -> Result<()> {
        let (Self { cells, rows, .. }, panels) = (self, self.cells.most_panels());
        let every = CellChoice::Relatives(0..cells.len());
        let plan = &Plan::new(cells, rows, &self.lists.bounds, every)?;
        let outsiders = Some((&state.graph, &self.cores));
        let sweep = Sweep { cells, plan, rows, pass, outsiders, panels, run: panels, expected: 4 };
        sweep.run(span, |pairs| self.collect(state, pairs))
    }

    /// Makes each query's cheapest pair its pick if that is better, and narrows the gates.
    fn collect(&self, state: &RoundState<R, F>, pairs: &Pairs<F>) -> Result<()> {
        let (device, client, count) = (state.device, &state.device.client, pairs.points.len());
        let keys = device.empty::<F>(2 * count)?;
        let Pairs { queries, points, distances } = pairs;
        find_keys::launch::<F, R>(
            client,
            spread(count),
            CUBE,
            state.graph.arg(),
            queries.arg(),
            points.arg(),
            distances.arg(),
            keys.arg(),
        );
        let cheapest = device.filled(state.best.picks.len(), NONE)?;
        state.elect(queries, points, &keys, &cheapest);
        let (cubes, best) = (spread(cheapest.len()), state.best.arg());
        take_cheapest::launch::<F, R>(
            client,
            cubes,
            CUBE,
            cheapest.arg(),
            points.arg(),
            keys.arg(),
            best,
        );
        state.elect_picks();
        self.open_gates(state, None).map(drop)
    }
}

#[cube(launch)]
fn begin<F: Float + CubeElement>(
    graph: &Graph<F>,
    lists: &Heaps<F>,
    scaling: &Scaling<F>,
    best: &mut BestEdges<F>,
    cores: &mut Array<f32>,
) {
    let point = ABSOLUTE_POS;
    if point < best.picks.len() {
        let radius = lists.distances[slot::<F>(lists, point, 0)];
        let mut floor = far::<F>();
        if radius < F::max_value() {
            assign::<F>(&mut floor, &key::<F>(graph.cores[point], radius, graph.gain));
        }
        store::<F>(&mut best.floors, point, &floor);
        cores[point] = bound_for::<F>(scaling, graph.cores[point] / graph.gain);
    }
}

/// Replaces each pick that has joined its own component by the best listed outsider.
#[cube(launch)]
fn pick_from_lists<F: Float + CubeElement>(
    graph: &Graph<F>,
    lists: &Heaps<F>,
    best: &mut BestEdges<F>,
) {
    let point = ABSOLUTE_POS;
    if point >= best.picks.len() {
        terminate!();
    }
    let (old, component) = (best.picks[point], graph.components[point]);
    if old == NONE {
        terminate!();
    }
    if graph.components[old as usize] == component {
        let mut least = far::<F>();
        let mut pick = NONE.runtime();
        for place in 0..lists.places {
            let at = slot::<F>(lists, point, place);
            let other = lists.ids[at];
            if other != NONE {
                if graph.components[other as usize] != component {
                    let key = edge_key::<F>(graph, point, other, lists.distances[at]);
                    if before::<F>(&key, &least) {
                        assign::<F>(&mut least, &key);
                        pick = other;
                    }
                }
            }
        }
        best.picks[point] = pick;
        store::<F>(&mut best.keys, point, &least);
    }
}

/// The largest component would be the costliest to search from, and the others will find it.
#[cube(launch)]
fn open_gates<F: Float + CubeElement>(
    scaling: &Scaling<F>,
    graph: &Graph<F>,
    best: &BestEdges<F>,
    winners: &Array<u32>,
    largest: u32,
    spacing: usize,
    chosen: &Array<u32>,
    gates: &mut Array<f32>,
    count: &mut Array<Atomic<u32>>,
) {
    let point = ABSOLUTE_POS;
    if point < best.picks.len() {
        let component = graph.components[point] as usize;
        let bound = winning_key::<F>(&best.keys, winners[component]);
        let takes_part = component as u32 != largest
            && (point.is_multiple_of(spacing) || chosen[component] == point as u32);
        let mut gate = CLOSED.runtime();
        if takes_part && before::<F>(&load::<F>(&best.floors, point), &bound) {
            gate = gate_for::<F>(scaling, limit_of::<F>(scaling, graph, bound.reach));
            count[0].fetch_add(1);
        }
        gates[point] = gate;
    }
}

#[cube(launch)]
fn find_keys<F: Float + CubeElement>(
    graph: &Graph<F>,
    queries: &Array<u32>,
    points: &Array<u32>,
    distances: &Array<F>,
    keys: &mut Array<F>,
) {
    let pair = ABSOLUTE_POS;
    if pair < points.len() {
        let key = edge_key::<F>(graph, queries[pair] as usize, points[pair], distances[pair]);
        store::<F>(keys, pair, &key);
    }
}

#[cube(launch)]
fn take_cheapest<F: Float>(
    cheapest: &Array<u32>,
    points: &Array<u32>,
    keys: &Array<F>,
    best: &mut BestEdges<F>,
) {
    let point = ABSOLUTE_POS;
    if point < cheapest.len() {
        let key = winning_key::<F>(keys, cheapest[point]);
        if before::<F>(&key, &load::<F>(&best.keys, point)) {
            best.picks[point] = points[cheapest[point] as usize];
            store::<F>(&mut best.keys, point, &key);
        }
    }
}
