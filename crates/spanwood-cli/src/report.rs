//! The form of every command's summary: a name and a sentence on each line.

use std::fmt::{self, Display};

use spanwood_io::Column;

#[derive(Default)]
pub struct Report(Vec<String>);

impl Report {
    pub fn line(&mut self, name: &str, text: impl Display) {
        self.0.push(format!("{name:9} {text}"));
    }

    /// Says how many cells of the output were changed to keep a spreadsheet from running them.
    pub fn guarded(&mut self, cells: usize) {
        if cells > 0 {
            let cells = counted(cells, "cell");
            self.line("note", format!("a leading ' keeps {cells} from running in a spreadsheet"));
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

/// A number and its noun: `1 row`, `2 rows`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// `column "a"`, or `columns "a", "b"`.
pub fn columns(columns: &[Column]) -> String {
    format!("column{} {}", if columns.len() == 1 { "" } else { "s" }, Column::list(columns))
}
