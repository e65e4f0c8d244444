//! DBCV's measures of a matrix of distances, which read every pair.

use spanwood_core::parallel::*;
use spanwood_core::{Error, Key, Points, Result, Span};

use super::measure::{ClusterTree, Measure, Node, core_distance};
use crate::mst::precomputed::Matrix;
use crate::mst::prim::prim;

pub struct MatrixMeasure<'a>(Matrix<'a>);

impl<'a> MatrixMeasure<'a> {
    /// Checks the rows that have a label.
    pub fn new(distances: Points<'a>, labels: &[i32], span: Span) -> Result<Self> {
        let matrix = Matrix::new(distances, span)?;
        let flawed = |&row: &usize| labels[row] >= 0 && !matrix.diagonal(row as u32).is_finite();
        (0..labels.len()).find(flawed).map_or(Ok(Self(matrix)), |row| Err(Error::not_finite(row)))
    }
}

impl Measure for MatrixMeasure<'_> {
    fn tree(&self, rows: &[u32], dimensions: Option<f64>, span: Span) -> Result<ClusterTree> {
        let core_of = |&row: &u32| {
            let Some(dimensions) = dimensions else { return Ok(0.0) };
            let distances = Vec::from_iter(rows.iter().map(|&other| self.0.get(row, other)));
            span.report(0.0).map(|()| core(&distances, dimensions))
        };
        let cores: Vec<f64> = rows.par_iter().map(core_of).collect::<Result<_>>()?;
        let key = |[a, b]: [f64; 2], distance: f64| Key {
            reach: a.max(b).max(distance),
            distance: a.min(b),
        };
        let edges = prim(&cores, span, key, |from, others, out| {
            for (out, &other) in out.iter_mut().zip(others) {
                *out = self.0.get(rows[from as usize], rows[other as usize]);
            }
        })?;
        Ok(ClusterTree {
            nodes: rows.iter().copied().zip(cores).collect(),
            copies: vec![1; rows.len()],
            edges: edges.iter().map(|edge| (edge.ends, edge.key.reach)).collect(),
        })
    }

    fn separations(&self, inner: &[Vec<Node>], span: Span) -> Result<Vec<f64>> {
        let counter = span.counter(inner.iter().map(Vec::len).sum());
        let separation = |cluster: usize| {
            let least = inner[cluster].par_iter().map(|&(row, own)| {
                let others = inner[..cluster].iter().chain(&inner[cluster + 1..]).flatten();
                let reaches = others.map(|&(other, core)| core.max(self.0.get(row, other)));
                counter.advance(1).map(|()| reaches.fold(f64::INFINITY, f64::min).max(own))
            });
            least.try_reduce(|| f64::INFINITY, |a, b| Ok(a.min(b)))
        };
        (0..inner.len()).into_par_iter().map(separation).collect()
    }
}

/// A row's core distance, from its distances to all the rows of its cluster.
fn core(distances: &[f64], dimensions: f64) -> f64 {
    let apart = || distances.iter().copied().filter(|&distance| distance > 0.0);
    let Some(least) = apart().reduce(f64::min).filter(|least| least.is_finite()) else {
        return apart().fold(0.0, f64::max);
    };
    let whole = dimensions as i32;
    let sum: f64 = match f64::from(whole) == dimensions {
        true => apart().map(|distance| (least / distance).powi(whole)).sum(),
        false => apart().map(|distance| (least / distance).powf(dimensions)).sum(),
    };
    core_distance(least, sum, distances.len() as f64, dimensions)
}
