//! From points to their spanning tree.

use std::panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe};

use rayon::prelude::*;
use spanwood_core::{
    Condensing, CoreDistances, DeviceHierarchy, Embedding, Error, Metric, MstIndex, Observer,
    Points, ReachabilityTree, Reader, Result, RowListing, RowMap, Search, Source,
    check_total_weight,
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
pub(crate) struct HierarchyReader<'a, R> {
    pub min_cluster_size: usize,
    pub read: &'a (dyn Fn(&mut dyn DeviceHierarchy, Condensing) -> Result<R> + Sync),
}

impl<R: Send> HierarchyReader<'_, R> {
    /// The spanning tree of an index of that many rows, and what was read of its hierarchy.
    fn span<T: Precision>(
        &self,
        index: &dyn MstIndex<T>,
        (cores, gain): (CoreDistances<T>, T),
        (rows, row_map): (usize, &RowMap),
        observer: Observer,
    ) -> Result<(ReachabilityTree<T>, Option<R>)> {
        let condensing = Condensing { rows, row_map, min_cluster_size: self.min_cluster_size };
        let mut found = None;
        let mut read = |on_gpu: &mut dyn DeviceHierarchy| {
            (self.read)(on_gpu, condensing).map(|result| found = Some(result))
        };
        let tree =
            index.spanning_tree_and_hierarchy(cores, gain, condensing, observer, &mut read)?;
        Ok((tree, found))
    }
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
            return Ok(sorted(self.unsorted_tree::<()>(points, weights, None, observer)?.0));
        }
        SpanningTree::reserve(points.rows())?;
        check_sparse(points, self.metric)?;
        self.device.cpu_for(format_args!("the {} metric", self.metric))?;
        let host = OnHost::new(points)?;
        let tree = precomputed::spanning_tree(self, host.points()?, weights, observer)?;
        Ok((tree, Device::Cpu, Vec::new()))
    }

    /// [`Self::spanning_tree`] of rows that are not distances, and what the reader read, if it did.
    pub fn unsorted_tree<R: Send>(
        &self,
        points: Points,
        weights: Option<&[u32]>,
        reader: Option<&HierarchyReader<R>>,
        observer: Observer,
    ) -> Result<(Found<UnsortedTree>, Option<R>)> {
        SpanningTree::reserve(points.rows())?;
        check_sparse(points, self.metric)?;
        if self.metric != Metric::Haversine {
            return in_precision!(points.is_single_precision(), T => {
                self.index_and_span::<T, R>(points, weights, reader, observer)
            });
        }
        // Rounding a place on the unit sphere to f32 would move it by half a metre on Earth.
        let host = OnHost::new(points)?;
        let warning = sphere::check(host.points()?)?;
        let (mut found, read) =
            self.index_and_span::<f64, R>(host.points()?, weights, reader, observer)?;
        found.2.extend(warning);
        Ok((found, read))
    }

    /// Indexes the rows on the chosen device, and runs Borůvka's algorithm on the index.
    fn index_and_span<T: Precision, R: Send>(
        &self,
        points: Points,
        weights: Option<&[u32]>,
        reader: Option<&HierarchyReader<R>>,
        observer: Observer,
    ) -> Result<(Found<UnsortedTree>, Option<R>)> {
        let Self { min_samples, metric, search, .. } = *self;
        let (rows, gain) = (points.rows(), metric.gain(self.alpha));
        let empty_rows = Reader { points, metric }.empty_rows();
        let check = &|row_map: &RowMap| match check_enough(min_samples, rows, weights, row_map) {
            Err(Error::TooFewRows { rows: left, .. }) if !empty_rows.is_empty() => {
                Err(Error::shape(format!(
                    "min_samples is {min_samples} but only {left} of the {rows} rows can be \
                     clustered, since {} are empty and have no direction under cosine; lower it \
                     or give more data",
                    empty_rows.len()
                )))
            }
            outcome => outcome,
        };
        let seconds = seconds(rows, points.columns());
        let Ran { result: (result, read), device, warnings } =
            self.device.run_on_points(&[points], seconds, |_, backend, tables| {
                let source = Source {
                    weights,
                    gain,
                    check,
                    ..Source::new(Reader { points: tables[0], metric })
                };
                let (index, row_map) =
                    T::distances_on(backend).index_rows(&source, search, observer)?;
                let (cores, gain) = (CoreDistances::MinSamples(min_samples), T::from_f64(gain));
                let (tree, read) = match reader {
                    None => (index.spanning_tree(cores, gain, observer)?, None),
                    Some(reader) => {
                        reader.span(&*index, (cores, gain), (rows, &row_map), observer)?
                    }
                };
                Ok(((tree, row_map), read))
            })?;

        Ok((unsorted(Ran { result, device, warnings }, rows, weights, gain, empty_rows)?, read))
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
    ran: Ran<(ReachabilityTree<T>, RowMap)>,
    rows: usize,
    weights: Option<&[u32]>,
    gain: f64,
) -> Result<Found> {
    unsorted(ran, rows, weights, gain, Vec::new()).map(sorted)
}

pub(crate) fn unsorted<T: Precision>(
    Ran { result: (tree, row_map), device, mut warnings }: Ran<(ReachabilityTree<T>, RowMap)>,
    rows: usize,
    weights: Option<&[u32]>,
    gain: f64,
    empty_rows: Vec<u32>,
) -> Result<Found<UnsortedTree>> {
    let least = RowListing::least_distance::<T>() * T::from_f64(1.0 / gain.min(1.0));
    if tree.edges.par_iter().with_min_len(GRAIN).any(|edge| edge.key.distance < least) {
        warnings.push(underflow::<T>(row_map.largest_row)?);
    }
    // Nothing changes them, so a panic leaves them whole.
    let (found, weights) = (AssertUnwindSafe((tree, row_map)), weights.map(<[u32]>::to_vec));
    let sort = Box::new(move || {
        let (tree, row_map) = &*found;
        let mut tree = SpanningTree::new(tree, row_map, rows, weights.as_deref());
        empty_rows.iter().for_each(|&row| tree.core_distances[row as usize] = 1.0);
        tree
    });
    Ok((UnsortedTree { rows, sort }, device, warnings))
}
