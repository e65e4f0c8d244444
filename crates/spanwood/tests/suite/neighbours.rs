//! The k nearest rows and those within a radius, against sorting every distance.

use std::ops::ControlFlow;

use spanwood::{Metric, Search, Stage};
use spanwood_core::{
    Backend, Copies, DisjointSets, Distances, Queries, Reader, RowListing, Source, Span, Stored,
};

use crate::data::{Table, clumps, renumbered};
use crate::engines::open_backends;

type List = Vec<(f64, usize)>;

/// Every row by distance and then by number. The values are small integers, so sums are exact.
fn sorted(table: &Table, query: &[f64], metric: Metric) -> List {
    let distance = |row: &[f64]| {
        let gaps = row.iter().zip(query).map(|(a, b)| (a - b).abs());
        match metric {
            Metric::Euclidean => gaps.map(|gap| gap * gap).sum::<f64>().sqrt(),
            Metric::Manhattan => gaps.sum(),
            _ => gaps.fold(0.0, f64::max),
        }
    };
    let mut list: List = table.rows().map(distance).zip(0..).collect();
    list.sort_by(|a, b| a.partial_cmp(b).unwrap());
    list
}

/// Each backend, and then a GPU that differs in whether it prepares the points itself.
pub fn backends() -> Vec<(Box<dyn Backend>, &'static str)> {
    let all = open_backends().into_iter();
    #[cfg(feature = "gpu")]
    let all = all.chain([{
        let mut gpu = crate::engines::open_gpu();
        gpu.trusts_f64 = !gpu.trusts_f64;
        (Box::new(gpu) as _, "the GPU, with the other way to prepare points")
    }]);
    all.collect()
}

fn host<V>(stored: Stored<V>) -> Vec<V> {
    let Stored::Host(values) = stored else { panic!("the result is on a GPU") };
    values
}

#[test]
fn ties_and_copies_go_to_the_lower_row_on_every_backend() {
    let span = Span::silent(Stage::Searching);
    let cases = [
        (Metric::Euclidean, 3, 14.0, Search::KdTree, 4.0),
        (Metric::Chebyshev, 2, 300.0, Search::KdTree, 40.0),
        (Metric::Euclidean, 20, 3.0, Search::BruteForce, 3.0),
        (Metric::Manhattan, 3, 40.0, Search::BruteForce, 9.0),
    ];
    for (metric, columns, steps, search, radius) in cases {
        let all = clumps(4, 340, columns, 4).on_grid(steps);
        let (fitted, new) = (all.take(0..300), all.take(280..340));
        let (single, new_single) = (fitted.single(), new.single());
        let source =
            Source { gain: 16.0, ..Source::new(Reader { points: single.points(), metric }) };
        for (backend, name) in backends() {
            let backend: &dyn Distances<f32> = &*backend;
            let (index, row_map) =
                backend.index_rows(&source, search, &|_| ControlFlow::Continue(())).unwrap();
            let (unit, copies) = (row_map.unit, &Copies::new(row_map.repeats, 300));
            for (are_own, exclude_self) in [(true, true), (true, false), (false, false)] {
                let (table, queries) = match are_own {
                    true => (&fitted, Queries::Own),
                    false => {
                        (&new, Queries::Rows(Reader { points: new_single.points(), metric }, unit))
                    }
                };
                let mut expected = Vec::from_iter(table.rows().map(|q| sorted(&fitted, q, metric)));
                for (query, list) in expected.iter_mut().enumerate() {
                    list.retain(|&(_, row)| !exclude_self || row != query);
                }
                let (count, keep_on_gpu) = (expected.len(), false);
                let listing =
                    RowListing { copies, unit, queries: count, are_own, exclude_self, keep_on_gpu };
                let case = format!("{metric} {search:?} on {name}, own {are_own} {exclude_self}");

                for k in [2 - usize::from(!are_own), 40, 150] {
                    let k = k + usize::from(are_own && !exclude_self);
                    let found = index.nearest_rows(queries, k, &listing, span).unwrap();
                    assert!(!found.underflows, "{case}");
                    let found: List =
                        host(found.distances).into_iter().zip(host(found.rows)).collect();
                    assert_eq!(found.len(), count * k, "{case}");
                    for (found, expected) in found.chunks(k).zip(&expected) {
                        assert_eq!(found, &expected[..k], "{case}, k {k}");
                    }
                }

                let lists = index.within(queries, unit.squared_within(radius), span).unwrap();
                let found = listing.all(&lists).unwrap();
                let pairs: List = found.distances.into_iter().zip(found.rows).collect();
                for (ends, expected) in found.starts.windows(2).zip(&expected) {
                    let within = expected.partition_point(|&(distance, _)| distance <= radius);
                    assert_eq!(pairs[ends[0]..ends[1]], expected[..within], "{case}");
                }
                assert!(found.starts.windows(2).any(|ends| ends[1] - ends[0] > 40), "{case}");
            }
        }
    }
}

#[test]
fn core_points_and_their_components_are_those_of_every_pair_on_every_backend() {
    let (observer, span) = (&|_| ControlFlow::Continue(()), Span::silent(Stage::Searching));
    let cases = [(Metric::Euclidean, 3, 30.0, 2.0, 6), (Metric::Chebyshev, 2, 300.0, 7.0, 3)];
    for (metric, columns, steps, radius, min_samples) in cases {
        let table = clumps(5, 900, columns, 5).on_grid(steps);
        let near =
            |row| sorted(&table, row, metric).into_iter().take_while(|near| near.0 <= radius);
        let lists =
            Vec::from_iter(table.rows().map(|row| Vec::from_iter(near(row).map(|near| near.1))));
        let are_core = Vec::from_iter(lists.iter().map(|list| list.len() >= min_samples));
        let mut sets = DisjointSets::new(lists.len());
        for (row, list) in lists.iter().enumerate().filter(|&(row, _)| are_core[row]) {
            list.iter()
                .filter(|&&other| are_core[other])
                .for_each(|&other| sets.unite(row as u32, other as u32));
        }
        let single = table.single();
        let source = Source::new(Reader { points: single.points(), metric });
        for (backend, name) in backends() {
            let backend: &dyn Distances<f32> = &*backend;
            let (index, row_map) = backend.index_rows(&source, Search::KdTree, observer).unwrap();
            let radius = row_map.unit.squared_within(radius);
            let is_first =
                |&row: &usize| row_map.repeats.iter().all(|repeat| repeat[1] as usize != row);
            let firsts = || (0..lists.len()).filter(is_first);
            let found = index.are_core(radius, min_samples, span).unwrap();
            assert!(firsts().all(|row| found[row] == are_core[row]), "{name}");
            let [ours, expected] =
                [index.components_within(radius, &are_core, observer).unwrap(), sets.roots()]
                    .map(|components| renumbered(firsts().map(|row| components[row] as i32)));
            assert_eq!(ours, expected, "{name}");
        }
    }
}
