//! The edges between blocks.
//!
//! Points p and q of two blocks have a path through the giant components with no edge above
//! max(level(p), level(q), the blocks' bottleneck). So the edge pq is in no minimum spanning tree
//! unless one lies within the other's *radius*, the distance for max(its level, the bottleneck).
//! The points that may do so are the block's *halo*, and the rest never leave their block.

use spanwood_core::{CoreDistances, Edge, Real, Result};

use super::block::{Block, BlockPoints, pack_points, search};
use super::bounds::{DistanceBounds, corners};
use super::bvh::{Balls, Bvh};
use super::forest::pack_edges;
use super::trees::Trees;
use crate::distributed::context::SILENT;
use crate::distributed::message::{Message, MessageReader, pack};
use crate::distributed::scheduler::Graph;
use crate::distributed::{Step, Work};
use crate::precision::Precision;

/// The balls that each point of a run is compared with, to keep it out of a costlier search.
const MOST_BALLS: usize = 48;

/// A forest of all the edges between blocks that the spanning tree needs, unless it is one block.
pub fn plan<T: Precision>(
    graph: Graph,
    blocks: &[Block<T>],
    Trees { levels, summaries, .. }: &Trees<T>,
    bottlenecks: &[Vec<f64>],
) -> Result<Vec<Message>> {
    let (measure, mut joins) = (DistanceBounds::new::<T>(&graph.context), Vec::new());
    for (a, b) in (0..blocks.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
        let highest = bottlenecks[a][b].max(summaries[a].highest).max(summaries[b].highest);
        if measure.gap(corners(&blocks[a].bounds), corners(&blocks[b].bounds))
            > measure.radius(highest)
        {
            continue;
        }
        // The side that joins alternates, so that each block does so for half of its pairs.
        let (local, remote) = if (a + b) % 2 == 0 { (a, b) } else { (b, a) };
        let task = |step, [own, other]: [usize; 2], halo| {
            let inputs = [&blocks[own].points, &levels[own]].into_iter().chain(halo);
            let args = pack![[bottlenecks[a][b]], blocks[other].bounds];
            graph.task(step, args, &Vec::from_iter(inputs))
        };
        let sent = task(Step::Halo, [local, remote], None);
        let returned = task(Step::Halo, [remote, local], Some(&sent));
        joins.push(task(Step::Join, [local, remote], Some(&returned)));
    }
    graph.scheduler.fetch(&graph.fold(Step::Forest, joins))
}

/// Some points of one block of a pair, with their squared core distances and radii.
struct Side<'a, T> {
    points: BlockPoints<'a, T>,
    cores: &'a [T],
    radii: Vec<f64>,
}

impl<'a, T: Precision> Side<'a, T> {
    /// All of the block that a step is given.
    fn own(work: &mut Work<'a>, measure: DistanceBounds) -> Self {
        let (bottleneck, points): (f64, _) =
            (work.args.value(), BlockPoints::unpack(&mut work.inputs[0]));
        let (cores, levels) = (work.inputs[1].list(), work.inputs[1].list::<T>());
        let radii =
            levels.iter().map(|level| measure.radius(bottleneck.larger(level.to_f64()))).collect();
        Self { points, cores, radii }
    }

    /// A halo, and its points' positions in their block.
    fn unpack(message: &mut MessageReader<'a>) -> (Self, &'a [u32]) {
        let (points, cores, radii) =
            (BlockPoints::unpack(message), message.list(), message.list().to_vec());
        (Self { points, cores, radii }, message.list())
    }

    fn pack(&self, points: Vec<usize>) -> Message {
        let (cores, radii): (Vec<T>, Vec<f64>) =
            points.iter().map(|&point| (self.cores[point], self.radii[point])).unzip();
        let positions: Vec<u32> = points.iter().map(|&point| point as u32).collect();
        [pack_points(&self.points.take(points)), pack![cores, radii, positions]].concat()
    }

    fn balls(&self) -> Balls<'_, T> {
        self.points.balls(&self.radii)
    }
}

/// Gives the points of a block that may reach the other's box, or that the other's halo may reach.
pub fn halo<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let measure = DistanceBounds::new::<T>(&work.context);
    let own = Side::<T>::own(&mut work, measure);
    let mut points = own.balls().reaching(measure, corners(work.args.list()));
    if let Some((other, positions)) = work.inputs.get_mut(2).map(Side::unpack) {
        let bvh = Bvh::new(measure, other.balls(), positions);
        points.extend(bvh.overlapping(own.points.balls(&[]), MOST_BALLS));
        points.sort();
        points.dedup();
    }
    Ok(vec![own.pack(points)])
}

/// Gives the edges between the blocks, by rows, in the tree of the points that may reach each other.
pub fn join<T: Precision>(mut work: Work) -> Result<Vec<Message>> {
    let measure = DistanceBounds::new::<T>(&work.context);
    let block = Side::<T>::own(&mut work, measure);
    let (other, positions) = Side::unpack(&mut work.inputs[2]);
    let near = block
        .pack(Bvh::new(measure, other.balls(), positions).overlapping(block.balls(), MOST_BALLS));
    let (own, positions) = Side::<T>::unpack(&mut MessageReader::new(&near));
    let others = Bvh::new(measure, own.balls(), positions).overlapping(other.balls(), MOST_BALLS);
    if others.is_empty() {
        return Ok(vec![pack_edges::<T>(&[])]);
    }

    let (mut points, mut cores) = (own.points.take(0..own.points.len()), own.cores.to_vec());
    for point in others {
        other.points.copy(point, &mut points);
        cores.push(other.cores[point]);
    }
    let (context, both) = (&work.context, (&points.coordinates[..], &points.weights[..]));
    let (tree, _) = search(context, both, points.len(), |index| {
        index.spanning_tree(CoreDistances::Given(&cores), T::from_f64(context.gain), SILENT)
    })?;
    // A block's own tree is as good as any edges within it.
    let crossing = tree.edges.iter().filter_map(|&Edge { ends, key }| {
        let [a, b] = ends.map(|node| tree.rows[node as usize] as usize);
        let crosses = (a < own.points.len()) != (b < own.points.len());
        crosses.then(|| Edge { ends: [points.rows[a], points.rows[b]], key })
    });
    Ok(vec![pack_edges(&Vec::from_iter(crossing))])
}
