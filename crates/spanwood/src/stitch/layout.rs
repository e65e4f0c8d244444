//! Where tiles are expected, and which of them should overlap.

use serde::{Deserialize, Serialize};
use spanwood_core::{DisjointSets, Error, Result};

use super::{Grid, StageAxes};

/// The overlap that a grid is given when neither the caller nor a seam tells it.
pub const ASSUMED_OVERLAP: f64 = 0.1;

/// Offsets that differ by less than this share of the tile agree with each other.
pub const AGREEMENT: f64 = 0.03;

/// What is known of the tiles' places before they are looked at.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Layout {
    /// They form a grid.
    Grid(Grid),
    /// The rough (x, y) of each tile's upper left corner, in pixels. The seams tell which way the
    /// axes run; where they cannot, there is a [`Doubt::Axes`](super::Doubt::Axes).
    Positions(Vec<[f64; 2]>),
    /// Such positions for each well of a plate. The wells may differ in their number of tiles.
    Wells(Vec<Vec<[f64; 2]>>),
}

impl From<Grid> for Layout {
    fn from(grid: Grid) -> Self {
        Self::Grid(grid)
    }
}

impl From<Vec<[f64; 2]>> for Layout {
    fn from(positions: Vec<[f64; 2]>) -> Self {
        Self::Positions(positions)
    }
}

/// Two tiles that should overlap.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    /// The second lies to the right of the first, or below it.
    pub tiles: [usize; 2],
    /// 0 if they lie side by side, and 1 if one is above the other.
    pub axis: usize,
    /// The offset that the layout gives.
    pub nominal: [f64; 2],
}

/// A layout for tiles of a known size.
pub struct Plan {
    pub size: [f64; 2],
    pub positions: Vec<[f64; 2]>,
    /// In an order that returns to a tile soon, or not at all.
    pub pairs: Vec<Pair>,
}

impl Layout {
    /// The number of places in a well.
    pub(super) fn count(&self, well: usize) -> usize {
        match self {
            Self::Grid(grid) => grid.count(),
            _ => self.positions(well).len(),
        }
    }

    /// The positions that were given for a well. A grid has none.
    pub(super) fn positions(&self, well: usize) -> &[[f64; 2]] {
        match self {
            Self::Grid(_) => &[],
            Self::Positions(positions) => positions,
            Self::Wells(wells) => wells.get(well).map_or(&[], Vec::as_slice),
        }
    }

    pub(super) fn plan(
        &self,
        well: usize,
        size: [usize; 2],
        overlap: Option<f64>,
        axes: StageAxes,
    ) -> Plan {
        let Self::Grid(grid) = self else {
            return Plan::at(self.positions(well).iter().map(|&at| axes.apply(at)).collect(), size);
        };
        let size = size.map(|side| side as f64);
        let step = size.map(|side| side * (1.0 - overlap.unwrap_or(ASSUMED_OVERLAP)));
        let cells = (0..grid.count()).map(|tile| grid.cell(tile));
        let place = |[row, column]: [usize; 2]| [column as f64 * step[0], row as f64 * step[1]];
        Plan::new(cells.map(place).collect(), grid.neighbours(), size)
    }
}

impl Plan {
    /// For tiles of that size at those positions.
    pub fn at(positions: Vec<[f64; 2]>, size: [usize; 2]) -> Self {
        let size = size.map(|side| side as f64);
        let neighbours = overlapping(&positions, size);
        Self::new(positions, neighbours, size)
    }

    fn new(positions: Vec<[f64; 2]>, neighbours: Vec<([usize; 2], usize)>, size: [f64; 2]) -> Self {
        let pair = |(tiles @ [a, b], axis): ([usize; 2], usize)| Pair {
            tiles,
            axis,
            nominal: difference(positions[b], positions[a]),
        };
        Self { size, pairs: neighbours.into_iter().map(pair).collect(), positions }
    }
}

pub fn difference(to: [f64; 2], from: [f64; 2]) -> [f64; 2] {
    [to[0] - from[0], to[1] - from[1]]
}

pub fn sum(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

pub fn length([x, y]: [f64; 2]) -> f64 {
    libm::hypot(x, y)
}

/// The least x and the least y.
pub fn corner(positions: impl Iterator<Item = [f64; 2]>) -> [f64; 2] {
    positions.fold([f64::INFINITY; 2], |least, at| [least[0].min(at[0]), least[1].min(at[1])])
}

/// Refuses a position that no image could hold.
pub fn check_positions(positions: &[[f64; 2]]) -> Result<()> {
    match positions.iter().position(|at| !at.iter().all(|value| value.abs() <= 1e9)) {
        None => Ok(()),
        Some(tile) => {
            let [x, y] = positions[tile];
            let value = format!("({x:?}, {y:?}) for tile {tile}");
            Err(Error::parameter("a position", value, "finite and within 1e9 pixels"))
        }
    }
}

/// The tiles that touch along a good part of a side. Those that meet at a corner count only where
/// nothing else joins them.
fn overlapping(positions: &[[f64; 2]], size: [f64; 2]) -> Vec<([usize; 2], usize)> {
    /// Rough positions may leave a gap where the tiles in fact overlap.
    const REACH: f64 = 1.02;
    /// Dense tiles gain nothing from more, and a heap of them would cost quadratic time.
    const MOST_EARLIER: usize = 8;
    let mut order: Vec<usize> = (0..positions.len()).collect();
    let band = |tile: usize| (positions[tile][1] / size[1]).round();
    order.sort_by(|&a, &b| {
        band(a).total_cmp(&band(b)).then(positions[a][0].total_cmp(&positions[b][0]))
    });
    let mut touching = Vec::new();
    for (rank, &b) in order.iter().enumerate() {
        let mut earlier = Vec::new();
        for &a in order[..rank].iter().rev().take_while(|&&a| band(b) - band(a) <= 2.0) {
            let offset = difference(positions[b], positions[a]);
            let apart = [0, 1].map(|k| offset[k].abs() / size[k]);
            let axis = usize::from(apart[1] > apart[0]);
            if apart[axis] <= REACH && apart[1 - axis] < 1.0 {
                let tiles = if offset[axis] < 0.0 { [b, a] } else { [a, b] };
                earlier.push((length(apart), (tiles, axis, apart[1 - axis] > 0.7)));
            }
        }
        earlier.sort_by(|left, right| left.0.total_cmp(&right.0));
        touching.extend(earlier.into_iter().take(MOST_EARLIER).map(|(_, touch)| touch));
    }
    let mut sides = DisjointSets::new(positions.len());
    for &([a, b], ..) in touching.iter().filter(|(.., is_corner)| !is_corner) {
        sides.unite(a as u32, b as u32);
    }
    touching.retain(|&([a, b], _, is_corner)| {
        !is_corner || sides.find(a as u32) != sides.find(b as u32)
    });
    touching.into_iter().map(|(tiles, axis, _)| (tiles, axis)).collect()
}
