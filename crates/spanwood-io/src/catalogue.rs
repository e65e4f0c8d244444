//! Sorting the files of a folder into wells, channels and places.

mod natural;
mod numbering;
mod sorter;

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use self::sorter::Sorter;
use crate::error::{Place, Remark, Result};
use crate::image;
use crate::pattern::{Field, Fields, Pattern};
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
}

/// The tiles in a folder.
pub struct Catalogue {
    /// In natural order. Without `{well}` there is one, whose name is empty.
    pub wells: Vec<Well>,
    /// In natural order. Without `{channel}` there is one, whose name is empty.
    pub channels: Vec<String>,
    /// The rows and columns of a grid.
    pub shape: Option<[usize; 2]>,
    /// Every file that is, or is named like, a tile.
    pub inputs: Vec<PathBuf>,
    /// What had to be assumed.
    pub warnings: Vec<Remark>,
}

/// The files of one mosaic.
pub struct Well {
    /// What `{well}` stands for.
    pub name: String,
    /// The tiles of each channel, or why they make no mosaic.
    pub channels: Result<Vec<TileFiles>>,
}

struct Entry {
    path: PathBuf,
    /// The path as text, with `/` between folders.
    name: String,
    fields: Fields,
}

impl Catalogue {
    /// Finds the images in `folder` that match the pattern, or all of them.
    pub fn find(folder: &Path, pattern: Option<&Pattern>, places: Places) -> Result<Self> {
        let place = Place::file(folder.display());
        if let (Places::Listed(list), None) = (places, pattern) {
            return Self::listed(folder, list);
        }
        let entries = entries(folder, pattern).map_err(|cause| place.error(cause))?;
        if entries.is_empty() {
            return Err(place.error(match pattern {
                Some(pattern) => format!("no file matches the pattern {pattern}"),
                None => "there is no TIFF, PNG or JPEG file in it".to_owned(),
            }));
        }
        let sorter = Sorter::new(&entries, pattern, places, &place)?;
        let mut doubts = Vec::from_iter(sorter.doubt());
        let mut groups: HashMap<[&str; 2], Vec<&Entry>> = HashMap::new();
        for entry in &entries {
            groups
                .entry([Field::Well, Field::Channel].map(|field| entry.fields.text(field)))
                .or_default()
                .push(entry);
        }
        let [wells, channels] = [0, 1].map(|field| {
            let mut values: Vec<String> = groups.keys().map(|key| key[field].to_owned()).collect();
            values.sort_by_cached_key(|value| natural::key(value));
            values.dedup();
            values
        });
        let mut well = |name: String| {
            let files = channels.iter().map(|channel| {
                let group = groups.get(&[name.as_str(), channel]);
                let group =
                    group.ok_or_else(|| format!("there is no file of channel {channel}"))?;
                sorter.fill(group, &mut doubts).map(|files| TileFiles::new(folder, files))
            });
            let channels = files.collect::<Result<_, String>>().map_err(|cause| place.error(cause));
            Well { name, channels }
        };
        let wells: Vec<Well> = wells.into_iter().map(&mut well).collect();
        let inputs = match pattern {
            Some(_) => entries.iter().map(|entry| folder.join(&entry.path)).collect(),
            None => {
                wells[0].channels.iter().flatten().flat_map(TileFiles::paths).flatten().collect()
            }
        };
        doubts.dedup();
        let warnings = doubts.into_iter().map(|doubt| place.remark(doubt)).collect();
        Ok(Self { wells, channels, shape: sorter.shape, inputs, warnings })
    }

    fn listed(folder: &Path, list: &PositionFile) -> Result<Self> {
        // A list made on another machine names the files by where they were there.
        let find = |name: &String| {
            let found =
                [name, base_name(name)].into_iter().find(|name| folder.join(name).is_file());
            found.map(PathBuf::from).ok_or_else(|| folder.join(name).display().to_string())
        };
        let files = TileFiles::new(folder, list.names.iter().map(find).collect());
        let inputs: Vec<_> = files.paths().flatten().collect();
        if inputs.is_empty() {
            let (folder, first) = (folder.display(), &list.names[0]);
            return Err(list
                .file
                .error(format!("none of its files, such as {first}, is in {folder}")));
        }
        let wells = vec![Well { name: String::new(), channels: Ok(vec![files]) }];
        Ok(Self { wells, channels: vec![String::new()], shape: None, inputs, warnings: Vec::new() })
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The matching files in natural order. Hidden ones, such as macOS's `._tile.tif`, are left out.
fn entries(folder: &Path, pattern: Option<&Pattern>) -> io::Result<Vec<Entry>> {
    let mut paths = vec![PathBuf::new()];
    for depth in (0..=pattern.map_or(0, Pattern::depth)).rev() {
        for above in std::mem::take(&mut paths) {
            for found in fs::read_dir(folder.join(&above))? {
                let found = found?;
                if !found.file_name().as_encoded_bytes().starts_with(b".")
                    && found.path().is_dir() == (depth > 0)
                {
                    paths.push(above.join(found.file_name()));
                }
            }
        }
    }
    let entry = |path: PathBuf| {
        let name = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let fields = match pattern {
            // A pattern that leaves the ending open would also match notes and metadata.
            Some(pattern)
                if pattern.to_string().ends_with(['*', '}']) && !image::has_extension(&path) =>
            {
                None
            }
            Some(pattern) => pattern.read(&name),
            None => image::has_extension(&path).then(Fields::default),
        };
        Some(Entry { fields: fields?, path, name })
    };
    let mut entries: Vec<Entry> = paths.into_iter().filter_map(entry).collect();
    entries.sort_by_cached_key(|entry| natural::key(&entry.name));
    Ok(entries)
}
