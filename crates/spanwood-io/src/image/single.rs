//! The formats that hold one image: PNG, JPEG and BMP.

use std::fs::File;
use std::io::{BufRead, BufReader};

use zune_bmp::BmpDecoder;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{
    Cause, MOST_BYTES, Plane, admit, damaged, first_channels, jpeg_options, orientation, too_large,
};

type Reader = BufReader<File>;

/// A file whose header has been read.
pub enum Single {
    Png(Box<png::Reader<Reader>>),
    Jpeg(Box<JpegDecoder<Reader>>),
    /// With whether it has a palette.
    Bmp(Box<BmpDecoder<Reader>>, bool),
}

impl Single {
    pub fn png(reader: Reader) -> Result<Self, Cause> {
        let mut decoder = png::Decoder::new_with_limits(reader, png::Limits { bytes: MOST_BYTES });
        decoder.set_transformations(png::Transformations::EXPAND);
        Ok(Self::Png(Box::new(decoder.read_info().map_err(damaged)?)))
    }

    pub fn jpeg(reader: Reader) -> Result<Self, Cause> {
        let mut decoder = JpegDecoder::new_with_options(reader, jpeg_options());
        decoder.decode_headers().map_err(damaged)?;
        if decoder.input_colorspace() == Some(ColorSpace::Luma) {
            decoder.set_options(jpeg_options().jpeg_set_out_colorspace(ColorSpace::Luma));
        }
        Ok(Self::Jpeg(Box::new(decoder)))
    }

    /// The decoder misplaces the rows of the depths that no camera writes, and fills the end of a
    /// truncated file with black. Both are refused here.
    pub fn bmp(mut reader: Reader) -> Result<Self, Cause> {
        let length = reader.get_ref().metadata()?.len();
        let header = reader
            .fill_buf()?
            .first_chunk::<34>()
            .ok_or_else(|| damaged("its header ends early"))?;
        let field = |at: usize| i32::from_le_bytes([0, 1, 2, 3].map(|byte| header[at + byte]));
        let [start, version, width, height] =
            [10, 14, 18, 22].map(|at| u64::from(field(at).unsigned_abs()));
        let (bits, is_compressed) = (u64::from(header[28]), !matches!(field(30), 0 | 3));
        if version < 40 || is_compressed || !matches!(bits, 8 | 24 | 32) {
            return Err("it is not an uncompressed Windows BMP of 8, 24 or 32 bits; save it as one, or as a PNG".into());
        }
        if length.saturating_sub(start) < ((width * bits).div_ceil(32) * 4).saturating_mul(height) {
            return Err(damaged("it ends before its last row"));
        }
        let options = DecoderOptions::default().set_max_width(1 << 16).set_max_height(1 << 16);
        let mut decoder = BmpDecoder::new_with_options(reader, options.set_strict_mode(true));
        decoder.decode_headers().map_err(bmp_fault)?;
        Ok(Self::Bmp(Box::new(decoder), bits == 8))
    }

    pub fn size(&self) -> Result<[usize; 2], Cause> {
        let size = match self {
            Self::Png(reader) => {
                Some((reader.info().width as usize, reader.info().height as usize))
            }
            Self::Jpeg(decoder) => decoder.output_dimensions(),
            Self::Bmp(decoder, _) => decoder.dimensions(),
        };
        Ok(size.ok_or_else(|| damaged("it has no size"))?.into())
    }

    pub fn read(self) -> Result<Plane, Cause> {
        let size = self.size()?;
        match self {
            Self::Png(mut reader) => png(&mut reader, size),
            Self::Jpeg(mut decoder) => {
                admit(decoder.output_buffer_size().ok_or_else(too_large)?)?;
                let plane = Plane::new(decoder.decode().map_err(damaged)?, size, 3, false)?;
                let orientation = orientation::in_exif(decoder.exif().map(Vec::as_slice));
                Ok(Plane { orientation, ..plane })
            }
            Self::Bmp(mut decoder, has_palette) => {
                admit(decoder.output_buf_size().ok_or_else(too_large)?)?;
                let values = decoder.decode().map_err(bmp_fault)?;
                let channels = decoder.colorspace().map_or(3, |space| space.num_components());
                // BMP has no grey pixels, so cameras write a palette of greys. Most writers leave
                // the fourth byte of a 32-bit pixel unused, so it is never taken for opacity.
                let is_grey = |pixel: &[u8]| pixel.iter().take(3).all(|&value| value == pixel[0]);
                let colours =
                    if has_palette && values.chunks(channels).all(is_grey) { 1 } else { 3 };
                Plane::new(first_channels(values, colours, channels), size, colours, false)
            }
        }
    }
}

fn bmp_fault(error: zune_bmp::BmpDecoderErrors) -> Cause {
    damaged(format_args!("{error:?}"))
}

fn png(reader: &mut png::Reader<Reader>, size: [usize; 2]) -> Result<Plane, Cause> {
    let length = reader.output_buffer_size().ok_or_else(too_large)?;
    let mut bytes = admit(length).map(|()| vec![0; length])?;
    let frame = reader.next_frame(&mut bytes).map_err(damaged)?;
    if [frame.width as usize, frame.height as usize] != size {
        return Err(damaged("its first frame is not of its size"));
    }
    let colours = if frame.color_type.samples() < 3 { 1 } else { 3 };
    let plane = if frame.bit_depth == png::BitDepth::Sixteen {
        let words = bytes.as_chunks().0.iter().map(|&word| u16::from_be_bytes(word)).collect();
        Plane::new(words, size, colours, true)?
    } else {
        Plane::new(bytes, size, colours, true)?
    };
    let exif = reader.info().exif_metadata.as_deref();
    Ok(Plane { orientation: orientation::in_exif(exif), ..plane })
}
