//! A file that goes beside a table, row for row.

use std::path::Path;

use crate::choice::{Choice, EVERY_COLUMN};
use crate::error::Result;
use crate::input::Input;
use crate::table::Table;
use crate::text::SideText;

/// The columns to keep or plot from such a file. It is read first, so that a slip in it is found
/// at once.
pub struct Side(Content);

enum Content {
    /// Only the other table's length can settle which lines are rows.
    Text(SideText),
    Table(Table),
}

impl Side {
    /// Reads the columns that `choice` keeps or plots.
    pub fn read(path: &Path, choice: &Choice) -> Result<Self> {
        let choice = Choice { exclude: vec![EVERY_COLUMN.into()], ..choice.clone() };
        let input = Input::open(path)?;
        Ok(Self(match Table::binary_reader(&input) {
            Some(read) => Content::Table(read(input, path, &choice)?),
            None => Content::Text(SideText::read(input, choice)?),
        }))
    }

    /// Adds its columns to the table, which must have as many rows.
    pub fn join(self, table: &mut Table) -> Result<()> {
        let rows = table.array.rows;
        let side = match self.0 {
            Content::Text(text) => text.table(rows)?,
            Content::Table(side) => side,
        };
        if side.array.rows != rows {
            return Err(side.file.error(format!(
                "it must have a row for each of the {rows} in {}, but has {}",
                table.file, side.array.rows
            )));
        }
        table.kept.extend(side.kept);
        table.plotted.extend(side.plotted);
        Ok(())
    }
}
