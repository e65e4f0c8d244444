//! The record batches of an Arrow IPC file or stream. Each message's sizes are checked before
//! Arrow decodes it.

use std::collections::HashMap;
use std::iter::from_fn;
use std::ops::Range;
use std::sync::Arc;
use std::vec;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_ipc::{Message, root_as_footer, root_as_message};
use arrow_schema::{ArrowError, SchemaRef};
use bytes::{Buf, Bytes};
use flatbuffers::{ErrorTraceDetail, InvalidFlatbuffer};
use parquet::file::reader::ChunkReader;
use spanwood_core::reserve;

use super::bounds::{self, CODEC, Checked, end, read};

/// What a file starts and ends with.
pub const MAGIC: &[u8] = b"ARROW1";

/// What a message starts with, since Arrow 0.15.
pub const CONTINUATION: &[u8] = b"\xff\xff\xff\xff";

/// The batches of some columns, or of all. The reader's schema is that of all.
pub fn open(
    content: impl ChunkReader + 'static,
    is_file: bool,
    columns: Option<&[usize]>,
) -> Checked<Box<dyn RecordBatchReader>> {
    let (schema, messages) = if is_file { open_file(content)? } else { open_stream(content)? };
    let (columns, dictionaries) = (columns.map(<[usize]>::to_vec), HashMap::new());
    let mut reader = BatchReader { messages, schema: schema.clone(), columns, dictionaries };
    let batches = from_fn(move || reader.next().map_err(ArrowError::ExternalError).transpose());
    Ok(Box::new(RecordBatchIterator::new(batches, schema)))
}

/// A file's footer has the schema, and lists the dictionaries and the batches.
fn open_file<C: ChunkReader>(content: C) -> Checked<(SchemaRef, MessageReader<C>)> {
    let footer = bounds::footer(&content, MAGIC)?;
    let footer = root_as_footer(&footer).map_err(|_| "its footer is not valid")?;
    let batches = footer.recordBatches().ok_or("its footer is not valid")?;
    let mut places = Vec::new();
    for block in footer.dictionaries().into_iter().flatten().chain(batches) {
        let start = block.offset() as u64;
        let body = end(&content, start, block.metaDataLength() as u64)?;
        end(&content, body, block.bodyLength() as u64)?;
        places.push(start..body);
    }
    let cursor = MessageCursor::File(places.into_iter());
    Ok((schema(footer.schema())?, MessageReader { content, cursor }))
}

/// A stream's first message is the schema.
fn open_stream<C: ChunkReader>(content: C) -> Checked<(SchemaRef, MessageReader<C>)> {
    let mut messages = MessageReader { content, cursor: MessageCursor::Stream(0) };
    let first = messages.visit_next(|message, _| schema(message.header_as_schema()))?;
    Ok((first.ok_or("it has no schema")?, messages))
}

fn schema(stored: Option<arrow_ipc::Schema>) -> Checked<SchemaRef> {
    let stored = stored.ok_or("it has no schema")?;
    if !stored.endianness().equals_to_target_endianness() {
        return Err("its numbers are big-endian".into());
    }
    Ok(Arc::new(try_fb_to_schema(stored)?))
}

struct BatchReader<C> {
    messages: MessageReader<C>,
    schema: SchemaRef,
    columns: Option<Vec<usize>>,
    dictionaries: HashMap<i64, ArrayRef>,
}

impl<C: ChunkReader> BatchReader<C> {
    /// The next batch, after any dictionaries that come before it.
    fn next(&mut self) -> Checked<Option<RecordBatch>> {
        let Self { messages, schema, columns, dictionaries } = self;
        let mut decode = |message: Message, body: Bytes| {
            reserve_unpacked(message, &body)?;
            let (body, version) = (body.into(), message.version());
            if let Some(values) = message.header_as_dictionary_batch() {
                read_dictionary(&body, values, schema, dictionaries, &version)?;
                return Ok(None);
            }
            let batch = message.header_as_record_batch().ok_or("a message is no batch")?;
            let (schema, columns) = (schema.clone(), columns.as_deref());
            Ok(Some(read_record_batch(&body, batch, schema, dictionaries, columns, &version)?))
        };
        while let Some(batch) = messages.visit_next(&mut decode)? {
            if batch.is_some() {
                return Ok(batch);
            }
        }
        Ok(None)
    }
}

/// Fails unless there is memory to unpack a message's body.
fn reserve_unpacked(message: Message, body: &Bytes) -> Checked<()> {
    let mut bytes = CODEC;
    let batch = message.header_as_record_batch();
    let batch = batch.or_else(|| message.header_as_dictionary_batch()?.data());
    let compressed = batch.and_then(|batch| batch.compression().and(batch.buffers()));
    // A compressed buffer starts with its unpacked length, or with -1.
    for buffer in compressed.into_iter().flatten().filter(|buffer| buffer.length() > 0) {
        let mut unpacked = read(body, buffer.offset() as u64, 8)?;
        bytes = bytes.saturating_add(unpacked.get_i64_le().max(0) as usize);
    }
    Ok(reserve(bytes, format_args!("a batch, unless its header is damaged,"))?)
}

struct MessageReader<C> {
    content: C,
    cursor: MessageCursor,
}

enum MessageCursor {
    /// Where the metadata of each remaining message lies, by the footer.
    File(vec::IntoIter<Range<u64>>),
    /// Where the next message starts.
    Stream(u64),
}

impl<C: ChunkReader> MessageReader<C> {
    /// Visits the next message and its body, if there is one.
    fn visit_next<T>(
        &mut self,
        visit: impl FnOnce(Message, Bytes) -> Checked<T>,
    ) -> Checked<Option<T>> {
        let Some(place) = self.next_metadata()? else { return Ok(None) };
        let stored = read(&self.content, place.start, place.end - place.start)?;
        let prefix = if stored.starts_with(CONTINUATION) { 8 } else { 4 };
        let (metadata, mut aligned) = (stored.get(prefix..).unwrap_or_default(), None);
        let message = root_as_message(metadata)
            .or_else(|error| root_as_message(aligned.insert(align_buffer_counts(metadata, error)?)))
            .map_err(|_| format!("the message at {} is not valid", place.start))?;
        let body = read(&self.content, place.end, message.bodyLength() as u64)?;
        if let MessageCursor::Stream(start) = &mut self.cursor {
            *start = place.end + body.len() as u64;
        }
        visit(message, body).map(Some)
    }

    /// Where the next message's metadata lies. Its body follows.
    fn next_metadata(&mut self) -> Checked<Option<Range<u64>>> {
        let start = match &mut self.cursor {
            MessageCursor::File(places) => return Ok(places.next()),
            MessageCursor::Stream(start) => *start,
        };
        // A stream may end in a length of 0, with or without a continuation, or in nothing.
        let prefix = read(&self.content, start, (self.content.len() - start).min(8))?;
        if matches!(*prefix, [] | [0, 0, 0, 0] | [_, _, _, _, 0, 0, 0, 0]) {
            return Ok(None);
        }
        let after = end(&self.content, start + 4, 4)?;
        Ok(Some(start..after + u64::from(prefix.slice(4..).get_u32_le())))
    }
}

/// Polars 1.0 to 1.30 misalign one list in each batch that has text, which Arrow's Rust library
/// refuses. If that is the `error`, this returns the metadata with an aligned copy of the list at
/// its end, and the field pointing there.
fn align_buffer_counts(
    metadata: &[u8],
    error: InvalidFlatbuffer,
) -> Result<Vec<u8>, InvalidFlatbuffer> {
    if let InvalidFlatbuffer::Unaligned { position, error_trace, .. } = &error
        && let [ErrorTraceDetail::TableField { field_name, position: field }, ..] =
            error_trace.as_ref()
        && field_name == "variadicBufferCounts"
        && position % 8 == 4
    {
        // The list is a length of 4 bytes, and then the counts, of 8 each.
        let (mut aligned, copy) = (metadata.to_vec(), metadata.len().next_multiple_of(8) + 4);
        aligned.resize(copy, 0);
        aligned.extend_from_slice(&metadata[position - 4..]);
        aligned[*field..][..4].copy_from_slice(&((copy - field) as u32).to_le_bytes());
        return Ok(aligned);
    }
    Err(error)
}
