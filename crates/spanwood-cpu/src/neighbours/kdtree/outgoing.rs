//! Each component's cheapest outgoing edge, by the tree.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use spanwood_core::{Key, NONE, Result, Span};

use super::walk::{Visitor, walk};
use super::{BATCH, KdTreeSearch};
use crate::neighbours::{BestEdge, LabelledPoints};
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, gather, set_bits};

/// What lets a query skip a node whole.
#[derive(Clone, Copy)]
struct Summary<T> {
    least_core: T,
    /// The component that holds all of its points, or [`NONE`].
    owner: u32,
}

impl<T: Scalar> Summary<T> {
    fn join(self, other: Self) -> Self {
        Self {
            least_core: self.least_core.smaller(other.least_core),
            owner: if self.owner == other.owner { self.owner } else { NONE },
        }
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
    let summary = |point: usize| Summary {
        least_core: labelled.cores[point],
        owner: labelled.components[point],
    };
    let far = T::FAR.to_f64().to_bits();
    let shared = Shared {
        tree,
        labelled,
        best,
        summaries: tree.nodes.summarise(
            |points| (points.clone().map(summary)).fold(summary(points.start), Summary::join),
            Summary::join,
        ),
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
    /// and its reachability: [`Real::FAR`](spanwood_core::Real::FAR) if it is no outsider.
    #[inline(always)]
    fn may_beat(&self, summary: Summary<T>, distance: Lanes<T, S>) -> (u32, Lanes<T, S>) {
        let isa = self.isa;
        let cores = self.cores.max(Vector::splat(isa, summary.least_core));
        let reach = cores.max(distance * Vector::splat(isa, self.shared.labelled.gain));
        let owner = Vector::splat(isa, T::from_id(summary.owner));
        let tied = reach.at_most(self.limit[0]) & distance.below(self.limit[1]);
        let beats = (reach.below(self.limit[0]) | tied) & !self.components.same(owner);
        (beats, self.components.if_same(owner, Vector::splat(isa, T::FAR), reach))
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
        if lanes == 0 {
            self.floor = self.floor.min(reach);
        }
        lanes
    }

    #[inline(always)]
    fn visit(&mut self, point: usize, distance: Lanes<T, S>) {
        let summary = Summary {
            least_core: self.shared.labelled.cores[point],
            owner: self.shared.labelled.components[point],
        };
        let (lanes, reach) = self.may_beat(summary, distance);
        self.floor = self.floor.min(reach);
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
