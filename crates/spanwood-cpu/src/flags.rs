//! A set of numbers as bits, which knows each member's place among the others.

use spanwood_core::parallel::*;

use crate::GRAIN;

pub struct Flags {
    words: Vec<u64>,
    /// The members before each word, and then all of them.
    before: Vec<u32>,
}

impl Flags {
    /// The numbers below `bound` that pass a test.
    pub fn from_fn(bound: usize, test: impl Fn(usize) -> bool + Sync) -> Self {
        let word = |first: usize| {
            (first..bound.min(first + 64)).fold(0, |word, n| word | u64::from(test(n)) << (n % 64))
        };
        let words = (0..bound.div_ceil(64)).into_par_iter().with_min_len(GRAIN / 64);
        let words: Vec<u64> = words.map(|at| word(64 * at)).collect();
        let mut before = vec![0; words.len() + 1];
        for (at, word) in words.iter().enumerate() {
            before[at + 1] = before[at] + word.count_ones();
        }
        Self { words, before }
    }

    pub fn count(&self) -> usize {
        self.before[self.words.len()] as usize
    }

    /// How many members are below a number.
    #[inline]
    pub fn rank(&self, number: u32) -> u32 {
        let at = number as usize / 64;
        self.before[at] + (self.words[at] & ((1 << (number % 64)) - 1)).count_ones()
    }

    /// The members, ascending.
    pub fn members(&self) -> Vec<u32> {
        let mut members = vec![0; self.count()];
        members.par_chunks_mut(GRAIN).enumerate().for_each(|(chunk, members)| {
            let first = (chunk * GRAIN) as u32;
            let mut at = self.before.partition_point(|&before| before <= first) - 1;
            let mut word = self.words[at];
            (self.before[at]..first).for_each(|_| word &= word - 1);
            for member in members {
                while word == 0 {
                    at += 1;
                    word = self.words[at];
                }
                *member = 64 * at as u32 + word.trailing_zeros();
                word &= word - 1;
            }
        });
        members
    }
}
