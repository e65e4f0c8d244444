//! New points: their labels, scores and nearest clusters.

use std::ops::ControlFlow;

use spanwood::{Clustering, Error, Metric, NOISE, Points, Prediction, Search};

use crate::data::{Random, Table, clumps, renumbered};
use crate::reference::{Cluster, Settings};
use crate::{assert_close, death, family, in_precision, on_cpu, peak, wide_cases};

/// The row with the least key, and of several, that whose coordinates come first.
fn least(
    table: &Table,
    reference: &Settings,
    keys: Vec<((f64, f64), usize)>,
) -> ((f64, f64), usize) {
    let coordinates = |row: usize| reference.embed(table.rows().nth(row).unwrap());
    let keys = keys.into_iter().map(|(key, row)| (key, coordinates(row), row));
    let (key, _, row) = keys.reduce(|a, b| if b < a { b } else { a }).unwrap();
    (key, row)
}

fn check(tables: &[Table; 2], reference: &Settings, fit: &Clustering, epsilon: f64) -> usize {
    let predictor = in_precision(&tables[0], reference, |points| fit.predictor(points)).unwrap();
    let found = predictor.predict(tables[1].points()).unwrap();
    let (scores, (assigned, gaps)) = (found.outlier_scores(), found.assign_noise().unwrap());
    let (cores, tree) = reference.tree(&tables[0]);
    let (root, exits) = reference.hierarchy(tree.clone());
    let clusters = family(&root, 0.0);
    for (at, point) in tables[1].rows().enumerate() {
        let distances = reference.distances(point, &tables[0]);
        let mut sorted = distances.clone();
        sorted.sort_by(f64::total_cmp);
        let core = sorted[reference.min_samples - 1];
        let key = |row: usize| (reference.key(core.max(cores[row]), distances[row]), row);
        let (key, row) = least(&tables[0], reference, (0..cores.len()).map(key).collect());
        assert_eq!(found.neighbours()[at], Some(row), "{reference:?}");

        // The point is in each cluster of that row whose own links outwards are all dearer.
        let holds = |cluster: &Cluster| {
            let inside = |row: usize| cluster.rows.contains(&row);
            inside(row) && tree.iter().all(|&(cut, a, b)| inside(a) == inside(b) || key < cut)
        };
        let density = exits[row].min(1.0 / reference.weight(key.0));
        let last = clusters.iter().rfind(|(cluster, _)| holds(cluster)).unwrap().0;
        assert_close(&scores[at..=at], &[(1.0 - density / peak(last)).max(0.0)]);

        let label = fit.labels()[row];
        let members: Vec<usize> = (0..cores.len()).filter(|&r| fit.labels()[r] == label).collect();
        let chosen = clusters[1..].iter().find(|(cluster, _)| cluster.rows == members);
        let (cluster, stays) = match chosen {
            Some((cluster, _)) => (*cluster, holds(cluster)),
            None if epsilon > 0.0 => (&root, 1.0 / density <= epsilon),
            None => (&root, density >= death(&root)),
        };
        let top = cluster.events.iter().filter(|d| d.is_finite()).fold(0.0, |m, d| d.max(m));
        let (label, probability) =
            if stays && label != NOISE { (label, (density / top).min(1.0)) } else { (NOISE, 0.0) };
        assert_eq!(found.labels()[at], label, "{reference:?}");
        assert_close(&found.probabilities()[at..=at], &[probability]);

        let members = (0..cores.len()).filter(|&row| fit.labels()[row] != NOISE);
        let keys: Vec<_> = members.map(|row| ((distances[row], 0.0), row)).collect();
        let nearest = match label {
            NOISE if keys.is_empty() => (NOISE, f64::INFINITY),
            NOISE => {
                let ((distance, _), row) = least(&tables[0], reference, keys);
                (fit.labels()[row], reference.weight(distance))
            }
            _ => (label, 0.0),
        };
        assert_eq!((assigned[at], gaps[at]), nearest);
    }
    found.labels().iter().filter(|&&label| label != NOISE).count()
}

#[test]
fn predictions_follow_their_definition() {
    let (mut members, mut merged) = (0, 0);
    for (tables, reference, settings) in wide_cases(150) {
        let fit = in_precision(&tables[0], &reference, |points| settings.fit(points)).unwrap();
        members += check(&tables, &reference, &fit, 0.0);
        let epsilon = 0.9 * fit.spanning_tree().nth(fit.labels().len() * 9 / 10).unwrap().weight;
        let coarse = fit.recut(&settings.cluster_selection_epsilon(epsilon)).unwrap();
        merged += usize::from(coarse.n_clusters() < fit.n_clusters());
        check(&tables, &reference, &coarse, epsilon);
    }
    assert!((2000..5500).contains(&members) && merged > 20, "{members} members, {merged} merged");
}

/// All that a prediction says, in a form in which NaN equals itself.
fn outline(found: &Prediction) -> Vec<String> {
    let (scores, (assigned, gaps)) = (found.outlier_scores(), found.assign_noise().unwrap());
    let row = |at: usize| {
        let own = (found.labels()[at], found.probabilities()[at], scores[at]);
        format!("{:?}", (own, assigned[at], gaps[at], found.memberships(at..at + 1)))
    };
    (0..scores.len()).map(row).collect()
}

#[test]
fn fitted_rows_get_what_the_fit_gave_them() {
    for ([mut table, _], reference, settings) in wide_cases(50) {
        (table.values[0], table.values[3 * table.columns]) = (f64::NAN, f64::NEG_INFINITY);
        in_precision(&table, &reference, |points| {
            let fit = settings.fit(points).unwrap();
            let predictor = fit.predictor(points).unwrap();
            let found = predictor.predict(points).unwrap();
            assert_eq!((found.labels()[0], found.labels()[3]), (-3, -2));
            assert_eq!(
                format!("{:?}", (found.labels(), found.probabilities(), found.outlier_scores())),
                format!("{:?}", (fit.labels(), fit.probabilities(), fit.outlier_scores()))
            );
            let (labels, gaps) = found.assign_noise().unwrap();
            assert!(labels[0] == -3 && gaps[0].is_nan());
            assert_eq!((labels[3], gaps[3]), (-2, f64::INFINITY));
        });
    }
}

#[test]
fn neither_the_order_of_the_fitted_rows_nor_other_new_rows_matter() {
    for ([table, mut new], _, settings) in wide_cases(50) {
        let answers = |table: &Table| {
            let predictor =
                settings.fit(table.points()).unwrap().predictor(table.points()).unwrap();
            let found = predictor.predict(new.points()).unwrap();
            let (assigned, gaps) = found.assign_noise().unwrap();
            let labels = renumbered([found.labels(), &assigned].concat());
            (labels, gaps, found.probabilities().to_vec(), found.top_memberships(3).unwrap().1)
        };
        let shuffled = table.take(Random(3).permutation(table.rows().len()));
        assert_eq!(answers(&shuffled), answers(&table));

        if new.columns > 2 {
            (new.values[0], new.values[5], new.values[50]) = (1e300, -70.0, f64::NAN);
        }
        let predictor = settings.fit(table.points()).unwrap().predictor(table.points()).unwrap();
        let alone = |row: usize| outline(&predictor.predict(new.take([row]).points()).unwrap());
        let together = outline(&predictor.predict(new.points()).unwrap());
        assert_eq!((0..40).flat_map(alone).collect::<Vec<_>>(), together);
    }
}

#[test]
fn points_far_beyond_the_fitted_ones_keep_their_distances() {
    let table = Table { values: vec![0.0, 1.0, 2.0, 10.0, 11.0, 12.0], columns: 1 };
    for (search, metric) in
        [(Search::KdTree, Metric::Euclidean), (Search::BruteForce, Metric::Manhattan)]
    {
        let settings = on_cpu(3).min_samples(2).search(search).metric(metric);
        let (single, tiny) = (table.single(), table.map(|value| value * 2f64.powi(-1000)));
        for (points, unit) in
            [(table.points(), 1.0), (single.points(), 1.0), (tiny.points(), tiny.values[1])]
        {
            let predictor = settings.fit(points).unwrap().predictor(points).unwrap();
            let far = [111.0 * unit, -1e6 * unit, 1e39, -1e200, f64::MAX];
            let found = predictor.predict(Points::new(&far, 1).unwrap()).unwrap();
            assert_eq!(found.labels(), [NOISE; 5]);
            assert_close(&found.outlier_scores(), &[0.99, 1.0 - 1.0 / 1_000_001.0, 1.0, 1.0, 1.0]);
            let (labels, gaps) = found.assign_noise().unwrap();
            assert_eq!(labels[..2], [1, 0]);
            assert_eq!(gaps, [99.0 * unit, 1e6 * unit, 1e39, 1e200, f64::MAX]);
            assert!(found.memberships(0..5).unwrap().iter().all(|m| (0.0..0.1).contains(m)));
        }
    }
}

#[test]
fn the_wrong_points_are_refused() {
    let table = clumps(1, 200, 2, 3);
    let fit = on_cpu(5).metric(Metric::Cosine).fit(table.points()).unwrap();
    let mut holed = table.clone();
    holed.values[7] = f64::NAN;
    for other in [table.take(0..199), table.take((0..200).rev()), holed, clumps(1, 200, 3, 3)] {
        assert!(matches!(fit.predictor(other.points()), Err(Error::Shape { .. })));
    }
    assert!(fit.precomputed_predictor().is_err());
    let predictor = fit.predictor(table.points()).unwrap();
    let refusal = |values: &[f64], columns| {
        predictor.predict(Points::new(values, columns).unwrap()).unwrap_err().to_string()
    };
    assert!(refusal(&[1.0; 3], 3).contains("3 columns, but the fitted points have 2"));
    assert!(refusal(&[1.0, 1.0, 0.0, 0.0], 2).starts_with("row 1 (counting from 0) is all zeros"));
    let stopped = predictor.predict_with(table.points(), |_| ControlFlow::Break(()));
    assert_eq!(stopped.unwrap_err(), Error::Cancelled);
}

#[test]
fn a_predictor_is_refused_if_any_one_row_has_changed() {
    let rows: Vec<f64> = (0..400).map(|at| f64::from(at % 390).sin()).collect();
    for metric in [Metric::Euclidean, Metric::Cosine, Metric::Manhattan, Metric::Haversine] {
        let fit = on_cpu(5).metric(metric).fit(Points::new(&rows, 2).unwrap()).unwrap();
        assert!(fit.predictor(Points::new(&rows, 2).unwrap()).is_ok());
        for row in 0..200 {
            let mut changed = rows.clone();
            changed[2 * row] += 1e-6;
            let error = fit.predictor(Points::new(&changed, 2).unwrap()).unwrap_err();
            assert!(error.to_string().contains("not those that were fitted"), "{metric} {row}");
        }
    }
}
