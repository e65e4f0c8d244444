//! The distance from each query to the nearest point of each group: every pair, a query in each lane.

use spanwood_core::parallel::*;
use spanwood_core::{GroupIndex, Groups, Result, stop};

use crate::distance::{GROUP, group_distances};
use crate::simd::{InstructionSet, Isa, Kernel, Lanes, MAX_LANES, Scalar, Vector};

pub struct CpuGroups<T>(pub InstructionSet, pub Groups<T>);

impl<T: Scalar> GroupIndex<T> for CpuGroups<T> {
    fn distances(&self, queries: &[T]) -> Result<Vec<T>> {
        let (Self(instructions, groups), each) = (self, self.1.ends.len());
        let mut least = bytemuck::zeroed_vec(queries.len() / groups.stride * each);
        (least.par_chunks_mut(MAX_LANES * each).zip(queries.par_chunks(MAX_LANES * groups.stride)))
            .for_each(|(least, queries)| instructions.run(GroupDistances(queries, groups, least)));
        Ok(least)
    }
}

/// Fills in some queries' distances to every group.
struct GroupDistances<'a, T>(&'a [T], &'a Groups<T>, &'a mut [T]);

impl<T: Scalar> Kernel for GroupDistances<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        let Self(queries, groups, least) = self;
        let Groups { coordinates: ref points, stride, ref ends, norm } = *groups;
        let lanes = Lanes::<T, S>::LANES;
        let mut packet = vec![Lanes::<T, S>::splat(isa, T::ZERO); stride];
        let packets = queries.chunks(lanes * stride).zip(least.chunks_mut(lanes * ends.len()));
        for (queries, least) in packets {
            stop::check();
            for (lane, query) in queries.chunks(stride).enumerate() {
                for (values, &value) in packet.iter_mut().zip(query) {
                    values.lanes_mut()[lane] = value;
                }
            }
            let mut start = 0;
            for (group, &end) in ends.iter().enumerate() {
                let (end, mut nearest) = (end as usize, Lanes::<T, S>::splat(isa, T::FAR));
                for first in (start..end).step_by(GROUP) {
                    for distance in group_distances(isa, norm, &packet, points, [first, end]) {
                        nearest = nearest.min(distance);
                    }
                }
                let places = least[group..].iter_mut().step_by(ends.len());
                places.zip(nearest.lanes()).for_each(|(place, &distance)| *place = distance);
                start = end;
            }
        }
    }
}
