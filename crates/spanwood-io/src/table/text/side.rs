//! A text file of ids, names or documents that goes beside a table, row for row.
//!
//! It may hold no number to show its separator or its header. But its rows are regular, and
//! their count is known.

use super::dialect::{Dialect, NO_SEPARATOR};
use super::layout::Shape;
use super::sample::Sample;
use super::stream::Text;
use crate::error::{Place, Result};
use crate::table::Table;
use crate::table::cells::Cells;
use crate::table::choice::{Choice, EVERY_COLUMN};
use crate::table::column::{Column, are_named};
use crate::table::texts::Texts;

/// The cells of such a file, below its title and any header that shows as one.
pub struct SideText {
    names: Option<Vec<String>>,
    columns: Vec<Texts>,
    /// The line of each row, and whether it is a blank line inside a plain list. That is how a
    /// spreadsheet saves an empty cell there.
    lines: Vec<(u64, bool)>,
    choice: Choice,
    pub file: Place,
}

impl SideText {
    /// Reads the file, and checks that it has the columns that `choice` keeps.
    pub fn read(mut text: Text, choice: Choice, file: Place) -> Result<Self> {
        let mut sample = Sample::best(&text, score);
        if score(&sample) == 0 {
            sample = Sample::split(&text, NO_SEPARATOR);
        }
        let (shape, separator) = (Shape::new(&sample, |_| true), sample.separator);
        let width = shape.width;
        let asked = choice.keep.iter().filter(|&word| word != EVERY_COLUMN);
        let by_name =
            |row| Some((row, shape.names(row).filter(|names| are_named(asked.clone(), names))?));
        let header = sample.rows.iter().find_map(by_name).or_else(|| shape.header());
        let first = shape.body.first();
        let first_line = header.as_ref().map_or(first.map_or(1, |row| row.line), |h| h.0.line + 1);
        let names = header.map(|(_, names)| names);
        // The first row may yet turn out to be a header.
        if names.is_some() || choice.among(Column::unnamed(width), &file).is_err() {
            let names = names.clone().or_else(|| first.map(|row| row.texts.clone()));
            choice.among(Column::named(names.unwrap_or_default()), &file)?;
        }

        let (mut columns, mut lines) = (vec![Texts::default(); width], Vec::new());
        text.syntax.keeps_blank_lines = width == 1;
        text.gather(Dialect::new(separator), &file, |record, line| {
            // In a list of sentences, one may well start like a comment.
            if line >= first_line && !(width > 1 && record.is_comment(separator)) {
                if record.len() > 0 {
                    record.check_width(width, line, &file)?;
                }
                let cells = record.iter().chain([&b""[..]]);
                columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
                lines.push((line, record.len() == 0));
            }
            Ok(columns.iter().map(Texts::bytes).sum::<usize>() + 32 * lines.len())
        })?;
        while lines.pop_if(|(_, is_blank)| *is_blank).is_some() {}
        Ok(Self { names, columns, lines, choice, file })
    }

    /// Adds the kept columns to a table, with the `expected` number of rows if the file can be read
    /// so. Returns their number.
    pub fn keep(&self, expected: usize, table: &mut Table) -> Result<usize> {
        let Self { names, columns, lines, choice, file } = self;
        file.reserve(
            columns.iter().map(Texts::bytes).sum::<usize>() + 8 * lines.len(),
            "its rows",
        )?;
        let is_empty = |row: &mut usize| columns.iter().all(|column| column.get(*row).is_empty());
        let mut rows: Vec<usize> = (0..lines.len()).filter(|&row| !lines[row].1).collect();
        let fits = |count: usize| count == expected || names.is_none() && count == expected + 1;
        if let Some(&(blank, _)) = lines.iter().find(|line| line.1).filter(|_| fits(lines.len())) {
            if fits(rows.len()) {
                return Err(file.line(blank).error(
                    "this blank line could be an empty cell below a header, or no row at all; \
                     remove it, or give the column's name to --keep",
                ));
            }
            rows = (0..lines.len()).collect();
        }
        while rows.len() > expected && rows.pop_if(is_empty).is_some() {}

        let has_spare_row = names.is_none() && rows.len() == expected + 1;
        let first_cells =
            || columns.iter().map(|column| super::cell::text(column.get(0))).collect();
        let names = names.clone().or_else(|| has_spare_row.then(first_cells));
        let all = names.map_or_else(|| Column::unnamed(columns.len()), Column::named);
        let rows = &rows[usize::from(has_spare_row)..];
        let kept = choice.among(all, file)?.kept.into_iter().map(|column| {
            let texts = rows.iter().map(|&row| columns[column.index].get(row)).collect();
            (column, texts)
        });
        table.kept.extend(
            kept.filter(super::is_worth_keeping).map(|(c, texts)| (c, Cells::Verbatim(texts))),
        );
        Ok(rows.len())
    }
}

/// The lines that split alike, if nearly all below the title do. Spaces split only numbers.
fn score(sample: &Sample) -> usize {
    let body = Shape::new(sample, |row| row.cells.len() > 1).body;
    let Some(first) = body.first() else { return 0 };
    let titles = sample.rows.iter().take_while(|row| row.line < first.line).count();
    let strays = sample.rows.len() - titles - body.len();
    let is_prose = sample.separator == b' ' && body[1..].iter().any(|row| row.has_word());
    if is_prose || 2 * titles > body.len() || 10 * strays > body.len() { 0 } else { body.len() }
}
