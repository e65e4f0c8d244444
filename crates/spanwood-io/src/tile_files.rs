//! Image files as the tiles of a mosaic.

use std::path::{Path, PathBuf};

use spanwood_core::{Image, Tiles};

use crate::image::{self, Cause};

/// One channel of the tiles of one mosaic.
#[derive(Clone, Debug)]
pub struct TileFiles {
    folder: PathBuf,
    /// A name within the folder, or what to call the hole.
    files: Vec<Result<PathBuf, String>>,
    plane: usize,
}

impl TileFiles {
    pub(crate) fn new(folder: &Path, files: Vec<Result<PathBuf, String>>) -> Self {
        Self { folder: folder.to_owned(), files, plane: 0 }
    }

    /// The files at these paths. `None` is a hole, and so is a file that does not exist.
    pub fn at(paths: Vec<Option<PathBuf>>) -> Self {
        let file = |(tile, path): (usize, Option<PathBuf>)| match path {
            Some(path) if path.try_exists().unwrap_or(true) => Ok(path),
            Some(path) => Err(path.display().to_string()),
            None => Err(format!("tile {tile}")),
        };
        Self::new(Path::new(""), paths.into_iter().enumerate().map(file).collect())
    }

    /// The same files, read at another plane.
    pub fn plane(&self, plane: usize) -> Self {
        Self { plane, ..self.clone() }
    }

    /// Each tile's name within the folder, or `None` for a hole.
    pub fn names(&self) -> impl Iterator<Item = Option<&Path>> {
        self.files.iter().map(|file| file.as_deref().ok())
    }

    /// Each tile's path, or `None` for a hole.
    pub fn paths(&self) -> impl Iterator<Item = Option<PathBuf>> {
        self.names().map(|name| Some(self.folder.join(name?)))
    }
}

impl Tiles for TileFiles {
    fn count(&self) -> usize {
        self.files.len()
    }

    fn read(&self, tile: usize) -> Result<Image<'_>, Cause> {
        let name = self.files[tile].as_ref().map_err(|_| "it is missing")?;
        image::decode(&self.folder.join(name), self.plane)
    }

    fn is_hole(&self, tile: usize) -> bool {
        self.files[tile].is_err()
    }

    fn name(&self, tile: usize) -> String {
        match &self.files[tile] {
            Ok(name) => self.folder.join(name).display().to_string(),
            Err(hole) => hole.clone(),
        }
    }
}
