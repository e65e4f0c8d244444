//! A balanced k-d tree with no pointers.

use std::ops::Range;

use spanwood_core::parallel::*;
use spanwood_core::{CHAIN, LEAF, Real, UniquePoints};

use super::split::{self, bounds};
use crate::GRAIN;

/// A tree over reordered points, numbered as [`LEAF`] describes, with a tight box for each node.
pub struct KdTree<T> {
    /// The number of leaves.
    pub leaves: usize,
    /// For each node, its least coordinates and then its greatest.
    pub boxes: Vec<T>,
    points: usize,
}

impl<T: Real> KdTree<T> {
    /// Reorders the points, which have at most [`CHAIN`] columns, and builds their tree.
    pub fn new(points: &mut UniquePoints<T>) -> Self {
        macro_rules! by_columns {
            ($($columns:literal)*) => {
                match points.stride {
                    $($columns => Self::build::<$columns>(points),)*
                    _ => unreachable!("a tree has at most {CHAIN} columns"),
                }
            };
        }
        by_columns!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
    }

    fn build<const D: usize>(points: &mut UniquePoints<T>) -> Self {
        let count = points.len();
        let rows = points.coordinates.as_chunks_mut::<D>().0;
        let order = split::arrange(rows);
        for values in [&mut points.weights, &mut points.rows] {
            let moved = order.par_iter().with_min_len(GRAIN);
            *values = moved.map(|&point| values[point as usize]).collect();
        }

        let mut tree = Self { leaves: count.div_ceil(LEAF), boxes: Vec::new(), points: count };
        let boxes = tree.summarise(
            |leaf| bounds(rows[leaf].iter()),
            |left, right| bounds(left.iter().chain(&right)),
        );
        tree.boxes = boxes.into_flattened().into_flattened();
        tree
    }

    /// The points of a leaf node. The deepest leaves, which have the last numbers, come first.
    #[inline(always)]
    pub fn points(&self, node: usize) -> Range<usize> {
        let deepest = self.leaves.next_power_of_two();
        let leaf = node + if node < deepest { self.leaves } else { 0 } - deepest;
        leaf * LEAF..self.points.min((leaf + 1) * LEAF)
    }

    /// A value for each node: `leaf` of a leaf's points, and `join` of an inner node's children.
    pub fn summarise<V: Copy + Send + Sync>(
        &self,
        leaf: impl Fn(Range<usize>) -> V + Sync,
        join: impl Fn(V, V) -> V + Sync,
    ) -> Vec<V> {
        let mut nodes = vec![leaf(0..1); 2 * self.leaves];
        (nodes[self.leaves..].par_iter_mut().enumerate())
            .with_min_len(GRAIN / LEAF)
            .for_each(|(at, value)| *value = leaf(self.points(self.leaves + at)));
        for node in (1..self.leaves).rev() {
            nodes[node] = join(nodes[2 * node], nodes[2 * node + 1]);
        }
        nodes
    }
}
