//! Hierarchical superpixels: an image cut into any number of connected regions of like colour.
//!
//! ```
//! use spanwood::superpixels::{Image, Segmenter};
//!
//! let values: Vec<u8> = vec![
//!     0, 0, 200, 200, //
//!     0, 0, 250, 250,
//! ];
//! let image = Image::new(values, 4, 2)?;
//! let mut segmenter = Segmenter::new();
//! assert_eq!(segmenter.segment(&image, 2)?.labels, [0, 0, 1, 1, 0, 0, 1, 1]);
//!
//! // A tree gives every count from one build.
//! let tree = segmenter.tree(&image)?;
//! assert_eq!(tree.cut(3)?, [0, 0, 1, 1, 0, 0, 2, 2]);
//! # Ok::<(), spanwood::Error>(())
//! ```

use std::cell::RefCell;
use std::fmt;
use std::ops::{ControlFlow, RangeInclusive};

use serde::{Deserialize, Serialize};
pub use spanwood_core::superpixels::Linkage;
use spanwood_core::superpixels::{Hierarchy, Merged, Scene, Settings, Spare, check_segments};
pub use spanwood_core::{Depth, Format, Image, Samples};
use spanwood_core::{Observer, Progress, Result, reserve};
use spanwood_cpu::Record;

use crate::device::Ran;
use crate::{Device, Warning, threads};

/// What one CPU thread takes for a pixel.
const SECONDS_A_PIXEL: f64 = 3e-7;

/// The settings of superpixels, and buffers that are kept from one image to the next.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Segmenter {
    #[serde(flatten)]
    settings: Settings,
    device: Device,
    threads: Option<usize>,
    #[serde(skip)]
    spare: Spare,
}

impl Segmenter {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// How much regular shapes count against fitting the boundaries: 4 by default. With 0 only
    /// colour counts, and with 30 the regions are compact, though their sizes still differ.
    pub fn compactness(mut self, compactness: f64) -> Self {
        self.settings.compactness = compactness;
        self
    }

    /// How the colours of two regions are compared. By Ward's linkage by default.
    pub fn linkage(mut self, linkage: Linkage) -> Self {
        self.settings.linkage = linkage;
        self
    }

    /// A pixel's neighbours: the 4 that share a side, by default, or all 8.
    pub fn connectivity(mut self, neighbours: usize) -> Self {
        self.settings.neighbours = neighbours;
        self
    }

    /// The standard deviation, in pixels, of a Gaussian that smooths the colours first. It is 0 by
    /// default, and at most 50.
    pub fn sigma(mut self, sigma: f64) -> Self {
        self.settings.sigma = sigma;
        self
    }

    /// Whether one or three channels are sRGB, to be compared in CIELAB, as they are by default.
    /// Any other number of channels is compared as it is.
    pub fn lab(mut self, lab: bool) -> Self {
        self.settings.lab = lab;
        self
    }

    /// Where to run. The labels are the same on every device. [`Device::Auto`], the default, turns to
    /// a GPU once this process has had enough pixels to repay starting one.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// The number of CPU threads. One for each core by default.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Cuts an image into exactly that many regions. They are those of its [tree](Self::tree).
    ///
    /// # Errors
    /// If a setting or the count is out of range, a pixel is not finite, the image has over 2²⁷
    /// pixels or 1,024 channels, or the device cannot do the job.
    pub fn segment(&mut self, image: &Image, n_segments: usize) -> Result<Segmentation> {
        self.segment_with(image, n_segments, None, |_| ControlFlow::Continue(()))
    }

    /// Cuts the pixels that are true in the mask, if there is one, and tells `progress` how far it
    /// has come, as [`Hdbscan::fit_with`](crate::Hdbscan::fit_with) does. A mask with more separate
    /// parts than `n_segments` gives a region for each part.
    ///
    /// # Errors
    /// As [`segment`](Self::segment); if the mask is of another size or is empty; and
    /// [`Cancelled`](crate::Error::Cancelled) soon after the callback breaks.
    pub fn segment_with(
        &mut self,
        image: &Image,
        n_segments: usize,
        mask: Option<&[bool]>,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<Segmentation> {
        let scene = Scene::new(image, mask, self.settings)?;
        check_segments(n_segments, scene.pixels)?;
        let Ran { result, device, warnings } = self.run(&scene, Some(n_segments), &progress)?;
        Ok(Segmentation { labels: result.labels.expect("a cut was asked for"), device, warnings })
    }

    /// Finds an image's regions at every count.
    ///
    /// # Errors
    /// As [`segment`](Self::segment).
    pub fn tree(&mut self, image: &Image) -> Result<SuperpixelTree> {
        self.tree_with(image, None, |_| ControlFlow::Continue(()))
    }

    /// Finds the regions at every count, with a mask and a callback as in
    /// [`segment_with`](Self::segment_with).
    ///
    /// # Errors
    /// As that method.
    pub fn tree_with(
        &mut self,
        image: &Image,
        mask: Option<&[bool]>,
        progress: impl Fn(Progress) -> ControlFlow<()> + Sync,
    ) -> Result<SuperpixelTree> {
        let scene = Scene::new(image, mask, self.settings)?;
        let Ran { result, device, warnings } = self.run(&scene, None, &progress)?;
        let (hierarchy, record) = (result.hierarchy, Record::new(&scene, result.merges));
        Ok(SuperpixelTree { hierarchy, record, threads: self.threads, device, warnings })
    }

    fn run(
        &mut self,
        scene: &Scene,
        cut: Option<usize>,
        observer: Observer,
    ) -> Result<Ran<Merged>> {
        threads::run(self.threads, || {
            let spare = RefCell::new(&mut self.spare);
            self.device.run(&[], scene.pixels as f64 * SECONDS_A_PIXEL, |backend, _| {
                backend.superpixels(scene, cut, &mut spare.borrow_mut(), observer)
            })
        })
    }
}

impl fmt::Debug for Segmenter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Segmenter")
            .field("settings", &self.settings)
            .field("device", &self.device)
            .field("threads", &self.threads)
            .finish_non_exhaustive()
    }
}

/// An image's regions at one count.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Segmentation {
    /// Each pixel's region, row after row. Regions are numbered from 0 in the order of their first
    /// pixels, and a pixel outside the mask has -1.
    pub labels: Vec<i32>,
    /// The device that ran.
    pub device: Device,
    /// What the user should be told about this result.
    pub warnings: Vec<Warning>,
}

/// An image's regions at every count. Each region of a cut is a union of regions of any finer one.
#[derive(Debug, Clone)]
pub struct SuperpixelTree {
    hierarchy: Hierarchy,
    record: Record,
    threads: Option<usize>,
    device: Device,
    warnings: Vec<Warning>,
}

impl SuperpixelTree {
    /// The [labels](Segmentation::labels) of exactly that many regions, or of the fewest of the
    /// [`counts`](Self::counts) if that is more.
    ///
    /// # Errors
    /// If the count is 0, or more than the pixels.
    pub fn cut(&self, n_segments: usize) -> Result<Vec<i32>> {
        let pixels = *self.counts().end();
        reserve(20 * pixels, format_args!("a cut of {pixels} pixels"))?;
        threads::run(self.threads, || self.hierarchy.cut(&self.record, n_segments))
    }

    /// The counts that a cut can have: from the mask's separate parts, or 1, to the pixels.
    pub fn counts(&self) -> RangeInclusive<usize> {
        self.hierarchy.counts()
    }

    /// The device that built the tree.
    pub fn device(&self) -> Device {
        self.device
    }

    /// What the user should be told about this result.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
