"""Memory grows with a job, and one that it cannot hold is refused with the sizes."""

import json

import child
import numpy as np
import pytest

import spanwood

SIZES = r"would take another \d+ MiB, and the system can give \d+ MiB"
# Otherwise the allocator would hold enough in reserve for jobs of these sizes.
FRUGAL = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "65536", "RAYON_NUM_THREADS": "2"}

# Each job gets more and more room until it finishes. A failed allocation would abort.
SQUEEZED = """
import re, resource, sys
import numpy as np
from jobs import jobs

def limit(room):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (room and used + room or -1, -1))

for name, job in jobs(int(sys.argv[1])).items():
    room, refusals = 3 << 20, []
    while True:
        limit(room := room * 5 // 4)
        try:
            job()
            break
        except MemoryError as error:
            refusals.append(str(error))
        finally:
            limit(None)
    print(name, any(re.search(sys.argv[2], refusal) for refusal in refusals), sep=": ", flush=True)
"""

# The most KiB that each job adds to the process, at each size.
PEAKS = """
import ctypes, json, os, re, sys
from pathlib import Path

# Each core keeps back part of its count of a process's pages.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
from jobs import jobs

def held(field):
    return int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

def peak(job):
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = held("VmRSS")
    job()
    return held("VmHWM") - before

print(json.dumps([{n: peak(job) for n, job in jobs(int(size)).items()} for size in sys.argv[1:]]))
"""


def test_ten_times_the_size_takes_ten_times_the_memory():
    # The first run pages the code in.
    _, small, large = json.loads(child.run(PEAKS, "4000", "20000", "200000", **FRUGAL))
    # Linux counts a process's pages only roughly.
    assert {name for name in large if large[name] > 10 * (small[name] + 1024)} == set()
    assert large["hdbscan"] > 3 * small["hdbscan"] > 0


def test_every_job_is_refused_until_it_fits():
    printed = child.run(SQUEEZED, "100000", SIZES, **FRUGAL)
    assert [line for line in printed.splitlines() if not line.endswith(": True")] == []
    assert "place: True" in printed


def test_a_gpu_states_what_it_lacks_and_goes_on(gpu):
    ends = np.broadcast_to(np.int64(0), 2**31 - 1)
    with pytest.raises(ValueError, match=r"needs \d+ MiB, and it can give \d+ MiB"):
        spanwood.spanning_forest(ends, ends, n_nodes=2**31 - 1, device=gpu)
    assert spanwood.spanning_forest([0], [1], device=gpu).edges.tolist() == [0]
