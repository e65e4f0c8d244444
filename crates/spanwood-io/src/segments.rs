//! An image's regions as a file of labels, or as a picture.

mod overlay;

use std::io::{self, Cursor, Write};
use std::path::Path;

use spanwood_core::Image;
use tiff::encoder::colortype::{ColorType, Gray16, GrayI32, RGB8};
use tiff::encoder::{Compression, DeflateLevel, TiffEncoder, TiffValue};

pub use self::overlay::Drawing;
use crate::error::{Place, Result};
use crate::output::Output;
use crate::table::npy::header;

/// The most regions that 16 bits can tell apart, since 65,535 stands for -1.
const MOST_SHORT: usize = u16::MAX as usize;

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A kind of file for labels.
#[derive(Clone, Copy, Debug)]
pub enum LabelFormat {
    /// NumPy's, of 32-bit integers.
    Npy,
    /// 16-bit grey.
    Png,
    /// 16-bit grey.
    Tiff,
    /// 32-bit integers, for more regions.
    WideTiff,
}

impl LabelFormat {
    /// The kind that the name asks for, if it can hold that many regions.
    pub fn of(path: &Path, regions: usize) -> Result<Self> {
        let refusal = |cause: &str| Err(Place::file(path.display()).error(cause));
        match (extension(path).as_str(), regions <= MOST_SHORT) {
            ("npy", _) => Ok(Self::Npy),
            ("png", true) => Ok(Self::Png),
            ("png", false) => refusal("a PNG holds at most 65535 regions; use .npy or .tif"),
            ("tif" | "tiff", true) => Ok(Self::Tiff),
            ("tif" | "tiff", false) => Ok(Self::WideTiff),
            _ => refusal("the labels' name must end in .npy, .png or .tif"),
        }
    }

    /// Writes the labels of an image of that width and height.
    pub fn write(self, output: &Output, labels: &[i32], size: [usize; 2]) -> Result<()> {
        let short = || labels.iter().map(|&label| label as u16);
        output.write(|out| match self {
            Self::Npy => npy(out, labels, size),
            Self::Png => {
                let bytes: Vec<u8> = short().flat_map(u16::to_be_bytes).collect();
                png(out, &bytes, size, png::ColorType::Grayscale, png::BitDepth::Sixteen)
            }
            Self::Tiff => tiff::<Gray16>(out, &short().collect::<Vec<_>>(), size),
            Self::WideTiff => tiff::<GrayI32>(out, labels, size),
        })
    }
}

/// A kind of file for a picture of the regions.
#[derive(Clone, Copy, Debug)]
pub enum OverlayFormat {
    /// 8-bit RGB.
    Png,
    /// 8-bit RGB.
    Tiff,
}

impl OverlayFormat {
    /// The kind that the name asks for.
    pub fn of(path: &Path) -> Result<Self> {
        match extension(path).as_str() {
            "png" => Ok(Self::Png),
            "tif" | "tiff" => Ok(Self::Tiff),
            _ => {
                Err(Place::file(path.display()).error("an overlay's name must end in .png or .tif"))
            }
        }
    }

    /// Draws an image's regions.
    pub fn write(
        self,
        output: &Output,
        image: &Image,
        labels: &[i32],
        drawing: Drawing,
    ) -> Result<()> {
        let (pixels, size) = (drawing.draw(image, labels), image.size());
        let bytes = pixels.as_flattened();
        output.write(|out| match self {
            Self::Png => png(out, bytes, size, png::ColorType::Rgb, png::BitDepth::Eight),
            Self::Tiff => tiff::<RGB8>(out, bytes, size),
        })
    }
}

fn npy(out: &mut dyn Write, labels: &[i32], [width, height]: [usize; 2]) -> io::Result<()> {
    header::write(out, "<i4", [height, width])?;
    out.write_all(&labels.iter().flat_map(|label| label.to_le_bytes()).collect::<Vec<_>>())
}

fn png(
    out: &mut dyn Write,
    bytes: &[u8],
    [width, height]: [usize; 2],
    colour: png::ColorType,
    depth: png::BitDepth,
) -> io::Result<()> {
    let mut encoder = png::Encoder::new(out, width as u32, height as u32);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    // Anything slower would take longer than finding the regions does.
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(bytes)?;
    Ok(writer.finish()?)
}

fn tiff<C: ColorType>(out: &mut dyn Write, values: &[C::Inner], size: [usize; 2]) -> io::Result<()>
where
    [C::Inner]: TiffValue,
{
    let mut file = Cursor::new(Vec::new());
    let written = TiffEncoder::new(&mut file).and_then(|encoder| {
        let mut encoder = encoder.with_compression(Compression::Deflate(DeflateLevel::Fast));
        encoder.write_image::<C>(size[0] as u32, size[1] as u32, values)
    });
    written.map_err(io::Error::other)?;
    out.write_all(file.get_ref())
}
