//! Files of tile positions: Fiji's `TileConfiguration.txt`, MIST's global positions, and tables.

mod lines;
mod table;

use std::collections::HashMap;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use crate::error::{Place, Result, quoted};
use crate::input::Input;
use crate::pattern::with_slashes;
use crate::table::Source;
use crate::table::text::cell::Cell;
use crate::table::text::may_be_comment;
use crate::{Cells, STANDARD_STREAM, Sheet, TileFile};

/// Enough for a million tiles. The file is held whole.
const MOST_BYTES: u64 = 128 << 20;

/// The tiles that a file lists, in its order.
#[derive(Debug)]
pub struct PositionFile {
    /// Their file names, as written.
    pub names: Vec<String>,
    /// The number of each within its file, from 0, where that is given.
    pub series: Vec<Option<usize>>,
    /// The (x, y) of their upper left corners, in pixels.
    pub positions: Vec<[f64; 2]>,
    pub(crate) file: Place,
}

/// A tile's line number, name, series and position.
type Line = (u64, String, Option<usize>, [f64; 2]);

impl PositionFile {
    /// Reads any of the three formats, which are told apart by content.
    pub fn read(path: &Path) -> Result<Self> {
        let (mut input, mut bytes) = (Input::open(path)?, Vec::new());
        let read = input.reader.take(MOST_BYTES + 1).read_to_end(&mut bytes);
        if read.map_err(|cause| input.file.error(cause))? as u64 > MOST_BYTES {
            return Err(input
                .file
                .error("it is over 128 MiB long, which is the limit for positions"));
        }
        input.reader = Box::new(Cursor::new(bytes));
        let (text, file) = Source::of_file(input, path, None, may_be_comment)?.into_text()?;
        let lines = match table::Header::find(&text) {
            Some(header) => header.read(text, &file)?,
            None if text.syntax.json.is_some() => {
                return Err(file.error("it has no columns named \"file\", \"x\" and \"y\""));
            }
            None => lines::read(text, &file)?,
        };
        if lines.is_empty() {
            return Err(file.error("it lists no tiles"));
        }
        let mut seen = HashMap::new();
        for (line, name, series, _) in &lines {
            if name.is_empty() {
                return Err(file.line(*line).error("the tile has no file name"));
            }
            if let Some(first) = seen.insert((name, series), line) {
                return Err(file
                    .line(*line)
                    .error(format!("{} is also on line {first}", quoted(name))));
            }
        }
        let (names, series, positions) =
            lines.into_iter().map(|(_, name, series, at)| (name, series, at)).collect();
        Ok(Self { names, series, positions, file })
    }
}

/// Adds a tile, and returns about the memory that it takes until the list is complete.
fn push(tiles: &mut Vec<Line>, tile: Line) -> usize {
    let bytes = 3 * size_of::<Line>() + tile.1.len();
    tiles.push(tile);
    bytes
}

/// A tile's number within its file, if the cell is not empty.
fn series(text: &str) -> Result<Option<usize>, String> {
    let number = Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose();
    number.map_err(|_| format!("{} is not the number of a series", quoted(text.trim())))
}

/// A finite number, with a decimal point or comma.
fn coordinate(text: &str) -> Result<f64, String> {
    match Cell::parse(text.trim().as_bytes()) {
        Cell::Number(value) | Cell::CommaNumber(value) => Ok(value),
        _ => Err(format!("{} is not a number", quoted(text.trim()))),
    }
}

/// How positions are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PositionFormat {
    /// As Fiji's Grid/Collection stitching reads them.
    Fiji,
    /// As `file,x,y`, and `series` if a file holds several tiles.
    Csv,
}

impl PositionFormat {
    /// The format that a file's extension names. Standard output gets CSV.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default() {
            extension if extension.eq_ignore_ascii_case("txt") => Ok(Self::Fiji),
            extension if extension.eq_ignore_ascii_case("csv") || path == STANDARD_STREAM => {
                Ok(Self::Csv)
            }
            _ => Err(Place::file(path.display())
                .error("the name of a position file must end in .txt (Fiji) or .csv")),
        }
    }

    /// Writes each tile's name and position, to a thousandth of a pixel.
    pub fn write(self, out: &mut dyn Write, tiles: &[(&TileFile, [f64; 2])]) -> io::Result<()> {
        // Adding zero turns -0 into 0.
        let rounded = |value: f64| (value * 1e3).round() / 1e3 + 0.0;
        let rows = tiles.iter().map(|(tile, at)| (with_slashes(&tile.name), at.map(rounded)));
        let series = tiles
            .iter()
            .map(|(tile, _)| tile.series.map(|series| series.to_string()).unwrap_or_default());
        let has_series = tiles.iter().any(|(tile, _)| tile.series.is_some());
        if self == Self::Csv {
            let mut sheet = Sheet::default();
            sheet.push("file", Cells::Verbatim(rows.clone().map(|(name, _)| name).collect()));
            for (axis, name) in ["x", "y"].into_iter().enumerate() {
                sheet.push(name, Cells::Real(rows.clone().map(|(_, at)| at[axis]).collect()));
            }
            if has_series {
                sheet.push("series", Cells::Verbatim(series.collect()));
            }
            return sheet.write_csv(out);
        }
        let setting = if has_series { "multiseries = true\n" } else { "" };
        writeln!(
            out,
            "# The number of dimensions\ndim = 2\n{setting}\n# Each tile's file and position"
        )?;
        rows.zip(series).try_for_each(|((name, [x, y]), series)| {
            if name.contains([';', '\n', '\r']) {
                let name = quoted(name);
                return Err(io::Error::other(format!(
                    "Fiji's format cannot hold the name {name}; use .csv"
                )));
            }
            // Fiji takes such lines for comments and settings.
            let is_mistakable =
                ["#", "dim", "multiseries", " "].iter().any(|start| name.starts_with(start));
            writeln!(
                out,
                "{}{name}; {series}; ({x:?}, {y:?})",
                if is_mistakable { "./" } else { "" }
            )
        })
    }
}
