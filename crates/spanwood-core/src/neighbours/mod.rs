//! Neighbour search: what an [`Index`](index::Index) answers, and what the backends share.
//!
//! Up to 16 columns an index may be a k-d tree, and otherwise it is brute force. Both are exact.
//! A GPU also has a tree for points in more columns that lie near a [subspace](axes) of few.
//!
//! | Method | CPU | GPU |
//! |---|---|---|
//! | k-d tree | a vector of queries walks together, one in each lane | one unit a query; the units of a plane vote, and walk together |
//! | brute force | 8-bit products in registers; a pair of queries is multiplied once for both | the same on tensor cores, and in f32 elsewhere |
//!
//! The kernels know three norms, and the choice is made outside their inner loops. Under cosine and
//! haversine the rows are put on a unit sphere, where chords order as the metric does. Under
//! Manhattan and Chebyshev, brute force has no products: the CPU sums minima or takes the largest
//! difference, and a GPU measures the rounded rows.
//!
//! An index holds unique points, so copies of a row cost nothing. [`rows`] turns lists of points
//! into lists of the caller's rows.
//!
//! For core distances each point gets a list of its 16 nearest, which is enough up to a `min_samples`
//! of 17. Above that, a counting search runs on batches of points in bounded memory. A GPU's tree
//! lists nothing, and keeps up to 64 distances in registers.

pub mod axes;
pub mod cells;
pub mod core_distance;
pub mod frame;
pub mod groups;
pub mod index;
pub mod key;
pub mod lists;
pub mod method;
pub mod rows;
