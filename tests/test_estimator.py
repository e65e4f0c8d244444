"""A fitted estimator's life."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spanwood import HDBSCAN


def test_an_unpickled_estimator_cuts_its_tree(blobs):
    blobs[0, 0] = np.nan
    model = HDBSCAN().fit(blobs)
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(restored.labels_, model.labels_)
    assert_array_equal(restored.dbscan_clustering(1.0), model.dbscan_clustering(1.0))


def test_only_the_centres_asked_for_are_kept(blobs):
    model = HDBSCAN(store_centers="centroid").fit(blobs)
    assert hasattr(model, "centroids_")
    assert not hasattr(model, "medoids_")
    model.set_params(store_centers="medoid").fit(blobs)
    assert hasattr(model, "medoids_")
    assert not hasattr(model, "centroids_")


def test_no_clusters_have_no_centres(blobs):
    model = HDBSCAN(min_cluster_size=400, store_centers="both").fit(blobs)
    assert set(model.labels_) == {-1}
    assert model.centroids_.shape == model.medoids_.shape == (0, 3)


def test_warnings_point_at_the_caller(blobs):
    X = np.concatenate([blobs, np.full((30, 3), 50.0)])
    with pytest.warns(UserWarning, match="30.*min_samples") as caught:
        HDBSCAN().fit(X)
    assert [warning.filename for warning in caught] == [__file__]


def test_stages_are_timed(blobs):
    seconds = HDBSCAN().fit(blobs)._stage_seconds
    assert len(seconds) > 1
    assert min(seconds.values()) >= 0
