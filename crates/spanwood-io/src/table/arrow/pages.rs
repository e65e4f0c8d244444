//! Parquet's pages, each [checked](super::bounds) before it is unpacked and before it is decoded.
//! The `parquet` crate has no option that limits them, and keeps its page headers private.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use spanwood_core::reserve;

use super::bounds;

/// A file's content and its footer.
pub struct CheckedFile<R>(pub Arc<R>, pub Arc<ParquetMetaData>);

impl<R: ChunkReader + 'static> RowGroups for CheckedFile<R> {
    fn num_rows(&self) -> usize {
        self.row_groups().map(|group| group.num_rows() as usize).sum()
    }

    fn column_chunks(&self, column: usize) -> Result<Box<dyn PageIterator>> {
        let (content, metadata) = (self.0.clone(), self.1.clone());
        Ok(Box::new(Chunks((0..metadata.num_row_groups()).map(move |at| {
            let (group, content) = (metadata.row_group(at), content.clone());
            let (chunk, rows) = (group.column(column), group.num_rows() as usize);
            let (header, promised) = (chunk.byte_range().0.into(), chunk.uncompressed_size());
            let content = Arc::new(Chunk { content, header, promised });
            let pages = SerializedPageReader::new(content, chunk, rows, None)?;
            Ok(Box::new(Pages(pages, chunk.column_descr_ptr())) as _)
        }))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.1.row_groups().iter())
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.1
    }
}

struct Chunks<I>(I);

impl<I: Iterator<Item = Result<Box<dyn PageReader>>> + Send> PageIterator for Chunks<I> {}

impl<I: Iterator> Iterator for Chunks<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.next()
    }
}

/// The bytes of a column chunk, whose pages are asked for in order.
struct Chunk<R> {
    content: Arc<R>,
    /// Where the next page's header starts.
    header: AtomicU64,
    /// The chunk's unpacked size by the footer, for which there is room. Some writers understate it.
    promised: i64,
}

impl<R: ChunkReader> Length for Chunk<R> {
    fn len(&self) -> u64 {
        self.content.len()
    }
}

impl<R: ChunkReader> ChunkReader for Chunk<R> {
    type T = R::T;

    fn get_read(&self, start: u64) -> Result<R::T> {
        self.content.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let end = start + length as u64;
        let header = self.header.swap(end, Relaxed);
        let page = bounds::read(&*self.content, header, end - header);
        let page = page.map_err(ParquetError::External)?;
        match unpacked_size(&page) {
            Some(size)
                if size as i64 <= self.promised || reserve(size, format_args!("")).is_ok() =>
            {
                Ok(page.slice(page.len() - length..))
            }
            _ => Err(ParquetError::General("a page's header gives a false size".into())),
        }
    }
}

/// The decoded pages of a column chunk.
struct Pages<R: ChunkReader>(SerializedPageReader<R>, ColumnDescPtr);

impl<R: ChunkReader> Iterator for Pages<R> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}

impl<R: ChunkReader> PageReader for Pages<R> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.0.get_next_page()? {
            Some(page) if check_counts(&page, &self.1).is_none() => {
                Err(ParquetError::General("a page counts more values than it holds".into()))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.0.at_record_boundary()
    }
}

/// A header is a Thrift struct that starts with two `i32` fields: the page's type, and this size.
fn unpacked_size(header: &[u8]) -> Option<usize> {
    let [0x15, _, 0x15, size @ ..] = header else { return None };
    varint(&mut { size }).map(|zigzag| zigzag / 2)
}

/// `None` if a count that a decoder would allocate for is false.
fn check_counts(page: &Page, column: &ColumnDescriptor) -> Option<()> {
    let (mut data, count) = (&page.buffer()[..], page.num_values() as usize);
    // Strings in these encodings start with their lengths, or those of prefixes and then suffixes.
    let lists = match page.encoding() {
        _ if page.is_dictionary_page() => return (count <= data.len().max(2)).then_some(()),
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return Some(()),
    };
    if let Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } = *page {
        data.split_off(..rep_levels_byte_len as usize + def_levels_byte_len as usize)?;
    } else {
        for _ in [column.max_rep_level(), column.max_def_level()].iter().filter(|&&max| max > 0) {
            data.split_off(..4 + u32::from_le_bytes(*data.first_chunk()?) as usize)?;
        }
    }
    // Each list is DELTA_BINARY_PACKED: a header, and blocks of miniblocks with a bit width each.
    for list in 1..=lists {
        let [block, miniblocks, length, _first] = [(); 4].map(|()| varint(&mut data));
        let (step, length) = (block?.checked_div(miniblocks?)?, length.filter(|&n| n <= count)?);
        reserve(8 * length, format_args!("")).ok()?;
        let mut left = if list < lists { length.saturating_sub(1) } else { 0 };
        while left > 0 {
            varint(&mut data)?;
            for &width in data.split_off(..miniblocks?)? {
                data.split_off(..if left > 0 { (step / 8).checked_mul(width.into())? } else { 0 })?;
                left = left.saturating_sub(step);
            }
        }
    }
    Some(())
}

/// Takes a ULEB128 number from the start of `bytes`.
fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let digits = bytes.split_off(..=bytes.iter().take(10).position(|&byte| byte < 0x80)?)?;
    Some(digits.iter().rev().fold(0, |value, byte| value << 7 | usize::from(byte & 0x7f)))
}
