//! Positions in a table with the columns `file`, `x` and `y`, and perhaps `series`.

use std::io::Cursor;

use super::{Line, coordinate, series};
use crate::error::{Place, Result};
use crate::text::cell::{self, could_be_grouped};
use crate::text::dialect::Dialect;
use crate::text::record::Record;
use crate::text::stream::Text;

/// How far down the header may lie, below a title.
const HEAD_LINES: usize = 20;

/// Returns `None` if the text has no such header.
pub fn read(text: &str, file: &Place) -> Option<Result<Vec<Line>>> {
    let header = (1..).zip(text.lines()).take(HEAD_LINES).find_map(|(line, header)| {
        [b',', b';', b'\t', b'|', b' '].into_iter().find_map(|separator| {
            let cells = header
                .split(char::from(separator))
                .filter(|cell| separator != b' ' || !cell.is_empty());
            let names: Vec<_> = cells
                .map(|name| cell::text(name.as_bytes()).trim_matches('"').to_lowercase())
                .collect();
            let find =
                |wanted: &[&str]| names.iter().position(|name| wanted.contains(&name.as_str()));
            let columns = [find(&["file", "filename", "name"])?, find(&["x"])?, find(&["y"])?];
            Some((line, separator, columns, find(&["series"]), names.len()))
        })
    });
    let (header_line, separator, columns, series_column, width) = header?;
    let mut tiles = Vec::new();
    let visit = |record: Record, line| {
        if line <= header_line || record.is_blank() || record.is_comment(separator) {
            return Ok(());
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
        tiles.push((
            line,
            unguarded.unwrap_or(&name).to_owned(),
            // A column of this name may also be a note, such as the name of an experiment.
            series_column.and_then(|column| series(&text(column)).ok()?),
            [number("x", &x)?, number("y", &y)?],
        ));
        Ok(())
    };
    let stream = Text::open(Box::new(Cursor::new(text.to_owned())), file, |_| false);
    let read = stream.and_then(|stream| stream.for_each(Dialect::new(separator), file, visit));
    Some(read.map(|()| tiles))
}
