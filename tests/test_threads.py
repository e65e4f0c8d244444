"""A fit shares the interpreter with other threads, and yields to Ctrl-C."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spanwood
from spanwood import HDBSCAN

# The fit would take hours. With so long a switch interval, the second thread gets the GIL only
# when the first lets go of it, and it wants the GIL only once the native call has begun.
INTERRUPTED_FIT = """
import signal, sys, threading
import numpy as np
from spanwood import HDBSCAN, _native

def notice_the_call(frame, event, function):
    if event == "c_call" and function is _native.hdbscan:
        called.set()

def press_ctrl_c():
    called.wait()
    signal.raise_signal(signal.SIGINT)

X = np.random.default_rng(0).random((2_000_000, 32), np.float32)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.setswitchinterval(1000)
for _ in ("the process's first fit", "a later one"):
    called = threading.Event()
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    sys.setprofile(notice_the_call)
    try:
        HDBSCAN(algorithm="brute", n_jobs=1, device="cpu").fit(X)
    except KeyboardInterrupt:
        print("interrupted, then fitted", len(HDBSCAN().fit_predict(X[:100])))
"""


def test_another_thread_runs_during_a_fit_and_ctrl_c_stops_it():
    child = subprocess.run(
        [sys.executable, "-c", INTERRUPTED_FIT],
        cwd=Path(spanwood.__file__).parents[1],
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=300,  # So that a failure ends.
    )
    assert child.stdout == 2 * "interrupted, then fitted 100\n"


def test_fits_in_several_threads_at_once():
    rng = np.random.default_rng(0)
    inputs = [rng.random((rows, 2)) for rows in (300, 40_000, 500, 50_000)]
    with ThreadPoolExecutor(len(inputs)) as pool:
        together = list(pool.map(lambda X: HDBSCAN(device="cpu").fit_predict(X), inputs))
    for X, labels in zip(inputs, together, strict=True):
        assert_array_equal(labels, HDBSCAN(device="cpu").fit_predict(X))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_small_fits_start_no_threads(blobs):
    def threads_after_a_fit():
        HDBSCAN().fit(blobs).recut(min_cluster_size=9).predict(blobs)
        return set(os.listdir("/proc/self/task"))

    first = threads_after_a_fit()
    assert all(threads_after_a_fit() <= first for _ in range(5))
