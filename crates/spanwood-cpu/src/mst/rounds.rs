//! Borůvka's rounds among points, remembering enough that few points search again.

use rayon::prelude::*;
use spanwood_core::{
    Edge, Key, LISTED, NONE, Nearest, Observer, ReachabilityTree, Real, Result, Rounds, Span,
    Stage, UniquePoints, boruvka, lists_hold_cores, stop,
};

use super::contract::Components;
use crate::GRAIN;
use crate::neighbours::Problem;
use crate::neighbours::list::NeighbourList;
use crate::simd::set_bits;

/// A way to search among the points.
pub trait Searcher<T>: Sync {
    /// Each point's nearest other points.
    fn lists(&self, span: Span) -> Result<Vec<NeighbourList<T>>>;

    /// Each point's core distance, for any `min_samples`.
    fn cores(&self, span: Span) -> Result<Vec<T>>;

    /// The least distances, up to a weight of `min_samples` and each below its query's limit, from
    /// queries that are not among the points. Their rows count up from 0.
    fn nearest(
        &self,
        queries: UniquePoints<T>,
        limits: &[T],
        span: Span,
    ) -> Result<Vec<Nearest<T>>>;

    /// Updates the memory of the `active` points, which ascend, so that each component's
    /// cheapest edge is some point's pick.
    fn rescan(&self, state: &mut State<T>, active: &[u32], span: Span) -> Result<()>;
}

/// A point's cheapest known edge out of its component, and what is known of the others.
#[derive(Clone, Copy)]
pub struct BestEdge<T> {
    /// The edge's other end, or [`NONE`] if no listed neighbour is outside.
    pub pick: u32,
    /// The edge's key.
    pub key: Key<T>,
    /// No edge to an unlisted outsider has a lower key. Components only grow, so this stays true.
    pub floor: Key<T>,
}

pub struct State<T> {
    pub gain: T,
    pub cores: Vec<T>,
    pub lists: Vec<NeighbourList<T>>,
    pub memory: Vec<BestEdge<T>>,
    pub components: Components,
}

impl<T: Real> State<T> {
    /// The key of a component's cheapest known edge.
    #[inline]
    pub fn best(&self, component: u32) -> Key<T> {
        let winner = self.components.winner(component);
        winner.map_or(Key::FAR, |point| self.memory[point as usize].key)
    }

    /// Replaces each pick that has joined its own component by the best listed outsider.
    fn recall(&mut self) {
        let (of, cores, gain) = (&self.components.of, &self.cores, self.gain);
        (self.memory.par_iter_mut().zip(&self.lists).enumerate()).with_min_len(GRAIN).for_each(
            |(point, (memory, list))| {
                stop::check_at(point);
                if memory.pick == NONE || of[memory.pick as usize] != of[point] {
                    return;
                }
                (memory.pick, memory.key) = (NONE, Key::FAR);
                let outside = list.points.iter().enumerate().fold(0, |bits, (place, &other)| {
                    let component = of.get(other as usize).unwrap_or(&of[point]);
                    bits | u32::from(*component != of[point]) << place
                });
                for place in set_bits(outside) {
                    let (other, distance) = (list.points[place], list.distances[place]);
                    // A list ascends by distance or by key. Either way, nothing later is better.
                    if memory.key < Key::new(cores[point], distance, gain) {
                        break;
                    }
                    let key = Key::new(cores[point].larger(cores[other as usize]), distance, gain);
                    if key < memory.key {
                        (memory.pick, memory.key) = (other, key);
                    }
                }
            },
        );
    }

    #[inline]
    fn offer(&self, point: u32) {
        let memory = &self.memory[point as usize];
        if memory.pick != NONE {
            let before = |winner: u32| memory.key < self.memory[winner as usize].key;
            (self.components).offer(self.components.of[point as usize], point, before);
        }
    }
}

/// Each point's list, if lists were made, and its core distance.
type Neighbourhoods<T> = (Option<Vec<NeighbourList<T>>>, Vec<T>);

/// Finds the core distances.
pub fn neighbourhoods<T: Real>(
    problem: &Problem<T>,
    search: &dyn Searcher<T>,
    observer: Observer,
) -> Result<Neighbourhoods<T>> {
    let span = Span::begin(observer, Stage::CoreDistances)?;
    if !lists_hold_cores(problem.min_samples, problem.points.len()) {
        return Ok((None, search.cores(span)?));
    }
    let lists = search.lists(span)?;
    let each = lists.par_iter().enumerate().with_min_len(GRAIN);
    let cores = each.map(|(point, list)| list.core(point, problem)).collect();
    Ok((Some(lists), cores))
}

/// Finds the tree.
pub fn solve<T: Real>(
    problem: &Problem<T>,
    search: &dyn Searcher<T>,
    (lists, cores): Neighbourhoods<T>,
    observer: Observer,
) -> Result<ReachabilityTree<T>> {
    let (count, listed) = (cores.len(), lists.is_some());
    let lists = lists.unwrap_or_else(|| vec![NeighbourList::EMPTY; count]);
    let span = Span::begin(observer, Stage::SpanningTree)?;
    let memory = (lists.par_iter().zip(&cores).enumerate())
        .with_min_len(GRAIN)
        .map(|(point, (list, &core))| BestEdge {
            // A point is inside its own component, so the first round will look at its list.
            pick: point as u32,
            key: Key::FAR,
            floor: match listed {
                true => list.key(LISTED - 1, |_, radius| Key::new(core, radius, problem.gain)),
                false => Key::new(core, T::ZERO, problem.gain),
            },
        })
        .collect();
    stop::check();
    let mut rounds = PointRounds {
        search,
        state: State {
            gain: problem.gain,
            cores,
            lists,
            memory,
            components: Components::new(count),
        },
        edges: Vec::with_capacity(count),
    };
    boruvka(&mut rounds, span)?;
    Ok(ReachabilityTree {
        cores: rounds.state.cores,
        edges: rounds.edges,
        rows: problem.points.rows.clone(),
    })
}

struct PointRounds<'a, T> {
    search: &'a dyn Searcher<T>,
    state: State<T>,
    edges: Vec<Edge<T>>,
}

impl<T: Real> Rounds for PointRounds<'_, T> {
    fn components(&self) -> usize {
        self.state.components.len()
    }

    fn pick(&mut self, span: Span) -> Result<()> {
        let state = &mut self.state;
        let count = state.cores.len() as u32;
        let points = || (0..count).into_par_iter().with_min_len(GRAIN);
        state.recall();
        stop::check();
        points().for_each(|point| state.offer(point));

        stop::check();
        // The largest component would be the dearest to search from, and the others will find it.
        let largest = state.components.largest();
        let active: Vec<u32> = points()
            .filter(|&point| {
                let component = state.components.of[point as usize];
                component != largest && state.memory[point as usize].floor < state.best(component)
            })
            .collect();
        if !active.is_empty() {
            self.search.rescan(state, &active, span)?;
            (active.par_iter().with_min_len(GRAIN)).for_each(|&point| state.offer(point));
        }
        state.components.abstain(largest);
        Ok(())
    }

    fn contract(&mut self) -> Result<bool> {
        stop::check();
        let memory = &self.state.memory;
        let kept = (self.state.components).contract(|point| memory[point as usize].pick);
        let edges = kept.par_iter().with_min_len(GRAIN).map(|&point| Edge {
            ends: [point, memory[point as usize].pick],
            key: memory[point as usize].key,
        });
        self.edges.par_extend(edges);
        Ok(!kept.is_empty())
    }
}
