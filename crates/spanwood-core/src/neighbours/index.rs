//! The questions that an index answers.

use crate::{
    Key, NearestRows, NeighbourLists, Reader, Real, Result, RowListing, RowQueries, Span, Unit,
};

/// Unique points that a backend has arranged for search, and keeps on its device.
///
/// A point is known by its first row, and a query by its own row. Every distance is squared.
/// [`MstIndex`](crate::MstIndex) adds the points' spanning tree.
pub trait Index<T: Real>: Send + Sync {
    /// Each query's `k` nearest points within the radius, or all of those if they are fewer.
    /// Of points at one distance, those with the lower rows are taken. `k` is at least 1.
    fn nearest(
        &self,
        queries: Queries<T>,
        k: usize,
        radius: Radius<T>,
        span: Span,
    ) -> Result<NeighbourLists<T>>;

    /// All the points within a radius of each query.
    fn within(&self, queries: Queries<T>, radius: T, span: Span) -> Result<NeighbourLists<T>> {
        self.nearest(queries, usize::MAX, Radius::Same(radius), span)
    }

    /// [`Self::nearest`], from some of the caller's rows. Their lists count up from 0.
    fn nearest_of_rows(
        &self,
        queries: RowQueries,
        k: usize,
        radius: Radius<T>,
        span: Span,
    ) -> Result<NeighbourLists<T>> {
        self.nearest(Queries::Points(&queries.coordinates()?), k, radius, span)
    }

    /// Each query's `k` nearest rows, of which there are enough. A GPU may keep the result.
    fn nearest_rows(
        &self,
        queries: Queries<T>,
        k: usize,
        listing: &RowListing,
        span: Span,
    ) -> Result<NearestRows> {
        listing.nearest(&self.nearest(queries, listing.points_for(k), Radius::ANY, span)?, k)
    }

    /// The radius around each query that holds a weight of `min_samples`, by the queries' rows.
    /// An indexed point counts itself. The points weigh at least that much.
    fn core_distances(&self, queries: Queries<T>, min_samples: usize, span: Span)
    -> Result<Vec<T>>;

    /// Whether each indexed point's core distance is within a radius, by their rows.
    fn are_core(&self, radius: T, min_samples: usize, span: Span) -> Result<Vec<bool>> {
        are_core_by_distances(self, radius, min_samples, span)
    }

    /// Gives the points core distances, for [`Self::cheapest_edges`], and the gain of a [`Key`].
    /// Until then they are 0, and it is 1.
    fn set_core_distances(&mut self, of_row: &(dyn Fn(u32) -> T + Sync), gain: T) -> Result<()>;

    /// Each new query's cheapest edge to a point, under mutual reachability. The queries are laid
    /// out and scaled as the points are, and there is at least one.
    fn cheapest_edges(
        &self,
        queries: Vec<T>,
        cores: CoreDistances<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>>;

    /// [`Self::cheapest_edges`], from some of the caller's rows.
    fn cheapest_edges_of_rows(
        &self,
        queries: RowQueries,
        cores: CoreDistances<T>,
        span: Span,
    ) -> Result<Vec<CheapestEdge<T>>> {
        self.cheapest_edges(queries.coordinates()?, cores, span)
    }
}

/// [`Index::are_core`], for a method that has no faster way.
pub fn are_core_by_distances<T: Real>(
    index: &(impl Index<T> + ?Sized),
    radius: T,
    min_samples: usize,
    span: Span,
) -> Result<Vec<bool>> {
    let cores = index.core_distances(Queries::Own, min_samples, span)?;
    Ok(cores.into_iter().map(|core| core <= radius).collect())
}

/// What a search starts from. There is at least one query.
#[derive(Clone, Copy)]
pub enum Queries<'a, T> {
    /// The indexed points. None finds itself.
    Own,
    /// New points, laid out and scaled as the indexed ones are. Their rows count up from 0.
    Points(&'a [T]),
    /// The caller's rows, all finite, and the unit of the index, which has room for them.
    Rows(Reader<'a>, Unit),
}

/// The greatest squared distance that a query has a use for.
#[derive(Clone, Copy)]
pub enum Radius<'a, T> {
    /// One for all.
    Same(T),
    /// One for each, by their rows.
    Each(&'a [T]),
}

impl<T: Real> Radius<'_, T> {
    /// No limit.
    pub const ANY: Self = Self::Same(T::FAR);

    /// That of the query with this row.
    #[inline]
    pub fn of(self, row: u32) -> T {
        match self {
            Self::Same(radius) => radius,
            Self::Each(radii) => radii[row as usize],
        }
    }
}

/// Where squared core distances come from.
#[derive(Clone, Copy)]
pub enum CoreDistances<'a, T> {
    /// One for each row.
    Given(&'a [T]),
    /// As [`Index::core_distances`] finds them for this `min_samples`.
    MinSamples(usize),
}

/// A query's cheapest edge to a point. Of several with one key, it is that to the point whose
/// coordinates come first, so the order of the rows does not matter.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CheapestEdge<T> {
    /// The point's first row.
    pub row: u32,
    /// The edge's key.
    pub key: Key<T>,
    /// The query's squared core distance.
    pub core: T,
}

/// Puts each query's answer at the place of its row. There is at least one.
pub fn by_rows<V: Copy>(rows: &[u32], answers: &[V]) -> Vec<V> {
    let mut placed = vec![answers[0]; rows.iter().max().map_or(0, |&last| last as usize + 1)];
    rows.iter().zip(answers).for_each(|(&row, &answer)| placed[row as usize] = answer);
    placed
}
