//! Borůvka's rounds among indexed points. Only a few counts leave the device before the tree does.

use cubecl::prelude::*;
use spanwood_core::{CoreDistances, Edge, Observer, Result, Rounds, Span, Stage, boruvka};

use super::listed::ListedEdges;
use super::picks::{self, RoundState};
use crate::Scalar;
use crate::device::{Buffer, CUBE, spread};
use crate::neighbours::index::GpuIndex;
use crate::neighbours::kdtree::KdTree;
use crate::neighbours::search::{Method, Searcher, reserve};

/// A [`ReachabilityTree`](spanwood_core::ReachabilityTree) on the device.
pub struct TreeBuffers<F> {
    pub edges: Buffer<Edge<F>>,
    pub cores: Buffer<F>,
    pub rows: Buffer<u32>,
}

impl<R: Runtime, F: Scalar> GpuIndex<R, F> {
    /// [`MstIndex::spanning_tree`](spanwood_core::MstIndex::spanning_tree), left on the device.
    pub fn tree_on_device(
        &self,
        cores: CoreDistances<F>,
        gain: F,
        observer: Observer,
    ) -> Result<TreeBuffers<F>> {
        let search @ Searcher { device, points, .. } = &self.own;
        device.run(|| {
            reserve::<R, F>(device, points.len(), 0)?;
            let span = Span::begin(observer, Stage::CoreDistances)?;
            let (cores, lists) = match cores {
                CoreDistances::MinSamples(min_samples) => {
                    search.cores_and_lists(min_samples, span)?
                }
                CoreDistances::Given(all) => (
                    device.gather(&device.upload(all)?, &points.rows, 1)?,
                    search.cores_and_lists(1, span)?.1,
                ),
            };
            let span = Span::begin(observer, Stage::SpanningTree)?;
            let state = RoundState::new(device, cores.clone(), gain)?;
            let picker = match &search.method {
                Method::KdTree(tree) => Picker::KdTree(tree),
                Method::BruteForce(brute) => {
                    let lists = lists.expect("brute force lists");
                    Picker::BruteForce(Box::new(ListedEdges::new(&brute.cells, lists, &state)?))
                }
            };
            let edges = device.empty((points.len() - 1) * size_of::<Edge<F>>() / 4)?;
            let mut rounds = PointRounds { state, picker, edges };
            boruvka(&mut rounds, span)?;
            if rounds.components() > 1 {
                return Err(device.failed("the rounds ended before the tree was whole"));
            }
            let (edges, rows) = (rounds.edges.cast(points.len() - 1), points.rows.clone());
            Ok(TreeBuffers { edges, cores, rows })
        })
    }
}

enum Picker<'a, R: Runtime, F> {
    KdTree(&'a KdTree<R, F>),
    BruteForce(Box<ListedEdges<'a, R, F>>),
}

struct PointRounds<'a, R: Runtime, F> {
    state: RoundState<'a, R, F>,
    picker: Picker<'a, R, F>,
    /// The words of the tree's [`Edge`]s.
    edges: Buffer<u32>,
}

impl<R: Runtime, F: Scalar> Rounds for PointRounds<'_, R, F> {
    fn components(&self) -> usize {
        self.state.components.len()
    }

    fn pick(&mut self, span: Span) -> Result<()> {
        let state @ RoundState { graph, components, best, .. } = &self.state;
        match &self.picker {
            Picker::KdTree(tree) => {
                tree.outgoing_edges(graph, components.len(), components.largest, best, span)?;
                state.elect_picks();
                Ok(())
            }
            Picker::BruteForce(listed) => listed.pick(state, span),
        }
    }

    fn contract(&mut self) -> Result<bool> {
        let RoundState { device, components, best, .. } = &mut self.state;
        let before = components.len();
        let kept = components.contract(device, &best.picks)?;
        let (count, first) = (before - components.len(), best.picks.len() - before);
        picks::record::launch::<F, R>(
            &device.client,
            spread(count),
            CUBE,
            best.arg(),
            kept.arg(),
            count,
            first,
            self.edges.arg(),
        );
        Ok(count > 0)
    }
}
