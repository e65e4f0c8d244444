"""Ctrl-C, threads and forks, during jobs on a GPU. They need one, and PyTorch."""

from concurrent.futures import ThreadPoolExecutor

import child
import numpy as np
import pytest
from jobs import jobs
from numpy.testing import assert_allclose

# Each job would take many seconds. The small ones compile its kernels.
INTERRUPTED = """
import signal, threading
import numpy as np
from spanwood import HDBSCAN, KMeans

X = np.random.default_rng(0).random((6_000_000, 12), np.float32)
signal.signal(signal.SIGINT, signal.default_int_handler)
means = KMeans(1000, n_init=20, tol=0, random_state=0)
for model in HDBSCAN(algorithm="brute"), HDBSCAN(algorithm="kd_tree"), means:
    expected = model.set_params(device="cpu").fit_predict(X[:5000])
    model.set_params(device="cuda").fit(X[:5000])
    threading.Timer(3, signal.raise_signal, [signal.SIGINT]).start()
    try:
        model.fit(X)
    except KeyboardInterrupt:
        print((model.fit_predict(X[:5000]) == expected).all())
"""

# It is large enough for `auto` to want a GPU.
FORKED = """
import os, sys, warnings
import numpy as np, pytest
from spanwood import HDBSCAN

warnings.simplefilter("ignore", DeprecationWarning)
X = np.random.default_rng(0).random((100_000, 64), np.float32)
expected = HDBSCAN(device="cpu").fit(X).core_distances_
exec(sys.argv[1])
if (forked := os.fork()) == 0:
    with pytest.raises(ValueError, match="fork"):
        HDBSCAN(device="cuda").fit(X)
    model = HDBSCAN().fit(X)
    print(model.device_, np.allclose(model.core_distances_, expected), flush=True)
    os._exit(0)
status, model = os.waitpid(forked, 0)[1], HDBSCAN().fit(X)
print(model.device_, (model.core_distances_ == expected).all(), status)
"""

# The models are first read in the child, which cannot reach the GPU.
READ_AFTER_A_FORK = """
import os, pickle, warnings
import numpy as np, torch
from spanwood import HDBSCAN

warnings.simplefilter("ignore")
X = np.random.default_rng(0).random((50_000, 3), np.float32)
expected = HDBSCAN(20, device="cpu").fit(X)
models = [HDBSCAN(20, device="cuda").fit(rows) for rows in (X, torch.tensor(X, device="cuda"))]
if os.fork() == 0:
    for model in models:
        for found in model.set_params(device="cpu"), pickle.loads(pickle.dumps(model)):
            names = "labels_", "core_distances_", "outlier_scores_", "cluster_persistence_"
            same = [np.array_equal(getattr(found, name), getattr(expected, name)) for name in names]
            print(all(same), (found.predict(X[:99]) == expected.labels_[:99]).all(), flush=True)
    os._exit(0)
os.wait()
"""


def test_a_forked_child_reads_the_whole_of_a_model():
    assert child.run(READ_AFTER_A_FORK) == 4 * "True True\n"


def test_ctrl_c_stops_a_job_and_the_gpu_takes_the_next():
    assert child.run(INTERRUPTED) == 3 * "True\n"


@pytest.mark.parametrize(
    ("before", "left"),
    [
        ("HDBSCAN(device='cuda').fit(X[:999])", {"cpu"}),
        ("import torch; torch.ones(1, device='cuda')", {"cpu", "wgpu:0"}),
    ],
    ids=["spanwood", "torch"],
)
def test_after_a_fork_cuda_is_the_parents_alone(before, left):
    assert child.run(FORKED, before) in {f"{name} True\ncuda:0 True 0\n" for name in left}


@pytest.mark.filterwarnings("ignore")
def test_jobs_from_many_threads_share_the_gpu():
    every, on_the_cpu = jobs(20_000, "cuda"), jobs(20_000)
    names = 2 * [name for name in every if name != "pickle"]  # That holds the device's name.
    with ThreadPoolExecutor(12) as pool:
        together = pool.map(lambda name: every[name](), names)
    for name, found in zip(names, together, strict=True):
        found, expected = np.asarray(found), np.asarray(on_the_cpu[name]())
        for field in expected.dtype.names or [...]:
            assert_allclose(found[field], expected[field], atol=1e-6, err_msg=name)
