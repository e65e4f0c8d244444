//! Internal to Spanwood: file formats in and out. Nothing here is a stable interface.
//!
//! [`Table::read`] takes points from text, `.npy` or Parquet, and [`EdgeList::read`] a graph.
//! [`Outputs`] checks the places that results will go to, and [`Sheet`] and [`Scatter`] fill them.

mod array;
mod cells;
mod choice;
mod column;
mod error;
mod graph;
mod input;
mod lines;
mod npy;
mod output;
mod parquet;
mod plot;
mod results;
mod sheet;
mod table;
mod text;
mod texts;

pub use array::{Array, Values};
pub use cells::Cells;
pub use choice::{Choice, EVERY_COLUMN};
pub use column::{Column, Skip};
pub use error::{Error, Place, Remark, Result};
pub use graph::{EdgeColumns, EdgeList, GraphFormat, Weights};
pub use output::{Output, Outputs};
pub use plot::{ImageFormat, Scatter};
pub use results::cluster_sizes;
pub use sheet::Sheet;
pub use table::Table;
pub use texts::Texts;

/// The path that stands for standard input or standard output.
pub const STANDARD_STREAM: &str = "-";
