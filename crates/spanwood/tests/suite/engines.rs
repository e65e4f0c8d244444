//! The combinations of device and search under test.

use std::ops::ControlFlow;
#[cfg(feature = "gpu")]
use std::sync::LazyLock;

use proptest::test_runner::{Config, RngSeed};
use spanwood::{Clustering, Device, Error, Hdbscan, Metric, Points, Search};
use spanwood_core::{
    Backend, CoreDistances, Distances, Observer, ReachabilityTree, Reader, Real, RowMap, Source,
};
use spanwood_cpu::{Cpu, InstructionSet};
#[cfg(feature = "gpu")]
use spanwood_gpu::{Api, Gpu};

/// The name of the GPU among [`open_backends`].
pub const GPU: &str = "the GPU";

#[derive(Debug, Clone, Copy)]
pub struct Engine {
    pub device: Device,
    pub search: Search,
    /// A software driver is slow, and rounds a multiply-add twice.
    pub software: bool,
}

impl Engine {
    pub fn fit(self, settings: &Hdbscan, points: Points) -> Clustering {
        let settings = settings.clone().device(self.device).search(self.search);
        let clustering = settings.fit(points).unwrap_or_else(|e| panic!("{self:?}: {e}"));
        assert_eq!(clustering.device(), self.device);
        clustering
    }

    /// The full size, or a small one for a software driver.
    pub fn size(self, full: usize, small: usize) -> usize {
        if self.software { small } else { full }
    }

    /// The nodes of a large graph.
    pub fn graph_size(self) -> usize {
        self.size(if self.device == Device::Cpu { 2_000_000 } else { 10_000_000 }, 20_000)
    }
}

pub fn cpu(search: Search) -> Engine {
    Engine { device: Device::Cpu, search, software: false }
}

#[cfg(feature = "gpu")]
pub fn gpu(search: Search) -> Engine {
    static FOUND: LazyLock<(Device, bool)> = LazyLock::new(|| {
        let name = std::env::var("SPANWOOD_TEST_DEVICE").unwrap_or("wgpu".to_owned());
        let device: Device = name.parse().unwrap();
        let statuses = spanwood::devices();
        let status = statuses.iter().find(|s| s.device == device && s.usable);
        let status = status.unwrap_or_else(|| panic!("{device} cannot run: {statuses:?}"));
        (device, status.description.contains("in software"))
    });
    Engine { device: FOUND.0, search, software: FOUND.1 }
}

/// The backend of the GPU under test.
#[cfg(feature = "gpu")]
pub fn open_gpu() -> Gpu {
    match gpu(Search::Auto).device {
        Device::Cuda(number) => Gpu::open(Api::Cuda, number).unwrap(),
        Device::Wgpu(number) => Gpu::open(Api::Wgpu, number).unwrap(),
        other => panic!("{other} is no GPU"),
    }
}

/// A backend's own result.
pub fn solve<T: Real>(
    backend: &dyn Distances<T>,
    points: Points,
    metric: Metric,
    min_samples: usize,
    search: Search,
) -> Result<(ReachabilityTree<T>, RowMap), Error> {
    let silent: Observer = &|_| ControlFlow::Continue(());
    let check = &|row_map: &RowMap| match row_map.missing.len() == points.rows() {
        true => row_map.check_finite(),
        false => Ok(()),
    };
    let source = Source { check, ..Source::new(Reader { points, metric }) };
    let (index, row_map) = backend.index_rows(&source, search, silent)?;
    Ok((
        index.spanning_tree(CoreDistances::MinSamples(min_samples), T::from_f64(1.0), silent)?,
        row_map,
    ))
}

/// One engine of each backend, the CPU first.
pub fn engines_for(search: Search) -> Vec<Engine> {
    vec![
        cpu(search),
        #[cfg(feature = "gpu")]
        gpu(search),
    ]
}

pub fn engines() -> Vec<Engine> {
    [Search::KdTree, Search::BruteForce].map(engines_for).concat()
}

/// One engine of each backend, for jobs that have no choice of search.
pub fn backends() -> Vec<Engine> {
    engines_for(Search::Auto)
}

/// The CPU's backend on each instruction set, and then the GPU's, with their names.
pub fn open_backends() -> Vec<(Box<dyn Backend>, &'static str)> {
    let cpu = |set: InstructionSet| (Box::new(Cpu(set)) as _, set.name());
    let all = InstructionSet::all().into_iter().map(cpu);
    #[cfg(feature = "gpu")]
    let all = all.chain([(Box::new(open_gpu()) as _, GPU)]);
    all.collect()
}

/// That many cases of a property, the same on every run.
pub fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

pub fn weights(clustering: &Clustering) -> Vec<f64> {
    clustering.spanning_tree().map(|edge| edge.weight).collect()
}

/// Asserts that two fits agree to the last bit, without printing a million values if they do not.
#[track_caller]
pub fn assert_same(a: &Clustering, b: &Clustering, engine: Engine) {
    assert!(a.core_distances() == b.core_distances(), "core distances on {engine:?}");
    assert!(weights(a) == weights(b), "weights on {engine:?}");
    assert!(a.labels() == b.labels(), "labels on {engine:?}");
    assert!(a.probabilities() == b.probabilities(), "probabilities on {engine:?}");
}
