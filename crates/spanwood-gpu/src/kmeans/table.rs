//! The rows of k-means, in pieces. As many as fit stay on the device, and the rest pass through it.

use std::ops::Range;

use cubecl::prelude::*;
use spanwood_core::{Error, Grid, Layout, NONE, Real, Result, Span, Survey, Task, sample_rows};

use super::kernel::SweepKernel;
use super::prepare::{self, Ranges};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, spread};

/// The most that k-means keeps for a row, beside its coordinates.
const ROW_BYTES: usize = 64;
/// The most multiply-adds in a search of one piece. A longer launch could trip a display's watchdog.
const WORK: usize = 1 << 39;

/// Where the rows come from.
pub enum Source<'a, F> {
    /// The task's points, which the device prepares.
    Points,
    /// A table that the host has prepared, and its grid if rows are to be summed.
    DeviceRows(spanwood_core::ScaledRows<'a, F>, Option<Grid>),
}

impl<'a, F: Scalar> Source<'a, F> {
    /// The device's thread belongs to no pool, so the host's part is done here, before a job.
    pub fn new(task: &Task<'a>, trusts_f64: bool) -> Result<Self> {
        if trusts_f64 {
            return Ok(Self::Points);
        }
        let table = spanwood_core::ScaledRows::new(task)?;
        let grid = (task.plan.max_iter > 0).then(|| Grid::new(&table));
        Ok(Self::DeviceRows(table, grid))
    }
}

/// Some rows on the device, each padded with zeros to whole vectors of four.
#[derive(Clone)]
pub struct Piece<F> {
    pub rows: Range<usize>,
    pub values: Buffer<F>,
}

/// A [`Piece`], in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct Rows<F: Float> {
    pub values: Array<Vector<F, Const<4>>>,
    pub quads: usize,
    /// Where they start in the table.
    pub first: usize,
    pub count: usize,
}

impl<F: Scalar> Piece<F> {
    pub fn arg<R: Runtime>(&self) -> RowsLaunch<F, R> {
        let count = self.rows.len();
        RowsLaunch::new(self.values.arg(), self.values.len() / count / 4, self.rows.start, count)
    }
}

pub struct DeviceRows<'a, R: Runtime, F> {
    pub device: &'a Device<R>,
    pub task: &'a Task<'a>,
    source: &'a Source<'a, F>,
    /// The length of a padded row.
    pub pitch: usize,
    /// The rows of every piece but the last.
    pub each: usize,
    /// The first pieces.
    pub kept: Vec<Piece<F>>,
    /// What the device multiplies the points by, and the first rows that it refused.
    pub factors: Buffer<f64>,
    faulty: Buffer<u32>,
    /// The [`Ranges`] of the points before they were multiplied. It is empty until the survey.
    surveyed: Vec<[f64; 2]>,
}

impl<'a, R: Runtime, F: Scalar> DeviceRows<'a, R, F> {
    /// The table, its layout and its sample. The limits are those of [`crate::Gpu::pieces`].
    pub fn new(
        device: &'a Device<R>,
        task: &'a Task<'a>,
        source: &'a Source<'a, F>,
        limits: [usize; 2],
        span: Span,
    ) -> Result<(Self, Layout, Vec<F>)> {
        device.require::<F>()?;
        let pitch = task.points.columns().next_multiple_of(4);
        let (each, keep) = plan_pieces::<R, F>(device, task, pitch, limits)?;
        let (factors, faulty) = (Buffer::small(&device.client, &[1.0; 2]), device.filled(2, NONE)?);
        let (kept, surveyed) = (Vec::new(), Vec::new());
        let mut table = Self { device, task, source, pitch, each, kept, factors, faulty, surveyed };
        for rows in table.ranges().take(keep) {
            span.report(0.8 * rows.end as f32 / table.rows() as f32)?;
            table.kept.push(table.load(rows)?);
        }
        let sample = table.gather(&Buffer::small(&device.client, &sample_rows(table.rows())))?;
        let layout = match source {
            Source::DeviceRows(table, _) => table.layout,
            Source::Points => table.survey(span.part(0.8, 1.0))?,
        };
        // The host studies the sample while the device scales the rest.
        table.scale(&sample);
        let sample = table.send_for(&sample, layout)?;
        table.kept.iter().for_each(|piece| table.scale(&piece.values));
        let sample = sample()?;
        if layout.check(task, &sample).is_err() {
            return Err(Error::huge_value(table.largest_row(span.part(1.0, 1.0))?));
        }
        Ok((table, layout, sample))
    }

    /// Finds the layout, and the factors of its unit.
    fn survey(&mut self, span: Span) -> Result<Layout> {
        let mut survey = Survey::default();
        self.surveyed = self.magnitudes(span)?;
        let largest = largest(&self.surveyed);
        for (row, size) in self.device.read(&self.faulty)?.into_iter().zip([f64::NAN, 0.0]) {
            if row != NONE {
                survey.note(row as usize, size);
            }
        }
        if largest > 0.0 {
            survey.note(0, largest);
        }
        let layout = Layout::new::<F>(self.task, survey)?;
        self.factors = Buffer::small(&self.device.client, &layout.unit.factors());
        Ok(layout)
    }

    /// Scales rows that the device has prepared, once it is known by how much.
    fn scale(&self, values: &Buffer<F>) {
        if !self.surveyed.is_empty() {
            prepare::scale(self.device, values, &self.factors);
        }
    }

    /// The first row with a value that has the exponent of the largest.
    fn largest_row(&self, span: Span) -> Result<usize> {
        let size = <F as Real>::from_f64(largest(&self.magnitudes(span)?));
        let row = self.device.filled(1, NONE)?;
        for piece in self.pieces(span) {
            prepare::locate(self.device, &piece?, size, &row);
        }
        Ok(self.device.read(&row)?[0] as usize)
    }

    fn magnitudes(&self, span: Span) -> Result<Vec<[f64; 2]>> {
        let ranges = Ranges::new(self.device, self.pitch)?;
        for piece in self.pieces(span) {
            ranges.widen(self.device, &piece?, &self.faulty);
        }
        ranges.read(self.device)
    }

    /// How to sum the rows, unless the centres are to stay.
    pub fn grid(&self, layout: Layout, span: Span) -> Result<Option<Grid>> {
        match self.source {
            Source::DeviceRows(_, grid) => Ok(grid.clone()),
            Source::Points if self.task.plan.max_iter == 0 => Ok(None),
            Source::Points => {
                let [first, second] = layout.unit.factors();
                let scaled = |range: &[f64; 2]| range.map(|size| size * first * second);
                let mut ranges: Vec<[f64; 2]> = self.surveyed.iter().map(scaled).collect();
                // Scaling rounds only what it leaves subnormal.
                let mut least =
                    self.surveyed.iter().zip(&ranges).map(|(old, new)| (old[0], new[0]));
                if least.any(|(old, new)| old > 0.0 && new < Real::to_f64(F::TINY)) {
                    ranges = self.magnitudes(span)?;
                }
                ranges.truncate(layout.stride);
                ranges.push(self.task.weights.range());
                Ok(Some(Grid::spanning::<F>(&ranges)))
            }
        }
    }

    pub fn trusts_f64(&self) -> bool {
        matches!(self.source, Source::Points)
    }

    pub fn rows(&self) -> usize {
        self.task.points.rows()
    }

    /// The one piece of a table that has no other, if that stays on the device.
    pub fn whole(&self) -> Option<&Piece<F>> {
        self.kept.first().filter(|piece| piece.rows.len() == self.rows())
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + use<R, F> {
        let (rows, each) = (self.rows(), self.each);
        (0..rows).step_by(each).map(move |first| first..rows.min(first + each))
    }

    fn load(&self, rows: Range<usize>) -> Result<Piece<F>> {
        let Self { device, task, pitch, faulty, .. } = self;
        let values = match self.source {
            Source::Points => prepare::rows(device, task, rows.clone(), *pitch, faulty),
            Source::DeviceRows(table, _) => {
                let values = &table.coordinates[rows.start * table.stride..rows.end * table.stride];
                self.upload(values, table.layout)
            }
        }?;
        self.scale(&values);
        Ok(Piece { rows, values })
    }

    /// Every piece in turn. Each waits for the work on the last, so that few are on their way.
    pub fn pieces(&self, span: Span) -> impl Iterator<Item = Result<Piece<F>>> {
        self.ranges().enumerate().map(move |(number, rows)| {
            let report = || span.report(rows.end as f32 / self.rows() as f32);
            if number > 0 {
                self.device.finish_while(report)?;
            }
            report()?;
            self.kept.get(number).map_or_else(|| self.load(rows), |piece| Ok(piece.clone()))
        })
    }

    /// A copy of the rows whose numbers are on the device.
    pub fn gather(&self, numbers: &Buffer<u32>) -> Result<Buffer<F>> {
        let (device, copies) = (self.device, self.device.empty(numbers.len() * self.pitch)?);
        let copy = |piece: &Piece<F>| {
            let (count, numbers) = (spread(copies.len() / 4), numbers.arg());
            copy::launch::<F, R>(&device.client, count, CUBE, piece.arg(), numbers, copies.arg());
        };
        self.kept.iter().for_each(copy);
        let kept = self.kept.len() * self.each;
        if kept < self.rows() {
            let rows = device.read(numbers)?.into_iter().map(|row| row as usize);
            for row in rows.filter(|&row| row >= kept) {
                copy(&self.load(row..row + 1)?);
            }
        }
        Ok(copies)
    }

    /// A copy of some rows, on the host.
    pub fn take(&self, rows: &[u32], layout: Layout) -> Result<Vec<F>> {
        self.read(&self.gather(&Buffer::small(&self.device.client, rows))?, layout)
    }

    /// Rows of the layout's stride, padded.
    pub fn upload(&self, rows: &[F], layout: Layout) -> Result<Buffer<F>> {
        match layout.stride == self.pitch {
            true => self.device.upload(rows),
            false => self.device.upload(&resized(rows, layout.stride, self.pitch)),
        }
    }

    /// Padded rows, at the layout's stride.
    pub fn read(&self, rows: &Buffer<F>, layout: Layout) -> Result<Vec<F>> {
        self.send_for(rows, layout)?()
    }

    /// Begins a [`Self::read`], and returns what ends it.
    pub fn send_for(
        &self,
        rows: &Buffer<F>,
        layout: Layout,
    ) -> Result<impl FnOnce() -> Result<Vec<F>> + use<'a, R, F>> {
        let (rows, from, to) = (self.device.send_for(rows, Vec::new())?, self.pitch, layout.stride);
        Ok(move || rows().map(|rows| if from == to { rows } else { resized(&rows, from, to) }))
    }
}

fn largest(ranges: &[[f64; 2]]) -> f64 {
    ranges.iter().fold(0.0, |all, &[_, most]| most.max(all))
}

fn resized<F: Scalar>(rows: &[F], from: usize, to: usize) -> Vec<F> {
    let (mut resized, both) = (bytemuck::zeroed_vec(rows.len() / from * to), from.min(to));
    for (new, old) in resized.chunks_mut(to).zip(rows.chunks(from)) {
        new[..both].copy_from_slice(&old[..both]);
    }
    resized
}

/// The rows in a piece, and the number of pieces that stay.
fn plan_pieces<R: Runtime, F>(
    device: &Device<R>,
    task: &Task,
    pitch: usize,
    [largest, most]: [usize; 2],
) -> Result<(usize, usize)> {
    let (rows, clusters, row) = (task.points.rows(), task.plan.clusters, pitch * size_of::<F>());
    // A centre is framed too. If it moves, it also has its next place, its mean and four words of
    // sums.
    let centre = if task.plan.max_iter == 0 { 2 * row } else { 4 * row + 40 * pitch };
    let state = (ROW_BYTES * rows + centre * clusters) as u64;
    let halves = 2 * SweepKernel::new(device, pitch).halves(pitch);
    // Small pieces slow a search of indexed centres. Any other sweep on such a GPU is still short.
    let swept =
        if super::indexed::repays(device, clusters, pitch) { clusters / 8 } else { clusters };
    let within = |bytes: usize| -> Result<(usize, usize)> {
        let each = (bytes.min(largest) / row).min(WORK / pitch / swept).clamp(1, rows);
        // A page of the pool can be up to an eighth empty.
        let [values, halves] = [row, halves].map(|row| (each * row / 7 * 8 + 8) as u64);
        let (count, piece) = (rows.div_ceil(each), values + halves);
        let room = device.room(values.max(8 * rows as u64))?;
        // The pool may not have taken a piece back when the next arrives.
        let passing = count.min(2) as u64;
        device.fits("the job", state + passing * piece, room)?;
        let fitting = ((room - state) / piece) as usize;
        Ok((each, most.min(if fitting >= count { count } else { fitting - 2 })))
    };
    // Smaller pieces come from smaller pages, which a nearly full GPU may still have room for.
    let usual = device.largest_buffer() / 32;
    // Each piece costs a wait in every pass, and sorts its own rows. So one is best.
    let whole = within(4 * usual).ok().filter(|&plan| plan == (rows, 1));
    whole.map_or_else(|| within(usual).or_else(|_| within(usual / 8)), Ok)
}

#[cube(launch)]
fn copy<F: Float>(rows: &Rows<F>, numbers: &Array<u32>, copies: &mut Array<Vector<F, Const<4>>>) {
    if ABSOLUTE_POS / rows.quads < numbers.len() {
        // A row before the first wraps around.
        let row = numbers[ABSOLUTE_POS / rows.quads] as usize - rows.first;
        if row < rows.count {
            copies[ABSOLUTE_POS] = rows.values[row * rows.quads + ABSOLUTE_POS % rows.quads];
        }
    }
}
