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

from spanwood import HDBSCAN, _native

# Each job needs far more than five seconds of the processor, so one that used less after the signal
# did not run to its end. With so long a switch interval, the second thread gets the GIL only when
# the first lets go of it, and it wants the GIL only once the native call has begun.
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
    pressed.append(time.process_time())
    signal.raise_signal(signal.SIGINT)

X = np.random.default_rng(0).random((1_000_000, 32), np.float32)
halves, links = np.arange(len(X)) % 2, np.arange(len(X))
# From any point of a ring, the others are as far on average, so each may be the medoid.
ring = np.column_stack([np.cos(angles := np.linspace(0, 2 * np.pi, 800_000)), np.sin(angles)])
centred = HDBSCAN(len(ring) // 2 + 1, 2, allow_single_cluster=True, cluster_selection_epsilon=1.0)
centred.set_params(store_centers="medoid")
model, labels = HDBSCAN().fit(X[:40_000]), HDBSCAN().fit_predict(X[:300])
loop = links, np.roll(links, 1), np.ones(len(X)), np.zeros(len(X)), 1 + halves
jobs = {
    "hdbscan": lambda: HDBSCAN(n_jobs=1).fit(X),
    "single_linkage": lambda: spanwood.single_linkage(X),
    "kmeans": lambda: KMeans(1000, n_init=1000).fit(X),
    "medoids": lambda: centred.fit(ring),
    "dbcv": lambda: spanwood.dbcv(X, halves),
    "predict": lambda: model.predict(X + 1),
    "place_tiles": lambda: spanwood.place_tiles(*loop, tolerance=1e7),
}
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.setswitchinterval(1000)
for name, job in jobs.items():
    called, pressed = threading.Event(), []
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    sys.setprofile(notice_the_call)
    try:
        job()
    except KeyboardInterrupt:
        stopped = time.process_time() - pressed[0] < 5
        print(name, stopped and (HDBSCAN().fit_predict(X[:300]) == labels).all())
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

# A thread asks a model for what it has yet to work out, and the child then asks the same.
FORKED_MEANWHILE = """
import os, signal, threading, time, warnings
import numpy as np
from spanwood import HDBSCAN

warnings.simplefilter("ignore")
X = np.random.default_rng(0).random((200_000, 2))
fitted = HDBSCAN().fit(X)
questions = [
    lambda: model.membership(X[:3] + 1e-5),
    lambda: model.predict(X[:3] + 1e5),
    lambda: model.outlier_scores_,
]
for question in questions:
    for delay in [0.0005, 0.001, 0.002, 0.005]:
        model = fitted.recut()
        model.predict(X[:3])
        (thread := threading.Thread(target=question)).start()
        time.sleep(delay)
        if (forked := os.fork()) == 0:
            signal.alarm(60)
            question()
            os._exit(0)
        assert os.waitpid(forked, 0)[1] == 0
        thread.join()
print("done")
"""

STARTED = """
import os, sys
import numpy as np
from spanwood import HDBSCAN

X = np.random.default_rng(0).random((500, 2))
before = set(os.listdir("/proc/self/task"))
HDBSCAN(n_jobs=eval(sys.argv[1])).fit(X).predict(X)
print(len(set(os.listdir("/proc/self/task")) - before))
"""


def test_another_thread_runs_during_a_job_and_ctrl_c_stops_it():
    printed = child.run(INTERRUPTED, SPANWOOD_DEVICE="cpu")
    assert printed.count(" True\n") == 7, printed


def test_every_job_gives_the_same_after_a_fork():
    assert child.run(FORKED) == "0\n"


def test_a_child_does_not_wait_for_what_a_thread_of_its_parent_was_working_out():
    assert child.run(FORKED_MEANWHILE) == "done\n"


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
@pytest.mark.parametrize(
    ("n_jobs", "variables", "threads"),
    [
        (None, {"RAYON_NUM_THREADS": "5", "OMP_NUM_THREADS": "1"}, 5),
        (None, {"OMP_NUM_THREADS": "1"}, 1),
        (-1, {"OMP_NUM_THREADS": "1,4"}, 1),
        (-2, {"RAYON_NUM_THREADS": "5"}, 4),
        (3, {"OMP_NUM_THREADS": "1"}, 3),
    ],
)
def test_a_fit_and_a_prediction_take_the_threads_that_they_were_given(n_jobs, variables, threads):
    assert child.run(STARTED, str(n_jobs), **variables) == f"{threads}\n"


def test_no_more_threads_than_cores_are_taken_from_openmp(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = _native.default_threads()
    for value in ("9999", "0", "", "many"):
        monkeypatch.setenv("OMP_NUM_THREADS", value)
        assert _native.default_threads() == cores
