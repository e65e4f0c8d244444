//! Search within cells, by brute force. The points are uploaded once.
//!
//! Many cells are swept together. A point has one heap for all its cells, and one gate.

use std::sync::Arc;

use cubecl::prelude::*;
use spanwood_core::{
    CellSearch, Frame, NONE, NeighbourTable, Result, Search, Span, pairs_in_cells,
};

use super::Queries;
use super::brute::BruteForce;
use super::brute::cells::Cells;
use super::brute::collect::Collector;
use super::brute::filter::PANEL;
use super::brute::plan::Plan;
use super::brute::queries::QueryRows;
use super::heaps::{HeapBuffers, Keep};
use super::key::GraphBuffers;
use super::search::{Searcher, queries_at_once, reserve};
use crate::Scalar;
use crate::device::Device;
use crate::points::UniquePoints;

pub struct GpuCells<R: Runtime, F> {
    device: Device<R>,
    points: UniquePoints<F>,
    frame: Frame<F>,
}

impl<R: Runtime, F: Scalar> GpuCells<R, F> {
    pub fn new(device: &Device<R>, points: UniquePoints<F>) -> Result<Self> {
        let frame = Frame::new(&points.sample(device)?, points.stride);
        Ok(Self { device: device.clone(), points, frame })
    }

    /// Runs `work` on all the cells, as many at a time as the working space holds the codes of.
    fn in_turn(
        &self,
        mut rest: &[Vec<u32>],
        span: Span,
        mut work: impl FnMut(&Cells<R, F>, Span) -> Result<()>,
    ) -> Result<()> {
        let (device, total) = (&self.device, pairs_in_cells(rest));
        let (most, mut done) = (device.scratch_bytes() / (self.points.stride + PANEL), 0);
        while !rest.is_empty() {
            let (mut members, mut starts) = (Vec::new(), vec![0]);
            for cell in rest {
                if !members.is_empty() && members.len() + cell.len() > most {
                    break;
                }
                members.extend(cell);
                members.resize(members.len().next_multiple_of(PANEL), NONE);
                starts.push((members.len() / PANEL) as u32);
            }
            let (taken, later) = rest.split_at(starts.len() - 1);
            let pairs = done..done + pairs_in_cells(taken);
            let cells = Cells::new(
                device,
                &self.points,
                self.frame.scale,
                device.upload(&members)?,
                starts,
            )?;
            work(&cells, span.share(pairs.clone(), total))?;
            (rest, done) = (later, pairs.end);
        }
        Ok(())
    }
}

impl<R: Runtime, F: Scalar> CellSearch<F> for GpuCells<R, F> {
    fn nearest_centres(
        &self,
        points: &[u32],
        centres: Arc<spanwood_core::UniquePoints<F>>,
        k: usize,
        span: Span,
    ) -> Result<Vec<u32>> {
        let (device, UniquePoints { coordinates, stride, norm, .. }) = (&self.device, &self.points);
        device.run(|| {
            let centres = UniquePoints::upload(device, &centres, *norm)?;
            let centres = Searcher::new(device, centres, Search::BruteForce, span)?;
            let (size, mut found) = (queries_at_once::<R, F>(device, *stride), Vec::new());
            for (done, part) in (0..).step_by(size).zip(points.chunks(size)) {
                reserve::<R, F>(device, part.len(), *stride)?;
                let span = span.share(done..done + part.len(), points.len());
                let queries = device.gather(coordinates, &device.upload(part)?, *stride)?;
                let searcher = centres.with_queries(queries, span)?;
                let heaps =
                    searcher.search_all(&searcher.plain_graph()?, Keep::Nearest, k, span)?;
                found.append(&mut heaps.read_lists(device, &heaps.ids)?);
            }
            Ok(found)
        })
    }

    fn nearest_others(&self, points: &[u32], k: usize, span: Span) -> Result<Vec<u32>> {
        let (device, range) = (&self.device, 0..points.len());
        device.run(|| {
            let heaps = HeapBuffers::new(device, &self.points, Keep::Nearest, k, range.clone())?;
            let graph = GraphBuffers::plain(device, self.points.len())?;
            let queries = Queries { points: &device.upload(points)?, range };
            // So few queries would not repay a partition.
            let brute = BruteForce::new(device, &self.points, &self.frame, 0)?;
            brute.search(&graph, queries, &[&heaps], &brute.cell_bounds(false)?, span)?;
            heaps.read_lists(device, &heaps.ids)
        })
    }

    fn nearest_in_cells(
        &self,
        cells: &[Vec<u32>],
        k: usize,
        span: Span,
    ) -> Result<NeighbourTable<F>> {
        let (device, count) = (&self.device, self.points.len());

        device.run(|| {
            // The heaps, and then their lists.
            device.reserve(2 * (count * k * (4 + size_of::<F>())) as u64)?;
            let mut heaps = HeapBuffers::new(device, &self.points, Keep::Nearest, k, 0..count)?;
            heaps.are_shared = true;
            let graph = &GraphBuffers::plain(device, count)?;
            let rows = &QueryRows::new(device, &self.points.coordinates, 0..count)?;
            let queries = Queries { points: &graph.components, range: 0..count };
            let collector = Collector { graph, queries, heaps: &[&heaps], rows };
            self.in_turn(cells, span.part(0.0, 0.5), |cells, span| {
                collector.open(cells);
                collector.estimate(cells, &Plan::within(cells), span)
            })?;
            collector.forget(device);
            self.in_turn(cells, span.part(0.5, 1.0), |cells, span| {
                collector.fill(cells, &Plan::within(cells), 1, span)
            })?;
            heaps.sort(device);
            let points = heaps.read_lists(device, &heaps.ids)?;
            Ok(NeighbourTable { points, distances: heaps.read_lists(device, &heaps.distances)? })
        })
    }
}
