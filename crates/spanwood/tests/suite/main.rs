//! One suite for every backend and search. It is one program so that each kernel compiles once.
//!
//! The GPU is the one that `SPANWOOD_TEST_DEVICE` names, and otherwise `wgpu`, which may be a
//! software driver. If it is missing, the tests that need it fail. A build without the `gpu` feature
//! tests the CPU alone.

mod cases;
mod cells;
mod data;
mod dbscan;
mod engines;
mod errors;
mod forests;
mod index;
#[cfg(feature = "gpu")]
mod kmeans;
mod linkage;
mod map;
mod neighbours;
#[cfg(feature = "gpu")]
mod pair_sums;
#[cfg(feature = "gpu")]
mod points;
#[cfg(feature = "gpu")]
mod projection;
mod properties;
mod reference;
mod results;
mod successors;
mod superpixels;
