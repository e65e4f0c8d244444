//! Hashing, in kernels.

use cubecl::prelude::*;

/// A permutation of the words, in which every bit moves every other.
#[cube]
pub fn scramble(word: u32) -> u32 {
    let product = (word ^ (word >> 16)) * 0x9e37_79b9u32;
    let product = (product ^ (product >> 15)) * 0x85eb_ca6bu32;
    product ^ (product >> 13)
}

/// One column's term of [`Reader::hash`](spanwood_core::Reader::hash), given its bits as an f64.
#[cube]
pub fn column_hash(bits: u64, column: usize) -> u32 {
    let odd = u64::cast_from(ODD_HIGH.runtime()) << 32 | u64::cast_from(ODD_LOW.runtime());
    u32::cast_from(fold(fold(bits ^ (odd * u64::cast_from(column + 1)), odd), odd))
}

/// The halves of 2⁶⁴ over the golden ratio.
const ODD_HIGH: u32 = 0x9e37_79b9;
const ODD_LOW: u32 = 0x7f4a_7c15;

/// The exclusive or of the halves of a product of 128 bits.
#[cube]
fn fold(a: u64, b: u64) -> u64 {
    let (a_low, b_low) = (u64::cast_from(u32::cast_from(a)), u64::cast_from(u32::cast_from(b)));
    let first = (a >> 32) * b_low + ((a_low * b_low) >> 32);
    let second = a_low * (b >> 32) + u64::cast_from(u32::cast_from(first));
    (a * b) ^ ((a >> 32) * (b >> 32) + (first >> 32) + (second >> 32))
}
