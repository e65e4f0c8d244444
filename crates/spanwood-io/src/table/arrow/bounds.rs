//! Arrow's readers allocate what a file's headers ask for, and abort the process if that fails. So
//! each size is checked here first, against the file's length or the memory that is left.

use std::error::Error;

use bytes::{Buf, Bytes};
use parquet::file::reader::ChunkReader;
use spanwood_core::reserve;

pub type Checked<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// The memory for a codec's own buffers.
pub const CODEC: usize = 8 << 20;

/// The end of a range of bytes, which must lie in the file.
pub fn end(content: &impl ChunkReader, start: u64, length: u64) -> Checked<u64> {
    let end = start.checked_add(length).filter(|&end| end <= content.len());
    Ok(end.ok_or_else(|| format!("{length} bytes at {start} would run past its end"))?)
}

pub fn read(content: &impl ChunkReader, start: u64, length: u64) -> Checked<Bytes> {
    end(content, start, length)?;
    reserve(length as usize, format_args!("reading it"))?;
    Ok(content.get_bytes(start, length as usize)?)
}

/// The footer of a file that ends in the footer's length and then `magic`.
pub fn footer(content: &impl ChunkReader, magic: &[u8]) -> Checked<Bytes> {
    let tail = 4 + magic.len() as u64;
    let end = content.len().saturating_sub(tail);
    let mut tail = read(content, end, tail)?;
    let start = end.checked_sub(tail.get_u32_le().into()).filter(|_| tail == magic);
    let start = start.ok_or("it does not end in a footer")?;
    reserve(16 * (end - start) as usize, format_args!("its footer"))?;
    read(content, start, end - start)
}
