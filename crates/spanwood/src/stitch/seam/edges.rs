//! Telling tiles that only touch from tiles that overlap.
//!
//! A cell that lies across the join of two touching tiles looks alike on both sides, so their
//! strips correlate at an overlap of a few pixels. The outermost lines tell the two cases apart.
//! If the tiles overlap by d pixels, the last line of one is line d - 1 of the other. If they only
//! touch, it is most like line 0.

use spanwood_core::{Depth, Image};

use super::band::{Filter, gather};
use super::{discounted, turned};
use crate::stitch::statistics::{participation, quantile};

/// The standard errors by which a correlation of two lines must exceed zero.
const SIGNIFICANT: f64 = 3.7;
/// The logarithm of a ratio of two mean squares that noise alone gives a stretch.
const NOISE: f64 = 0.5;
/// The share of a line's energy by which uneven lighting can make two views of it differ.
const LIGHTING: f64 = 0.02;
/// The mean square that rounding to whole values, and compression, can leave.
const ROUNDING: f64 = 0.3;

/// The lines of two tiles that run along their seam.
pub struct Edges<'a> {
    tiles: [&'a Image<'a>; 2],
    filter: Filter<'a>,
    size: [usize; 2],
    outermost: [Vec<f64>; 2],
}

impl<'a> Edges<'a> {
    /// `filter` takes whole pixels.
    pub fn new(a: &'a Image<'a>, b: &'a Image<'a>, filter: Filter<'a>) -> Self {
        let size = turned(a.size(), filter.axis);
        let mut edges = Self { tiles: [a, b], filter, size, outermost: Default::default() };
        edges.outermost = [0, 1].map(|tile| edges.line(tile, 0));
        edges
    }

    /// How well each outermost line matches the line of the other tile that it would be at an
    /// overlap of `depth` pixels. At a depth of 1 that is the other outermost line.
    pub fn agreement(&self, depth: usize, along: isize) -> f64 {
        let inward = depth.clamp(1, self.size[0]) - 1;
        let [a, b] = &self.outermost;
        if inward == 0 {
            return correlation(a, b, along);
        }
        (correlation(a, &self.line(1, inward), along)
            + correlation(&self.line(0, inward), b, along))
            / 2.0
    }

    /// The log odds, roughly, that the lines which [`agreement`](Self::agreement) pairs show one
    /// part of the sample. Unlike a correlation they are 0 where the lines are blank, and negative
    /// where a cell in one is missing from the other or is of another brightness.
    pub fn log_odds(&self, depth: usize, along: isize) -> f64 {
        match depth.clamp(1, self.size[0]) - 1 {
            0 => self.compare([0, 0], along),
            inward => (self.compare([0, inward], along) + self.compare([inward, 0], along)) / 2.0,
        }
    }

    /// In each stretch, take the mean square difference d of a line of each tile, that of unrelated
    /// lines u, and that of lines 2 pixels apart in one tile n. It adds ln(u / d) - 2 ln(d / n),
    /// where each term counts only as far as it exceeds [`NOISE`].
    fn compare(&self, inward: [usize; 2], along: isize) -> f64 {
        let ([lines, length], radius) = (self.size, self.filter.radius);
        let length = length.saturating_sub(along.unsigned_abs());
        let stretches = length / (2 * radius + 1).max(16);
        if stretches == 0 || lines < 16 {
            return 0.0;
        }
        let [[a, a_near, a_far], [b, b_near, b_far]] = [0, 1].map(|tile| {
            let skip = [along, -along][tile].max(0) as usize;
            [0, 2, lines / 4].map(|further| {
                let at = inward[tile] + further;
                let raw = self.raw(tile, if at < lines { at } else { inward[tile] - further });
                let raw = &raw[skip..][..length];
                // A cell at the end of the seam may be its only one.
                let (first, last) = (vec![raw[0]; radius], vec![raw[length - 1]; radius]);
                self.detail(&[&first, raw, &last].concat())
            })
        });
        let blank = vec![0.0; length];
        let terms = (0..stretches).map(|stretch| {
            let range = stretch * length / stretches..(stretch + 1) * length / stretches;
            let apart = |a: &[f64], b: &[f64]| {
                range.clone().map(|at| (a[at] - b[at]).powi(2)).sum::<f64>() / range.len() as f64
            };
            // The far lines have a camera's stripes too, so those count for nothing.
            let energy = apart(&a, &blank) + apart(&b, &blank);
            let unrelated = energy.min(apart(&a, &b_far) + apart(&b, &a_far));
            [apart(&a, &b), unrelated, (apart(&a, &a_near) + apart(&b, &b_near)) / 2.0]
        });
        let terms: Vec<[f64; 3]> = terms.collect();
        let is_whole = self.tiles[0].format().depth != Depth::F32;
        let least = if is_whole { ROUNDING } else { f64::MIN_POSITIVE };
        let least = terms.iter().map(|term| 1e-7 * term[1]).fold(least, f64::max);
        let floor = quantile(terms.iter().map(|term| term[2]), 0.25).max(least);
        let excess = |a: f64, b: f64| (libm::log((a + floor) / (b + floor)) - NOISE).max(0.0);
        let odds = |&[d, u, n]: &[f64; 3]| excess(u, d) - 2.0 * excess(d, n + LIGHTING * u);
        terms.iter().map(odds).sum()
    }

    /// Whether the sample runs on from one outermost line to the other: they agree better than
    /// chance allows, and better than at any overlap. A stripe agrees as well at every overlap.
    pub fn is_continuous(&self, along: isize, bin: usize) -> bool {
        let touching = self.agreement(1, along);
        let stripes = self.agreement(self.size[0] / 8, along).max(0.0);
        let [a, b] = &self.outermost;
        // Bartlett's formula for how many values count as one independent sample.
        let lags = 1..=self.filter.radius as isize;
        let grain: f64 = lags.map(|lag| correlation(a, a, lag) * correlation(b, b, lag)).sum();
        let samples = a.len() as f64 / (1.0 + 2.0 * grain.max(0.0));
        let luck = SIGNIFICANT / (samples - 3.0).max(1e-6).sqrt();
        discounted((touching - stripes) / (1.0 - stripes), luck) > 0.0
            && [6, 10, 16].iter().all(|depth| self.agreement(depth * bin, along) < touching)
    }

    /// About how many stretches of the seam bear out that the sample runs on. One cell on each
    /// side can line up by chance.
    pub fn support(&self, along: isize) -> f64 {
        let products: Vec<f64> =
            paired(&self.outermost[0], &self.outermost[1], along).map(|(a, b)| a * b).collect();
        participation(
            products.chunks(2 * self.filter.radius + 1).map(|stretch| stretch.iter().sum()),
        )
    }

    fn line(&self, tile: usize, inward: usize) -> Vec<f64> {
        self.detail(&self.raw(tile, inward))
    }

    /// A line, counted inwards from the seam.
    fn raw(&self, tile: usize, inward: usize) -> Vec<f32> {
        let at = if tile == 0 { self.size[0] - 1 - inward } else { inward };
        gather(self.tiles[tile], self.filter, [at..at + 1, 0..self.size[1]])
    }

    /// The values smoothed and less their running mean, where that has a whole run.
    fn detail(&self, raw: &[f32]) -> Vec<f64> {
        let radius = self.filter.radius;
        let mean = |run: &[f32]| run.iter().copied().map(f64::from).sum::<f64>() / run.len() as f64;
        let runs = raw.windows(2 * radius + 1);
        runs.map(|run| mean(&run[radius - 1..=radius + 1]) - mean(run)).collect()
    }
}

fn paired<'a>(
    a: &'a [f64],
    b: &'a [f64],
    shift: isize,
) -> impl ExactSizeIterator<Item = (&'a f64, &'a f64)> {
    a.iter().skip(shift.max(0) as usize).zip(b.iter().skip((-shift).max(0) as usize))
}

/// Pearson's correlation where `b` is moved along `a` by `shift`, or 0 if either is flat there.
fn correlation(a: &[f64], b: &[f64], shift: isize) -> f64 {
    let pairs = paired(a, b, shift);
    let count = pairs.len() as f64;
    let [a, b, aa, bb, ab] = pairs.fold([0.0; 5], |sums, (a, b)| {
        [sums[0] + a, sums[1] + b, sums[2] + a * a, sums[3] + b * b, sums[4] + a * b]
    });
    let value = (ab - a * b / count) / ((aa - a * a / count) * (bb - b * b / count)).sqrt();
    if value.is_finite() { value } else { 0.0 }
}
