//! From lists of points to lists of the caller's rows, on a device whose f64 rounds as the host's
//! does. It gives what [`RowListing::nearest`] does.

use cubecl::prelude::*;
use spanwood_core::{Metric, NONE, NearestRows, Result, RowListing};

use super::heaps::{HeapBuffers, Heaps, slot};
use super::search::Searcher;
use crate::Scalar;
use crate::device::{Buffer, CUBE, Device, check_loops, spread};

/// The buffers of a result.
pub struct Output {
    rows: Buffer<u64>,
    distances: Buffer<f64>,
    /// 1 if a distance underflows.
    underflows: Buffer<u32>,
    /// [`Copies::next`](spanwood_core::Copies::next), or one word if that is empty.
    next: Buffer<u32>,
    k: usize,
}

/// [`Output`] and a [`RowListing`], in a kernel.
#[derive(CubeType, CubeLaunch)]
struct Listing<F: Float + CubeElement> {
    rows: Array<u64>,
    distances: Array<f64>,
    underflows: Array<u32>,
    next: Array<u32>,
    k: usize,
    /// The row of the first query.
    first_row: usize,
    are_own: u32,
    least_distance: F,
    /// Those of [`Unit::distance_factors`](spanwood_core::Unit::distance_factors).
    factors: Array<f64>,
    greatest_distance: f64,
    #[cube(comptime)]
    takes_root: bool,
}

impl Output {
    /// Room for `k` rows for each query, if the device has that and room for their lists too.
    pub fn new<R: Runtime, F: Scalar>(
        device: &Device<R>,
        listing: &RowListing,
        k: usize,
    ) -> Result<Option<Self>> {
        let len = listing.queries * k;
        let listed = (listing.queries * listing.points_for(k)) as u64;
        let bytes = 16 * len as u64 + (4 + size_of::<F>() as u64) * listed;
        if listed + listing.queries as u64 > u32::MAX.into() || device.reserve(bytes).is_err() {
            return Ok(None);
        }
        let (Ok(rows), Ok(distances)) = (device.empty(len), device.empty(len)) else {
            return Ok(None);
        };
        let next = match &listing.copies.next[..] {
            [] => device.filled(1, NONE)?,
            next => device.upload(next)?,
        };
        Ok(Some(Self { rows, distances, underflows: device.filled(1, 0)?, next, k }))
    }

    /// Writes the rows of the queries of a search, given their sorted lists of the nearest points.
    pub fn write<R: Runtime, F: Scalar>(
        &self,
        searcher: &Searcher<R, F>,
        lists: &HeapBuffers<F>,
        first_row: usize,
        listing: &RowListing,
    ) -> Result<()> {
        let (device, count) = (&searcher.device, searcher.queries.len());
        let (client, factors) = (&device.client, listing.unit.distance_factors());
        let factors = Buffer::small(client, &factors);
        let output = ListingLaunch::new(
            self.rows.arg(),
            self.distances.arg(),
            self.underflows.arg(),
            self.next.arg(),
            self.k,
            first_row,
            listing.are_own.into(),
            RowListing::least_distance::<F>(),
            factors.arg(),
            listing.unit.greatest_distance(),
            listing.unit.metric() == Metric::Euclidean,
        );
        let mut rows = searcher.query_rows.clone();
        if listing.lists_are_rows() {
            let cubes = spread(count * lists.places);
            copy_lists::launch::<F, R>(client, cubes, CUBE, lists.arg(), rows.arg(), output);
            return Ok(());
        }
        let (mut heaps, repeats) = (device.ascending(count)?, &listing.copies.repeats);
        if listing.are_own && !repeats.is_empty() {
            // A repeated row reads the list of its point.
            let (firsts, repeated): (Vec<u32>, Vec<u32>) =
                repeats.iter().map(|&[first, row]| (first, row)).unzip();
            let points = device.inverse(&rows, listing.queries)?;
            let of_repeats = device.gather(&points, &device.upload(&firsts)?, 1)?;
            heaps = device.splice(&heaps, count, &of_repeats)?;
            rows = device.splice(&rows, count, &device.upload(&repeated)?)?;
        }
        merge_copies::launch::<F, R>(
            client,
            spread(rows.len()),
            CUBE,
            lists.arg(),
            heaps.arg(),
            rows.arg(),
            listing.exclude_self.into(),
            output,
            device.alarm.arg(),
        );
        Ok(())
    }

    pub fn finish<R: Runtime>(&self, device: &Device<R>, keep: bool) -> Result<NearestRows> {
        Ok(NearestRows {
            underflows: device.read(&self.underflows)? == [1],
            rows: device.export(&self.rows.clone().cast(self.rows.len()), keep)?,
            distances: device.export(&self.distances, keep)?,
        })
    }
}

/// The caller's distance for the point at this rank in a list. It notes an underflow.
#[cube]
fn reported<F: Float + CubeElement>(listing: &mut Listing<F>, rank: usize, squared: F) -> f64 {
    let is_identical = listing.are_own == 0 && rank == 0 && squared == F::new(0.0);
    if squared < listing.least_distance && !is_identical {
        listing.underflows[0] = 1;
    }
    let mut distance = f64::cast_from(squared);
    if comptime!(listing.takes_root) {
        distance = f64::sqrt(distance);
    }
    f64::min(distance * listing.factors[0] * listing.factors[1], listing.greatest_distance)
}

/// Where each point is one row, each unit writes one neighbour, and a warp adjacent ones.
#[cube(launch)]
fn copy_lists<F: Float + CubeElement>(
    lists: &Heaps<F>,
    rows: &Array<u32>,
    listing: &mut Listing<F>,
) {
    let (heap, rank) = (ABSOLUTE_POS / lists.places, ABSOLUTE_POS % lists.places);
    if heap < lists.count {
        let at = slot::<F>(lists, heap, lists.places - 1 - rank);
        let distance = reported::<F>(listing, rank, lists.distances[at]);
        if rank < listing.k {
            let place = (listing.first_row + rows[heap] as usize) * listing.k + rank;
            listing.rows[place] = u64::cast_from(lists.ids[at]);
            listing.distances[place] = distance;
        }
    }
}

/// Each unit writes the result for one of `rows`, from the list that `heaps` gives it.
/// Points come nearest first, so only rows at one distance need sorting among themselves.
#[cube(launch)]
fn merge_copies<F: Float + CubeElement>(
    lists: &Heaps<F>,
    heaps: &Array<u32>,
    rows: &Array<u32>,
    exclude_self: u32,
    listing: &mut Listing<F>,
    alarm: &mut Array<u32>,
) {
    if ABSOLUTE_POS >= rows.len() {
        terminate!();
    }
    let (heap, query) = (heaps[ABSOLUTE_POS] as usize, rows[ABSOLUTE_POS]);
    let excluded = select(exclude_self == 1, query, NONE);
    let start = (listing.first_row + query as usize) * listing.k;
    let mut end = start;
    if listing.are_own == 1 {
        let zero = 0.0f64.runtime();
        end = add_rows::<F>(listing, start, start, end, lists.rows[heap], excluded, zero);
    }
    // Where the rows at the present distance start.
    let mut tied = start;
    let mut last = F::new(0.0);
    for rank in 0..lists.places {
        let at = slot::<F>(lists, heap, lists.places - 1 - rank);
        let (first, squared) = (lists.ids[at], lists.distances[at]);
        if first == NONE {
            break;
        }
        tied = select(squared > last, end, tied);
        last = squared;
        let distance = reported::<F>(listing, rank, squared);
        end = add_rows::<F>(listing, start, tied, end, first, excluded, distance);
    }
    check_loops(alarm);
}

/// Inserts a point's rows among those from `tied` to `end` of the result that begins at `start`.
/// Returns its new end.
#[cube]
fn add_rows<F: Float + CubeElement>(
    listing: &mut Listing<F>,
    start: usize,
    tied: usize,
    old_end: usize,
    first: u32,
    excluded: u32,
    distance: f64,
) -> usize {
    let full = start + listing.k;
    let mut end = old_end;
    let mut row = first;
    while row != NONE {
        if row != excluded {
            let mut at = end;
            while at > tied {
                let earlier = listing.rows[at - 1];
                if earlier < u64::cast_from(row) {
                    break;
                }
                if at < full {
                    listing.rows[at] = earlier;
                }
                at -= 1;
            }
            if at == full {
                break;
            }
            listing.rows[at] = u64::cast_from(row);
            if end < full {
                listing.distances[end] = distance;
                end += 1;
            }
        }
        row = listing.next[min(row as usize, listing.next.len() - 1)];
    }
    end
}
