//! Internal to Spanwood: file formats in and out. Nothing here is a stable interface.
//!
//! [`Table::read`] takes points from text, `.npy` or Parquet, and [`EdgeList::read`] a graph.
//! [`Outputs`] checks the places that results will go to, and [`Sheet`] and [`Scatter`] fill them.

mod array;
mod catalogue;
mod cells;
mod choice;
mod column;
mod contained;
mod draft;
mod error;
mod graph;
mod image;
mod input;
mod lines;
mod mosaic;
mod npy;
mod output;
mod parquet;
mod pattern;
mod plot;
mod positions;
mod results;
mod segments;
mod sheet;
mod side;
mod table;
mod text;
mod texts;
mod tile_files;

pub use array::{Array, Values};
pub use catalogue::{Catalogue, Channel, Dimensions, Originals, Places, Search, Well};
pub use cells::Cells;
pub use choice::{Choice, EVERY_COLUMN, Fitted};
pub use column::{Column, Skip};
pub use error::{Error, Place, Remark, Result};
pub use graph::{EdgeColumns, EdgeList, GraphFormat, Weights};
pub use image::{Page, Picture, Pictures, Wide, narrowed};
pub use input::Input;
pub use mosaic::{MosaicFile, MosaicFormat, Planes, PlateLayout, Render, ZarrDraft};
pub use output::{Draft, Output, Outputs};
pub use pattern::Pattern;
pub use plot::{ImageFormat, Scatter, SeamKind, SeamMark, SeamReport, TileKind, TreePlot};
pub use positions::{PositionFile, PositionFormat};
pub use results::cluster_sizes;
pub use segments::{Drawing, LabelFormat, OverlayFormat};
pub use sheet::Sheet;
pub use side::Side;
pub use table::Table;
pub use texts::Texts;
pub use tile_files::{TileFile, TileFiles};

/// The path that stands for standard input or standard output.
pub const STANDARD_STREAM: &str = "-";
