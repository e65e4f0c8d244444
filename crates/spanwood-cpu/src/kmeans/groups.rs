//! Sorting centres into a few groups of neighbours, so that one bound can rule out a whole group.

use super::measure;
use crate::simd::{InstructionSet, Scalar};

/// The most groups. A row keeps a bound for each.
const GROUPS: usize = 10;
/// Every group but the last is a multiple of this, which fills whole panels on any instruction set.
const MULTIPLE: usize = 12;
/// The least mean size of a group. Smaller ones save less than transposing their rows costs.
const FEWEST: usize = 24;

/// The groups decide only how much is skipped, never a result.
#[derive(Default)]
pub struct Groups {
    /// Each group's centres, ascending, so that a search meets the first of a tie first.
    pub members: Vec<Vec<u32>>,
    /// Each centre's group.
    pub of: Vec<u8>,
}

impl Groups {
    pub fn new<T: Scalar>(instructions: InstructionSet, centres: &[T], stride: usize) -> Self {
        let (count, centre) =
            (centres.len() / stride, |at: u32| &centres[at as usize * stride..][..stride]);
        let multiples = count.div_ceil(MULTIPLE);
        let groups = (count / FEWEST).clamp(1, GROUPS);
        let start = |group: usize| count.min(group * multiples / groups * MULTIPLE);
        let mut order: Vec<u32> = (0..count as u32).collect();

        // Each range of groups is halved along the line between two of its far centres.
        let mut ranges = Vec::from([(0, groups)]);
        while let Some((first, end)) = ranges.pop() {
            if end - first > 1 {
                let members = &mut order[start(first)..start(end)];
                let from = |origin| {
                    measure(instructions, members.len(), |at| [centre(members[at]), centre(origin)])
                };
                let farthest = |distances: &[T]| {
                    members[(0..members.len())
                        .fold(0, |a, b| if distances[b] > distances[a] { b } else { a })]
                };
                let near = from(farthest(&from(members[0])));
                let far = from(farthest(&near));
                let mut sides: Vec<(f64, u32)> = (0..members.len())
                    .map(|at| ((near[at] - far[at]).to_f64(), members[at]))
                    .collect();
                sides.sort_by(|a, b| a.0.total_cmp(&b.0));
                members.iter_mut().zip(sides).for_each(|(member, side)| *member = side.1);
                ranges.extend([(first, first.midpoint(end)), (first.midpoint(end), end)]);
            }
        }

        let (mut members, mut of) = (vec![Vec::new(); groups], vec![0; count]);
        for group in 0..groups {
            order[start(group)..start(group + 1)]
                .iter()
                .for_each(|&centre| of[centre as usize] = group as u8);
        }
        (0..).zip(&of).for_each(|(centre, &group)| members[usize::from(group)].push(centre));
        Self { members, of }
    }
}
