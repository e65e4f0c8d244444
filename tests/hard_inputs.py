"""Seeded inputs that strain a search by brute force, and a comparison of a GPU with the CPU.

The values are small integers, so distances are exact whether or not a driver fuses multiply-adds.
"""

import numpy as np
from numpy.testing import assert_array_equal

from spanwood import HDBSCAN, KMeans, NearestNeighbors


def clumps(rng, rows, columns):
    """Clusters of uneven sizes, with strays and repeated rows."""
    centres = rng.integers(0, 40, (30, columns))
    X = centres[rng.zipf(1.5, rows) % 30] + rng.integers(0, 9, (rows, columns))
    X[: rows // 20] = rng.integers(-20, 60, (rows // 20, columns))
    X[-rows // 10 :] = X[rng.integers(rows // 20, rows // 20 + 9, -(-rows // 10))]
    return X


def far_groups(rng, rows, columns):
    """Three groups, between which only the exact distance can find the shortest edge."""
    X = rng.integers(0, 9, (rows, columns))
    X[:, 0] = 16384 * rng.integers(0, 3, rows)
    return X


def ties(rng, rows, columns):
    return rng.integers(0, 2, (rows, columns))


def plane(rng, rows, columns):
    """Two dimensions in many columns, where neighbours are too near for 8 bits."""
    return rng.integers(0, 120, (rows, 2))[:, np.arange(columns) % 2]


SHAPES = [clumps, far_groups, ties, plane]


def assert_same_hdbscan(X, new, gpu, **settings):
    found, expected = (
        HDBSCAN(20, **settings, algorithm="brute", device=name).fit(X) for name in (gpu, "cpu")
    )
    assert_array_equal(found.core_distances_, expected.core_distances_)
    assert_array_equal(found.spanning_tree_[:, 2], expected.spanning_tree_[:, 2])
    assert_array_equal(found.labels_, expected.labels_)
    assert_array_equal(found.predict(new), expected.predict(new))


def assert_same_neighbours(X, new, gpu, k):
    found, expected = (
        NearestNeighbors(n_neighbors=k, algorithm="brute", device=name).fit(X)
        for name in (gpu, "cpu")
    )
    for queries in None, new:
        distances, rows = expected.kneighbors(queries)
        assert_array_equal(found.kneighbors(queries), (distances, rows))
    radius = np.median(distances[:, -1])
    graphs = [model.radius_neighbors_graph(new, radius) for model in (found, expected)]
    assert_array_equal(graphs[0].indptr, graphs[1].indptr)
    assert_array_equal(graphs[0].indices, graphs[1].indices)


def assert_same_kmeans(X, gpu, clusters, **settings):
    found, expected = (
        KMeans(clusters, **settings, n_init=1, tol=0, random_state=0, device=name).fit(X)
        for name in (gpu, "cpu")
    )
    assert_array_equal(found.labels_, expected.labels_)
    assert_array_equal(found.cluster_centers_, expected.cluster_centers_)
