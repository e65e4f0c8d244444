//! The walk of a packet of queries, one in each lane, through the tree.
//!
//! A step goes down three levels, as in a BVH of width 8. That measures about as many boxes as
//! single levels would, but the processor can work on eight at once and has fewer branches to guess.

use std::hint::select_unpredictable;

use spanwood_core::{CHAIN, LEAF, Norm};

use super::KdTreeSearch;
use crate::distance::{GROUP, extend, short_distances, with_norm};
use crate::simd::{Isa, Lanes, Scalar, Vector, gather, set_bits};

/// The most levels in a step, and the nodes that it then reaches.
const LEVELS: u32 = 3;
const WIDTH: usize = 1 << LEVELS;
/// The most steps to a leaf. 2³¹ points make 27 levels, and the first and last steps may be short.
const STEPS: usize = 11;

/// What a walk is looking for.
pub trait Visitor<V> {
    /// The lanes that may gain from a node whose box is `gap` away, squared.
    fn wants(&mut self, node: usize, gap: V) -> u32;

    /// The lanes that may gain from a point that is `distance` away, squared. It is asked of all
    /// a leaf's points before any is visited, and should not branch.
    fn wants_point(&mut self, point: usize, distance: V) -> u32;

    /// Takes a point that was wanted, and each lane's squared distance to it.
    fn visit(&mut self, point: usize, distance: V);
}

/// Shows `visitor` every point that some lane wants, roughly nearest first.
#[inline(always)]
pub fn walk<T: Scalar, S: Isa>(
    isa: S,
    tree: KdTreeSearch<T>,
    queries: &[u32],
    visitor: &mut impl Visitor<Lanes<T, S>>,
) {
    let (points, norm) = (tree.points, tree.norm);
    let zero = Lanes::<T, S>::splat(isa, T::ZERO);
    let mut packet = [zero; CHAIN];
    let packet = &mut packet[..points.stride];
    for (column, values) in packet.iter_mut().enumerate() {
        *values = gather(isa, queries, |query| tree.queries().point(query)[column]);
    }

    let leaves = tree.nodes.leaves;
    // The first step makes the others end at the deepest leaves.
    let mut levels = (leaves.next_power_of_two().ilog2() + LEVELS - 1) % LEVELS + 1;
    // For each step down: the gaps of the nodes that it reached, the nearest of those, and a bit
    // `i` if the node `nearest ^ i` is waiting. In that order, closer relatives come first.
    let (mut gaps, mut nearest, mut waiting) = ([[zero; WIDTH]; STEPS], [0; STEPS], [0u32; STEPS]);
    let mut distances = [zero; LEAF];
    let (mut node, mut lanes, mut steps) = (1, 1u32, 0);
    loop {
        if node < leaves {
            while (node + 1) << levels > 2 * leaves {
                levels -= 1;
            }
            let first = node << levels;
            let reached = &mut gaps[steps][first % WIDTH..][..1 << levels];
            let boxes = &tree.nodes.boxes[2 * first * packet.len()..];
            box_gaps(isa, norm, packet, boxes, reached);

            // Any lane that wants this node can choose the order.
            let lane = lanes.trailing_zeros() as usize % Lanes::<T, S>::LANES;
            let (mut least, mut best) = (T::FAR, 0);
            for (at, gap) in reached.iter().map(|gap| gap.lanes()[lane]).enumerate() {
                (best, least) = (select_unpredictable(gap < least, at, best), least.smaller(gap));
            }
            let mut wanted = 0;
            for at in 0..reached.len() {
                let lanes = visitor.wants(first + (best ^ at), reached[best ^ at]);
                wanted |= u32::from(lanes != 0) << at;
            }
            (nearest[steps], waiting[steps]) = (first + best, wanted);
            (steps, levels) = (steps + 1, LEVELS);
        } else {
            let (leaf, mut wanted) = (tree.nodes.points(node), 0);
            for (group, distances) in distances.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
                let range = [leaf.start + group * GROUP, leaf.end];
                *distances = short_distances(isa, norm, packet, &points.coordinates, range);
            }
            for (at, &distance) in distances[..leaf.len()].iter().enumerate() {
                wanted |= u32::from(visitor.wants_point(leaf.start + at, distance) != 0) << at;
            }
            for at in set_bits(wanted) {
                visitor.visit(leaf.start + at, distances[at]);
            }
        }
        loop {
            let Some(last) = steps.checked_sub(1) else { return };
            if waiting[last] == 0 {
                steps = last;
                continue;
            }
            node = nearest[last] ^ waiting[last].trailing_zeros() as usize;
            waiting[last] &= waiting[last] - 1;
            lanes = visitor.wants(node, gaps[last][node % WIDTH]);
            if lanes != 0 {
                break;
            }
        }
    }
}

/// Each lane's squared distance to each of the first `boxes`, of which there is an even number.
///
/// It is the one distance to the box's nearest point. Rounding never reverses an order, so it is
/// at most the computed distance to anything inside, with no allowance for error.
#[inline(always)]
fn box_gaps<T: Scalar, S: Isa>(
    isa: S,
    norm: Norm,
    packet: &[Lanes<T, S>],
    mut boxes: &[T],
    gaps: &mut [Lanes<T, S>],
) {
    let columns = packet.len();
    with_norm!(norm => for pair in gaps.as_chunks_mut::<2>().0 {
        let mut corners = [&[][..]; 4];
        for corner in &mut corners {
            (*corner, boxes) = boxes.split_at(columns);
        }
        let mut sums = [Lanes::<T, S>::splat(isa, T::ZERO); 2];
        for column in 0..columns {
            let values = packet[column];
            for (sum, [low, high]) in sums.iter_mut().zip(corners.as_chunks::<2>().0) {
                let inside = values.max(Lanes::<T, S>::splat(isa, low[column]));
                let step = values - inside.min(Lanes::<T, S>::splat(isa, high[column]));
                *sum = extend(norm, *sum, step);
            }
        }
        *pair = sums;
    });
}
