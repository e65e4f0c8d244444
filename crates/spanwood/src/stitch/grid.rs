//! The order in which a stage visits a grid.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use spanwood_core::{Error, Result, named};

/// Which way the stage moves first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// It finishes a row before it starts the next.
    #[default]
    Rows,
    /// It finishes a column before it starts the next.
    Columns,
}

named!(Order, "order", Rows = "rows", Columns = "columns");

/// The corner of the first tile.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// Written `ul`.
    #[default]
    UpperLeft,
    /// Written `ur`.
    UpperRight,
    /// Written `ll`.
    LowerLeft,
    /// Written `lr`.
    LowerRight,
}

named!(Origin, "origin", UpperLeft = "ul", UpperRight = "ur", LowerLeft = "ll", LowerRight = "lr");

/// Rows and columns of tiles, and the order in which they are numbered.
///
/// ```
/// use spanwood::stitch::Grid;
///
/// let grid = Grid::new(2, 3).snake(true);
/// assert_eq!(grid.cell(3), [1, 2]);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Grid {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// Which way the stage moves first.
    #[serde(default)]
    pub order: Order,
    /// Whether it turns back at the end of each row or column.
    #[serde(default)]
    pub snake: bool,
    /// Where it starts.
    #[serde(default)]
    pub origin: Origin,
}

impl Grid {
    /// A grid that is numbered as text is read.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { rows, columns, order: Order::Rows, snake: false, origin: Origin::UpperLeft }
    }

    /// Which way the stage moves first. Along rows by default.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Whether every other row or column runs backwards. Not by default.
    pub fn snake(self, snake: bool) -> Self {
        Self { snake, ..self }
    }

    /// The corner of the first tile. The upper left by default.
    pub fn origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// The row and column of a tile, counted from the upper left.
    /// After the last tile, the numbers start the grid again.
    pub fn cell(&self, tile: usize) -> [usize; 2] {
        let Some(tile) = tile.checked_rem(self.count()) else { return [0, 0] };
        let run = if self.order == Order::Rows { self.columns } else { self.rows };
        let (line, step) = (tile / run, tile % run);
        let step = if self.snake && line % 2 == 1 { run - 1 - step } else { step };
        let [row, column] = if self.order == Order::Rows { [line, step] } else { [step, line] };
        let upwards = matches!(self.origin, Origin::LowerLeft | Origin::LowerRight);
        let leftwards = matches!(self.origin, Origin::UpperRight | Origin::LowerRight);
        [
            if upwards { self.rows - 1 - row } else { row },
            if leftwards { self.columns - 1 - column } else { column },
        ]
    }

    pub(super) fn count(&self) -> usize {
        self.rows.saturating_mul(self.columns)
    }

    /// Each tile with the one to its right (axis 0) and the one below it (axis 1).
    pub(super) fn neighbours(&self) -> Vec<([usize; 2], usize)> {
        let mut tiles = vec![0; self.count()];
        for tile in 0..self.count() {
            let [row, column] = self.cell(tile);
            tiles[row * self.columns + column] = tile;
        }
        let mut neighbours = Vec::new();
        for (at, &tile) in tiles.iter().enumerate() {
            if at % self.columns > 0 {
                neighbours.push(([tiles[at - 1], tile], 0));
            }
            if at >= self.columns {
                neighbours.push(([tiles[at - self.columns], tile], 1));
            }
        }
        neighbours
    }

    /// Every grid that could be mistaken for this one, with the most alike first.
    pub(super) fn alternatives(&self) -> Vec<Self> {
        use Origin::{LowerLeft, LowerRight, UpperLeft, UpperRight};
        let mut grids = Vec::new();
        for shape in [Self::new(self.rows, self.columns), Self::new(self.columns, self.rows)] {
            for order in [Order::Rows, Order::Columns] {
                for origin in [UpperLeft, UpperRight, LowerLeft, LowerRight] {
                    grids.extend([false, true].map(|snake| Self { order, origin, snake, ..shape }));
                }
            }
        }
        grids.sort_by_key(|grid| {
            let settings = [grid.order != self.order, grid.origin != self.origin];
            let changes = [grid.rows != self.rows, grid.snake != self.snake];
            settings.into_iter().chain(changes).filter(|&changed| changed).count()
        });
        grids
    }
}

/// Reads `ROWSxCOLUMNS`.
impl FromStr for Grid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let count = |text: &str| text.trim().parse().ok().filter(|&count| count > 0);
        let counts = text.split_once(['x', 'X', '×', ',']);
        let grid =
            counts.and_then(|(rows, columns)| Some(Self::new(count(rows)?, count(columns)?)));
        grid.ok_or_else(|| {
            Error::parameter("grid", format!("{text:?}"), "ROWSxCOLUMNS, such as 3x4")
        })
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, columns, order, snake, origin } = self;
        let snake = if *snake { "snake" } else { "no snake" };
        write!(f, "{rows}x{columns}, order {order}, origin {origin}, {snake}")
    }
}
