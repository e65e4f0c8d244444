//! The files that are made of each well.

use std::path::{Path, PathBuf};

use spanwood::Stage;
use spanwood::stitch::{SeamStatus, Stitching, TileStatus};
use spanwood_io::{
    Catalogue, ImageFormat, Output, PositionFormat, STANDARD_STREAM, SeamKind, SeamMark,
    SeamReport, TileFiles, TileKind,
};
use spanwood_plate::{Assembler, Destinations, Mosaics, Plane, Plate, Result};

use super::summary::{Counts, stage};
use super::{Args, Placed};
use crate::terminal::Bar;

/// The outputs of every well, claimed before the work starts.
pub struct Products {
    mosaics: Option<Mosaics>,
    positions: Option<(Vec<Output>, PositionFormat)>,
    reports: Option<(Vec<Output>, ImageFormat)>,
}

impl Products {
    pub fn claim(
        args: &Args,
        catalogue: &Catalogue,
        plate: &Plate,
        is_plate: bool,
    ) -> Result<Self> {
        let planes = catalogue.wells.iter().flat_map(|well| well.planes.iter().flatten());
        let tiles = planes.flat_map(TileFiles::paths).collect();
        let others = args.layout.iter().chain(args.flat_field.iter().flatten()).cloned().collect();
        let mut destinations = Destinations::new(plate, args.tile_folder(), tiles, others);
        let claim = |path: &PathBuf| Mosaics::claim(path, plate, args.project, &mut destinations);
        let mosaics = args.output.as_ref().map(claim).transpose()?;

        let mut claim = |path: &Path| -> Result<Vec<Output>> {
            if is_plate && path == STANDARD_STREAM {
                return Err("-: each well needs a file of its own; put {well} in the name".into());
            }
            (0..plate.wells.len()).map(|well| destinations.claim(path, well)).collect()
        };
        let printed = (!is_plate && args.output.is_none()).then_some(Path::new(STANDARD_STREAM));
        let positions = match args.positions.as_deref().or(printed) {
            Some(path) => Some((claim(path)?, PositionFormat::of(path)?)),
            None => None,
        };
        let reports = match &args.report {
            Some(path) => Some((claim(path)?, ImageFormat::of(path)?)),
            None => None,
        };
        Ok(Self { mosaics, positions, reports })
    }

    /// Writes a well's files, and returns the size of its mosaic if it has one.
    pub fn make(
        &self,
        assembler: &Assembler,
        well: usize,
        planes: &[TileFiles],
        measured: Plane,
        placed: &Placed,
    ) -> Result<Option<[usize; 2]>> {
        let (plate, positions) = (assembler.plate, placed.positions());
        let name = plate.wells[well].name;
        let label = format!("{} {name}", Stage::Mosaic);
        let write = |mosaics| {
            Bar::during(&label, |bar| {
                Mosaics::write(mosaics, assembler, well, positions, &|done| bar.show(&label, done))
            })
        };
        let written = self.mosaics.as_ref().map(write).transpose()?;
        if let Some((outputs, format)) = &self.positions {
            // Each tile is named by its first file in the channel and at the time that were
            // measured.
            let first = plate.dimensions.plane([measured.time, measured.channel, 0]);
            let depths = &planes[first..][..plate.dimensions.depths];
            let file =
                |tile: usize| depths.iter().find_map(|plane| plane.files[tile].as_ref().ok());
            let named =
                positions.iter().enumerate().filter_map(|(tile, &at)| Some((file(tile)?, at)));
            outputs[well].write(|out| format.write(out, &named.collect::<Vec<_>>()))?;
        }
        if let (Some((outputs, format)), Placed::Measured(stitching)) = (&self.reports, placed) {
            Bar::during("drawing", |_| report(&outputs[well], *format, name, stitching))?;
        }
        let Some(written) = written else { return Ok(None) };
        let size = written.size;
        written.keep().map(|()| Some(size))
    }

    /// Completes what the wells share.
    pub fn finish(self) -> Result<()> {
        self.mosaics.map_or(Ok(()), Mosaics::finish)
    }
}

fn report(
    output: &Output,
    format: ImageFormat,
    well: &str,
    stitching: &Stitching,
) -> spanwood_io::Result<()> {
    let kind = |status: &TileStatus| match status {
        TileStatus::Measured => TileKind::Measured,
        TileStatus::Missing => TileKind::Missing,
        _ => TileKind::Modelled,
    };
    let tiles: Vec<_> =
        stitching.positions.iter().copied().zip(stitching.status.iter().map(kind)).collect();
    let marks = stitching.seams.iter().map(|seam| SeamMark {
        tiles: [seam.source, seam.target],
        quality: seam.quality,
        residual: seam.residual,
        kind: match seam.status {
            SeamStatus::Tree => SeamKind::Tree,
            SeamStatus::Loop => SeamKind::Loop,
            SeamStatus::Dropped => SeamKind::Dropped,
            _ => SeamKind::Unmeasured,
        },
    });
    let placed = Counts::of(stitching).placed();
    let report = SeamReport {
        title: &if well.is_empty() { placed } else { format!("{well}: {placed}") },
        caption: &stage(stitching),
        tile_size: stitching.tile_size,
        tiles: &tiles,
        seams: &marks.collect::<Vec<_>>(),
    };
    output.write(|out| report.write(out, format))
}
