//! Positions in a table with the columns `file`, `x` and `y`, and perhaps `series`.

use super::{Line, coordinate, push, series};
use crate::error::{Place, Result};
use crate::table::text::cell::{self, could_be_grouped};
use crate::table::text::dialect::Dialect;
use crate::table::text::sample::Sample;
use crate::table::text::stream::Text;

/// How far down the header may lie, below a title.
const HEAD_LINES: u64 = 20;

pub struct Header {
    /// 0 if the names stand apart from the rows.
    line: u64,
    separator: u8,
    columns: [usize; 3],
    series: Option<usize>,
    width: usize,
}

impl Header {
    pub fn find(text: &Text) -> Option<Self> {
        if let Some(names) = text.names() {
            return Self::new(0, b'\t', &names);
        }
        let headers = b",;\t| ".iter().flat_map(|&separator| {
            let Sample { rows, comments, .. } = Sample::split(text, separator);
            let rows = rows.into_iter().chain(comments).filter(|row| row.line <= HEAD_LINES);
            rows.filter_map(move |row| Self::new(row.line, separator, &row.texts))
        });
        headers.min_by_key(|header| header.line)
    }

    fn new(line: u64, separator: u8, names: &[String]) -> Option<Self> {
        let find = |wanted: &[&str]| {
            names.iter().position(|name| wanted.contains(&name.to_lowercase().as_str()))
        };
        let columns = [find(&["file", "filename", "name"])?, find(&["x"])?, find(&["y"])?];
        Some(Self { line, separator, columns, series: find(&["series"]), width: names.len() })
    }

    pub fn read(self, text: Text, file: &Place) -> Result<Vec<Line>> {
        let Self { separator, columns, width, .. } = self;
        let (mut tiles, mut held) = (Vec::new(), 0);
        text.gather(Dialect::new(separator), file, |record, line| {
        if line <= self.line || record.is_blank() || record.is_comment(separator) {
            return Ok(0);
        }
        if record.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty()) {
            return Err(file
                .line(line)
                .error(format!("the row has more cells than the header's {width}")));
        }
        let text = |column| cell::text(record.iter().nth(column).unwrap_or_default());
        let [name, x, y] = columns.map(text);
        let number = |column: &str, text: &str| {
            let fault = |cause| file.line(line).column(format!("{column:?}")).error(cause);
            // With semicolons between cells, a comma is a decimal mark.
            if separator != b';' && text.contains(',') && could_be_grouped(text) {
                return Err(fault(format!(
                    "the comma in {text:?} could mark thousands or decimals; remove it or use a point"
                )));
            }
            coordinate(text).map_err(fault)
        };
        // This undoes the guard that is written before what a spreadsheet would run.
        let unguarded =
            name.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@']));
        let name = unguarded.unwrap_or(&name).to_owned();
        // A column of this name may also be a note, such as the name of an experiment.
        let series = self.series.and_then(|column| series(&text(column)).ok()?);
        held += push(&mut tiles, (line, name, series, [number("x", &x)?, number("y", &y)?]));
        Ok(held)
    })?;
        Ok(tiles)
    }
}
