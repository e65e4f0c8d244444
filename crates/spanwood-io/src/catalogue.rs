//! Sorting the files of a folder into wells, places, times, channels and depths.
//!
//! The files are listed, their names and metadata are read, and each series of planes in them
//! becomes a [`Tile`]. Tiles of one well that share a time, channel and depth in their names are
//! given their places together.

mod conventions;
mod dimensions;
mod entries;
mod natural;
mod numbering;
mod originals;
mod sorter;
mod stage;
mod tiles;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

pub use self::dimensions::{Channel, Dimensions};
use self::dimensions::{Filled, Keys};
use self::entries::Entry;
pub use self::originals::Originals;
use self::sorter::Sorter;
use self::tiles::Tile;
use crate::error::{Place, Remark, Result};
use crate::image::contents::Writer;
use crate::pattern::{Field, Pattern};
use crate::positions::PositionFile;
use crate::tile_files::TileFiles;

/// The places that tiles are sorted into.
#[derive(Clone, Copy)]
pub enum Places<'a> {
    /// Those of a grid: in the order of their numbers, or row by row if names give rows and columns.
    Grid {
        /// The rows and the columns, unless the names are to tell.
        shape: Option<[usize; 2]>,
        /// Whether numbers run down the columns.
        by_columns: bool,
    },
    /// The lines of a position file. A pattern finds the same places in other wells and channels.
    Listed(&'a PositionFile),
    /// The stage positions in the files' metadata.
    Stage {
        /// The side of a pixel in micrometres, in place of what the files say.
        pixel_size: Option<f64>,
    },
}

/// Which files are tiles.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    /// Where they are.
    pub folder: &'a Path,
    /// Their names. Without it, every image is one.
    pub pattern: Option<&'a Pattern>,
    /// The names of files and folders to leave out.
    pub exclude: &'a [Pattern],
    /// The threads that read metadata, or one for each core.
    pub threads: Option<usize>,
}

/// The tiles of a plate, or of one mosaic.
pub struct Catalogue {
    /// In natural order. If the files name no wells there is one, whose name is empty.
    pub wells: Vec<Well>,
    /// What every well has planes of.
    pub dimensions: Dimensions,
    /// The rows and columns of a grid.
    pub shape: Option<[usize; 2]>,
    /// What had to be assumed, or was left out.
    pub warnings: Vec<Remark>,
}

/// The files of one mosaic.
pub struct Well {
    /// What `{well}` stands for.
    pub name: String,
    /// The tiles of each plane, in the order of [`Dimensions::plane`], or why they make no mosaic.
    pub planes: Result<Vec<TileFiles>>,
    /// Under [`Places::Stage`], where the stage was for each tile, in pixels.
    pub stage: Vec<[f64; 2]>,
}

/// A well whose tiles have their places.
struct Sorted<'a> {
    name: String,
    groups: Result<Vec<Filled<'a>>>,
    stage: Vec<[f64; 2]>,
}

impl Catalogue {
    /// Finds the tiles in a folder.
    pub fn find(search: Search, places: Places) -> Result<Self> {
        let Search { folder, pattern, threads, .. } = search;
        if let (Places::Listed(list), None) = (places, pattern) {
            return Self::listed(search, list);
        }
        let place = Place::file(folder.display());
        let mut entries = entries::list(search).map_err(|cause| place.error(cause))?;
        if entries.is_empty() {
            return Err(place.error(match pattern {
                Some(pattern) => format!("no file matches the pattern {pattern}"),
                None => "there is no TIFF, PNG, JPEG or BMP file in it".to_owned(),
            }));
        }
        entries::read(&mut entries, folder, threads)?;

        let mut doubts = Vec::new();
        let mut by_metadata = matches!(places, Places::Stage { .. });
        if pattern.is_some() {
            conventions::trim_channels(&mut entries);
        } else {
            entries::drop_derived(&mut entries, &mut doubts);
            // Where a grid has a place for each file, each is a tile, whatever else it says.
            let is_filled = matches!(places, Places::Grid { shape: Some([rows, columns]), .. }
                if rows.checked_mul(columns) == Some(entries.len()));
            by_metadata = !is_filled || entries.iter().any(|entry| entry.is_by(Writer::MetaMorph));
            if by_metadata {
                conventions::read_names(&mut entries, &mut doubts);
            }
        }
        doubts.extend(entries::unread(&entries));
        let mut tiles = tiles::of(entries);
        if by_metadata {
            tiles = tiles::joined(tiles);
            conventions::read_wells(&mut tiles);
            if let Some(fault) = tiles::fault_outside_wells(&tiles, folder) {
                return Err(fault);
            }
        }
        let sorter = match places {
            Places::Stage { pixel_size } => {
                let scale = stage::prepare(&mut tiles, pixel_size, &mut doubts);
                Sorter::by_stage(&tiles, scale.map_err(|cause| place.error(cause))?)
            }
            Places::Grid { shape, by_columns } => {
                Sorter::in_grid(&tiles, shape, by_columns).map_err(|cause| place.error(cause))?
            }
            Places::Listed(list) => Sorter::by_list(&tiles, list, pattern)?,
        };
        doubts.extend(sorter.doubt());
        let wells = sort(&tiles, &sorter, folder, &mut doubts);
        Ok(Self { shape: sorter.shape, ..Self::new(folder, &place, wells, doubts)? })
    }

    /// The files at these paths, each a tile. `None` is a hole, and so is a file that does not
    /// exist.
    pub fn of_paths(paths: Vec<Option<PathBuf>>, threads: Option<usize>) -> Result<Self> {
        let file = |(tile, path): (usize, Option<PathBuf>)| match path {
            Some(path) if path.try_exists().unwrap_or(true) => Ok((path, None)),
            Some(path) => Err(path.display().to_string()),
            None => Err(format!("tile {tile}")),
        };
        let files = paths.into_iter().enumerate().map(file).collect();
        Self::in_order(Path::new(""), &Place::file("the tiles"), files, threads)
    }

    fn listed(search: Search, list: &PositionFile) -> Result<Self> {
        let Search { folder, exclude, threads, .. } = search;
        // A list made on another machine names the files by where they were there.
        let find = |(name, &series): (&String, _)| {
            let is_there =
                |name: &&str| folder.join(name).is_file() && !entries::is_excluded(name, exclude);
            let found = [name, base_name(name)].into_iter().find(is_there);
            found
                .map(|name| (name.into(), series))
                .ok_or_else(|| folder.join(name).display().to_string())
        };
        let files: Vec<_> = list.names.iter().zip(&list.series).map(find).collect();
        if files.iter().all(Result::is_err) {
            let (folder, first) = (folder.display(), &list.names[0]);
            return Err(list.file.error(format!(
                "none of its files, such as {first}, is in {folder}; give the tiles' folder too"
            )));
        }
        Self::in_order(folder, &list.file, files, threads)
    }

    /// One mosaic. For each place there is a file and perhaps its series, or what to call the hole.
    fn in_order(
        folder: &Path,
        place: &Place,
        files: Vec<Result<(PathBuf, Option<usize>), String>>,
        threads: Option<usize>,
    ) -> Result<Self> {
        let mut paths: Vec<&PathBuf> = files.iter().flatten().map(|(path, _)| path).collect();
        paths.sort();
        paths.dedup();
        let mut entries: Vec<Entry> = paths.into_iter().cloned().map(Entry::new).collect();
        entries::read(&mut entries, folder, threads)?;
        let mut doubts = Vec::from_iter(entries::unread(&entries));
        let tiles = tiles::of(entries);
        let by_name: HashMap<_, _> =
            tiles.iter().map(|tile| ((&*tile.path, tile.number.unwrap_or(0)), tile)).collect();
        let mut filled = Vec::new();
        for file in &files {
            let Ok((path, series)) = file else {
                filled.extend(file.clone().err().map(Err));
                continue;
            };
            let first = by_name[&(path.as_path(), 0)];
            if series.is_none() && first.number.is_some() && doubts.is_empty() {
                doubts.push(format!(
                    "{} holds several series, of which only the first is used",
                    path.display()
                ));
            }
            let number = series.filter(|_| first.fault.is_none()).unwrap_or(0);
            let absent = || {
                Place::file(folder.join(path).display())
                    .error(format!("it has no series {number}, counting from 0"))
            };
            filled.push(Ok(*by_name.get(&(path.as_path(), number)).ok_or_else(absent)?));
        }
        let groups = tiles::sound(vec![filled], folder);
        Self::new(
            folder,
            place,
            vec![Sorted { name: String::new(), groups, stage: Vec::new() }],
            doubts,
        )
    }

    fn new(
        folder: &Path,
        place: &Place,
        wells: Vec<Sorted>,
        mut doubts: Vec<String>,
    ) -> Result<Self> {
        let sound: Vec<&[Filled]> =
            wells.iter().filter_map(|well| well.groups.as_deref().ok()).collect();
        let keys = Keys::new(&sound).map_err(|cause| place.error(cause))?;
        let dimensions = keys.dimensions(&sound);
        doubts.extend(tiles::dropped_opacity(&sound, folder));
        let well = |Sorted { name, groups, stage }| {
            let planes = groups.and_then(|groups| {
                keys.planes(&groups, folder).map_err(|cause| place.error(cause))
            });
            Well { name, planes, stage }
        };
        let wells: Vec<Well> = wells.into_iter().map(well).collect();
        doubts.extend(dimensions.blank_planes(wells.iter().flat_map(|well| &well.planes)));
        let mut warnings = Vec::new();
        for (at, doubt) in doubts.iter().enumerate() {
            warnings.extend((!doubts[..at].contains(doubt)).then(|| place.remark(doubt)));
        }
        Ok(Self { wells, dimensions, shape: None, warnings })
    }
}

/// The wells in natural order, each with the places of its tiles.
fn sort<'a>(
    tiles: &'a [Tile],
    sorter: &Sorter,
    folder: &Path,
    doubts: &mut Vec<String>,
) -> Vec<Sorted<'a>> {
    let mut wells: HashMap<&str, Vec<&Tile>> = HashMap::new();
    for tile in tiles {
        wells.entry(tile.fields.text(Field::Well)).or_default().push(tile);
    }
    let mut wells: Vec<_> = wells.into_iter().collect();
    wells.sort_by_cached_key(|(name, _)| natural::key(name));
    let labels = natural::distinct(tiles.iter().map(Tile::label));

    let mut fill = |tiles: &[&'a Tile]| {
        let mut groups: BTreeMap<_, Vec<&Tile>> = BTreeMap::new();
        for &tile in tiles {
            let [time, depth] = [Field::Time, Field::Depth].map(|field| tile.fields.number(field));
            groups.entry((tile.label(), time, depth)).or_default().push(tile);
        }
        if let Some(label) = labels.iter().find(|&label| groups.keys().all(|key| key.0 != *label)) {
            return Err(format!("there is no file of channel {label}"));
        }
        sorter.fill(&groups.into_values().collect::<Vec<_>>(), doubts)
    };
    let well = |(name, tiles): (&str, Vec<&'a Tile>)| {
        let (groups, stage) = match (fill(&tiles), tiles.iter().find_map(|tile| tile.error(folder)))
        {
            (Ok((groups, stage)), _) => (tiles::sound(groups, folder), stage),
            // A file that cannot be read is the likelier cause.
            (Err(_), Some(fault)) if sorter.shape.is_none() => (Err(fault), Vec::new()),
            (Err(cause), _) => (Err(Place::file(folder.display()).error(cause)), Vec::new()),
        };
        Sorted { name: name.to_owned(), groups, stage }
    };
    wells.into_iter().map(well).collect()
}

fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// A warning that the files of these names are left out, if there are any.
fn left_out(names: &[String], reason: &str) -> Option<String> {
    let (first, others) = names.split_first()?;
    let others =
        if others.is_empty() { String::new() } else { format!(", like {} more", others.len()) };
    Some(format!("{first} {reason}, and is left out{others}"))
}
