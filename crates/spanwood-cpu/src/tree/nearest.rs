//! Nearest neighbours, by the tree.

use spanwood_core::{LISTED, NONE};

use super::Tree;
use super::walk::{Visitor, walk};
use crate::neighbours::{List, Selector};
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, gather, set_bits};

/// Fills in the lists of some queries.
pub struct Lists<'a, T>(pub Tree<'a, T>, pub &'a [u32], pub &'a mut [List<T>]);

impl<T: Scalar> Kernel for Lists<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self(tree, queries, lists) = self;
        let lanes = Lanes::<T, S>::LANES;
        for (queries, lists) in queries.chunks(lanes).zip(lists.chunks_mut(lanes)) {
            let mut ranking = Ranking::<T, S> {
                isa,
                own: gather(isa, queries, |query| T::from_id(query as u32)),
                sites: [Vector::splat(isa, T::from_id(NONE)); LISTED],
                distances: [Vector::splat(isa, T::FAR); LISTED],
            };
            walk(isa, tree, queries, &mut ranking);
            for (lane, list) in lists.iter_mut().enumerate() {
                for place in 0..LISTED {
                    list.sites[place] = ranking.sites[place].lanes()[lane].to_id();
                    list.distances[place] = ranking.distances[place].lanes()[lane];
                }
            }
        }
    }
}

/// A sorted list in each lane.
struct Ranking<T: Scalar, S: Isa> {
    isa: S,
    own: Lanes<T, S>,
    sites: [Lanes<T, S>; LISTED],
    distances: [Lanes<T, S>; LISTED],
}

impl<T: Scalar, S: Isa> Visitor<Lanes<T, S>> for Ranking<T, S> {
    #[inline(always)]
    fn wants(&mut self, _: usize, gap: Lanes<T, S>) -> u32 {
        gap.below(self.distances[LISTED - 1])
    }

    #[inline(always)]
    fn visit(&mut self, site: usize, distance: Lanes<T, S>) {
        if distance.below(self.distances[LISTED - 1]) == 0 {
            return;
        }
        let mut site = Lanes::<T, S>::splat(self.isa, T::from_id(site as u32));
        let mut distance = site.if_same(self.own, Vector::splat(self.isa, T::FAR), distance);
        // All lanes insert at once: each place keeps the nearer of two and passes the other on.
        for (kept_site, kept) in self.sites.iter_mut().zip(&mut self.distances) {
            (*kept_site, site) = (
                distance.if_below(*kept, site, *kept_site),
                distance.if_below(*kept, *kept_site, site),
            );
            (*kept, distance) = (distance.min(*kept), distance.max(*kept));
        }
    }
}

/// Fills in the core distances of some queries.
pub struct Cores<'a, T>(pub Tree<'a, T>, pub &'a [u32], pub &'a mut [T]);

impl<T: Scalar> Kernel for Cores<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self(tree, queries, cores) = self;
        let lanes = Lanes::<T, S>::LANES;
        for (queries, cores) in queries.chunks(lanes).zip(cores.chunks_mut(lanes)) {
            let selector = |&query: &u32| Selector::new(query as usize, tree.problem);
            let mut counting = Counting::<T, S> {
                queries,
                weights: &tree.problem.sites.weights,
                selectors: queries.iter().map(selector).collect(),
                limits: Vector::splat(isa, T::ZERO),
            };
            for (limit, selector) in (counting.limits.lanes_mut().iter_mut()).zip(&counting.selectors) {
                *limit = selector.limit;
            }
            walk(isa, tree, queries, &mut counting);
            for (core, selector) in cores.iter_mut().zip(&mut counting.selectors) {
                *core = selector.finish();
            }
        }
    }
}

/// A selector behind each lane. Lanes without one have a limit of zero.
struct Counting<'a, T: Scalar, S: Isa> {
    queries: &'a [u32],
    weights: &'a [u32],
    selectors: Vec<Selector<T>>,
    limits: Lanes<T, S>,
}

impl<T: Scalar, S: Isa> Visitor<Lanes<T, S>> for Counting<'_, T, S> {
    #[inline(always)]
    fn wants(&mut self, _: usize, gap: Lanes<T, S>) -> u32 {
        gap.below(self.limits)
    }

    #[inline(always)]
    fn visit(&mut self, site: usize, distance: Lanes<T, S>) {
        for lane in set_bits(distance.below(self.limits)) {
            if self.queries[lane] as usize != site {
                let selector = &mut self.selectors[lane];
                selector.offer(distance.lanes()[lane], self.weights[site]);
                self.limits.lanes_mut()[lane] = selector.limit;
            }
        }
    }
}
