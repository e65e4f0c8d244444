//! Choosing a given number of clusters, by a search for `cluster_selection_epsilon`.
//!
//! Merging the clusters that part below a distance leaves fewer as that distance rises, and the number
//! changes only at a cluster's birth. So bisection among the births finds it.

use spanwood_core::{Error, NONE, Result};

use super::condense::CondensedTree;
use super::{Clustering, Hdbscan, Selection};
use crate::Warning;

impl Clustering {
    /// A [`recut`](Self::recut) into that many clusters, by merging those that part at the least
    /// distances. Where excess of mass gives too few, it starts from the leaves instead.
    ///
    /// The result's [settings](Self::settings) have the method and the epsilon that were found, so
    /// prediction follows it, and a fit with those gives it again. If the hierarchy has too few
    /// leaves, or several clusters part at one distance, the number differs and a warning says so.
    ///
    /// ```
    /// use spanwood::{Hdbscan, Points};
    ///
    /// let points = Points::new(&[0.0, 1.0, 5.0, 6.0, 50.0, 51.0, 52.0], 1)?;
    /// let fine = Hdbscan::new().min_cluster_size(2).fit(points)?;
    /// assert_eq!(fine.recut_into(2)?.labels(), [0, 0, 0, 0, 1, 1, 1]);
    /// # Ok::<(), spanwood::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `n_clusters` is 0.
    pub fn recut_into(&self, n_clusters: usize) -> Result<Self> {
        self.recut_to_count(&self.settings, n_clusters)
    }

    /// [`recut`](Self::recut) with other `settings` and then [`recut_into`](Self::recut_into), with
    /// the rows labelled only once.
    ///
    /// # Errors
    /// As those two.
    pub fn recut_to_count(&self, settings: &Hdbscan, n_clusters: usize) -> Result<Self> {
        Error::unless_at_least("n_clusters", n_clusters, 1)?;
        let mut cut =
            self.recut_by(settings, |settings, tree| for_count(settings, tree, n_clusters))?;
        let (found, asked) = (cut.n_clusters(), n_clusters);
        cut.warnings.extend((found != asked).then_some(Warning::OtherCount { found, asked }));
        Ok(cut)
    }
}

/// The settings, with the method and the epsilon that come nearest to that many clusters.
fn for_count(settings: Hdbscan, hierarchy: &CondensedTree, n_clusters: usize) -> Hdbscan {
    let count = |settings: &Hdbscan| {
        let chosen = settings.select(hierarchy, settings.min_cluster_size);
        (0..).zip(chosen).filter(|(id, chosen)| id == chosen).count()
    };
    let mut settings = settings.cluster_selection_epsilon(0.0);
    settings.allow_single_cluster |= n_clusters == 1;
    if count(&settings) < n_clusters {
        settings.cluster_selection_method = Selection::Leaf;
    }

    let children = hierarchy.clusters.iter().filter(|cluster| cluster.parent != NONE);
    let mut births = Vec::from_iter(children.map(|child| hierarchy.unit.distance(child.birth)));
    births.sort_unstable_by(f64::total_cmp);
    births.dedup();
    // Halfway between two births, a rounding of either changes nothing.
    let between = births.array_windows().map(|&[low, high]| f64::midpoint(low, high));
    let beyond = births.last().map(|last| last * (1.0 + 1e-6));
    let epsilons = Vec::from_iter([0.0].into_iter().chain(between).chain(beyond));
    let count_at = |at: &f64| count(&settings.clone().cluster_selection_epsilon(*at));
    let too_many = epsilons.partition_point(|epsilon| count_at(epsilon) > n_clusters);
    let is_exact = epsilons.get(too_many).is_some_and(|epsilon| count_at(epsilon) == n_clusters);
    let epsilon = epsilons[if is_exact { too_many } else { too_many.saturating_sub(1) }];
    settings.cluster_selection_epsilon(epsilon)
}
