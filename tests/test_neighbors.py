"""Neighbour search, against sorting every distance and against scikit-learn."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.manifold import TSNE, Isomap
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from spanwood import HDBSCAN, KNeighborsTransformer, NearestNeighbors

METRICS = ["euclidean", "manhattan", "chebyshev", "cosine", "haversine"]


def sorted_rows(X, queries=None, metric="euclidean"):
    """Every row by distance and then by number, and those distances."""
    distances = cdist(X if queries is None else queries, X, metric)
    if queries is None:
        np.fill_diagonal(distances, np.inf)
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(distances, order, 1), order


@parametrize_with_checks([NearestNeighbors(), KNeighborsTransformer()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("columns", [2, 30])
@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_agrees_with_scikit_learn(metric, columns, device):
    rng = np.random.default_rng(0)
    X, queries = np.split(rng.uniform(-1, 1, (260, 2 if metric == "haversine" else columns)), [200])
    ours = NearestNeighbors(7, metric=metric, device=device).fit(X)
    theirs = neighbors.NearestNeighbors(n_neighbors=7, metric=metric).fit(X)
    for asked in (None, queries, X):
        (found, rows), (expected, expected_rows) = ours.kneighbors(asked), theirs.kneighbors(asked)
        assert_array_equal(rows, expected_rows, strict=True)
        assert_allclose(found, expected, atol=1e-7, strict=True)

    radius = np.median(expected[:, -1]) * 1.0001
    for mode in ("connectivity", "distance"):
        for asked in (None, queries):
            for graph in (
                lambda model: model.kneighbors_graph(asked, mode=mode),  # noqa: B023
                lambda model: model.radius_neighbors_graph(asked, radius, mode),  # noqa: B023
            ):
                assert type(graph(ours)) is type(graph(theirs))
                assert_allclose(graph(ours).toarray(), graph(theirs).toarray(), atol=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_ties_and_copies_go_to_the_lower_row(seed, device):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(2, 400), [1, 2, 5, 17][seed % 4]
    dtype, metric = (
        [np.float32, np.float64][seed % 2],
        ["euclidean", "cityblock", "chebyshev"][seed % 3],
    )
    X = rng.integers(0, rng.integers(1, 9), (rows, columns)).astype(dtype)
    queries = rng.integers(-1, 9, (40, columns)).astype(dtype)
    model = NearestNeighbors(metric=metric, device=device).fit(X)
    for asked in (None, queries, X):
        distances, order = sorted_rows(X, asked, metric)
        most = rows - (asked is None)
        for k in {1, min(most, 16), rng.integers(1, most + 1), most}:
            found, found_rows = model.kneighbors(asked, k)
            assert_array_equal(found_rows, order[:, :k])
            assert_array_equal(found, distances[:, :k])
        for radius in (0, 1, 3):
            found, found_rows = model.radius_neighbors(asked, radius)
            for query, within in enumerate(distances <= radius):
                assert_array_equal(found_rows[query], order[query, within], strict=True)
                assert_array_equal(found[query], distances[query, within])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_reported_distance_is_within_that_radius_and_no_smaller_one(blobs, dtype):
    X = blobs.astype(dtype)
    model = NearestNeighbors().fit(X)
    for query, distance in enumerate(model.kneighbors(X[:40])[0][:, -1]):
        counts = [
            len(model.radius_neighbors(X[[query]], radius, return_distance=False)[0])
            for radius in (distance, np.nextafter(distance, 0))
        ]
        assert counts == [5, 4]


def test_a_million_copies_are_cheap():
    X = np.zeros((1_000_000, 20), np.float32)
    X[-1] = 1
    distances, rows = NearestNeighbors(3).fit(X).kneighbors()
    assert rows[[0, 1, 2, 500, -1]].tolist() == [[1, 2, 3], [0, 2, 3], [0, 1, 3], *[[0, 1, 2]] * 2]
    assert distances.sum() == 3 * np.sqrt(20)
    with pytest.raises(MemoryError):
        NearestNeighbors().fit(X).radius_neighbors()


@pytest.mark.parametrize("extreme", [1e20, 1e27, 3e38])
def test_an_extreme_row_or_query_changes_no_other_answer(blobs, extreme, device):
    X = blobs.astype(np.float32)
    X[1] = np.nextafter(X[0], np.float32(np.inf))
    far = np.full((1, 3), extreme, np.float32)
    distances, order = sorted_rows(X)
    found, rows = NearestNeighbors(3, device=device).fit(np.r_[X, far]).kneighbors()
    assert_array_equal(rows[:-1], order[:, :3])
    assert_allclose(found[:-1], distances[:, :3], rtol=1e-6)

    found, rows = NearestNeighbors(2, device=device).fit(X).kneighbors(np.r_[X, far])
    assert_array_equal(rows[:-1, 1], order[:, 0])
    assert_allclose(found[-1], np.sqrt(3) * extreme, rtol=1e-6)


def test_float64_queries_are_not_rounded_to_the_fit():
    model = NearestNeighbors(1).fit(np.array([[0], [2]], np.float32))
    distances, rows = model.kneighbors([[1 + 1e-12]])
    assert (rows.item(), distances.item()) == (1, 2 - (1 + 1e-12))


def test_the_result_is_the_same_for_every_method_and_thread_count():
    X = np.random.default_rng(0).normal(size=(3000, 6)).astype(np.float32).round(1)
    first, *others = (
        NearestNeighbors(20, algorithm=algorithm, n_jobs=jobs, device="cpu").fit(X).kneighbors()
        for algorithm, jobs in [("kd_tree", 1), ("kd_tree", 5), ("brute", 1), ("brute", 5)]
    )
    for other in others:
        assert_array_equal(other, first)


def test_core_distances_are_those_of_the_search(blobs):
    X = np.r_[blobs, blobs[:9]].astype(np.float32)
    distances, _ = NearestNeighbors(6).fit(X).kneighbors(X)
    assert_array_equal(distances[:, -1], HDBSCAN(min_samples=6).fit(X).core_distances_)


def test_the_transformer_serves_scikit_learns_estimators(blobs):
    for mode in ("distance", "connectivity"):
        ours = KNeighborsTransformer(mode=mode).fit_transform(blobs)
        theirs = neighbors.KNeighborsTransformer(mode=mode).fit_transform(blobs)
        assert_array_equal(ours.indices, theirs.indices)
        assert_allclose(ours.data, theirs.data)
    X = blobs[:120]
    isomap = Isomap(n_neighbors=40, metric="precomputed", eigen_solver="dense")
    found = make_pipeline(KNeighborsTransformer(n_neighbors=40), isomap).fit_transform(X)
    expected = Isomap(n_neighbors=40, eigen_solver="dense").fit_transform(X)
    assert_allclose(abs(found), abs(expected), atol=1e-6)
    tsne = TSNE(metric="precomputed", init="random", perplexity=5, max_iter=250, random_state=0)
    assert make_pipeline(KNeighborsTransformer(n_neighbors=17), tsne).fit_transform(X).shape == (
        120,
        2,
    )


def test_a_model_stands_alone_and_follows_its_device(blobs, gpu):
    X = blobs.round()
    model = NearestNeighbors().fit(pd.DataFrame(X, columns=list("xyz"), copy=False))
    expected = model.kneighbors()
    X += np.arange(len(X))[:, None]
    assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors(), expected)
    assert_array_equal(model.set_params(device=gpu, n_jobs=1).kneighbors(), expected)
    with pytest.raises(ValueError, match="names"):
        model.kneighbors(pd.DataFrame(X, columns=list("zyx")))
    with pytest.raises(ValueError, match="cuda:9"):
        model.set_params(device="cuda:9").kneighbors()


def test_pickles_of_the_first_version_open():
    search, transformer = pickle.loads(
        (Path(__file__).with_name("models") / "neighbors-1.pickle").read_bytes()
    )
    distances, rows = search.kneighbors([[4, 1]])
    assert (rows.tolist(), distances.tolist()) == ([[1, 2]], [[2, 2]])
    assert transformer.transform([[9, 0]]).toarray().tolist() == [[0, 6, 0, 1]]


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({}, [[0], [np.nan]], "row 1 .* NaN"),
        ({"metric": "cosine"}, [[1], [0]], "row 1 .* zeros"),
        ({"metric": "haversine"}, [[48, 2]], "degrees"),
        ({"metric": "precomputed"}, [[0]], "'precomputed', but it must be one of euclidean"),
        ({"p": 3}, [[0]], "minkowski with .*3"),
        ({"n_neighbors": 0}, [[0]], "n_neighbors is 0"),
        ({"algorithm": "hnsw"}, [[0]], "algorithm is 'hnsw'"),
    ],
)
def test_a_bad_fit_names_its_cause_and_changes_nothing(settings, X, message):
    model = NearestNeighbors(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(X)
    assert vars(model) == model.get_params()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.kneighbors(n_neighbors=3), "at most 2, the number of other fitted"),
        (lambda model: model.kneighbors([[0]], 4), "at most 3, the number of fitted"),
        (lambda model: model.kneighbors([[0], [np.inf]], 1), "row 1 .* infinity"),
        (lambda model: model.kneighbors([[0], [1e308]], 1), "query 1 .* 1e300"),
        (lambda model: model.kneighbors([[0, 0]], 1), "2 features"),
        (lambda model: model.radius_neighbors(radius=-1), "radius is -1"),
        (lambda model: model.radius_neighbors(radius=np.nan), "radius is NaN"),
        (lambda model: model.kneighbors_graph(None, 1, "weights"), "mode is 'weights'"),
    ],
)
def test_a_bad_question_names_its_cause(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(NearestNeighbors().fit([[0], [1], [2]]))


def test_no_cosine_distance_exceeds_two():
    X = np.random.default_rng(0).normal(size=(200, 7)).astype(np.float32)
    model = NearestNeighbors(metric="cosine").fit(X)
    assert model.kneighbors(-X, 200)[0].max() == 2
    assert {len(rows) for rows in model.radius_neighbors(-X, 2)[1]} == {200}


@pytest.mark.parametrize("estimator", [NearestNeighbors, KNeighborsTransformer, HDBSCAN])
@pytest.mark.parametrize(
    "names", [("lon", "lat"), ("pickupLongitude", "pickupLatitude"), ("RA", "Dec")]
)
def test_longitude_before_latitude_is_refused(estimator, names):
    places = pd.DataFrame(np.random.default_rng(0).uniform(size=(9, 2)), columns=names)
    with pytest.raises(ValueError, match="latitude first"):
        estimator(metric="haversine").fit(places)
    assert estimator(metric="haversine").fit(places[list(names[::-1])]).n_features_in_ == 2
