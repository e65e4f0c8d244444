//! A fit on a graph of distances.

use std::ops::ControlFlow;

use spanwood_core::{EdgeList, Error, Metric, Observer, Progress, Result};

use super::{Clustering, Hdbscan};
use crate::mst::precomputed::sparse::spanning_tree;
use crate::{Device, Graph};

impl Hdbscan {
    /// Clusters the nodes of a graph whose weights are distances, such as that of each row's
    /// nearest neighbours. The metric must be [`Metric::Precomputed`].
    ///
    /// A pair may be given in either direction or in both, and its least distance counts. A node is
    /// at distance 0 from itself, so it needs `min_samples` − 1 neighbours.
    ///
    /// ```
    /// use spanwood::{Graph, Hdbscan, Metric};
    ///
    /// let path = Graph::new(&[0, 1, 2, 3, 4], &[1, 2, 3, 4, 5])?;
    /// let settings = Hdbscan::new().metric(Metric::Precomputed).min_cluster_size(3).min_samples(2);
    /// let clustering = settings.fit_graph(path.weights(&[1.0, 1.0, 7.0, 2.0, 1.0])?)?;
    /// assert_eq!(clustering.labels(), [0, 0, 0, 1, 1, 1]);
    /// # Ok::<(), spanwood::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a setting is out of range, a distance is negative or NaN, or the device cannot do the job;
    /// and without a [`max_distance`](Self::max_distance), if a node has too few neighbours or the
    /// graph is not connected.
    pub fn fit_graph(&self, graph: Graph) -> Result<Clustering> {
        self.fit_graph_with(graph, |_| ControlFlow::Continue(()))
    }

    /// [`fit_graph`](Self::fit_graph), telling `progress` how far it has come, as
    /// [`fit_with`](Self::fit_with) does.
    ///
    /// # Errors
    /// As [`fit_graph`](Self::fit_graph), and [`Error::Cancelled`] soon after the callback breaks.
    pub fn fit_graph_with(
        &self,
        graph: Graph,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Clustering> {
        self.run_graph(graph.0, &progress)
    }

    fn run_graph(&self, list: EdgeList, observer: Observer) -> Result<Clustering> {
        if self.metric != Metric::Precomputed {
            return Err(Error::parameter("metric", self.metric, "precomputed to fit a graph"));
        }
        self.run(observer, |settings| {
            // The host finds the core distances, wherever the graph is.
            let on_host = Device::Cpu.run(&list.arrays(), 0.0, |_, arrays| {
                spanning_tree(
                    settings,
                    list.over(arrays),
                    self.max_distance,
                    self.threads,
                    observer,
                )
            });
            Ok(on_host?.result)
        })
    }
}
