"""Where no tie between edges has to be broken, the results are scikit-learn's."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn import cluster
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.estimator_checks import parametrize_with_checks

from spanwood import HDBSCAN

# With more, many edges weigh exactly some row's core distance, and so tie.
TIE_FREE = {"min_cluster_size": 12, "min_samples": 1}


def fit_both(X, **params):
    return HDBSCAN(**params).fit(X), cluster.HDBSCAN(**params, copy=True).fit(X)


def in_order_of_first_row(labels):
    return list(dict.fromkeys(labels[labels >= 0]))


def renumbered(labels):
    number = {label: i for i, label in enumerate(in_order_of_first_row(labels))}
    return [number.get(label, label) for label in labels]


@parametrize_with_checks(
    [HDBSCAN(), HDBSCAN(algorithm="brute", store_centers="both")],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "a shuffle changes the labels' numbers"
        for kind in ("dense", "sparse")
    },
)
@pytest.mark.filterwarnings("ignore:.*identical rows")
def test_estimator_checks(estimator, check):
    check(estimator)


def test_parameters_have_the_same_order_and_defaults():
    ours, theirs = (
        {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}
        for cls in (HDBSCAN, cluster.HDBSCAN)
    )
    added = {
        "cluster_selection_epsilon_max": np.inf,
        "cluster_selection_persistence": 0.0,
        "device": "auto",
    }
    assert list(ours) == [*theirs, *added]
    # The default of `copy` differs between scikit-learn's versions.
    assert ours == theirs | {"copy": False} | added


@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree", "ball_tree"])
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 1e-6), (np.float64, 1e-12)])
@pytest.mark.parametrize(("columns", "min_samples"), [(1, 5), (3, 1), (7, 40), (50, 5)])
def test_tree_weights(algorithm, dtype, rtol, columns, min_samples):
    X = np.random.default_rng(columns).standard_t(3, (400, columns)).astype(dtype)
    ours = HDBSCAN(min_samples=min_samples, algorithm=algorithm).fit(X)
    theirs = cluster.HDBSCAN(min_samples=min_samples, copy=True).fit(X)
    assert_allclose(ours.spanning_tree_[:, 2], theirs._single_linkage_tree_["value"], rtol=rtol)


@pytest.mark.parametrize("params", [{}, {"metric": "cosine"}, {"alpha": 0.7}, {"alpha": 1.3}])
def test_tree_weights_on_digits(params):
    ours, theirs = fit_both(load_digits().data, **params)
    assert_allclose(ours.spanning_tree_[:, 2], theirs._single_linkage_tree_["value"], rtol=1e-11)


def test_spanning_tree_joins_all_rows_at_their_reachability(blobs):
    model = HDBSCAN(min_samples=7).fit(blobs)
    core = NearestNeighbors(n_neighbors=7).fit(blobs).kneighbors(blobs)[0][:, -1]
    assert_allclose(model.core_distances_, core, rtol=1e-12)

    a, b = model.spanning_tree_[:, :2].T.astype(int)
    weights = model.spanning_tree_[:, 2]
    distances = np.linalg.norm(blobs[a] - blobs[b], axis=1)
    assert_allclose(weights, np.max([core[a], core[b], distances], axis=0), rtol=1e-12)
    assert len(weights) == len(blobs) - 1
    assert connected_components(coo_array((weights, (a, b)), (len(blobs),) * 2))[0] == 1


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"min_cluster_size": 2},
        {"min_cluster_size": 100},
        {"min_cluster_size": 5, "cluster_selection_method": "leaf"},
        {"min_cluster_size": 5, "max_cluster_size": 70},
        {"metric": "cosine"},
        {"min_cluster_size": 300},
        {"min_cluster_size": 300, "allow_single_cluster": True},
        {"min_cluster_size": 300, "allow_single_cluster": True, "cluster_selection_epsilon": 7.0},
    ],
    ids=str,
)
def test_labels_and_probabilities(blobs, params):
    ours, theirs = fit_both(blobs, **TIE_FREE | params)
    assert_array_equal(ours.labels_, renumbered(theirs.labels_))
    assert_allclose(ours.probabilities_, theirs.probabilities_, rtol=1e-8)


@pytest.mark.parametrize("method", ["eom", "leaf"])
def test_epsilon_merges_neighbouring_blobs(blobs, method):
    # scikit-learn 1.9 raises TypeError under NumPy 2.4 whenever epsilon merges clusters,
    # so it is made to find the pairs by a size that no single blob reaches.
    pairs = cluster.HDBSCAN(min_cluster_size=110, min_samples=1, copy=True).fit_predict(blobs)
    model = HDBSCAN(**TIE_FREE, cluster_selection_method=method)
    assert model.fit_predict(blobs).max() > pairs.max() == 2
    model.set_params(cluster_selection_epsilon=np.float64(3))
    assert_array_equal(model.fit_predict(blobs), renumbered(pairs))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_centres(blobs, metric):
    ours, theirs = fit_both(blobs, **TIE_FREE, metric=metric, store_centers="both")
    order = in_order_of_first_row(theirs.labels_)
    assert len(order) > 1
    assert_allclose(ours.centroids_, theirs.centroids_[order], rtol=1e-8)
    assert_array_equal(ours.medoids_, theirs.medoids_[order])


@pytest.mark.parametrize("cut", [0.0, 0.5, 1.0, 3.0, np.inf])
@pytest.mark.parametrize("min_cluster_size", [1, 5, 50])
def test_dbscan_clustering(blobs, cut, min_cluster_size):
    ours, theirs = (model.dbscan_clustering(cut, min_cluster_size) for model in fit_both(blobs))
    assert_array_equal(ours, renumbered(theirs))


def test_dbscan_clustering_leaves_out_edges_exactly_at_the_cut():
    X = [[0], [1], [2], [4], [5], [6]]
    ours, theirs = (model.dbscan_clustering(2, 2) for model in fit_both(X, min_samples=1))
    assert ours.tolist() == renumbered(theirs) == [0, 0, 0, 1, 1, 1]


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")  # from scikit-learn
def test_rows_that_are_not_finite(blobs):
    blobs[3, 0], blobs[50, 2], blobs[51, :2] = np.nan, -np.inf, (np.nan, np.inf)
    ours, theirs = fit_both(blobs, **TIE_FREE)
    assert ours.labels_[[3, 50, 51]].tolist() == [-3, -2, -3]
    assert_array_equal(ours.labels_, renumbered(theirs.labels_))
    assert_allclose(ours.probabilities_, theirs.probabilities_, rtol=1e-8)
    assert_array_equal(ours.dbscan_clustering(1.0), renumbered(theirs.dbscan_clustering(1.0)))
    assert set(ours.spanning_tree_[:, :2].flat) == set(range(len(blobs))) - {3, 50, 51}
