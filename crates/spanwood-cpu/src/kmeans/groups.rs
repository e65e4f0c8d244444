//! Sorting centres into a few groups of neighbours, so that one bound can rule out a whole group.

use spanwood_core::{CHAIN, Frame};

use super::measure;
use crate::neighbours::brute::local_frame;
use crate::simd::{InstructionSet, PANEL, Scalar};

/// The most groups. A row keeps a bound for each.
const GROUPS: usize = 10;
/// Under the f32 filter every group but the last is a multiple of this, which fills whole panels on
/// any instruction set.
const MULTIPLE: usize = 12;
/// The least mean size of a group. Smaller ones save less than transposing their rows costs.
const FEWEST: usize = 24;
/// The fewest values in a group's centres for which the 8-bit filter is the faster.
const BYTES_FROM: usize = 4096;

/// The groups decide only how much is skipped, never a result.
pub struct Groups<T> {
    /// Each group's centres, ascending, so that a search meets the first of a tie first.
    pub members: Vec<Vec<u32>>,
    /// Each centre's group.
    pub of: Vec<u8>,
    /// Each centre's place in its group.
    pub places: Vec<u32>,
    /// The frame of each group's filter, so that groups far from the others are resolved too.
    pub frames: Vec<Frame<T>>,
    /// Whether the filter is in 8 bits.
    pub in_bytes: bool,
}

impl<T: Scalar> Groups<T> {
    pub const NONE: Self = Self {
        members: Vec::new(),
        of: Vec::new(),
        places: Vec::new(),
        frames: Vec::new(),
        in_bytes: false,
    };

    pub fn new(
        instructions: InstructionSet,
        centres: &[T],
        frame: &Frame<T>,
        one_pass: bool,
    ) -> Self {
        let stride = frame.centre.len();
        let (count, centre) =
            (centres.len() / stride, |at: u32| &centres[at as usize * stride..][..stride]);
        let groups = (count / FEWEST).clamp(1, GROUPS);
        let in_bytes = stride > CHAIN && count >= FEWEST && count / groups * stride >= BYTES_FROM;
        let multiple = if in_bytes { PANEL } else { MULTIPLE };
        let multiples = count.div_ceil(multiple);
        // A row is rounded to bytes again for each group, which only later passes repay.
        let panels = if one_pass { 16 } else { 2 };
        let groups = if in_bytes { groups.min(multiples.div_ceil(panels)) } else { groups };
        let start = |group: usize| count.min(group * multiples / groups * multiple);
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
        let places = Vec::from_iter((0..).zip(&of).map(|(centre, &group)| {
            let members = &mut members[usize::from(group)];
            members.push(centre);
            members.len() as u32 - 1
        }));
        let frames = members.iter().map(|own| local_frame(frame, own.iter().map(|&at| centre(at))));
        Self { frames: frames.collect(), members, of, places, in_bytes }
    }

    /// A centre's place in a group, if it is a centre and is in that one.
    #[inline(always)]
    pub fn place_in(&self, group: usize, centre: u32) -> Option<usize> {
        let own = self.of.get(centre as usize).filter(|&&own| usize::from(own) == group);
        own.map(|_| self.places[centre as usize] as usize)
    }
}
