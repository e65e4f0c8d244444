//! How microscopes name their files and their stage positions.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::entries::Entry;
use super::tiles::Tile;
use super::{base_name, left_out};
use crate::image::contents::Writer;
use crate::pattern::{Field, Fields};

macro_rules! expression {
    ($name:ident = $($part:literal)+) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(concat!($($part),+)).expect("the expression is well formed")
        });
    };
}

expression!(IMAGE_XPRESS = r"(?:^|_)(?<well>[A-Z]{1,2}\d{1,3})(?:_s(?<site>\d+?))?(?:_(?<channel>w\d))?"
    r"(?:[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12})?\.(?i:tiff?)$");
expression!(GUID = r"[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}$");
expression!(IMAGE_XPRESS_FOLDER = r"^(?:TimePoint_(?<t>\d+)|ZStep_(?<z>\d+))$");
expression!(MICRO_MANAGER_1 = r"^img_(?<t>\d{9})_(?<channel>.*)_(?<z>\d{3,})\.tif$");
expression!(
    MICRO_MANAGER_2 = r"^img_channel(?<channel>\d+)_position\d+_time(?<t>\d+)_z(?<z>\d+)\.tif$"
);
// The labels that Micro-Manager gives the sites of a plate, and the tiles of a grid.
expression!(SITE = r"(?:^|_)(?<well>[A-Z]{1,2}\d{1,2})-Site_\d+");
expression!(REGION = r"^(?<well>.+)-Pos_?\d{3}_\d{3}$");

/// Whether MetaXpress names so a folder with one depth or time of a plate.
pub fn holds_planes(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| IMAGE_XPRESS_FOLDER.is_match(&name.to_string_lossy()))
}

/// Fills in the fields of the entries, if most are named as one microscope names its files.
pub fn read_names(entries: &mut Vec<Entry>, doubts: &mut Vec<String>) {
    for read in [image_xpress, micro_manager] {
        if 2 * entries.iter().filter_map(read).count() <= entries.len() {
            continue;
        }
        let strays = entries
            .extract_if(.., |entry| read(entry).map(|fields| entry.fields = fields).is_none());
        let strays: Vec<_> = strays.map(|entry| entry.name).collect();
        doubts.extend(left_out(&strays, "is not named as the tiles are"));
        return drop_projections(entries, doubts);
    }
}

/// MetaXpress joins a GUID to the channel in every name, and a pattern's `{channel}` takes both.
pub fn trim_channels(entries: &mut [Entry]) {
    for Entry { fields, .. } in entries {
        let label = fields.text(Field::Channel).to_owned();
        if let Some(guid) = GUID.find(&label).filter(|guid| guid.start() > 0) {
            fields.set(Field::Channel, &label[..guid.start()]);
        }
    }
}

fn image_xpress(entry: &Entry) -> Option<Fields> {
    let mut fields = Fields::default();
    add(&mut fields, &IMAGE_XPRESS.captures(base_name(&entry.name))?);
    if fields.number(Field::Site).is_none() {
        // Without a site, the name alone could be that of any numbered tile.
        entry.is_by(Writer::MetaMorph).then(|| fields.set(Field::Site, "1"))?;
    }
    for folder in entry.name.split('/').filter_map(|part| IMAGE_XPRESS_FOLDER.captures(part)) {
        add(&mut fields, &folder);
    }
    // An export puts the projections in this folder.
    if fields.number(Field::Depth) == Some(0) {
        fields.set(Field::Depth, "");
    }
    Some(fields)
}

fn micro_manager(entry: &Entry) -> Option<Fields> {
    let name = Some(base_name(&entry.name)).filter(|name| name.starts_with("img_"))?;
    let mut fields = Fields::default();
    add(&mut fields, &MICRO_MANAGER_2.captures(name).or_else(|| MICRO_MANAGER_1.captures(name))?);
    Some(fields)
}

fn add(fields: &mut Fields, captures: &Captures) {
    use Field::{Channel, Depth, Site, Time, Well};
    for (group, field) in
        [("well", Well), ("site", Site), ("channel", Channel), ("z", Depth), ("t", Time)]
    {
        if let Some(text) = captures.name(group) {
            fields.set(field, text.as_str());
        }
    }
}

/// MetaXpress saves each channel's projection beside the folders of its depths. A channel that has
/// nothing else is put at the first depth.
fn drop_projections(entries: &mut Vec<Entry>, doubts: &mut Vec<String>) {
    let depth = |entry: &Entry| entry.fields.number(Field::Depth);
    let Some(first) = entries.iter().filter_map(depth).min() else { return };
    let stacks = entries.iter().filter(|entry| depth(entry).is_some());
    let stacked: HashSet<String> =
        stacks.map(|entry| entry.fields.text(Field::Channel).to_owned()).collect();
    let is_projection = |entry: &mut Entry| {
        depth(entry).is_none() && stacked.contains(entry.fields.text(Field::Channel))
    };
    let projections: Vec<_> =
        entries.extract_if(.., is_projection).map(|entry| entry.name).collect();
    let warning = left_out(&projections, "is a projection of the depths in the ZStep folders");
    doubts.extend(
        warning
            .map(|warning| warning + "; exclude 'ZStep_[1-9]*' to stitch the projections instead"),
    );
    for entry in entries.iter_mut().filter(|entry| depth(entry).is_none()) {
        entry.fields.set(Field::Depth, &first.to_string());
    }
}

/// Gives the tiles the wells that their metadata names, unless their own names did. Several grids
/// of one slide count as wells too.
pub fn read_wells(tiles: &mut [Tile]) {
    if tiles.iter().any(|tile| !tile.fields.text(Field::Well).is_empty()) {
        return;
    }
    let find = |expression: &Regex, text: &str| Some(expression.captures(text)?["well"].to_owned());
    let well = |tile: &Tile| {
        let mut labels =
            tile.series.label.iter().chain([&tile.name]).flat_map(|label| label.split('/'));
        tile.series.well.clone().or_else(|| labels.find_map(|label| find(&SITE, label)))
    };
    let mut wells: Vec<_> = tiles.iter().map(well).collect();
    if wells.iter().all(Option::is_none) {
        wells = tiles.iter().map(|tile| find(&REGION, tile.series.label.as_ref()?)).collect();
        if wells.iter().flatten().collect::<HashSet<_>>().len() < 2 {
            return;
        }
    }
    for (tile, well) in tiles.iter_mut().zip(wells) {
        tile.fields.set(Field::Well, &well.unwrap_or_default());
    }
}
