//! The components of a graph in which every node points at one node.

use std::ops::ControlFlow;

use spanwood_core::{Array, Cycles, Observer, Progress, Result, check_count};

use crate::device::Ran;
use crate::{Device, NodeId, Warning, threads};

/// The settings for labelling a directed 1-out graph, such as a map of nearest neighbours.
///
/// Each component of such a graph is one cycle, which may be a loop, and the trees that lead to it.
///
/// ```
/// use spanwood::Successors;
///
/// let components = Successors::new().label(&[1, 2, 1, 3, 3])?;
/// assert_eq!(components.labels(), [0, 0, 0, 1, 1]);
/// assert_eq!(components.on_cycle(), [false, true, true, true, false]);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
#[must_use]
pub struct Successors {
    device: Device,
    threads: Option<usize>,
}

impl Successors {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where to run. [`Device::Auto`] by default.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// The number of CPU threads. One for each core by default.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Labels the graph in which node `i` points at `successor[i]`.
    ///
    /// # Errors
    /// If a successor is not a node, or the device cannot do the job.
    pub fn label<N: NodeId>(&self, successor: &[N]) -> Result<Components> {
        self.label_with(successor, |_| ControlFlow::Continue(()))
    }

    /// Labels the graph, telling `progress` how far it has come, as
    /// [`Hdbscan::fit_with`](crate::Hdbscan::fit_with) does.
    ///
    /// # Errors
    /// As [`label`](Self::label), and [`Cancelled`](crate::Error::Cancelled) soon after the
    /// callback breaks.
    pub fn label_with<N: NodeId>(
        &self,
        successor: &[N],
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Components> {
        let Ran { result, device, warnings } =
            cycles(Array::list(successor), self.device, self.threads, &progress)?;
        Ok(Components {
            labels: result.labels.into_host(),
            count: result.components,
            on_cycle: result.on_cycle.into_host(),
            device,
            warnings,
        })
    }
}

/// [`Successors::label_with`], for a list that may be on a GPU.
pub fn cycles(
    successor: Array,
    device: Device,
    threads: Option<usize>,
    observer: Observer,
) -> Result<Ran<Cycles>> {
    check_count("nodes", successor.rows())?;
    threads::run(threads, || {
        device.run(&[successor], 8e-8 * successor.rows() as f64, |backend, arrays| {
            backend.cycles(&arrays[0], observer)
        })
    })
}

/// What [`Successors`] found.
#[derive(Debug, Clone)]
pub struct Components {
    labels: Vec<u32>,
    count: usize,
    on_cycle: Vec<bool>,
    device: Device,
    warnings: Vec<Warning>,
}

impl Components {
    /// Each node's component, numbered from 0 in the order of their first nodes.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// The number of components, and so of cycles.
    pub fn n_components(&self) -> usize {
        self.count
    }

    /// Whether each node's successors lead back to it.
    pub fn on_cycle(&self) -> &[bool] {
        &self.on_cycle
    }

    /// The device that labelled the graph.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
