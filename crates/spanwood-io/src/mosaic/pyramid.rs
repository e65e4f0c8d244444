//! One plane at every resolution, in memory that grows only with the number of levels.
//!
//! A block of one level is made of four halved blocks of the level below. Walking that quadtree
//! depth first holds one block for each level, and visits neighbouring tiles together.

use std::io;

use spanwood_core::parallel::*;
use spanwood_core::{Depth, Format, Image, Sample, threads};

use super::Render;

/// A block's side is a multiple of this, and so of the side of a chunk in either format.
pub const BLOCK_UNIT: usize = 1024;
/// Levels are halved until neither side is longer than this.
const SMALLEST: usize = 512;
/// The most memory in a block.
const BLOCK_BYTES: usize = 48 << 20;
/// Beyond this many pixels a position is surely wrong, and the list of chunks would fill the
/// memory.
const MOST_PIXELS: u128 = 1 << 42;

/// Takes a block: its level, its corner in that level, and its pixels.
pub type Store<'a> = &'a mut dyn FnMut(usize, [usize; 2], &Image) -> io::Result<()>;

pub struct Pyramid {
    pub levels: Vec<Format>,
    /// The side of a block.
    side: usize,
    threads: Option<usize>,
}

impl Pyramid {
    pub fn new(format: Format, threads: Option<usize>) -> io::Result<Self> {
        if format.size.map(|side| side.max(SMALLEST) as u128).into_iter().product::<u128>()
            > MOST_PIXELS
        {
            return Err(io::Error::other(format!(
                "the mosaic would have {format}; check that the positions are in pixels"
            )));
        }
        let halved = |above: &Format| {
            let size = above.size.map(|side| side.div_ceil(2));
            above.size.iter().any(|&side| side > SMALLEST).then_some(Format { size, ..*above })
        };
        let fits = |&side: &usize| Format { size: [side; 2], ..format }.bytes() <= BLOCK_BYTES;
        let side =
            [4, 3, 2].map(|units| units * BLOCK_UNIT).into_iter().find(fits).unwrap_or(BLOCK_UNIT);
        Ok(Self { levels: std::iter::successors(Some(format), halved).collect(), side, threads })
    }

    /// Stores the blocks of every level.
    pub fn write(&self, render: Render, store: Store) -> io::Result<()> {
        let top = self.levels.len() - 1;
        match self.levels[0].depth {
            Depth::U8 => self.block::<u8>(top, [0, 0], render, store).map(drop),
            Depth::U16 => self.block::<u16>(top, [0, 0], render, store).map(drop),
            Depth::F32 => self.block::<f32>(top, [0, 0], render, store).map(drop),
        }
    }

    /// Stores the block at a corner of a level and all those below it, and returns it.
    fn block<T: Sample>(
        &self,
        level: usize,
        at: [usize; 2],
        render: Render,
        store: Store,
    ) -> io::Result<Image<'static>> {
        let Self { ref levels, side, threads } = *self;
        let size = [0, 1].map(|k| (levels[level].size[k] - at[k]).min(side));
        let block = if level == 0 {
            render(at, size)
        } else {
            let stride = size[0] * levels[0].channels;
            let mut values = vec![T::zeroed(); stride * size[1]];
            let quarters =
                [[0, 0], [1, 0], [0, 1], [1, 1]].map(|quarter| quarter.map(|k| k * side / 2));
            for within in
                quarters.into_iter().filter(|within| within[0] < size[0] && within[1] < size[1])
            {
                let below = self.block::<T>(
                    level - 1,
                    [0, 1].map(|k| 2 * (at[k] + within[k])),
                    render,
                    store,
                )?;
                let format = below.format();
                let below = T::among(below.samples()).expect("every part has the mosaic's type");
                let rows = values[within[1] * stride..].par_chunks_mut(stride);
                let pairs = below.par_chunks(2 * format.size[0] * format.channels);
                let left = within[0] * format.channels;
                let halve_all = || {
                    rows.zip(pairs).for_each(|(row, pair)| halve(pair, format, &mut row[left..]));
                    Ok(())
                };
                threads::run(threads, halve_all).map_err(io::Error::other)?;
            }
            Image::new(T::wrap(values.into()), size[0], size[1])
        };
        let block = block.map_err(io::Error::other)?;
        store(level, at, &block).map(|()| block)
    }
}

/// The means of the squares of four in two rows. An odd last row or column counts twice.
fn halve<T: Sample>(rows: &[T], format: Format, out: &mut [T]) {
    let (channels, stride) = (format.channels, format.size[0] * format.channels);
    let (upper, lower) = (&rows[..stride], &rows[rows.len() - stride..]);
    let pairs = upper.chunks(2 * channels).zip(lower.chunks(2 * channels));
    for (pixel, (upper, lower)) in out.chunks_exact_mut(channels).zip(pairs) {
        for (left, value) in pixel.iter_mut().enumerate() {
            let right = upper.len() - channels + left;
            let square = [upper[left], upper[right], lower[left], lower[right]];
            *value =
                T::nearest(square.map(|value| f64::from(value.into())).iter().sum::<f64>() / 4.0);
        }
    }
}
