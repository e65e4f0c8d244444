//! From points to their spanning tree.

use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe};

use spanwood_core::parallel::*;
use spanwood_core::{
    Condensing, CoreDistances, DeviceHierarchy, Embedding, Error, Metric, Observer, Points,
    ReachabilityTree, Reader, Result, RowListing, RowMap, Search, Source, check_total_weight,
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
pub(crate) type Found<Tree = SpanningTree> = (Tree, Device, Vec<Warning>);

/// A spanning tree as a backend found it, in either precision.
pub(crate) struct UnsortedTree {
    /// The number of rows, finite or not.
    pub rows: usize,
    sort: Box<dyn Fn() -> SpanningTree + Send + Sync + RefUnwindSafe + UnwindSafe>,
}

impl UnsortedTree {
    pub fn sorted(&self) -> SpanningTree {
        (self.sort)()
    }
}

pub(crate) fn sorted((tree, device, warnings): Found<UnsortedTree>) -> Found {
    (tree.sorted(), device, warnings)
}

/// What to read from the condensed tree, if the GPU that finds the spanning tree can make that too.
pub(crate) struct HierarchyReader<'a> {
    pub min_cluster_size: usize,
    pub read: &'a (dyn Fn(&mut dyn DeviceHierarchy, Condensing) -> Result<()> + Sync),
}

impl TreeSettings {
    /// The tree of the rows, which have these weights if any. With weights, they are on the host.
    pub fn spanning_tree(
        &self,
        points: Points,
        weights: Option<&[u32]>,
        observer: Observer,
    ) -> Result<Found> {
        if self.metric != Metric::Precomputed {
            return self.unsorted_tree(points, weights, None, observer).map(sorted);
        }
        SpanningTree::reserve(points.rows())?;
        check_sparse(points, self.metric)?;
        self.device.cpu_for(format_args!("the {} metric", self.metric))?;
        let host = OnHost::new(points)?;
        let tree = precomputed::spanning_tree(self, host.points()?, weights, observer)?;
        Ok((tree, Device::Cpu, Vec::new()))
    }

    /// [`Self::spanning_tree`] of rows that are not distances.
    pub fn unsorted_tree(
        &self,
        points: Points,
        weights: Option<&[u32]>,
        reader: Option<&HierarchyReader>,
        observer: Observer,
    ) -> Result<Found<UnsortedTree>> {
        SpanningTree::reserve(points.rows())?;
        check_sparse(points, self.metric)?;
        if self.metric != Metric::Haversine {
            return in_precision!(points.is_single_precision(), T => {
                self.index_and_span::<T>(points, weights, reader, observer)
            });
        }
        // Rounding a place on the unit sphere to f32 would move it by half a metre on Earth.
        let host = OnHost::new(points)?;
        let warning = sphere::check(host.points()?)?;
        let mut found = self.index_and_span::<f64>(host.points()?, weights, reader, observer)?;
        found.2.extend(warning);
        Ok(found)
    }

    /// Indexes the rows on the chosen device, and runs Borůvka's algorithm on the index.
    fn index_and_span<T: Precision>(
        &self,
        points: Points,
        weights: Option<&[u32]>,
        reader: Option<&HierarchyReader>,
        observer: Observer,
    ) -> Result<Found<UnsortedTree>> {
        let Self { min_samples, metric, search, .. } = *self;
        let (rows, gain) = (points.rows(), metric.gain(self.alpha));
        let check = &|row_map: &RowMap| check_enough(min_samples, rows, weights, row_map);
        let seconds = seconds(rows, points.columns());
        let ran = self.device.run_on_points(&[points], seconds, |_, backend, tables| {
            let source = Source {
                weights,
                gain,
                check,
                ..Source::new(Reader { points: tables[0], metric })
            };
            let (index, row_map) =
                T::distances_on(backend).index_rows(&source, search, observer)?;
            let (cores, gain) = (CoreDistances::MinSamples(min_samples), T::from_f64(gain));
            let tree = match reader {
                None => index.spanning_tree(cores, gain, observer)?,
                Some(&HierarchyReader { min_cluster_size, read }) => {
                    let condensing = Condensing { rows, row_map: &row_map, min_cluster_size };
                    let read = &mut |on_gpu: &mut dyn DeviceHierarchy| read(on_gpu, condensing);
                    index.spanning_tree_and_hierarchy(cores, gain, condensing, observer, read)?
                }
            };
            Ok((tree, row_map))
        })?;
        unsorted(ran, rows, weights, gain)
    }
}

/// Fails unless the finite rows, out of that many, weigh at least `min_samples`.
pub(crate) fn check_enough(
    min_samples: usize,
    rows: usize,
    weights: Option<&[u32]>,
    row_map: &RowMap,
) -> Result<()> {
    let (skipped, empty) = (row_map.left_out().count(), row_map.empty.len());
    match weights {
        Some(weights) => {
            let lost: u32 = row_map.left_out().map(|row| weights[row]).sum();
            check_total_weight(min_samples, weights.iter().sum::<u32>() - lost)
        }
        None if rows - skipped >= min_samples => Ok(()),
        None if empty > 0 => Err(Error::shape(format!(
            "min_samples is {min_samples} but only {} of the {rows} rows can be clustered, since \
             {empty} are empty and have no direction under cosine; lower it or give more data",
            rows - skipped
        ))),
        None => Err(Error::too_few_rows(min_samples, rows - skipped, skipped)),
    }
}

/// The tree of that many rows, from that of their points.
pub(crate) fn tree_of_rows<T: Precision>(
    ran: Ran<(ReachabilityTree<T>, RowMap)>,
    rows: usize,
    weights: Option<&[u32]>,
    gain: f64,
) -> Result<Found> {
    unsorted(ran, rows, weights, gain).map(sorted)
}

pub(crate) fn unsorted<T: Precision>(
    Ran { result: (tree, row_map), device, mut warnings }: Ran<(ReachabilityTree<T>, RowMap)>,
    rows: usize,
    weights: Option<&[u32]>,
    gain: f64,
) -> Result<Found<UnsortedTree>> {
    let least = RowListing::least_distance::<T>() * T::from_f64(1.0 / gain.min(1.0));
    if tree.edges.par_iter().with_min_len(GRAIN).any(|edge| edge.key.distance < least) {
        warnings.push(underflow::<T>(row_map.largest_row)?);
    }
    // Nothing changes them, so a panic leaves them whole.
    let (found, weights) = (AssertUnwindSafe((tree, row_map)), weights.map(<[u32]>::to_vec));
    let sort = Box::new(move || {
        let (tree, row_map) = &*found;
        SpanningTree::new(tree, row_map, rows, weights.as_deref())
    });
    Ok((UnsortedTree { rows, sort }, device, warnings))
}
