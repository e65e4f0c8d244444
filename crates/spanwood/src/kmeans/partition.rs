//! The result of k-means.

use spanwood_core::{Fit, Real, Task};

use crate::{Device, Warning};

/// What [`KMeans`](super::KMeans) found.
#[derive(Debug, Clone)]
pub struct Partition {
    pub(super) centres: Vec<f64>,
    pub(crate) columns: usize,
    pub(super) labels: Vec<i32>,
    pub(super) distances: Vec<f64>,
    pub(super) inertia: f64,
    pub(super) iterations: usize,
    pub(super) device: Device,
    pub(super) warnings: Vec<Warning>,
}

impl Partition {
    /// A backend's result in the caller's units, as if the CPU had found it.
    pub(super) fn new<T: Real>(Fit { outcome, iterations, layout }: Fit<T>, task: &Task) -> Self {
        let (asked, mut found) = (task.plan.clusters, 0);
        let mut used = vec![false; asked];
        let all_used = outcome.labels.iter().any(|&label| {
            found += usize::from(!std::mem::replace(&mut used[label as usize], true));
            found == asked
        });
        let short = !all_used && task.plan.max_iter > 0;
        let wanted = if task.plan.distances { &outcome.distances[..] } else { &[] };
        Self {
            centres: layout.restore(&outcome.centres),
            inertia: layout.inertia(outcome.inertia, task.weights),
            distances: wanted
                .iter()
                .map(|squared| layout.unit.distance(squared.to_f64()))
                .collect(),
            columns: task.points.columns(),
            labels: bytemuck::cast_vec(outcome.labels),
            iterations,
            device: Device::Cpu,
            warnings: Vec::from_iter(short.then_some(Warning::FewerClusters { found, asked })),
        }
    }

    /// The centres, one after another.
    pub fn centres(&self) -> &[f64] {
        &self.centres
    }

    /// Each row's nearest centre, the first on ties. Under the cosine metric, a sparse row of zeros
    /// has [`NOISE`](crate::NOISE).
    pub fn labels(&self) -> &[i32] {
        &self.labels
    }

    /// The centres and the labels, without a copy.
    pub fn into_parts(self) -> (Vec<f64>, Vec<i32>) {
        (self.centres, self.labels)
    }

    /// Each row's distance to its centre, unless those were [not wanted](super::KMeans::distances).
    pub fn distances(&self) -> &[f64] {
        &self.distances
    }

    /// The weighted sum of the rows' squared distances to their centres, or under the cosine metric
    /// of their distances.
    pub fn inertia(&self) -> f64 {
        self.inertia
    }

    /// The iterations of the start that was kept.
    pub fn n_iter(&self) -> usize {
        self.iterations
    }

    /// The device that ran.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
