//! Each component's cheapest outgoing edge, by the tree.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use spanwood_core::{Key, NONE, Result, Span};

use super::walk::{Visitor, walk};
use super::{BATCH, KdTreeSearch};
use crate::mst::rounds::{BestEdge, State};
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

/// What every query of a round reads.
struct Round<'a, T> {
    tree: KdTreeSearch<'a, T>,
    state: &'a State<T>,
    summaries: Vec<Summary<T>>,
    /// The bits of the least reachability that any thread has found for each component.
    reaches: Vec<AtomicU64>,
}

pub fn rescan<T: Scalar>(
    tree: KdTreeSearch<T>,
    state: &mut State<T>,
    active: &[u32],
    span: Span,
) -> Result<()> {
    let summary = |point: usize| Summary {
        least_core: state.cores[point],
        owner: state.components.of[point],
    };
    let far = T::FAR.to_f64().to_bits();
    let round = Round {
        tree,
        state,
        summaries: tree.nodes.summarise(
            |points| (points.clone().map(summary)).fold(summary(points.start), Summary::join),
            Summary::join,
        ),
        reaches: (0..state.components.len()).map(|_| AtomicU64::new(far)).collect(),
    };
    let counter = span.counter(active.len());
    let batches: Vec<Vec<BestEdge<T>>> = (active.par_chunks(BATCH))
        .map(|queries| {
            let found = tree.instructions.run(Batch(&round, queries));
            counter.advance(queries.len()).map(|()| found)
        })
        .collect::<Result<_>>()?;
    for (&point, memory) in active.iter().zip(batches.into_iter().flatten()) {
        state.memory[point as usize] = memory;
    }
    Ok(())
}

struct Batch<'a, T>(&'a Round<'a, T>, &'a [u32]);

impl<T: Scalar> Kernel for Batch<'_, T> {
    type Output = Vec<BestEdge<T>>;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> Self::Output {
        let Self(round, queries) = self;
        let (state, of) = (round.state, &round.state.components.of);
        let mut found: Vec<_> = queries.iter().map(|&q| state.memory[q as usize]).collect();
        let lanes = Lanes::<T, S>::LANES;
        for (queries, memory) in queries.chunks(lanes).zip(found.chunks_mut(lanes)) {
            let nothing = Lanes::<T, S>::splat(isa, T::ZERO);
            let mut visitor = OutgoingEdgeVisitor {
                isa,
                round,
                memory,
                components: gather(isa, queries, |query| T::from_id(of[query])),
                cores: gather(isa, queries, |query| state.cores[query]),
                limit: [nothing; 2],
                floor: Vector::splat(isa, T::FAR),
            };
            for (lane, &query) in queries.iter().enumerate() {
                let component = of[query as usize];
                let shared = Key {
                    reach: T::from_f64(f64::from_bits(
                        round.reaches[component as usize].load(Relaxed),
                    )),
                    distance: T::FAR,
                };
                let listed = state.best(component);
                visitor.set_limit(lane, if shared < listed { shared } else { listed });
            }
            walk(isa, round.tree, queries, &mut visitor);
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
    round: &'a Round<'a, T>,
    memory: &'a mut [BestEdge<T>],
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
    fn judge(&self, summary: Summary<T>, distance: Lanes<T, S>) -> (u32, Lanes<T, S>) {
        let isa = self.isa;
        let cores = self.cores.max(Vector::splat(isa, summary.least_core));
        let reach = cores.max(distance * Vector::splat(isa, self.round.state.gain));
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
            if floor > self.memory[lane].floor {
                self.memory[lane].floor = floor;
            }
        }
    }
}

impl<T: Scalar, S: Isa> Visitor<Lanes<T, S>> for OutgoingEdgeVisitor<'_, T, S> {
    #[inline(always)]
    fn wants(&mut self, node: usize, gap: Lanes<T, S>) -> u32 {
        let (lanes, reach) = self.judge(self.round.summaries[node], gap);
        if lanes == 0 {
            self.floor = self.floor.min(reach);
        }
        lanes
    }

    #[inline(always)]
    fn visit(&mut self, point: usize, distance: Lanes<T, S>) {
        let summary = Summary {
            least_core: self.round.state.cores[point],
            owner: self.round.state.components.of[point],
        };
        let (lanes, reach) = self.judge(summary, distance);
        self.floor = self.floor.min(reach);
        for lane in set_bits(lanes) {
            let key = Key { reach: reach.lanes()[lane], distance: distance.lanes()[lane] };
            if key < self.limit(lane) {
                (self.memory[lane].pick, self.memory[lane].key) = (point as u32, key);
                // Only a component's cheapest edge matters, so the lane's fellows must beat it too.
                let component = self.components.lanes()[lane];
                for fellow in set_bits(self.components.same(Vector::splat(self.isa, component))) {
                    if key < self.limit(fellow) {
                        self.set_limit(fellow, key);
                    }
                }
                let shared = &self.round.reaches[component.to_id() as usize];
                shared.fetch_min(key.reach.to_f64().to_bits(), Relaxed);
            }
        }
    }
}
