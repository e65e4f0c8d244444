//! Flat-field correction: undoing the shading that makes a tile darker towards its edges.

use spanwood_core::parallel::*;
use spanwood_core::{Error, Format, Image, Result, Sample, Tiles, with_samples};

use super::cache::Source;
use super::polynomial::{BLOCKS, fit};
use super::statistics::{median, scattered};
use crate::threads;

/// With fewer tiles, shading cannot be told from the sample.
const LEAST_TILES: usize = 4;
const MOST_TILES: usize = 96;
/// A block's brightness is measured at up to this many pixels each way.
const PIXELS: usize = 8;

/// The gain at each pixel that makes the tiles of one channel evenly lit.
///
/// The shading that it undoes has a mean of 1, so tiles keep their overall brightness.
///
/// ```
/// use spanwood::stitch::{FlatField, Image, Mosaic, Samples};
///
/// let flat_field = FlatField::new(&Image::new(vec![50u8, 150], 2, 1)?)?;
/// let tiles = vec![Image::new(vec![10u8, 30], 2, 1)?];
/// let mosaic = Mosaic::new(&tiles, &[[0.0, 0.0]])?.flat_field(&flat_field)?;
/// assert_eq!(mosaic.render([0, 0], [2, 1])?.samples(), &Samples::from(vec![20u8, 20]));
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct FlatField {
    size: [usize; 2],
    channels: usize,
    gains: Vec<f32>,
}

impl FlatField {
    /// From an image of an even field, in any units. A grey one serves tiles in colour too.
    /// Pixels at which it is not above 0 are left as they are.
    ///
    /// # Errors
    /// If it has no value above 0.
    pub fn new(shading: &Image) -> Result<Self> {
        let channels = shading.channels();
        let mut gains: Vec<f32> = with_samples!(shading.samples(), values => floats(values));
        let is_lit = |value: &f32| *value > 0.0 && value.is_finite();
        for channel in 0..channels {
            let lit = gains[channel..].iter().step_by(channels).copied().filter(is_lit);
            let mean = lit.clone().map(f64::from).sum::<f64>() / lit.count() as f64;
            if mean.is_nan() {
                return Err(Error::shape("the flat field has no value above 0".to_owned()));
            }
            for value in gains[channel..].iter_mut().step_by(channels) {
                *value = if is_lit(value) { (mean / f64::from(*value)) as f32 } else { 1.0 };
            }
        }
        Ok(Self { size: shading.size(), channels, gains })
    }

    /// Estimates the shading from the tiles of one channel in any number of wells or planes, on
    /// that many threads or on one for each core. Tiles that cannot be read are passed over.
    ///
    /// Each tile is scaled to one brightness, and a smooth surface is fitted to their median.
    ///
    /// # Errors
    /// If fewer than four tiles can be read and are lit.
    pub fn estimate(wells: &[&dyn Tiles], threads: Option<usize>) -> Result<Self> {
        let present = wells.iter().flat_map(|&tiles| {
            (0..tiles.count()).filter(|&tile| !tiles.is_hole(tile)).map(move |tile| (tiles, tile))
        });
        let mut sampled = scattered(present.collect());
        sampled.truncate(MOST_TILES);
        threads::run(threads, || {
            let profile = |&(tiles, tile): &(&dyn Tiles, usize)| {
                let image = Source::read_any(tiles, tile).ok()?;
                let format = image.format();
                Some((format, with_samples!(image.samples(), values => profile(values, format))?))
            };
            let mut profiles: Vec<_> = sampled.par_iter().filter_map(profile).collect();
            let first = profiles.first().map(|(format, _)| *format);
            profiles.retain(|(format, _)| Some(*format) == first);
            let Some(format) = first.filter(|_| profiles.len() >= LEAST_TILES) else {
                return Err(Error::shape(format!(
                    "shading cannot be estimated from {} tiles with a background above 0, only \
                     from {LEAST_TILES} or more; give an image of it",
                    profiles.len()
                )));
            };
            let ([width, height], channels) = (format.size, format.channels);
            let mut shading = vec![0.0; width * height * channels];
            for channel in 0..channels {
                let usual = |block: usize| {
                    libm::log(
                        median(profiles.iter().map(|(_, blocks)| blocks[channel][block])).max(0.01),
                    )
                };
                let surface = fit(std::array::from_fn(usual), format.size);
                let values = shading[channel..].iter_mut().step_by(channels);
                values.zip(surface).for_each(|(value, fitted)| *value = libm::exp(fitted) as f32);
            }
            Self::new(&Image::new(shading, width, height)?)
        })
    }

    /// Fails unless it suits tiles of that format.
    pub(super) fn check(&self, tiles: Format) -> Result<()> {
        let Self { size: size @ [width, height], channels, .. } = *self;
        if size == tiles.size && (channels == 1 || channels == tiles.channels) {
            return Ok(());
        }
        Err(Error::shape(format!(
            "the flat field has {width} x {height} pixels of {channels} values, but a tile has {tiles}"
        )))
    }

    /// The corrected tile. Whole values are rounded, and stop at the greatest of their type.
    pub(super) fn correct(&self, tile: &Image) -> Result<Image<'static>> {
        fn scaled<T: Sample>(values: &[T], gains: &[f32]) -> Vec<T> {
            let runs = values.chunks_exact(values.len() / gains.len()).zip(gains);
            let mut scaled = Vec::with_capacity(values.len());
            for (run, &gain) in runs {
                scaled.extend(run.iter().map(|&value| T::nearest(f64::from(value.into() * gain))));
            }
            scaled
        }
        let [width, height] = self.size;
        with_samples!(tile.samples(), values => Image::new(scaled(values, &self.gains), width, height))
    }
}

fn floats<T: Sample>(values: &[T]) -> Vec<f32> {
    values.iter().map(|&value| value.into()).collect()
}

/// For each channel, the median of each block over the median of them all. `None` if that is dark.
fn profile<T: Sample>(values: &[T], format: Format) -> Option<Vec<Vec<f64>>> {
    let spots = |block: usize, k: usize| {
        let spots = block * PIXELS..(block + 1) * PIXELS;
        spots.map(move |spot| (2 * spot + 1) * format.size[k] / (2 * BLOCKS * PIXELS))
    };
    let channel = |channel: usize| {
        let block = |block: usize| {
            let pixels = spots(block / BLOCKS, 1)
                .flat_map(|y| spots(block % BLOCKS, 0).map(move |x| y * format.size[0] + x));
            let values = pixels.map(|pixel| values[pixel * format.channels + channel].into());
            median(values.map(f64::from).filter(|value| value.is_finite()))
        };
        let blocks: Vec<f64> = (0..BLOCKS * BLOCKS).map(block).collect();
        let level = median(blocks.iter().copied());
        // A colour that the sample lacks has no shading to find.
        (level > 0.0).then(|| blocks.into_iter().map(|block| block / level).collect::<Vec<_>>())
    };
    let channels: Vec<_> = (0..format.channels).map(channel).collect();
    let even = || vec![1.0; BLOCKS * BLOCKS];
    let is_lit = channels.iter().any(Option::is_some);
    is_lit.then(|| channels.into_iter().map(|blocks| blocks.unwrap_or_else(even)).collect())
}
