//! The range of an image's values, which hot and dead pixels do not set.

use super::{Scene, Stretch};
use crate::parallel::*;
use crate::runtime::stop;
use crate::{Error, Result, Sample, with_samples};

/// The pixels that a thread takes at a time.
const BLOCK: usize = 8192;
/// How far isolated values may lie beyond the range of the others, as a share of it, and still count.
const TOLERANCE: f32 = 0.25;
/// In a smaller image, ordinary values are often isolated.
const FEWEST_PIXELS: usize = 256;

/// The least and the greatest of some values.
type Extremes = [f32; 2];
const NO_VALUES: Extremes = [f32::INFINITY, f32::NEG_INFINITY];

impl Scene<'_> {
    /// The stretch of the values that take part, from the least to the greatest, but without
    /// isolated ones that lie far beyond the rest. A value is isolated unless two of its eight
    /// neighbours reach it, so a line or a spot of three pixels is not.
    ///
    /// # Errors
    /// If one of the values is not finite.
    pub fn stretch(&self) -> Result<Stretch> {
        let [least, greatest] = with_samples!(self.image.samples(), values => self.range(values))?;
        Ok(Stretch::new(least, greatest))
    }

    fn range<T: Sample + PartialOrd>(&self, values: &[T]) -> Result<Extremes> {
        let blocks = self.block_extremes(values)?;
        let [least, greatest] = blocks.iter().copied().fold(NO_VALUES, union);
        if self.pixels < FEWEST_PIXELS {
            return Ok([least, greatest]);
        }
        let lows = Vec::from_iter(blocks.iter().map(|block| -block[0]));
        let highs = Vec::from_iter(blocks.iter().map(|block| block[1]));
        let low = -self.greatest_supported(&lows, |at| -values[at].into());
        let high = self.greatest_supported(&highs, |at| values[at].into());
        // Where only isolated values differ from a flat ground, they are the picture.
        let margin = if high > low { TOLERANCE * high - TOLERANCE * low } else { f32::INFINITY };
        Ok([
            if low - least > margin { low } else { least },
            if greatest - high > margin { high } else { greatest },
        ])
    }

    /// The extremes of each block's pixels that take part.
    fn block_extremes<T: Sample + PartialOrd>(&self, values: &[T]) -> Result<Vec<Extremes>> {
        let channels = self.cost.channels;
        let finite = |values: &[T]| values.iter().fold(true, |all, &v| all & v.into().is_finite());
        let extremes = |values: &[T]| {
            let least =
                values.iter().fold(values[0], |least, &v| if v < least { v } else { least });
            let most = values.iter().fold(values[0], |most, &v| if v > most { v } else { most });
            finite(values).then(|| [least.into(), most.into()])
        };
        let blocks = values.par_chunks(BLOCK * channels).enumerate().map(|(block, values)| {
            let Some(mask) = self.mask else { return extremes(values) };
            let pixels = values.chunks(channels).zip(&mask[block * BLOCK..]);
            let mut held = pixels.filter(|(_, held)| **held);
            held.try_fold(NO_VALUES, |all, (values, _)| Some(union(all, extremes(values)?)))
        });
        blocks.collect::<Option<_>>().ok_or_else(|| {
            let mut pixels = values.chunks(channels).enumerate();
            let first = pixels.position(|(pixel, values)| self.holds(pixel) && !finite(values));
            let (first, width) = (first.unwrap_or(0), self.image.size()[0]);
            Error::shape(format!(
                "the pixel in row {}, column {} (counting from 0) holds NaN or infinity; fill it in \
                 or leave it out with a mask",
                first / width,
                first % width
            ))
        })
    }

    /// The greatest value that a pixel and two of its neighbours all reach in one channel.
    /// `bounds` has the greatest value of each block.
    fn greatest_supported(&self, bounds: &[f32], value: impl Fn(usize) -> f32 + Sync) -> f32 {
        let ([width, height], channels) = (self.image.size(), self.cost.channels);
        let support = |at: usize| {
            let (pixel, channel) = (at / channels, at % channels);
            let around = |own: usize, side: usize| own.saturating_sub(1)..side.min(own + 2);
            let [mut first, mut second] = [f32::NEG_INFINITY; 2];
            for row in around(pixel / width, height) {
                let others = around(pixel % width, width).map(|column| row * width + column);
                for other in others.filter(|&other| other != pixel && self.holds(other)) {
                    let own = value(other * channels + channel);
                    (first, second) = (first.max(own), second.max(first.min(own)));
                }
            }
            second
        };
        let raise = |best: f32, block: usize| {
            stop::check();
            let pixels = block * BLOCK..(width * height).min((block + 1) * BLOCK);
            (pixels.start * channels..pixels.end * channels).fold(best, |best, at| {
                match value(at) > best && self.holds(at / channels) {
                    true => best.max(value(at).min(support(at))),
                    false => best,
                }
            })
        };
        // The brightest block usually leaves few others that could hold more.
        let brightest = (0..bounds.len()).max_by(|&a, &b| bounds[a].total_cmp(&bounds[b]));
        let first = raise(f32::NEG_INFINITY, brightest.unwrap_or(0));
        let others = (0..bounds.len()).into_par_iter().filter(|&block| bounds[block] > first);
        others.map(|block| raise(first, block)).reduce(|| first, f32::max)
    }
}

fn union(a: Extremes, b: Extremes) -> Extremes {
    [a[0].min(b[0]), a[1].max(b[1])]
}
