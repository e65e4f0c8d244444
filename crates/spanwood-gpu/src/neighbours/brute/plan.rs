//! Which queries meet which cells, in blocks.
//!
//! A query wants a cell if its bound to it is within its gate. Those that want one cell are gathered
//! into blocks. But where two cells' own points mostly want each other, all their pairs are taken
//! once, for both ends.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use super::cells::Cells;
use super::filter::{CLOSED, PANEL};
use super::partition::MOST_CELLS;
use super::queries::{CellBounds, QueryRows};
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, UNITS, spread};
use crate::flags::{Flags, Ranks, member, rank};
use crate::points::frame::PADDING;

/// The words of a set that a cube's queries take.
const WORDS: usize = UNITS / 32;

/// Some queries that meet one cell.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    cell: u32,
    /// The queries' own cell if the pairs serve both their ends, and otherwise [`NONE`].
    pub mirror: u32,
    /// The place of the first query, or in a plan of wanted cells with no mirror, its rank there.
    first: u32,
    count: u32,
}

/// The cells that each query may meet.
pub enum CellChoice {
    /// Some of its probes, for an estimate.
    Probes(Range<usize>),
    /// Those whose number, XORed with that of its own cell, is in a range. The higher that is, the
    /// higher in the tree the two cells part.
    Relatives(Range<usize>),
    /// The same, where the queries are the cells' own points and a pair can serve both its ends.
    Mutually(Range<usize>),
}

pub struct Plan<'a> {
    /// Blocks, but of any length.
    parts: Vec<Block>,
    /// The bounds, and the entries of them that are wanted. Without them, blocks are of members.
    wanted: Option<(&'a CellBounds, Flags)>,
}

impl<'a> Plan<'a> {
    /// The points of each cell meet each other.
    pub fn within<R: Runtime, F: Scalar>(cells: &Cells<R, F>) -> Self {
        let parts = (0..cells.len()).map(|cell| Self::whole(cells, cell, cell, NONE));
        Self { parts: parts.collect(), wanted: None }
    }

    fn whole<R: Runtime, F>(cells: &Cells<R, F>, own: usize, other: usize, mirror: u32) -> Block {
        let [first, end] = [own, own + 1].map(|cell| cells.starts[cell] * PANEL as u32);
        Block { cell: other as u32, mirror, first, count: end - first }
    }

    /// Each query meets the cells that it wants. Unless those are probes, a sweep must follow, since
    /// any bounds that it will note are cleared.
    pub fn new<R: Runtime, F: Scalar>(
        cells: &Cells<R, F>,
        rows: &QueryRows<F>,
        bounds: &'a CellBounds,
        choice: CellChoice,
    ) -> Result<Self> {
        let (device, count, pitch) = (&cells.device, cells.len(), rows.gates.len());
        let (by_probes, mutual) =
            (matches!(choice, CellChoice::Probes(_)), matches!(choice, CellChoice::Mutually(_)));
        let (CellChoice::Probes(range)
        | CellChoice::Relatives(range)
        | CellChoice::Mutually(range)) = choice;
        let words = device.empty(count * pitch / 32)?;
        find_wanted::launch(
            &device.client,
            spread(pitch),
            CUBE,
            rows.gates.arg(),
            bounds.probes.arg(),
            by_probes.into(),
            range.start,
            range.end,
            (!by_probes && bounds.are_noted).into(),
            bounds.bounds.arg(),
            words.arg(),
        );
        let wanted = Flags::new(device, words)?;
        if wanted.count == 0 {
            return Ok(Self { parts: Vec::new(), wanted: None });
        }

        // For each cell, the rank at which the queries of each cell start. They count as one cell
        // unless they are mutual.
        let homes = if mutual { count } else { 1 };
        let mut ranks = vec![0];
        if count > 1 {
            let (found, starts) = (device.empty(count * homes)?, cells.starts_on_device.arg());
            let (units, set) = (spread(found.len()), wanted.arg());
            find_ranks::launch(&device.client, units, CUBE, set, starts, homes, pitch, found.arg());
            ranks = device.read(&found)?;
        }
        ranks.push(wanted.count as u32);
        let wanting =
            |home: usize, cell: usize| ranks[cell * homes + home]..ranks[cell * homes + home + 1];

        let mut parts = Vec::<Block>::new();
        for (cell, home) in (0..count).flat_map(|cell| (0..homes).map(move |home| (cell, home))) {
            let own = wanting(home, cell);
            if mutual && home != cell {
                let whole = Self::whole(cells, home.min(cell), home.max(cell), home as u32);
                if own.len() + wanting(cell, home).len() > whole.count as usize {
                    parts.extend((home < cell).then_some(whole));
                    continue;
                }
            }
            let (cell, count) = (cell as u32, own.len() as u32);
            match parts.last_mut() {
                Some(last) if last.is_followed_by(cell, own.start) => last.count += count,
                _ => parts.push(Block { cell, mirror: NONE, first: own.start, count }),
            }
        }
        Ok(Self { parts, wanted: Some((bounds, wanted)) })
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        self.parts.iter().flat_map(|part| {
            (0..part.count).step_by(PANEL).map(|done| Block {
                first: part.first + done,
                count: (part.count - done).min(PANEL as u32),
                ..*part
            })
        })
    }

    pub fn len(&self) -> usize {
        self.parts.iter().map(|part| (part.count as usize).div_ceil(PANEL)).sum()
    }

    /// The bounds that a sweep is to note.
    pub fn noted(&self) -> Option<&Buffer<f32>> {
        self.wanted
            .as_ref()
            .filter(|(bounds, _)| bounds.are_noted)
            .map(|(bounds, _)| &bounds.bounds)
    }

    /// The queries of some blocks, padded with [`NONE`].
    pub fn queries<R: Runtime, F>(
        &self,
        device: &Device<R>,
        members: &Buffer<u32>,
        rows: &QueryRows<F>,
        blocks: &Buffer<u32>,
    ) -> Result<Buffer<u32>> {
        let queries = device.empty(blocks.len() / 4 * PANEL)?;
        let (client, units) = (&device.client, spread(queries.len()));
        let (blocks, members, out) = (blocks.arg(), members.arg(), queries.arg());
        match &self.wanted {
            None => take_members::launch(client, units, CUBE, blocks, members, out),
            Some((_, wanted)) => {
                let (set, first, pitch) = (wanted.arg(), rows.first, rows.gates.len());
                take_wanted::launch(client, units, CUBE, blocks, members, set, first, pitch, out);
            }
        }
        Ok(queries)
    }
}

impl Block {
    fn is_followed_by(&self, cell: u32, rank: u32) -> bool {
        self.mirror == NONE && self.cell == cell && self.first + self.count == rank
    }
}

/// Sets a bit for each entry of the bounds that is chosen and within its gate.
#[cube(launch)]
fn find_wanted(
    gates: &Array<f32>,
    probes: &Array<u32>,
    by_probes: u32,
    from: usize,
    to: usize,
    clears: u32,
    bounds: &mut Array<f32>,
    words: &mut Array<u32>,
) {
    let (unit, pitch) = (UNIT_POS as usize, gates.len());
    let count = bounds.len() / pitch * WORDS;
    let found = SharedMemory::<Atomic<u32>>::new(MOST_CELLS * WORDS);
    for word in range_stepped(unit, count, UNITS) {
        found[word].store(0);
    }
    sync_cube();
    if ABSOLUTE_POS < pitch {
        let (gate, own) = (gates[ABSOLUTE_POS], probes[ABSOLUTE_POS] as usize);
        for number in from..select(gate > CLOSED, to, from) {
            let cell = select(by_probes == 1, own >> (8 * (number % 4)), own ^ number) % 256;
            let at = cell * pitch + ABSOLUTE_POS;
            if bounds[at] <= gate {
                found[cell * WORDS + unit / 32].fetch_or(1u32.runtime() << (UNIT_POS % 32));
                if clears == 1 {
                    bounds[at] = PADDING;
                }
            }
        }
    }
    sync_cube();
    if ABSOLUTE_POS < pitch {
        for word in range_stepped(unit, count, UNITS) {
            words[word / WORDS * (pitch / 32) + CUBE_POS * WORDS + word % WORDS] =
                found[word].load();
        }
    }
}

#[cube(launch)]
fn find_ranks(
    wanted: &Ranks,
    starts: &Array<u32>,
    homes: usize,
    pitch: usize,
    ranks: &mut Array<u32>,
) {
    if ABSOLUTE_POS < ranks.len() {
        let first = starts[ABSOLUTE_POS % homes] as usize * PANEL;
        ranks[ABSOLUTE_POS] = rank(wanted, ABSOLUTE_POS / homes * pitch + first);
    }
}

#[cube(launch)]
fn take_members(
    blocks: &Array<Vector<u32, Const<4>>>,
    members: &Array<u32>,
    queries: &mut Array<u32>,
) {
    if ABSOLUTE_POS < queries.len() {
        let block = blocks[ABSOLUTE_POS / PANEL];
        queries[ABSOLUTE_POS] = members[block[2] as usize + ABSOLUTE_POS % PANEL];
    }
}

#[cube(launch)]
fn take_wanted(
    blocks: &Array<Vector<u32, Const<4>>>,
    members: &Array<u32>,
    wanted: &Ranks,
    first: usize,
    pitch: usize,
    queries: &mut Array<u32>,
) {
    if ABSOLUTE_POS < queries.len() {
        let (block, at) = (blocks[ABSOLUTE_POS / PANEL], (ABSOLUTE_POS % PANEL) as u32);
        let mut query = NONE.runtime();
        if block[1] != NONE {
            query = members[(block[2] + at) as usize];
        } else if at < block[3] {
            let start = block[0] as usize * pitch;
            query = (member(wanted, block[2] + at, start, start + pitch) - start + first) as u32;
        }
        queries[ABSOLUTE_POS] = query;
    }
}
