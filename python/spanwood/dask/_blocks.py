"""What the estimators that split rows into blocks of neighbours share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import dask
import numpy as np

from .. import _arguments as check
from .._space import Space
from ._chunks import Chunks, from_blocks
from ._graph import Graph

T = TypeVar("T")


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
        client = getattr(dask.base.get_scheduler(), "__self__", None)
        if hasattr(client, "scatter"):
            blocks = client.scatter(blocks, hash=False)  # type: ignore[union-attr]
        return from_blocks(blocks, lengths, values.dtype)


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
    blocks = check.optional_count("n_blocks", n_blocks)
    graph, shape = Graph(chunks), chunks.for_engine()
    digests = graph.digests()
    found = job(graph, shape, blocks or len(shape[0]), options)
    space.points = partial(chunks.gather, graph.fetch(digests))
    return found
