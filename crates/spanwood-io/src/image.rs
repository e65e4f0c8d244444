//! Images from TIFF, PNG and JPEG files, which are told apart by content.

mod metadata;
mod tiff;

use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::Path;

use spanwood_core::{Image, Samples};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

pub use self::metadata::Metadata;

/// Why an image cannot be read. The file is not named.
pub(crate) type Cause = Box<dyn Error + Send + Sync>;

/// The most memory that one image may take, so that a damaged header exhausts none.
const MOST_BYTES: usize = 1 << 31;

enum Kind {
    Tiff,
    Png,
    Jpeg,
}

/// Reads one plane of a file. Only a TIFF has more than one. Transparency is dropped, and values
/// that are neither 8-bit nor 16-bit unsigned become `f32`.
pub(crate) fn decode(path: &Path, plane: usize) -> Result<Image<'static>, Cause> {
    let (kind, reader) = open(path)?;
    match kind {
        Kind::Tiff => tiff::read(reader, plane),
        _ if plane > 0 => Err("it holds one channel, but the other tiles hold more".into()),
        Kind::Png => png(reader),
        Kind::Jpeg => jpeg(reader),
    }
}

/// Whether the name ends as that of an image does.
pub(crate) fn has_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["tif", "tiff", "btf", "png", "jpg", "jpeg"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

fn open(path: &Path) -> Result<(Kind, BufReader<File>), Cause> {
    let mut reader = BufReader::with_capacity(1 << 14, File::open(path)?);
    let kind = match reader.fill_buf()? {
        [] => return Err("the file is empty".into()),
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Kind::Tiff,
        [0x89, b'P', b'N', b'G', ..] => Kind::Png,
        [0xff, 0xd8, ..] => Kind::Jpeg,
        _ => return Err("it is not a TIFF, PNG or JPEG image".into()),
    };
    Ok((kind, reader))
}

fn damaged(cause: impl std::fmt::Display) -> Cause {
    format!("the image is cut short or damaged ({})", cause.to_string().trim()).into()
}

fn unreadable(cause: std::io::Error) -> Cause {
    match cause.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::InvalidData | ErrorKind::InvalidInput => {
            damaged(cause)
        }
        _ => cause.into(),
    }
}

fn too_large() -> Cause {
    "the image is damaged, or takes more than 2 GiB".into()
}

fn png(reader: BufReader<File>) -> Result<Image<'static>, Cause> {
    let mut decoder = png::Decoder::new_with_limits(reader, png::Limits { bytes: MOST_BYTES });
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(damaged)?;
    let size = reader.output_buffer_size().filter(|&size| size <= MOST_BYTES);
    let mut bytes = vec![0; size.ok_or_else(too_large)?];
    let frame = reader.next_frame(&mut bytes).map_err(damaged)?;
    bytes.truncate(frame.buffer_size());
    let channels = frame.color_type.samples();
    let colours = if channels < 3 { 1 } else { 3 };
    let samples: Samples = if frame.bit_depth == png::BitDepth::Sixteen {
        let words = bytes.as_chunks().0.iter().map(|&word| u16::from_be_bytes(word)).collect();
        first_channels(words, channels, colours).into()
    } else {
        first_channels(bytes, channels, colours).into()
    };
    Ok(Image::new(samples, frame.width as usize, frame.height as usize)?)
}

fn jpeg(reader: BufReader<File>) -> Result<Image<'static>, Cause> {
    // A lenient decoder would fill the end of a truncated file with grey.
    let options = DecoderOptions::default().set_strict_mode(true);
    let options = options.set_max_width(1 << 15).set_max_height(1 << 15);
    let mut decoder = JpegDecoder::new_with_options(reader, options);
    decoder.decode_headers().map_err(damaged)?;
    if decoder.input_colorspace() == Some(ColorSpace::Luma) {
        decoder.set_options(options.jpeg_set_out_colorspace(ColorSpace::Luma));
    }
    let (width, height) = decoder.output_dimensions().ok_or_else(|| damaged("it has no size"))?;
    Ok(Image::new(decoder.decode().map_err(damaged)?, width, height)?)
}

/// The first `kept` values of each pixel.
fn first_channels<T: Copy>(values: Vec<T>, channels: usize, kept: usize) -> Vec<T> {
    if kept == channels {
        return values;
    }
    values.chunks_exact(channels).flat_map(|pixel| &pixel[..kept]).copied().collect()
}
