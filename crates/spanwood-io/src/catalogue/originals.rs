//! Keeping outputs off the images that a microscope saved, whether or not they were stitched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::entries::is_thumbnail;
use crate::error::{Place, Result};
use crate::image::contents::{ContentsReader, Writer};

/// The folders that hold a scan.
pub struct Originals {
    folders: Vec<PathBuf>,
    tile_size: Option<[usize; 2]>,
}

impl Originals {
    /// For these tiles, and all else in or below `folder` or a folder of theirs.
    pub fn new(folder: &Path, tiles: &[PathBuf]) -> Self {
        let folders: BTreeSet<&Path> = tiles.iter().filter_map(|tile| tile.parent()).collect();
        let own = folders.into_iter().map(|folder| Path::new(".").join(folder));
        let folders =
            own.chain([folder.to_owned()]).filter_map(|folder| folder.canonicalize().ok());
        let tile_size =
            tiles.first().and_then(|tile| Some(ContentsReader::default().read(tile).ok()?.size));
        Self { folders: folders.collect(), tile_size }
    }

    /// Fails if writing to `path` would replace an image that is not one of our own outputs.
    pub fn check(&self, path: &Path) -> Result<()> {
        let Ok(resolved) = path.canonicalize() else { return Ok(()) };
        let place = Place::file(path.display());
        if resolved.is_dir() && self.folders.iter().any(|folder| folder.starts_with(&resolved)) {
            return Err(place.error("the tiles are in this folder; write to another"));
        }
        if !resolved.is_file() || !self.folders.iter().any(|folder| resolved.starts_with(folder)) {
            return Ok(());
        }
        let Ok(contents) = ContentsReader::default().read(&resolved) else { return Ok(()) };
        // Our PNGs, which are mosaics and reports, are not marked as ours.
        let name = resolved.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_drawing =
            name.ends_with(".png") && Some(contents.size) != self.tile_size && !is_thumbnail(&name);
        match contents.writer == Writer::Spanwood || is_drawing {
            true => Ok(()),
            false => Err(place.error(
                "this image is among the tiles, and Spanwood did not write it; write to another \
                 file, or remove it first",
            )),
        }
    }
}
