//! Greedy k-means++, with the costs and the draws of the CPU's. No step waits for the host.
//!
//! A sweep marks the candidates that may be nearer to a row than its nearest centre so far, and the
//! one distance says what they would gain.

use cubecl::prelude::*;
use spanwood_core::{Real, Result, Span};

use super::draw::{Costs, CostsLaunch, WeightedSampler, cost};
use super::filter::{Frame, WORD, upper_bound};
use super::search::{Assigner, Batch, Listed, Purpose};
use super::sums::add;
use super::table::{DeviceRows, Rows};
use crate::Scalar;
use crate::device::{Buffer, CUBE, check_loops, spread};
use crate::points::distance::between;

/// The steps between two waits for the device, which keep the host from running far ahead.
const RUN: usize = 16;

pub fn kmeans_plus_plus<R: Runtime, F: Scalar, W: Scalar>(
    table: &DeviceRows<R, F>,
    search: &Assigner<R, F>,
    weights: &Buffer<W>,
    count: usize,
    draws: &dyn Fn(usize) -> Vec<u64>,
    span: Span,
) -> Result<Vec<u32>> {
    let (device, rows) = (table.device, table.rows());
    let (client, alarm) = (&device.client, || device.alarm.arg());
    let draws: Vec<Vec<u64>> = (0..count).map(draws).collect();
    // With no centre every row is equally far, so the first is drawn by weight alone.
    let nearest = device.filled(rows, <F as Real>::from_f64(1.0))?;
    let (improved, chosen) = (device.filled(rows, 1u32)?, device.empty::<u32>(count)?);
    let mut sampler = WeightedSampler::<R, W>::new(device, rows, &draws.concat())?;
    let costs = |sampler: &WeightedSampler<R, W>| {
        CostsLaunch::new(nearest.arg(), weights.arg(), sampler.largest.arg())
    };

    let order = device.ascending(table.task.plan.trials())?;

    for (step, draws) in draws.iter().enumerate() {
        let span = span.share(step..step + 1, count);
        let numbers = sampler.draw::<F>(costs, draws.len())?;
        let (candidates, gains) = (table.gather(&numbers)?, device.filled(2 * WORD, 0u32)?);
        if step > 0 {
            for piece in table.pieces(span.part(0.0, 0.9)) {
                let rows = search.frame_piece(&piece?)?;
                for (frame, members) in &rows.members {
                    let listed = Listed { rows: members.clone(), count: search.max_count.clone() };
                    let batch = Batch { listed: &listed, from: 0, most: members.len() };
                    let (framed, marks) =
                        (search.framed(&candidates, &order, *frame)?, device.empty(batch.most)?);
                    search.sweep(&rows, &framed, batch, Purpose::Mark(&marks));
                    sum_gains::launch::<F, W, R>(
                        client,
                        spread(batch.most),
                        CUBE,
                        rows.piece.arg(),
                        members.arg(),
                        candidates.arg(),
                        costs(&sampler),
                        marks.arg(),
                        improved.arg(),
                        gains.arg(),
                        alarm(),
                    );
                }
            }
        }
        let best = device.empty::<u32>(1)?;
        best_candidate::launch(
            client,
            spread(1),
            CUBE,
            gains.arg(),
            numbers.arg(),
            step,
            best.arg(),
            chosen.arg(),
        );
        for piece in table.pieces(span.part(0.9, 1.0)) {
            let piece = piece?;
            adopt::launch::<F, R>(
                client,
                spread(piece.rows.len()),
                CUBE,
                piece.arg(),
                search.frame(0),
                candidates.arg(),
                best.arg(),
                improved.arg(),
                nearest.arg(),
                search.radii.arg(),
                alarm(),
            );
        }
        sampler.rescale::<F>(&nearest, weights)?;
        if step % RUN == 0 {
            device.finish()?;
        }
    }
    device.read(&chosen)
}

/// Keeps the marks of the candidates that are truly nearer, and sums what they take off the costs.
#[cube(launch)]
fn sum_gains<F: Float, W: Float>(
    rows: &Rows<F>,
    members: &Array<u32>,
    candidates: &Array<Vector<F, Const<4>>>,
    costs: &Costs<F, W>,
    marks: &Array<u32>,
    improved: &mut Array<u32>,
    gains: &mut Array<Atomic<u32>>,
    alarm: &mut Array<u32>,
) {
    // The cube's own sums, of the gains' lower and upper 16 bits.
    let digits = SharedMemory::<Atomic<u32>>::new(2 * WORD);
    let unit = UNIT_POS as usize;
    if unit < 2 * WORD {
        digits[unit].store(0);
    }
    sync_cube();
    if ABSOLUTE_POS < members.len() {
        let own = members[ABSOLUTE_POS] as usize;
        let row = rows.first + own;
        let mut word = marks[ABSOLUTE_POS];
        let mut nearer = 0u32.runtime();
        while word != 0 {
            let trial = word.trailing_zeros() as usize;
            word &= word - 1;
            let distance = between(&rows.values, own, candidates, trial, rows.quads);
            if distance < costs.nearest[row] {
                let gain = cost(costs, row, costs.nearest[row]) - cost(costs, row, distance);
                nearer |= 1u32.runtime() << trial as u32;
                digits[trial].fetch_add(gain % 65_536);
                digits[WORD + trial].fetch_add(gain >> 16);
            }
        }
        improved[row] = nearer;
    }
    sync_cube();
    if unit < WORD {
        let (low, high) = (digits[unit].load(), digits[WORD + unit].load());
        let high = high + (low >> 16);
        let low = (high << 16) + low % 65_536;
        if low != 0 {
            add(gains, unit, WORD, low, false);
        }
        if high >> 16 != 0 {
            gains[WORD + unit].fetch_add(high >> 16);
        }
    }
    check_loops(alarm);
}

/// Finds the first of the candidates that gain most.
#[cube(launch)]
fn best_candidate(
    gains: &Array<u32>,
    numbers: &Array<u32>,
    step: usize,
    best: &mut Array<u32>,
    chosen: &mut Array<u32>,
) {
    if ABSOLUTE_POS == 0 {
        let mut first = 0usize.runtime();
        for trial in 1..numbers.len() {
            let (high, record) = (gains[WORD + trial], gains[WORD + first]);
            if high > record || (high == record && gains[trial] > gains[first]) {
                first = trial;
            }
        }
        best[0] = first as u32;
        chosen[step] = numbers[first];
    }
}

/// Makes the best candidate the nearest centre of the rows that it improves.
#[cube(launch)]
fn adopt<F: Float>(
    rows: &Rows<F>,
    frame: &Frame<F>,
    candidates: &Array<Vector<F, Const<4>>>,
    best: &Array<u32>,
    improved: &Array<u32>,
    nearest: &mut Array<F>,
    radii: &mut Array<f32>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS < rows.count {
        let row = rows.first + ABSOLUTE_POS;
        if (improved[row] >> best[0]) % 2 == 1 {
            let distance =
                between(&rows.values, ABSOLUTE_POS, candidates, best[0] as usize, rows.quads);
            nearest[row] = distance;
            radii[row] = upper_bound(frame, distance);
            check_loops(alarm);
        }
    }
}
