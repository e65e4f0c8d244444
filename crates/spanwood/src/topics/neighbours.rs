//! All that topics need of the rows' coordinates: each unique point's nearest others.

use spanwood_core::parallel::*;
use spanwood_core::{
    DisjointSets, Distances, Error, NeighbourTable, Observer, Points, PreparedPoints, Reader,
    Result, RowListing, RowMap, Source, Span, Stage, reserve, stop, table, zeroed_table,
};

use super::cells::{GraphSearch, Lists, USUAL_COMPARISONS, mean};
use super::level::Level;
use super::{Topics, copies, sparse};
use crate::device::{Ran, check_sparse};
use crate::labels::label_left_out;
use crate::neighbours::seconds;
use crate::precision::{Precision, in_precision, underflow};
use crate::{Device, NOISE, SingleLinkage, Warning};

/// A row belongs with nothing if even its nearest neighbour is this many times the usual distance
/// among its neighbours.
const OUTLIER_RATIO: f64 = 2.0;

/// The points that the components' centroids are taken from, in equal shares of at least one.
const CENTROID_SAMPLE: usize = 1 << 15;

/// The k-nearest-neighbour graph of the unique points. They are in the order of their hashes, and in
/// an approximate graph first in that of their cells, so that neighbours are near in memory too.
#[derive(Debug)]
pub struct NeighbourGraph {
    /// Each row's point, or its label if it has none.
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
    /// Each point's isolation.
    pub isolations: Vec<Isolation>,
    /// The connected components, where an outlier has no links.
    pub components: Level,
}

/// How far a point is from everything.
#[derive(Debug, Clone, Copy)]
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
        let is_exact = settings.is_exact(rows, points.columns());
        let share =
            if is_exact { 1.0 } else { f64::min(USUAL_COMPARISONS as f64 / rows as f64, 1.0) };
        let seconds = 0.5 * share * seconds(rows, points.columns());
        check_sparse(points, settings.metric)?;
        let Ran { result: (graph, warning), device, mut warnings } =
            settings.device.run_on_points(&[points], seconds, |_, backend, tables| {
                let reader = Reader { points: tables[0], metric: settings.metric };
                in_precision!(points.is_single_precision(), T => {
                    Self::search(settings, T::distances_on(backend), reader, observer)
                })
            })?;
        warnings.extend(warning);
        Ok(Ran { result: graph, device, warnings })
    }

    fn search<T: Precision>(
        settings: &Topics,
        backend: &dyn Distances<T>,
        reader: Reader,
        observer: Observer,
    ) -> Result<(Self, Option<Warning>)> {
        Span::begin(observer, Stage::Preparing)?;
        let rows = reader.points.rows();
        let check = &|row_map: &RowMap| {
            let (size, finite) = (settings.min_cluster_size, rows - row_map.left_out().count());
            if size <= finite {
                return Ok(());
            }
            let limit = format!("at most {finite}, the number of rows {}", usable(reader));
            Err(Error::parameter("min_cluster_size", size, limit))
        };
        let source = &Source { check, ..Source::new(reader) };
        if reader.stays_sparse() {
            return sparse::graph::<T>(settings, source, observer);
        }
        let (mut points, row_map) = backend.prepare(source)?;
        let mut points_of_rows = points_of_rows(rows, points.rows(), &row_map);
        // An index breaks ties by its points' rows, which this makes the points' own numbers.
        renumber(&mut points_of_rows, &copies::collapse(&mut *points)?);
        let count = points.rows().len();
        check_count(settings.n_clusters, count)?;

        let (k, span) =
            (settings.n_neighbors.min(count - 1), Span::begin(observer, Stage::Searching)?);
        let search = GraphSearch { points: &*points, k };
        let lists = match settings.is_exact(count, reader.width()) {
            true => search.exact(span)?,
            false => search.approximate(span)?,
        };
        let order = lists.by_centres.clone().unwrap_or_else(|| points.rows().to_vec());
        let (graph, warning) = Self::of_lists(points_of_rows, lists, &order, &row_map)?;
        Ok((Self { bridges: graph.find_bridges(&*points, &order)?, ..graph }, warning))
    }

    /// The graph of what a search found, with the points in this order and as yet without bridges,
    /// and the warning if distances underflow.
    pub fn of_lists<T: Precision>(
        mut points_of_rows: Vec<i32>,
        Lists { table: NeighbourTable { points: listed, distances }, by_centres }: Lists<T>,
        order: &[u32],
        row_map: &RowMap,
    ) -> Result<(Self, Option<Warning>)> {
        let (count, k) = (order.len(), listed.len() / order.len());
        let (exact, least) = (by_centres.is_none(), RowListing::least_distance::<T>());
        let underflows = distances.par_iter().step_by(k.max(1)).any(|&nearest| nearest < least);
        let warning = underflows.then(|| underflow::<T>(row_map.largest_row)).transpose()?;

        let mut numbers = table(count, |_| 0);
        (0..).zip(order).for_each(|(number, &point)| numbers[point as usize] = number);
        renumber(&mut points_of_rows, &numbers);
        let start = |number: usize| order[number] as usize * k;
        let neighbours = table(count * k, |at| numbers[listed[start(at / k) + at % k] as usize]);
        let summaries = table(count, |number| {
            let squared = distances[start(number)..][..k].iter();
            nearest_and_mean(squared.map(|squared| row_map.unit.listed_distance(squared.to_f64())))
        });
        drop((listed, distances));
        let graph = Self::of(points_of_rows, k, neighbours, summaries);
        Ok((Self { single: T::IS_SINGLE, exact, ..graph }, warning))
    }

    /// The graph of at least one point's lists, as yet without bridges, and as if exact in f64.
    pub fn of(
        points_of_rows: Vec<i32>,
        k: usize,
        neighbours: Vec<u32>,
        distances: Vec<[f64; 2]>,
    ) -> Self {
        let mut means = table(distances.len(), |point| distances[point][1]);
        let usual_distance = *means.select_nth_unstable_by(distances.len() / 2, f64::total_cmp).1;
        let mut graph = Self {
            points_of_rows,
            k,
            neighbours,
            distances,
            bridges: Vec::new(),
            single: false,
            exact: true,
            usual_distance,
            isolations: Vec::new(),
            components: Level::new(Vec::new()),
        };
        let isolation = |point| graph.isolation(graph.neighbours(point), graph.distances[point]);
        graph.isolations = table(graph.len(), isolation);
        graph.components = graph.find_components();
        graph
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
        let (mut first_rows, mut sizes) = (zeroed_table(self.len()), zeroed_table(self.len()));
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

    fn find_components(&self) -> Level {
        let (sets, is_linked) = (
            DisjointSets::new(self.len()),
            table(self.len(), |point| !self.isolations[point].is_outlier),
        );
        (0..self.len()).into_par_iter().filter(|&point| is_linked[point]).for_each(|point| {
            stop::check_at(point);
            let others = self.neighbours(point).iter().filter(|&&other| is_linked[other as usize]);
            others.fold(point as u32, |own, &other| sets.unite_shared(own, other));
        });
        Level::new(sets.roots())
    }

    /// Single linkage of the components' centroids. `order` has each point's place among `points`.
    fn find_bridges<T: Precision>(
        &self,
        points: &dyn PreparedPoints<T>,
        order: &[u32],
    ) -> Result<Vec<[u32; 2]>> {
        let count = self.components.clusters;
        if count == 1 {
            return Ok(Vec::new());
        }
        let components = self.components.members();
        let (mut sample, mut starts) = (Vec::new(), vec![0]);
        for members in (0..count).map(|component| components.of(component)) {
            let some =
                members.iter().step_by(members.len().div_ceil(CENTROID_SAMPLE.div_ceil(count)));
            sample.extend(some.map(|&point| order[point as usize]));
            starts.push(sample.len() as u32);
        }
        let points = points.take(&sample)?;
        let centroids: Vec<f64> =
            starts.par_windows(2).flat_map_iter(|ends| mean(&points, ends[0]..ends[1])).collect();
        let members = (0..count).map(|component| components.of(component)[0]).collect();
        Self::bridges(members, Points::new(&centroids, points.stride)?)
    }

    /// The bridges between components, given a point and the centroid of each.
    pub fn bridges(mut members: Vec<u32>, centroids: Points) -> Result<Vec<[u32; 2]>> {
        let settings =
            SingleLinkage::new().device(Device::Cpu).threads(rayon::current_num_threads());
        let linkage = settings.fit(centroids)?;
        // Each merge of them gets a point too.
        let bridges = linkage.merges().iter().map(|merge| {
            members.push(members[merge.a]);
            [members[merge.a], members[merge.b]]
        });
        Ok(bridges.collect())
    }
}

/// What a row must be to have a point, as an error says it.
pub fn usable(reader: Reader) -> &'static str {
    match reader.empty_rows().is_empty() {
        true => "without NaN or infinity",
        false => "with a value other than 0, and without NaN or infinity",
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

/// Gives the points of the finite rows these numbers.
fn renumber(points_of_rows: &mut [i32], numbers: &[u32]) {
    let finite = points_of_rows.par_iter_mut().filter(|point| **point >= 0);
    finite.for_each(|point| *point = numbers[*point as usize] as i32);
}

pub fn points_of_rows(rows: usize, first_rows: &[u32], row_map: &RowMap) -> Vec<i32> {
    let mut points = table(rows, |_| NOISE);
    (0..).zip(first_rows).for_each(|(point, &row)| points[row as usize] = point);
    row_map.repeats.iter().for_each(|&[first, row]| points[row as usize] = points[first as usize]);
    label_left_out(row_map, &mut points);
    points
}
