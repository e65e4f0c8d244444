"""The kernels under compute-sanitizer, which comes with the CUDA toolkit.

Each buffer is given an allocation of its own, which CubeCL rounds up to 512 bytes. Sizes are odd,
so that last panels are ragged.
"""

import subprocess
import sys

import child
import pytest

START = """
import numpy as np, spanwood

def clumps(rows, columns, dtype):
    rng = np.random.default_rng(0)
    return (rng.normal(size=(rows, columns)) + 9 * rng.integers(0, 5, (rows, 1))).astype(dtype)
"""

# Both searches, in both precisions.
HDBSCAN = """
for columns, dtype in (3, "f4"), (5, "f8"), (61, "f4"), (201, "f8"):
    X = clumps(1501, columns, dtype)
    found, expected = (spanwood.HDBSCAN(20, device=name).fit(X) for name in ("cuda", "cpu"))
    assert (found.labels_ == expected.labels_).all()
    assert (found.predict(X + 0.1) == expected.predict(X + 0.1)).all()
# Brute force in several cells, with a block that stays in shared memory and one that does not.
for columns, min_samples in (61, 5), (61, 30), (901, 5):
    X = clumps(4501, columns, "f4")
    X[:, 0] = 1e4 * (np.arange(len(X)) % 2)
    model = spanwood.HDBSCAN(20, min_samples)
    found, expected = (model.set_params(device=name).fit_predict(X) for name in ("cuda", "cpu"))
    assert (found == expected).all()
# A tree of projections.
X = (clumps(1501, 3, "f8") @ clumps(3, 37, "f8")).astype("f4")
model = spanwood.HDBSCAN(20, 10, algorithm="kd_tree")
found, expected = (model.set_params(device=name).fit_predict(X) for name in ("cuda", "cpu"))
assert (found == expected).all()
# The tree at any size, with repeated rows; and enough of them for the sort to rank samples.
for rows, min_samples in (17, 3), (1501, 70), (600_001, 10):
    X, settings = clumps(rows, 3, "f4").round(2), dict(min_samples=min_samples, algorithm="kd_tree")
    X[-5:] = X[0]
    found, expected = (spanwood.HDBSCAN(**settings, device=name).fit(X) for name in ("cuda", "cpu"))
    assert (found.labels_ == expected.labels_).all()
"""

# The tree at any size, with repeated rows.
DBSCAN = """
for rows, dtype in (17, "f4"), (1501, "f8"), (100_001, "f4"):
    X, settings = clumps(rows, 3, dtype).round(1), dict(eps=0.25, algorithm="kd_tree")
    X[-5:] = X[0]
    found, expected = (spanwood.DBSCAN(**settings, device=name).fit(X) for name in ("cuda", "cpu"))
    assert (found.labels_ == expected.labels_).all()
"""

# Lists in registers, in shared memory and in heaps; with copies, and from new rows.
NEIGHBOURS = """
for columns, dtype in (3, "f4"), (37, "f8"):
    X = clumps(701, columns, dtype).round()
    X[500:] = X[:201]
    found, expected = (spanwood.NearestNeighbors(device=name).fit(X) for name in ("cuda", "cpu"))
    for queries in None, X[:203] + 0.5:
        for k in 7, 71:
            assert np.array_equal(found.kneighbors(queries, k), expected.kneighbors(queries, k))
        graphs = [model.radius_neighbors_graph(queries, 8) for model in (found, expected)]
        assert np.array_equal(graphs[0].indices, graphs[1].indices)
"""

# Seeded, then with enough centres for row blocks, and then for an index.
KMEANS = """
narrow = (61, 21, "f4"), (5, 1101, "f8"), (127, 331, "f4")
wide = (131, 21, "f4"), (131, 1101, "f4"), (531, 201, "f4"), (421, 8003, "f4")
for columns, clusters, dtype in narrow + wide:
    X = clumps(max(2501, clusters + 998), columns, dtype)
    init = "k-means++" if clusters < 100 else "random"
    model = spanwood.KMeans(clusters, init=init, n_init=1, max_iter=6, tol=0, random_state=0)
    found, expected = (model.set_params(device=name).fit_predict(X) for name in ("cuda", "cpu"))
    assert (found == expected).all()
"""

# Just enough rows for cells.
TOPICS = """
rng = np.random.default_rng(0)
X = (rng.normal(0, 9, (61, 37))[np.arange(13001) % 61] + rng.normal(size=(13001, 37))).astype("f4")
found, expected = (spanwood.Topics(exact=False, device=name).fit(X) for name in ("cuda", "cpu"))
assert not found.exact_
assert np.array_equal(found.layers_, expected.layers_)
assert np.array_equal(found.outlier_scores_, expected.outlier_scores_)
"""

MAP = """
X = clumps(1501, 37, "f4")
for components in 2, 3, 16:
    model = spanwood.NeighborMap(components)
    found, expected = (model.set_params(device=name).fit_transform(X) for name in ("cuda", "cpu"))
    assert np.array_equal(found, expected)
"""

OTHERS = """
from jobs import jobs

found, expected = jobs(2501, "cuda"), jobs(2501, "cpu")
for name in "repeats", "weights", "membership", "forest", "successors", "superpixels", "stitch":
    np.testing.assert_allclose(found[name](), expected[name](), atol=1e-6, err_msg=name)
"""


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize(
    "script",
    [HDBSCAN, DBSCAN, NEIGHBOURS, KMEANS, TOPICS, MAP, OTHERS],
    ids=["hdbscan", "dbscan", "neighbours", "kmeans", "topics", "map", "others"],
)
def test_nothing_is_reported(tool, script):
    sanitizer = ["compute-sanitizer", "--tool", tool, "--padding", "4096", "--error-exitcode", "1"]
    subprocess.run(
        [*sanitizer, sys.executable, "-c", START + script],
        env=child.environment() | {"SPANWOOD_TEST_UNPOOLED": "1"},
        check=True,
    )
