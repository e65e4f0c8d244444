//! Telling the comments, the header and the edges of an edge list apart.
//!
//! Unlike a table of points, an edge list may hold no number at all. So a row is a header only on
//! evidence: it has words over columns of numbers, or names that mean the ends of an edge.

use super::roles::{END_MARKS, END_WORDS, EdgeColumns, named_ends};
use crate::error::{Place, Result};
use crate::table::column::{Column, are_named};
use crate::table::text::cell::Cell;
use crate::table::text::layout::Shape;
use crate::table::text::notation::Notation;
use crate::table::text::sample::{Row, Sample};
use crate::table::text::stream::Text;

/// A header is looked for among this many rows.
const TITLE_ROWS: usize = 20;

/// Where a text file keeps its edges.
pub struct Layout {
    pub separator: u8,
    pub columns: Vec<Column>,
    /// The edges begin on this line, or on the next that holds anything.
    pub first_line: u64,
    /// Whether the first edge might be a header, if its ids turn out to be on no other edge.
    pub may_have_header: bool,
    /// Whether the first line is the `0,1,2` that pandas writes over unnamed columns, or an edge.
    pub may_be_numbered: bool,
    /// Whether a line is a comment even with no space after its `#` or `%`, as no id starts so.
    pub bare_comments: bool,
    /// The columns that hold a number in the sample, and those that hold nothing.
    pub with_numbers: Vec<usize>,
    pub empty: Vec<usize>,
    /// The edges in the sample.
    body: Vec<Row>,
}

impl Layout {
    pub fn new(text: &Text, wanted: &EdgeColumns, file: &Place) -> Result<Self> {
        let mut sample = Sample::best(text, score);
        let known = text.names();
        let bare_comments = known.is_none() && set_comments_aside(&mut sample);
        if let Some(row) = sample.rows.iter().find(|row| has_attributes(row)) {
            return Err(file.line(row.line).error(
                "NetworkX's attributes in braces cannot be read; \
                 save the graph with write_weighted_edgelist, or with data=False",
            ));
        }
        let shape = Shape::new(&sample, |row| row.cells.len() > 1);
        let header = match known.is_none().then(|| header(&sample, &shape, wanted)).flatten() {
            Some((row, names)) if is_short(row, &names, &shape) => {
                if has_ends(&names, END_WORDS) {
                    return Err(file.line(row.line).error(
                        "the header has one name fewer than the rows have cells; name them all",
                    ));
                }
                None
            }
            header => header,
        };
        let first = if header.is_none() { shape.first_below_title(file)? } else { None };
        let (names, first_line) = match (header, first) {
            _ if known.is_some() => (known, 1),
            (Some((row, names)), _) => (Some(names), row.line + 1),
            (None, Some(first)) => {
                // Any comment of the right length would pass for names, so they must mean something.
                let names = shape.comment_above(first).filter(|names| {
                    has_ends(names, END_WORDS)
                        || has_ends(names, END_MARKS)
                        || are_named(wanted.given(), names)
                });
                (names, first.line)
            }
            (None, None) => return Err(file.error("there are no edges")),
        };
        let body = shape.body.iter().filter(|row| row.line >= first_line);
        if body.clone().next().is_none() && names.is_some() && sample.rows.len() == 1 {
            return Err(file.error("there are no edges"));
        }
        let columns_where =
            |test: &dyn Fn(usize) -> bool| (0..shape.width).filter(|&at| test(at)).collect();
        let is_unnamed = |at: usize| names.as_ref().is_none_or(|names| names[at].is_empty());
        Ok(Self {
            separator: sample.separator,
            first_line,
            may_have_header: names.is_none() && first.is_some_and(could_be_names),
            may_be_numbered: names.is_none()
                && sample.separator != b' '
                && first.is_some_and(|row| row.line == 1 && counts_from_zero(&row.texts)),
            bare_comments,
            with_numbers: columns_where(&|at| body.clone().any(|row| row.cells[at].is_number())),
            empty: columns_where(&|at| {
                at > 1 && is_unnamed(at) && body.clone().all(|row| row.texts[at].is_empty())
            }),
            columns: names.map_or_else(|| Column::unnamed(shape.width), Column::named),
            body: body.map(|&row| row.clone()).collect(),
        })
    }

    /// How a column writes its numbers in the sample.
    pub fn notation(&self, column: &Column) -> Notation {
        let at = column.index;
        Notation::new(self.separator, self.body.iter().map(|row| (row.cells[at], &*row.texts[at])))
    }
}

/// One for each line that splits as most do. Two if that frees every id from its neighbours, or
/// shows a comma to be a decimal mark.
fn score(sample: &Sample) -> usize {
    let shape = Shape::new(sample, |row| row.cells.len() > 1);
    let is_clear = |row: &Row| {
        !row.has_word() || row.cells[2..].iter().any(|cell| matches!(cell, Cell::CommaNumber(_)))
    };
    shape.body.iter().map(|row| 1 + usize::from(is_clear(row))).sum()
}

/// Moves the comments that only edge lists have out of the rows, and says if they may be bare.
fn set_comments_aside(sample: &mut Sample) -> bool {
    let unmarked = sample.rows.iter().filter(|row| !row.texts[0].starts_with(['#', '%']));
    let (numbers, others): (Vec<_>, Vec<_>) = unmarked.partition(|row| row.cells[0].is_number());
    let bare = numbers.len() > others.len();
    let spaced = sample.separator == b' ';
    let comments = (sample.rows).extract_if(.., |row| {
        is_remark(row.texts[0].as_bytes(), bare, spaced || row.texts.len() == 1)
    });
    sample.comments.extend(comments);
    bare
}

/// Whether a line with this first cell is a comment in an edge list, though not in a table.
/// A lone `%` with other cells after a tab or a comma may be a word, so it counts only if `loose`.
#[inline]
pub fn is_remark(first_cell: &[u8], bare: bool, loose: bool) -> bool {
    match first_cell {
        [b'%'] => bare || loose,
        [b'%', b' ' | b'%', ..] => true,
        [b'#' | b'%', ..] => bare,
        _ => false,
    }
}

/// Whether the line is `u v {...}`, which is what NetworkX writes unless told otherwise.
fn has_attributes(row: &Row) -> bool {
    let line = row.texts.join(" ");
    let is_spaced = row.texts[0].contains(" {")
        || row.texts.get(2).is_some_and(|t| t == "{}" || t.ends_with("':"));
    is_spaced && line.ends_with('}')
}

fn header<'a>(
    sample: &'a Sample,
    shape: &Shape<'a>,
    wanted: &EdgeColumns,
) -> Option<(&'a Row, Vec<String>)> {
    // A name that is also an id further down was an id all along.
    let recurs = |row: &Row| {
        let below =
            shape.body.iter().filter(|other| other.line > row.line && other.texts != row.texts);
        let is_name =
            |text: &String| !text.is_empty() && row.texts.iter().take(2).any(|name| name == text);
        below.flat_map(|other| &other.texts[..2]).any(is_name)
    };
    let mut top = sample.rows.iter().take(TITLE_ROWS).take_while(|row| row.has_word());
    let by_name = top.find_map(|row| {
        let names = shape.names(row).filter(|_| !row.has_number())?;
        let is_header =
            are_named(wanted.given(), &names) || has_ends(&names, END_WORDS) && !recurs(row);
        is_header.then_some((row, names))
    });
    let numbered = || {
        let first = sample.rows.first()?;
        let is_pandas = first.texts.len() == shape.width
            && first.texts[0].is_empty()
            && counts_from_zero(&first.texts[1..]);
        is_pandas.then(|| (first, first.texts.clone()))
    };
    let over_numbers = || shape.header().filter(|(row, _)| !recurs(row) && !row.has_number());
    by_name.or_else(numbered).or_else(over_numbers)
}

/// Whether the names were moved one to the right, as for R's row numbers, without good cause.
/// `1 2 5` and `2 3 7` under `from to` could be either.
fn is_short(row: &Row, names: &[String], shape: &Shape) -> bool {
    let below = shape.body.iter().filter(|other| other.line > row.line);
    let are_numbered = (1..).zip(below).all(|(at, other)| other.texts[0].parse() == Ok(at));
    let is_moved = names[0] != row.texts[0];
    is_moved && !(are_numbered && (shape.width > 3 || !shape.numeric.contains(&2)))
}

fn has_ends(names: &[String], words: &[[&str; 2]]) -> bool {
    let columns = Column::named(names.to_vec());
    named_ends(&columns.iter().collect::<Vec<_>>(), words).is_some()
}

/// Whether the row is all words, or the `0,1,2` that pandas writes over unnamed columns.
fn could_be_names(row: &Row) -> bool {
    !row.has_number() || counts_from_zero(&row.texts)
}

fn counts_from_zero(texts: &[String]) -> bool {
    texts.len() > 1 && texts.iter().enumerate().all(|(at, text)| *text == at.to_string())
}
