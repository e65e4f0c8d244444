//! What is read off a fitted tree, and fits from given distances. It all runs on the host.

#[allow(dead_code, reason = "the suite uses the rest")]
#[path = "../suite/data.rs"]
mod data;
mod distances;
mod membership;
mod pieces;
mod predict;
mod pruning;
#[allow(dead_code, reason = "the suite uses the rest")]
#[path = "../suite/reference.rs"]
mod reference;
mod scores;
mod validity;
mod weights;

use data::{Random, Table, clumps};
use reference::{Cluster, Settings};
use spanwood::{Clustering, Device, Hdbscan, Metric, Search, Selection};

const METRICS: [Metric; 5] =
    [Metric::Euclidean, Metric::Cosine, Metric::Manhattan, Metric::Chebyshev, Metric::Haversine];

fn on_cpu(min_cluster_size: usize) -> Hdbscan {
    Hdbscan::new().min_cluster_size(min_cluster_size).device(Device::Cpu)
}

/// Seeded cases, from no ties to mostly repeated rows.
fn cases() -> impl Iterator<Item = (Table, Settings, Hdbscan)> {
    (0..120).map(|seed| {
        let mut random = Random(seed);
        let table = clumps(seed, 40 + random.below(120), 1 + random.below(3), 1 + random.below(5));
        let table = table.on_grid([4.0, 16.0, 64.0, 1e6][random.below(4)]);
        let reference = Settings {
            single: false,
            metric: Metric::Euclidean,
            min_samples: 1 + random.below(6),
            min_cluster_size: 2 + random.below(8),
            alpha: 1.0,
            method: [Selection::ExcessOfMass, Selection::Leaf][random.below(2)],
            max_cluster_size: usize::MAX,
            allow_single_cluster: random.below(3) == 0,
        };
        let settings = on_cpu(reference.min_cluster_size)
            .min_samples(reference.min_samples)
            .cluster_selection_method(reference.method)
            .allow_single_cluster(reference.allow_single_cluster);
        (table, reference, settings)
    })
}

/// A cluster and its descendants, parents first, each with the density of its birth.
fn family(cluster: &Cluster, birth: f64) -> Vec<(&Cluster, f64)> {
    let below = cluster.children.iter().flat_map(|child| family(child, death(cluster)));
    [(cluster, birth)].into_iter().chain(below).collect()
}

fn death(cluster: &Cluster) -> f64 {
    *cluster.events.last().unwrap()
}

/// The highest finite density in a cluster or below it.
fn peak(cluster: &Cluster) -> f64 {
    let events = family(cluster, 0.0).into_iter().flat_map(|(cluster, _)| &cluster.events);
    events.filter(|density| density.is_finite()).fold(0.0, |peak, density| density.max(peak))
}

/// Seeded cases of every metric, precision, width and search. Each has new points after its own.
fn wide_cases(count: u64) -> impl Iterator<Item = ([Table; 2], Settings, Hdbscan)> {
    (0..count).map(|seed| {
        let (mut random, metric) = (Random(seed), METRICS[seed as usize % METRICS.len()]);
        let sphere = metric == Metric::Haversine;
        let columns = if sphere { 2 } else { [1, 2, 3, 16, 17, 40][random.below(6)] };
        let (rows, steps) = (40 + random.below(120), [4.0, 16.0, 64.0, 1e6][random.below(4)]);
        let table = clumps(seed, rows + 40, columns, 1 + random.below(5)).on_grid(steps);
        let table = table.map(|value| f64::from(((value + 0.5) / steps) as f32));
        let reference = Settings {
            single: !sphere && random.below(2) == 0,
            metric,
            min_samples: [1 + random.below(6), 18 + random.below(9)][random.below(4) / 3],
            min_cluster_size: 2 + random.below(8),
            alpha: if sphere { 1.0 } else { [1.0, 0.5, 1.3][random.below(3)] },
            method: [Selection::ExcessOfMass, Selection::Leaf][random.below(2)],
            max_cluster_size: usize::MAX,
            allow_single_cluster: random.below(3) == 0,
        };
        let settings = on_cpu(reference.min_cluster_size)
            .metric(metric)
            .alpha(reference.alpha)
            .search([Search::KdTree, Search::BruteForce][random.below(2)])
            .min_samples(reference.min_samples)
            .cluster_selection_method(reference.method)
            .allow_single_cluster(reference.allow_single_cluster);
        ([table.take(0..rows), table.take(rows..rows + 40)], reference, settings)
    })
}

/// Does something with a table's points in the precision of a case.
fn in_precision<R>(table: &Table, case: &Settings, work: impl Fn(spanwood::Points) -> R) -> R {
    if case.single { work(table.single().points()) } else { work(table.points()) }
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-12;
    assert!(found.iter().zip(expected).all(is_close), "{found:?}\n{expected:?}");
    assert_eq!(found.len(), expected.len());
}

/// Each row's outlier score, its cluster's persistence, and whether it is an exemplar.
fn by_row(clustering: &Clustering) -> Vec<(f64, Option<f64>, bool)> {
    let (persistence, exemplars) = (clustering.persistence(), clustering.exemplars().concat());
    let rows = clustering.labels().iter().zip(clustering.outlier_scores()).enumerate();
    rows.map(|(row, (&label, score))| {
        (score, persistence.get(label as usize).copied(), exemplars.contains(&row))
    })
    .collect()
}

impl Settings {
    /// Every row's squared distance to one point.
    fn distances(&self, point: &[f64], table: &Table) -> Vec<f64> {
        table.rows().map(|row| self.distance(&self.embed(point), &self.embed(row))).collect()
    }
}
