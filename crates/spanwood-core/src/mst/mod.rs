//! Minimum spanning trees: the order of edges, and Borůvka's loop over a backend's rounds.

pub mod boruvka;
pub mod graph;
pub mod key;
