//! Writing a mosaic: as a pyramidal OME-TIFF or OME-Zarr of any size, or as a PNG.

mod bigtiff;
mod ome;
mod pyramid;
mod zarr;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use spanwood_core::{Depth, Format, Image, Samples, with_samples};

use self::bigtiff::BigTiff;
use self::pyramid::Pyramid;
pub use self::zarr::{PlateLayout, ZarrDraft};
use crate::catalogue::Dimensions;
use crate::error::{Place, Result};

/// A PNG is made in memory, and viewers open it whole.
const MOST_PNG_BYTES: usize = 256 << 20;

/// Makes the part of one plane that has this corner and this size.
pub type Render<'a> = &'a dyn Fn([usize; 2], [usize; 2]) -> spanwood_core::Result<Image<'static>>;

/// Opens the plane at a time, channel and depth, and lends it to a writer.
pub type Planes<'a> =
    &'a dyn Fn([usize; 3], &mut dyn FnMut(Render) -> io::Result<()>) -> io::Result<()>;

/// A mosaic's file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MosaicFormat {
    /// Any size, type and number of planes, in one file.
    OmeTiff,
    /// The same in a folder, which may hold a whole plate.
    OmeZarr,
    /// One small plane of 8 or 16 bits.
    Png,
}

impl MosaicFormat {
    /// The format that a file's extension names.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("tif" | "tiff" | "btf") => Ok(Self::OmeTiff),
            Some("zarr") => Ok(Self::OmeZarr),
            Some("png") => Ok(Self::Png),
            _ => Err(Place::file(path.display())
                .error("a mosaic's name must end in .ome.tif, .tif, .ome.zarr or .png")),
        }
    }
}

/// A mosaic that is yet to be written. Its planes are made and written one after another.
pub struct MosaicFile<'a> {
    /// What viewers call the image.
    pub name: &'a str,
    /// The size and type of every plane.
    pub format: Format,
    /// The planes that there are.
    pub dimensions: &'a Dimensions,
    /// What makes them.
    pub planes: Planes<'a>,
    /// The threads that compress, or one for each core.
    pub threads: Option<usize>,
}

impl MosaicFile<'_> {
    /// Writes it as an OME-TIFF.
    pub fn write_tiff(&self, file: &mut File) -> io::Result<()> {
        let pyramid = Pyramid::new(self.format, self.threads)?;
        let mut tiff = BigTiff::new(file, self.threads)?;
        for index in self.dimensions.indices() {
            tiff.start_plane(&pyramid.levels);
            (self.planes)(index, &mut |render| {
                pyramid.write(render, &mut |level, at, block| tiff.add(level, at, block))
            })?;
        }
        tiff.finish(&ome::describe(self), self.dimensions.pixel_size)
    }

    /// Writes its first plane as a PNG.
    pub fn write_png(&self, file: &mut File) -> io::Result<()> {
        let format @ Format { size, channels, depth } = self.format;
        if depth == Depth::F32 || !matches!(channels, 1 | 3) || format.bytes() > MOST_PNG_BYTES {
            return Err(io::Error::other(format!(
                "a PNG takes up to 256 MiB of 8-bit or 16-bit grey or RGB, but the mosaic has \
                 {format}; write an .ome.tif"
            )));
        }
        (self.planes)([0; 3], &mut |render| {
            png(file, render([0, 0], size).map_err(io::Error::other)?, self.dimensions.pixel_size)
        })
    }
}

fn png(file: &mut File, image: Image, pixel_size: Option<[f64; 2]>) -> io::Result<()> {
    let (Format { size, channels, depth }, mut samples) = (image.format(), image.into_samples());
    if let Samples::U16(words) = &mut samples {
        words.to_mut().iter_mut().for_each(|word| *word = word.to_be());
    }
    let mut out = io::BufWriter::new(file);
    let mut encoder = png::Encoder::new(&mut out, size[0] as u32, size[1] as u32);
    encoder.set_color(if channels == 1 { png::ColorType::Grayscale } else { png::ColorType::Rgb });
    encoder.set_depth(if depth == Depth::U8 {
        png::BitDepth::Eight
    } else {
        png::BitDepth::Sixteen
    });
    encoder.set_compression(png::Compression::Fast);
    encoder.set_pixel_dims(pixel_size.map(|size| {
        let [xppu, yppu] = size.map(|micrometres| (1e6 / micrometres).round() as u32);
        png::PixelDimensions { xppu, yppu, unit: png::Unit::Meter }
    }));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(with_samples!(&samples, values => bytemuck::cast_slice(values)))?;
    writer.finish()?;
    out.flush()
}
