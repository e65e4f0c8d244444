//! A GPU's tree of projections gives what brute force does on the CPU.

use spanwood::{Dbscan, Hdbscan, Metric, NearestNeighbors, Points, Search};
use spanwood_core::Real;

use crate::data::{Random, Table, clumps};
use crate::engines::{Engine, assert_same, cpu, gpu, open_gpu, solve};

/// Whole numbers that fill 3 dimensions of many, far from 0, with noise of that size. Ties are
/// everywhere, and one row in 50 has more noise.
fn turned(seed: u64, rows: usize, columns: usize, noise: usize) -> Table {
    let (mut random, few) = (Random(1), clumps(seed, rows, 3, 6).on_grid(32.0));
    let shares = Vec::from_iter((0..3 * columns).map(|_| random.below(5) as f64 - 2.0));
    let mut values = Vec::new();
    for (row, point) in few.rows().enumerate() {
        let noise = if row % 50 == 0 { noise + 1 } else { noise };
        values.extend(shares.chunks(3).map(|shares| {
            let along: f64 = shares.iter().zip(point).map(|(share, value)| share * value).sum();
            1e5 + along + random.below(noise + 1) as f64
        }));
    }
    Table { values, columns }
}

/// Has `check` compare the two engines on fitted rows and new ones, in both precisions.
fn for_each_table(check: impl Fn([Engine; 2], Points, Points)) {
    let engines = [gpu(Search::KdTree), cpu(Search::BruteForce)];
    let rows = engines[0].size(30_000, 800);
    let [fitted, new] = [1, 2].map(|seed| turned(seed, rows, 17, 0));
    check(engines, fitted.points(), new.points());
    let [fitted, new] = [1, 2].map(|seed| turned(seed, rows, 70, 1).single());
    check(engines, fitted.points(), new.points());
}

/// Whether the GPU puts nearby rows together. Brute force does not, among so few.
fn takes_a_tree(table: &Table) -> bool {
    let length = |search| {
        let (tree, _) =
            solve::<f64>(&open_gpu(), table.points(), Metric::Euclidean, 1, search).unwrap();
        let row = |row: u32| &table.values[table.columns * row as usize..][..table.columns];
        let step = |pair: &[u32]| f64::rough_distance(row(pair[0]), row(pair[1])).sqrt().min(1e3);
        tree.rows.windows(2).map(step).sum::<f64>()
    };
    2.0 * length(Search::KdTree) < length(Search::BruteForce)
}

#[test]
fn these_tables_take_a_tree_unless_a_row_is_far_from_the_rest() {
    for (rows, columns, noise) in [(800, 17, 0), (800, 70, 1), (2500, 17, 0)] {
        let mut table = turned(1, rows, columns, noise);
        assert!(takes_a_tree(&table), "{columns} columns");
        table.values[5] = 1e9;
        assert!(!takes_a_tree(&table), "{columns} columns");
    }
}

#[test]
fn hdbscan_fits_and_predicts_the_same() {
    for_each_table(|engines, fitted, new| {
        for (min_samples, alpha) in [(5, 1.0), (70, 0.5)] {
            let settings =
                Hdbscan::new().min_cluster_size(20).min_samples(min_samples).alpha(alpha);
            let [found, expected] = engines.map(|engine| engine.fit(&settings, fitted));
            assert_same(&found, &expected, engines[0]);
            assert!(found.n_clusters() > 1);
            let [found, expected] =
                [(found, engines[0]), (expected, engines[1])].map(|(fit, engine)| {
                    let predictor = fit.predictor(fitted).unwrap().device(engine.device);
                    let found = predictor.predict(new).unwrap();
                    (found.neighbours(), found.probabilities().to_vec())
                });
            assert!(found == expected);
        }
    });
}

#[test]
fn dbscan_is_the_same_at_any_radius() {
    for_each_table(|engines, fitted, _| {
        for eps in [7.0, 12.0, 30.0, 1e4] {
            let [found, expected] = engines.map(|engine| {
                let settings = Dbscan::new(eps).min_samples(6);
                settings.device(engine.device).search(engine.search).fit(fitted).unwrap()
            });
            assert!(found.labels() == expected.labels(), "{eps}");
            assert!(found.core_rows() == expected.core_rows(), "{eps}");
        }
    });
}

#[test]
fn neighbours_are_the_same() {
    for_each_table(|engines, fitted, new| {
        let [found, expected] = engines.map(|engine| {
            let settings = NearestNeighbors::new().device(engine.device).search(engine.search);
            let index = settings.fit(fitted).unwrap();
            [
                index.k_nearest(None, 9),
                index.k_nearest(Some(new), 40),
                index.within_radius(Some(new), 12.0),
            ]
            .map(|lists| lists.unwrap().into_parts())
        });
        assert!(found == expected);
    });
}
