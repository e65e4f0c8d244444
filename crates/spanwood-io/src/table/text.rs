//! Tables of cells as people save them: CSV, TSV and their relatives, JSON Lines, and workbooks.
//!
//! The first lines decide the layout; then the file streams through once, a record at a time.

mod block;
pub mod cell;
mod decode;
pub mod dialect;
pub mod foreign;
pub mod json;
pub mod layout;
pub mod notation;
mod numbers;
mod preview;
pub mod record;
pub mod sample;
mod side;
pub mod stream;
pub mod vector;
pub mod workbook;

use self::dialect::Dialect;
use self::json::Json;
use self::layout::Layout;
use self::numbers::Numbers;
use self::preview::Preview;
use self::sample::Sample;
pub use self::side::SideText;
use self::stream::Text;
use super::array::Array;
use super::categorical::Candidate;
use super::cells::Cells;
use super::choice::Choice;
use super::column::{Column, Skip};
use super::lines::Lines;
use super::texts::Texts;
use super::{Source, Table};
use crate::error::{Place, Result};
use crate::input::Input;

/// Whether a line of a table starts as a comment does.
pub fn may_be_comment(line: &[u8]) -> bool {
    line.starts_with(b"#")
}

/// Opens delimited text or JSON Lines, and refuses a format that would be misread as either.
pub fn open(input: Input, may_be_comment: fn(&[u8]) -> bool) -> Result<Source> {
    let Input { reader, file, start, .. } = input;
    foreign::check_start(&start, &file)?;
    let mut text = Text::open(reader, &file, may_be_comment)?;
    foreign::check_lines(&text.head, &file)?;
    text.syntax.json = Json::of_objects(&text.head, &file)?;
    Ok(Source::Text(text, file))
}

/// Reads a table of points.
pub fn read(mut text: Text, choice: &Choice, file: Place) -> Result<Table> {
    if foreign::is_matrix_market(&text.head) {
        return Err(file.error("it looks like Matrix Market, which only `spanwood mst` reads"));
    }
    text.syntax.missing = choice.missing.iter().map(|text| text.trim().to_owned()).collect();
    let sample = Sample::new(&text);
    let Layout { separator, columns, first_line, doubt } = Layout::new(&sample, &text, &file)?;
    let (width, has_names) = (columns.len(), text.names().is_some());
    let chosen = choice.among(columns, &file)?;
    let preview = Preview::new(&sample, first_line, &chosen);
    if !chosen.clustered.by_name {
        preview.check_brackets(&file)?;
    }
    let [clustered, plotted] = [&chosen.clustered, &chosen.plotted]
        .map(|selection| Numbers::new(selection, &preview, &file));
    let mut numbers = [clustered?, plotted?];
    let mut kept = vec![Texts::default(); chosen.kept.len()];
    let mut candidates = Candidate::all(&chosen, |column| preview.has_words(column), |_| true);

    // A spreadsheet saves an empty cell of a single column as a blank line.
    text.syntax.keeps_blank_lines = width == 1 && !has_names && !sample.is_double_spaced();
    let (mut rows, mut lines) = (0, Lines::default());
    // The lines of the rows of empty cells since the last row that held anything.
    let (mut blanks, mut commented_row, mut is_below_comment) = (Vec::new(), None, false);
    let warnings = text.gather(Dialect::new(separator), &file, |record, line| {
        if line < first_line || record.len() == 0 && is_below_comment {
            return Ok(0);
        }
        if record.len() == 0 || record.is_blank() && width > 1 && !has_names {
            blanks.push(line);
        } else if record.is_comment(separator) {
            let could_be_data = width > 1 && record.len() == width && separator != b' ';
            commented_row = commented_row.or(could_be_data.then_some(line));
            // Blank lines around the comments at the top are no cells.
            is_below_comment = rows == 0;
            blanks.retain(|_| width > 1 || rows > 0);
        } else {
            record.check_width(width, line, &file)?;
            for line in blanks.drain(..) {
                numbers.iter_mut().for_each(Numbers::push_blank);
                kept.iter_mut().for_each(|cells| cells.push(""));
                candidates.iter_mut().for_each(|candidate| candidate.push(b""));
                lines.push(rows, line);
                rows += 1;
            }
            numbers.iter_mut().try_for_each(|numbers| numbers.push(record, rows, line))?;
            kept.iter_mut()
                .zip(&chosen.kept)
                .for_each(|(cells, column)| cells.push(&record[column.index]));
            candidates.iter_mut().for_each(|one| one.push(&record[one.column.index]));
            lines.push(rows, line);
            (rows, is_below_comment) = (rows + 1, false);
        }
        let numbers = numbers[0].bytes() + numbers[1].bytes() + 8 * blanks.len() * (2 * width + 1);
        let categories = candidates.iter().map(Candidate::bytes).sum::<usize>();
        Ok(numbers + categories + kept.iter().map(Texts::bytes).sum::<usize>() + lines.bytes())
    })?;

    let doubts = [numbers[0].notation.doubts(&file)?, numbers[1].notation.doubts(&file)?];
    let [clustered, plotted] = numbers.map(|numbers| numbers.finish(rows, &chosen));
    let kept = chosen.kept.iter().cloned().zip(kept).filter(is_worth_keeping);
    let kept = kept.map(|(column, texts)| match preview.must_stay_text(&column, &texts) {
        true => (column, Cells::Text(texts)),
        false => (column, Cells::Verbatim(texts)),
    });
    let mut table = Table::new([clustered?, plotted?], kept.collect(), &chosen, lines, file)?
        .with_categories(candidates)?;

    let texts = table.skipped.iter().filter(|(_, reason)| *reason == Skip::Text);
    let formatted = texts.filter_map(|(column, _)| preview.formatted(column, &table.file));
    table.warnings.extend(
        warnings.into_iter().chain(doubt).chain(doubts.into_iter().flatten()).chain(formatted),
    );
    // Spreadsheets pad a table so, and leaving them out moves no other row.
    if let Some(&line) = blanks.first().filter(|_| width > 1) {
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

/// False for the empty column that a separator at the end of each line makes.
fn is_worth_keeping((column, texts): &(Column, Texts)) -> bool {
    column.name.is_some() || texts.iter().any(|text| !text.is_empty())
}

/// Whether the last row is the sum of the others, up to a spreadsheet's rounding.
fn ends_in_totals(array: &Array) -> bool {
    let above = array.rows - 1;
    let is_total = |(column, total): (usize, f64)| {
        let sum: f64 = array.column(column).take(above).filter(|value| value.is_finite()).sum();
        (sum - total).abs() < 1e-4 * total.abs()
    };
    // Among a handful of rows it could be chance.
    above >= 5 && array.width > 0 && array.row(above).enumerate().all(is_total)
}
