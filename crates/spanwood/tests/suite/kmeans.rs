//! k-means on a GPU: against brute force, against the CPU, and in pieces.

use std::ops::ControlFlow;

use spanwood::{Device, Error, Init, KMeans, Metric, Points, Search};
use spanwood_core::{Backend, Distances, Groups, Norm, Plan, Real, ScaledRows, Task, Weights};
use spanwood_cpu::Cpu;
use spanwood_gpu::Gpu;

use crate::data::{Random, Table, clumps};
use crate::engines::{gpu, open_gpu};

#[derive(Debug, PartialEq)]
struct Found {
    centres: Vec<f64>,
    labels: Vec<u32>,
    distances: Vec<f64>,
    inertia: f64,
    iterations: usize,
}

#[derive(Clone)]
struct Case {
    table: Table,
    single: bool,
    weights: Option<Vec<f64>>,
    metric: Metric,
    plan: Plan,
}

impl Case {
    fn new(table: Table, clusters: usize, init: Init, max_iter: usize) -> Self {
        let plan = Plan {
            clusters,
            init,
            starts: Some(1),
            max_iter,
            tol: 0.0,
            seed: 7,
            distances: true,
            scaled: false,
        };
        Self { table, single: true, weights: None, metric: Metric::Euclidean, plan }
    }

    /// Weights in eighths, some of them zero.
    fn weighted(mut self) -> Self {
        let mut random = Random(3);
        self.weights = Some(self.table.rows().map(|_| random.below(20) as f64 / 8.0).collect());
        self
    }

    fn with<R>(&self, job: impl FnOnce(&Task) -> R) -> R {
        let single = self.table.single();
        let points = if self.single { single.points() } else { self.table.points() };
        let weights = Weights::new(self.weights.as_deref(), points.rows()).unwrap();
        job(&Task { points, weights, metric: self.metric, plan: &self.plan })
    }

    fn fit(&self, backend: &dyn Backend) -> Result<Found, Error> {
        fn fit<T: Real>(backend: &dyn Distances<T>, task: &Task) -> Result<Found, Error> {
            let fit = backend.kmeans(task, &|_| ControlFlow::Continue(()))?;
            let (outcome, layout) = (fit.outcome, fit.layout);
            Ok(Found {
                centres: layout.restore(&outcome.centres),
                distances: outcome
                    .distances
                    .iter()
                    .map(|d| layout.unit.distance(d.to_f64()))
                    .collect(),
                labels: outcome.labels,
                inertia: layout.inertia(outcome.inertia, task.weights),
                iterations: fit.iterations,
            })
        }
        self.with(
            |task| if self.single { fit::<f32>(backend, task) } else { fit::<f64>(backend, task) },
        )
    }

    /// Each row's first nearest centre, with no filter and no bounds.
    fn nearest(&self, backend: &dyn Backend, centres: &[f64]) -> Vec<u32> {
        fn nearest<T: Real>(backend: &dyn Distances<T>, task: &Task) -> Vec<u32> {
            let ScaledRows { coordinates: rows, stride, layout, .. } =
                ScaledRows::new(task).unwrap();
            let (ends, norm) = ((1..=task.plan.clusters as u32).collect(), Norm::SquaredL2);
            let centres =
                Groups { coordinates: layout.adopt(task.plan.given()), stride, ends, norm };
            let squares = backend.index_groups(centres).unwrap().distances(&rows).unwrap();
            let first =
                |row: &[T]| (0..row.len()).fold(0, |a, b| if row[b] < row[a] { b } else { a });
            squares.chunks(task.plan.clusters).map(|row| first(row) as u32).collect()
        }
        let plan = Plan { init: Init::Centres(centres.to_vec()), max_iter: 0, ..self.plan.clone() };
        Self { plan, ..self.clone() }.with(|task| match self.single {
            true => nearest::<f32>(backend, task),
            false => nearest::<f64>(backend, task),
        })
    }
}

/// The GPU with either way of preparing rows and taking means.
fn both_ways() -> [Gpu; 2] {
    [false, true].map(|trusted| {
        let mut gpu = open_gpu();
        gpu.trusts_f64 = trusted;
        gpu
    })
}

/// Tables on which low precision alone would go wrong.
fn hard_tables(rows: usize, columns: usize) -> Vec<(&'static str, Table)> {
    let plain = clumps(columns as u64, rows, columns, 12);
    let mut outliers = plain.clone();
    outliers.values[..columns].fill(1e15);
    outliers.values[columns] = -3e6;
    let apart = |gap: f64| {
        let rows = plain.rows().enumerate();
        let moved = rows.flat_map(|(at, row)| row.iter().map(move |v| v + (at % 3) as f64 * gap));
        Table { values: moved.collect(), columns }
    };
    vec![
        ("ties", plain.on_grid(3.0).map(|value| value + 1.0)),
        ("far from zero", plain.map(|value| value + 4e4)),
        ("tiny", plain.map(|value| value * 1e-30)),
        ("outliers", outliers),
        ("far apart", apart(300.0)),
        (
            "a few beyond f16",
            Table { values: [&apart(1e6).values[..30 * columns], &plain.values].concat(), columns },
        ),
        ("plain", plain),
    ]
}

/// A table whose first column is subnormal in f32, once the rest are scaled to be squared.
fn lopsided(columns: usize) -> Table {
    let mut table = clumps(9, 5000, columns, 12).map(|value| value * 1e30);
    table.values.iter_mut().step_by(columns).for_each(|value| *value *= 1e-54);
    table
}

#[test]
fn every_row_gets_its_first_nearest_centre() {
    let (engine, gpu) = (gpu(Search::Auto), open_gpu());
    let shapes = [
        (1, 9),
        (3, 70),
        (16, 33),
        (18, 40),
        (61, 200),
        (128, 300),
        (150, 170),
        (700, 20),
        (600, 130),
    ];
    for (number, (columns, clusters)) in shapes.into_iter().enumerate().take(engine.size(9, 4)) {
        for (name, table) in hard_tables(engine.size(20_000, 400), columns) {
            for (max_iter, single) in [(1, number % 2 == 0), (engine.size(40, 8), true)] {
                let mut case =
                    Case { single, ..Case::new(table.clone(), clusters, Init::Random, max_iter) };
                if number % 4 == 3 && max_iter == 1 {
                    case.metric = Metric::Cosine;
                }
                let found = case.fit(&gpu).unwrap();
                let what = format!("{name}, {columns} columns, {max_iter} iterations");
                assert!(found.labels == case.nearest(&gpu, &found.centres), "{what}");
                if !engine.software {
                    assert!(
                        found.labels == case.nearest(&Cpu::default(), &found.centres),
                        "{what}"
                    );
                }
            }
        }
    }
}

/// CUDA must agree with the CPU throughout. Another driver may round otherwise, so it gets points on
/// a grid, from which the first labels and the first means are exact.
#[test]
fn the_gpu_gives_the_cpus_bits() {
    let (engine, [_, gpu]) = (gpu(Search::Auto), both_ways());
    let cuda = matches!(engine.device, Device::Cuda(_));
    for (columns, clusters) in
        [(2, 50), (21, 7), (100, 40), (260, 130)].into_iter().take(engine.size(4, 2))
    {
        let tables = match cuda {
            true => [hard_tables(30_000, columns), vec![("lopsided", lopsided(columns))]].concat(),
            false => vec![("grid", clumps(1, 700, columns, 12).on_grid(64.0))],
        };
        for (name, table) in tables {
            for variant in 0..6 {
                let init = if variant % 3 == 0 { Init::Random } else { Init::KMeansPlusPlus };
                let mut case = Case::new(table.clone(), clusters, init, if cuda { 30 } else { 1 });
                case.single = variant % 2 == 0;
                if variant >= 3 {
                    case = case.weighted();
                }
                if cuda && variant % 4 == 1 {
                    (case.plan.tol, case.plan.starts) = (1e-3, Some(2));
                }
                if cuda && variant % 3 == 2 {
                    case.metric = Metric::Cosine;
                }
                let [ours, theirs] =
                    [&gpu as &dyn Backend, &Cpu::default()].map(|on| case.fit(on).unwrap());
                let what = format!("{name}, {columns} columns, variant {variant}");
                assert!(ours.centres == theirs.centres, "{what}");
                assert!(ours == theirs || !cuda, "{what}");
                assert!((ours.inertia - theirs.inertia).abs() <= 1e-6 * theirs.inertia, "{what}");
            }
        }
    }
}

#[test]
fn many_centres_are_seeded_as_on_the_cpu() {
    let rows = gpu(Search::Auto).size(30_000, 600);
    let table = clumps(1, rows, 21, 12).on_grid(64.0);
    for (mut gpu, single) in both_ways().into_iter().zip([false, true]) {
        let case = Case { single, ..Case::new(table.clone(), 260, Init::KMeansPlusPlus, 1) };
        gpu.pieces = if single { [usize::MAX; 2] } else { [rows * 21, 2] };
        let [ours, theirs] =
            [&gpu as &dyn Backend, &Cpu::default()].map(|on| case.fit(on).unwrap());
        assert!(ours.centres == theirs.centres);
    }
}

#[test]
fn whole_fits_follow_the_cpus_but_for_rounding() {
    let table = clumps(5, 600, 5, 8);
    // The last centre is out of reach, so its cluster must be seeded again.
    let start = Init::Centres([&table.values[..25], &[-90.0; 5]].concat());
    for gpu in both_ways() {
        for (metric, tol) in
            [(Metric::Euclidean, 0.0), (Metric::Euclidean, 0.02), (Metric::Cosine, 1e-4)]
        {
            for single in [true, false] {
                let mut case = Case {
                    metric,
                    single,
                    ..Case::new(table.clone(), 6, start.clone(), 99).weighted()
                };
                case.plan.tol = tol;
                let [ours, theirs] =
                    [&gpu as &dyn Backend, &Cpu::default()].map(|on| case.fit(on).unwrap());
                assert_eq!((&ours.labels, ours.iterations), (&theirs.labels, theirs.iterations));
                assert!((0..6).all(|label| ours.labels.contains(&label)));
                assert!(ours.centres.iter().zip(theirs.centres).all(|(a, b)| (a - b).abs() < 1e-6));
                assert!((ours.inertia / theirs.inertia - 1.0).abs() < 1e-6);
            }
        }
    }
}

/// With this many centres, blocks of rows skip groups of them.
#[test]
fn no_band_is_skipped_that_holds_a_nearest_centre() {
    let (engine, mut gpu) = (gpu(Search::Auto), open_gpu());
    let shapes = match engine.software {
        true => &[(2, 5000, 200), (3, 3000, 1100)][..],
        false => &[(3, 60_000, 1100), (128, 20_000, 330), (200, 9000, 2100), (530, 9000, 400)],
    };
    for &(columns, rows, clusters) in shapes {
        for (number, (name, table)) in hard_tables(rows, columns).into_iter().enumerate() {
            gpu.pieces = [if number % 2 == 0 { usize::MAX } else { 2 * rows * columns }, 1];
            for max_iter in [4, 5 + 2 * number] {
                let case = Case::new(table.clone(), clusters, Init::Random, max_iter);
                let found = case.fit(&gpu).unwrap();
                let what = format!("{name}, {columns} columns, {max_iter} iterations");
                assert!(found.labels == case.nearest(&gpu, &found.centres), "{what}");
                if matches!(engine.device, Device::Cuda(_)) {
                    assert!(found == case.fit(&Cpu::default()).unwrap(), "{what}");
                }
            }
        }
    }
}

#[test]
fn close_calls_may_fill_several_batches() {
    let rows = gpu(Search::Auto).size(600_000, 17_000);
    let table = Table { values: (0..rows).map(|row| (row % 2048) as f64).collect(), columns: 1 };
    let twice = Init::Centres(table.values[..4096].to_vec());
    let labels = Case::new(table, 4096, twice, 0).fit(&open_gpu()).unwrap().labels;
    assert!(labels.into_iter().zip(0..).all(|(label, row)| label == row % 2048));
}

#[test]
fn the_largest_term_is_summed_whole() {
    let nearly_one = 1f64.next_down();
    let table = Table { values: vec![nearly_one; 2], columns: 1 };
    let weights = Some(table.values.clone());
    let case = Case { single: false, weights, ..Case::new(table, 1, Init::Centres(vec![0.0]), 1) };
    for gpu in both_ways() {
        assert_eq!(case.fit(&gpu).unwrap().centres, [nearly_one]);
    }
}

#[test]
fn weights_beyond_f32_need_a_device_that_is_trusted_with_f64() {
    let table = Table { values: vec![0.0, 2.0, 10.0, 14.0], columns: 1 };
    let weights = Some(vec![1.0, 1.0, 1e-50, 3e-50]);
    let case = Case { weights, ..Case::new(table, 2, Init::Centres(vec![0.0, 9.0]), 5) };
    let [narrow, wide] = both_ways().map(|gpu| case.fit(&gpu));
    assert!(matches!(narrow, Err(Error::DeviceUnavailable { .. })));
    assert_eq!(wide.unwrap().centres, [1.0, 13.0]);
}

#[test]
fn pieces_that_stay_or_pass_through_change_nothing() {
    let rows = gpu(Search::Auto).size(100_003, 503);
    for mut gpu in both_ways() {
        for (columns, metric, init) in [
            (3, Metric::Euclidean, Init::KMeansPlusPlus),
            (4, Metric::Euclidean, Init::Random),
            (20, Metric::Cosine, Init::Random),
        ] {
            let mut case =
                Case { metric, ..Case::new(clumps(2, rows, columns, 9), 6, init, 6).weighted() };
            case.plan.tol = 1e-9;
            gpu.pieces = [usize::MAX; 2];
            let whole = case.fit(&gpu).unwrap();
            for kept in [0, 2, usize::MAX] {
                gpu.pieces = [rows * columns, kept];
                assert!(case.fit(&gpu).unwrap() == whole, "{columns} columns, {kept} pieces kept");
                assert!(case.nearest(&gpu, &whole.centres) == whole.labels);
            }
        }
    }
}

#[test]
fn any_layout_is_read_in_pieces() {
    let (table, [_, mut gpu]) = (clumps(4, 300, 5, 4).single(), both_ways());
    let by_column: Vec<f32> =
        (0..5).flat_map(|column| table.rows().map(move |row| row[column])).collect();
    let upwards = table.take((0..300).rev());
    let backwards =
        spanwood_core::Array { strides: [-5, 1], origin: 299 * 5, ..upwards.points().array() };
    gpu.pieces = [1000, 1];
    let layouts = [
        Ok(table.points()),
        Points::strided(&by_column, [300, 5], [1, 300]),
        Points::from_array(backwards),
    ];
    let centres = layouts.map(|points| {
        Case::new(clumps(4, 300, 5, 4), 4, Init::Random, 3).with(|task| {
            let task = Task { points: points.unwrap(), ..*task };
            Distances::<f32>::kmeans(&gpu, &task, &|_| ControlFlow::Continue(()))
                .unwrap()
                .outcome
                .centres
        })
    });
    assert!(centres[1] == centres[0] && centres[2] == centres[0]);
}

#[test]
fn the_gpu_refuses_what_the_cpu_does() {
    let [_, mut gpu] = both_ways();
    gpu.pieces = [1000, 1];
    for (value, metric) in [
        (f64::NAN, Metric::Euclidean),
        (f64::INFINITY, Metric::Cosine),
        (0.0, Metric::Cosine),
        (3e38, Metric::Euclidean),
    ] {
        // Rows of whole vectors come to the device as they are.
        for (columns, single) in [(2, true), (8, true), (8, value.is_finite())] {
            let table = clumps(1, 300, columns, 4);
            let mut case = Case { metric, single, ..Case::new(table, 3, Init::Random, 3) };
            case.table.values[columns * 271..][..columns].fill(value);
            case.table.values[columns * 290..][..columns].fill(value);
            let [ours, theirs] = [&gpu as &dyn Backend, &Cpu::default()]
                .map(|on| case.fit(on).unwrap_err().to_string());
            assert!(ours == theirs && ours.contains("271"), "{ours}");
        }
    }
}

#[test]
#[ignore = "needs a real GPU and 16 GB of memory"]
fn more_than_two_to_the_31_values() {
    // Each row starts one value after the last, so only the engine's copy is large.
    let (rows, columns) = (12_500_000, 256);
    let values: Vec<f32> =
        (0..rows + columns).map(|at| (at / (rows / 4 + 1) * 100 + at % 7) as f32).collect();
    let points = Points::strided(&values, [rows, columns], [1, 1]).unwrap();
    let [ours, theirs] = [gpu(Search::Auto).device, Device::Cpu]
        .map(|device| KMeans::new(4).max_iter(2).device(device).fit(points).unwrap());
    assert!(ours.labels() == theirs.labels() && ours.centres() == theirs.centres());
    let last = &ours.centres()[ours.labels()[rows - 1] as usize * columns..][..columns];
    assert!(last.iter().all(|value| (value - 303.0).abs() < 0.1), "{last:?}");
}
