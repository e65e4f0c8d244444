//! Points on the device with their method of search, and the queries of one search.
//!
//! A GPU multiplies far faster than it walks. So small inputs go straight to brute force, and from
//! 4 to 16 columns the tree is kept only if a few trial walks enter few leaves.
//!
//! New queries are put after a copy of the points, as more points that nothing finds, so the same
//! kernels serve both kinds of query.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{LISTED, Result, Search, Span, by_tree, lists_hold_cores};

use super::Queries;
use super::brute::filter::PANEL;
use super::brute::{BruteForce, tensor};
use super::heaps::{HeapBuffers, Keep, listed_cores};
use super::kdtree::{KdTree, arrange};
use super::key::GraphBuffers;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::points::UniquePoints;

/// A fit takes as long by the tree as by brute force when a trial's walks enter one leaf for this many
/// points: without tensor cores, and with them. `benches/switches.py` checks it.
const POINTS_A_LEAF: [usize; 2] = [500, 1900];

#[derive(Clone)]
pub enum Method<R: Runtime, F> {
    KdTree(KdTree<R, F>),
    BruteForce(BruteForce<R, F>),
}

/// Indexed points, and the queries that search among them.
#[derive(Clone)]
pub struct Searcher<R: Runtime, F> {
    pub device: Device<R>,
    pub method: Method<R, F>,
    /// The indexed points, and then any new queries.
    pub points: UniquePoints<F>,
    /// Which of those are the queries.
    pub queries: Range<usize>,
    /// Each query's row.
    pub query_rows: Buffer<u32>,
}

/// Fails unless the device can search among that many points, or from them.
pub fn reserve<R: Runtime, F: Scalar>(
    device: &Device<R>,
    count: usize,
    stride: usize,
) -> Result<()> {
    device.require::<F>()?;
    // The coordinates and a copy, the lists, and what each point and round keeps.
    device.reserve(((2 * stride + 64) * size_of::<F>() + 256) as u64 * count as u64)
}

/// The most new queries that are on the device at once: a gibibyte of them.
pub fn queries_at_once<F>(stride: usize) -> usize {
    ((1 << 30) / (stride * size_of::<F>() + 256)).max(1)
}

impl<R: Runtime, F: Scalar> Searcher<R, F> {
    /// Indexes the points, which are their own queries.
    ///
    /// How well a tree prunes depends on the dimensions that the points fill, not on those that they
    /// are written in. So where their shape leaves it open, a few walks are tried.
    pub fn new(
        device: &Device<R>,
        points: UniquePoints<F>,
        search: Search,
        span: Span,
    ) -> Result<Self> {
        let of = |method, points: UniquePoints<F>| {
            let (queries, query_rows) = (0..points.len(), points.rows.clone());
            Self { device: device.clone(), method, points, queries, query_rows }
        };
        let even = points.len() / POINTS_A_LEAF[usize::from(tensor::supports(device, points.norm))];
        // In three columns a walk enters two or three leaves. In more, the trial must be worth its time.
        let prunes = points.stride <= 3;
        if by_tree(search, points.stride, even >= if prunes { 2 } else { 4 }) {
            let ordered = arrange(device, &points, span)?;
            let tree = KdTree::new(device, &ordered)?;
            if search == Search::KdTree
                || prunes
                || tree.leaves_entered(2 * even as u32)? < even as f64
            {
                return Ok(of(Method::KdTree(tree), ordered));
            }
        }
        Ok(of(Method::BruteForce(BruteForce::new(device, &points)?), points))
    }

    /// A search among the same points from new queries, whose rows count up from 0.
    pub fn with_queries(&self, coordinates: Buffer<F>, span: Span) -> Result<Self> {
        let (device, points) = (&self.device, &self.points);
        let (first, count) =
            (points.len().next_multiple_of(PANEL), coordinates.len() / points.stride);
        let (weights, rows) = (device.filled(count, 1)?, device.ascending(count)?);
        let mut new = UniquePoints { coordinates, weights, rows, ..*points };
        if let Method::KdTree(_) = self.method {
            // Neighbouring units then walk alike.
            new = arrange(device, &new, span.part(0.0, 0.0))?;
        }
        let all = UniquePoints {
            coordinates: device.splice(
                &points.coordinates,
                first * points.stride,
                &new.coordinates,
            )?,
            weights: device.splice(&points.weights, first, &new.weights)?,
            rows: device.splice(&points.rows, first, &new.rows)?,
            ..*points
        };
        let method = match &self.method {
            Method::KdTree(tree) => Method::KdTree(tree.with_queries(&all)),
            Method::BruteForce(brute) => Method::BruteForce(brute.with_queries(&all, &new)?),
        };
        let (queries, query_rows) = (first..first + count, new.rows);
        Ok(Self { device: device.clone(), method, points: all, queries, query_rows })
    }

    /// The plain graph of the points and the queries.
    pub fn plain_graph(&self) -> Result<GraphBuffers<F>> {
        GraphBuffers::plain(&self.device, self.points.len())
    }

    /// Empty heaps for the queries at some positions.
    pub fn heaps(&self, keep: Keep, places: usize, owners: Range<usize>) -> Result<HeapBuffers<F>> {
        HeapBuffers::new(&self.device, &self.points, keep, places, owners)
    }

    /// Fills the queries' heaps, which are empty. Every point of the graph is alone, and unless the
    /// heaps keep the cheapest edge, it has no core distances.
    pub fn search(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        heaps: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()> {
        match &self.method {
            Method::KdTree(tree) if heaps.keep == Keep::CheapestEdge => {
                tree.cheapest_edges(graph, queries, heaps, span)
            }
            Method::KdTree(tree) => tree.nearest(queries, heaps, span),
            Method::BruteForce(brute) => brute.sweep(graph, queries, heaps, span),
        }
    }

    /// One heap of that many places for each query, filled.
    pub fn search_all(
        &self,
        graph: &GraphBuffers<F>,
        keep: Keep,
        places: usize,
        span: Span,
    ) -> Result<HeapBuffers<F>> {
        let heaps = self.heaps(keep, places, self.queries.clone())?;
        let queries = Queries { points: &graph.components, range: self.queries.clone() };
        self.search(graph, queries, &heaps, span).map(|()| heaps)
    }

    /// How many heaps of that many places fit in the working space.
    pub fn heaps_at_once(&self, places: usize) -> usize {
        (self.device.scratch_bytes() / size_of::<F>() / places).max(1)
    }

    /// Each query's squared distance within which the other rows weigh that much, in bounded memory.
    pub fn kth_distances(&self, weight: usize, span: Span) -> Result<Buffer<F>> {
        let (device, Range { start, end }) = (&self.device, self.queries.clone());
        if weight == 0 {
            return device.filled(end - start, F::ZERO);
        }
        let queries = Queries { points: &device.ascending(end)?, range: start..end };
        if let Method::KdTree(tree) = &self.method
            && KdTree::<R, F>::holds(weight)
        {
            return tree.kth_distances(queries, &self.points.weights, weight, span);
        }
        let (graph, radii) = (self.plain_graph()?, device.empty(end - start)?);
        queries.in_batches(device, self.heaps_at_once(weight), span, |queries| {
            let done = queries.range.start - start..queries.range.end - start;
            let heaps = self.heaps(Keep::Distances, weight, queries.range.clone())?;
            self.search(&graph, queries, &heaps, span.share(done.clone(), end - start))?;
            device.copy(&heaps.distances.cast(done.len()), &radii, done.start);
            Ok(())
        })?;
        Ok(radii)
    }

    /// The nearest others of each indexed point, which are the queries. Only brute force lists them,
    /// since a tree finds a point's cheapest edge sooner than it keeps a list.
    pub fn lists(&self, span: Span) -> Result<Option<HeapBuffers<F>>> {
        let search = || self.search_all(&self.plain_graph()?, Keep::OutgoingEdges, LISTED, span);
        matches!(self.method, Method::BruteForce(_)).then(search).transpose()
    }

    /// The core distance of each indexed point, and their lists if those were found on the way.
    pub fn core_distances_and_lists(
        &self,
        min_samples: usize,
        span: Span,
    ) -> Result<(Buffer<F>, Option<HeapBuffers<F>>)> {
        let (device, count) = (&self.device, self.points.len());
        let lists = if lists_hold_cores(min_samples, count) { self.lists(span)? } else { None };
        let Some(lists) = lists else {
            return Ok((self.kth_distances(min_samples - 1, span)?, None));
        };
        let cores = device.empty(count)?;
        let (client, needed) = (&device.client, min_samples as u32);
        listed_cores::launch::<F, R>(client, spread(count), CUBE, lists.arg(), needed, cores.arg());
        Ok((cores, Some(lists)))
    }

    /// Puts a value for each query at the place of its row.
    pub fn by_rows<V: Copy>(&self, values: &[V]) -> Result<Vec<V>> {
        Ok(spanwood_core::by_rows(&self.device.read(&self.query_rows)?, values))
    }
}
