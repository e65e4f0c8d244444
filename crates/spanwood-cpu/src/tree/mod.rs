//! Search in few dimensions: a vector of queries walks a spatial tree together.

mod build;
mod counting;
mod link;
mod nearest;
mod outsider;
mod selecting;
mod split;
mod walk;

use rayon::prelude::*;
use spanwood_core::{Nearest, Result, Sites, Span, stop};

pub use self::build::KdTree;
pub use self::link::TreeIndex;
use crate::neighbours::List;
use crate::problem::Problem;
use crate::rounds::{Search, State};
use crate::simd::{InstructionSet, Scalar};

/// Queries handed to a thread at a time: whole leaves.
const BATCH: usize = 512;

#[derive(Clone, Copy)]
pub struct Tree<'a, T> {
    instructions: InstructionSet,
    problem: &'a Problem<T>,
    nodes: &'a KdTree<T>,
    /// The problem's own sites, or points of no weight that are not among them.
    queries: &'a Sites<T>,
}

impl<'a, T: Scalar> Tree<'a, T> {
    pub fn new(
        instructions: InstructionSet,
        problem: &'a Problem<T>,
        nodes: &'a KdTree<T>,
    ) -> Self {
        Self { instructions, problem, nodes, queries: &problem.sites }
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

impl<T: Scalar> Search<T> for Tree<'_, T> {
    fn lists(&self, span: Span) -> Result<Vec<List<T>>> {
        self.answer_all(List::EMPTY, span, |queries, lists| {
            self.instructions.run(nearest::Lists(*self, queries, lists));
        })
    }

    fn cores(&self, span: Span) -> Result<Vec<T>> {
        self.answer_all(T::ZERO, span, |queries, cores| {
            self.instructions.run(counting::Cores(*self, queries, cores));
        })
    }

    fn nearest(&self, queries: Sites<T>, limits: &[T], span: Span) -> Result<Vec<Nearest<T>>> {
        selecting::nearest(*self, queries, limits, span)
    }

    fn rescan(&self, state: &mut State<T>, doubtful: &[u32], span: Span) -> Result<()> {
        outsider::rescan(*self, state, doubtful, span)
    }
}
