"""Every way to give HDBSCAN a distance comes to the same clusters."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import canberra
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph

import spanwood
from spanwood import HDBSCAN


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *((name, {}) for name in ("manhattan", "l1", "chebyshev", "haversine", "correlation")),
        *(("minkowski", {"p": p}) for p in (1, 3, np.inf)),
        ("seuclidean", {"V": [1.0, 2.0, 3.0]}),
        (canberra, {}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_a_metric_gives_what_its_distances_do(blobs, metric, params):
    X = blobs[:150, :2] / 20 if metric == "haversine" else blobs[:150]
    new, distances = X[:40] + 0.01, pairwise_distances(X, metric=metric, **params)
    before = distances.copy()
    model = HDBSCAN(8, 2, metric=metric, metric_params=params).fit(X)
    given = HDBSCAN(8, 2, metric="precomputed").fit(distances)
    assert model.labels_.max() > 0
    assert_array_equal(distances, before)
    assert_array_equal(model.labels_, given.labels_)
    assert_allclose(model.probabilities_, given.probabilities_)
    assert_array_equal(model.predict(X), model.labels_)
    to_fitted = pairwise_distances(new, X, metric=metric, **params)
    assert_array_equal(model.predict(new), given.predict(to_fitted))
    assert_array_equal(model.assign_noise()[0], given.assign_noise(distances)[0])


@pytest.mark.parametrize("empty_columns", [0, 1000])
def test_sparse_rows_give_what_dense_ones_do(blobs, empty_columns):
    X = sparse.hstack([sparse.csc_array(blobs), sparse.csc_array((len(blobs), empty_columns))])
    model, dense = HDBSCAN(12, 2).fit(X), HDBSCAN(12, 2).fit(blobs)
    assert_array_equal(model.labels_, dense.labels_)
    assert_array_equal(model.predict(X * 1.01), dense.predict(blobs * 1.01))


def test_a_graph_of_neighbours_must_be_connected(blobs):
    model = HDBSCAN(12, metric="precomputed")
    labels = model.fit_predict(kneighbors_graph(blobs, 200, mode="distance"))
    assert_array_equal(labels, HDBSCAN(12).fit_predict(blobs))
    with pytest.raises(ValueError, match="pass them again"):
        model.membership()
    with pytest.raises(ValueError, match=r"\b2 .*(components|parts)"):
        model.fit(kneighbors_graph(np.r_[blobs[:20], blobs[:20] + 999], 15, mode="distance"))


def test_rows_that_are_not_finite_are_left_out_of_pairwise_distances(blobs):
    blobs[0, 0], blobs[1, 1] = np.nan, -np.inf
    model, rest = (HDBSCAN(12, metric="canberra").fit(X) for X in (blobs, blobs[2:]))
    assert model.labels_.tolist() == [-3, -2, *rest.labels_]
    assert model.predict(blobs + 0.01).tolist() == [-3, -2, *rest.predict(blobs[2:] + 0.01)]
    assert model.assign_noise()[0].tolist() == [-3, -2, *rest.assign_noise()[0]]


GRAPHS = {
    "neighbours": lambda G: G,
    "with the diagonal": lambda G: (G + sparse.eye_array(G.shape[0])).tocoo(),
    "symmetric": lambda G: G.maximum(G.T),
    "one triangle": lambda G: sparse.triu(G.maximum(G.T)),
    "single": lambda G: G.astype(np.float32),
    "whole numbers and zeros": lambda G: sparse.csr_array((G.data // 0.03, G.indices, G.indptr)),
}


@pytest.mark.filterwarnings("ignore:.*identical rows")
@pytest.mark.parametrize("form", GRAPHS)
@pytest.mark.parametrize("seed", range(3))
def test_a_fitted_graph_gets_what_the_fit_gave_it(form, seed, tmp_path):
    X = np.random.default_rng(seed).random((600, 2))
    G = GRAPHS[form](kneighbors_graph(X, 9, mode="distance"))
    HDBSCAN(10, metric="precomputed").fit(G).save(tmp_path / "model")
    model = spanwood.load(tmp_path / "model")
    assert model.labels_.max() > 0
    labels, strengths = model.predict(G, return_strengths=True)
    assert_array_equal(labels, model.labels_)
    assert_array_equal(strengths, model.probabilities_)
    assert_array_equal(model.predict_outlier_scores(G), model.outlier_scores_)
    batches = np.concatenate(list(model.membership_batches(G, batch_size=70)))
    assert_array_equal(batches, model.membership(G))
    assert_array_equal(batches.argmax(axis=1)[labels >= 0], labels[labels >= 0])


@pytest.mark.parametrize("rows", [40, 475])
def test_a_distance_that_is_not_stored_is_infinite(blobs, rows):
    rng, distances = np.random.default_rng(0), pairwise_distances(blobs[:rows] + 0.1, blobs)
    distances[distances > rng.uniform(0, 3, (rows, 1))] = np.inf
    distances[3, 7], distances[4, 9] = np.nan, 0
    stored = np.nonzero(~np.isinf(distances))
    G = sparse.coo_array((distances[stored], stored), distances.shape)
    model = HDBSCAN(12, metric="precomputed").fit(pairwise_distances(blobs))
    assert set(model.predict(G)) > {-3, -2, -1, 0, 1}
    for ask in (model.predict, model.predict_outlier_scores, model.assign_noise, model.membership):
        assert_array_equal(ask(G), ask(distances))


def test_a_graph_wider_than_any_table_is_predicted_in_linear_memory():
    G = kneighbors_graph(np.random.default_rng(0).random((70_000, 2)), 8, mode="distance")
    model = HDBSCAN(8, metric="precomputed").fit(G)
    tracemalloc.start()
    try:
        assert_array_equal(model.predict(G), model.labels_)
        assert tracemalloc.get_traced_memory()[1] < 100 * G.nnz
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore:Data was converted")
@pytest.mark.parametrize("metric", ["braycurtis", "dice", "correlation"])
@pytest.mark.parametrize("empty", [1, 2, 20])
def test_rows_whose_distance_is_undefined_are_noise(metric, empty):
    rng = np.random.default_rng(0)
    rates = np.repeat([[2.0] * 20 + [0] * 20, [0] * 20 + [2.0] * 20], 30, axis=0)
    X = np.r_[rng.poisson(rates), np.zeros((empty, 40))]
    model = HDBSCAN(15, metric=metric).fit(X)
    assert model.labels_.tolist() == [0] * 30 + [1] * 30 + [-1] * empty
    assert_array_equal(model.predict(X), model.labels_)
    scores = model.probabilities_, model.outlier_scores_, model.cluster_persistence_
    assert np.isfinite(np.concatenate([*scores, model.membership().ravel()])).all()


@pytest.mark.parametrize(
    ("place", "west"),
    [((-17, 180), -180), ((48, 2), -180), ((51, 0), 0), ((20, 200), 0), ((90, 0), -180)],
)
def test_a_centroid_is_taken_on_the_sphere(place, west):
    def vectors(angles):
        latitude, longitude = np.transpose(angles)
        radius = np.cos(latitude)
        return np.c_[radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)]

    rng = np.random.default_rng(0)
    centres = np.radians([place, (-40, 70)])
    x, y, z = (np.repeat(vectors(centres), 60, axis=0) + rng.normal(0, 1e-3, (120, 3))).T
    west = np.radians(west)
    X = np.c_[np.arctan2(z, np.hypot(x, y)), (np.arctan2(y, x) - west) % (2 * np.pi) + west]
    found = HDBSCAN(20, metric="haversine", store_centers="centroid").fit(X).centroids_
    assert_allclose(vectors(found), vectors(centres), atol=5e-4)
    assert ((west <= found[:, 1]) & (found[:, 1] <= west + 2 * np.pi)).all()


def test_max_distance_stands_for_the_distances_that_a_graph_lacks(blobs, tmp_path):
    distances = pairwise_distances(blobs)
    graph = sparse.csr_array(np.where(distances < 1, distances, 0))
    model = HDBSCAN(12, 5, metric="precomputed", metric_params={"max_distance": 3}).fit(graph)
    filled = HDBSCAN(12, 5, metric="precomputed").fit(np.where(distances < 1, distances, 3))
    assert model.labels_.max() > 1
    assert_array_equal(model.labels_, filled.labels_)
    assert_array_equal(model.core_distances_, filled.core_distances_)
    assert_allclose(model.spanning_tree_[:, 2], filled.spanning_tree_[:, 2])
    model.save(tmp_path / "model")
    assert_array_equal(spanwood.load(tmp_path / "model").recut().labels_, model.labels_)
    with pytest.raises(ValueError, match="max_distance"):
        model.set_params(metric_params={"max_distance": -1}).fit(graph)
