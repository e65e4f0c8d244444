//! The distances that DBCV needs, from points or from a matrix.

use std::sync::Arc;

use rayon::prelude::*;
use spanwood_core::{
    CoreDistances, Distances, Embedding, Error, Metric, Norm, Points, Reader, Real, Result, Search,
    Source, Span, UniquePoints, Unit, stop, stride,
};
use spanwood_cpu::Cpu;

use crate::mst::precomputed::Matrix;
use crate::neighbours::sphere;

/// A row and its core distance.
pub type Node = (u32, f64);

pub enum Measure<'a> {
    Points(Reader<'a>, Unit),
    Matrix(Matrix<'a>),
}

/// The rows of one cluster.
pub struct Members<'a> {
    measure: &'a Measure<'a>,
    /// In the order of their coordinates if they have any, so that their own does not matter.
    pub rows: Vec<u32>,
    coordinates: Vec<f64>,
}

impl<'a> Measure<'a> {
    /// Checks the rows that have a label.
    pub fn new(input: Points<'a>, metric: Metric, labels: &[i32], span: Span) -> Result<Self> {
        match metric {
            Metric::Precomputed => {
                let matrix = Matrix::new(input, span)?;
                let flawed =
                    |&row: &usize| labels[row] >= 0 && !matrix.diagonal(row as u32).is_finite();
                let first = (0..labels.len()).find(flawed);
                return first.map_or(Ok(Self::Matrix(matrix)), |row| Err(Error::not_finite(row)));
            }
            Metric::Haversine => _ = sphere::check(input)?,
            _ => {}
        }
        let reader = Reader { points: input, metric };
        let weights: Vec<u32> = labels.iter().map(|&label| u32::from(label >= 0)).collect();
        let source = Source { weights: Some(&weights), ..Source::new(reader) };
        let (_, row_map) = UniquePoints::<f64>::new(&source)?;
        let flawed = row_map.missing.iter().chain(&row_map.infinite).map(|&row| row as usize);
        match flawed.filter(|&row| labels[row] >= 0).min() {
            Some(row) => Err(Error::not_finite(row)),
            None => Ok(Self::Points(reader, row_map.unit)),
        }
    }

    pub fn members(&self, rows: &[u32]) -> Members<'_> {
        let Self::Points(reader, unit) = self else {
            return Members { measure: self, rows: rows.to_vec(), coordinates: Vec::new() };
        };
        let given = reader.coordinates::<f64>(rows, *unit);
        let mut points: Vec<_> = given.chunks(stride(reader.width())).zip(rows).collect();
        points.sort_by(|a, b| {
            stop::check_at(*a.1 as usize);
            a.0.iter().map(|v| v.to_bits()).cmp(b.0.iter().map(|v| v.to_bits()))
        });
        let coordinates = points.iter().flat_map(|point| point.0).copied().collect();
        Members { measure: self, rows: points.iter().map(|point| *point.1).collect(), coordinates }
    }

    /// The least reachability from each of some nodes to any of the others.
    pub fn cheapest(&self, nodes: &[Node], mut others: Vec<Node>, span: Span) -> Result<Vec<f64>> {
        let (reader, unit) = match *self {
            Self::Points(reader, unit) => (reader, unit),
            Self::Matrix(matrix) => {
                span.report(0.0)?;
                let least = |&(row, own): &Node| {
                    stop::check();
                    let reach = |&(other, core): &Node| core.max(matrix.get(row, other));
                    others.iter().map(reach).fold(f64::INFINITY, f64::min).max(own)
                };
                return Ok(nodes.par_iter().map(least).collect());
            }
        };
        // Multiples of the golden ratio make the pseudo-random order that brute force needs.
        others.sort_unstable_by_key(|node| node.0.wrapping_mul(0x9e37_79b9));
        let split = |nodes: &[Node]| -> (Vec<u32>, Vec<f64>) {
            nodes.iter().map(|&(row, core)| (row, unit.squared(core))).unzip()
        };
        let (rows, cores) = split(&others);
        let (coordinates, weights) = (reader.coordinates(&rows, unit), vec![1; rows.len()]);
        let points = Arc::new(UniquePoints::numbered(coordinates, stride(reader.width()), weights));
        let mut index = Cpu::default().index(points, reader.metric.norm(), Search::Auto)?;
        index.set_core_distances(&|point| cores[point as usize], 1.0)?;
        let (rows, cores) = split(nodes);
        let edges = index.cheapest_edges(
            reader.coordinates(&rows, unit),
            CoreDistances::Given(&cores),
            span,
        )?;
        Ok(edges.iter().map(|edge| unit.distance(edge.key.reach)).collect())
    }
}

impl Members<'_> {
    /// Fills in one member's distances to some others.
    pub fn measure(&self, member: u32, others: &[u32], out: &mut [f64]) {
        let pairs = out.iter_mut().zip(others);
        match *self.measure {
            Measure::Matrix(matrix) => pairs.for_each(|(out, &other)| {
                *out = matrix.get(self.rows[member as usize], self.rows[other as usize]);
            }),
            Measure::Points(reader, unit) => {
                let stride = stride(reader.width());
                let point = |member: u32| &self.coordinates[member as usize * stride..][..stride];
                for (out, &other) in pairs {
                    *out =
                        unit.distance(squared(reader.metric.norm(), point(member), point(other)));
                }
            }
        }
    }
}

/// Summed in four lanes, so that it vectorises.
#[inline]
fn squared(norm: Norm, a: &[f64], b: &[f64]) -> f64 {
    #[inline(always)]
    fn fold(
        a: &[f64],
        b: &[f64],
        term: impl Fn(f64) -> f64,
        join: impl Fn(f64, f64) -> f64,
    ) -> f64 {
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
        let lanes = a.iter().zip(b).fold([0.0; 4], |sums, (a, b)| {
            std::array::from_fn(|lane| join(sums[lane], term(a[lane] - b[lane])))
        });
        let rest = a_rest.iter().zip(b_rest).map(|(a, b)| term(a - b));
        lanes.into_iter().chain(rest).fold(0.0, join)
    }
    match norm {
        Norm::SquaredL2 => fold(a, b, |step| step * step, |a, b| a + b),
        Norm::L1 => fold(a, b, f64::abs, |a, b| a + b),
        Norm::LInf => fold(a, b, f64::abs, f64::larger),
    }
}
