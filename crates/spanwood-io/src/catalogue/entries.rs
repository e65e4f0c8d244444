//! The files of a folder that may be tiles.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use spanwood_core::parallel::*;
use spanwood_core::{stop, threads};

use super::{Search, base_name, conventions, left_out, natural};
use crate::error::{Error, Result};
use crate::image;
use crate::image::contents::{Contents, ContentsReader, Writer};
use crate::pattern::{Fields, Pattern, with_slashes};

/// How many folders down images are looked for, if there are none nearer the top.
const DEEPEST: usize = 3;

pub struct Entry {
    /// Within the folder.
    pub path: PathBuf,
    /// The path as text, with `/` between folders.
    pub name: String,
    pub fields: Fields,
    /// Or why they are not known.
    pub contents: Result<Contents, String>,
}

impl Entry {
    pub fn new(path: PathBuf) -> Self {
        let name = with_slashes(&path);
        Self { path, name, fields: Fields::default(), contents: Err(String::new()) }
    }

    pub fn is_by(&self, writer: Writer) -> bool {
        self.contents.as_ref().is_ok_and(|contents| contents.writer == writer)
    }

    fn size(&self) -> Option<[usize; 2]> {
        Some(self.contents.as_ref().ok()?.size)
    }
}

/// The matching files in natural order, without those that are named as thumbnails.
pub fn list(search: Search) -> io::Result<Vec<Entry>> {
    let mut entries = match search.pattern {
        Some(pattern) => matching(search, pattern)?,
        None => images(search)?,
    };
    entries.sort_by_cached_key(|entry| natural::key(&entry.name));
    drop_thumbnails(&mut entries, search.folder);
    Ok(entries)
}

/// A sample may itself be called a thumb. Then its tiles are as large as the others, or far more.
fn drop_thumbnails(entries: &mut Vec<Entry>, folder: &Path) {
    let named =
        |wanted: bool| entries.iter().filter(move |entry| is_thumbnail(&entry.name) == wanted);
    if named(true).next().is_none() || 2 * named(false).count() < named(true).count() {
        return;
    }
    let size =
        |entry: &Entry| Some(ContentsReader::default().read(&folder.join(&entry.path)).ok()?.size);
    if named(true).find_map(size) < named(false).find_map(size) {
        entries.retain(|entry| !is_thumbnail(&entry.name));
    }
}

pub fn is_thumbnail(name: &str) -> bool {
    name.to_lowercase().contains("thumb")
}

/// Whether a pattern matches the whole name, the file's own, or that of a folder that it is in.
pub fn is_excluded(name: &str, exclude: &[Pattern]) -> bool {
    let names = || name.split('/').chain([name, base_name(name)]);
    exclude.iter().any(|pattern| names().any(|name| pattern.read(name).is_some()))
}

fn matching(search: Search, pattern: &Pattern) -> io::Result<Vec<Entry>> {
    let mut level = Level::top();
    for _ in 0..=pattern.depth() {
        level = Level::within(search, &level.folders)?;
    }
    let entry = |entry: Entry| {
        // A pattern that leaves the ending open would also match notes and metadata.
        let is_image =
            !pattern.to_string().ends_with(['*', '}']) || image::has_extension(&entry.path);
        Some(Entry { fields: pattern.read(&entry.name).filter(|_| is_image)?, ..entry })
    };
    Ok(level.files.into_iter().filter_map(entry).collect())
}

/// The images nearest the top, and those in the folders of their depths and times.
fn images(search: Search) -> io::Result<Vec<Entry>> {
    let (mut images, mut level) = (Vec::new(), Level::top());
    for depth in 0.. {
        level = Level::within(search, &level.folders)?;
        images.extend(level.files.drain(..).filter(|entry| image::has_extension(&entry.path)));
        let is_searching = images.is_empty() && depth < DEEPEST;
        level.folders.retain(|folder| {
            is_searching || depth < DEEPEST + 2 && conventions::holds_planes(folder)
        });
        if level.folders.is_empty() {
            break;
        }
    }
    Ok(images)
}

/// What lies at one depth below the folder.
#[derive(Default)]
struct Level {
    files: Vec<Entry>,
    folders: Vec<PathBuf>,
}

impl Level {
    fn top() -> Self {
        Self { files: Vec::new(), folders: vec![PathBuf::new()] }
    }

    /// What is in these folders. Hidden files, such as macOS's `._tile.tif`, are left out.
    fn within(search: Search, folders: &[PathBuf]) -> io::Result<Self> {
        let mut level = Self::default();
        for above in folders {
            for found in fs::read_dir(search.folder.join(above))? {
                let found = found?;
                let entry = Entry::new(above.join(found.file_name()));
                if base_name(&entry.name).starts_with('.')
                    || is_excluded(&entry.name, search.exclude)
                {
                    continue;
                }
                if found.path().is_dir() {
                    level.folders.push(entry.path)
                } else {
                    level.files.push(entry)
                }
            }
        }
        Ok(level)
    }
}

/// Reads every file's metadata.
pub fn read(entries: &mut [Entry], folder: &Path, threads: Option<usize>) -> Result<()> {
    let reader = ContentsReader::default();
    let read = |entry: &mut Entry| {
        stop::check();
        entry.contents = reader.read(&folder.join(&entry.path)).map_err(|cause| cause.to_string());
    };
    let read_all = || {
        entries.par_iter_mut().for_each(read);
        Ok(())
    };
    threads::run(threads, read_all).map_err(Error::Job)
}

/// Leaves out what was made from the tiles: our own mosaics, and thumbnails of any name.
pub fn drop_derived(entries: &mut Vec<Entry>, doubts: &mut Vec<String>) {
    if !entries.iter().all(|entry| entry.is_by(Writer::Spanwood)) {
        entries.retain(|entry| !entry.is_by(Writer::Spanwood));
    }
    let mut counts: BTreeMap<[usize; 2], usize> = BTreeMap::new();
    entries.iter().filter_map(Entry::size).for_each(|size| *counts.entry(size).or_default() += 1);
    // Tiles may have fewer files than their thumbnails, but a lone overview has far fewer.
    let most = counts.values().copied().max().unwrap_or(0);
    let common = counts.into_iter().filter(|&(_, count)| 4 * count >= 3 * most);
    let Some((tile, _)) = common.max() else { return };
    let is_small =
        |size: [usize; 2]| (0..2).all(|k| size[k] <= tile[k].div_ceil(2)) && size != tile;
    let small = entries.extract_if(.., |entry| entry.size().is_some_and(is_small));
    doubts.extend(left_out(
        &small.map(|entry| entry.name).collect::<Vec<_>>(),
        "is far smaller than the tiles",
    ));
}

/// A warning, if a file has pages that are not used.
pub fn unread(entries: &[Entry]) -> Option<String> {
    entries.iter().find_map(|entry| {
        let pages = Some(entry.contents.as_ref().ok()?.unread).filter(|&pages| pages > 0)?;
        Some(format!(
            "{} has pages that its metadata does not list or that are of another size, and {pages} \
             such are left out",
            entry.name
        ))
    })
}
