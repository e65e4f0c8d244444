//! Giving the files of one well and channel their places.

use std::collections::HashMap;
use std::path::PathBuf;

use super::numbering::{self, Numbering};
use super::{Entry, Places, base_name};
use crate::error::{Place, Result};
use crate::pattern::{Field, Fields, Pattern};

/// The most places in one mosaic, so that a slip in a number exhausts no memory.
const MOST_PLACES: usize = 1 << 22;

/// For each place, a file or what to call the hole.
type Filled = Vec<Result<PathBuf, String>>;

/// The rule by which the files of one well and channel get their places.
pub struct Sorter {
    pub shape: Option<[usize; 2]>,
    count: usize,
    /// The fields that tell the place.
    fields: Vec<Field>,
    rule: Rule,
}

enum Rule {
    /// Natural order, in lines of this length.
    InOrder(usize),
    Numbered(Numbering),
    /// The numbers and the name on each line of a position file.
    Listed(Vec<(Vec<usize>, String)>),
}

fn numbers(fields: &Fields, wanted: &[Field]) -> Vec<usize> {
    wanted.iter().filter_map(|&field| fields.number(field)).collect()
}

impl Sorter {
    pub fn new(
        entries: &[Entry],
        pattern: Option<&Pattern>,
        places: Places,
        folder: &Place,
    ) -> Result<Self> {
        let fields = match pattern {
            Some(pattern) if pattern.has_cells() => vec![Field::Row, Field::Column],
            Some(pattern) if pattern.has(Field::Site) => vec![Field::Site],
            _ => Vec::new(),
        };
        let (mut shape, by_columns) = match (places, pattern) {
            (Places::Grid { shape, by_columns }, _) => (shape, by_columns),
            (Places::Listed(list), pattern) => {
                let line = |name: &String| {
                    let read = pattern.and_then(|pattern| {
                        pattern.read(name).or_else(|| pattern.read(base_name(name)))
                    });
                    let read = read.filter(|_| !fields.is_empty()).ok_or_else(|| {
                        list.file.error(format!(
                            "the pattern finds no {{site}}, or {{r}} and {{c}}, in {name}"
                        ))
                    });
                    Ok((numbers(&read?, &fields), format!("the tile in the place of {name}")))
                };
                let rule = Rule::Listed(list.names.iter().map(line).collect::<Result<_>>()?);
                return Ok(Self { shape: None, count: list.names.len(), fields, rule });
            }
        };
        let values = |field| {
            entries.iter().filter_map(|entry| entry.fields.number(field)).collect::<Vec<_>>()
        };
        let rule = match (&fields[..], shape) {
            ([_, _], _) => Numbering::new(&[
                ("row", &values(Field::Row), shape.map(|[rows, _]| rows)),
                ("column", &values(Field::Column), shape.map(|[_, columns]| columns)),
            ])
            .inspect(|numbering| shape = numbering.counts().try_into().ok())
            .map(Rule::Numbered),
            ([_], Some([rows, columns])) => Numbering::new(&[(
                "site",
                &values(Field::Site),
                Some(rows.saturating_mul(columns)),
            )])
            .map(Rule::Numbered),
            (_, Some(shape)) => Ok(Rule::InOrder(shape[usize::from(!by_columns)])),
            (_, None) => {
                Err("the names give no rows and columns, so give a grid or a layout".to_owned())
            }
        };
        let rule = rule.map_err(|cause| folder.error(cause))?;
        let [rows, columns] = shape.unwrap_or_default();
        match rows.saturating_mul(columns) {
            count @ 1..=MOST_PLACES => Ok(Self { shape, count, fields, rule }),
            _ => Err(folder
                .error(format!("a grid of {rows}x{columns} must have 1 to {MOST_PLACES} tiles"))),
        }
    }

    pub fn doubt(&self) -> Option<String> {
        if let Rule::Numbered(numbering) = &self.rule { numbering.doubt.clone() } else { None }
    }

    pub fn fill(&self, group: &[&Entry], doubts: &mut Vec<String>) -> Result<Filled, String> {
        let mut by_numbers = HashMap::new();
        for entry in group.iter().filter(|_| !self.fields.is_empty()) {
            if let Some(other) = by_numbers.insert(numbers(&entry.fields, &self.fields), entry) {
                let (one, other) = (&other.name, &entry.name);
                return Err(format!(
                    "{one} and {other} would take the same place; narrow the pattern"
                ));
            }
        }
        Ok(match &self.rule {
            Rule::InOrder(run) => {
                let names: Vec<_> = group.iter().map(|entry| entry.name.as_str()).collect();
                let guess = numbering::guess(&names, self.count, *run)?;
                doubts.extend(guess.doubts);
                guess.places.into_iter().map(|place| Ok(group[place?].path.clone())).collect()
            }
            Rule::Numbered(numbering) => {
                let mut files: Filled =
                    (0..self.count).map(|place| Err(numbering.hole(place))).collect();
                for (numbers, entry) in by_numbers {
                    files[numbering.place(numbers)] = Ok(entry.path.clone());
                }
                files
            }
            Rule::Listed(lines) => {
                let file = |(numbers, hole): &(_, String)| {
                    by_numbers
                        .get(numbers)
                        .map(|entry| entry.path.clone())
                        .ok_or_else(|| hole.clone())
                };
                lines.iter().map(file).collect()
            }
        })
    }
}
