//! Rows side by side, one in each lane, so that nothing is ever summed or compared across lanes.

use spanwood_core::{CHAIN, Table};

use crate::simd::{Isa, Lanes, MAX_LANES, Scalar, Vector, transpose};

/// Hands `store` each column of a vector's worth of rows. The last row fills any lanes left over.
#[inline(always)]
pub fn each_column<T: Scalar, S: Isa>(
    isa: S,
    table: &Table<T>,
    rows: &[u32],
    mut store: impl FnMut(usize, Lanes<T, S>),
) {
    let (lanes, columns, values) = (Lanes::<T, S>::LANES, table.columns(), &table.coordinates[..]);
    let mut starts = [0; MAX_LANES];
    for (lane, start) in starts[..lanes].iter_mut().enumerate() {
        *start = rows[lane.min(rows.len() - 1)] as usize * table.stride;
    }
    for first in (0..columns).step_by(lanes) {
        let mut square = [Lanes::<T, S>::splat(isa, T::ZERO); MAX_LANES];
        // What a load takes from beyond its row's end lands in columns that are dropped.
        for lane in 0..lanes {
            let values = &values[starts[lane] + first..];
            square[lane] = match values.len() >= lanes {
                true => Vector::load(isa, values),
                false => Vector::load_few(isa, values),
            };
        }
        transpose::<T, S>(&mut square);
        for (at, &vector) in square[..lanes].iter().enumerate() {
            if first + at < columns {
                store(first + at, vector);
            }
        }
    }
}

/// The columns of a vector's worth of rows.
pub struct Packet<T: Scalar, S: Isa> {
    pub isa: S,
    columns: Vec<Lanes<T, S>>,
}

impl<T: Scalar, S: Isa> Packet<T, S> {
    #[inline(always)]
    pub fn new(isa: S, table: &Table<T>) -> Self {
        Self { isa, columns: vec![Vector::splat(isa, T::ZERO); table.stride] }
    }

    #[inline(always)]
    pub fn fill(&mut self, table: &Table<T>, rows: &[u32]) {
        let columns = &mut self.columns[..table.columns()];
        each_column(
            self.isa,
            table,
            rows,
            #[inline(always)]
            |column, values| columns[column] = values,
        );
    }

    /// The one distance, squared, from each row to a point.
    #[inline(always)]
    pub fn distances(&self, point: &[T]) -> Lanes<T, S> {
        let mut sums = [Lanes::<T, S>::splat(self.isa, T::ZERO); CHAIN];
        if point.len() <= CHAIN {
            let mut sum = sums[0];
            for (&values, &value) in self.columns.iter().zip(point) {
                sum = self.extend(sum, values, value);
            }
            return sum;
        }
        let ((chains, rest), (points, last)) =
            (self.columns.as_chunks::<CHAIN>(), point.as_chunks::<CHAIN>());
        for (columns, point) in chains.iter().zip(points) {
            for at in 0..CHAIN {
                sums[at] = self.extend(sums[at], columns[at], point[at]);
            }
        }
        let (rest, last) = (rest.as_chunks::<4>().0, last.as_chunks::<4>().0);
        for four in 0..3 {
            if let (Some(columns), Some(point)) = (rest.get(four), last.get(four)) {
                for at in 0..4 {
                    sums[4 * four + at] = self.extend(sums[4 * four + at], columns[at], point[at]);
                }
            }
        }
        for at in 0..4 {
            sums[at] = (sums[at] + sums[at + 8]) + (sums[at + 4] + sums[at + 12]);
        }
        (sums[0] + sums[2]) + (sums[1] + sums[3])
    }

    #[inline(always)]
    fn extend(&self, sum: Lanes<T, S>, values: Lanes<T, S>, value: T) -> Lanes<T, S> {
        let step = values - Vector::splat(self.isa, value);
        step.fused(step, sum)
    }
}

/// The two least values that each lane has seen, and the first centre that gave the least.
#[derive(Clone, Copy)]
pub struct Podium<T: Scalar, S: Isa> {
    pub first: Lanes<T, S>,
    pub second: Lanes<T, S>,
    centres: Lanes<T, S>,
}

impl<T: Scalar, S: Isa> Podium<T, S> {
    #[inline(always)]
    pub fn new(isa: S, beyond: T) -> Self {
        let beyond = Vector::splat(isa, beyond);
        Self { first: beyond, second: beyond, centres: Vector::splat(isa, T::ZERO) }
    }

    #[inline(always)]
    pub fn enter(&mut self, isa: S, centre: u32, values: Lanes<T, S>) {
        let centre = Vector::splat(isa, T::from_id(centre));
        self.centres = values.if_below(self.first, centre, self.centres);
        self.second = self.second.min(self.first.max(values));
        self.first = self.first.min(values);
    }

    /// A lane's centre, and its two values.
    #[inline(always)]
    pub fn lane(&self, lane: usize) -> (u32, T, T) {
        (self.centres.lanes()[lane].to_id(), self.first.lanes()[lane], self.second.lanes()[lane])
    }
}

/// Lists the rows that pass a test, with no branch to mispredict.
#[inline(always)]
pub fn select(
    list: &mut Vec<u32>,
    rows: impl ExactSizeIterator<Item = u32>,
    mut test: impl FnMut(usize) -> bool,
) {
    list.resize(rows.len(), 0);
    let (places, mut count) = (&mut list[..], 0);
    for row in rows {
        places[count] = row;
        count += usize::from(test(row as usize));
    }
    list.truncate(count);
}
