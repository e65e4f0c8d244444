//! A text file of ids, names or documents that goes beside a table, row for row.
//!
//! It may hold no number to show its separator or its header. But its rows are regular, and
//! their count is known.

use super::dialect::Dialect;
use super::layout::Shape;
use super::sample::Sample;
use super::stream::Text;
use crate::array::{Array, Values};
use crate::cells::Cells;
use crate::choice::{Choice, EVERY_COLUMN};
use crate::column::{Column, are_named};
use crate::error::Result;
use crate::input::Input;
use crate::lines::Lines;
use crate::table::Table;
use crate::texts::Texts;

/// A separator that is never in text, so that each line is one cell.
const NO_SEPARATOR: u8 = 0;

/// Reads the columns that `choice` carries. `expected` is the number of rows in the other table.
pub fn read_side(input: Input, choice: &Choice, expected: usize) -> Result<Table> {
    let Input { reader, file, .. } = input;
    let text = Text::open(reader, &file, |line| line.starts_with(b"#"))?;
    let mut sample = Sample::best(&text, score);
    if score(&sample) == 0 {
        sample = Sample::split(&text, NO_SEPARATOR);
    }
    let (shape, separator) = (Shape::new(&sample, |_| true), sample.separator);
    let width = shape.width;
    let asked = choice.keep.iter().chain(&choice.plot).filter(|&word| word != EVERY_COLUMN);
    let by_name =
        |row| Some((row, shape.names(row).filter(|names| are_named(asked.clone(), names))?));
    let header = sample.rows.iter().find_map(by_name).or_else(|| shape.header());
    let first = shape.body.first().map_or(1, |row| row.line);
    let first_line = header.as_ref().map_or(first, |(row, _)| row.line + 1);

    let (mut columns, mut lines) = (vec![Texts::default(); width], Vec::new());
    text.for_each(Dialect::new(separator), &file, |record, line| {
        // In a list of sentences, one may well start like a comment.
        if line >= first_line && !(width > 1 && record.is_comment(separator)) {
            record.check_width(width, line, &file)?;
            columns.iter_mut().zip(record.iter()).for_each(|(column, cell)| column.push(cell));
            lines.push(line);
        }
        Ok(())
    })?;
    let is_blank = |row: usize| columns.iter().all(|column| column.get(row).is_empty());
    while lines.len() > expected && is_blank(lines.len() - 1) {
        lines.pop();
    }

    let has_spare_row = header.is_none() && lines.len() == expected + 1;
    let first_cells = || columns.iter().map(|column| super::cell::text(column.get(0))).collect();
    let names = header.map(|(_, names)| names).or_else(|| has_spare_row.then(first_cells));
    let chosen =
        choice.among(&names.map_or_else(|| Column::unnamed(width), Column::named), &file)?;
    let rows = usize::from(has_spare_row)..lines.len();
    let cells = |column: &Column| rows.clone().map(|row| columns[column.index].get(row)).collect();
    let carried = chosen.carried().map(|column| Cells::Verbatim(cells(column))).collect();
    let mut places = Lines::default();
    lines[rows.clone()].iter().enumerate().for_each(|(row, &line)| places.push(row, line));
    let nothing = (Array::by_rows(Values::F64(Vec::new()), rows.len(), 0), Vec::new());
    Table::new(nothing, &chosen, carried, places, file)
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
