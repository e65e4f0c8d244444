//! Searches within cells, against sorting every distance.

use std::sync::Arc;

use spanwood::{Metric, Points, Stage};
use spanwood_core::{Distances, Norm, Random, Reader, Source, Span, UniquePoints};

use crate::neighbours::backends;

const POINTS: u32 = 420;

/// Small integers, so sums are exact and ties are many.
fn points(stride: usize) -> UniquePoints<f32> {
    let value = |at| (4.0 * Random(stride as u64).branch(at).uniform()).floor() as f32;
    let coordinates = (0..POINTS as usize * stride).map(value).collect();
    UniquePoints::numbered(coordinates, stride, vec![1; POINTS as usize])
}

/// The `k` of some candidates that are nearest to a query, by distance and then by number.
fn nearest(
    query: &[f32],
    points: &UniquePoints<f32>,
    candidates: impl Iterator<Item = u32>,
    (norm, k): (Norm, usize),
) -> Vec<(f32, u32)> {
    let distance = |point: u32| {
        let gaps = points.point(point as usize).iter().zip(query).map(|(a, b)| (a - b).abs());
        gaps.map(|gap| if norm == Norm::L1 { gap } else { gap * gap }).sum()
    };
    let mut list = Vec::from_iter(candidates.map(|point| (distance(point), point)));
    list.sort_by(|a, b| a.partial_cmp(b).unwrap());
    list[..k].to_vec()
}

#[test]
fn each_point_finds_the_nearest_that_share_a_cell_on_every_backend() {
    let span = Span::silent(Stage::Searching);
    // They overlap, and one fills its panels exactly.
    let cells = [
        (0..POINTS).step_by(2),
        (1..POINTS).step_by(2),
        (0..POINTS).step_by(5),
        (90..346).step_by(1),
    ];
    let cells = cells.map(Vec::from_iter);
    let some = Vec::from_iter((0..POINTS).rev().step_by(7));
    for (stride, norm, k) in [(20, Norm::SquaredL2, 9), (20, Norm::SquaredL2, 70), (6, Norm::L1, 1)]
    {
        let points = Arc::new(points(stride));
        let coordinates = points.coordinates[..80 * stride].iter().map(|value| 3.0 - value);
        let centres = Arc::new(UniquePoints::numbered(coordinates.collect(), stride, vec![1; 80]));
        let among = |set: &UniquePoints<f32>, own: u32, is_candidate: &dyn Fn(&u32) -> bool| {
            let candidates = (0..set.len() as u32).filter(is_candidate);
            nearest(points.point(own as usize), set, candidates, (norm, k))
        };
        let shares_cell = |a, b| a != b && cells.iter().any(|c| c.contains(&a) && c.contains(&b));
        let in_cells = (0..POINTS).flat_map(|a| among(&points, a, &|&b| shares_cell(a, b)));
        let in_cells: (Vec<f32>, Vec<u32>) = in_cells.unzip();
        let others = some.iter().flat_map(|&a| among(&points, a, &|&b| a != b));
        let others = Vec::from_iter(others.map(|(_, point)| point));
        let of_centres = some.iter().flat_map(|&a| among(&centres, a, &|_| true));
        let of_centres = Vec::from_iter(of_centres.map(|(_, centre)| centre));

        for (backend, name) in backends() {
            let backend: &dyn Distances<f32> = &*backend;
            let search = backend.cell_search(points.clone(), norm).unwrap();
            let found = search.nearest_in_cells(&cells, k, span).unwrap();
            assert_eq!((found.distances, found.points), in_cells, "{name}, k {k}");
            assert_eq!(search.nearest_others(&some, k, span).unwrap(), others, "{name}, k {k}");
            let found = search.nearest_centres(&some, centres.clone(), k, span).unwrap();
            assert_eq!(found, of_centres, "{name}, k {k}");
        }
    }
}

#[test]
fn prepared_points_have_one_order_and_one_projection_on_every_backend() {
    // Enough rows that some of their hashes collide, and then repeats of the first.
    let (rows, columns) = (200_000, 20);
    let value = |at| Random(7).branch(at % ((rows - 50) * columns)).uniform() as f32 - 0.5;
    let values = Vec::from_iter((0..rows * columns).map(value));
    let reader =
        Reader { points: Points::new(&values, columns).unwrap(), metric: Metric::Euclidean };
    let mut hashes =
        reader.map::<f32, _>(&Vec::from_iter(50..rows as u32), |_, row| Reader::hash(row));
    hashes.sort_unstable();
    assert!(hashes.windows(2).any(|pair| pair[0] == pair[1]));
    // Products with these are exact, whether or not a device fuses them with their sums.
    let directions =
        [1, 2].map(|step| Vec::from_iter((0..columns).map(|c| (c * step % 5) as f64 - 2.0)));

    let mut expected = None;
    for (backend, name) in backends() {
        let backend: &dyn Distances<f32> = &*backend;
        let (mut points, _) = backend.prepare(&Source::new(reader)).unwrap();
        let (first_rows, projections) =
            (points.rows().to_vec(), points.project(&directions).unwrap());
        let taken = points.take(&[900, 7]).unwrap().coordinates;
        points.select(&[0, 900, 2, 7]).unwrap();
        assert_eq!(points.rows(), [0, 1, 2, 3], "{name}");
        assert_eq!(points.take(&[1, 3]).unwrap().coordinates, taken, "{name}");
        assert_eq!(first_rows.len(), rows - 50, "{name}");
        let found = (first_rows, projections, taken);
        assert!(*expected.get_or_insert_with(|| found.clone()) == found, "{name}");
    }
}
