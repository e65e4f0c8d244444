//! The rounds over an image's regions. Of each round, only the count of regions reaches the host.
//!
//! One changed bit of a cost would change every later round. So [`rounding`] does multiply-adds and
//! quotients in integers, and the software driver gets the CPU's bits too. A pick takes a 32-bit
//! atomic for each word of its key. Links write their numbers into a hash table, with no atomics,
//! and one that finds a repeat of itself there is dropped. After the first few rounds the launches
//! take more time than the kernels, so steps share launches where they can, and one clears all of a
//! round's sums.

mod colours;
mod cost;
mod grid;
mod links;
mod picks;
mod record;
mod rounding;
mod tallies;

use std::ops::Range;

use cubecl::bytes::Bytes;
use cubecl::prelude::Runtime;
use spanwood_core::superpixels::{Cost, Keep, Merge, Merged, Merges, Regions, Scene};
use spanwood_core::{Array, Observer, Result, with_samples};

use self::grid::Grid;
use self::links::Links;
use self::picks::Picks;
use self::record::{Record, hide_outside};
use self::tallies::Tallies;
use crate::device::{Buffer, Device, copy};
use crate::mst::label::label;

pub fn solve<R: Runtime>(
    device: &Device<R>,
    scene: &Scene,
    cut: Option<usize>,
    observer: Observer,
) -> Result<Merged> {
    let [width, height] = scene.image.size();
    let (area, words) = (width * height, scene.cost.words());
    if area * words > u32::MAX as usize / 2 {
        return Err(device.unavailable("its kernels cannot index so many pixels and channels"));
    }
    let values = with_samples!(scene.image.samples(), values => Array::list(values));
    let stretch = scene.stretch()?;
    let job = || {
        device.reserve((area * (120 + 8 * words)) as u64)?;
        let grid = Grid::new(device, scene)?;
        let nodes = Some(Nodes::Pixels(colours::find(device, scene, &values, stretch, &grid)?));
        let record = Record::new(device, scene.pixels)?;
        Merged::new(&mut ImageRounds { device, grid, nodes, record }, scene, cut, observer)
    };
    // Fresh pages are slow, so those of the labels are touched while the device works.
    let (merged, room) = rayon::join(|| device.run(job), || cut.map(|_| vec![-1; area]));
    let Merged { hierarchy, labels, merges } = merged?;
    let labels = labels.zip(room).map(|(labels, mut room)| {
        copy(&labels, bytemuck::cast_slice_mut(&mut room));
        room
    });
    Ok(Merged { hierarchy, labels, merges })
}

struct ImageRounds<'a, R: Runtime> {
    device: &'a Device<R>,
    grid: Grid,
    /// A round takes them, so that it can free each buffer as soon as it has done with it.
    nodes: Option<Nodes>,
    record: Record,
}

/// What the next round merges.
#[allow(clippy::large_enum_variant)] // There is only ever one.
enum Nodes {
    /// The grid itself, with its colours.
    Pixels(Buffer<u32>),
    Regions(Tallies, Links, Picks),
}

/// What is added up for that many regions, all empty: their tallies, the count of their links, and
/// their picks. Launches take most of a late round's time, so one clears them all.
fn zeroed<R: Runtime>(
    device: &Device<R>,
    cost: Cost,
    regions: usize,
) -> Result<(Tallies, Buffer<u32>, Picks)> {
    let lens = [2 * regions * cost.words(), 1, 2 * regions, Keep::GRADES];
    let [halves, links, keys, counts] = device.zeros(lens)?;
    Ok((Tallies { halves, cost }, links, Picks { keys, counts }))
}

impl<R: Runtime> Regions for ImageRounds<'_, R> {
    fn round(&mut self, scene: &Scene, keep: Keep) -> Result<usize> {
        let (device, grid, record, cost) = (self.device, &self.grid, &self.record, scene.cost);
        let parts;
        let nodes = match self.nodes.take().expect("no round has failed") {
            Nodes::Pixels(colours) => {
                let picks = Picks::among_pixels(device, cost, grid, &colours, keep)?;
                let successor = picks.keep_picks(device, keep, record.arg(None))?;
                hide_outside(device, grid, &successor);
                parts = label(device, &successor)?;
                drop((picks, successor));
                let (tallies, count, picks) = zeroed(device, cost, parts.count)?;
                tallies.add_pixels(device, grid, &colours, &parts);
                let links = Links::of_pixels(device, cost, grid, &colours, &parts, count)?;
                Nodes::Regions(tallies, links, picks)
            }
            Nodes::Regions(old, links, picks) => {
                let slots =
                    picks.among_regions(device, cost, &old.profiles(device)?, &links, keep)?;
                parts = label(device, &picks.keep_picks(device, keep, record.arg(Some(&old)))?)?;
                drop(picks);
                let (tallies, count, picks) = zeroed(device, cost, parts.count)?;
                tallies.add_regions(device, old, &parts);
                Nodes::Regions(tallies, links.contract(device, &slots, &parts, count)?, picks)
            }
        };
        self.nodes = Some(nodes);
        Ok(parts.count)
    }

    fn remains(&self) -> Result<(Vec<u64>, Vec<[u32; 2]>)> {
        let Some(Nodes::Regions(tallies, links, _)) = &self.nodes else {
            unreachable!("there has been a round");
        };
        let words = tallies.halves.clone().cast(tallies.halves.len() / 2);
        Ok((self.device.read(&words)?, links.read(self.device)?))
    }
}

impl<R: Runtime> Merges for ImageRounds<'_, R> {
    type Labels = Bytes;

    fn read(&self, merges: Range<usize>) -> Result<Vec<Merge>> {
        self.record.read(self.device, merges)
    }

    fn label(&self, count: usize, more: &[Merge]) -> Result<Bytes> {
        self.device.fetch(&self.record.label(self.device, &self.grid, count, more)?)
    }
}
