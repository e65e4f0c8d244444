//! Single linkage: the spanning tree of the points, as a list of merges.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use spanwood_core::{
    DisjointSets, Error, Metric, NONE, Observer, Points, Progress, Result, Search, Span, Stage,
};

use super::points::TreeSettings;
use super::spanning_tree::SpanningTree;
use crate::{Device, Warning, threads};

/// The settings of exact single-linkage clustering, in memory that is linear in the rows.
///
/// ```
/// use spanwood::{Points, SingleLinkage};
///
/// let linkage = SingleLinkage::new().fit(Points::new(&[0.0, 10.0, 1.0, 14.0], 1)?)?;
/// let merges: Vec<_> = linkage.merges().iter().map(|m| (m.a, m.b, m.distance, m.size)).collect();
/// assert_eq!(merges, [(0, 2, 1.0, 2), (1, 3, 4.0, 2), (4, 5, 9.0, 4)]);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct SingleLinkage {
    metric: Metric,
    device: Device,
    threads: Option<usize>,
}

/// The joining of two clusters, as in a row of SciPy's linkage matrix.
///
/// Of `n` points, row `i` is cluster `i`, and merge `i` makes cluster `n + i`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Merge {
    /// The cluster with the lower number.
    pub a: usize,
    /// The other.
    pub b: usize,
    /// The distance at which they join.
    pub distance: f64,
    /// The rows in both.
    pub size: usize,
}

impl SingleLinkage {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The distance between points. Euclidean by default.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metric = metric;
        self
    }

    /// Where to run. [`Device::Auto`] by default.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// The number of CPU threads. One for each core by default.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Links the points.
    ///
    /// # Errors
    /// If a row is not finite, or is all zeros under the cosine metric, or the device cannot do
    /// the job.
    pub fn fit(&self, points: Points) -> Result<Linkage> {
        self.fit_with(points, |_| ControlFlow::Continue(()))
    }

    /// Links the points, telling `progress` how far it has come, as
    /// [`Hdbscan::fit_with`](crate::Hdbscan::fit_with) does.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and [`Error::Cancelled`] soon after the callback breaks.
    pub fn fit_with(
        &self,
        points: Points,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Linkage> {
        self.run(points, &progress)
    }

    fn run(&self, points: Points, observer: Observer) -> Result<Linkage> {
        let Self { metric, device, .. } = *self;
        // A row's neighbourhood is then itself, and reachability is distance.
        let settings =
            TreeSettings { min_samples: 1, metric, alpha: 1.0, search: Search::Auto, device };
        threads::run(self.threads, || {
            let (tree, device, warnings) = match settings.spanning_tree(points, None, observer) {
                Err(Error::TooFewRows { .. }) => return Err(Error::not_finite(0)),
                found => found?,
            };
            if let Some(row) = tree.nodes.iter().position(|&node| node == NONE) {
                let is_empty = tree.core_distances[row].is_finite();
                return Err(if is_empty {
                    Error::zero_vector(row)
                } else {
                    Error::not_finite(row)
                });
            }
            let merges = merges(&tree, Span::begin(observer, Stage::Hierarchy)?)?;
            Ok(Linkage { merges, device, warnings })
        })
    }
}

/// The clusters that a tree's edges make, in turn.
///
/// Which of several equal edges the tree holds can differ between runs, but the clusters that they
/// join together cannot. Those are merged in the order of their first rows.
pub(crate) fn merges(tree: &SpanningTree, span: Span) -> Result<Vec<Merge>> {
    #[derive(Clone, Copy)]
    struct Cluster {
        number: u32,
        size: u32,
        first_row: u32,
    }
    let rows = tree.nodes.len();
    let mut sets = DisjointSets::new(rows);
    let alone = |&row: &u32| Cluster { number: row, size: 1, first_row: row };
    let mut clusters: Vec<Cluster> = tree.rows.iter().map(alone).collect();
    let (mut merges, mut parts) = (Vec::with_capacity(rows - 1), Vec::new());
    for (level, edges) in tree.edges.chunk_by(|a, b| a.key == b.key).enumerate() {
        if level % (1 << 16) == 0 {
            span.report(merges.len() as f32 / rows as f32)?;
        }
        parts.clear();
        for end in edges.iter().flat_map(|edge| edge.ends) {
            let set = sets.find(end);
            parts.push((set, clusters[set as usize]));
        }
        edges.iter().for_each(|edge| sets.unite(edge.ends[0], edge.ends[1]));
        for (set, part) in &mut parts {
            *set = sets.find(*set);
            let first_row = &mut clusters[*set as usize].first_row;
            *first_row = part.first_row.min(*first_row);
        }
        parts.sort_unstable_by_key(|(set, part)| {
            (clusters[*set as usize].first_row, part.first_row)
        });
        parts.dedup_by_key(|(_, part)| part.number);

        let distance = tree.unit.distance(edges[0].key.reach);
        for group in parts.chunk_by(|a, b| a.0 == b.0) {
            let (set, mut whole) = group[0];
            for (_, part) in &group[1..] {
                let [a, b] = [whole.number, part.number].map(|number| number as usize);
                (whole.number, whole.size) = ((rows + merges.len()) as u32, whole.size + part.size);
                merges.push(Merge {
                    a: a.min(b),
                    b: a.max(b),
                    distance,
                    size: whole.size as usize,
                });
            }
            clusters[set as usize] = whole;
        }
    }
    Ok(merges)
}

/// What [`SingleLinkage`] found.
#[derive(Debug, Clone)]
pub struct Linkage {
    merges: Vec<Merge>,
    device: Device,
    warnings: Vec<Warning>,
}

impl Linkage {
    /// One merge fewer than there are rows, ascending by distance. Clusters that become one at a
    /// single distance are merged in the order of their first rows.
    pub fn merges(&self) -> &[Merge] {
        &self.merges
    }

    /// The device that found the tree.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
