//! Graphs: Matrix Market, DIMACS, and edge lists in any format that a table may have.
//!
//! Nothing is allocated on a header's word. The lists grow as edges arrive, and a node that is on
//! no edge is only counted.

mod dimacs;
mod edges;
mod ids;
mod layout;
mod list;
mod matrix_market;
mod numbered;
mod roles;
mod weights;

use std::fmt::{self, Display};
use std::path::Path;

use self::ids::Names;
pub use self::roles::EdgeColumns;
pub use self::weights::Weights;
use crate::error::{Remark, Result};
use crate::table::Source;
use crate::table::cells::Cells;
use crate::table::column::Column;
use crate::table::sheet::Sheet;
use crate::table::text::foreign::is_matrix_market;

/// How a file holds its graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GraphFormat {
    /// A sparse matrix in coordinates.
    MatrixMarket,
    /// A problem line, and then arcs or edges.
    Dimacs,
    /// A table with a row for each edge.
    List {
        /// The columns of the source, the target and, if there is one, the weight.
        used: Vec<Column>,
        /// The other columns.
        skipped: Vec<Column>,
    },
}

impl Display for GraphFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MatrixMarket => f.write_str("Matrix Market"),
            Self::Dimacs => f.write_str("DIMACS"),
            Self::List { used, .. } => write!(f, "columns {}", Column::list(used)),
        }
    }
}

/// The edges of a file, in its order, between nodes numbered from 0 without gaps.
#[derive(Debug)]
pub struct EdgeList {
    /// One end of each edge.
    pub source: Vec<u32>,
    /// The other end.
    pub target: Vec<u32>,
    /// The weight of each edge, if the file gives them.
    pub weights: Option<Weights>,
    /// The nodes that the header counts but no edge touches.
    pub isolated: u64,
    /// How the file was read.
    pub format: GraphFormat,
    /// Places that could have been read in another way.
    pub warnings: Vec<Remark>,
    names: Names,
}

impl EdgeList {
    /// Reads a graph, whose format is told by its content. `-` is standard input.
    pub fn read(path: &Path, columns: &EdgeColumns) -> Result<Self> {
        let may_be_comment =
            |line: &[u8]| matches!(line, [b'#' | b'%', ..] | [b'c', b' ' | b'\n', ..]);
        let (text, file) =
            Source::open(path, columns.sheet.as_deref(), may_be_comment)?.into_text()?;
        let read = if is_matrix_market(&text.head) {
            matrix_market::read
        } else if text.syntax.json.is_none() && dimacs::recognises(&text) {
            dimacs::read
        } else {
            return list::read(text, columns, &file);
        };
        if columns.given().next().is_some() {
            return Err(file.error(
                "Matrix Market and DIMACS files have no columns to choose; \
                 leave out --source, --target and --weight",
            ));
        }
        read(text, columns.unweighted, &file)
    }

    /// The number of nodes that are on an edge.
    pub fn nodes(&self) -> usize {
        self.names.len()
    }

    /// The edges at these positions, as `source`, `target` and `weight` in the file's own ids.
    /// Without weights, each weighs 1.
    pub fn sheet(&self, edges: &[u32]) -> Sheet {
        let edges = edges.iter().map(|&edge| edge as usize);
        let mut sheet = Sheet::default();
        for (name, ends) in [("source", &self.source), ("target", &self.target)] {
            sheet.push(name, self.names.cells(edges.clone().map(|edge| ends[edge])));
        }
        let weights = match &self.weights {
            None => Cells::Whole(vec![1; edges.len()]),
            Some(Weights::Signed(all)) => Cells::Whole(edges.map(|edge| all[edge]).collect()),
            Some(Weights::Real(all)) => Cells::Real(edges.map(|edge| all[edge]).collect()),
            Some(Weights::Unsigned(all)) => {
                Cells::Verbatim(edges.map(|edge| all[edge].to_string()).collect())
            }
        };
        sheet.push("weight", weights);
        sheet
    }
}
