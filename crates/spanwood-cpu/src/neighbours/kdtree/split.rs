//! Ordering points so that those below each node lie close together.

use spanwood_core::parallel::*;
use spanwood_core::{LEAF, Real, stop};

use crate::GRAIN;

/// Points looked at to choose the column that a node is split in.
const SAMPLE: usize = 128;

/// Puts the rows in the order of the leaves, and returns where each came from.
pub fn arrange<T: Real, const D: usize>(rows: &mut [[T; D]]) -> Vec<u32> {
    let count = rows.len();
    let mut order: Vec<u32> = (0..count as u32).collect();
    let root = Place { leaves: count.div_ceil(LEAF), offset: 0 };
    split(root, rows, &mut order, &mut bytemuck::zeroed_vec(count), &mut vec![0; count]);
    order
}

/// The least and the greatest value of each column.
pub fn bounds<'a, T: Real, const D: usize>(rows: impl Iterator<Item = &'a [T; D]>) -> [[T; D]; 2] {
    let empty = [[T::FAR; D], [T::ZERO - T::FAR; D]];
    rows.fold(empty, |[low, high], row| {
        [
            std::array::from_fn(|c| low[c].smaller(row[c])),
            std::array::from_fn(|c| high[c].larger(row[c])),
        ]
    })
}

/// The column of the largest mean absolute deviation. The range would follow a few stray points,
/// and leave the many others in long, thin boxes. But the widest column goes first if it has only two
/// values, as a category's flag has, since that cut leaves a gap as wide.
fn most_spread<T: Real, const D: usize>(rows: &[[T; D]]) -> usize {
    let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLE));
    let largest = |of: [T; D]| (1..D).fold(0, |a, b| if of[b] > of[a] { b } else { a });
    let [low, high] = bounds(sample.clone());
    let widest = largest(std::array::from_fn(|c| high[c] - low[c]));
    if sample.clone().all(|row| row[widest] == low[widest] || row[widest] == high[widest]) {
        return widest;
    }
    let share = T::from_f64(1.0 / sample.len() as f64);
    let (mut means, mut deviations) = ([T::ZERO; D], [T::ZERO; D]);
    for row in sample.clone() {
        means = std::array::from_fn(|c| means[c] + row[c] * share);
    }
    for row in sample {
        let deviation = |c: usize| (row[c] - means[c]).larger(means[c] - row[c]);
        deviations = std::array::from_fn(|c| deviations[c] + deviation(c));
    }
    largest(deviations)
}

/// A stretch of the points, by its place below a node that holds it.
#[derive(Clone, Copy)]
struct Place {
    /// The node's leaves.
    leaves: usize,
    /// The node's points before the stretch.
    offset: usize,
}

impl Place {
    /// Goes down to the highest node whose children part within the stretch's `count` points.
    /// Returns the points before that point, or `None` if they are all in one leaf.
    fn descend(&mut self, count: usize) -> Option<usize> {
        while self.leaves > 1 {
            let full = 1 << self.leaves.ilog2();
            let left = full.min(self.leaves - full / 2);
            match (left * LEAF).checked_sub(self.offset) {
                Some(cut) if cut >= count => self.leaves = left,
                Some(cut) if cut > 0 => return Some(cut),
                _ => (self.leaves, self.offset) = (self.leaves - left, self.offset - left * LEAF),
            }
        }
        None
    }
}

/// Where to part words that have been selected at `cut`.
///
/// Parting a long run of equal values, as in a column of flags, would leave two boxes that overlap
/// in every other column. The cut moves to an end of the run instead. The few nodes that then
/// straddle it are loose, and all the others are tight.
fn clear_of_ties(words: &mut [u64], cut: usize) -> usize {
    let value = words[cut] >> 32;
    let tied = |words: &[u64]| words.iter().filter(|&&word| word >> 32 == value).count();
    let (start, end) = (cut - tied(&words[..cut]), cut + tied(&words[cut..]));
    let ends = [start, end].into_iter().filter(|&at| at > 0 && at < words.len());
    match ends.min_by_key(|at| at.abs_diff(cut)) {
        Some(moved) if end - start > (words.len() / 4).max(4 * LEAF) => {
            words.select_nth_unstable(moved);
            moved
        }
        _ => cut,
    }
}

/// Puts the rows, and `order` with them, in the order of the leaves.
fn split<T: Real, const D: usize>(
    mut place: Place,
    rows: &mut [[T; D]],
    order: &mut [u32],
    spare: &mut [[T; D]],
    words: &mut [u64],
) {
    let count = rows.len();
    let Some(cut) = place.descend(count) else { return };

    let column = most_spread(rows);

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
    let cut = clear_of_ties(words, cut);
    in_pieces(words, rows, |_, words, rows| {
        for (word, row) in words.iter_mut().zip(rows) {
            let from = *word as u32 as usize;
            (*row, *word) = (spare[from], order[from].into());
        }
    });
    (order.iter_mut().zip(&*words)).for_each(|(point, &word)| *point = word as u32);

    let (rows, order) = (rows.split_at_mut(cut), order.split_at_mut(cut));
    let (spare, words) = (spare.split_at_mut(cut), words.split_at_mut(cut));
    let mut left = || split(place, rows.0, order.0, spare.0, words.0);
    let mut right =
        || split(Place { offset: place.offset + cut, ..place }, rows.1, order.1, spare.1, words.1);
    if count > GRAIN {
        stop::check();
        join(left, right);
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
