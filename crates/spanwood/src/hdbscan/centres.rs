//! A point that stands for each cluster.

use std::collections::HashSet;
use std::f64::consts::{PI, TAU};

use spanwood_core::parallel::*;
use spanwood_core::{
    ArrayAccess, Embedding, Metric, PairSums, Points, Reader, Result, Span, Stage, Term, dot, stop,
};

use super::geometry::{Distances, length};
use super::labels::Labels;
use super::moments::{BLOCK, Moments};
use super::pair_sums::{pair_sums, pairs};
use crate::Device;
use crate::mst::spanning_tree::SpanningTree;

/// Candidates for the medoid measured between two prunings.
const BATCH: usize = 16;
/// Planes give way to sums by blocks once they have taken this share of the pairs that those need.
/// A pair costs a plane about 25 times as much, so that wastes a quarter at most.
const PLANES_SHARE: f64 = 0.01;
/// The offsets are at most 1, so this is far more than the rounding of a plane or a sum.
const MARGIN: f64 = 1e-9;
/// Up to this many columns, tangent planes alone find a medoid soon enough.
const MOST_BY_PLANES: usize = 8;

/// A cluster's rows, ascending, each with its share of the cluster's probability.
pub(super) struct Members {
    rows: Vec<usize>,
    shares: Vec<f64>,
}

impl Members {
    /// The members of every cluster.
    pub fn all(tree: &SpanningTree, labels: &Labels) -> Vec<Self> {
        let mut rows = vec![Vec::new(); labels.clusters.len()];
        labels.members(tree).for_each(|(row, label)| rows[label].push(row));
        let with_shares = |rows: Vec<usize>| {
            let weights =
                rows.iter().map(|&row| labels.probabilities[row] * f64::from(tree.weight(row)));
            let total: f64 = weights.clone().sum();
            let shares = weights.map(|weight| weight / total).collect();
            Self { rows, shares }
        };
        rows.into_iter().map(with_shares).collect()
    }

    /// The bytes that [`Self::medoid`] works in.
    pub fn working_bytes(&self, points: Points) -> usize {
        self.rows.len() * (20 * points.columns() + 160)
    }

    /// The weighted mean of the rows, in their own coordinates.
    pub fn centroid(&self, points: Points, metric: Metric) -> Vec<f64> {
        if metric != Metric::Haversine {
            return self.mean(points, Metric::Euclidean);
        }
        let mean = self.mean(points, metric);
        let (latitude, longitude) =
            (libm::atan2(mean[2], libm::hypot(mean[0], mean[1])), libm::atan2(mean[1], mean[0]));
        // Longitudes that are given from 0 to 2π stay in that range. Rounding to f32 moves π up.
        let is_beyond_pi = |&row: &usize| {
            let mut angles = [0.0; 2];
            points.array().read_row(row, &mut angles);
            angles[1] > f64::from(PI as f32)
        };
        let turns = longitude < 0.0 && self.rows.iter().any(is_beyond_pi);
        vec![latitude, if turns { longitude + TAU } else { longitude }]
    }

    /// The weighted mean of the rows, as `metric` places them.
    fn mean(&self, points: Points, metric: Metric) -> Vec<f64> {
        let reader = Reader { points, metric };
        let (mut mean, mut values) = (vec![0.0; reader.width()], vec![0.0; reader.width()]);
        for (&row, share) in self.rows.iter().zip(&self.shares) {
            stop::check_at(row);
            reader.read::<f64>(row, &mut values);
            (mean.iter_mut().zip(&values)).for_each(|(sum, value)| *sum += share * value);
        }
        mean
    }

    /// The row with the least weighted sum of distances to the others: the first, if several tie.
    pub fn medoid(&self, points: Points, metric: Metric, device: Device) -> Result<usize> {
        let (reader, mean) = (Reader { points, metric }, self.mean(points, metric));
        let columns = reader.width();
        let mut offsets = vec![0.0; self.rows.len() * columns];
        for (offset, &row) in offsets.chunks_mut(columns).zip(&self.rows) {
            stop::check_at(row);
            reader.read::<f64>(row, offset);
            (offset.iter_mut().zip(&mean)).for_each(|(value, mean)| *value -= mean);
        }
        let extent = offsets.iter().fold(f64::MIN_POSITIVE, |m, v| m.max(v.abs()));
        offsets.iter_mut().for_each(|value| *value /= extent);

        // Identical rows would all tie, so none could be ruled out: their first stands for them.
        let mut distinct: Vec<Member> = (offsets.chunks(columns).zip(&self.rows).zip(&self.shares))
            .map(|((offset, &row), &share)| Member { offset, row, share })
            .collect();
        distinct.par_sort_by(|a, b| {
            stop::check_at(a.row);
            a.bits().cmp(b.bits())
        });
        distinct.dedup_by(|next, first| {
            stop::check_at(next.row);
            let same = next.offset == first.offset;
            first.share += if same { next.share } else { 0.0 };
            same
        });

        // A mean distance is at least the distance to the mean.
        let mut bounds: Vec<_> =
            distinct.iter().map(|m| (length(metric.norm(), m.offset), m)).collect();
        // Tangent planes rule out little in many dimensions. The moments cost as much as a plane
        // for each column or so.
        if metric == Metric::Euclidean && columns > MOST_BY_PLANES && distinct.len() > columns {
            let moments =
                Moments::new(&Vec::from_iter(distinct.iter().map(|m| (m.offset, m.share))));
            bounds.par_chunks_mut(BLOCK).for_each(|bounds| {
                stop::check();
                let tighter = moments.bounds(bounds.iter().map(|(_, member)| member.offset));
                bounds.iter_mut().zip(tighter).for_each(|((old, _), new)| *old = old.max(new));
            });
        }
        match metric {
            // Cosine distance is a squared distance, whose sum is least nearest the mean.
            Metric::Cosine => Ok(lowest(&mut bounds, 1)[0].1.row),
            _ => least_mean_distance(&distinct, bounds, Distances { metric, extent }, device),
        }
    }
}

/// A distinct row of a cluster, relative to the cluster's mean.
struct Member<'a> {
    offset: &'a [f64],
    row: usize,
    share: f64,
}

impl Member<'_> {
    fn bits(&self) -> impl Iterator<Item = u64> {
        self.offset.iter().map(|value| value.to_bits())
    }
}

/// A lower bound on a member's mean distance to the others.
type Bound<'a> = (f64, &'a Member<'a>);

/// The mean distance is convex, so its tangent plane at each candidate measured bounds it from
/// below at the others. In few dimensions, some dozens of planes rule out all the rest.
/// Where they do not, the candidates that are left are measured by blocks.
fn least_mean_distance<'a>(
    members: &'a [Member<'a>],
    mut bounds: Vec<Bound<'a>>,
    geometry: Distances,
    device: Device,
) -> Result<usize> {
    let (mut best, mut measured) = ((f64::INFINITY, bounds[0].1.row), 0);
    while !bounds.is_empty() {
        let spent = measured as f64 * members.len() as f64;
        if bounds.len() > BATCH && spent > PLANES_SHARE * pairs(bounds.len(), members.len()) {
            bounds = least_by_blocks(members, &bounds, geometry, device)?;
        }
        let batch = lowest(&mut bounds, BATCH);
        measured += batch.len();
        let planes: Vec<_> =
            batch.par_iter().map(|(_, own)| Plane::at(own.offset, members, geometry)).collect();
        for ((_, member), plane) in batch.iter().zip(&planes) {
            if (plane.height, member.row) < best {
                best = (plane.height, member.row);
            }
        }
        bounds.par_iter_mut().with_min_len(256).for_each(|(bound, member)| {
            stop::check_at(member.row);
            for plane in &planes {
                *bound = bound.max(plane.intercept + dot(&plane.slope, member.offset));
            }
        });
        bounds.retain(|&(bound, _)| bound <= best.0 + MARGIN);
    }
    Ok(best.1)
}

/// The candidate with the least mean distance, and up to a batch that rounding cannot tell from it.
fn least_by_blocks<'a>(
    members: &'a [Member<'a>],
    candidates: &[Bound],
    geometry: Distances,
    device: Device,
) -> Result<Vec<Bound<'a>>> {
    let rows = HashSet::<usize>::from_iter(candidates.iter().map(|(_, member)| member.row));
    let mut order = Vec::from_iter(members);
    order.sort_by_key(|member| !rows.contains(&member.row));
    let (length, factor) = geometry.length();
    let task = PairSums {
        coordinates: &Vec::from_iter(order.iter().map(|member| member.offset)).concat(),
        stride: members[0].offset.len(),
        norm: geometry.metric.norm(),
        weights: &Vec::from_iter(order.iter().map(|member| member.share)),
        length,
        term: Term::Length,
        wanted: candidates.len(),
    };
    let sums = pair_sums(device, &task, Span::silent(Stage::Hierarchy))?;
    let mut means = Vec::from_iter(sums.iter().map(|sum| factor * sum).zip(order));
    let least = means.iter().fold(f64::INFINITY, |least, mean| least.min(mean.0));
    means.retain(|mean| mean.0 <= least + MARGIN);
    Ok(lowest(&mut means, BATCH))
}

/// The mean distance at one member, and its tangent plane there.
struct Plane {
    height: f64,
    intercept: f64,
    slope: Vec<f64>,
}

impl Plane {
    fn at(own: &[f64], members: &[Member], geometry: Distances) -> Self {
        let (mut height, mut slope, mut step) = (0.0, vec![0.0; own.len()], own.to_vec());
        for (at, member) in members.iter().enumerate() {
            stop::check_at(at);
            for ((step, own), other) in step.iter_mut().zip(own).zip(member.offset) {
                *step = own - other;
            }
            height += member.share * geometry.measure(&step, member.share, &mut slope);
        }
        Self { height, intercept: height - dot(&slope, own), slope }
    }
}

/// Takes out the `count` lowest bounds.
fn lowest<'a>(bounds: &mut Vec<Bound<'a>>, count: usize) -> Vec<Bound<'a>> {
    let rest = bounds.len().saturating_sub(count);
    bounds.select_nth_unstable_by(rest, |a, b| b.0.total_cmp(&a.0).then(b.1.row.cmp(&a.1.row)));
    bounds.split_off(rest)
}
