//! Internal to Spanwood: the mosaics of a plate's wells, for the command and Python. Nothing here
//! is a stable interface.
//!
//! The stitching library knows one plane and no file format, and `spanwood-io` knows formats and no
//! method. This crate joins them: a [`Plate`] has every plane of every well, an [`Assembler`]
//! blends them, and [`Mosaics`] writes them to their [`Destinations`].

mod assembler;
mod destinations;
mod mosaics;
mod plate;

pub use assembler::{Assembler, Shading};
pub use destinations::Destinations;
pub use mosaics::{Mosaics, Written};
pub use plate::{Depths, Plane, Plate, Well};

/// The error is the library's, one of `spanwood-io`, or a sentence.
pub type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;
