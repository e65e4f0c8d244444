//! Splitting text into records that know their line.

use std::io::{self, Read};
use std::sync::mpsc;
use std::thread;

use csv::ByteRecord;

use crate::error::{Place, Result};

/// About how many cells pass between threads at a time.
const BATCH_CELLS: usize = 1 << 14;

/// A reader whose lines end in `\n` and nothing else, so that they can be counted.
pub struct UnixLines<R> {
    inner: R,
    after_return: bool,
}

impl<R> UnixLines<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, after_return: false }
    }
}

impl<R: Read> Read for UnixLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.inner.read(buffer)?;
            if !self.after_return && !buffer[..read].contains(&b'\r') {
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

/// The records of text that has been through [`UnixLines`]. Blank lines yield none.
pub struct Records<'a, R> {
    reader: csv::Reader<io::Chain<R, &'static [u8]>>,
    separator: u8,
    file: &'a Place,
    padded: ByteRecord,
}

impl<'a, R: Read> Records<'a, R> {
    /// A space as `separator` stands for any run of spaces and tabs.
    pub fn new(text: R, separator: u8, file: &'a Place) -> Self {
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(1 << 16)
            .from_reader(text.chain(&b"\n\n"[..]));
        Self { reader, separator, file, padded: ByteRecord::new() }
    }

    /// Visits each record and its line in order, while another thread splits the next ones.
    /// Splitting takes about as long as parsing the numbers.
    pub fn for_each(mut self, mut visit: impl FnMut(&ByteRecord, u64) -> Result<()>) -> Result<()>
    where
        R: Send,
    {
        let file = self.file;
        thread::scope(|scope| {
            // Batches go round, so that their records are allocated once.
            let (send_full, full) = mpsc::sync_channel(2);
            let (send_spent, spent) = mpsc::channel();
            let split = move || {
                loop {
                    let mut batch = spent.try_recv().unwrap_or_default();
                    let more = self.fill(&mut batch);
                    let is_last = !matches!(more, Ok(true));
                    if send_full.send((batch, more)).is_err() || is_last {
                        return;
                    }
                }
            };
            let splitter = thread::Builder::new().spawn_scoped(scope, split);
            splitter.map_err(|cause| file.error(cause))?;
            for (batch, more) in full {
                batch.iter().try_for_each(|(record, line)| visit(record, *line))?;
                // A fault in splitting lies below the batch, so it is reported after it.
                more?;
                // Once the splitter has finished, the batch is not needed.
                let _ = send_spent.send(batch);
            }
            Ok(())
        })
    }

    /// Replaces `batch` with the next records, and says whether there may be more.
    fn fill(&mut self, batch: &mut Vec<(ByteRecord, u64)>) -> Result<bool> {
        let mut spare = std::mem::take(batch);
        let mut cells = 0;
        while cells < BATCH_CELLS {
            let (mut record, _) = spare.pop().unwrap_or_default();
            let Some(line) = self.next(&mut record)? else {
                return Ok(false);
            };
            cells += record.len();
            batch.push((record, line));
        }
        Ok(true)
    }

    /// Fills `record` and returns the line it starts on, or `None` at the end.
    pub fn next(&mut self, record: &mut ByteRecord) -> Result<Option<u64>> {
        loop {
            let before = self.reader.position().line();
            let more = self.reader.read_byte_record(record);
            if !more.map_err(|cause| self.file.error(cause))? {
                return Ok(None);
            }
            // The reader's own record positions ignore blank lines, so count back from the end.
            let mut line = self.reader.position().line() - 1;
            if line != before {
                line -= record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
                // Only an open quote takes in both of the line ends that `new` appended.
                let appended = self.reader.get_ref().get_ref().1;
                if appended.is_empty() && record.as_slice().ends_with(b"\n\n") {
                    return Err(self.file.line(line + 1).error("a quote is never closed"));
                }
            }
            if self.separator == b' ' {
                std::mem::swap(record, &mut self.padded);
                record.clear();
                let cells = self.padded.iter().flat_map(|cell| cell.split(|&byte| byte == b'\t'));
                record.extend(cells.filter(|cell| !cell.is_empty()));
            }
            // A lone empty cell was written as "", which is how pandas marks a missing value.
            let only_spaces = record.len() == 1 && !record[0].is_empty() && is_empty(record);
            if !record.is_empty() && !only_spaces {
                return Ok(Some(line));
            }
        }
    }
}

/// Whether no cell holds anything.
pub fn is_empty(record: &ByteRecord) -> bool {
    record.as_slice().iter().all(u8::is_ascii_whitespace)
}

/// Whether the line is a comment. A bare `#` is not enough: `#N/A`, `#ff0000` and `#,x,y` are not.
pub fn is_comment(record: &ByteRecord, separator: u8) -> bool {
    match record[0].trim_ascii_start() {
        [b'#'] => record.len() == 1 || separator == b' ',
        [b'#', b' ', ..] => true,
        // A spreadsheet shows a number that is too wide as a row of these.
        cell @ [b'#', b'#', ..] => {
            record.len() == 1 || separator == b' ' || cell.iter().any(|&byte| byte != b'#')
        }
        _ => false,
    }
}
