//! OME-Zarr 0.5, which is Zarr 3: a folder with an array of chunks for each level of an image.

mod ngff;

use std::fs;
use std::io;
use std::path::{self, Path, PathBuf};

use serde_json::{Value, json};
use spanwood_core::parallel::*;
use spanwood_core::{Depth, Format, Image, Sample, threads, with_samples};
use tempfile::TempDir;

pub use self::ngff::PlateLayout;
use super::MosaicFile;
use super::pyramid::{BLOCK_UNIT, Pyramid};
use crate::error::{Error, Place, Result};

/// A camera's noise does not compress, so a higher level would only take longer.
const ZSTD_LEVEL: i32 = 1;

/// A new OME-Zarr in a hidden folder beside its place. It is deleted unless it is kept.
pub struct ZarrDraft {
    hidden: TempDir,
    path: PathBuf,
    place: Place,
}

impl ZarrDraft {
    /// Fails unless `path` is free, or holds a Zarr or nothing. Returns it with links resolved.
    pub fn check(path: &Path) -> Result<PathBuf> {
        let place = Place::file(path.display());
        let is_zarr = ["zarr.json", ".zgroup"].iter().any(|name| path.join(name).is_file());
        if path.exists()
            && !is_zarr
            && !fs::read_dir(path).is_ok_and(|mut all| all.next().is_none())
        {
            return Err(
                place.error("this is not a Zarr, so it is not replaced; write to another name")
            );
        }
        let resolved = path.canonicalize().or_else(|_| path::absolute(path));
        let probed = resolved.and_then(|path| tempfile::tempfile_in(folder(&path)).map(|_| path));
        probed.map_err(|cause| unwritable(&place, cause))
    }

    /// Starts an empty one.
    pub fn new(path: &Path) -> Result<Self> {
        let (place, path) = (Place::file(path.display()), Self::check(path)?);
        let hidden = tempfile::Builder::new().prefix(".spanwood-").tempdir_in(folder(&path));
        Ok(Self { hidden: hidden.map_err(|cause| unwritable(&place, cause))?, path, place })
    }

    /// Writes the one image that it holds.
    pub fn write(&self, mosaic: &MosaicFile) -> Result<()> {
        self.image("", mosaic).map_err(|cause| unwritable(&self.place, cause))
    }

    /// Writes the image of a plate's well. If that fails, nothing of the well is left.
    pub fn write_well(&self, plate: &PlateLayout, well: usize, mosaic: &MosaicFile) -> Result<()> {
        let (row, path) = plate.paths(well);
        let written = self.image(&format!("{path}/0/"), mosaic).and_then(|()| {
            self.group(&row, None)?;
            self.group(&path, Some(ngff::well()))
        });
        written.map_err(|cause| {
            // The cause is what the user needs to hear of, whether or not this succeeds.
            let _ = fs::remove_dir_all(self.root().join(path));
            unwritable(&self.place, cause)
        })
    }

    /// Keeps it as the plate of the wells that were written, unless there are none.
    pub fn keep_as_plate(self, plate: &PlateLayout) -> Result<()> {
        let is_written = |well: usize| self.root().join(plate.paths(well).1).is_dir();
        let wells: Vec<usize> = (0..plate.wells()).filter(|&well| is_written(well)).collect();
        if wells.is_empty() {
            return Ok(());
        }
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let attributes =
            plate.attributes(name.trim_end_matches(".zarr").trim_end_matches(".ome"), &wells);
        self.group("", Some(attributes)).map_err(|cause| unwritable(&self.place, cause))?;
        self.keep()
    }

    /// Puts it in its place, and deletes the Zarr that was there.
    pub fn keep(self) -> Result<()> {
        let (old, path) = (self.hidden.path().join("old"), Self::check(&self.path)?);
        let moved = if path.exists() { fs::rename(&path, &old) } else { Ok(()) };
        let kept = moved.and_then(|()| {
            fs::rename(self.root(), &path).inspect_err(|_| drop(fs::rename(&old, &path)))
        });
        kept.map_err(|cause| unwritable(&self.place, cause))
    }

    fn root(&self) -> PathBuf {
        self.hidden.path().join("new")
    }

    /// Makes the folder of a group or an array, with these fields in its metadata.
    fn node(&self, path: &str, mut metadata: Value) -> io::Result<()> {
        let folder = self.root().join(path);
        metadata["zarr_format"] = 3.into();
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("zarr.json"), serde_json::to_vec_pretty(&metadata)?)
    }

    fn group(&self, path: &str, ome: Option<Value>) -> io::Result<()> {
        let attributes = ome.map_or(json!({}), |ome| json!({ "ome": ome }));
        self.node(path, json!({ "node_type": "group", "attributes": attributes }))
    }

    /// `path` is empty, or ends in a slash.
    fn image(&self, path: &str, mosaic: &MosaicFile) -> io::Result<()> {
        let pyramid = Pyramid::new(mosaic.format, mosaic.threads)?;
        let samples = mosaic.format.channels;
        let mut ranges =
            vec![[f32::INFINITY, f32::NEG_INFINITY]; samples * mosaic.dimensions.channels.len()];
        for (level, &format) in pyramid.levels.iter().enumerate() {
            self.node(&format!("{path}{level}"), array_metadata(mosaic, format))?;
        }
        for index @ [time, channel, depth] in mosaic.dimensions.indices() {
            let mut store = |level: usize, at, block: &Image| {
                if level + 1 == pyramid.levels.len() {
                    let ranges = &mut ranges[channel * samples..][..samples];
                    with_samples!(block.samples(), values => widen(ranges, values));
                }
                let array = &self.root().join(format!("{path}{level}"));
                let plane = [time, channel * samples, depth];
                let side = chunk_size(pyramid.levels[level]);
                let stored = threads::run(mosaic.threads, || {
                    Ok(
                        with_samples!(block.samples(), values => store_block(array, plane, at, side, values, block.format())),
                    )
                });
                stored.map_err(io::Error::other)?
            };
            (mosaic.planes)(index, &mut |render| pyramid.write(render, &mut store))?;
        }
        let attributes = ngff::image(mosaic, pyramid.levels.len(), &ranges);
        self.group(path, Some(attributes))
    }
}

/// The array of one level, with the axes t, c, z, y and x. The samples of a pixel are channels.
fn array_metadata(mosaic: &MosaicFile, level: Format) -> Value {
    let ([width, height], [across, down]) = (level.size, chunk_size(level));
    let channels = level.channels * mosaic.dimensions.channels.len();
    let data_type = match level.depth {
        Depth::U8 => "uint8",
        Depth::U16 => "uint16",
        Depth::F32 => "float32",
    };
    let endian = if cfg!(target_endian = "little") { "little" } else { "big" };
    json!({
        "node_type": "array",
        "shape": [mosaic.dimensions.times, channels, mosaic.dimensions.depths, height, width],
        "dimension_names": ngff::AXES,
        "data_type": data_type,
        "fill_value": 0,
        "chunk_grid": { "name": "regular", "configuration": { "chunk_shape": [1, 1, 1, down, across] } },
        "chunk_key_encoding": { "name": "default", "configuration": { "separator": "/" } },
        "codecs": [
            { "name": "bytes", "configuration": { "endian": endian } },
            { "name": "zstd", "configuration": { "level": ZSTD_LEVEL, "checksum": false } },
        ],
    })
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn unwritable(place: &Place, cause: io::Error) -> Error {
    cause.downcast().map_or_else(|cause| place.error(format!("cannot write: {cause}")), Error::Job)
}

fn chunk_size(level: Format) -> [usize; 2] {
    level.size.map(|side| side.min(BLOCK_UNIT))
}

/// Stores the chunks of the block whose corner is `at`, for each sample of its pixels.
fn store_block<T: Sample>(
    array: &Path,
    [time, channel, depth]: [usize; 3],
    at: [usize; 2],
    side: [usize; 2],
    values: &[T],
    Format { size, channels: samples, .. }: Format,
) -> io::Result<()> {
    let [across, down] = [0, 1].map(|k| size[k].div_ceil(side[k]));
    (0..across * down * samples).into_par_iter().try_for_each(|index| {
        let (x, y, sample) = (index % across, index / across % down, index / (across * down));
        let mut chunk = vec![T::zeroed(); side[0] * side[1]];
        let rows = values.chunks_exact(size[0] * samples).skip(y * side[1]);
        for (out, row) in chunk.chunks_exact_mut(side[0]).zip(rows) {
            let row = row[x * side[0] * samples + sample..].iter().step_by(samples);
            out.iter_mut().zip(row).for_each(|(out, &value)| *out = value);
        }
        let bytes = bytemuck::cast_slice::<T, u8>(&chunk);
        // A chunk that is absent holds the fill value.
        if bytes.iter().all(|&byte| byte == 0) {
            return Ok(());
        }
        let [column, row] = [at[0] / side[0] + x, at[1] / side[1] + y];
        let folder = array.join(format!("c/{time}/{}/{depth}/{row}", channel + sample));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(column.to_string()), zstd::bulk::compress(bytes, ZSTD_LEVEL)?)
    })
}

/// Widens the least and the greatest value of each sample of a pixel to hold these finite ones.
fn widen<T: Sample>(ranges: &mut [[f32; 2]], values: &[T]) {
    for pixel in values.chunks_exact(ranges.len()) {
        for ([least, greatest], value) in
            ranges.iter_mut().zip(pixel.iter().map(|&value| value.into()))
        {
            if f32::is_finite(value) {
                (*least, *greatest) = (least.min(value), greatest.max(value));
            }
        }
    }
}
