//! The origins of the frames that rows are multiplied in.
//!
//! The filter's error grows with a row's distance from its origin. So each group of rows that is far
//! from the rest, and large enough to have several centres, gets an origin of its own. Each row uses
//! the nearest, and the centres are framed for each. This decides only the time, never a result.

use cubecl::prelude::*;
use spanwood_core::{CHAIN, Frame, Real, Result};

use super::table::{Piece, Rows};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::points::distance::between;

const MOST_ORIGINS: usize = 32;
/// The fewest sampled rows in a group, and the fewest centres that it should have.
const LEAST_IN_GROUP: usize = 4;
/// The rows at which the centres' spacing is estimated.
const TRIED_ROWS: usize = 5;
/// How many such spacings from its origin a row may be: in few columns, and in many, where the
/// nearest centres differ less.
const REACH: [f64; 2] = [64.0, 12.0];

/// Frames for rows like those of a sample, which will have that many centres. They have one scale.
pub fn frames<F: Real>(sample: &[F], stride: usize, centres: usize) -> Vec<Frame<F>> {
    let rows = Vec::from_iter(sample.chunks(stride));
    let mut frames = vec![Frame::new(sample, stride)];
    let least = (LEAST_IN_GROUP * rows.len() / centres).max(LEAST_IN_GROUP);
    if least > rows.len() / 2 {
        return frames;
    }
    let mut spacings =
        Vec::from_iter(rows.iter().step_by(rows.len().div_ceil(TRIED_ROWS)).map(|probe| {
            let mut distances =
                Vec::from_iter(rows.iter().map(|row| F::rough_distance(probe, row)));
            *distances.select_nth_unstable_by(least - 1, f64::total_cmp).1
        }));
    spacings.sort_by(f64::total_cmp);
    let spacing = spacings[spacings.len() / 2];
    let reach = spacing * REACH[usize::from(stride > CHAIN)].powi(2);
    let mut far = rows;
    far.retain(|row| reach > 0.0 && F::rough_distance(row, &frames[0].centre) > reach);
    while far.len() >= least && frames.len() < MOST_ORIGINS {
        let seed = far[0];
        let group = Vec::from_iter(far.extract_if(.., |row| F::rough_distance(row, seed) <= reach));
        if group.len() >= least {
            frames.push(Frame::new(&group.concat(), stride));
        }
    }
    if frames.len() > 1 {
        // The spread of the whole sample may be that between the groups.
        let exponent = (-0.5 * spacing.log2()).round().min(f64::from(F::MAX_EXP / 2 - 1));
        frames.iter_mut().for_each(|frame| frame.scale = F::from_f64(exponent.exp2()));
    }
    frames
}

/// The rows of a piece that are nearest to each origin, for the origins that have any.
pub fn members<R: Runtime, F: Scalar>(
    device: &Device<R>,
    piece: &Piece<F>,
    origins: &Piece<F>,
) -> Result<Vec<(usize, Buffer<u32>)>> {
    let (client, rows) = (&device.client, piece.rows.len());
    if origins.rows.len() == 1 {
        return Ok(vec![(0, device.ascending(rows)?)]);
    }
    let (nearest, alarm) = (device.empty::<u32>(rows)?, device.alarm.arg());
    find_nearest::launch::<F, R>(
        client,
        spread(rows),
        CUBE,
        piece.arg(),
        origins.arg(),
        nearest.arg(),
        alarm,
    );
    let mut lists = vec![Vec::new(); origins.rows.len()];
    (0u32..).zip(device.read(&nearest)?).for_each(|(row, origin)| lists[origin as usize].push(row));
    let lists = lists.iter().enumerate().filter(|(_, rows)| !rows.is_empty());
    lists.map(|(origin, rows)| Ok((origin, device.upload(rows)?))).collect()
}

#[cube(launch)]
fn find_nearest<F: Float>(
    rows: &Rows<F>,
    origins: &Rows<F>,
    nearest: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS < rows.count {
        let mut least = F::max_value();
        let mut chosen = 0u32.runtime();
        for origin in 0..origins.count {
            let distance = between(&rows.values, ABSOLUTE_POS, &origins.values, origin, rows.quads);
            chosen = select(distance < least, origin as u32, chosen);
            least = min(least, distance);
        }
        nearest[ABSOLUTE_POS] = chosen;
        check_loops(alarm);
    }
}

#[cfg(test)]
mod tests {
    use spanwood_core::{Random, SAMPLE};

    use super::*;

    #[test]
    fn only_far_groups_with_several_centres_have_origins() {
        let count = |groups: usize, apart: f64, centres: usize| {
            let value =
                |at: usize| Random(1).branch(at).uniform() + apart * (at / 32 % groups) as f64;
            frames(&Vec::from_iter((0..32 * SAMPLE).map(value)), 32, centres).len()
        };
        assert_eq!([count(1, 0.0, 256), count(3, 1.0, 256), count(3, 1e4, 3)], [1, 1, 1]);
        assert_eq!([count(3, 1e4, 256), count(9, 1e4, 256)], [3, 9]);
    }

    #[test]
    fn a_far_group_of_identical_rows_leaves_the_scale_to_the_others() {
        let value =
            |at: usize| if at / 32 % 20 == 1 { -9999.0 } else { Random(1).branch(at).uniform() };
        let frames = frames(&Vec::from_iter((0..32 * SAMPLE).map(value)), 32, 256);
        assert_eq!(Vec::from_iter(frames.iter().map(|frame| frame.scale)), [0.5, 0.5]);
    }
}
