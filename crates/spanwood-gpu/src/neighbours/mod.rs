//! Neighbour search on a GPU: what the k-d tree and brute force share, and the choice between them.
//!
//! A GPU multiplies far faster than it walks. So small inputs go straight to brute force, and from
//! 4 to 16 columns the tree is kept only if a few trial walks enter few leaves.

pub mod block;
pub mod brute;
pub mod groups;
pub mod heaps;
pub mod index;
pub mod kdtree;
pub mod key;

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{Result, Span, by_tree};

use self::brute::{BruteForce, tensor};
use self::heaps::HeapBuffers;
use self::kdtree::{KdTree, arrange};
use self::key::GraphBuffers;
use crate::Scalar;
use crate::device::{Buffer, Device};
use crate::mst::rounds::{ActivePoints, State};
use crate::points::UniquePoints;

/// A fit takes as long by the tree as by brute force when a trial's walks enter one leaf for this many
/// points: without tensor cores, and with them. `benches/switches.py` checks it.
const POINTS_A_LEAF: [usize; 2] = [1600, 6500];

/// A way to search among the points.
pub trait Searcher<F> {
    /// Fills the queries' heaps, which are empty, with their nearest points.
    /// The core distances are all zero, and every point is alone.
    fn nearest(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        heaps: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()>;

    /// Fills the one place in each query's counting heap with its cheapest edge, as a
    /// [`CheapestEdge`](spanwood_core::CheapestEdge) has it. Every point is alone.
    fn link(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        best: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()>;

    /// Updates the memory of the active points, so that each component's cheapest edge is some
    /// point's pick.
    fn rescan(&self, state: &State<F>, doubts: ActivePoints<F>, span: Span) -> Result<()>;
}

/// Fails unless the device can search among that many points.
pub fn reserve<R: Runtime, F: Scalar>(
    device: &Device<R>,
    count: usize,
    stride: usize,
) -> Result<()> {
    device.require::<F>()?;
    // The coordinates and a copy, the lists, and what each point and round keeps.
    device.reserve(((2 * stride + 64) * size_of::<F>() + 256) as u64 * count as u64)
}

/// The points in the order of a tree's leaves.
pub fn arranged<R: Runtime, F: Scalar>(
    device: &Device<R>,
    points: &UniquePoints<F>,
    span: Span,
) -> Result<UniquePoints<F>> {
    points.reordered(device, &arrange(device, points, span)?)
}

/// Whether to search by a tree, and the points, [`arranged`] if so.
///
/// How well a tree prunes depends on the dimensions that the points fill, not on those that they are
/// written in. So where their shape leaves it open, a few walks are tried.
pub fn choose<R: Runtime, F: Scalar>(
    device: &Device<R>,
    points: UniquePoints<F>,
    method: spanwood_core::Search,
    span: Span,
) -> Result<(bool, UniquePoints<F>)> {
    let even = points.len() / POINTS_A_LEAF[usize::from(tensor::serves(device, points.norm))];
    // In three columns a walk enters two or three leaves. In more, the trial must be worth its time.
    let prunes = points.stride <= 3;
    if !by_tree(method, points.stride, even >= if prunes { 2 } else { 4 }) {
        return Ok((false, points));
    }
    let ordered = arranged(device, &points, span)?;
    let tree = method == spanwood_core::Search::KdTree
        || prunes
        || KdTree::new(device, &ordered)?.leaves_entered(2 * even as u32)? < even as f64;
    Ok((tree, if tree { ordered } else { points }))
}

/// A search among points in the order that [`choose`] gave them.
pub fn among<'a, R: Runtime, F: Scalar>(
    device: &'a Device<R>,
    points: &UniquePoints<F>,
    tree: bool,
) -> Result<Box<dyn Searcher<F> + 'a>> {
    Ok(match tree {
        true => Box::new(KdTree::new(device, points)?),
        false => Box::new(BruteForce::new(device, points)?),
    })
}

/// Fills counting heaps of that many places, in bounded memory, and has `take` read each batch.
/// The queries are consecutive points.
pub fn count<R: Runtime, F: Scalar>(
    device: &Device<R>,
    search: &dyn Searcher<F>,
    graph: &GraphBuffers<F>,
    weights: &Buffer<u32>,
    queries: Queries,
    places: usize,
    span: Span,
    mut take: impl FnMut(&HeapBuffers<F>) -> Result<()>,
) -> Result<()> {
    let Range { start, end } = queries.range;
    let batch = (device.scratch_bytes() / size_of::<F>() / places).max(1);
    queries.in_batches(device, batch, span, |queries| {
        let heaps = HeapBuffers::new(device, weights, places, queries.range.clone(), true)?;
        let done = queries.range.start - start..queries.range.end - start;
        search.nearest(graph, queries, &heaps, span.share(done, end - start))?;
        take(&heaps)
    })
}

/// Each query's squared distance within which the other rows weigh that much.
pub fn count_cores<R: Runtime, F: Scalar>(
    device: &Device<R>,
    search: &dyn Searcher<F>,
    graph: &GraphBuffers<F>,
    weights: &Buffer<u32>,
    queries: Queries,
    weight: usize,
    span: Span,
) -> Result<Buffer<F>> {
    let (cores, first) = (device.empty(queries.range.len())?, queries.range.start);
    count(device, search, graph, weights, queries, weight, span, |heaps| {
        let tops = heaps.distances.clone().cast(heaps.owners.len());
        device.copy(&tops, &cores, heaps.owners.start - first);
        Ok(())
    })?;
    Ok(cores)
}

/// The points at some positions of a buffer.
#[derive(Clone)]
pub struct Queries<'a> {
    pub points: &'a Buffer<u32>,
    pub range: Range<usize>,
}

/// [`Queries`], in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct Batch {
    pub points: Array<u32>,
    pub first: usize,
    pub count: usize,
}

impl Queries<'_> {
    pub fn arg<R: Runtime>(&self) -> BatchLaunch<R> {
        BatchLaunch::new(self.points.arg(), self.range.start, self.range.len())
    }

    /// Has `launch` start on at most `size` queries at a time, and waits for each lot, so that the
    /// caller hears of progress. It can cancel during a lot too, whose time grows with the points.
    pub fn in_batches<R: Runtime>(
        &self,
        device: &Device<R>,
        size: usize,
        span: Span,
        mut launch: impl FnMut(Queries) -> Result<()>,
    ) -> Result<()> {
        let counter = span.counter(self.range.len());
        for start in self.range.clone().step_by(size) {
            let range = start..self.range.end.min(start + size);
            let count = range.len();
            launch(Queries { range, ..*self })?;
            device.finish_while(|| counter.advance(0))?;
            counter.advance(count)?;
        }
        Ok(())
    }
}
