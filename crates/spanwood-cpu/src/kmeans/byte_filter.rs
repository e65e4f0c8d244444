//! The 8-bit filter of the brute-force search, for a group of centres that is large enough to repay
//! rounding each row.

use spanwood_core::Real;

use super::rounding::FAR;
use crate::neighbours::brute::{Floats, Panels, Tile};
use crate::simd::{Isa, PANEL, Scalar, Vector, set_bits};

/// One row's lower bounds on d(row, centre)² / 2, by the centres' places in their group.
#[derive(Default)]
pub struct CentreBounds(Vec<f32>);

impl CentreBounds {
    /// Takes those of one of a tile's rows.
    #[inline(always)]
    pub fn read<T: Scalar, S: Isa>(&mut self, isa: S, panels: &Panels<T>, tile: &Tile, row: usize) {
        let (bounds, lanes) = (panels.bounds(isa, tile, row), Floats::<S>::LANES);
        self.0.resize(panels.lanes(), 0.0);
        for (panel, values) in self.0.as_chunks_mut::<PANEL>().0.iter_mut().enumerate() {
            for (at, values) in values.chunks_exact_mut(lanes).enumerate() {
                values.copy_from_slice(bounds.vector(panel, at * lanes).lanes());
            }
        }
    }

    /// Leaves a centre out from now on.
    #[inline(always)]
    pub fn remove(&mut self, place: usize) {
        self.0[place] = f32::INFINITY;
    }

    /// The least, from 0 to [`FAR`].
    #[inline(always)]
    pub fn least<S: Isa>(&self, isa: S) -> f32 {
        let mut least = Floats::<S>::splat(isa, FAR);
        for values in self.0.chunks_exact(Floats::<S>::LANES) {
            least = least.min(Vector::load(isa, values));
        }
        least.least().larger(0.0)
    }

    /// Lists the places whose bounds are at most a threshold.
    #[inline(always)]
    pub fn list_within<S: Isa>(&self, isa: S, threshold: f32, list: &mut Vec<u32>) {
        let (lanes, threshold) = (Floats::<S>::LANES, Vector::splat(isa, threshold.smaller(FAR)));
        list.clear();
        for (at, values) in self.0.chunks_exact(lanes).enumerate() {
            for lane in set_bits(Floats::<S>::load(isa, values).at_most(threshold)) {
                list.push((at * lanes + lane) as u32);
            }
        }
    }
}
