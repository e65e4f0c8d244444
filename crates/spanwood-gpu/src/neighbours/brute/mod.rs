//! Brute-force search, for many dimensions: a matrix product discards, and the one distance decides.
//!
//! A batch of queries meets the points in stretches. The filter marks, with one bit a pair, the
//! points of a stretch that may beat a query's worst neighbour so far; those are measured, and the
//! query's gate narrows. The points are in pseudo-random order and each stretch is three times all
//! before it, so about three times the heap's size get through each.
//!
//! With one bit a pair nothing can overflow: data that the filter cannot resolve costs more exact
//! distances, and nothing else. Once most lists are used up, [`gaps`] keeps a table of the distances
//! between groups of points, and only the cells that may hold a component's best edge are measured.

pub mod filter;
mod framed;
pub mod gaps;
mod merge;
mod pipe;
mod plain;
pub mod tensor;
mod verify;

use std::ops::Range;
use std::sync::Arc;

use cubecl::prelude::*;
use spanwood_core::{Frame, Norm, Result, Span};

use self::filter::{FilterLaunch, PANEL};
use self::framed::Framed;
use super::Queries;
use super::heaps::{HeapBuffers, Keep};
use super::key::GraphBuffers;
use super::outgoing::{ActivePoints, BestEdgeBuffers};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::points::UniquePoints;
use crate::points::distance::{RowsLaunch, vector_size};

/// Queries swept together. Their framed rows should stay in the GPU's cache.
pub const BATCH: usize = 1 << 14;
/// The longest stretch, whose panels must fit one axis of a launch.
const STRETCH: usize = 1 << 22;

#[derive(Clone)]
pub struct BruteForce<R: Runtime, F> {
    device: Device<R>,
    /// The number of points. Queries may follow them, from the next whole panel on.
    count: usize,
    stride: usize,
    norm: Norm,
    frame: Arc<Frame<F>>,
    coordinates: Buffer<F>,
    framed: Framed,
    terms: Buffer<f32>,
}

impl<R: Runtime, F: Scalar> BruteForce<R, F> {
    pub fn new(device: &Device<R>, points: &UniquePoints<F>) -> Result<Self> {
        let frame = Arc::new(Frame::new(&points.sample(device)?, points.stride));
        let (framed, terms) = Framed::new(device, points, &frame)?;
        let (count, stride, norm) = (points.len(), points.stride, points.norm);
        let (device, coordinates) = (device.clone(), points.coordinates.clone());
        Ok(Self { device, count, stride, norm, frame, coordinates, framed, terms })
    }

    /// The same search, with new queries after its points. `all` has both.
    pub fn with_queries(&self, all: &UniquePoints<F>, queries: &UniquePoints<F>) -> Result<Self> {
        let (device, words) = (&self.device, &self.framed.words);
        let (framed, terms) = Framed::new(device, queries, &self.frame)?;
        Ok(Self {
            coordinates: all.coordinates.clone(),
            framed: Framed { words: device.splice(words, words.len(), &framed.words)?, ..framed },
            terms: device.splice(&self.terms, self.terms.len(), &terms)?,
            ..self.clone()
        })
    }

    /// A search among copies of some points, which fill whole panels. Those at the positions of
    /// `padding` are never found.
    pub fn gather(&self, points: &Buffer<u32>, padding: &[u32]) -> Result<Self> {
        let (device, count) = (&self.device, points.len());
        let terms = device.gather(&self.terms, points, 2)?;
        if !padding.is_empty() {
            let (cubes, padding) = (spread(padding.len()), device.upload(padding)?);
            framed::pad::launch(&device.client, cubes, CUBE, padding.arg(), terms.arg());
        }
        Ok(Self {
            count,
            coordinates: device.gather(&self.coordinates, points, self.stride)?,
            framed: self.framed.gather(device, &Queries { points, range: 0..count })?,
            terms,
            ..self.clone()
        })
    }

    /// Gives the active points new lists, of their best outsiders, and the best of those as picks.
    pub fn outgoing_edges(
        &self,
        graph: &GraphBuffers<F>,
        active: &ActivePoints<F>,
        lists: &HeapBuffers<F>,
        best: &BestEdgeBuffers<F>,
        span: Span,
    ) -> Result<()> {
        if active.count == 0 {
            return Ok(());
        }
        let (client, cubes) = (&self.device.client, || spread(active.count));
        let batch = || active.queries().arg();
        verify::clear_lists::launch::<F, R>(client, cubes(), CUBE, batch(), lists.arg());
        self.sweep(graph, active.queries(), lists, span)?;
        let (graph, lists) = (graph.arg(), lists.arg());
        verify::take_best::launch::<F, R>(client, cubes(), CUBE, graph, batch(), lists, best.arg());
        Ok(())
    }

    /// Fills the queries' heaps, which are empty, from the points of other components.
    pub fn sweep(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        heaps: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()> {
        queries.in_batches(&self.device, BATCH, span, |queries| {
            self.launch_batch(graph, queries, 0..self.count, heaps)
        })?;
        self.finish(heaps);
        Ok(())
    }

    /// Sorts heaps of the nearest points after their last batch, unless they were kept sorted.
    pub fn finish(&self, heaps: &HeapBuffers<F>) {
        if heaps.keep == Keep::Nearest && !merge::suits(heaps) {
            heaps.sort(&self.device);
        }
    }

    /// Starts to offer some points to the heaps of at most a [`BATCH`] of queries. The points begin
    /// a panel, and only padding follows them in their last.
    pub fn launch_batch(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        points: Range<usize>,
        heaps: &HeapBuffers<F>,
    ) -> Result<()> {
        let (device, client, rows) = (&self.device, &self.device.client, queries.range.len());
        // Nothing is filtered out of the first stretch. It fills the heaps, or only sets a radius.
        let first_length = if heaps.keep == Keep::Within { 1 } else { heaps.places };
        let padded = points.len().next_multiple_of(PANEL);
        let longest =
            (8 * device.scratch_bytes() / rows / PANEL * PANEL).clamp(PANEL, STRETCH.min(padded));
        let marks = device.empty::<u32>(rows * longest / 32)?;
        let gates = if heaps.are_shared {
            device.empty(rows)?
        } else {
            device.filled(rows, filter::OPEN)?
        };
        let filter = |from: usize, length: usize| {
            let (terms, components) = (self.terms.arg(), graph.components.arg());
            let (gates, marks, width) = (gates.arg(), marks.arg(), self.framed.width);
            let (from, words) = (points.start + from, length / 32);
            FilterLaunch::new(terms, components, gates, marks, width, from, words, self.norm)
        };
        if heaps.are_shared {
            verify::resume_gates::launch::<F, R>(
                client,
                spread(rows),
                CUBE,
                self.frame.scale,
                F::TINY,
                queries.arg(),
                filter(0, 0),
                heaps.arg(),
            );
        }
        let (own, mut from) = (self.framed.gather(device, &queries)?, 0);
        while from < padded {
            let length = (3 * from).max(first_length.next_multiple_of(PANEL));
            let length = length.min(longest).min(padded - from);
            self.mark(&queries, &own, length / PANEL, filter(from, length));
            verify::verify::launch::<F, R>(
                client,
                CubeCount::new_1d(rows as u32),
                verify::CUBE,
                vector_size(self.stride),
                RowsLaunch::new(self.coordinates.arg(), self.stride, self.norm),
                self.frame.scale,
                F::TINY,
                graph.arg(),
                queries.arg(),
                filter(from, length),
                heaps.arg(),
                device.alarm.arg(),
                merge::suits(heaps),
            );
            from += length;
        }
        Ok(())
    }

    /// Runs the filter on a stretch of that many panels, for queries whose framed rows are `own`.
    fn mark(&self, queries: &Queries, own: &Framed, panels: usize, filter: FilterLaunch<R>) {
        let (client, rows, batch) = (&self.device.client, queries.range.len(), queries.arg());
        let (own, points, slabs) = (own.words.arg(), self.framed.words.arg(), own.slabs);
        if self.framed.on_tensor_cores {
            let ((cubes, run), cube) = (tensor::plan(rows, panels), tensor::CUBE);
            // SAFETY: the kernel marks only for the queries that exist. They and the stretch are
            // whole panels within the padded rows, for which the marks have room.
            unsafe {
                tensor::mark_candidates::launch_unchecked(
                    client, cubes, cube, own, points, slabs, batch, filter, run,
                );
            }
        } else {
            let cubes = CubeCount::new_2d(rows.div_ceil(plain::HEIGHT) as u32, panels as u32);
            plain::mark_candidates::launch(
                client,
                cubes,
                plain::CUBE,
                own,
                points,
                slabs,
                batch,
                filter,
            );
        }
    }
}
