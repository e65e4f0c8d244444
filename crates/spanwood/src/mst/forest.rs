//! The minimum or maximum spanning forest of a list of edges.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use spanwood_core::{Array, EdgeList, Observer, Progress, Result, Total};

use crate::device::{Ran, Stored};
use crate::{Device, Graph, Warning, threads};

/// The settings of a spanning forest.
///
/// Ties go to the earlier edge, so the forest is that of a stable Kruskal's on every device.
///
/// ```
/// use spanwood::{Graph, SpanningForest};
///
/// let graph = Graph::new(&[0, 1, 2, 3], &[1, 2, 0, 4])?.weights(&[2.0, 0.5, 1.0, 7.0])?;
/// let forest = SpanningForest::new().find(graph)?;
/// assert_eq!(forest.edges(), [1, 2, 3]);
/// assert_eq!(forest.labels(), [0, 0, 0, 1, 1]);
/// assert_eq!(forest.weight(), 8.5);
/// # Ok::<(), spanwood::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct SpanningForest {
    maximum: bool,
    device: Device,
    threads: Option<usize>,
}

impl SpanningForest {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to find the heaviest forest. By default it is the lightest.
    pub fn maximum(mut self, maximum: bool) -> Self {
        self.maximum = maximum;
        self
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

    /// Finds the forest.
    ///
    /// # Errors
    /// If an edge has a node that does not exist or a weight that is NaN, or the device cannot do
    /// the job.
    pub fn find(&self, graph: Graph) -> Result<Forest> {
        self.find_with(graph, |_| ControlFlow::Continue(()))
    }

    /// Finds the forest, telling `progress` how far it has come, as
    /// [`Hdbscan::fit_with`](crate::Hdbscan::fit_with) does.
    ///
    /// # Errors
    /// As [`find`](Self::find), and [`Cancelled`](crate::Error::Cancelled) soon after the callback
    /// breaks.
    pub fn find_with(
        &self,
        graph: Graph,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Forest> {
        let Forest { edges, labels, components, weight, device, warnings } =
            self.run(graph.0, None, &progress)?;
        let (edges, labels) = (edges.into_vec()?, labels.into_vec()?);
        Ok(Forest { edges, labels, components, weight, device, warnings })
    }

    /// As [`find_with`](Self::find_with), but if any of the graph is on a GPU, so are the forest's
    /// lists.
    ///
    /// # Errors
    /// As that method.
    pub fn find_stored_with(
        &self,
        graph: Graph,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Forest<Stored<u32>, Stored<i32>>> {
        self.run(graph.0, graph.0.arrays().iter().find_map(Array::gpu), &progress)
    }

    fn run(
        &self,
        list: EdgeList,
        destination: Option<usize>,
        observer: Observer,
    ) -> Result<Forest<Stored<u32>, Stored<i32>>> {
        let list = EdgeList { maximum: self.maximum, ..list }.checked()?;
        let Ran { result, device, warnings } = threads::run(self.threads, || {
            self.device.run(&list.arrays(), 4e-8 * list.edges() as f64, |backend, arrays| {
                backend.spanning_forest(&list.over(arrays), observer)
            })
        })?;
        Ok(Forest {
            edges: Stored(result.edges).moved_to(destination)?,
            labels: Stored::labels(result.labels).moved_to(destination)?,
            components: result.components,
            weight: result.weight,
            device,
            warnings,
        })
    }
}

/// What [`SpanningForest`] found.
#[derive(Debug, Clone)]
pub struct Forest<Edges = Vec<u32>, Labels = Vec<i32>> {
    edges: Edges,
    labels: Labels,
    components: usize,
    weight: Total,
    device: Device,
    warnings: Vec<Warning>,
}

impl Forest {
    /// The positions in the graph's lists of the forest's edges, ascending.
    pub fn edges(&self) -> &[u32] {
        &self.edges
    }

    /// Each node's tree, numbered from 0 in the order of their first nodes.
    pub fn labels(&self) -> &[i32] {
        &self.labels
    }
}

impl<Edges, Labels> Forest<Edges, Labels> {
    /// The [edges](Forest::edges) and the [labels](Forest::labels), without a copy.
    pub fn into_parts(self) -> (Edges, Labels) {
        (self.edges, self.labels)
    }

    /// The number of trees. A node with no edge is one.
    pub fn n_components(&self) -> usize {
        self.components
    }

    /// The exact sum of the edges' weights, rounded once.
    pub fn weight(&self) -> f64 {
        self.weight.real()
    }

    /// The exact sum of the edges' weights, if they are integers.
    pub fn integer_weight(&self) -> Option<i128> {
        match self.weight {
            Total::Integer(sum) => Some(sum),
            Total::Real(_) => None,
        }
    }

    /// The device that found the forest.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
