//! Both backends label a directed 1-out graph as a serial walk does.

use proptest::prelude::*;
use spanwood::Successors;

use crate::data::Random;
use crate::engines::{Engine, backends, cases};

/// Each node's component, and whether it is on a cycle.
fn walk(successor: &[usize]) -> (Vec<u32>, Vec<bool>) {
    let mut labels = vec![None; successor.len()];
    let mut on_cycle = vec![false; successor.len()];
    let mut count = 0;
    for start in 0..successor.len() {
        let (mut node, mut path) = (start, Vec::new());
        while labels[node].is_none() {
            labels[node] = Some(count);
            path.push(node);
            node = successor[node];
        }
        let label = labels[node];
        count += u32::from(label == Some(count));
        path.iter().for_each(|&node| labels[node] = label);
        let cycle = path.into_iter().skip_while(|&other| other != node);
        cycle.for_each(|node| on_cycle[node] = true);
    }
    (labels.into_iter().flatten().collect(), on_cycle)
}

fn check(engine: Engine, name: &str, successor: &[usize]) {
    let found = Successors::new().device(engine.device).label(successor).unwrap();
    let (labels, on_cycle) = walk(successor);
    assert!(
        bytemuck::cast_slice::<_, u32>(found.labels()) == labels,
        "labels of {name} on {engine:?}"
    );
    assert!(found.on_cycle() == on_cycle, "cycles of {name} on {engine:?}");
    assert_eq!(found.n_components(), labels.iter().max().map_or(0, |&last| last as usize + 1));
    assert_eq!(found.device(), engine.device);
}

proptest! {
    #![proptest_config(cases(100))]

    #[test]
    fn small_graphs_equal_a_walk(draws in prop::collection::vec(0..1000usize, 0..200)) {
        let successor: Vec<usize> = draws.iter().map(|draw| draw % draws.len()).collect();
        backends().into_iter().for_each(|engine| check(engine, "a small graph", &successor));
    }
}

#[test]
fn long_paths_stars_and_cycles_equal_a_walk() {
    for engine in backends() {
        let (nodes, mut random) = (engine.graph_size(), Random(5));
        let order = random.permutation(nodes);
        let shuffled = |next: &dyn Fn(usize) -> usize| {
            let mut successor = vec![0; nodes];
            (0..nodes).for_each(|at| successor[order[at]] = order[next(at)]);
            successor
        };
        let (up, around) = (|node: usize| (node + 1).min(nodes - 1), |node| (node + 1) % nodes);
        check(engine, "no nodes", &[]);
        check(engine, "one loop", &[0]);
        check(engine, "loops", &Vec::from_iter(0..nodes));
        check(engine, "a star", &vec![nodes - 1; nodes]);
        check(engine, "a path up", &Vec::from_iter((0..nodes).map(up)));
        check(engine, "a path down", &Vec::from_iter((0..nodes).map(|n| n.saturating_sub(1))));
        check(engine, "a shuffled path", &shuffled(&up));
        check(engine, "one cycle", &Vec::from_iter((0..nodes).map(around)));
        check(engine, "a shuffled cycle", &shuffled(&around));
        check(
            engine,
            "a long tail on a long cycle",
            &shuffled(&|n| around(n).max(n / (nodes - 1) * nodes / 2)),
        );
        check(engine, "cycles", &order);
        check(engine, "random", &Vec::from_iter((0..nodes).map(|_| random.below(nodes))));
    }
}

#[test]
fn a_successor_that_is_no_node_is_named() {
    for engine in backends() {
        let settings = Successors::new().device(engine.device);
        assert_eq!(
            settings.label(&[0, 3, 4]).unwrap_err().to_string(),
            "successor[1] is 3, but it must be below 3, the number of nodes"
        );
        assert_eq!(
            settings.label(&[0i64, -1]).unwrap_err().to_string(),
            "successor[1] is -1, but nodes are numbered from 0"
        );
    }
}
