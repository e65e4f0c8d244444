//! A round's picks by brute force. Each point lists its cheapest edges, and few search again.

use cubecl::prelude::*;
use spanwood_core::{LISTED, NONE, Norm, Result, Span};

use super::contract::Components;
use super::picks::{self, RoundState};
use crate::Scalar;
use crate::device::{CUBE, spread};
use crate::neighbours::brute::BruteForce;
use crate::neighbours::brute::filter::PANEL;
use crate::neighbours::brute::gaps::Gaps;
use crate::neighbours::heaps::{HeapBuffers, Keep};
use crate::neighbours::outgoing::ActivePoints;
use crate::neighbours::search::Searcher;

/// The active points that a component must have, on average, for its own to fill much of a panel.
const MANY_ACTIVE: usize = 24;

pub struct ListedEdges<'a, R: Runtime, F> {
    brute: &'a BruteForce<R, F>,
    norm: Norm,
    lists: HeapBuffers<F>,
    /// This table is made once enough points have searched again.
    gaps: Option<Gaps>,
    searched_again: usize,
}

impl<'a, R: Runtime, F: Scalar> ListedEdges<'a, R, F> {
    /// Takes the lists of the nearest points if there are any, and raises the floors to their radii.
    pub fn new(
        search: &Searcher<R, F>,
        brute: &'a BruteForce<R, F>,
        lists: Option<HeapBuffers<F>>,
        state: &RoundState<R, F>,
    ) -> Result<Self> {
        let (client, count) = (&state.device.client, state.graph.cores.len());
        if let Some(lists) = &lists {
            let (graph, best) = (state.graph.arg(), state.best.arg());
            picks::floors_from_lists::launch::<F, R>(
                client,
                spread(count),
                CUBE,
                graph,
                lists.arg(),
                best,
            );
        }
        let lists =
            lists.map_or_else(|| search.heaps(Keep::OutgoingEdges, LISTED, 0..count), Ok)?;
        Ok(Self { brute, norm: search.points.norm, lists, gaps: None, searched_again: 0 })
    }

    /// Elects each component's cheapest edge.
    pub fn pick(&mut self, state: &RoundState<R, F>, span: Span) -> Result<()> {
        picks::pick_from_lists::launch::<F, R>(
            &state.device.client,
            spread(state.graph.cores.len()),
            CUBE,
            state.graph.arg(),
            self.lists.arg(),
            state.best.arg(),
        );
        let active = Self::active_points(state)?;
        if active.count > 0 {
            self.search(state, active, span)?;
            state.elect_picks();
        }
        Ok(())
    }

    /// Elects the cheapest picks, and finds the points that may have a cheaper edge than those.
    fn active_points(state: &RoundState<R, F>) -> Result<ActivePoints<F>> {
        let (device, Components { of, winners, largest, .. }) = (state.device, &state.components);
        state.elect_picks();
        let bounds = device.empty(2 * winners.len())?;
        let (count, points) = (device.filled(1, 0u32)?, device.empty(of.len())?);
        picks::find_active::launch::<F, R>(
            &device.client,
            spread(of.len()),
            CUBE,
            of.arg(),
            state.best.arg(),
            winners.arg(),
            *largest,
            bounds.arg(),
            count.arg(),
            points.arg(),
        );
        let count = device.read(&count)?[0] as usize;
        Ok(ActivePoints { points, count, bounds, skipped: *largest })
    }

    /// Of each component's active points, one with the lowest floor.
    fn lowest_floors(state: &RoundState<R, F>, all: &ActivePoints<F>) -> Result<ActivePoints<F>> {
        let (device, bounds) = (state.device, all.bounds.clone());
        let lowest = device.filled(state.components.len(), NONE)?;
        state.elect(&state.components.of, &state.best.floors, &lowest);
        let (count, points) = (device.filled(1, 0u32)?, device.empty(lowest.len())?);
        picks::find_active_among::launch::<F, R>(
            &device.client,
            spread(lowest.len()),
            CUBE,
            lowest.arg(),
            state.best.floors.arg(),
            all.skipped,
            bounds.arg(),
            count.arg(),
            points.arg(),
        );
        Ok(ActivePoints { points, count: device.read(&count)?[0] as usize, bounds, ..*all })
    }

    /// Searches from the active points. Each costs a pass over all the points, so
    /// while they are many it pays to rule most of them out first.
    fn search(
        &mut self,
        state: &RoundState<R, F>,
        mut active: ActivePoints<F>,
        span: Span,
    ) -> Result<()> {
        let (brute, points) = (self.brute, state.graph.cores.len());
        let is_many = |active: &ActivePoints<F>| active.count > PANEL.max(points / 64);
        if is_many(&active) && active.count > 4 * state.components.len() {
            let probed;
            (active, probed) = self.probe(state, &active, span)?;
            // The table costs as much as searching from half the points. Once a fifth have searched,
            // several times as many usually follow.
            let repays = 5 * (self.searched_again + active.count) > points
                && active.count > MANY_ACTIVE * probed
                && self.norm == Norm::SquaredL2;
            if repays && self.gaps.is_none() {
                let members = |places| state.components.members(state.device, places);
                self.gaps = Some(Gaps::new(brute, &state.graph, members, span.part(0.0, 0.5))?);
            }
            if let Some(gaps) = self.gaps.as_ref().filter(|_| is_many(&active)) {
                gaps.raise_floors(brute, &state.graph, &active, &state.best, span.part(0.5, 0.6))?;
                active = Self::active_points(state)?;
                if is_many(&active) {
                    active = self.probe(state, &active, span)?.0;
                }
            }
        }
        self.searched_again += active.count;
        brute.outgoing_edges(&state.graph, &active, &self.lists, &state.best, span.part(0.6, 1.0))
    }

    /// Searches from each component's point with the lowest floor, which often has its cheapest edge.
    /// Returns the points that are still active, and how many searched.
    fn probe(
        &mut self,
        state: &RoundState<R, F>,
        active: &ActivePoints<F>,
        span: Span,
    ) -> Result<(ActivePoints<F>, usize)> {
        let lowest = Self::lowest_floors(state, active)?;
        self.searched_again += lowest.count;
        self.brute.outgoing_edges(
            &state.graph,
            &lowest,
            &self.lists,
            &state.best,
            span.part(0.0, 0.0),
        )?;
        Ok((Self::active_points(state)?, lowest.count))
    }
}
