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
    let (schema, messages) = if is_file { in_file(&content)? } else { in_stream(&content)? };
    let (columns, dictionaries) = (columns.map(<[usize]>::to_vec), HashMap::new());
    let mut reader = Reader { content, schema: schema.clone(), messages, columns, dictionaries };
    let batches = from_fn(move || reader.next().map_err(ArrowError::ExternalError).transpose());
    Ok(Box::new(RecordBatchIterator::new(batches, schema)))
}

/// Where the metadata of each message lies. Its body follows.
enum Messages {
    /// Those of a file.
    Listed(vec::IntoIter<Range<u64>>),
    /// Those of a stream, which follow one another from here on.
    From(u64),
}

impl Messages {
    fn next(&mut self, content: &impl ChunkReader) -> Checked<Option<Range<u64>>> {
        let start = match self {
            Self::Listed(places) => return Ok(places.next()),
            Self::From(start) => start,
        };
        // A stream may end in a length of 0, with or without a continuation, or in nothing.
        let prefix = read(content, *start, (content.len() - *start).min(8))?;
        if matches!(*prefix, [] | [0, 0, 0, 0] | [_, _, _, _, 0, 0, 0, 0]) {
            return Ok(None);
        }
        let length = read(content, *start + 4, 4)?.get_u32_le();
        let place = *start..*start + 8 + u64::from(length);
        *start = with_message(content, place.clone(), |_, body| Ok(body.end))?;
        Ok(Some(place))
    }
}

/// A file's footer has the schema, and lists the dictionaries and the batches.
fn in_file(content: &impl ChunkReader) -> Checked<(SchemaRef, Messages)> {
    let footer = bounds::footer(content, MAGIC)?;
    let footer = root_as_footer(&footer).map_err(|_| "its footer is not valid")?;
    let batches = footer.recordBatches().ok_or("its footer is not valid")?;
    let mut places = Vec::new();
    for block in footer.dictionaries().into_iter().flatten().chain(batches) {
        let start = block.offset() as u64;
        let body = end(content, start, block.metaDataLength() as u64)?;
        end(content, body, block.bodyLength() as u64)?;
        places.push(start..body);
    }
    Ok((schema(footer.schema())?, Messages::Listed(places.into_iter())))
}

/// A stream's first message is the schema.
fn in_stream(content: &impl ChunkReader) -> Checked<(SchemaRef, Messages)> {
    let mut messages = Messages::From(0);
    let first = messages.next(content)?.ok_or("it has no schema")?;
    Ok((with_message(content, first, |message, _| schema(message.header_as_schema()))?, messages))
}

fn schema(stored: Option<arrow_ipc::Schema>) -> Checked<SchemaRef> {
    let stored = stored.ok_or("it has no schema")?;
    if !stored.endianness().equals_to_target_endianness() {
        return Err("its numbers are big-endian".into());
    }
    Ok(Arc::new(try_fb_to_schema(stored)?))
}

struct Reader<C> {
    content: C,
    schema: SchemaRef,
    messages: Messages,
    columns: Option<Vec<usize>>,
    dictionaries: HashMap<i64, ArrayRef>,
}

impl<C: ChunkReader> Reader<C> {
    /// The next batch, after any dictionaries that come before it.
    fn next(&mut self) -> Checked<Option<RecordBatch>> {
        let Self { content, schema, messages, columns, dictionaries } = self;
        while let Some(place) = messages.next(content)? {
            let batch = with_message(content, place, |message, body| {
                let (body, version) =
                    (read_body(content, message, body)?.into(), message.version());
                if let Some(values) = message.header_as_dictionary_batch() {
                    read_dictionary(&body, values, schema, dictionaries, &version)?;
                    return Ok(None);
                }
                let batch = message.header_as_record_batch().ok_or("a message is no batch")?;
                let (schema, columns) = (schema.clone(), columns.as_deref());
                Ok(Some(read_record_batch(&body, batch, schema, dictionaries, columns, &version)?))
            })?;
            if batch.is_some() {
                return Ok(batch);
            }
        }
        Ok(None)
    }
}

/// Reads a message's body, if there is memory to unpack it.
fn read_body(content: &impl ChunkReader, message: Message, body: Range<u64>) -> Checked<Bytes> {
    let (body, mut bytes) = (read(content, body.start, body.end - body.start)?, CODEC);
    let batch = message.header_as_record_batch();
    let batch = batch.or_else(|| message.header_as_dictionary_batch()?.data());
    let compressed = batch.and_then(|batch| batch.compression().and(batch.buffers()));
    // A compressed buffer starts with its unpacked length, or with -1.
    for buffer in compressed.into_iter().flatten().filter(|buffer| buffer.length() > 0) {
        let mut unpacked = read(&body, buffer.offset() as u64, 8)?;
        bytes = bytes.saturating_add(unpacked.get_i64_le().max(0) as usize);
    }
    reserve(bytes, format_args!("a batch, unless its header is damaged,"))?;
    Ok(body)
}

/// Visits the message whose metadata lies at `place`, with the place of its body.
fn with_message<T>(
    content: &impl ChunkReader,
    place: Range<u64>,
    visit: impl FnOnce(Message, Range<u64>) -> Checked<T>,
) -> Checked<T> {
    let stored = read(content, place.start, place.end - place.start)?;
    let prefix = if stored.starts_with(CONTINUATION) { 8 } else { 4 };
    let mut metadata = stored.get(prefix..).unwrap_or_default().to_vec();
    align_buffer_counts(&mut metadata);
    let message = root_as_message(&metadata);
    let message = message.map_err(|_| format!("the message at {} is not valid", place.start))?;
    visit(message, place.end..end(content, place.end, message.bodyLength() as u64)?)
}

/// Polars 1.0 to 1.30 misalign one list in each batch that has text, which Arrow's Rust library
/// refuses. This appends an aligned copy of the list, and points the field at it.
fn align_buffer_counts(metadata: &mut Vec<u8>) {
    if let Err(InvalidFlatbuffer::Unaligned { position, error_trace, .. }) =
        root_as_message(metadata)
        && let [ErrorTraceDetail::TableField { field_name, position: field }, ..] =
            error_trace.as_ref()
        && field_name == "variadicBufferCounts"
        && position % 8 == 4
    {
        // The list is a length of 4 bytes, and then the counts, of 8 each.
        let list = position - 4..metadata.len();
        let copy = metadata.len().next_multiple_of(8) + 4;
        metadata.resize(copy, 0);
        metadata.extend_from_within(list);
        metadata[*field..][..4].copy_from_slice(&((copy - field) as u32).to_le_bytes());
    }
}
