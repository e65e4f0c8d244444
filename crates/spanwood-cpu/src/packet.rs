//! Rows side by side, one in each lane, so that nothing is ever summed or compared across lanes.

use std::slice::from_raw_parts;

use spanwood_core::CHAIN;

use crate::simd::{Isa, Lanes, MAX_LANES, Scalar, Vector, transpose};

/// The columns of a vector's worth of rows.
pub struct Packet<T: Scalar, S: Isa> {
    pub isa: S,
    stride: usize,
    pub columns: Vec<Lanes<T, S>>,
}

impl<T: Scalar, S: Isa> Packet<T, S> {
    #[inline(always)]
    pub fn new(isa: S, stride: usize) -> Self {
        let room = stride.next_multiple_of(Lanes::<T, S>::LANES);
        Self { isa, stride, columns: vec![Vector::splat(isa, T::ZERO); room] }
    }

    /// Takes these among some rows. What spare lanes and spare columns get is finite, and means
    /// nothing.
    #[inline(always)]
    pub fn fill(&mut self, values: &[T], rows: &[u32]) {
        let (isa, out) = (self.isa, &mut self.columns[..]);
        let (lanes, stride) = (Lanes::<T, S>::LANES, self.stride);
        let (mut sources, mut last) = ([values.as_ptr(); MAX_LANES], 0);
        for (lane, source) in sources[..lanes].iter_mut().enumerate() {
            let row = *rows.get(lane).unwrap_or(&rows[0]) as usize;
            (*source, last) = (source.wrapping_add(row * stride), last.max(row));
        }
        // Whole vectors are read past a row's end, which the very last rows do not allow.
        if last * stride + out.len() > values.len() {
            for (lane, &row) in rows.iter().enumerate() {
                for (column, &value) in
                    out.iter_mut().zip(&values[row as usize * stride..][..stride])
                {
                    column.lanes_mut()[lane] = value;
                }
            }
            return;
        }
        for (block, out) in out.chunks_exact_mut(lanes).enumerate() {
            let mut square = [Lanes::<T, S>::splat(isa, T::ZERO); MAX_LANES];
            for lane in 0..lanes {
                // SAFETY: even the last of the rows starts `out.len()` values before they end.
                let values = unsafe { from_raw_parts(sources[lane].add(block * lanes), lanes) };
                square[lane] = Vector::load(isa, values);
            }
            transpose::<T, S>(&mut square);
            out.iter_mut().zip(&square).for_each(|(out, &column)| *out = column);
        }
    }

    /// The one distance, squared, from each row to a point.
    #[inline(always)]
    pub fn distances(&self, point: &[T]) -> Lanes<T, S> {
        let mut sums = [Lanes::<T, S>::splat(self.isa, T::ZERO); CHAIN];
        if point.len() <= CHAIN {
            let mut sum = sums[0];
            for (&values, &value) in self.columns.iter().zip(point) {
                sum = self.extend(sum, values, value);
            }
            return sum;
        }
        let ((chains, rest), (points, last)) =
            (self.columns[..point.len()].as_chunks::<CHAIN>(), point.as_chunks::<CHAIN>());
        for (columns, point) in chains.iter().zip(points) {
            for at in 0..CHAIN {
                sums[at] = self.extend(sums[at], columns[at], point[at]);
            }
        }
        let (rest, last) = (rest.as_chunks::<4>().0, last.as_chunks::<4>().0);
        // A stride is a multiple of 4, and only fixed places keep the sums in registers.
        for four in 0..3 {
            if let (Some(columns), Some(point)) = (rest.get(four), last.get(four)) {
                for at in 0..4 {
                    sums[4 * four + at] = self.extend(sums[4 * four + at], columns[at], point[at]);
                }
            }
        }
        for at in 0..4 {
            sums[at] = (sums[at] + sums[at + 8]) + (sums[at + 4] + sums[at + 12]);
        }
        (sums[0] + sums[2]) + (sums[1] + sums[3])
    }

    #[inline(always)]
    fn extend(&self, sum: Lanes<T, S>, values: Lanes<T, S>, value: T) -> Lanes<T, S> {
        let step = values - Vector::splat(self.isa, value);
        step.fused(step, sum)
    }
}
