//! Each new point's cheapest edge to a site, by tiles.
//!
//! One sweep finds both the point's core distance and its edge. Until the core distance is known,
//! it keeps each site that would be the best for some value of it, and those are few.

use std::sync::Mutex;

use spanwood_core::{Cores, Frame, Index, Key, Link, Real, References, Result, Span};

use super::sweep::{Keeper, Queries, sweep};
use super::{Tiles, lock};
use crate::index::pose;
use crate::neighbours::{Selector, precedes};
use crate::simd::{InstructionSet, Scalar};

/// About the most distances that a batch's selectors hold.
const HELD: usize = 1 << 20;

pub struct TileIndex<T> {
    instructions: InstructionSet,
    references: References<T>,
    frame: Frame<T>,
}

impl<T: Scalar> TileIndex<T> {
    pub fn new(instructions: InstructionSet, references: References<T>) -> Self {
        let frame = Frame::new(&references.sites.coordinates, references.sites.stride);
        Self { instructions, references, frame }
    }
}

impl<T: Scalar> Index<T> for TileIndex<T> {
    fn links(&self, queries: Vec<T>, cores: Cores<T>, span: Span) -> Result<Vec<Link<T>>> {
        let references = &self.references;
        let (problem, queries) = pose(references, queries, cores);
        let tiles = Tiles::new(self.instructions, &problem, &self.frame);
        let mut links = Vec::with_capacity(queries.len());
        for batch in queries.rows.chunks((HELD / (2 * problem.min_samples + 16)).max(128)) {
            let suitors = batch.iter().map(|&query| {
                let given =
                    if let Cores::Given(all) = cores { all[query as usize] } else { T::ZERO };
                let selector = Selector::new(problem.min_samples, T::FAR);
                Mutex::new(Suitors { given, selector, edges: Vec::new() })
            });
            let keeper = Links { references, suitors: suitors.collect() };
            let span = span.share(links.len()..links.len() + batch.len(), queries.len());
            sweep(tiles, Queries::Apart(batch, &queries), &keeper, span)?;
            links.extend(keeper.suitors.iter().map(|suitors| lock(suitors).finish(references)));
        }
        Ok(links)
    }
}

/// What one query keeps.
struct Suitors<T> {
    /// Its core distance if that was given, and otherwise zero.
    given: T,
    /// Finds its core distance if that was not given, and otherwise zero.
    selector: Selector<T>,
    /// Edges of which none beats another whatever the core distance. Their keys leave that out.
    edges: Vec<(Key<T>, u32)>,
}

impl<T: Real> Suitors<T> {
    fn finish(&mut self, references: &References<T>) -> Link<T> {
        let core = self.given.larger(self.selector.finish());
        let edges = (self.edges.iter())
            .map(|&(key, site)| (Key { reach: key.reach.larger(core), ..key }, site));
        let best = edges.reduce(|a, b| if precedes(&references.sites, b, a) { b } else { a });
        let (key, site) = best.expect("the first site passes an open filter");
        Link { row: references.sites.rows[site as usize], key, core }
    }
}

struct Links<'a, T> {
    references: &'a References<T>,
    suitors: Vec<Mutex<Suitors<T>>>,
}

impl<T: Real> Keeper<T> for Links<'_, T> {
    fn offer(&self, query: usize, site: u32, distance: T) -> f64 {
        let References { sites, cores, gain, .. } = self.references;
        let Suitors { given, selector, edges } = &mut *lock(&self.suitors[query]);
        selector.offer(distance, sites.weights[site as usize]);
        let new = (Key::new(given.larger(cores[site as usize]), distance, *gain), site);
        // A core distance may level the two reaches, so the winner must not need its lower one.
        let beats = |a: (Key<T>, u32), b: (Key<T>, u32)| {
            a.0.reach <= b.0.reach && precedes(sites, (Key { reach: b.0.reach, ..a.0 }, a.1), b)
        };
        if !edges.iter().any(|&kept| beats(kept, new)) {
            edges.retain(|&kept| !beats(new, kept));
            edges.push(new);
        }
        // A site whose distance alone gives a higher reach is also the further, so it is beaten.
        let least = edges.iter().fold(T::FAR, |least, (key, _)| least.smaller(key.reach));
        ((least + T::TINY).to_f64() / gain.to_f64()).max(selector.limit.to_f64())
    }
}
