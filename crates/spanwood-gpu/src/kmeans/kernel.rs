//! Which kernel sweeps the centres, and the shapes that it takes.

use cubecl::features::MmaConfig;
use cubecl::prelude::*;
use half::f16;

use super::filter::{STEP, WORD};
use super::{plain, stage, wide};
use crate::device::{Device, UNITS};
use crate::pipe::PANEL;

/// The most steps of a row that a warp can hold in its registers.
const MOST_STEPS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SweepKernel {
    Plain,
    Narrow,
    Wide,
}

impl SweepKernel {
    /// That for rows with that many columns.
    pub fn new<R: Runtime>(device: &Device<R>, pitch: usize) -> Self {
        let (a_type, b_type, cd_type) = (f16::cube_type(), f16::cube_type(), f32::cube_type());
        match device.multiplies(&MmaConfig { a_type, b_type, cd_type, m: 16, n: 8, k: 16 }) {
            false => Self::Plain,
            true if pitch <= MOST_STEPS * STEP => Self::Narrow,
            true => Self::Wide,
        }
    }

    /// The length of a framed centre.
    pub fn width(self, pitch: usize) -> usize {
        pitch.next_multiple_of(if self == Self::Wide { wide::COLUMNS } else { STEP })
    }

    /// The length of a row's copy in f16, which only tensor cores need.
    pub fn halves(self, pitch: usize) -> usize {
        match self {
            Self::Plain => 0,
            Self::Narrow => pitch,
            Self::Wide => self.width(pitch),
        }
    }

    /// That many centres and their padding.
    pub fn padded(self, centres: usize) -> usize {
        centres.next_multiple_of(if self == Self::Wide { PANEL } else { WORD })
    }

    /// The rows of a cube.
    pub fn height(self) -> usize {
        if self == Self::Plain { plain::HEIGHT * UNITS } else { UNITS }
    }
}

/// Where four columns of a framed centre are kept.
#[cube]
pub fn slot(centre: usize, quad: usize, width: usize, #[comptime] kernel: SweepKernel) -> usize {
    match kernel {
        SweepKernel::Plain => stage::slot(centre, quad, width, 1usize),
        SweepKernel::Narrow => stage::slot(centre, quad, width, width / STEP),
        SweepKernel::Wide => wide::slot(centre, quad, width),
    }
}
