//! All that topics need of the rows' coordinates: each unique point's nearest others.

use std::sync::Arc;

use rayon::prelude::*;
use spanwood_core::{
    CHAIN, DisjointSets, Embedding, Error, Observer, Points, Reader, Result, RowListing, RowMap,
    Source, Span, Stage, UniquePoints, reserve,
};

use super::cells::{GraphSearch, Lists, USUAL_COMPARISONS, mean};
use super::graph::{LinkGraph, rank_weight};
use super::level::Level;
use super::{Topics, copies};
use crate::device::{OnHost, Ran};
use crate::neighbours::seconds;
use crate::precision::{Precision, in_precision, underflow};
use crate::{Device, INFINITE, MISSING, SingleLinkage};

/// A row belongs with nothing if even its nearest neighbour is this many times the usual distance
/// among its neighbours.
const OUTLIER_RATIO: f64 = 2.0;

/// The most points whose graph is exact by default.
const EXACT_UP_TO: usize = 100_000;

/// The k-nearest-neighbour graph of the unique points, which are in the order of their hashes.
#[derive(Debug)]
pub struct NeighbourGraph {
    /// Each row's point, or [`INFINITE`] or [`MISSING`].
    pub points_of_rows: Vec<i32>,
    /// The number of neighbours that each point has.
    pub k: usize,
    /// Each point's neighbours, nearest first, a point after another.
    pub neighbours: Vec<u32>,
    /// Each point's distance to its nearest neighbour, and its mean distance to them all.
    pub distances: Vec<[f64; 2]>,
    /// Pairs of points that join the graph's components into one, nearest centroids first.
    pub bridges: Vec<[u32; 2]>,
    /// Whether the distances were computed in f32.
    pub single: bool,
    /// Whether the neighbours are the true ones.
    pub exact: bool,
    /// The median of the points' mean distances.
    pub usual_distance: f64,
}

/// How far a point is from everything.
#[derive(Clone, Copy)]
pub struct Isolation {
    /// From 0, where it is as near to its neighbours as they are to theirs, towards 1.
    pub score: f64,
    /// Whether it belongs with nothing.
    pub is_outlier: bool,
}

impl NeighbourGraph {
    pub fn new(settings: &Topics, points: Points, observer: Observer) -> Result<Ran<Self>> {
        let (rows, k) = (points.rows(), settings.n_neighbors.min(points.rows()));
        reserve(rows.saturating_mul(40 * k + 256), format_args!("the graph of {rows} rows"))?;
        Span::begin(observer, Stage::Preparing)?;
        let host = OnHost::new(points)?;
        let reader = Reader { points: host.points()?, metric: settings.metric };
        in_precision!(points.is_single_precision(), T => Self::search::<T>(settings, reader, observer))
    }

    fn search<T: Precision>(
        settings: &Topics,
        reader: Reader,
        observer: Observer,
    ) -> Result<Ran<Self>> {
        let rows = reader.points.rows();
        let check = &|RowMap { missing, infinite, .. }: &RowMap| {
            let (size, finite) = (settings.min_cluster_size, rows - missing.len() - infinite.len());
            let limit = format!("at most {finite}, the number of rows without NaN or infinity");
            if size > finite {
                Err(Error::parameter("min_cluster_size", size, limit))
            } else {
                Ok(())
            }
        };
        let (mut points, row_map) =
            UniquePoints::<T>::searchable(&Source { check, ..Source::new(reader) })?;
        let mut points_of_rows = points_of_rows(rows, &points.rows, &row_map);
        // An index breaks ties by its points' rows, which this makes the points' own numbers.
        let numbers = copies::collapse(&mut points);
        let finite = points_of_rows.iter_mut().filter(|point| **point >= 0);
        finite.for_each(|point| *point = numbers[*point as usize] as i32);
        let count = points.len();
        check_count(settings.n_clusters, count)?;

        let (points, k) = (Arc::new(points), settings.n_neighbors.min(count - 1));
        let exact = settings.exact.unwrap_or(count <= EXACT_UP_TO || reader.width() <= CHAIN);
        let share =
            if exact { 1.0 } else { f64::min(USUAL_COMPARISONS as f64 / count as f64, 1.0) };
        let seconds = 0.5 * share * seconds(count, reader.width());
        let Ran { result: Lists { table, exact }, device, mut warnings } =
            settings.device.run(&[], seconds, |backend, _| {
                let (backend, norm) = (T::distances_on(backend), reader.metric.norm());
                let span = Span::begin(observer, Stage::Searching)?;
                let search = GraphSearch { backend, points: &points, norm, k };
                if exact { search.exact(span) } else { search.approximate(span) }
            })?;
        let lists = (0..count).into_par_iter().map(|point| &table[point * k..][..k]);
        let least = RowListing::least_distance::<T>();
        if lists.clone().any(|list| list.first().is_some_and(|nearest| nearest.distance < least)) {
            warnings.push(underflow::<T>(row_map.largest_row)?);
        }
        let neighbours = table.par_iter().map(|found| found.row).collect();
        let distances = lists.map(|list| {
            nearest_and_mean(
                list.iter().map(|found| row_map.unit.listed_distance(found.distance.to_f64())),
            )
        });
        let graph = Self::of(points_of_rows, k, neighbours, distances.collect());
        let mut graph = Self { single: T::IS_SINGLE, exact, ..graph };
        graph.bridges = graph.find_bridges(&points)?;
        Ok(Ran { result: graph, device, warnings })
    }

    /// The graph of at least one point's lists, as yet without bridges, and as if exact in f64.
    pub fn of(
        points_of_rows: Vec<i32>,
        k: usize,
        neighbours: Vec<u32>,
        distances: Vec<[f64; 2]>,
    ) -> Self {
        let mut means = Vec::from_iter(distances.iter().map(|&[_, mean]| mean));
        let usual_distance = *means.select_nth_unstable_by(distances.len() / 2, f64::total_cmp).1;
        let (bridges, single, exact) = (Vec::new(), false, true);
        Self { points_of_rows, k, neighbours, distances, bridges, single, exact, usual_distance }
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.distances.len()
    }

    pub fn neighbours(&self, point: usize) -> &[u32] {
        &self.neighbours[point * self.k..][..self.k]
    }

    /// Each point's first row, and its number of rows.
    pub fn first_rows_and_sizes(&self) -> (Vec<usize>, Vec<u32>) {
        let (mut first_rows, mut sizes) = (vec![0; self.len()], vec![0; self.len()]);
        for (row, &point) in self.points_of_rows.iter().enumerate().rev().filter(|&(_, &p)| p >= 0)
        {
            first_rows[point as usize] = row;
            sizes[point as usize] += 1;
        }
        (first_rows, sizes)
    }

    /// The isolation of a point with these neighbours, and these [distances](Self::distances).
    ///
    /// As in the local outlier factor, its distances are set against its neighbours' own. Those count
    /// as at least the usual distance, or any row beside a clump of near-duplicates would be isolated.
    pub fn isolation(&self, neighbours: &[u32], [nearest, mean]: [f64; 2]) -> Isolation {
        let theirs = neighbours.iter().map(|&other| self.distances[other as usize][1]);
        let scale = nearest_and_mean(theirs)[1].max(self.usual_distance);
        let score = if mean > scale { 1.0 - scale / mean } else { 0.0 };
        Isolation { score, is_outlier: nearest > OUTLIER_RATIO * scale }
    }

    pub fn isolation_of(&self, point: usize) -> Isolation {
        self.isolation(self.neighbours(point), self.distances[point])
    }

    pub fn are_outliers(&self) -> Vec<bool> {
        (0..self.len()).into_par_iter().map(|point| self.isolation_of(point).is_outlier).collect()
    }

    /// The weighted graph of that many nodes, given the node that each point is, if it is one.
    pub fn links(
        &self,
        nodes: usize,
        node_of: impl Fn(u32) -> Option<u32> + Copy + Sync,
    ) -> LinkGraph {
        let weights = &Vec::from_iter((0..self.k).map(rank_weight));
        let pairs = (0..self.len() as u32).flat_map(move |point| {
            let others = self.neighbours(point as usize).iter().zip(weights);
            others.filter_map(move |(&other, &weight)| {
                Some((node_of(point)?, node_of(other)?, weight))
            })
        });
        LinkGraph::new(nodes, pairs)
    }

    /// Each point's connected component, numbered from 0, where an outlier has no links.
    pub fn components(&self) -> (Level, Vec<bool>) {
        let are_outliers = self.are_outliers();
        let mut sets = DisjointSets::new(self.len());
        for point in (0..self.len()).filter(|&point| !are_outliers[point]) {
            for &other in
                self.neighbours(point).iter().filter(|&&other| !are_outliers[other as usize])
            {
                sets.unite(point as u32, other);
            }
        }
        (Level::new((0..self.len() as u32).map(|point| sets.find(point)).collect()), are_outliers)
    }

    /// Single linkage of the components' centroids.
    fn find_bridges<T: Precision>(&self, points: &UniquePoints<T>) -> Result<Vec<[u32; 2]>> {
        let components = self.components().0.members();
        if components.len() == 1 {
            return Ok(Vec::new());
        }
        let centroids: Vec<f64> = components
            .par_iter()
            .flat_map_iter(|members| mean(points, members.iter().copied()))
            .collect();
        // For each component, and then for each merge of them, one of its points.
        let mut members = Vec::from_iter(components.iter().map(|members| members[0] as u32));
        let settings =
            SingleLinkage::new().device(Device::Cpu).threads(rayon::current_num_threads());
        let linkage = settings.fit(Points::new(&centroids, points.stride)?)?;
        let bridges = linkage.merges().iter().map(|merge| {
            members.push(members[merge.a]);
            [members[merge.a], members[merge.b]]
        });
        Ok(bridges.collect())
    }
}

/// Refuses more clusters than there are points.
pub fn check_count(asked: Option<usize>, points: usize) -> Result<()> {
    let limit = format!("at most {points}, the number of distinct finite rows");
    asked
        .filter(|&asked| asked > points)
        .map_or(Ok(()), |asked| Err(Error::parameter("n_clusters", asked, limit)))
}

/// The first of some distances and their mean, or zeros if there are none.
pub fn nearest_and_mean(distances: impl ExactSizeIterator<Item = f64> + Clone) -> [f64; 2] {
    let count = distances.len() as f64;
    // A distance between finite rows can be beyond f64, and so can a sum that is divided last.
    let distances = distances.map(|distance| distance.min(f64::MAX / 2.0));
    [distances.clone().next().unwrap_or(0.0), distances.fold(0.0, |mean, d| mean + d / count)]
}

fn points_of_rows(rows: usize, first_rows: &[u32], row_map: &RowMap) -> Vec<i32> {
    let mut points = vec![INFINITE; rows];
    (0..).zip(first_rows).for_each(|(point, &row)| points[row as usize] = point);
    row_map.repeats.iter().for_each(|&[first, row]| points[row as usize] = points[first as usize]);
    row_map.missing.iter().for_each(|&row| points[row as usize] = MISSING);
    points
}
