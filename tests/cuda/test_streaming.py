"""k-means on more data than a card has room for. It needs a card, and PyTorch to fill it."""

import subprocess
import sys

# The memory pool lasts as long as its process, so this runs in a new one.
SCRIPT = """
import numpy as np, spanwood, torch

free, total = torch.cuda.mem_get_info()
room = min(free, max(total // 20, 2 << 30))
ballast = torch.empty(free - room, dtype=torch.uint8, device="cuda")
X = np.random.default_rng(0).random((room // 500, 160), np.float32)
assert X.nbytes > room
found, expected = (
    spanwood.KMeans(3, max_iter=2, random_state=0, device=name).fit(X) for name in ("cuda", "cpu")
)
assert (found.labels_ == expected.labels_).all() and found.inertia_ == expected.inertia_
assert (found.cluster_centers_ == expected.cluster_centers_).all()
"""


def test_data_larger_than_the_free_memory_gives_the_same_result():
    assert subprocess.run([sys.executable, "-c", SCRIPT]).returncode == 0
