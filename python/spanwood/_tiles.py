"""Tiles, positions and seams as callers pass them, turned into the types that the engine takes."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments as check
from . import _native

Path: TypeAlias = str | os.PathLike[str]
Tiles: TypeAlias = NDArray[Any] | Iterable[ArrayLike | Path | None]
Pixels: TypeAlias = NDArray[np.uint8 | np.uint16 | np.float32]
TileList: TypeAlias = list[Pixels | None] | list[Path | None]
# Arrays, or what was found in files.
Source: TypeAlias = "list[Pixels | None] | _native.Scan"
# A time, a channel, and a depth or a projection.
Plane: TypeAlias = tuple[int, int | str, int | str]

# More values in a pixel than RGBA has are surely an axis in the wrong place.
MOST_CHANNELS = 4


def tile_list(tiles: Tiles | Path) -> TileList:
    """Return paths, or arrays of rows, columns and channels that are copied only if need be."""
    if isinstance(tiles, str | os.PathLike) or not isinstance(tiles, Iterable):
        raise ValueError(
            f"tiles is {tiles!r}, but it must be a stack, or a list of arrays or of paths"
        )
    if isinstance(tiles, set | frozenset):
        raise ValueError("tiles is a set, which has no order; pass a list")
    items = list(tiles)
    paths = [item for item in items if item is None or isinstance(item, str | os.PathLike)]
    if len(paths) == len(items):
        return paths
    return [None if item is None else _pixels(index, item) for index, item in enumerate(items)]


def source(tiles: TileList | _native.Scan, n_jobs: int | None) -> tuple[Source, list[str]]:
    """Return what the engine takes, having looked into any files, and the warnings of that."""
    if isinstance(tiles, dict) or any(isinstance(tile, np.ndarray) for tile in tiles):
        return cast("Source", tiles), []
    found = _native.list_tiles(cast("list[Path | None]", tiles), check.threads(n_jobs))
    for _, reason in found["failed"]:
        raise ValueError(reason)
    return found["scan"], found["warnings"]


def shape(tiles: Source) -> tuple[int, int, int]:
    """Return the numbers of times, channels and depths."""
    if isinstance(tiles, dict):
        return tiles["times"], len(tiles["channels"]), tiles["depths"]
    return 1, 1, 1


def plane(time: int | None, channel: int | str | None, depth: int | str | None) -> Plane:
    """Return the first along each axis for which nothing was chosen."""
    return (
        _index("time", time),
        channel if isinstance(channel, str) else _index("channel", channel),
        depth if isinstance(depth, str) else _index("depth", depth),
    )


def _index(name: str, value: int | None) -> int:
    if value is None:
        return 0
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not 0 <= value < 2**63:
        raise ValueError(f"{name} is {value!r}, but it must be a whole number, from 0")
    return int(value)


def _pixels(index: int, tile: object) -> Pixels:
    if isinstance(tile, str | os.PathLike):
        raise ValueError(f"tile {index} is a path among arrays; pass only one of the two kinds")
    array = np.asarray(tile)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"tile {index} holds {array.dtype}, but it must hold real numbers")
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] > MOST_CHANNELS):
        raise ValueError(
            f"tile {index} has the shape {array.shape}, but it must be (height, width) or"
            " (height, width, colours); a stack has one more axis in front, for the tiles"
        )
    return samples(array)


def samples(array: NDArray[Any]) -> Pixels:
    """Return an image's rows, columns and channels, in one of the engine's three types."""
    native = array.dtype.newbyteorder("=")
    dtype = native if native in (np.uint8, np.uint16) else np.float32
    return np.require(np.atleast_3d(array), dtype, ["ALIGNED", "C"])


def numbers(name: str, values: ArrayLike) -> NDArray[np.float64]:
    try:
        return np.require(values, np.float64, ["ALIGNED", "C", "ENSUREARRAY"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def positions(values: ArrayLike) -> NDArray[np.float64]:
    array = numbers("positions", values)
    if array.ndim != 2 or array.shape[1] != 2:
        raise ValueError(
            f"positions has the shape {array.shape}, but it must have a row of (x, y) for each tile"
        )
    return array


def columns(**named: ArrayLike) -> NDArray[np.float64]:
    """Return sequences of one length as the columns of a table."""
    arrays = {name: numbers(name, values) for name, values in named.items()}
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) > 1 or len(shapes.pop()) != 1:
        listed = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise ValueError(f"each argument needs one value a seam, but the shapes are {listed}")
    return np.column_stack(list(arrays.values()))


def indices(ends: NDArray[np.float64]) -> NDArray[np.uintp]:
    wrong = ~((ends >= 0) & (ends < 2**53) & (ends == np.floor(ends)))
    if wrong.any():
        raise ValueError(
            f"seam {np.nonzero(wrong)[0][0]} (counting from 0) names tile {ends[wrong][0]:g},"
            " but tiles are numbered 0, 1, 2 and so on"
        )
    return ends.astype(np.uintp, order="C")
