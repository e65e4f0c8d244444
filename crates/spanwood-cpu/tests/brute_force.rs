//! The search in many columns against every pair, on every instruction set that this processor has.

mod common;

use std::ops::ControlFlow;
use std::sync::Arc;

use common::{blobs, distance, noise, table};
use spanwood_core::{
    Coordinate, CoreDistances, Distances, Embedding, Key, Metric, Observer, Points, Queries,
    Radius, Reader, Real, Search, Source, Span, Stage, UniquePoints,
};
use spanwood_cpu::{Cpu, InstructionSet};

/// Several leaves, so that every way for two of them to meet is taken.
const ROWS: usize = 1900;
const NEW: usize = 100;
const K: usize = 7;

/// The keys of a minimum spanning tree, ascending, by Prim's algorithm.
fn tree_keys<T: Real>(pairs: &[Vec<T>], cores: &[T], gain: T) -> Vec<Key<T>> {
    let mut outside = Vec::from_iter((1..cores.len()).map(|point| (Key::FAR, point)));
    let (mut keys, mut last) = (Vec::new(), 0);
    while !outside.is_empty() {
        for (key, point) in &mut outside {
            let new = Key::new(cores[last].larger(cores[*point]), pairs[last][*point], gain);
            *key = if new < *key { new } else { *key };
        }
        let best =
            (0..outside.len()).reduce(|a, b| if outside[b].0 < outside[a].0 { b } else { a });
        let (key, point) = outside.swap_remove(best.unwrap());
        keys.push(key);
        last = point;
    }
    sorted(keys)
}

fn sorted<V: PartialOrd>(mut values: Vec<V>) -> Vec<V> {
    values.sort_by(|a, b| a.partial_cmp(b).unwrap());
    values
}

/// Under the other norms the values must be whole, so that sums in any order are exact.
fn measure<T: Real>(metric: Metric, a: &[T], b: &[T]) -> T {
    let steps = a.iter().zip(b).map(|(&a, &b)| (a - b).larger(b - a));
    match metric {
        Metric::Manhattan => steps.fold(T::ZERO, |sum, step| sum + step),
        Metric::Chebyshev => steps.fold(T::ZERO, T::larger),
        _ => distance(a, b),
    }
}

fn check<T: Real + Coordinate>(metric: Metric, columns: usize, value: &dyn Fn(usize, usize) -> f64)
where
    Cpu: Distances<T>,
{
    let silent: Observer = &|_| ControlFlow::Continue(());
    let span = Span::begin(silent, Stage::Predicting).unwrap();
    let values = table::<T>([ROWS + NEW, columns], value);
    let reader = Reader { points: Points::new(&values, columns).unwrap(), metric };
    let weight = |row: usize| if row < ROWS { 1 + 30 * u32::from(row % 97 == 3) } else { 0 };
    let weights = Vec::from_iter((0..ROWS + NEW).map(weight));
    let source = Source { weights: Some(&weights), ..Source::new(reader) };
    let (points, row_map) = UniquePoints::<T>::new(&source).unwrap();
    let new = Vec::from_iter(ROWS as u32..(ROWS + NEW) as u32);
    let new = reader.coordinates::<T>(&new, row_map.unit);

    let from = |query: &[T]| {
        Vec::from_iter((0..points.len()).map(|at| measure(metric, query, points.point(at))))
    };
    let pairs = Vec::from_iter(points.coordinates.chunks(points.stride).map(from));
    let ranked = |distances: &Vec<T>| {
        let each = distances.iter().zip(&points.rows).zip(&points.weights);
        let mut all = Vec::from_iter(each.map(|((&d, &row), &weight)| (d, row, weight)));
        all.select_nth_unstable_by(200, |a, b| a.partial_cmp(b).unwrap());
        sorted(all[..200].to_vec())
    };
    let own = Vec::from_iter(pairs.iter().map(ranked));
    let apart = Vec::from_iter(new.chunks(points.stride).map(|query| ranked(&from(query))));
    // The last takes several batches.
    let trees = [(1, 1.0), (5, 0.7), (40, 1.0), (150, 1.3)].map(|(min_samples, gain)| {
        let core = |near: &Vec<(T, u32, u32)>| {
            let each = near.iter().flat_map(|&(d, _, weight)| vec![d; weight as usize]);
            each.take(min_samples).last().unwrap()
        };
        let (cores, gain) = (Vec::from_iter(own.iter().map(core)), T::from_f64(gain));
        (min_samples, gain, tree_keys(&pairs, &cores, gain))
    });

    let shared = Arc::new(points.clone());
    for (number, set) in InstructionSet::all().into_iter().enumerate() {
        let case = format!("{set:?}, {metric}, {columns} columns");
        // An index moves the points only if they are its own.
        let given = if number % 2 == 0 { Arc::new(points.clone()) } else { shared.clone() };
        let index = Cpu(set).index(given, metric.norm(), Search::BruteForce).unwrap();
        // Each tree but the first reads the bounds that the first one noted.
        for (min_samples, gain, keys) in trees.iter().cycle().skip(number).take(trees.len()) {
            let tree = index.spanning_tree(CoreDistances::MinSamples(*min_samples), *gain, silent);
            let found = sorted(tree.unwrap().edges.iter().map(|edge| edge.key).collect());
            assert!(found == *keys, "{case}, min_samples {min_samples}");
        }
        let lists = index.nearest(Queries::Own, K, Radius::ANY, span).unwrap();
        for (near, &row) in own.iter().zip(&points.rows) {
            let others = near.iter().filter(|near| near.1 != row).take(K).map(|n| (n.0, n.1));
            assert!(lists.of(row).iter().map(|n| (n.distance, n.row)).eq(others), "{case}");
        }
        for count in [1, NEW] {
            let queries = Queries::Points(&new[..count * points.stride]);
            let lists = index.nearest(queries, K, Radius::ANY, span).unwrap();
            for (near, query) in apart.iter().zip(0..count as u32) {
                let found = lists.of(query).iter().map(|n| (n.distance, n.row));
                assert!(found.eq(near[..K].iter().map(|n| (n.0, n.1))), "{case}");
            }
        }
    }
}

fn check_both(columns: usize, value: impl Fn(usize, usize) -> f64) {
    check::<f32>(Metric::Euclidean, columns, &value);
    check::<f64>(Metric::Euclidean, columns, &value);
}

#[test]
fn overlapping_clusters() {
    check_both(70, blobs);
}

#[test]
fn three_dimensions_in_many_columns() {
    let along = |row, column, axis| noise(row, axis) * (noise(axis, column + 500) - 0.5);
    check_both(17, |row, column| (0..3).map(|axis| along(row, column, axis)).sum());
}

#[test]
fn ties_under_every_norm() {
    let value = |row, column| (3.0 * noise(row, column % 9)).floor() + (row % 3 * 5) as f64;
    for metric in [Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev] {
        check::<f32>(metric, 22, &value);
        check::<f64>(metric, 9, &value);
    }
}

/// Every byte is as large as it can be, and so is every sum of their products.
#[test]
fn the_corners_of_a_cube() {
    let flips = |row: usize, column| (noise(row, column) < 0.1) != row.is_multiple_of(3);
    check::<f32>(Metric::Euclidean, 64, &|row, column| f64::from(flips(row, column)));
}

#[test]
fn groups_too_far_apart_for_the_filter_to_tell_their_pairs_apart() {
    let offset = |row: usize, column| if column == 0 { [0.0, 1e4, -3e6][row % 3] } else { 0.0 };
    check_both(33, |row, column| noise(row, column) + offset(row, column));
    let whole = |row, column| (9.0 * noise(row, column)).floor() + offset(row, column);
    check::<f32>(Metric::Manhattan, 20, &whole);
}

#[test]
fn rows_of_very_unlike_sizes() {
    let some = |size: f64| {
        move |row, column| (blobs(row, column) - 2.0) * if row % 5 == 1 { size } else { 1.0 }
    };
    for size in [1e17, 1e-20, 1e-33] {
        check::<f32>(Metric::Euclidean, 20, &some(size));
    }
    for size in [1e120, 1e-30, 1e-305] {
        check::<f64>(Metric::Euclidean, 20, &some(size));
    }
}
