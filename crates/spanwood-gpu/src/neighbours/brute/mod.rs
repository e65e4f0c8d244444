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
mod gaps;
mod pipe;
mod plain;
mod pool;
pub mod tensor;
mod verify;

use std::cell::{Cell, OnceCell};

use cubecl::prelude::*;
use spanwood_core::{Frame, Norm, Result, Span};

use self::filter::{FilterLaunch, TILE};
use self::framed::Framed;
use self::gaps::Gaps;
use super::heaps::HeapBuffers;
use super::key::GraphBuffers;
use super::{Queries, Searcher};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::mst::rounds::{ActivePoints, State};
use crate::points::UniquePoints;
use crate::points::distance::{RowsLaunch, vector_size};

/// Queries swept together. Their framed rows should stay in the GPU's cache.
const BATCH: usize = 1 << 14;
/// The longest stretch, whose tiles must fit one axis of a launch.
const STRETCH: usize = 1 << 22;
/// The active points that a component must have, on average, for its own to fill much of a tile.
const CROWD: usize = 24;

pub struct BruteForce<'a, R: Runtime, F> {
    device: &'a Device<R>,
    count: usize,
    stride: usize,
    norm: Norm,
    scale: F,
    coordinates: Buffer<F>,
    framed: Framed,
    terms: Buffer<f32>,
    gaps: OnceCell<Gaps>,
    /// How many points the rounds have searched from.
    rescanned: Cell<usize>,
}

impl<'a, R: Runtime, F: Scalar> BruteForce<'a, R, F> {
    pub fn new(device: &'a Device<R>, points: &UniquePoints<F>) -> Result<Self> {
        let frame = Frame::new(&points.sample(device)?, points.stride);
        let (framed, terms) = Framed::new(device, points, &frame)?;
        Ok(Self {
            device,
            count: points.searched,
            stride: points.stride,
            norm: points.norm,
            scale: frame.scale,
            coordinates: points.coordinates.clone(),
            framed,
            terms,
            gaps: OnceCell::new(),
            rescanned: Cell::new(0),
        })
    }

    /// Gives active points new lists, of their best outsiders.
    fn relist(&self, state: &State<F>, doubts: &ActivePoints<F>, span: Span) -> Result<()> {
        if doubts.count == 0 {
            return Ok(());
        }
        self.rescanned.update(|count| count + doubts.count);
        let active = doubts.queries();
        let (client, cubes) = (&self.device.client, || spread(active.range.len()));
        verify::forget::launch::<F, R>(client, cubes(), CUBE, active.arg(), state.lists.arg());
        self.sweep(&state.graph, active.clone(), &state.lists, false, span)?;
        verify::remember::launch::<F, R>(
            client,
            cubes(),
            CUBE,
            state.graph(),
            active.arg(),
            state.lists.arg(),
            state.memory(),
        );
        Ok(())
    }

    /// Fills the queries' heaps, which are empty, with their best outsiders by key, or links.
    fn sweep(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        heaps: &HeapBuffers<F>,
        linking: bool,
        span: Span,
    ) -> Result<()> {
        let (device, client) = (self.device, &self.device.client);
        let padded = self.count.next_multiple_of(TILE);
        let batch = queries.range.len().min(BATCH);
        let longest =
            (8 * device.scratch_bytes() / batch / TILE * TILE).clamp(TILE, STRETCH.min(padded));
        let marks = device.empty::<u32>(batch * longest / 32)?;
        queries.in_batches(device, batch, span, |queries| {
            let rows = queries.range.len();
            let gates = device.filled(rows, filter::OPEN)?;
            let own = self.framed.gather(device, &queries)?;
            let mut from = 0;
            while from < padded {
                let length = (3 * from).max(heaps.places.next_multiple_of(TILE));
                let length = length.min(longest).min(padded - from);
                let filter = || {
                    let (terms, components) = (self.terms.arg(), graph.components.arg());
                    FilterLaunch::new(
                        terms,
                        components,
                        gates.arg(),
                        marks.arg(),
                        self.framed.width,
                        from,
                        length / 32,
                        self.norm,
                    )
                };
                let (tiles, slabs, batch) = (length / TILE, own.slabs, queries.arg());
                let (own, points) = (own.words.arg(), self.framed.words.arg());
                if self.framed.half {
                    let (cubes, run) = tensor::plan(rows, tiles);
                    // SAFETY: the kernel marks only for the queries that exist. They and the stretch
                    // are whole tiles within the padded rows, for which `marks` has room.
                    unsafe {
                        tensor::mark::launch_unchecked(
                            client,
                            cubes,
                            tensor::CUBE,
                            own,
                            points,
                            slabs,
                            batch,
                            filter(),
                            run,
                        );
                    }
                } else {
                    let cubes =
                        CubeCount::new_2d(rows.div_ceil(plain::HEIGHT) as u32, tiles as u32);
                    plain::mark::launch(
                        client,
                        cubes,
                        plain::CUBE,
                        own,
                        points,
                        slabs,
                        batch,
                        filter(),
                    );
                }
                let exact = RowsLaunch::new(self.coordinates.arg(), self.stride, self.norm);
                let (cubes, vector) = (CubeCount::new_1d(rows as u32), vector_size(self.stride));
                verify::verify::launch::<F, R>(
                    client,
                    cubes,
                    verify::CUBE,
                    vector,
                    exact,
                    self.scale,
                    F::TINY,
                    graph.arg(),
                    queries.arg(),
                    filter(),
                    heaps.arg(),
                    device.alarm.arg(),
                    linking,
                );
                from += length;
            }
            Ok(())
        })
    }
}

impl<R: Runtime, F: Scalar> Searcher<F> for BruteForce<'_, R, F> {
    fn nearest(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        heaps: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()> {
        // With every point alone and no core distances, the best outsiders are the nearest points.
        self.sweep(graph, queries, heaps, false, span)
    }

    fn link(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        best: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()> {
        self.sweep(graph, queries, best, true, span)
    }

    fn rescan(&self, state: &State<F>, mut doubts: ActivePoints<F>, span: Span) -> Result<()> {
        let device = self.device;
        // A component's lowest floor is a good guess at its cheapest edge, which then clears others.
        let probe = |doubts: ActivePoints<F>| {
            let likeliest = state.likeliest(device, &doubts)?;
            self.relist(state, &likeliest, span.part(0.0, 0.0))?;
            Ok((state.doubts(device)?, likeliest.count))
        };
        let is_many = |doubts: &ActivePoints<F>| doubts.count > TILE.max(self.count / 64);
        if is_many(&doubts) && doubts.count > 4 * state.components.len() {
            let probed;
            (doubts, probed) = probe(doubts)?;
            // The table costs as much as searching from half the points. Once a fifth have searched,
            // several times as many usually follow.
            let repays = 5 * (self.rescanned.get() + doubts.count) > self.count
                && doubts.count > CROWD * probed
                && self.norm == Norm::SquaredL2;
            if repays && self.gaps.get().is_none() {
                let gaps = Gaps::new(self, state, span.part(0.0, 0.5))?;
                self.gaps.get_or_init(|| gaps);
            }
            if let Some(gaps) = self.gaps.get().filter(|_| is_many(&doubts)) {
                gaps.raise_floors(self, state, &doubts.bounds, doubts.count, span.part(0.5, 0.6))?;
                doubts = state.doubts(device)?;
                if is_many(&doubts) {
                    doubts = probe(doubts)?.0;
                }
            }
        }
        self.relist(state, &doubts, span.part(0.6, 1.0))
    }
}
