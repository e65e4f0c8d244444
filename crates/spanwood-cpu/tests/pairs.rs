//! Sums over all pairs, and the tree whose ties go to the densest ends, against plain loops on every
//! instruction set that this processor has.

mod common;

use std::sync::Arc;

use common::{blobs, distance, noise, table};
use spanwood_core::{
    Backend, DisjointSets, Distances, Exponent, Length, Norm, PairSums, Queries, Radius, Search,
    Span, Stage, Term, UniquePoints,
};
use spanwood_cpu::{Cpu, InstructionSet, PointsByCore};

fn plain_term(term: Term, point: usize, length: f64) -> f64 {
    let Term::InversePower { scales, exponent } = term else { return length };
    let inverse = if length.is_normal() { 1.0 / length } else { 0.0 };
    let base = (scales[point] * inverse).max(exponent.least_base());
    let Some(whole) = exponent.whole() else { return base.min(1.0).powf(exponent.0) };
    let step = |power: f64, bit| power * power * if whole >> bit & 1 == 1 { base } else { 1.0 };
    (0..whole.ilog2()).rev().fold(base, step)
}

#[test]
fn sums_have_the_bits_of_a_plain_loop() {
    // All but the first take several blocks.
    for (count, stride, wanted, length, exponent) in [
        (3, 1, 3, Length::Root, None),
        (1100, 2, 1100, Length::Squared, Some(1.0)),
        (1541, 3, 600, Length::Root, Some(3.0)),
        (700, 3, 700, Length::Arc(0.1), Some(1.5)),
        (530, 21, 1, Length::Root, None),
        (333, 384, 333, Length::Squared, Some(192.0)),
    ] {
        let coordinates = &table::<f64>([count, stride], blobs);
        let (points, weights) = (coordinates.chunks(stride), &table([count, 1], noise));
        let from =
            |own| Vec::from_iter(points.clone().map(|other| length.of(distance(own, other))));
        let lengths = Vec::from_iter(points.clone().map(from));
        let least = |own: &Vec<f64>| own.iter().copied().filter(|&x| x > 0.0).fold(1e9, f64::min);
        let scales = &Vec::from_iter(lengths.iter().map(least));
        let term = exponent
            .map_or(Term::Length, |power| Term::InversePower { scales, exponent: Exponent(power) });
        let expected = Vec::from_iter((0..wanted).map(|point| {
            let each = lengths[point].iter().zip(weights);
            each.fold(0.0, |sum, (&x, &weight)| plain_term(term, point, x).mul_add(weight, sum))
        }));
        let task =
            PairSums { coordinates, stride, norm: Norm::SquaredL2, weights, length, term, wanted };
        for set in InstructionSet::all() {
            let found = Cpu(set).pair_sums(&task, Span::silent(Stage::Hierarchy)).unwrap();
            assert!(found == expected, "{set:?}, {count} points of {stride} columns");
        }
    }
}

#[test]
fn the_densest_tree_is_kruskals() {
    let (count, span) = (500, Span::silent(Stage::SpanningTree));
    for seed in 0..24 {
        // The last column tells the points apart. On a grid, distances and core distances tie.
        let (stride, grid) = ([2, 4, 20][seed % 3], [1.0, 1e6][seed % 2]);
        let coordinates = table::<f64>([count, stride], |row, column| match stride - column {
            1 => (row / 11) as f64 * grid / 8.0 + (row % 11 * 99) as f64 * grid / 16.0,
            _ => (blobs(row + 11 * seed, column) * 3.0 * grid).floor(),
        });
        let largest_core = [0.0, 3.0, 12.0, 200.0][seed / 6] * grid;
        let mut cores =
            table::<f64>([count, 1], |row, _| (largest_core * noise(row, seed)).floor().powi(2));
        cores.sort_by(f64::total_cmp);
        let points = Arc::new(UniquePoints::numbered(coordinates, stride, vec![1; count]));

        let pairs = (0..count).flat_map(|b| (0..b).map(move |a| (a, b)));
        let reach = |a, b: usize| distance(points.point(a), points.point(b)).max(cores[b]);
        let mut expected = Vec::from_iter(pairs.map(|(a, b)| ([a as u32, b as u32], reach(a, b))));
        let order =
            |a: &([u32; 2], f64), b: &([u32; 2], f64)| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0));
        expected.sort_by(order);
        let mut sets = DisjointSets::new(count);
        expected.retain(|&([a, b], _)| {
            let joins = sets.find(a) != sets.find(b);
            sets.unite(a, b);
            joins
        });

        let (norm, listed) = (Norm::SquaredL2, [16, 1, 5, 16, count - 1][seed % 5]);
        let index = Cpu::default().index(points.clone(), norm, Search::Auto).unwrap();
        let lists = &index.nearest(Queries::Own, listed, Radius::ANY, span).unwrap();
        for set in InstructionSet::all() {
            let given = PointsByCore { points: &points, norm, cores: &cores, lists };
            let mut found = Cpu(set).densest_tree(given, span).unwrap();
            found.sort_by(order);
            assert!(found == expected, "{set:?}, seed {seed}");
        }
    }
}
