//! Bounds on the one distance. They only ever rule out, and leave room for its rounding.

use spanwood_core::{Embedding, Norm, Real};

use crate::distributed::context::Context;

/// Four times the relative error of a distance in f32 over the most columns allowed.
const SLACK: f64 = 1e-3;

/// A box's least coordinates and its greatest.
pub type Corners<'a, T> = [&'a [T]; 2];

pub fn corners<T>(bounds: &[T]) -> Corners<'_, T> {
    bounds.split_at(bounds.len() / 2).into()
}

/// Adds both corners of the box of some points, if there are any, to a list.
#[inline]
pub fn enclose<'a, T: Real>(mut points: impl Iterator<Item = &'a [T]>, bounds: &mut Vec<T>) {
    let (first, start) = (points.next().unwrap_or_default(), bounds.len());
    bounds.extend(first.iter().chain(first));
    let (low, high) = bounds[start..].split_at_mut(first.len());
    for point in points {
        for ((low, high), &value) in low.iter_mut().zip(&mut *high).zip(point) {
            (*low, *high) = (low.smaller(value), high.larger(value));
        }
    }
}

/// The column in which some points lie farthest from their mean, on average.
pub fn widest<'a, T: Real>(points: impl ExactSizeIterator<Item = &'a [T]> + Clone) -> usize {
    let spread = |column: usize| {
        let values = || points.clone().map(move |point| point[column].to_f64());
        let mean = values().sum::<f64>() / points.len() as f64;
        (values().map(|value| (value - mean).abs()).sum::<f64>(), column)
    };
    let columns = 0..points.clone().next().map_or(0, <[T]>::len);
    columns.map(spread).max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, column)| column)
}

#[derive(Clone, Copy)]
pub struct DistanceBounds {
    norm: Norm,
    pub gain: f64,
    /// More than underflow can take from a squared distance.
    tiny: f64,
}

impl DistanceBounds {
    pub fn new<T: Real>(context: &Context) -> Self {
        let tiny = context.stride() as f64 * T::TINY.to_f64();
        Self { norm: context.unit.metric().norm(), gain: context.gain, tiny }
    }

    #[inline]
    fn between<T: Real>(&self, a: Corners<T>, b: Corners<T>) -> f64 {
        let apart = |(low, high): (&T, &T)| low.to_f64() - high.to_f64();
        let (ahead, behind) = (a[0].iter().zip(b[1]).map(apart), b[0].iter().zip(a[1]).map(apart));
        let steps = ahead.zip(behind).map(|(ahead, behind)| ahead.larger(behind).larger(0.0));
        match self.norm {
            Norm::SquaredL2 => steps.map(|step| step * step).sum(),
            Norm::L1 => steps.sum(),
            Norm::LInf => steps.fold(0.0, Real::larger),
        }
    }

    /// A lower bound on the squared distance between anything in one box and anything in the other.
    #[inline]
    pub fn gap<T: Real>(&self, a: Corners<T>, b: Corners<T>) -> f64 {
        (self.between(a, b) * (1.0 - SLACK) - self.tiny).larger(0.0)
    }

    /// An upper bound on the reachability of two points, leaving out their core distances.
    #[inline]
    pub fn reach<T: Real>(&self, a: &[T], b: &[T]) -> f64 {
        (self.between([a; 2], [b; 2]) * (1.0 + SLACK) + self.tiny) * self.gain + self.tiny
    }

    /// An upper bound on the squared distance of any edge that has this reachability.
    #[inline]
    pub fn radius(&self, reach: f64) -> f64 {
        (reach + self.tiny) / self.gain * (1.0 + SLACK)
    }
}
