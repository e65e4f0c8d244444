"""Fits of more data than a card has room for. They need a card, and PyTorch to fill it."""

import subprocess
import sys

import pytest

FILL = """
import numpy as np, pytest, spanwood, torch

free, total = torch.cuda.mem_get_info()
room = min(free, max(total // 20, 2 << 30))
ballast = torch.empty(free - room, dtype=torch.uint8, device="cuda")
"""

KMEANS = """
X = np.random.default_rng(0).random((room // 500, 160), np.float32)
assert X.nbytes > room
found, expected = (
    spanwood.KMeans(3, max_iter=2, random_state=0, device=name).fit(X) for name in ("cuda", "cpu")
)
assert (found.labels_ == expected.labels_).all() and found.inertia_ == expected.inertia_
assert (found.cluster_centers_ == expected.cluster_centers_).all()
"""

HDBSCAN = """
import dask.array as da, spanwood.dask

X = np.random.default_rng(0).standard_t(3, (room // 400, 3)).astype(np.float32)
with pytest.raises((RuntimeError, ValueError), match="MiB, and it can give"):
    spanwood.HDBSCAN(50, min_samples=10, device="cuda").fit(X)
chunks = da.from_array(X, chunks=(len(X) // 16, 3))
found = spanwood.dask.HDBSCAN(50, min_samples=10, device="cuda").fit(chunks)
expected = spanwood.HDBSCAN(50, min_samples=10, device="cpu").fit(X)
assert found.device_ == "cuda:0"
assert (found.labels_.compute() == expected.labels_).all()
assert (found.core_distances_.compute() == expected.core_distances_).all()
"""


@pytest.mark.parametrize("fit", [KMEANS, HDBSCAN], ids=["kmeans", "hdbscan"])
def test_data_larger_than_the_free_memory_gives_the_same_result(fit):
    # The memory pool lasts as long as its process, so this runs in a new one.
    assert subprocess.run([sys.executable, "-c", FILL + fit]).returncode == 0
