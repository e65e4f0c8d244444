//! The combinations of device and search under test.

use std::sync::LazyLock;

use spanwood::{Clustering, Device, Hdbscan, Points, Search};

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
}

pub fn cpu(search: Search) -> Engine {
    Engine { device: Device::Cpu, search, software: false }
}

pub fn gpu(search: Search) -> Engine {
    static GPU: LazyLock<(Device, bool)> = LazyLock::new(|| {
        let name = std::env::var("SPANWOOD_TEST_DEVICE").unwrap_or("wgpu".to_owned());
        let device: Device = name.parse().unwrap();
        let statuses = spanwood::devices();
        let status = statuses.iter().find(|s| s.device == device && s.usable);
        let status = status.unwrap_or_else(|| panic!("{device} cannot run: {statuses:?}"));
        (device, status.description.contains("in software"))
    });
    Engine { device: GPU.0, search, software: GPU.1 }
}

pub fn engines() -> [Engine; 4] {
    [cpu(Search::Tree), cpu(Search::Tiles), gpu(Search::Tree), gpu(Search::Tiles)]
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
