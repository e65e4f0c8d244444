//! A set of numbers as bits, which knows each member's place among the others.

use cubecl::prelude::*;
use spanwood_core::{NONE, Result};

use crate::device::{Buffer, CUBE, Device, spread};
use crate::scan::{PrefixSums, Sums, sum_before};

/// The words of an empty set of numbers below `bound`, for kernels to [`insert`] into.
pub fn no_members<R: Runtime>(device: &Device<R>, bound: usize) -> Result<Buffer<u32>> {
    device.filled(bound.div_ceil(32).max(1), 0)
}

#[cube]
pub fn insert(words: &mut Array<Atomic<u32>>, number: usize) {
    words[number / 32].fetch_or(1u32.runtime() << (number % 32) as u32);
}

/// Inserts each of some numbers that is not [`NONE`].
#[cube(launch)]
pub fn insert_all(numbers: &Array<u32>, words: &mut Array<Atomic<u32>>) {
    if ABSOLUTE_POS < numbers.len() {
        if numbers[ABSOLUTE_POS] != NONE {
            insert(words, numbers[ABSOLUTE_POS] as usize);
        }
    }
}

/// A finished set.
pub struct Flags {
    pub count: usize,
    words: Buffer<u32>,
    before: PrefixSums,
}

/// [`Flags`], in a kernel.
#[derive(CubeType, CubeLaunch)]
pub struct Ranks {
    words: Array<u32>,
    /// The members before each word.
    before: Sums,
}

impl Flags {
    /// Counts the members, and waits for the answer.
    pub fn new<R: Runtime>(device: &Device<R>, words: Buffer<u32>) -> Result<Self> {
        let before = PrefixSums::of_bits(device, &words)?;
        Ok(Self { count: device.read(&before.total)?[0] as usize, words, before })
    }

    pub fn arg<R: Runtime>(&self) -> RanksLaunch<R> {
        RanksLaunch::new(self.words.arg(), self.before.arg())
    }

    /// The members, ascending.
    pub fn members<R: Runtime>(&self, device: &Device<R>) -> Result<Buffer<u32>> {
        let members = device.empty(self.count)?;
        list::launch(
            &device.client,
            spread(32 * self.words.len()),
            CUBE,
            self.arg(),
            members.arg(),
        );
        Ok(members)
    }
}

/// How many members are below a number.
#[cube]
pub fn rank(ranks: &Ranks, number: usize) -> u32 {
    let at = number / 32;
    let below = ranks.words[at] & ((1u32.runtime() << (number % 32) as u32) - 1);
    sum_before(&ranks.before, at) + below.count_ones()
}

/// The member that has this rank. It is known to be between two multiples of 32.
#[cube]
pub fn member(ranks: &Ranks, rank: u32, from: usize, to: usize) -> usize {
    let mut low = from / 32;
    let mut high = to / 32;
    while low + 1 < high {
        let middle = (low + high) / 2;
        if sum_before(&ranks.before, middle) <= rank {
            low = middle;
        } else {
            high = middle;
        }
    }
    let mut word = ranks.words[low];
    for _ in sum_before(&ranks.before, low)..rank {
        word &= word - 1;
    }
    32 * low + word.trailing_zeros() as usize
}

#[cube(launch)]
fn list(ranks: &Ranks, members: &mut Array<u32>) {
    let number = ABSOLUTE_POS;
    if number / 32 < ranks.words.len() {
        if (ranks.words[number / 32] >> (number % 32) as u32) % 2 == 1 {
            members[rank(ranks, number) as usize] = number as u32;
        }
    }
}
