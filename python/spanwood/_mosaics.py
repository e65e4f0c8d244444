"""Mosaics of placed tiles: as arrays, and in files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import product
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments as check
from . import _native, _tiles
from ._tiles import Path, Pixels, Source, Tiles
from ._warnings import warn

Blend: TypeAlias = Literal["linear", "average", "overlay"]
Projection: TypeAlias = Literal["max", "mean", "min"]
FlatField: TypeAlias = bool | Path | ArrayLike
# A well's number in its source, and its tiles' positions.
Placed: TypeAlias = tuple[int, NDArray[np.float64]]


def assemble(
    tiles: Tiles,
    positions: ArrayLike,
    *,
    blend: Blend = "linear",
    channel: int | str | None = None,
    depth: int | Projection | None = None,
    time: int | None = None,
    flat_field: FlatField = False,
    n_jobs: int | None = None,
) -> Pixels:
    """Blend tiles into one image, such as another channel at the positions that `stitch` found.

    Parameters
    ----------
    tiles : array, list of arrays, or list of paths
        As in `stitch`.
    positions : array of shape (n_tiles, 2)
        The (x, y) of each tile's upper left corner. They are rounded to whole pixels from the
        least x and y, so no value is interpolated.
    blend : {"linear", "average", "overlay"}, default="linear"
        Where tiles overlap: their mean with each fading towards its edges, their plain mean, or
        the last of them.
    channel, depth, time : optional
        Which plane of files that hold several, by number from 0. A channel may be named, and a
        depth may be the projection "max", "mean" or "min". By default the first, with a warning.
    flat_field : bool, array or path, default=False
        Corrects shading. True estimates it from the tiles. Otherwise it is an image of an even
        field, or one for each channel.
    n_jobs : int, optional
        The number of threads. By default, one for each core.

    Returns
    -------
    array of shape (height, width) or (height, width, colours)
        uint8 or uint16 if the tiles are, and otherwise float32. It is 0 where there is no tile.

    Examples
    --------
    >>> assemble([[[10, 10]], [[20, 20]]], [(0, 0), (1, 0)], blend="average").tolist()
    [[10.0, 15.0, 20.0]]
    """
    source, doubts = _tiles.source(_tiles.tile_list(tiles), n_jobs)
    warn(doubts + unchosen(source, time, channel, depth))
    plane = _tiles.plane(time, channel, depth)
    placed = 0, _tiles.positions(positions)
    return one_plane(source, placed, plane, blending(blend, flat_field, n_jobs))


def unchosen(source: Source, time: object, channel: object, depth: object) -> list[str]:
    """Return a warning if one plane of several is taken only because none was chosen."""
    axes = zip(
        ("time", "channel", "depth"), _tiles.shape(source), (time, channel, depth), strict=True
    )
    return [
        f"the tiles hold {count} {name}s, of which only one is used; choose it with {name}="
        for name, count, chosen in axes
        if count > 1 and chosen is None
    ]


def blending(blend: str, flat_field: FlatField, n_jobs: int | None) -> _native.Blending:
    shading: bool | Path | list[Pixels]
    if isinstance(flat_field, bool | np.bool_) or flat_field is None:
        shading = bool(flat_field)
    elif isinstance(flat_field, str | os.PathLike):
        shading = flat_field
    else:
        array = _tiles.numbers("flat_field", flat_field)
        if not 2 <= array.ndim <= 4:
            raise ValueError(
                f"flat_field has the shape {array.shape}, but it must be an image of a tile's"
                " size, or one for each channel"
            )
        is_one = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= _tiles.MOST_CHANNELS)
        shading = [_tiles.samples(image) for image in ([array] if is_one else array)]
    return {
        "blend": check.text("blend", blend),
        "flat_field": shading,
        "threads": check.threads(n_jobs),
    }


def one_plane(
    source: Source, placed: Placed, plane: _tiles.Plane, settings: _native.Blending
) -> Pixels:
    images: list[Pixels] = []
    _native.assemble(source, placed, [plane], settings, lambda *made: images.append(_image(*made)))
    return images[0]


def all_planes(
    source: Source, placed: Placed, project: str | None, settings: _native.Blending
) -> Pixels:
    """Return the axes time, channel and depth in front of each mosaic's own."""
    times, channels, depths = _tiles.shape(source)
    chosen: Sequence[int | str] = (
        range(depths) if project is None else [check.text("project", project)]
    )
    planes: list[_tiles.Plane] = list(product(range(times), range(channels), chosen))
    whole: Pixels | None = None
    done = 0

    # Each plane is copied as it is made, so that the whole is in memory only once.
    def take(values: Pixels, height: int, width: int) -> None:
        nonlocal whole, done
        image = _image(values, height, width)
        if whole is None:
            whole = np.empty((len(planes), *image.shape), image.dtype)
        if (image.shape, image.dtype) != (whole.shape[1:], whole.dtype):
            raise ValueError("the planes differ in size or type; take each with mosaic()")
        whole[done] = image
        done += 1

    _native.assemble(source, placed, planes, settings, take)
    assert whole is not None
    return whole.reshape(times, channels, len(chosen), *whole.shape[1:])


def save(
    source: Source, wells: list[Placed], path: Path, project: str | None, settings: _native.Blending
) -> None:
    projection = None if project is None else check.text("project", project)
    _native.save_mosaics(source, wells, path, projection, settings)


def _image(values: Pixels, height: int, width: int) -> Pixels:
    return values.reshape((height, width) if values.size == height * width else (height, width, -1))
