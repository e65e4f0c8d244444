//! Image files as the tiles of a mosaic.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use spanwood_core::{Image, Tiles};

use crate::image::{self, Cause, Page};

/// One plane of one tile.
#[derive(Clone, Debug)]
pub struct TileFile {
    /// The file's name within its folder.
    pub name: Arc<Path>,
    /// The tile's number within the file, from 0, if that holds several.
    pub series: Option<usize>,
    /// Where in the file the plane is.
    pub page: Page,
}

/// One plane of all the tiles of a mosaic.
#[derive(Clone, Debug)]
pub struct TileFiles {
    /// What the names start from.
    pub folder: PathBuf,
    /// Each tile, or what to call the hole.
    pub files: Vec<Result<TileFile, String>>,
}

impl TileFiles {
    /// The paths of the tiles that are there.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().flatten().map(|file| self.folder.join(&file.name))
    }
}

impl Tiles for TileFiles {
    fn count(&self) -> usize {
        self.files.len()
    }

    fn read(&self, tile: usize) -> Result<Image<'_>, Cause> {
        let file = self.files[tile].as_ref().map_err(|_| "it is missing")?;
        image::decode(&self.folder.join(&file.name), file.page)
    }

    fn is_hole(&self, tile: usize) -> bool {
        self.files[tile].is_err()
    }

    fn name(&self, tile: usize) -> String {
        match &self.files[tile] {
            Ok(file) => series_name(self.folder.join(&file.name).display(), file.series),
            Err(hole) => hole.clone(),
        }
    }
}

/// What messages call a tile of a file.
pub(crate) fn series_name(file: impl std::fmt::Display, series: Option<usize>) -> String {
    match series {
        Some(series) => format!("{file}, series {series}"),
        None => file.to_string(),
    }
}
