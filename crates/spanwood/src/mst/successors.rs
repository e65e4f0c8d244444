//! The components of a graph in which every node points at one node.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use spanwood_core::{Array, Observer, Progress, Result, check_count, checked_nodes};

use crate::device::{Ran, Stored};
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
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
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
        let Components { labels, count, on_cycle, device, warnings } =
            self.run(Array::list(successor), &progress)?;
        let (labels, on_cycle) = (labels.into_vec()?, on_cycle.into_vec()?);
        Ok(Components { labels, count, on_cycle, device, warnings })
    }

    /// As [`label_with`](Self::label_with), for a list of any type of integer and in any layout. If
    /// it is on a GPU, so are the result's lists.
    ///
    /// # Errors
    /// As that method, and if the array is no list of integers.
    pub fn label_stored_with(
        &self,
        successor: Array,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Components<Stored<i32>, Stored<bool>>> {
        self.run(successor, &progress)
    }

    fn run(
        &self,
        list: Array,
        observer: Observer,
    ) -> Result<Components<Stored<i32>, Stored<bool>>> {
        let list = checked_nodes("successor", list)?;
        check_count("nodes", list.rows())?;
        let Ran { result, device, warnings } = threads::run(self.threads, || {
            self.device.run(&[list], 8e-8 * list.rows() as f64, |backend, arrays| {
                backend.cycles(&arrays[0], observer)
            })
        })?;
        Ok(Components {
            labels: Stored::labels(result.labels).moved_to(list.gpu())?,
            count: result.components,
            on_cycle: Stored(result.on_cycle).moved_to(list.gpu())?,
            device,
            warnings,
        })
    }
}

/// What [`Successors`] found.
#[derive(Debug, Clone)]
pub struct Components<Labels = Vec<i32>, Flags = Vec<bool>> {
    labels: Labels,
    count: usize,
    on_cycle: Flags,
    device: Device,
    warnings: Vec<Warning>,
}

impl Components {
    /// Each node's component, numbered from 0 in the order of their first nodes.
    pub fn labels(&self) -> &[i32] {
        &self.labels
    }

    /// Whether each node's successors lead back to it.
    pub fn on_cycle(&self) -> &[bool] {
        &self.on_cycle
    }
}

impl<Labels, Flags> Components<Labels, Flags> {
    /// The [labels](Components::labels) and the [flags](Components::on_cycle), without a copy.
    pub fn into_parts(self) -> (Labels, Flags) {
        (self.labels, self.on_cycle)
    }

    /// The number of components, and so of cycles.
    pub fn n_components(&self) -> usize {
        self.count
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
