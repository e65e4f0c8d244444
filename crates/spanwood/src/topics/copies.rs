//! Points that differ only by rounding, as one text does when it is embedded in different batches.
//!
//! Many such copies would fill each other's lists of neighbours, so they are made one point. They
//! have nearly the same projection on any direction, so they are found by sorting along one.

use rayon::prelude::*;
use spanwood_core::{CHAIN, Random, Real, UniquePoints, stop};

/// Copies differ in no coordinate by more than this share of their own largest coordinate, nor of
/// the spread of all the points. It is 64 times the precision of f32.
const TOLERANCE: f64 = 1.0 / (1 << 17) as f64;
/// The pairs of points that the spread is measured on.
const SAMPLED: usize = 256;
/// The most earlier points that one is compared with.
const MOST_COMPARED: usize = 256;

/// A point along two directions, and how far its copies' coordinates may be from its own.
#[derive(Clone, Copy)]
struct Projected {
    point: usize,
    along: [f64; 2],
    tolerance: f64,
}

/// Keeps one of each set of copies, in their order, and returns the new number of every point.
pub fn collapse<T: Real>(points: &mut UniquePoints<T>) -> Vec<u32> {
    let (originals, stride) = (originals(points), points.stride);
    let (mut numbers, mut kept) = (vec![0; points.len()], 0);
    for point in (0..originals.len()).filter(|&point| originals[point] == point) {
        if kept < point {
            points.coordinates.copy_within(point * stride..(point + 1) * stride, kept * stride);
        }
        (numbers[point], kept) = (kept as u32, kept + 1);
    }
    points.coordinates.truncate(kept * stride);
    *points =
        UniquePoints::numbered(std::mem::take(&mut points.coordinates), stride, vec![1; kept]);
    originals.into_iter().map(|original| numbers[original]).collect()
}

/// The point that each is a copy of, which is itself the copy of no other.
fn originals<T: Real>(points: &UniquePoints<T>) -> Vec<usize> {
    let mut originals = Vec::from_iter(0..points.len());
    // In few dimensions, distinct points may well be as near as that.
    if points.stride <= CHAIN {
        return originals;
    }
    let mut projected = projections(points);
    projected.par_sort_by(|a, b| a.along[0].total_cmp(&b.along[0]));
    // Differences add up along a direction as the steps of a random walk do.
    let (reach, mut earlier) = (2.0 * (points.stride as f64).sqrt(), Vec::<Projected>::new());
    for (at, own) in projected.into_iter().enumerate() {
        stop::check_at(at);
        let is_near = |other: &Projected, axis: usize| {
            (own.along[axis] - other.along[axis]).abs() <= reach * own.tolerance
        };
        let near = earlier.iter().rev().take(MOST_COMPARED).take_while(|other| is_near(other, 0));
        let mut near = near.filter(|other| is_near(other, 1));
        match near.find(|other| largest_step(points, own.point, other.point) <= own.tolerance) {
            Some(original) => originals[own.point] = original.point,
            None => earlier.push(own),
        }
    }
    originals
}

fn projections<T: Real>(points: &UniquePoints<T>) -> Vec<Projected> {
    let steps = (0..points.len().min(SAMPLED))
        .map(|point| largest_step(points, point, (point + 1) % points.len()));
    let mut steps = Vec::from_iter(steps);
    // A high quantile, since most points may be copies of one.
    let rank = steps.len() * 9 / 10;
    let spread = *steps.select_nth_unstable_by(rank, f64::total_cmp).1;
    let weights =
        |column: usize| [0, 1].map(|axis| 2.0 * Random(axis).branch(column).uniform() - 1.0);
    let directions = Vec::from_iter((0..points.stride).map(weights));
    let project = |point: usize| {
        stop::check_at(point);
        let (mut along, mut largest) = ([0.0; 2], 0.0);
        for (value, weights) in
            points.point(point).iter().map(|value| value.to_f64()).zip(&directions)
        {
            along = [0, 1].map(|axis| along[axis] + value * weights[axis]);
            largest = value.abs().larger(largest);
        }
        Projected { point, along, tolerance: TOLERANCE * spread.min(largest) }
    };
    (0..points.len()).into_par_iter().map(project).collect()
}

/// The largest difference between two points' coordinates.
fn largest_step<T: Real>(points: &UniquePoints<T>, a: usize, b: usize) -> f64 {
    let steps = points.point(a).iter().zip(points.point(b)).map(|(&a, &b)| (a - b).to_f64().abs());
    steps.fold(0.0, f64::max)
}
