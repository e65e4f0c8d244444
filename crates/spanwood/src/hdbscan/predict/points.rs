//! The distinct fitted rows, dense or sparse.

use std::sync::Arc;

use spanwood_core::{
    Backend, GroupIndex, Groups, Index, Norm, Real, Result, RowMap, Search, Source, SparsePoints,
    SparseRows, UniquePoints, reserve,
};
use spanwood_cpu::Cpu;

use crate::precision::Precision;

/// In pseudo-random order.
pub enum FittedPoints<T> {
    Dense(Arc<UniquePoints<T>>),
    Sparse(Arc<SparsePoints<T>>),
}

impl<T: Precision> FittedPoints<T> {
    pub fn new(source: &Source) -> Result<(Self, RowMap)> {
        match source.reader.stays_sparse() {
            true => {
                SparsePoints::new(source).map(|(points, map)| (Self::Sparse(points.into()), map))
            }
            false => {
                UniquePoints::new(source).map(|(points, map)| (Self::Dense(points.into()), map))
            }
        }
    }

    /// Each point's first row.
    pub fn rows(&self) -> &[u32] {
        match self {
            Self::Dense(points) => &points.rows,
            Self::Sparse(points) => &points.rows,
        }
    }

    pub fn weights(&self) -> &[u32] {
        match self {
            Self::Dense(points) => &points.weights,
            Self::Sparse(points) => &points.weights,
        }
    }

    /// All the values that are stored.
    pub fn values(&self) -> &[T] {
        match self {
            Self::Dense(points) => &points.coordinates,
            Self::Sparse(points) => &points.table.values,
        }
    }

    /// The same points in f64, with a change to each value that leaves zero as it is.
    pub fn mapped(&self, change: impl Fn(f64) -> f64) -> FittedPoints<f64> {
        let values = self.values().iter().map(|value| change(value.to_f64())).collect();
        let (weights, rows) = (self.weights().to_vec(), self.rows().to_vec());
        match self {
            Self::Dense(points) => {
                let stride = points.stride;
                FittedPoints::Dense(
                    UniquePoints { coordinates: values, stride, weights, rows }.into(),
                )
            }
            Self::Sparse(points) => {
                let SparseRows { ref starts, ref columns, width, .. } = points.table;
                let table =
                    SparseRows { starts: starts.clone(), columns: columns.clone(), values, width };
                FittedPoints::Sparse(SparsePoints { table, weights, rows }.into())
            }
        }
    }

    /// A copy of some of the points.
    pub fn take(&self, chosen: &[u32]) -> Result<Self> {
        let bytes = size_of_val(self.values()) + 24 * self.rows().len();
        reserve(bytes, format_args!("a copy of the rows in clusters"))?;
        Ok(match self {
            Self::Dense(points) => Self::Dense(points.take(chosen).into()),
            Self::Sparse(points) => Self::Sparse(points.take(chosen).into()),
        })
    }

    /// The squared distance between two points in plain f64, and the number of its terms.
    pub fn measure(&self, norm: Norm, [a, b]: [usize; 2]) -> (f64, usize) {
        let add = |(sum, terms): (f64, usize), [a, b]: [T; 2]| {
            let gap = (a - b).to_f64().abs();
            let sum = match norm {
                Norm::SquaredL2 => sum + gap * gap,
                Norm::L1 => sum + gap,
                Norm::LInf => sum.larger(gap),
            };
            (sum, terms + 1)
        };
        match self {
            Self::Dense(points) => points
                .point(a)
                .iter()
                .zip(points.point(b))
                .map(|(&a, &b)| [a, b])
                .fold((0.0, 0), add),
            Self::Sparse(points) => {
                let pairs = points.table.row(a).union(points.table.row(b));
                pairs.map(|(_, pair)| pair).fold((0.0, 0), add)
            }
        }
    }

    /// Sparse points are indexed on the CPU, whatever the backend.
    pub fn index(
        &self,
        backend: &dyn Backend,
        norm: Norm,
        search: Search,
    ) -> Result<Box<dyn Index<T>>> {
        Ok(match self {
            Self::Dense(points) => T::distances_on(backend).index(points.clone(), norm, search)?,
            Self::Sparse(points) => T::sparse_on(&Cpu::default()).index_sparse(points.clone())?,
        })
    }

    /// As [`Self::index`], of some points in groups that have these ends among them.
    pub fn index_groups(
        &self,
        backend: &dyn Backend,
        norm: Norm,
        (chosen, ends): (Vec<u32>, Vec<u32>),
    ) -> Result<Box<dyn GroupIndex<T>>> {
        match self {
            Self::Dense(points) => {
                let UniquePoints { coordinates, stride, .. } = points.take(&chosen);
                T::distances_on(backend).index_groups(Groups { coordinates, stride, ends, norm })
            }
            Self::Sparse(points) => {
                T::sparse_on(&Cpu::default()).index_sparse_groups(points.table.take(&chosen), ends)
            }
        }
    }
}
