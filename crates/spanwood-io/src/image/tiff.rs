//! The directories and tags of a TIFF, and the plane that a directory describes.
//!
//! The `tiff` crate reads the directories, and each codec is a crate's. Strips and tiles are put
//! together here, since `tiff` 0.11 misreads or refuses layouts that cameras write: packed 10 to
//! 14 bits, palettes, reversed fill order, sparse tiles, planar tiles that overhang the image, and
//! an extra sample under a predictor. `tests/test_images.py` compares each with tifffile's reading.

mod chunks;
mod codec;
mod samples;

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use tiff::decoder::Decoder;
use tiff::decoder::ifd::{Entry, Value};
use tiff::tags::{ByteOrder, IfdPointer, Tag, Type};
use tiff::{Directory, TiffError};

use self::chunks::Layout;
use super::{Cause, Page, Plane, View, damaged, too_large, unreadable};

/// The description of a whole experiment runs to many megabytes.
const MOST_TAG_BYTES: u64 = 1 << 28;

pub struct Tiff {
    decoder: Decoder<BufReader<File>>,
    first: u64,
    /// The file's length.
    length: u64,
    is_bigtiff: bool,
}

/// A directory of the main chain.
#[derive(Clone, Copy)]
pub struct Listed {
    pub directory: u64,
    pub size: [usize; 2],
    /// Whether it is marked as a thumbnail, a level of a pyramid, or a mask.
    pub is_auxiliary: bool,
}

impl Tiff {
    pub fn open(mut reader: BufReader<File>) -> Result<Self, Cause> {
        let (length, mut start) = (reader.get_ref().metadata()?.len(), [0; 4]);
        reader.read_exact(&mut start)?;
        reader.seek_relative(-4)?;
        let mut decoder = Decoder::new(reader).map_err(explained)?;
        let first = decoder.ifd_pointer().map_or(0, |pointer| pointer.0);
        Ok(Self { decoder, first, length, is_bigtiff: start.contains(&43) })
    }

    pub fn is_big_endian(&self) -> bool {
        self.decoder.byte_order() == ByteOrder::BigEndian
    }

    /// Every directory of the main chain.
    pub fn list(&mut self) -> Result<Vec<Listed>, Cause> {
        let (mut listed, mut seen) = (Vec::new(), HashSet::new());
        let mut next = Some(self.first);
        while let Some(directory) = next.filter(|&directory| seen.insert(directory)) {
            let mut tags = self.tags(directory)?;
            let is_auxiliary =
                tags.number(Tag::NewSubfileType).ok().flatten().unwrap_or(0) & 0b101 > 0;
            listed.push(Listed { directory, size: tags.size()?, is_auxiliary });
            next = tags.directory.next().map(|pointer| pointer.0);
        }
        Ok(listed)
    }

    /// The tags of the directory at that offset, or of the first for 0.
    pub fn tags(&mut self, directory: u64) -> Result<Tags<'_>, Cause> {
        let offset = if directory == 0 { self.first } else { directory };
        let directory = self.decoder.read_directory(IfdPointer(offset)).map_err(explained)?;
        Ok(Tags { tiff: self, directory })
    }

    /// Every description of the first directory. Micro-Manager writes two, of which the decoder
    /// keeps the last.
    pub fn descriptions(&mut self) -> Result<Vec<String>, Cause> {
        self.decoder.goto_offset_u64(self.first)?;
        let decoder = &mut self.decoder;
        let count =
            if self.is_bigtiff { decoder.read_long8()? } else { decoder.read_short()?.into() };
        let mut entries = Vec::new();
        for _ in 0..count {
            let (tag, _kind) = (decoder.read_short()?, decoder.read_short()?);
            let entry = match self.is_bigtiff {
                true => {
                    Entry::new_u64(Type::ASCII, decoder.read_long8()?, decoder.read_offset_u64()?)
                }
                false => Entry::new(Type::ASCII, decoder.read_long()?, decoder.read_offset()?),
            };
            entries.extend((tag == Tag::ImageDescription.to_u16()).then_some(entry));
        }
        let text = |entry| {
            let mut directory = Directory::empty();
            directory.extend([(Tag::ImageDescription, entry)]);
            Tags { tiff: self, directory }.text(Tag::ImageDescription)
        };
        Ok(entries.into_iter().filter_map(text).collect())
    }

    /// How many planes the file has room for, one after another from the first directory's. ImageJ,
    /// MetaMorph and tifffile store a large stack so, with that one directory.
    pub fn room_for_frames(&mut self) -> Result<u64, Cause> {
        let length = self.length;
        Ok(Layout::new(&mut self.tags(0)?)?.frames_within(length))
    }

    pub fn read(&mut self, page: Page, view: View) -> Result<Plane, Cause> {
        let length = self.length;
        let mut tags = self.tags(page.directory)?;
        let mut layout = Layout::new(&mut tags)?;
        layout.move_to_frame(page.frame, length)?;
        let plane = samples::read(&mut tags, &layout, view)?;
        // Tags that cannot be understood are no reason to refuse the pixels.
        let orientation = tags.number(Tag::Orientation).ok().flatten().unwrap_or(1) as u16;
        Ok(Plane { orientation, ..plane })
    }

    /// Fills `bytes` from an offset. `at` is where the last such read ended, if nothing came since.
    fn read_at(
        &mut self,
        offset: u64,
        bytes: &mut [u8],
        at: &mut Option<u64>,
    ) -> Result<(), Cause> {
        let reader = self.decoder.inner();
        if *at != Some(offset) {
            reader.seek(SeekFrom::Start(offset)).map_err(unreadable)?;
        }
        *at = Some(offset.saturating_add(bytes.len() as u64));
        reader.read_exact(bytes).map_err(unreadable)
    }
}

/// The tags of one directory.
pub struct Tags<'a> {
    tiff: &'a mut Tiff,
    directory: Directory,
}

impl Tags<'_> {
    pub fn size(&mut self) -> Result<[usize; 2], Cause> {
        match [self.number(Tag::ImageWidth)?, self.number(Tag::ImageLength)?] {
            [Some(width @ 1..), Some(height @ 1..)] => Ok([width, height]),
            _ => Err(damaged("it has no size")),
        }
    }

    /// The first of a tag's numbers.
    pub fn number(&mut self, tag: Tag) -> Result<Option<usize>, Cause> {
        Ok(self.numbers(tag)?.first().map(|&number| number.min(u32::MAX.into()) as usize))
    }

    /// There are none if the tag is absent.
    pub fn numbers(&mut self, tag: Tag) -> Result<Vec<u64>, Cause> {
        let mut tags = self.tiff.decoder.read_directory_tags(&self.directory);
        Ok(tags.find_tag_unsigned_vec(tag).map_err(explained)?.unwrap_or_default())
    }

    /// The number of a tag's values.
    pub fn count(&self, tag: Tag) -> Option<u64> {
        self.directory.get(tag).map(Entry::count)
    }

    /// A fraction that is above 0.
    pub fn ratio(&mut self, tag: Tag) -> Option<f64> {
        match self.tiff.decoder.read_directory_tags(&self.directory).find_tag(tag).ok()?? {
            Value::Rational(over @ 1.., under @ 1..) => Some(f64::from(over) / f64::from(under)),
            _ => None,
        }
    }

    /// The values of a tag that holds bytes or text, if they can be read.
    pub fn bytes(&mut self, tag: Tag) -> Option<Vec<u8>> {
        let count =
            self.count(tag).filter(|&count| count <= MOST_TAG_BYTES.min(self.tiff.length))?;
        let mut bytes = vec![0; count as usize];
        let mut tags = self.tiff.decoder.read_directory_tags(&self.directory);
        tags.find_tag_bytes(tag, &mut bytes, 0).ok()?.map(|_| bytes)
    }

    pub fn text(&mut self, tag: Tag) -> Option<String> {
        Some(
            String::from_utf8_lossy(&self.bytes(tag)?)
                .trim_matches(['\0', ' ', '\r', '\n'])
                .to_owned(),
        )
    }
}

fn explained(error: TiffError) -> Cause {
    match error {
        TiffError::IoError(cause) => unreadable(cause),
        TiffError::LimitsExceeded => too_large(),
        TiffError::UnsupportedError(cause) => unsupported(cause),
        other => damaged(other),
    }
}

fn unsupported(what: impl std::fmt::Display) -> Cause {
    format!("{what}; save it as a plain, LZW, Deflate or ZSTD TIFF of grey or RGB").into()
}
