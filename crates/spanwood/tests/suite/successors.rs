//! Both backends label a directed 1-out graph as a serial walk does.

use spanwood::{Device, Search};
use spanwood_gpu::{Api, Gpu};

use crate::data::Random;
use crate::engines::gpu;

/// The least node of each node's part, and whether each node is on a cycle.
fn walk(successor: &[u32]) -> (Vec<u32>, Vec<bool>) {
    let mut roots = vec![None; successor.len()];
    let mut on_cycle = vec![false; successor.len()];
    for start in 0..successor.len() {
        let (mut node, mut path) = (start, Vec::new());
        while roots[node].is_none() {
            roots[node] = Some(start as u32);
            path.push(node);
            node = successor[node] as usize;
        }
        let root = roots[node];
        path.iter().for_each(|&node| roots[node] = root);
        let cycle = path.into_iter().skip_while(|&other| other != node);
        cycle.for_each(|node| on_cycle[node] = true);
    }
    (roots.into_iter().flatten().collect(), on_cycle)
}

fn check(nodes: usize, label: impl Fn(&[u32]) -> (Vec<u32>, Vec<bool>)) {
    let mut random = Random(5);
    let graphs: [(&str, Vec<usize>); 8] = [
        ("one loop", vec![0]),
        ("loops", (0..nodes).collect()),
        ("star", vec![nodes / 2; nodes]),
        ("path up", (0..nodes).map(|node| (node + 1).min(nodes - 1)).collect()),
        ("path down", (0..nodes).map(|node| node.saturating_sub(1)).collect()),
        ("one cycle", (0..nodes).map(|node| (node + 1) % nodes).collect()),
        ("cycles", random.permutation(nodes)),
        ("random", (0..nodes).map(|_| random.below(nodes)).collect()),
    ];
    for (name, successor) in graphs {
        let successor: Vec<u32> = successor.into_iter().map(|node| node as u32).collect();
        let ((roots, closes), (expected, on_cycle)) = (label(&successor), walk(&successor));
        assert!(roots == expected, "{name}");
        let mut dropped = vec![0; roots.len()];
        for node in (0..roots.len()).filter(|&node| closes[node]) {
            assert!(on_cycle[node], "{name}: node {node}");
            dropped[roots[node] as usize] += 1;
        }
        assert!(roots.iter().all(|&root| dropped[root as usize] == 1), "{name}");
    }
}

#[test]
fn on_the_cpu() {
    check(2_000_000, |successor| {
        let parts = spanwood_cpu::label(successor);
        (parts.roots, parts.closes)
    });
}

#[test]
fn on_the_gpu() {
    let engine = gpu(Search::Auto);
    let card = match engine.device {
        Device::Cuda(number) => Gpu::open(Api::Cuda, number),
        Device::Wgpu(number) => Gpu::open(Api::Wgpu, number),
        other => panic!("{other} is no GPU"),
    };
    let card = card.unwrap();
    check(engine.size(10_000_000, 20_000), |successor| card.label(successor).unwrap());
}
