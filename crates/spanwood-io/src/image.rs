//! Images from TIFF, PNG, JPEG and BMP files, which are told apart by content.

pub(crate) mod contents;
mod orientation;
mod pictures;
mod single;
mod tiff;
mod wide;

use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::Path;

use spanwood_core::{Image, Sample, reserve};
use zune_jpeg::zune_core::options::DecoderOptions;

pub use self::pictures::{Picture, Pictures};
use self::single::Single;
use self::tiff::Tiff;
pub use self::wide::{Wide, narrowed};
use crate::contained::contained;

/// Why an image cannot be read. The file is not named.
pub(crate) type Cause = Box<dyn Error + Send + Sync>;

/// The most memory that one image may take, so that a damaged header exhausts none.
const MOST_BYTES: usize = 1 << 31;

/// Where in its file a plane is. The default is the first plane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// The offset of a TIFF's directory, or 0 for the first.
    pub directory: u64,
    /// The plane's number, where one directory stands for a whole stack.
    pub frame: u64,
}

/// What becomes of a TIFF in which 0 is white.
#[derive(Clone, Copy, PartialEq)]
enum View {
    /// It keeps its values, which are measurements.
    Stored,
    /// It is inverted, as a viewer shows it.
    Shown,
}

enum Opened {
    Tiff(Box<Tiff>),
    Single(Single),
}

impl Opened {
    fn read(self, page: Page, view: View) -> Result<Plane, Cause> {
        match self {
            Self::Tiff(mut tiff) => tiff.read(page, view),
            Self::Single(single) => single.read(),
        }
    }
}

/// One plane as it is stored, and what the file says of how to show it.
struct Plane {
    /// Values that are neither 8-bit nor 16-bit unsigned become `f32`.
    image: Image<'static>,
    /// The same values, if `f32` may have rounded them.
    wide: Option<Wide>,
    /// If there is transparency, whether each pixel shows at all.
    visible: Option<Vec<bool>>,
    /// Whether there is transparency, and it varies.
    is_translucent: bool,
    /// As in TIFF and Exif, where 1 is upright.
    orientation: u16,
    /// A TIFF's reds, greens and blues, which its values index.
    palette: Option<Vec<u64>>,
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
        let opacities = (alpha && colours < channels)
            .then(|| values[colours..].iter().step_by(channels).map(|&opacity| opacity.into()));
        let is_translucent = opacities
            .clone()
            .is_some_and(|mut all| all.any(|opacity| opacity != values[colours].into()));
        let visible = opacities.map(|all| all.map(|opacity| opacity > 0.0).collect());
        let values = first_channels(values, colours, channels);
        let image = Image::new(T::wrap(values.into()), width, height).map_err(damaged)?;
        Ok(Self { image, wide: None, visible, is_translucent, orientation: 1, palette: None })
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

/// Reads the stored values of one plane of a file. Transparency is dropped, and so is a TIFF's
/// palette, with which microscopes only tint what they measured.
pub(crate) fn decode(path: &Path, page: Page) -> Result<Image<'static>, Cause> {
    Ok(decoding(|| open(path)?.read(page, View::Stored))?.image)
}

/// Whether [`decode`] would drop a transparency that varies, and so may be a measurement.
pub(crate) fn is_translucent(path: &Path, page: Page) -> bool {
    decoding(|| open(path)?.read(page, View::Stored)).is_ok_and(|plane| plane.is_translucent)
}

/// Whether the name ends as that of an image does.
pub(crate) fn has_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["tif", "tiff", "btf", "png", "jpg", "jpeg", "bmp"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

fn open(path: &Path) -> Result<Opened, Cause> {
    let mut reader = BufReader::with_capacity(1 << 14, File::open(path)?);
    Ok(match reader.fill_buf()? {
        [] => return Err("the file is empty".into()),
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => {
            Opened::Tiff(Box::new(Tiff::open(reader)?))
        }
        [0x89, b'P', b'N', b'G', ..] => Opened::Single(Single::png(reader)?),
        [0xff, 0xd8, ..] => Opened::Single(Single::jpeg(reader)?),
        [b'B', b'M', ..] => Opened::Single(Single::bmp(reader)?),
        _ => return Err("it is not a TIFF, PNG, JPEG or BMP image".into()),
    })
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

fn jpeg_options() -> DecoderOptions {
    // A lenient decoder would fill the end of a truncated file with grey.
    DecoderOptions::default().set_strict_mode(true).set_max_width(1 << 15).set_max_height(1 << 15)
}
