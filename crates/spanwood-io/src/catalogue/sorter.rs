//! Giving the tiles of one well their places.

use std::collections::HashMap;

use super::base_name;
use super::dimensions::{Filled, check_density};
use super::numbering::{self, Numbering};
use super::stage::Sites;
use super::tiles::Tile;
use crate::error::Result;
use crate::pattern::{Field, Fields, Pattern};
use crate::positions::PositionFile;

/// The most places in one mosaic, so that a slip in a number exhausts no memory.
const MOST_PLACES: usize = 1 << 22;

/// The rule by which tiles get their places.
pub struct Sorter {
    pub shape: Option<[usize; 2]>,
    /// The fields that tell the place.
    fields: Vec<Field>,
    rule: Rule,
}

enum Rule {
    /// Natural order, for this many places in lines of this length.
    InOrder(usize, usize),
    Numbered(Numbering),
    /// The numbers and the name on each line of a position file.
    Listed(Vec<(Vec<usize>, String)>),
    /// By the stage's positions, with pixels of this size.
    Stage([f64; 2]),
}

fn numbers(fields: &Fields, wanted: &[Field]) -> Vec<usize> {
    wanted.iter().filter_map(|&field| fields.number(field)).collect()
}

fn place_fields(tiles: &[Tile]) -> Vec<Field> {
    let all_have = |field| tiles.iter().all(|tile| tile.fields.number(field).is_some());
    match (all_have(Field::Row), all_have(Field::Site)) {
        (true, _) => vec![Field::Row, Field::Column],
        (false, true) => vec![Field::Site],
        (false, false) => Vec::new(),
    }
}

impl Sorter {
    pub fn by_stage(tiles: &[Tile], pixel_size: [f64; 2]) -> Self {
        Self { shape: None, fields: place_fields(tiles), rule: Rule::Stage(pixel_size) }
    }

    pub fn by_list(tiles: &[Tile], list: &PositionFile, pattern: Option<&Pattern>) -> Result<Self> {
        let fields = place_fields(tiles);
        let line = |name: &String| {
            let read = pattern
                .and_then(|pattern| pattern.read(name).or_else(|| pattern.read(base_name(name))));
            let read = read.filter(|_| !fields.is_empty()).ok_or_else(|| {
                list.file
                    .error(format!("the pattern finds no {{site}}, or {{r}} and {{c}}, in {name}"))
            });
            Ok((numbers(&read?, &fields), format!("the tile in the place of {name}")))
        };
        let rule = Rule::Listed(list.names.iter().map(line).collect::<Result<_>>()?);
        Ok(Self { shape: None, fields, rule })
    }

    pub fn in_grid(
        tiles: &[Tile],
        mut shape: Option<[usize; 2]>,
        by_columns: bool,
    ) -> Result<Self, String> {
        let fields = place_fields(tiles);
        let values =
            |field| tiles.iter().filter_map(|tile| tile.fields.number(field)).collect::<Vec<_>>();
        let count = |[rows, columns]: [usize; 2]| rows.saturating_mul(columns);
        let rule = match (&fields[..], shape) {
            ([_, _], _) => {
                let numbering = Numbering::new(&[
                    ("row", &values(Field::Row), shape.map(|[rows, _]| rows)),
                    ("column", &values(Field::Column), shape.map(|[_, columns]| columns)),
                ])?;
                shape = numbering.counts().try_into().ok();
                Rule::Numbered(numbering)
            }
            ([_], Some(shape)) => Rule::Numbered(Numbering::new(&[(
                "site",
                &values(Field::Site),
                Some(count(shape)),
            )])?),
            (_, Some(shape)) => Rule::InOrder(count(shape), shape[usize::from(!by_columns)]),
            (_, None) => {
                return Err(
                    "the names give no rows and columns, so give a grid or a layout".to_owned()
                );
            }
        };
        match shape.unwrap_or_default() {
            sides if (1..=MOST_PLACES).contains(&count(sides)) => Ok(Self { shape, fields, rule }),
            [rows, columns] => {
                Err(format!("a grid of {rows}x{columns} must have 1 to {MOST_PLACES} tiles"))
            }
        }
    }

    pub fn doubt(&self) -> Option<String> {
        if let Rule::Numbered(numbering) = &self.rule { numbering.doubt.clone() } else { None }
    }

    /// The places of each group of a well's tiles, and the stage's position at each if it is used.
    pub fn fill<'a>(
        &self,
        groups: &[Vec<&'a Tile>],
        doubts: &mut Vec<String>,
    ) -> Result<(Vec<Filled<'a>>, Vec<[f64; 2]>), String> {
        let mut sites =
            Sites::new(if let Rule::Stage(scale) = self.rule { scale } else { [1.0; 2] });
        let count = match &self.rule {
            Rule::InOrder(count, _) => *count,
            Rule::Numbered(numbering) => numbering.counts().into_iter().product(),
            Rule::Listed(lines) => lines.len(),
            Rule::Stage(_) => {
                groups.iter().flatten().map(|tile| sites.place(tile) + 1).max().unwrap_or(0)
            }
        };
        check_density(groups.len(), count, groups.iter().map(Vec::len).sum())?;
        let mut filled = Vec::new();
        for group in groups {
            let numbers_of = |tile: &Tile| numbers(&tile.fields, &self.fields);
            filled.push(match &self.rule {
                Rule::InOrder(_, run) => {
                    let names: Vec<_> = group.iter().map(|tile| tile.name.as_str()).collect();
                    let guess = numbering::guess(&names, count, *run)?;
                    doubts.extend(guess.doubts);
                    guess.places.into_iter().map(|place| Ok(group[place?])).collect()
                }
                Rule::Numbered(numbering) => {
                    let tiles = keyed(group, |tile| numbering.place(numbers_of(tile)))?;
                    (0..count)
                        .map(|place| {
                            tiles.get(&place).copied().ok_or_else(|| numbering.hole(place))
                        })
                        .collect()
                }
                Rule::Listed(lines) => {
                    let tiles = keyed(group, numbers_of)?;
                    lines
                        .iter()
                        .map(|(numbers, hole)| {
                            tiles.get(numbers).copied().ok_or_else(|| hole.clone())
                        })
                        .collect()
                }
                Rule::Stage(_) => {
                    let tiles = keyed(group, |tile| sites.place(tile))?;
                    let hole = |place: usize| format!("the tile at site {} of {count}", place + 1);
                    (0..count)
                        .map(|place| tiles.get(&place).copied().ok_or_else(|| hole(place)))
                        .collect()
                }
            });
        }
        Ok((filled, sites.positions))
    }
}

/// The tiles by their places, of which no two may be the same.
fn keyed<'a, K: Eq + std::hash::Hash>(
    group: &[&'a Tile],
    mut place: impl FnMut(&Tile) -> K,
) -> Result<HashMap<K, &'a Tile>, String> {
    let mut tiles = HashMap::new();
    for &tile in group {
        if let Some(other) = tiles.insert(place(tile), tile) {
            return Err(format!(
                "{} and {} would take the same place; exclude one, or give a pattern that tells \
                 them apart by {{well}}, {{site}}, {{channel}}, {{z}} or {{t}}",
                other.name, tile.name
            ));
        }
    }
    Ok(tiles)
}
