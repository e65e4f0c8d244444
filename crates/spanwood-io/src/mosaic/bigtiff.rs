//! A BigTIFF whose tiles are written in any order, and whose directories come last.
//!
//! Each plane is a directory of the main chain, and its reduced levels are its SubIFDs, as the
//! OME-TIFF specification lays a pyramid out. Numbers are in this machine's byte order.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use spanwood_core::parallel::*;
use spanwood_core::{Depth, Format, Image, Sample, threads, with_samples};
use tiff::tags::Tag;
use zlib_rs::{DeflateConfig, ReturnCode, Strategy};

/// The side of a TIFF tile.
const CHUNK: usize = 512;

/// One resolution of one plane.
struct Level {
    format: Format,
    /// The offset and length of each compressed chunk, row by row.
    chunks: Vec<[u64; 2]>,
}

pub struct BigTiff<'a> {
    out: BufWriter<&'a mut File>,
    length: u64,
    planes: Vec<Vec<Level>>,
    threads: Option<usize>,
}

/// A tag, its type's code, its number of values, and their bytes.
struct Entry(Tag, u16, usize, Vec<u8>);

impl Entry {
    fn shorts(tag: Tag, values: &[u16]) -> Self {
        Self(tag, 3, values.len(), bytemuck::cast_slice(values).to_vec())
    }

    fn long(tag: Tag, value: usize) -> Self {
        Self(tag, 4, 1, (value as u32).to_ne_bytes().to_vec())
    }

    fn offsets(tag: Tag, values: &[u64]) -> Self {
        let kind = if tag == Tag::SubIfd { 18 } else { 16 };
        Self(tag, kind, values.len(), bytemuck::cast_slice(values).to_vec())
    }

    fn ratio(tag: Tag, value: f64) -> Self {
        let denominator = (f64::from(u32::MAX) / value).clamp(1.0, 1e6).floor();
        let parts = [(value * denominator).round() as u32, denominator as u32];
        Self(tag, 5, 1, bytemuck::cast_slice(&parts).to_vec())
    }
}

impl<'a> BigTiff<'a> {
    pub fn new(file: &'a mut File, threads: Option<usize>) -> io::Result<Self> {
        let order = if cfg!(target_endian = "big") { b"MM" } else { b"II" };
        let mut tiff = Self {
            out: BufWriter::with_capacity(1 << 20, file),
            length: 0,
            planes: Vec::new(),
            threads,
        };
        tiff.append(bytemuck::cast_slice(&[u16::from_ne_bytes(*order), 43, 8, 0, 0, 0, 0, 0]))?;
        Ok(tiff)
    }

    /// Begins the next plane, which has these levels.
    pub fn start_plane(&mut self, levels: &[Format]) {
        let level = |&format: &Format| Level {
            format,
            chunks: vec![[0; 2]; chunks(format).iter().product()],
        };
        self.planes.push(levels.iter().map(level).collect());
    }

    /// Writes the chunks of the block at a corner of a level of that plane.
    pub fn add(&mut self, level: usize, at: [usize; 2], block: &Image) -> io::Result<()> {
        let (format, plane) = (block.format(), self.planes.len() - 1);
        let [across, down] = chunks(format);
        let corner = |chunk: usize| [chunk % across, chunk / across];
        let packed = (0..across * down).into_par_iter().map(
            |chunk| with_samples!(block.samples(), values => pack(values, format, corner(chunk))),
        );
        let packed = threads::run(self.threads, || Ok(packed.collect::<io::Result<Vec<_>>>()));
        for (chunk, bytes) in packed.map_err(io::Error::other)??.iter().enumerate() {
            let [x, y] = [0, 1].map(|k| at[k] / CHUNK + corner(chunk)[k]);
            let stored = [self.append(bytes)?, bytes.len() as u64];
            let Level { format, chunks: all } = &mut self.planes[plane][level];
            all[y * chunks(*format)[0] + x] = stored;
        }
        Ok(())
    }

    /// Returns where the bytes went, which is on a word boundary.
    fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let (offset, padding) = (self.length, &[0][..bytes.len() % 2]);
        self.out.write_all(bytes)?;
        self.out.write_all(padding)?;
        self.length += (bytes.len() + padding.len()) as u64;
        Ok(offset)
    }

    /// Writes the directories. The last comes first, so that each knows where the next one is.
    pub fn finish(mut self, description: &str, pixel_size: Option<[f64; 2]>) -> io::Result<()> {
        let mut next = 0;
        for (plane, levels) in std::mem::take(&mut self.planes).iter().enumerate().rev() {
            let entries = |index: usize| {
                let size = pixel_size.map(|size| size.map(|side| side * f64::from(1 << index)));
                levels[index].entries(index > 0, size)
            };
            let reduced = (1..levels.len()).map(|index| self.directory(entries(index), 0));
            let reduced: Vec<u64> = reduced.collect::<io::Result<_>>()?;
            let mut entries = entries(0);
            if !reduced.is_empty() {
                entries.push(Entry::offsets(Tag::SubIfd, &reduced));
            }
            if plane == 0 {
                let text = [description.as_bytes(), &[0]].concat();
                entries.push(Entry(Tag::ImageDescription, 2, text.len(), text));
            }
            next = self.directory(entries, next)?;
        }
        self.out.seek(SeekFrom::Start(8))?;
        self.out.write_all(&next.to_ne_bytes())?;
        self.out.flush()
    }

    fn directory(&mut self, mut entries: Vec<Entry>, next: u64) -> io::Result<u64> {
        entries.sort_by_key(|entry| entry.0.to_u16());
        let mut bytes = (entries.len() as u64).to_ne_bytes().to_vec();
        for Entry(tag, kind, count, mut values) in entries {
            if values.len() > 8 {
                values = self.append(&values)?.to_ne_bytes().to_vec();
            }
            values.resize(8, 0);
            bytes.extend([tag.to_u16().to_ne_bytes(), kind.to_ne_bytes()].as_flattened());
            bytes.extend((count as u64).to_ne_bytes());
            bytes.extend(values);
        }
        bytes.extend(next.to_ne_bytes());
        self.append(&bytes)
    }
}

impl Level {
    fn entries(&self, is_reduced: bool, pixel_size: Option<[f64; 2]>) -> Vec<Entry> {
        const DEFLATE: u16 = 8;
        const CENTIMETRE: u16 = 3;
        let Format { size: [width, height], channels, depth } = self.format;
        let is_float = depth == Depth::F32;
        let column = |k: usize| self.chunks.iter().map(|chunk| chunk[k]).collect::<Vec<_>>();
        let mut entries = vec![
            Entry::long(Tag::NewSubfileType, usize::from(is_reduced)),
            Entry::long(Tag::ImageWidth, width),
            Entry::long(Tag::ImageLength, height),
            Entry::shorts(
                Tag::BitsPerSample,
                &vec![8 * self.format.sample_bytes() as u16; channels],
            ),
            Entry::shorts(Tag::SampleFormat, &vec![if is_float { 3 } else { 1 }; channels]),
            Entry::shorts(Tag::SamplesPerPixel, &[channels as u16]),
            Entry::shorts(Tag::PhotometricInterpretation, &[if channels == 3 { 2 } else { 1 }]),
            Entry::shorts(Tag::PlanarConfiguration, &[1]),
            Entry::shorts(Tag::Compression, &[DEFLATE]),
            Entry::shorts(Tag::Predictor, &[if is_float { 1 } else { 2 }]),
            Entry::long(Tag::TileWidth, CHUNK),
            Entry::long(Tag::TileLength, CHUNK),
            Entry::offsets(Tag::TileOffsets, &column(0)),
            Entry::offsets(Tag::TileByteCounts, &column(1)),
        ];
        if !matches!(channels, 1 | 3) {
            entries.push(Entry::shorts(Tag::ExtraSamples, &vec![0; channels - 1]));
        }
        if let Some([x, y]) = pixel_size {
            entries.push(Entry::ratio(Tag::XResolution, 1e4 / x));
            entries.push(Entry::ratio(Tag::YResolution, 1e4 / y));
            entries.push(Entry::shorts(Tag::ResolutionUnit, &[CENTIMETRE]));
        }
        entries
    }
}

/// The number of chunks across and down.
fn chunks(format: Format) -> [usize; 2] {
    format.size.map(|side| side.div_ceil(CHUNK))
}

/// A value that TIFF's predictor can store as its difference from the one before.
trait Predicted: Sample {
    fn after(self, before: Self) -> Self;
}

impl Predicted for u8 {
    fn after(self, before: Self) -> Self {
        self.wrapping_sub(before)
    }
}

impl Predicted for u16 {
    fn after(self, before: Self) -> Self {
        self.wrapping_sub(before)
    }
}

/// Few readers know the predictor for floats, so they have none.
impl Predicted for f32 {
    fn after(self, _: Self) -> Self {
        self
    }
}

/// One chunk of a block: padded, predicted and compressed.
fn pack<T: Predicted>(block: &[T], format: Format, [x, y]: [usize; 2]) -> io::Result<Vec<u8>> {
    let (channels, length) = (format.channels, CHUNK * format.channels);
    let mut chunk = vec![T::zeroed(); CHUNK * length];
    let rows = block.chunks_exact(format.size[0] * channels).skip(y * CHUNK);
    for (out, row) in chunk.chunks_exact_mut(length).zip(rows) {
        let row = &row[x * length..row.len().min((x + 1) * length)];
        out[..channels].copy_from_slice(&row[..channels]);
        for ((out, value), before) in out[channels..].iter_mut().zip(&row[channels..]).zip(row) {
            *out = value.after(*before);
        }
    }
    // A camera's noise never repeats, and to look for repeats would take most of the time.
    let config = DeflateConfig { strategy: Strategy::Rle, ..DeflateConfig::default() };
    let bytes: &[u8] = bytemuck::cast_slice(&chunk);
    match zlib_rs::compress_slice(&mut vec![0; zlib_rs::compress_bound(bytes.len())], bytes, config)
    {
        (packed, ReturnCode::Ok) => Ok(packed.to_vec()),
        (_, code) => Err(io::Error::other(format!("compression failed: {code:?}"))),
    }
}
