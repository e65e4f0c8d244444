//! Unique points that a backend holds, for a job that looks at them before it searches.

use std::sync::Arc;

use crate::{
    CellSearch, Distances, Embedding, MstIndex, Norm, Real, Result, RowMap, Search, Source,
    UniquePoints, stop, table, vectorised,
};

/// What [`Distances::prepare`] gives: the points, and what became of the other rows.
pub type Prepared<T> = (Box<dyn PreparedPoints<T>>, RowMap);

/// Unique points on a backend's device, with the bits and in the order of [`UniquePoints`].
pub trait PreparedPoints<T: Real>: Send + Sync {
    /// Each point's first row.
    fn rows(&self) -> &[u32];

    /// A copy of at least one of the points, numbered from 0.
    fn take(&self, points: &[u32]) -> Result<UniquePoints<T>>;

    /// Each point's [`projection`]. Their length is a multiple of 4.
    fn project(&self, directions: &[Vec<f64>; 2]) -> Result<Vec<[f64; 3]>>;

    /// Keeps only these points, in this order, where `points[i] >= i`. Point `i` then has the row `i`
    /// and the weight 1.
    fn select(&mut self, points: &[u32]) -> Result<()>;

    /// An index of the points.
    fn index(&self) -> Result<Box<dyn MstIndex<T>>>;

    /// A search within cells of the points, once they are [numbered](Self::select).
    fn cell_search(&self) -> Result<Box<dyn CellSearch<T>>>;
}

/// A point along two directions, and then its largest magnitude. Column `c` goes to sum `c % 4`,
/// and those are added in order.
#[inline(always)]
fn projection<T: Real>(values: &[T], [first, second]: &[Vec<f64>; 2]) -> [f64; 3] {
    let (mut sums, mut sizes) = ([[0.0; 4]; 2], [0.0; 4]);
    let weights = first.as_chunks::<4>().0.iter().zip(second.as_chunks::<4>().0);
    for (values, (first, second)) in values.as_chunks::<4>().0.iter().zip(weights) {
        for lane in 0..4 {
            let value = values[lane].to_f64();
            sums[0][lane] += value * first[lane];
            sums[1][lane] += value * second[lane];
            sizes[lane] = value.abs().larger(sizes[lane]);
        }
    }
    let [first, second] = sums.map(|[a, b, c, d]| a + b + c + d);
    [first, second, sizes.into_iter().fold(0.0, f64::larger)]
}

/// Points that the host has prepared, and the backend that is to search them.
struct OnHost<B, T> {
    backend: B,
    points: Arc<UniquePoints<T>>,
    norm: Norm,
}

/// [`Distances::prepare`], for a backend that leaves it to the host.
pub fn prepare_on_host<T: Real>(
    backend: impl Distances<T> + Send + Sync + 'static,
    source: &Source,
) -> Result<Prepared<T>> {
    let (points, row_map) = UniquePoints::searchable(source)?;
    let (points, norm) = (Arc::new(points), source.reader.metric.norm());
    Ok((Box::new(OnHost { backend, points, norm }), row_map))
}

impl<B: Distances<T> + Send + Sync, T: Real> PreparedPoints<T> for OnHost<B, T> {
    fn rows(&self) -> &[u32] {
        &self.points.rows
    }

    fn take(&self, points: &[u32]) -> Result<UniquePoints<T>> {
        let UniquePoints { coordinates, stride, .. } = self.points.take(points);
        Ok(UniquePoints::numbered(coordinates, stride, vec![1; points.len()]))
    }

    fn project(&self, directions: &[Vec<f64>; 2]) -> Result<Vec<[f64; 3]>> {
        Ok(table(self.points.len(), |point| {
            stop::check_at(point);
            let values = self.points.point(point);
            vectorised(
                values.len(),
                #[inline(always)]
                || projection(values, directions),
            )
        }))
    }

    fn select(&mut self, points: &[u32]) -> Result<()> {
        let own = Arc::make_mut(&mut self.points);
        let (mut coordinates, stride) = (std::mem::take(&mut own.coordinates), own.stride);
        let places = points.iter().map(|&point| point as usize).enumerate();
        for (place, point) in places.filter(|(place, point)| place != point) {
            coordinates.copy_within(point * stride..(point + 1) * stride, place * stride);
        }
        coordinates.truncate(points.len() * stride);
        *own = UniquePoints::numbered(coordinates, stride, vec![1; points.len()]);
        Ok(())
    }

    fn index(&self) -> Result<Box<dyn MstIndex<T>>> {
        self.backend.index(self.points.clone(), self.norm, Search::Auto)
    }

    fn cell_search(&self) -> Result<Box<dyn CellSearch<T>>> {
        self.backend.cell_search(self.points.clone(), self.norm)
    }
}
