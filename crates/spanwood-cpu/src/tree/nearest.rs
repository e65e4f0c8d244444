//! Nearest neighbours, by the tree.

use spanwood_core::{LISTED, NONE};

use super::Tree;
use super::walk::{Visitor, walk};
use crate::neighbours::List;
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, gather};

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
