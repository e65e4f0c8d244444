//! DBSCAN on every backend and search, against its definition.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use spanwood::{Dbscan, DbscanClustering, INFINITE, MISSING, Metric, NOISE, Points, Search};

use crate::data::{Random, Table};
#[cfg(feature = "gpu")]
use crate::engines::gpu;
use crate::engines::{Engine, cases, cpu};

/// Clumps of several widths among scattered rows. The values are whole numbers up to about `side`,
/// so that distances are exact, and on a short side ties and repeats abound.
fn clumps(seed: u64, rows: usize, columns: usize, side: f64) -> Table {
    let mut random = Random(seed);
    let centres = Vec::from_iter((0..12 * columns).map(|_| side * random.unit()));
    let mut values = Vec::new();
    for _ in 0..rows {
        let clump = random.below(12);
        let spread = side * [0.01, 0.03, 0.1, 0.5][clump % 4];
        let value = |centre: &f64| (centre + spread * random.bell()).round() + 0.0;
        values.extend(centres[clump * columns..][..columns].iter().map(value));
    }
    Table { values, columns }
}

/// Squared under the Euclidean metric.
fn distance(a: &[f64], b: &[f64], metric: Metric) -> f64 {
    let steps = a.iter().zip(b).map(|(a, b)| (a - b).abs());
    match metric {
        Metric::Euclidean => steps.map(|step| step * step).sum(),
        Metric::Manhattan => steps.sum(),
        _ => steps.fold(0.0, f64::max),
    }
}

/// The labels and the core rows, from each row's whole neighbourhood.
fn reference(
    table: &Table,
    weights: &[f64],
    (eps, min_samples, metric): (f64, usize, Metric),
) -> (Vec<i32>, Vec<usize>) {
    let rows = Vec::from_iter(table.rows());
    let radius = if metric == Metric::Euclidean { eps * eps } else { eps };
    let apart = |a: usize, b: usize| distance(rows[a], rows[b], metric);
    let mut labels = Vec::from_iter(rows.iter().map(|row| match row.iter().sum::<f64>() {
        sum if sum.is_nan() => MISSING,
        sum if sum.is_infinite() => INFINITE,
        _ => NOISE,
    }));
    let finite = Vec::from_iter((0..rows.len()).filter(|&row| labels[row] == NOISE));
    let within = |row: usize, among: &[usize]| {
        Vec::from_iter(among.iter().copied().filter(|&other| apart(row, other) <= radius))
    };
    let weight = |row| within(row, &finite).into_iter().map(|near| weights[near]).sum::<f64>();
    let cores =
        Vec::from_iter(finite.iter().copied().filter(|&row| weight(row) >= min_samples as f64));
    let mut clusters = 0;
    for &first in &cores {
        if labels[first] == NOISE {
            let mut reached = vec![first];
            while let Some(row) = reached.pop() {
                let mut new = within(row, &cores);
                new.retain(|&near| labels[near] == NOISE);
                new.iter().for_each(|&near| labels[near] = clusters);
                reached.extend(new);
            }
            clusters += 1;
        }
    }
    for &row in &finite {
        let key = |&core: &usize| (apart(row, core), rows[core]);
        let order = |a: &usize, b: &usize| key(a).partial_cmp(&key(b)).unwrap();
        if let Some(nearest) = within(row, &cores).into_iter().min_by(order) {
            labels[row] = labels[nearest];
        }
    }
    (labels, cores)
}

fn fit(
    engine: Engine,
    settings: &Dbscan,
    points: Points,
    weights: Option<&[f64]>,
) -> DbscanClustering {
    let settings = settings.clone().device(engine.device).search(engine.search);
    let found =
        weights.map_or_else(|| settings.fit(points), |all| settings.fit_weighted(points, all));
    found.unwrap_or_else(|error| panic!("{engine:?}: {error}"))
}

/// Each shape is some columns, a metric, and whether the rows are f32. A GPU compiles for each.
fn matches_reference(engine: Engine, count: u32, shapes: &'static [(usize, Metric, bool)]) {
    let strategy = (
        (any::<u64>(), prop_oneof![1..40usize, 40..1500usize], select(shapes)),
        (select(&[8.0, 60.0, 400.0]), select(&[0.01, 0.03, 0.1, 0.4, 9.0])),
        prop_oneof![1..12usize, 12..200usize],
        // Whole weights are counts, and others are summed on the host.
        (select(&[None, None, Some(1.0), Some(0.25)]), any::<bool>()),
    );
    let result = TestRunner::new(cases(count)).run(&strategy, |case| {
        let ((seed, rows, (columns, metric, single)), (side, share), min_samples, options) = case;
        let ((step, has_flaws), mut table) = (options, clumps(seed, rows, columns, side));
        if has_flaws {
            table.values[0] = f64::INFINITY;
            table.values[rows / 2 * columns] = f64::NAN;
        }
        let weight = |row: usize| step.map_or(1.0, |step| step * (1 + row % 3) as f64);
        let (weights, eps) = (Vec::from_iter((0..rows).map(weight)), (share * side).ceil());
        let (settings, narrow) =
            (Dbscan::new(eps).min_samples(min_samples).metric(metric), table.map(|v| v as f32));
        let points = if single { narrow.points() } else { table.points() };
        let found = fit(engine, &settings, points, step.map(|_| &weights[..]));
        let (labels, cores) = reference(&table, &weights, (eps, min_samples, metric));
        prop_assert_eq!((found.labels(), found.core_rows()), (&labels[..], &cores[..]));
        prop_assert_eq!(found.n_clusters() as i32, labels.into_iter().fold(NOISE, i32::max) + 1);
        prop_assert!(cores.is_empty() || found.device() == engine.device);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

const SHAPES: &[(usize, Metric, bool)] = &[
    (3, Metric::Euclidean, true),
    (2, Metric::Euclidean, false),
    (1, Metric::Manhattan, true),
    (16, Metric::Chebyshev, true),
];

#[test]
fn the_cpu_matches_reference() {
    matches_reference(cpu(Search::KdTree), 150, SHAPES);
    matches_reference(cpu(Search::BruteForce), 50, SHAPES);
}

#[test]
#[cfg(feature = "gpu")]
fn gpu_tree_matches_reference() {
    matches_reference(gpu(Search::KdTree), 200, SHAPES);
}

#[test]
#[cfg(feature = "gpu")]
fn gpu_brute_force_matches_reference() {
    matches_reference(gpu(Search::BruteForce), 10, &SHAPES[..1]);
}

/// A software driver fails a walk that meets every row, so this also shows that none does.
#[test]
#[cfg(feature = "gpu")]
fn many_rows_get_the_cpus_labels_at_any_radius() {
    let engine = gpu(Search::KdTree);
    let table = clumps(1, engine.size(3_000_000, 100_000), 3, 2000.0).map(|value| value as f32);
    for (eps, min_samples, boxsize) in [
        (3.0, 1, 0.0),
        (4.0, 10, 0.0),
        (30.0, 100, 0.0),
        (30.0, 10, 1500.0),
        (1500.0, 10, 0.0),
        (f64::INFINITY, 10, 0.0),
    ] {
        let boxsize = if boxsize > 0.0 { &[boxsize][..] } else { &[] };
        let settings = Dbscan::new(eps).min_samples(min_samples).boxsize(boxsize);
        let [found, expected] = [engine, cpu(Search::KdTree)]
            .map(|engine| fit(engine, &settings, table.points(), None));
        assert_eq!((found.device(), found.n_clusters()), (engine.device, expected.n_clusters()));
        assert!(found.labels() == expected.labels(), "{settings:?}");
        assert!(found.core_rows() == expected.core_rows(), "{settings:?}");
    }
}
