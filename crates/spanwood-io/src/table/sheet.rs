//! Results as a table, in the format that the output's name asks for.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::arrow::{display, write};
use super::cells::Cells;
use super::npy;
use super::text::cell::Cell;
use crate::error::Result;
use crate::output::{Output, Outputs};

/// The endings of formats that CSV would only pose as.
const OTHER_FORMATS: &str = ".xlsx .xls .ods .npz .json .jsonl .feather .arrow .h5 .pkl .rds .pq \
                             .parquet.gz .npy.gz .zip .bz2 .xz .zst";

/// Named columns of one length.
#[derive(Debug, Default)]
pub struct Sheet {
    columns: Vec<(String, Cells)>,
    names: HashSet<String>,
}

impl Sheet {
    /// A table with a row for each cluster, and as yet only their labels.
    pub fn labelled(clusters: usize) -> Self {
        let mut sheet = Self::default();
        sheet.push("label", Cells::Whole((0..clusters as i64).collect()));
        sheet
    }

    /// Claims a place for a sheet, unless its name promises a format that is not written.
    pub fn claim(path: &Path, outputs: &mut Outputs) -> Result<Output> {
        let output = outputs.claim(path)?;
        match OTHER_FORMATS.split(' ').find(|ending| output.name().ends_with(ending)) {
            Some(ending) => Err(output.place().error(format!(
                "a table cannot be written as {ending}; use .csv, .tsv, .csv.gz, .parquet or .npy"
            ))),
            None => Ok(output),
        }
    }

    /// Claims a place, if a path was given.
    pub fn claim_any(path: Option<&Path>, outputs: &mut Outputs) -> Result<Option<Output>> {
        path.map(|path| Self::claim(path, outputs)).transpose()
    }

    /// Fails if the output's format cannot hold a column, so that no job need run to find that out.
    pub fn check(output: &Output, name: &str, cells: &Cells) -> Result<()> {
        if output.name().ends_with(".npy") {
            output.place().reserve(3 * cells.bytes(), "encoding it")?;
            npy::numbers(name, cells).map_err(|cause| output.place().error(cause))?;
        }
        Ok(())
    }

    /// Fails if an output that will have a column of text is named as an array.
    pub fn check_text(output: Option<&Output>) -> Result<()> {
        let cause = "this table holds text, so it cannot be written as .npy; use .csv or .parquet";
        let array = output.filter(|output| output.name().ends_with(".npy"));
        array.map_or(Ok(()), |output| Err(output.place().error(cause)))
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

    /// The columns, with their names.
    pub fn into_columns(self) -> Vec<(String, Cells)> {
        self.columns
    }

    /// Writes CSV, or what the name ends in: `.parquet`, `.npy`, `.tsv`, or `.gz` after `.csv` or
    /// `.tsv`.
    ///
    /// Returns how many cells got a leading `'`, so that a spreadsheet will not run them.
    pub fn write(&self, output: &Output) -> Result<usize> {
        let name = output.name();
        let unpacked = name.strip_suffix(".gz");
        let separator = if unpacked.unwrap_or(&name).ends_with(".tsv") { b'\t' } else { b',' };
        let is_binary = name.ends_with(".parquet") || name.ends_with(".npy");
        let copied =
            self.columns.iter().filter(|(_, c)| is_binary || matches!(c, Cells::Arrow(..)));
        let bytes = copied.map(|(_, cells)| 3 * cells.bytes()).sum::<usize>();
        output.place().reserve(bytes + bytes.min(32 << 20), "encoding it")?;
        let mut guarded = 0;
        output.write(|out| {
            if name.ends_with(".parquet") {
                return out.write_all(&write::parquet(&self.columns)?);
            } else if name.ends_with(".npy") {
                return npy::write(&self.columns, out);
            } else if unpacked.is_none() {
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
        let flat =
            self.columns.iter().map(|(name, cells)| display::flatten(name, Cow::Borrowed(cells)));
        let flat = flat.collect::<Result<Vec<_>, _>>().map_err(io::Error::other)?;
        let (names, columns): (Vec<_>, Vec<_>) = flat.into_iter().flatten().unzip();
        let mut record = csv::ByteRecord::new();
        let mut write = |cells: &mut dyn Iterator<Item = &[u8]>| {
            record.clear();
            for text in cells {
                if could_be_formula(text) {
                    *guarded += 1;
                    record.push_field(&[b"'", text].concat());
                } else {
                    record.push_field(text);
                }
            }
            writer.write_byte_record(&record).map_err(|error| match error.kind() {
                // A closed pipe is known by the kind of its error.
                csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
                _ => error.into(),
            })
        };
        write(&mut names.iter().map(String::as_bytes))?;
        display::for_each_row(&columns, write)?;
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
