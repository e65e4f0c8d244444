//! The series of planes in the files, each of which is a tile or a part of one.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::dimensions::Filled;
use super::entries::Entry;
use crate::error::{Error, Place, Result};
use crate::image;
use crate::image::contents::{Index, Series, Writer};
use crate::pattern::{Field, Fields};
use crate::tile_files::{TileFile, series_name};

/// The planes of one field of view that one name stands for.
pub struct Tile {
    /// Its first file, within the folder.
    pub path: Arc<Path>,
    /// Its number within that file, if that holds several.
    pub number: Option<usize>,
    /// Both as text, by which tiles are ordered.
    pub name: String,
    pub fields: Fields,
    pub size: [usize; 2],
    pub writer: Writer,
    /// The metadata, without the planes.
    pub series: Series,
    pub planes: Vec<(Index, TileFile)>,
    /// Why the file cannot be read. It then has no planes.
    pub fault: Option<String>,
}

impl Tile {
    /// What `{channel}` stands for.
    pub fn label(&self) -> &str {
        self.fields.text(Field::Channel)
    }

    pub fn error(&self, folder: &Path) -> Option<Error> {
        Some(Place::file(folder.join(&self.path).display()).error(self.fault.as_ref()?))
    }
}

/// A tile for each series of each file, and one for each file that cannot be read.
pub fn of(entries: Vec<Entry>) -> Vec<Tile> {
    let mut tiles = Vec::with_capacity(entries.len());
    for Entry { path, name, fields, contents } in entries {
        let path: Arc<Path> = path.into();
        let (all, size, writer, fault) = match contents {
            Ok(contents) => (contents.series, contents.size, contents.writer, None),
            Err(fault) => (vec![Series::default()], [0; 2], Writer::Other, Some(fault)),
        };
        let has_several = all.len() > 1;
        for (number, mut series) in all.into_iter().enumerate() {
            let number = has_several.then_some(number);
            let file =
                |(index, page)| (index, TileFile { name: Arc::clone(&path), series: number, page });
            let planes = std::mem::take(&mut series.planes).into_iter().map(file).collect();
            let (name, fields, fault) = (series_name(&name, number), fields.clone(), fault.clone());
            tiles.push(Tile {
                path: Arc::clone(&path),
                number,
                name,
                fields,
                size,
                writer,
                series,
                planes,
                fault,
            });
        }
    }
    tiles
}

/// Joins the parts of a tile that is spread over several files, unless their names tell them apart.
/// Files that only repeat each other's metadata claim the same planes, and stay apart too.
pub fn joined(parts: Vec<Tile>) -> Vec<Tile> {
    let (mut tiles, mut firsts) = (Vec::<Tile>::new(), HashMap::new());
    for mut part in parts {
        let id = part.series.id.take().map(|id| (id, part.fields.clone()));
        let first = id.map(|id| *firsts.entry(id).or_insert(tiles.len()));
        let is_new = |tile: &&mut Tile| tile.planes.iter().all(|plane| plane.0 != part.planes[0].0);
        match first.and_then(|first| tiles.get_mut(first)).filter(is_new) {
            Some(tile) => tile.planes.append(&mut part.planes),
            None => tiles.push(part),
        }
    }
    tiles
}

/// The groups, unless a file in them cannot be read.
pub fn sound<'a>(groups: Vec<Filled<'a>>, folder: &Path) -> Result<Vec<Filled<'a>>> {
    let fault = groups.iter().flatten().flatten().find_map(|tile| tile.error(folder));
    fault.map_or(Ok(groups), Err)
}

/// The fault of a file that cannot be read, where only its metadata would tell which well it fails.
pub fn fault_outside_wells(tiles: &[Tile], folder: &Path) -> Option<Error> {
    let is_outside = |tile: &&Tile| tile.fields.text(Field::Well).is_empty();
    let has_wells = !tiles.iter().all(|tile| is_outside(&tile));
    tiles.iter().filter(is_outside).find_map(|tile| tile.error(folder)).filter(|_| has_wells)
}

/// A warning, if the first tile has a channel that is marked as opacity but could be a measurement.
pub fn dropped_opacity(wells: &[&[Filled]], folder: &Path) -> Option<String> {
    let tile = wells.iter().copied().flatten().flatten().flatten().next()?;
    let (_, file) = tile.planes.first()?;
    image::is_translucent(&folder.join(&file.name), file.page).then(|| {
        format!(
            "the last channel of {} is marked as opacity, and is left out; to keep it, save the \
             tiles as OME-TIFF with a plane for each channel",
            tile.name
        )
    })
}
