//! Decoding one column of a Parquet file.

use parquet::basic::{ConvertedType, Repetition};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::FileReader;
use parquet::schema::types::{ColumnDescPtr, Type};
use spanwood_core::Growth;

use super::damaged;
use super::kind::{Kind, Raw};
use crate::array::{Array, Values};
use crate::cells::Cells;
use crate::column::Column;
use crate::error::{Error, Place, Result};
use crate::texts::Texts;

/// The rows that are decoded at a time.
const BATCH: usize = 1024;

/// A column of single values, or of lists of them. The fields of a struct are columns too.
pub struct Leaf<'a> {
    pub column: Column,
    /// What the file's footer says, which decoding will check.
    pub rows: usize,
    kind: Kind,
    levels: ColumnDescPtr,
    reader: &'a dyn FileReader,
    file: &'a Place,
}

/// One step through a column.
#[derive(Clone, Copy)]
enum Item<'a> {
    NewRow,
    /// The row's value, or the next in its list. A list that is null or empty has none.
    Value(Option<Raw<'a>>),
}

impl<'a> Leaf<'a> {
    pub fn all(reader: &'a dyn FileReader, file: &'a Place) -> Result<Vec<Self>> {
        let footer = reader.metadata().file_metadata();
        let rows = footer.num_rows().try_into().map_err(|_| file.error("the footer is damaged"))?;
        let schema = footer.schema_descr();
        let leaf = |(index, levels): (usize, &ColumnDescPtr)| {
            let name = name(schema.root_schema(), levels.path().parts());
            let column = Column { index, name: Some(name) };
            Self { column, rows, kind: Kind::of(levels), levels: levels.clone(), reader, file }
        };
        Ok(schema.columns().iter().enumerate().map(leaf).collect())
    }

    pub fn is_list(&self) -> bool {
        self.levels.max_rep_level() > 0
    }

    /// The column's numbers, if that is what it holds.
    pub fn numbers(&self) -> Result<Option<Array>> {
        let (values, width) = match self.kind {
            Kind::Half | Kind::Single => {
                self.vectors(|value| value as f32).map(|(all, width)| (Values::F32(all), width))?
            }
            kind if kind.is_number() => {
                self.vectors(|value| value).map(|(all, width)| (Values::F64(all), width))?
            }
            _ => return Ok(None),
        };
        Ok(Some(Array::by_rows(values, self.rows, width)))
    }

    /// The column for an output. A list of anything but numbers is joined by `; `.
    pub fn cells(&self) -> Result<Cells> {
        if self.is_list()
            && let Some(array) = self.numbers()?
        {
            return Ok(Cells::Vectors(array));
        }
        let (mut texts, mut row) = (Texts::default(), None::<Vec<String>>);
        let mut growth = Growth::default();
        self.for_each(|item| {
            growth.check(texts.bytes()).map_err(|e| self.file.column(&self.column).error(e))?;
            match (item, &mut row) {
                (Item::Value(raw), Some(row)) => row.extend(raw.map(|raw| self.kind.text(raw))),
                _ => row.replace(Vec::new()).into_iter().for_each(|row| texts.push(row.join("; "))),
            }
            Ok(())
        })?;
        texts.push(row.unwrap_or_default().join("; "));
        Ok(if self.kind.is_number() { Cells::Verbatim(texts) } else { Cells::Text(texts) })
    }

    /// The numbers row after row, and how many each row has. A row with none gets NaNs.
    fn vectors<T: Copy>(&self, narrow: impl Fn(f64) -> T) -> Result<(Vec<T>, usize)> {
        let (mut values, missing) = (Vec::new(), narrow(f64::NAN));
        let (mut rows, mut width) = (0, 0);
        let mut growth = Growth::default();
        let mut end_row = |values: &mut Vec<T>, rows: usize| {
            let length = values.len() - rows.saturating_sub(1) * width;
            let held = rows * width.max(length) * size_of::<T>();
            growth.check(held).map_err(|cause| self.file.column(&self.column).error(cause))?;
            if width == 0 && length > 0 {
                width = length;
                values.splice(0..0, std::iter::repeat_n(missing, (rows - 1) * width));
            } else if length == 0 {
                values.resize(rows * width, missing);
            } else if length != width {
                return Err(self.file.row(rows - 1).column(&self.column).error(format!(
                    "this list has {length} numbers where those above have {width}, \
                     so the column cannot be clustered or kept; leave it out with --exclude"
                )));
            }
            Ok(width)
        };
        self.for_each(|item| {
            if let Item::Value(raw) = item {
                values.push(raw.map_or(missing, |raw| narrow(self.kind.number(raw))));
            } else {
                end_row(&mut values, rows)?;
                rows += 1;
            }
            Ok(())
        })?;
        let width = end_row(&mut values, rows)?;
        values.shrink_to_fit();
        Ok((values, width))
    }

    fn for_each(&self, mut visit: impl FnMut(Item) -> Result<()>) -> Result<()> {
        let (visit, mut rows) = (&mut visit, 0);
        for group in 0..self.reader.num_row_groups() {
            let group = self.reader.get_row_group(group).map_err(|cause| self.damaged(cause))?;
            let column = group.get_column_reader(self.column.index);
            rows += match column.map_err(|cause| self.damaged(cause))? {
                ColumnReader::BoolColumnReader(r) => self.drain(r, |&v| Raw::Int(v.into()), visit),
                ColumnReader::Int32ColumnReader(r) => self.drain(r, |&v| Raw::Int(v.into()), visit),
                ColumnReader::Int64ColumnReader(r) => self.drain(r, |&v| Raw::Int(v), visit),
                ColumnReader::Int96ColumnReader(r) => {
                    self.drain(r, |v| Raw::Int(v.to_micros()), visit)
                }
                ColumnReader::FloatColumnReader(r) => {
                    self.drain(r, |&v| Raw::Float(v.into()), visit)
                }
                ColumnReader::DoubleColumnReader(r) => self.drain(r, |&v| Raw::Float(v), visit),
                ColumnReader::ByteArrayColumnReader(r) => {
                    self.drain(r, |v| Raw::Bytes(v.data()), visit)
                }
                ColumnReader::FixedLenByteArrayColumnReader(r) => {
                    self.drain(r, |v| Raw::Bytes(v.data()), visit)
                }
            }?;
        }
        if rows != self.rows {
            let cause = format!("the footer promises {} rows but there are {rows}", self.rows);
            return Err(self.file.column(&self.column).error(cause));
        }
        Ok(())
    }

    /// Visits one row group's part of the column, and counts its rows.
    fn drain<T: DataType>(
        &self,
        mut reader: ColumnReaderImpl<T>,
        raw: impl Fn(&T::T) -> Raw,
        visit: &mut impl FnMut(Item) -> Result<()>,
    ) -> Result<usize> {
        let (full, in_list) =
            (self.levels.max_def_level(), self.levels.repeated_ancestor_def_level());
        let mut rows = 0;
        loop {
            let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
            let read =
                reader.read_records(BATCH, Some(&mut defined), Some(&mut repeated), &mut values);
            let (.., steps) = read.map_err(|cause| self.damaged(cause))?;
            if steps == 0 {
                return Ok(rows);
            }
            // A column that is never null or never a list stores no levels to say so.
            defined.resize(steps, full);
            repeated.resize(steps, 0);
            let mut values = values.iter();
            for (defined, repeated) in defined.into_iter().zip(repeated) {
                if repeated == 0 || rows == 0 {
                    visit(Item::NewRow)?;
                    rows += 1;
                }
                if defined >= in_list {
                    let value = if defined == full { values.next() } else { None };
                    visit(Item::Value(value.map(&raw)))?;
                }
            }
        }
    }

    fn damaged(&self, cause: parquet::errors::ParquetError) -> Error {
        damaged(&self.file.column(&self.column), cause)
    }
}

/// A leaf's path joined by dots, without the two steps by which a list is spelled out.
fn name(root: &Type, path: &[String]) -> String {
    let (mut field, mut parts, mut in_wrapper) = (root, Vec::new(), false);
    for part in path {
        let Some(child) = field.get_fields().iter().find(|child| child.name() == part) else {
            break;
        };
        let is_wrapper = field.get_basic_info().converted_type() == ConvertedType::LIST
            && child.get_basic_info().repetition() == Repetition::REPEATED;
        if !(is_wrapper || in_wrapper && field.get_fields().len() == 1) {
            parts.push(part.as_str());
        }
        (field, in_wrapper) = (child, is_wrapper);
        if field.is_primitive() {
            break;
        }
    }
    parts.join(".")
}
