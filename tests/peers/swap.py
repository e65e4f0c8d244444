"""A pytest plugin that runs a peer's own tests on Spanwood. `test_peers.py` starts it."""

import pytest
import sklearn.cluster

import spanwood

sklearn.cluster.HDBSCAN = spanwood.HDBSCAN
sklearn.cluster.DBSCAN = sklearn.cluster._dbscan.DBSCAN = spanwood.DBSCAN
spanwood.compat.install()

_raises = pytest.raises


def _raises_in_any_words(*args, match=None, **kwargs):
    """The same input must be refused with the same type of error. The wording is our own."""
    return _raises(*args, **kwargs)


pytest.raises = _raises_in_any_words


@pytest.fixture
def global_random_seed():
    """scikit-learn's own conftest, which gives this, is not read."""
    return 42
