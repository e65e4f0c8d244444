"""A pytest plugin that runs a peer's own tests on Spanwood. `test_peers.py` starts it."""

import numpy as np
import pytest
import sklearn.cluster

import spanwood

sklearn.cluster.HDBSCAN = spanwood.HDBSCAN
sklearn.cluster.DBSCAN = sklearn.cluster._dbscan.DBSCAN = spanwood.DBSCAN
sklearn.cluster.KMeans = sklearn.cluster._kmeans.KMeans = spanwood.KMeans
spanwood.compat.install()

_raises, _warns = pytest.raises, pytest.warns


def _raises_in_any_words(*args, match=None, **kwargs):
    """The same input must be refused with the same type of error. The wording is our own."""
    return _raises(*args, **kwargs)


def _warns_in_any_words(*args, match=None, **kwargs):
    return _warns(*args, **kwargs)


pytest.raises, pytest.warns = _raises_in_any_words, _warns_in_any_words


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    """scikit-learn's own conftest, which gives this and the seed, is not read."""
    return request.param


@pytest.fixture
def global_random_seed():
    return 42
