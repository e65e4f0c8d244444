//! Every engine gives the reference's answer.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, TestRunner};
use spanwood::{Hdbscan, Metric, Search, Selection};
use spanwood_core::{Distances, Real};
use spanwood_cpu::{Cpu, InstructionSet};

use crate::data::{Random, Table, clumps};
#[cfg(feature = "gpu")]
use crate::engines::gpu;
use crate::engines::{Engine, assert_same, backends, cpu, engines, engines_for, solve, weights};
use crate::reference::Settings;

#[derive(Debug, Clone)]
struct Case {
    seed: u64,
    rows: usize,
    columns: usize,
    /// Steps to the unit: few make ties and repeats everywhere, and 0 leaves values as they are.
    grid: f64,
    /// Whether the rows are drawn again with replacement.
    resample: bool,
    settings: Settings,
}

fn cases(columns: &'static [usize]) -> impl Strategy<Value = Case> {
    let shape = (prop_oneof![1..40usize, 40..400usize], select(columns));
    let data =
        (any::<u64>(), shape, select(&[0.0, 0.0, 1.0, 4.0, 16.0, 64.0]), prop::bool::weighted(0.2));
    let metric = select(&[
        Metric::Euclidean,
        Metric::Euclidean,
        Metric::Cosine,
        Metric::Manhattan,
        Metric::Chebyshev,
    ]);
    let min_samples = prop_oneof![3 => 1..12usize, 1 => 16..20usize, 1 => 20..200usize];
    let tree = (any::<bool>(), metric, min_samples, select(&[1.0, 1.0, 1.0, 0.5, 1.3]));
    let method = select(&[Selection::ExcessOfMass, Selection::ExcessOfMass, Selection::Leaf]);
    let max_size = prop_oneof![3 => Just(usize::MAX), 1 => 1..200usize];
    let selection = (2..20usize, method, max_size, prop::bool::weighted(0.3));
    (data, tree, selection).prop_map(
        |((seed, (rows, columns), grid, resample), tree, selection)| Case {
            seed,
            rows,
            columns,
            grid,
            resample,
            settings: Settings {
                single: tree.0,
                metric: tree.1,
                min_samples: tree.2.min(rows),
                alpha: tree.3,
                min_cluster_size: selection.0,
                method: selection.1,
                max_cluster_size: selection.2,
                allow_single_cluster: selection.3,
            },
        },
    )
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (at, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= tolerance * b, "{what} {at}: {a} for {b}");
    }
}

fn check(engine: Engine, case: &Case) {
    let settings = &case.settings;
    let mut table = clumps(case.seed, case.rows, case.columns, 1 + case.rows / 40);
    if case.grid > 0.0 {
        // Off the origin, which has no direction.
        table = table.on_grid(case.grid).map(|value| value + 0.5);
    }
    if case.resample {
        let mut random = Random(case.seed);
        table = table.take((0..case.rows).map(|_| random.below(case.rows.div_ceil(3))));
    }
    let hdbscan = Hdbscan::new()
        .metric(settings.metric)
        .min_samples(settings.min_samples)
        .min_cluster_size(settings.min_cluster_size)
        .alpha(settings.alpha)
        .cluster_selection_method(settings.method)
        .max_cluster_size(settings.max_cluster_size)
        .allow_single_cluster(settings.allow_single_cluster);
    let (found, expected) = match settings.single {
        true => (
            engine.fit(&hdbscan, table.single().points()),
            settings.answer(&table.single().map(f64::from)),
        ),
        false => (engine.fit(&hdbscan, table.points()), settings.answer(&table)),
    };

    // Without fused multiply-adds only sums of small squares are exact, and rounding moves ties.
    let exact = !engine.software || (case.grid > 0.0 && settings.metric != Metric::Cosine);
    let tolerance = match (exact, settings.single) {
        (true, _) => 0.0,
        (false, true) => 1e-5,
        (false, false) => 1e-13,
    };
    assert_close(found.core_distances(), &expected.cores, tolerance, "core distance");
    assert_close(&weights(&found), &expected.weights, tolerance, "weight");
    if exact {
        assert_eq!(found.labels(), expected.labels);
        assert_close(found.probabilities(), &expected.probabilities, 1e-14, "probability");
    }
    assert_eq!(found.dbscan(f64::INFINITY, 1).unwrap(), vec![0; case.rows], "the tree spans");
}

fn matches_reference(engine: Engine, columns: &'static [usize]) {
    let config =
        Config { max_shrink_iters: 200, ..crate::engines::cases(engine.size(600, 150) as u32) };
    let result = TestRunner::new(config).run(&cases(columns), |case| {
        check(engine, &case);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

const ANY_WIDTH: &[usize] = &[1, 2, 3, 7, 16, 17, 33, 64, 130];

#[test]
fn cpu_tree_matches_reference() {
    matches_reference(cpu(Search::KdTree), &[1, 2, 3, 4, 5, 7, 11, 16]);
}

#[test]
fn cpu_brute_force_matches_reference() {
    matches_reference(cpu(Search::BruteForce), ANY_WIDTH);
}

#[test]
#[cfg(feature = "gpu")]
fn gpu_tree_matches_reference() {
    matches_reference(gpu(Search::KdTree), &[1, 2, 3, 16]);
}

#[test]
#[cfg(feature = "gpu")]
fn gpu_brute_force_matches_reference() {
    matches_reference(gpu(Search::BruteForce), ANY_WIDTH);
}

#[test]
fn the_widest_rows_match_reference() {
    let mut case = cases(&[4096]).new_tree(&mut TestRunner::deterministic()).unwrap().current();
    (case.rows, case.grid) = (150, 16.0);
    (case.settings.min_samples, case.settings.metric) = (5, Metric::Euclidean);
    for single in [true, false] {
        case.settings.single = single;
        backends().into_iter().for_each(|engine| check(engine, &case));
    }
}

/// Sizes at which searches work in several batches, and the reference would be too slow.
#[test]
fn engines_agree_on_large_inputs() {
    for engine in engines() {
        for (columns, min_samples) in [(3, 10), (3, 40), (40, 10), (40, 40)] {
            let rows = engine.size(if columns == 3 { 40_000 } else { 20_000 }, 2500);
            let table = clumps(7, rows, columns, 30).on_grid(256.0).single();
            let settings = Hdbscan::new().min_cluster_size(25).min_samples(min_samples);
            let expected = cpu(Search::Auto).fit(&settings.clone().threads(1), table.points());
            assert!(expected.n_clusters() > 5);
            assert_same(&engine.fit(&settings.threads(5), table.points()), &expected, engine);
        }
    }
}

/// Tight clumps far apart: within one, the filter's rounding is larger than the distances.
#[test]
fn the_filter_discards_nothing_that_it_cannot_resolve() {
    for engine in engines_for(Search::BruteForce) {
        for shift in [1e2, 1e4, 1e6] {
            let mut table = clumps(3, engine.size(6000, 600), 3, 4).on_grid(64.0);
            for (row, values) in table.values.chunks_mut(3).enumerate() {
                values[row % 3] += shift * (row % 2) as f64;
            }
            let settings = Hdbscan::new().min_cluster_size(10);
            let expected = cpu(Search::KdTree).fit(&settings, table.points());
            assert_same(&engine.fit(&settings, table.points()), &expected, engine);
        }
    }
}

#[test]
fn every_instruction_set_gives_the_same_bits() {
    fn compare<T: Real>(table: &Table, min_samples: usize)
    where
        Cpu: Distances<T>,
    {
        let search = if table.columns <= 5 { Search::KdTree } else { Search::BruteForce };
        let solve = |instructions| {
            let (points, backend) = (table.points(), Cpu(instructions));
            let (tree, _) =
                solve(&backend, points, Metric::Euclidean, min_samples, search).unwrap();
            let mut keys: Vec<_> = tree.edges.iter().map(|edge| edge.key).collect();
            keys.sort_by(|a, b| a.partial_cmp(b).unwrap());
            (tree.cores, keys)
        };
        let expected = solve(InstructionSet::widest());
        for instructions in InstructionSet::all() {
            assert!(solve(instructions) == expected, "{}", instructions.name());
        }
    }
    for (columns, min_samples) in [(2, 5), (5, 30), (9, 5), (50, 5), (50, 30)] {
        let table = clumps(11, 700, columns, 8);
        compare::<f32>(&table, min_samples);
        compare::<f64>(&table, min_samples);
    }
}

/// What the host prepares for a GPU: weighted points, places on a sphere, and a graph's keys.
#[test]
fn engines_agree_on_weights_spheres_and_graphs() {
    let table = clumps(5, 600, 2, 6).on_grid(64.0);
    let repeats: Vec<f64> = (0..600).map(|row| f64::from(row % 4)).collect();
    let (source, target): (Vec<u32>, Vec<u32>) =
        (0..3000).map(|edge| (edge % 600, (edge % 600 + 1 + edge / 600) % 600)).unzip();
    let lengths: Vec<f64> = table.values.iter().copied().map(f64::abs).cycle().take(3000).collect();
    let graph = spanwood::Graph::new(&source, &target).unwrap().weights(&lengths).unwrap();
    let fits = |engine: Engine| {
        let settings = Hdbscan::new().device(engine.device).search(engine.search);
        [
            settings.fit_weighted(table.single().points(), &repeats),
            settings.clone().metric(Metric::Precomputed).fit_graph(graph),
            settings.metric(Metric::Haversine).fit(table.map(|value| value / 64.0).points()),
        ]
        .map(Result::unwrap)
    };
    let [weighted, of_graph, on_sphere] = fits(cpu(Search::KdTree));
    for engine in engines() {
        let found = fits(engine);
        assert!(found.iter().all(|fit| fit.device() == engine.device));
        assert_same(&found[0], &weighted, engine);
        assert_same(&found[1], &of_graph, engine);
        let tolerance = if engine.software { 1e-13 } else { 0.0 };
        assert_close(&weights(&found[2]), &weights(&on_sphere), tolerance, "angle");
    }
}
