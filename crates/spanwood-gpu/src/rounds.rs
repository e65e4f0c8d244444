//! Borůvka's rounds among points. Only a few counts leave the device before the tree does.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{
    Edge, Key, LISTED, Observer, ReachabilityTree, Request, Result, Rounds, Span, Stage, boruvka,
    lists_hold_cores,
};

use crate::Scalar;
use crate::contract::Components;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::key::GraphLaunch;
use crate::neighbours::{HeapBuffers, counted_cores, listed_cores};
use crate::picks::{self, MemoryLaunch};
use crate::sites::Sites;

/// A way to search among the sites.
pub trait Search<F> {
    /// Fills the queries' heaps, which are empty, with their nearest sites.
    /// The state's core distances are all zero, and every site is alone.
    fn nearest(
        &self,
        state: &State<F>,
        queries: Queries,
        heaps: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()>;

    /// Updates the memory of the doubtful sites, so that each component's cheapest edge is some
    /// site's pick. `bounds` has the key of each component's cheapest known edge.
    fn rescan(
        &self,
        state: &State<F>,
        doubtful: Queries,
        bounds: &Buffer<F>,
        span: Span,
    ) -> Result<()>;
}

/// The sites at some positions of a buffer.
#[derive(Clone)]
pub struct Queries<'a> {
    pub sites: &'a Buffer<u32>,
    pub range: Range<usize>,
}

/// [`Queries`], in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct Batch {
    pub sites: Array<u32>,
    pub first: usize,
    pub count: usize,
}

impl Queries<'_> {
    pub fn arg<R: Runtime>(&self) -> BatchLaunch<R> {
        BatchLaunch::new(self.sites.arg(), self.range.start, self.range.len())
    }

    /// Has `launch` start on at most `size` queries at a time, and waits for each lot, so that the
    /// caller hears of progress and can cancel.
    pub fn in_batches<R: Runtime>(
        &self,
        device: &Device<R>,
        size: usize,
        span: Span,
        mut launch: impl FnMut(Queries) -> Result<()>,
    ) -> Result<()> {
        let counter = span.counter(self.range.len());
        for start in self.range.clone().step_by(size) {
            let range = start..self.range.end.min(start + size);
            let count = range.len();
            launch(Queries { range, ..*self })?;
            device.finish()?;
            counter.advance(count)?;
        }
        Ok(())
    }
}

pub struct State<F> {
    pub components: Components,
    pub lists: HeapBuffers<F>,
    gain: F,
    cores: Buffer<F>,
    picks: Buffer<u32>,
    keys: Buffer<F>,
    floors: Buffer<F>,
}

impl<F: Scalar> State<F> {
    pub fn graph<R: Runtime>(&self) -> GraphLaunch<F, R> {
        GraphLaunch::new(self.cores.arg(), self.components.of.arg(), self.gain)
    }

    pub fn memory<R: Runtime>(&self) -> MemoryLaunch<F, R> {
        MemoryLaunch::new(self.picks.arg(), self.keys.arg(), self.floors.arg())
    }
}

/// Finds the core distances and then the tree.
pub fn solve<R: Runtime, F: Scalar>(
    device: &Device<R>,
    request: &Request,
    sites: &Sites<F>,
    search: impl Search<F>,
    observer: Observer,
) -> Result<ReachabilityTree<F>> {
    let (client, count, weights) = (&device.client, sites.len(), &sites.weights);
    let span = Span::begin(observer, Stage::CoreDistances)?;
    let mut state = State {
        components: Components::new(device, count)?,
        lists: HeapBuffers::new(device, weights, [LISTED, count], false)?,
        gain: F::from_f64(request.gain),
        cores: device.filled(count, F::ZERO)?,
        picks: device.empty(count)?,
        keys: device.empty(2 * count)?,
        floors: device.empty(2 * count)?,
    };
    let cores = device.empty(count)?;
    let every_site = Queries { sites: &device.ascending(count)?, range: 0..count };
    let listed = lists_hold_cores(request.min_samples, count);
    if listed {
        search.nearest(&state, every_site, &state.lists, span)?;
        let min_samples = request.min_samples as u32;
        listed_cores::launch::<F, R>(
            client,
            spread(count),
            CUBE,
            state.lists.arg(),
            min_samples,
            cores.arg(),
        );
    } else {
        let places = request.min_samples - 1;
        let batch = (device.scratch_bytes() / size_of::<F>() / places).clamp(1, count);
        every_site.in_batches(device, batch, span, |queries| {
            let (first, span) = (queries.range.start, span.share(queries.range.clone(), count));
            let heaps = HeapBuffers::new(device, weights, [places, batch], true)?;
            search.nearest(&state, queries, &heaps, span)?;
            counted_cores::launch::<F, R>(
                client,
                spread(batch),
                CUBE,
                heaps.arg(),
                first,
                cores.arg(),
            );
            Ok(())
        })?;
    }
    state.cores = cores;

    let span = Span::begin(observer, Stage::SpanningTree)?;
    picks::begin::launch::<F, R>(
        client,
        spread(count),
        CUBE,
        state.graph(),
        state.lists.arg(),
        listed.into(),
        state.memory(),
    );
    let mut rounds = PointRounds {
        device,
        search,
        state,
        ends: device.empty(2 * (count - 1))?,
        keys: device.empty(2 * (count - 1))?,
    };
    boruvka(&mut rounds, span)?;
    if rounds.components() > 1 {
        return Err(device.failed("the rounds ended before the tree was whole"));
    }
    let (ends, keys) = (device.read(&rounds.ends)?, device.read(&rounds.keys)?);
    let edges = (ends.as_chunks().0.iter().zip(keys.as_chunks().0))
        .map(|(&ends, &[reach, distance])| Edge { ends, key: Key { reach, distance } });
    let (cores, rows) = (device.read(&rounds.state.cores)?, device.read(&sites.rows)?);
    Ok(ReachabilityTree { cores, edges: edges.collect(), rows })
}

struct PointRounds<'a, R: Runtime, F, S> {
    device: &'a Device<R>,
    search: S,
    state: State<F>,
    ends: Buffer<u32>,
    keys: Buffer<F>,
}

impl<R: Runtime, F: Scalar, S: Search<F>> Rounds for PointRounds<'_, R, F, S> {
    fn components(&self) -> usize {
        self.state.components.len()
    }

    fn pick(&mut self, span: Span) -> Result<()> {
        let (device, client, state) = (self.device, &self.device.client, &self.state);
        let Components { of, winners, largest, .. } = &state.components;
        let sites = || spread(of.len());
        let elect = || {
            picks::elect::launch::<F, R>(
                client,
                sites(),
                CUBE,
                of.arg(),
                state.memory(),
                winners.arg(),
            )
        };
        picks::recall::launch::<F, R>(
            client,
            sites(),
            CUBE,
            state.graph(),
            state.lists.arg(),
            state.memory(),
        );
        elect();

        let bounds = device.empty(2 * winners.len())?;
        let (count, doubtful) = (device.filled(1, 0u32)?, device.empty(of.len())?);
        picks::doubt::launch::<F, R>(
            client,
            sites(),
            CUBE,
            of.arg(),
            state.memory(),
            winners.arg(),
            *largest,
            bounds.arg(),
            count.arg(),
            doubtful.arg(),
        );
        let doubtful = Queries { sites: &doubtful, range: 0..device.read(&count)?[0] as usize };
        if !doubtful.range.is_empty() {
            self.search.rescan(state, doubtful, &bounds, span)?;
            elect();
        }
        Ok(())
    }

    fn contract(&mut self) -> Result<bool> {
        let (before, state) = (self.components(), &mut self.state);
        let kept = state.components.contract(self.device, &state.picks)?;
        let (count, first) = (before - state.components.len(), state.picks.len() - before);
        let (ends, keys) = (self.ends.arg(), self.keys.arg());
        picks::record::launch::<F, R>(
            &self.device.client,
            spread(count),
            CUBE,
            state.memory(),
            kept.arg(),
            count,
            first,
            ends,
            keys,
        );
        Ok(count > 0)
    }
}
