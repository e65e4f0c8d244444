//! Opening a file or standard input, and unpacking gzip and Zstandard.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use crate::STANDARD_STREAM;
use crate::error::{Place, Result};

/// The bytes of a file, from the first.
pub struct Input {
    /// Where they come from.
    pub reader: Box<dyn Read + Send>,
    /// How many there are, unless they come through a pipe or are compressed.
    pub size: Option<u64>,
    /// The file, as messages name it.
    pub file: Place,
    /// Enough of them to tell the formats apart.
    pub(crate) start: Vec<u8>,
}

impl Input {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let input = if path == STANDARD_STREAM {
            Self::peek(io::stdin(), None, Place::file("standard input"))?
        } else {
            let file = Place::file(path.display());
            let reader = File::open(path).map_err(|cause| file.error(cause))?;
            let size = reader.metadata().ok().filter(|m| m.is_file()).map(|m| m.len());
            Self::peek(reader, size, file)?
        };
        if input.start.starts_with(b"\x1f\x8b") {
            Self::peek(Unpacked(MultiGzDecoder::new(input.reader), "gzip"), None, input.file)
        } else if input.start.starts_with(b"\x28\xb5\x2f\xfd") {
            let decoder = zstd::Decoder::new(input.reader).map_err(|e| input.file.error(e))?;
            Self::peek(Unpacked(decoder, "Zstandard"), None, input.file)
        } else {
            Ok(input)
        }
    }

    fn peek(
        mut reader: impl Read + Send + 'static,
        size: Option<u64>,
        file: Place,
    ) -> Result<Self> {
        let mut start = Vec::new();
        reader.by_ref().take(512).read_to_end(&mut start).map_err(|cause| file.error(cause))?;
        Ok(Self { reader: Box::new(Cursor::new(start.clone()).chain(reader)), size, file, start })
    }

    /// All of the bytes, for a format that is read from its end.
    pub(crate) fn bytes(&mut self) -> Result<bytes::Bytes> {
        let (mut all, mut growth) = (Vec::new(), spanwood_core::Growth::default());
        loop {
            self.file.check_growth(&mut growth, all.len())?;
            let read = self.reader.by_ref().take(1 << 20).read_to_end(&mut all);
            if read.map_err(|cause| self.file.error(cause))? == 0 {
                return Ok(all.into());
            }
        }
    }
}

/// A decoder whose errors name its format.
struct Unpacked<R>(R, &'static str);

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let text = |cause| format!("the {} data is cut short or damaged: {cause}", self.1);
        self.0.read(buffer).map_err(|cause| io::Error::new(cause.kind(), text(cause)))
    }
}
