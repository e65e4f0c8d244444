"""Stitching microscope tiles."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments as check
from . import _native, _tiles
from ._tiles import Path, Pixels, TileList, Tiles
from ._warnings import warn

Blend = Literal["linear", "average", "overlay"]
Solve = Literal["least-squares", "tree"]

_SEAM = np.dtype(
    [("source", np.intp), ("target", np.intp)]
    + [(name, np.float64) for name in ("dx", "dy", "quality", "residual")]
    + [("status", "U10")]
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Stitching:
    """Where tiles lie, and how that is known. `stitch` returns it.

    Attributes
    ----------
    positions : float array of shape (n_tiles, 2)
        The (x, y) of each tile's upper left corner, in pixels. The least x and y are 0.
    status : str array of shape (n_tiles,)
        "measured" if the tile matches a neighbour, "modelled" if the stage model placed it, and
        "missing" for a hole.
    seams : structured array
        A row for each two neighbours, with the fields `source` and `target` (tiles), `dx` and `dy`
        (the target's position less the source's), `quality` (their correlation), `residual`
        (pixels from the final positions) and `status`: "tree", "loop" (it agrees with the tree),
        "dropped" (contradicted) or "unmeasured" (the offset is the stage model's).
    overlap : tuple of float
        The usual overlap in x and in y, in percent.
    repeatability : float
        How far, in pixels, a sound seam strays at most from the stage's usual step.
    device : str
        The device that found the spanning forest.
    """

    positions: NDArray[np.float64]
    status: NDArray[np.str_]
    seams: NDArray[np.void] = field(repr=False)
    overlap: tuple[float, float]
    repeatability: float
    device: str
    _tiles: TileList = field(repr=False)
    _n_jobs: int | None = field(repr=False)

    def mosaic(self, blend: Blend = "linear") -> Pixels:
        """Return the tiles as one image, as `assemble` does."""
        return assemble(self._tiles, self.positions, blend=blend, n_jobs=self._n_jobs)


@dataclass(frozen=True, eq=False, kw_only=True)
class Placement:
    """Where offsets put tiles. `place_tiles` returns it.

    Attributes
    ----------
    positions : float array of shape (n_tiles, 2)
        Each tile's (x, y). The least x and y of each group are 0.
    groups : int array of shape (n_tiles,)
        Each tile's group, from 0. No seam tells where one group lies against another.
    seams : structured array
        The seams in the order given, with the fields of `Stitching.seams`.
    device : str
        The device that found the spanning forest.
    """

    positions: NDArray[np.float64]
    groups: NDArray[np.intp]
    seams: NDArray[np.void] = field(repr=False)
    device: str


def stitch(
    tiles: Tiles | Path,
    grid: tuple[int, int] | None = None,
    overlap: float | None = None,
    *,
    order: Literal["rows", "columns"] = "rows",
    snake: bool = False,
    origin: Literal["ul", "ur", "ll", "lr"] = "ul",
    positions: ArrayLike | None = None,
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
        a list of such tiles, or of TIFF, PNG or JPEG files, in which None leaves a hole. The images
        of a folder are taken in the natural order of their names. Files are read as they are
        needed, so they need not fit in memory. Only a file's first plane is used.
    grid : (rows, columns), optional
        The grid that the tiles form. Give this or `positions`.
    overlap : float, optional
        A hint of how far the tiles of a grid overlap, in percent; below 1 it is taken as a share.
    order : {"rows", "columns"}, default="rows"
        Whether the stage finishes a row or a column before it starts the next.
    snake : bool, default=False
        Whether every other row or column runs backwards.
    origin : {"ul", "ur", "ll", "lr"}, default="ul"
        The corner of the first tile: upper or lower, left or right.
    positions : array of shape (n_tiles, 2), optional
        The rough (x, y) of each tile's upper left corner, in pixels. They need not form a grid.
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
        If tiles are missing or match no neighbour, seams are contradicted, or the tiles fit
        another order.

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
    layout: tuple[int, int, str, bool, str] | NDArray[np.float64]
    if (grid is None) == (positions is None):
        raise ValueError("give either grid=(rows, columns) or rough positions, but not both")
    if positions is not None:
        if (overlap, order, snake, origin) != (None, "rows", False, "ul"):
            raise ValueError("overlap, order, snake and origin describe a grid, not positions")
        layout = _tiles.positions(positions)
    else:
        if grid is None or np.shape(grid) != (2,):
            raise ValueError(f"grid is {grid!r}, but it must be (rows, columns)")
        rows, columns = (check.count("each side of grid", side) for side in grid)
        settings = check.text("order", order), check.flag("snake", snake)
        layout = (rows, columns, *settings, check.text("origin", origin))
        if isinstance(tiles, str | os.PathLike):
            tiles, doubts = _native.find_tiles(tiles, (rows, columns), order)
            warn(doubts)
    listed = _tiles.tile_list(tiles)
    hint = None if overlap is None else check.number("overlap", overlap)
    found = _native.stitch(listed, layout, hint, _placing(solve, tolerance, device, n_jobs))
    warn(found["warnings"])
    return Stitching(
        positions=np.array(found["positions"]),
        status=np.array(found["status"]),
        seams=np.array(found["seams"], _SEAM),
        overlap=found["overlap"],
        repeatability=found["repeatability"],
        device=found["device"],
        _tiles=listed,
        _n_jobs=n_jobs,
    )


def place_tiles(
    source: ArrayLike,
    target: ArrayLike,
    dx: ArrayLike,
    dy: ArrayLike,
    quality: ArrayLike,
    *,
    n_tiles: int | None = None,
    solve: Solve = "least-squares",
    tolerance: float = 3.0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Placement:
    """Place tiles by offsets that were measured elsewhere.

    The offsets are summed along the maximum spanning forest of `quality`. Seams that the loops
    around them contradict are dropped, and the rest are fitted by weighted least squares.

    Parameters
    ----------
    source, target : int arrays of shape (n_seams,)
        The two tiles of each seam, numbered from 0.
    dx, dy : float arrays of shape (n_seams,)
        The target's position less the source's.
    quality : float array of shape (n_seams,)
        How far each seam can be trusted, and its weight. At 0 or less it is left out.
    n_tiles : int, optional
        The number of tiles. By default, one more than the greatest that is named.
    solve, tolerance, device, n_jobs
        As in `stitch`.

    Returns
    -------
    Placement

    Examples
    --------
    >>> place_tiles([0, 1], [1, 2], [90, -2], [1, 80], [0.9, 0.8]).positions.tolist()
    [[0.0, 0.0], [90.0, 1.0], [88.0, 81.0]]
    """
    table = _tiles.columns(source=source, target=target, dx=dx, dy=dy, quality=quality)
    ends = _tiles.indices(table[:, :2])
    count = check.optional_count("n_tiles", n_tiles) or (int(ends.max()) + 1 if ends.size else 0)
    placing = _placing(solve, tolerance, device, n_jobs)
    found = _native.place_tiles(count, ends, table[:, 2:4].copy(), table[:, 4].copy(), placing)
    warn(found["warnings"])
    return Placement(
        positions=np.array(found["positions"]).reshape(-1, 2),
        groups=found["groups"].astype(np.intp),
        seams=np.array(found["seams"], _SEAM),
        device=found["device"],
    )


def assemble(
    tiles: Tiles, positions: ArrayLike, *, blend: Blend = "linear", n_jobs: int | None = None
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
    values, height, width = _native.assemble(
        _tiles.tile_list(tiles),
        _tiles.positions(positions),
        check.text("blend", blend),
        check.threads(n_jobs),
    )
    return values.reshape((height, width) if values.size == height * width else (height, width, -1))


def _placing(solve: str, tolerance: float, device: str, n_jobs: int | None) -> _native.Placing:
    return {
        "solve": check.text("solve", solve),
        "tolerance": check.number("tolerance", tolerance),
        "device": check.device("device", device),
        "threads": check.threads(n_jobs),
    }
