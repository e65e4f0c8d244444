//! Writing a mosaic: as a tiled, pyramidal OME-TIFF of any size, or as a PNG.

mod bigtiff;
mod ome;
mod pyramid;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use spanwood_core::{Depth, Format, Image, Samples, with_samples};

use self::bigtiff::BigTiff;
use self::pyramid::Pyramid;
use crate::error::{Place, Result};

/// A PNG is made in memory, and viewers open it whole.
const MOST_PNG_BYTES: usize = 256 << 20;

/// Makes the part of one channel that has this corner and this size.
pub type Render<'a> =
    Box<dyn Fn([usize; 2], [usize; 2]) -> spanwood_core::Result<Image<'static>> + 'a>;

/// A mosaic's file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MosaicFormat {
    /// Any size, type and number of channels.
    OmeTiff,
    /// One small channel of 8 or 16 bits.
    Png,
}

impl MosaicFormat {
    /// The format that a file's extension names.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("tif" | "tiff" | "btf") => Ok(Self::OmeTiff),
            Some("png") => Ok(Self::Png),
            _ => Err(Place::file(path.display())
                .error("a mosaic's name must end in .ome.tif, .tif or .png")),
        }
    }
}

/// A mosaic that is yet to be written.
pub struct MosaicFile<'a> {
    /// What viewers call the image.
    pub name: &'a str,
    /// The size and type of every channel.
    pub format: Format,
    /// The width and height of a pixel, in micrometres.
    pub pixel_size: Option<[f64; 2]>,
    /// The name of each channel. An empty one is left out.
    pub channels: &'a [&'a str],
    /// The threads that compress, or one for each core.
    pub threads: Option<usize>,
}

impl<'a> MosaicFile<'a> {
    /// Writes each channel in turn, from what `open` gives for it.
    pub fn write(
        &self,
        file: &mut File,
        format: MosaicFormat,
        open: &dyn Fn(usize) -> spanwood_core::Result<Render<'a>>,
    ) -> io::Result<()> {
        let open = |channel| open(channel).map_err(io::Error::other);
        if format == MosaicFormat::Png {
            return self.write_png(file, &open(0)?);
        }
        let mut tiff = BigTiff::new(file)?;
        let pyramid = Pyramid::new(self.format, self.threads)?;
        let channels =
            (0..self.channels.len()).map(|channel| pyramid.write(&mut tiff, &open(channel)?));
        let channels: Vec<_> = channels.collect::<io::Result<_>>()?;
        tiff.finish(&channels, &ome::describe(self), self.pixel_size)
    }

    fn write_png(&self, file: &mut File, render: &Render) -> io::Result<()> {
        let format @ Format { size, channels, depth } = self.format;
        if depth == Depth::F32 || !matches!(channels, 1 | 3) || format.bytes() > MOST_PNG_BYTES {
            return Err(io::Error::other(format!(
                "a PNG takes up to 256 MiB of 8-bit or 16-bit grey or RGB, but the mosaic has \
                 {format}; write an .ome.tif"
            )));
        }
        let mut image = render([0, 0], size).map_err(io::Error::other)?.into_samples();
        if let Samples::U16(words) = &mut image {
            words.to_mut().iter_mut().for_each(|word| *word = word.to_be());
        }
        let mut out = io::BufWriter::new(file);
        let mut encoder = png::Encoder::new(&mut out, size[0] as u32, size[1] as u32);
        encoder.set_color(if channels == 1 {
            png::ColorType::Grayscale
        } else {
            png::ColorType::Rgb
        });
        encoder.set_depth(if depth == Depth::U8 {
            png::BitDepth::Eight
        } else {
            png::BitDepth::Sixteen
        });
        encoder.set_compression(png::Compression::Fast);
        encoder.set_pixel_dims(self.pixel_size.map(|size| {
            let [xppu, yppu] = size.map(|micrometres| (1e6 / micrometres).round() as u32);
            png::PixelDimensions { xppu, yppu, unit: png::Unit::Meter }
        }));
        let mut writer = encoder.write_header()?;
        writer.write_image_data(with_samples!(&image, values => bytemuck::cast_slice(values)))?;
        writer.finish()?;
        out.flush()
    }
}
