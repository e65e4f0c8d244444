//! Soft membership.

use spanwood::{NOISE, Points, Selection};

use crate::data::clumps;
use crate::{death, family, in_precision, on_cpu, wide_cases};

#[test]
fn memberships_follow_their_definition() {
    let mut checked = 0;
    for ([table, _], reference, settings) in wide_cases(60) {
        let fit = in_precision(&table, &reference, |points| settings.fit(points)).unwrap();
        let predictor = in_precision(&table, &reference, |points| fit.predictor(points)).unwrap();
        let found = predictor.predict(table.points()).unwrap();
        let (root, exits) = reference.hierarchy(reference.tree(&table).1);
        let (exemplars, clusters) = (fit.exemplars(), family(&root, 0.0));
        for (row, point) in table.rows().enumerate().filter(|&(row, _)| exits[row].is_finite()) {
            let distances = reference.distances(point, &table);
            let gap = |rows: &Vec<usize>| {
                rows.iter()
                    .map(|&row| reference.weight(distances[row]))
                    .fold(f64::INFINITY, f64::min)
            };
            let own = exemplars.get(fit.labels()[row] as usize);
            let pull = |rows: &Vec<usize>| {
                let both = |c: &&(&crate::Cluster, f64)| {
                    [row, rows[0]].iter().all(|r| c.0.rows.contains(r))
                };
                let parting = death(clusters.iter().rfind(both).unwrap().0);
                let join =
                    1.0 / if Some(rows) == own { exits[row] } else { exits[row].min(parting) };
                (join * gap(rows).max(join).max(own.map_or(0.0, gap))).powi(-2)
            };
            let pulls: Vec<f64> = exemplars.iter().map(pull).collect();
            let values = found.memberships(row..row + 1).unwrap();
            let total: f64 = values.iter().map(|&value| f64::from(value)).sum();
            for (value, pull) in values.iter().zip(&pulls) {
                let share = pull / pulls.iter().sum::<f64>();
                assert!((f64::from(*value) / total - share).abs() < 1e-6, "{values:?} {pulls:?}");
                checked += 1;
            }
            assert!(total <= 1.0 + 1e-6);
            assert!(own.is_none() || (total - fit.probabilities()[row]).abs() < 1e-6);
        }
    }
    assert!(checked > 10_000, "{checked}");
}

#[test]
fn the_largest_membership_is_the_label_and_the_top_few_are_the_largest() {
    for ([mut table, new], _, settings) in wide_cases(60) {
        let predictor = settings.fit(table.points()).unwrap().predictor(table.points()).unwrap();
        table.values.extend(new.values);
        let found = predictor.predict(table.points()).unwrap();
        let rows = found.labels().len();
        let (whole, (labels, values)) =
            (found.memberships(0..rows).unwrap(), found.top_memberships(3).unwrap());
        let (clusters, count) = (whole.len() / rows, labels.len() / rows);
        assert_eq!(count, clusters.min(3));
        for (row, all) in whole.chunks(clusters.max(1)).enumerate() {
            let mut ranked: Vec<(i32, f32)> = (0..).zip(all.iter().copied()).collect();
            ranked.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap());
            let top = (row * count..(row + 1) * count).map(|at| (labels[at], values[at]));
            assert_eq!(top.collect::<Vec<_>>(), ranked[..count]);
            if found.labels()[row] != NOISE {
                assert_eq!(ranked[0].0, found.labels()[row]);
                assert!(ranked[1..].iter().all(|other| other.1 < ranked[0].1));
            }
        }
    }
}

#[test]
fn batches_are_parts_of_the_whole() {
    let mut table = clumps(4, 6000, 2, 80);
    (table.values[10], table.values[9000]) = (f64::NAN, f64::INFINITY);
    let fit = on_cpu(10)
        .cluster_selection_method(Selection::Leaf)
        .threads(2)
        .fit(table.points())
        .unwrap();
    let (predictor, clusters) = (fit.predictor(table.points()).unwrap(), fit.n_clusters());
    let found = predictor.predict(table.points()).unwrap();
    let whole = found.memberships(0..6000).unwrap();
    let parts = [0..1, 1..1, 1..4501, 4501..6000].map(|rows| found.memberships(rows).unwrap());
    assert!(clusters > 60 && whole.len() == 6000 * clusters);
    assert!(whole.iter().map(|v| v.to_bits()).eq(parts.concat().iter().map(|v| v.to_bits())));
    assert!(whole[5 * clusters..6 * clusters].iter().all(|value| value.is_nan()));
    assert_eq!(whole[4500 * clusters..4501 * clusters], vec![0.0; clusters]);
    assert_eq!(found.top_memberships(1).unwrap().0[5], -3);
    assert!(found.memberships(5..6001).is_err() && found.top_memberships(0).is_err());
}

#[test]
fn a_single_cluster_has_one_column_and_no_cluster_none() {
    let points = Points::new(&[0.0, 1.0, 2.0, 3.0, 7.0], 1).unwrap();
    for (allow, expected) in [(true, &[1.0, 1.0, 1.0, 1.0, 0.25][..]), (false, &[])] {
        let fit = on_cpu(3).min_samples(2).allow_single_cluster(allow).fit(points).unwrap();
        let predictor = fit.predictor(points).unwrap();
        let found = predictor.predict(points).unwrap();
        assert_eq!(found.memberships(0..5).unwrap(), expected);
        assert_eq!(found.top_memberships(2).unwrap().1, expected);
    }
}

#[test]
fn copies_of_a_row_have_finite_memberships() {
    let table = clumps(8, 1000, 2, 5).take((0..1000).chain([17; 30]));
    let fit = on_cpu(10).fit(table.points()).unwrap();
    let predictor = fit.predictor(table.points()).unwrap();
    let values = predictor.predict(table.points()).unwrap().memberships(0..1030).unwrap();
    assert!(values.iter().all(|value| (0.0..=1.0).contains(value)));
    assert_eq!(values[17 * fit.n_clusters() + fit.labels()[17] as usize], 1.0);
}
