//! What the samples of one plane of a TIFF stand for: their type, and their colours.

use bytemuck::cast_vec;
use half::f16;
use spanwood_core::Sample;
use tiff::tags::Tag;

use super::chunks::{Bits, Layout};
use super::codec::Codec;
use super::{Tags, unsupported};
use crate::image::wide::{Wide, Word};
use crate::image::{Cause, Plane, View, first_channels};

const GDAL_NO_DATA: Tag = Tag::Unknown(42113);

// The values of PhotometricInterpretation.
const MIN_IS_WHITE: usize = 0;
const MIN_IS_BLACK: usize = 1;
const RGB: usize = 2;
const PALETTE: usize = 3;
const CMYK: usize = 5;
const YCBCR: usize = 6;

// The values of SampleFormat.
const UNSIGNED: usize = 1;
const SIGNED: usize = 2;
const FLOAT: usize = 3;

pub fn read(tags: &mut Tags, layout: &Layout, view: View) -> Result<Plane, Cause> {
    let Layout { size, samples, bits, .. } = *layout;
    let photometric = tags.number(Tag::PhotometricInterpretation)?.unwrap_or(MIN_IS_BLACK);
    let format = tags.number(Tag::SampleFormat)?.unwrap_or(UNSIGNED);
    let is_jpeg = matches!(layout.codec, Codec::Jpeg(_));
    match (photometric, samples, format, bits) {
        (MIN_IS_WHITE | MIN_IS_BLACK | PALETTE, ..)
        | (RGB, 3.., ..)
        | (CMYK, 4 | 5, UNSIGNED, 8 | 16) => {}
        (YCBCR, 3, UNSIGNED, 8)
            if is_jpeg && !layout.is_planar || tags.numbers(Tag::ChromaSubsampling)? == [1, 1] => {}
        (YCBCR, ..) => return Err(unsupported("its pixels are subsampled YCbCr")),
        _ => {
            return Err(unsupported(format_args!(
                "its pixels have photometric interpretation {photometric}, with {samples} samples"
            )));
        }
    }
    if layout.is_sparse() && tags.text(GDAL_NO_DATA).is_some_and(|value| value != "0") {
        return Err(unsupported("it leaves out tiles, which stand for another value than 0"));
    }
    let alpha = has_alpha(tags, layout)?;
    let shape = Shape { size, colours: samples - usize::from(alpha), alpha };
    let is_negative = photometric == MIN_IS_WHITE && view == View::Shown;
    let mut reader = Reader { tags, layout, is_negative, colours: shape.colours };
    let plane = match (format, bits) {
        (UNSIGNED, 8) if photometric == YCBCR => shape.plane(rgb(reader.whole(!0)?)),
        (UNSIGNED, 8) if photometric == CMYK => shape.inked(reader.whole(!0)?, u8::MAX),
        (UNSIGNED, 16) if photometric == CMYK => shape.inked(reader.whole(!0)?, u16::MAX),
        (UNSIGNED, ..=8) => shape.plane(reader.whole(u8::MAX >> (8 - bits))?),
        (UNSIGNED, ..=16) => shape.plane(reader.whole(u16::MAX >> (16 - bits))?),
        (UNSIGNED, 32) => shape.wide(widened::<u32, u64>(reader.whole(!0)?)),
        (UNSIGNED, 64) => shape.wide::<u64>(reader.whole(!0)?),
        (SIGNED, 8) => shape.plane(widened::<i8, f32>(cast_vec(reader.whole(!0u8)?))),
        (SIGNED, 16) => shape.plane(widened::<i16, f32>(cast_vec(reader.whole(!0u16)?))),
        (SIGNED, 32) => shape.wide(widened::<i32, i64>(cast_vec(reader.whole(!0u32)?))),
        (SIGNED, 64) => shape.wide::<i64>(cast_vec(reader.whole(!0u64)?)),
        (FLOAT, 16) => shape.plane(reader.real(|bits| f16::from_bits(bits).to_f32())?),
        (FLOAT, 32) => shape.plane(reader.real(f32::from_bits)?),
        (FLOAT, 64) => shape.wide(reader.real(f64::from_bits)?),
        _ => Err(unsupported(format_args!("its samples have format {format}, in {bits} bits"))),
    }?;
    // ImageJ keeps a colour map in grey images too, where it only tints what was measured.
    let palette = if photometric == PALETTE { Some(tags.numbers(Tag::ColorMap)?) } else { None };
    Ok(Plane { palette, ..plane })
}

/// Whether the last sample is opacity. Unless it is told otherwise, tifffile marks the fourth of
/// any four channels so, and that is believed only of what could be a picture.
fn has_alpha(tags: &mut Tags, layout: &Layout) -> Result<bool, Cause> {
    let is_marked = layout.samples > 1 && matches!(tags.numbers(Tag::ExtraSamples)?[..], [1 | 2]);
    if !is_marked || layout.bits == 8 && !layout.is_planar {
        return Ok(is_marked);
    }
    Ok(tags.tiff.tags(0)?.text(Tag::Software).is_none_or(|software| software != "tifffile.py"))
}

struct Reader<'a, 'tiff> {
    tags: &'a mut Tags<'tiff>,
    layout: &'a Layout,
    /// Whether the colours are to be inverted.
    is_negative: bool,
    colours: usize,
}

impl Reader<'_, '_> {
    /// Whole numbers, of which `full` has every bit set.
    fn whole<T: Bits + std::ops::BitXor<Output = T>>(&mut self, full: T) -> Result<Vec<T>, Cause> {
        let values = self.layout.read::<T>(self.tags.tiff)?;
        Ok(self.inverted(values, |value| value ^ full))
    }

    fn real<T: Bits, F: Copy + From<f32> + std::ops::Sub<Output = F>>(
        &mut self,
        convert: fn(T) -> F,
    ) -> Result<Vec<F>, Cause> {
        let values = self.layout.read::<T>(self.tags.tiff)?.into_iter().map(convert).collect();
        Ok(self.inverted(values, |value| F::from(1.0) - value))
    }

    fn inverted<T: Copy>(&self, mut values: Vec<T>, invert: impl Fn(T) -> T) -> Vec<T> {
        if self.is_negative {
            for pixel in values.chunks_exact_mut(self.layout.samples) {
                pixel[..self.colours].iter_mut().for_each(|value| *value = invert(*value));
            }
        }
        values
    }
}

fn widened<T, W: From<T>>(values: Vec<T>) -> Vec<W> {
    values.into_iter().map(W::from).collect()
}

/// What each pixel's values are.
struct Shape {
    size: [usize; 2],
    colours: usize,
    alpha: bool,
}

impl Shape {
    fn plane<T: Sample>(&self, values: Vec<T>) -> Result<Plane, Cause> {
        Plane::new(values, self.size, self.colours, self.alpha)
    }

    fn wide<T: Word>(&self, values: Vec<T>) -> Result<Plane, Cause> {
        let plane = self.plane(values.iter().map(|value| value.real() as f32).collect())?;
        let values = first_channels(values, self.colours, self.colours + usize::from(self.alpha));
        Ok(Plane { wide: Some(Wide::new(values)), ..plane })
    }

    /// CMYK as the RGB light that the inks leave.
    fn inked<T: Sample>(&self, mut values: Vec<T>, full: T) -> Result<Plane, Cause> {
        let channels = self.colours + usize::from(self.alpha);
        let left = |ink: T| f64::from(full.into() - ink.into());
        for pixel in values.chunks_exact_mut(channels) {
            let lit = left(pixel[3]) / f64::from(full.into());
            pixel[..3].iter_mut().for_each(|ink| *ink = T::nearest(left(*ink) * lit));
            pixel[3] = pixel[channels - 1];
        }
        Plane::new(values, self.size, 3, self.alpha)
    }
}

/// JPEG's luma and chroma as RGB, by the coefficients of JFIF.
fn rgb(mut values: Vec<u8>) -> Vec<u8> {
    for pixel in values.as_chunks_mut::<3>().0 {
        let [luma, blue, red] = pixel.map(f32::from);
        let (blue, red) = (blue - 128.0, red - 128.0);
        let tints = [1.402 * red, -0.344_136 * blue - 0.714_136 * red, 1.772 * blue];
        *pixel = tints.map(|tint| (luma + tint + 0.5) as u8);
    }
    values
}
