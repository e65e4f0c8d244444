//! A borrowed list of edges.

use spanwood_core::{Array, EdgeList, Element, Result};

/// A type that nodes can be numbered in: `u32`, `i32`, `u64`, `i64` or `usize`.
pub trait NodeId: Element {}
impl NodeId for u32 {}
impl NodeId for i32 {}
impl NodeId for u64 {}
impl NodeId for i64 {}
impl NodeId for usize {}

/// A type that weights can have: `f32`, `f64`, or an integer of up to 64 bits.
pub trait Weight: Element {}
impl<E: Element> Weight for E {}

/// An undirected graph as a list of edges, borrowed from the caller and never changed.
///
/// Nodes are numbered from 0. Loops and repeated edges are allowed. There can be up to 2³¹ − 1
/// nodes, and as many edges.
#[derive(Clone, Copy)]
#[must_use]
pub struct Graph<'a>(pub(crate) EdgeList<'a>);

impl<'a> Graph<'a> {
    /// The graph whose edge `i` joins `source[i]` and `target[i]`, with weight 1.
    ///
    /// # Errors
    /// [`Error::Shape`](crate::Error::Shape) if the lists differ in length, or are too long.
    pub fn new<N: NodeId>(source: &'a [N], target: &'a [N]) -> Result<Self> {
        Self::from_arrays(Array::list(source), Array::list(target), None)
    }

    /// The graph of lists of any type and layout, each on the host or on a CUDA GPU.
    ///
    /// # Errors
    /// As [`new`](Self::new), and if an array is no list or the nodes are not integers.
    pub fn from_arrays(
        source: Array<'a>,
        target: Array<'a>,
        weights: Option<Array<'a>>,
    ) -> Result<Self> {
        EdgeList { ends: [source, target], weights, nodes: None, maximum: false }
            .checked()
            .map(Self)
    }

    /// Gives each edge a weight. Weights are compared exactly, in their own type.
    ///
    /// # Errors
    /// [`Error::Shape`](crate::Error::Shape) unless there is one for each edge.
    pub fn weights<W: Weight>(self, weights: &'a [W]) -> Result<Self> {
        EdgeList { weights: Some(Array::list(weights)), ..self.0 }.checked().map(Self)
    }

    /// Sets the number of nodes. By default it is one more than the highest that an edge has.
    pub fn nodes(self, nodes: usize) -> Self {
        Self(EdgeList { nodes: Some(nodes), ..self.0 })
    }
}

impl std::fmt::Debug for Graph<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Graph").field("edges", &self.0.edges()).finish_non_exhaustive()
    }
}
