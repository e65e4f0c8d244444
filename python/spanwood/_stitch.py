"""Stitching microscope tiles."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments as check
from . import _native, _tiles
from ._mosaics import Projection
from ._placement import SEAM, Solve, placing_options
from ._stitching import Plate, Stitching
from ._tiles import Path, Source, Tiles
from ._warnings import warn

Order = Literal["rows", "columns"]
Origin = Literal["ul", "ur", "ll", "lr"]


def stitch(
    tiles: Tiles | Path,
    grid: tuple[int, int] | None = None,
    overlap: float | None = None,
    *,
    order: Order = "rows",
    snake: bool = False,
    origin: Origin = "ul",
    positions: ArrayLike | None = None,
    pattern: str | None = None,
    exclude: str | Iterable[str] = (),
    pixel_size: float | None = None,
    channel: int | str = 0,
    depth: int | Projection = "max",
    time: int = 0,
    solve: Solve = "least-squares",
    tolerance: float = 3.0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Stitching:
    """Find where overlapping tiles lie.

    Parameters
    ----------
    tiles : array, list of arrays, list of paths, or folder
        A stack of shape (n_tiles, height, width), with colours on a last axis if there are any; or
        a list of such tiles, or of TIFF, PNG, JPEG or BMP files, in which None leaves a hole; or a
        folder of one well. Files are read as they are needed, so they need not fit in memory.
    grid : (rows, columns), optional
        The grid that the tiles form, in the natural order of their names. Give this or
        `positions`, unless the tiles are in a folder and record where the stage was.
    overlap : float, optional
        A hint of how far the tiles of a grid overlap, in percent; below 1 it is taken as a share.
    order : {"rows", "columns"}, default="rows"
        Whether the stage finishes a row or a column before it starts the next.
    snake : bool, default=False
        Whether every other row or column runs backwards.
    origin : {"ul", "ur", "ll", "lr"}, default="ul"
        The corner of the first tile: upper or lower, left or right.
    positions : array of shape (n_tiles, 2), optional
        The rough (x, y) of each tile's upper left corner, in pixels. They need not form a grid,
        and the seams tell which way their axes run.
    pattern : str, optional
        The names of a folder's tiles, such as "{well}_s{site}_{channel}_z{z}.tif".
    exclude : str or list of str, optional
        Patterns of the files or folders to leave out.
    pixel_size : float, optional
        The side of a pixel in micrometres, in place of what the files say.
    channel : int or str, default=0
        The channel that the seams are measured on, by its number from 0 or its name.
    depth : int or {"max", "mean", "min"}, default="max"
        The depth that they are measured on, or a projection of all.
    time : int, default=0
        The time point that they are measured on.
    solve : {"least-squares", "tree"}, default="least-squares"
        Whether to drop contradicted seams and fit the rest, or keep the plain spanning tree.
    tolerance : float, default=3.0
        The pixels by which a loop of four seams may fail to close.
    device : str, default="auto"
        Where the spanning forest is found. Seams are measured on the CPU.
    n_jobs : int, optional
        The number of threads. By default, one for each core.

    Returns
    -------
    Stitching

    Warns
    -----
    UserWarning
        If tiles are missing or match no neighbour, seams are contradicted, the tiles fit
        another order, or the seams leave the overlap or the stage's axes ambiguous.

    Examples
    --------
    >>> sample = np.random.default_rng(0).integers(0, 4096, (200, 200), np.uint16)
    >>> corners = [(0, 1), (80, 0), (2, 83), (81, 80)]
    >>> tiles = [sample[y : y + 100, x : x + 100] for x, y in corners]
    >>> result = stitch(tiles, grid=(2, 2))
    >>> result.positions.round().astype(int).tolist()
    [[0, 1], [80, 0], [2, 83], [81, 80]]
    >>> result.mosaic().shape
    (183, 181)
    """
    is_folder = isinstance(tiles, str | os.PathLike) and positions is None
    if (grid is None) == (positions is None) and not is_folder:
        raise ValueError("give either grid=(rows, columns) or rough positions, but not both")
    layout = _Layout(_sides(grid), overlap, order, snake, origin, positions, pixel_size)
    if isinstance(tiles, str | os.PathLike) and is_folder:
        found = _find(tiles, layout, pattern, exclude, n_jobs)
        wells = [name for name, _ in (*found["scan"]["wells"], *found["failed"])]
        if len(wells) > 1:
            raise ValueError(f"the folder holds {len(wells)} wells; stitch them with stitch_plate")
        source: Source = found["scan"]
        doubts = found["warnings"]
    elif pattern is not None or exclude:
        raise ValueError("pattern and exclude choose among the files of a folder")
    else:
        found = None
        source, doubts = _tiles.source(_tiles.tile_list(tiles), n_jobs)
    warn(doubts)
    plane, placing = (
        _tiles.plane(time, channel, depth),
        placing_options(solve, tolerance, device, n_jobs),
    )
    plate, doubts = _fit(source, found, layout, plane, placing, n_jobs)
    warn(doubts)
    return next(iter(plate.values()))


def stitch_plate(
    folder: Path,
    grid: tuple[int, int] | None = None,
    overlap: float | None = None,
    *,
    order: Order = "rows",
    snake: bool = False,
    origin: Origin = "ul",
    pattern: str | None = None,
    exclude: str | Iterable[str] = (),
    pixel_size: float | None = None,
    channel: int | str = 0,
    depth: int | Projection = "max",
    time: int = 0,
    solve: Solve = "least-squares",
    tolerance: float = 3.0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Plate:
    """Find where the tiles of every well in a folder lie.

    The wells share one stage model, so those with much detail help those with little. OME-TIFF,
    Micro-Manager and ImageXpress files need no other argument. All are as in `stitch`.

    Returns
    -------
    Plate
        If the files name no wells there is one, whose name is empty.

    Warns
    -----
    UserWarning
        As `stitch` does, and for each well that fails. If all do, that is an error.
    """
    layout = _Layout(_sides(grid), overlap, order, snake, origin, None, pixel_size)
    found = _find(folder, layout, pattern, exclude, n_jobs)
    warn(found["warnings"])
    plane, placing = (
        _tiles.plane(time, channel, depth),
        placing_options(solve, tolerance, device, n_jobs),
    )
    plate, doubts = _fit(found["scan"], found, layout, plane, placing, n_jobs)
    warn(doubts + [f"well {well} failed: {reason}" for well, reason in plate.failed.items()])
    return plate


@dataclass
class _Layout:
    """What the caller said of the tiles' places."""

    grid: tuple[int, int] | None
    overlap: float | None
    order: str
    snake: bool
    origin: str
    positions: ArrayLike | None
    pixel_size: float | None

    def __post_init__(self) -> None:
        self.order, self.origin = check.text("order", self.order), check.text("origin", self.origin)
        self.snake = check.flag("snake", self.snake)
        if self.overlap is not None:
            self.overlap = check.number("overlap", self.overlap)
        if self.pixel_size is not None:
            self.pixel_size = check.number("pixel_size", self.pixel_size)
            if not 0 < self.pixel_size < np.inf:
                raise ValueError(f"pixel_size is {self.pixel_size}, but it must be above 0")

    def native(
        self, found: _native.FoundTiles | None
    ) -> tuple[int, int, str, bool, str] | list[NDArray[np.float64]]:
        # Names with a row and a column tell the place, whichever way the stage went.
        if found is not None and found["cells"] is not None:
            return *found["cells"], "rows", False, self.origin
        if self.grid is not None:
            return *self.grid, self.order, self.snake, self.origin
        if (self.overlap, self.order, self.snake, self.origin) != (None, "rows", False, "ul"):
            raise ValueError("overlap, order, snake and origin describe a grid, not positions")
        if self.positions is not None:
            return [_tiles.positions(self.positions)]
        assert found is not None
        return [_tiles.positions(well) for well in found["stage"]]


def _sides(grid: tuple[int, int] | None) -> tuple[int, int] | None:
    if grid is None:
        return None
    if np.shape(grid) != (2,):
        raise ValueError(f"grid is {grid!r}, but it must be (rows, columns)")
    rows, columns = (check.count("each side of grid", side) for side in grid)
    return rows, columns


def _find(
    folder: Path,
    layout: _Layout,
    pattern: str | None,
    exclude: str | Iterable[str],
    n_jobs: int | None,
) -> _native.FoundTiles:
    patterns = [exclude] if isinstance(exclude, str) else exclude
    finding: _native.Finding = {
        "pattern": None if pattern is None else check.text("pattern", pattern),
        "exclude": [check.text("exclude", text) for text in patterns],
        "grid": layout.grid,
        "order": layout.order,
        "pixel_size": layout.pixel_size,
    }
    found = _native.find_tiles(folder, finding, check.threads(n_jobs))
    if not found["scan"]["wells"]:
        raise ValueError(found["failed"][0][1])
    return found


def _fit(
    source: Source,
    found: _native.FoundTiles | None,
    layout: _Layout,
    plane: _tiles.Plane,
    placing: dict[str, object],
    n_jobs: int | None,
) -> tuple[Plate, list[str]]:
    """Return the wells, of which at least one has not failed, and the warnings."""
    names = [""]
    if isinstance(source, dict):
        names = [name for name, _ in source["wells"]]
        if layout.pixel_size is not None:
            source["pixel_size"] = layout.pixel_size, layout.pixel_size
    elif layout.pixel_size is not None:
        raise ValueError("pixel_size is for tiles in files, not in arrays")
    channel, outcomes = _native.stitch(source, plane, layout.native(found), layout.overlap, placing)
    wells, failed, doubts = {}, dict(found["failed"] if found else []), []
    for well, (name, outcome) in enumerate(zip(names, outcomes, strict=True)):
        if isinstance(outcome, str):
            failed[name] = outcome
            continue
        doubts += [f"well {name}: {doubt}" if name else doubt for doubt in outcome["warnings"]]
        wells[name] = Stitching(
            positions=np.array(outcome["positions"]),
            status=np.array(outcome["status"]),
            seams=np.array(outcome["seams"], SEAM),
            overlap=outcome["overlap"],
            repeatability=outcome["repeatability"],
            device=outcome["device"],
            axes=outcome["axes"],
            _tiles=source,
            _n_jobs=n_jobs,
            _well=well,
            _channel=channel,
        )
    if not wells:
        raise ValueError(next(iter(failed.values())))
    return Plate(failed=failed, _wells=wells), doubts
