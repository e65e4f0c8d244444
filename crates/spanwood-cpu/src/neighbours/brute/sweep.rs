//! One pass over every pair that has a query at either end, but for those that boxes rule out.
//!
//! Queries are taken in blocks, each within one leaf. A block meets its own leaf first, and then
//! ever farther ones in phases, so that its thresholds are tight before most of the work.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::{NONE, Result, Span, UniquePoints, stop};

use super::BruteForce;
use super::framing::threshold;
use super::group_bounds::GroupBounds;
use super::partition::LEAF_POINTS;
use super::projection::{Extent, Projected};
use super::task::Task;
use crate::GRAIN;
use crate::simd::Scalar;

/// Each phase goes this many times as far along the order of the leaves as the last.
const GROWTH: usize = 4;
/// About the most queries in one task: enough to repay making a leaf's panels.
const STREAM: usize = 8192;
/// The queries of a block that are asked whether they want a leaf, to choose how the two meet.
const POLLED: usize = 16;

/// Keeps what the queries want of the pairs that pass the filter.
pub trait Collector<T>: Sync {
    /// About how many points a query keeps.
    fn kept(&self) -> usize;

    /// The squared distance beyond which the query at this position has no more use for any point.
    fn limit(&self, query: usize) -> f64;

    /// Shows a query a point, and returns its [limit](Self::limit).
    fn offer(&self, query: usize, point: u32, distance: T) -> f64;
}

/// The points that a sweep searches from.
#[derive(Clone, Copy)]
pub enum SweepQueries<'a, T> {
    /// Some of the points, and every point's component.
    Among(&'a [u32], &'a [u32]),
    /// Some of these queries, which are not among the points.
    Apart(&'a [u32], &'a UniquePoints<T>),
}

/// Offers each query, once, every point of another component that it may have a use for.
pub fn sweep<T: Scalar>(
    search: BruteForce<T>,
    queries: SweepQueries<T>,
    collector: &dyn Collector<T>,
    span: Span,
) -> Result<()> {
    Sweep::new(search, queries, collector).run(None, span)
}

/// The rows that meet the leaves, known by their places: all the points in the order of the
/// partition, or new queries in the order of the leaves that they fall in.
pub struct Sweep<'a, T> {
    pub search: BruteForce<'a, T>,
    collector: &'a dyn Collector<T>,
    /// [`Collector::kept`].
    pub kept: usize,
    pub table: &'a UniquePoints<T>,
    /// Each row's number in the table, and its projection.
    pub order: Cow<'a, [u32]>,
    pub projected: Cow<'a, [Projected]>,
    /// Each row's position among the queries, or [`NONE`].
    queries: Vec<u32>,
    /// Each row's component. It is empty for new queries, which are in none.
    pub components: Vec<u32>,
    /// The bits of each row's limit. A stale one is only looser. A row that is no query has -∞.
    limits: Vec<AtomicU64>,
    /// What an earlier sweep noted of these rows.
    pub earlier: Option<&'a GroupBounds>,
    /// For points, there is one for each leaf.
    pub blocks: Vec<Block>,
}

/// Consecutive rows in one leaf.
pub struct Block {
    pub places: Range<usize>,
    pub leaf: usize,
    pub extent: Extent,
    /// The component of all of them, or [`NONE`].
    pub owner: u32,
    /// How many are queries.
    pub queries: usize,
    /// Their largest threshold, and the places and thresholds of a few, as the phase began.
    pub threshold: f32,
    pub polled: Vec<(usize, f32)>,
}

impl<'a, T: Scalar> Sweep<'a, T> {
    pub fn new(
        search: BruteForce<'a, T>,
        asking: SweepQueries<'a, T>,
        collector: &'a dyn Collector<T>,
    ) -> Self {
        let partition = search.partition;
        let block = |places: Range<usize>, leaf, extent, owner| Block {
            places,
            leaf,
            extent,
            owner,
            queries: 0,
            threshold: 0.0,
            polled: Vec::new(),
        };
        let (table, order, projected, queries, components, blocks): (_, Cow<_>, _, _, _, _);
        match asking {
            SweepQueries::Among(points, component_of) => {
                let mut query_of = vec![NONE; partition.order.len()];
                (0..).zip(points).for_each(|(query, &point)| query_of[point as usize] = query);
                (table, order) = (search.points, Cow::from(&partition.order));
                projected = Cow::from(&partition.projected);
                let placed = |of: &[u32]| Vec::from_iter(order.iter().map(|&p| of[p as usize]));
                (queries, components) = (placed(&query_of), placed(component_of));
                blocks = Vec::from_iter(partition.leaves.iter().enumerate().map(|(at, leaf)| {
                    let own = &components[leaf.places.clone()];
                    let owner = if own.iter().all(|&c| c == own[0]) { own[0] } else { NONE };
                    block(leaf.places.clone(), at, leaf.extent, owner)
                }));
            }
            SweepQueries::Apart(some, new) => {
                let unordered = partition.project(search.instructions, new, some);
                let leaves = unordered.par_iter().with_min_len(GRAIN);
                let leaves: Vec<_> = leaves.map(|query| partition.leaf_of(query)).collect();
                let mut sorted = Vec::from_iter(0..some.len() as u32);
                sorted.par_sort_by_key(|&query| leaves[query as usize]);
                (table, components) = (new, Vec::new());
                order = sorted.iter().map(|&query| some[query as usize]).collect();
                projected = sorted.iter().map(|&query| unordered[query as usize]).collect();
                let runs = sorted.chunk_by(|&a, &b| leaves[a as usize] == leaves[b as usize]);
                let mut end = 0;
                blocks = Vec::from_iter(runs.flat_map(|run| run.chunks(LEAF_POINTS)).map(|run| {
                    let places = end..end + run.len();
                    let extent = Extent::of(projected[places.clone()].iter());
                    end = places.end;
                    block(places, leaves[run[0] as usize], extent, NONE)
                }));
                queries = sorted;
            }
        }
        let kept = collector.kept();
        let limits = order.iter().map(|_| f64::NEG_INFINITY.to_bits().into()).collect();
        Self {
            search,
            collector,
            kept,
            table,
            order,
            projected,
            queries,
            components,
            limits,
            earlier: None,
            blocks,
        }
    }

    /// Makes the pass, and notes the queries' bounds if that is wanted.
    pub fn run(mut self, noted: Option<&mut GroupBounds>, span: Span) -> Result<()> {
        // A sweep that notes bounds must meet every leaf that a box does not rule out.
        if noted.is_none() && !self.components.is_empty() {
            self.earlier = self.search.partition.group_bounds.get();
        }
        let (leaves, mut apart) = (self.search.partition.leaves.len(), 0..1);
        while apart.start < leaves {
            self.read_limits();
            // The share of the pairs of leaves that are less than this far apart.
            let done = |apart: usize| 1.0 - (1.0 - (apart as f32 / leaves as f32).min(1.0)).powi(2);
            let span = span.part(done(apart.start), done(apart.end));
            self.meet(apart.clone(), noted.as_deref(), span)?;
            apart = apart.end..GROWTH * apart.end;
        }
        if let Some(noted) = noted {
            self.read_limits();
            for (place, last) in noted.thresholds.iter_mut().enumerate() {
                *last = self.threshold(place).max(*last);
            }
        }
        Ok(())
    }

    /// Has each block meet the leaves that are so far from its own in their order.
    fn meet(&self, apart: Range<usize>, noted: Option<&GroupBounds>, span: Span) -> Result<()> {
        let leaves = self.search.partition.leaves.len();
        let within = Vec::from_iter((0..leaves).map(|leaf| {
            let first = self.blocks.partition_point(|block| block.leaf + apart.end <= leaf);
            first..self.blocks.partition_point(|block| block.leaf < leaf + apart.end)
        }));
        let (meetings, queries) = (
            within.iter().map(Range::len).sum::<usize>(),
            self.blocks.iter().map(|block| block.queries).sum::<usize>(),
        );
        let stream = (STREAM * self.blocks.len()).div_ceil(queries.max(1));
        let stream = stream.min(meetings.div_ceil(4 * rayon::current_num_threads())).max(1);
        let streams = within.iter().map(Range::len).max().unwrap_or(0).div_ceil(stream);
        // The threads take tasks in this order, so that they read the same queries at one time.
        let tasks = (0..streams * leaves).map(|task| {
            let (leaf, skipped) = (task % leaves, task / leaves * stream);
            let first = within[leaf].start + skipped;
            (leaf, first..within[leaf].end.min(first + stream))
        });
        let counter = span.counter(meetings);
        tasks.filter(|(_, blocks)| !blocks.is_empty()).par_bridge().try_for_each(
            |(leaf, blocks)| {
                let (done, least_apart) = (blocks.len(), apart.start);
                self.search.instructions.run(Task {
                    sweep: self,
                    noted,
                    leaf,
                    blocks,
                    least_apart,
                });
                counter.advance(done)
            },
        )
    }

    /// Asks the collector for the limits, and notes their thresholds in the blocks.
    fn read_limits(&mut self) {
        let mut blocks = std::mem::take(&mut self.blocks);
        blocks.par_iter_mut().with_min_len(8).for_each(|block| {
            stop::check();
            let places = block.places.clone().filter(|&place| self.queries[place] != NONE);
            let all = Vec::from_iter(places.map(|place| {
                self.set_limit(place, self.collector.limit(self.queries[place] as usize));
                (place, self.threshold(place))
            }));
            block.queries = all.len();
            block.threshold = all.iter().fold(f32::NEG_INFINITY, |most, query| most.max(query.1));
            block.polled = all.iter().copied().step_by(all.len().div_ceil(POLLED).max(1)).collect();
        });
        self.blocks = blocks;
    }

    #[inline(always)]
    pub fn row(&self, place: usize) -> &'a [T] {
        self.table.point(self.order[place] as usize)
    }

    #[inline(always)]
    pub fn limit(&self, place: usize) -> f64 {
        f64::from_bits(self.limits[place].load(Relaxed))
    }

    #[inline(always)]
    fn set_limit(&self, place: usize, limit: f64) {
        // A limit may have been divided by a gain, so it is widened by a few roundings.
        let epsilon = if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
        self.limits[place].store((limit * (1.0 + 2.0 * epsilon)).to_bits(), Relaxed);
    }

    /// The bound at or below which a pair may be within a row's limit.
    #[inline(always)]
    pub fn threshold(&self, place: usize) -> f32 {
        self.threshold_of(self.limit(place))
    }

    #[inline(always)]
    pub fn threshold_of(&self, distance: f64) -> f32 {
        threshold(self.search.norm, &self.search.partition.frame, distance)
    }

    /// Offers a row a point, if that is within its limit.
    #[inline(always)]
    pub fn offer(&self, place: usize, point: u32, distance: T) {
        if distance.to_f64() <= self.limit(place) {
            self.set_limit(
                place,
                self.collector.offer(self.queries[place] as usize, point, distance),
            );
        }
    }
}
