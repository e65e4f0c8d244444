//! An image with its mask and settings, checked and put in the form that a backend needs.

use serde::{Deserialize, Serialize};

use super::{Cost, Lab, Linkage, Stretch};
use crate::names::float;
use crate::{Error, Image, Result};

/// The most pixels in an image.
pub const MAX_PIXELS: usize = 1 << 27;

// With these, no cost overflows f32 and no smoothed sum overflows 32 bits.
const MAX_CHANNELS: usize = 1024;
const MAX_COMPACTNESS: f64 = 1e6;
const MAX_SIGMA: f64 = 50.0;

/// What a caller chooses. The public builder documents each.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct Settings {
    pub linkage: Linkage,
    #[serde(with = "float")]
    pub compactness: f64,
    #[serde(with = "float")]
    pub sigma: f64,
    #[serde(rename = "connectivity")]
    pub neighbours: usize,
    pub lab: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { linkage: Linkage::Ward, compactness: 4.0, sigma: 0.0, neighbours: 4, lab: true }
    }
}

/// The input of the rounds.
pub struct Scene<'a> {
    /// The image, whose values are yet to be checked.
    pub image: &'a Image<'a>,
    /// Whether each pixel takes part.
    pub mask: Option<&'a [bool]>,
    /// The number that do.
    pub pixels: usize,
    /// Whether pixels that share only a corner touch.
    pub diagonals: bool,
    /// The tables, if the levels are grey or RGB and become CIELAB.
    pub lab: Option<&'static Lab>,
    /// The smoothing weights at distances of 0, 1 and so on. Colours are smoothed along rows and
    /// then columns, each time to the rounded weighted mean of the pixels that take part.
    pub taps: Vec<u32>,
    /// The cost of a merge.
    pub cost: Cost,
}

impl<'a> Scene<'a> {
    /// Checks the settings, and the sizes of the image and the mask.
    pub fn new(image: &'a Image, mask: Option<&'a [bool]>, settings: Settings) -> Result<Self> {
        let Settings { linkage, compactness, sigma, neighbours, lab } = settings;
        for (name, value, most) in
            [("compactness", compactness, MAX_COMPACTNESS), ("sigma", sigma, MAX_SIGMA)]
        {
            if !(0.0..=most).contains(&value) {
                return Err(Error::parameter(name, value, format!("from 0 to {most}")));
            }
        }
        if neighbours != 4 && neighbours != 8 {
            return Err(Error::parameter("connectivity", neighbours, "4 or 8"));
        }
        let ([width, height], channels) = (image.size(), image.channels());
        if width * height > MAX_PIXELS || channels > MAX_CHANNELS {
            return Err(Error::shape(format!(
                "the image has {}, but the limits are {MAX_PIXELS} pixels and {MAX_CHANNELS} \
                 channels; shrink it or work on parts of it",
                image.format()
            )));
        }
        if let Some(mask) = mask.filter(|mask| mask.len() != width * height) {
            let values = mask.len();
            let reason = format!("the mask has {values} values for {width} x {height} pixels");
            return Err(Error::shape(reason));
        }
        let pixels = mask.map_or(width * height, |mask| mask.iter().filter(|&&kept| kept).count());
        if pixels == 0 {
            return Err(Error::shape("the mask leaves out every pixel".to_owned()));
        }

        let lab = (lab && matches!(channels, 1 | 3)).then(Lab::tables);
        // Plain channels count by their mean, so that more of them do not make outlines ragged.
        let squared_unit = match lab {
            Some(_) => f64::from(Lab::UNIT * Lab::UNIT),
            None => Stretch::UNIT * Stretch::UNIT * channels as f64,
        };
        let pull = (compactness * compactness * squared_unit) as f32;
        let tap = |distance: u32| 256.0 * libm::exp(-0.5 * (f64::from(distance) / sigma).powi(2));
        let further = (1..).map(|distance| tap(distance).round() as u32).take_while(|&tap| tap > 0);
        let taps = [256].into_iter().chain(further).collect();
        let cost = Cost { linkage, channels, pull };
        Ok(Self { image, mask, pixels, diagonals: neighbours == 8, lab, taps, cost })
    }

    /// Whether a pixel takes part.
    #[inline(always)]
    pub fn holds(&self, pixel: usize) -> bool {
        self.mask.is_none_or(|mask| mask[pixel])
    }
}
