//! Search in many dimensions: tiles of a matrix product discard, and the one distance decides.

mod filter;
mod link;
mod sweep;

use std::sync::{Mutex, MutexGuard, PoisonError};

use spanwood_core::{Frame, Key, LISTED, Nearest, Real, Result, Sites, Span};

pub use self::filter::{Floats, RANGE, frame_site, threshold};
pub use self::link::TileIndex;
use self::sweep::{Keeper, Queries};
use crate::neighbours::{List, Selector};
use crate::problem::Problem;
use crate::rounds::{Memory, Search, State};
use crate::simd::{InstructionSet, Scalar};

#[derive(Clone, Copy)]
pub struct Tiles<'a, T> {
    instructions: InstructionSet,
    problem: &'a Problem<T>,
    frame: &'a Frame<T>,
}

impl<'a, T: Scalar> Tiles<'a, T> {
    pub fn new(instructions: InstructionSet, problem: &'a Problem<T>, frame: &'a Frame<T>) -> Self {
        Self { instructions, problem, frame }
    }

    fn every_site(&self) -> Vec<u32> {
        (0..self.problem.sites.len() as u32).collect()
    }

    /// Makes each query's list that of its best outsiders by key.
    fn refill(
        &self,
        lists: &mut [List<T>],
        queries: &[u32],
        cores: &[T],
        components: &[u32],
        span: Span,
    ) -> Result<()> {
        let mut wanted = queries.iter().peekable();
        let lists = ((0..).zip(lists)).filter(|(site, _)| wanted.next_if_eq(&site).is_some()).map(
            |(_, list)| {
                *list = List::EMPTY;
                Mutex::new(list)
            },
        );
        let keeper = Lists { lists: lists.collect(), queries, cores, gain: self.problem.gain };
        sweep::sweep(*self, Queries::Among(queries, components), &keeper, span)
    }
}

impl<T: Scalar> Search<T> for Tiles<'_, T> {
    fn lists(&self, span: Span) -> Result<Vec<List<T>>> {
        // With every site alone and no core distances, the best outsiders are the nearest sites.
        let sites = self.every_site();
        let mut lists = vec![List::EMPTY; sites.len()];
        self.refill(&mut lists, &sites, &vec![T::ZERO; sites.len()], &sites, span)?;
        Ok(lists)
    }

    fn cores(&self, span: Span) -> Result<Vec<T>> {
        let sites = self.every_site();
        // A batch's selectors hold a few distances for each site, in all.
        let batch = (2 * sites.len() / self.problem.min_samples).max(128);
        let mut cores = Vec::with_capacity(sites.len());
        for queries in sites.chunks(batch) {
            let selector = |&site: &u32| {
                let own = self.problem.sites.weights[site as usize] as usize;
                Mutex::new(Selector::new(self.problem.min_samples.saturating_sub(own), T::FAR))
            };
            let keeper = Selectors {
                selectors: queries.iter().map(selector).collect(),
                weights: &self.problem.sites.weights,
            };
            let span = span.share(cores.len()..cores.len() + queries.len(), sites.len());
            sweep::sweep(*self, Queries::Among(queries, &sites), &keeper, span)?;
            cores.extend(keeper.selectors.iter().map(|selector| lock(selector).finish()));
        }
        Ok(cores)
    }

    fn nearest(&self, queries: Sites<T>, limits: &[T], span: Span) -> Result<Vec<Nearest<T>>> {
        let selector = |&limit: &T| Mutex::new(Selector::new(self.problem.min_samples, limit));
        let keeper = Selectors {
            selectors: limits.iter().map(selector).collect(),
            weights: &self.problem.sites.weights,
        };
        sweep::sweep(*self, Queries::Apart(&queries.rows, &queries), &keeper, span)?;
        Ok(keeper.selectors.iter().map(|selector| lock(selector).take()).collect())
    }

    fn rescan(&self, state: &mut State<T>, doubtful: &[u32], span: Span) -> Result<()> {
        let components = &state.components.of;
        self.refill(&mut state.lists, doubtful, &state.cores, components, span)?;
        for &site in doubtful {
            let (list, key) = (&state.lists[site as usize], keys(site, &state.cores, state.gain));
            state.memory[site as usize] = Memory {
                pick: list.sites[0],
                key: list.key(0, key),
                floor: list.key(LISTED - 1, key),
            };
        }
        Ok(())
    }
}

/// The key of an edge from `own`, given its other end and its distance.
fn keys<T: Real>(own: u32, cores: &[T], gain: T) -> impl Fn(u32, T) -> Key<T> + Copy {
    let core = cores[own as usize];
    move |site, distance| Key::new(core.larger(cores[site as usize]), distance, gain)
}

fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Lists<'a, T> {
    lists: Vec<Mutex<&'a mut List<T>>>,
    queries: &'a [u32],
    cores: &'a [T],
    gain: T,
}

impl<T: Real> Keeper<T> for Lists<'_, T> {
    fn offer(&self, query: usize, site: u32, distance: T) -> f64 {
        let own = self.queries[query];
        let key = keys(own, self.cores, self.gain);
        let mut list = lock(&self.lists[query]);
        list.insert(site, distance, key);
        let last = list.key(LISTED - 1, key);
        // No edge has less reachability than its own end's core distance: it must then be shorter.
        match last.reach > self.cores[own as usize] {
            true => (last.reach + T::TINY).to_f64() / self.gain.to_f64(),
            false => last.distance.to_f64(),
        }
    }
}

struct Selectors<'a, T> {
    selectors: Vec<Mutex<Selector<T>>>,
    weights: &'a [u32],
}

impl<T: Real> Keeper<T> for Selectors<'_, T> {
    fn offer(&self, query: usize, site: u32, distance: T) -> f64 {
        let mut selector = lock(&self.selectors[query]);
        selector.offer(distance, self.weights[site as usize]);
        selector.limit.to_f64()
    }
}
