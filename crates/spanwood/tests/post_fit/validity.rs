//! Scores for a whole clustering.

use spanwood::{Dbcv, Metric, Points};

use crate::data::{Random, Table, clumps};
use crate::distances::matrix;
use crate::reference::Settings;
use crate::{METRICS, assert_close, cases, on_cpu, wide_cases};

/// Each cluster's DBCV, by Kruskal's algorithm and all pairs.
fn dbcv(matrix: &Table, labels: &[i32], dimensions: f64) -> Vec<f64> {
    let (rows, distance) =
        (0..labels.len(), |a: usize, b: usize| matrix.values[a * matrix.columns + b]);
    let fellows = |a: usize| rows.clone().filter(move |&b| b != a && labels[b] == labels[a]);
    let core = |a: usize| {
        let sum: f64 = fellows(a)
            .map(|b| distance(a, b))
            .filter(|&d| d > 0.0)
            .map(|d| d.powf(-dimensions))
            .sum();
        (sum / fellows(a).count() as f64).powf(-1.0 / dimensions)
    };
    let cores: Vec<f64> = rows.clone().map(core).collect();
    let reach = |a: usize, b: usize| distance(a, b).max(cores[a]).max(cores[b]);
    let lesser = |a: usize, b: usize| cores[a].min(cores[b]);
    let mut edges: Vec<_> = rows
        .clone()
        .flat_map(|a| fellows(a).map(move |b| (reach(a, b), lesser(a, b), a, b)))
        .collect();
    edges.sort_by(|a, b| a.partial_cmp(b).unwrap());
    let mut parts: Vec<usize> = rows.clone().collect();
    edges.retain(|&(.., a, b)| {
        let (a, b) = (parts[a], parts[b]);
        parts.iter_mut().filter(|part| **part == a).for_each(|part| *part = b);
        a != b
    });
    let is_inner = |row: usize| edges.iter().filter(|e| e.2 == row || e.3 == row).count() > 1;
    let inner: Vec<usize> = rows.clone().filter(|&row| labels[row] >= 0 && is_inner(row)).collect();
    let score = |label: i32| {
        let own = || edges.iter().filter(|edge| labels[edge.2] == label);
        let sparseness =
            own().rfind(|e| is_inner(e.2) && is_inner(e.3)).or(own().next_back()).unwrap().0;
        let pairs = inner.iter().flat_map(|&a| inner.iter().map(move |&b| (a, b)));
        let across = pairs.filter(|&(a, b)| labels[a] == label && labels[b] != label);
        let separation = across.map(|(a, b)| reach(a, b)).fold(f64::INFINITY, f64::min);
        (separation - sparseness) / separation.max(sparseness)
    };
    (0..=*labels.iter().max().unwrap()).map(score).collect()
}

#[test]
fn dbcv_follows_its_definition() {
    let reference = wide_cases(1).next().unwrap().1;
    for (seed, metric) in (0..15).zip(METRICS.into_iter().cycle()) {
        let columns = if metric == Metric::Haversine { 2 } else { [3, 6, 21][seed as usize % 3] };
        let table = clumps(seed, 150, columns, 7);
        let labels = on_cpu(5).metric(metric).fit(table.points()).unwrap().labels().to_vec();
        let square =
            matrix(&table, &table, &Settings { single: false, metric, ..reference.clone() });
        let expected = dbcv(&square, &labels, columns as f64);
        let found = Dbcv::new().metric(metric).score(table.points(), &labels).unwrap();
        assert_close(found.clusters(), &expected);
        let mean =
            labels.iter().filter_map(|&label| expected.get(label as usize)).sum::<f64>() / 150.0;
        assert_close(&[found.index()], &[mean]);

        let given = Dbcv::new().metric(Metric::Precomputed).dimensions(1.5);
        assert_close(
            given.score(square.points(), &labels).unwrap().clusters(),
            &dbcv(&square, &labels, 1.5),
        );

        let (coarse, order) =
            (table.on_grid(8.0).map(|v| (v + 0.5) / 8.0), Random(1).permutation(150));
        let shuffled: Vec<i32> = order.iter().map(|&row| labels[row]).collect();
        let score =
            |table: &Table, labels| Dbcv::new().metric(metric).score(table.points(), labels);
        assert_eq!(score(&coarse.take(order), &shuffled), score(&coarse, &labels));
    }
}

#[test]
fn dbcv_of_clusters_that_have_gaps_and_repeated_rows() {
    let reference = wide_cases(1).next().unwrap().1;
    for (seed, metric) in (0..15).zip(METRICS.into_iter().cycle()) {
        let columns = if metric == Metric::Haversine { 2 } else { [2, 5, 24][seed as usize % 3] };
        let (distinct, mut random) = (clumps(seed, 400, columns, 9), Random(seed));
        let table = distinct.take((0..400).chain((0..100).map(|_| random.below(60))));
        let mut firsts = Vec::from_iter(table.rows().map(|row| row[0]));
        firsts.sort_by(f64::total_cmp);
        let third = |row: &[f64]| i32::from(row[0] > firsts[150]) + i32::from(row[0] > firsts[300]);
        let labels = Vec::from_iter(table.rows().map(third));
        let square =
            matrix(&table, &table, &Settings { single: false, metric, ..reference.clone() });
        for dimensions in [columns as f64, 2.5] {
            let settings = Dbcv::new().metric(metric).dimensions(dimensions);
            let found = settings.score(table.points(), &labels).unwrap();
            assert_close(found.clusters(), &dbcv(&square, &labels, dimensions));
        }
    }
}

#[test]
fn dbcv_takes_awkward_labels_and_refuses_those_that_it_cannot_score() {
    let points = Points::new(&[0.0, 1.0, 5.0, 5.0, 5.0, 9.0, f64::NAN], 1).unwrap();
    let raw = Dbcv::new().raw_distances(true);
    let found = raw.score(points, &[0, 0, 3, 3, 3, 2, -3]).unwrap();
    assert_eq!((found.clusters(), found.index()), (&[0.75, 0.0, 0.0, 1.0][..], 4.5 / 7.0));
    for (labels, message) in [
        (&[0, 0, 1, 1][..], "4 labels for 7 rows"),
        (&[0, 0, 0, 0, 0, 1, -1], "the number of clusters is 1"),
        (&[0, 0, 1, 1, 1, 1, 1], "row 6 (counting from 0) holds NaN"),
        (&[0, 0, 1, 1, 1, i32::MAX, -1], "number the clusters from 0"),
    ] {
        let error = raw.score(points, labels).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    assert!(
        raw.metric(Metric::Precomputed)
            .score(points, &[0; 7])
            .unwrap_err()
            .to_string()
            .contains("dimensions")
    );
}

#[test]
fn relative_validity_sets_each_clusters_gap_against_its_longest_edge() {
    let score = |values: &[f64], weights: &[f64], single| {
        let settings = on_cpu(3).min_samples(1).allow_single_cluster(single);
        settings.fit_weighted(Points::new(values, 1).unwrap(), weights).unwrap().relative_validity()
    };
    let two = [0.0, 1.0, 2.0, 10.0, 12.0, 14.0, 50.0];
    assert_close(&[score(&two, &[1.0; 7], false)], &[(3.0 * 7.0 / 8.0 + 3.0 * 6.0 / 8.0) / 7.0]);
    let weights = [2.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0];
    assert_close(&[score(&two, &weights, false)], &[(4.0 * 7.0 / 8.0 + 3.0 * 6.0 / 8.0) / 7.0]);
    // A tied row of noise between two clusters, a lone cluster, and none.
    assert_close(
        &[score(&[0.0, 1.0, 2.0, 12.0, 22.0, 23.0, 24.0], &[1.0; 7], false)],
        &[6.0 * 0.9 / 7.0],
    );
    assert_close(&[score(&[0.0, 1.0, 2.0, 7.0], &[1.0; 4], true)], &[3.0 * 0.9 / 4.0]);
    assert_eq!(score(&[0.0, 1.0, 2.0, 7.0], &[1.0; 4], false), 0.0);
}

#[test]
fn relative_validity_weighs_where_an_edge_may_lead() {
    // The first cluster's sibling is the other two and a stray, so 6 of its 7 rows are clustered.
    let values = [0.0, 1.0, 2.0, 102.0, 103.0, 104.0, 114.0, 115.0, 116.0, 136.0];
    let fit = on_cpu(3).min_samples(1).cluster_selection_method(spanwood::Selection::Leaf);
    let fit = fit.fit(Points::new(&values, 1).unwrap()).unwrap();
    let first = (6.0 * 0.99 + 0.995) / 7.0;
    assert_close(&[fit.relative_validity()], &[(3.0 * first + 6.0 * 0.9) / 10.0]);
}

#[test]
fn relative_validity_does_not_depend_on_which_tied_edge_the_tree_holds() {
    let mut others = 0;
    for (seed, (table, reference, settings)) in (0..).zip(cases()) {
        let reference = Settings { metric: Metric::Manhattan, ..reference };
        let settings = settings.cluster_selection_epsilon([0.0, 0.0, 1.5][seed as usize % 3]);
        let expected = settings.clone().metric(Metric::Manhattan).fit(table.points()).unwrap();
        let edges = |fit: &spanwood::Clustering, order: &[usize]| {
            let ends = fit.spanning_tree().map(|edge| [edge.a, edge.b].map(|row| order[row]));
            ends.map(|[a, b]| (a.min(b), a.max(b))).collect::<std::collections::BTreeSet<_>>()
        };
        let rows: Vec<usize> = (0..table.rows().len()).collect();
        for shuffle in 0..3 {
            // A matrix's ties go by the order of its rows.
            let order = Random(seed + shuffle).permutation(rows.len());
            let shuffled = table.take(order.clone());
            let square = matrix(&shuffled, &shuffled, &reference);
            let found = settings.clone().metric(Metric::Precomputed).fit(square.points()).unwrap();
            assert_close(&[found.relative_validity()], &[expected.relative_validity()]);
            others += usize::from(edges(&found, &order) != edges(&expected, &rows));
        }
    }
    assert!(others > 200, "only {others} trees held other edges");
}
