//! What the optics and the camera add to every tile alike, such as dust.
//!
//! It is the tiles' median at each pixel. That median also holds a trace of the sample, and to
//! divide by the trace would print it on every tile. So two medians are taken, of different tiles:
//! their difference is all trace, and the pattern is kept only where their mean is far above it.

use std::ops::Range;

use spanwood_core::parallel::*;
use spanwood_core::{Image, Real, Result, reserve, stop};

use super::band::{Filter, gather};
use crate::stitch::polynomial::{BLOCKS, fit};
use crate::stitch::statistics::{median, quantile};

/// With fewer tiles, a half has no median that ignores the sample.
const LEAST_TILES: usize = 3;
/// The tiles of each half that are read, and how many of them, the emptiest, make its median.
const SAMPLED: usize = 12;
const KEPT: usize = 7;
/// The most memory that the binned tiles take.
const MOST_BYTES: usize = 384 << 20;
/// The side, in binned pixels, of the blocks in which the pattern is kept or not.
const BLOCK: usize = 8;
/// The pattern is kept where its energy is this many times that of the sample's trace.
const SIGNIFICANT: f64 = 4.0;
/// The reach, in binned pixels, of the running means that leave only smooth shading.
const SHADING_RADIUS: usize = 24;

/// A gain and an offset for each binned pixel, which take the pattern out of a tile.
pub struct FixedPattern {
    bin: usize,
    size: [usize; 2],
    corrections: Vec<[f32; 2]>,
}

impl FixedPattern {
    /// Looks at the first tiles of each half, passing over those that cannot be read. Returns
    /// `None` if there are too few, or they share nothing.
    pub fn estimate<'a, T: Sync>(
        halves: &[Vec<T>; 2],
        size: [usize; 2],
        read: impl Fn(&T) -> Result<Image<'a>> + Sync,
    ) -> Result<Option<Self>> {
        let bin = super::bin(size);
        let size @ [width, height] = size.map(|side| side / bin);
        if halves.iter().any(|half| half.len() < LEAST_TILES) || width.min(height) < 2 * BLOCK {
            return Ok(None);
        }
        let sampled = (MOST_BYTES / (8 * width * height)).clamp(LEAST_TILES, SAMPLED);
        // Beside the tiles there are a few images of the same size.
        reserve(4 * width * height * (2 * sampled + 8), format_args!("the tiles' fixed pattern"))?;
        let filter = Filter { axis: 1, bin, radius: 0, pattern: None };
        let binned =
            |tile| Some(Binned::new(gather(&read(tile).ok()?, filter, [0..height, 0..width])));
        let mut halves = halves.each_ref().map(|half| {
            let mut tiles: Vec<Binned> = half.par_iter().take(sampled).filter_map(binned).collect();
            tiles.sort_by(|a, b| a.roughness.total_cmp(&b.roughness));
            tiles.truncate(KEPT);
            tiles
        });
        if halves.iter().any(|half| half.len() < LEAST_TILES) {
            return Ok(None);
        }
        equalise(&mut halves);
        let [mut common, mut trace] = halves.map(|half| medians(&half));
        for (one, other) in common.iter_mut().zip(&mut trace) {
            (*one, *other) = ((*one + *other) / 2.0, (*one - *other) / 2.0);
        }
        let (marks, trace) = join(|| detail(&common, size), || detail(&trace, size));
        let kept = significant_blocks(&marks, &trace, size);
        if !kept.contains(&true) {
            return Ok(None);
        }
        let across = width.div_ceil(BLOCK);
        let correction = |(at, (&value, &mark)): (usize, (&f32, &f32))| {
            let shading = value - mark;
            match kept[at / width / BLOCK * across + at % width / BLOCK] {
                false => [1.0, 0.0],
                // Dust takes a share of the light. What leaves next to none cannot be divided by.
                true if shading > 0.0 && value > 0.1 * shading => [shading / value, 0.0],
                true => [1.0, -mark],
            }
        };
        let corrections = common.iter().zip(&marks).enumerate().map(correction).collect();
        Ok(Some(Self { bin, size, corrections }))
    }

    /// Corrects the rows of a part of a tile, whose values are sums of `bin` by `bin` pixels.
    pub fn remove(&self, values: &mut [f32], bin: usize, [x, y]: [Range<usize>; 2]) {
        let share = (bin as f32 / self.bin as f32).powi(2);
        let own = |at: usize, k: usize| (at * bin / self.bin).min(self.size[k] - 1);
        let columns: Vec<usize> = x.map(|x| own(x, 0)).collect();
        for (row, y) in values.chunks_exact_mut(columns.len().max(1)).zip(y) {
            let corrections = &self.corrections[own(y, 1) * self.size[0]..];
            for (value, &column) in row.iter_mut().zip(&columns) {
                let [gain, offset] = corrections[column];
                *value = *value * gain + offset * share;
            }
        }
    }
}

struct Binned {
    values: Vec<f32>,
    brightness: f64,
    /// The mean difference between pixels a little way apart, which is least in a blank tile.
    roughness: f64,
}

impl Binned {
    fn new(values: Vec<f32>) -> Self {
        let runs = values.windows(5).step_by((values.len() >> 13) | 1);
        let brightness = median(runs.clone().map(|run| f64::from(run[0])));
        let roughness = runs.map(|run| f64::from(run[0] - run[4]).abs()).sum();
        Self { values, brightness, roughness }
    }
}

/// Scales the tiles to one brightness, or the median would be the same tile at every pixel.
fn equalise(halves: &mut [Vec<Binned>]) {
    let usual = median(halves.iter().flatten().map(|tile| tile.brightness));
    for tile in halves.iter_mut().flatten().filter(|tile| tile.brightness > 0.0 && usual > 0.0) {
        let scale = (usual / tile.brightness) as f32;
        tile.values.iter_mut().for_each(|value| *value *= scale);
    }
}

/// The median at each pixel. An odd-even transposition sort orders a whole run of pixels at once.
fn medians(tiles: &[Binned]) -> Vec<f32> {
    const RUN: usize = 1024;
    let (count, mut medians) = (tiles.len(), vec![0.0; tiles[0].values.len()]);
    medians.par_chunks_mut(RUN).enumerate().for_each(|(run, medians)| {
        let part = |tile: &Binned| tile.values[run * RUN..][..medians.len()].to_vec();
        let mut ranks: Vec<Vec<f32>> = tiles.iter().map(part).collect();
        for round in 0..count {
            for [low, high] in ranks[round % 2..].as_chunks_mut().0 {
                for (low, high) in low.iter_mut().zip(high) {
                    (*low, *high) = (low.smaller(*high), low.larger(*high));
                }
            }
        }
        let middle = ranks[(count - 1) / 2].iter().zip(&ranks[count / 2]);
        medians.iter_mut().zip(middle).for_each(|(median, (a, b))| *median = (a + b) / 2.0);
    });
    medians
}

/// The values less their smooth shading.
fn detail(values: &[f32], size: [usize; 2]) -> Vec<f32> {
    // Running means alone would leave the slope of the shading at the edges, where the seams are.
    let centre = |block: usize, k: usize| (2 * block + 1) * size[k] / (2 * BLOCKS);
    let at =
        |block| f64::from(values[centre(block / BLOCKS, 1) * size[0] + centre(block % BLOCKS, 0)]);
    let surface = values.iter().zip(fit(std::array::from_fn(at), size));
    let mut detail: Vec<f32> = surface.map(|(value, surface)| value - surface as f32).collect();
    let shading = blurred(&detail, size, SHADING_RADIUS, 3);
    detail.iter_mut().zip(shading).for_each(|(value, shading)| *value -= shading);
    detail
}

/// Running means in both directions, which near a Gaussian as they are repeated.
fn blurred(values: &[f32], [width, height]: [usize; 2], radius: usize, passes: usize) -> Vec<f32> {
    let (mut values, mut spare) = (values.to_vec(), vec![0.0; values.len()]);
    for [width, height] in [[width, height], [height, width]] {
        stop::check();
        for _ in 0..passes {
            running_means(&values, width, radius.min(height - 1), &mut spare);
            std::mem::swap(&mut values, &mut spare);
        }
        transpose::transpose(&values, &mut spare, width, height);
        std::mem::swap(&mut values, &mut spare);
    }
    values
}

/// Means down the columns. The rows are mirrored beyond the first and the last.
fn running_means(values: &[f32], width: usize, radius: usize, means: &mut [f32]) {
    let last = values.len() / width - 1;
    let row = |at: usize| &values[(last - last.abs_diff(at.abs_diff(radius))) * width..][..width];
    let (mut sums, share) = (vec![0.0; width], 1.0 / (2 * radius + 1) as f64);
    for at in 0..2 * radius {
        sums.iter_mut().zip(row(at)).for_each(|(sum, &value)| *sum += f64::from(value));
    }
    for (y, means) in means.chunks_exact_mut(width).enumerate() {
        let ends = row(y).iter().zip(row(y + 2 * radius));
        for ((mean, sum), (&first, &next)) in means.iter_mut().zip(&mut sums).zip(ends) {
            *sum += f64::from(next);
            *mean = (*sum * share) as f32;
            *sum -= f64::from(first);
        }
    }
}

/// Whether each block, or one beside it, holds far more of the marks than the trace explains.
fn significant_blocks(marks: &[f32], trace: &[f32], size: [usize; 2]) -> Vec<bool> {
    let [across, down] = size.map(|side| side.div_ceil(BLOCK));
    let energies = |values: &[f32]| {
        let mut energies = vec![0.0; across * down];
        for (y, row) in blurred(values, size, 1, 1).chunks_exact(size[0]).enumerate() {
            for (energy, run) in energies[y / BLOCK * across..].iter_mut().zip(row.chunks(BLOCK)) {
                *energy += run.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>();
            }
        }
        energies
    };
    let (marks, trace) = join(|| energies(marks), || energies(trace));
    // One block is too small a sample of the trace, so nearly the most of any block stands for it.
    let usual = quantile(trace.iter().copied(), 0.99);
    let stands_out = |block: usize| marks[block] > SIGNIFICANT * usual.max(trace[block]);
    let near = |at: usize, count: usize| at.saturating_sub(1)..(at + 2).min(count);
    let is_kept = |block: usize| {
        near(block / across, down)
            .any(|y| near(block % across, across).any(|x| stands_out(y * across + x)))
    };
    (0..across * down).map(is_kept).collect()
}
