//! One suite for every backend and search. It is one program so that each kernel compiles once.
//!
//! The GPU is the one that `SPANWOOD_TEST_DEVICE` names, and otherwise `wgpu`, which may be a
//! software driver. If it is missing, the tests that need it fail.

mod cases;
mod cells;
mod data;
mod dbscan;
mod engines;
mod errors;
mod forests;
mod index;
mod kmeans;
mod linkage;
mod map;
mod neighbours;
mod pair_sums;
mod points;
mod projection;
mod properties;
mod reference;
mod results;
mod successors;
mod superpixels;
