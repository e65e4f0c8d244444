//! From points to their spanning tree.

use rayon::prelude::*;
use spanwood_core::{
    CoreDistances, Embedding, Error, Metric, Observer, Points, ReachabilityTree, Reader, Result,
    RowListing, RowMap, Search, Source, check_total_weight,
};

use super::precomputed;
use super::spanning_tree::{GRAIN, SpanningTree};
use crate::device::{OnHost, Ran, check_sparse};
use crate::neighbours::{seconds, sphere};
use crate::precision::{Precision, in_precision, underflow};
use crate::{Device, Warning};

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
        check_sparse(points, self.metric)?;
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
                let mut found = self.index_and_span::<f64>(host.points()?, weights, observer)?;
                found.2.extend(warning);
                Ok(found)
            }
            _ => in_precision!(points.is_single_precision(), T => {
                self.index_and_span::<T>(points, weights, observer)
            }),
        }
    }

    /// Indexes the rows on the chosen device, and runs Borůvka's algorithm on the index.
    fn index_and_span<T: Precision>(
        &self,
        points: Points,
        weights: Option<&[u32]>,
        observer: Observer,
    ) -> Result<Found> {
        let Self { min_samples, metric, search, .. } = *self;
        let (rows, gain) = (points.rows(), metric.gain(self.alpha));
        let check = &|row_map: &RowMap| check_enough(min_samples, rows, weights, row_map);
        let seconds = seconds(rows, points.columns());
        let ran = self.device.run_on_points(&[points], seconds, |_, backend, tables| {
            let reader = Reader { points: tables[0], metric };
            let source = Source { weights, gain, check, ..Source::new(reader) };
            let (index, row_map) =
                T::distances_on(backend).index_rows(&source, search, observer)?;
            let tree = index.spanning_tree(
                CoreDistances::MinSamples(min_samples),
                T::from_f64(gain),
                observer,
            );
            Ok((tree?, row_map))
        })?;
        let mut found = tree_of_rows(ran, rows, weights, gain)?;
        for row in (Reader { points, metric }).empty_rows() {
            found.0.core_distances[row as usize] = 1.0;
        }
        Ok(found)
    }
}

/// Fails unless the finite rows, out of that many, weigh at least `min_samples`.
pub(crate) fn check_enough(
    min_samples: usize,
    rows: usize,
    weights: Option<&[u32]>,
    RowMap { missing, infinite, .. }: &RowMap,
) -> Result<()> {
    let skipped = missing.len() + infinite.len();
    match weights {
        Some(weights) => {
            let lost: u32 = missing.iter().chain(infinite).map(|&row| weights[row as usize]).sum();
            check_total_weight(min_samples, weights.iter().sum::<u32>() - lost)
        }
        None if rows - skipped >= min_samples => Ok(()),
        None => Err(Error::too_few_rows(min_samples, rows - skipped, skipped)),
    }
}

/// The tree of that many rows, from that of their points.
pub(crate) fn tree_of_rows<T: Precision>(
    Ran { result: (tree, row_map), device, mut warnings }: Ran<(ReachabilityTree<T>, RowMap)>,
    rows: usize,
    weights: Option<&[u32]>,
    gain: f64,
) -> Result<Found> {
    let least = RowListing::least_distance::<T>() * T::from_f64(1.0 / gain.min(1.0));
    if tree.edges.par_iter().with_min_len(GRAIN).any(|edge| edge.key.distance < least) {
        warnings.push(underflow::<T>(row_map.largest_row)?);
    }
    Ok((SpanningTree::new(tree, row_map, rows, weights), device, warnings))
}
