//! Telling the title, the header and the data apart.
//!
//! A data row taken for a header would vanish without a trace, so doubt is settled in favour of
//! data. There, a word is an error that names its line.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::cell::{Cell, truth};
use super::sample::{Row, Sample};
use super::stream::Text;
use crate::error::{Place, Remark, Result, quoted};
use crate::table::column::Column;

/// Where a text file keeps its table.
pub struct Layout {
    pub separator: u8,
    pub columns: Vec<Column>,
    /// The data begins on this line, or on the next that holds anything.
    pub first_line: u64,
    /// Set if the first line could be either names or data.
    pub doubt: Option<Remark>,
}

impl Layout {
    pub fn new(sample: &Sample, text: &Text, file: &Place) -> Result<Self> {
        let shape = Shape::new(sample, Row::has_number);
        let mut doubt = None;
        let (names, first_line) = if let Some(names) = text.names() {
            (Some(names), 1)
        } else if let Some((row, names)) = shape.header() {
            (Some(names), row.line + 1)
        } else if let Some(first) = shape.first_below_title(file)? {
            let is_header;
            (is_header, doubt) = shape.numbers_as_names(first, file);
            if is_header {
                (Some(first.texts.clone()), first.line + 1)
            } else {
                // With no title above them, rows of empty cells at the top are data too.
                let has_title = first.line > sample.rows[0].line;
                (shape.names_in_comment(first), if has_title { first.line } else { 1 })
            }
        } else {
            (None, 1)
        };
        let columns = names.map_or_else(|| Column::unnamed(shape.width), Column::named);
        Ok(Self { separator: sample.separator, columns, first_line, doubt })
    }
}

/// What most rows of the sample look like.
pub struct Shape<'a> {
    sample: &'a Sample,
    pub width: usize,
    /// The rows of that width that could be data.
    pub body: Vec<&'a Row>,
    /// The columns where numbers are at least as common as words. With no body, all of them.
    pub numeric: Vec<usize>,
}

impl<'a> Shape<'a> {
    pub fn new(sample: &'a Sample, could_be_data: fn(&Row) -> bool) -> Self {
        let mut body: Vec<&Row> = sample.rows.iter().filter(|row| could_be_data(row)).collect();
        let votes = |width: usize| {
            let fits = |row: &Row| row.cells.len() == width;
            // A header breaks the tie between a good row and a ragged one.
            let all = sample.rows.iter().filter(|row| fits(row)).count();
            (body.iter().filter(|row| fits(row)).count(), all)
        };
        let mut seen = HashSet::new();
        let widths = body.iter().map(|row| row.cells.len()).filter(|&width| seen.insert(width));
        let width = widths
            .min_by_key(|&width| Reverse(votes(width)))
            .or(sample.rows.last().map(|row| row.cells.len()))
            .unwrap_or(1);
        body.retain(|row| row.cells.len() == width);
        let is_numeric = |&column: &usize| {
            let cells = body.iter().map(|row| row.cells[column]);
            let numbers = cells.clone().filter(|cell| cell.is_number()).count();
            numbers >= cells.filter(|&cell| cell == Cell::Word).count().max(1)
        };
        let numeric = (0..width).filter(|column| body.is_empty() || is_numeric(column)).collect();
        Self { sample, width, body, numeric }
    }

    /// The row above the data that names the most numeric columns, and its names.
    ///
    /// Of equals, the first after the last gap wins: one before a gap is a title, and one after the
    /// header is a row of stray words.
    pub fn header(&self) -> Option<(&'a Row, Vec<String>)> {
        let mut block = 0;
        let mut next_line = 1;
        let above_data = self.sample.rows.iter().take_while(|row| !self.is_surely_data(row));
        let candidates = above_data.filter_map(|row| {
            block += usize::from(row.line != next_line);
            next_line = row.line + 1;
            let names = self.names(row)?;
            Some((Reverse((self.count_named(&names)?, block)), row, names))
        });
        candidates.min_by_key(|&(rank, ..)| rank).map(|(_, row, names)| (row, names))
    }

    fn is_surely_data(&self, row: &Row) -> bool {
        let is_full = || self.numeric.iter().all(|&column| row.cells[column].is_number());
        !row.has_word() || row.cells.len() == self.width && is_full()
    }

    /// The row's cells as one name for each column, if they can be lined up so.
    pub fn names(&self, row: &Row) -> Option<Vec<String>> {
        let mut names = row.texts.clone();
        // A separator at the end of the line, in the header alone or in the data alone.
        let are_empty = |texts: &[String]| texts.iter().all(String::is_empty);
        let lines_up = match names.get(self.width..) {
            Some(extra) => are_empty(extra),
            None => self.body.iter().all(|row| are_empty(&row.texts[names.len()..])),
        };
        if lines_up {
            names.resize(self.width, String::new());
        } else if names.len() + 1 == self.width && self.has_row_names() {
            names.insert(0, String::new());
        } else {
            return None;
        }
        Some(names)
    }

    /// Whether the first column could be the row names over which R's `write.table` puts nothing.
    fn has_row_names(&self) -> bool {
        let names = || self.body.iter().map(|row| &row.texts[0]);
        let is_text = !self.numeric.contains(&0);
        // Sorting and sampling leave the numbers of the rows in any order.
        let numbers: HashSet<u64> = names().filter_map(|name| name.parse().ok()).collect();
        let are_shuffled = numbers.len() == self.body.len() && numbers.len() >= 10;
        if self.sample.separator == b' ' {
            return is_text || are_shuffled || count_up(names());
        }
        // Outside R's own format a short line is more often a title or a mistake, so ask for more.
        let are_all = || (1..).zip(names()).all(|(at, name)| name.parse() == Ok(at));
        self.width > 2 && (is_text || are_shuffled || are_all())
    }

    /// How many numeric columns have a word for a name, unless none has or one has a number.
    fn count_named(&self, names: &[String]) -> Option<usize> {
        let names = self.numeric.iter().map(|&column| names[column].as_bytes());
        let cells = names.filter(|name| truth(name).is_none()).map(Cell::parse);
        let words = cells.clone().filter(|&cell| cell == Cell::Word).count();
        (words > 0 && !cells.clone().any(Cell::is_number)).then_some(words)
    }

    /// The first row of a file that has no header.
    pub fn first_below_title(&self, file: &Place) -> Result<Option<&'a Row>> {
        let Sample { rows, separator, .. } = self.sample;
        let is_title = |row: &Row| {
            let is_prose = row.cells.len() == 1 || *separator == b' ' && !row.has_number();
            let is_remark = row.texts[0].starts_with('#');
            row.cells.len() != self.width && row.has_word() && (is_prose || is_remark)
        };
        let (titles, data) = rows.split_at(rows.iter().take_while(|row| is_title(row)).count());
        let is_split_number = |row: &&Row| {
            matches!(Cell::parse(row.texts.join(",").as_bytes()), Cell::CommaNumber(_))
        };
        if let ([.., title], [first, ..]) = (titles, data)
            && *separator == b','
            && title.line + 1 == first.line
            && self.body.iter().all(is_split_number)
        {
            return Err(file.line(title.line).error(format!(
                "{} could be a title above two columns, or the name of one column with decimal \
                 commas; name both columns, or use decimal points",
                quoted(&title.texts[0])
            )));
        }
        Ok(data.first())
    }

    /// Whether a first row with no word over a column of numbers is a header, as it is above row
    /// numbers or as pandas' `0,1,2`; and a warning if it could be names (years) or data.
    fn numbers_as_names(&self, first: &Row, file: &Place) -> (bool, Option<Remark>) {
        if first.cells.len() != self.width {
            return (false, None);
        }
        let has_index = first.texts[0].is_empty();
        let names = &first.texts[usize::from(has_index)..];
        let is_pandas = names.iter().enumerate().all(|(at, name)| *name == at.to_string());
        let below = self.body.get(1..).unwrap_or_default();
        if has_index && !names.is_empty() && (is_pandas || self.is_numbered_below(first)) {
            return (true, None);
        }
        let is_whole = |text: &String| text.parse::<i64>().is_ok();
        let stands_out = !below.is_empty()
            && below.iter().all(|row| !self.numeric.iter().any(|&at| is_whole(&row.texts[at])));
        let is_ascending = count_up(self.numeric.iter().map(|&column| &first.texts[column]));
        let is_header = is_pandas && stands_out && self.width > 1;
        let text = if is_header {
            "read as the column numbers that pandas writes; if it is data, add a header"
        } else if stands_out && (is_pandas || is_ascending && self.numeric.len() > 1)
            || is_pandas && self.width > 2
        {
            "read as data; if these numbers name the columns, put a letter in each name"
        } else {
            return (false, None);
        };
        (is_header, Some(file.line(first.line).remark(text)))
    }

    /// Whether the rows below this one are numbered from 0 or 1, too many to be so by chance.
    fn is_numbered_below(&self, first: &Row) -> bool {
        let below = self.body.iter().filter(|row| row.line > first.line);
        let from = |start: usize| {
            (start..).zip(below.clone()).all(|(at, row)| row.texts[0].parse() == Ok(at))
        };
        below.clone().count() >= 5 && (from(0) || from(1))
    }

    /// The names in a comment just above the data, where NumPy's `savetxt` puts them.
    fn names_in_comment(&self, first: &Row) -> Option<Vec<String>> {
        self.comment_above(first).filter(|names| self.count_named(names).is_some())
    }

    /// The cells of a comment just above a row, if it has one for each column.
    pub fn comment_above(&self, first: &Row) -> Option<Vec<String>> {
        let comment = self.sample.comments.iter().find(|row| row.line + 1 == first.line)?;
        let mut names = comment.texts.clone();
        names[0] = names[0].trim_start_matches(['#', '%', ' ']).to_owned();
        if names[0].is_empty() {
            names.remove(0);
        }
        (names.len() == self.width).then_some(names)
    }
}

/// Whether the texts are whole numbers, each greater than the last.
fn count_up<'a>(texts: impl Iterator<Item = &'a String>) -> bool {
    let numbers: Option<Vec<u64>> = texts.map(|text| text.parse().ok()).collect();
    numbers.is_some_and(|numbers| numbers.is_sorted_by(|a, b| a < b))
}
