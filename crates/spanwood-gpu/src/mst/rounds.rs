//! Borůvka's rounds among indexed points. Only a few counts leave the device before the tree does.

use cubecl::prelude::*;
use spanwood_core::{
    CoreDistances, Edge, LISTED, MstIndex, NONE, Norm, Observer, ReachabilityTree, Result, Rounds,
    Span, Stage, boruvka,
};

use super::contract::Components;
use super::picks;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};
use crate::neighbours::brute::BruteForce;
use crate::neighbours::brute::filter::PANEL;
use crate::neighbours::brute::gaps::Gaps;
use crate::neighbours::heaps::{HeapBuffers, Keep};
use crate::neighbours::index::GpuIndex;
use crate::neighbours::key::GraphBuffers;
use crate::neighbours::outgoing::{ActivePoints, BestEdgeBuffers};
use crate::neighbours::search::{Method, Searcher, reserve};

/// The active points that a component must have, on average, for its own to fill much of a panel.
const MANY_ACTIVE: usize = 24;

impl<R: Runtime, F: Scalar> MstIndex<F> for GpuIndex<R, F> {
    fn spanning_tree(
        &self,
        cores: CoreDistances<F>,
        gain: F,
        observer: Observer,
    ) -> Result<ReachabilityTree<F>> {
        let search @ Searcher { device, points, .. } = &self.own;
        device.run(|| {
            reserve::<R, F>(device, points.len(), 0)?;
            let span = Span::begin(observer, Stage::CoreDistances)?;
            let (cores, lists) = match cores {
                CoreDistances::MinSamples(min_samples) => {
                    search.core_distances_and_lists(min_samples, span)?
                }
                CoreDistances::Given(all) => {
                    let cores = device.gather(&device.upload(all)?, &points.rows, 1)?;
                    (cores, Some(search.lists(span)?))
                }
            };
            let span = Span::begin(observer, Stage::SpanningTree)?;
            let mut rounds = PointRounds::new(search, cores, lists, gain)?;
            boruvka(&mut rounds, span)?;
            if rounds.components() > 1 {
                return Err(device.failed("the rounds ended before the tree was whole"));
            }
            Ok(ReachabilityTree {
                edges: device.read(&rounds.edges.cast(points.len() - 1))?,
                cores: device.read(&rounds.graph.cores)?,
                rows: device.read(&points.rows)?,
            })
        })
    }
}

struct PointRounds<'a, R: Runtime, F> {
    device: &'a Device<R>,
    search: &'a Searcher<R, F>,
    components: Components,
    /// Its components are those above.
    graph: GraphBuffers<F>,
    lists: HeapBuffers<F>,
    best: BestEdgeBuffers<F>,
    /// Brute force makes this table once it has searched again from enough points.
    gaps: Option<Gaps>,
    searched_again: usize,
    /// The words of the tree's [`Edge`]s.
    edges: Buffer<u32>,
}

impl<'a, R: Runtime, F: Scalar> PointRounds<'a, R, F> {
    /// Every point alone.
    fn new(
        search: &'a Searcher<R, F>,
        cores: Buffer<F>,
        lists: Option<HeapBuffers<F>>,
        gain: F,
    ) -> Result<Self> {
        let (device, count, listed) = (&search.device, cores.len(), lists.is_some());
        let lists =
            lists.map_or_else(|| search.heaps(Keep::OutgoingEdges, LISTED, 0..count), Ok)?;
        let components = Components::new(device, count)?;
        let graph = GraphBuffers { cores, components: components.of.clone(), gain };
        let (picks, keys, floors) =
            (device.empty(count)?, device.empty(2 * count)?, device.empty(2 * count)?);
        let best = BestEdgeBuffers { picks, keys, floors };
        picks::begin::launch::<F, R>(
            &device.client,
            spread(count),
            CUBE,
            graph.arg(),
            lists.arg(),
            listed.into(),
            best.arg(),
        );
        let edges = device.empty((count - 1) * size_of::<Edge<F>>() / 4)?;
        let (gaps, searched_again) = (None, 0);
        Ok(Self { device, search, components, graph, lists, best, gaps, searched_again, edges })
    }

    /// Makes each component's point with the least of these keys its winner, if it has a pick.
    fn elect(&self, picks: &Buffer<u32>, keys: &Buffer<F>, winners: &Buffer<u32>) {
        let (client, of) = (&self.device.client, &self.components.of);
        let (cubes, picks, keys) = (spread(of.len()), picks.arg(), keys.arg());
        picks::elect::launch::<F, R>(client, cubes, CUBE, of.arg(), picks, keys, winners.arg());
    }

    /// Elects the cheapest picks, and finds the points that may have a cheaper edge than those.
    fn active_points(&self) -> Result<ActivePoints<F>> {
        let (device, Components { of, winners, largest, .. }) = (self.device, &self.components);
        self.elect(&self.best.picks, &self.best.keys, winners);
        let bounds = device.empty(2 * winners.len())?;
        let (count, points) = (device.filled(1, 0u32)?, device.empty(of.len())?);
        picks::find_active::launch::<F, R>(
            &device.client,
            spread(of.len()),
            CUBE,
            of.arg(),
            self.best.arg(),
            winners.arg(),
            *largest,
            bounds.arg(),
            count.arg(),
            points.arg(),
        );
        let count = device.read(&count)?[0] as usize;
        Ok(ActivePoints { points, count, bounds, skipped: *largest })
    }

    /// Of each component's active points, one with the lowest floor.
    fn lowest_floors(&self, all: &ActivePoints<F>) -> Result<ActivePoints<F>> {
        let (device, bounds) = (self.device, all.bounds.clone());
        let lowest = device.filled(self.components.len(), NONE)?;
        self.elect(&self.components.of, &self.best.floors, &lowest);
        let (count, points) = (device.filled(1, 0u32)?, device.empty(lowest.len())?);
        picks::find_active_among::launch::<F, R>(
            &device.client,
            spread(lowest.len()),
            CUBE,
            lowest.arg(),
            self.best.floors.arg(),
            all.skipped,
            bounds.arg(),
            count.arg(),
            points.arg(),
        );
        Ok(ActivePoints { points, count: device.read(&count)?[0] as usize, bounds, ..*all })
    }

    /// Searches from the active points. By brute force each costs a pass over all the points, so
    /// while they are many it pays to rule most of them out first.
    fn search_by_brute_force(
        &mut self,
        brute: &BruteForce<R, F>,
        mut active: ActivePoints<F>,
        span: Span,
    ) -> Result<()> {
        let points = self.graph.cores.len();
        let is_many = |active: &ActivePoints<F>| active.count > PANEL.max(points / 64);
        if is_many(&active) && active.count > 4 * self.components.len() {
            let probed;
            (active, probed) = self.probe(brute, &active, span)?;
            // The table costs as much as searching from half the points. Once a fifth have searched,
            // several times as many usually follow.
            let repays = 5 * (self.searched_again + active.count) > points
                && active.count > MANY_ACTIVE * probed
                && self.search.points.norm == Norm::SquaredL2;
            if repays && self.gaps.is_none() {
                let members = |places| self.components.members(self.device, places);
                self.gaps = Some(Gaps::new(brute, &self.graph, members, span.part(0.0, 0.5))?);
            }
            if let Some(gaps) = self.gaps.as_ref().filter(|_| is_many(&active)) {
                gaps.raise_floors(brute, &self.graph, &active, &self.best, span.part(0.5, 0.6))?;
                active = self.active_points()?;
                if is_many(&active) {
                    active = self.probe(brute, &active, span)?.0;
                }
            }
        }
        self.searched_again += active.count;
        brute.outgoing_edges(&self.graph, &active, &self.lists, &self.best, span.part(0.6, 1.0))
    }

    /// Searches from each component's point with the lowest floor, which often has its cheapest edge.
    /// Returns the points that are still active, and how many searched.
    fn probe(
        &mut self,
        brute: &BruteForce<R, F>,
        active: &ActivePoints<F>,
        span: Span,
    ) -> Result<(ActivePoints<F>, usize)> {
        let lowest = self.lowest_floors(active)?;
        self.searched_again += lowest.count;
        brute.outgoing_edges(&self.graph, &lowest, &self.lists, &self.best, span.part(0.0, 0.0))?;
        Ok((self.active_points()?, lowest.count))
    }
}

impl<R: Runtime, F: Scalar> Rounds for PointRounds<'_, R, F> {
    fn components(&self) -> usize {
        self.components.len()
    }

    fn pick(&mut self, span: Span) -> Result<()> {
        picks::pick_from_lists::launch::<F, R>(
            &self.device.client,
            spread(self.graph.cores.len()),
            CUBE,
            self.graph.arg(),
            self.lists.arg(),
            self.best.arg(),
        );
        let active = self.active_points()?;
        if active.count > 0 {
            match &self.search.method {
                Method::KdTree(tree) => tree.outgoing_edges(&self.graph, &active, &self.best, span),
                Method::BruteForce(brute) => self.search_by_brute_force(brute, active, span),
            }?;
            self.elect(&self.best.picks, &self.best.keys, &self.components.winners);
        }
        Ok(())
    }

    fn contract(&mut self) -> Result<bool> {
        let before = self.components();
        let kept = self.components.contract(self.device, &self.best.picks)?;
        let (count, first) = (before - self.components.len(), self.best.picks.len() - before);
        picks::record::launch::<F, R>(
            &self.device.client,
            spread(count),
            CUBE,
            self.best.arg(),
            kept.arg(),
            count,
            first,
            self.edges.arg(),
        );
        Ok(count > 0)
    }
}
