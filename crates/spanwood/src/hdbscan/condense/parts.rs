//! What each edge joins, decided in pieces of the nodes and then in ever larger ones.
//!
//! A spatial tree leaves neighbours close in the order of the nodes, so most edges lie within a
//! piece. However the nodes are cut, the result is that of one pass over all the edges.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::{NONE, Result, Span, table};

use super::kruskal::{CLUSTER, KruskalPass, Node, Output, RankedEdge, root};
use crate::counting_sort::{Buckets, counting_sort};
use crate::mst::spanning_tree::{GRAIN, SpanningTree};
use crate::prefetch::prefetch;

/// The fewest nodes that are worth a piece.
const PIECE: usize = 1 << 13;
/// The first pieces, for each thread. More of them have more border.
const PER_THREAD: usize = 4;
/// The pieces that make one of the next size.
const FAN: usize = 4;

/// The nodes, in the parts that began a leaf or joined a cluster together.
pub struct Parts {
    nodes: Vec<Node>,
    /// The root of the part that began each leaf. Its `size` is now the leaf's number.
    pub seeds: Vec<u32>,
    /// The edges between two clusters, ascending.
    pub splits: Vec<RankedEdge>,
    pub levels: Vec<Level>,
}

/// The passes over pieces of one width.
pub struct Level {
    pub width: usize,
    links: Buckets<RankedEdge>,
    counts: Vec<usize>,
}

impl Level {
    /// For each piece, its [falls](Rest::falls).
    pub fn falls(&self) -> Vec<&[RankedEdge]> {
        self.links.iter().zip(&self.counts).map(|(links, &count)| &links[..count]).collect()
    }
}

impl Parts {
    pub fn new(tree: &SpanningTree, min_cluster_size: usize, span: Span) -> Result<Self> {
        let (edges, mut nodes) = (&tree.edges, singletons(tree));
        let (mut levels, mut splits, mut deferred) =
            (Vec::new(), Vec::new(), None::<Vec<RankedEdge>>);
        // Halving the nodes again and again follows the splits of a spatial tree.
        let pieces =
            1 << (nodes.len() / PIECE).clamp(1, PER_THREAD * rayon::current_num_threads()).ilog2();
        let mut width = nodes.len().div_ceil(pieces);
        let counter = span.counter(edges.len());
        loop {
            let pieces = nodes.len().div_ceil(width);
            let buckets = match &deferred {
                None => bucket_by_piece(edges.len(), pieces, width, |at| RankedEdge {
                    ends: edges[at].ends,
                    rank: at as u32,
                    reach: edges[at].key.reach,
                }),
                Some(links) => bucket_by_piece(links.len(), pieces, width, |at| links[at]),
            };
            if let Some(mut links) = buckets {
                let each = nodes.par_chunks_mut(width).zip(links.each()).enumerate();
                let outputs = each.with_max_len(1).map(|(piece, (nodes, links))| {
                    KruskalPass::new(edges, nodes, piece * width, min_cluster_size)
                        .run(links, |done| counter.advance(done))
                });
                let outputs: Vec<Output> = outputs.collect::<Result<_>>()?;
                let counts = outputs.iter().map(|output| output.falls).collect();
                levels.push(Level { width, links, counts });
                outputs.iter().for_each(|output| splits.extend_from_slice(&output.splits));
                let lists: Vec<_> = outputs.into_iter().map(|output| output.deferred).collect();
                deferred = Some(by_rank(lists.concat()));
            }
            if pieces == 1 {
                break;
            }
            // The last pass is serial, so it gets only the border between two halves.
            width *= if pieces > FAN { FAN } else { 2 };
        }

        // A root that is still loose was a cluster at an edge that a smaller piece decided; or it
        // is the whole tree, which is a cluster whatever its size.
        let seeds = nodes.par_chunks(GRAIN).enumerate().flat_map_iter(|(at, nodes)| {
            let nodes = ((at * GRAIN) as u32..).zip(nodes);
            nodes.filter_map(|(number, node)| (node.up & !CLUSTER == number).then_some(number))
        });
        let seeds: Vec<u32> = seeds.collect();
        for (leaf, &seed) in (0..).zip(&seeds) {
            let node = &mut nodes[seed as usize];
            let last = edges.get(node.last as usize);
            node.set_exit(last.map_or_else(|| tree.cores[seed as usize], |edge| edge.key.reach));
            node.size = leaf;
        }
        Ok(Self { nodes, seeds, splits: by_rank(splits), levels })
    }

    /// The root of the part that a node is in.
    #[inline(always)]
    pub fn root(&self, node: usize) -> usize {
        let above = |node: usize| {
            let up = self.nodes[node].up;
            std::hint::select_unpredictable(up & CLUSTER == 0, up as usize, node)
        };
        root(&self.nodes, 0, above(above(node)))
    }

    #[inline(always)]
    pub fn prefetch(&self, node: u32) {
        prefetch(&self.nodes, node);
    }

    /// A leaf that lies in the node's cluster from the time that the node does.
    #[inline(always)]
    pub fn leaf(&self, node: u32) -> u32 {
        let above = |node: u32| self.nodes[node as usize].up & !CLUSTER;
        // Most paths end within these steps, and a branch on each would be a guess.
        let mut node = above(above(node));
        while above(node) != node {
            node = above(node);
        }
        self.nodes[node as usize].size
    }

    /// The reachability at which a root's part falls out, or that of a seed falls apart.
    #[inline(always)]
    pub fn exit(&self, root: usize) -> f64 {
        self.nodes[root].exit()
    }
}

/// Each node as a part of its own. A row's repeats join it at its core distance.
fn singletons(tree: &SpanningTree) -> Vec<Node> {
    let node = |node: usize, size, first| Node { up: node as u32, size, first, last: NONE };
    let Some(weights) = &tree.weights else {
        return table(tree.rows.len(), |at| node(at, 1, NONE));
    };
    let has_edge_at_core = table(tree.rows.len(), |_| AtomicBool::new(false));
    tree.edges.par_iter().with_min_len(GRAIN).for_each(|edge| {
        let ends = edge.ends.into_iter().map(|end| end as usize);
        for end in ends.filter(|&end| edge.key.reach <= tree.cores[end]) {
            has_edge_at_core[end].store(true, Relaxed);
        }
    });
    table(tree.rows.len(), |at| {
        let size = weights[tree.rows[at] as usize];
        node(at, size, if size > 1 && !has_edge_at_core[at].load(Relaxed) { 0 } else { NONE })
    })
}

/// The links that touch each piece, unless over a quarter of a sample cross between pieces. Brute
/// force leaves the nodes in no order, and then only the whole is worth a pass.
fn bucket_by_piece(
    count: usize,
    pieces: usize,
    width: usize,
    link: impl Fn(usize) -> RankedEdge + Sync,
) -> Option<Buckets<RankedEdge>> {
    // This divides exactly, and faster than a division does.
    let inverse = (1_u64 << 63).div_ceil(width as u64);
    let piece = move |end: u32| ((u128::from(inverse) * u128::from(2 * end)) >> 64) as usize;
    let sample = (0..count).step_by(1 + count / 256).map(|at| link(at).ends);
    let crossing = sample.clone().filter(|&[a, b]| piece(a) != piece(b)).count();
    (4 * crossing <= sample.count()).then(|| {
        counting_sort(
            count,
            pieces,
            RankedEdge::default(),
            #[inline(always)]
            |at| {
                let (a, b) = (piece(link(at).ends[0]), piece(link(at).ends[1]));
                (link(at), a, (a != b).then_some(b))
            },
        )
    })
}

fn by_rank(mut links: Vec<RankedEdge>) -> Vec<RankedEdge> {
    links.par_sort_by_key(|link| link.rank);
    links
}
