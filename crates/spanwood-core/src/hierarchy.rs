//! HDBSCAN's condensed tree where a GPU holds its rows, and the sums that both sides take of them.

use bytemuck::{Pod, Zeroable};

use crate::{Key, Result, RowMap};

/// How the spanning tree of some rows is to be condensed.
#[derive(Clone, Copy)]
pub struct Condensing<'a> {
    /// The number of rows, finite or not. Each weighs 1.
    pub rows: usize,
    /// What became of those that are not the first of a point.
    pub row_map: &'a RowMap,
    /// At least 2.
    pub min_cluster_size: usize,
}

/// One cluster of a [`DeviceHierarchy`].
#[derive(Clone, Copy)]
pub struct Branch {
    /// [`NONE`](crate::NONE) for the root.
    pub parent: u32,
    /// The key at which it splits, or loses its last rows.
    pub death: Key<f64>,
    /// The first of the rows that leave it, or `NONE`.
    pub first_row: u32,
}

/// A condensed tree whose clusters are on the host, while the rows' exits are on a GPU.
pub trait DeviceHierarchy {
    /// Children come before their parents.
    fn branches(&self) -> &[Branch];

    /// Adds each row to the tally of the cluster that it leaves. They have no rows as yet.
    fn tally(&self, tallies: Vec<Tally>, grids: Grids) -> Result<Vec<Tally>>;

    /// Each row's label and probability, given the label of each cluster's rows, and the density at
    /// which their probability reaches 1. Those of the rows that are not finite are arbitrary.
    fn label(&mut self, labels: &[i32], peaks: &[f64]) -> Result<(Vec<i32>, Vec<f64>)>;
}

/// What is done with a [`DeviceHierarchy`] before its memory is given back. It runs on the device's
/// thread, which belongs to no pool.
pub type ReadHierarchy<'a> = &'a mut (dyn FnMut(&mut dyn DeviceHierarchy) -> Result<()> + Send);

/// What some rows give the cluster that they leave.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// The density of its birth.
    pub birth: f64,
    /// How far above that a finite density can be.
    pub span: f64,
    /// The rows' lives as shares of that span, in a coarse and a fine part.
    pub lives: [f64; 2],
    /// The highest finite density among them.
    pub peak: f64,
    /// How many they are.
    pub rows: u32,
    /// Those of them that are infinitely dense.
    pub identical: u32,
}

impl Tally {
    /// Adds that many rows of one density.
    #[inline(always)]
    pub fn add(&mut self, rows: u32, density: f64, grids: Grids) {
        self.rows += rows;
        if density.is_finite() {
            let life = density - self.birth;
            let life = grids.split(if self.span > 0.0 { life / self.span } else { 0.0 });
            self.lives = [0, 1].map(|part| self.lives[part] + f64::from(rows) * life[part]);
            if density > self.peak {
                self.peak = density;
            }
        } else {
            self.identical += rows;
        }
    }

    /// Adds the rows of another tally of the same cluster.
    pub fn join(&mut self, other: &Self) {
        self.lives = [0, 1].map(|part| self.lives[part] + other.lives[part]);
        self.peak = self.peak.max(other.peak);
        self.rows += other.rows;
        self.identical += other.identical;
    }
}

/// Splits a share from 0 to 1 into two parts, on grids so coarse that the sum of either over all
/// the rows is exact in f64. So neither their order nor their grouping into weights can change it.
/// Of a million rows, each keeps 64 bits.
#[derive(Clone, Copy)]
pub struct Grids {
    /// Adding one of these rounds a part to its grid.
    pub offsets: [f64; 2],
}

impl Grids {
    /// The grids for rows of this total weight.
    pub fn new(rows: u64) -> Self {
        let room = rows.next_power_of_two() as f64 * 2.0;
        Self { offsets: [1.5 * room, 1.5 * room * room * f64::EPSILON] }
    }

    /// The spacing of each grid.
    pub fn steps(self) -> [f64; 2] {
        self.offsets.map(|offset| offset.next_up() - offset)
    }

    #[inline(always)]
    fn split(self, share: f64) -> [f64; 2] {
        let [first, second] = self.offsets;
        let coarse = (share + first) - first;
        [coarse, (share - coarse + second) - second]
    }
}
