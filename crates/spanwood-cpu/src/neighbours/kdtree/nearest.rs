//! Nearest neighbours, by the tree.

use spanwood_core::{LISTED, NONE};

use super::KdTreeSearch;
use super::walk::{Visitor, walk};
use crate::neighbours::list::NeighbourList;
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, gather};

/// Fills in the lists of some queries.
pub struct Lists<'a, T>(pub KdTreeSearch<'a, T>, pub &'a [u32], pub &'a mut [NeighbourList<T>]);

impl<T: Scalar> Kernel for Lists<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self(tree, queries, lists) = self;
        let lanes = Lanes::<T, S>::LANES;
        for (queries, lists) in queries.chunks(lanes).zip(lists.chunks_mut(lanes)) {
            let mut visitor = NearestVisitor::<T, S> {
                isa,
                own: gather(isa, queries, |query| T::from_id(query as u32)),
                points: [Vector::splat(isa, T::from_id(NONE)); LISTED],
                distances: [Vector::splat(isa, T::FAR); LISTED],
            };
            walk(isa, tree, queries, &mut visitor);
            for (lane, list) in lists.iter_mut().enumerate() {
                for place in 0..LISTED {
                    list.points[place] = visitor.points[place].lanes()[lane].to_id();
                    list.distances[place] = visitor.distances[place].lanes()[lane];
                }
            }
        }
    }
}

/// A sorted list in each lane.
struct NearestVisitor<T: Scalar, S: Isa> {
    isa: S,
    own: Lanes<T, S>,
    points: [Lanes<T, S>; LISTED],
    distances: [Lanes<T, S>; LISTED],
}

impl<T: Scalar, S: Isa> Visitor<Lanes<T, S>> for NearestVisitor<T, S> {
    #[inline(always)]
    fn wants(&mut self, _: usize, gap: Lanes<T, S>) -> u32 {
        gap.below(self.distances[LISTED - 1])
    }

    #[inline(always)]
    fn visit(&mut self, point: usize, distance: Lanes<T, S>) {
        if distance.below(self.distances[LISTED - 1]) == 0 {
            return;
        }
        let mut point = Lanes::<T, S>::splat(self.isa, T::from_id(point as u32));
        let mut distance = point.if_same(self.own, Vector::splat(self.isa, T::FAR), distance);
        // All lanes insert at once: each place keeps the nearer of two and passes the other on.
        for (kept_point, kept) in self.points.iter_mut().zip(&mut self.distances) {
            (*kept_point, point) = (
                distance.if_below(*kept, point, *kept_point),
                distance.if_below(*kept, *kept_point, point),
            );
            (*kept, distance) = (distance.min(*kept), distance.max(*kept));
        }
    }
}
