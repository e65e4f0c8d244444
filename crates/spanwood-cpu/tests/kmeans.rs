//! k-means against brute force, on every instruction set that this processor has.

mod common;

use std::ops::ControlFlow;

use common::{blobs, distance, noise, table};
use spanwood_core::{
    Coordinate, Distances, Init, Metric, Outcome, Plan, Points, Real, ScaledRows, Task, Weights,
};
use spanwood_cpu::{Cpu, InstructionSet};

/// Rows, columns and clusters: one group of centres and many, with the gaps between them measured
/// and not, and rows that are one chain, several, or end within one. The last two are filtered in 8 bits.
const SHAPES: [[usize; 3]; 9] = [
    [1, 1, 1],
    [300, 1, 7],
    [4801, 3, 75],
    [700, 16, 260],
    [3203, 17, 49],
    [333, 43, 61],
    [200, 64, 13],
    [400, 150, 300],
    [4300, 131, 66],
];

/// Fits on every instruction set, and checks that all give the same, nearest centres.
fn fit<T: Real>(points: Points, clusters: usize, init: Init, max_iter: usize) -> Outcome<T>
where
    Cpu: Distances<T>,
{
    let case = format!("{points:?}, k = {clusters}, {max_iter} moves");
    let plan = &Plan {
        clusters,
        init,
        starts: None,
        max_iter,
        tol: 0.0,
        seed: 7,
        distances: true,
        scaled: false,
    };
    let weights = Weights::new(None, points.rows()).unwrap();
    let task = Task { points, weights, metric: Metric::Euclidean, plan };
    let table = ScaledRows::<T>::new(&task).unwrap();
    let fit = |set| Cpu(set).kmeans(&task, &|_| ControlFlow::Continue(())).unwrap().outcome;
    let mut outcomes = InstructionSet::all().into_iter().map(|set| (set.name(), fit(set)));
    let (name, first) = outcomes.next().unwrap();
    for row in 0..table.rows() {
        let distances = first.centres.chunks(table.stride).map(|c| distance(table.row(row), c));
        let nearest = distances.zip(0..).min_by(|a, b| a.partial_cmp(b).unwrap()).unwrap();
        assert_eq!((first.distances[row], first.labels[row]), nearest, "{name}: {case}, row {row}");
    }
    let bits = |outcome: &Outcome<T>| {
        let values = [&outcome.centres[..], &outcome.distances].concat();
        (bytemuck::cast_slice::<T, u8>(&values).to_vec(), outcome.labels.clone(), outcome.inertia)
    };
    outcomes.for_each(|(name, other)| assert!(bits(&other) == bits(&first), "{name}: {case}"));
    first
}

/// The first rows make a start with repeated centres, far moves and empty clusters.
fn check<T: Real + Coordinate>(value: &dyn Fn(usize, usize) -> f64)
where
    Cpu: Distances<T>,
{
    for [rows, columns, clusters] in SHAPES {
        let values = table::<T>([rows, columns], value);
        let given =
            Init::Centres(values[..clusters * columns].iter().map(|v| v.to_f64()).collect());
        for (init, moves) in [(given.clone(), 0), (given, 3), (Init::KMeansPlusPlus, 12)] {
            fit::<T>(Points::new(&values, columns).unwrap(), clusters, init, moves);
        }
    }
}

fn check_both(value: impl Fn(usize, usize) -> f64) {
    check::<f32>(&value);
    check::<f64>(&value);
}

#[test]
fn overlapping_clusters() {
    check_both(blobs);
}

#[test]
fn ties_go_to_the_first_centre() {
    check_both(|row, column| (3.0 * noise(row, column % 5)).floor());
}

#[test]
fn outliers_beyond_the_filters_range() {
    let far = |size: f64| {
        move |row, column| (blobs(row, column) - 2.0) * if row % 37 == 5 { size } else { 1.0 }
    };
    check::<f32>(&far(1e17));
    check::<f64>(&far(1e120));
}

#[test]
fn clusters_too_far_off_for_the_filter_to_resolve() {
    check_both(|row, column| blobs(row, column) + [0.0, 300.0, -1e5][row % 3]);
}

#[test]
fn tiny_scales() {
    check::<f32>(&|row, column| blobs(row, column) * 1e-41);
    check::<f64>(&|row, column| blobs(row, column) * 1e-315);
}

#[test]
fn rows_whose_squared_differences_underflow() {
    let some =
        |size: f64| move |row, column| blobs(row, column) * if row % 5 == 1 { size } else { 1.0 };
    check::<f32>(&some(1e-33));
    check::<f64>(&some(1e-305));
}

#[test]
fn seeding_takes_no_row_twice_while_others_are_left() {
    for columns in [2, 21] {
        for [distinct, clusters] in [[90, 90], [300, 300], [280, 400]] {
            let values = table::<f32>([1000, columns], |row, column| blobs(row % distinct, column));
            let points = Points::new(&values, columns).unwrap();
            assert_eq!(fit::<f32>(points, clusters, Init::KMeansPlusPlus, 0).inertia, 0.0);
        }
    }
}

#[test]
fn seeding_in_rounds_gives_each_of_many_far_clusters_a_centre() {
    let value = |row: usize, column| 100.0 * noise(row % 400, column + 500) + noise(row, column);
    let values = table::<f32>([4000, 20], value);
    let labels = fit::<f32>(Points::new(&values, 20).unwrap(), 400, Init::KMeansPlusPlus, 0).labels;
    let mut firsts = labels[..400].to_vec();
    assert!(labels.chunks(400).all(|later| later == firsts));
    firsts.sort_unstable();
    assert!(firsts.into_iter().eq(0..400));
}
