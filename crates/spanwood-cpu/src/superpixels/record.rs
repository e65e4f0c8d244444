//! An image's merges on the host, and the labels that some of them give.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use spanwood_core::Result;
use spanwood_core::parallel::*;
use spanwood_core::superpixels::{Merge, Merges, Scene};

use crate::GRAIN;
use crate::mst::label::label;
use spanwood_core::table;

/// The merges of any backend's rounds, which need nothing else to be cut.
#[derive(Debug, Clone, Default)]
pub struct Record {
    merges: Vec<Merge>,
    /// The number of pixels, those outside the mask included.
    area: usize,
    /// Whether each pixel takes part, or nothing if all do.
    mask: Vec<bool>,
}

impl Record {
    /// The record of these merges.
    pub fn new(scene: &Scene, merges: Vec<Merge>) -> Self {
        let [width, height] = scene.image.size();
        Self { merges, area: width * height, mask: scene.mask.unwrap_or_default().to_vec() }
    }

    /// Starts on another image.
    pub(super) fn start(&mut self, scene: &Scene) {
        self.merges.clear();
        self.merges.reserve_exact(scene.pixels);
        *self = Self::new(scene, std::mem::take(&mut self.merges));
    }

    /// Adds the `merge` of each region whose successor is another.
    pub(super) fn add(&mut self, successor: &[u32], merge: impl Fn(u32, u32) -> Merge + Sync) {
        let merges = Mutex::new(&mut self.merges);
        successor.par_chunks(GRAIN).enumerate().for_each(|(piece, successor)| {
            let (mut found, mut count) = ([Merge::default(); GRAIN], 0);
            for (region, &next) in ((piece * GRAIN) as u32..).zip(successor) {
                found[count] = merge(region, next);
                count += usize::from(region != next);
            }
            merges.lock().expect("never poisoned").extend_from_slice(&found[..count]);
        });
    }

    /// Points the pixels outside the mask at the first one within it. Its part is the first either
    /// way, so they change neither the parts' count nor their numbers.
    pub(super) fn hide_outside(&self, successor: &mut [u32]) {
        if let Some(first) = self.mask.iter().position(|&held| held) {
            self.set_outside(successor, first as u32);
        }
    }

    fn set_outside(&self, values: &mut [u32], value: u32) {
        let pixels = values.par_iter_mut().zip(&self.mask).with_min_len(GRAIN);
        pixels.for_each(|(own, &held)| *own = if held { *own } else { value });
    }
}

impl Merges for Record {
    type Labels = Vec<i32>;

    fn read(&self, merges: Range<usize>) -> Result<Vec<Merge>> {
        Ok(self.merges[merges].to_vec())
    }

    fn label(&self, count: usize, more: &[Merge]) -> Result<Vec<i32>> {
        let successor = table(self.area, |pixel| AtomicU32::new(pixel as u32));
        for merges in [&self.merges[..count], more] {
            let merges = merges.par_iter().with_min_len(GRAIN);
            merges.for_each(|merge| successor[merge.from as usize].store(merge.to, Relaxed));
        }
        let mut successor: Vec<u32> = successor.into_iter().map(AtomicU32::into_inner).collect();
        self.hide_outside(&mut successor);
        let mut labels = label(&successor).labels;
        self.set_outside(&mut labels, u32::MAX);
        Ok(bytemuck::cast_vec(labels))
    }
}
