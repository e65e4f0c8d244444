//! From lists of unique points to lists of the caller's rows, in the caller's units.
//!
//! The `k` nearest rows, with ties going to the lower row, all belong to the `k` nearest points, with
//! ties going to the lower first row. For if a row is among the nearest then so is its point's first
//! row, and so are the first rows of all the points before that one.

use crate::parallel::*;
use crate::runtime::pages::zeroed_table;
use crate::{NONE, Neighbour, NeighbourLists, Real, Result, Stored, Unit, reserve, stop};

/// About the entries that a thread writes at a time.
const GRAIN: usize = 1 << 14;

/// Which rows are identical.
#[derive(Default)]
pub struct Copies {
    /// Each repeated row, after the first row that has its coordinates.
    pub repeats: Vec<[u32; 2]>,
    /// For each row, the next that is identical to it, or [`NONE`]. It is empty if none repeats.
    pub next: Vec<u32>,
    /// For each row, the first that is identical to it, and how many are from itself on.
    first_and_count: Vec<[u32; 2]>,
}

impl Copies {
    /// The copies among that many rows. The repeats of one point ascend.
    pub fn new(repeats: Vec<[u32; 2]>, rows: usize) -> Self {
        if repeats.is_empty() {
            return Self::default();
        }
        let mut next = vec![NONE; rows];
        let mut first_and_count = Vec::from_iter((0..rows as u32).map(|row| [row, 1]));
        for &[first, row] in repeats.iter().rev() {
            next[row as usize] = std::mem::replace(&mut next[first as usize], row);
            first_and_count[row as usize] = [first, first_and_count[first as usize][1]];
            first_and_count[first as usize][1] += 1;
        }
        Self { repeats, next, first_and_count }
    }

    #[inline]
    fn first_and_count(&self, row: u32) -> [u32; 2] {
        self.first_and_count.get(row as usize).copied().unwrap_or([row, 1])
    }

    /// A point's rows, ascending.
    #[inline]
    fn rows(&self, first: u32) -> impl Iterator<Item = u32> {
        let next = |&row: &u32| self.next.get(row as usize).copied().filter(|&row| row != NONE);
        std::iter::successors(Some(first), next)
    }
}

/// How to list the rows near some queries.
#[derive(Clone, Copy)]
pub struct RowListing<'a> {
    /// The copies among the indexed rows.
    pub copies: &'a Copies,
    /// The unit of the index.
    pub unit: Unit,
    /// The number of queries.
    pub queries: usize,
    /// Whether they are the indexed rows.
    pub are_own: bool,
    /// Whether each of those is left out of its own list.
    pub exclude_self: bool,
    /// Whether a GPU is to keep the result.
    pub keep_on_gpu: bool,
}

/// The same number of rows for each query, nearest first, a query after another.
pub struct NearestRows {
    /// The rows.
    pub rows: Stored<usize>,
    /// Their distances.
    pub distances: Stored<f64>,
    /// Whether a distance was too small to square: see [`RowListing::least_distance`].
    pub underflows: bool,
}

/// Any number of rows for each query, nearest first, a query after another.
pub struct RowsWithin {
    /// Where each query's rows start, and then where the last one's end.
    pub starts: Vec<usize>,
    /// The rows.
    pub rows: Vec<usize>,
    /// Their distances.
    pub distances: Vec<f64>,
    /// Whether a distance was too small to square: see [`RowListing::least_distance`].
    pub underflows: bool,
}

impl RowListing<'_> {
    /// The points to find for `k` rows. An indexed row's own point is known without a search, and
    /// it takes two points to notice that a new row's distances underflow.
    pub fn points_for(&self, k: usize) -> usize {
        match self.are_own {
            true => (k - usize::from(!self.exclude_self)).max(1),
            false => k.max(2),
        }
    }

    /// Whether a list of points is its query's list of rows as it stands.
    #[inline]
    pub fn lists_are_rows(&self) -> bool {
        self.copies.next.is_empty() && (self.exclude_self || !self.are_own)
    }

    /// A squared distance between distinct points that is below this has lost its digits.
    pub fn least_distance<T: Real>() -> T {
        T::TINY * T::from_f64(1024.0)
    }

    /// The `k` nearest rows, given the [nearest points](Self::points_for).
    pub fn nearest<T: Real>(&self, lists: &NeighbourLists<T>, k: usize) -> Result<NearestRows> {
        let (rows, distances, underflows) = self.write(lists, k, |query| query * k)?;
        let (rows, distances) = (Stored::Host(rows), Stored::Host(distances));
        Ok(NearestRows { rows, distances, underflows })
    }

    /// All the rows of the listed points.
    pub fn all<T: Real>(&self, lists: &NeighbourLists<T>) -> Result<RowsWithin> {
        let count = |query: usize| {
            stop::check_at(query);
            let (own, others) = self.points(lists, query as u32);
            let rows = |point: &Neighbour<T>| self.copies.first_and_count(point.row)[1] as usize;
            own.iter().chain(others).map(rows).sum::<usize>() - usize::from(self.exclude_self)
        };
        let mut starts: Vec<usize> = (0..self.queries).into_par_iter().map(count).collect();
        starts.push(0);
        starts.iter_mut().fold(0, |total, start| total + std::mem::replace(start, total));
        let (rows, distances, underflows) = self.write(lists, usize::MAX, |query| starts[query])?;
        Ok(RowsWithin { starts, rows, distances, underflows })
    }

    /// A query's own point, if it is indexed, and the others in its list.
    #[inline]
    fn points<'a, T: Real>(
        &self,
        lists: &'a NeighbourLists<T>,
        query: u32,
    ) -> (Option<Neighbour<T>>, &'a [Neighbour<T>]) {
        if !self.are_own {
            return (None, lists.of(query));
        }
        let [row, _] = self.copies.first_and_count(query);
        (Some(Neighbour { distance: T::ZERO, row }), lists.of(row))
    }

    /// Writes up to `k` rows for each query, from its `start` on. Returns whether any underflow.
    fn write<T: Real>(
        &self,
        lists: &NeighbourLists<T>,
        k: usize,
        start: impl Fn(usize) -> usize + Sync,
    ) -> Result<(Vec<usize>, Vec<f64>, bool)> {
        let total = start(self.queries);
        reserve(total.saturating_mul(16), format_args!("{total} neighbours"))?;
        let (mut rows, mut distances) = (zeroed_table(total), zeroed_table(total));
        let step = (GRAIN * self.queries / total.max(1)).clamp(1, GRAIN);
        let mut rest = (&mut rows[..], &mut distances[..]);
        let pieces = Vec::from_iter((0..self.queries).step_by(step).map(|first| {
            let queries = first..self.queries.min(first + step);
            let len = start(queries.end) - start(first);
            let outputs = rest.0.split_off_mut(..len).zip(rest.1.split_off_mut(..len));
            (queries, outputs.expect("the pieces make up the total"))
        }));
        let underflows = pieces.into_par_iter().map(|(queries, (rows, distances))| {
            stop::check();
            let (mut outputs, mut merged) = (rows.iter_mut().zip(distances), Vec::new());
            // Finding all the lists first lets their reads from memory overlap.
            let points = Vec::from_iter(queries.clone().map(|q| self.points(lists, q as u32)));
            let underflows = points.iter().filter(|(_, others)| self.underflows(others)).count();
            for (query, (own, others)) in queries.zip(points) {
                let list = self.merge(query as u32, own, others, k, &mut merged);
                for (neighbour, (row, distance)) in list.iter().take(k).zip(&mut outputs) {
                    *row = neighbour.row as usize;
                    *distance = self.unit.listed_distance(neighbour.distance.to_f64());
                }
            }
            underflows
        });
        let underflows = underflows.sum::<usize>() > 0;
        Ok((rows, distances, underflows))
    }

    /// Only the first point of a new query's list may be identical to it.
    #[inline]
    fn underflows<T: Real>(&self, list: &[Neighbour<T>]) -> bool {
        let is_identical = !self.are_own && list.first().is_some_and(|n| n.distance == T::ZERO);
        list.get(usize::from(is_identical)).is_some_and(|n| n.distance < Self::least_distance())
    }

    /// The rows of a query's points in order: at least the first `k`.
    #[inline]
    fn merge<'a, T: Real>(
        &self,
        query: u32,
        own: Option<Neighbour<T>>,
        others: &'a [Neighbour<T>],
        k: usize,
        merged: &'a mut Vec<Neighbour<T>>,
    ) -> &'a [Neighbour<T>] {
        if self.lists_are_rows() {
            return others;
        }
        let excluded = if self.exclude_self { query } else { NONE };
        merged.clear();
        for &Neighbour { distance, row } in own.iter().chain(others) {
            if merged.len() >= k && merged.last().is_some_and(|last| last.distance < distance) {
                break;
            }
            let rows = self.copies.rows(row).filter(|&row| row != excluded).take(k);
            merged.extend(rows.map(|row| Neighbour { distance, row }));
        }
        if !merged.is_sorted() {
            merged.sort_unstable();
        }
        merged
    }
}
