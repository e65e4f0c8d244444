//! Minimum spanning trees, of points and of graphs, by Borůvka's loop over a backend's rounds.

pub mod boruvka;
pub mod disjoint_sets;
pub mod graph;
pub mod tree;
