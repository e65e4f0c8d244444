//! The edges between blocks.
//!
//! Two sites of two blocks have a path through the hearts, whose edges are no dearer than their two
//! levels and the blocks' *floor*, which is the bound between the hearts. So the edge between them
//! is in no minimum spanning tree unless one lies within the other's *radius*, which is that of its
//! level or of the floor. The sites that may do so are joined, and the rest never leave their block.

use spanwood_core::{Edge, Real, Result};

use super::block::{Held, Placed, pack_sites, search};
use super::bounds::{Gauge, corners};
use super::cover::{Balls, Cover};
use super::forest::pack_edges;
use super::trees::Trees;
use crate::blocks::context::{Precision, SILENT};
use crate::blocks::parcel::{Parcel, Reading, pack};
use crate::blocks::scheduler::Graph;
use crate::blocks::{Step, Work};

/// The balls that each site of a run is compared with, to keep it out of a dearer search.
const PATIENCE: usize = 48;

/// A forest of all the edges between blocks that the spanning tree needs, unless it is one block.
pub fn plan<T: Precision>(
    graph: Graph,
    blocks: &[Placed<T>],
    Trees { levels, outlines, .. }: &Trees<T>,
    floors: &[Vec<f64>],
) -> Result<Vec<Parcel>> {
    let (gauge, mut joins) = (Gauge::new::<T>(&graph.context), Vec::new());
    for (a, b) in (0..blocks.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
        let highest = floors[a][b].max(outlines[a].highest).max(outlines[b].highest);
        if gauge.gap(corners(&blocks[a].bounds), corners(&blocks[b].bounds)) > gauge.radius(highest)
        {
            continue;
        }
        // The side that joins alternates, so that each block does so for half of its pairs.
        let (home, away) = if (a + b) % 2 == 0 { (a, b) } else { (b, a) };
        let task = |step, [own, other]: [usize; 2], front| {
            let inputs = [&blocks[own].sites, &levels[own]].into_iter().chain(front);
            let order = pack![[floors[a][b]], blocks[other].bounds];
            graph.task(step, order, &Vec::from_iter(inputs))
        };
        let sent = task(Step::Front, [home, away], None);
        let returned = task(Step::Front, [away, home], Some(&sent));
        joins.push(task(Step::Join, [home, away], Some(&returned)));
    }
    graph.scheduler.fetch(&graph.fold(Step::Forest, joins))
}

/// Some sites of one block of a pair, with their squared core distances and radii.
struct Side<'a, T> {
    sites: Held<'a, T>,
    cores: &'a [T],
    radii: Vec<f64>,
}

impl<'a, T: Precision> Side<'a, T> {
    /// All of the block that a step is given.
    fn own(work: &mut Work<'a>, gauge: Gauge) -> Self {
        let (floor, sites): (f64, _) = (work.order.value(), Held::unpack(&mut work.inputs[0]));
        let (cores, levels) = (work.inputs[1].list(), work.inputs[1].list::<T>());
        let radii = levels.iter().map(|level| gauge.radius(floor.larger(level.to_f64()))).collect();
        Self { sites, cores, radii }
    }

    /// A front, and its sites' positions in their block.
    fn unpack(parcel: &mut Reading<'a>) -> (Self, &'a [u32]) {
        let (sites, cores, radii) = (Held::unpack(parcel), parcel.list(), parcel.list().to_vec());
        (Self { sites, cores, radii }, parcel.list())
    }

    fn pack(&self, sites: Vec<usize>) -> Parcel {
        let (cores, radii): (Vec<T>, Vec<f64>) =
            sites.iter().map(|&site| (self.cores[site], self.radii[site])).unzip();
        let positions: Vec<u32> = sites.iter().map(|&site| site as u32).collect();
        [pack_sites(&self.sites.take(sites)), pack![cores, radii, positions]].concat()
    }

    fn balls(&self) -> Balls<'_, T> {
        self.sites.balls(&self.radii)
    }
}

/// Gives the sites of a block that may reach the other's box, or that the other's front may reach.
pub fn front<T: Precision>(mut work: Work) -> Result<Vec<Parcel>> {
    let gauge = Gauge::new::<T>(&work.context);
    let own = Side::<T>::own(&mut work, gauge);
    let mut sites = own.balls().reaching(gauge, corners(work.order.list()));
    if let Some((other, positions)) = work.inputs.get_mut(2).map(Side::unpack) {
        let cover = Cover::new(gauge, other.balls(), positions);
        sites.extend(cover.meeting(own.sites.balls(&[]), PATIENCE));
        sites.sort();
        sites.dedup();
    }
    Ok(vec![own.pack(sites)])
}

/// Gives the edges between the blocks, by rows, in the tree of the sites that may reach each other.
pub fn join<T: Precision>(mut work: Work) -> Result<Vec<Parcel>> {
    let gauge = Gauge::new::<T>(&work.context);
    let block = Side::<T>::own(&mut work, gauge);
    let (other, positions) = Side::unpack(&mut work.inputs[2]);
    let near =
        block.pack(Cover::new(gauge, other.balls(), positions).meeting(block.balls(), PATIENCE));
    let (own, positions) = Side::<T>::unpack(&mut Reading::new(&near));
    let others = Cover::new(gauge, own.balls(), positions).meeting(other.balls(), PATIENCE);
    if others.is_empty() {
        return Ok(vec![pack_edges::<T>(&[])]);
    }

    let (mut sites, mut cores) = (own.sites.take(0..own.sites.len()), own.cores.to_vec());
    for site in others {
        other.sites.copy(site, &mut sites);
        cores.push(other.cores[site]);
    }
    let (context, both) = (&work.context, (&sites.coordinates[..], &sites.weights[..]));
    let (tree, _) = search(context, both, sites.len(), |backend, both| {
        backend.block_tree(both, &cores, T::from_f64(context.gain), SILENT)
    })?;
    // A block's own tree is as good as any edges within it.
    let crossing = tree.edges.iter().filter_map(|&Edge { ends, key }| {
        let [a, b] = ends.map(|node| tree.rows[node as usize] as usize);
        let crosses = (a < own.sites.len()) != (b < own.sites.len());
        crosses.then(|| Edge { ends: [sites.rows[a], sites.rows[b]], key })
    });
    Ok(vec![pack_edges(&Vec::from_iter(crossing))])
}
