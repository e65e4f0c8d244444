//! What prediction asks about the distances from new rows to the fitted ones.

use spanwood_core::{Error, Metric, Points, Reader, Result};

use super::devices::SearchContext;
use super::precomputed::{self, PrecomputedSpace};
use super::scales::Scales;
use super::sparse::SparseDistances;
use crate::hdbscan::Hdbscan;
use crate::mst::spanning_tree::Anchor;
use crate::mst::spanning_tree::SpanningTree;
use crate::neighbours::sphere;
use crate::{INFINITE, MISSING, NOISE};

/// The new rows of a prediction.
#[derive(Clone, Copy)]
pub enum Queries<'a> {
    /// Points on the host, or under [`Metric::Precomputed`] their distances to every fitted row.
    Dense(Points<'a>),
    /// Only under that metric.
    Sparse(&'a SparseDistances),
}

impl<'a> Queries<'a> {
    /// The rows and the columns.
    pub fn shape(self) -> [usize; 2] {
        match self {
            Self::Dense(points) => points.array().shape,
            Self::Sparse(distances) => distances.shape(),
        }
    }

    pub fn reader(self, metric: Metric) -> Reader<'a> {
        let Self::Dense(points) = self else { unreachable!("only distances are sparse") };
        Reader { points, metric }
    }
}

/// The fitted rows, ready for search. Each method answers for some usable `rows` of `queries`, and
/// is always given the same `labels` and `exemplars`, so it may keep what it makes of them.
pub trait Space: Send + Sync {
    /// Each row's anchor, and its core distance in the caller's units.
    fn anchors(
        &self,
        queries: Queries,
        rows: &[u32],
        context: SearchContext,
    ) -> Result<Vec<(Anchor, f64)>>;

    /// The label of each row's nearest fitted row that is in a cluster, and the distance to that.
    fn nearest_members(
        &self,
        queries: Queries,
        rows: &[u32],
        labels: &[i32],
        context: SearchContext,
    ) -> Result<Vec<(i32, f64)>>;

    /// The density of every row's distance to the nearest exemplar of each cluster, a row after
    /// another.
    fn closeness(
        &self,
        queries: Queries,
        rows: &[u32],
        exemplars: &[Vec<usize>],
        context: SearchContext,
    ) -> Result<Vec<f64>>;
}

/// The space of a fit. Its points, on the host, are not read if distances are precomputed.
pub fn space(settings: &Hdbscan, tree: &SpanningTree, fitted: Points) -> Result<Box<dyn Space>> {
    Ok(match settings.metric {
        Metric::Precomputed => Box::new(PrecomputedSpace::new(settings, tree)),
        _ if tree.single => Box::new(Scales::<f32>::new(settings, tree, fitted)?),
        _ => Box::new(Scales::<f64>::new(settings, tree, fitted)?),
    })
}

/// For each of these rows, the label that sets it aside, if one does. Fails for a row that the
/// metric cannot take.
pub fn non_finite(tree: &SpanningTree, queries: Queries, rows: &[u32]) -> Result<Vec<Option<i32>>> {
    let metric = tree.unit.metric();
    if metric == Metric::Precomputed {
        return precomputed::non_finite(tree, queries, rows);
    }
    let reader = queries.reader(Metric::Euclidean);
    if metric == Metric::Haversine {
        sphere::check(reader.points)?;
    }
    let flaw = |(&row, largest): (&u32, f64)| match (metric, largest) {
        (_, largest) if largest.is_nan() => Ok(Some(MISSING)),
        (_, f64::INFINITY) => Ok(Some(INFINITE)),
        (Metric::Cosine, 0.0) if reader.points.is_sparse() => Ok(Some(NOISE)),
        (Metric::Cosine, 0.0) => Err(Error::zero_vector(row as usize)),
        _ => Ok(None),
    };
    rows.iter().zip(reader.magnitudes::<f64>(rows)).map(flaw).collect()
}
