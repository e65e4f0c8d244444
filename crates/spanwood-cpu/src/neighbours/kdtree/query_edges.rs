//! Each query's cheapest edge to a point, by the tree.

use spanwood_core::{CheapestEdge, CoreDistances, Key, NONE, Result, Span};

use super::KdTreeSearch;
use super::walk::{Visitor, walk};
use crate::neighbours::list::precedes;
use crate::neighbours::{Reachability, Searcher};
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, gather, set_bits};

pub fn cheapest_edges<T: Scalar>(
    tree: KdTreeSearch<T>,
    reachability: &Reachability<T>,
    cores: CoreDistances<T>,
    span: Span,
) -> Result<Vec<CheapestEdge<T>>> {
    let cores = &match cores {
        CoreDistances::Given(all) => {
            tree.queries().rows.iter().map(|&row| all[row as usize]).collect()
        }
        CoreDistances::MinSamples(min_samples) => {
            tree.core_distances(min_samples, span.part(0.0, 0.5))?
        }
    };
    let blank = CheapestEdge { row: NONE, key: Key::FAR, core: T::ZERO };
    tree.answer_all(blank, span.part(0.5, 1.0), |queries, edges| {
        tree.instructions.run(CheapestEdges { tree, reachability, cores, queries, edges });
    })
}

/// Fills in the edges of some queries.
struct CheapestEdges<'a, T> {
    tree: KdTreeSearch<'a, T>,
    reachability: &'a Reachability<T>,
    cores: &'a [T],
    queries: &'a [u32],
    edges: &'a mut [CheapestEdge<T>],
}

impl<T: Scalar> Kernel for CheapestEdges<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { tree, reachability, cores, queries, edges } = self;
        let lanes = Lanes::<T, S>::LANES;
        for (queries, edges) in queries.chunks(lanes).zip(edges.chunks_mut(lanes)) {
            let mut visitor = CheapestEdgeVisitor::<T, S> {
                isa,
                tree,
                reachability,
                cores: gather(isa, queries, |query| cores[query]),
                best: [Vector::splat(isa, T::FAR); 2],
                points: Vector::splat(isa, T::from_id(0)),
                firsts: Vector::splat(isa, T::FAR),
            };
            walk(isa, tree, queries, &mut visitor);
            for (lane, edge) in edges.iter_mut().enumerate() {
                let (key, point) = visitor.best(lane);
                let row = tree.points.rows[point as usize];
                *edge = CheapestEdge { row, key, core: visitor.cores.lanes()[lane] };
            }
        }
    }
}

struct CheapestEdgeVisitor<'a, T: Scalar, S: Isa> {
    isa: S,
    tree: KdTreeSearch<'a, T>,
    reachability: &'a Reachability<T>,
    cores: Lanes<T, S>,
    /// Both halves of each lane's best key, and the point that gives it.
    best: [Lanes<T, S>; 2],
    points: Lanes<T, S>,
    /// That point's first coordinate. From far enough away all points tie, and only this prunes.
    firsts: Lanes<T, S>,
}

impl<T: Scalar, S: Isa> CheapestEdgeVisitor<'_, T, S> {
    /// The lanes whose best may be beaten by something with this core distance and first
    /// coordinate, and its reach.
    #[inline(always)]
    fn may_beat(&self, core: T, first: T, distance: Lanes<T, S>) -> (u32, Lanes<T, S>) {
        let gain = Vector::splat(self.isa, self.reachability.gain);
        let reach = self.cores.max(Vector::splat(self.isa, core)).max(distance * gain);
        let earlier = Lanes::<T, S>::splat(self.isa, first).at_most(self.firsts);
        let tied = reach.at_most(self.best[0])
            & (distance.below(self.best[1]) | distance.at_most(self.best[1]) & earlier);
        (reach.below(self.best[0]) | tied, reach)
    }

    #[inline(always)]
    fn best(&self, lane: usize) -> (Key<T>, u32) {
        let key = Key { reach: self.best[0].lanes()[lane], distance: self.best[1].lanes()[lane] };
        (key, self.points.lanes()[lane].to_id())
    }
}

impl<T: Scalar, S: Isa> Visitor<Lanes<T, S>> for CheapestEdgeVisitor<'_, T, S> {
    #[inline(always)]
    fn wants(&mut self, node: usize, gap: Lanes<T, S>) -> u32 {
        let first = self.tree.nodes.boxes[2 * node * self.tree.points.stride];
        self.may_beat(self.reachability.least_cores[node], first, gap).0
    }

    #[inline(always)]
    fn wants_point(&mut self, point: usize, distance: Lanes<T, S>) -> u32 {
        let first = self.tree.points.point(point)[0];
        self.may_beat(self.reachability.cores[point], first, distance).0
    }

    #[inline(always)]
    fn visit(&mut self, point: usize, distance: Lanes<T, S>) {
        let first = self.tree.points.point(point)[0];
        let (lanes, reach) = self.may_beat(self.reachability.cores[point], first, distance);
        for lane in set_bits(lanes) {
            let key = Key { reach: reach.lanes()[lane], distance: distance.lanes()[lane] };
            if precedes(self.tree.points, (key, point as u32), self.best(lane)) {
                self.best[0].lanes_mut()[lane] = key.reach;
                self.best[1].lanes_mut()[lane] = key.distance;
                self.points.lanes_mut()[lane] = T::from_id(point as u32);
                self.firsts.lanes_mut()[lane] = first;
            }
        }
    }
}
