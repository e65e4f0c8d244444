"""Arrays that are on a CUDA GPU. It needs one, with PyTorch, CuPy and JAX: `pytest tests/cuda`."""

import gc
import json
import os
import pickle

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from torch.profiler import ProfilerActivity, profile

from spanwood import (
    DBSCAN,
    HDBSCAN,
    KMeans,
    NearestNeighbors,
    label_successors,
    single_linkage,
    spanning_forest,
)

jax.config.update("jax_enable_x64", True)

LIBRARIES = {
    "torch": lambda values: torch.tensor(values, device="cuda"),
    "cupy": cupy.asarray,
    "jax": jax.numpy.asarray,
}


@pytest.fixture(params=LIBRARIES)
def place(request):
    return LIBRARIES[request.param]


@pytest.fixture
def graph():
    rng = np.random.default_rng(0)
    return *rng.integers(0, 30_000, (2, 100_000)), rng.random(100_000, np.float32)


def assert_on_gpu(found, like, expected):
    assert type(found) is type(like)
    assert found.__dlpack_device__() == like.__dlpack_device__()
    assert_array_equal(cupy.from_dlpack(found).get(), expected, strict=True)


@pytest.mark.parametrize("device", ["auto", "cuda", "cpu"])
def test_input_on_a_gpu_gives_output_there(graph, blobs, place, device):
    lists = [place(values) for values in graph]
    found, expected = spanning_forest(*lists, device=device), spanning_forest(*graph, device="cpu")
    assert found.device == ("cpu" if device == "cpu" else "cuda:0")
    assert found.weight == expected.weight
    assert_on_gpu(found.edges, lists[0], expected.edges)
    assert_on_gpu(found.labels, lists[0], expected.labels)

    found = label_successors(lists[0][:30_001], device=device)
    expected = label_successors(graph[0][:30_001], device="cpu")
    assert_on_gpu(found.labels, lists[0], expected.labels)
    assert_on_gpu(found.on_cycle, lists[0], expected.on_cycle)

    assert_on_gpu(single_linkage(place(blobs), device=device), lists[0], single_linkage(blobs))


@pytest.mark.parametrize("device", ["auto", "cpu"])
@pytest.mark.parametrize(("metric", "columns"), [("l2", 3), ("cosine", 50), ("haversine", 2)])
def test_queries_on_a_gpu_find_their_neighbours_there(place, metric, columns, device):
    rng = np.random.default_rng(2)
    X, queries = np.split(rng.uniform(-1, 1, (30_500, columns)).astype(np.float32), [30_000])
    X[-900:] = X[:300].repeat(3, axis=0)
    expected = NearestNeighbors(metric=metric, device="cpu").fit(X)
    model = NearestNeighbors(metric=metric, device=device).fit(place(X))
    for k in (1, 16, 50, 100):
        for given, asked in (None, None), (place(queries), queries):
            for pair in zip(model.kneighbors(given, k), expected.kneighbors(asked, k), strict=True):
                assert_on_gpu(pair[0], place(X), pair[1])
    assert_array_equal(model.kneighbors(queries), expected.kneighbors(queries))
    assert_on_gpu(expected.kneighbors(place(queries))[1], place(X), model.kneighbors(queries)[1])
    radius = np.median(expected.kneighbors(queries, 40)[0][:, -1])
    found = model.radius_neighbors_graph(place(queries), radius, "distance")
    assert_array_equal(
        found.data, expected.radius_neighbors_graph(queries, radius, "distance").data
    )
    assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors(), expected.kneighbors())


def test_jax_without_64_bits_gets_its_neighbours_on_the_gpu():
    with jax.enable_x64(False):
        distances, rows = NearestNeighbors(1).fit(jax.numpy.array([[0.0], [3], [4]])).kneighbors()
        assert isinstance(distances, jax.Array)
        assert isinstance(rows, jax.Array)
        assert (distances.tolist(), rows.tolist()) == ([[3], [1], [1]], [[1], [2], [1]])


def test_lists_may_be_mixed_or_empty(graph, place):
    weight = place(graph[2])
    assert_on_gpu(spanning_forest(*graph[:2], weight).edges, weight, spanning_forest(*graph).edges)
    nothing = place(np.zeros(0, np.int32))
    assert_on_gpu(spanning_forest(nothing, nothing).edges, nothing, np.zeros(0, np.int32))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int16])
def test_kmeans_equals_the_cpus(place, metric, dtype):
    rng = np.random.default_rng(1)
    X, weights = (99 * rng.standard_normal((5000, 50))).astype(dtype), rng.random(5000)
    for start in ("k-means++", X[:40]):
        expected = KMeans(40, init=start, metric=metric, random_state=0, device="cpu")
        found = KMeans(40, init=start, metric=metric, random_state=0)
        if not isinstance(start, str):
            found.set_params(init=place(start))
        expected.fit(X, sample_weight=weights)
        found.fit(place(X.T).T, sample_weight=place(weights))
        assert (found.device_, found.inertia_) == ("cuda:0", expected.inertia_)
        assert_array_equal(found.cluster_centers_, expected.cluster_centers_, strict=True)
        assert_array_equal(found.predict(place(X)), expected.predict(X), strict=True)
        assert_array_equal(found.transform(place(X)), expected.transform(X), strict=True)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int16])
@pytest.mark.parametrize("columns", [3, 50])
def test_hdbscan_equals_the_cpus(place, metric, dtype, columns):
    rng = np.random.default_rng(1)
    X = 99 * rng.standard_normal((9, columns)).repeat(500, 0) + 9 * rng.random((4500, columns))
    X = X.astype(dtype)[rng.integers(0, 4500, 5000)]
    settings = {"min_cluster_size": 30, "metric": metric, "store_centers": "both"}
    found, expected = HDBSCAN(**settings).fit(place(X)), HDBSCAN(**settings, device="cpu").fit(X)
    assert (found.device_, found.n_features_in_) == ("cuda:0", columns)
    for name in ["labels_", "probabilities_", "core_distances_", "centroids_", "medoids_"]:
        assert_array_equal(getattr(found, name), getattr(expected, name), name)


@pytest.mark.parametrize("device", ["auto", "cpu"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("settings", "weight"),
    [
        ({}, None),
        ({}, 2),
        ({}, 0.5),
        ({"algorithm": "brute"}, None),
        ({"boxsize": 3}, None),
        ({"metric": "cosine", "eps": 5e-5}, None),
        ({"min_samples": 10**6}, None),
    ],
)
def test_dbscan_equals_the_cpus(settings, weight, dtype, device):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((60_000, 3)).astype(dtype)[rng.integers(0, 60_000, 70_000)]
    X[[5, 70], 1] = np.nan, np.inf
    settings, weights = {"eps": 0.08} | settings, weight and np.full(len(X), weight)
    expected = DBSCAN(**settings, device="cpu").fit(X, sample_weight=weights)
    found = DBSCAN(**settings, device=device).fit(cupy.asarray(X), sample_weight=weights)
    is_on_gpu = device == "auto" and not {"boxsize", "min_samples"} & settings.keys() and not weight
    assert found.device_ == "cuda:0" or not is_on_gpu
    for name in ["labels_", "core_sample_indices_", "components_"]:
        assert_array_equal(getattr(found, name), getattr(expected, name), name)


def test_views_gradients_and_bfloat16(blobs):
    X = torch.tensor(blobs, device="cuda", requires_grad=True)
    for view in (
        X,
        X.T.contiguous().T,
        X[5::2, 1:],
        X[::7, :2],
        X.repeat(1, 4).T[1:3].T,
        X.bfloat16(),
    ):
        expected = HDBSCAN().fit(view.detach().double().cpu().numpy())
        assert_array_equal(HDBSCAN().fit(view).core_distances_, expected.core_distances_)
    backwards = HDBSCAN().fit(cupy.asarray(blobs)[::-1, ::-1])
    assert_array_equal(backwards.labels_, HDBSCAN().fit(blobs[::-1, ::-1]).labels_)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_model_has_its_own_rows_on_the_gpu(blobs, dtype):
    table = blobs.astype(dtype).repeat(3, axis=1)
    for place in (LIBRARIES["torch"], cupy.asarray):
        for view in (lambda X: X, lambda X: X[::2, :2], lambda X: X.T[:40]):
            expected, X = HDBSCAN(device="cpu").fit(view(table)), place(table)
            model, new = HDBSCAN().fit(view(X)), view(table) + 0.1
            X[...] = 0
            for found in (model, pickle.loads(pickle.dumps(model))):
                assert_array_equal(found.predict(new), expected.predict(new))
                assert_array_equal(found.membership(), expected.membership())
                for rows, same in zip(found.exemplars_, expected.exemplars_, strict=True):
                    assert_array_equal(rows, same, strict=True)


def test_bfloat16_on_the_host(blobs):
    X = torch.tensor(blobs, requires_grad=True).bfloat16()
    expected = HDBSCAN().fit(X.detach().double().numpy())
    assert_array_equal(HDBSCAN().fit(X).core_distances_, expected.core_distances_)
    assert KMeans(3, init=X[:3]).fit(X, sample_weight=X[:, 0].abs()).n_iter_ > 0


def test_jax_without_64_bits_does_not_round_a_linkage(blobs):
    X = blobs.astype(np.float32)
    with jax.enable_x64(False):
        assert_array_equal(single_linkage(jax.numpy.asarray(X)), single_linkage(X), strict=True)
        assert isinstance(label_successors(jax.numpy.arange(9)).labels, jax.Array)


def test_columns_of_a_table(graph):
    table = cupy.asarray(np.stack(graph, axis=1).astype(np.int32))[::-1]
    expected = spanning_forest(graph[0][::-1], graph[1][::-1])
    assert_on_gpu(spanning_forest(table[:, 0], table[:, 1]).edges, table, expected.edges)


def test_work_queued_on_another_stream_is_awaited():
    label_successors(torch.arange(9, device="cuda"))
    successor = torch.zeros(1000, dtype=torch.int32, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**9)
        successor += torch.arange(1000, dtype=torch.int32, device="cuda")
    assert label_successors(successor).n_components == 1000


def test_coordinates_do_not_visit_the_host(tmp_path):
    X = torch.randn(20_000, 512, device="cuda")
    with profile(activities=[ProfilerActivity.CUDA]) as recording:
        HDBSCAN().fit(X)
    recording.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    copies = [e for e in events if e.get("cat") == "gpu_memcpy" and "DtoD" not in e["name"]]
    assert 0 < sum(copy["args"]["bytes"] for copy in copies) < X.nbytes / 10


def test_results_are_freed(place):
    successor = place(np.zeros(10_000_000, np.int32))
    free = []
    for _ in range(12):
        assert label_successors(successor).n_components == 1
        gc.collect()
        free.append(torch.cuda.mem_get_info()[0])
    assert free[2] - free[-1] < 100e6


def test_bad_values_are_named(place):
    ends = place(np.array([0, 1, 7]))
    with pytest.raises(ValueError, match=r"successor\[2\] is 7"):
        label_successors(ends)
    with pytest.raises(ValueError, match=r"weight\[1\] is NaN"):
        spanning_forest(ends, ends, place(np.array([0, np.nan, 1])))
    with pytest.raises(ValueError, match="source holds floats"):
        spanning_forest(ends * 1.0, ends)
    with pytest.raises(ValueError, match=r"X has shape \(3,\)"):
        HDBSCAN().fit(ends)
