//! Arrow's readers allocate what a file's headers ask for, and abort the process if that fails. So
//! each size is checked here first, against the file's length or the memory that is left.

use std::error::Error;

use arrow_ipc::{MessageHeader, root_as_footer, root_as_message};
use bytes::{Buf, Bytes};
use parquet::file::reader::ChunkReader;
use spanwood_core::reserve;

pub type Checked<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// What an IPC message starts with, since Arrow 0.15.
pub const CONTINUATION: &[u8] = b"\xff\xff\xff\xff";

/// The end of a range of bytes, which must lie in the file.
fn end(content: &impl ChunkReader, start: u64, length: u64) -> Checked<u64> {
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

/// The memory that each batch of an IPC file takes, with the dictionaries that are read before it.
/// A stream has no footer.
pub fn batch_sizes(content: &impl ChunkReader, footer: Option<Bytes>) -> Checked<Vec<usize>> {
    let (mut sizes, mut bytes) = (Vec::new(), 0_usize);
    // Adds the message whose metadata lies here, and returns the end of its body.
    let mut add = |start: u64, length: u64| -> Checked<u64> {
        let metadata = read(content, start, length)?;
        let prefix = if metadata.starts_with(CONTINUATION) { 8 } else { 4 };
        let message = root_as_message(metadata.get(prefix..).unwrap_or_default());
        let message = message.map_err(|_| format!("the message at {start} is not valid"))?;
        let body = start + length;
        let body_end = end(content, body, message.bodyLength() as u64)?;
        bytes = bytes.saturating_add((body_end - body) as usize);
        let batch = message.header_as_record_batch();
        let batch = batch.or_else(|| message.header_as_dictionary_batch()?.data());
        let buffers = batch.and_then(|batch| batch.compression().and(batch.buffers()));
        // A compressed buffer starts with its unpacked length, or with -1.
        for buffer in buffers.into_iter().flatten().filter(|buffer| buffer.length() > 0) {
            let mut unpacked = read(content, end(content, body, buffer.offset() as u64)?, 8)?;
            bytes = bytes.saturating_add(unpacked.get_i64_le().max(0) as usize);
        }
        if message.header_type() == MessageHeader::RecordBatch {
            sizes.push(std::mem::take(&mut bytes));
        }
        Ok(body_end)
    };
    if let Some(footer) = footer {
        let footer = root_as_footer(&footer).map_err(|_| "its footer is not valid")?;
        for block in [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten()
        {
            let (start, length) = (block.offset() as u64, block.metaDataLength() as u64);
            end(content, end(content, start, length)?, block.bodyLength() as u64)?;
            add(start, length)?;
        }
    } else {
        let mut start = 0;
        while start + 8 <= content.len()
            && let length @ 1.. = read(content, start + 4, 4)?.get_u32_le()
        {
            start = add(start, 8 + u64::from(length))?;
        }
    }
    sizes.push(bytes);
    Ok(sizes)
}
