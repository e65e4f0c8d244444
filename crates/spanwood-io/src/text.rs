//! Tables in text: CSV, TSV and their relatives, as people save them.
//!
//! The first lines decide the layout; then the file streams through once, a record at a time.

mod block;
pub mod cell;
pub mod dialect;
pub mod layout;
pub mod marks;
mod numbers;
mod preview;
pub mod record;
pub mod sample;
mod side;
pub mod stream;
mod thousands;

use self::dialect::Dialect;
use self::layout::Layout;
use self::marks::Marks;
use self::numbers::Numbers;
use self::preview::Preview;
use self::sample::Sample;
pub use self::side::SideText;
use self::stream::Text;
use crate::array::{Array, Values};
use crate::choice::Choice;
use crate::column::Skip;
use crate::error::Result;
use crate::input::Input;
use crate::lines::Lines;
use crate::table::Table;
use crate::texts::Texts;

/// Reads a table of points.
pub fn read(input: Input, choice: &Choice) -> Result<Table> {
    let Input { reader, file, .. } = input;
    let text = Text::open(reader, &file, |line| line.starts_with(b"#"))?;
    let sample = Sample::new(&text);
    let layout = Layout::new(&sample, &file)?;
    let (separator, width) = (layout.separator, layout.columns.len());
    let chosen = choice.among(&layout.columns, &file)?;
    let preview = Preview::new(&sample, &layout);
    let (texts, columns): (Vec<_>, Vec<_>) =
        chosen.candidates.iter().cloned().partition(|c| !chosen.by_name && preview.is_text(c));

    Table::check_size([0, columns.len()], &file)?;

    let notation = (Marks::new(separator), preview.thousands(&columns));
    let mut numbers = Numbers::new(&columns, chosen.by_name, notation, &file);
    let mut carried: Vec<_> = chosen.carried().map(|c| (c.index, Texts::default())).collect();
    let (mut rows, mut lines) = (0, Lines::default());
    // The lines of the rows of empty cells since the last row that held anything.
    let (mut blanks, mut commented_row) = (Vec::new(), None);
    text.gather(Dialect::new(separator), &file, |record, line| {
        let kept: usize = carried.iter().map(|(_, cells)| cells.bytes()).sum();
        let held = 8 * (numbers.values.len() + blanks.len() * (width + 1)) + kept + lines.bytes();
        if line < layout.first_line {
            return Ok(held);
        }
        if record.is_comment(separator) {
            let could_be_data = width > 1 && record.len() == width && separator != b' ';
            commented_row = commented_row.or(could_be_data.then_some(line));
            return Ok(held);
        }
        if record.is_blank() && width > 1 {
            blanks.push(line);
            return Ok(held);
        }
        for line in blanks.drain(..) {
            numbers.push_blank();
            carried.iter_mut().for_each(|(_, cells)| cells.push(""));
            lines.push(rows, line);
            rows += 1;
        }
        record.check_width(width, line, &file)?;
        numbers.push(record, line)?;
        carried.iter_mut().for_each(|(at, cells)| cells.push(&record[*at]));
        lines.push(rows, line);
        rows += 1;
        Ok(held)
    })?;
    if rows == 0 {
        return Err(file.error("there are no rows of data"));
    }
    let doubts = numbers.doubts()?;

    let reasons: Vec<_> = numbers.skips(&layout.columns).collect();
    let array = Array::by_rows(Values::F64(numbers.values), rows, columns.len());
    let thousands = preview.thousands(&[&columns[..], &chosen.plotted].concat());
    let cells = |(at, (_, texts))| match at < chosen.kept.len() {
        true => thousands.kept(texts),
        false => thousands.plotted(&texts),
    };
    let carried = carried.into_iter().enumerate().map(cells).collect();
    let mut table = Table::new((array, columns), &chosen, carried, lines, file)?;
    table.skipped.extend(texts.into_iter().map(|column| (column, Skip::Text)));
    table.skip(reasons, &chosen);
    table.skipped.sort_by_key(|(column, _)| column.index);

    let texts = table.skipped.iter().filter(|(_, reason)| *reason == Skip::Text);
    let formatted = texts.filter_map(|(column, _)| preview.formatted(column, &table.file));
    table.warnings.extend(layout.doubt.into_iter().chain(doubts).chain(formatted));
    // Spreadsheets pad a table so, and leaving them out moves no other row.
    if let Some(&line) = blanks.first() {
        let text = "from here to the end the cells are empty, so these lines get no output row";
        table.warnings.push(table.file.line(line).remark(text));
    }
    // Where the first column holds numbers, no row of data can start like a comment.
    let starts_with_numbers = table.columns.iter().any(|column| column.index == 0);
    if let Some(line) = commented_row.filter(|_| !starts_with_numbers) {
        let text =
            "lines that start with \"# \", like this one, are comments and get no output row";
        table.warnings.push(table.file.line(line).remark(text));
    }
    if ends_in_totals(&table.array) {
        let text = "this row is the sum of those above; if it is a total, remove it";
        table.warnings.push(table.place(rows - 1).remark(text));
    }
    Ok(table)
}

/// Whether the last row is the sum of the others, up to a spreadsheet's rounding.
fn ends_in_totals(array: &Array) -> bool {
    let above = array.rows - 1;
    let is_total = |(column, total): (usize, f64)| {
        let sum: f64 = array.column(column).take(above).filter(|value| value.is_finite()).sum();
        (sum - total).abs() < 1e-4 * total.abs()
    };
    // Among a handful of rows it could be chance.
    above >= 5 && array.row(above).enumerate().all(is_total)
}
