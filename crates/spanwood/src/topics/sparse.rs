//! The neighbour graph of sparse rows, which is always exact.

use std::sync::Arc;

use spanwood_core::parallel::*;
use spanwood_core::{Observer, Real, Result, Source, Span, SparsePoints, SparseRows, Stage};
use spanwood_cpu::Cpu;

use super::Topics;
use super::cells::Lists;
use super::neighbours::{NeighbourGraph, check_count, points_of_rows};
use crate::Warning;
use crate::precision::Precision;

/// The graph of rows that [stay sparse](spanwood_core::Reader::stays_sparse).
pub fn graph<T: Precision>(
    settings: &Topics,
    source: &Source,
    observer: Observer,
) -> Result<(NeighbourGraph, Option<Warning>)> {
    let (given, (mut points, row_map)) =
        (source.reader.points, SparsePoints::<T>::searchable(source)?);
    let (points_of_rows, count) =
        (points_of_rows(given.rows(), &points.rows, &row_map), points.rows.len());
    check_count(settings.n_clusters, count)?;
    // An index breaks ties by its points' rows, so those become the points' own numbers.
    points.rows = (0..count as u32).collect();

    let (points, k) = (Arc::new(points), settings.n_neighbors.min(count - 1));
    let index = T::sparse_on(&Cpu::default()).index_sparse(points.clone())?;
    let span = Span::begin(observer, Stage::Searching)?;
    let lists = Lists::exact(&*index, count, k, span)?;
    let (mut graph, warning) =
        NeighbourGraph::of_lists(points_of_rows, lists, &points.rows, &row_map)?;

    if graph.components.clusters > 1 {
        let (components, all) = (graph.components.members(), 0..graph.components.clusters);
        let means = all.clone().into_par_iter().map(|at| mean(&points.table, components.of(at)));
        let mut centroids = SparseRows::new(given.columns());
        means.collect::<Vec<_>>().into_iter().for_each(|mean| centroids.push(mean));
        let members = all.map(|at| components.of(at)[0]).collect();
        graph.bridges = NeighbourGraph::bridges(members, centroids.points())?;
    }
    Ok((graph, warning))
}

/// The entries of the mean of some points.
fn mean<T: Real>(points: &SparseRows<T>, members: &[u32]) -> Vec<(u32, f64)> {
    let entries = members.iter().flat_map(|&point| points.row(point as usize).iter());
    let mut shares = Vec::from_iter(
        entries.map(|(column, value)| (column, value.to_f64() / members.len() as f64)),
    );
    shares.sort_by_key(|&(column, _)| column);
    let sum = |run: &[(u32, f64)]| (run[0].0, run.iter().map(|&(_, share)| share).sum());
    shares.chunk_by(|a, b| a.0 == b.0).map(sum).collect()
}
