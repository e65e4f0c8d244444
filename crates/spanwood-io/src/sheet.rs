//! Results as a table, in the format that the output's name asks for.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::cells::Cells;
use crate::error::Result;
use crate::output::{Output, Outputs};
use crate::parquet;
use crate::text::cell::Cell;

/// The endings of formats that CSV would only pose as.
const OTHER_FORMATS: [&str; 18] = [
    ".xlsx",
    ".xls",
    ".ods",
    ".npy",
    ".npz",
    ".json",
    ".jsonl",
    ".feather",
    ".arrow",
    ".h5",
    ".pkl",
    ".rds",
    ".pq",
    ".parquet.gz",
    ".zip",
    ".bz2",
    ".xz",
    ".zst",
];

/// Named columns of one length.
#[derive(Debug, Default)]
pub struct Sheet {
    columns: Vec<(String, Cells)>,
    names: HashSet<String>,
}

impl Sheet {
    /// Claims a place for a sheet, unless its name promises a format that is not written.
    pub fn claim(path: &Path, outputs: &mut Outputs) -> Result<Output> {
        let output = outputs.claim(path)?;
        match OTHER_FORMATS.iter().find(|ending| output.name().ends_with(**ending)) {
            Some(ending) => Err(output.place().error(format!(
                "a table cannot be written as {ending}; use .csv, .tsv, .csv.gz or .parquet"
            ))),
            None => Ok(output),
        }
    }

    /// Claims a place, if a path was given.
    pub fn claim_any(path: Option<&Path>, outputs: &mut Outputs) -> Result<Option<Output>> {
        path.map(|path| Self::claim(path, outputs)).transpose()
    }

    /// Adds a column on the right. If its name is taken, it becomes `name_2`, or `name_3`, ...
    pub fn push(&mut self, name: impl Into<String>, cells: Cells) {
        let name = name.into();
        let mut unique = name.clone();
        for number in 2.. {
            if self.names.insert(unique.clone()) {
                break;
            }
            unique = format!("{name}_{number}");
        }
        self.columns.push((unique, cells));
    }

    /// Writes CSV, or what the name ends in: `.parquet`, `.tsv`, or `.gz` after `.csv` or `.tsv`.
    ///
    /// Returns how many cells got a leading `'`, so that a spreadsheet will not run them.
    pub fn write(&self, output: &Output) -> Result<usize> {
        let name = output.name();
        let unpacked = name.strip_suffix(".gz");
        let separator = if unpacked.unwrap_or(&name).ends_with(".tsv") { b'\t' } else { b',' };
        if name.ends_with(".parquet") {
            let rows = self.columns.first().map_or(0, |(_, cells)| cells.len());
            output.place().reserve(
                (4 << 20) + 64 * rows.min(1 << 20) + 16 * rows * self.columns.len(),
                "encoding it",
            )?;
        }
        let mut guarded = 0;
        output.write(|out| {
            if name.ends_with(".parquet") {
                return out.write_all(&parquet::write(&self.columns)?);
            }
            if unpacked.is_none() {
                return self.write_text(out, separator, &mut guarded);
            }
            let mut packer = GzEncoder::new(out, Compression::new(2));
            self.write_text(&mut packer, separator, &mut guarded)?;
            packer.try_finish()
        })?;
        Ok(guarded)
    }

    /// Writes CSV to a stream.
    pub(crate) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_text(out, b',', &mut 0)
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
        for (name, cells) in &self.columns {
            match cells {
                Cells::Vectors(array) => (0..array.width)
                    .for_each(|at| push_text(&mut record, format!("{name}[{at}]").as_bytes())),
                _ => push_text(&mut record, name.as_bytes()),
            }
        }
        writer.write_byte_record(&record).map_err(io_error)?;
        let (mut whole, mut real) = (itoa::Buffer::new(), ryu::Buffer::new());
        for row in 0..self.columns.first().map_or(0, |(_, cells)| cells.len()) {
            record.clear();
            for (_, cells) in &self.columns {
                match cells {
                    Cells::Whole(values) => record.push_field(whole.format(values[row]).as_bytes()),
                    Cells::Real(values) => record.push_field(real.format(values[row]).as_bytes()),
                    Cells::Verbatim(texts) | Cells::Text(texts) => {
                        push_text(&mut record, texts.get(row))
                    }
                    Cells::Vectors(array) => array.row(row).for_each(|value| {
                        let text = if array.is_single() {
                            real.format(value as f32)
                        } else {
                            real.format(value)
                        };
                        record.push_field(text.as_bytes());
                    }),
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
        signed @ [b'+' | b'-', _, ..] => Cell::parse(signed) == Cell::Word,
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
