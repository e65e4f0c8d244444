//! The coordinates in which a matrix product filters candidates.

use crate::points::real::{exponent, power_of_two};
use crate::{Real, SAMPLE};

/// The most points whose medians are taken. More would shorten the framed points by about 1%.
const MOST_POINTS: usize = 51;

/// A shift and a scale that bring the bulk of the points to about unit size.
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
    /// The frame of the points whose first coordinates these are.
    pub fn new(coordinates: &[T], stride: usize) -> Self {
        let first = coordinates.chunks(stride).take(SAMPLE);
        let sample = || first.clone().step_by(first.len().div_ceil(MOST_POINTS).max(1));
        let centre: Vec<f64> = (0..stride)
            .map(|column| median(sample().map(|point| point[column].to_f64()).collect()))
            .collect();
        let offsets = sample().map(|point| {
            let offsets = point.iter().zip(&centre).map(|(v, c)| v.to_f64() - c);
            offsets.fold(0.0, |m: f64, offset| m.max(offset.abs()))
        });
        // Copies of the centre say nothing of the scale.
        let offsets = Vec::from_iter(offsets.filter(|&offset| offset >= f64::MIN_POSITIVE));
        let spread = if offsets.is_empty() { f64::MIN_POSITIVE } else { median(offsets) };
        let limit = T::MAX_EXP / 2 - 1;
        Self {
            centre: centre.into_iter().map(T::from_f64).collect(),
            scale: T::from_f64(power_of_two((-exponent(spread)).min(limit))),
        }
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_identical_rows_leave_the_scale_to_the_others() {
        let frame = Frame::new(&[5.0, 5.0, 5.0, 5.0, 5.0, 9.0, 1.0], 1);
        assert_eq!((frame.centre, frame.scale), (vec![5.0], 0.25));
    }
}
