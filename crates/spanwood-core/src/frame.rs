//! The coordinates in which matrix tiles filter candidates.

use rayon::prelude::*;

use crate::real::{exponent, power_of_two};
use crate::{Real, Sites};

/// Sites looked at. They are in pseudo-random order, so the first ones are a fair sample.
const SAMPLE: usize = 255;

/// A shift and a scale that bring the bulk of the sites to about unit size.
///
/// A dot product's error grows with the lengths of its vectors, so it pays to keep them short.
/// Medians set the frame, so far outliers do not. A filter clamps what still lies out of its
/// range: that moves no two points further apart, so its lower bounds hold.
pub struct Frame<T> {
    /// What is subtracted from each column.
    pub centre: Vec<T>,
    /// The power of two that the differences are multiplied by. Its square is in range too.
    pub scale: T,
}

impl<T: Real> Frame<T> {
    /// The frame of these sites.
    pub fn new(sites: &Sites<T>) -> Self {
        let sample = || (0..sites.len().min(SAMPLE)).map(|site| sites.site(site));
        let centre: Vec<f64> = (0..sites.stride)
            .into_par_iter()
            .with_min_len(64)
            .map(|column| median(sample().map(|site| site[column].to_f64())))
            .collect();
        let spread = median(sample().map(|site| {
            let offsets = site.iter().zip(&centre).map(|(v, c)| v.to_f64() - c);
            offsets.fold(f64::MIN_POSITIVE, |m, offset| m.max(offset.abs()))
        }));
        let limit = T::MAX_EXP / 2 - 1;
        Self {
            centre: centre.into_iter().map(T::from_f64).collect(),
            scale: T::from_f64(power_of_two((-exponent(spread)).min(limit))),
        }
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
