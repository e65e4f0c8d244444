//! The result of a fit.

use std::sync::Arc;

use spanwood_core::parallel::*;
use spanwood_core::{Edge, Error, Lazy, Metric, NONE, Points, Result, Span, Stage, reserve};

use super::centres::Members;
use super::condense::CondensedTree;
use super::hierarchy::{Hierarchy, LazyHierarchy};
use super::on_gpu::RowLabels;
use super::{Hdbscan, cut, scores};
use crate::device::OnHost;
use crate::mst::points::{Found, UnsortedTree};
use crate::mst::spanning_tree::Weightless;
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
/// assert_eq!(clustering.exemplars(), [[0, 1, 2], [3, 4, 5]]);
/// assert_eq!(clustering.persistence(), [0.875, 0.875]);
/// assert_eq!(clustering.outlier_scores(), [0.0; 6]);
/// assert_eq!(clustering.spanning_tree().last().map(|edge| edge.weight), Some(8.0));
/// assert_eq!(clustering.dbscan(9.0, 3)?, [0; 6]);
/// # Ok::<(), spanwood::Error>(())
/// ```
///
/// # Panics
/// After a fit on CUDA, a method that returns no `Result` panics if it needs the hierarchy and
/// [`build_hierarchy`](Self::build_hierarchy) fails. The labels and probabilities do not need it.
#[derive(Debug, Clone)]
pub struct Clustering {
    /// Those of the fit, with `min_samples` filled in.
    pub(super) settings: Hdbscan,
    pub(super) hierarchy: Arc<LazyHierarchy>,
    /// They equal the hierarchy's.
    from_gpu: Option<Arc<RowLabels>>,
    device: Device,
    pub(super) warnings: Vec<Warning>,
}

impl Clustering {
    /// `warnings` are those of the search.
    pub(super) fn new(
        settings: Hdbscan,
        hierarchy: Hierarchy,
        device: Device,
        mut warnings: Vec<Warning>,
    ) -> Self {
        warnings.extend(hierarchy.condensed.repeated_rows(&hierarchy.labels.chosen));
        let hierarchy = Arc::new(LazyHierarchy::Built(hierarchy));
        Self { settings, hierarchy, from_gpu: None, device, warnings }
    }

    /// A fit whose rows a GPU has labelled.
    pub(super) fn labelled(
        settings: Hdbscan,
        (tree, device, mut warnings): Found<UnsortedTree>,
        mut rows: RowLabels,
    ) -> Self {
        warnings.extend(rows.warning.take());
        let hierarchy = Arc::new(LazyHierarchy::Deferred(tree, Lazy::new()));
        Self { settings, hierarchy, from_gpu: Some(Arc::new(rows)), device, warnings }
    }

    /// Each row's cluster, numbered from 0 in the order of their first rows; or
    /// [`NOISE`](crate::NOISE), [`INFINITE`](crate::INFINITE) or [`MISSING`](crate::MISSING).
    pub fn labels(&self) -> &[i32] {
        self.from_gpu.as_ref().map_or_else(|| &self.selection().labels, |rows| &rows.labels)
    }

    /// How firmly each row belongs to its cluster, up to 1. It is 0 for noise.
    pub fn probabilities(&self) -> &[f64] {
        self.from_gpu
            .as_ref()
            .map_or_else(|| &self.selection().probabilities, |rows| &rows.probabilities)
    }

    /// Moves out the labels and the probabilities that a GPU gave, which spares a copy. If they are
    /// asked for again, they are read off the [hierarchy](Self::build_hierarchy).
    pub fn take_labels(&mut self) -> Option<(Vec<i32>, Vec<f64>)> {
        let RowLabels { labels, probabilities, .. } = Arc::unwrap_or_clone(self.from_gpu.take()?);
        Some((labels, probabilities))
    }

    /// The number of clusters.
    pub fn n_clusters(&self) -> usize {
        self.from_gpu
            .as_ref()
            .map_or_else(|| self.selection().clusters.len(), |rows| rows.n_clusters)
    }

    /// The distance within which each row has `min_samples` rows, itself included.
    /// It is NaN or infinite for a row that holds such a value.
    pub fn core_distances(&self) -> &[f64] {
        &self.tree().core_distances
    }

    /// Each row's weight, if the fit was [weighted](Hdbscan::fit_weighted).
    pub fn weights(&self) -> Option<&[u32]> {
        match &*self.hierarchy {
            LazyHierarchy::Built(hierarchy) => hierarchy.tree.weights.as_deref(),
            LazyHierarchy::Deferred(..) => None,
        }
    }

    /// The minimum spanning tree of the finite rows, ascending by weight.
    /// Where edges tie, which of them it holds may differ between runs; no label depends on that.
    pub fn spanning_tree(&self) -> impl ExactSizeIterator<Item = TreeEdge> + Send {
        self.tree().edges.iter().map(|edge| self.tree_edge(edge))
    }

    /// The edge of the [spanning tree](Self::spanning_tree) that has that many before it.
    pub fn spanning_tree_edge(&self, rank: usize) -> Option<TreeEdge> {
        self.tree().edges.get(rank).map(|edge| self.tree_edge(edge))
    }

    /// The device that found the tree.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// What a fit with other `settings` would give, read off this one's tree without a search.
    ///
    /// The minimum cluster size and the selection may differ. `min_samples` stays as fitted, even
    /// where it followed the minimum cluster size.
    ///
    /// ```
    /// use spanwood::{Hdbscan, Points};
    ///
    /// let points = Points::new(&[0.0, 1.0, 5.0, 6.0, 50.0, 51.0, 52.0], 1)?;
    /// let settings = Hdbscan::new().min_cluster_size(2);
    /// let fine = settings.fit(points)?;
    /// assert_eq!(fine.labels(), [0, 0, 1, 1, 2, 2, 2]);
    /// assert_eq!(fine.recut(&settings.min_cluster_size(3))?.labels(), [0, 0, 0, 0, 1, 1, 1]);
    /// # Ok::<(), spanwood::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a setting is out of range, or `settings` has another `min_samples`, metric or `alpha`.
    pub fn recut(&self, settings: &Hdbscan) -> Result<Self> {
        self.recut_by(settings, |settings, _| settings)
    }

    /// A recut, whose selection `adjust` may change once it has seen the condensed tree.
    pub(super) fn recut_by(
        &self,
        settings: &Hdbscan,
        adjust: impl FnOnce(Hdbscan, &CondensedTree) -> Hdbscan + Send,
    ) -> Result<Self> {
        let settings = settings.for_tree_of(&self.settings)?;
        let of_search = |warning: &&Warning| {
            !matches!(warning, Warning::RepeatedRows { .. } | Warning::OtherCount { .. })
        };
        let warnings = self.warnings.iter().filter(of_search).cloned().collect();
        let Hierarchy { tree, condensed, .. } = self.try_hierarchy()?;
        threads::run(settings.threads, || {
            let shape = |settings: &Hdbscan| {
                (settings.min_cluster_size, settings.cluster_selection_persistence)
            };
            let condensed = match shape(&settings) == shape(&self.settings) {
                true => Arc::clone(condensed),
                false => {
                    CondensedTree::new(tree, &settings, Span::silent(Stage::Hierarchy))?.into()
                }
            };
            let settings = adjust(settings, &condensed);
            let hierarchy = Hierarchy::selected(
                Arc::clone(tree),
                condensed,
                &settings,
                settings.min_cluster_size,
            );
            Ok(Self::new(settings, hierarchy, self.device, warnings))
        })
    }

    /// How much of an outlier each row is (GLOSH), from 0 in the densest part of a cluster towards
    /// 1 far from any. It is 1 for a row that holds an infinity, and NaN for one that holds a NaN.
    pub fn outlier_scores(&self) -> Vec<f64> {
        scores::outlier_scores(self.tree(), self.condensed())
    }

    /// How long each cluster lasts, from 0 for a fleeting one to 1 for one that keeps all its rows
    /// through every density in the data.
    pub fn persistence(&self) -> Vec<f64> {
        scores::persistence(self.tree(), self.condensed(), self.selection())
    }

    /// The rows in the densest spots of each cluster, ascending. Unlike a centroid, they follow a
    /// cluster of any shape.
    pub fn exemplars(&self) -> Vec<Vec<usize>> {
        scores::exemplars(self.tree(), self.condensed(), self.selection())
    }

    /// The labels of DBSCAN without border points: the parts that remain when only edges lighter
    /// than `cut` are kept, with those of fewer than `min_cluster_size` rows as noise.
    ///
    /// # Errors
    /// If `cut` is negative or NaN, or `min_cluster_size` is 0.
    pub fn dbscan(&self, cut: f64, min_cluster_size: usize) -> Result<Vec<i32>> {
        let tree = &self.try_hierarchy()?.tree;
        let edges = self.spanning_tree().map(|edge| (edge.a, edge.b, edge.weight));
        // A row's repeats are joined to it at its core distance.
        let size = |row: usize| match tree.weight(row) {
            _ if tree.nodes[row] == NONE => 0,
            weight if tree.core_distances[row] < cut => weight,
            weight => weight.min(1),
        };
        let label = || cut::weighted(edges, self.labels(), size, cut, min_cluster_size);
        let mut labels = threads::run(self.settings.threads, label)?;
        for Weightless { row, anchor } in &tree.weightless {
            if tree.unit.distance(anchor.key.reach) < cut {
                labels[*row as usize] = labels[anchor.row as usize];
            }
        }
        Ok(labels)
    }

    /// Each cluster's mean, weighted by probability, and under the haversine metric taken on the
    /// sphere. They are one after another. `points` are those that were fitted.
    ///
    /// # Errors
    /// If `points` is sparse or has another number of rows, or the distances were precomputed.
    pub fn centroids(&self, points: Points) -> Result<Vec<f64>> {
        let centroid = |members: &Members, points: Points| members.centroid(points, self.metric());
        Ok(self.for_each_cluster(points, |_| 0, centroid)?.concat())
    }

    /// The row of each cluster whose distances to the others, weighted by their probabilities, have
    /// the least sum. `points` are those that were fitted.
    ///
    /// Bounds rule out most rows, unless many nearly tie, as on a ring, or the metric is Manhattan
    /// or Chebyshev in many dimensions. Then every pair of the cluster is summed, on the fit's device.
    ///
    /// # Errors
    /// As [`centroids`](Self::centroids).
    pub fn medoids(&self, points: Points) -> Result<Vec<usize>> {
        let bytes = |members: &Members| members.working_bytes(points);
        let medoid = |members: &Members, points: Points| {
            members.medoid(points, self.metric(), self.settings.device)
        };
        self.for_each_cluster(points, bytes, medoid)?.into_iter().collect()
    }

    fn tree_edge(&self, edge: &Edge<f64>) -> TreeEdge {
        let [a, b] = edge.ends.map(|node| self.tree().rows[node as usize] as usize);
        TreeEdge { a: a.min(b), b: a.max(b), weight: self.tree().unit.distance(edge.key.reach) }
    }

    /// Refuses points that have another number of rows than those that were fitted.
    pub(super) fn expect_rows(&self, points: Points) -> Result<()> {
        self.check_fitted(Some(points))
    }

    fn for_each_cluster<C: Send>(
        &self,
        points: Points,
        bytes: impl Fn(&Members) -> usize + Sync,
        centre: impl Fn(&Members, Points) -> C + Sync,
    ) -> Result<Vec<C>> {
        if self.settings.metric == Metric::Precomputed {
            let needed = "one between points, for clusters to have centres";
            return Err(Error::parameter("metric", Metric::Precomputed, needed));
        }
        self.expect_rows(points)?;
        let purpose = format!("the centres of {} rows", points.rows());
        reserve(24 * points.rows(), format_args!("{purpose}"))?;
        let host = OnHost::new(points)?;
        let points = host.points()?;
        let members = Members::all(self.tree(), self.selection());
        threads::run(self.settings.threads, || {
            let mut needs: Vec<usize> = members.iter().map(&bytes).collect();
            needs.sort_unstable();
            let at_once: usize = needs.iter().rev().take(rayon::current_num_threads()).sum();
            reserve(at_once + 16 * members.len() * points.columns(), format_args!("{purpose}"))?;
            Ok(members.par_iter().map(|members| centre(members, points)).collect())
        })
    }
}
