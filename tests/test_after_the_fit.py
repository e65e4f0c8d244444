"""Re-cutting, scores, new rows and weights, as Python gives them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import hdbscan as peer
from spanwood import HDBSCAN, dbcv, load


@pytest.mark.parametrize(
    "changes",
    [
        {"min_cluster_size": 100},
        {"cluster_selection_method": "leaf", "store_centers": "medoid"},
        {"cluster_selection_epsilon": np.float64(3)},
        {"cluster_selection_epsilon_max": 2.0},
        {"cluster_selection_persistence": 0.5},
        {"max_cluster_size": 70, "allow_single_cluster": True},
    ],
    ids=str,
)
def test_a_recut_is_a_fit_with_the_same_min_samples(blobs, changes):
    frame = pd.DataFrame(blobs, columns=list("xyz"))
    model = HDBSCAN(4).fit(frame)
    before = model.labels_.copy()
    recut, fresh = model.recut(**changes), HDBSCAN(4, 4).set_params(**changes).fit(frame)
    assert recut.get_params() == fresh.get_params()
    assert vars(recut).keys() == vars(fresh).keys() - {"_stage_seconds"}
    assert_array_equal(recut.probabilities_, fresh.probabilities_)
    assert_array_equal(recut.predict(frame + 0.1), fresh.predict(frame + 0.1))
    assert_array_equal(recut.predict(frame), fresh.labels_)
    assert_array_equal(model.labels_, before)


def test_a_recut_refuses_what_shaped_the_tree(blobs):
    with pytest.raises(ValueError, match="cannot change min_samples"):
        HDBSCAN().fit(blobs).recut(min_samples=3)
    with pytest.raises(NotFittedError):
        HDBSCAN().recut(min_cluster_size=3)
    assert not hasattr(HDBSCAN(), "outlier_scores_")


def test_without_ties_the_scores_are_the_hdbscan_packages(blobs):
    ours = HDBSCAN(12, min_samples=2).fit(blobs)
    theirs = peer.HDBSCAN(12, 1, algorithm="generic", gen_min_span_tree=True).fit(blobs)
    same = [theirs.labels_[rows[0]] for rows in ours.exemplar_indices_]
    assert_allclose(ours.cluster_persistence_, theirs.cluster_persistence_[same])
    assert_allclose(ours.outlier_scores_, theirs.outlier_scores_, atol=1e-9)
    assert_allclose(ours.relative_validity_, theirs.relative_validity_)
    for label, rows in zip(same, ours.exemplars_, strict=True):
        assert sorted(rows.tolist()) == sorted(theirs.exemplars_[label].tolist())


def test_dbcv_prefers_the_true_clusters(blobs):
    labels = HDBSCAN(12).fit_predict(blobs)
    index = dbcv(blobs, labels)
    assert index > 0.3 > dbcv(blobs, np.arange(len(blobs)) % 3)
    given = dbcv(cdist(blobs, blobs), labels.tolist(), metric="precomputed", dimensions=3)
    assert given == pytest.approx(index, abs=0.02)
    with pytest.raises(ValueError, match=r"labels\[0\] is 0.5"):
        dbcv(blobs, labels * 0 + 0.5)
    assert dbcv(blobs, labels, device="cpu") == index
    with pytest.raises(ValueError, match="wgpu:99"):
        dbcv(blobs, labels, device="wgpu:99")


def test_fitted_rows_are_predicted_as_they_were_fitted(blobs, device):
    blobs[0, 0], blobs[1, 1] = np.nan, np.inf
    model = HDBSCAN(12, device=device).fit(blobs)
    labels, strengths = model.predict(blobs, return_strengths=True)
    assert labels[:2].tolist() == [-3, -2]
    assert_array_equal(labels, model.labels_, strict=True)
    assert_array_equal(strengths, model.probabilities_)
    assert_array_equal(model.predict_outlier_scores(blobs), model.outlier_scores_)
    with pytest.raises(ValueError, match="2 features"):
        model.predict(blobs[:, :2])


def test_new_rows_are_searched_from_on_the_estimators_device(blobs, gpu):
    model, new = HDBSCAN(12).fit((8 * blobs).round()), (8 * blobs).round() + 1
    labels, memberships = model.predict(new), model.membership(new)
    assert_array_equal(model.set_params(device=gpu).predict(new), labels)
    assert_array_equal(model.membership(new), memberships)
    with pytest.raises(ValueError, match="cuda:99"):
        model.set_params(device="cuda:99").predict(new)


def test_noise_goes_to_the_nearest_clustered_row(blobs):
    model = HDBSCAN(12).fit(blobs)
    clustered = model.labels_ >= 0
    for X, given in ((blobs, None), (blobs + 0.4, blobs + 0.4)):
        (labels, distances), noise = model.assign_noise(given), model.predict(X) == -1
        between = cdist(X[noise], blobs[clustered])
        assert_array_equal(labels[noise], model.labels_[clustered][between.argmin(axis=1)])
        assert_allclose(distances[noise], between.min(axis=1))
        assert_array_equal(labels[~noise], model.predict(X)[~noise])
        assert noise.any() and not distances[~noise].any()  # noqa: PT018


def test_membership_is_the_same_whole_in_batches_and_at_the_top(blobs):
    model = HDBSCAN(12).fit(blobs)
    for X, labels in ((None, model.labels_), (blobs + 0.2, model.predict(blobs + 0.2))):
        whole = model.membership(X)
        assert whole.shape == (len(blobs), 4)
        assert_array_equal(whole.argmax(axis=1)[labels >= 0], labels[labels >= 0])
        assert_array_equal(np.vstack(list(model.membership_batches(X, batch_size=99))), whole)
        top, values = model.top_membership(X, k=2)
        assert_array_equal(values, np.sort(whole)[:, :-3:-1])
        assert_array_equal(values, np.take_along_axis(whole, top, axis=1))
    assert model.top_membership(k=99)[0].shape == whole.shape


@pytest.mark.parametrize(("single", "columns"), [(True, 1), (False, 0)])
def test_membership_of_one_cluster_or_none(blobs, single, columns):
    model = HDBSCAN(400, 5, allow_single_cluster=single).fit(blobs)
    assert model.membership().shape == model.top_membership()[1].shape == (len(blobs), columns)


@pytest.mark.filterwarnings("ignore:.*identical rows")
def test_copies_of_a_row_leave_every_score_finite(blobs):
    model = HDBSCAN().fit(np.r_[blobs, np.tile(blobs[0], (30, 1))])
    scores = model.probabilities_, model.outlier_scores_, model.cluster_persistence_
    for values in (*scores, model.membership(), model.relative_validity_):
        assert np.isfinite(values).all()


def test_weights_are_repeats(blobs):
    weights = np.arange(len(blobs)) % 4
    weighted = HDBSCAN(20).fit(blobs, sample_weight=weights)
    repeated = HDBSCAN(20).fit(blobs.repeat(weights, axis=0))
    assert_array_equal(weighted.probabilities_.repeat(weights), repeated.probabilities_)
    assert_array_equal(weighted.predict(blobs), weighted.labels_)
    assert_array_equal(HDBSCAN(20).fit_predict(blobs, sample_weight=weights), weighted.labels_)
    with pytest.raises(ValueError, match=r"sample_weight\[1\] is 0.5.*whole"):
        HDBSCAN().fit(blobs, sample_weight=weights / 2)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_new_rows_are_measured_by_the_spread_of_the_fitted_ones(blobs, metric):
    model = HDBSCAN(12, metric=metric).fit(blobs)
    given = HDBSCAN(12, metric="precomputed").fit(squareform(pdist(blobs, metric)))
    assert_array_equal(model.labels_, given.labels_)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(blobs[:9]), model.labels_[:9])
    with pytest.raises(ValueError, match="metric_params"):
        model.fit(blobs, sample_weight=2)
    with pytest.raises(ValueError, match="pass them again"):
        given.assign_noise()


def test_a_single_cluster_persists_no_more_than_wholly(blobs):
    model = HDBSCAN(len(blobs) * 3 // 5, 5, allow_single_cluster=True, n_jobs=2).fit(blobs)
    assert 0 < model.cluster_persistence_.item() <= 1
    assert model.set_params(n_jobs=1).recut().n_jobs == 1


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("epsilon", [0.0, 99.0])
def test_too_few_rows_make_no_cluster(method, epsilon):
    X, settings = [[0], [1], [2], [3]], {"cluster_selection_epsilon": epsilon}
    model = HDBSCAN(5, 2, allow_single_cluster=True, cluster_selection_method=method, **settings)
    assert model.fit_predict(X).tolist() == model.predict(X).tolist() == [-1] * 4
    assert model.recut(min_cluster_size=4).labels_.tolist() == [0] * 4
    assert model.fit_predict(X, sample_weight=[1, 1, 2, 1]).max() == 0


@pytest.mark.parametrize("method", ["eom", "leaf"])
def test_a_recut_has_any_number_of_clusters_up_to_the_leaves(blobs, method, tmp_path):
    model = HDBSCAN(4, 2, cluster_selection_method=method).fit(blobs)
    leaves = model.recut(cluster_selection_method="leaf").labels_.max() + 1
    assert leaves > 12
    for count in range(1, leaves + 1):
        cut = model.recut(n_clusters=count)
        assert cut.labels_.max() + 1 == count
        assert_array_equal(cut.predict(blobs), cut.labels_)
        assert_array_equal(clone(cut).fit_predict(blobs), cut.labels_)
    model.recut(n_clusters=3).save(tmp_path / "model")
    assert load(tmp_path / "model").predict(blobs + 0.01).max() == 2
    with pytest.warns(UserWarning, match=f"{leaves} clusters, not 999"):
        model.recut(n_clusters=999)
    at_once = model.recut(n_clusters=3, min_cluster_size=15)
    in_turn = model.recut(min_cluster_size=15).recut(n_clusters=3)
    assert at_once.get_params() == in_turn.get_params()
    assert_array_equal(at_once.probabilities_, in_turn.probabilities_)


def test_clusters_that_part_at_one_distance_stay_apart():
    model = HDBSCAN(2).fit([[0], [1], [10], [11], [20], [21]])
    with pytest.warns(UserWarning, match="3 clusters, not 2"):
        model.recut(n_clusters=2)
    for wrong in ({"n_clusters": 0}, {"n_clusters": 2, "cluster_selection_epsilon": 1}):
        with pytest.raises(ValueError, match="n_clusters"):
            model.recut(**wrong)
