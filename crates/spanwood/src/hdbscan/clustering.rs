//! The result of a fit.

use rayon::prelude::*;
use spanwood_core::{Edge, Error, Metric, Points, Result};

use super::centres::Members;
use super::labels::Labels;
use super::spanning_tree::{GRAIN, SpanningTree};
use crate::{Device, Warning, threads};

/// An edge of the minimum spanning tree.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct TreeEdge {
    /// The earlier of the two rows that it joins.
    pub a: usize,
    /// The later row.
    pub b: usize,
    /// Their mutual reachability.
    pub weight: f64,
}

/// What [`Hdbscan`](super::Hdbscan) found.
///
/// ```
/// use spanwood::{Hdbscan, Points};
///
/// let points = Points::new(&[0.0, 1.0, 2.0, 10.0, 11.0, 12.0], 1)?;
/// let clustering = Hdbscan::new().min_cluster_size(3).min_samples(2).fit(points)?;
/// assert_eq!(clustering.n_clusters(), 2);
/// assert_eq!(clustering.medoids(points)?, [1, 4]);
/// assert_eq!(clustering.spanning_tree().last().map(|edge| edge.weight), Some(8.0));
/// assert_eq!(clustering.dbscan(9.0, 3)?, [0; 6]);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Clustering {
    pub(super) tree: SpanningTree,
    pub(super) labels: Labels,
    pub(super) metric: Metric,
    pub(super) threads: Option<usize>,
    pub(super) device: Device,
    pub(super) warnings: Vec<Warning>,
}

impl Clustering {
    /// Each row's cluster, numbered from 0 in the order of their first rows; or
    /// [`NOISE`](crate::NOISE), [`INFINITE`](crate::INFINITE) or [`MISSING`](crate::MISSING).
    pub fn labels(&self) -> &[i32] {
        &self.labels.labels
    }

    /// How firmly each row belongs to its cluster, up to 1. It is 0 for noise.
    pub fn probabilities(&self) -> &[f64] {
        &self.labels.probabilities
    }

    /// The number of clusters.
    pub fn n_clusters(&self) -> usize {
        self.labels.clusters
    }

    /// The distance within which each row has `min_samples` rows, itself included.
    /// It is NaN or infinite for a row that holds such a value.
    pub fn core_distances(&self) -> &[f64] {
        &self.tree.core_distances
    }

    /// The minimum spanning tree of the finite rows, ascending by weight.
    /// Where edges tie, which of them it holds may differ between runs; no label depends on that.
    pub fn spanning_tree(&self) -> impl ExactSizeIterator<Item = TreeEdge> {
        self.tree.edges.iter().map(|edge| self.tree_edge(edge))
    }

    /// The device that found the tree.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The labels of DBSCAN without border points: the parts that remain when only edges lighter
    /// than `cut` are kept, with those of fewer than `min_cluster_size` rows as noise.
    ///
    /// # Errors
    /// If `cut` is negative or NaN, or `min_cluster_size` is 0.
    pub fn dbscan(&self, cut: f64, min_cluster_size: usize) -> Result<Vec<i32>> {
        let edges = self.spanning_tree().map(|edge| (edge.a, edge.b, edge.weight));
        super::dbscan(edges, self.labels(), cut, min_cluster_size)
    }

    /// Each cluster's mean, weighted by probability. `points` are those that were fitted.
    ///
    /// # Errors
    /// If `points` has another number of rows.
    pub fn centroids(&self, points: Points) -> Result<Vec<Vec<f64>>> {
        self.for_each_cluster(points, |members| members.mean(points, Metric::Euclidean))
    }

    /// The row of each cluster whose distances to the others, weighted by their probabilities, have
    /// the least sum. `points` are those that were fitted.
    ///
    /// With Euclidean distance in many dimensions, the time is quadratic in a cluster's size.
    ///
    /// # Errors
    /// If `points` has another number of rows.
    pub fn medoids(&self, points: Points) -> Result<Vec<usize>> {
        self.for_each_cluster(points, |members| members.medoid(points, self.metric))
    }

    fn tree_edge(&self, edge: &Edge<f64>) -> TreeEdge {
        let [a, b] = edge.ends.map(|node| self.tree.rows[node as usize] as usize);
        TreeEdge { a: a.min(b), b: a.max(b), weight: self.tree.unit.distance(edge.key.reach) }
    }

    fn for_each_cluster<C: Send>(
        &self,
        points: Points,
        centre: impl Fn(&Members) -> C + Sync,
    ) -> Result<Vec<C>> {
        let (given, fitted) = (points.rows(), self.labels().len());
        if given != fitted {
            return Err(Error::shape(format!(
                "the points have {given} rows, but {fitted} were fitted"
            )));
        }
        let members = Members::all(&self.labels);
        threads::run(self.threads, || Ok(members.par_iter().map(&centre).collect()))
    }
}

/// [`Clustering::spanning_tree`] as rows of a, b and weight, written by all the threads.
pub fn tree_table(clustering: &Clustering) -> Result<Vec<[f64; 3]>> {
    let edges = clustering.tree.edges.par_iter().with_min_len(GRAIN);
    let edges = edges.map(|edge| clustering.tree_edge(edge));
    let rows = edges.map(|edge| [edge.a as f64, edge.b as f64, edge.weight]);
    threads::run(clustering.threads, || Ok(rows.collect()))
}
