//! Search within cells, by brute force. The points are uploaded once.
//!
//! The points of many cells are gathered side by side, and each cell is then swept with no wait in
//! between. A point has one heap for all its cells, so each begins with the gate that the last left.

use std::ops::Range;
use std::sync::Arc;

use cubecl::prelude::*;
use spanwood_core::{CellSearch, NeighbourTable, Result, Search, Span, pairs_in_cells};

use super::Queries;
use super::brute::filter::PANEL;
use super::brute::{BATCH, BruteForce};
use super::heaps::{HeapBuffers, Keep};
use super::key::GraphBuffers;
use super::search::{Searcher, queries_at_once, reserve};
use crate::Scalar;
use crate::device::Device;
use crate::points::UniquePoints;

pub struct GpuCells<R: Runtime, F> {
    device: Device<R>,
    points: UniquePoints<F>,
    brute: BruteForce<R, F>,
}

/// Cells side by side, each padded to whole panels.
#[derive(Default)]
struct Packed {
    /// The point at each position.
    points: Vec<u32>,
    /// The positions of each cell, and those that only pad.
    cells: Vec<Range<usize>>,
    padding: Vec<u32>,
}

impl Packed {
    fn push(&mut self, cell: &[u32]) {
        let (start, end) = (self.points.len(), self.points.len() + cell.len());
        self.points.extend(cell);
        self.points.resize(end.next_multiple_of(PANEL), 0);
        self.cells.push(start..end);
        self.padding.extend(end as u32..self.points.len() as u32);
    }
}

impl<R: Runtime, F: Scalar> GpuCells<R, F> {
    pub fn new(device: &Device<R>, points: UniquePoints<F>) -> Result<Self> {
        Ok(Self { device: device.clone(), brute: BruteForce::new(device, &points)?, points })
    }

    /// Launches the search of some cells.
    fn search(&self, packed: &Packed, heaps: &HeapBuffers<F>) -> Result<()> {
        let (device, count) = (&self.device, packed.points.len());
        reserve::<R, F>(device, count, self.points.stride)?;
        let (points, graph) = (device.upload(&packed.points)?, GraphBuffers::plain(device, count)?);
        let (brute, heaps) =
            (self.brute.gather(&points, &packed.padding)?, heaps.shared_by(points));
        for cell in &packed.cells {
            for start in cell.clone().step_by(BATCH) {
                let range = start..cell.end.min(start + BATCH);
                let queries = Queries { points: &graph.components, range };
                brute.launch_batch(&graph, queries, cell.clone(), &heaps)?;
            }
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
            let (size, mut found) = (queries_at_once::<F>(*stride), Vec::new());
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
            self.brute.sweep(&graph, queries, &heaps, span)?;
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
        let most = device.scratch_bytes() / size_of::<F>() / self.points.stride;
        device.run(|| {
            // The heaps, and then their lists.
            device.reserve(2 * (count * k * (4 + size_of::<F>())) as u64)?;
            let heaps = HeapBuffers::new(device, &self.points, Keep::Nearest, k, 0..count)?;
            let (counter, mut rest) = (span.counter(pairs_in_cells(cells)), cells);
            while !rest.is_empty() {
                let mut packed = Packed::default();
                for cell in rest {
                    if packed.cells.is_empty() || packed.points.len() + cell.len() <= most {
                        packed.push(cell);
                    } else {
                        break;
                    }
                }
                self.search(&packed, &heaps)?;
                device.finish_while(|| counter.advance(0))?;
                let (done, later) = rest.split_at(packed.cells.len());
                counter.advance(pairs_in_cells(done))?;
                rest = later;
            }
            self.brute.finish(&heaps);
            let points = heaps.read_lists(device, &heaps.ids)?;
            Ok(NeighbourTable { points, distances: heaps.read_lists(device, &heaps.distances)? })
        })
    }
}
