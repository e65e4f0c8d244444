//! New rows that are their own distances to the fitted ones.

use spanwood_core::{Key, Metric, Points, Reader, Result, Span, keep_nearest};

use super::space::Space;
use super::venue::Errand;
use crate::hdbscan::place::Anchor;
use crate::hdbscan::precomputed::Matrix;
use crate::hdbscan::{Hdbscan, INFINITE, MISSING, NOISE, SpanningTree, TreeSettings};

/// Rows between two reports of progress.
const BATCH: usize = 4096;

pub struct Given {
    /// Each node's row, core distance and weight, ascending by row.
    nodes: Vec<(u32, f64, u32)>,
    min_samples: usize,
    gain: f64,
}

impl Given {
    pub fn new(settings: &Hdbscan, tree: &SpanningTree) -> Self {
        let node = |(&row, &core): (&u32, &f64)| (row, core, tree.weight(row as usize));
        let TreeSettings { min_samples, metric, alpha, .. } = settings.tree_settings();
        let nodes = tree.rows.iter().zip(&tree.cores).map(node).collect();
        Self { nodes, min_samples, gain: metric.gain(alpha) }
    }

    /// A row at distance 0 from a fitted one is taken for that one.
    fn anchor(&self, distances: &[f64]) -> (Anchor, f64) {
        let nodes = || self.nodes.iter().map(|node| (distances[node.0 as usize], node));
        let same = nodes().find(|&(distance, _)| distance == 0.0);
        let own = match same {
            Some((_, &(_, core, _))) => core,
            None => {
                keep_nearest(&mut nodes().map(|(d, node)| (d, node.2)).collect(), self.min_samples)
            }
        };
        let edge = |(distance, &(row, core, _)): (f64, &(u32, f64, u32))| {
            (Key::new(own.max(core), distance, self.gain), row)
        };
        let cheapest = nodes().map(edge).reduce(|a, b| if b.0 < a.0 { b } else { a });
        let (key, row) = same.map(edge).or(cheapest).expect("a tree has a node");
        (Anchor { row, key, density: 1.0 / key.reach }, own)
    }
}

/// The label of a row that has a NaN, or nothing finite, among its distances to the nodes.
pub fn flaw(tree: &SpanningTree, row: usize, distances: &[f64]) -> Result<Option<i32>> {
    let mut label = Some(INFINITE);
    for &column in &tree.rows {
        let distance = distances[column as usize];
        if distance.is_nan() {
            return Ok(Some(MISSING));
        }
        Matrix::check(distance, row, column as usize)?;
        label = label.filter(|_| distance.is_infinite());
    }
    Ok(label)
}

fn each<V: Send>(
    points: Points,
    rows: &[u32],
    span: Span,
    work: impl Fn(&[f64]) -> V + Sync,
) -> Result<Vec<V>> {
    let (reader, mut all) = (Reader { points, metric: Metric::Precomputed }, Vec::new());
    for batch in rows.chunks(BATCH) {
        span.report(all.len() as f32 / rows.len() as f32)?;
        all.extend(reader.map::<f64, _>(batch, |_, distances| work(distances)));
    }
    Ok(all)
}

impl Space for Given {
    fn anchors(&self, points: Points, rows: &[u32], errand: Errand) -> Result<Vec<(Anchor, f64)>> {
        each(points, rows, errand.span, |distances| self.anchor(distances))
    }

    fn nearest_members(
        &self,
        points: Points,
        rows: &[u32],
        labels: &[i32],
        errand: Errand,
    ) -> Result<Vec<(i32, f64)>> {
        each(points, rows, errand.span, |distances| {
            let rows = self.nodes.iter().map(|node| node.0 as usize);
            let members = rows.map(|row| (labels[row], distances[row])).filter(|m| m.0 >= 0);
            members.fold((NOISE, f64::INFINITY), |a, b| if b.1 < a.1 { b } else { a })
        })
    }

    fn closeness(
        &self,
        points: Points,
        rows: &[u32],
        exemplars: &[Vec<usize>],
        _: Errand,
    ) -> Result<Vec<f64>> {
        let reader = Reader { points, metric: Metric::Precomputed };
        let rows = reader.map::<f64, Vec<f64>>(rows, |_, distances| {
            let least = |rows: &Vec<usize>| {
                rows.iter().fold(f64::INFINITY, |m, &row| m.min(distances[row]))
            };
            exemplars.iter().map(|rows| 1.0 / least(rows)).collect()
        });
        Ok(rows.concat())
    }
}
