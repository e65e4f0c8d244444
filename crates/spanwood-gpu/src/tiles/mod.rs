//! Search in many dimensions: tiles of a matrix product discard, and the one distance decides.
//!
//! A batch of queries meets the sites in stretches. The filter marks, with one bit a pair, the
//! sites of a stretch that may beat a query's worst neighbour so far; those are measured, and the
//! query's gate narrows. The sites are in pseudo-random order and each stretch is three times all
//! before it, so about three times the heap's size get through each.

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
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::distance::{RowsLaunch, vector_size};
use crate::key::GraphBuffers;
use crate::neighbours::HeapBuffers;
use crate::rounds::{Doubts, State};
use crate::search::{Queries, Search};
use crate::sites::Sites;

/// Queries swept together. Their framed rows should stay in the card's cache.
const BATCH: usize = 1 << 14;
/// The longest stretch, whose tiles must fit one axis of a launch.
const STRETCH: usize = 1 << 22;
/// The doubtful sites that a component must have, on average, for its own to fill much of a tile.
const CROWD: usize = 24;

pub struct Tiles<'a, R: Runtime, F> {
    device: &'a Device<R>,
    count: usize,
    stride: usize,
    norm: Norm,
    scale: F,
    coordinates: Buffer<F>,
    framed: Framed,
    terms: Buffer<f32>,
    gaps: OnceCell<Gaps>,
    /// How many sites the rounds have searched from.
    rescanned: Cell<usize>,
}

impl<'a, R: Runtime, F: Scalar> Tiles<'a, R, F> {
    pub fn new(device: &'a Device<R>, sites: &Sites<F>) -> Result<Self> {
        let frame = Frame::new(&sites.sample(device)?, sites.stride);
        let (framed, terms) = Framed::new(device, sites, &frame)?;
        Ok(Self {
            device,
            count: sites.searched,
            stride: sites.stride,
            norm: sites.norm,
            scale: frame.scale,
            coordinates: sites.coordinates.clone(),
            framed,
            terms,
            gaps: OnceCell::new(),
            rescanned: Cell::new(0),
        })
    }

    /// Gives doubtful sites new lists, of their best outsiders.
    fn relist(&self, state: &State<F>, doubts: &Doubts<F>, span: Span) -> Result<()> {
        if doubts.count == 0 {
            return Ok(());
        }
        self.rescanned.update(|count| count + doubts.count);
        let doubtful = doubts.queries();
        let (client, cubes) = (&self.device.client, || spread(doubtful.range.len()));
        verify::forget::launch::<F, R>(client, cubes(), CUBE, doubtful.arg(), state.lists.arg());
        self.sweep(&state.graph, doubtful.clone(), &state.lists, false, span)?;
        verify::remember::launch::<F, R>(
            client,
            cubes(),
            CUBE,
            state.graph(),
            doubtful.arg(),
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
                let (own, sites) = (own.words.arg(), self.framed.words.arg());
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
                            sites,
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
                        sites,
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

impl<R: Runtime, F: Scalar> Search<F> for Tiles<'_, R, F> {
    fn nearest(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        heaps: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()> {
        // With every site alone and no core distances, the best outsiders are the nearest sites.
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

    fn rescan(&self, state: &State<F>, mut doubts: Doubts<F>, span: Span) -> Result<()> {
        let device = self.device;
        // A component's lowest floor is a good guess at its cheapest edge, which then clears others.
        let probe = |doubts: Doubts<F>| {
            let likeliest = state.likeliest(device, &doubts)?;
            self.relist(state, &likeliest, span.part(0.0, 0.0))?;
            Ok((state.doubts(device)?, likeliest.count))
        };
        let is_many = |doubts: &Doubts<F>| doubts.count > TILE.max(self.count / 64);
        if is_many(&doubts) && doubts.count > 4 * state.components.len() {
            let probed;
            (doubts, probed) = probe(doubts)?;
            // The table costs as much as searching from half the sites. Once a fifth have searched,
            // several times as many usually follow.
            let repays = 5 * (self.rescanned.get() + doubts.count) > self.count
                && doubts.count > CROWD * probed
                && self.norm == Norm::Squares;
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
