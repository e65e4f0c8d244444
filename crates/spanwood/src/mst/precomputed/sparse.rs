//! The spanning tree of some pairs' distances, by the spanning forest.

use spanwood_core::parallel::*;
use spanwood_core::{
    ArrayAccess, Bits, DisjointSets, Edge, EdgeList, Embedding, Error, Key, Observer, Result, Span,
    Stage, check_nodes, keep_nearest, reserve, stop,
};

use super::{Matrix, assemble};
use crate::mst::forest::SpanningForest;
use crate::mst::graph::Graph;
use crate::mst::points::Found;
use crate::mst::points::TreeSettings;
use crate::mst::spanning_tree::SpanningTree;

/// Two rows and their distance.
type Pair = ([u32; 2], f64);

/// The tree of a graph on the host whose weights are distances.
pub fn spanning_tree(
    settings: &TreeSettings,
    list: EdgeList,
    max_distance: Option<f64>,
    threads: Option<usize>,
    observer: Observer,
) -> Result<Found> {
    Span::begin(observer, Stage::Preparing)?;
    let list = list.checked()?;
    let [source, target] =
        [0, 1].map(|e| check_nodes(EdgeList::ENDS[e], &list.ends[e], list.nodes));
    let count = source?.max(target?).max(list.nodes.unwrap_or(0));
    if count < settings.min_samples {
        return Err(Error::too_few_rows(settings.min_samples, count, 0));
    }
    reserve(64 * list.edges(), format_args!("{} distances", list.edges()))?;
    SpanningTree::reserve(count)?;
    let mut pairs = pairs(list)?;
    for (_, distance) in pairs.iter_mut().filter(|(_, distance)| distance.is_infinite()) {
        *distance = max_distance.unwrap_or(*distance);
    }
    Span::begin(observer, Stage::CoreDistances)?;
    let cores = cores(&pairs, count, settings.min_samples, max_distance)?;

    // The forest gives a tie to the earlier edge, so in this order it compares whole keys.
    pairs.par_sort_unstable_by_key(|&(ends, distance)| (distance.to_bits(), ends));
    let edge = |&(ends, distance): &Pair| {
        let core = cores[ends[0] as usize].max(cores[ends[1] as usize]);
        Edge { ends, key: Key::new(core, distance, settings.metric.gain(settings.alpha)) }
    };
    stop::check();
    let reaches: Vec<f64> = pairs.par_iter().map(|pair| edge(pair).key.reach).collect();
    let ends: [Vec<u32>; 2] = [0, 1].map(|end| pairs.iter().map(|pair| pair.0[end]).collect());
    let graph = Graph::new(&ends[0], &ends[1])?.weights(&reaches)?.nodes(count);
    let finder = SpanningForest::new().device(settings.device);
    let forest =
        threads.into_iter().fold(finder, SpanningForest::threads).find_with(graph, observer)?;
    let mut edges = forest.edges().iter().map(|&at| edge(&pairs[at as usize])).collect();
    if forest.n_components() > 1 {
        let distance = max_distance.ok_or_else(|| Error::disconnected(forest.n_components()))?;
        join_components(&mut edges, &cores, distance);
    }
    let tree = assemble((0..count as u32).collect(), cores, edges, count, None);
    Ok((tree, forest.device(), forest.warnings().to_vec()))
}

/// Makes a forest a tree. The new edges have one key, after all the others, so they are cut together
/// and it does not matter which rows they join.
fn join_components(edges: &mut Vec<Edge<f64>>, cores: &[f64], least: f64) {
    let sizes = edges.iter().flat_map(|edge| [edge.key.reach, edge.key.distance]);
    let reach = sizes.chain(cores.iter().copied()).fold(least, f64::max);
    let (key, mut sets) =
        (Key { reach, distance: reach.next_up() }, DisjointSets::new(cores.len()));
    edges.iter().for_each(|edge| sets.unite(edge.ends[0], edge.ends[1]));
    let roots = Vec::from_iter((0..cores.len() as u32).filter(|&row| sets.find(row) == row));
    edges.extend(roots.array_windows().map(|&ends| Edge { ends, key }));
}

/// Each pair of distinct rows once, with its least distance.
fn pairs(list: EdgeList) -> Result<Vec<Pair>> {
    let mut pairs = Vec::with_capacity(list.edges());
    for at in 0..list.edges() {
        stop::check_at(at);
        let [a, b] = list.ends.map(|end| end.kind.integer(end.bits(at)) as u32);
        let distance = list.weights.map_or(1.0, |weights| weights.kind.real(weights.bits(at)));
        if a != b {
            Matrix::check(distance, a as usize, b as usize)?;
            // Adding zero turns a negative zero positive.
            pairs.push(([a.min(b), a.max(b)], distance + 0.0));
        }
    }
    pairs.par_sort_unstable_by_key(|&(ends, distance)| (ends, distance.to_bits()));
    pairs.dedup_by_key(|pair| pair.0);
    Ok(pairs)
}

fn cores(
    pairs: &[Pair],
    count: usize,
    min_samples: usize,
    missing: Option<f64>,
) -> Result<Vec<f64>> {
    let both_ways = |&(ends, distance): &Pair| ends.map(|row| (row, distance));
    stop::check();
    let mut near: Vec<(u32, f64)> = pairs.iter().flat_map(both_ways).collect();
    near.par_sort_unstable_by_key(|&(row, _)| row);
    let mut lists = near.chunk_by(|a, b| a.0 == b.0).peekable();
    let core = |row: usize| {
        stop::check_at(row);
        let list = lists.next_if(|list| list[0].0 as usize == row).unwrap_or_default();
        if list.len() + 1 < min_samples {
            return missing.ok_or_else(|| Error::too_few_neighbours(row, list.len(), min_samples));
        }
        let others = list.iter().map(|&(_, distance)| (distance, 1));
        Ok(keep_nearest(&mut others.chain([(0.0, 1)]).collect(), min_samples))
    };
    (0..count).map(core).collect()
}
