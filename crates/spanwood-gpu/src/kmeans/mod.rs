//! The steps of k-means on a GPU. It sums and seeds as the CPU does, and assigns by sweeping the
//! centres.
//!
//! 1. With few centres, a row keeps Hamerly's bounds as one *margin*: a lower bound on d(row, any
//!    other centre) - d(row, its centre). Only *active* rows, with margin ≤ 0, go on.
//! 2. With many, most rows would be active. So after the first update the centres are ordered to
//!    keep neighbours together, and cut into up to 32 of Yinyang's *groups*. The rows are sorted by
//!    their centres, and a cube's rows are a *row block*, which keeps one margin for each group and
//!    sweeps those with margin ≤ 0. A margin for each row and group would take 128 bytes a row and
//!    skip little more, because a cube sweeps any group that one of its rows needs.
//! 3. A matrix product finds each row's two best scores. If they differ by more than the filter's
//!    error, the row is labelled. That is so for about 96% of the benchmarks' rows.
//! 4. The rest are *ambiguous*. A second sweep marks every centre that may be nearest, and the one
//!    distance decides.
//!
//! Thousands of centres are [`indexed`] instead, where tensor cores multiply in 8 bits. That is twice as
//! fast for each pair, but every row is then measured.
//!
//! Tensor cores sweep a copy of the rows in f16, by the [`kernel`] for their width. Without them, rows
//! are framed as they are read. The rows are held in pieces, and one that does not stay on the GPU is
//! prepared again from the caller's array when it is needed. The means are worked out along with the
//! labels, so the host waits once an iteration. If there is one piece, the next search is launched
//! before that wait, and undone if a cluster turns out to be empty.

mod assign;
mod bounds;
mod draw;
mod filter;
mod groups;
mod indexed;
mod kernel;
mod measure;
mod narrow;
mod origins;
mod plain;
mod prepare;
mod search;
mod seed;
mod stage;
mod sums;
mod table;
mod top2;
mod wide;

use std::cell::Cell;

use cubecl::prelude::*;
use spanwood_core::{
    Fit, Frame, Grid, Layout, Lloyd, NONE, Observer, Outcome, Random, Real, Result, Span, Stage,
    Task, farthest,
};

use self::assign::assign;
use self::groups::{Order, RowBlocks};
use self::indexed::IndexedCentres;
use self::kernel::SweepKernel;
use self::search::{Assigner, Centres};
use self::sums::{Sums, WordLayout, is_empty};
pub use self::table::Source;
use self::table::{DeviceRows, Piece, Rows};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::points::distance::between;

/// In f32, a weight under this share of the largest could make a row's terms underflow.
const LEAST_WEIGHT: f64 = 1e-20;
/// The updates before the rows are sorted into row blocks. The first changes too many labels.
const SORT_AFTER: usize = 1;
/// With no more passes left than this the rows are not sorted, since the first skips nothing.
const FEW_PASSES: usize = 3;
/// From this many products on, a piece's pass may take a second, and one more wait costs it little.
const LONG_PASS: u64 = 1 << 41;

pub fn solve<R: Runtime, F: Scalar>(
    device: &Device<R>,
    task: &Task,
    source: &Source<F>,
    pieces: [usize; 2],
    observer: Observer,
) -> Result<Fit<F>> {
    let span = Span::whole(observer, Stage::Preparing);
    let (table, layout, sample) =
        DeviceRows::new(device, task, source, pieces, span.part(0.0, 0.9))?;
    let grid = table.grid(layout, span.part(0.9, 1.0))?;
    let search = Assigner::new(&table, layout, &sample)?;
    let run =
        if table.trusts_f64() { LloydSteps::<R, F, f64>::run } else { LloydSteps::<R, F, F>::run };
    run(&table, layout, &search, grid.as_ref(), observer)
}

/// `W` is the precision of the weights, and of what they multiply.
struct LloydSteps<'a, R: Runtime, F, W> {
    table: &'a DeviceRows<'a, R, F>,
    layout: Layout,
    search: &'a Assigner<'a, R, F>,
    weights: Buffer<W>,
    /// This is missing if the centres are to stay, and then so are the sums and the next centres.
    grid: Option<&'a Grid>,
    sums: Option<Sums<'a, R, W>>,
    centres: Option<Centres<R, F>>,
    /// If the centres are indexed, the frame of those that this start began with.
    index_frame: Option<Frame<F>>,
    next: Option<Next<R, F>>,
    /// [`Next::searched`], of the present centres.
    searched: bool,
    /// The updates of this start so far.
    updates: usize,
    /// Those of each piece, once the rows have been sorted.
    row_blocks: Vec<RowBlocks>,
    /// Room for the outcome's labels. Fresh pages are slow, so they are touched while the device
    /// works.
    label_buffer: Cell<Vec<u32>>,
}

/// What the next update will do. It is worked out with the labels, so one wait serves an iteration.
struct Next<R: Runtime, F> {
    centres: Centres<R, F>,
    /// The sum of the squared moves.
    moved: f64,
    empty: Vec<u32>,
    /// Whether the search has these centres' labels already. It is set to work on them while the
    /// host learns whether they are wanted, so the device never waits.
    searched: bool,
}

impl<'a, R: Runtime, F: Scalar, W: Scalar> LloydSteps<'a, R, F, W> {
    fn run(
        table: &'a DeviceRows<'a, R, F>,
        layout: Layout,
        search: &'a Assigner<'a, R, F>,
        grid: Option<&'a Grid>,
        observer: Observer,
    ) -> Result<Fit<F>> {
        let (device, task) = (table.device, table.task);
        if size_of::<W>() == 4 && task.weights.range()[0] < LEAST_WEIGHT {
            return Err(device.unavailable("the weights span too much for f32; give f64 points"));
        }
        let weights: Vec<W> = task.weights.scaled().map(<W as Real>::from_f64).collect();
        // An upload would wait for the device, which is framing the rows.
        let weights = match weights.len() {
            1 => Buffer::small(&device.client, &weights),
            _ => device.upload(&weights)?,
        };
        let mut steps = Self {
            table,
            layout,
            search,
            weights,
            grid,
            sums: None,
            centres: None,
            index_frame: None,
            next: None,
            searched: false,
            updates: 0,
            row_blocks: Vec::new(),
            label_buffer: Cell::default(),
        };
        spanwood_core::kmeans(&mut steps, layout, task, observer)
    }

    /// Labels each piece, unless that is done, and then sums it. Returns whether any label changed.
    fn pass(&mut self, span: Span, labelled: bool) -> Result<bool> {
        let (table, device, clusters) =
            (self.table, self.table.device, self.table.task.plan.clusters);
        // Each centre's squared move, and then whether any label changed.
        let report = device.empty(clusters + 1)?;
        for piece in table.pieces(span) {
            let piece = piece?;
            if !labelled {
                self.label(&piece, self.centres(), self.updates > 0)?;
            }
            // This waits until now so that the device has work while it is launched.
            if piece.rows.start == 0 {
                device.fill(&report, F::ZERO);
            }
            if let Some(sums) = &self.sums {
                sums.update(&piece, &self.search.labels, &self.weights, &report);
            }
        }
        self.label_buffer.get_mut().resize(table.rows(), NONE);
        if (table.each.min(table.rows()) * table.pitch) as u64 * clusters as u64 >= LONG_PASS {
            device.finish_while(|| span.report(1.0))?;
        }
        let Some(sums) = &self.sums else { return Ok(true) };
        let values = sums.centres(table, self.layout, &self.centres().values)?;
        let old = Piece { rows: 0..clusters, values: self.centres().values.clone() };
        let (count, alarm) = (spread(clusters), device.alarm.arg());
        measure_moves::launch::<F, R>(
            &device.client,
            count,
            CUBE,
            old.arg(),
            values.arg(),
            sums.word_layout(),
            sums.halves(),
            report.arg(),
            alarm,
        );

        let framed = self.search.framed(&values, &self.centres().framed.order, 0)?;
        let mut centres = Centres { indexed: self.index(&values)?, values, framed, moves: report };
        let coming = device.send_for(&centres.moves, Vec::new())?;
        let left = table.task.plan.max_iter - self.updates;
        let sorts = self.updates == SORT_AFTER
            && centres.indexed.is_none()
            && left > FEW_PASSES
            && self.search.repays_row_blocks(&centres.framed);
        let new = Piece { rows: old.rows, values: centres.values.clone() };
        let mut order =
            sorts.then(|| Order::begin(device, self.search.frame(0), &new)).transpose()?;
        // The next pass hides the wait for the order. But a wide one gains more by having row blocks.
        if let Some(order) = order.take_if(|_| centres.framed.kernel == SweepKernel::Wide) {
            self.regroup(&order()?, &mut centres)?;
        }
        let ahead = table.whole().filter(|_| left > 0);

        ahead.map(|piece| self.label(piece, &centres, true)).transpose()?;
        order.map(|order| self.regroup(&order()?, &mut centres)).transpose()?;

        let report = coming()?;
        let (moves, changed) = (&report[..clusters], report[clusters] != F::ZERO);
        let empty =
            (0..).zip(moves).filter(|&(_, &squared)| squared < F::ZERO).map(|(at, _)| at).collect();
        let moved = moves.iter().map(|squared| squared.larger(F::ZERO).to_f64()).sum();
        self.next = Some(Next { centres, moved, empty, searched: ahead.is_some() });
        Ok(changed)
    }

    /// Takes any number of centres, and forgets all that was known of the rows.
    fn start_from(&mut self, centres: &[F]) -> Result<()> {
        let (device, count) = (self.table.device, centres.len() / self.layout.stride);
        let is_indexed =
            self.search.has_one_frame() && indexed::repays(device, count, self.table.pitch);
        self.index_frame = is_indexed.then(|| Frame::new(centres, self.layout.stride));
        let values = self.table.upload(centres, self.layout)?;
        let framed = self.search.framed(&values, &device.ascending(count)?, 0)?;
        self.centres = Some(Centres {
            indexed: self.index(&values)?,
            values,
            framed,
            moves: device.filled(count, F::ZERO)?,
        });
        (self.searched, self.updates, self.row_blocks) = (false, 0, Vec::new());
        device.fill(&self.search.row_margins, 0.0);
        self.sums = None;
        Ok(())
    }

    fn index(&self, centres: &Buffer<F>) -> Result<Option<IndexedCentres<R, F>>> {
        let index = |frame| IndexedCentres::new(self.table.device, centres, frame);
        self.index_frame.as_ref().map(index).transpose()
    }

    /// If `again`, the rows have labels from earlier centres.
    fn label(&self, piece: &Piece<F>, centres: &Centres<R, F>, again: bool) -> Result<()> {
        if let Some(indexed) = &centres.indexed {
            return indexed.assign(piece, &self.search.labels, again);
        }
        let row_blocks = self.row_blocks.get(piece.rows.start / self.table.each);
        assign(self.table.device, self.search, piece, centres, row_blocks)
    }

    /// Puts the centres in that order, and sorts the rows into row blocks.
    fn regroup(&mut self, order: &Order, centres: &mut Centres<R, F>) -> Result<()> {
        let (device, search) = (self.table.device, self.search);
        centres.framed = search.framed(&centres.values, &order.centres, 0)?;
        self.row_blocks.clear();
        for piece in self.table.ranges() {
            let height = centres.framed.kernel.height();
            self.row_blocks.push(RowBlocks::new(device, order, &search.labels, piece, height)?);
        }
        Ok(())
    }

    /// The labels of the last pass. The search's may be a pass ahead.
    fn labels(&self) -> &Buffer<u32> {
        self.sums.as_ref().map_or(&self.search.labels, |sums| &sums.counted)
    }

    fn centres(&self) -> &Centres<R, F> {
        self.centres.as_ref().expect("a start has begun")
    }

    fn distances(&self, span: Span) -> Result<Buffer<F>> {
        measure::distances(self.table, &self.centres().values, self.labels(), span)
    }
}

impl<R: Runtime, F: Scalar, W: Scalar> Lloyd<F> for LloydSteps<'_, R, F, W> {
    fn threads(&self) -> usize {
        self.table.device.threads
    }

    fn take(&self, rows: &[u32]) -> Result<Vec<F>> {
        self.table.take(rows, self.layout)
    }

    fn variance(&self, span: Span) -> Result<f64> {
        let (table, device, rows) = (self.table, self.table.device, self.table.rows());
        let sums = Sums::new(device, self.grid.expect("the centres move"), 1, rows)?;
        let (labels, one) =
            (device.filled(rows, 0)?, device.filled(1, <W as Real>::from_f64(1.0))?);
        for piece in table.pieces(span) {
            sums.update(&piece?, &labels, &one, &device.empty(1)?);
        }
        let mean = sums.means()?.into_iter().flatten().flatten().map(<F as Real>::from_f64);
        let mean = table.upload(&mean.collect::<Vec<F>>(), self.layout)?;
        let squares = measure::distances(table, &mean, &labels, span)?;
        Ok(measure::inertia(device, &squares, &one)? / (rows * self.layout.columns) as f64)
    }

    fn kmeans_plus_plus(
        &self,
        count: usize,
        draws: impl Fn(usize) -> Vec<u64>,
        span: Span,
    ) -> Result<Vec<u32>> {
        seed::kmeans_plus_plus(self.table, self.search, &self.weights, count, &draws, span)
    }

    fn seed_in_rounds(&mut self, task: &Task, random: Random, span: Span) -> Result<Vec<F>> {
        F::seed(self, task, random, span)
    }

    fn nearest(&mut self, centres: Vec<F>, span: Span) -> Result<(Vec<u32>, Vec<F>)> {
        let (table, device) = (self.table, self.table.device);
        self.start_from(&centres)?;
        for piece in table.pieces(span.part(0.0, 0.5)) {
            self.label(&piece?, self.centres(), false)?;
        }
        let distances = self.distances(span.part(0.5, 1.0))?;
        Ok((device.read(self.labels())?, device.read(&distances)?))
    }

    fn restart(&mut self, centres: Vec<F>) -> Result<()> {
        let (table, device, clusters) =
            (self.table, self.table.device, self.table.task.plan.clusters);
        self.start_from(&centres)?;
        self.sums =
            self.grid.map(|grid| Sums::new(device, grid, clusters, table.rows())).transpose()?;
        Ok(())
    }

    fn assign(&mut self, span: Span) -> Result<bool> {
        self.pass(span, self.searched)
    }

    fn reseed(&mut self, span: Span) -> Result<bool> {
        let (device, search) = (self.table.device, self.search);
        let Some(Next { empty, searched, .. }) =
            self.next.as_ref().filter(|next| !next.empty.is_empty())
        else {
            return Ok(false);
        };
        let far =
            farthest(&device.read(&self.distances(span)?)?, self.table.task.weights, empty.len());
        if far.is_empty() {
            return Ok(false);
        }
        if *searched {
            device.copy(self.labels(), &search.labels, 0);
            device.fill(&search.row_margins, 0.0);
        }
        // A margin is over the row's own centre, which for some will no longer be the nearest.
        self.row_blocks.iter().for_each(|row_blocks| device.fill(&row_blocks.margins, 0));
        let (rows, clusters) = (device.upload(&far)?, device.upload(empty)?);
        relabel::launch(
            &device.client,
            spread(far.len()),
            CUBE,
            rows.arg(),
            clusters.arg(),
            search.labels.arg(),
            search.row_margins.arg(),
        );
        self.pass(span, true)
    }

    fn update(&mut self) -> Result<f64> {
        let next = self.next.take().expect("the rows have been assigned");
        (self.centres, self.searched) = (Some(next.centres), next.searched);
        self.updates += 1;
        Ok(next.moved)
    }

    fn outcome(&self, span: Span) -> Result<Outcome<F>> {
        let (table, device) = (self.table, self.table.device);
        // The host takes these in while the device measures.
        let labels = device.send_for(self.labels(), self.label_buffer.take())?;
        let centres = table.send_for(&self.centres().values, self.layout)?;
        let distances = self.distances(span)?;
        Ok(Outcome {
            labels: labels()?,
            centres: centres()?,
            inertia: measure::inertia(device, &distances, &self.weights)?,
            distances: if table.task.plan.distances {
                device.read(&distances)?
            } else {
                Vec::new()
            },
        })
    }
}

/// The square of each centre's move, or -1 if its cluster is empty.
#[cube(launch)]
fn measure_moves<F: Float>(
    old: &Rows<F>,
    new: &Array<Vector<F, Const<4>>>,
    word_layout: &WordLayout,
    halves: &Array<u32>,
    moves: &mut Array<F>,
    alarm: &mut Array<u32>,
) {
    let centre = ABSOLUTE_POS;
    if centre < old.count {
        let moved = between(&old.values, centre, new, centre, old.quads);
        moves[centre] = select(is_empty(word_layout, halves, centre), F::new(-1.0), moved);
        check_loops(alarm);
    }
}

#[cube(launch)]
fn relabel(
    rows: &Array<u32>,
    clusters: &Array<u32>,
    labels: &mut Array<u32>,
    row_margins: &mut Array<f32>,
) {
    if ABSOLUTE_POS < rows.len() {
        let row = rows[ABSOLUTE_POS] as usize;
        labels[row] = clusters[ABSOLUTE_POS];
        row_margins[row] = 0.0;
    }
}
