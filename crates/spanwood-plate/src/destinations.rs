//! The names of a plate's outputs, in which `{well}` and `{channel}` stand for each one.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use spanwood_io::{Originals, Output, Outputs, ZarrDraft};

use crate::{Plate, Result};

pub const WELL: &str = "{well}";
pub const CHANNEL: &str = "{channel}";

/// The outputs of one run. None may be another, an input, or any image that the microscope saved.
pub struct Destinations {
    outputs: Outputs,
    originals: Originals,
    zarrs: HashSet<PathBuf>,
    /// What `{well}` stands for.
    wells: Vec<String>,
}

impl Destinations {
    /// `tiles` were found in `folder`, and `others` are read too. Where the files name no well,
    /// the folder's name stands for it.
    pub fn new(plate: &Plate, folder: &Path, tiles: Vec<PathBuf>, others: Vec<PathBuf>) -> Self {
        let own = folder.canonicalize().ok();
        let own = own
            .as_deref()
            .and_then(Path::file_name)
            .map_or("mosaic".into(), |name| name.to_string_lossy());
        let wells =
            plate.wells.iter().map(|well| if well.name.is_empty() { &own } else { well.name });
        Self {
            wells: wells.map(str::to_owned).collect(),
            originals: Originals::new(folder, &tiles),
            outputs: Outputs::among(tiles.into_iter().chain(others)),
            zarrs: HashSet::new(),
        }
    }

    /// Whether a name has `{well}` in it.
    pub fn names_wells(path: &Path) -> bool {
        has(path, WELL)
    }

    /// Claims a well's file, and makes the folder that it goes in.
    pub fn claim(&mut self, path: &Path, well: usize) -> Result<Output> {
        if self.wells.len() > 1 && !has(path, WELL) {
            let name = path.display();
            return Err(format!(
                "{name}: each well needs a file of its own; put {WELL} in the name"
            )
            .into());
        }
        let path = self.prepare(path, well)?;
        let output = self.outputs.claim(&path)?;
        self.originals.check(&path)?;
        Ok(output)
    }

    /// Claims the folder of an OME-Zarr, and returns its name.
    pub(crate) fn claim_zarr(&mut self, path: &Path, well: usize) -> Result<PathBuf> {
        let path = self.prepare(path, well)?;
        self.originals.check(&path)?;
        match self.zarrs.insert(ZarrDraft::check(&path)?) {
            true => Ok(path),
            false => Err(format!(
                "{}: two outputs would go here; give each its own name",
                path.display()
            )
            .into()),
        }
    }

    fn prepare(&self, path: &Path, well: usize) -> Result<PathBuf> {
        let path = filled(path, WELL, &self.wells[well]);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        made.map_err(|cause| format!("{}: cannot write: {cause}", path.display()))?;
        Ok(path)
    }
}

pub fn has(path: &Path, field: &str) -> bool {
    path.to_string_lossy().contains(field)
}

/// A value from a file's metadata may not lead into another folder.
pub fn filled(path: &Path, field: &str, value: &str) -> PathBuf {
    let value = if value == ".." { "__".to_owned() } else { value.replace(['/', '\\', ':'], "_") };
    if has(path, field) {
        path.to_string_lossy().replace(field, &value).into()
    } else {
        path.to_owned()
    }
}
