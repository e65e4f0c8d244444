//! Running the filter over a plan, and measuring the pairs that pass.
//!
//! Pairs are listed in a buffer of fixed size. A launch that overfills it is made again on fewer
//! tiles, and one tile always fits. Where 8 bits let too many through, f32 filters again, and where
//! that does too, the rounds measure every pair. So data that the filter cannot resolve costs more
//! exact distances, and nothing else.

use cubecl::prelude::*;
use spanwood_core::{Result, Span};

use super::cells::Cells;
use super::codes::Codes;
use super::filter::{FilterLaunch, LONGEST_RUN, MUTUAL, PANEL, Pass};
use super::gates::scaling;
use super::plan::{Block, Plan};
use super::queries::QueryRows;
use super::{exact, plain, tensor};
use crate::Scalar;
use crate::device::{Buffer, CUBE, spread};
use crate::neighbours::key::GraphBuffers;
use crate::pipe::{self, SLAB};
use crate::points::distance::{Rows, team, team_distance, vector_size};

/// The pairs in a tile: a block and a panel.
const TILE: usize = PANEL * PANEL;
/// The most tiles in a launch, whose pairs a word must count.
const MOST_TILES: usize = u32::MAX as usize / TILE;
/// The most tiles times columns in a launch, which keeps it short: in f32, and on tensor cores.
const MOST_WORK: [usize; 2] = [1 << 23, 1 << 28];
/// The cubes that keep a large GPU busy until nearly the end of a launch.
const ENOUGH_CUBES: usize = 1024;
/// Measuring one pair costs about as much as filtering this many in f32.
const MEASURE_COST: usize = 16;
/// About the working space that a pair takes, from the filter to a heap.
const PAIR_BYTES: usize = 32;
/// So few pairs are measured sooner than they are filtered again.
const FEW_PAIRS: usize = 1 << 20;

/// Pairs that passed the filter.
pub struct Pairs<F> {
    /// One with the bit [`MUTUAL`] is also a point that its point has found.
    pub queries: Buffer<u32>,
    pub points: Buffer<u32>,
    pub distances: Buffer<F>,
}

pub struct Sweep<'a, R: Runtime, F> {
    pub cells: &'a Cells<R, F>,
    pub plan: &'a Plan<'a>,
    pub rows: &'a QueryRows<F>,
    pub pass: Pass,
    /// For the outgoing passes, the components, and the bound that each point's core distance sets.
    pub outsiders: Option<(&'a GraphBuffers<F>, &'a Buffer<f32>)>,
    /// How many of each cell's panels are swept, and the most in a run.
    pub panels: usize,
    pub run: usize,
    /// A guess at the pairs that a query will list in one cell.
    pub expected: usize,
}

/// Where a sweep's launches list their pairs, and what takes them from there.
struct PairBuffer<'a, F> {
    /// Room for the pairs' queries and places.
    ends: [Buffer<u32>; 2],
    /// About how many tiles fill most of that room.
    tiles: usize,
    collect: &'a mut dyn FnMut(&Pairs<F>) -> Result<()>,
}

/// Some blocks on the device.
struct Batch<F> {
    blocks: Buffer<u32>,
    queries: Buffer<u32>,
    kernel: Kernel<F>,
}

/// What sweeps a batch, from the fastest to the finest, and the queries as that reads them.
enum Kernel<F> {
    Tensor(Codes),
    Plain,
    Exact(Buffer<F>),
}

impl<R: Runtime, F: Scalar> Sweep<'_, R, F> {
    /// Gives `collect` the pairs of each launch. It may narrow the gates.
    pub fn run(&self, span: Span, mut collect: impl FnMut(&Pairs<F>) -> Result<()>) -> Result<()> {
        let (device, panels, total) = (&self.cells.device, self.panels, self.plan.len());
        if total == 0 {
            return Ok(());
        }
        let room = (device.scratch_bytes() / PAIR_BYTES).min(total * panels * TILE);
        let most_tiles = self.most_tiles(self.cells.codes.is_some());
        let mut buffer = PairBuffer {
            ends: [device.empty(room)?, device.empty(room)?],
            tiles: (room / (PANEL * self.expected) * panels).clamp(1, most_tiles),
            collect: &mut collect,
        };
        let row_bytes = self.cells.points.stride.next_multiple_of(SLAB);
        let most = (device.scratch_bytes() / 2 / (PANEL * row_bytes)).min(most_tiles).max(1);
        let (mut blocks, mut done) = (self.plan.blocks(), 0);
        while done < total {
            // Where pairs are many, it is better to go a few panels at a time, and narrow the gates.
            let size = (buffer.tiles / panels).max(room / TILE).min(most);
            let some = Vec::from_iter(blocks.by_ref().take(size));
            self.sweep(&some, 0, &mut buffer, span.share(done..done + some.len(), total))?;
            done += some.len();
        }
        Ok(())
    }

    /// Sweeps some blocks, from one panel of their cells on.
    fn sweep(
        &self,
        blocks: &[Block],
        first: usize,
        buffer: &mut PairBuffer<F>,
        span: Span,
    ) -> Result<()> {
        let (device, panels, room) = (&self.cells.device, self.panels, buffer.ends[0].len());
        let (mut batch, mut from) = (self.batch(blocks)?, first);
        while from < panels {
            let (is_fast, done) = (
                matches!(batch.kernel, Kernel::Tensor(_)),
                (from - first) as f32 / (panels - first) as f32,
            );
            let length = buffer.tiles.min(self.most_tiles(is_fast)) / blocks.len();
            let to = panels.min(from + length.clamp(1, u16::MAX.into()));
            let count = self.filter(&batch, from..to, &buffer.ends)?;
            if !is_fast {
                device.finish_while(|| span.report(done))?;
            }
            let (count, tiles) = (device.read(&count)?[0] as usize, blocks.len() * (to - from));
            span.report(done)?;
            let due = (TILE / MEASURE_COST).max(2 * PANEL * self.expected / panels) * tiles;
            if self.pass.lists_all()
                && count > due.max(FEW_PAIRS.min(room))
                && self.refine(&mut batch)?
            {
                continue;
            }
            let fitting = tiles * (room * 3 / 4) / count.max(1);
            buffer.tiles =
                fitting.min(4 * buffer.tiles).clamp(1, self.most_tiles(self.cells.codes.is_some()));
            if count <= room {
                if count > 0 {
                    (buffer.collect)(&self.measure(&buffer.ends, count)?)?;
                }
                from = to;
            } else if to == from + 1 {
                drop(batch);
                let ((low, high), rest) = (blocks.split_at(blocks.len() / 2), span.part(done, 1.0));
                self.sweep(low, from, buffer, rest.part(0.0, 0.5))?;
                return self.sweep(high, from, buffer, rest.part(0.5, 1.0));
            }
        }
        Ok(())
    }

    /// The most tiles in a launch, on tensor cores or not.
    fn most_tiles(&self, in_bytes: bool) -> usize {
        (MOST_WORK[usize::from(in_bytes)] / self.cells.points.stride).min(MOST_TILES)
    }

    fn batch(&self, blocks: &[Block]) -> Result<Batch<F>> {
        let Cells { device, members, codes, .. } = self.cells;
        let blocks = Buffer::small(&device.client, bytemuck::cast_slice(blocks));
        let queries = self.plan.queries(device, members, self.rows, &blocks)?;
        let codes = codes
            .as_ref()
            .map(|_| {
                Codes::new(self.cells, (&self.rows.coordinates, self.rows.first), &blocks, &queries)
            })
            .transpose()?;
        Ok(Batch { blocks, queries, kernel: codes.map_or(Kernel::Plain, Kernel::Tensor) })
    }

    /// Moves a batch to the next finer kernel, and returns whether there is one.
    fn refine(&self, batch: &mut Batch<F>) -> Result<bool> {
        let Cells { device, points, .. } = self.cells;
        batch.kernel = match batch.kernel {
            Kernel::Tensor(_) => Kernel::Plain,
            Kernel::Plain if self.pass == Pass::Outgoing && points.stride.is_multiple_of(4) => {
                let len = batch.queries.len() * points.stride;
                device.reserve((len * size_of::<F>()) as u64)?;
                let rows = device.empty(len)?;
                let (from, queries) = (points.coordinates.arg(), batch.queries.arg());
                exact::transpose::launch::<F, R>(
                    &device.client,
                    spread(rows.len() / 4),
                    CUBE,
                    from,
                    queries,
                    rows.arg(),
                );
                Kernel::Exact(rows)
            }
            _ => return Ok(false),
        };
        Ok(true)
    }

    /// Launches the filter on some panels of each block's cell, and returns the count of its pairs.
    fn filter(
        &self,
        batch: &Batch<F>,
        panels: std::ops::Range<usize>,
        [queries, places]: &[Buffer<u32>; 2],
    ) -> Result<Buffer<u32>> {
        let (cells @ Cells { device, .. }, blocks) = (self.cells, batch.queries.len() / PANEL);
        let stride = cells.points.stride;
        let mut run = self.run.min(LONGEST_RUN);
        if self.pass != Pass::Estimate {
            run = run.min(blocks * panels.len() / ENOUGH_CUBES);
        }
        // A software driver ends long loops early.
        match batch.kernel {
            Kernel::Tensor(_) => {}
            Kernel::Plain => run = run.min((1 << 16) / stride),
            Kernel::Exact(_) => run = 1,
        }
        let runs = panels.len().div_ceil(run.max(1));
        let [count, unused] = device.zeros([1, 1])?;
        let noted = self.plan.noted().filter(|_| !self.pass.only_ranks());
        let filter = FilterLaunch::new(
            batch.blocks.arg(),
            batch.queries.arg(),
            cells.starts_on_device.arg(),
            panels.start,
            panels.end,
            self.rows.gates.arg(),
            self.rows.first,
            noted.is_some().into(),
            noted.map_or(unused.arg(), Buffer::arg),
            self.outsiders.map_or(&cells.members, |(graph, _)| &graph.components).arg(),
            self.outsiders.map_or(&self.rows.gates, |(_, cores)| cores).arg(),
            queries.arg(),
            places.arg(),
            count.arg(),
            self.pass,
        );
        let cubes = |each: usize| CubeCount::new_2d((blocks * each) as u32, runs as u32);
        if let (Kernel::Tensor(own), Some(points)) = (&batch.kernel, &cells.codes) {
            // SAFETY: blocks and panels are whole, each query has a gate and a column of the bounds,
            // and pairs are listed only if they have room.
            unsafe {
                tensor::sweep::launch_unchecked(
                    &device.client,
                    cubes(1),
                    pipe::CUBE,
                    own.words.arg(),
                    own.terms.arg(),
                    points.words.arg(),
                    points.terms.arg(),
                    points.slabs,
                    filter,
                    pipe::held(device, points.slabs),
                );
            }
        } else if let (Kernel::Exact(rows), Some((graph, _))) = (&batch.kernel, self.outsiders) {
            exact::sweep::launch::<F, R>(
                &device.client,
                cubes(1),
                CUBE,
                rows.arg(),
                cells.points.coordinates.arg(),
                graph.arg(),
                scaling(cells),
                filter,
                device.alarm.arg(),
            );
        } else {
            plain::sweep::launch::<F, R>(
                &device.client,
                cubes(PANEL / plain::HEIGHT),
                plain::CUBE,
                vector_size(stride),
                cells.frames(&self.rows.coordinates),
                cells.frames(&cells.points.coordinates),
                cells.members.arg(),
                filter,
                device.alarm.arg(),
            );
        }
        Ok(count)
    }

    fn measure(&self, ends: &[Buffer<u32>; 2], count: usize) -> Result<Pairs<F>> {
        let Cells { device, points: all, members, .. } = self.cells;
        let [queries, points] = ends.clone().map(|ends| ends.cast(count));
        let (distances, width) = (device.empty(count)?, vector_size(all.stride));
        // SAFETY: the filter lists only queries and places that are not padding.
        unsafe {
            measure::launch_unchecked::<F, R>(
                &device.client,
                spread(count * team(width)),
                CUBE,
                width,
                all.rows_of(&self.rows.coordinates),
                self.rows.first,
                all.rows_of(&all.coordinates),
                members.arg(),
                queries.arg(),
                points.arg(),
                distances.arg(),
            );
        }
        Ok(Pairs { queries, points, distances })
    }
}

/// Gives each pair its distance, and replaces its place by the point there.
#[cube(launch_unchecked)]
fn measure<F: Float, N: Size>(
    rows: &Rows<F, N>,
    first: usize,
    point_rows: &Rows<F, N>,
    members: &Array<u32>,
    queries: &Array<u32>,
    points: &mut Array<u32>,
    distances: &mut Array<F>,
) {
    let width = rows.coordinates.vector_size();
    let (pair, member) =
        (ABSOLUTE_POS / comptime!(team(width)), ABSOLUTE_POS % comptime!(team(width)));
    let mut query = 0u32.runtime();
    let mut point = 0u32.runtime();
    if pair < distances.len() {
        query = queries[pair] % MUTUAL - first as u32;
        point = members[points[pair] as usize];
    }
    let distance = team_distance::<F, N>(rows, query as usize, point_rows, point as usize);
    if pair < distances.len() && member == 0 {
        points[pair] = point;
        distances[pair] = distance;
    }
}
