"""DBSCAN, against its definition and against scikit-learn."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from sklearn import cluster
from sklearn.utils.estimator_checks import parametrize_with_checks

import spanwood
from spanwood import DBSCAN, NearestNeighbors

MODELS = Path(__file__).with_name("models")
POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}


def distances(queries, X, metric, box=None):
    steps = abs(queries[:, None] - X).astype(float)
    if box is not None:
        steps = np.where(box > 0, np.minimum(steps, box - steps), steps)
    return np.linalg.norm(steps, POWERS[metric], axis=2)


def plain(X, eps, min_samples, metric, weights=None, box=None):
    """The core rows, and the labels of those."""
    near = distances(X, X, metric, box) <= eps
    weights = np.ones(len(X)) if weights is None else weights
    cores = np.flatnonzero([math.fsum(weights[row]) >= min_samples for row in near])
    return cores, connected_components(near[np.ix_(cores, cores)])[1]


def assert_join_nearest_cores(labels, to_cores, core_labels, eps):
    nearest = to_cores.min(axis=1, initial=np.inf)
    assert_array_equal(labels == -1, nearest > eps)
    is_fair = (to_cores == nearest[:, None]) & (core_labels == labels[:, None])
    assert is_fair[labels >= 0].any(axis=1).all()


def lattice(seed):
    """Whole numbers, so that sums are exact and ties and copies abound; and settings for them."""
    rng = np.random.default_rng(seed)
    columns, side = [(1, 400), (2, 40), (3, 12), (5, 6), (20, 2)][seed % 5]
    X = rng.integers(0, side, (rng.integers(1, 700), columns)).astype(["f4", "f8"][seed % 2])
    metric = list(POWERS)[seed % 3]
    eps = max(np.quantile(distances(X, X, metric), rng.choice([0.003, 0.01, 0.03])).round(), 1)
    return rng, X, side, {"eps": eps, "min_samples": int(rng.integers(1, 14)), "metric": metric}


@parametrize_with_checks([DBSCAN()])
def test_estimator_checks(estimator, check):
    check(estimator)


def check_case(seed, device):
    rng, X, side, settings = lattice(seed)
    kinds = [None, rng.integers(1, 4, len(X)), rng.integers(-2, 9, len(X)) / 4 + 0.125]
    weights, box = kinds[seed // 5 % 3], None
    if seed % 4 == 3 and side > 2 * settings["eps"]:
        box = np.where(np.arange(X.shape[1]) == 1, 0, side)
    model = DBSCAN(**settings, boxsize=box, device=device).fit(X, sample_weight=weights)
    cores, labels = plain(X, **settings, weights=weights, box=box)
    assert_array_equal(model.core_sample_indices_, cores)
    assert_array_equal(model.labels_[cores], labels)
    new = np.minimum(X[:50] + 0.5, side - 0.5)
    for rows, found in ((X, model.labels_), (new, model.predict(new))):
        to_cores = distances(rows, X[cores], settings["metric"], box)
        assert_join_nearest_cores(found, to_cores, labels, settings["eps"])
    assert_array_equal(model.predict(X), model.labels_)

    order = rng.permutation(len(X))
    other = DBSCAN(**settings, boxsize=box, algorithm="brute", device="cpu", n_jobs=1)
    other.fit(X[order], sample_weight=None if weights is None else weights[order])
    pairs = set(zip(model.labels_[order], other.labels_, strict=True))
    assert len(pairs) == len(set(model.labels_)) == len(set(other.labels_))


@pytest.mark.parametrize("seed", range(120))
def test_the_definition_holds_in_any_order_of_rows(seed):
    check_case(seed, "cpu")


def check_light_rows(seed, device):
    """Rows that need tens or hundreds of neighbours, some of no weight, to be core rows."""
    rng = np.random.default_rng(seed)
    columns, side = [(2, 40), (20, 2)][seed % 2]
    X, weights = rng.integers(0, side, (900, columns)), rng.integers(0, 5, 900) / 64
    eps = np.quantile(distances(X, X, "manhattan"), [0.04, 0.3, 0.6][seed % 3]).round()
    near = distances(X, X, "manhattan") <= eps
    settings = {"eps": eps, "min_samples": max(int(np.median(near @ weights)), 1)}
    model = DBSCAN(**settings, metric="manhattan", device=device).fit(X, sample_weight=weights)
    cores, _ = plain(X, **settings, metric="manhattan", weights=weights)
    assert 0 < len(cores) < len(X)
    assert_array_equal(model.core_sample_indices_, cores)


@pytest.mark.parametrize("seed", range(6))
def test_light_rows_are_weighed_as_far_as_need_be(seed):
    check_light_rows(seed, "cpu")


@pytest.mark.parametrize("seed", [1, 2])
def test_light_rows_on_a_gpu(gpu, seed):
    check_light_rows(seed, gpu)


@pytest.mark.parametrize("seed", [0, 6, 12, 24, 27])
def test_the_definition_holds_on_a_gpu(seed, gpu):
    check_case(seed, gpu)


@pytest.mark.parametrize(
    ("metric", "eps"), [("euclidean", 0.02), ("cosine", 3e-6), ("haversine", 0.02)]
)
def test_core_rows_and_noise_are_scikit_learns(metric, eps):
    X = np.random.default_rng(0).normal(0, 0.3, (12_000 if metric != "cosine" else 3000, 2))
    ours, theirs = (kind(eps, metric=metric).fit(X) for kind in (DBSCAN, cluster.DBSCAN))
    cores = theirs.core_sample_indices_
    assert theirs.labels_.max() > 0
    assert_array_equal(ours.core_sample_indices_, cores)
    assert_array_equal(ours.labels_[cores], theirs.labels_[cores])
    assert_array_equal(ours.labels_ == -1, theirs.labels_ == -1)
    assert_array_equal(ours.components_, theirs.components_)


def test_a_new_fit_has_its_own_core_rows():
    model = DBSCAN(1, min_samples=3)
    assert not hasattr(model, "core_sample_indices_")
    assert model.fit([[0], [1], [2], [9]]).core_sample_indices_.tolist() == [1]
    assert model.fit([[9], [0], [1], [2]]).core_sample_indices_.tolist() == [2]


def test_given_distances_are_as_their_points(blobs):
    expected, new = DBSCAN(0.6).fit(blobs), blobs[:40] + 0.1
    search = NearestNeighbors(radius=0.9).fit(blobs)
    sparse = [search.radius_neighbors_graph(rows, mode="distance") for rows in (None, new)]
    for fitted, queries in (sparse, [distances(rows, blobs, "euclidean") for rows in (blobs, new)]):
        model = DBSCAN(0.6, metric="precomputed").fit(fitted)
        assert_array_equal(model.labels_, expected.labels_)
        assert_array_equal(model.predict(queries), expected.predict(new))
    model = DBSCAN(0.36, metric="sqeuclidean").fit(blobs)
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(model.predict(new), expected.predict(new))


def test_a_cluster_reaches_across_the_corner_of_a_box():
    X = [[0.01, 9.99], [9.99, 0.01], [-0.01, 29.99], [5, 5]]
    assert DBSCAN(0.05, min_samples=3, boxsize=10).fit_predict(X).tolist() == [0, 0, 0, -1]
    assert DBSCAN(0.05, min_samples=1, boxsize=[10, 0]).fit_predict(X).tolist() == [0, 1, 2, 3]


def test_a_radius_that_holds_everything_lists_nothing():
    X = np.random.default_rng(0).random((300_000, 3))
    for rows, eps in ((X, 1.2), (X, np.inf), (np.ones_like(X), 1e-3)):
        assert not DBSCAN(eps, min_samples=10, device="cpu").fit_predict(rows).any()


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_rows_that_are_not_finite_are_left_out(metric):
    X = np.float32([[0], [np.nan], [1], [np.inf], [5]])
    model = DBSCAN(1, min_samples=2, metric=metric).fit(X)
    assert model.labels_.tolist() == model.predict(X).tolist() == [0, -3, 0, -2, -1]
    for labels, eps in (([0, -3, 0, -2, 0], 99), ([-1, -3, -1, -2, -1], 0.1)):
        assert DBSCAN(eps, min_samples=2, metric=metric).fit_predict(X).tolist() == labels
    assert DBSCAN().fit_predict(X[[1, 3]]).tolist() == [-3, -2]


def test_a_huge_value_hides_no_small_distance():
    X = np.float32([[0], [1e-9], [3e-9], [3e38]])
    model = DBSCAN(1.5e-9, min_samples=2).fit(X)
    assert model.labels_.tolist() == [0, 0, -1, -1]
    assert model.predict(np.float32([[2e-9], [-3e38], [4e-9]])).tolist() == [0, -1, -1]


def test_a_query_that_is_too_far_is_named():
    with pytest.raises(ValueError, match="row 1 "):
        DBSCAN(0.4, min_samples=1).fit([[0], [1], [2]]).predict([[0], [1.7e308]])


def test_weights_sum_as_they_are_written():
    for weights in ([0.7, 0.2, 0.1], [0.1, 0.2, 0.7]):
        model = DBSCAN(9, min_samples=1).fit([[0], [1], [2]], sample_weight=weights)
        assert model.labels_.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    "settings", [{"boxsize": [40, 0, 40]}, {"metric": "minkowski", "p": 3}, {"eps": np.inf}]
)
def test_a_model_stands_alone_and_opens_whole(settings, blobs, tmp_path):
    model, new = DBSCAN(**settings).fit(blobs), blobs + 0.1
    expected, components = model.predict(new), model.components_
    blobs += 3
    model.save(tmp_path / "model")
    for opened in (spanwood.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert opened.get_params() == model.get_params()
        assert_array_equal(opened.labels_, model.labels_)
        assert_array_equal(opened.components_, components)
        assert_array_equal(opened.predict(new), expected)


def test_clusters_are_described():
    X = [[99], [0], [1], [9], [10], [11], [50]]
    table = DBSCAN(1, min_samples=3).fit(X).describe()
    assert table.iloc[0].tolist() == [0, 3, [4, 3, 5], 10]
    table = DBSCAN(1, min_samples=3, boxsize=100).fit(X).describe()
    assert table.to_numpy().tolist() == [[0, 3, [1, 0, 2]], [1, 3, [4, 3, 5]]]


def test_wide_sparse_rows_can_be_pickled():
    X = csr_array(np.eye(9)[[0, 0, 4, 4, 7]])
    assert pickle.loads(pickle.dumps(DBSCAN(min_samples=2).fit(X))).predict(X).tolist() == [
        *(0, 0, 1, 1, -1)
    ]


def test_models_of_the_first_version_open():
    pickled = pickle.loads((MODELS / "dbscan-1.pickle").read_bytes())
    for model in (spanwood.load(MODELS / "v2-dbscan.safetensors"), pickled):
        assert model.labels_.tolist() == [0, 0, 0, 1, 1, 1, -1, -3]
        assert model.predict([[99.5], [10.5], [30]]).tolist() == [0, 1, -1]


@pytest.mark.parametrize(
    ("settings", "X", "weights", "message"),
    [
        ({"eps": 0}, [[0]], None, "eps is 0"),
        ({"eps": np.nan}, [[0]], None, "eps is NaN"),
        ({"min_samples": 0}, [[0]], None, "min_samples is 0"),
        ({"boxsize": 1}, [[0]], None, "boxsize is 1, .* over twice eps"),
        ({"boxsize": [3, 3]}, [[0]], None, "2 lengths, but there are 1 columns"),
        ({"boxsize": 1.2}, np.zeros((2, 70)), None, "over 63 periodic images each; lower eps"),
        ({"boxsize": 1.2}, np.zeros((2000, 7)), None, "over 63 periodic images each"),
        ({"boxsize": 3, "metric": "cosine"}, [[1]], None, "with a boxsize"),
        ({"boxsize": 3, "metric": "hamming"}, [[1]], None, "boxsize needs dense rows"),
        ({"metric": "cosine"}, [[1], [0]], None, "row 1 .* zeros"),
        ({"metric": "precomputed"}, [[0, 1]], None, "square"),
        ({"metric": "precomputed"}, [[0, -1], [-1, 0]], None, "row 0 to row 1 .* is -1"),
        ({}, [[0], [1]], [1], "1 weights for 2 rows"),
        ({}, [[0], [1]], [1, np.nan], "weight of row 1"),
    ],
)
def test_a_bad_fit_names_its_cause_and_changes_nothing(settings, X, weights, message):
    model = DBSCAN(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(X, sample_weight=weights)
    assert vars(model).keys() == model.get_params().keys()
