//! The condensed tree, from the dendrogram.
//!
//! Of the merges whose nodes are a cluster, one with a single such merge next below it carries that
//! cluster on. Any other is where a cluster of the condensed tree dies. A node leaves at the first of
//! them above it.

use cubecl::prelude::*;
use spanwood_core::{Branch, Key, NONE, Result};

use super::dendrogram::Dendrogram;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};
use crate::disjoint_sets::find;
use crate::flags::{Flags, Ranks, insert, no_members, rank};

/// Where each node leaves the condensed tree.
pub struct ExitBuffers {
    pub clusters: Buffer<u32>,
    pub edges: Buffer<u32>,
}

/// The clusters, ascending by their deaths, and the exits of the nodes, which have these rows.
pub fn condense<R: Runtime, F: Scalar>(
    device: &Device<R>,
    Dendrogram { edges, parents, towards_cluster, first_merges }: Dendrogram,
    keys: &Buffer<F>,
    rows: &Buffer<u32>,
) -> Result<(Vec<Branch>, ExitBuffers)> {
    let (client, count, alarm) = (&device.client, edges.len(), || device.alarm.arg());
    let (each, up) = (|| spread(count), || towards_cluster.arg());
    let (children, below) = (device.filled(count, 0u32)?, device.empty::<u32>(count)?);
    count_children::launch(
        client,
        each(),
        CUBE,
        up(),
        parents.arg(),
        children.arg(),
        below.arg(),
        alarm(),
    );
    let deaths = no_members(device, count)?;
    flag_deaths::launch(
        client,
        each(),
        CUBE,
        up(),
        children.arg(),
        edges.arg(),
        below.arg(),
        deaths.arg(),
    );
    let deaths = Flags::new(device, deaths)?;

    let clusters = device.empty::<u32>(count)?;
    let (above, first_rows) =
        (device.filled(deaths.count, NONE)?, device.filled(deaths.count, NONE)?);
    number_clusters::launch(
        client,
        each(),
        CUBE,
        up(),
        parents.arg(),
        edges.arg(),
        deaths.arg(),
        below.arg(),
        clusters.arg(),
        above.arg(),
        alarm(),
    );
    let exits = ExitBuffers { clusters: device.empty(rows.len())?, edges: first_merges };
    find_exits::launch(
        client,
        spread(rows.len()),
        CUBE,
        up(),
        edges.arg(),
        clusters.arg(),
        rows.arg(),
        exits.edges.arg(),
        exits.clusters.arg(),
        first_rows.arg(),
        first_rows.arg(),
        alarm(),
    );

    let deaths = device.read(&device.gather(keys, &deaths.members(device)?, 2)?)?;
    let deaths = deaths.as_chunks().0.iter().map(|&[reach, distance]: &[F; 2]| Key {
        reach: spanwood_core::Real::to_f64(reach),
        distance: spanwood_core::Real::to_f64(distance),
    });
    let branches = deaths.zip(device.read(&above)?).zip(device.read(&first_rows)?);
    let branches = branches.map(|((death, parent), first_row)| Branch { parent, death, first_row });
    Ok((branches.collect(), exits))
}

/// Replaces each cluster's parent by the next cluster above, and tells that one of it.
///
/// Within a chain, paths lead to later merges, so the last go first and shorten them for the others.
#[cube(launch)]
fn count_children(
    towards_cluster: &mut Array<u32>,
    parents: &mut Array<u32>,
    children: &mut Array<Atomic<u32>>,
    below: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS >= parents.len() {
        terminate!();
    }
    let merge = parents.len() - 1 - ABSOLUTE_POS;
    if towards_cluster[merge] != merge as u32 {
        towards_cluster[merge] = find(towards_cluster, merge as u32);
    } else if parents[merge] != NONE {
        let above = find(towards_cluster, parents[merge]);
        parents[merge] = above;
        children[above as usize].fetch_add(1);
        below[above as usize] = merge as u32;
    }
    check_loops(alarm);
}

/// Flags the edges at which clusters die, and ends the paths `below` there.
#[cube(launch)]
fn flag_deaths(
    towards_cluster: &Array<u32>,
    children: &Array<u32>,
    edges: &Array<u32>,
    below: &mut Array<u32>,
    deaths: &mut Array<Atomic<u32>>,
) {
    let merge = ABSOLUTE_POS;
    if merge < edges.len() {
        if towards_cluster[merge] == merge as u32 && children[merge] != 1 {
            below[merge] = merge as u32;
            insert(deaths, edges[merge] as usize);
        }
    }
}

/// Gives each merge that is a cluster its number in the condensed tree, and each of those its parent.
#[cube(launch)]
fn number_clusters(
    towards_cluster: &Array<u32>,
    parents: &Array<u32>,
    edges: &Array<u32>,
    deaths: &Ranks,
    below: &mut Array<u32>,
    clusters: &mut Array<u32>,
    cluster_parents: &mut Array<u32>,
    alarm: &mut Array<u32>,
) {
    let merge = ABSOLUTE_POS;
    if merge >= edges.len() {
        terminate!();
    }
    if towards_cluster[merge] == merge as u32 {
        let cluster = rank(deaths, edges[find(below, merge as u32) as usize] as usize);
        clusters[merge] = cluster;
        let parent = parents[merge];
        if parent != NONE {
            if below[parent as usize] == parent {
                cluster_parents[cluster as usize] = rank(deaths, edges[parent as usize] as usize);
            }
        }
    }
    check_loops(alarm);
}

/// Replaces each node's first merge by the edge of its exit. `seen` and `first_rows` are one buffer.
#[cube(launch)]
fn find_exits(
    towards_cluster: &mut Array<u32>,
    edges: &Array<u32>,
    clusters: &Array<u32>,
    rows: &Array<u32>,
    exit_edges: &mut Array<u32>,
    exit_clusters: &mut Array<u32>,
    seen: &mut Array<u32>,
    first_rows: &mut Array<Atomic<u32>>,
    alarm: &mut Array<u32>,
) {
    let node = ABSOLUTE_POS;
    if node < rows.len() {
        let merge = find(towards_cluster, exit_edges[node]) as usize;
        let cluster = clusters[merge];
        exit_edges[node] = edges[merge];
        exit_clusters[node] = cluster;
        if rows[node] < seen[cluster as usize] {
            first_rows[cluster as usize].fetch_min(rows[node]);
        }
        check_loops(alarm);
    }
}
