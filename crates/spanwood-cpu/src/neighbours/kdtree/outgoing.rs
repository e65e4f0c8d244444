//! Each component's cheapest outgoing edge, by the tree.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::{Key, Result, Span};

use super::walk::{Visitor, walk};
use super::{BATCH, KdTreeSearch};
use crate::neighbours::{BestEdge, LabelledPoints};
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, gather, set_bits};

/// What lets a query skip a node whole: the least core distance of the node's outsiders.
#[derive(Clone, Copy)]
struct Summary<T> {
    least_core: T,
    /// The component of a point that has it.
    owner: u32,
    /// The least core distance outside that component, or infinity if all its points are in it.
    least_other: T,
}

impl<T: Scalar> Summary<T> {
    #[inline(always)]
    fn of(labelled: &LabelledPoints<T>, point: usize) -> Self {
        let (least_core, owner) = (labelled.cores[point], labelled.components[point]);
        Self { least_core, owner, least_other: T::from_f64(f64::INFINITY) }
    }

    fn of_leaf(labelled: &LabelledPoints<T>, points: Range<usize>) -> Self {
        let (first, cores) = (Self::of(labelled, points.start), &labelled.cores[points.clone()]);
        // Most leaves are in one component.
        if labelled.components[points.clone()]
            .iter()
            .fold(true, |all, &of| all & (of == first.owner))
        {
            return Self { least_core: cores.iter().copied().fold(T::FAR, T::smaller), ..first };
        }
        points.map(|point| Self::of(labelled, point)).fold(first, Self::join)
    }

    fn join(self, other: Self) -> Self {
        let (first, second) =
            if other.least_core < self.least_core { (other, self) } else { (self, other) };
        let other =
            if first.owner == second.owner { second.least_other } else { second.least_core };
        Self { least_other: first.least_other.smaller(other), ..first }
    }
}

/// What every query reads.
struct Shared<'a, T> {
    tree: KdTreeSearch<'a, T>,
    labelled: &'a LabelledPoints<'a, T>,
    best: &'a [BestEdge<T>],
    summaries: Vec<Summary<T>>,
    /// The bits of the least reachability that any thread has found for each component.
    reaches: Vec<AtomicU64>,
}

pub fn outgoing_edges<T: Scalar>(
    tree: KdTreeSearch<T>,
    labelled: &LabelledPoints<T>,
    active: &[u32],
    best: &mut [BestEdge<T>],
    span: Span,
) -> Result<()> {
    let far = T::FAR.to_f64().to_bits();
    let shared = Shared {
        tree,
        labelled,
        best,
        summaries: tree.nodes.summarise(|points| Summary::of_leaf(labelled, points), Summary::join),
        reaches: labelled.bounds.iter().map(|_| AtomicU64::new(far)).collect(),
    };
    let counter = span.counter(active.len());
    let batches: Vec<Vec<BestEdge<T>>> = (active.par_chunks(BATCH))
        .map(|queries| {
            let found = tree.instructions.run(Batch(&shared, queries));
            counter.advance(queries.len()).map(|()| found)
        })
        .collect::<Result<_>>()?;
    for (&point, edge) in active.iter().zip(batches.into_iter().flatten()) {
        best[point as usize] = edge;
    }
    Ok(())
}

struct Batch<'a, T>(&'a Shared<'a, T>, &'a [u32]);

impl<T: Scalar> Kernel for Batch<'_, T> {
    type Output = Vec<BestEdge<T>>;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> Self::Output {
        let Self(shared, queries) = self;
        let (labelled, of) = (shared.labelled, shared.labelled.components);
        let mut found: Vec<_> = queries.iter().map(|&q| shared.best[q as usize]).collect();
        let lanes = Lanes::<T, S>::LANES;
        for (queries, edges) in queries.chunks(lanes).zip(found.chunks_mut(lanes)) {
            let nothing = Lanes::<T, S>::splat(isa, T::ZERO);
            let mut visitor = OutgoingEdgeVisitor {
                isa,
                shared,
                edges,
                components: gather(isa, queries, |query| T::from_id(of[query])),
                cores: gather(isa, queries, |query| labelled.cores[query]),
                limit: [nothing; 2],
                floor: Vector::splat(isa, T::FAR),
            };
            for (lane, &query) in queries.iter().enumerate() {
                let component = of[query as usize];
                let least_reach = Key {
                    reach: T::from_f64(f64::from_bits(
                        shared.reaches[component as usize].load(Relaxed),
                    )),
                    distance: T::FAR,
                };
                let listed = labelled.bounds[component as usize];
                visitor.set_limit(lane, if least_reach < listed { least_reach } else { listed });
            }
            walk(isa, shared.tree, queries, &mut visitor);
            for lane in 0..queries.len() {
                visitor.raise_floor(lane);
            }
        }
        found
    }
}

/// Looks in each lane for an outsider whose key is below a limit. Spare lanes have a limit of zero.
struct OutgoingEdgeVisitor<'a, T: Scalar, S: Isa> {
    isa: S,
    shared: &'a Shared<'a, T>,
    edges: &'a mut [BestEdge<T>],
    components: Lanes<T, S>,
    cores: Lanes<T, S>,
    /// Both halves of the key to beat.
    limit: [Lanes<T, S>; 2],
    /// The least reachability that any outsider seen or skipped could have.
    floor: Lanes<T, S>,
}

impl<T: Scalar, S: Isa> OutgoingEdgeVisitor<'_, T, S> {
    /// The lanes for which something with this summary and distance beats the limit,
    /// and its reachability: infinity if it has no outsider.
    #[inline(always)]
    fn may_beat(&self, summary: Summary<T>, distance: Lanes<T, S>) -> (u32, Lanes<T, S>) {
        let isa = self.isa;
        let [least_core, owner, least_other] =
            [summary.least_core, T::from_id(summary.owner), summary.least_other];
        let least_core = self.components.if_same(
            Vector::splat(isa, owner),
            Vector::splat(isa, least_other),
            Vector::splat(isa, least_core),
        );
        let gain = Vector::splat(isa, self.shared.labelled.gain);
        let reach = self.cores.max(least_core).max(distance * gain);
        let tied = reach.at_most(self.limit[0]) & distance.below(self.limit[1]);
        (reach.below(self.limit[0]) | tied, reach)
    }

    #[inline(always)]
    fn limit(&self, lane: usize) -> Key<T> {
        Key { reach: self.limit[0].lanes()[lane], distance: self.limit[1].lanes()[lane] }
    }

    #[inline(always)]
    fn set_limit(&mut self, lane: usize, key: Key<T>) {
        self.limit[0].lanes_mut()[lane] = key.reach;
        self.limit[1].lanes_mut()[lane] = key.distance;
    }

    /// Records what the finished walk proved: no outsider is below the limit or the floor.
    #[inline(always)]
    fn raise_floor(&mut self, lane: usize) {
        let skipped = Key { reach: self.floor.lanes()[lane], distance: T::ZERO };
        for floor in [self.limit(lane), skipped] {
            if floor > self.edges[lane].floor {
                self.edges[lane].floor = floor;
            }
        }
    }
}

impl<T: Scalar, S: Isa> Visitor<Lanes<T, S>> for OutgoingEdgeVisitor<'_, T, S> {
    #[inline(always)]
    fn wants(&mut self, node: usize, gap: Lanes<T, S>) -> u32 {
        let (lanes, reach) = self.may_beat(self.shared.summaries[node], gap);
        // A lane that wants the node will learn more from what is in it.
        let skipped = reach.if_below(self.limit[0], self.floor, reach);
        self.floor = self.floor.min(skipped);
        lanes
    }

    #[inline(always)]
    fn wants_point(&mut self, point: usize, distance: Lanes<T, S>) -> u32 {
        let (lanes, reach) = self.may_beat(Summary::of(self.shared.labelled, point), distance);
        self.floor = self.floor.min(reach);
        lanes
    }

    #[inline(always)]
    fn visit(&mut self, point: usize, distance: Lanes<T, S>) {
        let summary = Summary::of(self.shared.labelled, point);
        let (lanes, reach) = self.may_beat(summary, distance);
        for lane in set_bits(lanes) {
            let key = Key { reach: reach.lanes()[lane], distance: distance.lanes()[lane] };
            if key < self.limit(lane) {
                (self.edges[lane].pick, self.edges[lane].key) = (point as u32, key);
                // Only a component's cheapest edge matters, so its other lanes must beat it too.
                let component = self.components.lanes()[lane];
                for other in set_bits(self.components.same(Vector::splat(self.isa, component))) {
                    if key < self.limit(other) {
                        self.set_limit(other, key);
                    }
                }
                let least_reach = &self.shared.reaches[component.to_id() as usize];
                least_reach.fetch_min(key.reach.to_f64().to_bits(), Relaxed);
            }
        }
    }
}
