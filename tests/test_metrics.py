"""Every way to give HDBSCAN a distance comes to the same clusters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import canberra
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph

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
