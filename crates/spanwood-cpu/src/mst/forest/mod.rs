//! Borůvka's rounds over a list of edges, which is kept in segments that shrink in place.

mod order;

use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::{
    ArrayAccess, Bits, EdgeList, EdgeRounds, Forest, Observer, PIECE, Rank, Result, Rounds, Span,
    Stage, Stored, Sum, Total, check_nodes, check_weights, forest, pieces, reserve, stop,
};

use self::order::Order;
use super::contract::retain_branchless;
use super::label::{Labelling, label};
use crate::flags::Flags;
use spanwood_core::table;

pub fn solve(graph: &EdgeList, observer: Observer) -> Result<Forest> {
    Span::begin(observer, Stage::Preparing)?;
    let mut nodes = graph.nodes.unwrap_or(0);
    for (name, ends) in EdgeList::ENDS.into_iter().zip(&graph.ends) {
        nodes = nodes.max(check_nodes(name, ends, graph.nodes)?);
    }
    graph.weights.iter().try_for_each(check_weights)?;
    let bytes = size_of::<ComponentEdge>() * graph.edges() + 28 * nodes;
    reserve(
        bytes,
        format_args!("{} edges and the nodes from 0 to {}", graph.edges(), nodes.max(1) - 1),
    )?;

    let span = Span::begin(observer, Stage::SpanningTree)?;
    let mut rounds = ListRounds {
        graph,
        order: Order::new(graph),
        of: table(nodes, |node| node as u32),
        components: nodes,
        working: Vec::new(),
        merged: None,
        winners: Vec::new(),
        chosen: table(graph.edges(), |_| 0.into()),
    };
    forest(&mut rounds, graph.edges(), span)?;

    let ListRounds { of, components, chosen, .. } = { rounds };
    let edges = Flags::from_fn(chosen.len(), |edge| chosen[edge].load(Relaxed) != 0).members();
    let weight = graph.weights.map_or(Total::Integer(edges.len() as i128), |weights| {
        let zero = || Sum::new(weights.kind);
        let sums = edges.par_chunks(PIECE).map(|edges| {
            let mut sum = zero();
            edges.iter().for_each(|&edge| sum.add(weights.kind.key(weights.bits(edge as usize))));
            sum
        });
        sums.reduce(zero, Sum::plus).total()
    });
    Ok(Forest { edges: Stored::Host(edges), labels: Stored::Host(of), components, weight })
}

/// An edge between two components.
#[derive(Clone, Copy, Default)]
struct ComponentEdge {
    ends: [u32; 2],
    packed: u64,
}

struct ListRounds<'a> {
    graph: &'a EdgeList<'a>,
    order: Order<'a>,
    /// Each node's component.
    of: Vec<u32>,
    components: usize,
    /// For each piece of the list, its edges that may still be picked. Each shrinks in place.
    working: Vec<Vec<ComponentEdge>>,
    /// The last round's merges, not yet applied to `working`.
    merged: Option<Labelling>,
    /// Each component's best packed rank.
    winners: Vec<AtomicU64>,
    /// Whether each edge is in the forest.
    chosen: Vec<AtomicU8>,
}

/// Renames the links' ends, and drops those within one component.
fn rename(links: &mut Vec<ComponentEdge>, names: &[u32]) {
    retain_branchless(links, |link| {
        link.ends = link.ends.map(|end| names[end as usize]);
        link.ends[0] != link.ends[1]
    });
}

impl EdgeRounds for ListRounds<'_> {
    fn ranks(&self, positions: &[u32]) -> Result<Vec<Rank>> {
        Ok(positions.iter().map(|&position| self.order.rank(position)).collect())
    }

    fn admit(&mut self, last: Rank) -> Result<()> {
        (self.working, self.merged) = (Vec::new(), None);
        let scratch = || (vec![0; PIECE], [vec![0; PIECE], vec![0; PIECE]], Vec::new());
        let working = pieces(self.graph.edges()).map_init(scratch, |(keys, ends, links), piece| {
            stop::check();
            self.order.keys(piece.start, &mut keys[..piece.len()]);
            for (list, ends) in self.graph.ends.iter().zip(&mut *ends) {
                list.read_list(piece.start, &mut ends[..piece.len()], |_, bits| bits as u32);
            }
            links.resize(piece.len(), ComponentEdge::default());
            let mut kept = 0;
            for (at, position) in piece.enumerate() {
                let rank = (keys[at], position as u32);
                links[kept] = ComponentEdge {
                    ends: [ends[0][at], ends[1][at]],
                    packed: self.order.pack(rank),
                };
                kept += usize::from((rank.0 < last.0) | (rank.0 == last.0) & (rank.1 <= last.1));
            }
            links.truncate(kept);
            if self.components < self.of.len() {
                rename(links, &self.of);
            } else {
                retain_branchless(links, |link| link.ends[0] != link.ends[1]);
            }
            links.clone()
        });
        self.working = working.collect();
        Ok(())
    }
}

impl Rounds for ListRounds<'_> {
    fn components(&self) -> usize {
        self.components
    }

    fn pick(&mut self, span: Span) -> Result<()> {
        self.winners = table(self.components, |_| u64::MAX.into());
        let (merged, counter) = (self.merged.take(), span.counter(self.working.len()));
        self.working.par_iter_mut().try_for_each(|links| {
            if let Some(merged) = &merged {
                rename(links, &merged.labels);
            }
            links.chunks(BATCH).for_each(|links| offer(links, &self.winners, &self.order));
            counter.advance(1)
        })?;
        self.working.retain(|links| !links.is_empty());
        Ok(())
    }

    fn contract(&mut self) -> Result<bool> {
        let winners = std::mem::take(&mut self.winners);
        if self.working.is_empty() {
            return Ok(false);
        }
        let successor = table(self.components, |own| AtomicU32::new(own as u32));
        // No two edges tie, so the only cycles are pairs that pick one edge: every pick is kept.
        self.working.par_iter().for_each(|links| {
            stop::check();
            for &ComponentEdge { ends: [a, b], packed } in links {
                for (own, other) in [(a, b), (b, a)] {
                    if winners[own as usize].load(Relaxed) == packed {
                        successor[own as usize].store(other, Relaxed);
                        self.chosen[packed as u32 as usize].store(1, Relaxed);
                    }
                }
            }
        });
        drop(winners);
        let merged = label(&successor.into_iter().map(AtomicU32::into_inner).collect::<Vec<_>>());
        merged.rename(&mut self.of);
        self.components = merged.count;
        self.merged = Some(merged);
        Ok(true)
    }
}

/// Links whose ends' winners are read together.
const BATCH: usize = 64;

/// Makes each link the winner of whichever of its ends it is the best for so far.
///
/// A compare-and-swap stalls later reads, so the likely winners are found by reads alone.
#[inline]
fn offer(links: &[ComponentEdge], winners: &[AtomicU64], order: &Order) {
    let (mut likely, mut count) = ([(0, 0); 2 * BATCH], 0);
    for link in links {
        for end in link.ends {
            likely[count] = (end, link.packed);
            count += usize::from(link.packed >> 32 <= winners[end as usize].load(Relaxed) >> 32);
        }
    }
    for &(end, packed) in &likely[..count] {
        let better = |winner| order.before(packed, winner).then_some(packed);
        // An error only means that the link lost.
        let _ = winners[end as usize].fetch_update(Relaxed, Relaxed, better);
    }
}
