//! The minimum spanning tree under mutual reachability in which ties go to the densest ends.
//!
//! The points ascend by core distance, and edges order by reachability, then by their earlier end,
//! and then by their later one. No two tie, so the tree is unique.
//!
//! An index gives ties to the shorter edge instead, so here Borůvka's rounds take only their lists
//! from it. A point whose list leaves a doubt scans the others in their order. That ends where the
//! core distances pass the best edge so far, which in few dimensions is soon.

use spanwood_core::parallel::*;
use spanwood_core::{
    NONE, NeighbourLists, Norm, Real, Result, Rounds, Span, UniquePoints, boruvka, by_rows, stop,
    table,
};

use super::contract::Components;
use crate::distance::{GROUP, group_distances};
use crate::packet::Packet;
use crate::simd::{InstructionSet, Isa, Kernel, Lanes, Scalar, Vector, gather};
use crate::{Cpu, GRAIN};

/// The points that a thread scans from at a time.
const BATCH: usize = 32;

/// At least two points that ascend by core distance.
#[derive(Clone, Copy)]
pub struct PointsByCore<'a> {
    /// The points, whose rows are 0 and up in any order.
    pub points: &'a UniquePoints<f64>,
    /// Their norm.
    pub norm: Norm,
    /// Their squared core distances, which are below `FAR`.
    pub cores: &'a [f64],
    /// Each row's nearest other points.
    pub lists: &'a NeighbourLists<f64>,
}

impl Cpu {
    /// The ends and the squared reachability of each edge of the tree whose ties go to the densest
    /// ends. The earlier end comes first.
    pub fn densest_tree(self, given: PointsByCore, span: Span) -> Result<Vec<([u32; 2], f64)>> {
        let (rows, count) = (&given.points.rows, given.points.len());
        let best = table(count, |point| {
            let list = given.lists.of(rows[point]);
            let beyond = list.last().filter(|_| list.len() + 1 < count);
            let floor = beyond.map_or(f64::FAR, |last| last.distance.max(given.cores[point]));
            BestEdge { pick: NONE, reach: f64::FAR, floor, is_exact: false }
        });
        let mut rounds = DensestRounds {
            instructions: self.0,
            given,
            point_of_row: by_rows(rows, &Vec::from_iter(0..count as u32)),
            best,
            components: Components::new(count),
            edges: Vec::with_capacity(count),
        };
        boruvka(&mut rounds, span).map(|()| rounds.edges)
    }
}

/// A point's cheapest known edge to an outsider.
#[derive(Clone, Copy)]
struct BestEdge {
    /// Its other end, or [`NONE`].
    pick: u32,
    reach: f64,
    /// No edge to an unlisted outsider has less reachability.
    floor: f64,
    /// Whether a scan found it, so that it is the cheapest for as long as it leads outside.
    is_exact: bool,
}

impl BestEdge {
    fn key(&self, point: u32) -> (f64, [u32; 2]) {
        (self.reach, [point.min(self.pick), point.max(self.pick)])
    }
}

struct DensestRounds<'a> {
    instructions: InstructionSet,
    given: PointsByCore<'a>,
    point_of_row: Vec<u32>,
    best: Vec<BestEdge>,
    components: Components,
    edges: Vec<([u32; 2], f64)>,
}

impl DensestRounds<'_> {
    /// Gives each point its best listed outsider, unless a scan's pick still stands.
    fn pick_from_lists(&mut self) {
        let (PointsByCore { points, cores, lists, .. }, of) = (self.given, &self.components.of);
        self.best.par_iter_mut().enumerate().with_min_len(GRAIN).for_each(|(point, best)| {
            stop::check_at(point);
            if best.is_exact && of[best.pick as usize] != of[point] {
                return;
            }
            let mut least = (f64::FAR, NONE);
            for neighbour in lists.of(points.rows[point]) {
                let other = self.point_of_row[neighbour.row as usize];
                if of[other as usize] != of[point] {
                    let reach = neighbour.distance.max(cores[point]).max(cores[other as usize]);
                    least = if (reach, other) < least { (reach, other) } else { least };
                }
            }
            (best.reach, best.pick, best.is_exact) = (least.0, least.1, false);
        });
    }

    /// Offers a point's pick as its component's cheapest edge.
    fn offer(&self, point: u32) {
        let key = |point: u32| self.best[point as usize].key(point);
        if self.best[point as usize].pick != NONE {
            let component = self.components.of[point as usize];
            self.components.offer(component, point, |winner| key(point) < key(winner));
        }
    }

    /// The reachability of the cheapest known edge out of a point's component.
    fn bound(&self, point: usize) -> f64 {
        let winner = self.components.winner(self.components.of[point]);
        winner.map_or(f64::FAR, |winner| self.best[winner as usize].reach)
    }
}

impl Rounds for DensestRounds<'_> {
    fn components(&self) -> usize {
        self.components.len()
    }

    fn pick(&mut self, span: Span) -> Result<()> {
        let points = (0..self.best.len() as u32).into_par_iter().with_min_len(GRAIN);
        self.pick_from_lists();
        points.clone().for_each(|point| self.offer(point));

        let largest = self.components.largest();
        let may_have_cheaper = |&point: &u32| {
            let (point, best) = (point as usize, &self.best[point as usize]);
            self.components.of[point] != largest
                && !best.is_exact
                && best.floor <= self.bound(point)
        };
        let active: Vec<u32> = points.filter(may_have_cheaper).collect();
        let counter = span.counter(active.len());
        let batches = active.par_chunks(BATCH).map(|queries| {
            let found = self.instructions.run(Scan(self, queries));
            counter.advance(queries.len()).map(|()| found)
        });
        let found = batches.collect::<Result<Vec<_>>>()?.into_iter().flatten();
        active.iter().zip(found).for_each(|(&point, edge)| self.best[point as usize] = edge);
        active.par_iter().with_min_len(GRAIN).for_each(|&point| self.offer(point));
        self.components.abstain(largest);
        Ok(())
    }

    fn contract(&mut self) -> Result<bool> {
        let kept = self.components.contract(|point| self.best[point as usize].pick);
        let keys = kept.iter().map(|&point| self.best[point as usize].key(point));
        self.edges.extend(keys.map(|(reach, ends)| (ends, reach)));
        Ok(!kept.is_empty())
    }
}

/// Finds each query's cheapest edge to an outsider, or shows it to be above its component's bound.
struct Scan<'a>(&'a DensestRounds<'a>, &'a [u32]);

impl Kernel for Scan<'_> {
    type Output = Vec<BestEdge>;

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) -> Vec<BestEdge> {
        let Self(rounds, queries) = self;
        let (PointsByCore { points, norm, cores, .. }, of) = (rounds.given, &rounds.components.of);
        let (count, far) = (points.len(), Lanes::<f64, S>::splat(isa, f64::FAR));
        let (mut packet, mut found) = (Packet::<f64, S>::new(isa, points.stride), Vec::new());
        for queries in queries.chunks(Lanes::<f64, S>::LANES) {
            packet.fill(&points.coordinates, queries);
            let packet = &packet.columns[..points.stride];
            let own = gather::<f64, S>(isa, queries, |query| cores[query]);
            let bounds = gather::<f64, S>(isa, queries, |query| rounds.bound(query));
            let components = gather(isa, queries, |query| f64::from_id(of[query]));
            let (mut least, mut picks, mut first) = (far, far, 0);
            // The least reachability to any point that is still to come.
            let mut to_come = own;
            while (to_come.below(least) & to_come.at_most(bounds)).trailing_zeros()
                < queries.len() as u32
            {
                let group = group_distances(isa, norm, packet, &points.coordinates, [first, count]);
                for (at, distance) in group.into_iter().enumerate() {
                    let point = (first + at).min(count - 1);
                    let reach = distance.max(own).max(Vector::splat(isa, cores[point]));
                    let theirs = Vector::splat(isa, f64::from_id(of[point]));
                    let reach = components.if_same(theirs, far, reach);
                    let pick = Vector::splat(isa, f64::from_id(point as u32));
                    (picks, least) = (reach.if_below(least, pick, picks), least.min(reach));
                }
                first += GROUP;
                to_come =
                    own.max(Vector::splat(isa, cores.get(first).copied().unwrap_or(f64::FAR)));
            }
            for (lane, &query) in queries.iter().enumerate() {
                let (reach, to_come) = (least.lanes()[lane], to_come.lanes()[lane]);
                let old = rounds.best[query as usize];
                let floor = old.floor.max(reach.min(to_come));
                found.push(match reach <= to_come {
                    true => {
                        BestEdge { pick: picks.lanes()[lane].to_id(), reach, floor, is_exact: true }
                    }
                    false => BestEdge { floor, ..old },
                });
            }
        }
        found
    }
}
