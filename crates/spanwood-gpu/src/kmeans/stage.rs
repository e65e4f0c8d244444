//! Bringing the framed centres to the tensor cores, a block at a time.
//!
//! A tile is a few groups of centres, and a block is a few steps of their columns. While a cube
//! multiplies one block from shared memory, the next is on its way to registers. The centres are
//! declared mutable for that: NVRTC puts off a load that it knows to be constant until it is needed.

use cubecl::prelude::*;

use super::filter::{GROUP, STEP};
use super::tensor::tuning;
use crate::device::UNITS;

const WARPS: usize = UNITS / 32;

/// How a warp divides its registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Its bands of 16 rows.
    pub bands: usize,
    /// The steps in a block.
    pub steps: usize,
    /// The blocks in a row, or 0 if it is too long to hold and is read again for every tile.
    pub blocks: usize,
    /// The groups in a tile.
    pub groups: usize,
}

impl Shape {
    pub fn new(pitch: usize, groups: usize) -> Self {
        let tuned = tuning("TILE", 1).min(groups);
        match pitch.div_ceil(STEP) {
            steps @ ..=8 => Self { bands: 2, steps, blocks: 1, groups: tuned },
            steps @ ..=32 if tuning("HOLD", 1) == 1 => Self {
                bands: 1,
                steps: 4,
                blocks: steps.div_ceil(4),
                groups: tuning("WIDE", 2).min(groups),
            },
            _ => Self { bands: 2, steps: 2, blocks: 0, groups: if groups > 2 { 4 } else { 1 } },
        }
    }

    /// The steps of its rows that a warp holds at once.
    pub fn held(self) -> usize {
        self.steps * self.blocks.max(1)
    }

    /// The rows of a cube.
    pub fn height(self) -> usize {
        WARPS * 16 * self.bands
    }

    /// The lines in a block. A line is a step of sixteen centres, with a vector for each lane.
    fn lines(self) -> usize {
        2 * self.groups * self.steps
    }
}

#[derive(CubeType)]
pub struct Stage {
    /// Two blocks and their tiles' starts, so that one wait separates their writes and reads.
    lines: SharedMemory<Vector<u32, Const<4>>>,
    starts: SharedMemory<f32>,
    coming_lines: Array<Vector<u32, Const<4>>>,
    coming_start: Array<f32>,
    /// Which of the two is staged, and the tile and first step of the one that is coming.
    position: Array<usize>,
    tiles: usize,
    steps: usize,
}

#[cube]
impl Stage {
    pub fn new(
        centres: &mut Array<Vector<u32, Const<4>>>,
        starts: &mut Array<f32>,
        tiles: usize,
        steps: usize,
        #[comptime] shape: Shape,
    ) -> Stage {
        let mut stage = Stage {
            lines: SharedMemory::new_aligned(comptime!(2 * 32 * shape.lines()), 16usize),
            starts: SharedMemory::new_aligned(comptime!(2 * GROUP * shape.groups), 16usize),
            coming_lines: Array::new(comptime!(shape.lines().div_ceil(WARPS))),
            coming_start: Array::new(1usize),
            position: Array::new(3usize),
            tiles,
            steps,
        };
        #[unroll]
        for at in 0..3usize {
            stage.position[at] = 0;
        }
        stage.fetch(centres, starts, shape);
        stage
    }

    fn fetch(
        &mut self,
        centres: &mut Array<Vector<u32, Const<4>>>,
        starts: &mut Array<f32>,
        #[comptime] shape: Shape,
    ) {
        let (tile, unit) = (min(self.position[1], self.tiles - 1), UNIT_POS as usize);
        #[unroll]
        for turn in 0..comptime!(shape.lines().div_ceil(WARPS)) {
            let line = min(turn * WARPS + unit / 32, comptime!(shape.lines() - 1));
            let pair = tile * 2 * shape.groups + line / shape.steps;
            let step = pair * self.steps + self.position[2] + line % shape.steps;
            self.coming_lines[turn] = centres[step * 32 + unit % 32];
        }
        let size = comptime!(GROUP * shape.groups);
        self.coming_start[0] = starts[tile * size + unit % size];
    }

    /// Stages the next block. The whole cube must call it.
    pub fn advance(
        &mut self,
        centres: &mut Array<Vector<u32, Const<4>>>,
        starts: &mut Array<f32>,
        #[comptime] shape: Shape,
    ) {
        let (side, unit) = (1 - self.position[0], UNIT_POS as usize % UNITS);
        let size = comptime!(GROUP * shape.groups);
        #[unroll]
        for turn in 0..comptime!(shape.lines().div_ceil(WARPS)) {
            let (at, size) = (turn * UNITS + unit, comptime!(32 * shape.lines()));
            if at < size {
                self.lines[side * size + at] = self.coming_lines[turn];
            }
        }
        if unit < size {
            self.starts[side * size + unit] = self.coming_start[0];
        }
        let last = self.position[2] + shape.steps == self.steps;
        self.position[0] = side;
        self.position[1] += usize::cast_from(last);
        self.position[2] = select(last, 0usize, self.position[2] + shape.steps);
        self.fetch(centres, starts, shape);
        sync_cube();
    }

    /// This lane's columns of a step of sixteen centres: four each of two.
    pub fn columns(
        &self,
        pair: usize,
        step: usize,
        #[comptime] shape: Shape,
    ) -> Vector<u32, Const<4>> {
        let line = self.position[0] * comptime!(shape.lines()) + pair * shape.steps + step;
        self.lines[line * 32 + UNIT_POS as usize % 32]
    }

    /// What this lane's two scores in a panel of eight centres start from.
    pub fn start(&self, panel: usize, #[comptime] shape: Shape) -> Vector<f32, Const<2>> {
        let at = self.position[0] * GROUP * shape.groups + 8 * panel + UNIT_POS as usize % 4 * 2;
        let mut pair = Vector::<f32, Const<2>>::empty();
        pair[0] = self.starts[at];
        pair[1] = self.starts[at + 1];
        pair
    }
}
