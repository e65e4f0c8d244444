//! The condensed tree laid out as an icicle plot.

use std::cmp::Reverse;

use spanwood_core::parallel::*;
use spanwood_core::{NONE, Result};

use super::Clustering;
use crate::NOISE;
use crate::threads;

/// The steps of distance, evenly spaced in its logarithm, that are told apart.
const LEVELS: u32 = 400;
/// A cluster with less than one in this many of the rows would be too thin to see.
const THINNEST: f64 = 2000.0;

/// A stretch of a cluster in an [`Icicle`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct IcicleBar {
    /// Its left and right edges, in rows.
    pub across: [f64; 2],
    /// The distances at its top and its bottom.
    pub down: [f64; 2],
    /// The chosen cluster that it lies in, or [`NOISE`].
    pub label: i32,
}

/// Where a cluster splits in an [`Icicle`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct IcicleSplit {
    /// The middles of the outermost children, in rows.
    pub across: [f64; 2],
    /// The distance at which they part.
    pub distance: f64,
}

/// The condensed tree laid out for a picture, from the root down. Each cluster hangs below its
/// parent, and is as wide at each distance as the rows that it still holds.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Icicle {
    /// The clusters. A chosen one begins with the first bar that has its label.
    pub bars: Vec<IcicleBar>,
    /// The lines that join each cluster's children.
    pub splits: Vec<IcicleSplit>,
    /// The number of chosen clusters that are too small to show, at under 1 in 2,000 of the rows.
    pub hidden: usize,
}

impl Clustering {
    /// The [condensed tree](Self::condensed_tree), laid out for a picture.
    ///
    /// # Errors
    /// If the threads cannot start.
    pub fn icicle(&self) -> Result<Icicle> {
        self.build_hierarchy()?;
        threads::run(self.settings.threads, || Ok(lay_out(self)))
    }
}

fn lay_out(clustering: &Clustering) -> Icicle {
    let (tree, clusters) = (clustering.condensed(), &clustering.condensed().clusters);
    let root = clusters.len() - 1;
    let total = f64::from(clusters[root].size);
    let distances = tree.exits.iter().map(|exit| tree.unit.distance(exit.reach));
    let scale = LogScale::around(distances.chain([tree.unit.distance(clusters[root].death)]));
    let level = |reach: f64| scale.level(tree.unit.distance(reach));
    let is_shown = |id: usize| f64::from(clusters[id].size) * THINNEST >= total;

    // How many rows leave which cluster at which level. A hidden child's all leave at its birth.
    let mut losses: Vec<_> = (tree.exits.par_iter().zip(&clustering.tree().rows))
        .filter(|(exit, _)| is_shown(exit.cluster as usize))
        .map(|(exit, &row)| {
            (exit.cluster, level(exit.reach), clustering.tree().weight(row as usize))
        })
        .collect();
    let mut children = vec![Vec::new(); clusters.len()];
    for (id, cluster) in clusters[..root].iter().enumerate() {
        losses.push((cluster.parent, level(cluster.birth), cluster.size));
        children[cluster.parent as usize].extend(is_shown(id).then_some(id));
    }
    losses.par_sort_unstable();
    // The clusters' own order follows that of the search.
    let shape = |&id: &usize| Reverse((clusters[id].size, clusters[id].death.to_bits()));
    children.iter_mut().for_each(|children| children.sort_by_key(shape));

    let mut labels = vec![NOISE; clusters.len()];
    (0..)
        .zip(&clustering.selection().clusters)
        .for_each(|(label, &id)| labels[id as usize] = label);
    let hidden =
        clustering.selection().clusters.iter().filter(|&&id| !is_shown(id as usize)).count();
    let mut icicle = Icicle { hidden, ..Icicle::default() };
    let mut slots = vec![[0.0, total]; clusters.len()];
    for losses in losses.chunk_by(|a, b| a.0 == b.0).rev() {
        let id = losses[0].0 as usize;
        if !is_shown(id) {
            continue;
        }
        let ([left, right], cluster) = (slots[id], &clusters[id]);
        let mut top = if cluster.parent == NONE { 0 } else { level(cluster.birth) };
        let mut rows = f64::from(cluster.size);
        for &(_, bottom, lost) in losses {
            // A chosen cluster that lasts less than one level still shows.
            let is_all = labels[id] != NOISE && rows == f64::from(cluster.size);
            let bottom = bottom.max(top + u32::from(is_all));
            if bottom > top {
                let across = [-rows, rows].map(|side| (left + right + side) / 2.0);
                let down = [top, bottom].map(|level| scale.distance(level));
                icicle.bars.push(IcicleBar { across, down, label: labels[id] });
            }
            (top, rows) = (bottom, rows - f64::from(lost));
        }

        // The children share their parent's room by size, so lost rows become the gaps.
        let sizes = children[id].iter().map(|&child| f64::from(clusters[child].size));
        let (room, mut at) = ((right - left) / sizes.clone().sum::<f64>(), left);
        for (&child, size) in children[id].iter().zip(sizes) {
            slots[child] = [at, at + room * size];
            labels[child] = labels[child].max(labels[id]);
            at = slots[child][1];
        }
        if let [first, .., last] = children[id][..] {
            let across = [first, last].map(|child| (slots[child][0] + slots[child][1]) / 2.0);
            icicle
                .splits
                .push(IcicleSplit { across, distance: scale.distance(level(cluster.death)) });
        }
    }
    icicle
}

/// Distances as levels, from 0 at the top.
struct LogScale {
    /// The logarithm of the distance at the top, and what it falls by at each level.
    top: f64,
    step: f64,
}

impl LogScale {
    /// With a margin above for the root, and one below for identical rows.
    fn around(distances: impl Iterator<Item = f64>) -> Self {
        let usable = distances.filter(|distance| distance.is_normal()).map(|d| [d, d]);
        let range = usable.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let [low, high] = range.unwrap_or([1.0; 2]).map(f64::ln);
        let margin = ((high - low) * 0.03).max(0.05);
        Self { top: high + margin, step: (high - low + 2.0 * margin) / f64::from(LEVELS) }
    }

    fn level(&self, distance: f64) -> u32 {
        (((self.top - distance.ln()) / self.step).round() as u32).min(LEVELS)
    }

    fn distance(&self, level: u32) -> f64 {
        (self.top - f64::from(level) * self.step).exp().clamp(f64::MIN_POSITIVE, f64::MAX)
    }
}
