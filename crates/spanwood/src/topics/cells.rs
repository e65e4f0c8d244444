//! An approximate neighbour graph, by exact search within overlapping cells.
//!
//! The cells are those of k-means on a sample, and each point is in the cells of its few nearest
//! centres. Two points are compared if they share any. Cells have about the same size however many
//! points there are, so the time is nearly linear. Every step is an exact search, so each device
//! gives the same graph, and the distances in it are the true ones.

use std::sync::Arc;

use rayon::prelude::*;
use spanwood_core::{
    Distances, NONE, Neighbour, NeighbourLists, Norm, Queries, Radius, Real, Result, Search, Span,
    UniquePoints,
};

/// The cells that each point is in.
const OVERLAP: usize = 6;
/// The points for each centre: at least this many, and this many for each neighbour.
const POINTS_A_CENTRE: [usize; 2] = [640, 32];
/// Lloyd's algorithm runs that often, on that many points for each centre.
const ITERATIONS: usize = 5;
const SAMPLED: usize = 64;

/// A search for the `k` nearest others of every point. The points' rows are their own numbers,
/// they are in pseudo-random order, and they are more than `k`.
pub struct GraphSearch<'a, T> {
    pub backend: &'a dyn Distances<T>,
    pub points: &'a Arc<UniquePoints<T>>,
    pub norm: Norm,
    pub k: usize,
}

/// The number of cells for a graph, unless they would save nothing.
pub fn cell_count(points: usize, k: usize) -> Option<usize> {
    let cells = points / POINTS_A_CENTRE[0].max(POINTS_A_CENTRE[1].saturating_mul(k));
    (cells > OVERLAP * OVERLAP).then_some(cells)
}

/// How many points each one is compared with, if the cells are even.
pub fn comparisons(points: usize, cells: Option<usize>) -> usize {
    cells.map_or(points, |cells| OVERLAP * OVERLAP * points / cells)
}

impl<T: Real> GraphSearch<'_, T> {
    /// Each point's list, nearest first, a point after another: within that many cells, or exactly.
    pub fn lists(&self, cells: Option<usize>, span: Span) -> Result<Vec<Neighbour<T>>> {
        let Self { points, k, .. } = *self;
        let Some(cells) = cells else {
            let lists = self.nearest(points.clone(), Queries::Own, k.max(1), Radius::ANY, span)?;
            let points = (0..points.len() as u32).into_par_iter();
            return Ok(points.flat_map_iter(|point| lists.of(point).iter().copied()).collect());
        };
        let cells = self.cells(cells, span.part(0.0, 0.05))?;
        let mut table = vec![Neighbour { distance: T::FAR, row: NONE }; points.len() * k];
        let total = cells.iter().map(|cell| cell.len().pow(2)).sum();
        let mut done = 0;
        for cell in &cells {
            let pairs = done..done + cell.len().pow(2);
            done = pairs.end;
            self.search_cell(cell, &mut table, span.part(0.05, 1.0).share(pairs, total))?;
        }
        Ok(table)
    }

    fn nearest(
        &self,
        among: Arc<UniquePoints<T>>,
        queries: Queries<T>,
        k: usize,
        radius: Radius<T>,
        span: Span,
    ) -> Result<NeighbourLists<T>> {
        self.backend.index(among, self.norm, Search::Auto)?.nearest(queries, k, radius, span)
    }

    /// The points of each cell, ascending. Each has more than `k`.
    fn cells(&self, count: usize, span: Span) -> Result<Vec<Vec<u32>>> {
        let (coordinates, stride) = (&self.points.coordinates, self.points.stride);
        let members = |centres: &[T], points: usize, overlap: usize, span: Span| {
            let centres = UniquePoints::numbered(centres.to_vec(), stride, vec![1; count]);
            let queries = Queries::Points(&coordinates[..points * stride]);
            let lists = self.nearest(Arc::new(centres), queries, overlap, Radius::ANY, span)?;
            let mut cells = vec![Vec::new(); count];
            for point in 0..points as u32 {
                lists.of(point).iter().for_each(|centre| cells[centre.row as usize].push(point));
            }
            Ok(cells)
        };
        let mut centres = coordinates[..count * stride].to_vec();
        for _ in 0..ITERATIONS {
            let cells = members(&centres, count * SAMPLED, 1, span.part(0.0, 0.0))?;
            let moving =
                centres.par_chunks_mut(stride).zip(cells).filter(|pair| !pair.1.is_empty());
            moving.for_each(|(centre, cell)| {
                let mean = mean(self.points, cell.iter().map(|&point| point as usize));
                centre.iter_mut().zip(mean).for_each(|(out, value)| *out = T::from_f64(value));
            });
        }
        let mut cells: Vec<Vec<u32>> = members(&centres, self.points.len(), OVERLAP, span)?;
        cells.retain(|cell| !cell.is_empty());
        for cell in cells.iter_mut().filter(|cell| cell.len() <= self.k) {
            cell.extend(0..=self.k as u32);
            cell.sort_unstable();
            cell.dedup();
        }
        Ok(cells)
    }

    /// Improves the lists of a cell's points by the others in it.
    fn search_cell(&self, cell: &[u32], table: &mut [Neighbour<T>], span: Span) -> Result<()> {
        let (k, mut points) = (self.k, self.points.take(cell));
        points.rows = (0..cell.len() as u32).collect();
        let farthest = |&point: &u32| table[point as usize * k + k - 1].distance;
        let radii = Vec::from_iter(cell.iter().map(farthest));
        let found = self.nearest(Arc::new(points), Queries::Own, k, Radius::Each(&radii), span)?;
        let mut merged = Vec::with_capacity(2 * k);
        for (at, &point) in (0..).zip(cell).filter(|&(at, _)| !found.of(at).is_empty()) {
            let list = &mut table[point as usize * k..][..k];
            merged.clear();
            merged.extend_from_slice(list);
            merged
                .extend(found.of(at).iter().map(|n| Neighbour { row: cell[n.row as usize], ..*n }));
            merged.sort();
            merged.dedup();
            merged.resize(k, Neighbour { distance: T::FAR, row: NONE });
            list.copy_from_slice(&merged);
        }
        Ok(())
    }
}

/// The mean of some points, of which there is at least one.
pub fn mean<T: Real>(
    points: &UniquePoints<T>,
    members: impl ExactSizeIterator<Item = usize>,
) -> Vec<f64> {
    let (mut mean, count) = (vec![0.0; points.stride], members.len() as f64);
    for point in members {
        let values = points.point(point).iter().map(|value| value.to_f64() / count);
        mean.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    }
    mean
}
