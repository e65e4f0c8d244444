//! The hierarchy as the tables that the `hdbscan` package and SciPy use.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use spanwood_core::table;
use spanwood_core::{NONE, Result, Span, Stage, stop};

use super::Clustering;
use crate::mst::linkage::merges;
use crate::threads;

/// Copies of the labels, the probabilities and the core distances, written by all the threads.
pub fn row_tables(clustering: &Clustering) -> Result<(Vec<i32>, [Vec<f64>; 2])> {
    fn copy<T: Copy + Send + Sync>(values: &[T]) -> Vec<T> {
        table(values.len(), |row| values[row])
    }
    let reals = [clustering.probabilities(), clustering.core_distances()];
    threads::run(clustering.settings.threads, || Ok((copy(clustering.labels()), reals.map(copy))))
}

/// [`Clustering::spanning_tree`] as rows of a, b and weight, written by all the threads.
pub fn tree_table(clustering: &Clustering) -> Result<Vec<[f64; 3]>> {
    let edges = &clustering.tree.edges;
    let row = |rank: usize| {
        let edge = clustering.tree_edge(&edges[rank]);
        [edge.a as f64, edge.b as f64, edge.weight]
    };
    threads::run(clustering.settings.threads, || Ok(table(edges.len(), row)))
}

/// The condensed tree as rows of parent, child, density and the child's size, by parent.
///
/// Of `n` rows the root is cluster `n`, and a child below `n` is a row. The second list has each
/// label's cluster.
pub fn condensed_table(clustering: &Clustering) -> (Vec<[f64; 4]>, Vec<usize>) {
    let (tree, hierarchy) = (&clustering.tree, &clustering.hierarchy);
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
        let parent = numbers[parent as usize] as f64;
        [parent, child as f64, 1.0 / tree.unit.distance(reach), size.into()]
    };
    let rows = tree.nodes.iter().enumerate().filter_map(|(row, &node)| {
        stop::check_at(row);
        let exit = hierarchy.exits.get(node as usize)?;
        Some(entry(exit.cluster, row, exit.reach, tree.weight(row)))
    });
    let children = order[1..].iter().map(|&id| (numbers[id], &clusters[id]));
    let mut table: Vec<_> =
        rows.chain(children.map(|(child, c)| entry(c.parent, child, c.birth, c.size))).collect();
    stop::check();
    table.sort_by_key(|entry| entry[0] as usize);
    (table, clustering.labels.clusters.iter().map(|&id| numbers[id as usize]).collect())
}

/// SciPy's linkage matrix of the reachabilities. Rows that are in no tree join last, at infinity.
pub fn linkage_table(clustering: &Clustering) -> Result<Vec<[f64; 4]>> {
    let (tree, count) = (&clustering.tree, clustering.tree.nodes.len());
    let merges = merges(tree, Span::begin(&|_| ControlFlow::Continue(()), Stage::Hierarchy)?)?;
    let mut table: Vec<_> =
        merges.iter().map(|m| [m.a as f64, m.b as f64, m.distance, m.size as f64]).collect();
    for row in (0..count).filter(|&row| tree.nodes[row] == NONE) {
        let whole = if table.is_empty() { tree.rows[0] as usize } else { count + table.len() - 1 };
        let [a, b] = [row.min(whole), row.max(whole)].map(|number| number as f64);
        table.push([a, b, f64::INFINITY, (table.len() + 2) as f64]);
    }
    Ok(table)
}
