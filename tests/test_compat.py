"""The drop-in for the `hdbscan` package, beside that package."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, cityblock
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import radius_neighbors_graph

import hdbscan as peer
import spanwood
from spanwood.compat import hdbscan


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"min_samples": 1},
        {"min_samples": 9999},
        {"min_cluster_size": 9, "metric": "minkowski", "p": 1},
        {"metric": "seuclidean", "V": np.array([1.0, 2, 3])},
    ],
    ids=str,
)
def test_min_samples_does_not_count_the_row(blobs, params):
    ours = clone(hdbscan.HDBSCAN(**params)).fit(blobs)
    theirs = peer.HDBSCAN(**params, algorithm="generic").fit(blobs)
    assert_allclose(*(model.single_linkage_tree_.to_numpy()[:, 2] for model in (ours, theirs)))
    assert ours.labels_.dtype == theirs.labels_.dtype


def test_the_parameters_are_in_the_packages_order():
    assert list(hdbscan.HDBSCAN().get_params()) == sorted([*peer.HDBSCAN().get_params(), "device"])
    values = 7, 3, 0.1, 0.0, 90, "minkowski", 1.5, 1, "generic", 9, None, False, True, 2, "leaf"
    ours = hdbscan.HDBSCAN(*values).get_params()
    assert ours == peer.HDBSCAN(*values).get_params() | {"device": "auto"}


def test_rows_that_are_not_finite_are_noise(blobs):
    blobs[0, 0], blobs[1, 1] = np.nan, np.inf
    model = pickle.loads(pickle.dumps(hdbscan.HDBSCAN(12, prediction_data=True).fit(blobs)))
    labels, strengths = hdbscan.approximate_predict(model, blobs)
    assert labels[:2].tolist() == model.dbscan_clustering(1)[:2].tolist() == [-1, -1]
    assert_array_equal(labels, model.labels_)
    assert_array_equal(strengths, model.probabilities_)
    assert_array_equal(hdbscan.approximate_predict_scores(model, blobs), model.outlier_scores_)
    membership = hdbscan.all_points_membership_vectors(model)
    assert_array_equal(hdbscan.membership_vector(model, blobs), membership)
    assert not strengths[:2].any()
    assert not membership[:2].any()
    assert hdbscan.HDBSCAN().fit_predict(blobs[:4]).tolist() == [-1] * 4


@pytest.mark.filterwarnings("error")
def test_the_names_of_columns_do_not_matter(blobs):
    frame = pd.DataFrame(blobs, columns=list("xyz"))
    model = hdbscan.HDBSCAN(12, prediction_data=True).fit(frame)
    for X in (frame, blobs):
        assert_array_equal(hdbscan.approximate_predict(model, X)[0], model.labels_)


def test_validity_is_the_packages_where_no_edges_tie(blobs):
    labels = hdbscan.HDBSCAN(12).fit_predict(blobs)
    options = {"per_cluster_scores": True, "mst_raw_dist": True}
    ours, theirs = (m.validity_index(blobs, labels, **options) for m in (hdbscan, peer))
    assert_allclose(np.r_[ours], np.r_[theirs])
    assert hdbscan.validity_index(blobs, labels) == spanwood.dbcv(blobs, labels)


def test_what_is_not_there_is_refused(blobs):
    with pytest.raises(ValueError, match="branch_detection_data is True"):
        hdbscan.HDBSCAN(branch_detection_data=True).fit(blobs)
    with pytest.raises(ValueError, match=r"min_sample.*takes none"):
        hdbscan.HDBSCAN(min_sample=3).fit(blobs)


def test_install_must_come_first():
    with pytest.raises(RuntimeError, match="already imported"):
        spanwood.compat.install()
    program = (
        "import spanwood; spanwood.compat.install(); spanwood.compat.install()\n"
        "import hdbscan.validity; from hdbscan.hdbscan_ import HDBSCAN\n"
        "assert HDBSCAN is hdbscan.HDBSCAN is spanwood.compat.hdbscan.HDBSCAN"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("limit", [0.5, 1.5, 5.0, 50.0])
def test_clusters_born_too_far_apart_are_passed_over(blobs, limit):
    params = {"cluster_selection_epsilon_max": limit, "allow_single_cluster": True}
    ours, theirs = (m.HDBSCAN(12, 1, algorithm="generic", **params) for m in (hdbscan, peer))
    assert adjusted_rand_score(ours.fit_predict(blobs), theirs.fit_predict(blobs)) == 1


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("threshold", [0.1, 0.5, 1.0])
def test_branches_that_do_not_persist_are_merged(blobs, method, threshold):
    params = {"cluster_selection_persistence": threshold, "cluster_selection_method": method}
    ours, theirs = (m.HDBSCAN(4, 1, algorithm="generic", **params) for m in (hdbscan, peer))
    assert adjusted_rand_score(ours.fit_predict(blobs), theirs.fit_predict(blobs)) == 1
    # The package rounds the densities of merged rows to float32.
    assert_allclose(ours.probabilities_, theirs.probabilities_, rtol=1e-5)
    assert_allclose(*(np.sort(m.cluster_persistence_) for m in (ours, theirs)), rtol=1e-5)


def test_the_packages_looser_spellings_are_taken(blobs):
    loose = hdbscan.HDBSCAN(metric="arccos", core_dist_n_jobs=0, allow_single_cluster=1)
    plain = hdbscan.HDBSCAN(metric="cosine", allow_single_cluster=True)
    assert_array_equal(loose.fit_predict(blobs), plain.fit_predict(blobs))


def test_validity_takes_any_numbers_of_clusters(blobs):
    labels = hdbscan.HDBSCAN(12).fit_predict(blobs)
    index, clusters = hdbscan.validity_index(blobs, labels, per_cluster_scores=True)
    spread = np.where(labels < 0, -1, 1000 * labels)
    found = hdbscan.validity_index(blobs, spread, per_cluster_scores=True)
    assert found[0] == index == spanwood.dbcv(blobs, spread)
    assert_array_equal(found[1][::1000], clusters)
    for few in (np.minimum(labels, 0), np.minimum(labels, -1)):
        assert hdbscan.validity_index(blobs, few) == 0


def test_select_clusters_names_each_labels_cluster(blobs):
    clusterer = hdbscan.HDBSCAN(10).fit(blobs)
    tree = clusterer.condensed_tree_.to_pandas().set_index("child")
    sizes = tree.loc[clusterer.condensed_tree_._select_clusters(), "child_size"]
    assert_array_equal(sizes, np.bincount(clusterer.labels_ + 1)[1:])


@pytest.mark.parametrize(
    "params", [{"metric": "canberra"}, {"metric": "minkowski", "p": 1.5}], ids=str
)
def test_centres_under_the_metrics_of_scikit_learn(blobs, params):
    clusterer = hdbscan.HDBSCAN(10, **params).fit(blobs + 20)
    assert clusterer.labels_.max() > 0
    for label in range(clusterer.labels_.max() + 1):
        inside = clusterer.labels_ == label
        rows, weights = blobs[inside] + 20, clusterer.probabilities_[inside]
        assert_allclose(clusterer.weighted_cluster_centroid(label), np.average(rows, 0, weights))
        medoid = rows[(cdist(rows, rows, **params) @ weights).argmin()]
        assert_array_equal(clusterer.weighted_cluster_medoid(label), medoid)


def test_pyfunc_is_the_function_that_func_gives(blobs):
    X, expected = blobs[:99], hdbscan.HDBSCAN(metric="manhattan").fit_predict(blobs[:99])
    assert_array_equal(hdbscan.HDBSCAN(metric="pyfunc", func=cityblock).fit_predict(X), expected)
    model = spanwood.HDBSCAN(5, 6, metric="pyfunc", metric_params={"func": cityblock})
    assert_array_equal(model.set_params(algorithm="ball_tree").fit_predict(X), expected)
    with pytest.raises(ValueError, match="func is None"):
        hdbscan.HDBSCAN(metric="pyfunc").fit(X)


def test_max_dist_is_max_distance(blobs):
    graph = radius_neighbors_graph(blobs, 1.0, mode="distance")
    model = spanwood.HDBSCAN(10, 5, metric="precomputed", metric_params={"max_distance": 3})
    clusterer = hdbscan.HDBSCAN(10, 4, metric="precomputed", max_dist=3)
    assert_array_equal(clusterer.fit_predict(graph), model.fit_predict(graph))


def test_flat_leaves_the_clusterer_as_it_is_unless_in_place(blobs):
    clusterer = hdbscan.HDBSCAN(10, prediction_data=True).fit(blobs)
    cut = hdbscan.flat.HDBSCAN_flat(blobs, 3, clusterer=clusterer)
    *_, data = hdbscan.flat.approximate_predict_flat(
        clusterer, blobs, 3, return_prediction_data=True
    )
    again, _ = hdbscan.flat.approximate_predict_flat(clusterer, blobs, prediction_data=data)
    assert_array_equal(again, cut.labels_)
    assert (cut.labels_.max(), clusterer.labels_.max()) == (2, 3)
    assert hdbscan.flat.HDBSCAN_flat(blobs, 3, clusterer=clusterer, inplace=True) is clusterer
    assert_array_equal(clusterer.labels_, cut.labels_)
