//! One pass over the chunks, and what it adds up.

use spanwood_core::{
    Bits, Grid, Init, Kind, Metric, NONE, Outcome, Plan, Real, Result, Sum, Task, Weights,
};

use super::input::DistributedRows;
use crate::device::Ran;
use crate::distributed::context::{Context, DeviceUse, SILENT};
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::scheduler::Handle;
use crate::distributed::{Step, Work};
use crate::kmeans::seconds;
use crate::precision::Precision;

pub struct Pass {
    /// For each chunk, its rows' labels and their squared distances.
    pub states: Vec<Handle>,
    pub tally: Tally,
}

pub struct Tally {
    /// The rows whose labels changed.
    pub changed: usize,
    /// The change in each cluster's sums. While seeding, the rows of each.
    pub sums: Vec<i64>,
    /// Of the squared distances.
    pub total: Sum,
    pub used: DeviceUse,
}

impl Tally {
    pub fn new<T: Real>(changed: usize, sums: Vec<i64>, distances: &[T], used: DeviceUse) -> Self {
        let mut total = Sum::new(Kind::F64);
        distances.iter().for_each(|distance| total.add(Kind::F64.key(distance.to_f64().to_bits())));
        Self { changed, sums, total, used }
    }

    pub fn inertia(&self) -> f64 {
        self.total.total().real()
    }

    pub fn pack(&self) -> Message {
        [pack![[self.changed], self.sums, self.total.places], self.used.pack()].concat()
    }

    fn unpack(message: &mut MessageReader) -> Result<Self> {
        let (changed, sums, mut total) =
            (message.value(), message.list().to_vec(), Sum::new(Kind::F64));
        total.places = message.value();
        Ok(Self { changed, sums, total, used: DeviceUse::unpack(message)? })
    }
}

impl DistributedRows<'_> {
    /// Runs a step on each piece, with a message that all share and its state if it has one yet.
    pub fn pass(
        &self,
        step: Step,
        shared: Message,
        states: &[Handle],
        args: impl Fn(usize) -> Message,
    ) -> Result<Pass> {
        let (graph, shared) = (self.graph, self.graph.scheduler.constant(shared));
        let tasks = Vec::from_iter(self.pieces.iter().enumerate().map(|(chunk, piece)| {
            let inputs = [piece, &shared].into_iter().chain(states.get(chunk));
            graph.task(step, args(chunk), &Vec::from_iter(inputs))
        }));
        let (states, tally) =
            (graph.parts(&tasks, 0), graph.fold(Step::Add, graph.parts(&tasks, 1)));
        graph.scheduler.keep(&[&states[..], &tally].concat())?;
        let tally = Tally::unpack(&mut MessageReader::new(&graph.scheduler.fetch(&tally)?[0]))?;
        Ok(Pass { states, tally })
    }

    /// Gives each row its nearest centre. `moved` has the rows that were given other labels since
    /// these states, with those labels.
    pub fn assign<T: Real>(
        &self,
        centres: &[T],
        states: &[Handle],
        moved: &[[u32; 2]],
    ) -> Result<Pass> {
        let shared = pack![centres, self.grid.factors, [self.grid.words]];
        self.pass(Step::Assign, shared, states, |chunk| {
            let moved = moved.iter().map(|&[row, label]| (self.locate(row), label));
            let here = moved.filter_map(|((at, row), label)| (at == chunk).then_some([row, label]));
            pack![Vec::from_iter(here)]
        })
    }
}

/// Where a backend starts k-means on some rows of the table, and their nearest centres there.
pub fn start<T: Precision>(
    context: &Context,
    (rows, weights): (&[T], Option<&[f64]>),
    (clusters, init, seed): (usize, Init, u64),
) -> Result<Ran<Outcome<T>>> {
    let (starts, max_iter, tol) = (None, 0, 0.0);
    let plan = &Plan { clusters, init, starts, max_iter, tol, seed, distances: true, scaled: true };
    let points = context.reader(rows)?.points;
    let weights = Weights::new(weights, points.rows())?;
    let task = &Task { points, weights, metric: Metric::Euclidean, plan };
    context.device.run(&[], seconds(task), |backend, _| {
        T::distances_on(backend).kmeans(task, SILENT).map(|fit| fit.outcome)
    })
}

/// Each row's nearest centre, and its squared distance.
pub fn nearest<T: Precision>(
    context: &Context,
    rows: &[T],
    centres: &[T],
) -> Result<Ran<Outcome<T>>> {
    let centres = centres.chunks(context.stride());
    let given = centres.clone().flat_map(|centre| &centre[..context.width]);
    let init = Init::Centres(given.map(|value| value.to_f64()).collect());
    start(context, (rows, None), (centres.len(), init, 0))
}

/// Gives a piece's state by some centres, and its tally.
pub fn assign<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let (rows, mut shared, stride) =
        (work.inputs[0].list::<T>(), work.inputs[1], work.context.stride());
    let centres = shared.list::<T>();
    let grid = Grid { factors: shared.list().to_vec(), words: shared.value() };
    let (found, used) = DeviceUse::of(nearest(&work.context, rows, centres)?);
    let mut before = match work.inputs.get_mut(2) {
        Some(state) => state.list().to_vec(),
        None => vec![NONE; found.labels.len()],
    };
    work.args.list::<[u32; 2]>().iter().for_each(|&[row, label]| before[row as usize] = label);

    let (mut sums, mut changed) = (vec![0; centres.len() / stride * grid.size()], 0);
    for (row, (&old, &new)) in rows.chunks(stride).zip(before.iter().zip(&found.labels)) {
        if old != new {
            move_row(&grid, &mut sums, row, [old, new]);
            changed += 1;
        }
    }
    let tally = Tally::new(changed, sums, &found.distances, used);
    Ok(vec![pack![found.labels, found.distances], tally.pack()])
}

/// Moves a row from the sums of one cluster, or of [`NONE`], to those of another.
pub fn move_row<T: Real>(grid: &Grid, sums: &mut [i64], row: &[T], [old, new]: [u32; 2]) {
    for (cluster, sign) in [(old, -1.0), (new, 1.0)] {
        if cluster != NONE {
            grid.add(&mut sums[cluster as usize * grid.size()..][..grid.size()], row, sign);
        }
    }
}

/// Gives the sum of some tallies.
#[expect(clippy::extra_unused_type_parameters, reason = "every step has the parameter")]
pub fn add<T>(mut work: Work) -> Result<Vec<Message>> {
    let mut all = Tally::unpack(&mut work.inputs[0])?;
    for message in &mut work.inputs[1..] {
        let Tally { changed, sums, total, used } = Tally::unpack(message)?;
        all.sums.iter_mut().zip(sums).for_each(|(sum, other)| *sum += other);
        (all.changed, all.total, all.used) =
            (all.changed + changed, all.total.plus(total), all.used.and(used));
    }
    Ok(vec![all.pack()])
}
