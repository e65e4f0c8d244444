//! What only the Rust interface to stitching can show. The method itself is tested from Python.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use spanwood::stitch::{Grid, Image, Mosaic, Samples, Stitcher, Tiles};
use spanwood::{Error, Stage};

const SIDE: usize = 64;
const STEP: usize = 48;

fn speckle(x: usize, y: usize) -> u16 {
    let mixed = ((x << 20 | y) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 48) as u16
}

fn view([left, top]: [usize; 2], [width, height]: [usize; 2]) -> Vec<u16> {
    (0..width * height).map(|at| speckle(left + at % width, top + at / width)).collect()
}

/// A square grid whose tiles are made when they are read.
struct Scan {
    side: usize,
    broken: Option<usize>,
    reads: AtomicUsize,
}

impl Scan {
    fn new(side: usize, broken: Option<usize>) -> Self {
        Self { side, broken, reads: AtomicUsize::new(0) }
    }

    fn corner(&self, tile: usize) -> [usize; 2] {
        [tile % self.side * STEP, tile / self.side * STEP]
    }

    fn truth(&self) -> Vec<[f64; 2]> {
        (0..self.count()).map(|tile| self.corner(tile).map(|at| at as f64)).collect()
    }
}

impl Tiles for Scan {
    fn count(&self) -> usize {
        self.side * self.side
    }

    fn read(&self, tile: usize) -> Result<Image<'_>, Box<dyn std::error::Error + Send + Sync>> {
        self.reads.fetch_add(1, Relaxed);
        if self.broken == Some(tile) {
            return Err("the disk is gone".into());
        }
        Ok(Image::new(view(self.corner(tile), [SIDE; 2]), SIDE, SIDE)?)
    }
}

#[test]
fn tiles_are_read_about_once() {
    let scan = Scan::new(20, None);
    let stitching = Stitcher::new(Grid::new(20, 20)).threads(1).fit(&scan).unwrap();
    let rounded: Vec<_> = stitching.positions.iter().map(|at| at.map(f64::round)).collect();
    assert_eq!(rounded, scan.truth());
    assert!(scan.reads.into_inner() < 500);
}

#[test]
fn a_broken_tile_fails_its_own_well() {
    let (sound, broken) = (Scan::new(2, None), Scan::new(2, Some(3)));
    let stitcher = Stitcher::new(Grid::new(2, 2));
    let wells = stitcher.fit_plate(&[&broken, &sound], |_| ControlFlow::Continue(())).unwrap();
    assert_eq!(wells[0].as_ref().unwrap_err().to_string(), "tile 3: the disk is gone");
    assert_eq!(wells[1], stitcher.fit(&sound));
}

#[test]
fn every_stage_can_be_cancelled() {
    for stage in [Stage::Survey, Stage::Seams, Stage::DoubtfulSeams] {
        let result = Stitcher::new(Grid::new(2, 2)).fit_with(&Scan::new(2, None), |progress| {
            if progress.stage == stage { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        assert_eq!(result, Err(Error::Cancelled));
    }
}

#[test]
fn any_part_of_a_mosaic_shows_the_sample() {
    // So many tiles are blended in several batches.
    let scan = Scan::new(36, None);
    let mosaic = Mosaic::new(&scan, &scan.truth()).unwrap();
    for (at, size) in [([0, 0], mosaic.size()), ([47, 1001], [130, 1])] {
        assert!(mosaic.render(at, size).unwrap().into_samples() == Samples::from(view(at, size)));
    }
    let outside = mosaic.render([5000, 0], [2, 1]).unwrap();
    assert_eq!(outside.into_samples(), Samples::from(vec![0u16; 2]));
}
