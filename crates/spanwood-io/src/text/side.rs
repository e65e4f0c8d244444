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
use crate::error::{Place, Result};
use crate::input::Input;
use crate::lines::Lines;
use crate::table::Table;
use crate::texts::Texts;

/// A separator that is never in text, so that each line is one cell.
const NO_SEPARATOR: u8 = 0;

/// The cells of such a file, below its title and any header that shows as one.
pub struct SideText {
    names: Option<Vec<String>>,
    columns: Vec<Texts>,
    /// The line of each record.
    lines: Vec<u64>,
    /// The blank lines inside a plain list, which is how a spreadsheet saves its empty cells.
    blanks: Vec<u64>,
    choice: Choice,
    file: Place,
}

impl SideText {
    /// Reads the file, and checks that it has the columns that `choice` carries.
    pub fn read(input: Input, choice: Choice) -> Result<Self> {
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
        let first = shape.body.first();
        let first_line = header.as_ref().map_or(first.map_or(1, |row| row.line), |h| h.0.line + 1);
        let names = header.map(|(_, names)| names);
        // The first row may yet turn out to be a header.
        if names.is_some() || choice.among(&Column::unnamed(width), &file).is_err() {
            let names = names.clone().or_else(|| first.map(|row| row.texts.clone()));
            choice.among(&Column::named(names.unwrap_or_default()), &file)?;
        }

        let (mut columns, mut lines) = (vec![Texts::default(); width], Vec::new());
        let (mut blanks, mut next_line) = (Vec::new(), first_line);
        text.gather(Dialect::new(separator), &file, |record, line| {
            // In a list of sentences, one may well start like a comment.
            if line >= first_line && !(width > 1 && record.is_comment(separator)) {
                record.check_width(width, line, &file)?;
                columns.iter_mut().zip(record.iter()).for_each(|(column, cell)| column.push(cell));
                lines.push(line);
                if width == 1 {
                    blanks.extend(next_line..line);
                    next_line = line + 1 + memchr::memchr_iter(b'\n', &record[0]).count() as u64;
                }
            }
            Ok(columns.iter().map(Texts::bytes).sum::<usize>() + 32 * line as usize)
        })?;
        Ok(Self { names, columns, lines, blanks, choice, file })
    }

    /// The carried columns, with the `expected` number of rows if the file can be read so.
    pub fn table(self, expected: usize) -> Result<Table> {
        let Self { names, columns, mut lines, blanks, choice, file } = self;
        let is_blank = |row: usize| columns.iter().all(|column| column.get(row).is_empty());
        while lines.len() > expected && is_blank(lines.len() - 1) {
            lines.pop();
        }
        let fits = |count: usize| count == expected || names.is_none() && count == expected + 1;
        // The line of each row, and its record if it has one.
        let mut rows: Vec<_> = lines.into_iter().zip((0..).map(Some)).collect();
        if !blanks.is_empty() && fits(rows.len() + blanks.len()) {
            if fits(rows.len()) {
                return Err(file.line(blanks[0]).error(
                    "this blank line could be an empty cell below a header, or no row at all; \
                     remove it, or give the column's name to --keep",
                ));
            }
            rows.extend(blanks.into_iter().map(|line| (line, None)));
            rows.sort_unstable();
        }

        let has_spare_row = names.is_none() && rows.len() == expected + 1;
        let first_cells =
            || columns.iter().map(|column| super::cell::text(column.get(0))).collect();
        let names = names.or_else(|| has_spare_row.then(first_cells));
        let all = names.map_or_else(|| Column::unnamed(columns.len()), Column::named);
        let (chosen, rows) = (choice.among(&all, &file)?, &rows[usize::from(has_spare_row)..]);
        let cells = |column: &Column| {
            let cell = |record: Option<usize>| record.map(|at| columns[column.index].get(at));
            Cells::Verbatim(rows.iter().map(|row| cell(row.1).unwrap_or_default()).collect())
        };
        let mut places = Lines::default();
        rows.iter().enumerate().for_each(|(row, &(line, _))| places.push(row, line));
        let nothing = (Array::by_rows(Values::F64(Vec::new()), rows.len(), 0), Vec::new());
        Table::new(nothing, &chosen, chosen.carried().map(cells).collect(), places, file)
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
