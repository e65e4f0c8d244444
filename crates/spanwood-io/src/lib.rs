//! Internal to Spanwood: file formats in and out. Nothing here is a stable interface.
//!
//! [`Table::read`] takes points from a table of any format, and [`EdgeList::read`] a graph.
//! [`Outputs`] checks the places that results will go to, and [`Sheet`] and [`Scatter`] fill them.

mod catalogue;
mod contained;
mod describe;
mod error;
mod features;
mod graph;
mod image;
mod input;
mod mosaic;
mod output;
mod pattern;
mod plot;
mod positions;
mod results;
mod segments;
pub mod statistics;
mod table;
mod tile_files;

pub use catalogue::{Catalogue, Channel, Dimensions, Originals, Places, Search, Well};
pub use describe::{Description, TYPICAL, Words, least_remote};
pub use error::{Error, Place, Remark, Result, quoted};
pub use features::{Features, MANY_COLUMNS};
pub use graph::{EdgeColumns, EdgeList, GraphFormat, Weights};
pub use image::{Page, Picture, Pictures, Wide, narrowed};
pub use input::Input;
pub use mosaic::{MosaicFile, MosaicFormat, Planes, PlateLayout, Render, ZarrDraft};
pub use output::{Draft, Output, Outputs};
pub use pattern::Pattern;
pub use plot::{
    ImageFormat, Plane, PlaneKind, PlotFormat, Scatter, SeamKind, SeamMark, SeamReport, TileKind,
    TreePlot, WebPage, colour_code, colour_of,
};
pub use positions::{PositionFile, PositionFormat};
pub use results::{cluster_sizes, headline, members};
pub use segments::{Drawing, LabelFormat, OverlayFormat};
pub use table::Table;
pub use table::array::{Array, Values};
pub use table::categories::Categories;
pub use table::cells::Cells;
pub use table::choice::{Choice, EVERY_COLUMN, Fitted};
pub use table::column::{Column, Skip};
pub use table::sheet::Sheet;
pub use table::side::Side;
pub use table::texts::Texts;
pub use tile_files::{TileFile, TileFiles};

/// The path that stands for standard input or standard output.
pub const STANDARD_STREAM: &str = "-";
