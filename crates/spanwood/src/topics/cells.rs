//! An approximate neighbour graph, by exact search within overlapping cells.
//!
//! The cells are those of k-means on a sample, and each point is in the cells of its few nearest
//! centres. Two points are compared if they share any. How many that takes depends on the data, so
//! it is measured on the true neighbours of some points. Cells have about the same size however many
//! points there are, so the time is nearly linear. Every step is an exact search, so each device
//! gives the same graph, and the distances in it are the true ones.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use spanwood_core::{
    Distances, NONE, Neighbour, NeighbourLists, Norm, Queries, Radius, Real, Result, Search, Span,
    UniquePoints,
};

/// The share of the true neighbours of that many points that the cells must bring together.
const RECALL: f64 = 0.96;
const TESTED: usize = 1024;
/// Cells that did not overlap would cut the graph apart along their borders.
const LEAST_OVERLAP: usize = 2;
/// The most cells that a point is in. Only data with no structure needs more.
const MOST_OVERLAP: usize = 16;
/// The points for each centre: at least this many, and this many for each neighbour.
const POINTS_A_CENTRE: [usize; 2] = [400, 20];
/// Lloyd's algorithm runs that often, on that many points for each centre.
const ITERATIONS: usize = 6;
const SAMPLED: usize = 128;

/// A search for the `k` nearest others of every point. The points' rows are their own numbers,
/// they are in pseudo-random order, and they are more than `k`.
pub struct GraphSearch<'a, T> {
    pub backend: &'a dyn Distances<T>,
    pub points: &'a Arc<UniquePoints<T>>,
    pub norm: Norm,
    pub k: usize,
}

/// Each point's list, nearest first, a point after another.
pub struct Lists<T> {
    pub table: Vec<Neighbour<T>>,
    pub exact: bool,
}

/// About how many points each is compared with in an approximate search of real embeddings.
pub const USUAL_COMPARISONS: usize = 40_000;

impl<T: Real> GraphSearch<'_, T> {
    pub fn exact(&self, span: Span) -> Result<Lists<T>> {
        let lists = self.among_themselves(self.points.clone(), Radius::ANY, span)?;
        let points = (0..self.points.len() as u32).into_par_iter();
        let table = points.flat_map_iter(|point| lists.of(point).iter().copied()).collect();
        Ok(Lists { table, exact: true })
    }

    /// The lists from a search within cells, or the exact ones if those take no longer.
    pub fn approximate(&self, span: Span) -> Result<Lists<T>> {
        let (points, k) = (self.points.len(), self.k);
        // Growing with the root keeps the choice of cells from taking longer than their search.
        let size =
            POINTS_A_CENTRE[0].max(POINTS_A_CENTRE[1].saturating_mul(k)).max(points.isqrt() / 4);
        if points / size < 2 * MOST_OVERLAP {
            return self.exact(span);
        }
        let (cells, span) = (self.cells(points / size, span.part(0.0, 0.1))?, span.part(0.1, 1.0));
        let total = cells.iter().map(|cell| cell.len().pow(2)).sum();
        if total >= points * points {
            return self.exact(span);
        }
        let (mut table, mut done) =
            (vec![Neighbour { distance: T::FAR, row: NONE }; points * k], 0);
        for cell in &cells {
            let pairs = done..done + cell.len().pow(2);
            done = pairs.end;
            self.search_cell(cell, &mut table, span.share(pairs, total))?;
        }
        Ok(Lists { table, exact: false })
    }

    /// The lists of some points among themselves.
    fn among_themselves(
        &self,
        points: Arc<UniquePoints<T>>,
        radius: Radius<T>,
        span: Span,
    ) -> Result<NeighbourLists<T>> {
        let index = self.backend.index(points, self.norm, Search::Auto)?;
        index.nearest(Queries::Own, self.k.max(1), radius, span)
    }

    /// The `k` nearest `among` some points to each of a range of our own, one list after another.
    fn nearest_to(
        &self,
        own: Range<usize>,
        among: Arc<UniquePoints<T>>,
        k: usize,
        span: Span,
    ) -> Result<Vec<u32>> {
        let (index, stride) =
            (self.backend.index(among, self.norm, Search::Auto)?, self.points.stride);
        let mut found = Vec::with_capacity(own.len() * k);
        // An index copies its queries, so they go a part at a time.
        let part = (self.points.len() / 16).max(TESTED);
        for queries in
            self.points.coordinates[own.start * stride..own.end * stride].chunks(part * stride)
        {
            let (done, count) = (found.len() / k, queries.len() / stride);
            let span = span.share(done..done + count, own.len());
            let lists = index.nearest(Queries::Points(queries), k, Radius::ANY, span)?;
            found.extend((0..count as u32).flat_map(|query| lists.of(query)).map(|near| near.row));
        }
        Ok(found)
    }

    /// Lloyd's algorithm, from the first points.
    fn centres(&self, count: usize, span: Span) -> Result<Arc<UniquePoints<T>>> {
        let (stride, sampled) = (self.points.stride, count * SAMPLED);
        let mut centres = Arc::new(self.points.take(&Vec::from_iter(0..count as u32)));
        for iteration in 0..ITERATIONS {
            let span = span.share(iteration..iteration + 1, ITERATIONS);
            let nearest = self.nearest_to(0..sampled, centres.clone(), 1, span)?;
            let moved = Arc::make_mut(&mut centres).coordinates.par_chunks_mut(stride);
            let moved = moved.zip(members(nearest.chunks(1), count));
            moved.filter(|(_, cell)| !cell.is_empty()).for_each(|(centre, cell)| {
                let mean = mean(self.points, cell.iter().map(|&point| point as usize));
                centre.iter_mut().zip(mean).for_each(|(out, value)| *out = T::from_f64(value));
            });
        }
        Ok(centres)
    }

    /// How many of their nearest `centres` the points must join, to meet enough of their neighbours.
    fn overlap(&self, centres: &[u32], span: Span) -> Result<usize> {
        // The first points shaped the cells, and would flatter them.
        let tested = self.points.len() - TESTED..self.points.len();
        let neighbours = self.nearest_to(tested, self.points.clone(), self.k + 1, span)?;
        let needed = |pair: [u32; 2]| {
            let [a, b] = pair.map(|point| &centres[point as usize * MOST_OVERLAP..]);
            let meet =
                |&overlap: &usize| a[..overlap].iter().any(|centre| b[..overlap].contains(centre));
            (LEAST_OVERLAP..MOST_OVERLAP).find(meet).unwrap_or(MOST_OVERLAP)
        };
        // A point's nearest is itself.
        let pairs = neighbours
            .chunks(self.k + 1)
            .flat_map(|list| list[1..].iter().map(|&other| [list[0], other]));
        let mut overlaps = Vec::from_iter(pairs.map(needed));
        let rank = (RECALL * overlaps.len() as f64) as usize;
        Ok(*overlaps.select_nth_unstable(rank).1)
    }

    /// The points of each cell, ascending. Each has more than `k`.
    fn cells(&self, count: usize, span: Span) -> Result<Vec<Vec<u32>>> {
        let (centres, points) = (self.centres(count, span.part(0.0, 0.4))?, self.points.len());
        let nearest = self.nearest_to(0..points, centres, MOST_OVERLAP, span.part(0.4, 0.7))?;
        let overlap = self.overlap(&nearest, span.part(0.7, 1.0))?;
        let mut cells = members(nearest.chunks(MOST_OVERLAP).map(|list| &list[..overlap]), count);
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
        let found = self.among_themselves(Arc::new(points), Radius::Each(&radii), span)?;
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

/// The points of each of that many cells, given the cells of each point.
fn members<'a>(of_points: impl Iterator<Item = &'a [u32]>, cells: usize) -> Vec<Vec<u32>> {
    let mut members = vec![Vec::new(); cells];
    for (point, own) in (0..).zip(of_points) {
        own.iter().for_each(|&cell| members[cell as usize].push(point));
    }
    members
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
