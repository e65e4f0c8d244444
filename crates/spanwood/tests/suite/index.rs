//! The searches from new points, at sizes that take several batches, on every instruction set
//! and the GPU.

use std::ops::ControlFlow;
use std::sync::Arc;

#[cfg(feature = "gpu")]
use spanwood::{Device, Hdbscan};
use spanwood::{Metric, Search, Selection, Stage};
use spanwood_core::{
    CoreDistances, Distances, Embedding, Groups, Queries, Reader, Source, Span, UniquePoints,
};

use crate::data::{Random, clumps};
#[cfg(feature = "gpu")]
use crate::engines::gpu;
use crate::engines::{GPU, backends, open_backends};
use crate::reference::Settings;

#[test]
fn searches_match_brute_force() {
    let span = Span::begin(&|_| ControlFlow::Continue(()), Stage::Predicting).unwrap();
    let mut reference = Settings {
        single: true,
        metric: Metric::Euclidean,
        min_samples: 1,
        min_cluster_size: 2,
        alpha: 1.0,
        method: Selection::Leaf,
        max_cluster_size: usize::MAX,
        allow_single_cluster: false,
    };
    let is_software = backends().iter().any(|engine| engine.software);
    let backends = open_backends();
    for metric in [Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev] {
        for (columns, count, queries) in [(3, 4500, 530), (22, 500, 70)] {
            reference.metric = metric;
            // Two clumps lie so far out that the filter cannot resolve what is within them.
            let mut all = clumps(2, count + queries, columns, 9).on_grid(100.0);
            all.values.iter_mut().step_by(2 * columns).for_each(|value| *value += 1e6);
            let reader = Reader { points: all.points(), metric };
            let weights: Vec<u32> =
                (0..count + queries).map(|row| u32::from(row < count)).collect();
            let source = Source { weights: Some(&weights), ..Source::new(reader) };
            let (points, row_map) = UniquePoints::<f32>::new(&source).unwrap();
            let rows: Vec<u32> = (count as u32..(count + queries) as u32).collect();
            let queries = reader.coordinates::<f32>(&rows, row_map.unit);
            let wide = |values: &[f32]| values.iter().map(|&v| f64::from(v)).collect::<Vec<_>>();
            let places = wide(&points.coordinates);
            let from = |query: &[f32]| {
                let query = wide(query);
                places
                    .chunks(points.stride)
                    .map(|point| reference.distance(&query, point))
                    .collect()
            };
            let distances: Vec<Vec<f64>> = queries.chunks(points.stride).map(from).collect();

            let mut random = Random(5);
            let mut core = |_| row_map.unit.squared(random.below(12) as f64) as f32;
            let cores: Vec<f32> = (0..points.len()).map(&mut core).collect();
            let given: Vec<f32> = (0..rows.len()).map(&mut core).collect();
            let holding = |distances: &Vec<f64>| {
                let each = distances.iter().zip(&points.weights);
                let mut all: Vec<f64> = each.flat_map(|(&d, &w)| vec![d; w as usize]).collect();
                *all.select_nth_unstable_by(39, f64::total_cmp).1 as f32
            };
            let holding: Vec<f32> = distances.iter().map(holding).collect();
            let cheapest = |(distances, &own): (&Vec<f64>, &f32)| {
                let key =
                    |point: usize| reference.key(own.max(cores[point]).into(), distances[point]);
                let edges = (0..points.len()).map(|s| (key(s), points.point(s), points.rows[s]));
                let (key, _, row) = edges.reduce(|a, b| if b < a { b } else { a }).unwrap();
                (row, key.0 as f32, key.1 as f32, own)
            };
            let expected = [&given, &holding]
                .map(|own| distances.iter().zip(own).map(cheapest).collect::<Vec<_>>());
            let least = |distances: &Vec<f64>| {
                [0..1, 1..20, 20..300]
                    .map(|group| distances[group].iter().fold(f32::MAX, |m, &d| m.min(d as f32)))
            };
            let least: Vec<f32> = distances.iter().flat_map(least).collect();

            let (norm, coordinates) = (metric.norm(), points.coordinates.clone());
            let groups =
                Groups { coordinates, stride: points.stride, ends: vec![1, 20, 300], norm };
            for (backend, name) in &backends {
                let backend: &dyn Distances<f32> = &**backend;
                let found =
                    backend.index_groups(groups.clone()).unwrap().distances(&queries).unwrap();
                // The squares from one far clump to another are rounded.
                let slack = if *name == GPU && is_software { 1e-6 } else { 0.0 };
                let close = |(a, b): (&f32, &f32)| (a - b).abs() <= slack * b;
                assert!(
                    found.len() == least.len() && found.iter().zip(&least).all(close),
                    "{name}"
                );
                for search in [Search::KdTree, Search::BruteForce] {
                    let mut index = backend.index(Arc::new(points.clone()), norm, search).unwrap();
                    let counted = index.core_distances(Queries::Points(&queries), 40, span);
                    assert!(counted.unwrap() == holding, "{metric} {search:?} on {name}");
                    let point = |row| points.rows.iter().position(|&first| first == row).unwrap();
                    index.set_core_distances(&|row| cores[point(row)], 1.0).unwrap();
                    for (own, expected) in
                        [CoreDistances::Given(&given), CoreDistances::MinSamples(40)]
                            .into_iter()
                            .zip(&expected)
                    {
                        let edges = index.cheapest_edges(queries.clone(), own, span).unwrap();
                        let edges =
                            edges.iter().map(|l| (l.row, l.key.reach, l.key.distance, l.core));
                        assert!(
                            edges.eq(expected.iter().copied()),
                            "{metric} {search:?} on {name}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
#[cfg(feature = "gpu")]
fn a_gpu_predicts_what_the_cpu_does() {
    let cases = [
        (Metric::Euclidean, 2, Search::KdTree, 5, 1.0),
        (Metric::Euclidean, 40, Search::BruteForce, 30, 0.5),
        (Metric::Manhattan, 3, Search::BruteForce, 1, 1.3),
        (Metric::Chebyshev, 2, Search::KdTree, 20, 1.0),
    ];
    for (metric, columns, search, min_samples, alpha) in cases {
        let engine = gpu(search);
        let rows = engine.size(30_000, 700);
        let all = clumps(3, 2 * rows, columns, 8).on_grid(64.0);
        let (fitted, mut new) = (all.take(0..rows).single(), all.take(rows / 2..2 * rows).single());
        // Every point is as far from this row as any other, and it needs a scale of its own.
        new.values[0] = 3e38;
        let settings =
            Hdbscan::new().metric(metric).search(search).alpha(alpha).device(Device::Cpu);
        let fit =
            settings.min_cluster_size(25).min_samples(min_samples).fit(fitted.points()).unwrap();
        let answers = |device: Device| {
            let predictor = fit.predictor(fitted.points()).unwrap().device(device);
            let found = predictor.predict(new.points()).unwrap();
            assert_eq!(found.device(), device);
            let places =
                (found.labels().to_vec(), found.probabilities().to_vec(), found.neighbours());
            (places, found.assign_noise().unwrap(), found.top_memberships(4).unwrap())
        };
        let expected = answers(Device::Cpu);
        assert!(fit.n_clusters() > 1 && expected.0.0.contains(&-1), "{metric}");
        assert!(answers(engine.device) == expected, "{metric} on {engine:?}");
    }
}
