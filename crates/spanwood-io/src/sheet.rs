//! Results as a table, in the format that the output's name asks for.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::error::Result;
use crate::output::Output;
use crate::text::cell::Cell;
use crate::texts::Texts;

/// The cells of one column.
#[derive(Clone, Debug, PartialEq)]
pub enum Cells {
    /// Whole numbers.
    Whole(Vec<i64>),
    /// Floats, each written as the shortest text that reads back to the same value.
    Real(Vec<f64>),
    /// Cells as a text file had them, which may be numbers.
    Verbatim(Texts),
}

impl Cells {
    fn len(&self) -> usize {
        match self {
            Self::Whole(values) => values.len(),
            Self::Real(values) => values.len(),
            Self::Verbatim(texts) => texts.len(),
        }
    }
}

/// Named columns of one length.
#[derive(Debug, Default)]
pub struct Sheet {
    columns: Vec<(String, Cells)>,
}

impl Sheet {
    /// Adds a column on the right.
    pub fn push(&mut self, name: impl Into<String>, cells: Cells) {
        self.columns.push((name.into(), cells));
    }

    /// Writes CSV, or what the name ends in: `.tsv`, and either of them with `.gz`.
    ///
    /// Returns how many cells got a leading `'`, so that a spreadsheet will not run them.
    pub fn write(&self, output: &Output) -> Result<usize> {
        let name = output.name();
        let unpacked = name.strip_suffix(".gz");
        let separator = if unpacked.unwrap_or(&name).ends_with(".tsv") { b'\t' } else { b',' };
        let mut guarded = 0;
        output.write(|out| {
            if unpacked.is_none() {
                return self.write_text(out, separator, &mut guarded);
            }
            let mut packer = GzEncoder::new(out, Compression::new(2));
            self.write_text(&mut packer, separator, &mut guarded)?;
            packer.try_finish()
        })?;
        Ok(guarded)
    }

    fn write_text(
        &self,
        out: &mut dyn Write,
        separator: u8,
        guarded: &mut usize,
    ) -> io::Result<()> {
        let mut builder = csv::WriterBuilder::new();
        let mut writer = builder.delimiter(separator).buffer_capacity(1 << 16).from_writer(out);
        let mut push_text = |record: &mut csv::ByteRecord, text: &[u8]| {
            if could_be_formula(text) {
                *guarded += 1;
                record.push_field(&[b"'", text].concat());
            } else {
                record.push_field(text);
            }
        };
        let mut record = csv::ByteRecord::new();
        self.columns.iter().for_each(|(name, _)| push_text(&mut record, name.as_bytes()));
        writer.write_byte_record(&record).map_err(io_error)?;
        let (mut whole, mut real) = (itoa::Buffer::new(), ryu::Buffer::new());
        for row in 0..self.columns.first().map_or(0, |(_, cells)| cells.len()) {
            record.clear();
            for (_, cells) in &self.columns {
                match cells {
                    Cells::Whole(values) => record.push_field(whole.format(values[row]).as_bytes()),
                    Cells::Real(values) => record.push_field(real.format(values[row]).as_bytes()),
                    Cells::Verbatim(texts) => push_text(&mut record, texts.get(row)),
                }
            }
            writer.write_byte_record(&record).map_err(io_error)?;
        }
        writer.flush()
    }
}

/// Whether a spreadsheet might run the text. A signed number is only a number.
fn could_be_formula(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [b'=' | b'@', ..] => true,
        signed @ [b'+' | b'-', _, ..] => !Cell::parse(signed).is_number(),
        _ => matches!(text, [b'\t' | b'\r', ..]),
    }
}

/// Keeps the kind of the error, by which a closed pipe is known.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
