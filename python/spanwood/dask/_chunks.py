"""The caller's table, as chunks of whole rows."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from .. import _arguments as check
from .._arrays import on_gpu, on_host

# Turns the value of a chunk into the engine's points.
Read = Callable[[Any], Any]


@dataclass
class Chunks:
    """A table whose shape and columns have been checked, and whose values have yet to be read."""

    given: Any
    parts: list[Delayed]
    lengths: tuple[int, ...]
    columns: int
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, X: Any, estimator: BaseEstimator, *, least: int, reset: bool = True) -> Chunks:
        """Check X as `_arguments.points` does, by its first rows or by zeros in their place."""
        if not dask.is_dask_collection(X):
            points = check.points(X, estimator, least=least, reset=reset)
            if on_gpu(points):
                raise ValueError("X is on a GPU; wrap it in a Dask array, or copy it to the host")
            # Dask would otherwise hash the whole table to name it.
            return cls._of_array(da.from_array(points, ("auto", -1), name=False), points.dtype)
        if isinstance(X, da.Array):
            if np.isnan(X.shape).any():
                X = X.copy().compute_chunk_sizes()
            head = np.zeros((X[:least] if X.ndim and X.size else X).shape, X.dtype)
            return cls._of_array(X, check.points(head, estimator, least=least, reset=reset).dtype)
        if not hasattr(X, "iloc") and not hasattr(X, "dtype"):
            kind = type(X).__name__
            raise ValueError(f"X is a {kind}, but it must be a Dask array or data frame")
        from pandas import concat

        parts = X.to_delayed()
        peeks = dask.compute(*[dask.delayed(_peek)(part, least) for part in parts])
        lengths, heads = zip(*peeks, strict=True)
        head = concat([head for head in heads if len(head)] or heads).iloc[:least]
        head = check.points(head, estimator, least=least, reset=reset)
        return cls(X, parts, lengths, head.shape[1], head.dtype)

    @classmethod
    def _of_array(cls, X: Any, dtype: np.dtype[Any]) -> Chunks:
        X = X.rechunk({1: -1})
        # Optimising would drop the futures that keep a persisted array alive.
        parts = list(X.to_delayed(optimize_graph=False).ravel())
        return cls(X, parts, X.chunks[0], X.shape[1], dtype)

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.lengths), self.columns

    def readers(self) -> list[tuple[Delayed, Read]]:
        """Return each chunk that has rows, and what reads it."""
        firsts = accumulate(self.lengths, initial=0)
        return [
            (part, partial(_read, first=first, shape=(rows, self.columns), dtype=self.dtype))
            for part, first, rows in zip(self.parts, firsts, self.lengths, strict=False)
            if rows
        ]

    def apply(self, function: Callable[[Any], Any], dtype: Any, *columns: int) -> da.Array:
        """Return the lazy results of a function of each chunk's points."""
        return self.assemble(self._each(function), dtype, *columns)

    def _each(self, function: Callable[[Any], Any]) -> list[Delayed]:
        return [
            dask.delayed(function, pure=False)(dask.delayed(read, pure=False)(part))
            for part, read in self.readers()
        ]

    def gather(self, digests: NDArray[np.uint64]) -> NDArray[Any]:
        """Return a copy of the table, if each chunk that has rows still has that :func:`digest`."""
        parts = dask.compute(*self._each(on_host))
        firsts = accumulate(map(len, parts), initial=0)
        for part, first, expected in zip(parts, firsts, digests, strict=False):
            if not np.array_equal(digest(part), expected):
                raise ValueError(
                    f"this needs the fitted rows, but the chunk at row {first} has changed since"
                    " the fit; fit again, and persist X first if it varies"
                )
        return np.concatenate(parts)

    def assemble(self, results: list[Delayed], dtype: Any, *columns: int) -> da.Array:
        """Return an array in these chunks, from the values of those that have rows."""
        remaining = iter(results)
        blocks = [
            next(remaining) if rows else dask.delayed(np.empty)((0, *columns), dtype)
            for rows in self.lengths
        ]
        return from_blocks(blocks, self.lengths, dtype, *columns)


class _Keeper:
    """A task's function, which keeps futures alive for as long as the client has the task.

    A data frame that is made of an array keeps only the keys of its futures, so they would be lost.
    """

    def __init__(self, kept: object = None) -> None:
        self.kept = kept

    def __call__(self, block: Any) -> Any:
        return block

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Keeper, ()


def from_blocks(blocks: list[Any], lengths: tuple[int, ...], dtype: Any, *columns: int) -> da.Array:
    """Return an array of delayed values or futures. `da.concatenate` would drop the empty ones."""
    blocks = [dask.delayed(block) for block in blocks]
    keeper = _Keeper(blocks)
    name = "spanwood-" + dask.base.tokenize([block.key for block in blocks])
    layer = {(name, at, *[0] * len(columns)): (keeper, one.key) for at, one in enumerate(blocks)}
    graph = dask.highlevelgraph.HighLevelGraph.from_collections(name, layer, blocks)
    return da.Array(graph, name, (lengths, *[(count,) for count in columns]), dtype)


def digest(points: Any) -> NDArray[np.uint64]:
    """Return a hash of every value of a chunk."""
    values = np.ascontiguousarray(on_host(points))
    return np.frombuffer(hashlib.sha256(values.data).digest(), np.uint64)


def refuse_weights(sample_weight: object) -> None:
    if sample_weight is not None:
        raise ValueError("sample_weight is not supported on Dask; repeat the rows instead")


def _peek(frame: Any, rows: int) -> tuple[int, Any]:
    return len(frame), frame.iloc[:rows]


def _read(chunk: Any, *, first: int, shape: tuple[int, int], dtype: np.dtype[Any]) -> Any:
    points = check.points(chunk, least=0, first=first)
    if tuple(points.shape) != shape or (dtype == np.float32 and points.dtype != dtype):
        raise ValueError(
            f"the chunk at row {first} holds {tuple(points.shape)} values of {points.dtype},"
            f" but X says {shape} of {dtype}; mend its chunks or meta, or persist it if it varies"
        )
    return points if points.dtype == dtype else points.astype(dtype)
