//! Phase correlation, which proposes the shifts that are worth a closer look.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use rustfft::FftPlanner;
use rustfft::num_complex::Complex32;

use super::Shift;
use super::band::Band;

thread_local! {
    /// It keeps its plans, and a job needs only a few sizes.
    static PLANNER: RefCell<FftPlanner<f32>> = RefCell::new(FftPlanner::new());
}

/// How well two bands match at every shift.
pub struct Surface {
    size: [usize; 2],
    /// The shift that the first value stands for.
    origin: Shift,
    values: Vec<Complex32>,
    /// How many pixels of the bands count as one independent sample, by Bartlett's formula.
    pub grain: f64,
}

impl Surface {
    /// Returns `None` if the bands share no frequency, as when one is flat.
    pub fn new(a: &Band, b: &Band) -> Option<Self> {
        let size @ [lines, length] = [0, 1].map(|k| smooth_size(a.size[k].max(b.size[k])));
        // One transform serves both bands: as the real and the imaginary part.
        let mut values = vec![Complex32::ZERO; lines * length];
        for (values, line) in values.chunks_exact_mut(length).zip(a.lines()) {
            values.iter_mut().zip(line).for_each(|(value, &a)| value.re = a);
        }
        for (values, line) in values.chunks_exact_mut(length).zip(b.lines()) {
            values.iter_mut().zip(line).for_each(|(value, &b)| value.im = b);
        }
        let mut spectrum = vec![Complex32::ZERO; values.len()];
        transform(&mut values, &mut spectrum, size);

        let mut magnitudes = vec![0.0; values.len()];
        let mut totals = [0.0; 4];
        let scale = 1.0 / values.len() as f32;
        let mut mirror = vec![Complex32::ZERO; lines];
        for row in 0..length {
            mirror.copy_from_slice(&spectrum[(length - row) % length * lines..][..lines]);
            mirror[1..].reverse();
            let own = &spectrum[row * lines..][..lines];
            let cross = &mut values[row * lines..][..lines];
            let magnitudes = &mut magnitudes[row * lines..][..lines];
            let mut sums = [0.0; 4];
            for at in 0..lines {
                let (own, mirror) = (own[at] * scale, mirror[at].conj() * scale);
                let (of_a, of_b) =
                    (own + mirror, Complex32::new(own.im - mirror.im, mirror.re - own.re));
                // This is the conjugate of the cross spectrum, so a forward transform inverts it.
                cross[at] = of_a.conj() * of_b;
                let power = cross[at].norm_sqr();
                magnitudes[at] = power.sqrt();
                let terms = [of_a.norm_sqr(), of_b.norm_sqr(), power, magnitudes[at]];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += f64::from(sum));
        }
        let [power_a, power_b, cross_power, magnitude] = totals;
        if power_a.min(power_b) < 1e-9 || magnitude <= 0.0 {
            return None;
        }
        // Pure phase would give the frequencies that hold only noise a full vote.
        let floor = magnitude as f32 * scale;
        values.iter_mut().zip(magnitudes).for_each(|(value, size)| *value *= 1.0 / (size + floor));
        transform(&mut values, &mut spectrum, [length, lines]);
        Some(Self {
            size,
            origin: [0, 1].map(|k| a.origin[k] - b.origin[k]),
            values: spectrum,
            grain: values.len() as f64 * cross_power / (power_a * power_b),
        })
    }

    /// The highest peaks within a window, highest first. The surface wraps round, so a peak can
    /// be read as several shifts: each reading in the window is listed.
    pub fn peaks(&self, [across, along]: &[RangeInclusive<isize>; 2], most: usize) -> Vec<Shift> {
        let wrap = |k: usize, shift: isize| {
            (shift - self.origin[k]).rem_euclid(self.size[k] as isize) as usize
        };
        let columns: Vec<_> = (along.start() - 1..=along.end() + 1).map(|at| wrap(1, at)).collect();
        let mut peaks: Vec<(f32, Shift)> = Vec::new();
        let mut least = 0.0;
        for across in across.clone() {
            let lines =
                [-1, 0, 1].map(|step| &self.values[wrap(0, across + step) * self.size[1]..]);
            for (along, columns) in along.clone().zip(columns.windows(3)) {
                let height = lines[1][columns[1]].re;
                if height > least
                    && lines.iter().all(|line| columns.iter().all(|&at| line[at].re <= height))
                {
                    let rank = peaks.partition_point(|peak| peak.0 >= height);
                    peaks.insert(rank, (height, [across, along]));
                    peaks.truncate(most);
                    least = peaks.get(most - 1).map_or(0.0, |peak| peak.0);
                }
            }
        }
        peaks.into_iter().map(|peak| peak.1).collect()
    }
}

/// The Fourier transform of `rows` by `columns` values, transposed. The input is spoilt.
fn transform(input: &mut [Complex32], output: &mut [Complex32], [rows, columns]: [usize; 2]) {
    let plan = |length| PLANNER.with_borrow_mut(|planner| planner.plan_fft_forward(length));
    plan(columns).process(input);
    transpose::transpose(input, output, columns, rows);
    plan(rows).process(output);
}

/// The first length from `least` that transforms fast.
fn smooth_size(least: usize) -> usize {
    let threes = [1, 3, 9, 27].into_iter();
    threes.map(|odd| odd * least.div_ceil(odd).next_power_of_two().max(4)).min().unwrap_or(least)
}
