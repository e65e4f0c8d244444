//! What one sweep saw of each point's distance to each group of leaves, for later sweeps to skip by.
//!
//! In many dimensions boxes rule out little, and Borůvka's rounds would multiply most pairs again.
//! These are the group bounds of Yinyang k-means, between points that never move.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use spanwood_core::{Result, release, reserve};

/// The most groups. Each is consecutive leaves.
const GROUPS: usize = 64;
/// A bound is kept as the bits of an f32 without its sign and without this many of the lowest.
const DROPPED: u32 = 15;

pub struct GroupBounds {
    /// For each group and place, the least of the filter's bounds to the leaves that it met.
    least: Vec<AtomicU16>,
    /// Each place's last threshold. It met every leaf whose box is within that.
    pub thresholds: Vec<f32>,
    leaves_in_group: usize,
}

impl GroupBounds {
    /// Nothing met as yet.
    pub fn new(places: usize, leaves: usize) -> Result<Self> {
        let leaves_in_group = leaves.div_ceil(GROUPS);
        let len = places * leaves.div_ceil(leaves_in_group);
        reserve(2 * len + 4 * places, format_args!("a search among {places} rows"))?;
        let least = (0..len).map(|_| AtomicU16::new((f32::MAX.to_bits() >> DROPPED) as u16));
        let thresholds = vec![f32::NEG_INFINITY; places];
        Ok(Self { least: least.collect(), thresholds, leaves_in_group })
    }

    /// Those to the group of a leaf.
    #[inline(always)]
    pub fn to(&self, leaf: usize) -> GroupColumn<'_> {
        let places = self.thresholds.len();
        GroupColumn(&self.least[leaf / self.leaves_in_group * places..][..places], &self.thresholds)
    }
}

impl Drop for GroupBounds {
    fn drop(&mut self) {
        release(std::mem::take(&mut self.least));
    }
}

/// Every place's bound to one group.
#[derive(Clone, Copy)]
pub struct GroupColumn<'a>(&'a [AtomicU16], &'a [f32]);

impl GroupColumn<'_> {
    /// Notes a place's least bound to the points of one of the group's leaves.
    #[inline(always)]
    pub fn note(self, place: usize, bound: f32) {
        let bits = if bound > 0.0 { (bound.to_bits() >> DROPPED) as u16 } else { 0 };
        if bits < self.0[place].load(Relaxed) {
            self.0[place].fetch_min(bits, Relaxed);
        }
    }

    /// Raises the bound that its box gives from a place to one of the group's leaves.
    #[inline(always)]
    pub fn raise(self, place: usize, by_box: f32) -> f32 {
        let least = f32::from_bits(u32::from(self.0[place].load(Relaxed)) << DROPPED);
        if by_box <= self.1[place] && by_box < least { least } else { by_box }
    }
}
