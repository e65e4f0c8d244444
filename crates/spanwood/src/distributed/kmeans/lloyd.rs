//! The steps of Lloyd's loop. The client holds the centres and their sums.

use spanwood_core::{Lloyd, Outcome, Result, Span, Stage, Weights, farthest};

use super::input::{DistributedRows, rows_of};
use super::pass::{Pass, move_row, nearest};
use super::seeding;
use crate::distributed::context::{Context, SILENT};
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::{Step, Work};
use crate::precision::Precision;
use crate::{Device, threads};

pub struct Steps<'a, T> {
    table: &'a DistributedRows<'a>,
    centres: Vec<T>,
    sums: Vec<i64>,
    /// The latest assignment of this start.
    last: Option<Pass>,
    /// The rows that have been given to empty clusters since then, with those clusters.
    moved: Vec<[u32; 2]>,
}

impl<'a, T: Precision> Steps<'a, T> {
    pub fn new(table: &'a DistributedRows<'a>) -> Self {
        Self { table, centres: Vec::new(), sums: Vec::new(), last: None, moved: Vec::new() }
    }

    fn last(&self) -> &Pass {
        self.last.as_ref().expect("a start begins by assigning")
    }

    fn empty_clusters(&self) -> Vec<u32> {
        let clusters = self.sums.chunks(self.table.grid.size()).zip(0..);
        clusters.filter(|(sums, _)| self.table.grid.is_empty(sums)).map(|(_, at)| at).collect()
    }

    /// The assignment to the centres of the start that was kept, and how many of them have no row.
    pub fn end_at(mut self, centres: &[T]) -> Result<(Pass, usize)> {
        if self.centres != centres {
            self.restart(centres.to_vec())?;
            self.assign(Span::whole(SILENT, Stage::Iterating))?;
        }
        let empty = self.empty_clusters().len();
        Ok((self.last.expect("a start begins by assigning"), empty))
    }
}

impl<T: Precision> Lloyd<T> for Steps<'_, T> {
    fn seeds_in_rounds(&self) -> bool {
        false
    }

    fn take(&self, rows: &[u32]) -> Result<Vec<T>> {
        self.table.take(rows)
    }

    fn variance(&self, _: Span) -> Result<f64> {
        let DistributedRows { layout, grid, rows, .. } = self.table;
        let all = self.table.assign(&vec![T::ZERO; layout.stride], &[], &[])?;
        let mean: Vec<T> = grid.mean(&all.tally.sums).into_iter().map(T::from_f64).collect();
        let about_mean = self.table.assign(&mean, &all.states, &[])?;
        Ok(about_mean.tally.inertia() / (rows * layout.columns) as f64)
    }

    fn kmeans_plus_plus(
        &self,
        count: usize,
        draws: impl Fn(usize) -> Vec<u64>,
        _: Span,
    ) -> Result<Vec<u32>> {
        seeding::plan::<T>(self.table, count, draws(0)[0])
    }

    fn restart(&mut self, centres: Vec<T>) -> Result<()> {
        let sums = vec![0; centres.len() / self.table.layout.stride * self.table.grid.size()];
        *self = Self { centres, sums, ..Self::new(self.table) };
        Ok(())
    }

    fn assign(&mut self, _: Span) -> Result<bool> {
        let states = self.last.as_ref().map_or(&[][..], |last| &last.states);
        let pass = self.table.assign(&self.centres, states, &std::mem::take(&mut self.moved))?;
        self.sums.iter_mut().zip(&pass.tally.sums).for_each(|(sum, change)| *sum += change);
        Ok(self.last.insert(pass).tally.changed > 0)
    }

    fn reseed(&mut self, _: Span) -> Result<bool> {
        let (empty, DistributedRows { graph, pieces, firsts, grid, layout, .. }) =
            (self.empty_clusters(), self.table);
        if empty.is_empty() {
            return Ok(false);
        }
        let tasks = pieces.iter().zip(&self.last().states);
        let tasks = tasks.map(|(piece, state)| {
            graph.task(Step::Farthest, pack![[empty.len()]], &[piece, state])
        });
        let reports = graph.scheduler.fetch(&Vec::from_iter(tasks))?;
        let (mut distances, mut rows) = (Vec::<T>::new(), Vec::new());
        for (report, &first) in reports.iter().zip(firsts) {
            let mut report = MessageReader::new(report);
            distances.extend(report.list::<T>());
            let far =
                report.list::<[u32; 2]>().iter().zip(report.list::<T>().chunks(layout.stride));
            rows.extend(far.map(|(&[row, label], values)| (first as u32 + row, label, values)));
        }
        let far = farthest(&distances, Weights::new(None, 0)?, empty.len());
        for (&at, cluster) in far.iter().zip(empty) {
            let (row, label, values) = rows[at as usize];
            move_row(grid, &mut self.sums, values, [label, cluster]);
            self.moved.push([row, cluster]);
        }
        Ok(!far.is_empty())
    }

    fn update(&mut self) -> Result<f64> {
        let (DistributedRows { graph, grid, layout, .. }, before) =
            (self.table, self.centres.clone());
        for (centre, sums) in
            self.centres.chunks_mut(layout.stride).zip(self.sums.chunks(grid.size()))
        {
            if !grid.is_empty(sums) {
                layout.centre_at(&mut grid.mean(sums), centre);
            }
        }
        // The one distance between two rows is that of their difference from the origin.
        let steps: Vec<T> = before.iter().zip(&self.centres).map(|(&a, &b)| a - b).collect();
        let (host, origin) =
            (Context { device: Device::Cpu, ..graph.context }, vec![T::ZERO; layout.stride]);
        let moves = threads::run(Some(1), || nearest(&host, &steps, &origin))?.result.distances;
        Ok(moves.iter().map(|squared| squared.to_f64()).sum())
    }

    /// The labels and the distances stay on the workers.
    fn outcome(&self, _: Span) -> Result<Outcome<T>> {
        let (centres, inertia) = (self.centres.clone(), self.last().tally.inertia());
        Ok(Outcome { centres, labels: Vec::new(), distances: Vec::new(), inertia })
    }
}

/// Gives a piece's [`farthest`] rows: their distances, their places and labels, and their values.
pub fn far_rows<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let (labels, distances): (&[u32], &[T]) = (work.inputs[1].list(), work.inputs[1].list());
    let far = farthest(distances, Weights::new(None, 0)?, work.args.value());
    let (distances, places): (Vec<T>, Vec<[u32; 2]>) =
        far.iter().map(|&row| (distances[row as usize], [row, labels[row as usize]])).unzip();
    let values = rows_of::<T>(work.inputs[0].list(), work.context.stride(), &far);
    Ok(vec![pack![distances, places, values]])
}
