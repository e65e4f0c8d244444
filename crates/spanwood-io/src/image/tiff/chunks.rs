//! The strips or tiles of one plane of a TIFF, put together as rows of interleaved samples.

use tiff::tags::Tag;

use super::codec::Codec;
use super::{Tags, Tiff, unsupported};
use crate::image::{Cause, admit, damaged};

const IMAGE_DEPTH: Tag = Tag::Unknown(32997);
const NO_DIFFERENCES: usize = 1;
const DIFFERENCES: usize = 2;
const FLOAT_DIFFERENCES: usize = 3;

/// The bits of one sample, whatever they stand for.
pub trait Bits: bytemuck::Pod {
    fn swapped(self) -> Self;
    fn plus(self, other: Self) -> Self;
    /// The lowest bits of a number.
    fn low(value: u64) -> Self;
}

macro_rules! bits {
    ($($type:ty),+) => {$(
        impl Bits for $type {
            fn swapped(self) -> Self {
                self.swap_bytes()
            }

            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            fn low(value: u64) -> Self {
                value as Self
            }
        }
    )+};
}

bits!(u8, u16, u32, u64);

/// How one plane is stored.
pub struct Layout {
    pub size: [usize; 2],
    /// The samples in a pixel, and the bits in each.
    pub samples: usize,
    pub bits: usize,
    /// Whether each sample has chunks of its own.
    pub is_planar: bool,
    pub codec: Codec,
    predictor: usize,
    /// Whether the bits of each stored byte run from the least significant.
    is_reversed: bool,
    chunk: [usize; 2],
    /// The offset and the length of each chunk.
    chunks: Vec<(u64, u64)>,
}

impl Layout {
    pub fn new(tags: &mut Tags) -> Result<Self, Cause> {
        let size = tags.size()?;
        let samples = tags.number(Tag::SamplesPerPixel)?.unwrap_or(1).max(1);
        let all_bits = tags.numbers(Tag::BitsPerSample)?;
        let bits = all_bits.first().map_or(1, |&bits| bits as usize);
        if !matches!(bits, 1..=16 | 32 | 64) || all_bits.iter().any(|&other| other != bits as u64) {
            return Err(unsupported(format_args!("its samples have {all_bits:?} bits")));
        }
        if tags.number(IMAGE_DEPTH)?.is_some_and(|depth| depth > 1) {
            return Err(unsupported("its tiles are volumes"));
        }
        let codec =
            Codec::new(tags.number(Tag::Compression)?.unwrap_or(1), tags.bytes(Tag::JPEGTables))?;
        let predictor = tags.number(Tag::Predictor)?.unwrap_or(NO_DIFFERENCES);
        if matches!(codec, Codec::Jpeg(_)) && bits != 8 {
            return Err(unsupported(format_args!(
                "it is compressed with {bits}-bit JPEG, which is not read"
            )));
        }
        if predictor != NO_DIFFERENCES
            && (bits % 8 != 0 || !matches!(predictor, DIFFERENCES | FLOAT_DIFFERENCES))
        {
            return Err(unsupported(format_args!("it has predictor {predictor} on {bits} bits")));
        }
        let (chunk, [offsets, lengths]) =
            match [tags.number(Tag::TileWidth)?, tags.number(Tag::TileLength)?] {
                [Some(width), Some(height)] => {
                    ([width, height], [Tag::TileOffsets, Tag::TileByteCounts])
                }
                _ => {
                    let rows = tags.number(Tag::RowsPerStrip)?.unwrap_or(size[1]);
                    ([size[0], rows], [Tag::StripOffsets, Tag::StripByteCounts])
                }
            };
        let layout = Self {
            size,
            samples,
            bits,
            is_planar: samples > 1 && tags.number(Tag::PlanarConfiguration)? == Some(2),
            is_reversed: tags.number(Tag::FillOrder)? == Some(2)
                && !matches!(codec, Codec::Jpeg(_)),
            codec,
            predictor,
            chunk: [chunk[0], chunk[1].min(size[1])],
            chunks: tags.numbers(offsets)?.into_iter().zip(tags.numbers(lengths)?).collect(),
        };
        let planes = if layout.is_planar { samples } else { 1 };
        let count = || layout.grid().into_iter().fold(planes, usize::saturating_mul);
        if chunk.contains(&0) || layout.chunks.len() < count() {
            return Err(damaged("it lists too few strips or tiles"));
        }
        Ok(layout)
    }

    /// Whether some chunks were never written.
    pub fn is_sparse(&self) -> bool {
        self.chunks.iter().any(|&(offset, length)| offset == 0 || length == 0)
    }

    /// How many planes like this one follow from its start in a file of that length.
    pub fn frames_within(&self, length: u64) -> u64 {
        let is_joined =
            self.chunks.windows(2).all(|pair| pair[0].0.checked_add(pair[0].1) == Some(pair[1].0));
        match self.codec == Codec::None && is_joined {
            true => length.saturating_sub(self.chunks[0].0) / self.stored_bytes().max(1),
            false => 1,
        }
    }

    /// Becomes the layout of one of those planes.
    pub fn move_to_frame(&mut self, frame: u64, length: u64) -> Result<(), Cause> {
        if frame > 0 && frame >= self.frames_within(length) {
            return Err(damaged(format_args!("it ends before plane {}", frame + 1)));
        }
        let step = frame * self.stored_bytes();
        self.chunks.iter_mut().for_each(|(offset, _)| *offset += step);
        Ok(())
    }

    fn stored_bytes(&self) -> u64 {
        self.chunks.iter().fold(0, |total, &(_, length)| total.saturating_add(length))
    }

    /// The number of chunks across and down.
    fn grid(&self) -> [usize; 2] {
        [0, 1].map(|k| self.size[k].div_ceil(self.chunk[k]))
    }

    /// The samples of the plane. `T` is the least type that holds one. Absent chunks are 0.
    pub fn read<T: Bits>(&self, tiff: &mut Tiff) -> Result<Vec<T>, Cause> {
        let Self { size: [width, height], samples, chunk, .. } = *self;
        let factors = [width.max(chunk[0]), height, samples];
        admit(factors.into_iter().fold(size_of::<T>(), usize::saturating_mul))?;
        let mut values = bytemuck::zeroed_vec(width * height * samples);
        let ([across, down], stride) = (self.grid(), width * samples);
        let (planes, each) = if self.is_planar { (samples, 1) } else { (1, samples) };
        let mut reader =
            Reader { layout: self, tiff, at: None, packed: Vec::new(), run: chunk[0] * each };
        let mut part = Vec::new();
        for (index, &(offset, length)) in self.chunks[..across * down * planes].iter().enumerate() {
            if offset == 0 || length == 0 {
                continue;
            }
            let (left, top) = (index % across * chunk[0], index / across % down * chunk[1]);
            let rows = &mut values[top * stride..(top + chunk[1]).min(height) * stride];
            if chunk[0] == width && planes == 1 {
                reader.read(offset, length, rows)?;
                continue;
            }
            part.resize(rows.len() / stride * reader.run, T::zeroed());
            reader.read(offset, length, &mut part)?;
            let first = left * samples + index / (across * down);
            for (row, part) in rows.chunks_exact_mut(stride).zip(part.chunks_exact(reader.run)) {
                row[first..]
                    .iter_mut()
                    .step_by(planes)
                    .zip(part)
                    .for_each(|(to, &from)| *to = from);
            }
        }
        Ok(values)
    }
}

struct Reader<'a> {
    layout: &'a Layout,
    tiff: &'a mut Tiff,
    /// Where the last chunk ended.
    at: Option<u64>,
    packed: Vec<u8>,
    /// The samples in a row of a chunk.
    run: usize,
}

impl Reader<'_> {
    /// Fills whole rows of a chunk.
    fn read<T: Bits>(&mut self, offset: u64, length: u64, values: &mut [T]) -> Result<(), Cause> {
        let Layout { bits, predictor, chunk, .. } = *self.layout;
        let (run, row_bytes) = (self.run, (self.run * bits).div_ceil(8));
        if bits % 8 != 0 {
            let mut bytes = vec![0; values.len() / run * row_bytes];
            self.bytes(offset, length, &mut bytes, row_bytes)?;
            let rows = values.chunks_exact_mut(run).zip(bytes.chunks_exact(row_bytes));
            rows.for_each(|(row, bytes)| unpack(bytes, bits, row));
            return Ok(());
        }
        self.bytes(offset, length, bytemuck::cast_slice_mut(values), row_bytes)?;
        let (samples, is_swapped) =
            (run / chunk[0], self.tiff.is_big_endian() != cfg!(target_endian = "big"));
        for row in values.chunks_exact_mut(run) {
            if predictor == FLOAT_DIFFERENCES {
                gather_floats(row, samples);
                continue;
            }
            if is_swapped {
                row.iter_mut().for_each(|value| *value = value.swapped());
            }
            if predictor == DIFFERENCES {
                accumulate(row, samples);
            }
        }
        Ok(())
    }

    fn bytes(
        &mut self,
        offset: u64,
        length: u64,
        out: &mut [u8],
        row_bytes: usize,
    ) -> Result<(), Cause> {
        let Layout { codec, is_reversed, .. } = self.layout;
        if *codec == Codec::None && !is_reversed && length >= out.len() as u64 {
            return self.tiff.read_at(offset, out, &mut self.at);
        }
        if offset.saturating_add(length) > self.tiff.length {
            return Err(damaged("a strip or tile lies beyond its end"));
        }
        admit(length as usize)?;
        self.packed.resize(length as usize, 0);
        self.tiff.read_at(offset, &mut self.packed, &mut self.at)?;
        if *is_reversed {
            self.packed.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        codec.decompress(&self.packed, out, row_bytes)
    }
}

/// Samples that are packed with the most significant bit first.
fn unpack<T: Bits>(bytes: &[u8], bits: usize, row: &mut [T]) {
    let (mut bytes, mut held, mut count) = (bytes.iter(), 0u64, 0);
    for value in row {
        while count < bits {
            (held, count) =
                (held << 8 | bytes.next().map_or(0, |&byte| u64::from(byte)), count + 8);
        }
        count -= bits;
        *value = T::low(held >> count & ((1 << bits) - 1));
    }
}

/// Undoes the storing of each sample as its difference from the same sample of the pixel before.
fn accumulate<T: Bits>(row: &mut [T], samples: usize) {
    for first in 0..samples {
        let mut sum = T::zeroed();
        for value in row[first..].iter_mut().step_by(samples) {
            sum = sum.plus(*value);
            *value = sum;
        }
    }
}

/// Undoes the predictor for floats, which stores differences of bytes: the highest bytes of the
/// whole row first.
fn gather_floats<T: Bits>(row: &mut [T], samples: usize) {
    let mut bytes: Vec<u8> = bytemuck::cast_slice(row).to_vec();
    accumulate(&mut bytes, samples);
    let count = row.len();
    for (at, value) in row.iter_mut().enumerate() {
        let own = bytes[at..].iter().step_by(count);
        *value = T::low(own.fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
    }
}
