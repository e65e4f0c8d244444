//! Search in few dimensions: each unit walks a k-d tree for one query.
//!
//! Points that fill only a few of many columns have a tree of their [`projection`].

mod components;
mod counts;
mod nearest;
mod nearest_core;
mod outgoing;
mod projection;
mod query_edges;
mod shape;
mod split;
mod summaries;
mod trial;
mod walk;

use cubecl::prelude::*;
use spanwood_core::{CHAIN, LEAF, NONE, Result, Span, Subspace};

use self::projection::project;
use self::shape::TreeShape;
use self::split::arrange;
use self::summaries::LEVELS;
use self::walk::NodesLaunch;
use super::Queries;
use super::heaps::{HeapBuffers, Keep};
use super::key::GraphBuffers;
use super::outgoing::BestEdgeBuffers;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, cubes, spread};
use crate::points::UniquePoints;
use crate::points::distance::RowsLaunch;

/// The queries in one launch, in the fewest columns and in the most: on CUDA, and on other GPUs.
const CUDA_BATCH: [usize; 2] = [1 << 24, 1 << 20];
const BATCH: [usize; 2] = [1 << 20, 1 << 17];
/// With no more points than this, halved for each column, CUDA ends a search in milliseconds.
/// It is then not waited for, so that the host can queue the next launches meanwhile.
const BRIEF: usize = 1 << 26;
/// The walks of a trial, and how many may be stopped for their length in a tree of projections.
const TRIED: usize = 512;
const MOST_STOPPED: usize = 2;

#[derive(Clone)]
pub struct KdTree<R: Runtime, F> {
    device: Device<R>,
    shape: TreeShape,
    /// The points in the order of the leaves, and then any new queries.
    pub points: UniquePoints<F>,
    pub is_projected: bool,
    /// The tree's own points walk in packets. New queries may lie far apart, and walk alone.
    in_packets: bool,
    every_point: Buffer<u32>,
    /// Those of the points, or of their projections, which have that many columns.
    coordinates: Buffer<F>,
    columns: usize,
    boxes: Buffer<F>,
    least_cores: Buffer<F>,
    owners: Buffer<u32>,
}

impl<R: Runtime, F: Scalar> KdTree<R, F> {
    pub fn new(
        device: &Device<R>,
        points: &UniquePoints<F>,
        subspace: Option<&Subspace>,
        span: Span,
    ) -> Result<Self> {
        let (columns, points, coordinates) = if let Some(subspace) = subspace {
            let (projected, columns) =
                (project(device, points, subspace)?, subspace.axes.len() + 1);
            let (coordinates, order) = arrange(device, &projected, [points.len(), columns], span)?;
            (columns, points.reordered(device, &order)?, coordinates)
        } else {
            let points = in_order(device, points, span)?;
            (points.stride, points.clone(), points.coordinates)
        };
        let shape = TreeShape::new(points.len());
        assert_eq!(coordinates.len(), shape.leaves * LEAF * columns, "walks read whole leaves");
        let tree = Self {
            device: device.clone(),
            shape,
            points,
            is_projected: subspace.is_some(),
            in_packets: device.has_planes,
            every_point: device.ascending(shape.points)?,
            coordinates,
            columns,
            boxes: device.empty(4 * shape.leaves * columns)?,
            least_cores: device.empty(4 * shape.leaves)?,
            owners: device.empty(2 * shape.leaves)?,
        };
        tree.bottom_up(|cubes, cube, lowest| {
            summaries::find_boxes::launch::<F, R>(
                &device.client,
                cubes,
                cube,
                shape.arg(),
                lowest,
                tree.coordinates.arg(),
                columns,
                tree.boxes.arg(),
            );
        });
        Ok(tree)
    }

    /// The same tree with new queries, which are numbered from `first` on, and their rows. They are
    /// ordered like points, so that neighbouring units walk alike.
    pub fn with_queries(
        &self,
        new: &UniquePoints<F>,
        first: usize,
        span: Span,
    ) -> Result<(Self, Buffer<u32>)> {
        assert!(!self.is_projected, "new queries may be far from the subspace");
        let (device, old) = (&self.device, &self.points);
        let new = in_order(device, new, span)?;
        let coordinates = device.splice(&old.coordinates, first * old.stride, &new.coordinates)?;
        let points = UniquePoints {
            coordinates: coordinates.clone(),
            ..old.with_queries(device, first, &new)?
        };
        Ok((Self { points, coordinates, in_packets: false, ..self.clone() }, new.rows))
    }

    /// Whether a search for the nearest neighbour enters fewer leaves than that, on average.
    ///
    /// A walk of projections that cannot prune measures whole rows, one after another. So nearly all
    /// of those must be short.
    pub fn enters_fewer(&self, leaves: usize) -> Result<bool> {
        let (device, most) = (&self.device, leaves as u32 * if self.is_projected { 8 } else { 2 });
        let counts = device.empty::<u32>(TRIED.min(self.shape.points))?;
        trial::count_leaves::launch::<F, R>(
            &device.client,
            spread(counts.len()),
            CUBE,
            self.nodes(false),
            most,
            counts.arg(),
            device.alarm.arg(),
        );
        let counts = device.read(&counts)?;
        let stopped = counts.iter().filter(|&&count| count >= most).count();
        Ok(counts.iter().map(|&count| count as usize).sum::<usize>() < leaves * counts.len()
            && (!self.is_projected || stopped <= MOST_STOPPED))
    }

    /// The tree's points, as queries.
    fn own_points(&self) -> Queries<'_> {
        Queries { points: &self.every_point, range: 0..self.shape.points }
    }

    /// [`Queries::in_batches`]. Walks lengthen with the columns, and only on CUDA does a launch end
    /// with its process.
    fn in_batches(
        &self,
        queries: Queries,
        span: Span,
        mut launch: impl FnMut(Queries) -> Result<()>,
    ) -> Result<()> {
        let (is_cuda, columns) = (self.device.is_cuda(), self.points.stride.min(CHAIN));
        if is_cuda && queries.range.len().max(self.shape.points) <= BRIEF >> columns {
            return launch(queries).and_then(|()| span.report(1.0));
        }
        let [most, least] = if is_cuda { CUDA_BATCH } else { BATCH };
        let size = (most >> (columns.saturating_sub(3) / 2)).max(least)
            / self.points.stride.div_ceil(4 * CHAIN);
        queries.in_batches(&self.device, size, span, launch)
    }

    /// Has `launch` take [`LEVELS`] of the tree at a time from the leaves, given the lowest's depth.
    fn bottom_up(&self, launch: impl Fn(CubeCount, CubeDim, usize)) {
        for lowest in (1..=self.shape.height).rev().step_by(LEVELS) {
            let subtrees = 1 << lowest.saturating_sub(LEVELS - 1);
            launch(cubes(subtrees), CubeDim::new_1d(1 << (LEVELS - 1)), lowest);
        }
    }

    fn find_least_cores(&self, graph: &GraphBuffers<F>) {
        self.bottom_up(|cubes, cube, lowest| {
            summaries::find_least_cores::launch::<F, R>(
                &self.device.client,
                cubes,
                cube,
                self.shape.arg(),
                lowest,
                graph.arg(),
                self.least_cores.arg(),
                self.owners.arg(),
            );
        });
    }

    /// A walk reads within these buffers whatever they hold, since the shape alone bounds its nodes
    /// and points. So it needs no check of its indexes if its queries are among the coordinates.
    fn nodes(&self, in_packets: bool) -> NodesLaunch<F, R> {
        NodesLaunch::new(
            self.coordinates.arg(),
            self.coordinates.arg(),
            self.boxes.arg(),
            self.least_cores.arg(),
            self.owners.arg(),
            self.shape.arg(),
            self.points.coordinates.arg(),
            self.points.stride / 4,
            self.is_projected,
            self.columns,
            self.points.norm,
            in_packets,
        )
    }

    fn rows<N: Size>(&self) -> RowsLaunch<F, N, R> {
        self.points.rows_of(&self.points.coordinates)
    }

    /// Fills the queries' heaps, which are empty, by distance alone.
    pub fn nearest(&self, queries: Queries, heaps: &HeapBuffers<F>, span: Span) -> Result<()> {
        let (device, HeapBuffers { places, keep, .. }) = (&self.device, heaps);
        let in_registers = *places <= nearest::MOST_IN_REGISTERS && *keep == Keep::Nearest;
        self.in_batches(queries, span, |batch| {
            let (client, cubes) = (&device.client, spread(batch.range.len()));
            let (nodes, batch, heaps) = (self.nodes(self.in_packets), batch.arg(), heaps.arg());
            let alarm = device.alarm.arg();
            // SAFETY: see `nodes`. Each query has a heap, and each point a weight and a row.
            unsafe {
                match in_registers {
                    true => nearest::in_registers::launch_unchecked::<F, R>(
                        client, cubes, CUBE, nodes, batch, heaps, alarm, *places,
                    ),
                    false => nearest::in_heaps::launch_unchecked::<F, R>(
                        client, cubes, CUBE, nodes, batch, heaps, alarm,
                    ),
                }
            }
            Ok(())
        })?;
        if *keep == Keep::Nearest && !in_registers {
            heaps.sort(device);
        }
        Ok(())
    }

    /// Whether [`Self::kth_distances`] takes that weight.
    pub fn holds(weight: usize) -> bool {
        weight <= nearest::MOST_DISTANCES
    }

    /// Each query's squared distance within which the other rows weigh that much. The queries'
    /// positions are their points.
    pub fn kth_distances(
        &self,
        queries: Queries,
        weights: &Buffer<u32>,
        weight: usize,
        span: Span,
    ) -> Result<Buffer<F>> {
        let (device, radii) = (&self.device, self.device.empty(queries.range.len())?);
        // Each number of places is a kernel to compile.
        let places = weight.next_multiple_of(if weight <= 16 { 4 } else { 8 });
        self.in_batches(queries.clone(), span, |batch| {
            // SAFETY: see `nodes`. Each query has a radius, and each point a weight.
            unsafe {
                nearest::kth_distances::launch_unchecked::<F, R>(
                    &device.client,
                    spread(batch.range.len()),
                    CUBE,
                    self.nodes(self.in_packets),
                    batch.arg(),
                    weights.arg(),
                    weight,
                    queries.range.start,
                    radii.arg(),
                    device.alarm.arg(),
                    places,
                );
            }
            Ok(())
        })?;
        Ok(radii)
    }

    /// Fills each query's heap, which is empty, with its cheapest edge. Every point is alone.
    pub fn cheapest_edges(
        &self,
        graph: &GraphBuffers<F>,
        queries: Queries,
        best: &HeapBuffers<F>,
        span: Span,
    ) -> Result<()> {
        self.find_least_cores(graph);
        self.in_batches(queries, span, |batch| {
            query_edges::cheapest::launch::<F, R>(
                &self.device.client,
                spread(batch.range.len()),
                CUBE,
                1,
                self.nodes(self.in_packets),
                self.rows(),
                graph.arg(),
                batch.arg(),
                best.arg(),
                self.device.alarm.arg(),
            );
            Ok(())
        })
    }

    /// Searches until each of that many components but the largest has its cheapest edge as some
    /// point's pick, and no pick is within a component.
    pub fn outgoing_edges(
        &self,
        graph: &GraphBuffers<F>,
        components: usize,
        largest: u32,
        best: &BestEdgeBuffers<F>,
        span: Span,
    ) -> Result<()> {
        let (device, client, count) = (&self.device, &self.device.client, self.shape.points);
        self.find_least_cores(graph);
        let buffer = device.filled(components, NONE)?;
        let (nodes, reaches) = (|| self.nodes(self.in_packets), || buffer.arg());
        outgoing::first_bounds::launch::<F, R>(
            client,
            spread(count),
            CUBE,
            nodes(),
            graph.arg(),
            best.arg(),
            reaches(),
            reaches(),
        );
        self.in_batches(self.own_points(), span, |batch| {
            // SAFETY: see `nodes`. The other buffers have a place for each point or component.
            unsafe {
                outgoing::cheapest_outgoing::launch_unchecked::<F, R>(
                    client,
                    spread(batch.range.len()),
                    CUBE,
                    nodes(),
                    graph.arg(),
                    batch.arg(),
                    largest,
                    reaches(),
                    reaches(),
                    best.arg(),
                    device.alarm.arg(),
                );
            }
            Ok(())
        })
    }
}

/// Some points in the order of their tree's leaves.
fn in_order<R: Runtime, F: Scalar>(
    device: &Device<R>,
    points: &UniquePoints<F>,
    span: Span,
) -> Result<UniquePoints<F>> {
    let (coordinates, order) =
        arrange(device, &points.coordinates, [points.len(), points.stride], span)?;
    points.reordered_as(device, &order, coordinates)
}
