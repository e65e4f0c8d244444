"""Jobs that a GPU has no room for. They need one to themselves, and PyTorch to fill it.

The memory pool lasts as long as its process, so each runs in a new one.
"""

import child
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

# Another process leaves only so many MiB, and then ends.
CROWDED = """
import subprocess, sys
import numpy as np, pytest
from spanwood import HDBSCAN

HOLD = '''
import sys, torch
size = torch.cuda.mem_get_info()[0] - (int(sys.argv[1]) << 20)
ballast = torch.empty(size, dtype=torch.uint8, device="cuda")
print(flush=True)
sys.stdin.read()
'''

X = np.random.default_rng(0).random((100_000, 64), np.float32)
if sys.argv[2] == "started":
    HDBSCAN(device="cuda").fit(X[:999])
with subprocess.Popen([sys.executable, "-c", HOLD, sys.argv[1]], stdin=-1, stdout=-1) as other:
    assert other.stdout.readline()
    with pytest.raises((RuntimeError, ValueError), match="MiB, and it can give|out of memory"):
        HDBSCAN(device="cuda").fit(X)
    with pytest.warns(UserWarning, match="ran on the CPU"):
        moved = HDBSCAN().fit(X)
later = HDBSCAN().fit(X)
print(moved.device_, later.device_, (moved.core_distances_ == later.core_distances_).all())
"""


@pytest.mark.parametrize("fit", [KMEANS, HDBSCAN], ids=["kmeans", "hdbscan"])
def test_data_larger_than_the_free_memory_gives_the_same_result(fit):
    assert child.run(FILL + fit + "print('done')") == "done\n"


@pytest.mark.parametrize(
    ("mib", "when"), [(50, "new"), (620, "new"), (900, "new"), (50, "started")]
)
def test_a_crowded_gpu_is_done_without_until_it_is_free(mib, when):
    assert child.run(CROWDED, str(mib), when) == "cpu cuda:0 True\n"


NO_ROOM_FOR_A_COPY = """
rows = np.random.default_rng(0).random((room // 6 // 60_000, 60_000), np.float32)
X = torch.tensor(rows, device="cuda")
kept = spanwood._arrays.copy_of(X, None)
X.zero_()
assert isinstance(kept, np.ndarray) and (kept == rows).all()
"""


def test_rows_that_the_gpu_cannot_hold_twice_are_kept_on_the_host():
    assert child.run(FILL + NO_ROOM_FOR_A_COPY + "print('done')") == "done\n"
