//! Lengths and their gradients, in plain f64.

use spanwood_core::{Embedding, Length, Metric, Norm, dot, magnitude};

/// A metric, between offsets that have been divided by `extent`.
#[derive(Clone, Copy)]
pub(super) struct Distances {
    pub metric: Metric,
    pub extent: f64,
}

impl Distances {
    /// A function of a step's squared distance, and the factor that makes it the distance.
    pub fn length(self) -> (Length, f64) {
        match (self.metric, self.metric.norm()) {
            (Metric::Haversine, _) => (Length::Arc(self.extent / 2.0), 2.0 / self.extent),
            (_, Norm::SquaredL2) => (Length::Root, 1.0),
            _ => (Length::Squared, 1.0),
        }
    }

    /// The distance that a step covers. A share of its gradient is added to `slope`.
    pub fn measure(self, step: &[f64], share: f64, slope: &mut [f64]) -> f64 {
        let length = length(self.metric.norm(), step);
        if length == 0.0 {
            return 0.0;
        }
        // An arc is a convex and rising function of its chord, so it is convex in the step too.
        let (distance, rate) = match (self.metric, (length * self.extent / 2.0).min(1.0)) {
            (Metric::Haversine, sine) => {
                (2.0 * libm::asin(sine) / self.extent, 1.0 / (1.0 - sine * sine).sqrt().max(1e-8))
            }
            _ => (length, 1.0),
        };
        let mut columns = slope.iter_mut().zip(step);
        match self.metric.norm() {
            Norm::SquaredL2 => {
                let pull = share * rate / length;
                columns.for_each(|(slope, step)| *slope += pull * step);
            }
            Norm::L1 => columns.for_each(|(slope, step)| *slope += share.copysign(*step)),
            Norm::LInf => {
                if let Some((slope, step)) = columns.find(|(_, step)| step.abs() == length) {
                    *slope += share.copysign(*step);
                }
            }
        }
        distance
    }
}

pub(super) fn length(norm: Norm, step: &[f64]) -> f64 {
    match norm {
        Norm::SquaredL2 => dot(step, step).sqrt(),
        Norm::L1 => step.iter().map(|value| value.abs()).sum(),
        Norm::LInf => magnitude(step),
    }
}
