//! The form of every command's summary: a name and a sentence on each line.

use std::fmt::{self, Display};

use spanwood_io::Column;

#[derive(Default)]
pub struct Report {
    lines: Vec<String>,
    guarded: usize,
}

impl Report {
    pub fn line(&mut self, name: &str, text: impl Display) {
        self.lines.push(format!("{name:9} {text}"));
    }

    /// Says what looks wrong with a result, and lists those of the remedies that apply.
    pub fn advise<'a>(
        &mut self,
        finding: &str,
        remedies: impl IntoIterator<Item = (bool, &'a str)>,
    ) {
        self.line("advice", format!("{finding}; if that is not right, try"));
        for (_, remedy) in remedies.into_iter().filter(|&(applies, _)| applies) {
            self.line("", format!("- {remedy}"));
        }
    }

    /// Counts cells of an output that were changed to keep a spreadsheet from running them.
    pub fn guard(&mut self, cells: usize) {
        self.guarded += cells;
    }

    /// Says how many were, with these last ones.
    pub fn guarded(&mut self, cells: usize) {
        self.guard(cells);
        if self.guarded > 0 {
            let cells = counted(self.guarded, "cell");
            self.line("note", format!("a leading ' keeps {cells} from running in a spreadsheet"));
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.lines.join("\n"))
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
