//! Inputs on which other libraries have gone wrong.

use spanwood::{
    Clustering, Error, Hdbscan, INFINITE, KMeans, MISSING, Metric, NOISE, Points, Search, Warning,
};
use spanwood_core::LEAF;

use crate::data::{Random, Table, clumps, renumbered};
use crate::engines::{
    assert_same, backends, cpu, engines, engines_for, open_backends, solve, weights,
};

fn settings() -> Hdbscan {
    Hdbscan::new().min_cluster_size(15).min_samples(5)
}

/// Whole numbers, so that every driver agrees exactly.
fn ordinary(columns: usize) -> Table {
    clumps(1, 1000, columns, 6).on_grid(512.0)
}

#[test]
fn repeated_rows_give_finite_probabilities_and_a_warning() {
    let table = ordinary(2).take((0..1000).chain([3; 30]));
    for engine in engines() {
        let found = engine.fit(&settings(), table.points());
        assert!(found.probabilities().iter().all(|p| (0.0..=1.0).contains(p)));
        assert_eq!((found.probabilities()[3], found.core_distances()[3]), (1.0, 0.0));
        assert_eq!(found.labels()[1000..], [found.labels()[3]; 30]);
        let [warning] = found.warnings() else { panic!("{:?}", found.warnings()) };
        assert_eq!(
            warning.to_string(),
            "31 identical rows form a cluster of their own; \
             if that is not wanted, raise min_samples above 31"
        );
        assert_eq!(engine.fit(&settings().min_samples(32), table.points()).warnings(), []);
    }
}

#[test]
fn a_million_rows_on_few_points() {
    let mut random = Random(2);
    let values: Vec<f32> = (0..2_000_000).map(|_| random.below(20) as f32).collect();
    let expected = renumbered(values.chunks(2).map(|row| (20.0 * row[0] + row[1]) as i32));
    let identical = vec![7.0f32; 2_000_000];
    for engine in engines() {
        assert!(engine.fit(&settings(), Points::new(&values, 2).unwrap()).labels() == expected);
        let points = Points::new(&identical, 2).unwrap();
        let one = engine.fit(&settings().allow_single_cluster(true), points);
        assert!(one.labels().iter().all(|&label| label == 0));
        assert_eq!(one.medoids(points).unwrap(), [0]);
        assert!(one.probabilities().iter().all(|&p| p == 1.0));
    }
}

#[test]
fn a_regular_grid_has_no_clusters() {
    let values: Vec<f64> = (0..900).flat_map(|at| [at / 30, at % 30].map(f64::from)).collect();
    for engine in engines() {
        let found = engine.fit(&settings(), Points::new(&values, 2).unwrap());
        assert_eq!(found.labels(), [NOISE; 900], "{engine:?}");
    }
}

#[test]
fn row_order_changes_nothing() {
    let order = Random(3).permutation(1000);
    for table in [clumps(4, 1000, 12, 6).on_grid(1.0), clumps(4, 1000, 2, 6).on_grid(50.0)] {
        for engine in engines() {
            let straight = engine.fit(&settings(), table.points());
            let shuffled = engine.fit(&settings(), table.take(order.clone()).points());
            assert!(straight.n_clusters() > 1);
            assert_eq!(
                shuffled.labels(),
                renumbered(order.iter().map(|&row| straight.labels()[row]))
            );
            let probabilities: Vec<f64> =
                order.iter().map(|&row| straight.probabilities()[row]).collect();
            assert_eq!(shuffled.probabilities(), probabilities);
        }
    }
}

#[test]
fn tied_stabilities_do_not_depend_on_direction() {
    let line = [10, 16, 20, 25, 37, 41, 46, 58, 61, 62, 64, 67, 70, 72, 78, 93, 103, 106, 108];
    let table = Table { values: line.map(f64::from).to_vec(), columns: 1 };
    let settings = Hdbscan::new().min_cluster_size(2).min_samples(1);
    for engine in engines() {
        let forward = engine.fit(&settings, table.points());
        let backward = engine.fit(&settings, table.take((0..19).rev()).points());
        assert!(forward.n_clusters() > 1);
        assert_eq!(forward.labels(), renumbered(backward.labels().iter().rev().copied()));
    }
}

#[test]
fn rows_that_are_not_finite_are_set_aside() {
    let clean = ordinary(2);
    let mut table = clean.clone();
    let (nan, infinity) = (f64::NAN, f64::INFINITY);
    table.values.splice(0..0, [nan, 1.0, 2.0, -infinity, infinity, -nan]);
    for engine in engines() {
        let expected = engine.fit(&settings(), clean.points());
        let found = engine.fit(&settings(), table.points());
        assert_eq!(found.labels()[..3], [MISSING, INFINITE, MISSING]);
        assert_eq!(found.labels()[3..], *expected.labels());
        assert!(found.probabilities()[0].is_nan() && found.core_distances()[0].is_nan());
        assert_eq!((found.probabilities()[1], found.core_distances()[1]), (0.0, infinity));
        assert!(found.spanning_tree().all(|edge| edge.a >= 3));
        assert_eq!(found.centroids(table.points()), expected.centroids(clean.points()));
        assert_eq!(found.dbscan(9.0, 5).unwrap()[..3], [MISSING, INFINITE, MISSING]);
    }
}

#[test]
fn fine_detail_far_from_the_origin_is_kept() {
    for columns in [3, 20] {
        // Steps of 1/128, so that the shift itself is exact.
        let near = ordinary(columns).map(|value| value / 128.0);
        let far = near.map(|value| value + 4e6);
        for engine in engines() {
            let expected = engine.fit(&settings(), near.points());
            assert_same(&engine.fit(&settings(), far.points()), &expected, engine);
        }
    }
}

#[test]
fn the_scale_of_the_data_only_scales_the_weights() {
    let check = |found: Clustering, expected: &Clustering, scale: f64| {
        assert_eq!(found.labels(), expected.labels());
        assert_eq!(found.probabilities(), expected.probabilities());
        assert_eq!(
            weights(&found),
            weights(expected).iter().map(|w| w * scale).collect::<Vec<_>>()
        );
    };
    let table = ordinary(3);
    for engine in engines() {
        let expected = engine.fit(&settings(), table.points());
        for scale in [2f64.powi(70), 2f64.powi(-70), 2f64.powi(-140)] {
            let scaled = table.map(|value| value * scale).single();
            check(engine.fit(&settings(), scaled.points()), &expected, scale);
        }
        for scale in [2f64.powi(1000), 2f64.powi(-1000)] {
            let scaled = table.map(|value| value * scale);
            check(engine.fit(&settings(), scaled.points()), &expected, scale);
        }
    }
}

#[test]
fn a_far_outlier_is_noise_and_changes_nothing_else() {
    for columns in [3, 20] {
        let clean = ordinary(columns).single();
        // Beside the largest f32, the other rows' squared differences underflow.
        for outlier in [1e15, -1e15, f32::MIN] {
            let mut table = clean.take((0..1000).chain([0]));
            table.values[1000 * columns] = outlier;
            for engine in engines() {
                let expected = engine.fit(&settings(), clean.points());
                let found = engine.fit(&settings(), table.points());
                assert_eq!(found.labels(), [expected.labels(), &[NOISE]].concat(), "{engine:?}");
                assert_eq!(weights(&found)[..999], weights(&expected));
                assert_eq!(found.warnings(), []);
            }
        }
    }
}

#[test]
fn a_range_too_wide_even_for_f64_is_reported() {
    let fit = |values: &[f64]| Hdbscan::new().min_samples(1).fit(Points::new(values, 1).unwrap());
    assert_eq!(fit(&[0.0, 1e-320, 1.0, 2.0, 3.0, 4.0]).unwrap().warnings(), [Warning::Underflow]);
    let error = fit(&[0.0, 1.0, f64::MIN, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap_err();
    assert!(matches!(error, Error::HugeValue { row: 2, .. }), "{error}");
}

#[test]
fn f32_rows_too_close_to_square_are_measured_in_f64() {
    let points = Points::new(&[0.0, 1e-40f32, 1.0, 2.0, 3.0, 4.0], 1).unwrap();
    let found = Hdbscan::new().min_samples(1).fit(points).unwrap();
    assert_eq!((weights(&found)[0], found.warnings()), (f64::from(1e-40f32), &[][..]));
}

/// Two real columns and a category as twelve flags.
#[test]
fn the_spatial_tree_keeps_categories_apart() {
    let mut random = Random(4);
    let mut table = Table { values: Vec::new(), columns: 14 };
    for _ in 0..3000 {
        let category = random.below(12);
        table.values.extend([random.below(256), random.below(256)].map(|value| value as f64));
        table.values.extend((0..12).map(|flag| if flag == category { 256.0 } else { 0.0 }));
    }
    for (backend, _) in open_backends() {
        let (tree, _) =
            solve::<f64>(&*backend, table.points(), Metric::Euclidean, 1, Search::KdTree).unwrap();
        let flags = |row: u32| &table.values[14 * row as usize..][2..14];
        let mixed = |leaf: &&[u32]| leaf.iter().any(|&row| flags(row) != flags(leaf[0]));
        assert!(tree.rows.chunks(LEAF).filter(mixed).count() < 24);
    }
    let expected = cpu(Search::BruteForce).fit(&settings(), table.points());
    for engine in engines_for(Search::KdTree) {
        assert_same(&engine.fit(&settings(), table.points()), &expected, engine);
    }
}

#[test]
fn a_large_min_samples_is_counted_exactly() {
    for engine in engines() {
        let (rows, min_samples) = match engine.search {
            Search::KdTree => (engine.size(200_000, 1500), engine.size(5000, 200)),
            _ => (engine.size(10_000, 1500), engine.size(5000, 200)),
        };
        // On the whole numbers, a core distance has a closed form.
        let values: Vec<f64> = (0..rows).map(|at| at as f64).collect();
        let core = |at: usize| {
            (min_samples / 2).max((min_samples - 1).saturating_sub(at.min(rows - 1 - at)))
        };
        let found =
            engine.fit(&settings().min_samples(min_samples), Points::new(&values, 1).unwrap());
        assert!(
            found.core_distances().iter().copied().eq((0..rows).map(|at| core(at) as f64)),
            "{engine:?}"
        );
    }
}

#[test]
fn cosine_ignores_length() {
    let table = ordinary(24);
    let mut stretched = table.clone();
    for (row, values) in stretched.values.chunks_mut(24).enumerate() {
        values
            .iter_mut()
            .for_each(|value| *value *= [3.0, 2f64.powi(900), 2f64.powi(-900)][row % 3]);
    }
    let settings = settings().metric(Metric::Cosine);
    for engine in backends() {
        let expected = engine.fit(&settings, table.points());
        assert_eq!(expected.n_clusters(), 6);
        assert_same(&engine.fit(&settings, stretched.points()), &expected, engine);
    }
}

#[test]
fn memory_order_and_the_sign_of_zero_change_nothing() {
    let table = clumps(5, 1000, 3, 6).on_grid(8.0);
    let signed = |row: usize, value: f64| if value == 0.0 && row % 2 == 1 { -0.0 } else { value };
    let column = |column: usize| {
        table.rows().enumerate().map(move |(row, values)| signed(row, values[column]))
    };
    let by_column: Vec<f64> = (0..3).flat_map(column).collect();
    let engine = cpu(Search::Auto);
    let found = engine.fit(&settings(), Points::strided(&by_column, [1000, 3], [1, 1000]).unwrap());
    let expected = engine.fit(&settings(), table.points());
    assert_same(&found, &expected, engine);
    assert_eq!(found.warnings(), expected.warnings());
}

#[test]
fn fits_from_several_threads_do_not_disturb_each_other() {
    let table = ordinary(3);
    let expected = cpu(Search::Auto).fit(&settings(), table.points());
    std::thread::scope(|scope| {
        for engine in [engines(), engines()].concat() {
            let (table, expected) = (&table, &expected);
            scope.spawn(move || {
                assert_same(&engine.fit(&settings(), table.points()), expected, engine)
            });
        }
    });
}

/// Such clumps use up their lists long before they meet, and then a GPU skips tiles by their gaps.
#[test]
#[cfg(feature = "gpu")]
fn clumps_within_clumps_in_many_columns() {
    let (engine, mut random) = (crate::engines::gpu(Search::BruteForce), Random(5));
    for (columns, alpha, outlier) in [(20, 1.0, 0.0), (70, 2.0, 1e9)] {
        let (rows, count) = (engine.size(60_000, 2000), engine.size(200, 16));
        let centres = clumps(columns as u64, count, columns, 4).on_grid(256.0);
        let mut table = centres.take(Vec::from_iter((0..rows).map(|_| random.below(count))));
        table.values.iter_mut().for_each(|value| *value += random.below(4) as f64);
        table.values[0] += outlier;
        let settings = settings().alpha(alpha);
        for points in [table.points(), table.single().points()] {
            let expected = cpu(Search::BruteForce).fit(&settings, points);
            assert_same(&engine.fit(&settings, points), &expected, engine);
        }
    }
}

#[test]
fn k_means_with_one_cluster_one_for_each_row_and_more_than_there_are_distinct_rows() {
    for engine in backends() {
        let fit = |clusters, table: &Table| {
            KMeans::new(clusters).device(engine.device).fit(table.points()).unwrap()
        };
        for columns in [1, 3, 4096] {
            let table = clumps(3, 12, columns, 3);
            let mean = table.rows().map(|row| row[columns - 1]).sum::<f64>() / 12.0;
            let one = fit(1, &table);
            assert!(
                (one.centres()[columns - 1] - mean).abs() < 1e-14 && one.device() == engine.device
            );
            assert_eq!(fit(12, &table).inertia(), 0.0);
            let repeats = fit(5, &table.take((0..30).map(|row| row % 3)));
            assert!(matches!(repeats.warnings(), [Warning::FewerClusters { found: 3, .. }]));
            assert!(repeats.n_iter() < 10 && repeats.inertia() < 1e-20);
        }
    }
}
