//! Streaming a text file through its records.

use std::io::{self, BufRead, BufReader, Read};

use memchr::{memchr, memchr_iter};
use rayon::prelude::*;
use spanwood_core::reserve;

use super::block::Block;
use super::dialect::Dialect;
use super::record::Record;
use crate::error::{Place, Result};

/// How many lines, besides comments and blank ones, decide the layout.
const HEAD_LINES: usize = 200;

/// The bytes in a block: few enough that its text and its cells stay in cache.
const BLOCK: usize = 1 << 16;

/// Ten times a row of the most columns. It also bounds the head, whose cells take far more memory
/// than their text.
const LONGEST_RECORD: usize = 16 << 20;
const TOO_LONG: &str = "a line or a quoted cell is over 16 MiB long, which is the limit";

/// A text file, of which the lines that decide the layout have been read.
pub struct Text {
    /// Those lines, each with its line end.
    pub head: Vec<u8>,
    rest: BufReader<UnixLines<Box<dyn Read + Send>>>,
}

impl Text {
    /// Lines that `may_be_comment` do not count towards the head's length.
    pub fn open(
        reader: Box<dyn Read + Send>,
        file: &Place,
        may_be_comment: fn(&[u8]) -> bool,
    ) -> Result<Self> {
        let mut rest = BufReader::new(UnixLines::new(reader));
        let mut head = Vec::new();
        let (mut lines, mut quotes, mut is_too_long) = (0, 0, false);
        while lines < HEAD_LINES && head.len() <= LONGEST_RECORD {
            let (start, mut line) = (head.len(), rest.by_ref().take(LONGEST_RECORD as u64 + 1));
            if line.read_until(b'\n', &mut head).map_err(|cause| file.error(cause))? == 0 {
                break;
            }
            is_too_long = line.limit() == 0 && !head.ends_with(b"\n");
            // A quoted cell, such as a document, may hold more lines than the head would.
            quotes += memchr_iter(b'"', &head[start..]).count();
            let in_quotes = quotes % 2 == 1 && head.len() < 4 * BLOCK;
            lines +=
                usize::from(head[start] != b'\n' && !may_be_comment(&head[start..]) && !in_quotes);
        }
        if head.starts_with("\u{feff}".as_bytes()) {
            head.drain(..3);
        }
        if head.trim_ascii().is_empty() {
            return Err(file.error("the file is empty"));
        }
        if head.contains(&0) {
            return Err(file.error(
                "it holds NUL bytes, so it is not UTF-8 text; unpack an archive, \
                 and save a spreadsheet as CSV in UTF-8",
            ));
        }
        if is_too_long {
            return Err(file.line(memchr_iter(b'\n', &head).count() as u64 + 1).error(TOO_LONG));
        }
        if !head.ends_with(b"\n") {
            head.push(b'\n');
        }
        // Each way to split the head is tried, with a string for each cell.
        let cells = head.iter().filter(|byte| b"\t;, \n".contains(byte)).count();
        reserve(128 * cells, format_args!("its first lines")).map_err(|cause| file.error(cause))?;
        Ok(Self { head, rest })
    }

    /// The records of the head, up to any quote that it leaves open.
    pub fn split_head(&self, dialect: Dialect) -> Block {
        let mut block = Block::default();
        block.text.clone_from(&self.head);
        block.split(dialect);
        block
    }

    /// Visits each record and its line in order. Meanwhile, other threads split the blocks that
    /// come next and read those that come after.
    pub fn for_each(
        mut self,
        dialect: Dialect,
        file: &Place,
        mut visit: impl FnMut(Record, u64) -> Result<()> + Send,
    ) -> Result<()> {
        let mut line = 1;
        let mut visit_all = |blocks: &[Block]| {
            blocks.iter().try_for_each(|block| {
                block.records(line).try_for_each(|(record, line)| visit(record, line))?;
                line += u64::from(block.lines);
                match block.is_cut_short {
                    true => Err(file.line(line).error("a quote is never closed")),
                    false => Ok(()),
                }
            })
        };
        let [mut fresh, mut whole, mut split] = [(); 3].map(|()| Vec::<Block>::new());
        let mut more = Ok(true);
        while matches!(more, Ok(true)) || !whole.is_empty() || !split.is_empty() {
            let read = || match more {
                Ok(true) => more = self.fill(&mut fresh, dialect),
                _ => fresh.clear(),
            };
            let split_all = || whole.par_iter_mut().for_each(|block| block.split(dialect));
            rayon::join(|| visit_all(&split), || rayon::join(read, split_all)).0?;
            (fresh, whole, split) = (split, fresh, whole);
        }
        // A fault in reading lies below all that was read, so it is reported last.
        more.map(drop).map_err(|cause| match cause.kind() {
            io::ErrorKind::FileTooLarge => file.line(line).error(TOO_LONG),
            _ => file.error(cause),
        })
    }

    /// Replaces `blocks` with the next few, and says whether there are more.
    /// `head` carries the start of a record from one block to the next.
    fn fill(&mut self, blocks: &mut Vec<Block>, dialect: Dialect) -> io::Result<bool> {
        let mut spare = std::mem::take(blocks);
        while blocks.len() < 8 * rayon::current_num_threads() {
            // A record that outgrows a block doubles it, so that it is not scanned again and again.
            let room = (LONGEST_RECORD + 1).saturating_sub(self.head.len());
            let wanted = self.head.len().min(room).max(BLOCK);
            self.head.reserve(wanted);
            let is_last =
                self.rest.by_ref().take(wanted as u64).read_to_end(&mut self.head)? < wanted;
            if is_last {
                self.head.push(b'\n');
            }
            let length = if is_last { self.head.len() } else { dialect.whole_records(&self.head) };
            if self.head.len() - length > LONGEST_RECORD {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            let mut block = spare.pop().unwrap_or_default();
            std::mem::swap(&mut block.text, &mut self.head);
            self.head.clear();
            self.head.extend(block.text.drain(length..));
            blocks.push(block);
            if is_last {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// A reader whose lines end in `\n` and nothing else, so that they can be counted.
struct UnixLines<R> {
    inner: R,
    after_return: bool,
}

impl<R> UnixLines<R> {
    fn new(inner: R) -> Self {
        Self { inner, after_return: false }
    }
}

impl<R: Read> Read for UnixLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.inner.read(buffer)?;
            if !self.after_return && memchr(b'\r', &buffer[..read]).is_none() {
                return Ok(read);
            }
            let mut kept = 0;
            for at in 0..read {
                let byte = buffer[at];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(!(self.after_return && byte == b'\n'));
                self.after_return = byte == b'\r';
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}
