//! Opening a file or standard input, and unpacking gzip.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use crate::STANDARD_STREAM;
use crate::error::{Place, Result};

const GZIP: &[u8] = b"\x1f\x8b";

/// The bytes of a file, from the first.
pub struct Input {
    /// Where they come from.
    pub reader: Box<dyn Read + Send>,
    /// How many there are, unless they come through a pipe or gzip.
    pub size: Option<u64>,
    /// The file, as messages name it.
    pub file: Place,
    /// Enough of them to tell the formats apart.
    start: Vec<u8>,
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
        if input.starts_with(GZIP) {
            return Self::peek(Gunzip(MultiGzDecoder::new(input.reader)), None, input.file);
        }
        Ok(input)
    }

    /// Fails as opening `path` would if nothing is there, but takes nothing from a pipe.
    pub fn check(path: &Path) -> Result<()> {
        match std::fs::metadata(path) {
            Err(cause) if path != STANDARD_STREAM => Err(Place::file(path.display()).error(cause)),
            _ => Ok(()),
        }
    }

    fn peek(
        mut reader: impl Read + Send + 'static,
        size: Option<u64>,
        file: Place,
    ) -> Result<Self> {
        let mut start = Vec::new();
        reader.by_ref().take(8).read_to_end(&mut start).map_err(|cause| file.error(cause))?;
        Ok(Self { reader: Box::new(Cursor::new(start.clone()).chain(reader)), size, file, start })
    }

    pub(crate) fn starts_with(&self, magic: &[u8]) -> bool {
        self.start.starts_with(magic)
    }
}

/// A decoder whose errors say what was being decoded.
struct Gunzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|cause| {
            io::Error::new(cause.kind(), format!("the gzip data is cut short or damaged: {cause}"))
        })
    }
}
