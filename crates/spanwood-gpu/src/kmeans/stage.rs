//! Bringing the framed centres to the [`narrow`](super::narrow) sweep, a word at a time.
//!
//! While a cube multiplies one word from shared memory, the next is on its way to registers. The centres
//! are declared mutable for that: NVRTC puts off a load that it knows to be constant until it is needed.

use cubecl::prelude::*;

use super::filter::{STEP, WORD};
use crate::device::UNITS;

/// The vectors in a word of centres with that many steps: for each step of sixteen, one for each lane.
fn size(steps: usize) -> usize {
    2 * steps * 32
}

/// Where four columns of a framed centre are kept. It is the order in which tensor cores take them:
/// by word, run of that many steps, sixteen centres, step and lane. A lane has the same columns of two
/// centres.
#[cube]
pub fn slot(centre: usize, quad: usize, width: usize, steps: usize) -> usize {
    let (pair, step) = (centre / 16, quad / 4);
    let run = pair / 2 * (width / STEP / steps) + step / steps;
    let line = (run * 2 + pair % 2) * steps + step % steps;
    (line * 32 + centre % 8 * 4 + quad % 4) * 2 + centre / 8 % 2
}

#[derive(CubeType)]
pub struct Stage {
    /// Two words and their starts, so that one wait separates their writes and reads.
    columns: SharedMemory<Vector<u32, Const<4>>>,
    starts: SharedMemory<f32>,
    coming_columns: Array<Vector<u32, Const<4>>>,
    coming_start: Array<f32>,
    /// How many words have been staged.
    staged: Array<usize>,
    /// The word that is coming, and the end of its group.
    next: Array<usize>,
    /// The groups after that one.
    rest: Array<u32>,
    /// The words in all, and in a group.
    total: usize,
    per_group: usize,
    /// The steps of a centre.
    #[cube(comptime)]
    steps: usize,
    /// Whether it takes only the groups of a mask.
    #[cube(comptime)]
    masked: bool,
}

#[cube]
impl Stage {
    pub fn new(
        centres: &mut Array<Vector<u32, Const<4>>>,
        starts: &mut Array<f32>,
        mask: u32,
        per_group: usize,
        total: usize,
        #[comptime] steps: usize,
        #[comptime] masked: bool,
    ) -> Stage {
        let mut stage = Stage {
            columns: SharedMemory::new_aligned(comptime!(2 * size(steps)), 16usize),
            starts: SharedMemory::new_aligned(2 * WORD, 16usize),
            coming_columns: Array::new(comptime!(size(steps).div_ceil(UNITS))),
            coming_start: Array::new(1usize),
            staged: Array::new(1usize),
            next: Array::new(2usize),
            rest: Array::new(1usize),
            total,
            per_group,
            steps,
            masked,
        };
        stage.staged[0] = 0;
        stage.next[0] = 0;
        stage.next[1] = 0;
        stage.rest[0] = mask;
        stage.fetch(centres, starts);
        stage
    }

    fn fetch(&mut self, centres: &mut Array<Vector<u32, Const<4>>>, starts: &mut Array<f32>) {
        if comptime!(self.masked) {
            if self.next[0] == self.next[1] && self.rest[0] != 0 {
                self.next[0] = self.rest[0].trailing_zeros() as usize * self.per_group;
                self.next[1] = self.next[0] + self.per_group;
                self.rest[0] &= self.rest[0] - 1;
            }
        }
        let (word, unit) = (min(self.next[0], self.total - 1), UNIT_POS as usize % UNITS);
        let size = comptime!(size(self.steps));
        // The remainder changes nothing, but shows that no sum wraps, so the turns share an address.
        let first = (word * size + unit) % (1 << 31);
        #[unroll]
        for turn in 0..comptime!(size.div_ceil(UNITS)) {
            if turn * UNITS + unit < size {
                self.coming_columns[turn] = centres[first + turn * UNITS];
            }
        }
        self.coming_start[0] = starts[word * WORD + unit % WORD];
    }

    pub fn coming_word(&self) -> usize {
        self.next[0]
    }

    /// How many groups follow that of the coming word.
    pub fn later_groups(&self) -> u32 {
        self.rest[0].count_ones()
    }

    /// Stages the next word. The whole cube must call it.
    pub fn advance(&mut self, centres: &mut Array<Vector<u32, Const<4>>>, starts: &mut Array<f32>) {
        self.next[0] += 1;
        self.staged[0] += 1;
        let (side, unit) = (self.staged[0] % 2, UNIT_POS as usize % UNITS);
        let size = comptime!(size(self.steps));
        let first = side * size + unit;
        #[unroll]
        for turn in 0..comptime!(size.div_ceil(UNITS)) {
            if turn * UNITS + unit < size {
                self.columns[first + turn * UNITS] = self.coming_columns[turn];
            }
        }
        if unit < WORD {
            self.starts[side * WORD + unit] = self.coming_start[0];
        }
        self.fetch(centres, starts);
        sync_cube();
    }

    /// This lane's columns of a step of sixteen centres.
    pub fn columns(&self, pair: usize, step: usize) -> Vector<u32, Const<4>> {
        let first = self.staged[0] % 2 * comptime!(size(self.steps)) + UNIT_POS as usize % 32;
        self.columns[first + (pair * self.steps + step) * 32]
    }

    /// What this lane's two scores in a fragment of eight centres start from.
    pub fn start(&self, fragment: usize) -> Vector<f32, Const<2>> {
        let first = self.staged[0] % 2 * WORD + UNIT_POS as usize % 4 * 2;
        let mut pair = Vector::<f32, Const<2>>::empty();
        pair[0] = self.starts[first + 8 * fragment];
        pair[1] = self.starts[first + 8 * fragment + 1];
        pair
    }
}
