//! Numbering texts in the order of their first use.

use std::hash::BuildHasher;
use std::hint::black_box;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::table::texts::Texts;

/// Distinct texts, at about 16 bytes each beside their own.
#[derive(Default)]
pub struct Dictionary {
    texts: Texts,
    positions: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn bytes(&self) -> usize {
        self.texts.bytes() + 8 * self.len()
    }

    /// The position of each text. Those that are new are added.
    pub fn positions(&mut self, batch: &Texts) -> Vec<u32> {
        let hashes: Vec<u64> = batch.iter().map(|text| self.hasher.hash_one(text)).collect();
        // A look-up is a chain of cache misses. Taking each step for the whole batch in turn lets
        // them overlap, and leaves the real look-ups nothing to wait for.
        let likely = hashes.iter().filter_map(|&hash| self.positions.find(hash, |_| true));
        let likely: Vec<u32> = likely.collect::<Vec<_>>().into_iter().copied().collect();
        let texts: Vec<&[u8]> = likely.iter().map(|&at| self.texts.get(at as usize)).collect();
        black_box(texts.iter().fold(0, |sum, text| sum ^ text.last().unwrap_or(&0)));
        batch.iter().zip(hashes).map(|(text, hash)| self.position(text, hash)).collect()
    }

    /// The position of one text, which is added if it is new.
    pub fn insert(&mut self, text: &[u8]) -> u32 {
        self.position(text, self.hasher.hash_one(text))
    }

    fn position(&mut self, text: &[u8], hash: u64) -> u32 {
        let Self { texts, positions, hasher } = self;
        let held = |&at: &u32| texts.get(at as usize);
        if let Some(&at) = positions.find(hash, |at| held(at) == text) {
            return at;
        }
        let at = texts.len() as u32;
        positions.insert_unique(hash, at, |at| hasher.hash_one(held(at)));
        texts.push(text);
        at
    }

    pub fn into_texts(self) -> Texts {
        self.texts
    }
}
