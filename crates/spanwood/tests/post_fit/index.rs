//! The searches from new points, at sizes that take several batches, on every instruction set.

use std::ops::ControlFlow;
use std::sync::Arc;

use spanwood::{Metric, Search, Stage};
use spanwood_core::{Cores, Groups, Reader, References, Searches, Sites, Span};
use spanwood_cpu::{Cpu, InstructionSet};

use crate::data::{Random, clumps};
use crate::wide_cases;

#[test]
fn searches_match_brute_force() {
    let span = Span::begin(&|_| ControlFlow::Continue(()), Stage::Predicting).unwrap();
    let mut reference = wide_cases(1).next().unwrap().1;
    (reference.single, reference.alpha) = (true, 1.0);
    for metric in [Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev] {
        for (columns, count, queries) in [(3, 4500, 530), (22, 500, 70)] {
            reference.metric = metric;
            // Two clumps lie so far out that the filter cannot resolve what is within them.
            let mut all = clumps(2, count + queries, columns, 9).on_grid(100.0);
            all.values.iter_mut().step_by(2 * columns).for_each(|value| *value += 1e6);
            let reader = Reader { points: all.points(), metric };
            let weights: Vec<u32> =
                (0..count + queries).map(|row| u32::from(row < count)).collect();
            let (sites, roster) = Sites::<f32>::new(reader, Some(&weights), 1.0).unwrap();
            let rows: Vec<u32> = (count as u32..(count + queries) as u32).collect();
            let queries = reader.coordinates::<f32>(&rows, roster.unit);
            let wide = |values: &[f32]| values.iter().map(|&v| f64::from(v)).collect::<Vec<_>>();
            let places = wide(&sites.coordinates);
            let from = |query: &[f32]| {
                let query = wide(query);
                places.chunks(sites.stride).map(|site| reference.distance(&query, site)).collect()
            };
            let distances: Vec<Vec<f64>> = queries.chunks(sites.stride).map(from).collect();

            let mut random = Random(5);
            let mut core = |_| roster.unit.squared(random.below(12) as f64) as f32;
            let cores: Vec<f32> = (0..sites.len()).map(&mut core).collect();
            let given: Vec<f32> = (0..rows.len()).map(&mut core).collect();
            let holding = |distances: &Vec<f64>| {
                let each = distances.iter().zip(&sites.weights);
                let mut all: Vec<f64> = each.flat_map(|(&d, &w)| vec![d; w as usize]).collect();
                *all.select_nth_unstable_by(39, f64::total_cmp).1 as f32
            };
            let found: Vec<f32> = distances.iter().map(holding).collect();
            let link = |(distances, &own): (&Vec<f64>, &f32)| {
                let key = |site: usize| reference.key(own.max(cores[site]).into(), distances[site]);
                let edges = (0..sites.len()).map(|s| (key(s), sites.site(s), sites.rows[s]));
                let (key, _, row) = edges.reduce(|a, b| if b < a { b } else { a }).unwrap();
                (row, key.0 as f32, key.1 as f32, own)
            };
            let expected =
                [&given, &found].map(|own| distances.iter().zip(own).map(link).collect::<Vec<_>>());
            let least = |distances: &Vec<f64>| {
                [0..1, 1..20, 20..300]
                    .map(|group| distances[group].iter().fold(f32::MAX, |m, &d| m.min(d as f32)))
            };
            let least: Vec<f32> = distances.iter().flat_map(least).collect();

            let (norm, coordinates) = (metric.norm(), sites.coordinates.clone());
            let groups = Groups { coordinates, stride: sites.stride, ends: vec![1, 20, 300], norm };
            for cpu in InstructionSet::all().into_iter().map(Cpu) {
                assert!(cpu.group_distances(&queries, &groups).unwrap() == least, "{cpu:?}");
                for search in [Search::Tree, Search::Tiles] {
                    let (sites, cores) = (Arc::new(sites.clone()), cores.clone());
                    let index =
                        cpu.index(References { sites, cores, norm, gain: 1.0, search }).unwrap();
                    for (own, expected) in
                        [Cores::Given(&given), Cores::Holding(40)].into_iter().zip(&expected)
                    {
                        let links = index.links(queries.clone(), own, span).unwrap();
                        let links =
                            links.iter().map(|l| (l.row, l.key.reach, l.key.distance, l.core));
                        assert!(links.eq(expected.iter().copied()), "{metric} {search:?} {cpu:?}");
                    }
                }
            }
        }
    }
}
