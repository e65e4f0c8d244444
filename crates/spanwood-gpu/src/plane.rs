//! Passing values between the units of a plane.

use cubecl::prelude::*;

/// A step in reducing several values over several units, each of which is to end with one of them.
///
/// Two units whose positions differ in `bit` each hold two values. The earlier unit keeps the
/// first, and the later the second. Returns the one that this unit keeps, and the other's for it.
#[cube]
pub fn exchange<E: Numeric>(first: E, second: E, #[comptime] bit: u32) -> (E, E) {
    let is_later = UNIT_POS & bit != 0;
    (select(is_later, second, first), plane_shuffle_xor(select(is_later, first, second), bit))
}
