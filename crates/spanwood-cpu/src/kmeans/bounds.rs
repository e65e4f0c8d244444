//! The bounds of Yinyang k-means (Ding et al., ICML 2015), which the rows keep between passes.
//!
//! A row has `upper` ≥ d(row, its centre), and for each group `lower` ≤ d(row, any other centre of
//! the group). It is *active* in a group, and must search it, if `lower` ≤ `upper`.

use spanwood_core::parallel::*;
use spanwood_core::{NONE, Real, ScaledRows};

use super::rounding::{add_up, sub_down};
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

    /// Adds its centre's drift to each row's `upper`, and takes each group's largest drift from
    /// `lower`. Lists the rows that are then active in any group.
    #[inline(always)]
    pub fn apply_drifts<S: Isa>(
        &mut self,
        isa: S,
        drifts: &[f32],
        max_drifts: &[f32],
        list: &mut Vec<u32>,
    ) {
        for (upper, &label) in self.upper.iter_mut().zip(&*self.labels) {
            *upper = drifts.get(label as usize).map_or(f32::INFINITY, |&by| add_up(*upper, by));
        }
        let mut least = vec![f32::INFINITY; self.upper.len()];
        for (lower, &drift) in self.lower.chunks_mut(self.upper.len()).zip(max_drifts) {
            for (lower, least) in lower.iter_mut().zip(&mut least) {
                *lower = sub_down(*lower, drift);
                *least = lower.smaller(*least);
            }
        }
        self.list(isa, &least, list);
    }

    /// Lists the rows that are active in a group.
    #[inline(always)]
    pub fn list_active<S: Isa>(&self, isa: S, group: usize, list: &mut Vec<u32>) {
        self.list(isa, &self.lower[group * self.upper.len()..], list);
    }

    /// Elkan's test: raises `lower` to d(own centre, the group) - `upper`, if the first is known.
    #[inline(always)]
    pub fn is_still_active(&mut self, group: usize, place: usize, separations: &[f32]) -> bool {
        let Some(&separation) = separations.get(self.labels[place] as usize) else { return true };
        let (upper, lower) = (self.upper[place], self.lower(group, place));
        *lower = sub_down(separation, upper).larger(*lower);
        *lower <= upper
    }

    #[inline(always)]
    fn list<S: Isa>(&self, isa: S, lower: &[f32], list: &mut Vec<u32>) {
        list.clear();
        let runs = lower.as_chunks::<RUN>().0.iter().zip(self.upper.as_chunks::<RUN>().0);
        for ((lower, upper), first) in runs.zip((0..self.labels.len()).step_by(RUN)) {
            let mut mask = 0;
            for at in (0..RUN).step_by(Floats::<S>::LANES) {
                let upper = Floats::<S>::load(isa, &upper[at..]);
                mask |= Floats::<S>::load(isa, &lower[at..]).at_most(upper) << at;
            }
            list.extend(set_bits(mask).map(|at| (first + at) as u32));
        }
        list.truncate(list.partition_point(|&place| (place as usize) < self.labels.len()));
    }
}
