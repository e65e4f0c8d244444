//! Giving tiles their places by where the stage was.

use std::collections::{HashMap, HashSet};

use super::left_out;
use super::tiles::Tile;
use crate::pattern::Field;

/// Positions that differ by less than this share of a tile are one site, visited again.
const SAME_SITE: f64 = 0.02;

/// Leaves out the images that have no position, and returns the size of a pixel in micrometres.
pub fn prepare(
    tiles: &mut Vec<Tile>,
    pixel_size: Option<f64>,
    doubts: &mut Vec<String>,
) -> Result<[f64; 2], String> {
    // A file that cannot be read may well have one, and fails its well later.
    let is_unplaced = |tile: &Tile| tile.series.position.is_none() && tile.fault.is_none();
    if tiles.iter().all(|tile| tile.fault.is_some()) {
        return Ok([1.0; 2]);
    }
    if tiles.iter().all(|tile| tile.series.position.is_none()) {
        return Err("the files give no stage positions, so give a grid or a layout".to_owned());
    }
    let unplaced: Vec<_> =
        tiles.extract_if(.., |tile| is_unplaced(tile)).map(|tile| tile.name).collect();
    doubts.extend(left_out(&unplaced, "has no stage position"));
    let scale =
        pixel_size.map(|side| [side; 2]).or(tiles.iter().find_map(|tile| tile.series.pixel_size));
    let scale = scale.ok_or(
        "the files give stage positions but not the size of a pixel, so give that, a grid or a layout",
    )?;
    label_by_channel_names(tiles, scale);
    Ok(scale)
}

/// Where unrelated files were taken at the same sites, the names of their channels tell them apart.
fn label_by_channel_names(tiles: &mut [Tile], scale: [f64; 2]) {
    let name = |tile: &Tile| tile.series.channels.get(&tile.planes.first()?.0[1])?.name.clone();
    let names: Option<HashSet<String>> =
        tiles.iter().map(|tile| name(tile).filter(|_| tile.label().is_empty())).collect();
    if names.is_none_or(|names| names.len() < 2) {
        return;
    }
    let well = tiles[0].fields.text(Field::Well);
    let (mut sites, first) =
        (Sites::new(scale), tiles.iter().filter(|tile| tile.fields.text(Field::Well) == well));
    if first.enumerate().any(|(count, tile)| sites.place(tile) < count) {
        for tile in tiles {
            tile.fields.set(Field::Channel, &name(tile).unwrap_or_default());
        }
    }
}

/// The sites of one well, in the order in which they are met.
pub struct Sites {
    scale: [f64; 2],
    /// In pixels.
    pub positions: Vec<[f64; 2]>,
    /// The place of each site that the names number, and of each exact position that was met.
    known: HashMap<Result<usize, [u64; 2]>, usize>,
}

impl Sites {
    pub fn new(scale: [f64; 2]) -> Self {
        Self { scale, positions: Vec::new(), known: HashMap::new() }
    }

    /// The number of a tile's site.
    pub fn place(&mut self, tile: &Tile) -> usize {
        let Self { scale, positions, known } = self;
        let at = [0, 1].map(|k| tile.series.position.unwrap_or_default()[k] / scale[k]);
        let key = tile.fields.number(Field::Site).ok_or(at.map(f64::to_bits));
        *known.entry(key).or_insert_with(|| {
            let is_near = |site: &[f64; 2]| {
                (0..2).all(|k| (site[k] - at[k]).abs() < SAME_SITE * tile.size[k] as f64)
            };
            positions.iter().position(is_near).filter(|_| key.is_err()).unwrap_or_else(|| {
                positions.push(at);
                positions.len() - 1
            })
        })
    }
}
