//! Metrics beyond the Euclidean and the cosine, and distances that are given.

use spanwood::{Clustering, Device, Error, Graph, Hdbscan, Metric, Points, Search, Warning};

use crate::data::{Random, Table, clumps};
use crate::reference::Settings;
use crate::{assert_close, by_row, in_precision, on_cpu, wide_cases};

fn outline(fit: &Clustering) -> String {
    let weights: Vec<f64> = fit.spanning_tree().map(|edge| edge.weight).collect();
    format!("{:?}", (fit.labels(), fit.probabilities(), fit.core_distances(), weights, by_row(fit)))
}

/// The distances from some rows to the fitted ones.
pub fn matrix(from: &Table, to: &Table, reference: &Settings) -> Table {
    let values = from.rows().flat_map(|row| reference.distances(row, to));
    Table {
        values: values.map(|squared| reference.weight(squared)).collect(),
        columns: to.rows().len(),
    }
}

/// Asserts that each of two clusters' medoids has the least weighted sum of distances.
fn check_medoids(table: &Table, metric: Metric) {
    let reference = Settings { single: false, metric, ..wide_cases(1).next().unwrap().1 };
    let settings = on_cpu(table.rows().len() / 3).min_samples(5).metric(metric);
    let (found, distances) =
        (settings.fit(table.points()).unwrap(), matrix(table, table, &reference));
    let (medoids, rows) =
        (found.medoids(table.points()).unwrap(), Vec::from_iter(distances.rows()));
    assert_eq!(medoids.len(), 2, "{metric}");
    for (label, medoid) in (0..).zip(medoids) {
        let members = || (0..rows.len()).filter(|&row| found.labels()[row] == label);
        let sum =
            |own: usize| members().map(|m| rows[own][m] * found.probabilities()[m]).sum::<f64>();
        assert_eq!(members().min_by(|&a, &b| sum(a).total_cmp(&sum(b))), Some(medoid), "{metric}");
    }
}

#[test]
fn medoids_of_large_clusters_in_many_columns() {
    for (seed, columns) in [(1, 9), (2, 30), (3, 101)] {
        for metric in [Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev] {
            check_medoids(&clumps(seed, 900, columns, 2), metric);
        }
    }
}

#[test]
fn medoids_of_rings_whose_rows_nearly_tie() {
    let mut random = Random(4);
    let values = (0..1400).flat_map(|row| {
        let angle = (f64::from(row) + 0.01 * random.unit()) * std::f64::consts::TAU / 700.0;
        [0.01 * angle.cos(), 0.01 * angle.sin() + f64::from(row / 700)]
    });
    let table = Table { values: values.collect(), columns: 2 };
    check_medoids(&table, Metric::Euclidean);
    check_medoids(&table, Metric::Haversine);
}

#[test]
fn every_metric_matches_the_reference() {
    for ([table, _], reference, settings) in wide_cases(250) {
        let found = in_precision(&table, &reference, |points| settings.fit(points)).unwrap();
        let expected = reference.answer(&table);
        assert_eq!(found.core_distances(), expected.cores, "{reference:?}");
        assert!(found.spanning_tree().map(|edge| edge.weight).eq(expected.weights));
        assert_eq!(found.labels(), expected.labels);
        assert_close(found.probabilities(), &expected.probabilities);

        let distances = matrix(&table, &table, &Settings { single: false, ..reference });
        for (label, medoid) in (0..).zip(found.medoids(table.points()).unwrap()) {
            let members = || (0..distances.columns).filter(|&row| found.labels()[row] == label);
            let row = |row: usize| distances.rows().nth(row).unwrap();
            let sum = |own| members().map(|m| row(own)[m] * found.probabilities()[m]).sum::<f64>();
            assert!(members().all(|other| sum(medoid) <= sum(other) + 1e-6), "{settings:?}");
        }
    }
}

#[test]
fn tiles_and_the_tree_agree_where_the_filter_cannot_resolve_distances() {
    for metric in [Metric::Manhattan, Metric::Chebyshev] {
        for shift in [0.0, 1e7, 1e12] {
            let mut table = clumps(3, 1500, 3, 4).map(|value| value * 64.0);
            table.values.iter_mut().step_by(6).for_each(|value| *value += shift);
            let fit =
                |search| on_cpu(10).metric(metric).search(search).fit(table.points()).unwrap();
            assert!(
                outline(&fit(Search::BruteForce)) == outline(&fit(Search::KdTree)),
                "{metric} {shift}"
            );
        }
    }
}

#[test]
fn haversine_measures_angles_and_names_degrees() {
    let settings = on_cpu(2).min_samples(2).metric(Metric::Haversine);
    let fit = |values: &[f64], columns| settings.fit(Points::new(values, columns).unwrap());
    // Across the date line, and across the pole.
    let found = fit(&[0.0, 3.1, 0.0, -3.1, 1.5, 0.0, 1.5, std::f64::consts::PI], 2).unwrap();
    let [date_line, pole] = [std::f64::consts::TAU - 6.2, std::f64::consts::PI - 3.0];
    assert_close(found.core_distances(), &[date_line, date_line, pole, pole]);
    assert_eq!(found.warnings(), []);
    let swapped = fit(&[0.1, 0.2, 2.5, 0.3], 2).unwrap();
    assert!(matches!(swapped.warnings(), [Warning::Latitude { row: 1, .. }]));

    let degrees = [0.1, 0.2, 51.5, -0.1];
    let refusal = fit(&degrees, 2).unwrap_err();
    assert!(
        refusal
            .to_string()
            .starts_with("row 1 (counting from 0) is (51.5, -0.1), which looks like degrees")
    );
    let fitted = Points::new(&[0.1, 0.2, 2.5, 0.3], 2).unwrap();
    let predictor = swapped.predictor(fitted).unwrap();
    assert_eq!(predictor.predict(Points::new(&degrees, 2).unwrap()).unwrap_err(), refusal);
    assert!(fit(&[0.1; 6], 3).unwrap_err().to_string().contains("needs 2 columns"));
    assert!(settings.clone().alpha(2.0).validate().is_err());
}

#[test]
fn a_named_gpu_is_refused_what_only_the_cpu_has() {
    let points = Points::new(&[0.0, 1.0, 1.0, 0.0], 2).unwrap();
    let error =
        on_cpu(2).metric(Metric::Precomputed).device(Device::Wgpu(0)).fit(points).unwrap_err();
    assert!(error.to_string().contains("only the CPU has the precomputed metric"));
}

/// Every pair of a matrix that passes `keep`, in both directions.
fn fit_pairs(
    settings: &Hdbscan,
    matrix: &Table,
    keep: impl Fn(f64) -> bool,
) -> Result<Clustering, Error> {
    let places = (0..matrix.values.len()).filter(|&at| keep(matrix.values[at]));
    let (source, (target, lengths)): (Vec<usize>, (Vec<usize>, Vec<f64>)) =
        places.map(|at| (at / matrix.columns, (at % matrix.columns, matrix.values[at]))).unzip();
    settings.fit_graph(Graph::new(&source, &target)?.weights(&lengths)?)
}

#[test]
fn given_distances_equal_measured_ones() {
    // Manhattan distances are their own keys, so a matrix of them loses nothing.
    let manhattan = wide_cases(200).filter(|case| case.1.metric == Metric::Manhattan);
    for ([mut table, new], mut reference, settings) in manhattan {
        reference.single = false;
        let (given, mut square) =
            (settings.clone().metric(Metric::Precomputed), matrix(&table, &table, &reference));
        let expected = outline(&settings.fit(table.points()).unwrap());
        assert_eq!(outline(&given.fit(square.points()).unwrap()), expected);
        assert_eq!(outline(&fit_pairs(&given, &square, |_| true).unwrap()), expected);

        // Pairs that are not in a sparse matrix are as those that are infinite in a dense one.
        let radius =
            given.fit(square.points()).unwrap().spanning_tree().last().unwrap().weight * 1.4;
        let holed =
            square.map(|distance| if distance <= radius { distance } else { f64::INFINITY });
        assert_eq!(outline(&given.fit(holed.points()).unwrap()), expected);
        assert_eq!(outline(&fit_pairs(&given, &holed, f64::is_finite).unwrap()), expected);

        let weights: Vec<f64> = (0..square.columns).map(|row| ((row + 1) % 4) as f64).collect();
        for (row, value) in [(0, f64::NAN), (1, f64::INFINITY)] {
            table.values[row * table.columns] = value;
        }
        square = matrix(&table, &table, &reference);
        square.values[square.columns + 1] = f64::INFINITY;
        let expected = settings.fit_weighted(table.points(), &weights).unwrap();
        let found = given.fit_weighted(square.points(), &weights).unwrap();
        assert_eq!(found.labels()[..2], [-3, -2]);
        assert_eq!(
            format!("{:?}", found.core_distances()),
            format!("{:?}", expected.core_distances())
        );
        let (measuring, reading) =
            (expected.predictor(table.points()).unwrap(), found.precomputed_predictor().unwrap());
        for (points, fitted) in [(&new, false), (&table.take(2..square.columns), true)] {
            let distances = matrix(points, &table, &reference);
            let a = measuring.predict(points.points()).unwrap();
            let b = reading.predict(distances.points()).unwrap();
            assert!(!fitted || b.labels() == &found.labels()[2..]);
            // Without coordinates, a tie goes to the first row.
            for row in
                (0..a.labels().len()).filter(|&row| a.neighbours()[row] == b.neighbours()[row])
            {
                assert_eq!(a.labels()[row], b.labels()[row]);
                assert_eq!(a.memberships(row..row + 1), b.memberships(row..row + 1));
            }
            assert_eq!(
                a.neighbours().iter().flatten().count(),
                b.neighbours().iter().flatten().count()
            );
        }
    }
}

#[test]
fn a_matrix_may_be_asymmetric_by_rounding_and_have_parts_infinitely_far_apart() {
    let ([table, _], reference, _) = wide_cases(1).next().unwrap();
    let (mut random, settings) = (Random(1), on_cpu(5).metric(Metric::Precomputed));
    let rough = matrix(&table, &table, &reference).map(|d| d * (1.0 + 1e-7 * random.unit()));
    let [rows, columns] = [[rough.columns, 1], [1, rough.columns]]
        .map(|strides| Points::strided(&rough.values, [rough.columns; 2], strides).unwrap());
    assert_eq!(outline(&settings.fit(rows).unwrap()), outline(&settings.fit(columns).unwrap()));

    let apart = |at: usize| {
        if at / 11 / 5 == at % 11 / 5 { 1.0 + (at / 11 + at % 11) as f64 } else { f64::INFINITY }
    };
    let values: Vec<f64> = (0..121).map(apart).collect();
    let fit = settings.min_samples(2).fit(Points::new(&values, 11).unwrap()).unwrap();
    assert_eq!(fit.labels(), [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, -1]);
    let scores = [
        fit.probabilities(),
        &fit.outlier_scores(),
        &fit.persistence(),
        &[fit.relative_validity()],
    ]
    .concat();
    assert!(scores.iter().all(|score| (0.0..=1.0).contains(score)), "{scores:?}");
    assert!(fit.medoids(Points::new(&values, 11).unwrap()).is_err());
}

#[test]
fn what_is_no_matrix_of_distances_is_refused() {
    let settings = on_cpu(2).metric(Metric::Precomputed);
    for (values, message) in [
        (&[0.0, 1.0][..], "must be a square, symmetric matrix"),
        (&[0.0, 1.0, 1.1, 0.0], "row 0 (counting from 0) is 1 from row 1, which is 1.1 from it"),
        (&[0.0, 1.0, f64::INFINITY, 0.0], "must be symmetric"),
        (&[0.0, -1.0, -1.0, 0.0], "in row 0 and column 1 (counting from 0) is -1"),
        (&[0.0, 1.0, f64::NAN, 0.0], "in row 1 and column 0 (counting from 0) is NaN"),
    ] {
        let error = settings.fit(Points::new(values, 2).unwrap()).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let graph = Graph::new(&[0, 2, 4, 1], &[1, 3, 5, 0]).unwrap();
    assert!(matches!(settings.fit_graph(graph), Err(Error::Disconnected { components: 3, .. })));
    let short = settings.clone().min_samples(3).fit_graph(graph);
    assert!(matches!(short, Err(Error::TooFewNeighbours { row: 0, neighbours: 1, .. })));
    assert!(matches!(
        settings.fit_graph(graph.nodes(7)),
        Err(Error::TooFewNeighbours { row: 6, .. })
    ));
    assert!(settings.fit_graph(graph.nodes(5)).is_err());
    assert!(settings.fit_graph(graph.weights(&[1, -1, 1, 1]).unwrap()).is_err());
    assert!(matches!(on_cpu(2).fit_graph(graph), Err(Error::Parameter { name: "metric", .. })));
}
