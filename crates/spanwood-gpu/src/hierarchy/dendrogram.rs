//! The dendrogram of a tree, by contracting it (Sao, Prokopenko and Lebrun-Grandié, "PANDORA", 2024).
//!
//! An edge is known by its rank. In each round every vertex picks its least edge, and each part of the
//! graph of picks becomes a vertex of the next round, which is named after the one edge that both its
//! ends picked. So at least half of the edges go.
//!
//! A vertex's pick joins it, whole, to the first of the vertices that contain it whose own pick is
//! later. The edges that join one vertex, ascending, are its *chain*: each is the parent of the one
//! before, and the vertex's pick is the parent of the last. One sort puts every chain in order.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result, Span};

use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::disjoint_sets::find;
use crate::scan::{PrefixSums, Sums, sum_before};
use crate::sort::{pair, precedes, sort_pairs};

/// The merges of single linkage, one for each edge. A merge is known by its place in the order of the
/// chains.
pub struct Dendrogram {
    /// Each merge's edge.
    pub edges: Buffer<u32>,
    /// The merge above each, or [`NONE`].
    pub parents: Buffer<u32>,
    /// The merge itself if its nodes are a cluster, and otherwise its parent.
    pub towards_cluster: Buffer<u32>,
    /// Each node's first merge.
    pub first_merges: Buffer<u32>,
}

/// The vertices of all the rounds: the nodes, and then one for each edge, of which some are in use.
#[derive(CubeType, CubeLaunch)]
struct Vertices {
    nodes: u32,
    picks: Array<u32>,
    /// A vertex that contains this one or joins its part at no later an edge; or at first itself.
    above: Array<u32>,
}

/// The edges that one round has left: for each, its rank and its two ends.
#[derive(CubeType, CubeLaunch)]
struct Round {
    ranks: Array<u32>,
    ends: Array<Vector<u32, Const<2>>>,
    count: usize,
}

#[derive(Clone)]
struct RoundBuffers {
    ranks: Buffer<u32>,
    ends: Buffer<u32>,
    count: usize,
}

impl RoundBuffers {
    fn arg<R: Runtime>(&self) -> RoundLaunch<R> {
        RoundLaunch::new(self.ranks.arg(), self.ends.arg(), self.count)
    }
}

impl Dendrogram {
    /// That of a tree of at least one edge, given each edge's key and ends, ascending by key.
    pub fn new<R: Runtime, F: Scalar>(
        device: &Device<R>,
        keys: &Buffer<F>,
        ends: Buffer<u32>,
        min_cluster_size: usize,
        span: Span,
    ) -> Result<Self> {
        let (client, count, alarm) = (&device.client, ends.len() / 2, || device.alarm.arg());
        let (picks, above) =
            (device.filled(2 * count + 1, NONE)?, device.ascending(2 * count + 1)?);
        let vertices = || VerticesLaunch::new(count as u32 + 1, picks.arg(), above.arg());
        let mut round = RoundBuffers { ranks: device.ascending(count)?, ends, count };
        let mut rounds = Vec::new();
        while round.count > 0 {
            span.report(0.5 - 0.5 * round.count as f32 / count as f32)?;
            let (each, most) = (|| spread(round.count), round.count / 2 + 1);
            let mut next = RoundBuffers {
                ranks: device.empty(most)?,
                ends: device.empty(2 * most)?,
                count: 0,
            };
            let left = device.filled(1, 0u32)?;
            pick::launch(client, each(), CUBE, round.arg(), picks.arg());
            link::launch(client, each(), CUBE, round.arg(), vertices());
            contract::launch(
                client,
                each(),
                CUBE,
                round.arg(),
                vertices(),
                left.arg(),
                next.arg(),
                alarm(),
            );
            next.count = device.read(&left)?[0] as usize;
            rounds.push(std::mem::replace(&mut round, next));
        }

        let (sizes, mixed_from) = (device.filled(count, 0u32)?, device.filled(count, NONE)?);
        let (chains, joined) = (device.empty::<u32>(2 * count)?, device.empty::<u32>(count)?);
        for round in rounds {
            assign_chains::launch::<F, R>(
                client,
                spread(round.count),
                CUBE,
                round.arg(),
                vertices(),
                keys.arg(),
                sizes.arg(),
                mixed_from.arg(),
                chains.arg(),
                joined.arg(),
                alarm(),
            );
        }
        let (chains, edges) = sort_pairs(device, chains)?;
        let (joined, merges) = (device.gather(&joined, &edges, 1)?, device.inverse(&edges, count)?);
        let (parents, towards_cluster) = (device.empty(count)?, device.empty(count)?);
        set_parents::launch::<F, R>(
            client,
            spread(count),
            CUBE,
            chains.arg(),
            picks.arg(),
            merges.arg(),
            keys.arg(),
            joined.arg(),
            PrefixSums::new(device, &joined)?.arg(),
            mixed_from.arg(),
            min_cluster_size.min(NONE as usize) as u32,
            parents.arg(),
            towards_cluster.arg(),
        );
        let first_merges = device.gather(&merges, &picks.cast(count + 1), 1)?;
        Ok(Self { edges, parents, towards_cluster, first_merges })
    }
}

#[cube(launch)]
fn pick(round: &Round, picks: &mut Array<Atomic<u32>>) {
    if ABSOLUTE_POS < round.count {
        let (rank, ends) = (round.ranks[ABSOLUTE_POS], round.ends[ABSOLUTE_POS]);
        picks[ends[0] as usize].fetch_min(rank);
        picks[ends[1] as usize].fetch_min(rank);
    }
}

/// Leads each vertex along its pick, and the ends of a mutual pick to their new vertex.
#[cube(launch)]
fn link(round: &Round, vertices: &mut Vertices) {
    if ABSOLUTE_POS < round.count {
        let (rank, ends) = (round.ranks[ABSOLUTE_POS], round.ends[ABSOLUTE_POS]);
        let (a, b) = (ends[0] as usize, ends[1] as usize);
        let (by_a, by_b) = (vertices.picks[a] == rank, vertices.picks[b] == rank);
        if by_a {
            vertices.above[a] = select(by_b, vertices.nodes + rank, ends[1]);
        }
        if by_b {
            vertices.above[b] = select(by_a, vertices.nodes + rank, ends[0]);
        }
    }
}

/// Shortens the paths to the new vertices, and passes on the edges between two of those.
#[cube(launch)]
fn contract(
    round: &Round,
    vertices: &mut Vertices,
    left: &mut Array<Atomic<u32>>,
    next: &mut Round,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS < round.count {
        let ends = round.ends[ABSOLUTE_POS];
        let (a, b) = (find(&mut vertices.above, ends[0]), find(&mut vertices.above, ends[1]));
        if a != b {
            let at = left[0].fetch_add(1) as usize;
            next.ranks[at] = round.ranks[ABSOLUTE_POS];
            next.ends[at] = pair::<u32>(a, b);
        }
        check_loops(alarm);
    }
}

/// Finds the chain of each edge that a round picked, and how many nodes the edge joins to it.
///
/// A chain is known by its first edge. `sizes` sums its nodes, and `mixed_from` notes its first edge
/// that brings one of a lower reachability than its own. Only earlier rounds add to a vertex's chain.
#[cube(launch)]
fn assign_chains<F: Float>(
    round: &Round,
    vertices: &Vertices,
    keys: &Array<F>,
    sizes: &mut Array<Atomic<u32>>,
    mixed_from: &mut Array<Atomic<u32>>,
    chains: &mut Array<Vector<u32, Const<2>>>,
    joined: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS >= round.count {
        terminate!();
    }
    let (rank, ends) = (round.ranks[ABSOLUTE_POS], round.ends[ABSOLUTE_POS]);
    let mut size = 0u32.runtime();
    let mut is_mixed = false.runtime();
    let mut vertex = 0u32.runtime();
    #[unroll]
    for side in 0..2usize {
        if vertices.picks[ends[side] as usize] == rank {
            vertex = ends[side];
            if vertex < vertices.nodes {
                size += 1;
            } else {
                let own = (vertex - vertices.nodes) as usize;
                size += sizes[own].load();
                let starts_lower = keys[2 * own] < keys[2 * rank as usize];
                is_mixed = is_mixed || starts_lower || mixed_from[own].load() != NONE;
            }
        }
    }
    if size > 0 {
        while vertices.picks[vertex as usize] <= rank {
            vertex = vertices.above[vertex as usize];
        }
        let chain = vertex - vertices.nodes;
        sizes[chain as usize].fetch_add(size);
        if is_mixed {
            mixed_from[chain as usize].fetch_min(rank);
        }
        chains[rank as usize] = pair::<u32>(chain, rank);
        joined[rank as usize] = size;
    }
    check_loops(alarm);
}

/// A merge's nodes are a cluster if they stay apart beyond its key, are many enough, and hold an edge
/// of a lower reachability than the one that ends that. The whole tree is one in any case.
#[cube(launch)]
fn set_parents<F: Float>(
    chains: &Array<Vector<u32, Const<2>>>,
    picks: &Array<u32>,
    merges: &Array<u32>,
    keys: &Array<Vector<F, Const<2>>>,
    joined: &Array<u32>,
    joined_before: &Sums,
    mixed_from: &Array<u32>,
    min_cluster_size: u32,
    parents: &mut Array<u32>,
    towards_cluster: &mut Array<u32>,
) {
    let (merge, count) = (ABSOLUTE_POS, parents.len());
    if merge >= count {
        terminate!();
    }
    let (own, next) = (chains[merge], chains[min(merge + 1, count - 1)]);
    let (chain, edge) = (own[0] as usize, own[1]);
    let mut parent = merge as u32 + 1;
    let mut above = next[1];
    if next[0] != own[0] || merge + 1 == count {
        above = picks[count + 1 + chain];
        parent = NONE;
        if above != NONE {
            parent = merges[above as usize];
        }
    }
    let mut is_cluster = parent == NONE;
    let before = sum_before(joined_before, merges[chain] as usize);
    let size = sum_before(joined_before, merge) + joined[merge] - before;
    if !is_cluster && size >= min_cluster_size {
        let (first, end) = (keys[chain], keys[above as usize]);
        let is_denser = first[0] < end[0] || mixed_from[chain] <= edge;
        is_cluster = is_denser && precedes::<F>(keys[edge as usize], end);
    }
    parents[merge] = parent;
    towards_cluster[merge] = select(is_cluster, merge as u32, parent);
}
