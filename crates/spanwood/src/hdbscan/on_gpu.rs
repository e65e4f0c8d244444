//! Choosing the clusters of a hierarchy that a GPU holds, and having it label the rows.

use spanwood_core::{Branch, Condensing, DeviceHierarchy, Grids, Lazy, Metric, NONE, Result};

use super::Hdbscan;
use super::cluster::Cluster;
use super::condense::CondensedTree;
use crate::{INFINITE, MISSING, NOISE, Warning};

/// All of a fit that a GPU gives the host, beside its spanning tree.
#[derive(Debug, Clone)]
pub(super) struct RowLabels {
    pub labels: Vec<i32>,
    pub probabilities: Vec<f64>,
    pub n_clusters: usize,
    pub warning: Option<Warning>,
}

impl Hdbscan {
    /// Whether a GPU can label the rows. The other settings need each row's exit on the host, or
    /// the host's sines.
    pub(super) fn suits_gpu(&self) -> bool {
        !matches!(self.metric, Metric::Precomputed | Metric::Haversine)
            && !self.allow_single_cluster
            && self.cluster_selection_persistence == 0.0
    }

    pub(super) fn label_on_gpu(
        &self,
        on_gpu: &mut dyn DeviceHierarchy,
        condensing: Condensing,
    ) -> Result<RowLabels> {
        let (tree, row_map) = (clusters_of(on_gpu, condensing)?, condensing.row_map);
        let chosen = self.select(&tree, self.min_cluster_size);
        let (numbers, n_clusters) = label_clusters(on_gpu.branches(), &chosen);
        let peak = |&id: &u32| tree.clusters.get(id as usize).map_or(0.0, |cluster| cluster.peak);
        let (mut labels, mut probabilities) =
            on_gpu.label(&numbers, &Vec::from_iter(chosen.iter().map(peak)))?;
        for (rows, value) in
            [(&row_map.missing, (MISSING, f64::NAN)), (&row_map.infinite, (INFINITE, 0.0))]
        {
            rows.iter()
                .for_each(|&row| (labels[row as usize], probabilities[row as usize]) = value);
        }
        Ok(RowLabels { labels, probabilities, n_clusters, warning: tree.repeated_rows(&chosen) })
    }
}

/// The condensed tree with its stabilities, and without its exits.
fn clusters_of(on_gpu: &dyn DeviceHierarchy, condensing: Condensing) -> Result<CondensedTree> {
    let (branches, Condensing { rows, row_map, .. }) = (on_gpu.branches(), condensing);
    let clusters = branches.iter().map(|&Branch { parent, death, .. }| {
        let mut cluster = Cluster::new(death.reach);
        if let Some(Branch { death: birth, .. }) = branches.get(parent as usize) {
            (cluster.parent, cluster.birth) = (parent, birth.reach);
            cluster.birth_distance = birth.distance;
        }
        cluster
    });
    let (clusters, unit) = (clusters.collect(), row_map.unit);
    let mut tree = CondensedTree { clusters, jumps: Lazy::new(), exits: Vec::new(), unit };
    let grids = Grids::new((rows - row_map.left_out().count()) as u64);
    let tallies = tree.tallies(|tallies| on_gpu.tally(tallies, grids))?;
    tree.set_stabilities(tallies);
    Ok(tree)
}

/// The label of each cluster's rows, given the chosen one that it lies in; and the number of labels.
fn label_clusters(branches: &[Branch], chosen: &[u32]) -> (Vec<i32>, usize) {
    let mut first_rows = vec![NONE; chosen.len()];
    for (branch, &id) in branches.iter().zip(chosen).filter(|&(_, &id)| id != NONE) {
        first_rows[id as usize] = first_rows[id as usize].min(branch.first_row);
    }
    let mut order = Vec::from_iter(first_rows.into_iter().zip(0..).filter(|&(row, _)| row != NONE));
    order.sort_unstable();
    let mut numbers = vec![NOISE; chosen.len()];
    (0..).zip(&order).for_each(|(label, &(_, id)): (_, &(_, u32))| numbers[id as usize] = label);
    let label = |&id: &u32| numbers.get(id as usize).copied().unwrap_or(NOISE);
    (chosen.iter().map(label).collect(), order.len())
}

#[cfg(all(test, feature = "gpu"))]
mod tests;
