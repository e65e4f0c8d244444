//! The minimum spanning forest of edges that many steps have found.

use spanwood_core::{DisjointSets, Edge, Key, ReachabilityTree, Real, Result};

use crate::distributed::Work;
use crate::distributed::message::{Message, MessageReader, pack};
use crate::mst::sort::sort_edges;
use crate::mst::spanning_tree::inverse;
use crate::precision::Precision;

pub fn pack_edges<T: Real>(edges: &[Edge<T>]) -> Message {
    let (ends, keys): (Vec<_>, Vec<_>) =
        edges.iter().map(|edge| (edge.ends, [edge.key.reach, edge.key.distance])).unzip();
    pack![ends, keys]
}

/// A message's edges, with new numbers for their ends.
fn unpack_edges<'a, T: Real>(
    message: &mut MessageReader<'a>,
    node: impl Fn(u32) -> u32 + 'a,
) -> impl Iterator<Item = Edge<T>> + 'a {
    let (ends, keys): (&[[u32; 2]], &[[T; 2]]) = (message.list(), message.list());
    (ends.iter().zip(keys)).map(move |(ends, &[reach, distance])| Edge {
        ends: ends.map(&node),
        key: Key { reach, distance },
    })
}

/// Kruskal's method, where `node` numbers the ends below `count`.
fn kruskal<T: Real>(edges: &mut Vec<Edge<T>>, count: usize, node: impl Fn(u32) -> u32) {
    sort_edges(edges);
    let mut parts = DisjointSets::new(count);
    edges.retain(|edge| {
        let [a, b] = edge.ends.map(|end| parts.find(node(end)));
        parts.unite(a, b);
        a != b
    });
}

/// Gives the minimum spanning forest of some others.
pub fn merge<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let forests = work.inputs.iter_mut().flat_map(|forest| unpack_edges::<T>(forest, |row| row));
    let mut edges = Vec::from_iter(forests);
    let mut rows: Vec<u32> = edges.iter().flat_map(|edge| edge.ends).collect();
    rows.sort_unstable();
    rows.dedup();
    kruskal(&mut edges, rows.len(), |row| rows.partition_point(|&other| other < row) as u32);
    Ok(vec![pack_edges(&edges)])
}

/// The spanning tree of a table of that many rows, from its blocks' trees and the edges between.
pub fn whole<T: Real>(
    trees: Vec<Message>,
    crossing: &[Message],
    count: usize,
) -> ReachabilityTree<T> {
    let (mut rows, mut cores, mut edges) = (Vec::new(), Vec::new(), Vec::new());
    for tree in trees {
        let (mut tree, first) = (MessageReader::new(&tree), rows.len() as u32);
        rows.extend(tree.list::<u32>());
        cores.extend(tree.list::<T>());
        edges.extend(unpack_edges::<T>(&mut tree, move |node| first + node));
    }
    let nodes = inverse(&rows, count);
    for forest in crossing {
        edges.extend(unpack_edges(&mut MessageReader::new(forest), |row| nodes[row as usize]));
    }
    kruskal(&mut edges, rows.len(), |node| node);
    ReachabilityTree { cores, edges, rows }
}
