//! The boundary between search and hierarchy.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::table;
use spanwood_core::{Edge, Key, NONE, ReachabilityTree, Real, Result, RowMap, Unit, reserve};

use super::sort::sorted;
use crate::prefetch::prefetch;

/// Items handed to a thread at a time by passes that do little for each.
pub(crate) const GRAIN: usize = 8192;

/// The minimum spanning tree of the finite rows that have weight.
///
/// Its nodes are the points in the search's order, which keeps neighbours close in memory, and then
/// the repeated rows.
#[derive(Debug, Clone)]
pub(crate) struct SpanningTree {
    /// Ascending by key.
    pub edges: Vec<Edge<f64>>,
    /// Each node's row.
    pub rows: Vec<u32>,
    /// Each row's node, or [`NONE`] if it has none.
    pub nodes: Vec<u32>,
    /// Each node's core distance, as the keys have it.
    pub cores: Vec<f64>,
    /// Each row's core distance in the caller's units: NaN or infinite if one of its values is,
    /// and 1 for an empty sparse row under cosine, which has no node either.
    pub core_distances: Vec<f64>,
    /// How to read the keys.
    pub unit: Unit,
    /// Whether the distances were computed in f32.
    pub single: bool,
    /// Each row's weight, if not 1.
    pub weights: Option<Vec<u32>>,
    /// Ascending by row.
    pub weightless: Vec<Weightless>,
}

/// A point's cheapest edge to a fitted row.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Anchor {
    /// The fitted row. It has a node.
    pub row: u32,
    /// The edge's key, which is infinite if the point is too far for the fit's unit.
    pub key: Key<f64>,
    /// The density of that reachability, however far the point is.
    pub density: f64,
}

/// A finite row of weight 0, which hangs on the tree as a new point does.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Weightless {
    pub row: u32,
    pub anchor: Anchor,
}

impl SpanningTree {
    /// Fails unless the host has room for a tree of that many rows, and for its hierarchy.
    pub fn reserve(rows: usize) -> Result<()> {
        reserve(144 * rows, format_args!("the hierarchy of {rows} rows"))
    }

    /// Sorts the tree of the points and hangs the repeats on it. `count` is the number of rows.
    pub fn new<T: Real>(
        tree: &ReachabilityTree<T>,
        row_map: &RowMap,
        count: usize,
        weights: Option<&[u32]>,
    ) -> Self {
        let (points, repeats) = (tree.rows.len(), &row_map.repeats);
        let rows = table(points + repeats.len(), |node| match node.checked_sub(points) {
            None => tree.rows[node],
            Some(repeat) => repeats[repeat][1],
        });
        let nodes = inverse(&rows, count);
        let point = |node: usize| match node.checked_sub(points) {
            None => node,
            Some(repeat) => nodes[repeats[repeat][0] as usize] as usize,
        };
        let cores = table(rows.len(), |node| tree.cores[point(node)].to_f64());
        let edges = sorted(rows.len() - 1, |at| match tree.edges.get(at) {
            Some(&Edge { ends, key }) => Edge {
                ends,
                key: Key { reach: key.reach.to_f64(), distance: key.distance.to_f64() },
            },
            None => {
                let ends = [point(at + 1), at + 1].map(|node| node as u32);
                Edge { ends, key: Key { reach: cores[at + 1], distance: 0.0 } }
            }
        });

        let unit = row_map.unit;
        let mut core_distances = table(count, |_| f64::INFINITY);
        let stretches = core_distances.par_chunks_mut(GRAIN).zip(nodes.par_chunks(GRAIN));
        stretches.for_each(|(out, nodes)| {
            for (at, (out, &node)) in out.iter_mut().zip(nodes).enumerate() {
                // Rows lie in no order among the nodes.
                prefetch(&cores, nodes.get(at + 32).copied().unwrap_or(node));
                if let Some(core) = cores.get(node as usize) {
                    *out = unit.distance(*core);
                }
            }
        });
        for (rows, core) in [(&row_map.missing, f64::NAN), (&row_map.empty, 1.0)] {
            rows.iter().for_each(|&row| core_distances[row as usize] = core);
        }
        Self {
            edges,
            rows,
            nodes,
            cores,
            core_distances,
            unit,
            single: size_of::<T>() == size_of::<f32>(),
            weights: weights.map(<[u32]>::to_vec),
            weightless: Vec::new(),
        }
    }

    /// A row's weight.
    #[inline]
    pub fn weight(&self, row: usize) -> u32 {
        self.weights.as_ref().map_or(1, |weights| weights[row])
    }
}

/// For each number below `bound`, its position among the values, or [`NONE`].
pub(crate) fn inverse(values: &[u32], bound: usize) -> Vec<u32> {
    let positions = table(bound, |_| AtomicU32::new(NONE));
    (values.par_iter().enumerate().with_min_len(GRAIN))
        .for_each(|(position, &value)| positions[value as usize].store(position as u32, Relaxed));
    positions.into_iter().map(AtomicU32::into_inner).collect()
}
