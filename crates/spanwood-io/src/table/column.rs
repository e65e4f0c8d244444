//! Naming and finding the columns of a file.

use std::fmt::{self, Display};

use crate::error::{Place, Result, quoted};

/// One column of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// Its position in the file, from 0.
    pub index: usize,
    /// Its name, where the file gives one.
    pub name: Option<String>,
}

impl Column {
    /// The columns of a file that names none.
    pub(crate) fn unnamed(count: usize) -> Vec<Self> {
        (0..count).map(|index| Self { index, name: None }).collect()
    }

    /// The columns under a header. An empty name is no name.
    pub(crate) fn named(names: impl IntoIterator<Item = String>) -> Vec<Self> {
        let names = names.into_iter().map(|name| Some(name).filter(|name| !name.is_empty()));
        names.enumerate().map(|(index, name)| Self { index, name }).collect()
    }

    /// What to call the column in a header or on an axis.
    pub fn title(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("column {}", self.index + 1))
    }

    /// Whether, among `all`, it is named as the index that pandas or R writes. That has no name at
    /// first, and moves right under one of these each time that it is reset or saved again.
    pub(crate) fn is_index(&self, all: &[Self]) -> bool {
        const MOST_LEVELS: usize = 4;
        const LEADING: [&str; 5] = ["index", "level_0", "...1", "rowid", "rowname"];
        let is_sure =
            |name: &str| name.starts_with("Unnamed: 0") || name.starts_with("__index_level_");
        let may_lead = |column: &Self| {
            column.name.as_deref().is_none_or(|name| LEADING.contains(&name) || is_sure(name))
        };
        let leads = || all[..=self.index].iter().all(may_lead) && !all.iter().all(may_lead);
        self.name.as_deref().is_some_and(is_sure) || self.index < MOST_LEVELS && leads()
    }

    /// One place of a column that holds vectors: `embedding[0]`.
    pub(crate) fn part(&self, at: usize) -> Self {
        Self { index: self.index, name: Some(format!("{}[{at}]", self.title())) }
    }

    /// Whether the column numbers its rows rather than measures them. It holds whole numbers, and
    /// is named like an id or a postcode; or it repeats none, and is named like a serial number or
    /// takes most numbers of a long range.
    pub fn looks_like_id(&self, values: impl ExactSizeIterator<Item = f64> + Clone) -> bool {
        let name = self.name.as_deref().unwrap_or_default();
        let lower = name.to_lowercase();
        let words = || lower.split(|letter: char| !letter.is_alphanumeric());
        let is_camel = |stem: &str| stem.ends_with(char::is_lowercase);
        let codes = ["id", "uid", "idx", "zip", "zipcode", "postcode", "postal"];
        let (rows, present) = (values.len(), values.filter(|value| !value.is_nan()));
        if words().any(|word| codes.contains(&word))
            || ["Id", "ID"].iter().any(|end| name.strip_suffix(end).is_some_and(is_camel))
        {
            return present.clone().next().is_some() && present.clone().all(|v| v.fract() == 0.0);
        }
        let last = words().rfind(|word| !word.is_empty()).unwrap_or_default();
        let is_serial = ["no", "nr", "number", "key", "code"].contains(&last);
        let passes = |mut values: Vec<f64>, count: usize| {
            values.sort_unstable_by(f64::total_cmp);
            // Gaps are allowed for, since rows get filtered out.
            values.len() >= 20
                && values.iter().all(|value| value.fract() == 0.0)
                && values.is_sorted_by(|a, b| a < b)
                && (is_serial || values[values.len() - 1] - values[0] < 1.5 * count as f64)
        };
        // The first values rule out nearly every column, without a pass over the table.
        passes(present.clone().take(4096).collect(), rows)
            && passes(present.clone().collect(), present.count())
    }

    /// Columns in a sentence, with the middle of a long list left out.
    pub fn list(columns: &[Self]) -> String {
        let join = |part: &[Self]| part.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        match columns {
            [.., last] if columns.len() > 24 => format!("{}, ..., {last}", join(&columns[..8])),
            _ => join(columns),
        }
    }
}

/// The quoted name, or else the number from 1.
impl Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.name {
            Some(name) => f.write_str(&quoted(name)),
            None => write!(f, "{}", self.index + 1),
        }
    }
}

/// Why a column is not clustered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    /// The user said so.
    Excluded,
    /// It looks like an id, and the user keeps it for the output.
    KeptId,
    /// It holds words or dates, and no numbers.
    Text,
    /// Its type is one for times, maps or the like.
    NotNumbers,
    /// The file says that it is the index of a pandas frame.
    Index,
    /// It is the index that pandas or R writes.
    RowNumbers,
    /// The metric takes only latitude and longitude.
    NotAPlace,
    /// It stands beside an embedding, whose many small parts it would outweigh.
    BesideEmbedding,
    /// All of its cells are missing.
    Empty,
}

impl Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Excluded => "excluded",
            Self::KeptId => "kept as an id",
            Self::Text => "text",
            Self::NotNumbers => "not numbers",
            Self::Index => "pandas' index",
            Self::RowNumbers => "row numbers",
            Self::NotAPlace => "not latitude or longitude",
            Self::BesideEmbedding => "beside an embedding; --columns would take it in",
            Self::Empty => "empty",
        })
    }
}

/// Whether the user gave names and not just numbers, and all those names are in a row.
pub(crate) fn are_named<'a>(words: impl Iterator<Item = &'a String>, row: &[String]) -> bool {
    let words = words.map(|word| word.trim().to_lowercase());
    let mut names = words.filter(|word| word.parse::<usize>().is_err()).peekable();
    names.peek().is_some() && names.all(|name| row.iter().any(|cell| cell.to_lowercase() == name))
}

/// The columns of that name, or else of that name in any letter case.
pub(crate) fn named<'a>(all: &'a [Column], name: &str) -> Vec<&'a Column> {
    let passing = |test: &dyn Fn(&str) -> bool| {
        Vec::from_iter(all.iter().filter(|column| column.name.as_deref().is_some_and(test)))
    };
    let (exact, lower) = (passing(&|other| other == name), name.trim().to_lowercase());
    if exact.is_empty() { passing(&|other| other.trim().to_lowercase() == lower) } else { exact }
}

/// A name wins over a number.
pub(crate) fn find<'a>(all: &'a [Column], word: &str, file: &Place) -> Result<&'a Column> {
    let numbered = word.parse().ok().and_then(|number: usize| all.get(number.checked_sub(1)?));
    let (named, word) = (named(all, word), quoted(word));
    if let [a, b, ..] = named[..] {
        let (a, b) = (a.index + 1, b.index + 1);
        let cause = format!("{word} names both column {a} and column {b}; give its number instead");
        return Err(file.error(cause));
    } else if let Some(only) = named.first().copied().or(numbered) {
        return Ok(only);
    }
    let choices = if all.iter().any(|column| column.name.is_some()) {
        format!("the columns are {}", Column::list(all))
    } else {
        format!("the columns have no names, so give numbers from 1 to {}", all.len())
    };
    Err(file.error(format!("there is no column {word}; {choices}")))
}
