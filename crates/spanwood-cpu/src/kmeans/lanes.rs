//! What k-means keeps for each lane of a [`Packet`](crate::packet::Packet).

use crate::simd::{Isa, Lanes, Scalar, Vector};

/// The two least values that each lane has seen, and the first centre that gave the least.
#[derive(Clone, Copy)]
pub struct Top2<T: Scalar, S: Isa> {
    pub first: Lanes<T, S>,
    pub second: Lanes<T, S>,
    centres: Lanes<T, S>,
}

impl<T: Scalar, S: Isa> Top2<T, S> {
    #[inline(always)]
    pub fn new(isa: S, far: T) -> Self {
        let far = Vector::splat(isa, far);
        Self { first: far, second: far, centres: Vector::splat(isa, T::ZERO) }
    }

    #[inline(always)]
    pub fn insert(&mut self, isa: S, centre: u32, values: Lanes<T, S>) {
        let centre = Vector::splat(isa, T::from_id(centre));
        self.centres = values.if_below(self.first, centre, self.centres);
        self.second = self.second.min(self.first.max(values));
        self.first = self.first.min(values);
    }

    #[inline(always)]
    pub fn centre(&self, lane: usize) -> u32 {
        self.centres.lanes()[lane].to_id()
    }

    /// A lane's least value among the centres other than this one.
    #[inline(always)]
    pub fn least_except(&self, lane: usize, centre: u32) -> T {
        [&self.first, &self.second][usize::from(self.centre(lane) == centre)].lanes()[lane]
    }
}

/// `Vec::retain`, with no branch to mispredict.
#[inline(always)]
pub fn retain_branchless(list: &mut Vec<u32>, mut test: impl FnMut(usize) -> bool) {
    let (rows, mut count) = (&mut list[..], 0);
    for at in 0..rows.len() {
        let row = rows[at];
        rows[count] = row;
        count += usize::from(test(row as usize));
    }
    list.truncate(count);
}
