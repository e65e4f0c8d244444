//! Framing rows and centres, and sweeping the centres for some rows.

use cubecl::prelude::*;
use half::f16;
use spanwood_core::{Layout, NONE, Real, Result};

use super::filter::{
    Frame, FrameLaunch, ListLaunch, PassLaunch, QueueLaunch, STEP, WORD, framed, scale,
};
use super::groups::{GROUPS, RowBlocks};
use super::indexed::IndexedCentres;
use super::kernel::{SweepKernel, slot};
use super::table::{DeviceRows, Piece, Rows};
use super::{narrow, origins, plain, wide};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, UNITS, check_loops, cubes, spread};
use crate::pipe;
use crate::points::frame::{PADDING, allowance, half_norm, rounding};

/// The units that share a row as they frame it.
const TEAM: usize = 8;
/// On tensor cores, ranking a score is reckoned to take as long as this many columns of its product.
const SCORE_COLUMNS: usize = 48;
/// The columns multiplied for a row at which row blocks break even on tensor cores, as measured on
/// an H200 with clustered rows of 5 to 768 columns.
const ROW_BLOCK_WORK: usize = 48_000;

/// What is known of each row's nearest centre. [`super::filter::Pass`] describes the buffers.
pub struct Assigner<'a, R: Runtime, F> {
    device: &'a Device<R>,
    kernel: SweepKernel,
    pitch: usize,
    width: usize,
    /// Each frame's origin and then its scale, and all the origins as rows.
    frames: Vec<Buffer<F>>,
    origins: Piece<F>,
    underflow: f32,
    terms: Buffer<f32>,
    /// The pieces that stay on the device.
    kept: Vec<FramedPiece<F>>,
    /// The largest relative rounding error of any centre so far. It is never reset.
    centre_error: Buffer<f32>,
    pub labels: Buffer<u32>,
    pub row_margins: Buffer<f32>,
    pub radii: Buffer<f32>,
    /// The count of a list that is as long as any batch.
    pub max_count: Buffer<u32>,
    /// An argument for a kernel that will not touch it.
    pub unused: Buffer<u32>,
}

/// A piece that is ready to be swept.
#[derive(Clone)]
pub struct FramedPiece<F> {
    pub piece: Piece<F>,
    /// Its rows, framed, for tensor cores. Otherwise they are framed as they are read.
    halves: Option<Buffer<f16>>,
    /// The frames that its rows are in, with the rows of each.
    pub members: Vec<(usize, Buffer<u32>)>,
}

/// Centres, and the squares of their moves since the last pass. A negative one means no move.
pub struct Centres<R: Runtime, F> {
    pub values: Buffer<F>,
    /// If they are many, this searches them.
    pub indexed: Option<IndexedCentres<R, F>>,
    pub framed: Framed,
    pub moves: Buffer<F>,
}

/// Centres, framed and [padded](SweepKernel::padded).
#[derive(Clone)]
pub struct Framed {
    /// The number of their frame.
    frame: usize,
    values: Buffer<u32>,
    /// What each one's score starts from.
    starts: Buffer<f32>,
    /// The centres, in the order in which they are here.
    pub order: Buffer<u32>,
    pub words: usize,
    pub kernel: SweepKernel,
}

impl Framed {
    /// The words in a group.
    fn per_group(&self) -> usize {
        self.words.div_ceil(GROUPS)
    }

    pub fn group_size(&self) -> usize {
        self.per_group() * WORD
    }

    pub fn groups(&self) -> usize {
        self.order.len().div_ceil(self.group_size())
    }
}

/// Rows of a piece. Only the device knows how many.
pub struct Listed {
    pub rows: Buffer<u32>,
    pub count: Buffer<u32>,
}

impl Listed {
    pub fn arg<R: Runtime>(&self) -> ListLaunch<R> {
        ListLaunch::new(self.rows.arg(), self.count.arg())
    }
}

/// Up to `most` of the listed rows.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub listed: &'a Listed,
    pub from: usize,
    pub most: usize,
}

impl Batch<'_> {
    pub fn arg<R: Runtime>(self) -> QueueLaunch<R> {
        QueueLaunch::new(self.listed.rows.arg(), self.listed.count.arg(), self.from, self.most)
    }
}

/// What a sweep is for.
pub enum Purpose<'a> {
    /// Labelling the rows that it can, and listing the rest here. Row blocks skip by their masks.
    Label(&'a Listed, Option<&'a RowBlocks>),
    /// Marking here the centres that may be within each row's radius.
    Mark(&'a Buffer<u32>),
}

impl<'a, R: Runtime, F: Scalar> Assigner<'a, R, F> {
    pub fn new(table: &DeviceRows<'a, R, F>, layout: Layout, sample: &[F]) -> Result<Self> {
        let (device, rows, pitch) = (table.device, table.rows(), table.pitch);
        let kernel = SweepKernel::new(device, pitch);
        let width = kernel.width(pitch);
        let frames = origins::frames(sample, layout.stride, table.task.plan.clusters);
        let (count, scale) = (frames.len(), frames[0].scale);
        let padded = |frame: spanwood_core::Frame<F>| {
            [frame.centre, vec![F::ZERO; pitch - layout.stride]].concat()
        };
        let origins = Vec::from_iter(frames.into_iter().map(padded));
        let upload = |values: &[F]| Buffer::small(&device.client, values);
        let least =
            if kernel == SweepKernel::Plain { 1e-14 } else { f16::MIN_POSITIVE_SUBNORMAL.to_f64() };
        let underflow = (width as f64).sqrt()
            * (least + 2.0 * Real::to_f64(F::TINY).sqrt() * Real::to_f64(scale));
        let mut search = Self {
            device,
            kernel,
            pitch,
            width,
            frames: origins
                .iter()
                .map(|origin| upload(&[origin, &[scale; 4][..]].concat()))
                .collect(),
            origins: Piece { rows: 0..count, values: upload(&origins.concat()) },
            underflow: underflow as f32,
            terms: device.empty(2 * rows)?,
            kept: Vec::new(),
            centre_error: device.filled(1, 0.0)?,
            labels: device.empty(rows)?,
            row_margins: device.empty(rows)?,
            radii: device.empty(rows)?,
            max_count: device.filled(1, NONE)?,
            unused: device.empty(1)?,
        };
        search.kept =
            table.kept.iter().map(|piece| search.frame_piece(piece)).collect::<Result<_>>()?;
        Ok(search)
    }

    /// Frames a piece, unless it is one that stays.
    pub fn frame_piece(&self, piece: &Piece<F>) -> Result<FramedPiece<F>> {
        let (device, start) = (self.device, piece.rows.start);
        if let Ok(at) = self.kept.binary_search_by_key(&start, |kept| kept.piece.rows.start) {
            return Ok(self.kept[at].clone());
        }
        let len = piece.rows.len() * self.kernel.halves(self.pitch);
        let halves = (len > 0).then(|| device.empty(len)).transpose()?;
        let members = origins::members(device, piece, &self.origins)?;
        for (frame, rows) in &members {
            let (copy, launch): (_, fn(_, _, _, _, _, _, _, _, _, _)) = match &halves {
                Some(halves) => (halves.arg(), frame_rows::launch::<F, f16, R>),
                None => (device.empty::<f32>(4)?.arg(), frame_rows::launch::<F, f32, R>),
            };
            launch(
                &device.client,
                spread(TEAM * rows.len()),
                CUBE,
                piece.arg(),
                rows.arg(),
                self.frame(*frame),
                copy,
                self.terms.arg(),
                device.alarm.arg(),
                halves.is_some(),
            );
        }
        Ok(FramedPiece { piece: piece.clone(), halves, members })
    }

    /// One of the frames. They differ only in their origins.
    pub fn frame(&self, number: usize) -> FrameLaunch<F, R> {
        FrameLaunch::new(self.frames[number].arg(), self.pitch / 4, self.width, self.underflow)
    }

    pub fn has_one_frame(&self) -> bool {
        self.frames.len() == 1
    }

    /// Whether skipping groups is likely to save more than it costs to visit rows out of order.
    pub fn repays_row_blocks(&self, centres: &Framed) -> bool {
        let work = centres.order.len() * (self.width + SCORE_COLUMNS);
        self.has_one_frame()
            && centres.groups() > 2
            && (self.kernel == SweepKernel::Plain || work >= ROW_BLOCK_WORK)
    }

    pub fn framed(&self, centres: &Buffer<F>, order: &Buffer<u32>, frame: usize) -> Result<Framed> {
        let (device, count) = (self.device, order.len());
        let padded = self.kernel.padded(count);
        let (values, arg, launch): (_, _, fn(_, _, _, _, _, _, _, _, _, _, _)) =
            if self.kernel != SweepKernel::Plain {
                let values = device.empty::<f16>(padded * self.width)?;
                (
                    values.clone().cast(values.len() / 2),
                    values.arg(),
                    frame_centres::launch::<F, f16, R>,
                )
            } else {
                let values = device.empty(padded * self.width)?;
                (values.clone(), values.arg(), frame_centres::launch::<F, f32, R>)
            };
        let (starts, centres) =
            (device.empty(padded)?, Piece { rows: 0..count, values: centres.clone() });
        launch(
            &device.client,
            spread(TEAM * padded),
            CUBE,
            centres.arg(),
            order.arg(),
            self.frame(frame),
            arg,
            starts.arg(),
            self.centre_error.arg(),
            device.alarm.arg(),
            self.kernel,
        );
        Ok(Framed {
            frame,
            values,
            starts,
            order: order.clone(),
            words: count.div_ceil(WORD),
            kernel: self.kernel,
        })
    }

    pub fn sweep(&self, rows: &FramedPiece<F>, centres: &Framed, batch: Batch, purpose: Purpose) {
        let (device, unused) = (self.device, &self.unused);
        let (ambiguous, row_blocks, marks, marking) = match purpose {
            Purpose::Label(rest, row_blocks) => (rest.arg(), row_blocks, unused.arg(), false),
            Purpose::Mark(marks) => {
                (ListLaunch::new(unused.arg(), unused.arg()), None, marks.arg(), true)
            }
        };
        let pass = PassLaunch::new(
            batch.arg(),
            centres.words,
            centres.per_group(),
            u32::MAX >> (GROUPS - centres.groups()),
            centres.order.arg(),
            row_blocks.is_some(),
            row_blocks.map_or(unused, |row_blocks| &row_blocks.masks).arg(),
            row_blocks.map_or(unused, |row_blocks| &row_blocks.margins).arg(),
            self.terms.arg(),
            self.centre_error.arg(),
            self.labels.arg(),
            self.row_margins.arg(),
            self.radii.arg(),
            ambiguous,
            marks,
        );
        let (client, frame) = (&device.client, self.frame(centres.frame));
        let (values, starts) = (centres.values.arg(), centres.starts.arg());
        let (count, first) =
            (cubes(batch.most.div_ceil(self.kernel.height())), rows.piece.rows.start);
        let Some(halves) = &rows.halves else {
            let (rows, alarm) = (rows.piece.arg(), device.alarm.arg());
            return plain::sweep::launch::<F, R>(
                client, count, CUBE, rows, frame, values, starts, pass, alarm, marking,
            );
        };
        let rows = halves.clone().cast::<u32>(halves.len() / 2).arg();
        // SAFETY: listed rows are in the piece, places are checked against the queue's length and words
        // against their number, and the rows and centres are padded as the kernel has them.
        unsafe {
            if self.kernel == SweepKernel::Narrow {
                let steps = self.width / STEP;
                narrow::sweep::launch_unchecked::<F, R>(
                    client, count, CUBE, rows, first, frame, values, starts, pass, steps, marking,
                );
            } else {
                let held = pipe::held(device, self.width / wide::COLUMNS);
                wide::sweep::launch_unchecked::<F, R>(
                    client,
                    count,
                    pipe::CUBE,
                    rows,
                    first,
                    frame,
                    values,
                    starts,
                    pass,
                    held,
                    marking,
                );
            }
        }
    }
}

#[cube(launch)]
fn frame_rows<F: Float, Stored: Float>(
    rows: &Rows<F>,
    members: &Array<u32>,
    frame: &Frame<F>,
    copy: &mut Array<Vector<Stored, Const<4>>>,
    terms: &mut Array<f32>,
    alarm: &mut Array<u32>,
    #[comptime] copying: bool,
) {
    let (place, count) = (ABSOLUTE_POS / TEAM, members.len());
    let row = members[min(place, count - 1)] as usize;
    let mut sums = Vector::<f32, Const<2>>::new(0.0f32);
    if place < count {
        let quads = copy.len() / rows.count;
        for quad in range_stepped(ABSOLUTE_POS % TEAM, rows.quads, TEAM) {
            let values = stored::<F, Stored>(rows, row, quad, frame, &mut sums);
            if copying {
                copy[row * quads + quad] = values;
            }
        }
        // The padding is less than a quad for each unit.
        let spare = rows.quads + ABSOLUTE_POS % TEAM;
        if copying && spare < quads {
            copy[row * quads + spare] = Vector::new(Stored::new(0.0));
        }
    }
    let squares = team_total(sums);
    if ABSOLUTE_POS == place * TEAM && place < count {
        terms[2 * (rows.first + row)] = rounding(squares[0], squares[1], frame.width);
        terms[2 * (rows.first + row) + 1] = half_norm(squares[0], frame.width);
    }
    check_loops(alarm);
}

#[cube(launch)]
fn frame_centres<F: Float, Stored: Float>(
    centres: &Rows<F>,
    order: &Array<u32>,
    frame: &Frame<F>,
    values: &mut Array<Vector<Stored, Const<4>>>,
    starts: &mut Array<f32>,
    centre_error: &mut Array<Atomic<u32>>,
    alarm: &mut Array<u32>,
    #[comptime] kernel: SweepKernel,
) {
    let (place, member) = (ABSOLUTE_POS / TEAM, ABSOLUTE_POS % TEAM);
    let centre = order[min(place, centres.count - 1)] as usize;
    let real = place < centres.count;
    let mut sums = Vector::<f32, Const<2>>::new(0.0f32);
    if place < starts.len() {
        for quad in range_stepped(member, frame.width / 4, TEAM) {
            let mut columns = Vector::<Stored, Const<4>>::new(Stored::new(0.0));
            if real && quad < frame.quads {
                columns = stored::<F, Stored>(centres, centre, quad, frame, &mut sums);
            }
            values[slot(place, quad, frame.width, kernel)] = columns;
        }
    }
    let squares = team_total(sums);
    if place < starts.len() && member == 0 {
        starts[place] = -select(real, half_norm(squares[0], frame.width), PADDING);
        let excess = rounding(squares[0], squares[1], frame.width) - frame.underflow;
        if real && excess > 0.0 {
            // Positive floats order as their bits do.
            let ratio = excess / f32::sqrt(squares[0]) * (1.0 + allowance(frame.width));
            centre_error[0].fetch_max(u32::reinterpret(ratio));
        }
    }
    check_loops(alarm);
}

/// Four columns of a row as they are stored. It adds their squares, and those of their errors, to
/// the sums.
#[cube]
fn stored<F: Float, Stored: Float>(
    rows: &Rows<F>,
    row: usize,
    quad: usize,
    frame: &Frame<F>,
    sums: &mut Vector<f32, Const<2>>,
) -> Vector<Stored, Const<4>> {
    let values = framed(rows.values[row * rows.quads + quad], frame.origin[quad], scale(frame));
    let stored = Vector::<Stored, Const<4>>::cast_from(values);
    #[unroll]
    for lane in 0..4usize {
        let rounded = f32::cast_from(stored[lane]);
        sums[0] += rounded * rounded;
        sums[1] += (values[lane] - rounded) * (values[lane] - rounded);
    }
    stored
}

/// The sum of a team's sums. The whole cube must call it.
#[cube]
fn team_total(sums: Vector<f32, Const<2>>) -> Vector<f32, Const<2>> {
    let unit = UNIT_POS as usize;
    let mut parts = SharedMemory::<Vector<f32, Const<2>>>::new(UNITS);
    parts[unit] = sums;
    sync_cube();
    let mut total = Vector::<f32, Const<2>>::new(0.0f32);
    #[unroll]
    for member in 0..TEAM {
        total += parts[unit / TEAM * TEAM + member];
    }
    total
}
