//! One channel at every resolution, in memory that grows only with the number of levels.
//!
//! A block of one level is made of four halved blocks of the level below. Walking that quadtree
//! depth first holds one block for each level, and visits neighbouring tiles together.

use std::io;

use rayon::prelude::*;
use spanwood_core::{Depth, Format, Sample, threads};
use zlib_rs::{DeflateConfig, ReturnCode, Strategy};

use super::Render;
use super::bigtiff::{BigTiff, CHUNK, Level};

/// The most memory in a block.
const BLOCK_BYTES: usize = 48 << 20;
/// Beyond this many chunks a position is surely wrong, and their list alone would fill the memory.
const MOST_CHUNKS: usize = 1 << 24;

pub struct Pyramid {
    levels: Vec<Format>,
    /// The side of a block: an even number of chunks.
    side: usize,
    threads: Option<usize>,
}

/// A value that TIFF's predictor can store as its difference from the one before.
trait Predicted: Sample {
    fn after(self, before: Self) -> Self;
}

impl Predicted for u8 {
    fn after(self, before: Self) -> Self {
        self.wrapping_sub(before)
    }
}

impl Predicted for u16 {
    fn after(self, before: Self) -> Self {
        self.wrapping_sub(before)
    }
}

/// Few readers know the predictor for floats, so they have none.
impl Predicted for f32 {
    fn after(self, _: Self) -> Self {
        self
    }
}

impl Pyramid {
    pub fn new(format: Format, threads: Option<usize>) -> io::Result<Self> {
        if chunks(format).into_iter().product::<usize>() > MOST_CHUNKS {
            return Err(io::Error::other(format!(
                "the mosaic would have {format}; check that the positions are in pixels"
            )));
        }
        let halved = |above: &Format| {
            let size = above.size.map(|side| side.div_ceil(2));
            above.size.iter().any(|&side| side > CHUNK).then_some(Format { size, ..*above })
        };
        let fits = |&side: &usize| Format { size: [side; 2], ..format }.bytes() <= BLOCK_BYTES;
        let side =
            [8, 6, 4].map(|chunks| chunks * CHUNK).into_iter().find(fits).unwrap_or(2 * CHUNK);
        Ok(Self { levels: std::iter::successors(Some(format), halved).collect(), side, threads })
    }

    /// Writes the chunks of every level.
    pub fn write(&self, tiff: &mut BigTiff, render: &Render) -> io::Result<Vec<Level>> {
        let level = |&format: &Format| Level {
            format,
            chunks: vec![[0; 2]; chunks(format).iter().product()],
        };
        let mut walk =
            Walk { pyramid: self, tiff, render, levels: self.levels.iter().map(level).collect() };
        let top = self.levels.len() - 1;
        match self.levels[0].depth {
            Depth::U8 => drop(walk.block::<u8>(top, [0, 0])?),
            Depth::U16 => drop(walk.block::<u16>(top, [0, 0])?),
            Depth::F32 => drop(walk.block::<f32>(top, [0, 0])?),
        }
        Ok(walk.levels)
    }
}

/// The number of chunks across and down.
fn chunks(format: Format) -> [usize; 2] {
    format.size.map(|side| side.div_ceil(CHUNK))
}

struct Walk<'a, 'file, 'render> {
    pyramid: &'a Pyramid,
    tiff: &'a mut BigTiff<'file>,
    render: &'a Render<'render>,
    levels: Vec<Level>,
}

impl Walk<'_, '_, '_> {
    /// Writes the block at a corner of a level and all those below it, and returns it.
    fn block<T: Predicted>(
        &mut self,
        level: usize,
        at: [usize; 2],
    ) -> io::Result<(Vec<T>, Format)> {
        let Pyramid { levels, side, threads } = self.pyramid;
        let size = [0, 1].map(|k| (levels[level].size[k] - at[k]).min(*side));
        let format = Format { size, ..levels[level] };
        let stride = size[0] * format.channels;
        let values = if level == 0 {
            let image = (self.render)(at, size).map_err(io::Error::other)?;
            T::take(image.into_samples()).expect("every part has the mosaic's type")
        } else {
            let mut values = vec![T::zeroed(); stride * size[1]];
            for within in
                [[0, 0], [1, 0], [0, 1], [1, 1]].map(|quarter| quarter.map(|k| k * side / 2))
            {
                if within[0] < size[0] && within[1] < size[1] {
                    let (below, format) =
                        self.block::<T>(level - 1, [0, 1].map(|k| 2 * (at[k] + within[k])))?;
                    let rows = values[within[1] * stride..].par_chunks_mut(stride);
                    let pairs = below.par_chunks(2 * format.size[0] * format.channels);
                    let left = within[0] * format.channels;
                    let halve_all = || {
                        rows.zip(pairs)
                            .for_each(|(row, pair)| halve(pair, format, &mut row[left..]));
                        Ok(())
                    };
                    threads::run(*threads, halve_all).map_err(io::Error::other)?;
                }
            }
            values
        };

        let [across, down] = chunks(format);
        let corner = |chunk: usize| [chunk % across, chunk / across];
        let packed =
            (0..across * down).into_par_iter().map(|chunk| pack(&values, format, corner(chunk)));
        let packed = threads::run(*threads, || Ok(packed.collect::<io::Result<Vec<_>>>()));
        for (chunk, bytes) in packed.map_err(io::Error::other)??.iter().enumerate() {
            let [x, y] = [0, 1].map(|k| at[k] / CHUNK + corner(chunk)[k]);
            self.levels[level].chunks[y * chunks(levels[level])[0] + x] =
                [self.tiff.append(bytes)?, bytes.len() as u64];
        }
        Ok((values, format))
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

/// One chunk of a block: padded, predicted and compressed.
fn pack<T: Predicted>(block: &[T], format: Format, [x, y]: [usize; 2]) -> io::Result<Vec<u8>> {
    let (channels, length) = (format.channels, CHUNK * format.channels);
    let mut chunk = vec![T::zeroed(); CHUNK * length];
    let rows = block.chunks_exact(format.size[0] * channels).skip(y * CHUNK);
    for (out, row) in chunk.chunks_exact_mut(length).zip(rows) {
        let row = &row[x * length..row.len().min((x + 1) * length)];
        out[..channels].copy_from_slice(&row[..channels]);
        for ((out, value), before) in out[channels..].iter_mut().zip(&row[channels..]).zip(row) {
            *out = value.after(*before);
        }
    }
    // A camera's noise never repeats, and to look for repeats would take most of the time.
    let config = DeflateConfig { strategy: Strategy::Rle, ..DeflateConfig::default() };
    let bytes: &[u8] = bytemuck::cast_slice(&chunk);
    match zlib_rs::compress_slice(&mut vec![0; zlib_rs::compress_bound(bytes.len())], bytes, config)
    {
        (packed, ReturnCode::Ok) => Ok(packed.to_vec()),
        (_, code) => Err(io::Error::other(format!("compression failed: {code:?}"))),
    }
}
