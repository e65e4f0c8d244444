//! Greedy k-means++.
//!
//! A row's cost is its weight times its squared distance to the nearest centre so far. Costs are
//! rounded down to multiples of 2⁻³² of the largest, so that their sums do not depend on the order.

use spanwood_core::parallel::*;
use spanwood_core::{Real, Result, ScaledRows, Span};

use super::PIECE;
use super::lanes::retain_branchless;
use crate::distance::distance;
use crate::packet::Packet;
use crate::simd::{
    InstructionSet, Isa, Kernel, Lanes, MAX_LANES, Scalar, Vector, gather, set_bits, within,
};

/// What each of a step's candidates would take off the total cost.
type Gains = [u64; 32];

pub fn kmeans_plus_plus<T: Scalar>(
    instructions: InstructionSet,
    table: &ScaledRows<T>,
    count: usize,
    draws: impl Fn(usize) -> Vec<u64>,
    span: Span,
) -> Result<Vec<u32>> {
    let firsts = (0..table.rows()).into_par_iter().step_by(PIECE);
    let costs = Costs { table, largest: 2.0 };
    let pieces = firsts.map(|first| Piece::new(costs, first)).collect();
    let (mut seeding, counter) =
        (Seeding { costs, pieces, chosen: Vec::new() }, span.counter(count));
    for step in 0..count {
        let candidates = draws(step).into_iter().map(|draw| seeding.draw(draw).unwrap_or(0));
        let candidates = &candidates.collect::<Vec<_>>();
        instructions.run(Step { seeding: &mut seeding, candidates });
        counter.advance(1)?;
    }
    Ok(seeding.chosen)
}

#[derive(Clone, Copy)]
struct Costs<'a, T> {
    table: &'a ScaledRows<'a, T>,
    largest: f64,
}

impl<T: Scalar> Costs<'_, T> {
    #[inline(always)]
    fn unrounded(&self, row: usize, distance: T) -> f64 {
        self.table.weights.of(row) * distance.to_f64()
    }

    /// A row's cost at a squared distance. If every cost is zero, this is zero too.
    #[inline(always)]
    fn of(&self, row: usize, distance: T) -> u64 {
        rounded_cost(self.unrounded(row, distance), self.largest)
    }
}

/// A cost, in multiples of 2⁻³² of the largest.
#[inline(always)]
pub fn rounded_cost(cost: f64, largest: f64) -> u64 {
    u64::from((cost / largest * f64::from(u32::MAX)) as u32)
}

/// The place within a total cost that a random number stands for.
pub fn share_of(draw: u64, total: u64) -> u64 {
    ((u128::from(draw) * u128::from(total)) >> 64) as u64
}

struct Seeding<'a, T> {
    costs: Costs<'a, T>,
    pieces: Vec<Piece<T>>,
    chosen: Vec<u32>,
}

impl<T: Scalar> Seeding<'_, T> {
    /// A row in proportion to its cost, if any has one.
    fn draw(&self, draw: u64) -> Option<u32> {
        let total: u64 = self.pieces.iter().map(|piece| piece.sum).sum();
        let mut left = share_of(draw, total);
        let mut reaches = |cost: u64| left.checked_sub(cost).map(|rest| left = rest).is_none();
        let piece = self.pieces.iter().find(|piece| reaches(piece.sum))?;
        Some((piece.first + piece.costs(self.costs).position(reaches)?) as u32)
    }
}

/// Chooses the first of the candidates that lower the total cost most.
struct Step<'a, 'b, T> {
    seeding: &'b mut Seeding<'a, T>,
    candidates: &'b [u32],
}

impl<T: Scalar> Kernel for Step<'_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Seeding { costs, pieces, chosen } = self.seeding;
        let (table, step, mut best) = (costs.table, chosen.len() as u32, 0);
        let points: Vec<&[T]> =
            self.candidates.iter().map(|&row| table.row(row as usize)).collect();
        if step > 0 {
            let separations = chosen.par_chunks(PIECE).flat_map_iter(|centres| {
                within(
                    isa,
                    #[inline(always)]
                    || separations(isa, table, centres, &points),
                )
            });
            let separations: Vec<T> = separations.collect();
            let scratch = || (Packet::new(isa, table.stride), Vec::new());
            let gains = pieces.par_iter_mut().map_init(scratch, |(packet, active), piece| {
                within(
                    isa,
                    #[inline(always)]
                    || piece.evaluate(*costs, &points, &separations, packet, active),
                )
            });
            let gains = gains.reduce(|| [0; _], |a, b| std::array::from_fn(|at| a[at] + b[at]));
            best = (0..points.len())
                .fold(0, |best, at| if gains[at] > gains[best] { at } else { best });
        }
        chosen.push(self.candidates[best]);

        let largest = pieces.par_iter_mut().with_min_len(8).map(|piece| {
            within(
                isa,
                #[inline(always)]
                || piece.adopt(isa, *costs, points[best], best, step),
            )
        });
        let largest = largest.reduce(|| 0.0, f64::max);
        if largest != costs.largest {
            costs.largest = largest;
            let pieces = pieces.par_iter_mut().with_min_len(8);
            pieces.for_each(|piece| piece.sum = piece.costs(*costs).sum());
        }
    }
}

/// Each centre's squared distance to the nearest candidate.
#[inline(always)]
fn separations<T: Scalar, S: Isa>(
    isa: S,
    table: &ScaledRows<T>,
    centres: &[u32],
    points: &[&[T]],
) -> Vec<T> {
    let (mut packet, mut separations) =
        (Packet::new(isa, table.stride), Vec::with_capacity(centres.len()));
    for rows in centres.chunks(Lanes::<T, S>::LANES) {
        packet.fill(&table.coordinates, rows);
        let mut least = Lanes::<T, S>::splat(isa, T::FAR);
        for point in points {
            least = least.min(packet.distances(point));
        }
        separations.extend(&least.lanes()[..rows.len()]);
    }
    separations
}

/// Consecutive rows.
struct Piece<T> {
    first: usize,
    /// Each row's squared distance to its nearest centre, and the step that chose that.
    nearest: Vec<(T, u32)>,
    /// The rows that some of this step's candidates are nearer to, with a bit for each of those.
    improved: Vec<(u32, u32)>,
    /// The sum of the costs, and the largest before rounding.
    sum: u64,
    largest: f64,
}

impl<T: Scalar> Piece<T> {
    /// With no centre every row is equally far, so the first is drawn by weight alone.
    fn new(costs: Costs<T>, first: usize) -> Self {
        let rows = first as u32..costs.table.rows().min(first + PIECE) as u32;
        let nearest = vec![(T::from_f64(1.0), 0); rows.len()];
        let improved = rows.map(|row| (row, 1)).collect();
        let piece = Self { first, nearest, improved, sum: 0, largest: 0.0 };
        Self { sum: piece.costs(costs).sum(), ..piece }
    }

    fn costs(&self, costs: Costs<T>) -> impl Iterator<Item = u64> {
        (self.first..).zip(&self.nearest).map(move |(row, nearest)| costs.of(row, nearest.0))
    }

    /// Notes the rows that each candidate would improve.
    #[inline(always)]
    fn evaluate<S: Isa>(
        &mut self,
        costs: Costs<T>,
        points: &[&[T]],
        separations: &[T],
        packet: &mut Packet<T, S>,
        active: &mut Vec<u32>,
    ) -> Gains {
        let (first, nearest, mut gains) = (self.first, &self.nearest[..], [0; _]);
        // Elkan's lemma: if d(candidate, centre) > 2 d(row, centre), the candidate is not nearer.
        // The margin is more than the one distance's error in the longest rows.
        active.clear();
        active.extend(first as u32..(first + nearest.len()) as u32);
        retain_branchless(active, |row| {
            let (distance, step) = nearest[row - first];
            separations[step as usize] <= distance * T::from_f64(4.01) + T::TINY
        });
        for rows in active.chunks(Lanes::<T, S>::LANES) {
            packet.fill(&costs.table.coordinates, rows);
            let old = gather(packet.isa, rows, |row| nearest[row - first].0);
            let (mut improved, mut any) = ([0; MAX_LANES], 0);
            for (trial, point) in points.iter().enumerate() {
                let new = packet.distances(point);
                let nearer = new.below(old) & ((1 << rows.len()) - 1);
                for lane in set_bits(nearer) {
                    let row = rows[lane] as usize;
                    improved[lane] |= 1 << trial;
                    gains[trial] +=
                        costs.of(row, old.lanes()[lane]) - costs.of(row, new.lanes()[lane]);
                }
                any |= nearer;
            }
            for lane in set_bits(any) {
                self.improved.push((rows[lane], improved[lane]));
            }
        }
        gains
    }

    /// Makes a candidate the centre of the rows that it improves. Returns the largest cost.
    #[inline(always)]
    fn adopt<S: Isa>(
        &mut self,
        isa: S,
        costs: Costs<T>,
        point: &[T],
        trial: usize,
        step: u32,
    ) -> f64 {
        let mut stale = false;
        for (row, improved) in self.improved.drain(..) {
            if improved >> trial & 1 == 1 {
                let row = row as usize;
                let new = distance(isa, costs.table.row(row), point);
                let (old, _) = std::mem::replace(&mut self.nearest[row - self.first], (new, step));
                self.sum = self.sum + costs.of(row, new) - costs.of(row, old);
                stale |= costs.unrounded(row, old) >= self.largest;
            }
        }
        // Costs only fall after the first step, so the largest stays unless it was one of these.
        if stale {
            let rows = (self.first..).zip(&self.nearest);
            self.largest =
                rows.fold(0.0, |most, (row, nearest)| costs.unrounded(row, nearest.0).larger(most));
        }
        self.largest
    }
}
