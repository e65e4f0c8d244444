//! The settings that topics and the map share.

/// Defines the setters of the neighbour graph, and of where the job runs.
macro_rules! graph_setters {
    () => {
        /// The nearest distinct rows that each is linked to: 20 by default, or all if they are fewer.
        pub fn n_neighbors(mut self, neighbours: usize) -> Self {
            self.n_neighbors = neighbours;
            self
        }

        /// The distance between rows: cosine by default, or Euclidean, Manhattan or Chebyshev.
        pub fn metric(mut self, metric: $crate::Metric) -> Self {
            self.metric = metric;
            self
        }

        /// Whether to find the true neighbours, which takes quadratic time, or nearly all of them in
        /// time n^1.5 or less, wherever that is faster. By default they are exact up to 100,000
        /// distinct rows, or 16 columns.
        pub fn exact(mut self, exact: bool) -> Self {
            self.exact = Some(exact);
            self
        }

        /// Where to prepare the rows, search for neighbours and lay out a map.
        /// [`Device::Auto`](crate::Device::Auto) by default.
        pub fn device(mut self, device: $crate::Device) -> Self {
            self.device = device;
            self
        }

        /// The number of CPU threads. One for each core by default.
        pub fn threads(mut self, threads: usize) -> Self {
            self.threads = Some(threads);
            self
        }
    };
}
pub(crate) use graph_setters;
