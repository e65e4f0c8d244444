//! The ways in which a strip or a tile of a TIFF is compressed.

use std::io::Read;

use weezl::{BitOrder, LzwStatus};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;

use super::unsupported;
use crate::image::{Cause, damaged, jpeg_options};

#[derive(PartialEq)]
pub enum Codec {
    None,
    Lzw,
    Deflate,
    PackBits,
    Zstd,
    /// With the tables that all the chunks share, if any.
    Jpeg(Vec<u8>),
}

impl Codec {
    /// The codec with that value of the Compression tag.
    pub fn new(code: usize, jpeg_tables: Option<Vec<u8>>) -> Result<Self, Cause> {
        let name = match code {
            1 => return Ok(Self::None),
            5 => return Ok(Self::Lzw),
            7 => return Ok(Self::Jpeg(jpeg_tables.unwrap_or_default())),
            8 | 32946 => return Ok(Self::Deflate),
            32773 => return Ok(Self::PackBits),
            34926 | 50000 => return Ok(Self::Zstd),
            2..=4 | 32771 => "CCITT fax coding",
            6 => "old-style JPEG",
            9 | 10 | 34661 => "JBIG",
            22610 | 34934 => "JPEG XR",
            33003..=33005 | 34712 => "JPEG 2000",
            34676 | 34677 => "SGILog",
            34887 => "LERC",
            34892 => "lossy DNG JPEG",
            34925 => "LZMA",
            34927 | 50001 => "WebP",
            34933 => "PNG",
            48124 => "Jetraw",
            50002 | 52546 => "JPEG XL",
            65000..=65002 => "EER",
            _ => "an unknown codec",
        };
        Err(unsupported(format_args!(
            "it is compressed with {name} (code {code}), which is not read"
        )))
    }

    /// Fills `out` with the first rows of a chunk, each of `row_bytes`.
    pub fn decompress(&self, packed: &[u8], out: &mut [u8], row_bytes: usize) -> Result<(), Cause> {
        match self {
            Self::None => (&mut &*packed).read_exact(out).map_err(damaged),
            Self::Deflate => {
                flate2::bufread::ZlibDecoder::new(packed).read_exact(out).map_err(damaged)
            }
            Self::Zstd => zstd::Decoder::with_buffer(packed)?.read_exact(out).map_err(damaged),
            Self::Lzw => lzw(packed, out),
            Self::PackBits => pack_bits(packed, out).ok_or_else(ends_early),
            Self::Jpeg(tables) => jpeg(tables, packed, out, row_bytes),
        }
    }
}

fn ends_early() -> Cause {
    damaged("a strip or tile ends early")
}

fn lzw(mut packed: &[u8], mut out: &mut [u8]) -> Result<(), Cause> {
    let configuration = weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, 8);
    // Some writers leave out the code that ends the data.
    let mut decoder = configuration.with_yield_on_full_buffer(true).build();
    while !out.is_empty() {
        let step = decoder.decode_bytes(packed, out);
        (packed, out) = (&packed[step.consumed_in..], &mut out[step.consumed_out..]);
        if !out.is_empty() && !matches!(step.status.map_err(damaged)?, LzwStatus::Ok) {
            return Err(ends_early());
        }
    }
    Ok(())
}

fn pack_bits(mut packed: &[u8], mut out: &mut [u8]) -> Option<()> {
    while !out.is_empty() {
        let header = *packed.split_off_first()? as i8;
        let length = (usize::from(header.unsigned_abs()) + 1).min(out.len());
        match header {
            -128 => {}
            ..0 => out.split_off_mut(..length)?.fill(*packed.split_off_first()?),
            _ => out.split_off_mut(..length)?.copy_from_slice(packed.split_off(..length)?),
        }
    }
    Some(())
}

/// The values stay in the colour space that they are stored in, which the TIFF's tags name.
fn jpeg(tables: &[u8], packed: &[u8], out: &mut [u8], row_bytes: usize) -> Result<(), Cause> {
    // The tables lose the marker that ends them, and the chunk the one that starts it.
    let joined = match (tables, packed) {
        ([tables @ .., _, _], [_, _, packed @ ..]) => [tables, packed].concat(),
        _ => packed.to_vec(),
    };
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(joined), jpeg_options());
    decoder.decode_headers().map_err(damaged)?;
    let (space, (width, _)) =
        decoder.input_colorspace().zip(decoder.dimensions()).ok_or_else(ends_early)?;
    if width * space.num_components() != row_bytes {
        return Err(damaged("a JPEG in it has another size than its tags give"));
    }
    decoder.set_options(jpeg_options().jpeg_set_out_colorspace(space));
    out.copy_from_slice(
        decoder.decode().map_err(damaged)?.get(..out.len()).ok_or_else(ends_early)?,
    );
    Ok(())
}
