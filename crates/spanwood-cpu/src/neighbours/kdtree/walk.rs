//! The walk of a packet of queries, one in each lane, through the tree.

use spanwood_core::{CHAIN, Norm};

use super::KdTreeSearch;
use crate::distance::{GROUP, extend, short_distances, with_norm};
use crate::simd::{Isa, Lanes, Scalar, Vector, gather};

/// What a walk is looking for.
pub trait Visitor<V> {
    /// The lanes that may gain from a node whose box is `gap` away, squared.
    fn wants(&mut self, node: usize, gap: V) -> u32;

    /// Takes one point, and each lane's squared distance to it.
    fn visit(&mut self, point: usize, distance: V);
}

/// Shows `visitor` every point of every leaf that some lane wants, roughly nearest first.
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

    // One node waits for each level, and 2³¹ points make 27.
    let (mut waiting, mut gaps, mut depth) = ([0; 32], [zero; 32], 0);
    let mut node = 1;
    loop {
        if node < tree.nodes.leaves {
            let [left, right] = child_gaps(isa, norm, packet, &tree.nodes.boxes, node);
            let wanted = [visitor.wants(2 * node, left), visitor.wants(2 * node + 1, right)];
            if wanted[0] != 0 && wanted[1] != 0 {
                let votes = |nearer: u32| (nearer & (wanted[0] | wanted[1])).count_ones();
                let right_first = votes(right.below(left)) > votes(left.below(right));
                node = 2 * node + usize::from(right_first);
                (waiting[depth], gaps[depth]) = (node ^ 1, if right_first { left } else { right });
                depth += 1;
                continue;
            }
            if wanted != [0, 0] {
                node = 2 * node + usize::from(wanted[0] == 0);
                continue;
            }
        } else {
            let leaf = tree.nodes.points(node);
            for first in leaf.clone().step_by(GROUP) {
                let sums =
                    short_distances(isa, norm, packet, &points.coordinates, [first, leaf.end]);
                for (point, &sum) in (first..leaf.end).zip(&sums) {
                    visitor.visit(point, sum);
                }
            }
        }
        loop {
            if depth == 0 {
                return;
            }
            depth -= 1;
            node = waiting[depth];
            if visitor.wants(node, gaps[depth]) != 0 {
                break;
            }
        }
    }
}

/// Each lane's squared distance to the boxes of a node's children.
///
/// It is the one distance to the box's nearest point. Rounding never reverses an order, so it is
/// at most the computed distance to anything inside, with no allowance for error.
#[inline(always)]
fn child_gaps<T: Scalar, S: Isa>(
    isa: S,
    norm: Norm,
    packet: &[Lanes<T, S>],
    boxes: &[T],
    node: usize,
) -> [Lanes<T, S>; 2] {
    let columns = packet.len();
    let (left, right) = boxes[4 * node * columns..][..4 * columns].split_at(2 * columns);
    let corners = [left.split_at(columns), right.split_at(columns)];
    let mut gaps = [Lanes::<T, S>::splat(isa, T::ZERO); 2];
    with_norm!(norm => for (column, &values) in packet.iter().enumerate() {
        for (gap, (low, high)) in gaps.iter_mut().zip(corners) {
            let inside = values.max(Lanes::<T, S>::splat(isa, low[column]));
            let step = values - inside.min(Lanes::<T, S>::splat(isa, high[column]));
            *gap = extend(norm, *gap, step);
        }
    });
    gaps
}
