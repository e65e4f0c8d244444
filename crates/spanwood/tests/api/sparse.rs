//! Sparse points as input. Their results are compared with dense ones in `tests/test_sparse.py`.

use spanwood::{
    Dbcv, Dbscan, Error, Hdbscan, KMeans, Metric, Model, NearestNeighbors, Points, PointsBuf,
    SingleLinkage,
};

const STARTS: [usize; 5] = [0, 1, 3, 4, 6];
const INDICES: [u32; 6] = [2, 2, 7, 30, 8, 30];
const VALUES: [f32; 6] = [5.0, 5.0, 1.0, 9.0, 1.0, 9.0];

fn points() -> Points<'static> {
    Points::sparse(&STARTS, &INDICES, &VALUES, 40).unwrap()
}

#[test]
fn lists_that_are_no_matrix_are_refused() {
    let is_refused = |starts: &[usize], indices: &[u32], columns: usize| {
        matches!(Points::sparse(starts, indices, &[1.0, 2.0], columns), Err(Error::Shape { .. }))
    };
    assert!(!is_refused(&[0, 0, 2], &[1, 3], 4));
    for starts in [&[][..], &[0], &[1, 2], &[0, 1], &[0, 3], &[0, 3, 2]] {
        assert!(is_refused(starts, &[1, 3], 4), "{starts:?}");
    }
    for indices in [&[1][..], &[1, 1], &[3, 1], &[1, 4], &[1, 2, 3]] {
        assert!(is_refused(&[0, 2], indices, 4), "{indices:?}");
    }
    assert!(is_refused(&[0, 2], &[1, 3], 0) && is_refused(&[0, 2], &[1, 3], 1 << 31));
}

#[test]
fn a_copy_and_a_saved_model_stay_sparse() {
    let dense = PointsBuf::copy(points()).unwrap().into_f32().unwrap();
    assert_eq!((dense.len(), dense[47], dense.iter().sum::<f32>()), (160, 1.0, 30.0));
    let (clustering, mut file) =
        (Hdbscan::new().min_cluster_size(2).fit(points()).unwrap(), vec![]);
    Model::hdbscan(clustering, Some(points())).unwrap().write(&mut file).unwrap();
    let model = Model::read(&file[..]).unwrap();
    let (starts, indices, _) = model.points().unwrap().sparse_parts().unwrap();
    assert_eq!((starts, indices), (&STARTS[..], &INDICES[..]));
    assert_eq!(model.predict(Points::new(&dense, 40).unwrap()).unwrap(), [0, 0, 1, 1]);
    let merges = |points| SingleLinkage::new().fit(points).unwrap().merges().to_vec();
    assert_eq!(merges(points()), merges(Points::new(&dense, 40).unwrap()));
}

#[test]
fn what_needs_dense_points_says_so() {
    let hdbscan = Hdbscan::new().min_cluster_size(2);
    let mut errors = vec![
        hdbscan.fit(points()).unwrap().medoids(points()).unwrap_err(),
        Dbcv::new().score(points(), &[0, 0, 1, 1]).unwrap_err(),
        Dbscan::new(1.0).boxsize(&[9.0]).fit(points()).unwrap_err(),
    ];
    for metric in [Metric::Manhattan, Metric::Haversine, Metric::Precomputed] {
        errors.push(hdbscan.clone().metric(metric).fit(points()).unwrap_err());
        errors.push(Dbscan::new(1.0).metric(metric).fit(points()).unwrap_err());
        assert!(KMeans::new(2).metric(metric).fit(points()).is_err());
        assert!(NearestNeighbors::new().metric(metric).fit(points()).is_err());
    }
    assert!(errors.iter().all(|error| error.to_string().contains("sparse")), "{errors:?}");
}
