//! k-means against brute force, on every instruction set that this processor has.

use std::ops::ControlFlow;

use spanwood_core::{
    CHAIN, Coordinate, Distances, Init, Metric, Outcome, Plan, Points, Real, ScaledRows, Task,
    Weights,
};
use spanwood_cpu::{Cpu, InstructionSet};

/// Rows, columns and clusters: one group of centres and many, with the gaps between them measured
/// and not, and rows that are one chain, several, or end within one.
const SHAPES: [[usize; 3]; 7] = [
    [1, 1, 1],
    [300, 1, 7],
    [4801, 3, 75],
    [700, 16, 260],
    [3203, 17, 49],
    [333, 43, 61],
    [200, 64, 13],
];

/// A number from 0 to 1 that looks random.
fn noise(row: usize, column: usize) -> f64 {
    let mix = |z: u64| (z ^ z >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mix(mix(mix((row * 1009 + column + 1) as u64))) >> 11) as f64 / (1u64 << 53) as f64
}

/// Overlapping clusters, fewer than there are centres.
fn blobs(row: usize, column: usize) -> f64 {
    4.0 * noise(row % 11, column + 500) + noise(row, column)
}

/// The one distance, as [`CHAIN`] describes it.
fn distance<T: Real>(a: &[T], b: &[T]) -> T {
    let (mut sums, chains) = ([T::ZERO; CHAIN], if a.len() > CHAIN { CHAIN } else { 1 });
    for (column, (&a, &b)) in a.iter().zip(b).enumerate() {
        let (step, sum) = ((a - b).to_f64(), sums[column % chains].to_f64());
        sums[column % chains] = T::from_f64(match size_of::<T>() {
            4 => (step as f32).mul_add(step as f32, sum as f32).into(),
            _ => step.mul_add(step, sum),
        });
    }
    for half in [8, 4, 2, 1] {
        (0..half).for_each(|chain| sums[chain] = sums[chain] + sums[chain + half]);
    }
    sums[0]
}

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

fn table<T: Real>([rows, columns]: [usize; 2], value: impl Fn(usize, usize) -> f64) -> Vec<T> {
    (0..rows * columns).map(|at| T::from_f64(value(at / columns, at % columns))).collect()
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
        let values = table::<f32>([1000, columns], |row, column| blobs(row % 90, column));
        let points = Points::new(&values, columns).unwrap();
        assert_eq!(fit::<f32>(points, 90, Init::KMeansPlusPlus, 0).inertia, 0.0);
    }
}
