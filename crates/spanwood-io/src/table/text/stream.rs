//! Streaming a text file through its records.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use memchr::memchr_iter;
use spanwood_core::Growth;
use spanwood_core::parallel::*;

use super::block::{Block, Syntax};
use super::decode::Decoder;
use super::dialect::Dialect;
use super::record::Record;
use crate::error::{Place, Remark, Result, quoted};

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
    /// Those lines, each with its line end. The middle of a long run of comments is left blank.
    pub head: Vec<u8>,
    pub syntax: Syntax,
    pub warnings: Vec<Remark>,
    /// The whole text, from its first line.
    reader: Box<dyn Read + Send>,
    /// The start of a record, which the last block could not hold whole.
    carried: Vec<u8>,
}

impl Text {
    /// Lines that `may_be_comment` do not count towards the head's length.
    pub fn open(
        reader: Box<dyn Read + Send>,
        file: &Place,
        may_be_comment: fn(&[u8]) -> bool,
    ) -> Result<Self> {
        let mut rest = BufReader::new(Decoder::new(reader));
        let mut head = Vec::new();
        let (mut lines, mut quotes, mut start) = (0, 0, 0);
        let mut growth = Growth::default();
        while lines < HEAD_LINES && start.max(head.len() - start) <= LONGEST_RECORD {
            file.check_growth(&mut growth, 2 * head.len())?;
            let mut piece = rest.by_ref().take(BLOCK as u64);
            if piece.read_until(b'\n', &mut head).map_err(|cause| file.error(cause))? == 0 {
                break;
            }
            if !head.ends_with(b"\n") {
                continue;
            }
            // A quoted cell, such as a document, may hold more lines than the head would.
            quotes += memchr_iter(b'"', &head[start..]).count();
            let in_quotes = quotes % 2 == 1 && head.len() < 4 * BLOCK;
            lines +=
                usize::from(head[start] != b'\n' && !may_be_comment(&head[start..]) && !in_quotes);
            start = head.len();
        }
        let is_too_long = head.len() - start > LONGEST_RECORD;
        if head.trim_ascii().is_empty() {
            return Err(file.error("the file is empty"));
        }
        if head.contains(&0) {
            return Err(file.error(
                "it holds NUL bytes, so it is neither text nor a format that can be read; \
                 save the table as CSV in UTF-8, Parquet or .xlsx",
            ));
        }
        if is_too_long {
            return Err(file.line(memchr_iter(b'\n', &head).count() as u64 + 1).error(TOO_LONG));
        }
        let abridged = abridge(&head, may_be_comment);
        // Each way to split the head is tried, with a string for each cell.
        let cells = abridged.chunk_by(|a, b| a == b && *a == b'\n').map(|run| run[0]);
        let cells = cells.filter(|byte| b"\t;,| \n".contains(byte)).count();
        file.reserve(128 * cells + 8 * abridged.len(), "its first lines")?;
        let (reader, syntax) = (Box::new(Cursor::new(head).chain(rest)), Syntax::default());
        Ok(Self { head: abridged, syntax, warnings: Vec::new(), reader, carried: Vec::new() })
    }

    /// The names of the columns, if they stand apart from the rows and there is no header to find.
    pub fn names(&self) -> Option<Vec<String>> {
        self.syntax.json.as_ref()?.names.clone()
    }

    /// The records of the head, up to any quote that it leaves open.
    pub fn split_head(&self, dialect: Dialect) -> Block {
        let mut block = Block::default();
        block.text.clone_from(&self.head);
        block.split(dialect, &self.syntax);
        block
    }

    /// Visits each record and its line in order. The visitor returns the bytes that it holds, which
    /// must have room to grow. Meanwhile, other threads split the blocks that come next and read
    /// those that come after. Returns the warnings.
    pub fn gather(
        mut self,
        dialect: Dialect,
        file: &Place,
        mut visit: impl FnMut(Record, u64) -> Result<usize> + Send,
    ) -> Result<Vec<Remark>> {
        let (syntax, mut stray_key) = (std::mem::take(&mut self.syntax), None);
        let (mut line, mut held, mut growth) = (1, 0, Growth::default());
        let [mut fresh, mut whole, mut split] = [(); 3].map(|()| Vec::<Block>::new());
        let mut more = Ok(true);
        while matches!(more, Ok(true)) || !whole.is_empty() || !split.is_empty() {
            // Asking for room takes that room for a moment, so no other thread may be allocating.
            let blocks = whole.iter().map(|block| block.bytes).sum::<usize>();
            file.line(line).check_growth(&mut growth, held + 3 * blocks + self.carried.len())?;
            let visit_all = || {
                split.iter().try_for_each(|block| {
                    for (record, line) in block.records(line) {
                        held = held.max(visit(record, line)?);
                    }
                    if let (None, Some((above, key))) = (&stray_key, &block.stray_key) {
                        stray_key = Some(file.line(line + u64::from(*above)).remark(format!(
                            "the key {} is in none of the first {HEAD_LINES} lines, \
                             so it is not read",
                            quoted(key)
                        )));
                    }
                    line += u64::from(block.lines);
                    block.fault.as_ref().map_or(Ok(()), |fault| Err(file.line(line).error(fault)))
                })
            };
            let read = || match more {
                Ok(true) => more = self.fill(&mut fresh, dialect, &syntax),
                _ => fresh.clear(),
            };
            let split_all = || whole.par_iter_mut().for_each(|block| block.split(dialect, &syntax));
            join(visit_all, || join(read, split_all)).0?;
            (fresh, whole, split) = (split, fresh, whole);
        }
        // A fault in reading lies below all that was read, so it is reported last.
        more.map(|_| self.warnings.into_iter().chain(stray_key).collect()).map_err(|cause| {
            match cause.kind() {
                io::ErrorKind::FileTooLarge => file.line(line).error(TOO_LONG),
                _ => file.error(cause),
            }
        })
    }

    /// Replaces `blocks` with the next few, and says whether there are more.
    fn fill(
        &mut self,
        blocks: &mut Vec<Block>,
        dialect: Dialect,
        syntax: &Syntax,
    ) -> io::Result<bool> {
        let mut spare = std::mem::take(blocks);
        while blocks.len() < 8 * rayon::current_num_threads() {
            // A record that outgrows a block doubles it, so that it is not scanned again and again.
            let room = (LONGEST_RECORD + 1).saturating_sub(self.carried.len());
            let wanted = self.carried.len().min(room).max(BLOCK);
            self.carried.try_reserve(wanted + 1)?;
            let is_last =
                self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.carried)? < wanted;
            if is_last {
                self.carried.push(b'\n');
            }
            let length = match syntax.json {
                _ if is_last => self.carried.len(),
                Some(_) => memchr::memrchr(b'\n', &self.carried).map_or(0, |end| end + 1),
                None => dialect.whole_records(&self.carried),
            };
            if self.carried.len() - length > LONGEST_RECORD {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            let mut block = spare.pop().unwrap_or_default();
            std::mem::swap(&mut block.text, &mut self.carried);
            self.carried.clear();
            self.carried.try_reserve(block.text.len() - length)?;
            self.carried.extend(block.text.drain(length..));
            block.measure(dialect, syntax);
            blocks.push(block);
            if is_last {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The lines of `head`, with all but the first and the last few comments left blank.
fn abridge(head: &[u8], may_be_comment: fn(&[u8]) -> bool) -> Vec<u8> {
    let lines = head.split_inclusive(|&byte| byte == b'\n');
    let comments = lines.clone().filter(|line| may_be_comment(line)).count();
    let (mut abridged, mut seen) = (Vec::new(), 0);
    for line in lines {
        seen += usize::from(may_be_comment(line));
        if !(may_be_comment(line) && seen > HEAD_LINES && seen + HEAD_LINES <= comments) {
            abridged.extend(line.strip_suffix(b"\n").unwrap_or(line));
        }
        abridged.push(b'\n');
    }
    abridged
}
