//! Splitting text into records that know their line.

use std::io::{self, Read};

use csv::ByteRecord;

use crate::error::{Place, Result};

/// A reader whose lines end in `\n` and nothing else, so that they can be counted.
pub struct UnixLines<R> {
    inner: R,
    after_return: bool,
}

impl<R> UnixLines<R> {
    pub fn new(inner: R) -> Self {
        Self {
            inner,
            after_return: false,
        }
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
        Self {
            reader,
            separator,
            file,
            padded: ByteRecord::new(),
        }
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
                line -= record
                    .as_slice()
                    .iter()
                    .filter(|&&byte| byte == b'\n')
                    .count() as u64;
                // Only an open quote takes in both of the line ends that `new` appended.
                let appended = self.reader.get_ref().get_ref().1;
                if appended.is_empty() && record.as_slice().ends_with(b"\n\n") {
                    return Err(self.file.line(line + 1).error("a quote is never closed"));
                }
            }
            if self.separator == b' ' {
                std::mem::swap(record, &mut self.padded);
                record.clear();
                let cells = self
                    .padded
                    .iter()
                    .flat_map(|cell| cell.split(|&byte| byte == b'\t'));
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
