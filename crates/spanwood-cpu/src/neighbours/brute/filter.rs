//! Lower bounds on half the squared distance between framed rows and points.
//!
//! Under every norm a bound is a term for each end, less one for the pair.
//!
//! **Squared L2, in 8 bits.** Each end `a` is rounded to `â`, which is integers times a step of its
//! own, with an error of length `eₐ`. Then `|â - b̂| ≤ |a - b| + eₐ + e_b`. For any `η` from 0 to 1,
//! `(x + y)² ≤ x² / (1 - η) + y² / η`, and so
//!
//! ```text
//! |a - b|² / 2  ≥  (1 - η) (|â|² / 2 + |b̂|² / 2 - â·b̂)  -  (1 / η - 1) (eₐ² + e_b²)
//! ```
//!
//! That is tightest where the errors sum to `η |a - b|`. They grow with the ends' lengths, so the
//! frame is centred on the points at hand. `â·b̂` is a sum of integers, which is exact. Every other
//! rounding, the one distance's own included, is a small multiple of `|â|² + |b̂|²`, and those are
//! shrunk by that multiple.
//!
//! **The other norms, in f32.** Half of `Σ|a - b|` is `(Σa + Σb) / 2 - Σ min(a, b)`, whose roundings
//! are small beside `Σ|a| + Σ|b|`. Half of `max |a - b|` is all the pair's, and its roundings are
//! small beside `max |a| + max |b|`.

use bytemuck::{Zeroable, cast, cast_slice, cast_slice_mut};
use spanwood_core::{CHAIN, Frame, Norm, Real};

use super::framing::{Floats, frame_point, framed_zeros, rounding_error};
use crate::simd::{
    ByteProducts, HALF_SUM, InstructionSet, Isa, PANEL, PanelValues, PanelWords, Scalar, TILE,
    TileWords, Vector, prefetch,
};

/// The `η` of the bound. Rounding to 8 bits moves each end by about 1 / 128 of its length.
const ETA: f32 = 1.0 / 64.0;
/// The least magnitude that sets a step, so that the square of a step does not underflow.
const LEAST: f32 = 1e-15;
/// Adding this rounds a small number to an integer, and leaves that in the low bits.
const ROUNDER: f32 = (3 << 22) as f32;

/// Some points, laid out to be multiplied with a [`Tile`] of rows.
pub struct Panels<'a, T> {
    coder: Coder<'a, T>,
    words: Vec<PanelWords>,
    /// Each point's term and step. Spare lanes have an infinite term.
    terms: Vec<PanelValues<f32>>,
    steps: Vec<PanelValues<f32>>,
}

/// Up to [`TILE`] rows, and their bounds to each point of some [`Panels`].
#[derive(Default)]
pub struct Tile {
    words: Vec<TileWords>,
    terms: [f32; TILE],
    steps: [f32; TILE],
    /// For each panel and row, the pairs' terms before the steps multiply them.
    products: Vec<[PanelWords; TILE]>,
    framed: Vec<f32>,
}

/// The bytes that a value takes in a panel.
pub fn value_bytes(norm: Norm) -> usize {
    if norm == Norm::SquaredL2 { 1 } else { 4 }
}

impl<'a, T: Scalar> Panels<'a, T> {
    /// The panels of some of a table's points.
    #[inline(always)]
    pub fn new<S: Isa>(
        isa: S,
        instructions: InstructionSet,
        norm: Norm,
        frame: &'a Frame<T>,
        (table, points): (&[T], &[u32]),
    ) -> Self {
        let (bytes, stride) = (instructions.1, frame.centre.len());
        let values = |point: u32| &table[point as usize * stride..][..stride];
        let (coder, lanes) = (Coder { bytes, norm, frame }, points.len().next_multiple_of(PANEL));
        let (mut framed, each) = (framed_zeros(frame), coder.panel_len());
        let mut words = vec![PanelWords::zeroed(); lanes / PANEL * each];
        let [mut terms, mut steps] =
            [f32::INFINITY, 0.0].map(|spare| vec![PanelValues([spare; PANEL]); lanes / PANEL]);
        let mut own = vec![[[0; 4]; 1]; coder.groups()];
        for (at, &point) in points.iter().enumerate() {
            points.get(at + 8).into_iter().for_each(|&ahead| prefetch(values(ahead)));
            (terms[at / PANEL].0[at % PANEL], steps[at / PANEL].0[at % PANEL]) = coder.encode(
                isa,
                values(point),
                (bytes.has_short_sums, 0),
                &mut framed,
                (&mut own, 0),
            );
            let (start, columns) = words[at / PANEL * each..][..each].split_at_mut(1);
            for (columns, [words]) in columns.as_chunks_mut::<4>().0.iter_mut().zip(&own) {
                (0..4).for_each(|word| columns[word].0[at % PANEL] = words[word]);
            }
            if norm == Norm::SquaredL2 {
                // This takes away what the offset of a row's bytes adds.
                let sum: i32 = cast_slice::<_, i8>(&own).iter().map(|&code| i32::from(code)).sum();
                start[0].0[at % PANEL] = (-sum * i32::from(bytes.row_offset)) as u32;
            }
        }
        Self { coder, words, terms, steps }
    }

    /// The number of points, and of the spare lanes after them.
    #[inline(always)]
    pub fn lanes(&self) -> usize {
        self.terms.len() * PANEL
    }

    /// Multiplies up to [`TILE`] rows with the points. `meanwhile` is called once for each panel.
    #[inline(always)]
    pub fn multiply<'b, S: Isa>(
        &self,
        isa: S,
        rows: impl Iterator<Item = &'b [T]>,
        tile: &mut Tile,
        mut meanwhile: impl FnMut(usize),
    ) {
        let coder @ Coder { bytes, norm, frame } = self.coder;
        if tile.framed.is_empty() {
            (tile.framed, tile.words) = (framed_zeros(frame), vec![[[0; 4]; TILE]; coder.groups()]);
        }
        let weight = if norm == Norm::SquaredL2 { 1.0 - ETA } else { 1.0 };
        for (at, row) in rows.enumerate() {
            let codes = (false, bytes.row_offset);
            let (term, step) =
                coder.encode(isa, row, codes, &mut tile.framed, (&mut tile.words, at));
            (tile.terms[at], tile.steps[at]) = (term, -weight * step);
        }
        tile.products.resize(self.lanes() / PANEL, Zeroable::zeroed());
        let panels = self.words.chunks_exact(coder.panel_len()).zip(&mut tile.products);
        for (number, (panel, out)) in panels.enumerate() {
            meanwhile(number);
            match norm {
                Norm::SquaredL2 => bytes.multiply(&tile.words, panel, out),
                Norm::L1 => fold(isa, Norm::L1, &tile.words, &panel[1..], out),
                Norm::LInf => fold(isa, Norm::LInf, &tile.words, &panel[1..], out),
            }
        }
    }

    /// The bounds from a row of the tile, a vector of points at a time.
    #[inline(always)]
    pub fn bounds<'b, S: Isa>(&'b self, isa: S, tile: &'b Tile, row: usize) -> RowBounds<'b, S> {
        RowBounds {
            isa,
            term: Vector::splat(isa, tile.terms[row]),
            step: Vector::splat(isa, tile.steps[row]),
            terms: &self.terms,
            steps: &self.steps,
            products: &tile.products,
            row,
        }
    }
}

/// One row's bounds.
pub struct RowBounds<'a, S: Isa> {
    isa: S,
    term: Floats<S>,
    step: Floats<S>,
    terms: &'a [PanelValues<f32>],
    steps: &'a [PanelValues<f32>],
    products: &'a [[PanelWords; TILE]],
    row: usize,
}

impl<S: Isa> RowBounds<'_, S> {
    /// Those to the points of a panel from this lane on. They are finite, but in spare lanes.
    #[inline(always)]
    pub fn vector(&self, panel: usize, lane: usize) -> Floats<S> {
        let products: &[f32] = cast_slice(&self.products[panel][self.row].0);
        let pairs = Floats::<S>::load(self.isa, &products[lane..])
            * Vector::load(self.isa, &self.steps[panel].0[lane..]);
        let ends = self.term + Vector::load(self.isa, &self.terms[panel].0[lane..]);
        pairs * self.step + ends
    }
}

/// How rows and points become words.
#[derive(Clone, Copy)]
struct Coder<'a, T> {
    bytes: ByteProducts,
    norm: Norm,
    frame: &'a Frame<T>,
}

impl<T: Scalar> Coder<'_, T> {
    /// The groups of four words that hold a row.
    #[inline(always)]
    fn groups(self) -> usize {
        self.frame.centre.len().div_ceil(CHAIN) * value_bytes(self.norm)
    }

    #[inline(always)]
    fn panel_len(self) -> usize {
        1 + 4 * self.groups()
    }

    /// Writes a point's words at one place of each group. Returns its term and its step.
    #[inline(always)]
    fn encode<S: Isa, const PLACES: usize>(
        self,
        isa: S,
        point: &[T],
        (has_short_sums, offset): (bool, u8),
        framed: &mut [f32],
        (groups, place): (&mut [[[u32; 4]; PLACES]], usize),
    ) -> (f32, f32) {
        let largest = frame_point(isa, self.frame, point, framed);
        let (lanes, error) = (Floats::<S>::LANES, rounding_error(self.frame));
        let zero = Floats::<S>::splat(isa, 0.0);
        if self.norm != Norm::SquaredL2 {
            for (group, &values) in groups.iter_mut().zip(framed.as_chunks::<4>().0) {
                group[place] = cast(values);
            }
            // In units of ε/2 for d columns: the minima lose d, the terms d / 2, the one distance
            // d/16 + 17, and framing and the final sums 8. The largest difference loses only those last.
            if self.norm == Norm::LInf {
                return (-8.0 * f32::EPSILON * largest, 1.0);
            }
            let mut terms = zero;
            for values in framed.chunks_exact(lanes) {
                let values = Floats::<S>::load(isa, values);
                let half = values * Vector::splat(isa, 0.5);
                terms = terms + (half - values.abs() * Vector::splat(isa, error));
            }
            return (terms.sum(), 1.0);
        }

        let mut step = largest.max(LEAST) * (1.0 / f32::from(i8::MAX));
        if has_short_sums {
            // Rounding adds at most a half to each of a sum's eight bytes.
            step = step.max(largest_half_sum(framed) * (1.0 / f32::from(HALF_SUM - 4)));
        }
        let inverse = Floats::<S>::splat(isa, 1.0 / step);
        let rounder = Floats::<S>::splat(isa, ROUNDER + f32::from(offset));
        let (mut squares, mut errors) = (zero, zero);
        for (group, values) in groups.iter_mut().zip(framed.as_chunks::<CHAIN>().0) {
            let mut words = [0u32; CHAIN];
            for at in (0..CHAIN / lanes).map(|vector| vector * lanes) {
                let values = Floats::<S>::load(isa, &values[at..]) * inverse;
                let rounded = values + rounder;
                let (codes, lost) = (rounded - rounder, values - (rounded - rounder));
                (squares, errors) = (codes.fused(codes, squares), lost.fused(lost, errors));
                cast_slice_mut(&mut words[at..at + lanes]).copy_from_slice(rounded.lanes());
            }
            group[place] = cast(isa.low_bytes(words));
        }
        // In units of ε/2 for d columns: the squares lose at most d, the one distance d/8 + 40, and
        // the pair's term and the final sums 16. `errors` leaves out the rounding of the values, of
        // 5 units. Taking 1 / η for 1 / η - 1 covers that, with ε of the squares.
        let terms = squares * Vector::splat(isa, 0.5 * (1.0 - ETA) * (1.0 - error))
            - errors * Vector::splat(isa, 1.0 / ETA);
        (terms.sum() * (step * step), step)
    }
}

/// The most that the values of one sign come to in any of the [short sums](ByteProducts).
#[inline(always)]
fn largest_half_sum(framed: &[f32]) -> f32 {
    let mut largest = [0.0f32; 4];
    for group in framed.as_chunks::<CHAIN>().0 {
        let (mut sums, mut sizes) = ([0.0f32; 4], [0.0f32; 4]);
        for word in group.as_chunks::<4>().0 {
            for at in 0..4 {
                (sums[at], sizes[at]) = (sums[at] + word[at], sizes[at] + word[at].abs());
            }
        }
        for at in 0..4 {
            let twice = (sums[at] + sums[at ^ 1]).abs() + (sizes[at] + sizes[at ^ 1]);
            largest[at] = largest[at].larger(twice);
        }
    }
    0.5 * largest[0].larger(largest[2])
}

/// What stands for the products of a tile and a panel, under a norm other than squared L2.
#[inline(always)]
fn fold<S: Isa>(
    isa: S,
    norm: Norm,
    tile: &[TileWords],
    panel: &[PanelWords],
    out: &mut [PanelWords; TILE],
) {
    const ROWS: usize = TILE / 2;
    let lanes = Floats::<S>::LANES;
    for (first, out) in [0, ROWS].into_iter().zip(out.as_chunks_mut::<ROWS>().0) {
        for pair in (0..PANEL / lanes / 2).map(|pair| [2 * pair * lanes, (2 * pair + 1) * lanes]) {
            let mut sums = [[Floats::<S>::splat(isa, 0.0); 2]; ROWS];
            for (rows, columns) in tile.iter().zip(panel.as_chunks::<4>().0) {
                for (word, column) in columns.iter().enumerate() {
                    for (sums, row) in sums.iter_mut().zip(&rows[first..]) {
                        let value = Floats::<S>::splat(isa, f32::from_bits(row[word]));
                        for (sum, at) in sums.iter_mut().zip(pair) {
                            let points = Floats::<S>::load(isa, cast_slice(&column.0[at..]));
                            *sum = match norm {
                                Norm::LInf => sum.max((value - points).abs()),
                                _ => *sum + value.min(points),
                            };
                        }
                    }
                }
            }
            let factor = Vector::splat(isa, if norm == Norm::LInf { -0.5 } else { 1.0 });
            for (sums, out) in sums.into_iter().zip(&mut *out) {
                for (sum, at) in sums.into_iter().zip(pair) {
                    out.0[at..at + lanes].copy_from_slice(cast_slice((sum * factor).lanes()));
                }
            }
        }
    }
}
