//! Searches from queries that are not among the indexed points.
//!
//! The queries are put after the points, as more points that nothing finds, so the kernels of a fit
//! serve them too. Nothing is kept between searches: building a tree takes less time than uploading.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{Block, CheapestEdge, Cores, Key, Nearest, Norm, References, Result, Span};

use super::brute::filter::TILE;
use super::heaps::HeapBuffers;
use super::key::GraphBuffers;
use super::{Queries, Searcher, count_cores, reserve};
use crate::Scalar;
use crate::device::{Buffer, Device};
use crate::neighbours;
use crate::points::UniquePoints;

/// The most bytes of queries that are on the device at once.
const LOT_BYTES: usize = 1 << 30;

/// Some points and queries on the device.
struct PointsAndQueries<'a, R: Runtime, F> {
    device: &'a Device<R>,
    search: Box<dyn Searcher<F> + 'a>,
    /// The core distances are zero, and the gain is 1.
    graph: GraphBuffers<F>,
    weights: Buffer<u32>,
    /// Where the queries are.
    range: Range<usize>,
    /// The position that each point had when it was given, and each query.
    given: [Buffer<u32>; 2],
}

impl<'a, R: Runtime, F: Scalar> PointsAndQueries<'a, R, F> {
    fn new(
        device: &'a Device<R>,
        (points, norm, method): (&spanwood_core::UniquePoints<F>, Norm, spanwood_core::Search),
        queries: &[F],
        span: Span,
    ) -> Result<Self> {
        let (stride, first) = (points.stride, points.len().next_multiple_of(TILE));
        let range = first..first + queries.len() / stride;
        reserve::<R, F>(device, range.end, stride)?;
        let upload = |coordinates: &[F], weights: Buffer<u32>| {
            let (coordinates, searched) = (device.upload(coordinates)?, weights.len());
            let rows = device.ascending(searched)?;
            Ok(UniquePoints { coordinates, stride, norm, weights, rows, searched })
        };
        let (points, span) =
            (upload(&points.coordinates, device.upload(&points.weights)?)?, span.part(0.0, 0.0));
        let (tree, points) = neighbours::choose(device, points, method, span)?;
        let mut queries = upload(queries, device.filled(range.len(), 1)?)?;
        if tree {
            // Neighbouring units then walk alike.
            queries = neighbours::arranged(device, &queries, span)?;
        }
        let all = UniquePoints {
            coordinates: device.splice(
                &points.coordinates,
                first * stride,
                &queries.coordinates,
            )?,
            weights: device.splice(&points.weights, first, &queries.weights)?,
            rows: device.ascending(range.end)?,
            ..points
        };
        let (cores, gain) = (device.filled(range.end, F::ZERO)?, F::from_f64(1.0));
        Ok(Self {
            device,
            search: neighbours::among(device, &all, tree)?,
            graph: GraphBuffers { cores, components: all.rows, gain },
            weights: all.weights,
            range,
            given: [points.rows, queries.rows],
        })
    }

    fn queries(&self) -> Queries<'_> {
        Queries { points: &self.graph.components, range: self.range.clone() }
    }

    /// Puts the queries' answers in the order that they were given in.
    fn in_order<V>(&self, answers: impl IntoIterator<Item = V>) -> Result<impl Iterator<Item = V>> {
        let given = self.device.read(&self.given[1])?;
        let mut ordered = Vec::from_iter(given.iter().map(|_| None));
        given.iter().zip(answers).for_each(|(&at, answer)| ordered[at as usize] = Some(answer));
        Ok(ordered.into_iter().flatten())
    }
}

/// The ranges of queries that are searched from together.
fn lots<F>(queries: &[F], stride: usize) -> impl Iterator<Item = Range<usize>> + use<F> {
    let (count, size) =
        (queries.len() / stride, (LOT_BYTES / (stride * size_of::<F>() + 256)).max(1));
    (0..count).step_by(size).map(move |start| start..count.min(start + size))
}

/// [`spanwood_core::Index::cheapest_edges`].
pub fn cheapest_edges<R: Runtime, F: Scalar>(
    device: &Device<R>,
    references: &References<F>,
    queries: &[F],
    cores: Cores<F>,
    span: Span,
) -> Result<Vec<CheapestEdge<F>>> {
    let References { ref points, norm, gain, search, .. } = *references;
    let (stride, mut links) = (points.stride, Vec::new());
    for lot in lots(queries, stride) {
        let span = span.share(lot.clone(), queries.len() / stride);
        let coordinates = &queries[lot.start * stride..lot.end * stride];
        let both = PointsAndQueries::new(device, (points, norm, search), coordinates, span)?;
        let PointsAndQueries { search, graph, weights, range, given, .. } = &both;
        let own = match cores {
            Cores::Given(cores) => device.gather(&device.upload(&cores[lot])?, &given[1], 1)?,
            Cores::Holding(weight) => {
                let (queries, span) = (both.queries(), span.part(0.0, 0.5));
                count_cores(device, &**search, graph, weights, queries, weight, span)?
            }
        };
        let theirs = device.gather(&device.upload(&references.cores)?, &given[0], 1)?;
        let graph = GraphBuffers {
            cores: device.splice(&theirs, range.start, &own)?,
            gain,
            ..graph.clone()
        };
        let best = HeapBuffers::new(device, weights, 1, range.clone(), true)?;
        search.link(&graph, both.queries(), &best, span.part(0.5, 1.0))?;

        let found = device.read(&device.gather(&given[0], &best.points, 1)?)?;
        let found = found.into_iter().zip(device.read(&best.distances)?).zip(device.read(&own)?);
        links.extend(both.in_order(found.map(|((point, distance), core)| {
            let key = Key::new(core.larger(references.cores[point as usize]), distance, gain);
            CheapestEdge { row: points.rows[point as usize], key, core }
        }))?);
    }
    Ok(links)
}

/// [`spanwood_core::Trees::block_nearest`]. The limits prune nothing, and are applied afterwards.
pub fn nearest<R: Runtime, F: Scalar>(
    device: &Device<R>,
    block: &Block<F>,
    (queries, limits): (&[F], &[F]),
    weight: usize,
    span: Span,
) -> Result<Vec<Nearest<F>>> {
    let (stride, mut nearest) = (block.points.stride, Vec::new());
    let places = weight.min(block.points.weights.iter().sum::<u32>() as usize);
    for lot in lots(queries, stride) {
        let span = span.share(lot.clone(), limits.len());
        let coordinates = &queries[lot.start * stride..lot.end * stride];
        let both = PointsAndQueries::new(
            device,
            (&block.points, block.norm, block.search),
            coordinates,
            span,
        )?;
        let PointsAndQueries { search, graph, weights, given, .. } = &both;
        let mut limits =
            device.read(&given[1])?.into_iter().map(|at| limits[lot.start + at as usize]);
        let mut found = Vec::new();
        neighbours::count(
            device,
            &**search,
            graph,
            weights,
            both.queries(),
            places,
            span,
            |heaps| {
                let (distances, pitch) = (device.read(&heaps.distances)?, heaps.owners.len());
                for (query, limit) in (0..pitch).zip(&mut limits) {
                    let below =
                        distances[query..].iter().step_by(pitch).filter(|&&own| own < limit);
                    found.push(below.map(|&distance| (distance, 1)).collect());
                }
                Ok(())
            },
        )?;
        nearest.extend(both.in_order(found)?);
    }
    Ok(nearest)
}
