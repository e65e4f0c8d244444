//! The values of one plane of a TIFF, from however they are stored.

use spanwood_core::Sample;
use tiff::decoder::{BufferLayoutPreference, ChunkType, DecodingResult};
use tiff::tags::Tag;
use tiff::{ColorType, TiffError};

use super::tiff::{Tiff, limits};
use super::wide::{Wide, Word};
use super::{Cause, Plane, admit, first_channels};

pub fn pixels(tiff: &mut Tiff) -> Result<Result<Plane, Cause>, TiffError> {
    let (width, height) = tiff.dimensions()?;
    let colour = tiff.colortype()?;
    let alpha =
        matches!(tiff.find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)?.as_deref(), Some([1 | 2]));
    let colours = match colour {
        ColorType::Gray(1 | 2 | 4 | 8..) | ColorType::GrayA(8..) => 1,
        ColorType::RGB(8..) | ColorType::RGBA(8..) | ColorType::YCbCr(8) => 3,
        ColorType::CMYK(8 | 16) | ColorType::CMYKA(8 | 16) => 4,
        ColorType::Multiband { bit_depth: 8.., num_samples } => {
            usize::from(num_samples) - usize::from(alpha)
        }
        other => {
            return Ok(Err(format!(
                "its pixels are {other:?}; save it as grey or RGB, of 8 bits or more"
            )
            .into()));
        }
    };
    let layout = tiff.image_buffer_layout()?;
    let size = [width as usize, height as usize];
    if let Err(cause) = admit(layout.complete_len.max(size[0] * size[1])) {
        return Ok(Err(cause));
    }
    let mut values = DecodingResult::U8(Vec::new());
    if layout.planes > 1 && tiff.get_chunk_type() == ChunkType::Tile {
        values.resize_to(&layout, &limits())?;
        planar_tiles(tiff, &layout, size, values.as_buffer(0).as_bytes_mut())?;
    } else {
        tiff.read_image_to_buffer(&mut values)?;
    }
    let shape = Shape { size, planes: layout.planes, colours, alpha };
    Ok(match (values, colour) {
        (DecodingResult::U8(values), ColorType::YCbCr(_)) => {
            Plane::new(rgb(shape.interleave(values)), size, 3, false)
        }
        (DecodingResult::U8(values), ColorType::Gray(bits @ ..8)) => {
            shape.plane(unpacked(&values, size[0], bits.into()))
        }
        (DecodingResult::U8(values), ColorType::CMYK(_) | ColorType::CMYKA(_)) => {
            shape.inked(values, u8::MAX)
        }
        (DecodingResult::U16(values), ColorType::CMYK(_) | ColorType::CMYKA(_)) => {
            shape.inked(values, u16::MAX)
        }
        (DecodingResult::U8(values), _) => shape.plane(values),
        (DecodingResult::U16(values), _) => shape.plane(values),
        (DecodingResult::F32(values), _) => shape.plane(values),
        (DecodingResult::F16(values), _) => shape.floats(values, f32::from),
        (DecodingResult::I8(values), _) => shape.floats(values, f32::from),
        (DecodingResult::I16(values), _) => shape.floats(values, f32::from),
        (DecodingResult::U32(values), _) => shape.wide(values.into_iter().map(u64::from).collect()),
        (DecodingResult::I32(values), _) => shape.wide(values.into_iter().map(i64::from).collect()),
        (DecodingResult::U64(values), _) => shape.wide(values),
        (DecodingResult::I64(values), _) => shape.wide(values),
        (DecodingResult::F64(values), _) => shape.wide(values),
    })
}

/// Fills one plane after another. The decoder would take the padding below the image for rows of
/// every plane but the first, and write it over the next plane or past the end.
fn planar_tiles(
    tiff: &mut Tiff,
    layout: &BufferLayoutPreference,
    [width, height]: [usize; 2],
    bytes: &mut [u8],
) -> Result<(), TiffError> {
    let (across, down) = tiff.chunk_dimensions();
    let (stride, mut next) = (layout.len / height, 0);
    let step = stride / width * across as usize;
    for band in
        bytes.chunks_mut(layout.len).flat_map(|plane| plane.chunks_mut(stride * down as usize))
    {
        for left in (0..stride).step_by(step) {
            let (mut tile, length) = (tiff.read_chunk(next)?, step.min(stride - left));
            for (row, part) in
                band.chunks_mut(stride).zip(tile.as_buffer(0).as_bytes().chunks(length))
            {
                row[left..][..length].copy_from_slice(part);
            }
            next += 1;
        }
    }
    Ok(())
}

/// How the decoder's values are laid out, and what each pixel's are.
struct Shape {
    size: [usize; 2],
    planes: usize,
    colours: usize,
    alpha: bool,
}

impl Shape {
    fn interleave<T: Copy>(&self, values: Vec<T>) -> Vec<T> {
        if self.planes <= 1 {
            return values;
        }
        let pixels = values.len() / self.planes;
        (0..values.len()).map(|at| values[at % self.planes * pixels + at / self.planes]).collect()
    }

    fn plane<T: Sample>(&self, values: Vec<T>) -> Result<Plane, Cause> {
        Plane::new(self.interleave(values), self.size, self.colours, self.alpha)
    }

    fn floats<T>(&self, values: Vec<T>, convert: fn(T) -> f32) -> Result<Plane, Cause> {
        self.plane(values.into_iter().map(convert).collect())
    }

    fn wide<T: Word>(&self, values: Vec<T>) -> Result<Plane, Cause> {
        let plane = self.plane(values.iter().map(|value| value.real() as f32).collect())?;
        let channels = values.len() / (self.size[0] * self.size[1]);
        let values = first_channels(self.interleave(values), self.colours, channels);
        Ok(Plane { wide: Some(Wide::new(values)), ..plane })
    }

    /// CMYK as the RGB light that the inks leave.
    fn inked<T: Sample>(&self, values: Vec<T>, full: T) -> Result<Plane, Cause> {
        let mut values = self.interleave(values);
        let channels = (values.len() / (self.size[0] * self.size[1]).max(1)).max(4);
        let left = |ink: T| f64::from(full.into() - ink.into());
        for pixel in values.chunks_exact_mut(channels) {
            let lit = left(pixel[3]) / f64::from(full.into());
            pixel[..3].iter_mut().for_each(|ink| *ink = T::nearest(left(*ink) * lit));
            pixel[3] = pixel[channels - 1];
        }
        Plane::new(values, self.size, 3, self.alpha)
    }
}

/// Values of under 8 bits, a byte each. Every row starts on a byte.
fn unpacked(bytes: &[u8], width: usize, bits: usize) -> Vec<u8> {
    let value = |row: &[u8], bit: usize| row[bit / 8] << (bit % 8) >> (8 - bits);
    let rows = bytes.chunks_exact((width * bits).div_ceil(8).max(1));
    rows.flat_map(|row| (0..width).map(move |x| value(row, x * bits))).collect()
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
