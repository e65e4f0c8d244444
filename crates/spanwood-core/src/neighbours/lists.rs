//! Each query's list of neighbouring points.

use std::cmp::Ordering;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, Real, Result, reserve, stop};

/// A point near a query. Neighbours order by distance, and then by row.
#[derive(Debug, Clone, Copy)]
pub struct Neighbour<T> {
    /// Its squared distance.
    pub distance: T,
    /// Its first row.
    pub row: u32,
}

impl<T: Real> Ord for Neighbour<T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // Floats that are not negative order as their bits do.
        let order = |neighbour: &Self| (neighbour.distance.to_f64().to_bits(), neighbour.row);
        order(self).cmp(&order(other))
    }
}

impl<T: Real> PartialOrd for Neighbour<T> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Real> PartialEq for Neighbour<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T: Real> Eq for Neighbour<T> {}

/// The lists of some queries, which one thread has found.
pub struct ListBatch<T> {
    /// Each query's row, and where its list ends.
    queries: Vec<(u32, usize)>,
    neighbours: Vec<Neighbour<T>>,
}

impl<T: Real> ListBatch<T> {
    /// An empty batch, with room for that many neighbours.
    pub fn with_capacity(neighbours: usize) -> Self {
        Self { queries: Vec::new(), neighbours: Vec::with_capacity(neighbours) }
    }

    /// Adds the list of the query with this row. It may be in any order.
    #[inline]
    pub fn push(&mut self, row: u32, list: impl IntoIterator<Item = Neighbour<T>>) {
        let start = self.neighbours.len();
        self.neighbours.extend(list);
        if !self.neighbours[start..].is_sorted() {
            self.neighbours[start..].sort_unstable();
        }
        self.queries.push((row, self.neighbours.len()));
    }
}

/// A list for each query, nearest first.
pub struct NeighbourLists<T> {
    batches: Vec<Vec<Neighbour<T>>>,
    /// By the queries' rows.
    places: Vec<Place>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    batch: u32,
    len: u32,
    start: usize,
}

impl<T: Real> NeighbourLists<T> {
    /// Joins batches, which may hold the queries in any order.
    pub fn new(batches: Vec<ListBatch<T>>) -> Self {
        let rows = batches.iter().flat_map(|batch| &batch.queries).map(|&(row, _)| row as usize);
        let mut places = vec![Place::default(); rows.max().map_or(0, |last| last + 1)];
        for (batch, lists) in (0..).zip(&batches) {
            stop::check();
            let mut start = 0;
            for &(row, end) in &lists.queries {
                places[row as usize] = Place { batch, len: (end - start) as u32, start };
                start = end;
            }
        }
        Self { batches: batches.into_iter().map(|batch| batch.neighbours).collect(), places }
    }

    /// The list of the query with this row.
    #[inline]
    pub fn of(&self, row: u32) -> &[Neighbour<T>] {
        let Place { batch, len, start } = self.places[row as usize];
        &self.batches[batch as usize][start..][..len as usize]
    }
}

/// The memory of lists whose lengths are not known beforehand. The threads of a search share it.
#[derive(Default)]
pub struct ListMemory {
    bytes: AtomicUsize,
    refusal: OnceLock<Error>,
}

impl ListMemory {
    /// The system is asked again after that many more bytes.
    const STEP: usize = 32 << 20;

    /// Notes that many more neighbours, and returns whether there is room for them.
    pub fn grow<T>(&self, neighbours: usize) -> bool {
        let bytes = neighbours * size_of::<Neighbour<T>>();
        let before = self.bytes.fetch_add(bytes, Relaxed);
        if (before + bytes) / Self::STEP > before / Self::STEP {
            // The result that is made of the lists takes twice as much as they do.
            let needed = 2 * (before + bytes + Self::STEP);
            if let Err(error) = reserve(needed, format_args!("the neighbours")) {
                self.refusal.get_or_init(|| error);
            }
        }
        self.refusal.get().is_none()
    }

    /// Fails if there was ever no room.
    pub fn check(&self) -> Result<()> {
        self.refusal.get().cloned().map_or(Ok(()), Err)
    }
}
