//! The part of a tile beside a seam, filtered for comparison.
//!
//! Everything here is in the seam's own axes, `[across, along]`, so that one code serves seams of
//! both directions and its inner loops always run the long way.

use std::ops::Range;

use spanwood_core::{Depth, Image, Real, Sample, stop, with_samples};

use super::FixedPattern;

/// Contrast below this share of the brightness is rounding, not texture.
const FLAT: f64 = 1e-5;
/// The deviation that rounding to whole values leaves: one over the root of 12.
const ROUNDING: f64 = 0.29;

/// A spike lies beyond its neighbours' range by this many times that range.
const SPIKE: f32 = 2.0;

/// How a band is taken from its tile.
#[derive(Clone, Copy)]
pub struct Filter<'a> {
    /// The image axis that runs across the seam: 0 for x, 1 for y.
    pub axis: usize,
    /// The side of the squares of pixels that are summed into one.
    pub bin: usize,
    /// The reach, in binned pixels, of the mean that is subtracted along the seam.
    pub radius: usize,
    /// What every tile shows alike, and is taken out first.
    pub pattern: Option<&'a FixedPattern>,
}

/// Lines of values that run along a seam, with a mean of 0 and a variance of 1, or all zero.
pub struct Band {
    /// Where the first value lies in the binned tile.
    pub origin: [isize; 2],
    /// The number of lines, and their length.
    pub size: [usize; 2],
    /// Whether its contrast could be all the contours that whole values make of smooth shading.
    pub is_faint: bool,
    /// The deviation that the values were divided by.
    pub contrast: f64,
    values: Vec<f32>,
}

impl Band {
    /// Filters the part of `image` that `ranges` give in binned pixels, if enough of it is left.
    ///
    /// Smoothing tempers noise, and subtracting a running mean removes uneven lighting. That mean
    /// runs only along the seam, and values whose filter would leave the range are dropped: so a
    /// spot of the sample gets the same value in both tiles, however thin their overlap.
    pub fn new(image: &Image, filter: Filter, ranges: [Range<usize>; 2]) -> Option<Self> {
        let [lines, length] = ranges.clone().map(|range| range.len());
        let radius = filter.radius;
        let size = [lines.checked_sub(2)?, length.checked_sub(2 * radius)?];
        if size.contains(&0) {
            return None;
        }
        let origin = [ranges[0].start + 1, ranges[1].start + radius].map(|at| at as isize);
        let raw = without_spikes(gather(image, filter, ranges), length);

        let mut values = Vec::with_capacity(size[0] * size[1]);
        let (mut smooth, mut sums) = (vec![0.0; length], vec![0.0; length + 1]);
        let (mut total, mut energy, mut brightness) = (0.0, 0.0, 0.0);
        let share = 4.0 / (2 * radius + 1) as f64;
        for line in 0..size[0] {
            stop::check();
            let [above, middle, below] = [0, 1, 2].map(|k| &raw[(line + k) * length..][..length]);
            for (at, smooth) in smooth.iter_mut().enumerate() {
                *smooth = above[at] + 2.0 * middle[at] + below[at];
            }
            let mut sum = 0.0;
            for (value, running) in smooth.iter().zip(&mut sums[1..]) {
                sum += f64::from(*value);
                *running = sum;
            }
            let [before, here, after] = [0, 1, 2].map(|k| &smooth[radius - 1 + k..][..size[1]]);
            let (from, to) = (&sums[..size[1]], &sums[2 * radius + 1..][..size[1]]);
            values.extend((0..size[1]).map(|at| {
                before[at] + 2.0 * here[at] + after[at] - ((to[at] - from[at]) * share) as f32
            }));
            let [first, second] = moments(&values[line * size[1]..]);
            (total, energy) = (total + first, energy + second);
            brightness += 4.0 * sum.abs() / length as f64;
        }
        // Curved shading leaves a constant.
        let mean = total / values.len() as f64;
        let contrast = (energy / values.len() as f64 - mean * mean).sqrt();
        let is_flat = !(contrast > FLAT * brightness / size[0] as f64 && contrast.is_finite());
        let (mean, scale) = (mean as f32, (1.0 / contrast) as f32);
        values
            .iter_mut()
            .for_each(|value| *value = if is_flat { 0.0 } else { (*value - mean) * scale });
        let gain = 16 * filter.bin.pow(2) * image.channels();
        let is_faint = image.format().depth != Depth::F32 && contrast < ROUNDING * gain as f64;
        Some(Self { origin, size, is_faint, contrast, values })
    }

    /// Removes the stripes that run across both bands, if there are any. Those of a camera, or a
    /// burnt-in bar, would otherwise match themselves at every overlap.
    pub fn remove_stripes(a: &mut Self, b: &mut Self) {
        let profiles = [a.profile(), b.profile()];
        // A camera's stripes lie at the same place in every tile, and the sample's do not.
        let skips =
            [b.origin[1] - a.origin[1], a.origin[1] - b.origin[1]].map(|by| by.max(0) as usize);
        let shared = profiles[0].iter().skip(skips[0]).zip(profiles[1].iter().skip(skips[1]));
        let [aa, bb, ab] =
            shared.fold([0.0; 3], |[aa, bb, ab], (a, b)| [aa + a * a, bb + b * b, ab + a * b]);
        if ab <= 0.2 * f32::sqrt(aa * bb) {
            return;
        }
        for (band, profile) in [a, b].into_iter().zip(profiles) {
            for line in band.values.chunks_exact_mut(band.size[1]) {
                line.iter_mut().zip(&profile).for_each(|(value, stripe)| *value -= stripe);
            }
        }
    }

    /// The median across the band at each place along it. A mean would smear a bright cell over
    /// the faint ones beside it.
    fn profile(&self) -> Vec<f32> {
        let lines: Vec<_> = self.lines().step_by(self.size[0].div_ceil(32)).collect();
        let mut across = Vec::new();
        let median = |at: usize| {
            across.clear();
            across.extend(lines.iter().map(|line| line[at]));
            *across.select_nth_unstable_by(lines.len() / 2, f32::total_cmp).1
        };
        (0..self.size[1]).map(median).collect()
    }

    /// Drops the lines outside a range, unless that is all of them.
    pub fn keep_lines(&mut self, range: Range<isize>) {
        let line = |at: isize| at.saturating_sub(self.origin[0]).clamp(0, self.size[0] as isize);
        let (from, to) = (line(range.start) as usize, line(range.end) as usize);
        if from < to {
            self.values.truncate(to * self.size[1]);
            self.values.drain(..from * self.size[1]);
            (self.origin[0], self.size[0]) = (self.origin[0] + from as isize, to - from);
        }
    }

    /// `length` values from a place in the binned tile.
    pub fn run(&self, [across, along]: [isize; 2], length: usize) -> &[f32] {
        let [line, at] = [across - self.origin[0], along - self.origin[1]].map(|at| at as usize);
        &self.values[line * self.size[1] + at..][..length]
    }

    pub fn lines(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.size[1])
    }
}

/// The sum of the values, and that of their squares.
fn moments(values: &[f32]) -> [f64; 2] {
    let (mut sums, mut squares) = ([0.0; 8], [0.0; 8]);
    let mut add = |block: &[f32]| {
        for ((sum, square), &value) in sums.iter_mut().zip(&mut squares).zip(block) {
            *sum += f64::from(value);
            *square += f64::from(value).powi(2);
        }
    };
    let (blocks, rest) = values.as_chunks::<8>();
    blocks.iter().for_each(|block| add(block));
    add(rest);
    [sums.iter().sum(), squares.iter().sum()]
}

/// The binned brightness of a part of the image, as lines along the seam.
pub fn gather(image: &Image, filter: Filter, mut ranges: [Range<usize>; 2]) -> Vec<f32> {
    ranges.rotate_left(filter.axis);
    let [width, height] = ranges.clone().map(|range| range.len());
    let mut binned =
        with_samples!(image.samples(), all => bin(all, image, filter.bin, ranges.clone()));
    if !binned.iter().fold(true, |finite, value| finite & value.is_finite()) {
        let finite = binned.iter().filter(|value| value.is_finite());
        let sum: f64 = finite.clone().map(|&value| f64::from(value)).sum();
        let mean = (sum / finite.count().max(1) as f64) as f32;
        binned.iter_mut().filter(|value| !value.is_finite()).for_each(|value| *value = mean);
    }
    if let Some(pattern) = filter.pattern {
        pattern.remove(&mut binned, filter.bin, ranges);
    }
    if filter.axis == 1 {
        return binned;
    }
    let mut turned = vec![0.0; binned.len()];
    transpose::transpose(&binned, &mut turned, width, height);
    turned
}

fn bin<T: Sample>(all: &[T], image: &Image, bin: usize, [x, y]: [Range<usize>; 2]) -> Vec<f32> {
    let (stride, group) = (image.size()[0] * image.channels(), bin * image.channels());
    let mut binned = Vec::with_capacity(x.len() * y.len());
    let mut sums = vec![0.0; x.len() * group];
    for y in y {
        sums.fill(0.0);
        for row in y * bin..(y + 1) * bin {
            let row = &all[row * stride + x.start * group..];
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += value.into());
        }
        match group {
            1 => binned.extend(&sums),
            2 => binned.extend(sums.as_chunks().0.iter().map(|[left, right]| left + right)),
            _ => binned.extend(sums.chunks_exact(group).map(|sums| sums.iter().sum::<f32>())),
        }
    }
    binned
}

/// Levels each value that stands far outside the range of its eight neighbours. Optics spread the
/// sample's finest detail over several pixels, so it is a camera's hot or dead pixel. Those lie at
/// the same places in every tile, and would match each other.
fn without_spikes(raw: Vec<f32>, length: usize) -> Vec<f32> {
    let (mut level, last) = (raw.clone(), raw.len() / length - 1);
    for (line, level) in level.chunks_exact_mut(length).enumerate() {
        // The outer lines have neighbours on one side only.
        let beside = [line.abs_diff(1), last - (last - line).abs_diff(1)];
        let [above, below, own] =
            [beside[0], beside[1], line].map(|at| &raw[at * length..][..length]);
        let threes = above.windows(3).zip(below.windows(3)).zip(own.windows(3));
        for (value, ((a, b), own)) in level[1..].iter_mut().zip(threes) {
            let around = [a[0], a[1], a[2], b[0], b[1], b[2], own[2]];
            let low = around.into_iter().fold(own[0], Real::smaller);
            let high = around.into_iter().fold(own[0], Real::larger);
            let nearest = own[1].larger(low).smaller(high);
            *value = if (own[1] - nearest).abs() > SPIKE * (high - low) { nearest } else { own[1] };
        }
    }
    level
}
