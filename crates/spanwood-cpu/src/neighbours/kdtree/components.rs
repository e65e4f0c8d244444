//! The components of some points that are linked within a radius, by a dual-tree walk.
//!
//! Each node's halves are linked within themselves, and then to each other. A pair of nodes is
//! skipped if their boxes are too far apart, or if all their points are already in one component.
//! So a radius that holds everything costs no more than a small one.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use spanwood_core::parallel::join;
use spanwood_core::{CHAIN, Counter, DisjointSets, LEAF, NONE, Norm, Result, Span, stop};

use super::KdTreeSearch;
use crate::distance::{GROUP, short_distances};
use crate::simd::{Isa, Kernel, Lanes, Scalar, Vector, gather, set_bits};

/// A node whose points are not known to be in one component.
const MIXED: u32 = NONE - 1;
/// Nodes of about this many leaves are left to one thread.
const GRAIN: usize = 256;
/// The gap between two boxes is not rounded as a distance is, so it may be this much too large.
const SLACK: f64 = 1.0 + 1e-5;

/// The sets of the points, of which only those that `are_linked` join any other.
pub fn components<T: Scalar>(
    tree: KdTreeSearch<T>,
    are_linked: &[bool],
    radius: T,
    span: Span,
) -> Result<DisjointSets> {
    let of_leaf =
        |points: Range<usize>| if are_linked[points].contains(&true) { MIXED } else { NONE };
    let members = tree.nodes.summarise(of_leaf, u32::min);
    let members = members.into_iter().map(AtomicU32::new).collect();
    let walk =
        DualWalk { tree, are_linked, radius, members, sets: DisjointSets::new(are_linked.len()) };
    walk.link_within(1, &span.counter(tree.nodes.leaves))?;
    Ok(walk.sets)
}

struct DualWalk<'a, T> {
    tree: KdTreeSearch<'a, T>,
    are_linked: &'a [bool],
    radius: T,
    /// For each node, a member of the one component of its linked points, [`MIXED`], or [`NONE`]
    /// if it has none.
    members: Vec<AtomicU32>,
    sets: DisjointSets,
}

impl<T: Scalar> DualWalk<'_, T> {
    fn is_leaf(&self, node: usize) -> bool {
        node >= self.tree.nodes.leaves
    }

    fn is_large(&self, node: usize) -> bool {
        node * GRAIN < self.tree.nodes.leaves
    }

    /// Links a node's points, and returns how many of its leaves it has not counted.
    fn link_within(&self, node: usize, counter: &Counter) -> Result<usize> {
        if self.is_leaf(node) {
            self.link(node, node);
            return Ok(1);
        }
        let half = |child: usize| self.link_within(2 * node + child, counter);
        let (left, right) = match self.is_large(node) {
            true => join(|| half(0), || half(1)),
            false => (half(0), half(1)),
        };
        let leaves = left? + right?;
        self.link(2 * node, 2 * node + 1);
        self.update(node);
        if self.is_large(node) { counter.advance(leaves).map(|()| 0) } else { Ok(leaves) }
    }

    /// Links the points of one node to those of another.
    fn link(&self, a: usize, b: usize) {
        let is_settled = match [a, b].map(|node| self.members[node].load(Relaxed)) {
            [NONE, _] | [_, NONE] => true,
            [MIXED, _] | [_, MIXED] => false,
            [ours, theirs] => self.sets.find(ours) == self.sets.find(theirs),
        };
        if is_settled || self.gap(a, b) > self.radius.to_f64() * SLACK {
            return;
        }
        // The node with the lower number has no fewer points.
        let (larger, other) = (a.min(b), a.max(b));
        if self.is_leaf(larger) {
            self.tree.instructions.run(LeafPair(self, a, b));
            self.update(other);
        } else if self.is_large(larger) {
            stop::check();
            join(|| self.link(2 * larger, other), || self.link(2 * larger + 1, other));
        } else {
            self.link(2 * larger, other);
            self.link(2 * larger + 1, other);
        }
        self.update(larger);
    }

    /// The squared distance between two nodes' boxes.
    fn gap(&self, a: usize, b: usize) -> f64 {
        let columns = self.tree.points.stride;
        let [(low, high), (other_low, other_high)] = [a, b].map(|node| {
            self.tree.nodes.boxes[2 * node * columns..][..2 * columns].split_at(columns)
        });
        let steps = (0..columns).map(|at| {
            (low[at] - other_high[at]).larger(other_low[at] - high[at]).larger(T::ZERO).to_f64()
        });
        match self.tree.norm {
            Norm::SquaredL2 => steps.map(|step| step * step).sum(),
            Norm::L1 => steps.sum(),
            Norm::LInf => steps.fold(0.0, f64::max),
        }
    }

    /// Notes whether a node's linked points have come to be in one component.
    fn update(&self, node: usize) {
        if self.members[node].load(Relaxed) != MIXED {
            return;
        }
        let root = |member: u32| if member == MIXED { MIXED } else { self.sets.find(member) };
        let only = |members: &mut dyn Iterator<Item = u32>| {
            let first = members.next().map(root)?;
            (first != MIXED && members.map(root).all(|other| other == first)).then_some(first)
        };
        let member = if self.is_leaf(node) {
            let points = self.tree.nodes.points(node).filter(|&point| self.are_linked[point]);
            only(&mut points.map(|point| point as u32))
        } else {
            let halves = self.members[2 * node..][..2].iter().map(|half| half.load(Relaxed));
            only(&mut halves.filter(|&member| member != NONE))
        };
        member.into_iter().for_each(|member| self.members[node].store(member, Relaxed));
    }
}

/// Links the points of two leaves, each of which has some.
struct LeafPair<'a, T>(&'a DualWalk<'a, T>, usize, usize);

impl<T: Scalar> Kernel for LeafPair<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self(DualWalk { tree, are_linked, radius, sets, .. }, a, b) = self;
        let (mut own, mut count) = ([0; LEAF], 0);
        for point in tree.nodes.points(a) {
            own[count] = point as u32;
            count += usize::from(are_linked[point]);
        }
        let (others, radius) = (tree.nodes.points(b), Lanes::<T, S>::splat(isa, *radius));
        let id = |member: u32| Lanes::<T, S>::splat(isa, T::from_id(member));
        for queries in own[..count].chunks(Lanes::<T, S>::LANES) {
            let mut packet = [radius; CHAIN];
            let packet = &mut packet[..tree.points.stride];
            for (column, values) in packet.iter_mut().enumerate() {
                *values = gather(isa, queries, |query| tree.points.point(query)[column]);
            }
            // A member of each lane's set.
            let mut members = gather(isa, queries, |query| T::from_id(query as u32));
            for first in others.clone().step_by(GROUP) {
                let sums = short_distances(
                    isa,
                    tree.norm,
                    packet,
                    &tree.points.coordinates,
                    [first, others.end],
                );
                for (point, sum) in (first..others.end).zip(sums) {
                    let near = sum.at_most(radius);
                    if near == 0 || !are_linked[point] {
                        continue;
                    }
                    let mut joined = sets.find(point as u32);
                    while let Some(lane) = set_bits(near & !members.same(id(joined))).next() {
                        let before = [members.lanes()[lane].to_id(), joined];
                        joined = sets.unite_shared(before[0], joined);
                        for member in before {
                            members = members.if_same(id(member), id(joined), members);
                        }
                    }
                }
            }
        }
    }
}
