//! Noticing when a driver cuts a kernel's loops short.
//!
//! Mesa's software driver gives each unit 65,535 turns for all of its loops together. After that
//! every loop ends at its first turn, with no error, and the result is wrong. So a kernel whose
//! loops grow with the input ends with one more loop, which must turn twice.

use cubecl::prelude::*;

/// The turns of the last loop, which the compiler must not know; then 1 once the alarm is raised.
pub const QUIET: [u32; 2] = [2, 0];

pub const REASON: &str =
    "its driver cuts long loops short, as software drivers do; use device cpu for this input";

#[cube]
pub fn check_loops(alarm: &mut Array<u32>) {
    let mut turns = 0u32.runtime();
    for _ in 0..alarm[0] {
        turns += 1;
    }
    if turns == 1 {
        alarm[1] = 1;
    }
}
