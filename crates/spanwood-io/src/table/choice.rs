//! Which columns of a file are clustered, and which are carried along.

mod fitted;

use std::ops::RangeInclusive;

pub use self::fitted::Fitted;
use super::column::{Column, find};
use crate::error::{Place, Result};

/// The word that stands for every column.
pub const EVERY_COLUMN: &str = "*";

/// What the user wants of a file. A column is given by name or by number from 1.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// The sheet of a workbook, by name or by number from 1.
    pub sheet: Option<String>,
    /// Words or numbers that stand for a missing value, besides the usual ones.
    pub missing: Vec<String>,
    /// The columns to cluster, in this order. If there are none, every column of data.
    pub columns: Vec<String>,
    /// Those of a model, which are looked for if `columns` is empty.
    pub fitted: Option<Fitted>,
    /// Whether numbers beside an embedding are skipped, unless they are named or were fitted. One
    /// flag or count among them would decide most of each distance.
    pub prefers_embeddings: bool,
    /// Those whose values are categories. [`EVERY_COLUMN`] among them stands for all that look so.
    pub categorical: Vec<String>,
    /// Those not to cluster.
    pub exclude: Vec<String>,
    /// Those to carry into the output, whether they are clustered or not.
    pub keep: Vec<String>,
    /// Those that place each row in a plot, whether they are clustered or not.
    pub plot: Vec<String>,
}

/// Columns to read as numbers.
pub struct Selection {
    pub columns: Vec<Column>,
    /// The user named them. Otherwise, their content may rule some out.
    pub by_name: bool,
    /// If the embeddings among them have so many parts in all, the other numbers are skipped.
    pub embeddings_alone: Option<RangeInclusive<usize>>,
}

/// A choice among `all` the columns of one file.
pub struct Chosen {
    pub all: Vec<Column>,
    pub clustered: Selection,
    pub plotted: Selection,
    pub categorical: Vec<Column>,
    /// Whether those of the clustered columns that turn out to hold categories are taken as such.
    pub finds_categories: bool,
    pub excluded: Vec<Column>,
    pub kept: Vec<Column>,
    pub missing: Vec<String>,
}

impl Choice {
    pub(crate) fn among(&self, all: Vec<Column>, file: &Place) -> Result<Chosen> {
        let excluded = list(&all, &self.exclude, "--exclude", file)?;
        let mut named = match &self.fitted {
            Some(fitted) if self.columns.is_empty() => fitted.among(&all, file)?,
            _ => list(&all, &self.columns, "--columns", file)?,
        };
        let by_name = !named.is_empty();
        let mut words = self.categorical.clone();
        words.retain(|word| word != EVERY_COLUMN);
        let finds_categories = words.len() < self.categorical.len();
        let mut categorical = match &self.fitted {
            Some(fitted) => fitted.split_categorical(&mut named, file)?,
            None => list(&all, &words, "--categorical", file)?,
        };
        let mut columns = if by_name { named } else { all.clone() };
        columns.retain(|column| !excluded.contains(column) && !categorical.contains(column));
        categorical.retain(|column| !excluded.contains(column));
        let plotted = list(&all, &self.plot, "--plot-columns", file)?;
        // A model from Python has no names to find its embedding by, but it has the length.
        let parts = self.fitted.as_ref().map(|fitted| fitted.columns.len());
        let embeddings_alone = (self.prefers_embeddings && !by_name)
            .then(|| parts.map_or(1..=usize::MAX, |parts| parts..=parts));
        Ok(Chosen {
            clustered: Selection {
                columns,
                by_name: by_name && !finds_categories,
                embeddings_alone,
            },
            categorical,
            finds_categories,
            plotted: Selection {
                columns: plotted,
                by_name: self.plot != [EVERY_COLUMN],
                embeddings_alone: None,
            },
            kept: list(&all, &self.keep, "--keep", file)?,
            missing: self.missing.iter().map(|text| text.trim().to_owned()).collect(),
            excluded,
            all,
        })
    }
}

/// The columns that an option lists, in its order. A struct's name stands for all its fields.
fn list(all: &[Column], words: &[String], option: &str, file: &Place) -> Result<Vec<Column>> {
    if words == [EVERY_COLUMN] {
        return Ok(all.to_vec());
    }
    let mut listed = Vec::new();
    for word in words {
        let prefix = word.trim().to_lowercase() + ".";
        let fields = all.iter().filter(|column| column.title().to_lowercase().starts_with(&prefix));
        let columns = match find(all, word.trim(), file) {
            Err(_) if fields.clone().count() > 0 => fields.collect(),
            column => vec![column?],
        };
        if let Some(column) = columns.iter().find(|&&column| listed.contains(column)) {
            return Err(file.column(column).error(format!("{option} lists it twice")));
        }
        listed.extend(columns.into_iter().cloned());
    }
    Ok(listed)
}
