//! k-means‖ (Bahmani et al., VLDB 2012), which makes a few passes where k-means++ makes one for
//! each centre. A row's draw depends only on its number, so the chunks' sizes change nothing.

use spanwood_core::{Init, Random, Result};

use super::input::{DistributedRows, rows_of};
use super::pass::{Tally, nearest, start};
use crate::distributed::context::{Context, DeviceUse};
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::{Step, Work};
use crate::precision::Precision;
use crate::{Device, threads};

/// The passes that draw candidates, unless they have yet to find one for each centre.
const ROUNDS: usize = 5;
/// The candidates that a pass is expected to draw, for each centre.
const OVERSAMPLING: f64 = 2.0;

/// The rows that are to be the first centres.
pub fn plan<T: Precision>(table: &DistributedRows, count: usize, seed: u64) -> Result<Vec<u32>> {
    let (graph, random) = (table.graph, Random(seed));
    let mut rows = vec![((u128::from(seed) * table.rows as u128) >> 64) as u32];
    let mut candidates = table.take::<T>(&rows)?;
    let update_nearest = |new: &[T], known: usize, states: &[_]| {
        table.pass(Step::Nearest, pack![new, [known]], states, |_| Vec::new())
    };
    let (mut pass, mut round) = (update_nearest(&candidates, 0, &[])?, 0);
    while pass.tally.inertia() > 0.0 && (round < ROUNDS || rows.len() < count) {
        round += 1;
        let odds = [OVERSAMPLING * count as f64, pass.tally.inertia()];
        let tasks = (0..table.pieces.len()).map(|chunk| {
            let args = pack![[random.branch(round).0], [table.firsts[chunk]], odds];
            graph.task(Step::Draw, args, &[&table.pieces[chunk], &pass.states[chunk]])
        });
        let known = rows.len();
        for drawn in graph.scheduler.fetch(&Vec::from_iter(tasks))? {
            let mut drawn = MessageReader::new(&drawn);
            rows.extend(drawn.list::<u32>());
            candidates.extend(drawn.list::<T>());
        }
        if rows.len() > known {
            pass = update_nearest(&candidates[known * table.layout.stride..], known, &pass.states)?;
        }
    }

    // Greedy k-means++ picks among the candidates, each of which weighs as much as its rows.
    let weights: Vec<f64> = pass.tally.sums.iter().map(|&rows| rows as f64).collect();
    let host = Context { device: Device::Cpu, ..graph.context };
    let picking = (count.min(rows.len()), Init::KMeansPlusPlus, random.branch(0).0);
    let picked =
        threads::run(host.threads, || start(&host, (&candidates, Some(&weights)), picking))?;
    // With too few distinct rows, the spare centres repeat the first.
    let mut centres = vec![rows[0]; count];
    for ((row, label), distance) in
        rows.into_iter().zip(picked.result.labels).zip(picked.result.distances)
    {
        if distance == T::ZERO {
            centres[label as usize] = row;
        }
    }
    Ok(centres)
}

/// Gives a piece's nearest candidates, updated with some new ones, and its tally.
pub fn update_nearest<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let (new, known): (&[T], usize) = (work.inputs[1].list(), work.inputs[1].value());
    let (mut found, used) = DeviceUse::of(nearest(&work.context, work.inputs[0].list(), new)?);
    if let Some(state) = work.inputs.get_mut(2) {
        let before = state.list::<u32>().iter().zip(state.list::<T>());
        for ((label, distance), old) in
            found.labels.iter_mut().zip(&mut found.distances).zip(before)
        {
            (*label, *distance) = if *distance < *old.1 {
                (*label + known as u32, *distance)
            } else {
                (*old.0, *old.1)
            };
        }
    }
    let mut rows = vec![0; known + new.len() / work.context.stride()];
    found.labels.iter().for_each(|&label| rows[label as usize] += 1);
    let tally = Tally::new(0, rows, &found.distances, used);
    Ok(vec![pack![found.labels, found.distances], tally.pack()])
}

/// Gives the numbers and the values of some rows, each drawn in proportion to its squared distance.
pub fn draw<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let (random, first): (_, usize) = (Random(work.args.value()), work.args.value());
    let [expected, total]: [f64; 2] = work.args.value();
    let (_labels, distances) = (work.inputs[1].list::<u32>(), work.inputs[1].list::<T>());
    let is_drawn = |&row: &u32| {
        let chance = distances[row as usize].to_f64() / total * expected;
        random.branch(first + row as usize).uniform() < chance
    };
    let drawn: Vec<u32> = (0..distances.len() as u32).filter(is_drawn).collect();
    let rows: Vec<u32> = drawn.iter().map(|row| first as u32 + row).collect();
    Ok(vec![pack![rows, rows_of::<T>(work.inputs[0].list(), work.context.stride(), &drawn)]])
}
