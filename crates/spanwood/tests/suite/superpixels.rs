//! Superpixels against the reference, on images full of ties.

mod reference;

use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use spanwood::Error;
use spanwood::superpixels::{Image, Linkage, Segmenter};
use spanwood_core::Backend;
use spanwood_core::superpixels::{Scene, Settings};
use spanwood_cpu::{Cpu, InstructionSet};

use self::reference::Case;
use crate::data::Random;
use crate::engines::backends;
#[cfg(feature = "gpu")]
use crate::engines::{gpu, open_gpu};

const LINKAGES: [Linkage; 4] =
    [Linkage::Ward, Linkage::Centroid, Linkage::Minimum, Linkage::Maximum];

/// Flat blocks and ramps with a little noise, under a mask that lacks a share of the pixels.
fn case(random: &mut Random, size: [usize; 2], channels: usize, holes: f64) -> Case {
    let pixels = size[0] * size[1];
    let mut values: Vec<u8> = (0..pixels * channels)
        .map(|at| {
            let (x, y) = (at / channels % size[0], at / channels / size[0]);
            let block = x / 23 * 5 + y / 17 * 3 + at % channels;
            (block * 47 + block % 2 * x + block % 3 * random.below(9)) as u8
        })
        .collect();
    let mut mask: Vec<bool> = (0..pixels).map(|_| random.unit() >= holes).collect();
    for (pixel, value) in [(pixels / 2, 0), (pixels - 1, 255)] {
        (values[pixel * channels], mask[pixel]) = (value, true);
    }
    Case {
        values,
        size,
        mask,
        linkage: Linkage::Ward,
        compactness: 4.0,
        connectivity: 4,
        sigma: 0.0,
    }
}

fn settings(segmenter: Segmenter, case: &Case) -> Segmenter {
    let segmenter = segmenter.linkage(case.linkage).compactness(case.compactness);
    segmenter.connectivity(case.connectivity).sigma(case.sigma)
}

/// Checks trees and single cuts on both backends. The segmenter has the buffers of the last case.
fn check(segmenter: Segmenter, case: &Case, random: &mut Random) -> Segmenter {
    let mut segmenter = settings(segmenter, case).threads(1 + random.below(5));
    let image = Image::new(&case.values[..], case.size[0], case.size[1]).unwrap();
    let mask = Some(&case.mask[..]).filter(|mask| mask.contains(&false));
    let name = format!("{} by {segmenter:?}", image.format());
    let (merges, pixels) = (case.merges(), case.mask.iter().filter(|&&held| held).count());
    let fewest = pixels - merges.len();
    let trees = Vec::from_iter(backends().into_iter().map(|engine| {
        let mut segmenter = settings(Segmenter::new(), case).device(engine.device);
        let tree = segmenter.tree_with(&image, mask, |_| Continue(())).unwrap();
        assert_eq!((tree.counts(), tree.device()), (fewest..=pixels, engine.device), "{name}");
        tree
    }));
    let drawn = (0..10).map(|scale| fewest + random.below((merges.len() >> scale) + 1));
    for (turn, count) in drawn.chain([pixels, fewest]).enumerate() {
        let expected = case.labels(&merges[..pixels - count]);
        for tree in &trees {
            assert!(tree.cut(count).unwrap() == expected, "{count} from {}: {name}", tree.device());
        }
        segmenter = segmenter.device(trees[usize::from(turn % 5 == 0) % trees.len()].device());
        let alone = segmenter.segment_with(&image, count, mask, |_| Continue(())).unwrap();
        assert!(alone.labels == expected, "{count} on {}: {name}", alone.device);
    }
    segmenter
}

#[test]
fn every_cut_is_the_references() {
    let (mut random, mut segmenter) = (Random(1), Segmenter::new());
    let sizes = [[171, 113], [2, 1], [70, 61], [1, 4500], [9, 8], [4500, 1], [2, 2300]];
    for (turn, (size, linkage)) in sizes.iter().flat_map(|&s| LINKAGES.map(|l| (s, l))).enumerate()
    {
        let (channels, holes) = ([3, 1, 3, 2, 5][turn % 5], [0.0, 0.1, 0.0][turn % 3]);
        let case = Case {
            linkage,
            compactness: [4.0, 0.0, 30.0][random.below(3)],
            connectivity: [4, 8][random.below(2)],
            sigma: [0.0, 0.0, 1.3][random.below(3)],
            ..case(&mut random, size, channels, holes)
        };
        segmenter = check(segmenter, &case, &mut random);
    }
}

#[test]
fn masks_of_few_pixels_or_many_parts_give_the_references_cuts() {
    let (mut random, mut segmenter) = (Random(2), Segmenter::new());
    for (holes, connectivity) in [(0.05, 8), (0.55, 4), (0.95, 8)] {
        let case = Case { connectivity, ..case(&mut random, [160, 130], 3, holes) };
        segmenter = check(segmenter, &case, &mut random);
    }
}

#[test]
fn every_instruction_set_gives_the_same_labels() {
    let case = case(&mut Random(3), [150, 120], 3, 0.0);
    let image = Image::new(&case.values[..], 150, 120).unwrap();
    let scene = Scene::new(&image, None, Settings::default()).unwrap();
    let expected = Segmenter::new().segment(&image, 90).unwrap().labels;
    for instructions in InstructionSet::all() {
        let found = Cpu(instructions).superpixels(&scene, Some(90), &mut None, &|_| Continue(()));
        assert!(found.unwrap().labels.unwrap() == expected, "{}", instructions.name());
    }
}

#[test]
#[cfg(feature = "gpu")]
fn backends_agree_on_every_merge_and_its_cost() {
    let (mut random, engine) = (Random(4), gpu(spanwood::Search::Auto));
    let size @ [width, height] = [engine.size(1901, 211), engine.size(1103, 97)];
    for (turn, linkage) in [LINKAGES; 2].concat().into_iter().enumerate() {
        let case = case(&mut random, size, [3, 1, 3, 6, 3][turn % 5], [0.0, 0.2][turn / 4]);
        let noisy = case.values.iter().map(|&value| f64::from(value) + random.unit());
        let image = match turn % 3 {
            0 => Image::new(Vec::from_iter(noisy.map(|v| (v * 3e-9 - 2e-7) as f32)), width, height),
            1 => Image::new(Vec::from_iter(noisy.map(|v| (v * 200.0) as u16)), width, height),
            _ => Image::new(vec![7_u8; case.values.len()], width, height),
        };
        let settings = Settings {
            linkage,
            compactness: [4.0, 0.37, 1e6][turn % 3],
            sigma: [0.0, 2.0][turn % 2],
            neighbours: [4, 4, 8][(turn + 1) % 3],
            lab: turn != 4,
        };
        let image = image.unwrap();
        let scene = Scene::new(&image, Some(&case.mask), settings).unwrap();
        let outcome = |backend: &dyn Backend| {
            let merged = |cut| backend.superpixels(&scene, cut, &mut None, &|_| Continue(()));
            let mut tree = merged(None).unwrap();
            tree.merges.sort_unstable_by_key(|merge| merge.from);
            (tree.merges, merged(Some(tree.hierarchy.counts().start() + 500)).unwrap().labels)
        };
        assert!(outcome(&open_gpu()) == outcome(&Cpu::default()), "{settings:?}");
    }
}

#[test]
fn flat_images_and_ramps_take_few_rounds_and_give_regions_of_like_size() {
    let shades: [fn(usize, usize) -> usize; 4] =
        [|_, _| 7, |x, _| x, |x, y| x + y, |x, y| x * x + y];
    for (shape, shade) in shades.into_iter().enumerate() {
        let values: Vec<f32> = (0..400 * 300).map(|at| shade(at % 400, at / 400) as f32).collect();
        let (image, rounds) = (Image::new(values, 400, 300).unwrap(), AtomicUsize::new(0));
        let found = Segmenter::new().segment_with(&image, 100, None, |progress| {
            rounds.fetch_add(usize::from(progress.fraction > 0.0), Relaxed);
            Continue(())
        });
        let mut sizes = [0; 100];
        found.unwrap().labels.iter().for_each(|&label| sizes[label as usize] += 1);
        assert!(rounds.into_inner() <= 16, "shape {shape}");
        assert!(sizes.iter().all(|size| (200..4000).contains(size)), "shape {shape}: {sizes:?}");
    }
}

#[test]
fn faults_are_named_and_leave_the_segmenter_usable() {
    let image = Image::new(vec![0.0, 1.0, f32::NAN, 8.0, 9.0, 9.0], 6, 1).unwrap();
    let mask = [true, true, false, true, true, true];
    for engine in backends() {
        let mut segmenter = Segmenter::new().device(engine.device);
        let mut fault = |count, mask| {
            segmenter.segment_with(&image, count, mask, |_| Continue(())).unwrap_err().to_string()
        };
        assert!(fault(6, None).contains("row 0, column 2"));
        assert!(fault(0, Some(&mask)).contains("from 1 to 5"));
        assert!(fault(1, Some(&mask[1..])).contains("5 values for 6 x 1 pixels"));
        assert!(fault(1, Some(&[false; 6])).contains("every pixel"));
        assert_eq!(
            segmenter.segment_with(&image, 2, Some(&mask), |_| Break(())),
            Err(Error::Cancelled)
        );
        // The mask has two parts.
        let found = segmenter.segment_with(&image, 1, Some(&mask), |_| Continue(())).unwrap();
        assert_eq!((found.labels, found.device), (vec![0, 0, -1, 1, 1, 1], engine.device));
    }

    let huge = Image::new(vec![0_u8; (1 << 27) + 1], (1 << 27) + 1, 1).unwrap();
    assert!(Segmenter::new().tree(&huge).unwrap_err().to_string().contains("134217728 pixels"));
}
