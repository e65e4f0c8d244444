//! Bringing the framed centres to the tensor cores, a block at a time.
//!
//! A panel is a few words of centres, and a block is a few steps of their columns. While a cube
//! multiplies one block from shared memory, the next is on its way to registers. The centres are
//! declared mutable for that: NVRTC puts off a load that it knows to be constant until it is needed.

use cubecl::prelude::*;

use super::filter::{STEP, WORD};
use crate::device::UNITS;

/// How a warp divides its registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Its strips of 16 rows.
    pub strips: usize,
    /// The steps in a block.
    pub steps: usize,
    /// The blocks in a row, or 0 if it is too long to hold and is read again for every panel.
    pub blocks: usize,
    /// The words in a panel.
    pub words: usize,
}

impl Shape {
    /// Without tensor cores, only the order of the centres' values matters.
    pub const PLAIN: Self = Self { strips: 0, steps: 1, blocks: 0, words: 1 };

    pub fn new(pitch: usize, centres: usize) -> Self {
        let words = |most: usize| if centres > WORD * most / 2 { most } else { 1 };
        match pitch.div_ceil(STEP) {
            steps @ ..=8 => Self { strips: 2, steps, blocks: 1, words: 1 },
            steps @ ..=32 => {
                Self { strips: 1, steps: 4, blocks: steps.div_ceil(4), words: words(2) }
            }
            _ => Self { strips: 2, steps: 2, blocks: 0, words: words(4) },
        }
    }

    /// The steps of its rows that a warp holds at once.
    pub fn held(self) -> usize {
        self.steps * self.blocks.max(1)
    }

    /// The rows of a cube.
    pub fn height(self) -> usize {
        UNITS / 32 * 16 * self.strips
    }

    /// The vectors in a block: for each step of sixteen centres, one for each lane.
    fn size(self) -> usize {
        2 * self.words * self.steps * 32
    }

    /// The vectors of a block that a unit moves.
    fn turns(self) -> usize {
        self.size().div_ceil(UNITS)
    }
}

/// Where four columns of a framed centre are kept. It is the order in which tensor cores take them:
/// by panel, block, sixteen centres, step and lane. A lane has the same columns of two centres.
#[cube]
pub fn slot(centre: usize, quad: usize, width: usize, words: usize, steps: usize) -> usize {
    let (pair, step) = (centre / 16, quad / 4);
    let block = pair / (2 * words) * (width / STEP / steps) + step / steps;
    let line = (block * 2 * words + pair % (2 * words)) * steps + step % steps;
    (line * 32 + centre % 8 * 4 + quad % 4) * 2 + centre / 8 % 2
}

#[derive(CubeType)]
pub struct Stage {
    /// Two blocks and their panels' starts, so that one wait separates their writes and reads.
    columns: SharedMemory<Vector<u32, Const<4>>>,
    starts: SharedMemory<f32>,
    coming_columns: Array<Vector<u32, Const<4>>>,
    coming_start: Array<f32>,
    /// How many blocks have been staged.
    staged: Array<usize>,
    /// The block that is coming, and the end of its group.
    next: Array<usize>,
    /// The groups after that one.
    rest: Array<u32>,
    /// The blocks of all the panels, of a group, and of one panel.
    total: usize,
    per_group: usize,
    each: usize,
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
        panels: usize,
        each: usize,
        #[comptime] shape: Shape,
        #[comptime] masked: bool,
    ) -> Stage {
        let mut stage = Stage {
            columns: SharedMemory::new_aligned(comptime!(2 * shape.size()), 16usize),
            starts: SharedMemory::new_aligned(comptime!(2 * WORD * shape.words), 16usize),
            coming_columns: Array::new(comptime!(shape.turns())),
            coming_start: Array::new(1usize),
            staged: Array::new(1usize),
            next: Array::new(2usize),
            rest: Array::new(1usize),
            per_group: per_group * each,
            total: panels * each,
            each,
            masked,
        };
        stage.staged[0] = 0;
        stage.next[0] = 0;
        stage.next[1] = 0;
        stage.rest[0] = mask;
        stage.fetch(centres, starts, shape);
        stage
    }

    fn fetch(
        &mut self,
        centres: &mut Array<Vector<u32, Const<4>>>,
        starts: &mut Array<f32>,
        #[comptime] shape: Shape,
    ) {
        if comptime!(self.masked) {
            if self.next[0] == self.next[1] && self.rest[0] != 0 {
                self.next[0] = self.rest[0].trailing_zeros() as usize * self.per_group;
                self.next[1] = self.next[0] + self.per_group;
                self.rest[0] &= self.rest[0] - 1;
            }
        }
        let (block, unit) = (min(self.next[0], self.total - 1), UNIT_POS as usize % UNITS);
        let (size, panel) = (comptime!(shape.size()), comptime!(WORD * shape.words));
        // The remainder changes nothing, but shows that no sum wraps, so the turns share an address.
        let first = (block * size + unit) % (1 << 31);
        #[unroll]
        for turn in 0..comptime!(shape.turns()) {
            if turn * UNITS + unit < size {
                self.coming_columns[turn] = centres[first + turn * UNITS];
            }
        }
        self.coming_start[0] = starts[block / self.each * panel + unit % panel];
    }

    pub fn coming_panel(&self) -> usize {
        self.next[0] / self.each
    }

    /// How many groups follow that of the coming block.
    pub fn later_groups(&self) -> u32 {
        self.rest[0].count_ones()
    }

    /// Stages the next block. The whole cube must call it.
    pub fn advance(
        &mut self,
        centres: &mut Array<Vector<u32, Const<4>>>,
        starts: &mut Array<f32>,
        #[comptime] shape: Shape,
    ) {
        self.next[0] += 1;
        self.staged[0] += 1;
        let (side, unit) = (self.staged[0] % 2, UNIT_POS as usize % UNITS);
        let (size, panel) = (comptime!(shape.size()), comptime!(WORD * shape.words));
        let first = side * size + unit;
        #[unroll]
        for turn in 0..comptime!(shape.turns()) {
            if turn * UNITS + unit < size {
                self.columns[first + turn * UNITS] = self.coming_columns[turn];
            }
        }
        if unit < panel {
            self.starts[side * panel + unit] = self.coming_start[0];
        }
        self.fetch(centres, starts, shape);
        sync_cube();
    }

    /// This lane's columns of a step of sixteen centres.
    pub fn columns(
        &self,
        pair: usize,
        step: usize,
        #[comptime] shape: Shape,
    ) -> Vector<u32, Const<4>> {
        let first = self.staged[0] % 2 * comptime!(shape.size()) + UNIT_POS as usize % 32;
        self.columns[first + (pair * shape.steps + step) * 32]
    }

    /// What this lane's two scores in a fragment of eight centres start from.
    pub fn start(&self, fragment: usize, #[comptime] shape: Shape) -> Vector<f32, Const<2>> {
        let first = self.staged[0] % 2 * WORD * shape.words + UNIT_POS as usize % 4 * 2;
        let mut pair = Vector::<f32, Const<2>>::empty();
        pair[0] = self.starts[first + 8 * fragment];
        pair[1] = self.starts[first + 8 * fragment + 1];
        pair
    }
}
