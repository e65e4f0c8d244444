//! The pixels of a TIFF. They are always the file's own, whatever other files its metadata names.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};

use spanwood_core::{Image, Samples};
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::Tag;
use tiff::{ColorType, TiffError};

use super::{Cause, MOST_BYTES, damaged, first_channels, too_large, unreadable};

/// One type of reader for files and memory, so that the decoder is compiled once.
pub trait Bytes: Read + Seek {}
impl<T: Read + Seek> Bytes for T {}

pub type Tiff = Decoder<Box<dyn Bytes>>;

const PALETTE: u16 = 3;

pub fn open(reader: impl Bytes + 'static) -> Result<Tiff, Cause> {
    let mut limits = Limits::default();
    limits.decoding_buffer_size = MOST_BYTES;
    limits.intermediate_buffer_size = MOST_BYTES;
    // The description of a whole experiment runs to many megabytes.
    limits.ifd_value_size = 1 << 28;
    Ok(Decoder::new(Box::new(reader) as Box<dyn Bytes>).map_err(explained)?.with_limits(limits))
}

/// Moves to the next image of this one's size, passing over thumbnails, and says if there is one.
pub fn next_plane(tiff: &mut Tiff) -> Result<bool, Cause> {
    let size = tiff.dimensions().map_err(explained)?;
    while tiff.more_images() {
        tiff.next_image().map_err(explained)?;
        if tiff.dimensions().map_err(explained)? == size {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn read(reader: BufReader<File>, plane: usize) -> Result<Image<'static>, Cause> {
    let at_plane = |mut tiff: Tiff| {
        for planes in 1..=plane {
            if !next_plane(&mut tiff)? {
                return Err(
                    format!("it has no channel {}, as the other tiles do", planes + 1).into()
                );
            }
        }
        Ok::<_, Cause>(tiff)
    };
    let mut tiff = at_plane(open(reader)?)?;
    if tiff.find_tag_unsigned(Tag::PhotometricInterpretation).map_err(explained)? == Some(PALETTE) {
        tiff = at_plane(open(Cursor::new(without_palette(&mut tiff)?))?)?;
    }
    pixels(&mut tiff).map_err(explained)?
}

fn pixels(tiff: &mut Tiff) -> Result<Result<Image<'static>, Cause>, TiffError> {
    let (width, height) = tiff.dimensions()?;
    let colour = tiff.colortype()?;
    let has_alpha =
        matches!(tiff.find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)?.as_deref(), Some([1 | 2]));
    let kept = match colour {
        ColorType::Gray(8..) | ColorType::GrayA(8..) => 1,
        ColorType::RGB(_) | ColorType::RGBA(_) | ColorType::YCbCr(8) => 3,
        ColorType::Multiband { bit_depth: 8.., num_samples } => {
            usize::from(num_samples) - usize::from(has_alpha)
        }
        other => {
            return Ok(Err(format!(
                "its pixels are {other:?}; save it as grey or RGB, of 8 bits or more"
            )
            .into()));
        }
    };
    let mut values = DecodingResult::U8(Vec::new());
    let layout = tiff.read_image_to_buffer(&mut values)?;
    if layout.complete_len > MOST_BYTES {
        return Err(TiffError::LimitsExceeded);
    }
    let shape = Shape { pixels: width as usize * height as usize, planes: layout.planes, kept };
    let samples: Samples = match values {
        DecodingResult::U8(values) if matches!(colour, ColorType::YCbCr(_)) => {
            rgb(shape.arrange(values)).into()
        }
        DecodingResult::U8(values) => shape.arrange(values).into(),
        DecodingResult::U16(values) => shape.arrange(values).into(),
        DecodingResult::F32(values) => shape.arrange(values).into(),
        DecodingResult::F16(values) => shape.floats(values, f32::from),
        DecodingResult::I8(values) => shape.floats(values, f32::from),
        DecodingResult::I16(values) => shape.floats(values, f32::from),
        DecodingResult::U32(values) => shape.floats(values, |value| value as f32),
        DecodingResult::I32(values) => shape.floats(values, |value| value as f32),
        DecodingResult::U64(values) => shape.floats(values, |value| value as f32),
        DecodingResult::I64(values) => shape.floats(values, |value| value as f32),
        DecodingResult::F64(values) => shape.floats(values, |value| value as f32),
    };
    Ok(Image::new(samples, width as usize, height as usize).map_err(damaged))
}

/// How the decoder's values are laid out, and how many of each pixel's are wanted.
struct Shape {
    pixels: usize,
    planes: usize,
    kept: usize,
}

impl Shape {
    fn arrange<T: Copy>(&self, values: Vec<T>) -> Vec<T> {
        let channels = (values.len() / self.pixels.max(1)).max(1);
        let kept = self.kept.min(channels);
        if self.planes == 1 {
            return first_channels(values, channels, kept);
        }
        (0..self.pixels * kept).map(|at| values[at % kept * self.pixels + at / kept]).collect()
    }

    fn floats<T>(&self, values: Vec<T>, convert: fn(T) -> f32) -> Samples<'static> {
        self.arrange(values.into_iter().map(convert).collect()).into()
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

/// The file, with the current image marked as grey. Microscopes and ImageJ use a palette only to
/// tint the measured values, and the decoder reads no image that has one.
fn without_palette(tiff: &mut Tiff) -> Result<Vec<u8>, Cause> {
    let directory = tiff.ifd_pointer().map_or(0, |pointer| pointer.0 as usize);
    let mut bytes = Vec::new();
    tiff.inner().rewind()?;
    tiff.inner().read_to_end(&mut bytes)?;
    let word = if bytes.starts_with(b"II") { u16::to_le_bytes } else { u16::to_be_bytes };
    let (header, entry, value) = if bytes[2..4] == word(43) { (8, 20, 12) } else { (2, 12, 8) };
    let tag = word(Tag::PhotometricInterpretation.to_u16());
    let mut entries =
        bytes.get_mut(directory + header..).unwrap_or_default().chunks_exact_mut(entry);
    if let Some(entry) = entries.find(|entry| entry[..2] == tag) {
        entry[value..value + 2].copy_from_slice(&word(1));
    }
    Ok(bytes)
}

fn explained(error: TiffError) -> Cause {
    match error {
        TiffError::IoError(cause) => unreadable(cause),
        TiffError::LimitsExceeded => too_large(),
        TiffError::UnsupportedError(cause) => {
            format!("{cause}; save it as a plain, LZW or Deflate TIFF").into()
        }
        other => damaged(other),
    }
}
