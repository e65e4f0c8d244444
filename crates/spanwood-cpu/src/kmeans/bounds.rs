//! What the rows remember between passes.
//!
//! Each keeps a bound above its distance to its own centre, and one below its distance to the others
//! of each group, as in Yinyang k-means (Ding et al., ICML 2015).

use rayon::prelude::*;
use spanwood_core::{NONE, Real, ScaledRows};

use super::ruler::{minus, plus};
use crate::neighbours::brute::Floats;
use crate::simd::{Isa, Vector, set_bits};

/// The bytes of a block's rows. They are read for each group, so they should stay in cache.
const CACHED: usize = 1 << 18;
/// The fewest rows in a block, and the most. Too few leave lanes empty.
const ROWS: [usize; 2] = [256, 2048];
/// The rows that one mask covers.
const RUN: usize = 32;

#[derive(Default)]
pub struct Bounds {
    /// Each row's centre, or [`NONE`] before the first pass.
    pub labels: Vec<u32>,
    /// For each block of rows, its upper bounds, and then its lower ones for each group.
    values: Vec<f32>,
    /// The rows in a block, which fill whole runs.
    size: usize,
    groups: usize,
}

impl Bounds {
    pub fn new<T: Real>(table: &ScaledRows<T>, groups: usize) -> Self {
        let (rows, bytes) = (table.rows(), table.stride * size_of::<T>());
        let size = (CACHED / bytes).min(rows / (4 * rayon::current_num_threads()));
        let size = size.clamp(ROWS[0], ROWS[1]).next_multiple_of(RUN);
        let values = spanwood_core::table(rows.next_multiple_of(size) * (1 + groups), |_| 0.0);
        Self { labels: spanwood_core::table(rows, |_| NONE), values, size, groups }
    }

    /// Gives a row a centre that may not be its nearest.
    pub fn relabel(&mut self, row: usize, label: u32) {
        self.labels[row] = label;
        let upper = row / self.size * self.size * (1 + self.groups) + row % self.size;
        self.values[upper] = f32::INFINITY;
        (1..=self.groups).for_each(|group| self.values[upper + group * self.size] = 0.0);
    }

    pub fn blocks(&mut self) -> impl ParallelIterator<Item = Block<'_>> {
        let (size, values) = (self.size, self.values.par_chunks_mut(self.size * (1 + self.groups)));
        self.labels.par_chunks_mut(size).zip(values).enumerate().map(
            move |(at, (labels, values))| {
                let (upper, lower) = values.split_at_mut(size);
                Block { first: at * size, labels, upper, lower }
            },
        )
    }
}

/// The bounds of consecutive rows, which are known here by their places.
pub struct Block<'a> {
    pub first: usize,
    pub labels: &'a mut [u32],
    pub upper: &'a mut [f32],
    lower: &'a mut [f32],
}

impl Block<'_> {
    #[inline(always)]
    pub fn lower(&mut self, group: usize, place: usize) -> &mut f32 {
        &mut self.lower[group * self.upper.len() + place]
    }

    /// Allows for how far each centre has moved, and the farthest of each group. Lists the rows
    /// that then doubt any group.
    #[inline(always)]
    pub fn loosen<S: Isa>(
        &mut self,
        isa: S,
        drifts: &[f32],
        farthest: &[f32],
        list: &mut Vec<u32>,
    ) {
        for (upper, &label) in self.upper.iter_mut().zip(&*self.labels) {
            *upper = drifts.get(label as usize).map_or(f32::INFINITY, |&drift| plus(*upper, drift));
        }
        let mut least = vec![f32::INFINITY; self.upper.len()];
        for (lower, &drift) in self.lower.chunks_mut(self.upper.len()).zip(farthest) {
            for (lower, least) in lower.iter_mut().zip(&mut least) {
                *lower = minus(*lower, drift);
                *least = lower.smaller(*least);
            }
        }
        self.list(isa, &least, list);
    }

    /// Lists the rows for which a group may hold another centre as near as their own.
    #[inline(always)]
    pub fn doubters<S: Isa>(&self, isa: S, group: usize, list: &mut Vec<u32>) {
        self.list(isa, &self.lower[group * self.upper.len()..], list);
    }

    /// Raises a row's bound on a group by the gap between that and its own centre, if it is known.
    #[inline(always)]
    pub fn still_doubts(&mut self, group: usize, place: usize, gaps: &[f32]) -> bool {
        let Some(&gap) = gaps.get(self.labels[place] as usize) else { return true };
        let (upper, lower) = (self.upper[place], self.lower(group, place));
        *lower = minus(gap, upper).larger(*lower);
        *lower <= upper
    }

    #[inline(always)]
    fn list<S: Isa>(&self, isa: S, lower: &[f32], list: &mut Vec<u32>) {
        list.clear();
        let runs = lower.as_chunks::<RUN>().0.iter().zip(self.upper.as_chunks::<RUN>().0);
        for ((lower, upper), first) in runs.zip((0..self.labels.len()).step_by(RUN)) {
            let mut doubts = 0;
            for at in (0..RUN).step_by(Floats::<S>::LANES) {
                let upper = Floats::<S>::load(isa, &upper[at..]);
                doubts |= Floats::<S>::load(isa, &lower[at..]).at_most(upper) << at;
            }
            list.extend(set_bits(doubts).map(|at| (first + at) as u32));
        }
        list.truncate(list.partition_point(|&place| (place as usize) < self.labels.len()));
    }
}
