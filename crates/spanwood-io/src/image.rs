//! Images from TIFF, PNG and JPEG files, which are told apart by content.

mod metadata;
mod orientation;
mod pictures;
mod samples;
mod tiff;
mod wide;

use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::Path;

use spanwood_core::{Image, Sample, reserve};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

pub use self::metadata::Metadata;
pub use self::pictures::{Picture, Pictures};
pub use self::wide::{Wide, narrowed};
use crate::contained::contained;

/// Why an image cannot be read. The file is not named.
pub(crate) type Cause = Box<dyn Error + Send + Sync>;

/// The most memory that one image may take, so that a damaged header exhausts none.
const MOST_BYTES: usize = 1 << 31;

enum Kind {
    Tiff,
    Png,
    Jpeg,
}

/// One plane as it is stored, and what the file says of how to show it.
struct Plane {
    /// Values that are neither 8-bit nor 16-bit unsigned become `f32`.
    image: Image<'static>,
    /// The same values, if `f32` may have rounded them.
    wide: Option<Wide>,
    /// If there is transparency, whether each pixel shows at all.
    visible: Option<Vec<bool>>,
    /// As in TIFF and Exif, where 1 is upright.
    orientation: u16,
    /// A TIFF's reds, greens and blues, which its values index.
    palette: Option<Vec<u16>>,
}

impl Plane {
    /// Keeps the first `colours` channels. With `alpha`, the next one is the opacity.
    fn new<T: Sample>(
        values: Vec<T>,
        [width, height]: [usize; 2],
        colours: usize,
        alpha: bool,
    ) -> Result<Self, Cause> {
        let channels = (values.len() / (width * height).max(1)).max(1);
        let pixels = values.chunks_exact(channels);
        let visible = (alpha && colours < channels)
            .then(|| pixels.map(|pixel| pixel[colours].into() > 0.0).collect());
        let values = first_channels(values, colours, channels);
        let image = Image::new(T::wrap(values.into()), width, height).map_err(damaged)?;
        Ok(Self { image, wide: None, visible, orientation: 1, palette: None })
    }
}

fn first_channels<T: Copy>(values: Vec<T>, kept: usize, channels: usize) -> Vec<T> {
    match kept < channels {
        true => values.chunks_exact(channels).flat_map(|pixel| &pixel[..kept]).copied().collect(),
        false => values,
    }
}

/// Runs a decoder, whose panic becomes an error.
fn decoding<T>(work: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    contained(work).unwrap_or_else(|| Err(damaged("the decoder cannot make sense of it")))
}

/// Reads the stored values of one plane of a file. Only a TIFF has more than one. Transparency is
/// dropped, and so is a TIFF's palette, with which microscopes only tint what they measured.
pub(crate) fn decode(path: &Path, plane: usize) -> Result<Image<'static>, Cause> {
    let (kind, reader) = open(path)?;
    let plane = decoding(|| match kind {
        Kind::Tiff => tiff::Planes::open(reader)?.read(plane),
        _ if plane > 0 => Err("it holds one channel, but the other tiles hold more".into()),
        Kind::Png => png(reader),
        Kind::Jpeg => jpeg(reader),
    });
    Ok(plane?.image)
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

/// Fails unless an image of that many bytes can be decoded, and then converted.
fn admit(bytes: usize) -> Result<(), Cause> {
    if bytes > MOST_BYTES {
        return Err(too_large());
    }
    Ok(reserve(2 * bytes, format_args!("the image"))?)
}

fn png(reader: BufReader<File>) -> Result<Plane, Cause> {
    let mut decoder = png::Decoder::new_with_limits(reader, png::Limits { bytes: MOST_BYTES });
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(damaged)?;
    let size = reader.output_buffer_size().ok_or_else(too_large)?;
    let mut bytes = admit(size).map(|()| vec![0; size])?;
    let frame = reader.next_frame(&mut bytes).map_err(damaged)?;
    bytes.truncate(frame.buffer_size());
    let colours = if frame.color_type.samples() < 3 { 1 } else { 3 };
    let size = [frame.width as usize, frame.height as usize];
    let plane = if frame.bit_depth == png::BitDepth::Sixteen {
        let words = bytes.as_chunks().0.iter().map(|&word| u16::from_be_bytes(word)).collect();
        Plane::new(words, size, colours, true)?
    } else {
        Plane::new(bytes, size, colours, true)?
    };
    let exif = reader.info().exif_metadata.as_deref();
    Ok(Plane { orientation: orientation::in_exif(exif), ..plane })
}

fn jpeg(reader: BufReader<File>) -> Result<Plane, Cause> {
    // A lenient decoder would fill the end of a truncated file with grey.
    let options = DecoderOptions::default().set_strict_mode(true);
    let options = options.set_max_width(1 << 15).set_max_height(1 << 15);
    let mut decoder = JpegDecoder::new_with_options(reader, options);
    decoder.decode_headers().map_err(damaged)?;
    if decoder.input_colorspace() == Some(ColorSpace::Luma) {
        decoder.set_options(options.jpeg_set_out_colorspace(ColorSpace::Luma));
    }
    let (width, height) = decoder.output_dimensions().ok_or_else(|| damaged("it has no size"))?;
    admit(decoder.output_buffer_size().ok_or_else(too_large)?)?;
    let plane = Plane::new(decoder.decode().map_err(damaged)?, [width, height], 3, false)?;
    Ok(Plane { orientation: orientation::in_exif(decoder.exif().map(Vec::as_slice)), ..plane })
}
