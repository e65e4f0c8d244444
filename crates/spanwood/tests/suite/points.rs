//! A GPU turns rows of any type and layout into the points that the host does.
//!
//! Only CUDA does so in a fit. This has any GPU do it, so that a software driver tests it too.

use spanwood::{Error, Metric, Points, Search};
use spanwood_core::{Array, Distances, Kind, Real};
use spanwood_cpu::Cpu;
use spanwood_gpu::Gpu;

use crate::data::clumps;
use crate::engines::{self, open_gpu, solve};

fn preparing_gpu() -> Gpu {
    let mut gpu = open_gpu();
    gpu.trusts_f64 = true;
    gpu
}

/// Each point's first row and core distance, and the repeated, missing and infinite rows.
type Outline = (Vec<(u32, f64)>, Vec<[u32; 2]>, Vec<u32>, Vec<u32>);

fn outline<T: Real>(
    backend: &impl Distances<T>,
    array: Array,
    metric: Metric,
) -> Result<Outline, Error> {
    let points = Points::from_array(array)?;
    let (tree, mut row_map) = solve(backend, points, metric, 4, Search::KdTree)?;
    let cores = tree.cores.iter().map(|core| core.to_f64());
    let mut points = Vec::from_iter(tree.rows.into_iter().zip(cores));
    points.sort_by_key(|point| point.0);
    row_map.repeats.sort_unstable();
    Ok((points, row_map.repeats, row_map.missing, row_map.infinite))
}

/// The values of a table of one column have the same squares whether or not they are fused.
#[test]
fn every_type_and_layout_gives_the_hosts_points() {
    let (gpu, mut random) = (preparing_gpu(), crate::data::Random(8));
    let mut bytes = Vec::from_iter((0..2400).map(|_| random.below(256) as u8));
    bytes.extend_from_within(..400);
    let floats = [0x7c00u16, 0xfc00, 0x7e00, 0x7f80, 0xffc0, 0x8000, 0, 1, 0x83ff];
    bytes.extend(floats.iter().flat_map(|bits| [bits.to_ne_bytes(); 4]).flatten());
    use Kind::*;
    for kind in [U8, U16, U32, U64, I8, I16, I32, I64, F16, Bf16, F32, F64] {
        let values = bytes.len() / kind.bytes();
        for step in [2, -3isize] {
            let rows = values / step.unsigned_abs();
            let reach = (rows - 1) * step.unsigned_abs();
            let memory = Array::list(&bytes[(values - reach - 1) * kind.bytes()..]);
            let origin = if step < 0 { reach } else { 0 };
            let array = Array { kind, shape: [rows, 1], strides: [step, 1], origin, ..memory };
            let expected = outline::<f64>(&Cpu::default(), array, Metric::Euclidean);
            assert!(outline::<f64>(&gpu, array, Metric::Euclidean) == expected, "{kind:?}");
        }
    }
}

#[test]
fn repeats_flaws_and_errors_are_the_hosts() {
    let gpu = preparing_gpu();
    let both = |values: &[f32], columns, metric| {
        let array = Points::new(values, columns).unwrap().array();
        [outline::<f32>(&Cpu::default(), array, metric), outline::<f32>(&gpu, array, metric)]
    };
    for columns in [3, 18] {
        let mut table = clumps(2, 300, columns, 3).on_grid(6.0).single();
        table.values[..2 * columns].fill(0.0);
        (table.values[1], table.values[7 * columns]) = (-0.0, f32::NAN);
        (table.values[7 * columns + 1], table.values[9 * columns]) =
            (f32::INFINITY, f32::NEG_INFINITY);
        let [expected, found] = both(&table.values, columns, Metric::Euclidean).map(Result::unwrap);
        assert_eq!((found.1[0], &found.2[..], &found.3[..]), ([0, 1], &[7][..], &[9][..]));
        assert_eq!(found, expected);
        let [expected, found] = both(&table.values, columns, Metric::Cosine);
        assert_eq!(found.unwrap_err(), expected.unwrap_err());

        let shifted = table.map(|value| value + 1.5);
        let [expected, found] = both(&shifted.values, columns, Metric::Cosine).map(Result::unwrap);
        assert_eq!(found.1, expected.1);
        let slack = if engines::gpu(Search::Auto).software { 1e-5 } else { 0.0 };
        assert!(
            found
                .0
                .iter()
                .zip(&expected.0)
                .all(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() <= slack * b.1)
        );
    }
    for values in [&[f32::NAN; 5][..], &[1e-20, 2e-20, 3e38, 3e-20, 4e-20, 5e-20, 6e-20]] {
        let [expected, found] = both(values, 1, Metric::Euclidean);
        assert_eq!(found.unwrap_err(), expected.unwrap_err());
    }
}
