//! A GPU's index. The points and their tree, or their framed rows, stay on the device.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{
    CheapestEdge, CoreDistances, Index, Key, Lazy, ListMemory, NearestRows, NeighbourLists,
    Queries, Radius, Reader, Result, RowListing, Search, Span, Stage, Unit,
};

use super::heaps::Keep;
use super::key::GraphBuffers;
use super::search::{Searcher, queries_at_once, reserve};
use super::{lists, rows};
use crate::Scalar;
use crate::device::{Buffer, Device};
use crate::points::UniquePoints;
use crate::points::embed::{EmbeddedRows, can_embed};

pub struct GpuIndex<R: Runtime, F> {
    /// The search from the points themselves.
    pub own: Searcher<R, F>,
    /// If that takes no new queries: the points in their first order, and brute force among them.
    unordered: Option<UniquePoints<F>>,
    brute_force: Lazy<Searcher<R, F>>,
    /// See [`Gpu::trusts_f64`](crate::Gpu::trusts_f64).
    pub trusts_f64: bool,
    /// For new queries, the points' core distances and the gain, once they are set.
    reachability: Option<(Buffer<F>, F)>,
}

impl<R: Runtime, F: Scalar> GpuIndex<R, F> {
    /// It runs on the device's thread.
    pub fn new(
        device: &Device<R>,
        points: UniquePoints<F>,
        search: Search,
        trusts_f64: bool,
        span: Span,
    ) -> Result<Self> {
        let own = Searcher::new(device, points.clone(), search, span)?;
        let unordered = (!own.takes_queries()).then_some(points);
        Ok(Self { own, unordered, brute_force: Lazy::new(), trusts_f64, reachability: None })
    }

    /// The search that new queries join. It runs on the device's thread.
    fn for_queries(&self) -> Result<&Searcher<R, F>> {
        let Some(points) = &self.unordered else { return Ok(&self.own) };
        self.brute_force.get_or_try_init(|| {
            let (device, span) = (&self.own.device, Span::silent(Stage::Indexing));
            reserve::<R, F>(device, points.len(), points.stride)?;
            Searcher::new(device, points.clone(), Search::BruteForce, span)
        })
    }

    /// Runs `work` on the search from each chunk of the queries, with the rows that it holds.
    /// The device's thread belongs to no pool, so `work` runs on this one and sends it jobs.
    fn for_each_chunk(
        &self,
        queries: Queries<F>,
        span: Span,
        mut work: impl FnMut(&Searcher<R, F>, Range<usize>, Span) -> Result<()>,
    ) -> Result<()> {
        let (device, stride) = (&self.own.device, self.own.points.stride);
        let count = match queries {
            Queries::Own => return work(&self.own, self.own.queries.clone(), span),
            Queries::Points(coordinates) => coordinates.len() / stride,
            Queries::Rows(reader, _) => reader.points.rows(),
        };
        let size = queries_at_once::<R, F>(device, stride);
        for chunk in (0..count).step_by(size).map(|start| start..count.min(start + size)) {
            let (span, prepared) =
                (span.share(chunk.clone(), count), self.on_host(queries, &chunk));
            let searcher = device.run(|| {
                reserve::<R, F>(device, self.own.points.len() + chunk.len(), stride)?;
                let coordinates = match (queries, &prepared) {
                    (_, Some(coordinates)) => device.upload(coordinates),
                    (Queries::Rows(reader, unit), _) => {
                        self.embed(reader.part(chunk.clone()), unit)
                    }
                    _ => unreachable!("only rows are left to the device"),
                };
                self.for_queries()?.with_queries(coordinates?, span)
            })?;
            work(&searcher, chunk, span)?;
        }
        Ok(())
    }

    /// The coordinates of some new queries, unless the device is to prepare them.
    fn on_host<'a>(
        &self,
        queries: Queries<'a, F>,
        chunk: &Range<usize>,
    ) -> Option<std::borrow::Cow<'a, [F]>> {
        let stride = self.own.points.stride;
        match queries {
            Queries::Points(all) => Some(all[chunk.start * stride..chunk.end * stride].into()),
            Queries::Rows(reader, unit) if !(self.trusts_f64 && can_embed(reader.metric)) => {
                Some(reader.part(chunk.clone()).all_coordinates(unit).into())
            }
            _ => None,
        }
    }

    fn embed(&self, rows: Reader, unit: Unit) -> Result<Buffer<F>> {
        let device = &self.own.device;
        let every = device.ascending(rows.points.rows())?;
        EmbeddedRows::new(device, rows)?.coordinates(device, &every, unit)
    }
}

impl<R: Runtime, F: Scalar> Index<F> for GpuIndex<R, F> {
    fn nearest(
        &self,
        queries: Queries<F>,
        k: usize,
        radius: Radius<F>,
        span: Span,
    ) -> Result<NeighbourLists<F>> {
        let (mut batches, memory) = (Vec::new(), ListMemory::default());
        let wanted = lists::Wanted { k, radius, points: self.own.points.len(), memory: &memory };
        self.for_each_chunk(queries, span, |searcher, chunk, span| {
            wanted.fetch(searcher, chunk.start as u32, &mut batches, span)
        })?;
        Ok(NeighbourLists::new(batches))
    }

    fn nearest_rows(
        &self,
        queries: Queries<F>,
        k: usize,
        listing: &RowListing,
        span: Span,
    ) -> Result<NearestRows> {
        let (device, places) = (&self.own.device, listing.points_for(k));
        let can_list = self.trusts_f64 && can_embed(listing.unit.metric());
        let output = device.run(|| match can_list {
            true => rows::Output::new::<R, F>(device, listing, k),
            false => Ok(None),
        });
        let Some(output) = output? else {
            return listing.nearest(&self.nearest(queries, places, Radius::ANY, span)?, k);
        };
        self.for_each_chunk(queries, span, |searcher, chunk, span| {
            device.run(|| {
                let lists =
                    searcher.search_all(&searcher.plain_graph()?, Keep::Nearest, places, span)?;
                output.write(searcher, &lists, chunk.start, listing)
            })
        })?;
        device.run(|| output.finish(device, listing.keep_on_gpu))
    }

    fn core_distances(
        &self,
        queries: Queries<F>,
        min_samples: usize,
        span: Span,
    ) -> Result<Vec<F>> {
        let mut cores = Vec::new();
        self.for_each_chunk(queries, span, |searcher, _, span| {
            cores.append(&mut searcher.device.run(|| {
                let found = match queries {
                    Queries::Own => searcher.kth_distances(min_samples - 1, span)?,
                    _ => searcher.kth_distances(min_samples, span)?,
                };
                searcher.by_rows(&searcher.device.read(&found)?)
            })?);
            Ok(())
        })?;
        Ok(cores)
    }

    fn set_core_distances(&mut self, of_row: &(dyn Fn(u32) -> F + Sync), gain: F) -> Result<()> {
        let device = &self.own.device;
        let upload = || {
            let rows = device.read(&self.for_queries()?.points.rows)?;
            device.upload(&Vec::from_iter(rows.into_iter().map(of_row)))
        };
        self.reachability = Some((device.run(upload)?, gain));
        Ok(())
    }

    fn cheapest_edges(
        &self,
        queries: Vec<F>,
        cores: CoreDistances<F>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<F>>> {
        let (device, mut edges) = (&self.own.device, Vec::new());
        self.for_each_chunk(Queries::Points(&queries), span, |searcher, chunk, span| {
            edges.append(&mut device.run(|| {
                let own = match cores {
                    CoreDistances::Given(all) => {
                        device.gather(&device.upload(&all[chunk])?, &searcher.query_rows, 1)?
                    }
                    CoreDistances::MinSamples(weight) => {
                        searcher.kth_distances(weight, span.part(0.0, 0.5))?
                    }
                };
                let mut graph = searcher.plain_graph()?;
                if let Some((cores, gain)) = &self.reachability {
                    device.copy(cores, &graph.cores, 0);
                    graph.gain = *gain;
                }
                device.copy(&own, &graph.cores, searcher.queries.start);
                let best =
                    searcher.search_all(&graph, Keep::CheapestEdge, 1, span.part(0.5, 1.0))?;

                let GraphBuffers { cores, gain, .. } = graph;
                let rows = device.read(&device.gather(&searcher.points.rows, &best.ids, 1)?)?;
                let theirs = device.read(&device.gather(&cores, &best.ids, 1)?)?;
                let (own, distances) = (device.read(&own)?, device.read(&best.distances)?);
                searcher.by_rows(&Vec::from_iter((0..rows.len()).map(|query| {
                    let key = Key::new(own[query].larger(theirs[query]), distances[query], gain);
                    CheapestEdge { row: rows[query], key, core: own[query] }
                })))
            })?);
            Ok(())
        })?;
        Ok(edges)
    }
}
