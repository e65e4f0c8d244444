//! Search within cells, one after another. Each gets an index of its own.

use std::sync::Arc;

use spanwood_core::{
    CellSearch, Index, NONE, Neighbour, NeighbourTable, Norm, Queries, Radius, Result, Search,
    Span, UniquePoints, pairs_in_cells,
};

use super::index::CpuIndex;
use crate::simd::{InstructionSet, Scalar};

/// The queries that are copied at a time.
const QUERIES: usize = 1 << 13;

pub struct CpuCells<T> {
    pub instructions: InstructionSet,
    pub points: Arc<UniquePoints<T>>,
    pub norm: Norm,
}

impl<T: Scalar> CpuCells<T> {
    fn index(&self, points: Arc<UniquePoints<T>>) -> Result<CpuIndex<T>> {
        CpuIndex::new(self.instructions, points, self.norm, Search::Auto)
    }

    /// Improves the lists of a cell's points by the others in it.
    fn search_cell(&self, cell: &[u32], table: &mut NeighbourTable<T>, span: Span) -> Result<()> {
        let (k, mut points) = (table.points.len() / self.points.len(), self.points.take(cell));
        points.rows = (0..cell.len() as u32).collect();
        let farthest = |&point: &u32| table.distances[point as usize * k + k - 1];
        let radii = Vec::from_iter(cell.iter().map(farthest));
        let index = self.index(Arc::new(points))?;
        let found = index.nearest(Queries::Own, k, Radius::Each(&radii), span)?;
        let mut merged = Vec::with_capacity(2 * k);
        for (at, &point) in (0..).zip(cell).filter(|&(at, _)| !found.of(at).is_empty()) {
            let slots = point as usize * k..(point as usize + 1) * k;
            let earlier = |at| Neighbour { distance: table.distances[at], row: table.points[at] };
            let new = |near: &Neighbour<T>| Neighbour { row: cell[near.row as usize], ..*near };
            merged.clear();
            merged.extend(slots.clone().map(earlier).chain(found.of(at).iter().map(new)));
            merged.sort();
            merged.dedup();
            for (slot, near) in slots.zip(&merged) {
                (table.points[slot], table.distances[slot]) = (near.row, near.distance);
            }
        }
        Ok(())
    }
}

impl<T: Scalar> CellSearch<T> for CpuCells<T> {
    fn nearest_centres(
        &self,
        points: &[u32],
        centres: Arc<UniquePoints<T>>,
        k: usize,
        span: Span,
    ) -> Result<Vec<u32>> {
        let (index, mut found) = (self.index(centres)?, Vec::with_capacity(points.len() * k));
        for (done, part) in (0..).step_by(QUERIES).zip(points.chunks(QUERIES)) {
            let span = span.share(done..done + part.len(), points.len());
            let queries = self.points.take(part).coordinates;
            let lists = index.nearest(Queries::Points(&queries), k, Radius::ANY, span)?;
            found.extend((0..part.len() as u32).flat_map(|at| lists.of(at)).map(|near| near.row));
        }
        Ok(found)
    }

    fn nearest_others(&self, points: &[u32], k: usize, span: Span) -> Result<Vec<u32>> {
        let found = self.nearest_centres(points, self.points.clone(), k + 1, span)?;
        let lists = found.chunks(k + 1).zip(points);
        let others = lists.flat_map(|(list, own)| list.iter().filter(move |&n| n != own).take(k));
        Ok(others.copied().collect())
    }

    fn nearest_in_cells(
        &self,
        cells: &[Vec<u32>],
        k: usize,
        span: Span,
    ) -> Result<NeighbourTable<T>> {
        let (len, total, mut done) = (self.points.len() * k, pairs_in_cells(cells), 0);
        let mut table = NeighbourTable { points: vec![NONE; len], distances: vec![T::FAR; len] };
        for cell in cells {
            let pairs = done..done + cell.len().pow(2);
            done = pairs.end;
            self.search_cell(cell, &mut table, span.share(pairs, total))?;
        }
        Ok(table)
    }
}
