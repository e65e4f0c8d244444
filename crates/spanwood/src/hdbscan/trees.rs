//! The hierarchy as the tables that the `hdbscan` package and SciPy use.

use std::cmp::Reverse;

use spanwood_core::{NONE, Result, Span, Stage, stop};

use super::Clustering;
use crate::mst::linkage::{Merge, merges};

/// The condensed tree, as the `hdbscan` package lists it.
///
/// Of `n` rows the root is cluster `n`, and the other clusters follow in the order of their births.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CondensedTable {
    /// Each row or cluster that leaves a cluster, ascending by that parent.
    pub edges: Vec<CondensedEdge>,
    /// The cluster that each label stands for.
    pub selected: Vec<usize>,
}

/// A row or a cluster leaving its parent in the condensed tree.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct CondensedEdge {
    /// The cluster that it leaves.
    pub parent: usize,
    /// A row if it is below the number of rows, and otherwise a cluster.
    pub child: usize,
    /// The density at which it leaves, which is one over a distance.
    pub lambda: f64,
    /// The rows in the child, counted by their weights.
    pub size: usize,
}

impl Clustering {
    /// The hierarchy that the clusters were chosen from.
    ///
    /// ```
    /// use spanwood::{Hdbscan, Points};
    ///
    /// let points = Points::new(&[0.0, 1.0, 5.0, 6.0], 1)?;
    /// let tree = Hdbscan::new().min_cluster_size(2).fit(points)?.condensed_tree();
    /// let edges: Vec<_> = tree.edges.iter().map(|e| (e.parent, e.child, e.lambda, e.size)).collect();
    /// assert_eq!(edges[..3], [(4, 5, 0.25, 2), (4, 6, 0.25, 2), (5, 0, 1.0, 1)]);
    /// assert_eq!(tree.selected, [5, 6]);
    /// # Ok::<(), spanwood::Error>(())
    /// ```
    pub fn condensed_tree(&self) -> CondensedTable {
        let (tree, hierarchy) = (self.tree(), self.condensed());
        let clusters = &hierarchy.clusters;
        let mut first_rows = vec![NONE; clusters.len()];
        for (exit, &row) in hierarchy.exits.iter().zip(&tree.rows) {
            first_rows[exit.cluster as usize] = row.min(first_rows[exit.cluster as usize]);
        }
        for (id, cluster) in clusters.iter().enumerate().filter(|(_, c)| c.parent != NONE) {
            let parent = cluster.parent as usize;
            first_rows[parent] = first_rows[parent].min(first_rows[id]);
        }
        // The order in which tied clusters were made is the device's, and this one is not.
        let mut order: Vec<usize> = (0..clusters.len()).collect();
        let rank = |&id: &usize| Reverse((clusters[id].birth.to_bits(), clusters[id].size));
        order.sort_unstable_by_key(|id| (rank(id), first_rows[*id]));
        let mut numbers = vec![0; clusters.len()];
        (tree.nodes.len()..).zip(&order).for_each(|(number, &id)| numbers[id] = number);

        let entry = |parent: u32, child: usize, reach: f64, size: u32| {
            let (parent, lambda) = (numbers[parent as usize], 1.0 / tree.unit.distance(reach));
            CondensedEdge { parent, child, lambda, size: size as usize }
        };
        let rows = tree.nodes.iter().enumerate().filter_map(|(row, &node)| {
            stop::check_at(row);
            let exit = hierarchy.exits.get(node as usize)?;
            Some(entry(exit.cluster, row, exit.reach, tree.weight(row)))
        });
        let children = order[1..].iter().map(|&id| (numbers[id], &clusters[id]));
        let mut edges: Vec<_> = rows
            .chain(children.map(|(child, c)| entry(c.parent, child, c.birth, c.size)))
            .collect();
        stop::check();
        edges.sort_by_key(|edge| edge.parent);
        let selected = self.selection().clusters.iter().map(|&id| numbers[id as usize]).collect();
        CondensedTable { edges, selected }
    }

    /// Single linkage by mutual reachability, as in [`Linkage::merges`](crate::Linkage::merges).
    /// Rows that are not finite or have no weight join last, at infinity.
    ///
    /// # Errors
    /// Only if it is [cancelled](crate::cancel_when).
    pub fn linkage(&self) -> Result<Vec<Merge>> {
        let tree = &self.try_hierarchy()?.tree;
        let count = tree.nodes.len();
        let mut merges = merges(tree, Span::silent(Stage::Hierarchy))?;
        for row in (0..count).filter(|&row| tree.nodes[row] == NONE) {
            let made = merges.len();
            let whole = if made == 0 { tree.rows[0] as usize } else { count + made - 1 };
            let (a, b) = (row.min(whole), row.max(whole));
            merges.push(Merge { a, b, distance: f64::INFINITY, size: made + 2 });
        }
        Ok(merges)
    }
}
