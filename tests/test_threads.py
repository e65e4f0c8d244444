"""A job shares the interpreter with other threads, survives a fork, and yields to Ctrl-C."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import child
import joblib
import pytest
from jobs import jobs
from numpy.testing import assert_array_equal
from sklearn.base import clone

from spanwood import HDBSCAN

# Each job would take long. With so long a switch interval, the second thread gets the GIL
# only when the first lets go of it, and it wants the GIL only once the native call has begun.
INTERRUPTED = """
import signal, sys, threading, time
import numpy as np
import spanwood
from spanwood import HDBSCAN, KMeans

def notice_the_call(frame, event, function):
    if event == "c_call" and function.__name__ == name:
        called.set()

def press_ctrl_c():
    called.wait()
    time.sleep(0.7)  # By then it is past preparing, and deep in its longest pass.
    signal.raise_signal(signal.SIGINT)

X = np.random.default_rng(0).random((1_000_000, 32), np.float32)
halves, links = np.arange(len(X)) % 2, np.arange(len(X))
# From any point of a ring, the others are as far on average, so each may be the medoid.
ring = np.column_stack([np.cos(angles := np.linspace(0, 2 * np.pi, 400_000)), np.sin(angles)])
centred = HDBSCAN(len(ring) // 2 + 1, 2, allow_single_cluster=True, cluster_selection_epsilon=1.0)
centred.set_params(store_centers="medoid")
model, labels = HDBSCAN(n_jobs=1).fit(X[:5000]), HDBSCAN().fit_predict(X[:300])
loop = links, np.roll(links, 1), np.ones(len(X)), np.zeros(len(X)), 1 + halves
jobs = {
    "hdbscan": lambda: HDBSCAN(n_jobs=1).fit(X),
    "single_linkage": lambda: spanwood.single_linkage(X),
    "kmeans": lambda: KMeans(1000, n_init=1000).fit(X),
    "centres": lambda: centred.fit(ring),
    "dbcv": lambda: spanwood.dbcv(X, halves),
    "predict": lambda: model.predict(X + 1),
    "place_tiles": lambda: spanwood.place_tiles(*loop, tolerance=1e7),
}
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.setswitchinterval(1000)
for name, job in jobs.items():
    called = threading.Event()
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    sys.setprofile(notice_the_call)
    try:
        job()
    except KeyboardInterrupt:
        print((HDBSCAN().fit_predict(X[:300]) == labels).all())
"""

# Its threads go on fitting while it forks.
FORKED = """
import os, threading, warnings
import numpy as np
from jobs import jobs

warnings.simplefilter("ignore")
every = jobs(20_000)
expected = {name: job() for name, job in every.items()}

def go_on():
    while True:
        every["cut"]()

threading.Thread(target=go_on, daemon=True).start()
if (forked := os.fork()) == 0:
    os._exit(not all(np.array_equal(job(), expected[name]) for name, job in every.items()))
print(os.waitpid(forked, 0)[1])
"""

STARTED = """
import os
import numpy as np
from spanwood import HDBSCAN

X = np.random.default_rng(0).random((500, 2))
before = set(os.listdir("/proc/self/task"))
HDBSCAN().fit(X).predict(X)
print(len(set(os.listdir("/proc/self/task")) - before))
"""


def test_another_thread_runs_during_a_job_and_ctrl_c_stops_it():
    assert child.run(INTERRUPTED, SPANWOOD_DEVICE="cpu") == 7 * "True\n"


def test_every_job_gives_the_same_after_a_fork():
    assert child.run(FORKED) == "0\n"


@pytest.mark.filterwarnings("ignore")
def test_every_job_gives_the_same_among_other_threads():
    every = list(jobs(20_000).values())
    with ThreadPoolExecutor(12) as pool:
        together = list(pool.map(lambda job: job(), 2 * every))
    for found, expected in zip(together, 2 * [job() for job in every], strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_fits_under_joblib(backend, blobs, gpu):
    models = [HDBSCAN(size, device=device) for size in (5, 15) for device in ("cpu", gpu)]
    fitted = joblib.Parallel(2, backend)(joblib.delayed(clone(m).fit)(blobs) for m in models)
    for found, model in zip(fitted, models, strict=True):
        assert_array_equal(found.predict(blobs), model.fit_predict(blobs))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_small_fits_start_no_threads(blobs):
    def threads_after_a_fit():
        HDBSCAN().fit(blobs).recut(min_cluster_size=9).predict(blobs)
        return set(os.listdir("/proc/self/task"))

    first = threads_after_a_fit()
    assert all(threads_after_a_fit() <= first for _ in range(5))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_prediction_has_the_threads_that_a_fit_has():
    assert child.run(STARTED, RAYON_NUM_THREADS="5") == "5\n"
