//! Search in few dimensions: a vector of queries walks a k-d tree together.
//!
//! The tree is split by count, with a selection at each node, so no outlier unbalances it. A long run
//! of equal values is kept together.

mod build;
mod counting;
mod link;
mod nearest;
mod outsider;
mod selecting;
mod split;
mod walk;

use rayon::prelude::*;
use spanwood_core::{Nearest, Result, Span, UniquePoints, stop};

pub use self::build::KdTree;
pub use self::link::KdTreeIndex;
use super::Problem;
use super::list::NeighbourList;
use crate::mst::rounds::{Searcher, State};
use crate::simd::{InstructionSet, Scalar};

/// Queries handed to a thread at a time: whole leaves.
const BATCH: usize = 512;

#[derive(Clone, Copy)]
pub struct KdTreeSearch<'a, T> {
    instructions: InstructionSet,
    problem: &'a Problem<T>,
    nodes: &'a KdTree<T>,
    /// The problem's own points, or queries of no weight that are not among them.
    queries: &'a UniquePoints<T>,
}

impl<'a, T: Scalar> KdTreeSearch<'a, T> {
    pub fn new(
        instructions: InstructionSet,
        problem: &'a Problem<T>,
        nodes: &'a KdTree<T>,
    ) -> Self {
        Self { instructions, problem, nodes, queries: &problem.points }
    }

    /// One answer for each query, which `batch` fills in for some at a time.
    fn answer_all<A: Clone + Send + Sync>(
        &self,
        blank: A,
        span: Span,
        batch: impl Fn(&[u32], &mut [A]) + Sync,
    ) -> Result<Vec<A>> {
        let count = self.queries.len();
        let counter = span.counter(count);
        let blanks = (0..count).into_par_iter().inspect(|&query| stop::check_at(query));
        let mut answers: Vec<A> = blanks.map(|_| blank.clone()).collect();
        (answers.par_chunks_mut(BATCH).enumerate()).try_for_each(|(at, answers)| {
            let queries: [u32; BATCH] = std::array::from_fn(|query| (at * BATCH + query) as u32);
            batch(&queries[..answers.len()], answers);
            counter.advance(answers.len())
        })?;
        Ok(answers)
    }
}

impl<T: Scalar> Searcher<T> for KdTreeSearch<'_, T> {
    fn lists(&self, span: Span) -> Result<Vec<NeighbourList<T>>> {
        self.answer_all(NeighbourList::EMPTY, span, |queries, lists| {
            self.instructions.run(nearest::Lists(*self, queries, lists));
        })
    }

    fn cores(&self, span: Span) -> Result<Vec<T>> {
        self.answer_all(T::ZERO, span, |queries, cores| {
            self.instructions.run(counting::Cores(*self, queries, cores));
        })
    }

    fn nearest(
        &self,
        queries: UniquePoints<T>,
        limits: &[T],
        span: Span,
    ) -> Result<Vec<Nearest<T>>> {
        selecting::nearest(*self, queries, limits, span)
    }

    fn rescan(&self, state: &mut State<T>, active: &[u32], span: Span) -> Result<()> {
        outsider::rescan(*self, state, active, span)
    }
}
