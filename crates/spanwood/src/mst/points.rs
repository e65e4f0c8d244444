//! From points to their spanning tree: the choice of precision and device.

use rayon::prelude::*;
pub use spanwood_core::Search;
use spanwood_core::{
    Backend, CHAIN, Error, Metric, Observer, Points, ReachabilityTree, Real, Request, Result,
    RowMap, Trees,
};

use super::spanning_tree::{GRAIN, SpanningTree};
use super::{precomputed, sphere};
use crate::device::{OnHost, Ran};
use crate::{Device, Warning};

/// About how long one CPU thread would take to find the tree.
pub(crate) fn seconds(rows: usize, width: usize) -> f64 {
    let (count, columns) = (rows as f64, width as f64);
    let all_pairs = count * (count + 1500.0) * (columns + 30.0) * 4e-11;
    match width {
        ..=CHAIN => all_pairs.min(count * 6e-7 * 1.5f64.powf(columns)),
        _ => all_pairs,
    }
}

/// The settings that the spanning tree depends on, and those that say how to find it.
#[derive(Clone, Copy)]
pub(crate) struct TreeSettings {
    pub min_samples: usize,
    pub metric: Metric,
    pub alpha: f64,
    pub search: Search,
    pub device: Device,
}

/// A tree, the device that found it, and what to tell the user.
pub(crate) type Found = (SpanningTree, Device, Vec<Warning>);

impl TreeSettings {
    /// The tree of the rows, which have these weights if any. With weights, they are on the host.
    pub fn spanning_tree(
        &self,
        points: Points,
        weights: Option<&[u32]>,
        observer: Observer,
    ) -> Result<Found> {
        SpanningTree::reserve(points.rows())?;
        match self.metric {
            Metric::Precomputed => {
                self.device.cpu_for(format_args!("the {} metric", self.metric))?;
                let host = OnHost::new(points)?;
                let tree = precomputed::spanning_tree(self, host.points()?, weights, observer)?;
                Ok((tree, Device::Cpu, Vec::new()))
            }
            // Rounding a place on the unit sphere to f32 would move it by half a metre on Earth.
            Metric::Haversine => {
                let host = OnHost::new(points)?;
                let warning = sphere::check(host.points()?)?;
                let mut found = self.in_precision::<f64>(host.points()?, weights, observer)?;
                found.2.extend(warning);
                Ok(found)
            }
            _ => single_if_enough(points.is_single_precision(), |single| match single {
                true => self.in_precision::<f32>(points, weights, observer),
                false => self.in_precision::<f64>(points, weights, observer),
            }),
        }
    }

    fn in_precision<T: Real>(
        &self,
        points: Points,
        weights: Option<&[u32]>,
        observer: Observer,
    ) -> Result<Found>
    where
        dyn Backend: Trees<T>,
    {
        let Self { min_samples, metric, search, .. } = *self;
        let gain = metric.gain(self.alpha);
        // A GPU's own preparation of points knows neither of these.
        let host_points = weights.is_some() || metric == Metric::Haversine;
        let (arrays, seconds) = ([points.array()], seconds(points.rows(), points.columns()));
        let ran = self.device.run_on(host_points, &arrays, seconds, |_, backend, arrays| {
            let points = Points::from_array(arrays[0])?;
            let request = Request { points, weights, metric, min_samples, gain, search };
            Trees::<T>::reachability_tree(backend, &request, observer)
        })?;
        Ok(finish(ran, points.rows(), weights, gain))
    }
}

/// The tree in f32 if the input is, or in f64 if f32 cannot square both its largest and its smallest
/// difference, as when a placeholder like 3e38 sits among ordinary values.
pub(crate) fn single_if_enough(
    single: bool,
    find: impl Fn(bool) -> Result<Found>,
) -> Result<Found> {
    if single {
        match find(true) {
            Err(Error::HugeValue { .. }) => {}
            Ok((.., warnings)) if warnings.contains(&Warning::Underflow) => {}
            result => return result,
        }
    }
    find(false)
}

/// The tree of that many rows, from that of their points.
pub(crate) fn finish<T: Real>(
    Ran { result: (tree, row_map), device, mut warnings }: Ran<(ReachabilityTree<T>, RowMap)>,
    rows: usize,
    weights: Option<&[u32]>,
    gain: f64,
) -> Found {
    // The points are distinct, so a distance near the bottom of the range has lost its digits.
    let least = T::TINY * T::from_f64(1024.0 / gain.min(1.0));
    if tree.edges.par_iter().with_min_len(GRAIN).any(|edge| edge.key.distance < least) {
        warnings.push(Warning::Underflow);
    }
    (SpanningTree::new(tree, row_map, rows, weights), device, warnings)
}
