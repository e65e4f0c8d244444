//! Bytes in any encoding and with any line ends, as UTF-8 whose lines end in `\n`.

use std::io::{self, Cursor, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr;

/// The bytes that the encoding is told by, from the first that is not ASCII.
const EVIDENCE: u64 = 1 << 16;

pub struct Decoder {
    reader: Box<dyn Read + Send>,
    /// ASCII says nothing of the encoding, however much of it comes first.
    is_ascii: bool,
    after_return: bool,
}

impl Decoder {
    pub fn new(reader: Box<dyn Read + Send>) -> Self {
        Self { reader, is_ascii: true, after_return: false }
    }

    /// Puts `bytes` back, and decodes from there on.
    fn detect(&mut self, mut bytes: Vec<u8>) -> io::Result<()> {
        let is_last =
            self.reader.by_ref().take(EVIDENCE).read_to_end(&mut bytes)? < EVIDENCE as usize;
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes, is_last);
        // A Western domain makes Windows-1252 the answer where a few letters leave doubt.
        let legacy =
            Some(detector.guess(Some(b"de"), Utf8Detection::Allow)).filter(|e| e.name() != "UTF-8");
        let rest =
            Cursor::new(bytes).chain(std::mem::replace(&mut self.reader, Box::new(io::empty())));
        let mut builder = DecodeReaderBytesBuilder::new();
        builder.encoding(legacy).bom_override(true).strip_bom(true).utf8_passthru(legacy.is_none());
        (self.reader, self.is_ascii) = (Box::new(builder.build(rest)), false);
        Ok(())
    }
}

impl Read for Decoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.reader.read(buffer)?;
            if self.is_ascii && !buffer[..read].is_ascii() {
                self.detect(buffer[..read].to_vec())?;
                continue;
            }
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
