//! An approximate neighbour graph, by exact search within overlapping cells.
//!
//! The cells are those of k-means on a sample, and each point is in the cells of its few nearest
//! centres. Two points are compared if they share any. How many that takes depends on the data, so
//! it is measured on the true neighbours of some points. Cells grow at most with the root of the
//! number of points. Every step is an exact search, so each device gives the same graph, and the
//! distances in it are the true ones.

use std::sync::Arc;

use spanwood_core::parallel::*;
use spanwood_core::{
    CellSearch, Index, NeighbourTable, PreparedPoints, Queries, Radius, Real, Result, Span,
    UniquePoints, pairs_in_cells, table,
};

use crate::counting_sort::{Buckets, counting_sort};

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
const ITERATIONS: usize = 5;
const SAMPLED: usize = 48;

/// About how many points each is compared with in an approximate search of real embeddings.
pub const USUAL_COMPARISONS: usize = 40_000;

/// A search for the `k` nearest others of every point. The points' rows are their own numbers,
/// they are in pseudo-random order, and they are more than `k`.
pub struct GraphSearch<'a, T> {
    pub points: &'a dyn PreparedPoints<T>,
    pub k: usize,
}

/// What a [`GraphSearch`] found.
pub struct Lists<T> {
    pub table: NeighbourTable<T>,
    /// The points in the order of their nearest centres, unless the lists are exact.
    pub by_centres: Option<Vec<u32>>,
}

impl<T: Real> Lists<T> {
    /// The true `k` nearest others of that many indexed points, whose rows are their own numbers.
    pub fn exact(index: &dyn Index<T>, count: usize, k: usize, span: Span) -> Result<Self> {
        let lists = index.nearest(Queries::Own, k.max(1), Radius::ANY, span)?;
        let entry = |at: usize| lists.of((at / k) as u32)[at % k];
        let (points, distances) =
            (table(count * k, |at| entry(at).row), table(count * k, |at| entry(at).distance));
        Ok(Self { table: NeighbourTable { points, distances }, by_centres: None })
    }
}

impl<T: Real> GraphSearch<'_, T> {
    pub fn exact(&self, span: Span) -> Result<Lists<T>> {
        Lists::exact(&*self.points.index()?, self.points.rows().len(), self.k, span)
    }

    /// The lists from a search within cells, or the exact ones if those take no longer.
    pub fn approximate(&self, span: Span) -> Result<Lists<T>> {
        let (points, k) = (self.points.rows().len(), self.k);
        // Growing with the root keeps the choice of cells from taking longer than their search.
        let size = POINTS_A_CENTRE[0]
            .max(POINTS_A_CENTRE[1].saturating_mul(k))
            .max(points.isqrt() * 7 / 10);
        if points / size < 2 * MOST_OVERLAP {
            return self.exact(span);
        }
        let search = self.points.cell_search()?;
        let (cells, by_centres) = self.cells(&*search, points / size, span.part(0.0, 0.1))?;
        if pairs_in_cells(&cells) >= points * points {
            drop(search);
            return self.exact(span.part(0.1, 1.0));
        }
        let table = search.nearest_in_cells(&cells, k, span.part(0.1, 1.0))?;
        Ok(Lists { table, by_centres: Some(by_centres) })
    }

    /// Lloyd's algorithm, from the first points.
    fn centres(
        &self,
        search: &dyn CellSearch<T>,
        count: usize,
        span: Span,
    ) -> Result<Arc<UniquePoints<T>>> {
        let sample = Vec::from_iter(0..(count * SAMPLED) as u32);
        let taken = self.points.take(&sample)?;
        let mut centres = Arc::new(taken.take(&sample[..count]));
        for iteration in 0..ITERATIONS {
            let span = span.share(iteration..iteration + 1, ITERATIONS);
            let nearest = search.nearest_centres(&sample, centres.clone(), 1, span)?;
            let moved = Arc::make_mut(&mut centres).coordinates.par_chunks_mut(taken.stride);
            let mut cells = members(&nearest, 1, 1, count);
            moved.zip(cells.each()).filter(|(_, cell)| !cell.is_empty()).for_each(
                |(centre, cell)| {
                    let mean = mean(&taken, cell.iter().copied());
                    centre.iter_mut().zip(mean).for_each(|(out, value)| *out = T::from_f64(value));
                },
            );
        }
        Ok(centres)
    }

    /// How many of their nearest centres the points must join, to meet enough of their neighbours.
    fn overlap(
        &self,
        search: &dyn CellSearch<T>,
        centres: Arc<UniquePoints<T>>,
        span: Span,
    ) -> Result<usize> {
        // The first points shaped the cells, and would flatter them.
        let count = self.points.rows().len() as u32;
        let mut tested = Vec::from_iter(count - TESTED as u32..count);
        tested.append(&mut search.nearest_others(&tested, self.k, span.part(0.0, 0.9))?);
        let nearest =
            search.nearest_centres(&tested, centres, MOST_OVERLAP, span.part(0.9, 1.0))?;
        let (own, of_neighbours) = nearest.split_at(TESTED * MOST_OVERLAP);
        let needed = |(pair, theirs): (usize, &[u32])| {
            let own = &own[pair / self.k * MOST_OVERLAP..];
            let meet =
                |&overlap: &usize| own[..overlap].iter().any(|c| theirs[..overlap].contains(c));
            (LEAST_OVERLAP..MOST_OVERLAP).find(meet).unwrap_or(MOST_OVERLAP)
        };
        let mut overlaps =
            Vec::from_iter(of_neighbours.chunks(MOST_OVERLAP).enumerate().map(needed));
        let rank = (RECALL * overlaps.len() as f64) as usize;
        Ok(*overlaps.select_nth_unstable(rank).1)
    }

    /// The points of each cell, ascending and more than `k`, and [`Lists::by_centres`].
    fn cells(
        &self,
        search: &dyn CellSearch<T>,
        count: usize,
        span: Span,
    ) -> Result<(Vec<Vec<u32>>, Vec<u32>)> {
        let centres = self.centres(search, count, span.part(0.0, 0.4))?;
        let overlap = self.overlap(search, centres.clone(), span.part(0.4, 0.7))?;
        let nearest =
            search.nearest_centres(self.points.rows(), centres, overlap, span.part(0.7, 1.0))?;
        let (mut cells, k) = (members(&nearest, overlap, overlap, count), self.k);
        let cells = cells.each().into_par_iter().filter(|cell| !cell.is_empty()).map(|cell| {
            let mut cell = cell.to_vec();
            if cell.len() <= k {
                cell.extend(0..=k as u32);
                cell.sort_unstable();
                cell.dedup();
            }
            cell
        });
        Ok((cells.collect(), members(&nearest, overlap, 1, count).items))
    }
}

/// The points of each of that many cells, if each point joins the first of the cells in its list.
fn members(lists: &[u32], listed: usize, joined: usize, cells: usize) -> Buckets<u32> {
    counting_sort(lists.len() / listed * joined, cells, 0, |at| {
        let (point, rank) = (at / joined, at % joined);
        (point as u32, lists[point * listed + rank] as usize, None)
    })
}

/// The mean of some points, of which there is at least one. Scaled points cannot overflow the sum.
pub fn mean<T: Real>(
    points: &UniquePoints<T>,
    members: impl ExactSizeIterator<Item = u32>,
) -> Vec<f64> {
    let (mut sums, count) = (vec![0.0; points.stride], members.len() as f64);
    for point in members {
        let values = points.point(point as usize);
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value.to_f64());
    }
    sums.into_iter().map(|sum| sum / count).collect()
}
