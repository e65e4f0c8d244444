//! Graphs given as lists, and what is asked of their values.

use crate::parallel::*;
use crate::{Array, ArrayAccess, Bits, Error, Result, Stored, Total, pieces};

/// The most nodes, and the most edges. Their numbers are 32 bits wide, and may be signed.
pub const MAX_ITEMS: usize = i32::MAX as usize;

/// The input of a spanning forest.
#[derive(Clone, Copy)]
pub struct EdgeList<'a> {
    /// Each edge's source, and each edge's target.
    pub ends: [Array<'a>; 2],
    /// Each edge's weight. Without them all are 1.
    pub weights: Option<Array<'a>>,
    /// The number of nodes, if it is not one more than the highest in `ends`.
    pub nodes: Option<usize>,
    /// Whether heavy edges come first.
    pub maximum: bool,
}

/// A spanning forest.
pub struct Forest {
    /// Its edges' positions in the list, ascending.
    pub edges: Stored<u32>,
    /// Each node's tree, numbered in the order of their first nodes.
    pub labels: Stored<u32>,
    /// The number of trees.
    pub components: usize,
    /// The sum of its edges' weights.
    pub weight: Total,
}

/// The components of a directed 1-out graph.
pub struct Cycles {
    /// Each node's component, numbered in the order of their first nodes.
    pub labels: Stored<u32>,
    /// The number of components.
    pub components: usize,
    /// Whether each node's successors lead back to it.
    pub on_cycle: Stored<bool>,
}

impl<'a> EdgeList<'a> {
    /// The names of the two ends, for messages.
    pub const ENDS: [&'static str; 2] = ["source", "target"];

    /// The number of edges.
    pub fn edges(&self) -> usize {
        self.ends[0].rows()
    }

    /// The source, the target and any weights.
    pub fn arrays(&self) -> Vec<Array<'a>> {
        self.ends.into_iter().chain(self.weights).collect()
    }

    /// The same graph, in copies of its [`arrays`](Self::arrays).
    pub fn over<'b>(&self, arrays: &[Array<'b>]) -> EdgeList<'b> {
        let (ends, weights) = ([arrays[0], arrays[1]], arrays.get(2).copied());
        EdgeList { ends, weights, nodes: self.nodes, maximum: self.maximum }
    }

    /// The graph, unless an array is no list of its kind, their lengths differ, or that or the
    /// number of nodes is over the limit.
    pub fn checked(self) -> Result<Self> {
        let [source, target] = [0, 1].map(|end| checked_nodes(Self::ENDS[end], self.ends[end]));
        let weights = self.weights.map(|weights| checked_list("weight", weights));
        let (ends, weights) = ([source?, target?], weights.transpose()?);
        for (name, list) in [("target", Some(self.ends[1])), ("weight", self.weights)] {
            if let Some(list) = list.filter(|list| list.rows() != self.edges()) {
                return Err(Error::shape(format!(
                    "source has length {} but {name} has length {}; each needs one value an edge",
                    self.edges(),
                    list.rows()
                )));
            }
        }
        check_count("edges", self.edges())?;
        check_count("nodes", self.nodes.unwrap_or(0)).map(|()| Self { ends, weights, ..self })
    }
}

fn checked_list<'a>(name: &str, list: Array<'a>) -> Result<Array<'a>> {
    match list.shape[1] {
        1 => list.checked(),
        columns => Err(Error::shape(format!("{name} has {columns} columns, but it must have 1"))),
    }
}

/// The array, unless it is no list of integers.
pub fn checked_nodes<'a>(name: &str, list: Array<'a>) -> Result<Array<'a>> {
    match list.kind.exponent_bits() {
        0 => checked_list(name, list),
        _ => Err(Error::shape(format!("{name} holds floats, but nodes are integers"))),
    }
}

/// Fails if there are more of something than can be numbered.
pub fn check_count(what: &str, count: usize) -> Result<()> {
    match count {
        ..=MAX_ITEMS => Ok(()),
        _ => Err(Error::shape(format!("there are {count} {what}, but the limit is {MAX_ITEMS}"))),
    }
}

/// Checks that a list on the host holds only nodes' numbers, and returns one more than the highest.
pub fn check_nodes(name: &str, list: &Array, nodes: Option<usize>) -> Result<usize> {
    let limit = nodes.unwrap_or(MAX_ITEMS);
    let bound = |range: std::ops::Range<usize>| {
        let mut bounds = vec![0; range.len()];
        list.read_list(range.start, &mut bounds, |kind, bits| {
            u32::try_from(kind.integer(bits)).map_or(u32::MAX, |node| node.saturating_add(1))
        });
        bounds.into_iter().fold(0, u32::max) as usize
    };
    let highest = pieces(list.rows()).map(bound).max().unwrap_or(0);
    if highest <= limit {
        return Ok(highest);
    }
    let piece = pieces(list.rows()).find_first(|piece| bound(piece.clone()) > limit);
    let at = piece.into_iter().flatten().find(|&at| bound(at..at + 1) > limit).unwrap_or(0);
    let value = list.kind.integer(list.bits(at));
    let rule = match (nodes, value) {
        (_, ..0) => "nodes are numbered from 0".to_owned(),
        (Some(nodes), _) => format!("it must be below {nodes}, the number of nodes"),
        (None, _) => format!("it must be below {limit}; number the nodes from 0 without gaps"),
    };
    Err(Error::shape(format!("{name}[{at}] is {value}, but {rule}")))
}

/// Checks that a list on the host holds no NaN.
pub fn check_weights(list: &Array) -> Result<()> {
    let first = pieces(list.rows()).find_map_first(|piece| {
        let mut nans = vec![false; piece.len()];
        list.read_list(piece.start, &mut nans, |kind, bits| kind.is_nan(kind.key(bits)));
        Some(piece.start + nans.iter().position(|&nan| nan)?)
    });
    first.map_or(Ok(()), |at| {
        Err(Error::shape(format!("weight[{at}] is NaN; drop that edge or give it a weight")))
    })
}
