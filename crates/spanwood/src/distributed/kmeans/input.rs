//! From the caller's chunks to the pieces of one table, with one scale and one grid for its sums.

use spanwood_core::{Grid, Layout, Reader, Result, Survey, Task, Weights, magnitude, sample_rows};

use crate::device::OnHost;
use crate::distributed::context::{pack_survey, unpack_survey};
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::scheduler::{Chunks, Graph, Handle};
use crate::distributed::{Step, Work};
use crate::precision::Precision;

pub struct DistributedRows<'a> {
    pub graph: Graph<'a>,
    /// Each chunk's rows, embedded and scaled.
    pub pieces: Vec<Handle>,
    /// Each chunk's first row.
    pub firsts: Vec<usize>,
    pub rows: usize,
    pub layout: Layout,
    pub grid: Grid,
}

impl<'a> DistributedRows<'a> {
    /// Reads the chunks, and fails where a fit of the whole table would.
    pub fn new<T: Precision>(mut graph: Graph<'a>, chunks: &Chunks, task: &Task) -> Result<Self> {
        let firsts: Vec<usize> = chunks.firsts().collect();
        let read =
            |(chunk, &first): (usize, &usize)| graph.read(Step::ReadRows, pack![[first]], chunk);
        let ([embedded], reports) = graph.compute(firsts.iter().enumerate().map(read))?;
        let mut reports: Vec<_> = reports.iter().map(|report| MessageReader::new(report)).collect();
        let layout = Layout::new::<T>(task, unpack_survey(&mut reports))?;

        graph.context.unit = layout.unit;
        let scale = |piece: Handle| graph.task(Step::Scale, Vec::new(), &[&piece]);
        let ([pieces], reports) = graph.compute(embedded.into_iter().map(scale))?;
        let ranges = reports.iter().map(|report| MessageReader::new(report).list().to_vec());
        let grid = Grid::spanning::<T>(&ranges.reduce(Grid::both).expect("there is a chunk"));
        let table = Self { graph, pieces, firsts, rows: chunks.rows(), layout, grid };
        layout.check(task, &table.take::<T>(&sample_rows(table.rows))?).map(|()| table)
    }

    /// The chunk that holds a row, and its place there.
    pub fn locate(&self, row: u32) -> (usize, u32) {
        let chunk = self.firsts.partition_point(|&first| first <= row as usize) - 1;
        (chunk, row - self.firsts[chunk] as u32)
    }

    /// A copy of some rows.
    pub fn take<T: Precision>(&self, rows: &[u32]) -> Result<Vec<T>> {
        let mut wanted = vec![Vec::new(); self.pieces.len()];
        rows.iter().map(|&row| self.locate(row)).for_each(|(chunk, row)| wanted[chunk].push(row));
        let tasks = self.pieces.iter().zip(&wanted);
        let tasks = tasks.map(|(piece, rows)| self.graph.task(Step::Take, pack![rows], &[piece]));
        let taken = self.graph.scheduler.fetch(&Vec::from_iter(tasks))?;
        let mut taken: Vec<_> =
            taken.iter().map(|rows| MessageReader::new(rows).list().iter()).collect();
        let mut values = Vec::with_capacity(rows.len() * self.layout.stride);
        for &row in rows {
            values.extend(taken[self.locate(row).0].by_ref().take(self.layout.stride));
        }
        Ok(values)
    }
}

/// Some rows of a piece, one after another.
pub fn rows_of<T: Precision>(piece: &[T], stride: usize, rows: &[u32]) -> Vec<T> {
    rows.iter().flat_map(|&row| &piece[row as usize * stride..][..stride]).copied().collect()
}

fn every_row(reader: Reader) -> Vec<u32> {
    (0..reader.points.rows() as u32).collect()
}

/// Gives a chunk's rows, embedded, and their survey.
pub fn read<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let host = OnHost::new(work.chunk.expect("this step is given a chunk"))?;
    let reader = Reader { points: host.points()?, metric: work.context.unit.metric() };
    let (rows, mut survey) = (every_row(reader), Survey::default());
    for (row, size) in reader.map::<f64, _>(&rows, |row, values| (row, magnitude(values))) {
        survey.note(row, size);
    }
    let coordinates = reader.coordinates::<T>(&rows, work.context.unit);
    Ok(vec![pack![coordinates], pack_survey(&survey, work.args.value())])
}

/// Gives those rows scaled, and the ranges of their columns.
pub fn scale<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let reader = work.context.reader(work.inputs[0].list::<T>())?;
    let coordinates = reader.coordinates::<T>(&every_row(reader), work.context.unit);
    let ranges = Grid::ranges(&coordinates, work.context.stride(), Weights::new(None, 0)?);
    Ok(vec![pack![coordinates], pack![ranges]])
}

/// Gives some rows of a piece.
pub fn take<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    Ok(vec![pack![rows_of::<T>(work.inputs[0].list(), work.context.stride(), work.args.list())]])
}
