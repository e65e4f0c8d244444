//! What a stitching found: a summary for standard error, and a table of a plate's wells.

use std::fmt::Display;
use std::time::{Duration, Instant};

use spanwood::stitch::{Layout, Seam, SeamStatus, StageAxes, Stitching, TileStatus};
use spanwood_io::{Cells, Output, Sheet};
use spanwood_plate::{Depths, Plane, Plate, Result};

use super::Placed;
use crate::report::Report;
use crate::terminal;

/// How many tiles were placed in each way.
#[derive(Default, Clone, Copy)]
pub struct Counts {
    measured: usize,
    modelled: usize,
    missing: usize,
}

impl Counts {
    pub fn of(stitching: &Stitching) -> Self {
        Self::among(stitching.status.iter())
    }

    fn among<'a>(statuses: impl Iterator<Item = &'a TileStatus> + Clone) -> Self {
        let count = |wanted| statuses.clone().filter(|&&status| status == wanted).count();
        let [measured, modelled, missing] =
            [TileStatus::Measured, TileStatus::Modelled, TileStatus::Missing].map(count);
        Self { measured, modelled, missing }
    }

    pub fn placed(self) -> String {
        let missing =
            if self.missing > 0 { format!(", {} missing", self.missing) } else { String::new() };
        format!("{} by measurement, {} by the model{missing}", self.measured, self.modelled)
    }
}

/// The stage model in a few words.
pub fn stage(stitching: &Stitching) -> String {
    let known = stitching.overlap.iter().zip(["x", "y"]).filter(|(overlap, _)| overlap.is_finite());
    let overlaps: Vec<_> =
        known.map(|(overlap, axis)| format!("{overlap:.1}% in {axis}")).collect();
    if overlaps.is_empty() {
        return "no tiles overlap".to_owned();
    }
    format!("overlap {}; repeatability {:.1} px", overlaps.join(" and "), stitching.repeatability)
}

pub struct Summary<'a> {
    plate: &'a Plate<'a>,
    measured: Plane,
    /// Each well's name, and its tiles' places and number, or why it failed.
    wells: Vec<(&'a str, Result<(Placed, usize)>)>,
    placing: Duration,
    placed_at: Instant,
    /// The size of the last mosaic.
    pub mosaic: Option<[usize; 2]>,
}

impl<'a> Summary<'a> {
    pub fn new(plate: &'a Plate<'a>, measured: Plane, placing: Duration) -> Self {
        Self {
            plate,
            measured,
            wells: Vec::new(),
            placing,
            placed_at: Instant::now(),
            mosaic: None,
        }
    }

    pub fn add(&mut self, well: &'a str, outcome: Result<(Placed, usize)>) {
        self.wells.push((well, outcome));
    }

    /// Prints it all, and fails if a well did.
    pub fn finish(&self, layout: &Layout, is_plate: bool) -> Result<()> {
        self.say(layout, is_plate);
        if is_plate {
            let header = ["well", "status", "tiles", "measured", "modelled", "missing", "message"];
            let rows: Vec<_> =
                self.wells.iter().map(|(name, outcome)| row(name, outcome)).collect();
            let mut sheet = Sheet::default();
            for (at, name) in header.into_iter().enumerate() {
                sheet.push(name, Cells::Verbatim(rows.iter().map(|row| &row[at]).collect()));
            }
            sheet.write(&Output::stdout())?;
        }
        match self.wells.iter().filter(|well| well.1.is_err()).count() {
            0 => Ok(()),
            failed => Err(format!("{failed} of {} wells failed", self.wells.len()).into()),
        }
    }

    fn say(&self, layout: &Layout, is_plate: bool) {
        let mut report = Report::default();
        let mut line = |name: &str, text: &dyn Display| report.line(name, text);
        let done = || self.wells.iter().filter_map(|well| well.1.as_ref().ok());
        let tiles: usize = done().map(|well| well.1).sum();
        let wells = if is_plate {
            format!(" in {} of {} wells", done().count(), self.wells.len())
        } else {
            String::new()
        };
        match layout {
            Layout::Grid(grid) => line("tiles", &format!("{tiles}{wells}, on the grid {grid}")),
            Layout::Wells(_) => {
                line("tiles", &format!("{tiles}{wells}, from the stage's positions"))
            }
            _ => line("tiles", &format!("{tiles}{wells}, from the layout")),
        }
        let measured: Vec<&Stitching> = done()
            .filter_map(|well| {
                if let Placed::Measured(stitching) = &well.0 { Some(stitching) } else { None }
            })
            .collect();
        let (dimensions, Plane { time, channel, depths }) = (self.plate.dimensions, self.measured);
        let depth = match depths {
            Depths::One(depth) => format!("depth {}", depth + 1),
            Depths::Projected(projection) => format!("their {projection} projection"),
        };
        for (name, count, all, chosen) in [
            (
                "channels",
                dimensions.channels.len(),
                self.plate.channel_names(),
                dimensions.channels[channel].name.clone(),
            ),
            ("depths", dimensions.depths, dimensions.depths.to_string(), depth),
            ("times", dimensions.times, dimensions.times.to_string(), format!("time {}", time + 1)),
        ] {
            if count > 1 {
                line(
                    name,
                    &if measured.is_empty() { all } else { format!("{all}; measured on {chosen}") },
                );
            }
        }
        if let Some(first) = measured.first() {
            line("placed", &Counts::among(measured.iter().flat_map(|well| &well.status)).placed());
            line("seams", &seams(measured.iter().flat_map(|well| &well.seams)));
            line("stage", &stage(first));
            if first.axes != StageAxes::default() {
                line("axes", &format!("the stage's {}", first.axes));
            }
            line("device", &first.device);
        }
        let mut time = format!("{:.3} s to place", self.placing.as_secs_f64());
        if let Some([width, height]) = self.mosaic {
            let each = if is_plate { "about " } else { "" };
            let pixel = dimensions.pixel_size.map(|[side, _]| format!(" of {side:.4} µm"));
            line(
                "mosaic",
                &format!("{each}{width} x {height} pixels{}", pixel.unwrap_or_default()),
            );
            time += &format!(", {:.3} s to write", self.placed_at.elapsed().as_secs_f64());
        }
        line("time", &time);
        terminal::say(report);
    }
}

fn seams<'a>(seams: impl Iterator<Item = &'a Seam> + Clone) -> String {
    let count = |wanted| seams.clone().filter(|seam| seam.status == wanted).count();
    let kept =
        seams.clone().filter(|seam| matches!(seam.status, SeamStatus::Tree | SeamStatus::Loop));
    let mut text = format!(
        "{} used, {} contradicted, {} with no match",
        kept.clone().count(),
        count(SeamStatus::Dropped),
        count(SeamStatus::Unmeasured)
    );
    if count(SeamStatus::Loop) > 0 {
        text += &format!(
            "; largest residual {:.2} px",
            kept.map(|seam| seam.residual).fold(0.0, f64::max)
        );
    }
    text
}

fn row(well: &str, outcome: &Result<(Placed, usize)>) -> Vec<String> {
    let (status, counts, message) = match outcome {
        Ok((Placed::Measured(stitching), tiles)) => {
            let Counts { measured, modelled, missing } = Counts::of(stitching);
            let warnings: Vec<_> = stitching.warnings.iter().map(ToString::to_string).collect();
            let status = if warnings.is_empty() { "ok" } else { "warning" };
            (status, Some([*tiles, measured, modelled, missing]), warnings.join(". "))
        }
        Ok((Placed::AsGiven(positions), tiles)) => {
            ("ok", Some([*tiles, 0, 0, positions.len() - tiles]), String::new())
        }
        Err(error) => ("failed", None, error.to_string()),
    };
    let counts = counts.map(|counts| counts.map(|count| count.to_string())).unwrap_or_default();
    [well.to_owned(), status.to_owned()].into_iter().chain(counts).chain([message]).collect()
}
