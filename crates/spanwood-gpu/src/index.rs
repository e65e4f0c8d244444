//! Searches from points that are not among the sites.
//!
//! The queries are put after the sites, as more sites that nothing finds, so the kernels of a fit
//! serve them too. Nothing is kept between searches: building a tree takes less time than uploading.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{Block, Cores, Key, Link, Nearest, Norm, References, Result, Span};

use crate::Scalar;
use crate::device::{Buffer, Device};
use crate::key::GraphBuffers;
use crate::neighbours::HeapBuffers;
use crate::search::{self, Queries, Search, count_cores, reserve};
use crate::sites::Sites;
use crate::tiles::filter::TILE;

/// The most bytes of queries that are on the device at once.
const LOT_BYTES: usize = 1 << 30;

/// Some sites and queries on the device.
struct Joint<'a, R: Runtime, F> {
    device: &'a Device<R>,
    search: Box<dyn Search<F> + 'a>,
    /// The core distances are zero, and the gain is 1.
    graph: GraphBuffers<F>,
    weights: Buffer<u32>,
    /// Where the queries are.
    range: Range<usize>,
    /// The position that each site had when it was given, and each query.
    given: [Buffer<u32>; 2],
}

impl<'a, R: Runtime, F: Scalar> Joint<'a, R, F> {
    fn new(
        device: &'a Device<R>,
        (sites, norm, method): (&spanwood_core::Sites<F>, Norm, spanwood_core::Search),
        queries: &[F],
        span: Span,
    ) -> Result<Self> {
        let (stride, first) = (sites.stride, sites.len().next_multiple_of(TILE));
        let range = first..first + queries.len() / stride;
        reserve::<R, F>(device, range.end, stride)?;
        let upload = |coordinates: &[F], weights: Buffer<u32>| {
            let (coordinates, searched) = (device.upload(coordinates)?, weights.len());
            let rows = device.ascending(searched)?;
            Ok(Sites { coordinates, stride, norm, weights, rows, searched })
        };
        let (sites, span) =
            (upload(&sites.coordinates, device.upload(&sites.weights)?)?, span.part(0.0, 0.0));
        let (tree, sites) = search::choose(device, sites, method, span)?;
        let mut queries = upload(queries, device.filled(range.len(), 1)?)?;
        if tree {
            // Neighbouring units then walk alike.
            queries = search::arranged(device, &queries, span)?;
        }
        let all = Sites {
            coordinates: device.splice(&sites.coordinates, first * stride, &queries.coordinates)?,
            weights: device.splice(&sites.weights, first, &queries.weights)?,
            rows: device.ascending(range.end)?,
            ..sites
        };
        let (cores, gain) = (device.filled(range.end, F::ZERO)?, F::from_f64(1.0));
        Ok(Self {
            device,
            search: search::among(device, &all, tree)?,
            graph: GraphBuffers { cores, components: all.rows, gain },
            weights: all.weights,
            range,
            given: [sites.rows, queries.rows],
        })
    }

    fn queries(&self) -> Queries<'_> {
        Queries { sites: &self.graph.components, range: self.range.clone() }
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

/// [`spanwood_core::Index::links`].
pub fn links<R: Runtime, F: Scalar>(
    device: &Device<R>,
    references: &References<F>,
    queries: &[F],
    cores: Cores<F>,
    span: Span,
) -> Result<Vec<Link<F>>> {
    let References { ref sites, norm, gain, search, .. } = *references;
    let (stride, mut links) = (sites.stride, Vec::new());
    for lot in lots(queries, stride) {
        let span = span.share(lot.clone(), queries.len() / stride);
        let coordinates = &queries[lot.start * stride..lot.end * stride];
        let joint = Joint::new(device, (sites, norm, search), coordinates, span)?;
        let Joint { search, graph, weights, range, given, .. } = &joint;
        let own = match cores {
            Cores::Given(cores) => device.gather(&device.upload(&cores[lot])?, &given[1], 1)?,
            Cores::Holding(weight) => {
                let (queries, span) = (joint.queries(), span.part(0.0, 0.5));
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
        search.link(&graph, joint.queries(), &best, span.part(0.5, 1.0))?;

        let found = device.read(&device.gather(&given[0], &best.sites, 1)?)?;
        let found = found.into_iter().zip(device.read(&best.distances)?).zip(device.read(&own)?);
        links.extend(joint.in_order(found.map(|((site, distance), core)| {
            let key = Key::new(core.larger(references.cores[site as usize]), distance, gain);
            Link { row: sites.rows[site as usize], key, core }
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
    let (stride, mut nearest) = (block.sites.stride, Vec::new());
    let places = weight.min(block.sites.weights.iter().sum::<u32>() as usize);
    for lot in lots(queries, stride) {
        let span = span.share(lot.clone(), limits.len());
        let coordinates = &queries[lot.start * stride..lot.end * stride];
        let joint =
            Joint::new(device, (&block.sites, block.norm, block.search), coordinates, span)?;
        let Joint { search, graph, weights, given, .. } = &joint;
        let mut limits =
            device.read(&given[1])?.into_iter().map(|at| limits[lot.start + at as usize]);
        let mut found = Vec::new();
        search::count(device, &**search, graph, weights, joint.queries(), places, span, |heaps| {
            let (distances, pitch) = (device.read(&heaps.distances)?, heaps.owners.len());
            for (query, limit) in (0..pitch).zip(&mut limits) {
                let below = distances[query..].iter().step_by(pitch).filter(|&&own| own < limit);
                found.push(below.map(|&distance| (distance, 1)).collect());
            }
            Ok(())
        })?;
        nearest.extend(joint.in_order(found)?);
    }
    Ok(nearest)
}
