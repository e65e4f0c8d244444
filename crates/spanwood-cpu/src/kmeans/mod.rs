//! The steps of k-means on the CPU, with the group bounds of Yinyang k-means.
//!
//! Each row keeps [`bounds`] on up to ten groups of centres, and searches only the groups that
//! those do not rule out.
//!
//! Rows are transposed into lanes as they are needed, since there is no room for a second copy.

mod assign;
mod bounds;
mod byte_filter;
mod groups;
mod lanes;
mod panel;
mod rounding;
mod search;
mod seed;
pub mod sparse;

use spanwood_core::parallel::*;
use spanwood_core::{
    Bits, Frame, Grid, Kind, Lloyd, NONE, Outcome, Result, ScaledRows, Span, Sum, farthest, stop,
};

use self::assign::Assign;
use self::bounds::Bounds;
use self::groups::Groups;
use crate::distance::distance;
use crate::simd::{InstructionSet, Isa, Kernel, Scalar};

/// Rows handed to a thread at a time.
const PIECE: usize = 256;

pub struct LloydSteps<'a, T> {
    instructions: InstructionSet,
    table: &'a ScaledRows<'a, T>,
    frame: Frame<T>,
    centres_move: bool,
    /// Made when first needed, since prediction sums nothing.
    grid: std::sync::OnceLock<Grid>,
    centres: Vec<T>,
    groups: Groups<T>,
    /// The square of each centre's last move, not yet applied to the bounds.
    moves: Vec<T>,
    bounds: Bounds,
    /// Each cluster's sums, and the cluster whose sums hold each row.
    sums: Vec<i64>,
    counted: Vec<u32>,
}

/// [`Grid::add`], on vectors.
struct Add<'a, T>(&'a Grid, &'a mut [i64], &'a [T], f64);

impl<T: Scalar> Kernel for Add<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, _: S) {
        self.0.add(self.1, self.2, self.3);
    }
}

/// Fills a slice with the squared distances between pairs of rows.
struct Measure<'a, T, F>(&'a mut [T], F);

impl<'a, T: Scalar, F: Fn(usize) -> [&'a [T]; 2]> Kernel for Measure<'_, T, F> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        for (at, squared) in self.0.iter_mut().enumerate() {
            let [a, b] = self.1(at);
            *squared = distance(isa, a, b);
        }
    }
}

/// The squared distances between that many pairs of rows.
pub fn measure<'a, T: Scalar>(
    instructions: InstructionSet,
    count: usize,
    pair: impl Fn(usize) -> [&'a [T]; 2] + Sync,
) -> Vec<T> {
    let mut distances = bytemuck::zeroed_vec(count);
    distances.par_chunks_mut(PIECE).enumerate().for_each(|(piece, distances)| {
        stop::check();
        instructions.run(Measure(distances, |at| pair(piece * PIECE + at)));
    });
    distances
}

/// The exact sum of some numbers, rounded once.
fn exact_sum(count: usize, term: impl Fn(usize) -> f64 + Sync) -> f64 {
    let zero = || Sum::new(Kind::F64);
    let sums = spanwood_core::pieces(count).map(|piece| {
        let mut sum = zero();
        piece.for_each(|at| sum.add(Kind::F64.key(term(at).to_bits())));
        sum
    });
    sums.reduce(zero, Sum::plus).total().real()
}

impl<'a, T: Scalar> LloydSteps<'a, T> {
    pub fn new(
        instructions: InstructionSet,
        table: &'a ScaledRows<'a, T>,
        centres_move: bool,
    ) -> Self {
        Self {
            instructions,
            table,
            frame: Frame::new(&table.sample(), table.stride),
            centres_move,
            grid: Default::default(),
            centres: Vec::new(),
            groups: Groups::NONE,
            moves: Vec::new(),
            bounds: Bounds::default(),
            sums: Vec::new(),
            counted: Vec::new(),
        }
    }

    fn start_from(&mut self, centres: Vec<T>, one_pass: bool) {
        self.groups = Groups::new(self.instructions, &centres, &self.frame, one_pass);
        self.moves = vec![T::ZERO; centres.len() / self.table.stride];
        self.centres = centres;
        (self.bounds, self.counted, self.sums) = Default::default();
        self.bounds = Bounds::new(self.table, self.groups.members.len());
        self.counted = vec![NONE; self.table.rows()];
    }

    fn grid(&self) -> &Grid {
        self.grid.get_or_init(|| Grid::new(self.table))
    }

    fn centre(&self, cluster: u32) -> &[T] {
        &self.centres[cluster as usize * self.table.stride..][..self.table.stride]
    }

    /// Each row's squared distance to its own centre.
    fn distances(&self) -> Vec<T> {
        let pair = |row: usize| [self.table.row(row), self.centre(self.bounds.labels[row])];
        measure(self.instructions, self.table.rows(), pair)
    }

    /// Brings the sums up to date with the labels. Each thread keeps a range of the clusters.
    fn update_sums(&mut self) {
        let (mut sums, grid, clusters) =
            (std::mem::take(&mut self.sums), self.grid(), self.moves.len());
        sums.resize(clusters * grid.size(), 0);
        let each = clusters.div_ceil(rayon::current_num_threads());
        sums.par_chunks_mut(each * grid.size()).enumerate().for_each(|(range, sums)| {
            let pairs = self.counted.iter().zip(&self.bounds.labels).enumerate();
            for (row, (&old, &new)) in pairs.filter(|(_, (old, new))| old != new) {
                stop::check_at(row);
                for (cluster, sign) in [(old, -1.0), (new, 1.0)] {
                    if cluster != NONE && cluster as usize / each == range {
                        let sums =
                            &mut sums[cluster as usize % each * grid.size()..][..grid.size()];
                        let weight = sign * self.table.weights.of(row);
                        self.instructions.run(Add(grid, sums, self.table.row(row), weight));
                    }
                }
            }
        });
        self.sums = sums;
        self.counted.copy_from_slice(&self.bounds.labels);
    }
}

impl<T: Scalar> Lloyd<T> for LloydSteps<'_, T> {
    fn take(&self, rows: &[u32]) -> Result<Vec<T>> {
        Ok(self.table.take(rows))
    }

    fn variance(&self, _: Span) -> Result<f64> {
        let (table, grid) = (self.table, self.grid());
        let zero = || vec![0; grid.size()];
        let sums =
            (0..table.rows()).into_par_iter().with_min_len(PIECE).fold(zero, |mut sums, row| {
                stop::check_at(row);
                self.instructions.run(Add(grid, &mut sums, table.row(row), 1.0));
                sums
            });
        let sums = sums.reduce(zero, |a, b| a.iter().zip(b).map(|(a, b)| a + b).collect());
        let mean: Vec<T> = grid.mean(&sums).into_iter().map(T::from_f64).collect();
        let squares = measure(self.instructions, table.rows(), |row| [table.row(row), &mean]);
        Ok(exact_sum(table.rows(), |row| squares[row].to_f64())
            / (table.rows() * table.layout.columns) as f64)
    }

    fn kmeans_plus_plus(
        &self,
        count: usize,
        draws: impl Fn(usize) -> Vec<u64>,
        span: Span,
    ) -> Result<Vec<u32>> {
        seed::kmeans_plus_plus(self.instructions, self.table, count, draws, span)
    }

    fn nearest(&mut self, centres: Vec<T>, span: Span) -> Result<(Vec<u32>, Vec<T>)> {
        self.start_from(centres, true);
        self.assign(span)?;
        Ok((self.bounds.labels.clone(), self.distances()))
    }

    fn restart(&mut self, centres: Vec<T>) -> Result<()> {
        self.start_from(centres, !self.centres_move);
        Ok(())
    }

    fn assign(&mut self, span: Span) -> Result<bool> {
        let mut bounds = std::mem::take(&mut self.bounds);
        let changed = self.instructions.run(Assign { steps: self, bounds: &mut bounds, span });
        self.bounds = bounds;
        self.moves.fill(T::ZERO);
        changed
    }

    fn reseed(&mut self, _: Span) -> Result<bool> {
        self.update_sums();
        let clusters = self.sums.chunks(self.grid().size()).zip(0..);
        let empty: Vec<u32> =
            clusters.filter(|(sums, _)| self.grid().is_empty(sums)).map(|(_, at)| at).collect();
        if empty.is_empty() {
            return Ok(false);
        }
        let far = farthest(&self.distances(), self.table.weights, empty.len());
        for (&row, cluster) in far.iter().zip(empty) {
            self.bounds.relabel(row as usize, cluster);
        }
        self.update_sums();
        Ok(!far.is_empty())
    }

    fn update(&mut self) -> Result<f64> {
        let (mut centres, grid, stride) = (self.centres.clone(), self.grid(), self.table.stride);
        let each = centres.par_chunks_mut(stride).zip(self.sums.par_chunks(grid.size()));
        each.with_min_len(16).filter(|(_, sums)| !grid.is_empty(sums)).for_each(
            |(centre, sums)| {
                self.table.layout.centre_at(&mut grid.mean(sums), centre);
            },
        );
        let pair = |at: usize| [self.centre(at as u32), &centres[at * stride..][..stride]];
        self.moves = measure(self.instructions, self.moves.len(), pair);
        self.centres = centres;
        Ok(self.moves.iter().map(|squared| squared.to_f64()).sum())
    }

    fn outcome(&self, _: Span) -> Result<Outcome<T>> {
        let (distances, weights) = (self.distances(), self.table.weights);
        Ok(Outcome {
            centres: self.centres.clone(),
            labels: self.bounds.labels.clone(),
            inertia: exact_sum(distances.len(), |row| distances[row].to_f64() * weights.of(row)),
            distances,
        })
    }
}
