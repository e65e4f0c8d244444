//! Borůvka's rounds among points and over lists of edges, and the labelling that they share.

pub mod contract;
pub mod cycles;
pub mod forest;
pub mod graph;
pub mod label;
mod listed;
pub mod picks;
pub mod rounds;
