//! Search in few dimensions: a vector of queries walks a k-d tree together.
//!
//! The tree is split by count, with a selection at each node, so no outlier unbalances it. A long run
//! of equal values is kept together.

mod build;
mod components;
mod core_distances;
mod counts;
mod nearest;
mod outgoing;
mod query_edges;
mod split;
mod walk;

use spanwood_core::parallel::*;
use spanwood_core::{
    CheapestEdge, CoreDistances, LISTED, ListBatch, ListMemory, Norm, Radius, Result, Span,
    UniquePoints, stop,
};

pub use self::build::KdTree;
pub use self::components::components;
pub use self::counts::MOST_COUNTED;
use super::list::NeighbourList;
use super::{KnownEdges, LabelledPoints, Reachability, Searcher};
use crate::simd::{InstructionSet, Scalar};

/// Queries handed to a thread at a time: whole leaves.
const BATCH: usize = 512;

#[derive(Clone, Copy)]
pub struct KdTreeSearch<'a, T> {
    pub instructions: InstructionSet,
    pub points: &'a UniquePoints<T>,
    pub norm: Norm,
    pub nodes: &'a KdTree<T>,
    /// The queries, unless they are the points.
    pub new_queries: Option<&'a UniquePoints<T>>,
}

/// The queries of the batch with this number.
fn batch(number: usize) -> [u32; BATCH] {
    std::array::from_fn(|query| (number * BATCH + query) as u32)
}

impl<'a, T: Scalar> KdTreeSearch<'a, T> {
    #[inline(always)]
    fn queries(&self) -> &'a UniquePoints<T> {
        self.new_queries.unwrap_or(self.points)
    }

    /// Whether the points within a radius of each query weigh `min_samples`, which is below
    /// [`MOST_COUNTED`].
    pub fn are_core(&self, radius: T, min_samples: usize, span: Span) -> Result<Vec<bool>> {
        self.answer_all(false, span, |queries, are_core| {
            self.instructions.run(counts::AreCore {
                tree: *self,
                radius,
                min_samples,
                queries,
                are_core,
            });
        })
    }

    /// One answer for each query, which `fill` fills in for some at a time.
    fn answer_all<A: Clone + Send + Sync>(
        &self,
        blank: A,
        span: Span,
        fill: impl Fn(&[u32], &mut [A]) + Sync,
    ) -> Result<Vec<A>> {
        let count = self.queries().len();
        let counter = span.counter(count);
        let blanks = (0..count).into_par_iter().inspect(|&query| stop::check_at(query));
        let mut answers: Vec<A> = blanks.map(|_| blank.clone()).collect();
        (answers.par_chunks_mut(BATCH).enumerate()).try_for_each(|(at, answers)| {
            fill(&batch(at)[..answers.len()], answers);
            counter.advance(answers.len())
        })?;
        Ok(answers)
    }
}

impl<T: Scalar> Searcher<T> for KdTreeSearch<'_, T> {
    fn nearest(
        &self,
        k: usize,
        radius: Radius<T>,
        memory: &ListMemory,
        span: Span,
    ) -> Result<Vec<ListBatch<T>>> {
        let count = self.queries().len();
        let counter = span.counter(count);
        let batches = (0..count.div_ceil(BATCH)).into_par_iter().map(|number| {
            let queries = &batch(number)[..BATCH.min(count - number * BATCH)];
            let nearest = nearest::Nearest { tree: *self, k, radius, memory, queries };
            let found = self.instructions.run(nearest);
            memory.check().and(counter.advance(queries.len())).map(|()| found)
        });
        batches.collect()
    }

    fn lists(&self, least: usize, span: Span) -> Result<Vec<NeighbourList<T>>> {
        self.answer_all(NeighbourList::EMPTY, span, |queries, lists| {
            self.instructions.run(nearest::Lists {
                tree: *self,
                k: least.min(LISTED),
                queries,
                lists,
            });
        })
    }

    fn core_distances(&self, min_samples: usize, span: Span) -> Result<Vec<T>> {
        let tree = *self;
        self.answer_all(T::ZERO, span, |queries, cores| {
            self.instructions.run(core_distances::Bisection { tree, min_samples, queries, cores });
        })
    }

    fn cheapest_edges(
        &self,
        reachability: &Reachability<T>,
        cores: CoreDistances<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>> {
        query_edges::cheapest_edges(*self, reachability, cores, span)
    }

    fn outgoing_edges(
        &self,
        labelled: &LabelledPoints<T>,
        active: &[u32],
        known: &mut KnownEdges<T>,
        span: Span,
    ) -> Result<()> {
        outgoing::outgoing_edges(*self, labelled, active, &mut known.best, span)
    }
}
