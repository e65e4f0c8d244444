//! A table of how near groups of points come to each other, so that late rounds skip most panels.
//!
//! Once components have used up their lists, nearly every point must look for an outsider, and again
//! after a few more merges. But a component needs only its one cheapest edge. So the points are put
//! in the order of their components and cut into groups, and half a sweep finds each *cell's* gap: a
//! lower bound on the distance between outsiders in two groups. Components only grow, so it stays
//! one. A round then measures again just the cells whose gap is within some component's best edge.
//! That raises their gaps, and the floors of all but the few points that may hold a better edge.
//!
//! With the words of [`filter`](super::filter), and any `δ`, two true rows are at least as far as
//!
//! ```text
//! (|a - b| - ea - eb)²  >=  (1 - δ) |a - b|² - 2 (ea² + eb²) / δ  =  2 (1 - δ) (ma + mb - a·b)
//! ```
//!
//! where `m` is `n - e² / (δ (1 - δ))`. So a panel need only find each row's greatest `a·b - mb`.

use cubecl::prelude::*;
use spanwood_core::{Result, Span};

use super::filter::{OPEN, PADDING, PANEL, Side, allowance, framed_distance};
use super::framed::Framed;
use super::{BruteForce, plain, tensor};
use crate::Scalar;
use crate::device::{Buffer, CUBE, cubes, spread};
use crate::neighbours::key::{Graph, GraphBuffers, assign, before, key, load, store};
use crate::neighbours::outgoing::{ActivePoints, BestEdgeBuffers, BestEdges};
use crate::neighbours::{Batch, Queries};

/// The most groups, which keeps the table to 64 MiB. Each is a whole number of panels.
const GROUPS: usize = 1 << 12;
/// Cells are listed down strips of this many rows, whose points stay in the GPU's cache.
const STRIP: usize = 32;
/// The pairs of panels in a launch.
const BATCH: usize = 1 << 18;
/// `δ`, and a little more than `1 / (δ (1 - δ))`.
const SHARE: f32 = 1.0 / 128.0;
const WEIGHT: f32 = 132.0;
/// The bits of a gap that no limit reaches.
const APART: u32 = PADDING.to_bits();

pub struct Gaps {
    /// The points by component. The last is repeated to fill its group.
    order: Buffer<u32>,
    /// For each of those, its row and its `m`.
    framed: Framed,
    constants: Buffer<f32>,
    /// The bits of each cell's gap, in the frame's units.
    cells: Buffer<u32>,
    groups: usize,
    /// The panels in a group.
    panels: usize,
}

/// What a kernel that measures cells reads beside the rows, and where it writes.
#[derive(CubeType, CubeLaunch)]
pub struct GapTable {
    constants: Array<f32>,
    components: Array<u32>,
    pub cells: Array<Atomic<u32>>,
    /// For each place in the order, the bits of a lower bound on its outsiders in the measured cells.
    pub nearest: Array<Atomic<u32>>,
    groups: usize,
    pub panels: usize,
    /// The length of a framed row.
    pub width: usize,
}

/// Two panels, by their first places in the order.
#[derive(CubeType, Clone, Copy)]
pub struct Pair {
    pub top: usize,
    pub left: usize,
}

impl Gaps {
    /// Measures every cell, for the components as they are. `members` gives the points of each
    /// component together, and then the last of them again, up to that many.
    pub fn new<R: Runtime, F: Scalar>(
        search: &BruteForce<R, F>,
        graph: &GraphBuffers<F>,
        members: impl FnOnce(usize) -> Result<Buffer<u32>>,
        span: Span,
    ) -> Result<Self> {
        let (device, client) = (&search.device, &search.device.client);
        let most = GROUPS.min((device.scratch_bytes() / 4).isqrt());
        let panels = search.count.div_ceil(PANEL * most);
        let groups = search.count.div_ceil(PANEL * panels);
        let order = members(groups * panels * PANEL)?;
        let constants = device.empty(order.len())?;
        let terms = search.terms.arg();
        find_constants::launch(
            client,
            spread(order.len()),
            CUBE,
            terms,
            order.arg(),
            constants.arg(),
        );
        let framed =
            search.framed.gather(device, &Queries { points: &order, range: 0..order.len() })?;
        let cells = device.filled(groups * groups, APART)?;
        let gaps = Self { order, framed, constants, cells, groups, panels };

        let components = device.gather(&graph.components, &gaps.order, 1)?;
        let (count, work) = (device.filled(1, 0u32)?, device.empty(groups * groups)?);
        let (size, all) = (panels * PANEL, gaps.every_cell());
        list_half::launch(client, all, CUBE, components.arg(), size, count.arg(), work.arg());
        let work = Queries { points: &work, range: 0..device.read(&count)?[0] as usize };
        gaps.measure(search, &components, work, span)?;
        Ok(gaps)
    }

    fn every_cell(&self) -> CubeCount {
        spread(self.groups.next_multiple_of(STRIP) * self.groups)
    }

    /// Raises the floors of the active points, unless it would be cheaper to search from them.
    pub fn raise_floors<R: Runtime, F: Scalar>(
        &self,
        search: &BruteForce<R, F>,
        graph: &GraphBuffers<F>,
        active: &ActivePoints<F>,
        best: &BestEdgeBuffers<F>,
        span: Span,
    ) -> Result<()> {
        let (device, client) = (&search.device, &search.device.client);
        let (size, places) = (self.panels * PANEL, || spread(search.count));
        let [limits, count] = device.zeros([self.groups, 1])?;
        let bounds = || {
            let (order, keys, scale) = (self.order.arg(), active.bounds.arg(), search.frame.scale);
            BoundsLaunch::new(order, keys, active.skipped, scale, F::TINY, self.framed.width)
        };
        limit::launch::<F, R>(
            client,
            places(),
            CUBE,
            bounds(),
            graph.arg(),
            best.arg(),
            size,
            limits.arg(),
        );
        let (cells, work) = (|| self.cells.arg(), device.empty(self.cells.len())?);
        let all = self.every_cell();
        list_near::launch(client, all, CUBE, cells(), limits.arg(), count.arg(), work.arg());
        let work = Queries { points: &work, range: 0..device.read(&count)?[0] as usize };
        if work.range.len() * size > active.count * self.groups {
            return Ok(());
        }
        clear_cells::launch(client, spread(work.range.len()), CUBE, work.arg(), cells());
        let components = device.gather(&graph.components, &self.order, 1)?;
        let nearest = self.measure(search, &components, work, span)?;
        let inverse = F::from_f64(1.0) / search.frame.scale;
        raise::launch::<F, R>(
            client,
            places(),
            CUBE,
            bounds(),
            graph.arg(),
            nearest.arg(),
            inverse,
            best.arg(),
        );
        Ok(())
    }

    /// Lowers the gaps of some cells to what they hold, and returns [`GapTable::nearest`].
    fn measure<R: Runtime, F: Scalar>(
        &self,
        search: &BruteForce<R, F>,
        components: &Buffer<u32>,
        cells: Queries,
        span: Span,
    ) -> Result<Buffer<u32>> {
        let (device, client, each) = (&search.device, &search.device.client, self.panels.pow(2));
        let nearest = device.filled(self.order.len(), APART)?;
        cells.in_batches(device, BATCH.div_ceil(each), span, |cells| {
            let (pairs, work) = (cells.range.len() * each, cells.arg());
            let table = GapTableLaunch::new(
                self.constants.arg(),
                components.arg(),
                self.cells.arg(),
                nearest.arg(),
                self.groups,
                self.panels,
                self.framed.width,
            );
            let (framed, slabs) = (self.framed.words.arg(), self.framed.slabs);
            if self.framed.on_tensor_cores {
                let run = tensor::run(pairs);
                let count = cubes(pairs.div_ceil(run));
                // SAFETY: the kernel keeps to the listed cells, and every group is whole.
                unsafe {
                    tensor::measure_gaps::launch_unchecked(
                        client,
                        count,
                        tensor::CUBE,
                        framed,
                        slabs,
                        work,
                        table,
                        run,
                    );
                }
            } else {
                let count = cubes(pairs * PANEL / plain::HEIGHT);
                plain::measure_gaps::launch(client, count, plain::CUBE, framed, slabs, work, table);
            }
            Ok(())
        })?;
        Ok(nearest)
    }
}

/// The pair of panels that has this number among those of some cells.
#[cube]
pub fn pair(table: &GapTable, cells: &Batch, number: usize) -> Pair {
    let (each, panels) = (table.panels * table.panels, table.panels);
    let cell = cells.points[cells.first + number / each] as usize;
    Pair {
        top: (cell / table.groups * panels + number % each / panels) * PANEL,
        left: (cell % table.groups * panels + number % panels) * PANEL,
    }
}

/// The side of the point at a place in the order. Its constant is `-m`.
#[cube]
pub fn side(table: &GapTable, place: usize) -> Side {
    Side {
        factor: 0.0f32.runtime(),
        constant: -table.constants[place],
        component: table.components[place],
    }
}

/// What a point adds to a row's greatest `a·b - mb`, given that sum.
#[cube]
pub fn score(sum: f32, row: &Side, point: &Side) -> f32 {
    select(row.component != point.component, sum, -PADDING)
}

/// The bits of the gap between a row and the outsiders of which this is the greatest score.
#[cube]
pub fn gap(table: &GapTable, row: &Side, score: f32) -> u32 {
    let squared = 2.0 * (1.0 - SHARE) * (1.0 - allowance(table.width)) * (-row.constant - score);
    u32::reinterpret(select(squared > 0.0, f32::sqrt(f32::abs(squared)), 0.0))
}

/// Lowers the gap of the cell that holds a pair, and that of its mirror image.
#[cube]
pub fn lower(table: &mut GapTable, pair: &Pair, gap: u32) {
    let (row, column) = (pair.top / PANEL / table.panels, pair.left / PANEL / table.panels);
    table.cells[row * table.groups + column].fetch_min(gap);
    table.cells[column * table.groups + row].fetch_min(gap);
}

#[cube(launch)]
fn find_constants(terms: &Array<f32>, order: &Array<u32>, constants: &mut Array<f32>) {
    if ABSOLUTE_POS < order.len() {
        let point = order[ABSOLUTE_POS] as usize;
        constants[ABSOLUTE_POS] =
            terms[2 * point + 1] - WEIGHT * terms[2 * point] * terms[2 * point];
    }
}

/// The row and column of this unit's cell. The row may be past the last.
#[cube]
fn own_cell(groups: usize) -> (usize, usize) {
    let line = ABSOLUTE_POS / STRIP;
    (line / groups * STRIP + ABSOLUTE_POS % STRIP, line % groups)
}

/// Lists the cells on and above the diagonal, but for those within one component.
#[cube(launch)]
fn list_half(
    components: &Array<u32>,
    size: usize,
    count: &mut Array<Atomic<u32>>,
    cells: &mut Array<u32>,
) {
    let groups = components.len() / size;
    let (row, column) = own_cell(groups);
    if row <= column {
        if components[row * size] != components[(column + 1) * size - 1] {
            cells[count[0].fetch_add(1) as usize] = (row * groups + column) as u32;
        }
    }
}

/// Lists the cells whose gap is below their row's limit.
#[cube(launch)]
fn list_near(
    gaps: &Array<u32>,
    limits: &Array<u32>,
    count: &mut Array<Atomic<u32>>,
    cells: &mut Array<u32>,
) {
    let (row, column) = own_cell(limits.len());
    if row < limits.len() {
        let cell = row * limits.len() + column;
        if gaps[cell] < limits[row] {
            cells[count[0].fetch_add(1) as usize] = cell as u32;
        }
    }
}

#[cube(launch)]
fn clear_cells(cells: &Batch, gaps: &mut Array<u32>) {
    if ABSOLUTE_POS < cells.count {
        let cell = cells.points[ABSOLUTE_POS] as usize;
        gaps[cell] = APART;
    }
}

/// What says whether a point is active, and how its keys are framed.
#[derive(CubeType, CubeLaunch)]
struct Bounds<F: Float + CubeElement> {
    order: Array<u32>,
    keys: Array<F>,
    skipped: u32,
    scale: F,
    /// More than a distance can lose to underflow.
    tiny: F,
    width: usize,
}

/// Gives each group a limit, from which on no distance can serve any of its active points.
#[cube(launch)]
fn limit<F: Float + CubeElement>(
    bounds: &Bounds<F>,
    graph: &Graph<F>,
    best: &BestEdges<F>,
    size: usize,
    limits: &mut Array<Atomic<u32>>,
) {
    if ABSOLUTE_POS < graph.cores.len() {
        let point = bounds.order[ABSOLUTE_POS] as usize;
        let component = graph.components[point];
        let bound = load::<F>(&bounds.keys, component as usize);
        if component != bounds.skipped && before::<F>(&load::<F>(&best.floors, point), &bound) {
            let squared = (bound.reach + bounds.tiny) / graph.gain + bounds.tiny;
            let limit =
                framed_distance::<F>(squared, bounds.scale) * (1.0 + allowance(bounds.width));
            // A gap of zero says nothing, so it is below every limit.
            limits[ABSOLUTE_POS / size].fetch_max(u32::reinterpret(limit + 1e-15));
        }
    }
}

/// An edge of an active point is in a measured cell, or is no cheaper than its component's bound.
#[cube(launch)]
fn raise<F: Float + CubeElement>(
    bounds: &Bounds<F>,
    graph: &Graph<F>,
    nearest: &Array<f32>,
    inverse_scale: F,
    best: &mut BestEdges<F>,
) {
    if ABSOLUTE_POS < graph.cores.len() {
        let point = bounds.order[ABSOLUTE_POS] as usize;
        let component = graph.components[point];
        // So far beyond the frame's range, a gap stands for no outsider at all.
        let (gap, some) = (nearest[ABSOLUTE_POS], nearest[ABSOLUTE_POS] < OPEN);
        let root = F::cast_from(select(some, gap, 0.0)) * inverse_scale;
        let least =
            key::<F>(graph.cores[point], max(root * root - bounds.tiny, F::new(0.0)), graph.gain);
        let mut floor = load::<F>(&bounds.keys, component as usize);
        if some && before::<F>(&least, &floor) {
            assign::<F>(&mut floor, &least);
        }
        if component != bounds.skipped && before::<F>(&load::<F>(&best.floors, point), &floor) {
            store::<F>(&mut best.floors, point, &floor);
        }
    }
}
