//! A balanced spatial tree with no pointers.

use std::ops::Range;

use rayon::prelude::*;

use crate::{CHAIN, Real, Sites};

/// The sites in every leaf but the last.
pub const LEAF: usize = 16;

/// The fewest sites worth handing to another thread.
const GRAIN: usize = 4096;
/// Sites looked at to find a node's widest column.
const SAMPLE: usize = 128;

/// A complete binary tree over reordered sites, with a tight box for each node.
///
/// The root is node 1 and the children of node `i` are `2i` and `2i + 1`, so nodes `leaves` to
/// `2 * leaves - 1` are the leaves. Splitting by count keeps it balanced whatever the outliers.
pub struct KdTree<T> {
    /// The number of leaves.
    pub leaves: usize,
    /// For each node, its least coordinates and then its greatest.
    pub boxes: Vec<T>,
    sites: usize,
}

impl<T: Real> KdTree<T> {
    /// Reorders the sites, which have at most [`CHAIN`] columns, and builds their tree.
    pub fn new(sites: &mut Sites<T>) -> Self {
        macro_rules! by_columns {
            ($($columns:literal)*) => {
                match sites.stride {
                    $($columns => Self::build::<$columns>(sites),)*
                    _ => unreachable!("a tree has at most {CHAIN} columns"),
                }
            };
        }
        by_columns!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
    }

    fn build<const D: usize>(sites: &mut Sites<T>) -> Self {
        let count = sites.len();
        let rows = sites.coordinates.as_chunks_mut::<D>().0;
        let mut order: Vec<u32> = (0..count as u32).collect();
        let mut spare = bytemuck::zeroed_vec(count);
        split(rows, &mut order, &mut spare, &mut vec![0; count]);
        drop(spare);
        for values in [&mut sites.weights, &mut sites.rows] {
            let moved = order.par_iter().with_min_len(GRAIN);
            *values = moved.map(|&site| values[site as usize]).collect();
        }

        let mut tree = Self { leaves: count.div_ceil(LEAF), boxes: Vec::new(), sites: count };
        let boxes = tree.summarise(
            |leaf| bounds(rows[leaf].iter()),
            |left, right| bounds(left.iter().chain(&right)),
        );
        tree.boxes = boxes.into_flattened().into_flattened();
        tree
    }

    /// The sites of a leaf node. The deepest leaves, which have the last numbers, come first.
    #[inline(always)]
    pub fn sites(&self, node: usize) -> Range<usize> {
        let deepest = self.leaves.next_power_of_two();
        let leaf = node + if node < deepest { self.leaves } else { 0 } - deepest;
        leaf * LEAF..self.sites.min((leaf + 1) * LEAF)
    }

    /// The inner nodes, one level at a time from the deepest.
    pub fn levels(&self) -> impl Iterator<Item = Range<usize>> + use<T> {
        let leaves = self.leaves;
        let depth = leaves.next_power_of_two().ilog2();
        (0..depth).rev().map(move |d| 1 << d..leaves.min(2 << d))
    }

    /// A value for each node: `leaf` of a leaf's sites, and `join` of an inner node's children.
    pub fn summarise<V: Copy + Send + Sync>(
        &self,
        leaf: impl Fn(Range<usize>) -> V + Sync,
        join: impl Fn(V, V) -> V + Sync,
    ) -> Vec<V> {
        let mut nodes = vec![leaf(0..1); 2 * self.leaves];
        (nodes[self.leaves..].par_iter_mut().enumerate())
            .with_min_len(GRAIN / LEAF)
            .for_each(|(at, value)| *value = leaf(self.sites(self.leaves + at)));
        for node in (1..self.leaves).rev() {
            nodes[node] = join(nodes[2 * node], nodes[2 * node + 1]);
        }
        nodes
    }
}

fn bounds<'a, T: Real, const D: usize>(rows: impl Iterator<Item = &'a [T; D]>) -> [[T; D]; 2] {
    let empty = [[T::FAR; D], [T::ZERO - T::FAR; D]];
    rows.fold(empty, |[low, high], row| {
        [
            std::array::from_fn(|c| low[c].smaller(row[c])),
            std::array::from_fn(|c| high[c].larger(row[c])),
        ]
    })
}

/// Puts the rows, and `order` with them, in the order of the leaves below their node.
fn split<T: Real, const D: usize>(
    rows: &mut [[T; D]],
    order: &mut [u32],
    spare: &mut [[T; D]],
    words: &mut [u64],
) {
    let count = rows.len();
    if count <= LEAF {
        return;
    }
    let leaves = count.div_ceil(LEAF);
    let full = 1 << leaves.ilog2();
    let cut = LEAF * full.min(leaves - full / 2);

    let [low, high] = bounds(rows.iter().step_by(count.div_ceil(SAMPLE)));
    let wider = |a: usize, b: usize| {
        if high[b] - low[b] > high[a] - low[a] { b } else { a }
    };
    let column = (1..D).fold(0, wider);

    // Any split is correct, since boxes are measured afterwards, so 32 bits of the coordinate
    // will do. Taking it relative to one of the rows spends those bits on what differs.
    let origin = rows[count / 2][column];
    let rank = |at: usize, row: &[T; D]| {
        let bits = (row[column] - origin).to_f64().to_bits();
        (bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)) >> 32 << 32 | at as u64
    };
    in_pieces(words, spare, |start, words, spare| {
        spare.copy_from_slice(&rows[start..][..words.len()]);
        for (at, (word, row)) in words.iter_mut().zip(spare).enumerate() {
            *word = rank(start + at, row);
        }
    });
    words.select_nth_unstable(cut);
    in_pieces(words, rows, |_, words, rows| {
        for (word, row) in words.iter_mut().zip(rows) {
            let from = *word as u32 as usize;
            (*row, *word) = (spare[from], order[from].into());
        }
    });
    (order.iter_mut().zip(&*words)).for_each(|(site, &word)| *site = word as u32);

    let (rows, order) = (rows.split_at_mut(cut), order.split_at_mut(cut));
    let (spare, words) = (spare.split_at_mut(cut), words.split_at_mut(cut));
    let mut left = || split(rows.0, order.0, spare.0, words.0);
    let mut right = || split(rows.1, order.1, spare.1, words.1);
    if count > GRAIN {
        rayon::join(left, right);
    } else {
        left();
        right();
    }
}

/// Runs `work` on matching pieces of two slices, with each piece's start; on threads if they are
/// long, since the top of the tree has too few nodes to keep the threads busy.
#[inline]
fn in_pieces<A: Send, B: Send>(
    a: &mut [A],
    b: &mut [B],
    work: impl Fn(usize, &mut [A], &mut [B]) + Sync,
) {
    const PIECE: usize = 8 * GRAIN;
    if a.len() <= PIECE {
        return work(0, a, b);
    }
    let pieces = a.par_chunks_mut(PIECE).zip(b.par_chunks_mut(PIECE));
    (pieces.enumerate()).for_each(|(piece, (a, b))| work(piece * PIECE, a, b));
}
