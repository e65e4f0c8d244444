//! What the two ways to search share, and the choice between them.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{Result, Span, by_tree};

use crate::Scalar;
use crate::device::{Buffer, Device};
use crate::key::GraphBuffers;
use crate::neighbours::HeapBuffers;
use crate::rounds::{Doubts, State};
use crate::sites::Sites;
use crate::tiles::{Tiles, tensor};
use crate::tree::{Tree, arrange};

/// A fit takes as long by the tree as by tiles when a trial's walks enter one leaf for this many
/// sites: without tensor cores, and with them. `benches/switches.py` checks it.
const SITES_A_LEAF: [usize; 2] = [1600, 6500];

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

/// The sites in the order of a tree's leaves.
pub fn arranged<R: Runtime, F: Scalar>(
    device: &Device<R>,
    sites: &Sites<F>,
    span: Span,
) -> Result<Sites<F>> {
    sites.reordered(device, &arrange(device, sites, span)?)
}

/// Whether to search by a tree, and the sites, [`arranged`] if so.
///
/// How well a tree prunes depends on the dimensions that the sites fill, not on those that they are
/// written in. So where their shape leaves it open, a few walks are tried.
pub fn choose<R: Runtime, F: Scalar>(
    device: &Device<R>,
    sites: Sites<F>,
    method: spanwood_core::Search,
    span: Span,
) -> Result<(bool, Sites<F>)> {
    let even = sites.len() / SITES_A_LEAF[usize::from(tensor::serves(device, sites.norm))];
    // In three columns a walk enters two or three leaves. In more, the trial must be worth its time.
    let prunes = sites.stride <= 3;
    if !by_tree(method, sites.stride, even >= if prunes { 2 } else { 4 }) {
        return Ok((false, sites));
    }
    let ordered = arranged(device, &sites, span)?;
    let tree = method == spanwood_core::Search::Tree
        || prunes
        || Tree::new(device, &ordered)?.leaves_entered(2 * even as u32)? < even as f64;
    Ok((tree, if tree { ordered } else { sites }))
}

/// A search among sites in the order that [`choose`] gave them.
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
    /// caller hears of progress. It can cancel during a lot too, whose time grows with the sites.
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
