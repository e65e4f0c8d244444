//! The distances from queries to their nearest points, by the tree.

use spanwood_core::{Nearest, Result, Span, UniquePoints};

use super::walk::{Visitor, walk};
use super::{KdTree, KdTreeSearch};
use crate::neighbours::list::RankSelector;
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, set_bits};

pub fn nearest<T: Scalar>(
    tree: KdTreeSearch<T>,
    mut queries: UniquePoints<T>,
    limits: &[T],
    span: Span,
) -> Result<Vec<Nearest<T>>> {
    // A packet's queries should lie together, as a leaf's do.
    let (_, order) = KdTree::new(&mut queries);
    let tree = KdTreeSearch { queries: &queries, ..tree };
    let found = tree.answer_all(Vec::new(), span, |queries, lists| {
        tree.instructions.run(Select { tree, limits, queries, lists });
    })?;
    let mut lists = vec![Vec::new(); found.len()];
    order.iter().zip(found).for_each(|(&query, list)| lists[query as usize] = list);
    Ok(lists)
}

/// Fills in the lists of some queries.
struct Select<'a, T> {
    tree: KdTreeSearch<'a, T>,
    /// By the queries' rows.
    limits: &'a [T],
    queries: &'a [u32],
    lists: &'a mut [Nearest<T>],
}

impl<T: Scalar> Kernel for Select<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self { tree, limits, queries, lists } = self;
        let lanes = Lanes::<T, S>::LANES;
        for (queries, lists) in queries.chunks(lanes).zip(lists.chunks_mut(lanes)) {
            let mut packet = Packet::<T, S> {
                weights: &tree.problem.points.weights,
                selectors: Vec::with_capacity(lanes),
                limits: Vector::splat(isa, T::ZERO),
            };
            for (lane, &query) in queries.iter().enumerate() {
                let limit = limits[tree.queries.rows[query as usize] as usize];
                packet.selectors.push(RankSelector::new(tree.problem.min_samples, limit));
                packet.limits.lanes_mut()[lane] = limit;
            }
            walk(isa, tree, queries, &mut packet);
            for (list, selector) in lists.iter_mut().zip(&mut packet.selectors) {
                *list = selector.take();
            }
        }
    }
}

struct Packet<'a, T: Scalar, S: Isa> {
    weights: &'a [u32],
    selectors: Vec<RankSelector<T>>,
    /// Those of the selectors, and zero in a lane that has none.
    limits: Lanes<T, S>,
}

impl<T: Scalar, S: Isa> Visitor<Lanes<T, S>> for Packet<'_, T, S> {
    #[inline(always)]
    fn wants(&mut self, _: usize, gap: Lanes<T, S>) -> u32 {
        gap.below(self.limits)
    }

    #[inline(always)]
    fn visit(&mut self, point: usize, distance: Lanes<T, S>) {
        for lane in set_bits(distance.below(self.limits)) {
            self.selectors[lane].offer(distance.lanes()[lane], self.weights[point]);
            self.limits.lanes_mut()[lane] = self.selectors[lane].limit;
        }
    }
}
