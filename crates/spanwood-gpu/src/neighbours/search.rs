//! Points on the device with their method of search, and the queries of one search.
//!
//! A GPU multiplies far faster than it walks. So small inputs go straight to brute force, and from
//! 4 to 16 columns the tree is kept only if a few trial walks enter few leaves. So is a tree of
//! projections, which is tried on points that lie near a subspace of few dimensions.
//!
//! New queries are numbered after the points, as more points that nothing finds, so the same
//! kernels serve both kinds of query.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{
    CHAIN, Frame, LISTED, Norm, Real, Result, Search, Span, Subspace, by_tree, lists_hold_cores,
};

use super::Queries;
use super::brute::filter::PANEL;
use super::brute::partition::{self, MOST_CELLS};
use super::brute::queries::CellBounds;
use super::brute::{BruteForce, tensor};
use super::heaps::{HeapBuffers, Keep, listed_cores};
use super::kdtree::KdTree;
use super::key::GraphBuffers;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::points::UniquePoints;

/// A fit takes as long by the tree as by brute force when a trial's walks enter one leaf for this many
/// points: without tensor cores, and with them. `benches/switches.py` checks it.
const POINTS_A_LEAF: [usize; 2] = [700, 3000];
/// The fewest leaves at that rate that repay a tree: in three columns, where a walk enters two or three,
/// in more, where it needs a trial, and of projections.
const LEAST_IN_THREE: usize = 2;
const LEAST_TO_TRY: usize = 4;
const LEAST_PROJECTED: usize = 24;
/// Where points fill few dimensions, brute force skips cells and is about this many times as fast.
const GAIN_BY_CELLS: usize = 6;
/// The leaves that a tree of projections may enter if it was asked for.
const MOST_IF_ASKED: usize = 256;

/// The most distances that brute force holds for each query, in all. With more, queries go in batches.
const HELD: usize = 50;

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a search has only one")]
pub enum Method<R: Runtime, F> {
    KdTree(KdTree<R, F>),
    BruteForce(BruteForce<R, F>),
}

/// Indexed points, and the queries that search among them.
#[derive(Clone)]
pub struct Searcher<R: Runtime, F> {
    pub device: Device<R>,
    pub method: Method<R, F>,
    /// The indexed points, and then any new queries. Brute force keeps their coordinates apart.
    pub points: UniquePoints<F>,
    /// Which of those are the queries.
    pub queries: Range<usize>,
    /// Each query's row.
    pub query_rows: Buffer<u32>,
}

/// What a search by brute force leaves for Borůvka's rounds.
pub struct Lists<F> {
    /// Each point's nearest others, by their numbers.
    pub nearest: HeapBuffers<F>,
    pub bounds: CellBounds,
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

/// The most new queries that are on the device at once: a gibibyte of them, with their bounds.
pub fn queries_at_once<R: Runtime, F>(device: &Device<R>, stride: usize) -> usize {
    let each = stride * size_of::<F>() + 256 + 4 * MOST_CELLS;
    (device.largest_buffer().min(1 << 30) / each).max(1)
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
        let even =
            1 + points.len() / POINTS_A_LEAF[usize::from(tensor::supports(device, points.norm))];
        let (prunes, is_asked) = (points.stride <= 3, search == Search::KdTree);
        let least = if prunes { LEAST_IN_THREE } else { LEAST_TO_TRY };
        if points.stride <= CHAIN && by_tree(search, even >= least) {
            let tree = KdTree::new(device, &points, None, span)?;
            if is_asked || prunes || tree.enters_fewer(even)? {
                return Ok(Self::of(device, Method::KdTree(tree)));
            }
        }
        let sample = points.sample(device)?;
        let can_project = points.stride > CHAIN && points.norm == Norm::SquaredL2;
        if can_project && by_tree(search, even >= LEAST_PROJECTED) {
            let first = sample.iter().take(Subspace::SAMPLE * points.stride);
            let first = Vec::from_iter(first.map(|&value| Real::to_f64(value)));
            if let Some(subspace) = Subspace::near(&first, points.stride) {
                let tree = KdTree::new(device, &points, Some(&subspace), span)?;
                let most = LEAST_PROJECTED + even / GAIN_BY_CELLS;
                if tree.enters_fewer(if is_asked { most.max(MOST_IF_ASKED) } else { most })? {
                    return Ok(Self::of(device, Method::KdTree(tree)));
                }
            }
        }
        let (frame, levels) =
            (Frame::new(&sample, points.stride), partition::levels(device, points.len()));
        Ok(Self::of(device, Method::BruteForce(BruteForce::new(device, &points, &frame, levels)?)))
    }

    fn of(device: &Device<R>, method: Method<R, F>) -> Self {
        let points = match &method {
            Method::KdTree(tree) => tree.points.clone(),
            Method::BruteForce(brute) => brute.cells.points.clone(),
        };
        let (queries, query_rows) = (0..points.len(), points.rows.clone());
        Self { device: device.clone(), method, points, queries, query_rows }
    }

    /// Whether it takes new queries. A tree of projections does not, since they may be far from its subspace.
    pub fn takes_queries(&self) -> bool {
        !matches!(&self.method, Method::KdTree(tree) if tree.is_projected)
    }

    /// A search among the same points from new queries, whose rows count up from 0.
    pub fn with_queries(&self, coordinates: Buffer<F>, span: Span) -> Result<Self> {
        let (device, points) = (&self.device, &self.points);
        let (first, count) =
            (points.len().next_multiple_of(PANEL), coordinates.len() / points.stride);
        let (weights, rows) = (device.filled(count, 1)?, device.ascending(count)?);
        let (new, queries) =
            (UniquePoints { coordinates, weights, rows, ..*points }, first..first + count);
        let (method, points, query_rows) = match &self.method {
            Method::KdTree(tree) => {
                let (tree, rows) = tree.with_queries(&new, first, span.part(0.0, 0.0))?;
                (Method::KdTree(tree.clone()), tree.points, rows)
            }
            Method::BruteForce(brute) => {
                let all = points.with_queries(device, first, &new)?;
                (
                    Method::BruteForce(brute.with_queries(new.coordinates, queries.clone())),
                    all,
                    new.rows,
                )
            }
        };
        Ok(Self { device: device.clone(), method, points, queries, query_rows })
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
            Method::BruteForce(brute) => {
                brute.search(graph, queries, &[heaps], &brute.cell_bounds(false)?, span)
            }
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
        if weight == 0 {
            return self.device.filled(self.queries.len(), F::ZERO);
        }
        if let Method::KdTree(tree) = &self.method
            && KdTree::<R, F>::holds(weight)
        {
            let points = &self.device.ascending(self.queries.end)?;
            let queries = Queries { points, range: self.queries.clone() };
            return tree.kth_distances(queries, &self.points.weights, weight, span);
        }
        let graph = self.plain_graph()?;
        self.tops(&graph, weight, span, |queries, heaps, span| {
            self.search(&graph, queries, heaps, span)
        })
    }

    /// The tops of heaps of that many distances, which `search` fills for a batch of queries at a time.
    fn tops(
        &self,
        graph: &GraphBuffers<F>,
        places: usize,
        span: Span,
        search: impl Fn(Queries, &HeapBuffers<F>, Span) -> Result<()>,
    ) -> Result<Buffer<F>> {
        let (device, Range { start, end }) = (&self.device, self.queries.clone());
        let (count, tops) = (end - start, device.empty(end - start)?);
        // The pairs within a batch are multiplied once, so brute force takes more than the working space.
        let size = self.heaps_at_once(places).max(match self.method {
            Method::KdTree(_) => 1,
            Method::BruteForce(_) => (HELD * count).min(device.most_values::<F>()) / places,
        });
        for done in (0..count).step_by(size).map(|done| done..count.min(done + size)) {
            let range = start + done.start..start + done.end;
            let heaps = self.heaps(Keep::Distances, places, range.clone())?;
            let queries = Queries { points: &graph.components, range };
            search(queries, &heaps, span.share(done.clone(), count))?;
            device.copy(&heaps.distances.cast(done.len()), &tops, done.start);
        }
        Ok(tops)
    }

    /// The core distance of each indexed point, which are the queries. Only brute force lists their
    /// nearest others too, since a tree finds a point's cheapest edge sooner than it keeps a list.
    pub fn cores_and_lists(
        &self,
        min_samples: usize,
        span: Span,
    ) -> Result<(Buffer<F>, Option<Lists<F>>)> {
        let Method::BruteForce(brute) = &self.method else {
            return Ok((self.kth_distances(min_samples - 1, span)?, None));
        };
        let (device, count, graph) = (&self.device, self.points.len(), self.plain_graph()?);
        let nearest = self.heaps(Keep::Nearest, LISTED, 0..count)?.of_points(device)?;
        let bounds = brute.cell_bounds(true)?;
        let cores = if lists_hold_cores(min_samples, count) {
            let queries = Queries { points: &graph.components, range: 0..count };
            brute.search(&graph, queries, &[&nearest], &bounds, span)?;
            let (cores, needed) = (device.empty(count)?, min_samples as u32);
            let (client, lists) = (&device.client, nearest.arg());
            listed_cores::launch::<F, R>(client, spread(count), CUBE, lists, needed, cores.arg());
            cores
        } else {
            self.tops(&graph, min_samples - 1, span, |queries, heaps, span| {
                brute.search(&graph, queries, &[heaps, &nearest], &bounds, span)
            })?
        };
        Ok((cores, Some(Lists { nearest, bounds })))
    }

    /// Puts a value for each query at the place of its row.
    pub fn by_rows<V: Copy>(&self, values: &[V]) -> Result<Vec<V>> {
        Ok(spanwood_core::by_rows(&self.device.read(&self.query_rows)?, values))
    }
}
