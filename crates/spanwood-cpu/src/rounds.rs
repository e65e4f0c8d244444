//! Borůvka's rounds among points, remembering enough that few points search again.

use rayon::prelude::*;
use spanwood_core::{
    Edge, Key, LISTED, NONE, Nearest, Observer, ReachabilityTree, Real, Result, Rounds, Sites,
    Span, Stage, boruvka, lists_hold_cores, stop,
};

use crate::GRAIN;
use crate::contract::Components;
use crate::neighbours::List;
use crate::problem::Problem;
use crate::simd::set_bits;

/// A way to search among the sites.
pub trait Search<T>: Sync {
    /// Each site's nearest other sites.
    fn lists(&self, span: Span) -> Result<Vec<List<T>>>;

    /// Each site's core distance, for any `min_samples`.
    fn cores(&self, span: Span) -> Result<Vec<T>>;

    /// The least distances, up to a weight of `min_samples` and each below its query's limit, from
    /// points that are not among the sites. Their rows count up from 0.
    fn nearest(&self, queries: Sites<T>, limits: &[T], span: Span) -> Result<Vec<Nearest<T>>>;

    /// Updates the memory of the `doubtful` sites, which ascend, so that each component's
    /// cheapest edge is some site's pick.
    fn rescan(&self, state: &mut State<T>, doubtful: &[u32], span: Span) -> Result<()>;
}

/// A site's cheapest known edge out of its component, and what is known of the others.
#[derive(Clone, Copy)]
pub struct Memory<T> {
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
    pub lists: Vec<List<T>>,
    pub memory: Vec<Memory<T>>,
    pub components: Components,
}

impl<T: Real> State<T> {
    /// The key of a component's cheapest known edge.
    #[inline]
    pub fn best(&self, component: u32) -> Key<T> {
        let winner = self.components.winner(component);
        winner.map_or(Key::FAR, |site| self.memory[site as usize].key)
    }

    /// Replaces each pick that has joined its own component by the best listed outsider.
    fn recall(&mut self) {
        let (of, cores, gain) = (&self.components.of, &self.cores, self.gain);
        (self.memory.par_iter_mut().zip(&self.lists).enumerate()).with_min_len(GRAIN).for_each(
            |(site, (memory, list))| {
                stop::check_at(site);
                if memory.pick == NONE || of[memory.pick as usize] != of[site] {
                    return;
                }
                (memory.pick, memory.key) = (NONE, Key::FAR);
                let outside = list.sites.iter().enumerate().fold(0, |bits, (place, &other)| {
                    let component = of.get(other as usize).unwrap_or(&of[site]);
                    bits | u32::from(*component != of[site]) << place
                });
                for place in set_bits(outside) {
                    let (other, distance) = (list.sites[place], list.distances[place]);
                    // A list ascends by distance or by key. Either way, nothing later is better.
                    if memory.key < Key::new(cores[site], distance, gain) {
                        break;
                    }
                    let key = Key::new(cores[site].larger(cores[other as usize]), distance, gain);
                    if key < memory.key {
                        (memory.pick, memory.key) = (other, key);
                    }
                }
            },
        );
    }

    #[inline]
    fn offer(&self, site: u32) {
        let memory = &self.memory[site as usize];
        if memory.pick != NONE {
            let before = |winner: u32| memory.key < self.memory[winner as usize].key;
            (self.components).offer(self.components.of[site as usize], site, before);
        }
    }
}

/// Each site's list, if lists were made, and its core distance.
type Neighbourhoods<T> = (Option<Vec<List<T>>>, Vec<T>);

/// Finds the core distances.
pub fn neighbourhoods<T: Real>(
    problem: &Problem<T>,
    search: &dyn Search<T>,
    observer: Observer,
) -> Result<Neighbourhoods<T>> {
    let span = Span::begin(observer, Stage::CoreDistances)?;
    if !lists_hold_cores(problem.min_samples, problem.sites.len()) {
        return Ok((None, search.cores(span)?));
    }
    let lists = search.lists(span)?;
    let each = lists.par_iter().enumerate().with_min_len(GRAIN);
    let cores = each.map(|(site, list)| list.core(site, problem)).collect();
    Ok((Some(lists), cores))
}

/// Finds the tree.
pub fn solve<T: Real>(
    problem: &Problem<T>,
    search: &dyn Search<T>,
    (lists, cores): Neighbourhoods<T>,
    observer: Observer,
) -> Result<ReachabilityTree<T>> {
    let (count, listed) = (cores.len(), lists.is_some());
    let lists = lists.unwrap_or_else(|| vec![List::EMPTY; count]);
    let span = Span::begin(observer, Stage::SpanningTree)?;
    let memory = (lists.par_iter().zip(&cores).enumerate())
        .with_min_len(GRAIN)
        .map(|(site, (list, &core))| Memory {
            // A site is inside its own component, so the first round will look at its list.
            pick: site as u32,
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
        rows: problem.sites.rows.clone(),
    })
}

struct PointRounds<'a, T> {
    search: &'a dyn Search<T>,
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
        let sites = || (0..count).into_par_iter().with_min_len(GRAIN);
        state.recall();
        stop::check();
        sites().for_each(|site| state.offer(site));

        stop::check();
        // The largest component would be the dearest to search from, and the others will find it.
        let largest = state.components.largest();
        let doubtful: Vec<u32> = sites()
            .filter(|&site| {
                let component = state.components.of[site as usize];
                component != largest && state.memory[site as usize].floor < state.best(component)
            })
            .collect();
        if !doubtful.is_empty() {
            self.search.rescan(state, &doubtful, span)?;
            (doubtful.par_iter().with_min_len(GRAIN)).for_each(|&site| state.offer(site));
        }
        state.components.abstain(largest);
        Ok(())
    }

    fn contract(&mut self) -> Result<bool> {
        stop::check();
        let memory = &self.state.memory;
        let kept = (self.state.components).contract(|site| memory[site as usize].pick);
        let edges = kept.par_iter().with_min_len(GRAIN).map(|&site| Edge {
            ends: [site, memory[site as usize].pick],
            key: memory[site as usize].key,
        });
        self.edges.par_extend(edges);
        Ok(!kept.is_empty())
    }
}
