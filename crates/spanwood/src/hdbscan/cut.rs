//! DBSCAN at one radius, read off the spanning tree.

use spanwood_core::{DisjointSets, Error, Result, stop};

use super::labels::number_by_first_row;
use crate::NOISE;

/// [`Clustering::dbscan`](super::Clustering::dbscan), from a fit's tree and labels.
/// `size` says how much each row counts.
pub(super) fn weighted(
    edges: impl Iterator<Item = (usize, usize, f64)>,
    labels: &[i32],
    size: impl Fn(usize) -> u32,
    cut: f64,
    min_cluster_size: usize,
) -> Result<Vec<i32>> {
    Error::unless_at_least("the cut distance", cut, 0.0)?;
    Error::unless_at_least("min_cluster_size", min_cluster_size, 1)?;
    let rows = labels.len();
    let mut parts = DisjointSets::new(rows);
    for (a, b, _) in edges.filter(|&(.., weight)| weight < cut) {
        stop::check_at(a);
        if a.max(b) >= rows {
            return Err(Error::shape(format!(
                "the tree joins rows {a} and {b}, but there are {rows} rows"
            )));
        }
        parts.unite(a as u32, b as u32);
    }
    let mut sizes = vec![0u32; rows];
    for row in 0..rows {
        stop::check_at(row);
        sizes[parts.find(row as u32) as usize] += size(row);
    }
    let mut labels: Vec<i32> = ((0..).zip(labels))
        .map(|(row, &label)| match parts.find(row) {
            _ if label < NOISE => label,
            part if sizes[part as usize] as usize >= min_cluster_size => part as i32,
            _ => NOISE,
        })
        .collect();
    number_by_first_row(&mut labels, rows);
    Ok(labels)
}
