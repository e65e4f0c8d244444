"""What the estimators that split rows into blocks of neighbours share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from math import ceil
from typing import Any, TypeVar

import dask
import numpy as np
from dask.system import CPU_COUNT

from .. import _arguments as check
from .._space import Space
from ._chunks import Chunks, from_blocks
from ._graph import Graph

T = TypeVar("T")

# The most memory that the search of a block should take, where a worker's limit asks for no less.
_TASK_BYTES = 2**29
# Small chunks are read together up to this size, since each read costs several tasks.
_JOINED_BYTES = 2**23


class InChunks:
    """A fitted attribute that the client holds, and that is read as a Dask array."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, model: Any, values: Any) -> None:
        model.__dict__[self.name] = values

    def __get__(self, model: Any, owner: type) -> Any:
        if model is None:
            return self
        if self.name not in vars(model):
            raise AttributeError(f"{owner.__name__} has no {self.name} until it is fitted")
        values = vars(model)[self.name]
        lengths = model._lengths or (len(values),)
        blocks = np.split(values, list(accumulate(lengths[:-1])))
        # A cluster is sent them directly, since in a graph they would burden its scheduler.
        if client := _client():
            blocks = client.scatter(blocks, hash=False)
        return from_blocks(blocks, lengths, values.dtype)


def _client() -> Any:
    """Return the client of the cluster that tasks go to, if they go to one."""
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    return client if hasattr(client, "scatter") else None


def _resources(chunks: Chunks) -> tuple[int, int]:
    """Return how many tasks run at once, and the memory that each should take."""
    if client := _client():
        workers = client.scheduler_info()["workers"].values()
        # A worker also holds its share of the table, and of the results.
        limits = [w["memory_limit"] // w["nthreads"] // 4 for w in workers if w["memory_limit"]]
        # A cluster that grows on demand may have no worker yet.
        return sum(client.nthreads().values()) or len(chunks.parts), min([_TASK_BYTES, *limits])
    if dask.base.get_scheduler() is dask.local.get_sync:
        return 1, _TASK_BYTES
    return dask.config.get("num_workers", None) or CPU_COUNT, _TASK_BYTES


def count_blocks(rows: int, columns: int, itemsize: int, threads: int, task_bytes: int) -> int:
    """Return a block for each thread that the work can keep busy, or more if memory needs them."""
    # With fewer rows, a block's search would take less time than Dask spends on its tasks.
    least_rows = max(200_000 // columns, 4096)
    # A task's lists and edges, and its copies of the rows.
    task_rows = max(task_bytes // (128 + (26 + 4 * columns) * itemsize), least_rows)
    for_memory = ceil(rows / task_rows)
    if for_memory > threads:
        return ceil(for_memory / threads) * threads
    return max(for_memory, min(threads, rows // least_rows))


def check_metric(space: Space, metric: object) -> None:
    if space.engine == "precomputed":
        raise ValueError(
            f"metric is {metric!r}, but on Dask it must be euclidean, manhattan,"
            " chebyshev, cosine or haversine"
        )


def fit_in_blocks(
    job: Callable[..., T], chunks: Chunks, space: Space, n_blocks: object, options: dict[str, Any]
) -> T:
    """Return the result of one of the engine's jobs, and give `space` a way to fetch the rows."""
    (rows, columns), itemsize = chunks.shape, chunks.dtype.itemsize
    blocks = check.optional_count("n_blocks", n_blocks) or count_blocks(
        rows, columns, itemsize, *_resources(chunks)
    )
    graph = Graph(chunks, min(ceil(rows / blocks), _JOINED_BYTES // (columns * itemsize)))
    digests = graph.digests()
    found = job(graph, graph.shape, blocks, options)
    space.points = partial(chunks.gather, np.concatenate(graph.fetch(digests)))
    return found
