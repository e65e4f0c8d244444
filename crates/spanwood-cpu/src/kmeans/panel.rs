//! A filter in f32, for few centres or few columns: rows are in the lanes, and centres are broadcast.
//!
//! For framed rows `a` and `b`, half the squared distance is `(|a|² + |b|²) / 2 - a·b`. Every
//! rounding on either side, the one distance's own included, is at most a small multiple of
//! `|a|² + |b|²`. So shrinking each row's half-norm by that multiple leaves a lower bound.

use spanwood_core::{Frame, ScaledRows};

use super::lanes::Top2;
use super::rounding::FAR;
use crate::neighbours::brute::{Floats, clamp, frame_point, framed_zeros, rounding_error};
use crate::packet::Packet;
use crate::simd::{Isa, Lanes, Scalar, Vector};

/// As many framed centres as there are registers for.
pub struct CentrePanel<const CENTRES: usize> {
    centres: [u32; CENTRES],
    columns: Vec<[f32; CENTRES]>,
    norms: [f32; CENTRES],
}

impl<const CENTRES: usize> CentrePanel<CENTRES> {
    /// The panel of these among all the centres.
    #[inline(always)]
    pub fn new<T: Scalar, S: Isa>(isa: S, frame: &Frame<T>, all: &[T], centres: &[u32]) -> Self {
        let stride = frame.centre.len();
        let (columns, mut framed) = (vec![[0.0; CENTRES]; stride], framed_zeros(frame));
        let mut centre_panel = Self { centres: [0; CENTRES], columns, norms: [FAR; CENTRES] };
        for (at, &centre) in centres.iter().enumerate() {
            centre_panel.centres[at] = centre;
            let point = &all[centre as usize * stride..][..stride];
            frame_point(isa, frame, point, &mut framed);
            centre_panel.columns.iter_mut().zip(&framed).for_each(|(column, &v)| column[at] = v);
            let squares: f64 = framed.iter().map(|&value| f64::from(value).powi(2)).sum();
            // In units of ε/2 for d columns: the product loses d, the one distance d/8 + 40, framing 8
            // and the final sums 6.
            centre_panel.norms[at] = 0.5 * (1.0 - rounding_error(frame)) * squares as f32;
        }
        centre_panel
    }
}

/// Two vectors of framed rows.
pub struct Panel<T: Scalar, S: Isa> {
    /// The last rows that were framed.
    pub packet: Packet<T, S>,
    isa: S,
    columns: Vec<[Floats<S>; 2]>,
    norms: [Floats<S>; 2],
}

impl<T: Scalar, S: Isa> Panel<T, S> {
    pub const ROWS: usize = 2 * Floats::<S>::LANES;

    #[inline(always)]
    pub fn new(isa: S, table: &ScaledRows<T>) -> Self {
        let zeros = [Floats::<S>::splat(isa, 0.0); 2];
        let packet = Packet::new(isa, table.stride);
        Self { packet, isa, columns: vec![zeros; table.layout.columns], norms: zeros }
    }

    /// Frames some rows, as [`frame_point`] does one.
    #[inline(always)]
    pub fn fill(&mut self, values: &[T], frame: &Frame<T>, rows: &[u32]) {
        let (isa, lanes) = (self.isa, Lanes::<T, S>::LANES);
        let (columns, centre) = (&mut self.columns[..], &frame.centre[..]);
        let scale = Lanes::<T, S>::splat(isa, frame.scale);
        // Summed in f32, this norm loses d too, and is shrunk by that much more.
        let error = (3 * frame.centre.len() / 2 + 48) as f64 * f64::from(f32::EPSILON);
        let shrink = Lanes::<T, S>::splat(isa, T::from_f64(0.5 * (1.0 - error)));
        for (part, rows) in rows.chunks(lanes).enumerate() {
            self.packet.fill(values, rows);
            let mut squares = Lanes::<T, S>::splat(isa, T::ZERO);
            for ((&values, &centre), column) in
                self.packet.columns.iter().zip(centre).zip(&mut *columns)
            {
                let values = clamp::<T, S>(isa, (values - Vector::splat(isa, centre)) * scale);
                squares = values.fused(values, squares);
                store_f32::<T, S>(values, column, part);
            }
            store_f32::<T, S>(squares * shrink, &mut self.norms, part);
        }
    }

    /// Each row's two least lower bounds on d(row, centre)² / 2, over some centres.
    #[inline(always)]
    pub fn search<const CENTRES: usize>(
        &self,
        centre_panels: &[CentrePanel<CENTRES>],
    ) -> [Top2<f32, S>; 2] {
        let (isa, zero) = (self.isa, Floats::<S>::splat(self.isa, 0.0));
        let mut tops = [Top2::<f32, S>::new(isa, FAR); 2];
        for centre_panel in centre_panels {
            let mut sums = [[zero; 2]; CENTRES];
            for (rows, centres) in self.columns.iter().zip(&centre_panel.columns) {
                for (sums, &value) in sums.iter_mut().zip(centres) {
                    let value = Floats::<S>::splat(isa, value);
                    *sums = [value.fused(rows[0], sums[0]), value.fused(rows[1], sums[1])];
                }
            }
            for (at, sums) in sums.iter().enumerate() {
                let norm = Floats::<S>::splat(isa, centre_panel.norms[at]);
                tops[0].insert(isa, centre_panel.centres[at], norm - sums[0]);
                tops[1].insert(isa, centre_panel.centres[at], norm - sums[1]);
            }
        }
        for (top, norms) in tops.iter_mut().zip(self.norms) {
            top.first = (top.first + norms).max(zero);
            top.second = (top.second + norms).max(zero);
        }
        tops
    }
}

/// Rounds a vector of either precision into its part of two vectors of the filter.
#[inline(always)]
fn store_f32<T: Scalar, S: Isa>(values: Lanes<T, S>, pair: &mut [Floats<S>; 2], part: usize) {
    let (lanes, first) = (Floats::<S>::LANES, part * Lanes::<T, S>::LANES);
    let out = &mut pair[first / lanes].lanes_mut()[first % lanes..][..Lanes::<T, S>::LANES];
    for (out, value) in out.iter_mut().zip(values.lanes()) {
        *out = value.to_f64() as f32;
    }
}
