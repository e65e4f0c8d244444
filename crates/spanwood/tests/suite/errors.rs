//! Refusals, progress and cancellation.

use std::ops::ControlFlow;
use std::sync::Mutex;

use spanwood::{Device, Error, Hdbscan, KMeans, Metric, Points, Progress, Stage};

use crate::data::clumps;
use crate::engines::{backends, engines};

const STAGES: [Stage; 5] = [
    Stage::Preparing,
    Stage::Indexing,
    Stage::CoreDistances,
    Stage::SpanningTree,
    Stage::Hierarchy,
];

fn refusal(settings: Hdbscan, values: &[f64]) -> String {
    settings.fit(Points::new(values, 2).unwrap()).unwrap_err().to_string()
}

#[test]
fn a_bad_setting_is_named_with_its_bound() {
    let new = Hdbscan::new;
    for (settings, message) in [
        (new().min_cluster_size(1), "min_cluster_size is 1, but it must be at least 2"),
        (new().min_samples(0), "min_samples is 0, but it must be at least 1"),
        (new().max_cluster_size(0), "max_cluster_size is 0, but it must be at least 1"),
        (new().threads(0), "threads is 0, but it must be at least 1"),
        (new().alpha(0.0), "alpha is 0, but it must be between 1e-6 and 1e6"),
        (new().alpha(f64::NAN), "alpha is NaN, but it must be between 1e-6 and 1e6"),
        (
            new().cluster_selection_epsilon(-1.0),
            "cluster_selection_epsilon is -1, but it must be at least 0",
        ),
    ] {
        assert_eq!(refusal(settings, &[1.0; 20]), message);
    }
}

#[test]
fn bad_rows_are_counted_or_named() {
    let message = refusal(Hdbscan::new(), &[1.0; 8]);
    assert!(message.starts_with("min_samples is 5 but there are only 4 rows;"), "{message}");
    let message = refusal(Hdbscan::new(), &[f64::NAN; 20]);
    assert!(message.contains("only 0 rows without NaN or infinity, out of 10;"), "{message}");
    let message = refusal(Hdbscan::new().metric(Metric::Cosine), &[1.0, 2.0, 0.0, -0.0, 0.0, 0.0]);
    assert!(message.starts_with("row 1 (counting from 0) is all zeros"), "{message}");
}

#[test]
fn a_shape_must_fit_its_values() {
    let values = [0.0f32; 6];
    for points in [
        Points::new(&values, 4),
        Points::new(&values, 0),
        Points::new(&values[..0], 2),
        Points::strided(&values, [3, 2], [3, 1]),
        Points::strided(&values, [3, 2], [usize::MAX, usize::MAX]),
        Points::strided(&values, [1 << 31, 1], [0, 0]),
    ] {
        assert!(matches!(points, Err(Error::Shape { .. })), "{points:?}");
    }
}

#[test]
fn a_missing_device_is_named() {
    for device in [Device::Cuda(99), Device::Wgpu(99)] {
        let message = refusal(Hdbscan::new().device(device), &[1.0; 20]);
        assert!(message.starts_with(&format!("device {device} cannot be used: ")), "{message}");
    }
    assert_eq!(" CUDA:1".parse(), Ok(Device::Cuda(1)));
    for name in ["", "tpu", "cuda:", "cuda:-1", "cpu:0"] {
        assert!(matches!(name.parse::<Device>(), Err(Error::Parameter { name: "device", .. })));
    }
}

#[test]
#[cfg(feature = "gpu")]
fn a_driver_that_cuts_loops_short_gives_an_error_not_a_wrong_answer() {
    use spanwood::Search;

    use crate::engines::{assert_same, cpu, gpu};

    let (engine, table) = (gpu(Search::KdTree), clumps(8, 6000, 1, 1).on_grid(1e7));
    let settings = Hdbscan::new().min_samples(3000);
    match settings.clone().device(engine.device).search(engine.search).fit(table.points()) {
        Ok(found) => {
            assert_same(&found, &cpu(Search::KdTree).fit(&settings, table.points()), engine)
        }
        Err(error) => {
            assert!(engine.software && error.to_string().contains("long loops"), "{error}")
        }
    }
}

#[test]
fn every_stage_is_reported_and_can_be_cancelled() {
    let table = clumps(6, 500, 3, 4);
    for engine in engines() {
        let settings = Hdbscan::new().device(engine.device).search(engine.search);
        for stage in STAGES {
            let stop = |progress: Progress| match progress.stage == stage {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
            assert_eq!(settings.fit_with(table.points(), stop).unwrap_err(), Error::Cancelled);
        }
        let reports = Mutex::new(Vec::new());
        let record = |progress| {
            reports.lock().unwrap().push(progress);
            ControlFlow::Continue(())
        };
        assert!(settings.fit_with(table.points(), record).unwrap().n_clusters() > 1);
        let mut reports = reports.into_inner().unwrap();
        assert!(reports.iter().all(|report| (0.0..=1.0).contains(&report.fraction)));
        reports.dedup_by_key(|report| report.stage);
        let starts: Vec<_> = reports.iter().map(|report| (report.stage, report.fraction)).collect();
        assert_eq!(starts, STAGES.map(|stage| (stage, 0.0)));
    }
}

#[test]
fn every_stage_of_k_means_can_be_cancelled() {
    let table = clumps(1, 500, 3, 9);
    for engine in backends() {
        for stage in [Stage::Preparing, Stage::Seeding, Stage::Iterating] {
            let stop = |progress: Progress| match progress.stage == stage {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
            let result = KMeans::new(9).device(engine.device).fit_with(table.points(), stop);
            assert_eq!(result.unwrap_err(), Error::Cancelled);
        }
    }
}
