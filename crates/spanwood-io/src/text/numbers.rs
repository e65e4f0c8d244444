//! Turning the cells of the data rows into numbers, and keeping the evidence on each column.

use csv::ByteRecord;

use super::cell::{self, Cell, could_be_grouped};
use crate::column::{Column, Skip};
use crate::error::{Error, Place, Result, quoted};

/// A cell remembered for a message.
struct Witness {
    line: u64,
    column: Column,
    text: String,
}

impl Witness {
    fn error(&self, file: &Place, complaint: &str) -> Error {
        let place = file.line(self.line).column(&self.column);
        place.error(format!("{} {complaint}", quoted(&self.text)))
    }
}

/// What a column has held so far.
#[derive(Default)]
struct Evidence {
    first_word: Option<Witness>,
    first_number: Option<u64>,
    has_fraction: bool,
    has_value: bool,
}

/// The chosen columns of the rows so far. Cells of text are held as NaN.
pub struct Numbers<'a> {
    pub values: Vec<f64>,
    columns: Vec<(&'a Column, Evidence)>,
    /// The user chose the columns, so none of them may be text.
    by_choice: bool,
    first_point: Option<Witness>,
    first_comma: Option<Witness>,
    /// Some comma was no thousands separator.
    commas_are_decimal: bool,
    file: &'a Place,
}

impl<'a> Numbers<'a> {
    pub fn new(columns: &'a [Column], by_choice: bool, separator: u8, file: &'a Place) -> Self {
        Self {
            values: Vec::new(),
            columns: columns.iter().map(|column| (column, Evidence::default())).collect(),
            by_choice,
            first_point: None,
            first_comma: None,
            // Spreadsheets separate by semicolons just where the comma is the decimal mark.
            commas_are_decimal: separator == b';',
            file,
        }
    }

    /// Adds a row, which has a cell for every column.
    pub fn push(&mut self, record: &ByteRecord, line: u64) -> Result<()> {
        for (column, seen) in &mut self.columns {
            let bytes = record[column.index].trim_ascii();
            let witness = || Witness { line, column: (*column).clone(), text: cell::text(bytes) };
            let value = match Cell::parse(bytes) {
                Cell::Number(value) => {
                    if self.first_point.is_none() && bytes.contains(&b'.') {
                        self.first_point = Some(witness());
                    }
                    value
                }
                Cell::CommaNumber(value) => {
                    self.first_comma.get_or_insert_with(witness);
                    self.commas_are_decimal =
                        self.commas_are_decimal || !could_be_grouped(&cell::text(bytes));
                    value
                }
                Cell::NonFinite(value) => value,
                Cell::Grouped => {
                    let complaint = "has thousands separators; save the numbers without them";
                    return Err(witness().error(self.file, complaint));
                }
                Cell::Word if self.by_choice => {
                    return Err(witness().error(self.file, "is not a number"));
                }
                Cell::Word => {
                    seen.first_word.get_or_insert_with(witness);
                    f64::NAN
                }
            };
            seen.has_value |= !value.is_nan();
            if value.is_finite() {
                seen.first_number.get_or_insert(line);
                seen.has_fraction |= value != value as i64 as f64;
            }
            if let (Some(word), Some(number)) = (&seen.first_word, seen.first_number) {
                let complaint = format!(
                    "is not a number, though the column has one on line {number}; \
                     correct it, or choose other columns with --columns"
                );
                return Err(word.error(self.file, &complaint));
            }
            self.values.push(value);
        }
        Ok(())
    }

    /// Refuses commas that may not be decimal commas. Only the whole file can tell.
    pub fn check_decimal_marks(&self) -> Result<()> {
        let Some(comma) = &self.first_comma else {
            return Ok(());
        };
        let complaint = match &self.first_point {
            Some(point) => format!(
                "has a comma but {} on line {} has a point; \
                 use one decimal mark and no thousands separators",
                quoted(&point.text),
                point.line
            ),
            None if self.commas_are_decimal => return Ok(()),
            None => "could have a decimal comma or a thousands separator; \
                     use decimal points and no thousands separators"
                .to_owned(),
        };
        Err(comma.error(self.file, &complaint))
    }

    /// For each column, the reason to leave it out, if there is one.
    pub fn skips(&self) -> impl Iterator<Item = Option<Skip>> {
        let has_header = self.columns.iter().any(|(column, _)| column.name.is_some());
        self.columns.iter().map(move |(column, seen)| {
            // An index has no name at first, and gets one of these when it is read and saved again.
            let is_index = match column.name.as_deref() {
                None => has_header && column.index == 0,
                Some("index" | "...1") => column.index == 0 && self.columns.len() > 1,
                Some(name) => name.starts_with("Unnamed: 0"),
            };
            match seen {
                _ if self.by_choice => None,
                Evidence { first_word: Some(_), .. } => Some(Skip::Text),
                Evidence { has_value: false, .. } => Some(Skip::Empty),
                Evidence { has_fraction: false, .. } if is_index => Some(Skip::RowNumbers),
                _ => None,
            }
        })
    }
}
