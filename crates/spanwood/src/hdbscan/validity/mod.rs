//! Scores for a whole clustering, from −1 to 1: whether its clusters are further apart than they
//! are sparse within.

mod dbcv;
mod measure;

pub use dbcv::{Dbcv, Validity};

use super::{Clustering, NOISE};

/// One cluster's score.
fn contrast(separation: f64, sparseness: f64) -> f64 {
    match separation.total_cmp(&sparseness) {
        std::cmp::Ordering::Less => separation / sparseness - 1.0,
        std::cmp::Ordering::Equal => 0.0,
        std::cmp::Ordering::Greater => 1.0 - sparseness / separation,
    }
}

/// The mean over `rows` of each cluster's score, given with its size. The order of the clusters
/// does not matter, and other rows count as 0.
fn mean(scores: impl Iterator<Item = (f64, f64)>, rows: f64) -> f64 {
    let mut terms: Vec<f64> = scores.map(|(score, size)| score * size).collect();
    terms.sort_unstable_by(f64::total_cmp);
    terms.iter().fold(0.0, |sum, term| sum + term) / rows
}

impl Clustering {
    /// A quick stand-in for [`Dbcv`], read off the spanning tree as the `hdbscan` package does it.
    /// It serves to compare settings on one set of points, and higher is better.
    ///
    /// A cluster's sparseness is its heaviest edge, and its separation its lightest edge to another
    /// cluster, or twice the tree's heaviest if it has none. A lone cluster has twice its lightest
    /// edge to noise. Where edges tie in both reachability and distance, as on a grid, the score
    /// can depend on which of them the tree holds.
    pub fn relative_validity(&self) -> f64 {
        let (tree, count) = (&self.tree, self.n_clusters());
        let (mut sparseness, mut separation) = (vec![0.0_f64; count], vec![f64::INFINITY; count]);
        let mut sizes = vec![0.0; count];
        for (row, label) in self.labels.members(tree) {
            sizes[label] += f64::from(tree.weight(row));
        }
        let (mut heaviest, mut to_noise) = (0.0, f64::INFINITY);
        for edge in self.spanning_tree() {
            heaviest = edge.weight;
            match [edge.a, edge.b].map(|row| self.labels()[row]) {
                [NOISE, NOISE] => {}
                [NOISE, _] | [_, NOISE] => to_noise = to_noise.min(edge.weight),
                [a, b] if a == b => sparseness[a as usize] = edge.weight,
                both => both.into_iter().for_each(|label| {
                    separation[label as usize] = edge.weight.min(separation[label as usize]);
                }),
            }
        }
        let apart = 2.0 * if count > 1 { heaviest } else { to_noise.min(heaviest) };
        let score = |label: usize| contrast(separation[label].min(apart), sparseness[label]);
        let rows = tree.rows.iter().map(|&row| f64::from(tree.weight(row as usize))).sum();
        mean((0..count).map(score).zip(sizes), rows)
    }
}
