//! A file that goes beside a table, row for row.

use std::path::Path;

use super::choice::{Choice, EVERY_COLUMN};
use super::text::{SideText, may_be_comment};
use super::{Source, Table};
use crate::error::Result;

/// The columns to keep or plot from such a file. It is read first, so that a slip in it is found
/// at once.
pub struct Side(Content);

enum Content {
    /// With no numbers to go by, only the other table's length can settle which lines are rows.
    Text(SideText),
    Table(Table),
}

impl Side {
    /// Reads the columns that `choice` plots, or else those that it keeps.
    pub fn read(path: &Path, choice: &Choice) -> Result<Self> {
        let choice = Choice { exclude: vec![EVERY_COLUMN.into()], ..choice.clone() };
        Ok(Self(match Source::open(path, None, may_be_comment)? {
            Source::Text(text, file) if choice.plot.is_empty() && text.names().is_none() => {
                Content::Text(SideText::read(text, choice, file)?)
            }
            source => Content::Table(source.read(&choice)?),
        }))
    }

    /// Adds its columns to the table, which must have as many rows.
    pub fn join(self, table: &mut Table) -> Result<()> {
        let expected = table.array.rows;
        let (rows, file) = match self.0 {
            Content::Text(text) => (text.keep(expected, table)?, text.file),
            Content::Table(Table { array, kept, mut plotted, warnings, file, lines, .. }) => {
                // One line too many is a header of numbers.
                let is_bare = lines.bytes() > 0 && plotted.iter().all(|(c, _)| c.name.is_none());
                let spare = usize::from(is_bare && kept.is_empty() && array.rows == expected + 1);
                plotted.iter_mut().for_each(|(_, values)| drop(values.drain(..spare)));
                table.kept.extend(kept);
                table.plotted.extend(plotted);
                table.warnings.extend(warnings.into_iter().filter(|_| !is_bare));
                (array.rows - spare, file)
            }
        };
        let cause = format!(
            "it must have a row for each of the {expected} in {}, but has {rows}",
            table.file
        );
        if rows == expected { Ok(()) } else { Err(file.error(cause)) }
    }
}
