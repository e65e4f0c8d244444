//! Parquet tables. A column of lists of numbers, such as embeddings, is read as vectors.

mod kind;
mod leaf;
mod write;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use spanwood_core::reserve;

use self::leaf::Leaf;
pub use self::write::write;
use crate::array::Array;
use crate::choice::Choice;
use crate::column::{Column, Skip};
use crate::contained::contained;
use crate::error::{Error, Place, Result};
use crate::input::Input;
use crate::lines::Lines;
use crate::table::Table;

/// The first bytes of every Parquet file.
pub const MAGIC: &[u8] = b"PAR1";

/// Reads the file at `path`, of which `input` is the content.
pub fn read(input: Input, path: &Path, choice: &Choice) -> Result<Table> {
    let file = input.file.clone();
    let table = contained(|| decode(input, path, choice));
    table.unwrap_or_else(|| Err(file.error("it is damaged")))
}

fn decode(input: Input, path: &Path, choice: &Choice) -> Result<Table> {
    let file = input.file.clone();
    file.reserve(8 << 20, "decoding it")?;
    let reader = open(input, path).map_err(|cause| damaged(&file, cause))?;
    let leaves = Leaf::all(&*reader, &file)?;
    let all: Vec<Column> = leaves.iter().map(|leaf| leaf.column.clone()).collect();
    let chosen = choice.among(&all, &file)?;
    let rows = leaves.first().map_or(0, |leaf| leaf.rows);
    if rows == 0 {
        return Err(file.error("there are no rows of data"));
    }

    Table::check_size([rows, chosen.candidates.len()], &file)?;

    let (mut parts, mut columns, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    for column in &chosen.candidates {
        let leaf = &leaves[column.index];
        let part = leaf.numbers()?;
        let reason = match &part {
            None if chosen.by_name => return Err(file.column(column).error("it holds no numbers")),
            None => Some(Skip::Text),
            Some(part) if part.width == 0 => Some(Skip::Empty),
            Some(_) if chosen.by_name => None,
            Some(part) if part.column(0).all(f64::is_nan) => Some(Skip::Empty),
            Some(_) if leaf.is_list() => None,
            Some(part) if column.is_index(&all) && part.column(0).all(|v| v.fract() == 0.0) => {
                Some(Skip::RowNumbers)
            }
            Some(part) => chosen.is_kept_id(column, part.column(0)).then_some(Skip::KeptId),
        };
        match (reason, part) {
            (None, Some(part)) => {
                let name = |at| if leaf.is_list() { column.part(at) } else { column.clone() };
                columns.extend((0..part.width).map(name));
                parts.push(part);
            }
            _ => skipped.extend(reason.map(|reason| (column.clone(), reason))),
        }
    }
    let carried = chosen.carried().map(|column| leaves[column.index].cells());
    let carried = carried.collect::<Result<_>>()?;
    if parts.len() > 1 {
        let bytes = rows * columns.len() * if parts.iter().all(Array::is_single) { 4 } else { 8 };
        reserve(bytes, format_args!("{rows} rows")).map_err(|cause| file.error(cause))?;
    }
    let numbers = (Array::joined(parts, rows), columns);
    let mut table = Table::new(numbers, &chosen, carried, Lines::default(), file.clone())?;
    table.skipped.extend(skipped);
    Ok(table)
}

/// Parquet is read from its end, so what comes through a pipe or gzip is held in memory.
fn open(mut input: Input, path: &Path) -> parquet::errors::Result<Box<dyn FileReader>> {
    if input.size.is_some() {
        return Ok(Box::new(SerializedFileReader::new(File::open(path)?)?));
    }
    let mut whole = Vec::new();
    input.reader.read_to_end(&mut whole)?;
    Ok(Box::new(SerializedFileReader::new(bytes::Bytes::from(whole))?))
}

fn damaged(place: &Place, cause: ParquetError) -> Error {
    place.error(format!("it is cut short, damaged or not supported ({cause})"))
}
