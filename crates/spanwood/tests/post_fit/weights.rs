//! Sample weights.

use spanwood::{Clustering, Points, Search};

use crate::data::Random;
use crate::{assert_close, by_row, in_precision, on_cpu, wide_cases};

#[test]
fn weights_equal_repeated_rows_and_zero_weights_equal_prediction() {
    for (seed, ([table, new], reference, settings)) in (0..).zip(wide_cases(100)) {
        let (mut random, rows) = (Random(seed), table.rows().len());
        let counts: Vec<usize> =
            (0..rows).map(|_| [0, 1, 1, 1, 2, 3, 12][random.below(7)]).collect();
        let weights: Vec<f64> = counts.iter().map(|&count| count as f64).collect();
        let sources: Vec<usize> = (0..rows).flat_map(|row| vec![row; counts[row]]).collect();
        let repeated = table.take(sources.clone());
        let found =
            in_precision(&table, &reference, |p| settings.fit_weighted(p, &weights)).unwrap();
        let expected = in_precision(&repeated, &reference, |p| settings.fit(p)).unwrap();
        let coarse = settings.clone().min_cluster_size(14);
        let recuts = [&found, &expected].map(|fit| fit.recut(&coarse).unwrap());
        for [found, expected] in [[&found, &expected], [&recuts[0], &recuts[1]]] {
            let outline = |fit: &Clustering, rows: Vec<usize>| {
                let cut = fit.dbscan(expected.core_distances()[0], 4).unwrap();
                let scores = by_row(fit);
                let row = |r: usize| {
                    (
                        fit.labels()[r],
                        fit.probabilities()[r],
                        fit.core_distances()[r],
                        scores[r],
                        cut[r],
                    )
                };
                rows.into_iter().map(row).collect::<Vec<_>>()
            };
            let all = (0..sources.len()).collect();
            assert_eq!(outline(found, sources.clone()), outline(expected, all), "{reference:?}");
            assert_eq!(found.warnings(), expected.warnings());
            assert_close(
                &found.centroids(table.points()).unwrap(),
                &expected.centroids(repeated.points()).unwrap(),
            );
            assert!(found.exemplars().concat().iter().all(|&row| counts[row] > 0));

            let predictors = [(found, &table), (expected, &repeated)]
                .map(|(fit, table)| in_precision(table, &reference, |p| fit.predictor(p)).unwrap());
            let own = predictors[1].predict(table.points()).unwrap();
            assert_eq!(
                (found.labels(), found.probabilities()),
                (own.labels(), own.probabilities())
            );
            assert_eq!(found.outlier_scores(), own.outlier_scores());
            let [a, b] = predictors.each_ref().map(|p| p.predict(new.points()).unwrap());
            assert_eq!(
                (a.assign_noise(), a.memberships(0..40)),
                (b.assign_noise(), b.memberships(0..40))
            );
        }
    }
}

#[test]
fn heavy_rows_are_not_expanded() {
    let points = Points::new(&[0.0, 1.0, f64::NAN, 1e30, 10.0, 11.0, f64::INFINITY], 1).unwrap();
    let weights = [4e8, 4e8, 0.0, 0.0, 4e8, 4e8, 0.0];
    for search in [Search::KdTree, Search::BruteForce] {
        let fit = on_cpu(500_000_000).search(search).fit_weighted(points, &weights).unwrap();
        assert_eq!(fit.labels(), [0, 0, -3, -1, 1, 1, -2]);
        assert_eq!(fit.core_distances()[3], 1e30);
        assert_eq!(fit.dbscan(2.0, 800_000_000).unwrap(), fit.labels());
    }
}

#[test]
fn weights_that_count_no_rows_are_refused() {
    let points = Points::new(&[0.0, 1.0, f64::NAN], 1).unwrap();
    for (weights, message) in [
        (&[1.0, 2.5, 1.0][..], "sample_weight[1] is 2.5, but it counts repeats"),
        (&[1.0, -1.0, 1.0], "sample_weight[1] is -1"),
        (&[f64::NAN, 1.0, 1.0], "sample_weight[0] is NaN"),
        (&[0.0; 3], "sample_weight is all zero"),
        (&[1.0; 2], "sample_weight has 2 values, but there are 3 rows"),
        (&[2e9, 2e9, 0.0], "sample_weight sums to 4000000000"),
        (&[2.0, 2.0, 9.0], "min_samples is 5, but it must be at most 4, the total sample_weight"),
    ] {
        let error = on_cpu(5).fit_weighted(points, weights).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}
