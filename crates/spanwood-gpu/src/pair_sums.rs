//! [`PairSums`], with a unit for each sum and a launch for each run of the other points.
//!
//! Each pair is measured from both ends, since a sum must take its terms in order.

use cubecl::prelude::*;
use spanwood_core::{Length, Norm, PairSums, Result, Span, Term};

use crate::device::{CUBE, Device, check_loops, spread};
use crate::points::distance::between_by;

/// About the turns of a unit's loops in one launch.
const TURNS: usize = 1 << 15;
/// The launches between two reports of progress, each of which waits for the device.
const BATCH: usize = 16;

pub fn pair_sums<R: Runtime>(device: &Device<R>, task: &PairSums, span: Span) -> Result<Vec<f64>> {
    let PairSums { coordinates, stride, norm, weights, length, term, wanted } = *task;
    let (scales, exponent, least_base) = match term {
        Term::Length => (weights, Some(0), 0.0),
        Term::InversePower { scales, exponent } => {
            (scales, exponent.whole(), exponent.least_base())
        }
    };
    let (Some(exponent), Length::Squared | Length::Root) = (exponent, length) else {
        return Err(device.unavailable("only the CPU sums arcs and fractional powers"));
    };
    let (count, quads) = (weights.len(), stride.div_ceil(4));
    device.require::<f64>()?;
    device.reserve((8 * count * (4 * quads + 3)) as u64)?;
    let points = if stride.is_multiple_of(4) {
        device.upload(coordinates)?
    } else {
        let zeros = &[0.0; 4][stride % 4..];
        let padded = coordinates.chunks(stride).flat_map(|row| row.iter().chain(zeros));
        device.upload(&Vec::from_iter(padded.copied()))?
    };
    let (weights, scales) = (device.upload(weights)?, device.upload(&scales[..wanted])?);
    let limits = device.upload(&[f64::MIN_POSITIVE, least_base])?;
    let sums = device.upload(&vec![0.0f64; wanted])?;
    let bits = exponent.max(1).ilog2();
    let run = (TURNS / (quads + bits as usize + 4)).max(1);
    for (launch, first) in (0..count).step_by(run).enumerate() {
        let end = count.min(first + run);
        add_terms::launch::<f64, R>(
            &device.client,
            spread(wanted),
            CUBE,
            points.arg(),
            quads,
            first,
            end,
            weights.arg(),
            scales.arg(),
            limits.arg(),
            exponent,
            bits,
            u32::from(length == Length::Root),
            sums.arg(),
            device.alarm.arg(),
            norm,
        );
        if (launch + 1) % BATCH == 0 {
            let report = || span.report(end as f32 / count as f32);
            device.finish_while(report).and_then(|()| report())?;
        }
    }
    device.read(&sums)
}

/// Adds the terms of the points from `first` to `end`. An exponent of 0 stands for the length
/// itself, and any other has `bits` bits below its highest. `limits` holds the least normal value
/// and the least base.
#[cube(launch)]
fn add_terms<F: Float>(
    points: &Array<Vector<F, Const<4>>>,
    quads: usize,
    first: usize,
    end: usize,
    weights: &Array<F>,
    scales: &Array<F>,
    limits: &Array<F>,
    exponent: u32,
    bits: u32,
    takes_root: u32,
    sums: &mut Array<F>,
    alarm: &mut Array<u32>,
    #[comptime] norm: Norm,
) {
    let own = ABSOLUTE_POS;
    if own < sums.len() {
        let mut sum = sums[own];
        for other in first..end {
            let mut term = between_by::<F>(points, own * quads, 1usize, points, other, quads, norm);
            if takes_root != 0 {
                term = F::sqrt(term);
            }
            if exponent != 0 {
                let inverse = select(term < limits[0], F::new(0.0), F::new(1.0) / term);
                let base = max(inverse * scales[own], limits[1]);
                term = base;
                for done in 0..bits {
                    let is_set = (exponent >> (bits - 1 - done)) & 1 == 1;
                    term = term * term * select(is_set, base, F::new(1.0));
                }
            }
            sum = fma(term, weights[other], sum);
        }
        sums[own] = sum;
        check_loops(alarm);
    }
}
