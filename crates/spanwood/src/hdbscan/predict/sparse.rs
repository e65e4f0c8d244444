//! New rows that have distances to only some of the fitted rows.

use std::ops::Range;

use spanwood_core::parallel::*;
use spanwood_core::{Error, Metric, Result, check_count, reserve};

use crate::hdbscan::Clustering;
use crate::mst::spanning_tree::SpanningTree;
use crate::threads;

/// A row, a column, and the distance there.
type Entry = ([u32; 2], f64);

/// Distances from new rows to fitted ones, for
/// [`Predictor::predict_sparse`](crate::Predictor::predict_sparse). Any other is infinite.
///
/// ```
/// use spanwood::{Graph, Hdbscan, Metric, SparseDistances};
///
/// let path = Graph::new(&[0, 1, 2, 3, 4], &[1, 2, 3, 4, 5])?.weights(&[1.0, 1.0, 7.0, 1.0, 1.0])?;
/// let settings = Hdbscan::new().metric(Metric::Precomputed).min_cluster_size(3).min_samples(2);
/// let clustering = settings.fit_graph(path)?;
///
/// // One new row, near fitted rows 4 and 5.
/// let distances = SparseDistances::new(&clustering, 1, [&[0, 0], &[4, 5]], &[0.5, 0.5])?;
/// assert_eq!(clustering.precomputed_predictor()?.predict_sparse(&distances)?.labels(), [1]);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct SparseDistances {
    /// Where each row's entries start, and then where the last row's end.
    starts: Vec<usize>,
    columns: Vec<u32>,
    distances: Vec<f64>,
    fitted_rows: usize,
    /// If these are rows of the matrix that was fitted, the number there of the first.
    first_fitted: Option<usize>,
}

impl SparseDistances {
    /// The distances from that many new `rows` to those of a clustering: `distances[i]` is that
    /// from new row `sources[i]` to fitted row `targets[i]`.
    ///
    /// A matrix that holds every edge of the spanning tree is the one that was fitted. It is read as
    /// the fit read it: a pair counts in both directions, and each row is at distance 0 from itself.
    ///
    /// # Errors
    /// If the lists differ in length, an entry lies outside the matrix, or
    /// the fit's distances were not precomputed.
    pub fn new(
        clustering: &Clustering,
        rows: usize,
        [sources, targets]: [&[i64]; 2],
        distances: &[f64],
    ) -> Result<Self> {
        require_precomputed(clustering)?;
        check_count("rows", rows)?;
        let (count, fitted_rows) = (distances.len(), clustering.labels().len());
        if [sources.len(), targets.len()] != [count; 2] {
            return Err(Error::shape(format!(
                "there are {} sources and {} targets for {count} distances",
                sources.len(),
                targets.len()
            )));
        }
        reserve(72 * count + 40 * rows, format_args!("{count} distances"))?;
        let entry = |((&row, &column), &distance): ((&i64, &i64), &f64)| {
            match (0..rows as i64).contains(&row) && (0..fitted_rows as i64).contains(&column) {
                // Adding zero turns a negative zero positive.
                true => Ok(([row as u32, column as u32], distance + 0.0)),
                false => Err(Error::shape(format!(
                    "there is a distance in row {row} and column {column}, but the matrix has \
                     {rows} rows and {fitted_rows} columns"
                ))),
            }
        };
        let entries = sources.iter().zip(targets).zip(distances).map(entry);
        let mut entries = entries.collect::<Result<Vec<Entry>>>()?;
        let is_fitted = threads::run(clustering.settings.threads, || {
            keep_least(&mut entries);
            let is_fitted = rows == fitted_rows && holds_tree(&entries, clustering.tree());
            if is_fitted {
                entries.retain(|&([row, column], _)| row != column);
                let mirrored = Vec::from_iter(entries.iter().map(|&([a, b], d)| ([b, a], d)));
                entries.extend(mirrored.into_iter().chain((0..rows as u32).map(|r| ([r; 2], 0.0))));
                keep_least(&mut entries);
            }
            Ok(is_fitted)
        })?;
        let start = |row: usize| entries.partition_point(|entry| (entry.0[0] as usize) < row);
        let starts = (0..=rows).map(start).collect();
        let (columns, distances) = entries.into_iter().map(|([_, column], d)| (column, d)).unzip();
        Ok(Self { starts, columns, distances, fitted_rows, first_fitted: is_fitted.then_some(0) })
    }

    /// The number of new rows, and of fitted ones.
    pub fn shape(&self) -> [usize; 2] {
        [self.starts.len() - 1, self.fitted_rows]
    }

    /// A copy of those of these rows that there are.
    #[must_use]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let end = rows.end.min(self.shape()[0]);
        let rows = rows.start.min(end)..end;
        let entries = self.starts[rows.start]..self.starts[rows.end];
        Self {
            starts: self.starts[rows.start..=rows.end]
                .iter()
                .map(|at| at - entries.start)
                .collect(),
            columns: self.columns[entries.clone()].to_vec(),
            distances: self.distances[entries].to_vec(),
            fitted_rows: self.fitted_rows,
            first_fitted: self.fitted_row(rows.start),
        }
    }

    /// Refuses a clustering that they cannot have been made for.
    pub(super) fn check_for(&self, clustering: &Clustering) -> Result<()> {
        require_precomputed(clustering)?;
        if self.first_fitted.is_some() && clustering.tree().rows.len() != self.fitted_rows {
            return Err(Error::shape("the distances were made for another clustering".to_owned()));
        }
        Ok(())
    }

    /// A row's columns, ascending, and its distances there.
    pub(super) fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let entries = self.starts[row]..self.starts[row + 1];
        (&self.columns[entries.clone()], &self.distances[entries])
    }

    /// The fitted row that a row is known to be.
    pub(super) fn fitted_row(&self, row: usize) -> Option<usize> {
        self.first_fitted.map(|first| first + row)
    }
}

fn require_precomputed(clustering: &Clustering) -> Result<()> {
    if clustering.metric() != Metric::Precomputed {
        let needed = "precomputed to predict from distances";
        return Err(Error::parameter("metric", clustering.metric(), needed));
    }
    Ok(())
}

/// Sorts the entries by row and column, and keeps the least distance in each place.
fn keep_least(entries: &mut Vec<Entry>) {
    entries.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    entries.dedup_by_key(|entry| entry.0);
}

/// Whether sorted entries give every edge of a tree over all their rows exactly its distance.
fn holds_tree(entries: &[Entry], tree: &SpanningTree) -> bool {
    let distance = |place: [u32; 2]| {
        entries
            .binary_search_by_key(&place, |entry| entry.0)
            .map_or(f64::INFINITY, |at| entries[at].1)
    };
    tree.rows.len() == tree.nodes.len()
        && tree.edges.par_iter().all(|edge| {
            let [a, b] = edge.ends.map(|node| tree.rows[node as usize]);
            distance([a, b]).min(distance([b, a])) == edge.key.distance
        })
}
