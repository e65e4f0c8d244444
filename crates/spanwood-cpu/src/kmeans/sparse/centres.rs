//! Centres, arranged for products with sparse rows.
//!
//! `|x|² + |c|² - 2 x·c` in f64 estimates a row's squared distance to every centre, within a known
//! error, in time that follows the row's values. The one distance is taken only where that leaves a
//! doubt, since its time follows the centre's values, which are many more.

use spanwood_core::parallel::*;
use spanwood_core::{CHAIN, SparseRow, SparseRows, stride};

use crate::distance::sparse_distance;
use crate::kmeans::Measure;
use crate::neighbours::sparse::filter::epsilon;
use crate::simd::{InstructionSet, Isa, Kernel, Lanes, Scalar, Vector};

/// The centres that are multiplied at once.
const LANES: usize = 8;
/// A centre is measured as a dense row if it has one value in this many.
const DENSE: usize = 32;
/// The relative error that a reported distance may have, if its precision has less.
const TOLERANCE: f64 = 1e-10;

pub struct Centres<T> {
    instructions: InstructionSet,
    /// One row of the table's stride for each.
    dense: Vec<T>,
    each: Vec<Centre<T>>,
    /// For each column, the values of all the centres, and zeros up to a multiple of [`LANES`].
    by_column: Vec<f64>,
    width: usize,
}

struct Centre<T> {
    /// One row.
    sparse: SparseRows<T>,
    squared_norm: f64,
    /// The most values that it has in one [chain](CHAIN) of the one distance.
    longest_chain: usize,
}

impl<T: Scalar> Centre<T> {
    fn new(dense: &[T], width: usize) -> Self {
        let (sparse, mut chains) = (SparseRows::from_dense(dense, dense.len(), width), [0; CHAIN]);
        sparse.columns.iter().for_each(|&column| chains[column as usize % CHAIN] += 1);
        let longest_chain = chains.into_iter().fold(0, usize::max);
        Self { squared_norm: squared_norm(&sparse.values), longest_chain, sparse }
    }
}

fn squared_norm<T: Scalar>(values: &[T]) -> f64 {
    values.iter().map(|value| value.to_f64() * value.to_f64()).sum()
}

impl<T: Scalar> Centres<T> {
    /// The bytes that this many take, with the copy that replaces them.
    pub fn bytes(count: usize, width: usize) -> usize {
        count.next_multiple_of(LANES).saturating_mul(width * (8 + 2 * size_of::<T>()))
    }

    /// That many centres of zeros.
    pub fn new(instructions: InstructionSet, count: usize, width: usize) -> Self {
        Self {
            instructions,
            dense: bytemuck::zeroed_vec(count * stride(width)),
            each: (0..count).map(|_| Centre::new(&[T::ZERO], width)).collect(),
            by_column: vec![0.0; width * count.next_multiple_of(LANES)],
            width,
        }
    }

    pub fn len(&self) -> usize {
        self.each.len()
    }

    pub fn dense(&self) -> &[T] {
        &self.dense
    }

    pub fn centre(&self, number: usize) -> &[T] {
        &self.dense[number * stride(self.width)..][..stride(self.width)]
    }

    /// Replaces some centres, each given as its number and a dense row.
    pub fn replace(&mut self, new: &[(usize, impl AsRef<[T]> + Sync)]) {
        let (width, pitch) = (self.width, self.len().next_multiple_of(LANES));
        let made = new.par_iter().map(|(_, dense)| Centre::new(dense.as_ref(), width));
        for ((number, dense), centre) in new.iter().zip(made.collect::<Vec<_>>()) {
            self.dense[number * stride(width)..][..stride(width)].copy_from_slice(dense.as_ref());
            for (column, [_, value]) in self.each[*number].sparse.row(0).union(centre.sparse.row(0))
            {
                self.by_column[column as usize * pitch + number] = value.to_f64();
            }
            self.each[*number] = centre;
        }
    }

    /// Replaces the first centres by these dense rows.
    pub fn restart(&mut self, dense: &[T]) {
        self.replace(&Vec::from_iter(dense.chunks(stride(self.width)).enumerate()));
    }

    /// What one thread measures rows with.
    pub fn row_to_centres(&self) -> RowToCentres<'_, T> {
        let products = vec![[0.0; LANES]; self.len().div_ceil(LANES)];
        let row = SparseRow { columns: &[], values: &[] };
        RowToCentres { centres: self, row, squared_norm: 0.0, products, dense_row: Vec::new() }
    }
}

/// Multiplies a row with every centre. Left to the compiler, this loop gathers its values.
struct Products<'a, T> {
    row: SparseRow<'a, T>,
    by_column: &'a [f64],
    products: &'a mut [f64],
}

impl<T: Scalar> Kernel for Products<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let (Self { row, by_column, products }, lanes) = (self, Lanes::<f64, S>::LANES);
        products.fill(0.0);
        for (column, value) in row.iter() {
            let centres = &by_column[column as usize * products.len()..][..products.len()];
            let value = Lanes::<f64, S>::splat(isa, value.to_f64());
            for (sums, centres) in products.chunks_exact_mut(lanes).zip(centres.chunks_exact(lanes))
            {
                let new = value * Vector::load(isa, centres) + Vector::load(isa, sums);
                sums.copy_from_slice(new.lanes());
            }
        }
    }
}

/// One row's products with the centres.
pub struct RowToCentres<'a, T> {
    centres: &'a Centres<T>,
    row: SparseRow<'a, T>,
    squared_norm: f64,
    products: Vec<[f64; LANES]>,
    /// Zeros, between uses.
    dense_row: Vec<T>,
}

impl<'a, T: Scalar> RowToCentres<'a, T> {
    /// Goes on to this row.
    pub fn load(&mut self, row: SparseRow<'a, T>) -> &mut Self {
        (self.row, self.squared_norm) = (row, squared_norm(row.values));
        let products = self.products.as_flattened_mut();
        self.centres.instructions.run(Products {
            row,
            by_column: &self.centres.by_column,
            products,
        });
        self
    }

    /// The estimate of the squared distance to a centre, and more than its error.
    #[inline]
    fn estimate(&self, number: usize) -> [f64; 2] {
        let centre = &self.centres.each[number];
        let norms = self.squared_norm + centre.squared_norm;
        let terms = (2 * self.row.values.len() + centre.sparse.values.len() + 8) as f64;
        let error = terms * (f64::EPSILON * norms + T::TINY.to_f64());
        [norms - 2.0 * self.products.as_flattened()[number], error]
    }

    /// A lower and an upper bound on the one distance to a centre.
    #[inline]
    fn bounds(&self, number: usize) -> [f64; 2] {
        let [estimate, error] = self.estimate(number);
        let steps = self.row.values.len() + self.centres.each[number].longest_chain + 8;
        let error = error + steps as f64 * epsilon::<T>() * (estimate + error);
        [estimate - error, estimate + error]
    }

    /// The one distance to a centre.
    fn exact(&mut self, number: usize) -> T {
        let (centres, row) = (self.centres, self.row);
        let (sparse, dense) = (centres.each[number].sparse.row(0), centres.centre(number));
        if DENSE * sparse.values.len() < dense.len() {
            return sparse_distance(centres.instructions, row, sparse);
        }
        self.dense_row.resize(dense.len(), T::ZERO);
        row.iter().for_each(|(column, value)| self.dense_row[column as usize] = value);
        let mut distance = [T::ZERO];
        centres.instructions.run(Measure(&mut distance, |_| [&self.dense_row[..], dense]));
        row.columns.iter().for_each(|&column| self.dense_row[column as usize] = T::ZERO);
        distance[0]
    }

    /// The nearest centre by the one distance, and the first on ties.
    pub fn nearest(&mut self) -> u32 {
        let all = 0..self.centres.len();
        let upper =
            all.clone().fold(f64::INFINITY, |upper, number| upper.min(self.bounds(number)[1]));
        let candidates = Vec::from_iter(all.filter(|&number| self.bounds(number)[0] <= upper));
        if let [only] = candidates[..] {
            return only as u32;
        }
        // Floats that are not negative order as their bits do.
        let nearest = candidates.into_iter().min_by_key(|&at| self.exact(at).to_f64().to_bits());
        nearest.expect("the least upper bound is above its own lower one") as u32
    }

    /// The squared distance to a centre, up to rounding. It is zero only if the row is the centre.
    pub fn distance(&mut self, number: usize) -> T {
        match self.estimate(number) {
            [estimate, error] if error <= estimate * epsilon::<T>().max(TOLERANCE) => {
                T::from_f64(estimate)
            }
            _ => self.exact(number),
        }
    }
}
