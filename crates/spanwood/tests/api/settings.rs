//! Settings through serde.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};
use spanwood::stitch::{Grid, Placer, Solve, Stitcher};
use spanwood::superpixels::{Linkage, Segmenter};
use spanwood::{
    Dbcv, Device, Hdbscan, Init, KMeans, Metric, Model, Points, Search, Selection, SingleLinkage,
    SpanningForest, Successors,
};

/// The `fields` give these settings, which survive being written, and no other field is taken.
#[track_caller]
fn check<T: Serialize + DeserializeOwned + Debug>(settings: T, mut fields: Value) {
    let read = |fields: &Value| from_value::<T>(fields.clone()).map(|read| format!("{read:?}"));
    assert_eq!(read(&fields).unwrap(), format!("{settings:?}"));
    assert_eq!(read(&json!(settings)).unwrap(), format!("{settings:?}"));
    fields["scaled"] = true.into();
    assert!(read(&fields).unwrap_err().to_string().contains("unknown field `scaled`"));
}

#[test]
fn every_job_reads_the_names_of_its_methods() {
    check(Hdbscan::new(), json!({}));
    check(
        (Hdbscan::new().min_samples(3).alpha(2.0).max_cluster_size(9).search(Search::BruteForce))
            .cluster_selection_method(Selection::Leaf)
            .cluster_selection_epsilon(f64::INFINITY),
        json!({
            "min_samples": 3, "alpha": 2, "max_cluster_size": 9, "search": "brute",
            "cluster_selection_method": "leaf", "cluster_selection_epsilon": "inf",
        }),
    );
    check(
        KMeans::new(3).init(Init::Random).n_init(2).seed(u64::MAX).tol(f64::INFINITY).threads(2),
        json!({
            "n_clusters": 3, "init": "random", "n_init": 2, "seed": u64::MAX, "tol": "inf",
            "threads": 2,
        }),
    );
    check(
        KMeans::new(1).init(Init::Centres(vec![0.5])),
        json!({ "n_clusters": 1, "init": { "centres": [0.5] } }),
    );
    check(Dbcv::new().dimensions(2.5), json!({ "dimensions": 2.5 }));
    check(Dbcv::new(), json!({ "dimensions": null }));
    check(SpanningForest::new().maximum(true), json!({ "maximum": true }));
    check(Successors::new().device(Device::Cuda(1)), json!({ "device": "cuda:1" }));
    check(SingleLinkage::new().metric(Metric::Cosine), json!({ "metric": "cosine" }));
    check(
        Segmenter::new().connectivity(8).linkage(Linkage::Minimum),
        json!({ "connectivity": 8, "linkage": "minimum" }),
    );
    check(Placer::new().tolerance(f64::INFINITY), json!({ "tolerance": "inf" }));
    check(
        Stitcher::new(Grid::new(2, 3).snake(true)).solve(Solve::Tree).overlap(15.0),
        json!({
            "layout": { "grid": { "rows": 2, "columns": 3, "snake": true } },
            "solve": "tree", "overlap": 15,
        }),
    );
}

#[test]
fn a_bad_value_is_named_with_its_bound() {
    let refusal = |fields| match from_value::<Hdbscan>(fields) {
        Ok(settings) => settings.validate().unwrap_err().to_string(),
        Err(error) => error.to_string(),
    };
    assert_eq!(
        refusal(json!({ "cluster_selection_method": "all" })),
        "cluster_selection_method is \"all\", but it must be eom or leaf"
    );
    assert_eq!(
        refusal(json!({ "alpha": "NaN" })),
        "alpha is NaN, but it must be between 1e-6 and 1e6"
    );
    assert!(refusal(json!({ "alpha": null })).contains("expected a number"));
}

#[test]
fn a_model_holds_the_settings_that_decide_its_result_exactly() {
    let points = Points::new(&[0.0, 1.0, 2.0, 10.0, 11.0, 12.0], 1).unwrap();
    let saved = |settings: Hdbscan| {
        let (mut file, fit) = (Vec::new(), settings.clone().threads(2).fit(points).unwrap());
        Model::hdbscan(fit, Some(points)).unwrap().write(&mut file).unwrap();
        assert_eq!(Model::read(&file[..]).unwrap().clustering().unwrap().settings(), &settings);
        let length = u64::from_le_bytes(file[..8].try_into().unwrap()) as usize;
        serde_json::from_slice::<Value>(&file[8..][..length]).unwrap()["__metadata__"].take()
    };
    let plain = Hdbscan::new().min_samples(2);
    assert_eq!(saved(plain.clone().max_cluster_size(usize::MAX)).as_object().unwrap().len(), 13);
    let texts = saved(
        (plain.alpha(0.1 + 0.2).max_cluster_size(4).cluster_selection_epsilon(f64::INFINITY))
            .cluster_selection_epsilon_max(1e21)
            .cluster_selection_persistence(2.0),
    );
    for (name, text) in [
        ("alpha", "0.30000000000000004"),
        ("max_cluster_size", "4"),
        ("cluster_selection_epsilon", "inf"),
        ("cluster_selection_epsilon_max", "1e21"),
        ("cluster_selection_persistence", "2.0"),
        ("allow_single_cluster", "false"),
    ] {
        assert_eq!(texts[name], text);
    }
}
