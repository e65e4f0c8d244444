//! The steps of k-means.

mod assign;
mod bands;
mod draw;
mod filter;
mod leaders;
mod measure;
mod plain;
mod prepare;
mod screen;
mod search;
mod seed;
mod stage;
mod sums;
mod table;
mod tensor;

use std::cell::Cell;

use cubecl::prelude::*;
use spanwood_core::{
    Fit, Grid, Layout, Lloyd, NONE, Observer, Outcome, Real, Result, Span, Stage, Task, farthest,
};

use self::assign::assign;
use self::bands::{Order, Squads};
pub use self::measure::all_distances;
use self::search::{Centres, Search};
use self::sums::{Shelves, Sums, is_empty};
pub use self::table::Source;
use self::table::{Piece, Rows, Table};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::distance::between;

/// In f32, a weight under this share of the largest could make a row's terms underflow.
const LEAST_WEIGHT: f64 = 1e-20;
/// The updates before the rows are sorted into squads. The first changes too many labels.
const SETTLING: usize = 1;
/// Squads are not worth sorting for this many passes, since their first skips nothing.
const REPAYING: usize = 3;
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
    let (table, layout, sample) = Table::new(device, task, source, pieces, span.part(0.0, 0.9))?;
    let grid = table.grid(layout, span.part(0.9, 1.0))?;
    let search = Search::new(&table, layout, &sample)?;
    let run = if table.trusts_f64() { Means::<R, F, f64>::run } else { Means::<R, F, F>::run };
    run(&table, layout, &search, grid.as_ref(), observer)
}

/// `W` is the precision of the weights, and of what they multiply.
struct Means<'a, R: Runtime, F, W> {
    table: &'a Table<'a, R, F>,
    layout: Layout,
    search: &'a Search<'a, R, F>,
    weights: Buffer<W>,
    /// This is missing if the centres are to stay, and then so are the sums and the next centres.
    grid: Option<&'a Grid>,
    sums: Option<Sums<'a, R, W>>,
    centres: Option<Centres<F>>,
    next: Option<Next<F>>,
    /// [`Next::searched`], of the present centres.
    searched: bool,
    /// The updates of this start so far.
    updates: usize,
    /// Those of each piece, once the rows have been sorted.
    squads: Vec<Squads>,
    /// Room for the outcome's labels. Fresh pages are slow, so they are touched while the device works.
    room: Cell<Vec<u32>>,
}

/// What the next update will do. It is worked out with the labels, so one wait serves an iteration.
struct Next<F> {
    centres: Centres<F>,
    /// The sum of the squared moves.
    moved: f64,
    empty: Vec<u32>,
    /// Whether the search has these centres' labels already. It is set to work on them while the
    /// host learns whether they are wanted, so the device never waits.
    searched: bool,
}

impl<'a, R: Runtime, F: Scalar, W: Scalar> Means<'a, R, F, W> {
    fn run(
        table: &'a Table<'a, R, F>,
        layout: Layout,
        search: &'a Search<'a, R, F>,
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
            next: None,
            searched: false,
            updates: 0,
            squads: Vec::new(),
            room: Cell::default(),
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
                self.label(&piece, self.centres())?;
            }
            // This waits until now so that the device has work while it is launched.
            if piece.rows.start == 0 {
                device.fill(&report, F::ZERO);
            }
            if let Some(sums) = &self.sums {
                sums.count(&piece, &self.search.labels, &self.weights, &report);
            }
        }
        self.room.get_mut().resize(table.rows(), NONE);
        if (table.each.min(table.rows()) * table.pitch) as u64 * clusters as u64 >= LONG_PASS {
            device.finish_while(|| span.report(1.0))?;
        }
        let Some(sums) = &self.sums else { return Ok(true) };
        let values = sums.centres(table, self.layout, &self.centres().values)?;
        let old = Piece { rows: 0..clusters, values: self.centres().values.clone() };
        let (count, alarm) = (spread(clusters), device.alarm.arg());
        compare::launch::<F, R>(
            &device.client,
            count,
            CUBE,
            old.arg(),
            values.arg(),
            sums.shelves(),
            sums.halves(),
            report.arg(),
            alarm,
        );

        let framed = self.search.framed(&values, &self.centres().framed.order)?;
        let mut centres = Centres { values, framed, moves: report };
        let coming = device.send_for(&centres.moves, Vec::new())?;
        let left = table.task.plan.max_iter - self.updates;
        let sorts = self.updates == SETTLING
            && left > REPAYING
            && self.search.repays_squads(&centres.framed);
        let new = Piece { rows: old.rows, values: centres.values.clone() };
        let order = sorts.then(|| Order::begin(device, self.search.frame(), &new)).transpose()?;
        let ahead = table.whole().filter(|_| left > 0);
        ahead.map(|piece| self.label(piece, &centres)).transpose()?;
        order.map(|order| self.regroup(&order()?, &mut centres)).transpose()?;

        let report = coming()?;
        let (moves, changed) = (&report[..clusters], report[clusters] != F::ZERO);
        let empty =
            (0..).zip(moves).filter(|&(_, &squared)| squared < F::ZERO).map(|(at, _)| at).collect();
        let moved = moves.iter().map(|squared| squared.larger(F::ZERO).to_f64()).sum();
        self.next = Some(Next { centres, moved, empty, searched: ahead.is_some() });
        Ok(changed)
    }

    fn label(&self, piece: &Piece<F>, centres: &Centres<F>) -> Result<()> {
        let squads = self.squads.get(piece.rows.start / self.table.each);
        assign(self.table.device, self.search, piece, centres, squads)
    }

    /// Puts the centres in that order, and sorts the rows into squads.
    fn regroup(&mut self, order: &Order, centres: &mut Centres<F>) -> Result<()> {
        let (device, search) = (self.table.device, self.search);
        centres.framed = search.framed(&centres.values, &order.centres)?;
        self.squads.clear();
        for piece in self.table.ranges() {
            let height = centres.framed.height;
            self.squads.push(Squads::new(device, order, &search.labels, piece, height)?);
        }
        Ok(())
    }

    /// The labels of the last pass. The search's may be a pass ahead.
    fn labels(&self) -> &Buffer<u32> {
        self.sums.as_ref().map_or(&self.search.labels, |sums| &sums.counted)
    }

    fn centres(&self) -> &Centres<F> {
        self.centres.as_ref().expect("a start has begun")
    }

    fn distances(&self, span: Span) -> Result<Buffer<F>> {
        measure::distances(self.table, &self.centres().values, self.labels(), span)
    }
}

impl<R: Runtime, F: Scalar, W: Scalar> Lloyd<F> for Means<'_, R, F, W> {
    fn take(&self, rows: &[u32]) -> Result<Vec<F>> {
        self.table.take(rows, self.layout)
    }

    fn variance(&self, span: Span) -> Result<f64> {
        let (table, device, rows) = (self.table, self.table.device, self.table.rows());
        let sums = Sums::new(device, self.grid.expect("the centres move"), 1, rows)?;
        let (labels, one) =
            (device.filled(rows, 0)?, device.filled(1, <W as Real>::from_f64(1.0))?);
        for piece in table.pieces(span) {
            sums.count(&piece?, &labels, &one, &device.empty(1)?);
        }
        let mean = sums.means()?.into_iter().flatten().flatten().map(<F as Real>::from_f64);
        let mean = table.upload(&mean.collect::<Vec<F>>(), self.layout)?;
        let squares = measure::distances(table, &mean, &labels, span)?;
        Ok(measure::inertia(device, &squares, &one)? / (rows * self.layout.columns) as f64)
    }

    fn spread_out(
        &self,
        count: usize,
        draws: impl Fn(usize) -> Vec<u64>,
        span: Span,
    ) -> Result<Vec<u32>> {
        seed::spread_out(self.table, self.search, &self.weights, count, &draws, span)
    }

    fn restart(&mut self, centres: Vec<F>) -> Result<()> {
        let (table, device, clusters) =
            (self.table, self.table.device, self.table.task.plan.clusters);
        let values = table.upload(&centres, self.layout)?;
        let framed = self.search.framed(&values, &device.ascending(clusters)?)?;
        self.centres = Some(Centres { values, framed, moves: device.filled(clusters, F::ZERO)? });
        (self.searched, self.updates, self.squads) = (false, 0, Vec::new());
        device.fill(&self.search.gaps, 0.0);
        self.sums = None;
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
            device.fill(&search.gaps, 0.0);
        }
        // A margin is over the row's own centre, which for some will no longer be the nearest.
        self.squads.iter().for_each(|squads| device.fill(&squads.margins, 0));
        let (rows, clusters) = (device.upload(&far)?, device.upload(empty)?);
        relabel::launch(
            &device.client,
            spread(far.len()),
            CUBE,
            rows.arg(),
            clusters.arg(),
            search.labels.arg(),
            search.gaps.arg(),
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
        let labels = device.send_for(self.labels(), self.room.take())?;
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
fn compare<F: Float>(
    old: &Rows<F>,
    new: &Array<Vector<F, Const<4>>>,
    shelves: &Shelves,
    halves: &Array<u32>,
    moves: &mut Array<F>,
    alarm: &mut Array<u32>,
) {
    let centre = ABSOLUTE_POS;
    if centre < old.count {
        let moved = between(&old.values, centre, new, centre, old.quads);
        moves[centre] = select(is_empty(shelves, halves, centre), F::new(-1.0), moved);
        check_loops(alarm);
    }
}

#[cube(launch)]
fn relabel(
    rows: &Array<u32>,
    clusters: &Array<u32>,
    labels: &mut Array<u32>,
    gaps: &mut Array<f32>,
) {
    if ABSOLUTE_POS < rows.len() {
        let row = rows[ABSOLUTE_POS] as usize;
        labels[row] = clusters[ABSOLUTE_POS];
        gaps[row] = 0.0;
    }
}
