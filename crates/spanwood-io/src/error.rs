//! What can go wrong with a file, and where.

use std::fmt::{self, Display};

use spanwood_core::{Growth, reserve};

/// The result of reading or writing a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read or write a file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something the user can mend.
    #[error("{0}")]
    File(Remark),
    /// The job that was filling an output failed.
    #[error(transparent)]
    Job(spanwood_core::Error),
}

/// A sentence about a place in a file: the body of an error or a warning.
#[derive(Debug)]
pub struct Remark {
    place: Place,
    text: String,
}

impl Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.text)
    }
}

/// A file, narrowed step by step: `cells.csv, line 12, column "area"`.
#[derive(Clone, Debug)]
pub struct Place {
    name: String,
    /// What the file's lines are called.
    line: &'static str,
}

impl Place {
    pub(crate) fn file(name: impl Display) -> Self {
        Self { name: name.to_string(), line: "line" }
    }

    /// The same file, if its rows are read as lines of text.
    pub(crate) fn of_rows(self) -> Self {
        Self { line: "row", ..self }
    }

    pub(crate) fn line(&self, line: u64) -> Self {
        Self::file(format_args!("{self}, {} {line}", self.line))
    }

    pub(crate) fn row(&self, index: usize) -> Self {
        Self::file(format_args!("{self}, row {}", index + 1))
    }

    /// A column of this place.
    pub fn column(&self, column: impl Display) -> Self {
        Self::file(format_args!("{self}, column {column}"))
    }

    /// A warning at this place.
    pub fn remark(&self, text: impl Display) -> Remark {
        Remark { place: self.clone(), text: text.to_string() }
    }

    /// An error at this place.
    pub fn error(&self, cause: impl Display) -> Error {
        Error::File(self.remark(cause))
    }

    /// Fails here unless that many more bytes can be had.
    pub(crate) fn reserve(&self, bytes: usize, purpose: impl Display) -> Result<()> {
        reserve(bytes, format_args!("{purpose}")).map_err(|cause| self.error(cause))
    }

    /// Fails here unless lists that hold that many bytes have room to grow.
    #[inline]
    pub(crate) fn check_growth(&self, growth: &mut Growth, held: usize) -> Result<()> {
        growth.check(held).map_err(|cause| self.error(cause))
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A file's own text, fit for a message: quoted, cut short, and with control characters escaped.
pub fn quoted(text: impl AsRef<[u8]>) -> String {
    let text = String::from_utf8_lossy(text.as_ref());
    match text.char_indices().nth(40) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}
