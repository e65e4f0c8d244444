//! Bounds on the one distance. They only ever rule out, and leave room for its rounding.

use spanwood_core::{CHAIN, Norm, Real};

use crate::blocks::context::Context;

/// Four times the relative error of a distance in f32 over the most columns allowed.
const SLACK: f64 = 1e-3;
/// The boxes that a [`Cover`] looks at before it gives a site the benefit of the doubt.
const EFFORT: usize = 128;

/// A box's least coordinates and its greatest.
pub type Corners<'a, T> = [&'a [T]; 2];

pub fn corners<T>(bounds: &[T]) -> Corners<'_, T> {
    bounds.split_at(bounds.len() / 2).into()
}

/// Both corners of the box of some sites, one after the other. Without any, it is empty.
pub fn bounds_of<'a, T: Real>(mut sites: impl Iterator<Item = &'a [T]>) -> Vec<T> {
    let mut bounds = sites.next().unwrap_or_default().repeat(2);
    let half = bounds.len() / 2;
    let (low, high) = bounds.split_at_mut(half);
    for site in sites {
        for ((low, high), &value) in low.iter_mut().zip(&mut *high).zip(site) {
            (*low, *high) = (low.smaller(value), high.larger(value));
        }
    }
    bounds
}

#[derive(Clone, Copy)]
pub struct Gauge {
    norm: Norm,
    pub gain: f64,
    /// More than underflow can take from a squared distance.
    tiny: f64,
}

impl Gauge {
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
            Norm::Squares => steps.map(|step| step * step).sum(),
            Norm::Sum => steps.sum(),
            Norm::Largest => steps.fold(0.0, Real::larger),
        }
    }

    /// At most the squared distance between anything in one box and anything in the other.
    #[inline]
    pub fn gap<T: Real>(&self, a: Corners<T>, b: Corners<T>) -> f64 {
        (self.between(a, b) * (1.0 - SLACK) - self.tiny).larger(0.0)
    }

    /// At least the reachability of two sites, but for their core distances.
    #[inline]
    pub fn reach<T: Real>(&self, a: &[T], b: &[T]) -> f64 {
        (self.between([a; 2], [b; 2]) * (1.0 + SLACK) + self.tiny) * self.gain + self.tiny
    }

    /// At least the squared distance of any edge that has this reachability.
    #[inline]
    pub fn radius(&self, reach: f64) -> f64 {
        (reach + self.tiny) / self.gain * (1.0 + SLACK)
    }
}

/// Balls around some sites, in a tree of boxes.
pub struct Cover<T> {
    gauge: Gauge,
    stride: usize,
    /// Each node comes before its children.
    bounds: Vec<T>,
    /// Each node's largest squared radius, and the first node that is not under it.
    nodes: Vec<(f64, usize)>,
}

impl<T: Real> Cover<T> {
    pub fn new(gauge: Gauge, coordinates: &[T], stride: usize, radii: &[f64]) -> Self {
        let mut cover = Self { gauge, stride, bounds: Vec::new(), nodes: Vec::new() };
        let mut balls: Vec<_> = coordinates.chunks(stride).zip(radii.iter().copied()).collect();
        if !balls.is_empty() {
            cover.grow(&mut balls);
        }
        cover
    }

    fn grow(&mut self, balls: &mut [(&[T], f64)]) {
        let (node, bounds) = (self.nodes.len(), bounds_of(balls.iter().map(|ball| ball.0)));
        self.nodes.push((balls.iter().fold(0.0, |most, ball| most.larger(ball.1)), 0));
        self.bounds.extend(&bounds);
        // In many dimensions, smaller boxes would rule out no more.
        if balls.len() > 1 && self.stride <= CHAIN {
            let extent = |&column: &usize| (bounds[self.stride + column] - bounds[column]).to_f64();
            let widest = (0..self.stride).max_by(|a, b| extent(a).total_cmp(&extent(b)));
            let (column, half) = (widest.unwrap_or(0), balls.len() / 2);
            let value = |ball: &(&[T], f64)| ball.0[column].to_f64();
            balls.select_nth_unstable_by(half, |a, b| value(a).total_cmp(&value(b)));
            self.grow(&mut balls[..half]);
            self.grow(&mut balls[half..]);
        }
        self.nodes[node].1 = self.nodes.len();
    }

    /// Whether a site may be in one of the balls, or have the centre of one within its own radius.
    pub fn touches(&self, site: &[T], radius: f64) -> bool {
        let mut node = 0;
        for _ in 0..EFFORT {
            let Some(&(largest, next)) = self.nodes.get(node) else { return false };
            let bounds = &self.bounds[2 * self.stride * node..][..2 * self.stride];
            match self.gauge.gap(corners(bounds), [site; 2]) <= largest.larger(radius) {
                true if next == node + 1 => break,
                true => node += 1,
                false => node = next,
            }
        }
        true
    }
}
