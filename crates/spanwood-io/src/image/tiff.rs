//! The planes of a TIFF. They are always the file's own, whatever other files its metadata names.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};

use tiff::TiffError;
use tiff::decoder::{Decoder, Limits};
use tiff::tags::Tag;

use super::samples::pixels;
use super::{Cause, MOST_BYTES, Plane, damaged, too_large, unreadable};

/// One type of reader for files and memory, so that the decoder is compiled once.
pub trait Bytes: Read + Seek {}
impl<T: Read + Seek> Bytes for T {}

pub type Tiff = Decoder<Box<dyn Bytes>>;

const PALETTE: u16 = 3;

pub fn limits() -> Limits {
    let mut limits = Limits::default();
    limits.decoding_buffer_size = MOST_BYTES;
    limits.intermediate_buffer_size = MOST_BYTES;
    // The description of a whole experiment runs to many megabytes.
    limits.ifd_value_size = 1 << 28;
    limits
}

pub fn open(reader: impl Bytes + 'static) -> Result<Tiff, Cause> {
    Ok(Decoder::new(Box::new(reader) as Box<dyn Bytes>).map_err(explained)?.with_limits(limits()))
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

/// The planes of one file, which are quickest to read in order.
pub struct Planes {
    tiff: Tiff,
    at: usize,
}

impl Planes {
    pub fn open(reader: BufReader<File>) -> Result<Self, Cause> {
        let mut tiff = open(reader)?;
        if has_palette(&mut tiff)? {
            tiff = open(Cursor::new(without_palettes(&mut tiff)?))?;
        }
        Ok(Self { tiff, at: 0 })
    }

    pub fn read(&mut self, plane: usize) -> Result<Plane, Cause> {
        if plane < self.at {
            self.tiff.seek_to_image(0).map_err(explained)?;
            self.at = 0;
        }
        while self.at < plane {
            if !next_plane(&mut self.tiff)? {
                let missing = self.at + 2;
                return Err(format!("it has no channel {missing}, as the other tiles do").into());
            }
            self.at += 1;
        }
        let plane = pixels(&mut self.tiff).map_err(explained)??;
        // Tags that cannot be understood are no reason to refuse the pixels.
        let orientation = self.tiff.get_tag_unsigned(Tag::Orientation).unwrap_or(1);
        Ok(Plane { orientation, palette: self.tiff.get_tag_u16_vec(Tag::ColorMap).ok(), ..plane })
    }
}

fn has_palette(tiff: &mut Tiff) -> Result<bool, Cause> {
    Ok(tiff.find_tag_unsigned(Tag::PhotometricInterpretation).map_err(explained)? == Some(PALETTE))
}

/// The file, with every plane that has a palette marked as grey, since the decoder reads none.
fn without_palettes(tiff: &mut Tiff) -> Result<Vec<u8>, Cause> {
    let mut bytes = Vec::new();
    tiff.inner().rewind()?;
    tiff.inner().read_to_end(&mut bytes)?;
    let word = if bytes.starts_with(b"II") { u16::to_le_bytes } else { u16::to_be_bytes };
    let (header, entry, value) = if bytes[2..4] == word(43) { (8, 20, 12) } else { (2, 12, 8) };
    let tag = word(Tag::PhotometricInterpretation.to_u16());
    loop {
        let directory = tiff.ifd_pointer().map_or(0, |pointer| pointer.0 as usize);
        let mut entries =
            bytes.get_mut(directory + header..).unwrap_or_default().chunks_exact_mut(entry);
        if has_palette(tiff)?
            && let Some(entry) = entries.find(|entry| entry[..2] == tag)
        {
            entry[value..value + 2].copy_from_slice(&word(1));
        }
        if !next_plane(tiff)? {
            return Ok(bytes);
        }
    }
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
