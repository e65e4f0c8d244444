//! How one point's membership is divided among the clusters.
//!
//! Labels are kept in the order of the tree, so the joins to all of them are stretches that one climb
//! fills. Shares are summed as integers, so the clusters' numbers do not matter.

use std::ops::Range;

use spanwood_core::{NONE, Real};

use crate::hdbscan::Clustering;
use crate::hdbscan::place::Place;

/// Shares are summed as multiples of one over this, so that the order of the labels does not matter.
const GRID: f64 = (1_u64 << 32) as f64;

pub struct Shares {
    /// Each label's exemplars.
    pub exemplars: Vec<Vec<usize>>,
    /// The labels, such that those below any cluster of the hierarchy are together.
    order: Vec<u32>,
    /// For each cluster that lies in no chosen one, the stretch of `order` at or below it.
    below: Vec<Range<usize>>,
    /// The density at which each cluster is born.
    births: Vec<f64>,
}

impl Shares {
    pub fn new(clustering: &Clustering) -> Self {
        let (clusters, chosen) =
            (&clustering.condensed().clusters, &clustering.selection().clusters);
        let root = clusters.len() - 1;
        let mut counts = vec![0; root + 1];
        chosen.iter().for_each(|&id| counts[id as usize] = 1);
        (0..root).for_each(|id| counts[clusters[id].parent as usize] += counts[id]);
        // Each child takes the next part of its parent's stretch.
        let (mut below, mut taken) = (vec![0..chosen.len(); root + 1], vec![0; root + 1]);
        for id in (0..root).rev() {
            let parent = clusters[id].parent as usize;
            let start = below[parent].start + taken[parent];
            below[id] = start..start + counts[id];
            taken[parent] += counts[id];
        }
        let mut order = vec![0; chosen.len()];
        (0..).zip(chosen).for_each(|(label, &id)| order[below[id as usize].start] = label);
        let births = clusters.iter().map(|c| clustering.tree().unit.density(c.birth)).collect();
        Self { exemplars: clustering.exemplars(), order, below, births }
    }

    /// Fills in, for each label, the highest density at which a point is joined to that cluster.
    fn joins(&self, clustering: &Clustering, place: Place, joins: &mut [f64]) {
        let mut id = match clustering.selection().chosen[place.exit.cluster as usize] {
            NONE => place.exit.cluster,
            chosen => chosen,
        } as usize;
        let start = self.below[id].start;
        let (mut done, mut density) = (start..start, place.density);
        while let Some(cluster) = clustering.condensed().clusters.get(id) {
            let all = self.below[id].clone();
            for &label in
                self.order[all.start..done.start].iter().chain(&self.order[done.end..all.end])
            {
                joins[label as usize] = density;
            }
            (done, density, id) = (all, density.min(self.births[id]), cluster.parent as usize);
        }
    }

    /// Fills in a point's memberships, given the density of its distance to each label's exemplars.
    /// `scratch` has two places for each label.
    pub fn divide(
        &self,
        clustering: &Clustering,
        place: Place,
        closeness: &[f64],
        scratch: &mut [f64],
        out: &mut [f32],
    ) {
        let (joins, pulls) = scratch.split_at_mut(out.len());
        self.joins(clustering, place, joins);
        let (label, probability) = clustering.selection().of(clustering.condensed(), place);
        let own = usize::try_from(label).ok();

        // No cluster counts as nearer than where the point joins it, or than the point's own.
        // Densities are taken beside the point's, which may be infinite.
        let nearest = own.map_or(f64::INFINITY, |own| closeness[own]);
        let (top, inverse) = (place.density, 1.0 / place.density);
        let beside = |density: f64| if density < top { density * inverse } else { 1.0 };
        for ((pull, &join), &close) in pulls.iter_mut().zip(&*joins).zip(closeness) {
            *pull = beside(join) * beside(join.smaller(close).smaller(nearest));
        }
        let (best, total) = match own {
            Some(own) => {
                pulls[own] = pulls[own].max(f64::MIN_POSITIVE);
                (pulls[own], probability)
            }
            None => self.of_noise(clustering, joins, pulls),
        };
        if !(best >= f64::MIN_POSITIVE && inverse.is_finite()) {
            return out.fill(0.0);
        }
        let inverse = 1.0 / best;
        pulls.iter_mut().for_each(|pull| *pull = (*pull * inverse) * (*pull * inverse));
        let sum: i64 = pulls.iter().map(|pull| (pull * GRID + 0.5) as i64).sum();
        let scale = total * GRID / sum as f64;
        // A tie, or rounding, must not let another cluster equal the point's own.
        let most = own.map_or(1.0, |own| (pulls[own] * scale) as f32);
        let limit = own.map_or(most, |_| most.next_down().max(0.0));
        out.iter_mut()
            .zip(&*pulls)
            .for_each(|(out, pull)| *out = ((pull * scale) as f32).smaller(limit));
        if let Some(own) = own {
            out[own] = most;
        }
    }

    /// The strongest pull on a noise point, and its probability in the cluster that has that pull:
    /// the least, if several do.
    fn of_noise(&self, clustering: &Clustering, joins: &[f64], pulls: &[f64]) -> (f64, f64) {
        let best = pulls.iter().fold(0.0, |best: f64, &pull| best.larger(pull));
        let strongest = pulls.iter().enumerate().filter(|&(_, &pull)| pull == best);
        let probability = |(label, _): (usize, _)| {
            let id = clustering.selection().clusters[label] as usize;
            joins[label] / clustering.condensed().clusters[id].peak.max(self.births[id])
        };
        (best, strongest.map(probability).fold(1.0, f64::min))
    }
}
