//! The distance from each query to the nearest point of each group of sparse points.

use spanwood_core::{GroupIndex, Result, RowQueries, Span, SparseRows, Stage, stride};

use super::filter::InvertedIndex;
use super::scan::Scanner;
use crate::simd::{InstructionSet, Scalar};

pub struct SparseGroups<T> {
    instructions: InstructionSet,
    points: SparseRows<T>,
    filter: InvertedIndex<T>,
    /// The point before which each group ends.
    ends: Vec<u32>,
}

impl<T: Scalar> SparseGroups<T> {
    pub fn new(
        instructions: InstructionSet,
        points: SparseRows<T>,
        ends: Vec<u32>,
    ) -> Result<Self> {
        Ok(Self { instructions, filter: InvertedIndex::new(&points)?, points, ends })
    }

    fn nearest(&self, queries: &SparseRows<T>) -> Result<Vec<T>> {
        let Self { instructions, ref points, ref filter, ref ends } = *self;
        let (all, span) =
            (Vec::from_iter(0..queries.len() as u32), Span::silent(Stage::Predicting));
        let found =
            Scanner { instructions, points, filter }.each(queries, &all, span, |_, mut scan| {
                let mut start = 0;
                Vec::from_iter(ends.iter().map(|&end| {
                    let (group, mut least) = (start..end as usize, T::FAR);
                    start = group.end;
                    scan.run_among(group, T::FAR, |_, distance| {
                        least = least.smaller(distance);
                        least.to_f64()
                    });
                    least
                }))
            })?;
        Ok(found.concat())
    }
}

impl<T: Scalar> GroupIndex<T> for SparseGroups<T> {
    fn distances(&self, queries: &[T]) -> Result<Vec<T>> {
        let width = self.points.width;
        self.nearest(&SparseRows::from_dense(queries, stride(width), width))
    }

    fn distances_of_rows(&self, RowQueries { reader, rows, unit }: RowQueries) -> Result<Vec<T>> {
        self.nearest(&SparseRows::read(reader, rows, unit)?)
    }
}
