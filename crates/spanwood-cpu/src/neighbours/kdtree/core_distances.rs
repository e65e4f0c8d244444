//! Core distances for any `min_samples`, by the tree.
//!
//! A packet keeps the distances to every point that some lane may need, and all lanes bisect for
//! their radius at once by counting the rows within it.

use super::walk::{Visitor, walk};
use super::{KdTreeSearch, MOST_COUNTED};
use crate::neighbours::list::RankSelector;
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, gather, set_bits};

/// Fills in the core distances of some queries.
pub struct Bisection<'a, T> {
    pub tree: KdTreeSearch<'a, T>,
    pub min_samples: usize,
    pub queries: &'a [u32],
    pub cores: &'a mut [T],
}

impl<T: Scalar> Kernel for Bisection<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { tree, min_samples, queries, cores } = self;
        let lanes = Lanes::<T, S>::LANES;
        let mut visitor = CoreDistanceVisitor {
            isa,
            point_weights: &tree.points.weights,
            min_samples,
            distances: Vec::new(),
            weights: Vec::new(),
            limits: Vector::splat(isa, T::ZERO),
            lacking: 0,
            due: 0,
        };
        for (queries, cores) in queries.chunks(lanes).zip(cores.chunks_mut(lanes)) {
            let enough = |point: usize| tree.queries().weights[point] as usize >= min_samples;
            visitor.limits =
                gather(isa, queries, |point| if enough(point) { T::ZERO } else { T::FAR });
            (visitor.lacking, visitor.due) = (min_samples, 0);
            walk(isa, tree, queries, &mut visitor);
            visitor.finish(cores);
        }
    }
}

struct CoreDistanceVisitor<'a, T: Scalar, S: Isa> {
    isa: S,
    point_weights: &'a [u32],
    min_samples: usize,
    /// The distances to each point that is within some lane's limit, the query's own included.
    distances: Vec<Lanes<T, S>>,
    /// Each such point's rows, as a float to count with and exactly.
    weights: Vec<(T, u32)>,
    /// Each lane's core distance is at most this.
    limits: Lanes<T, S>,
    /// The weight to be seen before the limits can first be lowered.
    lacking: usize,
    /// How many points may be kept before they are lowered again.
    due: usize,
}

impl<T: Scalar, S: Isa> CoreDistanceVisitor<'_, T, S> {
    /// The rows nearer than a radius, in each lane.
    #[inline(always)]
    fn count(&self, radius: Lanes<T, S>) -> Lanes<T, S> {
        let zero = Lanes::<T, S>::splat(self.isa, T::ZERO);
        let mut sums = [zero; 2];
        for (distance, &(weight, _)) in self.distances.iter().zip(&self.weights) {
            let inside = distance.if_below(radius, Vector::splat(self.isa, weight), zero);
            // Two sums take turns, so that an addition need not wait for the last.
            sums = [sums[1], sums[0] + inside];
        }
        sums[0] + sums[1]
    }

    /// Lowers the limits to within a share of the core distances among the points seen.
    /// Returns radii that hold too few rows, and the rows that they hold.
    #[inline(always)]
    fn bisect(&mut self, share: f64) -> [Lanes<T, S>; 2] {
        let isa = self.isa;
        let [zero, half, share, needed] =
            [0.0, 0.5, share, self.min_samples as f64].map(T::from_f64);
        let (mut low, mut held) = (Lanes::<T, S>::splat(isa, zero), Vector::splat(isa, zero));
        if self.limits.same(Vector::splat(isa, T::FAR)) != 0 {
            // The first time, no point has been dropped, and together they hold enough rows.
            let mut furthest = low;
            for &distance in &self.distances {
                furthest = furthest.max(distance);
            }
            self.limits = self.limits.min(furthest);
        }
        let mut high = self.limits;
        // Where counts would be rounded, the selectors do all the work.
        let steps = if self.min_samples < MOST_COUNTED { 64 } else { 0 };
        for _ in 0..steps {
            if (high * Vector::splat(isa, share)).below(high - low) == 0 {
                break;
            }
            let middle = (low + high) * Vector::splat(isa, half);
            let (count, needed) = (self.count(middle), Vector::splat(isa, needed));
            low = count.if_below(needed, middle, low);
            held = count.if_below(needed, count, held);
            high = count.if_below(needed, high, middle);
        }
        self.limits = high;
        [low, held]
    }

    /// Finds each core distance among the few points that bisection leaves, and forgets the packet.
    #[inline(always)]
    fn finish(&mut self, cores: &mut [T]) {
        let [low, held] = self.bisect(1.0 / 64.0);
        let mut selectors: Vec<_> = (held.lanes().iter().zip(self.limits.lanes()))
            .map(|(held, &limit)| {
                RankSelector::new(self.min_samples - held.to_f64() as usize, limit)
            })
            .collect();
        for (distance, (_, weight)) in self.distances.drain(..).zip(self.weights.drain(..)) {
            for lane in set_bits(low.at_most(distance) & distance.below(self.limits)) {
                selectors[lane].offer(distance.lanes()[lane], weight);
            }
        }
        for (core, selector) in cores.iter_mut().zip(&mut selectors) {
            *core = selector.finish();
        }
    }
}

impl<T: Scalar, S: Isa> Visitor<Lanes<T, S>> for CoreDistanceVisitor<'_, T, S> {
    #[inline(always)]
    fn wants(&mut self, _: usize, gap: Lanes<T, S>) -> u32 {
        gap.below(self.limits)
    }

    #[inline(always)]
    fn wants_point(&mut self, _: usize, distance: Lanes<T, S>) -> u32 {
        distance.below(self.limits)
    }

    #[inline(always)]
    fn visit(&mut self, point: usize, distance: Lanes<T, S>) {
        if distance.below(self.limits) == 0 {
            return;
        }
        self.distances.push(distance);
        let weight = self.point_weights[point];
        self.weights.push((T::from_f64(weight.into()), weight));
        self.lacking = self.lacking.saturating_sub(weight as usize);
        if self.lacking > 0 || self.distances.len() < self.due {
            return;
        }
        self.bisect(1.0 / 8.0);
        let mut kept = 0;
        for at in 0..self.distances.len() {
            (self.distances[kept], self.weights[kept]) = (self.distances[at], self.weights[at]);
            kept += usize::from(self.distances[kept].below(self.limits) != 0);
        }
        self.distances.truncate(kept);
        self.weights.truncate(kept);
        self.due = kept + kept / 2 + 16;
    }
}
