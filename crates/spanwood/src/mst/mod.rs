//! Minimum spanning trees and forests, of points, of distances and of graphs, and the jobs that are
//! no more than those: spanning forests, successors and single linkage.

pub mod forest;
pub mod graph;
pub mod linkage;
pub mod points;
pub mod precomputed;
pub mod prim;
pub mod saved;
pub mod sort;
pub mod spanning_tree;
pub mod successors;
