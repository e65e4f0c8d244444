//! Both backends move a graph's nodes as the formulas say, and a map is the same on each.

use proptest::prelude::*;
use spanwood::{Device, Metric, Model, NeighborMap, Points, Stage, Topics};
use spanwood_core::map::{DAMPING, ForceLayout, GRAVITY, Link, Links};
use spanwood_core::{Backend, Span};
use spanwood_cpu::Cpu;

use crate::data::Random;
use crate::engines::{GPU, backends, cases, open_backends};

/// The layout, a node at a time and in f64.
fn plain(layout: &ForceLayout) -> Vec<f64> {
    let (nodes, dimensions) = (layout.links.nodes(), layout.dimensions);
    let mut positions = Vec::from_iter(layout.start.iter().map(|&x| f64::from(x)));
    for step in 0..layout.steps {
        let gap = |a: usize, b: usize, axis: usize| {
            positions[b * dimensions + axis] - positions[a * dimensions + axis]
        };
        let q = |a, b| 1.0 / (1.0 + (0..dimensions).map(|at| gap(a, b, at).powi(2)).sum::<f64>());
        let moved = |at: usize| {
            let (node, axis, x) = (at / dimensions, at % dimensions, positions[at]);
            let links = layout.links.of(node);
            let total = links.iter().map(|link| f64::from(link.weight)).sum::<f64>().max(1.0);
            let (mut force, mut curvature) = (-f64::from(GRAVITY) * x, f64::from(DAMPING));
            for (other, weight) in links.iter().map(|link| (link.node as usize, link.weight)) {
                force += f64::from(weight) / total * q(node, other) * gap(node, other, axis);
                curvature += f64::from(weight) / total * q(node, other);
            }
            for other in layout.offsets(step).map(|offset| (node + offset as usize) % nodes) {
                force -=
                    f64::from(layout.repulsion) * q(node, other).powi(2) * gap(node, other, axis);
            }
            x + f64::from(layout.rate(step)) * force / curvature
        };
        positions = (0..positions.len()).map(moved).collect();
    }
    positions
}

/// Only CUDA promises to divide and to fuse as the host does.
fn gives_the_cpus_bits(device: Device) -> bool {
    matches!(device, Device::Cpu | Device::Cuda(_))
}

proptest! {
    #![proptest_config(cases(40))]

    #[test]
    fn steps_equal_the_formulas(
        nodes in prop_oneof![1..40usize, 500..1200usize],
        k in 1..24usize,
        dimensions in prop::sample::select(&[1, 2, 2, 5, 16][..]),
        seed: u64,
    ) {
        let mut random = Random(seed);
        let mut link =
            |_| Link { node: random.below(nodes) as u32, weight: 7.0 * random.below(4) as f32 };
        let links = &Links { k, table: (0..nodes * k).map(&mut link).collect() };
        let start = &Vec::from_iter((0..nodes * dimensions).map(|_| 4.0 * random.bell() as f32));
        let layout = &ForceLayout { links, dimensions, start, repulsion: 0.05, steps: 3 };
        let run = |backend: &dyn Backend| backend.lay_out(layout, Span::silent(Stage::Layout)).unwrap();

        let (expected, on_cpu) = (plain(layout), run(&Cpu::default()));
        let gpu_may_differ = backends().iter().any(|engine| !gives_the_cpus_bits(engine.device));
        for (backend, name) in open_backends() {
            let found = run(&*backend);
            let errors = found.iter().zip(&expected).map(|(&a, b)| (f64::from(a) - b).abs());
            prop_assert!(found.len() == expected.len() && errors.clone().all(|error| error < 1e-4));
            prop_assert!(found == on_cpu || name == GPU && gpu_may_differ, "{name}");
        }
    }
}

const COLUMNS: usize = 20;
const GROUPS: usize = 6;

/// Rows around random centres. Row `i` is in group `i % GROUPS`.
fn groups(rows: usize) -> Vec<f32> {
    let mut random = Random(3);
    let centres = Vec::from_iter((0..GROUPS * COLUMNS).map(|_| 4.0 * random.bell()));
    centres.iter().cycle().take(rows * COLUMNS).map(|x| (x + random.bell()) as f32).collect()
}

#[test]
fn every_backend_keeps_groups_together_and_cuda_gives_the_cpus_bits() {
    for (engine, dimensions) in backends().into_iter().flat_map(|e| [(e, 2), (e, 5)]) {
        let rows = if engine.device == Device::Cpu { 3000 } else { engine.size(50_000, 300) };
        let (values, settings) = (groups(rows), NeighborMap::new().n_components(dimensions));
        let points = Points::new(&values, COLUMNS).unwrap();
        let map = settings.clone().device(engine.device).fit(points).unwrap();
        assert_eq!(map.device(), engine.device);

        let places = Vec::from_iter(map.coordinates().chunks(dimensions));
        let squared = |a: usize, b: usize| -> f32 {
            places[a].iter().zip(places[b]).map(|(x, y)| (x - y) * (x - y)).sum()
        };
        for row in (0..rows).step_by(rows / 100 + 1) {
            let others = (0..rows).filter(|&other| other != row);
            let nearest = others.min_by(|&a, &b| squared(row, a).total_cmp(&squared(row, b)));
            assert_eq!(nearest.unwrap() % GROUPS, row % GROUPS, "row {row} on {engine:?}");
        }
        if gives_the_cpus_bits(engine.device) {
            let on_cpu = settings.device(Device::Cpu).threads(3).fit(points).unwrap();
            assert!(map.coordinates() == on_cpu.coordinates(), "{dimensions} axes on {engine:?}");
        }
    }
}

#[test]
fn topics_and_a_saved_model_give_the_same_map() {
    let (values, on_cpu) = (groups(300), NeighborMap::new().device(Device::Cpu));
    let points = Points::new(&values, COLUMNS).unwrap();
    let map = on_cpu.clone().metric(Metric::Manhattan).n_neighbors(7).fit(points).unwrap();
    let topics = Topics::new().metric(Metric::Manhattan).n_neighbors(7).device(Device::Cpu);
    let of_topics = on_cpu.fit_topics(&topics.fit(points).unwrap()).unwrap();
    assert_eq!(
        (of_topics.coordinates(), of_topics.settings()),
        (map.coordinates(), map.settings())
    );

    let mut file = Vec::new();
    Model::map(map.clone(), points).unwrap().write(&mut file).unwrap();
    let model = Model::read(&file[..]).unwrap();
    let predictor = model.fitted_map().unwrap().predictor(model.points().unwrap()).unwrap();
    assert_eq!(predictor.predict(points).unwrap().coordinates(), map.coordinates());
    assert!(model.predict(points).unwrap_err().to_string().contains("no labels"));
}
