//! Borůvka's rounds among points and over lists of edges, and the labelling that they share.

pub mod contract;
pub mod cycles;
pub mod densest;
pub mod forest;
pub mod label;
pub mod rounds;
