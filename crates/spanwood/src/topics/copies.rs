//! Points that differ only by rounding, as one text does when it is embedded in different batches.
//!
//! Many such copies would fill each other's lists of neighbours, so they are made one point. They
//! have nearly the same projection on any direction, so they are found by sorting along one.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use spanwood_core::parallel::*;
use spanwood_core::{
    CHAIN, PreparedPoints, Random, Real, Result, UniquePoints, reserve, stop, table,
};

/// Copies differ in no coordinate by more than this share of their own largest coordinate, nor of
/// the spread of all the points. It is 64 times the precision of f32.
const TOLERANCE: f64 = 1.0 / (1 << 17) as f64;
/// The points that the spread is measured on.
const SAMPLED: usize = 256;
/// The most earlier points that one is compared with.
const MOST_COMPARED: usize = 256;

/// A point along two directions, and how far its copies' coordinates may be from its own.
#[derive(Clone, Copy)]
struct Projected {
    point: u32,
    along: [f64; 2],
    tolerance: f64,
}

impl Projected {
    /// The places of those that it may be a copy of, among points that come before it along the
    /// first direction. Each has that many columns.
    fn candidates(self, earlier: &[Self], columns: usize) -> impl Iterator<Item = usize> {
        // Differences add up along a direction as the steps of a random walk do.
        let reach = 2.0 * (columns as f64).sqrt() * self.tolerance;
        let is_near = move |at: usize, axis: usize| {
            (self.along[axis] - earlier[at].along[axis]).abs() <= reach
        };
        let last = (0..earlier.len()).rev().take(MOST_COMPARED);
        last.take_while(move |&at| is_near(at, 0)).filter(move |&at| is_near(at, 1))
    }
}

/// Keeps one of each set of copies, and returns the new number of every point.
pub fn collapse<T: Real>(points: &mut dyn PreparedPoints<T>) -> Result<Vec<u32>> {
    let (copies, count) = (find(points)?, points.rows().len());
    let (mut numbers, mut kept) =
        (table(count, |point| point as u32), table(count - copies.len(), |point| point as u32));
    copies.iter().for_each(|&[copy, original]| numbers[copy as usize] = original);
    // The last points take the places of the copies, so the others need not move.
    let first_to_move = kept.len() as u32;
    let last = Vec::from_iter(
        (first_to_move..count as u32).filter(|&point| numbers[point as usize] == point),
    );
    let places = copies.iter().map(|&[copy, _]| copy).filter(|&copy| copy < first_to_move);
    for (place, point) in places.zip(last) {
        (kept[place as usize], numbers[point as usize]) = (point, place);
    }
    copies.iter().for_each(|&[copy, original]| numbers[copy as usize] = numbers[original as usize]);
    points.select(&kept).map(|()| numbers)
}

/// Each copy and its original, which is itself the copy of no other.
fn find<T: Real>(points: &dyn PreparedPoints<T>) -> Result<Vec<[u32; 2]>> {
    let sample = points.take(&Vec::from_iter(0..points.rows().len().min(SAMPLED) as u32))?;
    // In few dimensions, distinct points may well be as near as that.
    if sample.stride <= CHAIN {
        return Ok(Vec::new());
    }
    let suspects = suspects(&projections(points, &sample)?, sample.stride);
    if suspects.is_empty() {
        return Ok(Vec::new());
    }
    reserve(
        suspects.len() * (sample.stride * size_of::<T>() + 64),
        format_args!("rows that may be copies"),
    )?;
    let taken = points.take(&Vec::from_iter(suspects.iter().map(|suspect| suspect.point)))?;
    let (mut copies, mut originals, mut places) = (Vec::new(), Vec::new(), Vec::new());
    for (place, own) in suspects.into_iter().enumerate() {
        stop::check_at(place);
        let is_copy = |&at: &usize| largest_step(&taken, place, places[at]) <= own.tolerance;
        let original = own.candidates(&originals, taken.stride).find(is_copy);
        if let Some(at) = original {
            copies.push([own.point, originals[at].point]);
        } else {
            originals.push(own);
            places.push(place);
        }
    }
    Ok(copies)
}

/// The points, in their order along the first direction. `sample` has the first few.
fn projections<T: Real>(
    points: &dyn PreparedPoints<T>,
    sample: &UniquePoints<T>,
) -> Result<Vec<Projected>> {
    let steps =
        (0..sample.len()).map(|point| largest_step(sample, point, (point + 1) % sample.len()));
    let mut steps = Vec::from_iter(steps);
    // A high quantile, since most points may be copies of one.
    let spread = *steps.select_nth_unstable_by(sample.len() * 9 / 10, f64::total_cmp).1;
    let found = points.project(&[0, 1].map(|axis| {
        let weight = |column| 2.0 * Random(axis).branch(column).uniform() - 1.0;
        Vec::from_iter((0..sample.stride).map(weight))
    }))?;
    let mut order = table(found.len(), |point| (ordered_bits(found[point][0]), point as u32));
    order.par_sort_unstable();
    Ok(table(order.len(), |at| {
        let (point, [first, second, largest]) = (order[at].1, found[order[at].1 as usize]);
        Projected { point, along: [first, second], tolerance: TOLERANCE * spread.min(largest) }
    }))
}

/// An integer that orders as the value does, with both zeros alike.
fn ordered_bits(value: f64) -> i64 {
    let size = value.abs().to_bits() as i64;
    if value < 0.0 { -size } else { size }
}

/// Those of the points that are near another along both directions.
fn suspects(sorted: &[Projected], columns: usize) -> Vec<Projected> {
    let is_suspect = table(sorted.len(), |_| AtomicBool::new(false));
    (0..sorted.len()).into_par_iter().with_min_len(1 << 12).for_each(|at| {
        stop::check_at(at);
        for other in sorted[at].candidates(&sorted[..at], columns) {
            [at, other].iter().for_each(|&place| is_suspect[place].store(true, Relaxed));
        }
    });
    sorted.iter().zip(is_suspect).filter_map(|(&own, is)| is.into_inner().then_some(own)).collect()
}

/// The largest difference between two points' coordinates.
fn largest_step<T: Real>(points: &UniquePoints<T>, a: usize, b: usize) -> f64 {
    let steps = points.point(a).iter().zip(points.point(b)).map(|(&a, &b)| (a - b).to_f64().abs());
    steps.fold(0.0, f64::larger)
}
