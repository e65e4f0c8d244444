//! Arrays of any type and layout, and copies of them.

use std::ops::ControlFlow::Continue;

use ndarray::{Array2, array, s};
use spanwood::array::{Array, CudaSpan, Kind, Memory};
use spanwood::{
    Error, Graph, Hdbscan, Metric, Model, Points, PointsBuf, SpanningForest, Successors,
    with_threads,
};

fn values(points: Result<Points, Error>) -> Vec<f64> {
    PointsBuf::copy(points.unwrap()).unwrap().into_f64().unwrap()
}

#[test]
fn an_array_must_lie_within_its_memory() {
    let whole = Array { shape: [3, 2], strides: [2, 1], ..Array::list(&[1_i16, 2, 3, 4, 5, 6]) };
    let inner = Array { shape: [2, 1], strides: [-2, isize::MIN], origin: 4, ..whole };
    assert_eq!(values(Points::from_array(inner)), [5.0, 3.0]);
    for array in [
        Array { origin: 1, ..whole },
        Array { origin: usize::MAX, ..whole },
        Array { strides: [-2, 1], ..whole },
        Array { strides: [isize::MAX, isize::MIN], ..whole },
        Array { kind: Kind::F32, ..whole },
        Array { shape: [0, 2], ..whole },
    ] {
        assert!(matches!(Points::from_array(array), Err(Error::Shape { .. })));
    }
}

#[test]
fn a_copy_keeps_its_precision_on_any_number_of_threads() {
    let by_column: Vec<f32> = (0..1_500_000).map(|at| at as f32).collect();
    let points = Points::strided(&by_column, [500_000, 3], [1, 500_000]).unwrap();
    let by_row = Vec::from_iter((0..1_500_000).map(|at| (at / 3 + at % 3 * 500_000) as f32));
    for copy in [PointsBuf::copy(points), with_threads(Some(3), || PointsBuf::on_host(points))] {
        let copy = copy.unwrap();
        assert!(copy.points().is_single_precision() && copy.into_f32().unwrap() == by_row);
    }
    let whole = Points::from_array(Array::list(&[16_777_217_i32])).unwrap();
    assert!(!PointsBuf::copy(whole).unwrap().points().is_single_precision());
    assert_eq!(values(Ok(whole)), [16_777_217.0]);
}

#[test]
fn ndarray_converts_in_any_order_and_direction() {
    let table = array![[1.0_f32, 2.0], [3.0, 4.0], [5.0, 6.0]];
    assert_eq!(values((&table).try_into()), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    assert_eq!(values(table.t().try_into()), [1.0, 3.0, 5.0, 2.0, 4.0, 6.0]);
    assert_eq!(values(table.slice(s![1..;-1, ..;-1]).try_into()), [6.0, 5.0, 4.0, 3.0]);

    let column = table.slice(s![.., 1..]);
    assert!(Points::try_from(column).unwrap_err().to_string().contains("as_standard_layout"));
    assert_eq!(values((&column.as_standard_layout()).try_into()), [2.0, 4.0, 6.0]);
    assert!(Points::try_from(&Array2::<f64>::zeros((0, 2))).is_err());
}

#[test]
fn the_graph_jobs_take_the_columns_of_a_table() {
    let table = Array::list(&[0_u8, 1, 5, 1, 2, 3, 2, 0, 4, 3, 3, 1]);
    let column = |origin| Array { shape: [4, 1], strides: [3, 1], origin, ..table };
    let graph = Graph::from_arrays(column(0), column(1), Some(column(2))).unwrap();
    let forest = SpanningForest::new().find_stored_with(graph, |_| Continue(())).unwrap();
    assert_eq!(forest.integer_weight(), Some(7));
    let (edges, labels) = forest.into_parts();
    assert!(edges.cuda().is_none());
    assert_eq!(edges.into_vec().unwrap(), [1, 2]);
    assert_eq!(labels.into_vec().unwrap(), [0, 0, 0, 1]);

    let label = |array| Successors::new().label_stored_with(array, |_| Continue(()));
    let (labels, on_cycle) = label(column(1)).unwrap().into_parts();
    assert_eq!(labels.into_vec().unwrap(), [0, 0, 0, 1]);
    assert_eq!(on_cycle.into_vec().unwrap(), [true; 4]);
    for (array, part) in [
        (Array::list(&[0.0; 4]), "holds floats"),
        (Array { shape: [4, 3], ..column(0) }, "has 3 columns"),
        (column(3), "but there are 12"),
    ] {
        assert!(label(array).unwrap_err().to_string().contains(part));
        assert!(Graph::from_arrays(column(0), array, None).unwrap_err().to_string().contains(part));
    }
}

#[test]
fn memory_on_a_missing_gpu_is_an_error_everywhere() {
    let points = Points::new(&[0.0, 1.0, 2.0, 10.0, 11.0, 12.0], 1).unwrap();
    let clustering = Hdbscan::new().min_cluster_size(3).fit(points).unwrap();
    // SAFETY: there is no such GPU, so nothing is read.
    let memory = Memory::Cuda(unsafe { CudaSpan::new(99, 0, 48) });
    let away = Points::from_array(Array { memory, ..points.array() }).unwrap();
    let nodes = Array { kind: Kind::I64, ..away.array() };
    let graph = Graph::from_arrays(nodes, nodes, None).unwrap();
    let errors = [
        PointsBuf::copy(away).err(),
        PointsBuf::on_host(away).err(),
        clustering.centroids(away).err(),
        clustering.medoids(away).err(),
        spanwood::Columns::default().prepared(away).err(),
        Model::hdbscan(clustering, Some(away)).err(),
        Hdbscan::new().metric(Metric::Precomputed).fit_graph(graph).err(),
        SpanningForest::new().find(graph).err(),
        spanwood::array::Stored::from(vec![1]).moved_to(Some(99)).err(),
    ];
    for error in errors {
        let error = error.unwrap().to_string();
        assert!(error.starts_with("device cuda:99 "), "{error}");
    }
}
