//! The files that are made of each well.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use spanwood::stitch::{Mosaic, SeamStatus, Stitching, TileStatus};
use spanwood::{Error, Stage};
use spanwood_io::{
    Draft, ImageFormat, MosaicFile, MosaicFormat, Output, Outputs, PositionFormat, Render,
    STANDARD_STREAM, SeamKind, SeamMark, SeamReport, TileFiles, TileKind,
};

use super::channels::Channels;
use super::summary::{Counts, stage};
use super::{Args, Placed};
use crate::Result;
use crate::terminal::Bar;

/// The outputs of one well, claimed before the work starts.
pub struct Products {
    /// Each with the channels that it holds.
    mosaics: Vec<(Output, MosaicFormat, Range<usize>)>,
    positions: Option<(Output, PositionFormat)>,
    report: Option<(Output, ImageFormat)>,
}

impl Products {
    pub fn claim(
        args: &Args,
        wells: &[String],
        is_plate: bool,
        channels: &Channels,
        outputs: &mut Outputs,
    ) -> Result<Vec<Self>> {
        for path in [&args.output, &args.positions, &args.report].into_iter().flatten() {
            let name = path.display();
            if wells.len() > 1 && !has(path, "{well}") || is_plate && path == STANDARD_STREAM {
                return Err(format!(
                    "{name}: each well needs a file of its own; put {{well}} in the name"
                )
                .into());
            }
            if !is_plate && has(path, "{well}") {
                return Err(
                    format!("{name}: there are no wells, since --pattern has no {{well}}").into()
                );
            }
        }
        let count = channels.all.len();
        let printed = (!is_plate && args.output.is_none()).then(|| PathBuf::from(STANDARD_STREAM));
        let mut all = Vec::new();
        for well in wells {
            let mut claim = |path: &Path| outputs.claim(&filled(path, "{well}", well));
            let mut mosaics = Vec::new();
            if let Some(path) = &args.output {
                let format = MosaicFormat::of(path)?;
                if has(path, "{channel}") {
                    for (index, channel) in channels.all.iter().enumerate() {
                        mosaics.push((
                            claim(&filled(path, "{channel}", &channel.name))?,
                            format,
                            index..index + 1,
                        ));
                    }
                } else if format == MosaicFormat::Png && count > 1 {
                    let remedy = "put {channel} in the name, or write an .ome.tif";
                    return Err(format!(
                        "{}: a PNG holds one of the {count} channels; {remedy}",
                        path.display()
                    )
                    .into());
                } else {
                    mosaics.push((claim(path)?, format, 0..count));
                }
            }
            let positions = match args.positions.as_ref().or(printed.as_ref()) {
                Some(path) => Some((claim(path)?, PositionFormat::of(path)?)),
                None => None,
            };
            let report = match &args.report {
                Some(path) => Some((claim(path)?, ImageFormat::of(path)?)),
                None => None,
            };
            all.push(Self { mosaics, positions, report });
        }
        Ok(all)
    }
}

fn has(path: &Path, field: &str) -> bool {
    path.to_string_lossy().contains(field)
}

/// A value from a file's metadata may not lead into another folder.
fn filled(path: &Path, field: &str, value: &str) -> PathBuf {
    let value = if value == ".." { "__".to_owned() } else { value.replace(['/', '\\', ':'], "_") };
    if has(path, field) {
        path.to_string_lossy().replace(field, &value).into()
    } else {
        path.to_owned()
    }
}

/// What makes the products of every well.
pub struct Workshop<'a> {
    args: &'a Args,
    channels: &'a Channels,
}

impl<'a> Workshop<'a> {
    pub fn new(args: &'a Args, channels: &'a Channels) -> Self {
        Self { args, channels }
    }

    /// Writes a well's files, and returns the size of its mosaic if it has one.
    pub fn make(
        &self,
        products: &Products,
        well: &str,
        files: &[TileFiles],
        guide: &TileFiles,
        placed: &Placed,
    ) -> Result<Option<[usize; 2]>> {
        let (mut drafts, mut size) = (Vec::new(), None);
        for (output, format, channels) in &products.mosaics {
            let (draft, drafted) =
                self.mosaic(output, *format, channels.clone(), well, files, placed.positions())?;
            drafts.push(draft);
            size = Some(drafted);
        }
        if let Some((output, format)) = &products.positions {
            let named =
                guide.names().zip(placed.positions()).filter_map(|(name, &at)| Some((name?, at)));
            output.write(|out| format.write(out, &named.collect::<Vec<_>>()))?;
        }
        if let (Some((output, format)), Placed::Measured(stitching)) = (&products.report, placed) {
            Bar::during("drawing", |_| report(output, *format, well, stitching))?;
        }
        drafts.into_iter().try_for_each(Draft::keep)?;
        Ok(size)
    }

    fn mosaic<'o>(
        &self,
        output: &'o Output,
        format: MosaicFormat,
        channels: Range<usize>,
        well: &str,
        files: &[TileFiles],
        positions: &[[f64; 2]],
    ) -> Result<(Draft<'o>, [usize; 2])> {
        let channels = &self.channels.all[channels];
        let tiles: Vec<_> = channels.iter().map(|channel| channel.tiles(files)).collect();
        let open = |channel: usize| {
            let mosaic = Mosaic::new(&tiles[channel], positions)?.blend(self.args.blend);
            Ok::<_, Error>(self.args.engine.threads.into_iter().fold(mosaic, Mosaic::threads))
        };
        let whole = open(0)?.format();
        for (index, channel) in channels.iter().enumerate().skip(1) {
            let other = open(index)?.format();
            if other != whole {
                return Err(format!(
                    "channel {} makes a mosaic of {other}, but channel {} one of {whole}; put \
                     {{channel}} in the output's name to write them apart",
                    channel.name, channels[0].name
                )
                .into());
            }
        }
        let names: Vec<_> = channels.iter().map(|channel| channel.name.as_str()).collect();
        let (done, total) =
            (AtomicUsize::new(0), whole.size[0] as f32 * whole.size[1] as f32 * names.len() as f32);
        let draft = Bar::during(&format!("{} {well}", Stage::Mosaic), |bar| {
            let file = MosaicFile {
                name: well,
                format: whole,
                pixel_size: self.channels.pixel_size,
                channels: &names,
                threads: self.args.engine.threads,
            };
            let render = |channel| {
                let (mosaic, done) = (open(channel)?, &done);
                Ok(Box::new(move |at, size: [usize; 2]| {
                    let before = done.fetch_add(size[0] * size[1], Relaxed);
                    bar.show(format_args!("{} {well}", Stage::Mosaic), before as f32 / total);
                    mosaic.render(at, size)
                }) as Render)
            };
            output.draft(|out| file.write(out, format, &render))
        })?;
        Ok((draft, whole.size))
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
