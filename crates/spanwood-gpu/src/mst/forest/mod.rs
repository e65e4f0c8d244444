//! Borůvka's rounds over a list of edges.
//!
//! A component's best edge takes a 32-bit atomic minimum for each word of its rank in turn, since WGSL
//! has no wider atomics.

mod working;

use cubecl::prelude::*;
use spanwood_core::{
    EdgeList, EdgeRounds, Forest, NONE, Observer, Rank, Result, Rounds, Span, Stage, Total, forest,
};

use self::working::{Edges, EdgesLaunch, SEGMENT, WorkingLaunch};
use super::graph;
use super::label::{Labelling, label};
use crate::device::{Buffer, CUBE, Device, cubes, spread};
use crate::flags::{Flags, insert, no_members};

pub fn solve<R: Runtime>(
    device: &Device<R>,
    list: &EdgeList,
    observer: Observer,
) -> Result<Forest> {
    Span::begin(observer, Stage::Preparing)?;
    let edges = list.edges();
    let words = list.weights.map_or(0, |weights| weights.kind.bytes().div_ceil(4));
    let edge_bytes = (4 * (5 + words) * edges) as u64;
    device.reserve(edge_bytes)?;
    let end = |end: usize| graph::nodes(device, EdgeList::ENDS[end], &list.ends[end], list.nodes);
    let ((sources, first), (targets, second)) = (end(0)?, end(1)?);
    let nodes = list.nodes.unwrap_or(first.max(second));
    let flip = if list.maximum { u32::MAX } else { 0 };
    let keys = match &list.weights {
        Some(weights) => graph::keys(device, weights, words, flip)?,
        None => device.empty(0)?,
    };
    device.reserve((12 * edges + 32 * nodes) as u64)?;

    let span = Span::begin(observer, Stage::SpanningTree)?;
    let mut rounds = ListRounds {
        device,
        ends: [sources, targets],
        keys,
        words,
        working: [device.empty(edges)?, device.empty(edges)?, device.empty(edges)?],
        lengths: device.empty(edges.div_ceil(SEGMENT))?,
        of: device.ascending(nodes)?,
        components: nodes,
        merged: None,
        winners: None,
        chosen: no_members(device, edges)?,
    };
    forest(&mut rounds, edges, span)?;

    let ListRounds { keys, of, components, chosen, .. } = { rounds };
    let chosen = Flags::new(device, chosen)?.members(device)?;
    if chosen.len() + components != nodes {
        return Err(device.failed("the rounds lost track of their components"));
    }
    let weight = match list.weights {
        Some(weights) => crate::sum::total(device, weights.kind, &keys, flip, &chosen)?,
        None => Total::Integer(chosen.len() as i128),
    };
    let keep = list.ends.iter().chain(&list.weights).any(|array| array.gpu().is_some());
    let (edges, labels) = (device.export(&chosen, keep)?, device.export(&of, keep)?);
    Ok(Forest { edges, labels, components, weight })
}

struct ListRounds<'a, R: Runtime> {
    device: &'a Device<R>,
    ends: [Buffer<u32>; 2],
    keys: Buffer<u32>,
    words: usize,
    working: [Buffer<u32>; 3],
    lengths: Buffer<u32>,
    /// Each node's component.
    of: Buffer<u32>,
    components: usize,
    /// The last round's merges, not yet applied to the working edges.
    merged: Option<Labelling>,
    /// The rank of each component's best edge: the words of its key, then its position.
    winners: Option<Buffer<u32>>,
    /// The set of the forest's edges.
    chosen: Buffer<u32>,
}

impl<R: Runtime> ListRounds<'_, R> {
    fn edges(&self) -> EdgesLaunch<R> {
        EdgesLaunch::new(self.ends[0].arg(), self.ends[1].arg(), self.keys.arg(), self.words)
    }

    fn working(&self) -> WorkingLaunch<R> {
        let [sources, targets, positions] = self.working.each_ref().map(Buffer::arg);
        WorkingLaunch::new(sources, targets, positions, self.lengths.arg())
    }

    fn segments(&self) -> CubeCount {
        cubes(self.lengths.len())
    }
}

impl<R: Runtime> EdgeRounds for ListRounds<'_, R> {
    fn ranks(&self, positions: &[u32]) -> Result<Vec<Rank>> {
        let (device, words) = (self.device, self.words);
        let sample = device.gather(&self.keys, &Buffer::small(&device.client, positions), words)?;
        let sample = device.read(&sample)?;
        let word =
            |at: usize, word: usize| if word < words { sample[at * words + word] } else { 0 };
        let key = |at: usize| u64::from(word(at, 0)) << 32 | u64::from(word(at, 1));
        Ok(positions.iter().enumerate().map(|(at, &position)| (key(at), position)).collect())
    }

    fn admit(&mut self, (key, position): Rank) -> Result<()> {
        self.merged = None;
        let (client, key) = (&self.device.client, [(key >> 32) as u32, key as u32]);
        let (edges, of, working) = (self.edges(), self.of.arg(), self.working());
        working::admit::launch(
            client,
            self.segments(),
            CUBE,
            edges,
            key[0],
            key[1],
            position,
            of,
            working,
        );
        Ok(())
    }
}

impl<R: Runtime> Rounds for ListRounds<'_, R> {
    fn components(&self) -> usize {
        self.components
    }

    fn pick(&mut self, _: Span) -> Result<()> {
        let client = &self.device.client;
        if let Some(merged) = self.merged.take() {
            let labels = merged.labels.arg();
            working::rename::launch(client, self.segments(), CUBE, labels, self.working());
        }
        let winners = self.device.filled((self.words + 1) * self.components, NONE)?;
        for word in 0..=self.words {
            let (edges, working, plain, atomic) =
                (self.edges(), self.working(), winners.arg(), winners.arg());
            working::offer::launch(
                client,
                self.segments(),
                CUBE,
                edges,
                working,
                word,
                plain,
                atomic,
            );
        }
        self.winners = Some(winners);
        Ok(())
    }

    fn contract(&mut self) -> Result<bool> {
        let Some(winners) = self.winners.take() else { return Ok(false) };
        let (device, before) = (self.device, self.components);
        let successor = device.empty(before)?;
        set_successors::launch(
            &device.client,
            spread(before),
            CUBE,
            self.edges(),
            winners.arg(),
            self.of.arg(),
            successor.arg(),
            self.chosen.arg(),
        );
        drop(winners);
        let merged = label(device, &successor)?;
        merged.rename(device, &self.of);
        self.components = merged.count;
        self.merged = Some(merged);
        Ok(self.components < before)
    }
}

/// No two edges tie, so the only cycles are pairs that pick one edge: every pick is kept.
#[cube(launch)]
fn set_successors(
    edges: &Edges,
    winners: &Array<u32>,
    of: &Array<u32>,
    successor: &mut Array<u32>,
    chosen: &mut Array<Atomic<u32>>,
) {
    let component = ABSOLUTE_POS;
    if component < successor.len() {
        let winner = winners[component * (edges.words + 1) + edges.words];
        let mut next = component as u32;
        if winner != NONE {
            let edge = winner as usize;
            next ^= of[edges.sources[edge] as usize] ^ of[edges.targets[edge] as usize];
            insert(chosen, edge);
        }
        successor[component] = next;
    }
}
