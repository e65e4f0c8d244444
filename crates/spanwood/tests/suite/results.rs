//! What is read off the hierarchy, on inputs whose answers can be worked out.

use spanwood::{Hdbscan, Metric, NOISE, Points, Selection};

use crate::data::clumps;

/// Four clumps of three with steps of 1. Gaps of 3 and 5 pair them, and 30 parts the pairs.
const LINE: [f64; 13] = [0., 1., 2., 5., 6., 7., 37., 38., 39., 44., 45., 46., 200.];

fn line(settings: Hdbscan) -> Vec<i32> {
    let settings = settings.min_cluster_size(3).min_samples(1);
    settings.fit(Points::new(&LINE, 1).unwrap()).unwrap().labels().to_vec()
}

fn by_clump(labels: [i32; 4]) -> Vec<i32> {
    labels.into_iter().flat_map(|label| [label; 3]).chain([NOISE]).collect()
}

#[test]
fn epsilon_merges_clusters_that_part_below_it() {
    for method in [Selection::ExcessOfMass, Selection::Leaf] {
        let at = |epsilon| {
            Hdbscan::new().cluster_selection_method(method).cluster_selection_epsilon(epsilon)
        };
        assert_eq!(line(at(0.0)), by_clump([0, 1, 2, 3]));
        assert_eq!(line(at(3.0)), by_clump([0, 1, 2, 3]));
        assert_eq!(line(at(4.0)), by_clump([0, 0, 1, 2]));
        assert_eq!(line(at(6.0)), by_clump([0, 0, 1, 1]));
        assert_eq!(line(at(50.0)), by_clump([0, 0, 1, 1]));
        assert_eq!(line(at(50.0).allow_single_cluster(true)), by_clump([0; 4]));
        assert_eq!(line(at(154.0).allow_single_cluster(true)), [0; 13]);
    }
}

#[test]
fn the_dbscan_cut_keeps_lighter_edges_and_large_parts() {
    let found = Hdbscan::new().min_samples(1).fit(Points::new(&LINE, 1).unwrap()).unwrap();
    assert_eq!(found.dbscan(1.0, 2).unwrap(), [NOISE; 13]);
    assert_eq!(found.dbscan(3.0, 2).unwrap(), by_clump([0, 1, 2, 3]));
    assert_eq!(found.dbscan(3.5, 2).unwrap(), by_clump([0, 0, 1, 2]));
    assert_eq!(found.dbscan(3.5, 4).unwrap(), by_clump([0, 0, NOISE, NOISE]));
}

#[test]
fn centres_are_those_of_their_definitions() {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for (columns, metric) in [(2, Metric::Euclidean), (30, Metric::Euclidean), (5, Metric::Cosine)]
    {
        let distance = |a: &[f64], b: &[f64]| match metric {
            Metric::Cosine => 1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt(),
            _ => a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt(),
        };
        let table = clumps(9, 1500, columns, 4);
        let rows: Vec<&[f64]> = table.rows().collect();
        let found = Hdbscan::new().min_cluster_size(40).metric(metric).fit(table.points()).unwrap();
        let (centroids, medoids) =
            (found.centroids(table.points()).unwrap(), found.medoids(table.points()).unwrap());
        assert!(found.n_clusters() > 1);
        for cluster in 0..found.n_clusters() {
            let members = || (0..1500).filter(|&row| found.labels()[row] == cluster as i32);
            let sum = |term: &dyn Fn(&[f64]) -> f64| -> f64 {
                members().map(|row| found.probabilities()[row] * term(rows[row])).sum()
            };
            for (column, value) in centroids[cluster * columns..][..columns].iter().enumerate() {
                assert!((value - sum(&|row| row[column]) / sum(&|_| 1.0)).abs() < 1e-12);
            }
            let totals = members().map(|own| (sum(&|row| distance(rows[own], row)), own));
            assert_eq!(medoids[cluster], totals.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1);
        }
    }
}
