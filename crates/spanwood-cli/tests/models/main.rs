//! k-means, topics, neighbours, and what follows a fit. They are one program, so that they cost one link.

#[path = "../folder/mod.rs"]
mod folder;
mod kmeans;
mod mixed;
mod names;
mod neighbors;
mod places;
mod predict;
mod topics;
