"""A GPU's brute force gives the CPU's answers on inputs that are large enough for several cells."""

import numpy as np
import pytest
from hard_inputs import (
    SHAPES,
    assert_same_hdbscan,
    assert_same_neighbours,
    clumps,
    far_groups,
)
from numpy.testing import assert_array_equal

from spanwood import KMeans

pytestmark = pytest.mark.filterwarnings("ignore:identical rows")


def split(shape, rows, columns):
    rng = np.random.default_rng(0)
    X = rng.permutation(shape(rng, rows + 150, columns)).astype(np.float32)
    return X[:rows], X[rows:]


@pytest.mark.parametrize("shape", SHAPES)
def test_hdbscan_and_neighbours(shape, gpu):
    X, new = split(shape, 5001, 18)
    assert_same_hdbscan(X, new, gpu, min_samples=5)
    assert_same_neighbours(X, new, gpu, 9)


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (9301, {"min_samples": 40, "alpha": 0.5}),
        (4701, {"min_samples": 5, "metric": "manhattan"}),
    ],
)
def test_hdbscan_with_other_settings(rows, settings, gpu):
    assert_same_hdbscan(*split(clumps, rows, 18), gpu, **settings)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_kmeans_of_far_groups_gives_each_row_its_nearest_centre(init, gpu):
    X, _ = split(far_groups, 3000, 18)
    model = KMeans(60, init=init, n_init=1, max_iter=4, random_state=0, device=gpu).fit(X)
    squares = np.square(X[:, None].astype(np.float64) - model.cluster_centers_).sum(axis=2)
    own = squares[np.arange(len(X)), model.labels_]
    assert_array_equal(own <= squares.min(axis=1) * (1 + 1e-6), True)
