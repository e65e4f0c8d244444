"""Dask's graph of the tasks that the engine plans."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.delayed import Delayed
from dask.task_spec import Task, TaskRef
from dask.threaded import get
from numpy.typing import NDArray

from _spanwood import nvrtc

from .. import _native
from .._arrays import lend, on_host
from ._chunks import Chunks, Read, digest

Message = NDArray[np.uint64]
Key = tuple[str, int]


def _key(name: str) -> Key:
    """Each task is a group of its own: Dask may place a larger one with no regard to its data."""
    return f"spanwood-{name}-{uuid4().hex}", 0


@dataclass(eq=False)
class Node:
    """A task and the nodes that it needs; or once it is kept, its result or a future of that."""

    key: Key
    task: Any
    inputs: list[Node]
    # The graphs of the caller's chunks that it reads.
    sources: Sequence[Any] = ()

    def delayed(self) -> Delayed:
        return Delayed(self.key, _Results.of([self]).graph)


class Graph:
    """The engine's `Scheduler`. Its tasks are pure, so Dask can run any of them again.

    The engine takes consecutive chunks as one while they have at most `joined_rows` between them.
    """

    def __init__(self, chunks: Chunks, joined_rows: int = 0) -> None:
        lengths: list[int] = []
        self._readers: list[list[tuple[Delayed, Read]]] = []
        for rows, reader in zip(filter(None, chunks.lengths), chunks.readers(), strict=True):
            if not lengths or lengths[-1] + rows > joined_rows:
                lengths.append(0)
                self._readers.append([])
            lengths[-1] += rows
            self._readers[-1].append(reader)
        self.shape = lengths, chunks.columns, chunks.dtype == np.float32
        self._kept_next: list[Node] = []

    def _reading(self, chunk: int, name: str, function: Callable[..., Any], *args: Any) -> Node:
        """Return a call of `function(*args, reads, *values)` on the chunks that are joined."""
        key, (parts, reads) = _key(name), zip(*self._readers[chunk], strict=True)
        task = Task(key, function, *args, reads, *[TaskRef(part.key) for part in parts])
        return Node(key, task, [], [part.dask for part in parts])

    def digests(self) -> list[Node]:
        """Return nodes for the chunks' digests, which the next `keep` computes with its own nodes.

        So a chunk is loaded once for both, and the digest is that of the rows that the job read.
        """
        self._kept_next = [self._reading(at, "digest", _digest) for at in range(len(self._readers))]
        return self._kept_next

    def task(self, name: str, order: Message, inputs: list[Node], chunk: int | None) -> Node:
        if chunk is not None:
            return self._reading(chunk, name, _run, name, order)
        key, taken = _key(name), [TaskRef(node.key) for node in inputs]
        return Node(key, Task(key, _run, name, order, None, *taken), inputs)

    def part(self, node: Node, part: int) -> Node:
        # With one name for them all, Dask soon learns that they are too brief to move.
        key = _key("part")
        return Node(key, Task(key, _part, part, TaskRef(node.key)), [node])

    def constant(self, message: Message) -> Node:
        return Node(_key("constant"), message, [])

    def keep(self, nodes: list[Node]) -> None:
        nodes, self._kept_next = nodes + self._kept_next, []
        [kept] = dask.persist(_Results.of(nodes), optimize_graph=False)
        for node in nodes:
            node.task, node.inputs, node.sources = kept.graph[node.key], [], ()

    def fetch(self, nodes: list[Node]) -> list[Message]:
        [results] = dask.compute(_Results.of(nodes), optimize_graph=False) if nodes else [[]]
        if error := _first_error(results):
            raise error
        return [_aligned(message) for message in results]


@dataclass
class _Results:
    """Some nodes as one Dask collection, which is far quicker than a `Delayed` for each."""

    graph: dict[Any, Any]
    keys: list[Key]

    __dask_scheduler__ = staticmethod(get)
    __dask_optimize__ = None

    @classmethod
    def of(cls, nodes: list[Node]) -> _Results:
        graph: dict[Any, Any] = {}
        sources, waiting = {}, list(nodes)
        while waiting:
            node = waiting.pop()
            if node.key not in graph:
                graph[node.key] = node.task
                sources.update({id(source): source for source in node.sources})
                waiting += node.inputs
        for source in sources.values():
            graph.update(source)
        return cls(graph, [node.key for node in nodes])

    def __dask_graph__(self) -> dict[Any, Any]:
        return self.graph

    def __dask_keys__(self) -> list[Key]:
        return self.keys

    def __dask_tokenize__(self) -> list[Key]:
        return self.keys

    def __dask_postcompute__(self) -> tuple[Any, tuple[()]]:
        return list, ()

    def __dask_postpersist__(self) -> tuple[Any, tuple[list[Key]]]:
        return _Results, (self.keys,)


# A refusal is passed on as a result, so that the client raises that of the first bad chunk, as one
# machine would, and no worker logs it or tries again.
def _run(name: str, order: Message, reads: Sequence[Read] | None, *inputs: Any) -> Any:
    if error := _first_error(inputs):
        return error
    nvrtc.offer()
    try:
        if reads is None:
            parts = _native.run_step(name, _aligned(order), list(map(_aligned, inputs)), None)
        else:
            tables = [read(chunk) for read, chunk in zip(reads, inputs, strict=True)]
            table = tables[0] if len(tables) == 1 else np.concatenate(list(map(on_host, tables)))
            parts = _native.run_step(name, _aligned(order), [], lend(table))
    except ValueError as refusal:
        return refusal.with_traceback(None)
    return parts[0] if len(parts) == 1 else tuple(parts)


def _digest(reads: Sequence[Read], *chunks: Any) -> Any:
    try:
        return np.stack([digest(read(chunk)) for read, chunk in zip(reads, chunks, strict=True)])
    except ValueError as refusal:
        return refusal.with_traceback(None)


def _part(part: int, parts: Any) -> Any:
    return parts if isinstance(parts, ValueError) else parts[part]


def _first_error(results: Any) -> ValueError | None:
    return next((result for result in results if isinstance(result, ValueError)), None)


def _aligned(message: Message) -> Message:
    """A message from another process may lie anywhere in the buffer that brought it."""
    return np.require(message, requirements="A")


def labels(message: Message) -> NDArray[np.int32]:
    """Return the labels in a chunk's last state of k-means."""
    return _native.labels_of_chunk(_aligned(message))
