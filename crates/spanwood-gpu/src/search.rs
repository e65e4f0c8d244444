//! What the two ways to search share, and the choice between them.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{Result, Span};

use crate::Scalar;
use crate::device::{Buffer, Device};
use crate::key::GraphBuffers;
use crate::neighbours::HeapBuffers;
use crate::rounds::{Doubts, State};
use crate::sites::Sites;
use crate::tiles::Tiles;
use crate::tree::{Tree, arrange};

/// A way to search among the sites.
pub trait Search<F> {
    /// Fills the queries' heaps, which are empty, with their nearest sites.
    /// The core distances are all zero, and every site is alone.
    fn nearest(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        heaps: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()>;

    /// Fills the one place in each query's counting heap with its cheapest edge, as a
    /// [`Link`](spanwood_core::Link) has it. Every site is alone.
    fn link(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        best: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()>;

    /// Updates the memory of the doubtful sites, so that each component's cheapest edge is some
    /// site's pick.
    fn rescan(&self, state: &State<F>, doubts: Doubts<F>, span: Span) -> Result<()>;
}

/// Fails unless the device can search among that many sites.
pub fn reserve<R: Runtime, F: Scalar>(
    device: &Device<R>,
    count: usize,
    stride: usize,
) -> Result<()> {
    device.require::<F>()?;
    // The coordinates and a copy, the lists, and what each site and round keeps.
    device.reserve(((2 * stride + 64) * size_of::<F>() + 256) as u64 * count as u64)
}

/// A tree prunes well once it has split every column a few times. Short of that, a GPU multiplies
/// far faster than it walks.
pub fn tree_is_faster(count: usize, stride: usize) -> bool {
    count.ilog2() as usize >= 2 * stride
}

/// The sites in the order that a tree needs, or as they are.
pub fn arranged<R: Runtime, F: Scalar>(
    device: &Device<R>,
    sites: Sites<F>,
    tree: bool,
    span: Span,
) -> Result<Sites<F>> {
    if !tree {
        return Ok(sites);
    }
    let order = arrange(device, &sites, span)?;
    sites.reordered(device, &order)
}

/// A search among sites that have been [`arranged`].
pub fn among<'a, R: Runtime, F: Scalar>(
    device: &'a Device<R>,
    sites: &Sites<F>,
    tree: bool,
) -> Result<Box<dyn Search<F> + 'a>> {
    Ok(match tree {
        true => Box::new(Tree::new(device, sites)?),
        false => Box::new(Tiles::new(device, sites)?),
    })
}

/// Fills counting heaps of that many places, in bounded memory, and has `take` read each batch.
/// The queries are consecutive sites.
pub fn count<R: Runtime, F: Scalar>(
    device: &Device<R>,
    search: &dyn Search<F>,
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
    search: &dyn Search<F>,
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

/// The sites at some positions of a buffer.
#[derive(Clone)]
pub struct Queries<'a> {
    pub sites: &'a Buffer<u32>,
    pub range: Range<usize>,
}

/// [`Queries`], in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct Batch {
    pub sites: Array<u32>,
    pub first: usize,
    pub count: usize,
}

impl Queries<'_> {
    pub fn arg<R: Runtime>(&self) -> BatchLaunch<R> {
        BatchLaunch::new(self.sites.arg(), self.range.start, self.range.len())
    }

    /// Has `launch` start on at most `size` queries at a time, and waits for each lot, so that the
    /// caller hears of progress and can cancel.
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
            device.finish()?;
            counter.advance(count)?;
        }
        Ok(())
    }
}
