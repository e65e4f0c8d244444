//! The files that a plate's mosaics go to: claimed before the work starts, and kept only if whole.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use spanwood::stitch::Projection;
use spanwood_io::{Draft, MosaicFile, MosaicFormat, Output, PlateLayout, ZarrDraft};

use crate::destinations::{CHANNEL, WELL, filled, has};
use crate::{Assembler, Destinations, Plate, Result};

/// The mosaics of every well.
pub struct Mosaics {
    /// Each with the channels that it holds.
    targets: Vec<(Target, Range<usize>)>,
    projection: Option<Projection>,
}

enum Target {
    /// A TIFF or a PNG for each well.
    Files(Vec<Output>, MosaicFormat),
    Zarrs(Vec<PathBuf>),
    /// One OME-Zarr for all the wells, begun when the first is written.
    Plate(PathBuf, PlateLayout, OnceCell<ZarrDraft>),
}

/// The mosaics of one well, which are deleted unless they are kept.
#[derive(Default)]
pub struct Written<'a> {
    files: Vec<Draft<'a>>,
    zarrs: Vec<ZarrDraft>,
    /// Their width and height.
    pub size: [usize; 2],
}

impl Written<'_> {
    /// Puts them in their places.
    pub fn keep(self) -> Result<()> {
        self.files.into_iter().try_for_each(Draft::keep)?;
        Ok(self.zarrs.into_iter().try_for_each(ZarrDraft::keep)?)
    }
}

impl Mosaics {
    /// Claims every file that `path` stands for. They will hold every depth, or their projection.
    pub fn claim(
        path: &Path,
        plate: &Plate,
        projection: Option<Projection>,
        destinations: &mut Destinations,
    ) -> Result<Self> {
        let (format, dimensions) = (MosaicFormat::of(path)?, plate.dimensions);
        let channels = dimensions.channels.iter().enumerate();
        let paths: Vec<_> = match has(path, CHANNEL) {
            true => channels
                .map(|(at, channel)| (filled(path, CHANNEL, &channel.name), at..at + 1))
                .collect(),
            false => vec![(path.to_owned(), 0..channels.len())],
        };
        if format == MosaicFormat::Png {
            let depths = if projection.is_some() { 1 } else { dimensions.depths };
            let excess = [
                (paths[0].1.len(), "channels; put {channel} in the name, or write"),
                (depths, "depths; project them, or write"),
                (dimensions.times, "times; write"),
            ];
            if let Some((count, remedy)) = excess.into_iter().find(|(count, _)| *count > 1) {
                return Err(format!(
                    "{}: a PNG holds one of the {count} {remedy} an .ome.tif",
                    path.display()
                )
                .into());
            }
        }
        let target = |(path, channels): (PathBuf, _)| {
            Ok((Target::claim(&path, format, plate, destinations)?, channels))
        };
        Ok(Self { targets: paths.into_iter().map(target).collect::<Result<_>>()?, projection })
    }

    /// Writes the mosaics of a well. `progress` hears the share of each that is done.
    pub fn write(
        &self,
        assembler: &Assembler,
        well: usize,
        positions: &[[f64; 2]],
        progress: &dyn Fn(f32),
    ) -> Result<Written<'_>> {
        let mut written = Written::default();
        for (target, channels) in &self.targets {
            let write = |file: &MosaicFile| target.write(well, file, &mut written);
            let ((), size) = assembler.with_file(
                (well, positions),
                channels.clone(),
                self.projection,
                progress,
                write,
            )?;
            written.size = size;
        }
        Ok(written)
    }

    /// Puts in its place each OME-Zarr that the wells share, with those that were written.
    pub fn finish(self) -> Result<()> {
        for (target, _) in self.targets {
            if let Target::Plate(_, layout, draft) = target
                && let Some(draft) = draft.into_inner()
            {
                draft.keep_as_plate(&layout)?;
            }
        }
        Ok(())
    }
}

impl Target {
    fn claim(
        path: &Path,
        format: MosaicFormat,
        plate: &Plate,
        destinations: &mut Destinations,
    ) -> Result<Self> {
        let wells = 0..plate.wells.len();
        if format != MosaicFormat::OmeZarr {
            let outputs = wells.map(|well| destinations.claim(path, well));
            return Ok(Self::Files(outputs.collect::<Result<_>>()?, format));
        }
        let names: Vec<&str> = plate.wells.iter().map(|well| well.name).collect();
        match PlateLayout::new(&names) {
            Ok(layout) if !has(path, WELL) => {
                Ok(Self::Plate(destinations.claim_zarr(path, 0)?, layout, OnceCell::new()))
            }
            Err(reason) if names.len() > 1 && !has(path, WELL) => Err(format!(
                "{}: {reason}, so this cannot be a plate; put {WELL} in the name",
                path.display()
            )
            .into()),
            _ => Ok(Self::Zarrs(
                wells.map(|well| destinations.claim_zarr(path, well)).collect::<Result<_>>()?,
            )),
        }
    }

    fn write<'a>(
        &'a self,
        well: usize,
        file: &MosaicFile,
        written: &mut Written<'a>,
    ) -> spanwood_io::Result<()> {
        match self {
            Self::Files(outputs, format) => {
                written.files.push(outputs[well].draft(|out| match format {
                    MosaicFormat::Png => file.write_png(out),
                    _ => file.write_tiff(out),
                })?)
            }
            Self::Zarrs(paths) => {
                let draft = ZarrDraft::new(&paths[well])?;
                draft.write(file)?;
                written.zarrs.push(draft);
            }
            Self::Plate(path, layout, draft) => {
                let draft = match draft.get() {
                    Some(draft) => draft,
                    None => ZarrDraft::new(path).map(|new| draft.get_or_init(|| new))?,
                };
                draft.write_well(layout, well, file)?;
            }
        }
        Ok(())
    }
}
