//! Whether a radius around each point holds enough rows. A lane stops as soon as it does.

use super::KdTreeSearch;
use super::walk::{Visitor, walk};
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector};

/// Counts in f32 are exact below this.
pub const MOST_COUNTED: usize = 1 << 24;

/// Fills in whether some queries are core points.
pub struct AreCore<'a, T> {
    pub tree: KdTreeSearch<'a, T>,
    pub radius: T,
    pub min_samples: usize,
    pub queries: &'a [u32],
    pub are_core: &'a mut [bool],
}

impl<T: Scalar> Kernel for AreCore<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { tree, radius, min_samples, queries, are_core } = self;
        let (lanes, zero) = (Lanes::<T, S>::LANES, Lanes::<T, S>::splat(isa, T::ZERO));
        for (queries, are_core) in queries.chunks(lanes).zip(are_core.chunks_mut(lanes)) {
            let mut visitor = CountVisitor::<T, S> {
                isa,
                weights: &tree.points.weights,
                beyond: Vector::splat(isa, radius.next_up()),
                lacking: Vector::splat(isa, T::from_f64(min_samples as f64)),
            };
            walk(isa, tree, queries, &mut visitor);
            let enough = visitor.lacking.at_most(zero);
            are_core
                .iter_mut()
                .enumerate()
                .for_each(|(lane, is_core)| *is_core = enough >> lane & 1 == 1);
        }
    }
}

struct CountVisitor<'a, T: Scalar, S: Isa> {
    isa: S,
    weights: &'a [u32],
    /// The least distance that is not within the radius.
    beyond: Lanes<T, S>,
    /// The rows that each lane has yet to find.
    lacking: Lanes<T, S>,
}

impl<T: Scalar, S: Isa> Visitor<Lanes<T, S>> for CountVisitor<'_, T, S> {
    #[inline(always)]
    fn wants(&mut self, _: usize, gap: Lanes<T, S>) -> u32 {
        gap.below(self.beyond) & Lanes::<T, S>::splat(self.isa, T::ZERO).below(self.lacking)
    }

    #[inline(always)]
    fn wants_point(&mut self, _: usize, distance: Lanes<T, S>) -> u32 {
        self.wants(0, distance)
    }

    #[inline(always)]
    fn visit(&mut self, point: usize, distance: Lanes<T, S>) {
        let weight = Vector::splat(self.isa, T::from_f64(self.weights[point].into()));
        self.lacking = distance.if_below(self.beyond, self.lacking - weight, self.lacking);
    }
}
