//! The steps of k-means on sparse rows. The centres are dense.
//!
//! One thread sums a cluster's rows, in their order, so the number of threads changes no result.

mod centres;
mod seed;

use spanwood_core::parallel::*;
use spanwood_core::{
    Error, Layout, Lloyd, NONE, Outcome, Random, Reader, Result, Span, SparseRows, Task, Weights,
    farthest, reserve, seed_in_rounds, stop,
};

use self::centres::{Centres, RowToCentres};
use super::{PIECE, exact_sum, measure};
use crate::simd::{InstructionSet, Scalar};

/// Every row, embedded by the metric and scaled by a power of two.
struct SparseTable<'a, T> {
    instructions: InstructionSet,
    rows: SparseRows<T>,
    weights: Weights<'a>,
    layout: Layout,
}

impl<T: Scalar> SparseTable<'_, T> {
    fn dense_rows(&self, rows: &[u32]) -> Vec<T> {
        self.rows.take(rows).to_dense(self.layout.stride)
    }

    /// That many values for each row, which `fill` makes of its products with the centres.
    fn measure<V: bytemuck::Zeroable + Send>(
        &self,
        centres: &Centres<T>,
        each: usize,
        span: Span,
        fill: impl Fn(usize, &mut RowToCentres<T>, &mut [V]) + Sync,
    ) -> Result<Vec<V>> {
        let (count, counter) = (self.rows.len(), span.counter(self.rows.len()));
        let mut values = bytemuck::zeroed_vec(count * each);
        let pieces = values.par_chunks_mut(PIECE * each).enumerate();
        pieces.try_for_each_init(
            || centres.row_to_centres(),
            |to_centres, (piece, values)| {
                for (row, out) in (piece * PIECE..).zip(values.chunks_mut(each)) {
                    fill(row, to_centres.load(self.rows.row(row)), out);
                }
                counter.advance(values.len() / each)
            },
        )?;
        Ok(values)
    }

    /// The weighted mean of some rows, which have weight.
    fn mean(&self, rows: &[u32]) -> Vec<f64> {
        let (mut sums, mut total) = (vec![0.0; self.layout.stride], 0.0);
        for &row in rows {
            stop::check_at(row as usize);
            let weight = self.weights.of(row as usize);
            total += weight;
            for (column, value) in self.rows.row(row as usize).iter() {
                sums[column as usize] += weight * value.to_f64();
            }
        }
        sums.iter_mut().for_each(|sum| *sum /= total);
        sums
    }
}

pub struct SparseLloydSteps<'a, T> {
    table: SparseTable<'a, T>,
    centres: Centres<T>,
    labels: Vec<u32>,
    /// The labels when the centres last moved.
    counted: Vec<u32>,
}

impl<'a, T: Scalar> SparseLloydSteps<'a, T> {
    pub fn new(instructions: InstructionSet, task: &Task<'a>) -> Result<Self> {
        let Task { points, weights, metric, plan } = *task;
        let (count, columns, clusters) = (points.rows(), points.columns(), plan.clusters);
        let for_rows = count * (32 + 8 * plan.trials());
        reserve(
            Centres::<T>::bytes(clusters + plan.trials(), columns).saturating_add(for_rows),
            format_args!("{clusters} centres of {columns} columns"),
        )?;
        let reader = Reader { points, metric };
        let survey = reader.survey::<T>();
        let (_, largest_row) = survey.largest();
        let layout = Layout::new::<T>(task, survey)?;
        let rows = SparseRows::read(reader, &Vec::from_iter(0..count as u32), layout.unit)?;
        if rows.underflows() {
            return Err(Error::huge_value(largest_row));
        }
        layout.check::<T>(task, &[])?;
        let table = SparseTable { instructions, rows, weights, layout };
        let centres = Centres::new(instructions, 0, columns);
        Ok(Self { table, centres, labels: Vec::new(), counted: Vec::new() })
    }

    pub fn layout(&self) -> Layout {
        self.table.layout
    }

    /// Every row's distance to each centre in the caller's units, a row after another.
    pub fn all_distances(&self, span: Span) -> Result<Vec<f64>> {
        let unit = self.table.layout.unit;
        self.table.measure(&self.centres, self.centres.len(), span, |_, to_centres, out| {
            for (centre, out) in out.iter_mut().enumerate() {
                *out = unit.distance(to_centres.distance(centre).to_f64());
            }
        })
    }

    /// Each row's squared distance to its own centre.
    fn distances(&self, span: Span) -> Result<Vec<T>> {
        self.table.measure(&self.centres, 1, span, |row, to_centres, out| {
            out[0] = to_centres.distance(self.labels[row] as usize);
        })
    }

    /// Each cluster's rows that have weight.
    fn members(&self) -> Vec<Vec<u32>> {
        let mut members = vec![Vec::new(); self.centres.len()];
        let rows =
            (0..).zip(&self.labels).filter(|&(row, _)| self.table.weights.of(row as usize) > 0.0);
        rows.for_each(|(row, &label)| members[label as usize].push(row));
        members
    }
}

impl<T: Scalar> Lloyd<T> for SparseLloydSteps<'_, T> {
    fn take(&self, rows: &[u32]) -> Result<Vec<T>> {
        Ok(self.table.dense_rows(rows))
    }

    fn variance(&self, _: Span) -> Result<f64> {
        let SparseRows { ref columns, ref values, width, .. } = self.table.rows;
        let entries = || columns.iter().zip(values).map(|(&c, value)| (c as usize, value.to_f64()));
        let count = self.table.rows.len() as f64;
        let (mut means, mut zeros) = (vec![0.0; width], vec![count; width]);
        for (column, value) in entries() {
            means[column] += value / count;
            zeros[column] -= 1.0;
        }
        let of_values = entries().map(|(column, value)| (value - means[column]).powi(2));
        let of_zeros = means.iter().zip(zeros).map(|(mean, zeros)| zeros * mean * mean);
        Ok(of_values.chain(of_zeros).sum::<f64>() / (count * width as f64))
    }

    fn kmeans_plus_plus(
        &self,
        count: usize,
        draws: impl Fn(usize) -> Vec<u64>,
        span: Span,
    ) -> Result<Vec<u32>> {
        seed::kmeans_plus_plus(&self.table, count, draws, span)
    }

    fn seed_in_rounds(&mut self, task: &Task, random: Random, span: Span) -> Result<Vec<T>> {
        let rows = seed_in_rounds(&mut self.table, task, random, span)?;
        self.take(&rows)
    }

    fn restart(&mut self, centres: Vec<T>) -> Result<()> {
        let (count, width) = (centres.len() / self.table.layout.stride, self.table.rows.width);
        if count != self.centres.len() {
            self.centres = Centres::new(self.table.instructions, count, width);
        }
        self.centres.restart(&centres);
        self.labels = vec![NONE; self.table.rows.len()];
        self.counted = self.labels.clone();
        Ok(())
    }

    fn assign(&mut self, span: Span) -> Result<bool> {
        let nearest =
            |_, to_centres: &mut RowToCentres<T>, out: &mut [u32]| out[0] = to_centres.nearest();
        let labels = self.table.measure(&self.centres, 1, span, nearest)?;
        Ok(std::mem::replace(&mut self.labels, labels) != self.labels)
    }

    fn reseed(&mut self, span: Span) -> Result<bool> {
        let clusters = (0..).zip(self.members());
        let empty: Vec<u32> =
            clusters.filter(|(_, rows)| rows.is_empty()).map(|(at, _)| at).collect();
        if empty.is_empty() {
            return Ok(false);
        }
        let far = farthest(&self.distances(span)?, self.table.weights, empty.len());
        far.iter().zip(empty).for_each(|(&row, cluster)| self.labels[row as usize] = cluster);
        Ok(!far.is_empty())
    }

    fn update(&mut self) -> Result<f64> {
        let mut has_changed = vec![false; self.centres.len()];
        let moved = self.counted.iter().zip(&self.labels).filter(|(old, new)| old != new);
        for &cluster in moved.flat_map(|(old, new)| [old, new]).filter(|&&label| label != NONE) {
            has_changed[cluster as usize] = true;
        }
        self.counted.copy_from_slice(&self.labels);
        let (table, centres) = (&self.table, &self.centres);
        let clusters = self.members().into_par_iter().enumerate().with_max_len(1);
        let new =
            clusters.filter(|(at, rows)| has_changed[*at] && !rows.is_empty()).map(|(at, rows)| {
                let mut centre = centres.centre(at).to_vec();
                table.layout.centre_at(&mut table.mean(&rows), &mut centre);
                (at, centre)
            });
        let new: Vec<(usize, Vec<T>)> = new.collect();
        let moves =
            measure(table.instructions, new.len(), |at| [centres.centre(new[at].0), &new[at].1]);
        self.centres.replace(&new);
        Ok(moves.iter().map(|squared| squared.to_f64()).sum())
    }

    fn outcome(&self, span: Span) -> Result<Outcome<T>> {
        let (distances, weights) = (self.distances(span)?, self.table.weights);
        let inertia = exact_sum(distances.len(), |row| distances[row].to_f64() * weights.of(row));
        let (centres, labels) = (self.centres.dense().to_vec(), self.labels.clone());
        Ok(Outcome { centres, labels, distances, inertia })
    }
}
