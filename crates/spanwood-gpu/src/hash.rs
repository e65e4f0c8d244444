//! Hashing, in kernels.

use cubecl::prelude::*;

/// A permutation of the words, in which every bit moves every other.
#[cube]
pub fn scramble(word: u32) -> u32 {
    let product = (word ^ (word >> 16)) * 0x9e37_79b9u32;
    let product = (product ^ (product >> 15)) * 0x85eb_ca6bu32;
    product ^ (product >> 13)
}
