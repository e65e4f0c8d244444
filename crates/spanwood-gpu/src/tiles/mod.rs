//! Search in many dimensions: tiles of a matrix product discard, and the one distance decides.
//!
//! A batch of queries meets the sites in stretches. The filter marks, with one bit a pair, the
//! sites of a stretch that may beat a query's worst neighbour so far; those are measured, and the
//! query's gate narrows. The sites are in pseudo-random order and each stretch is three times all
//! before it, so about three times the heap's size get through each.

pub mod filter;
mod gaps;
mod plain;
mod pool;
pub mod tensor;
mod verify;

use std::cell::{Cell, OnceCell};

use cubecl::prelude::*;
use half::f16;
use spanwood_core::{Frame, Norm, Result, Span};

use self::filter::{FilterLaunch, TILE};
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

/// The framed sites, in the precision of the hardware that will multiply them.
enum Framed {
    Half(Buffer<f16>),
    Single(Buffer<f32>),
}

impl Framed {
    /// The rows at some positions.
    fn gather<R: Runtime>(
        &self,
        device: &Device<R>,
        at: &Buffer<u32>,
        width: usize,
    ) -> Result<Self> {
        Ok(match self {
            Self::Half(rows) => {
                let words =
                    device.gather(&rows.clone().cast::<u32>(rows.len() / 2), at, width / 2)?;
                Self::Half(words.cast(at.len() * width))
            }
            Self::Single(rows) => Self::Single(device.gather(rows, at, width)?),
        })
    }
}

pub struct Tiles<'a, R: Runtime, F> {
    device: &'a Device<R>,
    count: usize,
    stride: usize,
    norm: Norm,
    scale: F,
    coordinates: Buffer<F>,
    framed: Framed,
    /// The length of a framed row, padded with zeros.
    width: usize,
    terms: Buffer<f32>,
    gaps: OnceCell<Gaps>,
    /// How many sites the rounds have searched from.
    rescanned: Cell<usize>,
}

impl<'a, R: Runtime, F: Scalar> Tiles<'a, R, F> {
    pub fn new(device: &'a Device<R>, sites: &Sites<F>) -> Result<Self> {
        let (client, count, stride) = (&device.client, sites.searched, sites.stride);
        let frame = Frame::new(&sites.sample(device)?, stride);
        let (coordinates, centre) = (sites.coordinates.clone(), device.upload(&frame.centre)?);
        let tensor_cores = sites.norm == Norm::Squares && tensor::available(client);
        let width =
            stride.next_multiple_of(if tensor_cores { tensor::DEPTH } else { plain::DEPTH });
        let rows = sites.len().next_multiple_of(TILE);
        let terms = device.empty(2 * rows)?;
        let (framed, arg, launch): (_, _, fn(_, _, _, _, _, _, _, _, _, _)) = if tensor_cores {
            let framed = device.empty(rows * width)?;
            (Framed::Half(framed.clone()), framed.arg(), filter::frame::launch::<F, f16, R>)
        } else {
            let framed = device.empty(rows * width)?;
            (Framed::Single(framed.clone()), framed.arg(), filter::frame::launch::<F, f32, R>)
        };
        launch(
            client,
            spread(rows),
            CUBE,
            coordinates.arg(),
            centre.arg(),
            frame.scale,
            count,
            width,
            arg,
            terms.arg(),
        );
        Ok(Self {
            device,
            count,
            stride,
            norm: sites.norm,
            scale: frame.scale,
            coordinates,
            framed,
            width,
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
                        self.width,
                        from,
                        length / 32,
                        self.norm,
                    )
                };
                let tiles = length / TILE;
                match &self.framed {
                    Framed::Half(framed) => {
                        let (cubes, run) = tensor::plan(rows, tiles);
                        // SAFETY: the kernel keeps to the queries that exist, and the stretch is
                        // whole tiles within the padded rows, for which `marks` has room.
                        unsafe {
                            tensor::mark::launch_unchecked(
                                client,
                                cubes,
                                tensor::CUBE,
                                framed.arg(),
                                queries.arg(),
                                filter(),
                                run,
                            );
                        }
                    }
                    Framed::Single(framed) => {
                        let cubes =
                            CubeCount::new_2d(rows.div_ceil(plain::HEIGHT) as u32, tiles as u32);
                        plain::mark::launch(
                            client,
                            cubes,
                            plain::CUBE,
                            framed.arg(),
                            queries.arg(),
                            filter(),
                        );
                    }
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
            // The table takes half a sweep from every site, and serves all the later rounds.
            let repays = 3 * (self.rescanned.get() + doubts.count) > self.count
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
