//! Predictions, trees and models, on inputs whose answers can be worked out.

use spanwood::stitch::Grid;
use spanwood::{
    ColumnRule, Columns, Error, Graph, Hdbscan, Init, KMeans, Metric, Model, Points, SavedCentres,
    SparseDistances, cancel_when, check_memory,
};

fn line(values: &[f64]) -> Points<'_> {
    Points::new(values, 1).unwrap()
}

#[test]
fn kmeans_weighs_predicts_and_transforms() {
    let settings = KMeans::new(2).init(Init::Centres(vec![0.0, 9.0]));
    let fit = settings.fit_weighted(line(&[0.0, 4.0, 10.0]), &[3.0, 1.0, 2.0]).unwrap();
    assert_eq!((fit.centres(), fit.inertia()), (&[1.0, 10.0][..], 12.0));

    let new = line(&[5.5, 12.0, -1.0]);
    let found = settings.predict(fit.centres(), new).unwrap();
    assert_eq!((found.labels(), found.distances()), (&[0, 1, 0][..], &[4.5, 2.0, 2.0][..]));
    assert_eq!(found.inertia(), 28.25);
    let distances = settings.transform(fit.centres(), new).unwrap().distances;
    assert_eq!(distances, [4.5, 4.5, 11.0, 2.0, 2.0, 11.0]);
    let quick = settings.clone().distances(false).predict(fit.centres(), new).unwrap();
    assert!(quick.distances().is_empty() && quick.labels() == found.labels());

    for centres in [&[1.0][..], &[], &[1.0, f64::NAN]] {
        assert!(matches!(settings.predict(centres, new), Err(Error::Shape { .. })));
        assert!(matches!(settings.transform(centres, new), Err(Error::Shape { .. })));
    }
    assert!(KMeans::new(0).predict(&[], new).is_err());
}

#[test]
fn the_hierarchy_is_typed() {
    let points = line(&[0.0, 1.0, f64::NAN, 5.0, 7.0]);
    let fit = Hdbscan::new().min_cluster_size(2).min_samples(1).fit(points).unwrap();
    let tree = fit.condensed_tree();
    let edges = Vec::from_iter(tree.edges.iter().map(|e| (e.parent, e.child, e.lambda, e.size)));
    let rows = [(6, 0, 1.0, 1), (6, 1, 1.0, 1), (7, 3, 0.5, 1), (7, 4, 0.5, 1)];
    assert_eq!((&edges[..2], &edges[2..]), (&[(5, 6, 0.25, 2), (5, 7, 0.25, 2)][..], &rows[..]));
    assert_eq!(tree.selected, [6, 7]);

    let merges =
        Vec::from_iter(fit.linkage().unwrap().iter().map(|m| (m.a, m.b, m.distance, m.size)));
    assert_eq!(merges, [(0, 1, 1.0, 2), (3, 4, 2.0, 2), (5, 6, 4.0, 4), (2, 7, f64::INFINITY, 5)]);
    let icicle = fit.icicle().unwrap();
    assert_eq!((icicle.bars[0].across, icicle.splits[0].across), ([0.0, 4.0], [1.0, 3.0]));
    assert!((icicle.splits[0].distance - 4.0).abs() < 0.02);
    assert_eq!(fit.centroids(points).unwrap(), [0.5, 6.0]);
    assert_eq!(
        [2, 3].map(|rank| fit.spanning_tree_edge(rank).map(|e| e.weight)),
        [Some(4.0), None]
    );
    assert_eq!(cancel_when(|| true, || fit.linkage()), Err(Error::Cancelled));
}

#[test]
fn sparse_distances_are_checked() {
    let settings = Hdbscan::new().min_cluster_size(2).min_samples(1);
    let path = Graph::new(&[0, 1, 2], &[1, 2, 3]).unwrap().weights(&[1.0, 9.0, 1.0]).unwrap();
    let fit = settings.clone().metric(Metric::Precomputed).fit_graph(path).unwrap();
    let distances = SparseDistances::new(&fit, 2, [&[0, 1], &[3, 0]], &[0.5, 0.5]).unwrap();
    let predictor = fit.precomputed_predictor().unwrap();
    let labels = |rows| predictor.predict_sparse(&distances.slice(rows)).unwrap().labels().to_vec();
    assert_eq!([0..2, 1..9, 5..9].map(labels), [vec![1, 0], vec![0], vec![]]);

    assert!(SparseDistances::new(&fit, 1, [&[0, 0], &[3]], &[0.5]).is_err());
    assert!(SparseDistances::new(&fit, usize::MAX, [&[], &[]], &[]).is_err());
    let values = Vec::from_iter((0..16).map(f64::from));
    let square = Points::new(&values, 4).unwrap();
    let other = settings.fit(square).unwrap().predictor(square).unwrap();
    assert!(other.predict_sparse(&distances).is_err());
}

#[test]
fn a_model_is_made_of_centres_and_columns() {
    let mut centres = SavedCentres::new(line(&[-1.0, 1.0]), Metric::Euclidean).unwrap();
    let rules = vec![ColumnRule { fill: 130.0, centre: 100.0, spread: 10.0 }];
    let columns = Columns { rules, ..Columns::default() };
    let model = || Model::from_centres(centres.clone()).unwrap();
    let mut file = Vec::new();
    model().with_columns(columns).unwrap().write(&mut file).unwrap();
    let read = Model::read(&file[..]).unwrap();
    assert_eq!(read.predict(line(&[95.0, 101.0])).unwrap(), [0, 1]);
    assert_eq!(read.centres().unwrap().values(), [-1.0, 1.0]);
    assert_eq!(read.columns().restore(0, 1.0), 110.0);

    assert!(model().with_columns(Columns { names: vec![None; 2], ..Columns::default() }).is_err());
    centres.labels = vec![2];
    assert!(Model::from_centres(centres).is_err());
}

#[test]
fn numbers_out_of_range_do_not_panic() {
    assert_eq!([Grid::new(2, 3).cell(10), Grid::new(0, 3).cell(1)], [[1, 1], [0, 0]]);
    assert!(matches!(check_memory(usize::MAX, "all of it"), Err(Error::OutOfMemory { .. })));
}
