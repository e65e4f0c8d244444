//! Sorting pairs of numbers, by merging ever longer runs.

use cubecl::prelude::*;
use spanwood_core::Result;

use crate::device::{Buffer, CUBE, Device, spread};

/// The sorted runs that one pass merges.
const WAYS: usize = 4;
/// In a long run, every so many pairs are ranked first, which narrows the search for those between.
const SPACING: usize = 32;
/// The shortest run, and the fewest pairs, for which that is worth a launch.
const LONG_RUN: usize = 1 << 10;
const MANY: usize = 1 << 19;

/// Sorted runs of `2^bits` pairs.
#[derive(CubeType, CubeLaunch)]
struct Runs<E: Numeric> {
    pairs: Array<Vector<E, Const<2>>>,
    count: usize,
    bits: usize,
}

/// The pairs in lexicographic order, and where each of those was. It overwrites its input.
pub fn sort_pairs<R: Runtime, E: Numeric>(
    device: &Device<R>,
    pairs: Buffer<E>,
) -> Result<(Buffer<E>, Buffer<u32>)> {
    let (client, count) = (&device.client, pairs.len() / 2);
    let mut sorted = (pairs, device.ascending(count)?);
    let mut spare = (device.empty(2 * count)?, device.empty(count)?);
    let samples = count.div_ceil(SPACING);
    let ranks = device.empty::<u32>((WAYS - 1) * samples)?;
    for bits in (0..).step_by(WAYS.ilog2() as usize).take_while(|bits| 1 << bits < count) {
        let runs = || RunsLaunch::new(sorted.0.arg(), count, bits);
        let is_sampled = 1 << bits >= LONG_RUN && count >= MANY;
        // SAFETY: each unit reads and writes below the count, or its own sample's ranks and the next.
        // A pair's new place is below the count too, since no rank exceeds the length of its run.
        unsafe {
            if is_sampled {
                rank_samples::launch_unchecked::<E, R>(
                    client,
                    spread(samples),
                    CUBE,
                    runs(),
                    ranks.arg(),
                );
            }
            merge::launch_unchecked::<E, R>(
                client,
                spread(count),
                CUBE,
                runs(),
                is_sampled.into(),
                ranks.arg(),
                sorted.1.arg(),
                spare.0.arg(),
                spare.1.arg(),
            );
        }
        std::mem::swap(&mut sorted, &mut spare);
    }
    Ok(sorted)
}

#[cube]
pub fn pair<E: Numeric>(first: E, second: E) -> Vector<E, Const<2>> {
    let mut both = Vector::<E, Const<2>>::new(first);
    both[1] = second;
    both
}

#[cube]
pub fn precedes<E: Numeric>(a: Vector<E, Const<2>>, b: Vector<E, Const<2>>) -> bool {
    a[0] < b[0] || (a[0] == b[0] && a[1] < b[1])
}

/// One pair's rank in each of the other runs that merge with its own: a range that must hold it.
#[derive(CubeType)]
struct Bisection {
    starts: Array<usize>,
    lows: Array<usize>,
    highs: Array<usize>,
}

#[cube]
fn begin<E: Numeric>(runs: &Runs<E>, at: usize) -> Bisection {
    let mut bisection = Bisection {
        starts: Array::<usize>::new(WAYS - 1),
        lows: Array::<usize>::new(WAYS - 1),
        highs: Array::<usize>::new(WAYS - 1),
    };
    let own = at >> runs.bits;
    #[unroll]
    for way in 0..WAYS - 1 {
        let other = min(own / WAYS * WAYS + (own + 1 + way) % WAYS, (runs.count >> runs.bits) + 1);
        let start = min(other << runs.bits, runs.count);
        bisection.starts[way] = start;
        bisection.lows[way] = 0;
        bisection.highs[way] = min(1usize.runtime() << runs.bits, runs.count - start);
    }
    bisection
}

/// Bisects the ranges side by side, so that their loads overlap. Equal pairs keep their order.
#[cube]
fn finish<E: Numeric>(bisection: &mut Bisection, runs: &Runs<E>, at: usize) {
    let (key, mut widths) = (runs.pairs[at], 0usize.runtime());
    #[unroll]
    for way in 0..WAYS - 1 {
        widths |= bisection.highs[way] - bisection.lows[way];
    }
    while widths > 0 {
        #[unroll]
        for way in 0..WAYS - 1 {
            let (low, high, start) =
                (bisection.lows[way], bisection.highs[way], bisection.starts[way]);
            let middle = (low + high) / 2;
            let other = runs.pairs[min(start + middle, runs.count - 1)];
            let ties = other[0] == key[0] && other[1] == key[1] && start < at;
            let is_before = low < high && (precedes::<E>(other, key) || ties);
            bisection.lows[way] = select(is_before, middle + 1, low);
            bisection.highs[way] = select(is_before, high, middle);
        }
        widths /= 2;
    }
}

#[cube(launch_unchecked)]
fn rank_samples<E: Numeric>(runs: &Runs<E>, ranks: &mut Array<u32>) {
    let at = ABSOLUTE_POS * SPACING;
    if at < runs.count {
        let mut bisection = begin::<E>(runs, at);
        finish::<E>(&mut bisection, runs, at);
        #[unroll]
        for way in 0..WAYS - 1 {
            ranks[(WAYS - 1) * ABSOLUTE_POS + way] = bisection.lows[way] as u32;
        }
    }
}

/// A pair's new place is its rank among all the runs that merge.
#[cube(launch_unchecked)]
fn merge<E: Numeric>(
    runs: &Runs<E>,
    is_sampled: u32,
    ranks: &Array<u32>,
    order: &Array<u32>,
    merged_pairs: &mut Array<Vector<E, Const<2>>>,
    merged_order: &mut Array<u32>,
) {
    let at = ABSOLUTE_POS;
    if at >= runs.count {
        terminate!();
    }
    let (own, mut bisection) = (at >> runs.bits, begin::<E>(runs, at));
    if is_sampled == 1 {
        let (sample, next) = (at / SPACING, (at / SPACING + 1) * SPACING);
        #[unroll]
        for way in 0..WAYS - 1 {
            bisection.lows[way] = ranks[(WAYS - 1) * sample + way] as usize;
            if next < runs.count && next >> runs.bits == own {
                bisection.highs[way] = ranks[(WAYS - 1) * (sample + 1) + way] as usize;
            }
        }
    }
    finish::<E>(&mut bisection, runs, at);
    let mut place = at - ((own % WAYS) << runs.bits);
    #[unroll]
    for way in 0..WAYS - 1 {
        place += bisection.lows[way];
    }
    merged_pairs[place] = runs.pairs[at];
    merged_order[place] = order[at];
}

#[cfg(test)]
mod tests {
    use spanwood_core::Random;

    use super::*;
    use crate::device::{Api, Client};

    #[test]
    fn pairs_are_sorted_stably_with_and_without_samples() {
        let Ok(Client::Wgpu(device)) = Client::open(Api::Wgpu, 0) else { panic!("no adapter") };
        for count in [1, 2, 17, 4097, MANY + 77] {
            let draw = |at: usize| (Random(1).branch(at).0 % 99) as u32;
            let pairs = Vec::from_iter((0..count).map(|at| [draw(2 * at), draw(2 * at + 1)]));
            let found = device
                .run(|| device.read(&sort_pairs(&device, device.upload(pairs.as_flattened())?)?.1));
            let mut expected = Vec::from_iter(0..count as u32);
            expected.sort_by_key(|&at| pairs[at as usize]);
            assert!(found.unwrap() == expected, "{count} pairs");
        }
    }
}
