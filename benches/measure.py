"""What the benchmarks share: clocks, peak memory, fresh processes and arguments."""

import argparse
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures import TimeoutError as FutureTimeoutError
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")


def timed(function: Callable[..., T], *args: object) -> tuple[float, T]:
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def median_time(repeat: int, function: Callable[..., T], *args: object) -> tuple[float, T]:
    """The median seconds of that many calls, and the first one's result."""
    first, result = timed(function, *args)
    return median([first, *(timed(function, *args)[0] for _ in range(repeat - 1))]), result


def in_fresh_process(
    function: Callable[..., T],
    arrays: Sequence[NDArray[Any]],
    *args: object,
    limit: float | None = None,
) -> T:
    """Call `function(path_of_npz, *args)`; a file, unlike a pipe, is read with no spare copy."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "arrays.npz")
        np.savez(path, *arrays)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                return pool.submit(function, path, *args).result(limit)
            except FutureTimeoutError:
                for child in multiprocessing.active_children():
                    child.kill()
                raise


def peak_bytes(function: Callable[[], T]) -> tuple[int, T]:
    """How far a fresh process's resident memory rises during the call, and its result."""

    def resident(field: str) -> int:
        # getrusage will not do: its peak starts from the parent's.
        [kib] = re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
        return 1024 * int(kib)

    before = resident("VmRSS")
    result = function()
    return resident("VmHWM") - before, result


def verdict(ok: bool) -> str:
    return "ok" if ok else "FAILED"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def sized(names: Collection[str]) -> Callable[[str], tuple[str, int]]:
    """A parser of NAME:SIZE."""

    def workload(text: str) -> tuple[str, int]:
        name, _, size = text.partition(":")
        if name not in names:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(names)}")
        return name, positive(size)

    return workload
