//! A sheet of an `.xlsx` workbook, as the cells that saving it as text would give. So a title, a
//! header and missing values are found as in any other table, and no number is rounded for show.

use std::io::Cursor;

use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Xlsx};
use zip::ZipArchive;

use super::foreign;
use super::json::Rows;
use crate::error::{Place, Result, quoted};
use crate::input::Input;
use crate::table::Source;
use crate::table::arrow::dataset::damaged;

/// The rows and the columns that a sheet can have.
const LIMITS: (u32, u32) = (1 << 20, 1 << 14);

/// Opens the sheet of that name or number, or else the first that is shown.
pub fn open(mut input: Input, wanted: Option<&str>) -> Result<Source> {
    let (bytes, book) = (Cursor::new(input.bytes()?), &input.file);
    let archive = ZipArchive::new(bytes.clone()).map_err(|cause| damaged(book, cause))?;
    if !archive.file_names().any(|name| name.is_ok_and(|name| name.ends_with("workbook.xml"))) {
        return foreign::refuse(
            "a ZIP archive that is no .xlsx workbook, such as .ods or .npz",
            book,
        );
    }
    // The shared strings are held whole, and so is any one element of the other parts.
    let unpacked = archive.decompressed_size().and_then(|size| usize::try_from(2 * size).ok());
    book.reserve(unpacked.unwrap_or(0).saturating_add(8 << 20), "unpacking it")?;

    let mut workbook = Xlsx::new(bytes).map_err(|cause| damaged(book, cause))?;
    let sheets = workbook.sheets_metadata().to_vec();
    let names = Vec::from_iter(sheets.iter().map(|sheet| quoted(&sheet.name))).join(", ");
    let mut shown = sheets
        .iter()
        .filter(|s| s.typ == SheetType::WorkSheet && s.visible == SheetVisible::Visible);
    let sheet = match wanted.map(str::trim) {
        Some(word) => {
            (sheets.iter().find(|sheet| sheet.name.trim().to_lowercase() == word.to_lowercase()))
                .or_else(|| sheets.get(word.parse::<usize>().ok()?.checked_sub(1)?))
        }
        None => shown.next(),
    };
    let sheet = sheet.ok_or_else(|| {
        book.error(format!("there is no such sheet; give --sheet one of {names}"))
    })?;
    let others = if wanted.is_none() { shown.count() } else { 0 };
    let which = if others > 0 { format!(" (the first of {})", others + 1) } else { String::new() };
    let file = Place::file(format_args!("{book}, sheet {}{which}", quoted(&sheet.name))).of_rows();

    let mut reader =
        workbook.worksheet_cells_reader(&sheet.name).map_err(|cause| damaged(&file, cause))?;
    let (mut rows, mut cells, mut held) = (Rows::default(), Vec::new(), 0);
    while let Some(cell) = reader.next_cell().map_err(|cause| damaged(&file, cause))? {
        let (row, column) = cell.get_position();
        let Some(text) = text(cell.get_value()) else { continue };
        if (row as usize) < rows.count || row >= LIMITS.0 || column >= LIMITS.1 {
            return Err(damaged(&file, "a cell is out of place"));
        }
        while rows.count < row as usize {
            rows.push(&std::mem::take(&mut cells), &file)?;
            held = 0;
        }
        // One shared string may fill any number of cells.
        held += text.len();
        file.reserve(held, "a row")?;
        cells.resize(cells.len().max(column as usize + 1), String::new());
        cells[column as usize] = text;
    }
    rows.push(&cells, &file)?;
    if cells.is_empty() {
        return Err(file.error(format!("it is empty; give --sheet one of {names}")));
    }
    let mut text = rows.into_text(None, &file)?;
    if others > 0 {
        text.warnings
            .push(file.remark(format!("only this sheet is read; --sheet chooses among {names}")));
    }
    Ok(Source::Text(text, file))
}

/// What a cell holds, if anything. Dates and times are in ISO 8601.
fn text(value: &DataRef) -> Option<String> {
    let text = match value {
        DataRef::DateTime(time) if time.is_duration() => {
            format!("PT{}S", (time.as_f64() * 864e5).round() / 1e3)
        }
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            let clock = format!("{hour:02}:{minute:02}:{second:02}.{milli:03}");
            let clock = clock.trim_end_matches(".000");
            match time.as_f64() {
                ..1.0 => clock.to_owned(),
                days if days.fract() == 0.0 => format!("{year}-{month:02}-{day:02}"),
                _ => format!("{year}-{month:02}-{day:02}T{clock}"),
            }
        }
        other => Data::from(other.clone()).to_string(),
    };
    Some(text).filter(|text| !text.is_empty())
}
