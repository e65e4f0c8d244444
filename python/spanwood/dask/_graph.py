"""Dask's graph of the tasks that the engine plans."""

from __future__ import annotations

from collections.abc import Callable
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
from .._arrays import lend
from ._chunks import Chunks, digest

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
    # The graph of the caller's chunk, if it reads one.
    source: Any = None

    def delayed(self) -> Delayed:
        return Delayed(self.key, _Results.of([self]).graph)


class Graph:
    """The engine's `Scheduler`. Its tasks are pure, so Dask can run any of them again."""

    def __init__(self, chunks: Chunks) -> None:
        self._readers = chunks.readers()
        self._kept_next: list[Node] = []

    def digests(self) -> list[Node]:
        """Return a node for each chunk's digest, which the next `keep` computes with its own nodes.

        So a chunk is loaded once for both, and the digest is that of the rows that the job read.
        """
        for part, read in self._readers:
            key = _key("digest")
            task = Task(key, _digest, read, TaskRef(part.key))
            self._kept_next.append(Node(key, task, [], part.dask))
        return self._kept_next

    def task(self, name: str, order: Message, inputs: list[Node], chunk: int | None) -> Node:
        key = _key(name)
        if chunk is None:
            taken = [TaskRef(node.key) for node in inputs]
            return Node(key, Task(key, _run, name, order, None, *taken), inputs)
        part, read = self._readers[chunk]
        return Node(key, Task(key, _run, name, order, read, TaskRef(part.key)), [], part.dask)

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
            node.task, node.inputs, node.source = kept.graph[node.key], [], None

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
                sources[id(node.source)] = node.source or {}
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
def _run(name: str, order: Message, read: Callable[[Any], Any] | None, *inputs: Any) -> Any:
    if error := _first_error(inputs):
        return error
    nvrtc.offer()
    try:
        if read is None:
            parts = _native.run_step(name, _aligned(order), list(map(_aligned, inputs)), None)
        else:
            parts = _native.run_step(name, _aligned(order), [], lend(read(*inputs)))
    except ValueError as refusal:
        return refusal.with_traceback(None)
    return parts[0] if len(parts) == 1 else tuple(parts)


def _digest(read: Callable[[Any], Any], chunk: Any) -> Any:
    try:
        return digest(read(chunk))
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
