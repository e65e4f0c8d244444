//! Sums over all pairs on a GPU, and the medoids and DBCV that stand on them, against the CPU's.

use std::f64::consts::TAU;

use spanwood::{Dbcv, Device, Error, Hdbscan, Search};
use spanwood_core::{Backend, Exponent, Length, Norm, PairSums, Span, Stage, Term};
use spanwood_cpu::Cpu;

use crate::data::{Random, Table, clumps};
use crate::engines::{gpu, open_gpu};

/// Only CUDA promises the CPU's bits in f64.
#[track_caller]
fn assert_agree(found: &[f64], expected: &[f64]) {
    let tolerance = if matches!(gpu(Search::Auto).device, Device::Cuda(_)) { 0.0 } else { 1e-10 };
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance * expected.abs(), "{found} for {expected}");
    }
}

#[test]
fn a_gpu_takes_the_same_sums_or_says_that_it_cannot() {
    let (backend, span) = (open_gpu(), Span::silent(Stage::Hierarchy));
    // The first takes enough launches to report its progress.
    for (count, stride, wanted, norm, length, exponent) in [
        (110_000, 2, 9, Norm::SquaredL2, Length::Squared, Some(1.0)),
        (900, 3, 900, Norm::SquaredL2, Length::Root, Some(3.0)),
        (700, 16, 300, Norm::SquaredL2, Length::Root, None),
        (400, 21, 400, Norm::L1, Length::Squared, Some(21.0)),
        (500, 384, 70, Norm::LInf, Length::Squared, None),
        (2, 1, 2, Norm::SquaredL2, Length::Root, Some(1.0)),
    ] {
        let (coordinates, mut random) = (&clumps(7, count, stride, 3).values, Random(1));
        let [weights, scales] =
            &[(); 2].map(|()| Vec::from_iter((0..count).map(|_| random.unit())));
        let power = |exponent| Term::InversePower { scales, exponent: Exponent(exponent) };
        let term = exponent.map_or(Term::Length, power);
        let task = PairSums { coordinates, stride, norm, weights, length, term, wanted };
        let expected = Cpu::default().pair_sums(&task, span).unwrap();
        assert_agree(&backend.pair_sums(&task, span).unwrap(), &expected);
        for task in
            [PairSums { term: power(1.5), ..task }, PairSums { length: Length::Arc(0.1), ..task }]
        {
            assert!(matches!(backend.pair_sums(&task, span), Err(Error::DeviceUnavailable { .. })));
        }
    }
}

#[test]
fn dbcv_is_the_same_on_every_device_and_thread_count() {
    let engine = gpu(Search::Auto);
    let sizes = [(2, engine.size(15_000, 7000)), (20, engine.size(9000, 3400))];
    for (columns, rows) in sizes {
        // One cluster is large enough for a GPU, and some rows are in it and in another too.
        let table = clumps(3, rows, columns, 4).take((0..rows).chain(0..50));
        let label = |(at, row): (usize, &[f64])| i32::from(row[0] > 0.9) + i32::from(at >= rows);
        let labels = Vec::from_iter(table.rows().enumerate().map(label));
        let score = |settings: Dbcv| settings.score(table.points(), &labels).unwrap();
        // The GPU leaves a fractional power to the CPU.
        for settings in [Dbcv::new(), Dbcv::new().dimensions(2.5), Dbcv::new().raw_distances(true)]
        {
            let expected = score(settings.clone().device(Device::Cpu).threads(1));
            assert_eq!(score(settings.clone().device(Device::Cpu).threads(3)), expected);
            assert_agree(score(settings.device(engine.device)).clusters(), expected.clusters());
        }
    }
}

#[test]
fn the_medoids_of_rings_are_the_same_on_every_device() {
    let (engine, mut random) = (gpu(Search::Auto), Random(5));
    let count = engine.size(40_000, 6000);
    // The rows differ by more than rounding, but by too little for a bound to rule many out.
    let values = (0..2 * count).flat_map(|row| {
        let angle = (row as f64 + 1e-3 * random.unit()) * TAU / count as f64;
        [angle.cos(), angle.sin() + (row / count * 10) as f64]
    });
    let table = Table { values: values.collect(), columns: 2 };
    let fit = Hdbscan::new().min_cluster_size(count / 2 + 1).min_samples(5);
    let medoids = |device| {
        let clustering = fit.clone().device(device).fit(table.points()).unwrap();
        clustering.medoids(table.points()).unwrap()
    };
    let expected = medoids(Device::Cpu);
    assert_eq!((expected.len(), medoids(engine.device)), (2, expected));
}
