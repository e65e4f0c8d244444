//! The lines of Fiji's and MIST's position files.

use super::{Line, coordinate, push, series};
use crate::error::{Place, Result, quoted};
use crate::table::text::cell;
use crate::table::text::dialect::Dialect;
use crate::table::text::stream::Text;

pub fn read(text: Text, file: &Place) -> Result<Vec<Line>> {
    let (mut tiles, mut held) = (Vec::new(), 0);
    let (mut dimensions, mut depth) = (2, None);
    text.gather(Dialect::LINES, file, |record, number| {
        let line = &cell::text(&record[0]);
        let fault = |cause: String| file.line(number).error(cause);
        let cells = cells(line);
        let value = |key: &str| {
            let pairs = cells.iter().filter_map(|cell| cell.split_once(':'));
            pairs
                .filter(|(name, _)| name.trim().eq_ignore_ascii_case(key))
                .map(|pair| pair.1)
                .next()
        };
        let setting = line
            .split_once('=')
            .map(|(key, value)| (key.trim().to_lowercase(), value.trim_matches([' ', '\t', ';'])));
        let (name, number_in_file, position) = match (
            value("file").zip(value("position")),
            &cells[..],
        ) {
            _ if cells.is_empty() || line.starts_with('#') => return Ok(0),
            (Some((name, position)), _) => (name, "", position),
            (None, [name, position]) if position.starts_with('(') => (*name, "", *position),
            (None, [name, series, position]) if position.starts_with('(') => {
                (*name, *series, *position)
            }
            _ => {
                match setting.as_ref().map(|(key, value)| (key.as_str(), *value)) {
                    Some(("dim", "2")) => dimensions = 2,
                    Some(("dim", "3")) => dimensions = 3,
                    Some(("multiseries", _)) => {}
                    _ => {
                        return Err(fault(format!(
                            "{} is neither Fiji's \"a.tif; ; (0.0, 12.5)\", MIST's \"file: a.tif; \
                             position: (0, 12);\", nor under a header \"file,x,y\"",
                            quoted(line)
                        )));
                    }
                }
                return Ok(0);
            }
        };
        let values = coordinates(position, dimensions).map_err(fault)?;
        if values.get(2).is_some_and(|z| *depth.get_or_insert(*z) != *z) {
            return Err(fault(
                "the tiles lie at different depths, but only planes are stitched".to_owned(),
            ));
        }
        let series = series(number_in_file).map_err(fault)?;
        held += push(&mut tiles, (number, unquoted(name).into(), series, [values[0], values[1]]));
        Ok(held)
    })?;
    Ok(tiles)
}

/// What lies between the semicolons outside quotes, without the empty cells at the end.
fn cells(line: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let ends_cell = |next: char| {
        is_quoted ^= next == '"';
        next == ';' && !is_quoted
    };
    let mut cells: Vec<&str> = line.split(ends_cell).map(str::trim).collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

fn unquoted(name: &str) -> &str {
    let name = name.trim();
    ['"', '\'']
        .into_iter()
        .find_map(|quote| name.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(name)
}

/// The numbers of `(1.5, 2)`, `(1.5,2)`, `(1,5, 2)` or `(1,5,2,0)`.
fn coordinates(text: &str, count: usize) -> Result<Vec<f64>, String> {
    let text = text.trim();
    let inner = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or_default();
    let tight: Vec<&str> = inner.split(',').collect();
    let spaced: Vec<&str> = inner.split(", ").collect();
    if tight.len() == count {
        tight.into_iter().map(coordinate).collect()
    } else if spaced.len() == count && !inner.contains('.') {
        spaced.into_iter().map(coordinate).collect()
    } else if tight.len() == 2 * count && !inner.contains(['.', ' ']) {
        tight.chunks(2).map(|halves| coordinate(&halves.join(","))).collect()
    } else {
        Err(format!("{} is not {count} numbers in brackets, such as (0.0, 12.5)", quoted(text)))
    }
}
