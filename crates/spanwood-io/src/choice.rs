//! Which columns of a file are clustered, and which are carried along.

mod fitted;

pub use self::fitted::Fitted;
use crate::column::{Column, Skip, find};
use crate::error::{Place, Result};

/// The word that stands for every column.
pub const EVERY_COLUMN: &str = "*";

/// The user's choice of columns, each by name or by number from 1.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// Those to cluster, in this order. If there are none, every column of data.
    pub columns: Vec<String>,
    /// Those of a model, which are looked for if `columns` is empty.
    pub fitted: Option<Fitted>,
    /// Those not to cluster.
    pub exclude: Vec<String>,
    /// Those to carry into the output, whether they are clustered or not.
    pub keep: Vec<String>,
    /// Those that place each row in a plot, whether they are clustered or not.
    pub plot: Vec<String>,
}

/// A choice among the columns of one file.
pub(crate) struct Chosen {
    /// Those to cluster, unless the user named none and their content rules them out.
    pub candidates: Vec<Column>,
    pub by_name: bool,
    pub file_width: usize,
    pub excluded: Vec<(Column, Skip)>,
    pub kept: Vec<Column>,
    pub plotted: Vec<Column>,
    /// The user named none of those, so any that hold text are passed over.
    pub plots_any: bool,
}

impl Choice {
    pub(crate) fn among(&self, all: &[Column], file: &Place) -> Result<Chosen> {
        let excluded = list(all, &self.exclude, "--exclude", file)?;
        let named = match &self.fitted {
            Some(fitted) if self.columns.is_empty() => fitted.among(all, file)?,
            _ => list(all, &self.columns, "--columns", file)?,
        };
        let by_name = !named.is_empty();
        let mut candidates = if by_name { named } else { all.to_vec() };
        candidates.retain(|column| !excluded.contains(column));
        let plots_any = self.plot == [EVERY_COLUMN];
        let mut plotted = list(all, &self.plot, "--plot-columns", file)?;
        plotted.retain(|column| !(plots_any && column.is_index(all)));
        Ok(Chosen {
            candidates,
            by_name,
            file_width: all.len(),
            excluded: excluded.into_iter().map(|column| (column, Skip::Excluded)).collect(),
            kept: list(all, &self.keep, "--keep", file)?,
            plotted,
            plots_any,
        })
    }
}

impl Chosen {
    /// The columns whose cells are wanted as the file has them: the kept, then the plotted.
    pub fn carried(&self) -> impl Iterator<Item = &Column> {
        self.kept.iter().chain(&self.plotted)
    }

    /// Whether a column was kept to name the rows, rather than to be clustered too.
    pub fn is_kept_id(
        &self,
        column: &Column,
        values: impl ExactSizeIterator<Item = f64> + Clone,
    ) -> bool {
        !self.by_name && self.kept.contains(column) && column.looks_like_id(values)
    }
}

/// The columns that an option lists, in its order.
fn list(all: &[Column], words: &[String], option: &str, file: &Place) -> Result<Vec<Column>> {
    if words == [EVERY_COLUMN] {
        return Ok(all.to_vec());
    }
    let mut listed = Vec::new();
    for word in words {
        let column = find(all, word.trim(), file)?;
        if listed.contains(column) {
            return Err(file.column(column).error(format!("{option} lists it twice")));
        }
        listed.push(column.clone());
    }
    Ok(listed)
}
