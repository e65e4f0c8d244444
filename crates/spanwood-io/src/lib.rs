//! Internal to Spanwood: file formats in and out. Nothing here is a stable interface.
//!
//! [`Table::read`] takes points from text or `.npy`. [`Outputs`] checks the places that results will
//! go to, and [`write_labels`], [`write_centres`] and [`Scatter`] fill them.

mod column;
mod error;
mod graph;
mod input;
mod lines;
mod npy;
mod output;
mod plot;
mod results;
mod sheet;
mod table;
mod text;
mod texts;

pub use column::{Column, Skip};
pub use error::{Error, Place, Remark, Result};
pub use graph::{EdgeColumns, EdgeList, GraphFormat, Weights};
pub use output::{Output, Outputs};
pub use plot::{ImageFormat, Scatter};
pub use results::{cluster_sizes, write_centres, write_labels};
pub use sheet::{Cells, Sheet};
pub use table::{Table, Values};
pub use texts::Texts;

/// The path that stands for standard input or standard output.
pub const STANDARD_STREAM: &str = "-";
