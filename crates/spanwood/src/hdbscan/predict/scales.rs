//! Searching from each new row at a scale that suits it, unless it is a fitted row.
//!
//! The fit scaled its points nearly to overflow, so a row far beyond them needs a smaller scale.
//! That follows from the row alone, so no row changes the answer for another.

use spanwood_core::parallel::*;
use spanwood_core::table;
use spanwood_core::{
    CheapestEdge, Embedding, Key, Lazy, Metric, NONE, Points, Reader, Result, Source, Unit,
    ceiling, stop,
};

use super::devices::SearchContext;
use super::points::FittedPoints;
use super::scale::{References, Scale, not_fitted};
use super::space::{Queries, Space};
use crate::hdbscan::Hdbscan;
use crate::mst::points::TreeSettings;
use crate::mst::spanning_tree::{Anchor, GRAIN, SpanningTree, inverse};
use crate::precision::Precision;

/// The powers of two from one scale to the next.
const STEP: i32 = 256;
/// The smaller scales that it takes to get from the least f64 to the greatest.
const STEPS: usize = 9;

pub struct Scales<T> {
    /// The fit's own.
    near: Scale<T>,
    far: [Lazy<Scale<f64>>; STEPS],
    /// Each dense point's hash. They ascend.
    hashes: Vec<u32>,
    /// A scaled value must be below this.
    limit: f64,
}

impl<T: Precision> Scales<T> {
    pub fn new(settings: &Hdbscan, tree: &SpanningTree, fitted: Points) -> Result<Self> {
        let TreeSettings { min_samples, metric, alpha, search, .. } = settings.tree_settings();
        let (reader, gain) = (Reader { points: fitted, metric }, metric.gain(alpha));
        let source = Source { weights: tree.weights.as_deref(), gain, ..Source::new(reader) };
        let (points, row_map) = FittedPoints::<T>::new(&source)?;
        let core = |&row: &u32| tree.cores.get(tree.nodes[row as usize] as usize).copied();
        let cores: Option<Vec<T>> =
            points.rows().iter().map(|row| core(row).map(T::from_f64)).collect();
        let alike = row_map.unit == tree.unit
            && points.rows().len() + row_map.repeats.len() == tree.rows.len()
            && points.weights().iter().sum::<u32>() as usize >= min_samples
            && has_the_edges(tree, &points, &row_map.repeats);
        let cores = cores.filter(|_| alike).ok_or_else(not_fitted)?;

        let hashes = match &points {
            FittedPoints::Dense(points) => {
                reader.map::<T, _>(&points.rows, |_, values| Reader::hash(values))
            }
            FittedPoints::Sparse(_) => Vec::new(),
        };
        let limit = 2.0_f64.powi(ceiling::<T>(reader.width(), gain) + 2);
        let gain = T::from_f64(gain);
        let references = References { points, cores, norm: metric.norm(), gain, search };
        let near = Scale::new(references, tree.unit, tree.unit, min_samples);
        Ok(Self { near, far: Default::default(), hashes, limit })
    }

    /// The point that a row is identical to, or [`NONE`]. A sparse one is left for the search to find.
    fn points(&self, queries: Queries, rows: &[u32]) -> Vec<u32> {
        let FittedPoints::Dense(points) = &self.near.references.points else {
            return vec![NONE; rows.len()];
        };
        let [first, second] = self.near.unit.factors();
        queries.reader(self.near.unit.metric()).map::<T, _>(rows, |_, values| {
            let hash = Reader::hash(values);
            let same = |&point: &usize| {
                let scaled = values.iter().map(|value| T::from_f64(value * first * second));
                scaled.zip(points.point(point)).all(|(own, &other)| own == other)
            };
            let later = self.hashes.partition_point(|&other| other < hash)..self.hashes.len();
            let point = later.take_while(|&point| self.hashes[point] == hash).find(same);
            point.map_or(NONE, |point| point as u32)
        })
    }

    /// Has each scale answer for its rows, with `each` values for a row.
    fn by_scale<V: Copy>(
        &self,
        queries: Queries,
        rows: &[u32],
        each: usize,
        answer: impl Fn(&dyn Space, &[u32]) -> Result<Vec<V>>,
    ) -> Result<Vec<V>> {
        let (metric, exponent) = (self.near.unit.metric(), self.near.unit.exponent());
        let step_of = |largest: f64| {
            let suits = |&step: &usize| {
                let [first, second] = Unit::new(metric, exponent - STEP * step as i32).factors();
                largest * first * second < self.limit && (step > 0 || largest <= T::FAR.to_f64())
            };
            (0..STEPS).find(suits).unwrap_or(STEPS) as u8
        };
        let steps =
            Vec::from_iter(queries.reader(metric).magnitudes::<f64>(rows).into_iter().map(step_of));
        if steps.iter().all(|&step| step == 0) {
            return answer(&self.near, rows);
        }
        let mut answers = Vec::new();
        for step in 0..=STEPS {
            let own = rows.iter().zip(&steps).filter(|&(_, &own)| usize::from(own) == step);
            let own: Vec<u32> = own.map(|(&row, _)| row).collect();
            let shrunk = || self.near.shrunk(STEP * step as i32);
            let found = match step {
                _ if own.is_empty() => Vec::new(),
                0 => answer(&self.near, &own)?,
                _ => answer(self.far[step - 1].get_or_init(shrunk), &own)?,
            };
            answers.push(found.into_iter());
        }
        let mut all = Vec::with_capacity(rows.len() * each);
        steps.iter().for_each(|&step| all.extend(answers[usize::from(step)].by_ref().take(each)));
        Ok(all)
    }
}

/// Whether every edge of the tree is as long between these points as it was in the fit, but for
/// rounding. Each row has an edge, so this notices a change to any of them.
fn has_the_edges<T: Precision>(
    tree: &SpanningTree,
    points: &FittedPoints<T>,
    repeats: &[[u32; 2]],
) -> bool {
    let mut point_of = inverse(points.rows(), tree.nodes.len());
    repeats.iter().for_each(|&[first, row]| point_of[row as usize] = point_of[first as usize]);
    let epsilon = if tree.single { f32::EPSILON.into() } else { f64::EPSILON };
    // Another platform's sines may differ in the last bit, which moves a point by this much.
    let slack = 4.0 * epsilon * tree.unit.factors().iter().product::<f64>();
    let slack = if tree.unit.metric() == Metric::Haversine { slack } else { 0.0 };
    tree.edges.par_iter().with_min_len(GRAIN).all(|edge| {
        stop::check_at(edge.ends[0] as usize);
        let [a, b] = edge.ends.map(|node| point_of[tree.rows[node as usize] as usize]);
        if a == NONE || b == NONE {
            return false;
        }
        let (found, terms) = points.measure(tree.unit.metric().norm(), [a as usize, b as usize]);
        let rounding = (terms + 4) as f64
            * (epsilon * found + T::TINY.to_f64() + slack * (found.sqrt() + slack));
        (found - edge.key.distance).abs() <= rounding
    })
}

impl<T: Precision> Space for Scales<T> {
    fn anchors(
        &self,
        queries: Queries,
        rows: &[u32],
        context: SearchContext,
    ) -> Result<Vec<(Anchor, f64)>> {
        let points = self.points(queries, rows);
        let new = rows.iter().zip(&points).filter(|&(_, &point)| point == NONE);
        let new: Vec<u32> = new.map(|(&row, _)| row).collect();
        let found = self.by_scale(queries, &new, 1, |scale, rows| {
            scale.anchors(queries, rows, SearchContext { rows: rows.len(), ..context })
        })?;
        let references = &self.near.references;
        // A search from a point would find that point, by an edge of no length.
        let mut anchors = table(rows.len(), |at| {
            let point = if points[at] == NONE { 0 } else { points[at] as usize };
            let (row, core) = (references.points.rows()[point], references.cores[point]);
            self.near.anchor(CheapestEdge {
                row,
                key: Key { reach: core, distance: T::ZERO },
                core,
            })
        });
        let searched = anchors.iter_mut().zip(&points).filter(|&(_, &point)| point == NONE);
        searched.zip(found).for_each(|((anchor, _), found)| *anchor = found);
        Ok(anchors)
    }

    fn nearest_members(
        &self,
        queries: Queries,
        rows: &[u32],
        labels: &[i32],
        context: SearchContext,
    ) -> Result<Vec<(i32, f64)>> {
        self.by_scale(queries, rows, 1, |scale, rows| {
            scale.nearest_members(queries, rows, labels, context)
        })
    }

    fn closeness(
        &self,
        queries: Queries,
        rows: &[u32],
        exemplars: &[Vec<usize>],
        context: SearchContext,
    ) -> Result<Vec<f64>> {
        let each = exemplars.len();
        self.by_scale(queries, rows, each, |scale, rows| {
            scale.closeness(queries, rows, exemplars, context)
        })
    }
}
