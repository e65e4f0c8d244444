"""The 8-bit filter gives the CPU's answers, at each width that has a kernel of its own."""

import numpy as np
import pytest
from hard_inputs import (
    SHAPES,
    assert_same_hdbscan,
    assert_same_kmeans,
    assert_same_neighbours,
    clumps,
    far_groups,
)

pytestmark = pytest.mark.filterwarnings("ignore:identical rows")


def split(shape, rows, columns, dtype=np.float32):
    """Rows that are not integers, so that rounding matters."""
    rng = np.random.default_rng(0)
    X = rng.permutation(shape(rng, rows + 700, columns)) * rng.uniform(0.5, 2, columns)
    return X[:rows].astype(dtype), X[rows:].astype(dtype)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("columns", [7, 61, 130, 450, 1030])
def test_hdbscan_and_neighbours(shape, columns):
    X, new = split(shape, 17_001, columns)
    assert_same_hdbscan(X, new, "cuda", min_samples=5)
    assert_same_neighbours(X, new, "cuda", 9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("min_samples", [1, 18, 300, 5000])
def test_any_min_samples(shape, min_samples):
    X, new = split(shape, 20_001, 40, np.float64)
    assert_same_hdbscan(X, new, "cuda", min_samples=min_samples, alpha=1.5)


def test_rows_of_very_different_sizes():
    X, new = split(clumps, 20_001, 40)
    sizes = np.float32(10) ** np.random.default_rng(1).integers(-6, 7, (len(X), 1))
    X = (X * sizes).astype(np.float32)
    assert_same_hdbscan(X, new, "cuda", min_samples=5)
    assert_same_neighbours(X, new, "cuda", 1)


@pytest.mark.parametrize("shape", SHAPES)
def test_kmeans_with_centres_enough_for_an_index(shape):
    assert_same_kmeans(split(shape, 20_001, 420)[0], "cuda", 8003, init="random", max_iter=4)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("columns", "clusters"), [(130, 1100), (384, 33), (450, 700)])
def test_kmeans_of_wide_rows(shape, columns, clusters):
    X = split(shape, 20_001, columns)[0]
    assert_same_kmeans(X, "cuda", clusters, init="random", max_iter=7)


@pytest.mark.parametrize("columns", [61, 200])
@pytest.mark.parametrize("clusters", [100, 700])
def test_kmeans_of_far_groups(clusters, columns):
    assert_same_kmeans(split(far_groups, 30_001, columns)[0], "cuda", clusters, max_iter=9)
