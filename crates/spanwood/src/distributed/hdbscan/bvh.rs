//! Finding the points of a block that are near some points of another.
//!
//! A block's points are kept in the order of a k-d tree that splits at powers of two. So a run of
//! them has a small box, and the bits of their positions give a tree of any selection of them.

use std::ops::Range;

use spanwood_core::Real;

use super::bounds::{Corners, DistanceBounds, corners, enclose, widest};

/// The points that share a box.
const RUN: usize = 16;
/// The most boxes and balls that a run is tested against. After that it is kept whole.
const MOST_TESTS: usize = 512;

/// Puts the numbers of some points in the order of their tree.
pub fn arrange<T: Real>(coordinates: &[T], stride: usize) -> Vec<u32> {
    fn split<'a, T: Real>(order: &mut [(T, u32)], point: impl Fn(u32) -> &'a [T] + Copy) {
        if order.len() <= RUN {
            return;
        }
        let sample = order.iter().step_by(order.len() / RUN).map(|&(_, at)| point(at));
        let (column, half) = (widest(sample), order.len().next_power_of_two() / 2);
        order.iter_mut().for_each(|(value, at)| *value = point(*at)[column]);
        order.select_nth_unstable_by(half, |a, b| a.0.partial_cmp(&b.0).expect("they are finite"));
        split(&mut order[..half], point);
        split(&mut order[half..], point);
    }
    let mut order: Vec<_> =
        (0..(coordinates.len() / stride) as u32).map(|at| (T::ZERO, at)).collect();
    split(&mut order, |at| &coordinates[at as usize * stride..][..stride]);
    order.into_iter().map(|(_, at)| at).collect()
}

/// Points in the order of their block, each with a squared radius.
#[derive(Clone, Copy)]
pub struct Balls<'a, T> {
    pub coordinates: &'a [T],
    pub stride: usize,
    /// Empty if they are all zero.
    pub radii: &'a [f64],
}

impl<'a, T: Real> Balls<'a, T> {
    fn ball(&self, point: usize) -> (Corners<'a, T>, f64) {
        let centre = &self.coordinates[point * self.stride..][..self.stride];
        ([centre; 2], self.radii.get(point).copied().unwrap_or(0.0))
    }

    /// Adds the box of some points' centres to others, and returns their largest radius.
    fn enclose(&self, points: Range<usize>, bounds: &mut Vec<T>) -> f64 {
        enclose(points.clone().map(|point| self.ball(point).0[0]), bounds);
        self.radii.get(points).unwrap_or_default().iter().copied().fold(0.0, Real::larger)
    }

    /// Shows `visit` each run of points, with its box and its largest radius.
    fn runs(&self, mut visit: impl FnMut(Range<usize>, Corners<T>, f64)) {
        let (count, mut bounds) = (self.coordinates.len() / self.stride, Vec::new());
        for run in (0..count).step_by(RUN).map(|first| first..count.min(first + RUN)) {
            bounds.clear();
            let radius = self.enclose(run.clone(), &mut bounds);
            visit(run, corners(&bounds), radius);
        }
    }

    /// Those that may reach into a box, ascending.
    pub fn reaching(&self, measure: DistanceBounds, target: Corners<T>) -> Vec<usize> {
        let reaches = |(bounds, radius): (Corners<T>, f64)| measure.gap(bounds, target) <= radius;
        let mut found = Vec::new();
        self.runs(|run, bounds, radius| {
            if reaches((bounds, radius)) {
                found.extend(run.filter(|&point| reaches(self.ball(point))));
            }
        });
        found
    }
}

/// A bounding volume hierarchy of some balls.
pub struct Bvh<'a, T> {
    measure: DistanceBounds,
    balls: Balls<'a, T>,
    /// Each comes before its children.
    nodes: Vec<Node>,
    bounds: Vec<T>,
}

struct Node {
    balls: Range<usize>,
    radius: f64,
    /// The first node that is not under this one.
    next: usize,
}

impl<'a, T: Real> Bvh<'a, T> {
    /// `positions` are those that the balls have in their block.
    pub fn new(measure: DistanceBounds, balls: Balls<'a, T>, positions: &[u32]) -> Self {
        let mut bvh = Self { measure, balls, nodes: Vec::new(), bounds: Vec::new() };
        if !positions.is_empty() {
            bvh.grow(0..positions.len(), positions);
        }
        bvh
    }

    fn grow(&mut self, balls: Range<usize>, positions: &[u32]) {
        let (node, own) = (self.nodes.len(), &positions[balls.clone()]);
        let radius = self.balls.enclose(balls.clone(), &mut self.bounds);
        self.nodes.push(Node { balls: balls.clone(), radius, next: 0 });
        if own.len() > RUN / 2 {
            let bit = 1 << (own[0] ^ own[own.len() - 1]).ilog2();
            let middle = balls.start + own.partition_point(|position| position & bit == 0);
            self.grow(balls.start..middle, positions);
            self.grow(middle..balls.end, positions);
        }
        self.nodes[node].next = self.nodes.len();
    }

    /// Whether two boxes may be within the radius of either.
    #[inline]
    fn overlap(&self, a: (Corners<T>, f64), b: (Corners<T>, f64)) -> bool {
        self.measure.gap(a.0, b.0) <= a.1.larger(b.1)
    }

    /// Lists the balls that overlap a box, or fails at over `most` of them or [`MOST_TESTS`].
    fn list(&self, target: (Corners<T>, f64), most: usize, near: &mut Vec<usize>) -> bool {
        let (mut at, mut tests, size) = (0, 0, 2 * self.balls.stride);
        near.clear();
        while let Some(node) = self.nodes.get(at) {
            let hit =
                self.overlap((corners(&self.bounds[at * size..][..size]), node.radius), target);
            if hit && node.next == at + 1 {
                near.extend(
                    node.balls.clone().filter(|&at| self.overlap(self.balls.ball(at), target)),
                );
                tests += node.balls.len();
            }
            (at, tests) = (if hit { at + 1 } else { node.next }, tests + 1);
            if near.len() > most || tests > MOST_TESTS {
                return false;
            }
        }
        true
    }

    /// Those of some other balls that may overlap one of these, ascending. A run that overlaps
    /// more than `most` of these is taken whole.
    pub fn overlapping(&self, others: Balls<T>, most: usize) -> Vec<usize> {
        let (mut found, mut near) = (Vec::new(), Vec::new());
        others.runs(|run, bounds, radius| match self.list((bounds, radius), most, &mut near) {
            true if near.is_empty() => {}
            true => found.extend(run.filter(|&point| {
                near.iter().any(|&ball| self.overlap(self.balls.ball(ball), others.ball(point)))
            })),
            false => found.extend(run),
        });
        found
    }
}
