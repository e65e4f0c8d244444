//! Each query's cheapest edge to a point, by the tree.

use std::ops::Range;
use std::sync::Arc;

use spanwood_core::{CheapestEdge, Cores, Index, Key, NONE, References, Result, Span};

use super::walk::{Visitor, walk};
use super::{KdTree, KdTreeSearch};
use crate::mst::rounds::Searcher;
use crate::neighbours::index::problem_and_queries;
use crate::neighbours::list::precedes;
use crate::simd::{InstructionSet, Isa, Kernel, Lanes, Scalar, Vector, gather, set_bits};

pub struct KdTreeIndex<T> {
    instructions: InstructionSet,
    /// In the order of the leaves.
    references: References<T>,
    nodes: KdTree<T>,
    /// The least core distance in each node.
    least_cores: Vec<T>,
}

impl<T: Scalar> KdTreeIndex<T> {
    pub fn new(instructions: InstructionSet, mut references: References<T>) -> Self {
        let (nodes, order) = KdTree::new(Arc::make_mut(&mut references.points));
        references.cores = reordered(&references.cores, &order);
        let least = |points: Range<usize>| {
            references.cores[points].iter().copied().fold(T::FAR, T::smaller)
        };
        let least_cores = nodes.summarise(least, T::smaller);
        Self { instructions, references, nodes, least_cores }
    }
}

fn reordered<T: Copy>(values: &[T], order: &[u32]) -> Vec<T> {
    order.iter().map(|&at| values[at as usize]).collect()
}

impl<T: Scalar> Index<T> for KdTreeIndex<T> {
    fn cheapest_edges(
        &self,
        queries: Vec<T>,
        cores: Cores<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        let (problem, mut queries) = problem_and_queries(&self.references, queries, cores);
        // A packet's queries should lie together, as a leaf's do.
        let (_, order) = KdTree::new(&mut queries);
        let tree = KdTreeSearch {
            queries: &queries,
            ..KdTreeSearch::new(self.instructions, &problem, &self.nodes)
        };
        let cores = match cores {
            Cores::Given(cores) => reordered(cores, &order),
            Cores::Holding(_) => tree.cores(span.part(0.0, 0.5))?,
        };
        let blank = CheapestEdge { row: NONE, key: Key::FAR, core: T::ZERO };
        let found = tree.answer_all(blank, span.part(0.5, 1.0), |queries, links| {
            self.instructions.run(CheapestEdges {
                index: self,
                tree,
                cores: &cores,
                queries,
                links,
            });
        })?;
        let mut links = vec![blank; found.len()];
        order.iter().zip(found).for_each(|(&query, link)| links[query as usize] = link);
        Ok(links)
    }
}

/// Fills in the links of some queries.
struct CheapestEdges<'a, T> {
    index: &'a KdTreeIndex<T>,
    tree: KdTreeSearch<'a, T>,
    cores: &'a [T],
    queries: &'a [u32],
    links: &'a mut [CheapestEdge<T>],
}

impl<T: Scalar> Kernel for CheapestEdges<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { index, tree, cores, queries, links } = self;
        let lanes = Lanes::<T, S>::LANES;
        for (queries, links) in queries.chunks(lanes).zip(links.chunks_mut(lanes)) {
            let mut visitor = CheapestEdgeVisitor::<T, S> {
                isa,
                index,
                cores: gather(isa, queries, |query| cores[query]),
                best: [Vector::splat(isa, T::FAR); 2],
                points: Vector::splat(isa, T::from_id(0)),
                firsts: Vector::splat(isa, T::FAR),
            };
            walk(isa, tree, queries, &mut visitor);
            for (lane, link) in links.iter_mut().enumerate() {
                let (key, point) = visitor.best(lane);
                let row = index.references.points.rows[point as usize];
                *link = CheapestEdge { row, key, core: visitor.cores.lanes()[lane] };
            }
        }
    }
}

struct CheapestEdgeVisitor<'a, T: Scalar, S: Isa> {
    isa: S,
    index: &'a KdTreeIndex<T>,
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
    fn judge(&self, core: T, first: T, distance: Lanes<T, S>) -> (u32, Lanes<T, S>) {
        let gain = Vector::splat(self.isa, self.index.references.gain);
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
        let KdTreeIndex { references, nodes, least_cores, .. } = self.index;
        self.judge(least_cores[node], nodes.boxes[2 * node * references.points.stride], gap).0
    }

    #[inline(always)]
    fn visit(&mut self, point: usize, distance: Lanes<T, S>) {
        let references = &self.index.references;
        let first = references.points.point(point)[0];
        let (lanes, reach) = self.judge(references.cores[point], first, distance);
        for lane in set_bits(lanes) {
            let key = Key { reach: reach.lanes()[lane], distance: distance.lanes()[lane] };
            if precedes(&references.points, (key, point as u32), self.best(lane)) {
                self.best[0].lanes_mut()[lane] = key.reach;
                self.best[1].lanes_mut()[lane] = key.distance;
                self.points.lanes_mut()[lane] = T::from_id(point as u32);
                self.firsts.lanes_mut()[lane] = first;
            }
        }
    }
}
