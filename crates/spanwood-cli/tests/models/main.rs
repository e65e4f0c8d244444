//! The other commands on points, and what follows a fit. As one program, they cost one link.

mod dbscan;
#[path = "../folder/mod.rs"]
mod folder;
mod kmeans;
mod mixed;
mod names;
mod neighbors;
mod places;
mod predict;
mod topics;
