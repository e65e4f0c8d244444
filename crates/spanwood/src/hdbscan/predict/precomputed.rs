//! New rows that are their own distances to the fitted ones.

use spanwood_core::parallel::*;
use spanwood_core::{Embedding, Key, Metric, NONE, Result, Span, keep_nearest, stop};

use super::devices::SearchContext;
use super::space::{Queries, Space};
use crate::hdbscan::Hdbscan;
use crate::mst::points::TreeSettings;
use crate::mst::precomputed::Matrix;
use crate::mst::spanning_tree::Anchor;
use crate::mst::spanning_tree::SpanningTree;
use crate::{INFINITE, MISSING, NOISE};

/// Rows between two reports of progress.
const BATCH: usize = 4096;

pub struct PrecomputedSpace {
    /// Each fitted row's core distance and weight. A row that is not in the tree has no weight.
    fitted: Vec<(f64, u32)>,
    min_samples: usize,
    gain: f64,
}

/// One new row's distances.
#[derive(Clone, Copy)]
struct Row<'a> {
    /// The fitted row that each is to, ascending, unless there is one to every fitted row.
    columns: Option<&'a [u32]>,
    distances: &'a [f64],
    /// The fitted row that it is known to be.
    own: Option<usize>,
}

impl Row<'_> {
    /// The fitted rows that `counts` accepts, ascending, each with the distance to it.
    fn to(self, counts: impl Fn(usize) -> bool) -> impl Iterator<Item = (usize, f64)> {
        let column = move |at: usize| self.columns.map_or(at, |columns| columns[at] as usize);
        let entries = self.distances.iter().enumerate().map(move |(at, &d)| (column(at), d));
        entries.filter(move |&(column, _)| counts(column))
    }
}

/// What `work` makes of each of these rows, given its number and its distances.
fn map<V: Send>(queries: Queries, rows: &[u32], work: impl Fn(usize, Row) -> V + Sync) -> Vec<V> {
    let Queries::Sparse(sparse) = queries else {
        return queries.reader(Metric::Precomputed).map::<f64, _>(rows, |row, distances| {
            work(row, Row { columns: None, distances, own: None })
        });
    };
    let each = |&row: &u32| {
        let row = row as usize;
        stop::check_at(row);
        let (columns, distances) = sparse.row(row);
        work(row, Row { columns: Some(columns), distances, own: sparse.fitted_row(row) })
    };
    rows.par_iter().map(each).collect()
}

/// [`map`], with reports of progress.
fn map_within<V: Send>(
    span: Span,
    queries: Queries,
    rows: &[u32],
    work: impl Fn(Row) -> V + Sync,
) -> Result<Vec<V>> {
    let mut all = Vec::new();
    for batch in rows.chunks(BATCH) {
        span.report(all.len() as f32 / rows.len() as f32)?;
        all.extend(map(queries, batch, |_, row| work(row)));
    }
    Ok(all)
}

impl PrecomputedSpace {
    pub fn new(settings: &Hdbscan, tree: &SpanningTree) -> Self {
        let TreeSettings { min_samples, metric, alpha, .. } = settings.tree_settings();
        let fitted = tree.nodes.iter().enumerate().map(|(row, &node)| match node {
            NONE => (f64::INFINITY, 0),
            _ => (tree.cores[node as usize], tree.weight(row)),
        });
        Self { fitted: fitted.collect(), min_samples, gain: metric.gain(alpha) }
    }

    /// A row at distance 0 from a fitted one is taken for that one.
    fn anchor(&self, row: Row) -> (Anchor, f64) {
        let nodes = || row.to(|column| self.fitted[column].1 > 0);
        let same = row.own.map(|own| (own, 0.0)).or_else(|| nodes().find(|node| node.1 == 0.0));
        let core = match same {
            Some((column, _)) => self.fitted[column].0,
            None => {
                let known = nodes().map(|(column, distance)| (distance, self.fitted[column].1));
                let unknown = (f64::INFINITY, self.min_samples as u32);
                keep_nearest(&mut known.chain([unknown]).collect(), self.min_samples)
            }
        };
        let edge = |(column, distance): (usize, f64)| {
            (Key::new(core.max(self.fitted[column].0), distance, self.gain), column as u32)
        };
        let cheapest = || nodes().map(edge).reduce(|a, b| if b.0 < a.0 { b } else { a });
        let (key, row) = same.map(edge).or_else(cheapest).expect("a usable row has a distance");
        (Anchor { row, key, density: 1.0 / key.reach }, core)
    }
}

/// The label of each row that has a NaN, or nothing finite, among its distances to the tree's rows.
pub fn non_finite(tree: &SpanningTree, queries: Queries, rows: &[u32]) -> Result<Vec<Option<i32>>> {
    let non_finite = map(queries, rows, |number, row| {
        let mut label = Some(INFINITE);
        for (column, distance) in row.to(|column| tree.nodes[column] != NONE) {
            if distance.is_nan() {
                return Ok(Some(MISSING));
            }
            Matrix::check(distance, number, column).map_err(Box::new)?;
            label = label.filter(|_| distance.is_infinite());
        }
        Ok(label)
    });
    non_finite.into_iter().map(|flaw| flaw.map_err(|error: Box<_>| *error)).collect()
}

impl Space for PrecomputedSpace {
    fn anchors(
        &self,
        queries: Queries,
        rows: &[u32],
        context: SearchContext,
    ) -> Result<Vec<(Anchor, f64)>> {
        map_within(context.span, queries, rows, |row| self.anchor(row))
    }

    fn nearest_members(
        &self,
        queries: Queries,
        rows: &[u32],
        labels: &[i32],
        context: SearchContext,
    ) -> Result<Vec<(i32, f64)>> {
        map_within(context.span, queries, rows, |row| {
            let members = row.to(|column| self.fitted[column].1 > 0 && labels[column] >= 0);
            let members = members.map(|(column, distance)| (labels[column], distance));
            members.fold((NOISE, f64::INFINITY), |a, b| if b.1 < a.1 { b } else { a })
        })
    }

    fn closeness(
        &self,
        queries: Queries,
        rows: &[u32],
        exemplars: &[Vec<usize>],
        _: SearchContext,
    ) -> Result<Vec<f64>> {
        let mut clusters = vec![NONE; self.fitted.len()];
        for (cluster, rows) in (0..).zip(exemplars) {
            rows.iter().for_each(|&row| clusters[row] = cluster);
        }
        let rows = map(queries, rows, |_, row| {
            let mut closeness = vec![0.0_f64; exemplars.len()];
            for (column, distance) in row.to(|column| clusters[column] != NONE) {
                let closest = &mut closeness[clusters[column] as usize];
                *closest = closest.max(1.0 / distance);
            }
            closeness
        });
        Ok(rows.concat())
    }
}
