//! The edges between blocks.
//!
//! Two sites of two blocks have a path through the hearts, whose edges are no dearer than their two
//! levels and the blocks' *floor*, which is the bound between the hearts. So the edge between them
//! is in no minimum spanning tree unless one lies within the other's *radius*, which is that of its
//! level or of the floor. The sites that may do so are joined, and the rest never leave their block.

use spanwood_core::{Edge, Result, Sites};

use super::block::{Held, Placed, pack_sites, search};
use super::bounds::{Cover, Gauge, corners};
use super::forest::pack_edges;
use super::trees::Trees;
use crate::blocks::context::{Precision, SILENT};
use crate::blocks::parcel::{Parcel, Reading, pack};
use crate::blocks::scheduler::Graph;
use crate::blocks::{Step, Work};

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
        let radii = levels.iter().map(|level| gauge.radius(floor.max(level.to_f64()))).collect();
        Self { sites, cores, radii }
    }

    fn unpack(parcel: &mut Reading<'a>) -> Self {
        Self { sites: Held::unpack(parcel), cores: parcel.list(), radii: parcel.list().to_vec() }
    }

    /// The sites that `wanted` picks by their coordinates and radii.
    fn pack(&self, wanted: impl Fn(&[T], f64) -> bool) -> Parcel {
        let sites = self.select(wanted);
        let (cores, radii): (Vec<T>, Vec<f64>) =
            sites.iter().map(|&site| (self.cores[site], self.radii[site])).unzip();
        [pack_sites(&self.sites.take(sites)), pack![cores, radii]].concat()
    }

    fn select(&self, wanted: impl Fn(&[T], f64) -> bool) -> Vec<usize> {
        let sites = 0..self.sites.len();
        sites.filter(|&site| wanted(self.sites.site(site), self.radii[site])).collect()
    }

    fn cover(&self, gauge: Gauge) -> Cover<T> {
        Cover::new(gauge, self.sites.coordinates, self.sites.stride, &self.radii)
    }
}

/// Gives the sites of a block that may reach the other's box, or that the other's front may reach.
pub fn front<T: Precision>(mut work: Work) -> Result<Vec<Parcel>> {
    let gauge = Gauge::new::<T>(&work.context);
    let (own, bounds) = (Side::<T>::own(&mut work, gauge), corners(work.order.list()));
    let other = work.inputs.get_mut(2).map(|front| Side::unpack(front).cover(gauge));
    Ok(vec![own.pack(|site, radius| {
        gauge.gap([site; 2], bounds) <= radius
            || other.as_ref().is_some_and(|other| other.touches(site, 0.0))
    })])
}

/// Gives the edges between the blocks, by rows, in the tree of the sites that may reach each other.
pub fn join<T: Precision>(mut work: Work) -> Result<Vec<Parcel>> {
    let gauge = Gauge::new::<T>(&work.context);
    let (block, other) = (Side::<T>::own(&mut work, gauge), Side::unpack(&mut work.inputs[2]));
    let cover = other.cover(gauge);
    let near = block.pack(|site, radius| cover.touches(site, radius));
    let own = Side::<T>::unpack(&mut Reading::new(&near));
    let cover = own.cover(gauge);
    let others = other.select(|site, radius| cover.touches(site, radius));
    if others.is_empty() {
        return Ok(vec![pack_edges::<T>(&[])]);
    }

    // Multiples of the golden ratio shuffle the two sides together.
    let sides = [own, other];
    let mut order: Vec<(usize, usize)> = (0..sides[0].sites.len()).map(|site| (0, site)).collect();
    order.extend(others.into_iter().map(|site| (1, site)));
    order
        .sort_by_cached_key(|&(side, site)| sides[side].sites.rows[site].wrapping_mul(0x9e37_79b9));
    let mut sites = Sites::numbered(Vec::new(), block.sites.stride, Vec::new());
    order.iter().for_each(|&(side, site)| sides[side].sites.copy(site, &mut sites));
    let cores: Vec<T> = order.iter().map(|&(side, site)| sides[side].cores[site]).collect();

    let (context, both) = (&work.context, (&sites.coordinates[..], &sites.weights[..]));
    let (tree, _) = search(context, both, sites.len(), |backend, both| {
        backend.block_tree(both, &cores, T::from_f64(context.gain), SILENT)
    })?;
    // A block's own tree is as good as any edges within it.
    let crossing = tree.edges.iter().filter_map(|&Edge { ends, key }| {
        let [a, b] = ends.map(|node| tree.rows[node as usize] as usize);
        (order[a].0 != order[b].0).then(|| Edge { ends: [sites.rows[a], sites.rows[b]], key })
    });
    Ok(vec![pack_edges(&Vec::from_iter(crossing))])
}
