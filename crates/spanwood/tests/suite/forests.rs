//! Both backends find the forest that a stable Kruskal's does.

use std::ops::ControlFlow;

use proptest::prelude::*;
use spanwood::{Error, Forest, Graph, SpanningForest, Stage, Weight};

use crate::data::{Random, renumbered};
use crate::engines::{Engine, backends, cases};

/// The forest's edges, ascending, and each node's tree.
fn kruskal<W: PartialOrd>(edges: &[(u32, u32, W)], nodes: usize, maximum: bool) -> [Vec<u32>; 2] {
    let mut parent: Vec<u32> = (0..nodes as u32).collect();
    let find = |parent: &mut [u32], mut node: u32| {
        while parent[node as usize] != node {
            parent[node as usize] = parent[parent[node as usize] as usize];
            node = parent[node as usize];
        }
        node
    };
    let mut kept: Vec<u32> = (0..edges.len() as u32).collect();
    kept.sort_by(|&a, &b| {
        let order = edges[a as usize].2.partial_cmp(&edges[b as usize].2).unwrap();
        if maximum { order.reverse() } else { order }
    });
    kept.retain(|&edge| {
        let (source, target, _) = edges[edge as usize];
        let (a, b) = (find(&mut parent, source), find(&mut parent, target));
        parent[a as usize] = b;
        a != b
    });
    kept.sort_unstable();
    let labels = renumbered((0..nodes as u32).map(|node| find(&mut parent, node) as i32));
    [kept, labels.into_iter().map(|label| label as u32).collect()]
}

fn find<W: Weight>(engine: Engine, edges: &[(u32, u32, W)], nodes: usize, maximum: bool) -> Forest {
    let (source, target, weights): (Vec<_>, Vec<_>, Vec<_>) = edges.iter().copied().collect();
    let graph = Graph::new(&source, &target).unwrap().weights(&weights).unwrap().nodes(nodes);
    let forest = SpanningForest::new().maximum(maximum).device(engine.device).find(graph).unwrap();
    assert_eq!(forest.device(), engine.device);
    forest
}

#[track_caller]
fn check<W: Weight + PartialOrd>(
    engine: Engine,
    edges: &[(u32, u32, W)],
    nodes: usize,
    maximum: bool,
) {
    let forest = find(engine, edges, nodes, maximum);
    let [kept, labels] = kruskal(edges, nodes, maximum);
    assert!(forest.edges() == kept, "edges on {engine:?}");
    assert!(bytemuck::cast_slice::<_, u32>(forest.labels()) == labels, "labels on {engine:?}");
    assert_eq!(forest.n_components(), nodes - kept.len());
}

/// Few nodes and few weights, so that there are loops, repeats and ties, and often several bands.
fn small_graph() -> impl Strategy<Value = (usize, Vec<(u32, u32, usize)>)> {
    (1..40u32, 1..=8usize).prop_flat_map(|(nodes, weights)| {
        let edge = (0..nodes, 0..nodes, 0..weights);
        (Just(nodes as usize + 2), prop::collection::vec(edge, 0..12 * nodes as usize))
    })
}

proptest! {
    #![proptest_config(cases(30))]

    #[test]
    fn small_graphs_equal_kruskal((nodes, edges) in small_graph(), maximum: bool) {
        for engine in backends() {
            macro_rules! with_weights {
                ($($weights:expr),*) => {$(
                    let weighted = edges.iter().map(|&(a, b, weight)| (a, b, $weights[weight]));
                    check(engine, &Vec::from_iter(weighted), nodes, maximum);
                )*};
            }
            let (single, double) = (1e9f32, 1e9f64);
            with_weights!(
                [0.0, -0.0, single, single.next_up(), -1e-45, 1e-45, f32::INFINITY, f32::NEG_INFINITY],
                [double.next_up(), double, -0.0, 0.0, -double, (-double).next_up(), 5e-324, f64::INFINITY],
                [3.0, 1.0, 2.0, 7.0, 1e6, 4.0, 5.0, 6.0f64],
                [(1 << 53) + 1, 1 << 53, i64::MIN, i64::MAX, -1, 0, 1 << 32, i64::MIN + 1],
                [u64::MAX, u64::MAX - 1, 0, 1, 1 << 63, (1 << 63) - 1, 1 << 32, 2],
                [u32::MAX, 0, 1, 1 << 31, 7, 8, 9, 10],
                [-1, 0, 1, i8::MIN, i8::MAX, 5, -5, 2]
            );
        }
    }
}

#[test]
fn large_graphs_of_every_shape_equal_kruskal() {
    for engine in backends() {
        let (size, mut random) = (engine.graph_size() / 2, Random(3));
        let mut shape = |nodes: usize, edge: &dyn Fn(usize, &mut Random) -> (usize, usize, f64)| {
            let edges = (0..size).map(|at| edge(at, &mut random));
            let edges = Vec::from_iter(edges.map(|(a, b, weight)| (a as u32, b as u32, weight)));
            check(engine, &edges, nodes, false);
        };
        let (dense, side) = (size / 200, (size / 2).isqrt());
        shape(size + 1, &|at, _| (at, at + 1, at as f64));
        shape(size + 1, &|at, _| (at, at + 1, -(at as f64)));
        shape(size + 1, &|at, _| (size, at, 1.0));
        shape(size, &|at, r| (at, (at + 1) % size, r.unit()));
        shape(size, &|at, r| (at / 2, at / 2 + [1, side][at % 2], r.below(4) as f64));
        shape(2 * size, &|_, r| (r.below(2 * size), r.below(2 * size), r.bell()));
        shape(dense, &|_, r| (r.below(dense), r.below(dense), 1.0));
        // Light edges join only near neighbours, so every band has something to add.
        shape(dense, &|_, r| {
            let (a, b) = (r.below(dense), r.below(dense));
            (a, b, (a ^ b) as f64 + r.unit())
        });
    }
}

#[test]
fn the_weight_is_the_exact_sum_rounded_once() {
    fn sum<W: Weight>(engine: Engine, weights: &[W]) -> f64 {
        let path = Vec::from_iter((0..).zip(weights).map(|(at, &weight)| (at, at + 1, weight)));
        let [least, most] = [false, true].map(|most| find(engine, &path, path.len() + 1, most));
        assert_eq!(least.weight().to_bits(), most.weight().to_bits());
        least.weight()
    }
    for engine in backends() {
        assert_eq!(sum::<f64>(engine, &[]), 0.0);
        assert_eq!(sum(engine, &[1e308, 1e308, 0.1, -1e308, -1e308]), 0.1);
        assert_eq!(sum(engine, &[0.1; 10]), 1.0);
        assert_eq!(sum(engine, &[-1.0, -f64::EPSILON / 2.0]), -1.0);
        assert_eq!(sum(engine, &[-1.0, -f64::EPSILON / 2.0, -5e-324]), -1.0 - f64::EPSILON);
        assert_eq!(sum(engine, &[5e-324; 3]), 1.5e-323);
        assert_eq!(sum(engine, &[f64::MAX; 2]), f64::INFINITY);
        assert_eq!(sum(engine, &[f32::MAX, f32::MAX]), 2.0 * f64::from(f32::MAX));
        assert_eq!(sum(engine, &[1e-45f32, -3.0, 3.0]), f64::from(1e-45f32));
        assert_eq!(sum(engine, &[f32::NEG_INFINITY, f32::MAX]), f64::NEG_INFINITY);
        assert!(sum(engine, &[f64::INFINITY, f64::NEG_INFINITY]).is_nan());
        assert_eq!(sum(engine, &[i64::MIN, i64::MAX, -2]), -3.0);
        assert_eq!(sum(engine, &[u64::MAX; 4]), 2f64.powi(66));
        let heavy = find(engine, &[(0, 1, u64::MAX), (1, 2, 2)], 3, false);
        assert_eq!(heavy.integer_weight(), Some((1 << 64) + 1));
        assert_eq!(sum(engine, &[-7i16, 2]), -5.0);
        assert_eq!(sum(engine, &vec![u32::MAX; 70_000]), 70_000.0 * f64::from(u32::MAX));
    }
}

#[test]
fn without_weights_the_earliest_edges_are_kept() {
    for engine in backends() {
        for maximum in [false, true] {
            let graph = Graph::new(&[4u64, 0, 1, 0, 2], &[4, 1, 0, 2, 1]).unwrap();
            let settings = SpanningForest::new().maximum(maximum).device(engine.device);
            let forest = settings.find(graph).unwrap();
            assert_eq!((forest.edges(), forest.weight()), (&[1, 3][..], 2.0));
            assert_eq!(forest.labels(), [0, 0, 0, 1, 2]);
            let nothing = settings.find(Graph::new::<u32>(&[], &[]).unwrap()).unwrap();
            assert_eq!((nothing.labels().len(), nothing.n_components()), (0, 0));
        }
    }
}

#[test]
fn a_bad_edge_is_named() {
    for engine in backends() {
        let settings = SpanningForest::new().device(engine.device);
        let message = |graph: Graph| settings.find(graph).unwrap_err().to_string();
        let (mut ends, zeros) = (vec![0i64; 20_000], vec![0; 20_000]);
        (ends[9_000], ends[19_000]) = (5, 1 << 32);
        let graph = Graph::new(&zeros, &ends).unwrap();
        assert_eq!(
            message(graph.nodes(5)),
            "target[9000] is 5, but it must be below 5, the number of nodes"
        );
        assert!(message(graph).starts_with("target[19000] is 4294967296, but it must be below"));
        let graph = Graph::new(&[0, 1, -2], &[1, 2, 0]).unwrap();
        assert_eq!(message(graph), "source[2] is -2, but nodes are numbered from 0");
        let graph = Graph::new(&[0, 1, 2], &[1, 2, 2]).unwrap();
        let nan = f64::from_bits(f64::NEG_INFINITY.to_bits() + 1);
        assert!(message(graph.weights(&[0.0, 1.0, nan]).unwrap()).starts_with("weight[2] is NaN"));
        assert!(message(graph.weights(&[f32::NAN; 3]).unwrap()).starts_with("weight[0] is NaN"));
        assert!(message(graph.nodes(usize::MAX)).contains("nodes, but the limit is 2147483647"));
        assert!(graph.weights(&[1]).unwrap_err().to_string().contains("weight has length 1"));
    }
}

#[test]
fn the_rounds_can_be_cancelled() {
    for engine in backends() {
        let graph = Graph::new(&[0, 1], &[1, 2]).unwrap();
        let result = SpanningForest::new().device(engine.device).find_with(graph, |progress| {
            if progress.stage == Stage::SpanningTree {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        assert_eq!(result.unwrap_err(), Error::Cancelled);
    }
}
