//! Borůvka's rounds among points. Only a few counts leave the device before the tree does.

use cubecl::prelude::*;
use spanwood_core::{
    Edge, LISTED, NONE, Observer, ReachabilityTree, Result, Rounds, Span, Stage, boruvka,
    lists_hold_cores,
};

use super::contract::Components;
use super::picks::{self, BestEdgesLaunch};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::neighbours::heaps::{HeapBuffers, listed_cores};
use crate::neighbours::key::{GraphBuffers, GraphLaunch};
use crate::neighbours::{self, Queries, Searcher, count_cores};
use crate::points::UniquePoints;

pub struct State<F> {
    pub components: Components,
    pub lists: HeapBuffers<F>,
    /// Its components are those above.
    pub graph: GraphBuffers<F>,
    picks: Buffer<u32>,
    keys: Buffer<F>,
    floors: Buffer<F>,
}

impl<F: Scalar> State<F> {
    pub fn graph<R: Runtime>(&self) -> GraphLaunch<F, R> {
        self.graph.arg()
    }

    pub fn memory<R: Runtime>(&self) -> BestEdgesLaunch<F, R> {
        BestEdgesLaunch::new(self.picks.arg(), self.keys.arg(), self.floors.arg())
    }

    /// Makes each component's point with the least of these keys its winner, if it has a pick.
    fn elect<R: Runtime>(
        &self,
        device: &Device<R>,
        picks: &Buffer<u32>,
        keys: &Buffer<F>,
        winners: &Buffer<u32>,
    ) {
        let (client, of) = (&device.client, &self.components.of);
        let (picks, keys, winners) = (picks.arg(), keys.arg(), winners.arg());
        picks::elect::launch::<F, R>(
            client,
            spread(of.len()),
            CUBE,
            of.arg(),
            picks,
            keys,
            winners,
        );
    }

    /// Elects the cheapest picks, and finds the points that may have a cheaper edge than those.
    pub fn doubts<R: Runtime>(&self, device: &Device<R>) -> Result<ActivePoints<F>> {
        let Components { of, winners, largest, .. } = &self.components;
        self.elect(device, &self.picks, &self.keys, winners);
        let bounds = device.empty(2 * winners.len())?;
        let (count, points) = (device.filled(1, 0u32)?, device.empty(of.len())?);
        picks::doubt::launch::<F, R>(
            &device.client,
            spread(of.len()),
            CUBE,
            of.arg(),
            self.memory(),
            winners.arg(),
            *largest,
            bounds.arg(),
            count.arg(),
            points.arg(),
        );
        Ok(ActivePoints { points, count: device.read(&count)?[0] as usize, bounds })
    }

    /// Of each component's active points, one with the lowest floor.
    pub fn likeliest<R: Runtime>(
        &self,
        device: &Device<R>,
        all: &ActivePoints<F>,
    ) -> Result<ActivePoints<F>> {
        let Components { of, largest, .. } = &self.components;
        let (lowest, bounds) = (device.filled(self.components.len(), NONE)?, all.bounds.clone());
        self.elect(device, of, &self.floors, &lowest);
        let (count, points) = (device.filled(1, 0u32)?, device.empty(lowest.len())?);
        picks::doubt_among::launch::<F, R>(
            &device.client,
            spread(lowest.len()),
            CUBE,
            lowest.arg(),
            self.floors.arg(),
            *largest,
            bounds.arg(),
            count.arg(),
            points.arg(),
        );
        Ok(ActivePoints { points, count: device.read(&count)?[0] as usize, bounds })
    }
}

/// The points that must search again.
pub struct ActivePoints<F> {
    points: Buffer<u32>,
    pub count: usize,
    /// The key of each component's cheapest known edge.
    pub bounds: Buffer<F>,
}

impl<F> ActivePoints<F> {
    pub fn queries(&self) -> Queries<'_> {
        Queries { points: &self.points, range: 0..self.count }
    }
}

/// Points that are ready for search, and what the rounds know of them.
pub struct PointRounds<'a, R: Runtime, F> {
    device: &'a Device<R>,
    points: UniquePoints<F>,
    search: Box<dyn Searcher<F> + 'a>,
    state: State<F>,
    /// Whether the lists have been filled.
    listed: bool,
    /// The words of the tree's [`Edge`]s.
    edges: Buffer<u32>,
}

impl<'a, R: Runtime, F: Scalar> PointRounds<'a, R, F> {
    /// Every point alone, with no core distance.
    pub fn new(
        device: &'a Device<R>,
        points: UniquePoints<F>,
        method: spanwood_core::Search,
        gain: F,
        observer: Observer,
    ) -> Result<Self> {
        let (count, span) = (points.len(), Span::begin(observer, Stage::Indexing)?);
        let (tree, points) = neighbours::choose(device, points, method, span)?;
        let (search, components) =
            (neighbours::among(device, &points, tree)?, Components::new(device, count)?);
        let state = State {
            graph: GraphBuffers {
                cores: device.filled(count, F::ZERO)?,
                components: components.of.clone(),
                gain,
            },
            components,
            lists: HeapBuffers::new(device, &points.weights, LISTED, 0..count, false)?,
            picks: device.empty(count)?,
            keys: device.empty(2 * count)?,
            floors: device.empty(2 * count)?,
        };
        let edges = device.empty((count - 1) * size_of::<Edge<F>>() / 4)?;
        Ok(Self { device, points, search, state, listed: false, edges })
    }

    fn every_point(&self) -> Queries<'_> {
        Queries { points: &self.state.components.of, range: 0..self.points.len() }
    }

    fn list(&mut self, span: Span) -> Result<()> {
        self.listed = true;
        self.search.nearest(&self.state.graph, self.every_point(), &self.state.lists, span)
    }

    /// Finds the core distances.
    pub fn find_cores(&mut self, min_samples: usize, observer: Observer) -> Result<()> {
        let (device, count) = (self.device, self.points.len());
        let span = Span::begin(observer, Stage::CoreDistances)?;
        self.state.graph.cores = if lists_hold_cores(min_samples, count) {
            self.list(span)?;
            let (lists, cores) = (self.state.lists.arg(), device.empty(count)?);
            listed_cores::launch::<F, R>(
                &device.client,
                spread(count),
                CUBE,
                lists,
                min_samples as u32,
                cores.arg(),
            );
            cores
        } else {
            let (search, graph, weights) = (&*self.search, &self.state.graph, &self.points.weights);
            count_cores(device, search, graph, weights, self.every_point(), min_samples - 1, span)?
        };
        Ok(())
    }

    /// Takes the core distances from a list by the points' rows.
    pub fn take_cores(&mut self, cores: &[F], observer: Observer) -> Result<()> {
        self.list(Span::begin(observer, Stage::CoreDistances)?)?;
        self.state.graph.cores =
            self.device.gather(&self.device.upload(cores)?, &self.points.rows, 1)?;
        Ok(())
    }

    /// Each point's core distance and first row.
    pub fn cores_and_rows(&self) -> Result<(Vec<F>, Vec<u32>)> {
        Ok((self.device.read(&self.state.graph.cores)?, self.device.read(&self.points.rows)?))
    }

    /// Runs the rounds.
    pub fn tree(mut self, observer: Observer) -> Result<ReachabilityTree<F>> {
        let (device, span) = (self.device, Span::begin(observer, Stage::SpanningTree)?);
        picks::begin::launch::<F, R>(
            &device.client,
            spread(self.points.len()),
            CUBE,
            self.state.graph(),
            self.state.lists.arg(),
            self.listed.into(),
            self.state.memory(),
        );
        boruvka(&mut self, span)?;
        if self.components() > 1 {
            return Err(device.failed("the rounds ended before the tree was whole"));
        }
        let edges = device.read(&self.edges.clone().cast(self.points.len() - 1))?;
        let (cores, rows) = self.cores_and_rows()?;
        Ok(ReachabilityTree { cores, edges, rows })
    }
}

impl<R: Runtime, F: Scalar> Rounds for PointRounds<'_, R, F> {
    fn components(&self) -> usize {
        self.state.components.len()
    }

    fn pick(&mut self, span: Span) -> Result<()> {
        let (device, state) = (self.device, &self.state);
        picks::recall::launch::<F, R>(
            &device.client,
            spread(self.points.len()),
            CUBE,
            state.graph(),
            state.lists.arg(),
            state.memory(),
        );
        let doubts = state.doubts(device)?;
        if doubts.count > 0 {
            self.search.rescan(state, doubts, span)?;
            state.elect(device, &state.picks, &state.keys, &state.components.winners);
        }
        Ok(())
    }

    fn contract(&mut self) -> Result<bool> {
        let (before, state) = (self.components(), &mut self.state);
        let kept = state.components.contract(self.device, &state.picks)?;
        let (count, first) = (before - state.components.len(), state.picks.len() - before);
        picks::record::launch::<F, R>(
            &self.device.client,
            spread(count),
            CUBE,
            state.memory(),
            kept.arg(),
            count,
            first,
            self.edges.arg(),
        );
        Ok(count > 0)
    }
}
